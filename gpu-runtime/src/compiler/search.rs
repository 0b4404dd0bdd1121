//! Where NVRTC and NVIDIA's other libraries may be installed.

use std::collections::HashSet;
use std::env::split_paths;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

pub(super) const NVRTC: [&str; 2] = if cfg!(windows) {
    ["nvrtc64_130_0.dll", "nvrtc64_120_0.dll"]
} else {
    ["libnvrtc.so.13", "libnvrtc.so.12"]
};

/// Where a platform keeps libraries, as patterns of folders.
pub(crate) struct Layout {
    /// Folders below the prefix of a toolkit, a conda environment or a Python installation.
    below_prefix: &'static [&'static str],
    /// Folders below a folder of Python packages.
    below_packages: &'static [&'static str],
    /// The user's own Python installations, and where `pip --user` installs, each below the folder of a variable.
    user_prefixes: &'static [(&'static str, &'static str)],
}

const UNIX: Layout = Layout {
    below_prefix: &["lib", "lib64", "targets/*/lib", "lib*/python3*/*-packages/nvidia/*/lib"],
    below_packages: &["nvidia/*/lib"],
    user_prefixes: &[("PYTHONUSERBASE", "."), ("HOME", ".local"), ("HOME", ".pyenv/versions/*")],
};

const WINDOWS: Layout = Layout {
    below_prefix: &[
        "bin",
        "bin/x64",
        "Library/bin",
        "Lib/site-packages/nvidia/*/bin",
        "Lib/site-packages/nvidia/*/bin/*",
        "site-packages/nvidia/*/bin",
        "site-packages/nvidia/*/bin/*",
    ],
    below_packages: &["nvidia/*/bin", "nvidia/*/bin/*"],
    user_prefixes: &[
        ("PYTHONUSERBASE", "Python3*"),
        ("APPDATA", "Python/Python3*"),
        ("LOCALAPPDATA", "Programs/Python/Python3*"),
        ("LOCALAPPDATA", "Packages/PythonSoftwareFoundation.Python.3*/LocalCache/local-packages/Python3*"),
    ],
};

pub(crate) const LAYOUT: &Layout = if cfg!(windows) { &WINDOWS } else { &UNIX };

/// The libraries to try, best first. `variable` reads the environment.
pub(crate) fn candidates(
    names: &[&str],
    layout: &Layout,
    variable: &dyn Fn(&str) -> Option<OsString>,
) -> impl Iterator<Item = PathBuf> + use<> {
    // Relative entries would make the working directory a source of code.
    let list = |name| -> Vec<PathBuf> {
        variable(name).iter().flat_map(split_paths).filter(|path| path.is_absolute()).collect()
    };
    let mut found = Vec::new();
    if let Some(folders) = variable("ASTRAGAL_CUDA_LIBS").filter(|folders| !folders.is_empty()) {
        found.extend(split_paths(&folders).flat_map(|folder| libraries_in(names, &folder)));
    } else {
        let chosen = ["VIRTUAL_ENV", "CONDA_PREFIX", "CUDA_HOME", "CUDA_PATH"].into_iter().flat_map(list);
        found.extend(chosen.flat_map(|prefix| libraries_below(names, &prefix, layout.below_prefix)));
        found.extend(names.iter().map(PathBuf::from));
        found.extend(
            list("PYTHONPATH")
                .iter()
                .flat_map(|folder| libraries_below(names, folder, layout.below_packages)),
        );

        let mut prefixes: Vec<_> =
            list("PATH").iter().filter_map(|bin| Some(bin.parent()?.to_owned())).collect();
        for (name, pattern) in layout.user_prefixes {
            prefixes.extend(list(name).iter().flat_map(|folder| expand(folder, pattern)));
        }
        prefixes.extend(expand(Path::new("/usr/local"), "cuda*").chain(expand(Path::new("/opt"), "cuda*")));
        found.extend(prefixes.iter().flat_map(|prefix| libraries_below(names, prefix, layout.below_prefix)));
    }
    let mut seen = HashSet::new();
    found.into_iter().filter(move |path| seen.insert(path.canonicalize().unwrap_or_else(|_| path.clone())))
}

