//! The C compiler and its cache change only the speed.
#![cfg(unix)]

use crate::{Outcome, astragal, folder};
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

/// Runs the program with a cache and a compiler of its own.
fn run(home: &Path, compiler: &str, code: &str, flags: &str) -> Outcome {
    let mut command = astragal(flags);
    command.current_dir(home).env("ASTRAGAL_CACHE_DIR", home.join("cache"));
    Outcome::of(command.env("ASTRAGAL_CC", home.join(compiler)).env("ASTRAGAL_CPU_CODE", code))
}

/// A compiler that runs a line of the shell.
fn write_compiler(home: &Path, name: &str, line: &str) {
    // A file that this process had open for writing could be busy, since other tests fork.
    let write = format!("printf '#!/bin/sh\\n%s\\n' '{line}' >'{name}' && chmod +x '{name}'");
    assert!(
        std::process::Command::new("sh").args(["-c", &write]).current_dir(home).status().unwrap().success()
    );
}

#[test]
fn a_missing_or_failing_compiler_costs_one_note() {
    let home = folder();
    write_compiler(home.path(), "failing", "echo error: no room >&2; exit 1");
    for (compiler, cause) in [("missing", "not found"), ("failing", "error: no room")] {
        let timed =
            run(home.path(), compiler, "auto", "photon skin.mci --device cpu --photons 1e12 --time 2 --json");
        let notes = Vec::from_iter(timed.stderr.lines());
        assert!(
            notes.len() == 1 && notes[0].contains("interpreted") && notes[0].contains(cause),
            "{notes:?}"
        );
        assert!(timed.json()["runs"][0]["absorbed"]["value"].as_f64() > Some(0.0));
        let listing = run(home.path(), compiler, "auto", "devices").stdout;
        assert!(listing.contains("kernels are interpreted") && listing.contains(cause), "{listing}");
    }
}

#[test]
fn the_cache_is_used_only_while_it_is_whole_and_private() {
    let home = folder();
    let (home, compiler) = (home.path(), "counting $(cc)");
    write_compiler(home, compiler, r#"echo >>calls; exec cc "$@""#);
    let digest = |code| {
        run(home, compiler, code, "photon skin.mci --device cpu --photons 300 --json").json()["digest"]
            .clone()
    };
    let (expected, mut calls) = (digest("interpreted"), 0);
    let mut check = |compiles: bool| {
        calls += usize::from(compiles);
        assert_eq!(
            (digest("compiled"), fs::read(home.join("calls")).unwrap().len()),
            (expected.clone(), calls)
        );
    };
    check(true);
    check(false);

    let entries = |folder: &Path| {
        Vec::<PathBuf>::from_iter(fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()))
    };
    let cache = &entries(&home.join("cache"))[0];
    let library = entries(cache).into_iter().find(|path| path.extension() == Some("so".as_ref())).unwrap();
    let mut bytes = fs::read(&library).unwrap();
    bytes[5000] ^= 1;
    fs::write(&library, bytes).unwrap();
    check(true);
    check(false);

    assert_eq!(cache.metadata().unwrap().permissions().mode() & 0o777, 0o700);
    fs::set_permissions(cache, fs::Permissions::from_mode(0o777)).unwrap();
    check(true);
    assert!(run(home, compiler, "auto", "devices").stdout.contains("kernels are compiled by cc"));
}
