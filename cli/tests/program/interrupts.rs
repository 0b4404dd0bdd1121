//! Ctrl-C in the middle of work that would take far longer than the test.
#![cfg(unix)]

use crate::{Outcome, astragal};
use std::fs;
use std::process::{Command, Stdio};
use std::time::Duration;

/// Interrupts a command on `input` once it has made its output folder and had a moment to begin.
fn interrupt(input: &str, text: &str, arguments: &str) -> Outcome {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join(input), text).unwrap();
    let mut command = astragal(&format!("{arguments} {input} --device cpu --json --out out"));
    let mut child =
        command.current_dir(&folder).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    while !folder.path().join("out").exists() && child.try_wait().unwrap().is_none() {
        std::thread::sleep(Duration::from_millis(10));
    }
    std::thread::sleep(Duration::from_millis(500));
    assert!(Command::new("kill").args(["-INT", &child.id().to_string()]).status().unwrap().success());
    let outcome = Outcome::from(child.wait_with_output().unwrap());
    assert_eq!(outcome.status, Some(130), "{}", outcome.stderr);
    outcome
}

#[test]
fn photons_in_a_thick_lossless_layer_are_given_up() {
    let layer = "1.0\n1\nt.mco A\n100000\n0.1 0.1\n10 10 1\n1\n1.0\n1.4 0 100 0.9 100\n1.0\n";
    assert!(interrupt("thick.mci", layer, "photon").stderr.contains("interrupted; "));
}

#[test]
fn instance_selection_stops_while_it_lists_neighbours() {
    let row = |row: u64| {
        let cells = (0..8)
            .map(|column| format!("{},", astragal_gpu_runtime::Seed::new(row).child(column).value() >> 50));
        format!("{}{}\n", cells.collect::<String>(), row % 2)
    };
    let outcome = interrupt("rows.csv", &(0..200_000).map(row).collect::<String>(), "select-instances");
    assert!(outcome.stderr.contains("there is no result yet"), "{}", outcome.stderr);
}