/// The paths that match `pattern` inside `folder`, whose own name is taken literally.
pub(super) fn expand(folder: &Path, pattern: &str) -> impl Iterator<Item = PathBuf> + use<> {
    let folder = glob::Pattern::escape(&folder.to_string_lossy());
    glob::glob(&format!("{folder}/{pattern}")).into_iter().flatten().flatten()
}

fn libraries_in(names: &[&str], folder: &Path) -> Vec<PathBuf> {
    names.iter().map(|name| folder.join(name)).filter(|path| path.is_file()).collect()
}

fn libraries_below(names: &[&str], prefix: &Path, patterns: &[&str]) -> Vec<PathBuf> {
    patterns
        .iter()
        .flat_map(|pattern| expand(prefix, pattern))
        .flat_map(|folder| libraries_in(names, &folder))
        .collect()
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;
    use std::fs;

    #[test]
    fn finds_pip_wheels_conda_and_toolkits_in_order() {
        let root = tempfile::Builder::new().prefix("odd [name]").tempdir().unwrap();
        let libraries = [
            "venv/lib/python3.12/site-packages/nvidia/cu13/lib/libnvrtc.so.13",
            "venv/lib/python3.12/site-packages/nvidia/cuda_nvrtc/lib/libnvrtc.so.12",
            "conda/lib/libnvrtc.so.12",
            "toolkit/lib64/libnvrtc.so.13",
            "system/lib/python3.10/dist-packages/nvidia/cuda_nvrtc/lib/libnvrtc.so.12",
            "home/.local/lib/python3.11/site-packages/nvidia/cu13/lib/libnvrtc.so.13",
        ]
        .map(|library| root.path().join(library));
        for library in &libraries {
            fs::create_dir_all(library.parent().unwrap()).unwrap();
            fs::write(library, "").unwrap();
        }
        let search = |settings: &[(&str, &str)]| -> Vec<PathBuf> {
            let variable =
                |name: &str| Some(root.path().join(settings.iter().find(|s| s.0 == name)?.1).into());
            candidates(&NVRTC, &UNIX, &variable).filter(|path| path.starts_with(&root)).collect()
        };
        let mut settings = vec![
            ("VIRTUAL_ENV", "venv"),
            ("CONDA_PREFIX", "conda"),
            ("CUDA_HOME", "toolkit"),
            ("CUDA_PATH", "toolkit"),
            ("PATH", "system/bin"),
            ("HOME", "home"),
        ];
        assert_eq!(search(&settings), libraries);
        settings.push(("ASTRAGAL_CUDA_LIBS", "conda/lib"));
        assert_eq!(search(&settings), libraries[2..3]);
    }

    #[test]
    fn finds_what_pip_installs_for_a_user_of_windows() {
        let root = tempfile::tempdir().unwrap();
        let libraries = [
            "PYTHONPATH/nvidia/cuda_nvrtc/bin/nvrtc.dll",
            "APPDATA/Python/Python312/site-packages/nvidia/cu13/bin/x86_64/nvrtc.dll",
            "LOCALAPPDATA/Programs/Python/Python311/Lib/site-packages/nvidia/cuda_nvrtc/bin/nvrtc.dll",
        ]
        .map(|library| root.path().join(library));
        for library in &libraries {
            fs::create_dir_all(library.parent().unwrap()).unwrap();
            fs::write(library, "").unwrap();
        }
        let variable = |name: &str| Some(root.path().join(name)).filter(|path| path.exists()).map(Into::into);
        let found = candidates(&["nvrtc.dll"], &WINDOWS, &variable).filter(|path| path.starts_with(&root));
        assert_eq!(Vec::from_iter(found), libraries);
    }
}
