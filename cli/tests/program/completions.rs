//! `astragal completions`.

use crate::{Outcome, astragal};
use std::process::Command;

fn script(shell: &str) -> String {
    let outcome = Outcome::of(&mut astragal(&format!("completions {shell}")));
    assert_eq!((outcome.status, &*outcome.stderr), (Some(0), ""));
    outcome.stdout
}

#[test]
fn every_shell_gets_commands_and_flags() {
    for shell in ["bash", "elvish", "fish", "powershell", "zsh"] {
        let script = script(shell);
        assert!(script.contains("select-instances") && script.contains("checkpoint-every"), "{shell}");
    }
    Outcome::of(&mut astragal("completions sh")).assert_failed(2, "possible values: bash");
}

#[test]
#[cfg(unix)]
fn bash_offers_a_command_only_the_flags_that_it_takes() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("script"), script("bash")).unwrap();
    for (command, start, expected) in [
        ("photon", "--sha", "--shard"),
        ("lu", "--sha", ""),
        ("lu", "--thr", "--threads"),
        ("verify", "budd", "buddhabrot"),
    ] {
        let typing = format!(
            "source ./script; COMP_WORDS=(astragal {command} {start}) COMP_CWORD=2; \
             _astragal astragal {start} {command}; echo ${{COMPREPLY[*]}}"
        );
        let offered = Outcome::of(Command::new("bash").args(["-c", &typing]).current_dir(&folder));
        assert_eq!(offered.stdout.trim(), expected, "{command} {start}: {}", offered.stderr);
    }
}
