//! The program, as a user runs it.

mod algebra;
mod answers_algebra;
mod compiler;
mod completions;
mod devices;
mod diffusion;
mod evolution;
mod folders;
mod graphs;
mod imaging;
mod influence;
mod instances;
mod interrupts;
mod launchers;
mod long_runs;
mod manual;
mod mutations;
mod neutron;
mod photon;
mod precision;
mod recall;
mod sampling;
mod som;
mod tables;
mod verify;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::process::Command;

struct Outcome {
    status: Option<i32>,
    stdout: String,
    stderr: String,
}

impl Outcome {
    fn from(output: std::process::Output) -> Self {
        let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        assert!(!stderr.contains("panicked"), "{stderr}");
        Self { status: output.status.code(), stdout, stderr }
    }

    fn of(command: &mut Command) -> Self {
        Self::from(command.output().unwrap())
    }

    #[track_caller]
    fn json(&self) -> serde_json::Value {
        assert_eq!(self.status, Some(0), "{}", self.stderr);
        serde_json::from_str(&self.stdout).unwrap()
    }

    #[track_caller]
    fn assert_failed(&self, status: i32, message: &str) {
        assert!(
            self.status == Some(status) && self.stderr.contains(message),
            "{:?}: {}",
            self.status,
            self.stderr
        );
        assert_eq!(self.stdout, "");
    }
}

/// A bundle of tests names its own copy in `ASTRAGAL_PROGRAM`.
fn program() -> PathBuf {
    std::env::var_os("ASTRAGAL_PROGRAM").map_or(PathBuf::from(env!("CARGO_BIN_EXE_astragal")), PathBuf::from)
}

/// A folder or file of the repository, or its copy beside the program in a bundle of tests.
fn shipped(path: &str) -> PathBuf {
    let is_bundle = program().with_file_name("run").is_file();
    if is_bundle {
        program().with_file_name(path)
    } else {
        Path::new(env!("CARGO_MANIFEST_DIR")).join("..").join(path)
    }
}

/// The program with these arguments.
fn astragal(arguments: &str) -> Command {
    let mut command = Command::new(program());
    command.args(arguments.split_whitespace());
    command
}

/// A folder with the example as `skin.mci`.
fn folder() -> tempfile::TempDir {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("skin.mci"), include_str!("../../../examples/photon/skin.mci"))
        .unwrap();
    folder
}

/// The files of a folder, without the record of their runs.
fn names_in(folder: impl AsRef<Path>) -> BTreeSet<String> {
    std::fs::read_dir(folder)
        .unwrap()
        .map(|entry| entry.unwrap().file_name().into_string().unwrap())
        .filter(|name| name != ".astragal.json")
        .collect()
}
