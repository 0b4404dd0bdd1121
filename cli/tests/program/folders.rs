//! A result folder holds one run's files, whole, beside the user's own.

use crate::{Outcome, astragal, folder, names_in};
use std::collections::BTreeMap;
use std::fs;
use std::path::Path;
use std::process::{Command, Stdio};

fn photon(flags: &str, home: &Path) -> Command {
    let mut command = astragal(&format!("photon skin.mci --photons 50 --device cpu --json {flags}"));
    command.current_dir(home);
    command
}

/// Every entry of a folder, hidden ones too. A folder within it has no contents.
fn contents(folder: &Path) -> BTreeMap<String, Option<Vec<u8>>> {
    let entries = fs::read_dir(folder).unwrap().map(Result::unwrap);
    entries.map(|entry| (entry.file_name().into_string().unwrap(), fs::read(entry.path()).ok())).collect()
}

#[test]
fn a_run_removes_the_files_of_the_run_that_it_replaces_and_no_others() {
    let home = folder();
    let (home, out) = (home.path(), &home.path().join("out"));
    Outcome::of(&mut photon("--seed 2 --out alone", home)).json();
    Outcome::of(&mut photon("--bin-errors --detector r=1 --out out", home)).json();
    // One file is the user's, one the user has changed, and two are another solver's.
    let kept = ["skin.notes.csv", "skin.detected.csv", "integral.csv", "integral.png"];
    kept[..2].iter().for_each(|name| fs::write(out.join(name), "mine").unwrap());
    Outcome::of(astragal("integrate x --over x=0:1 --samples 999 --json --out").arg(out)).json();
    assert!(out.join("skin.fluence.error.npy").exists());

    Outcome::of(&mut photon("--seed 2 --out out", home)).json();
    let [mut found, mut alone] = [out, &home.join("alone")].map(|folder| contents(folder));
    assert_eq!(found["skin.detected.csv"].as_deref(), Some(&b"mine"[..]));
    assert!(kept.iter().chain(&[".astragal.json"]).all(|name| found.remove(*name).is_some()));
    assert!(alone.remove(".astragal.json").is_some() && found == alone, "{:?}", found.keys());
}

#[test]
fn a_run_keeps_the_earlier_run_that_it_reads() {
    let home = tempfile::tempdir().unwrap();
    fs::write(home.path().join("a.csv"), "x,y\n1,2\n3,5\n7,1\n4,4\n").unwrap();
    let som = |flags| {
        Outcome::of(astragal(&format!("som a.csv --json --out out {flags}")).current_dir(&home)).json()
    };
    som("--rows 2 --cols 2");
    let trained = names_in(home.path().join("out"));
    som("--map out/map.json");
    assert!(trained.contains("prototypes.npy") && names_in(home.path().join("out")) == trained);
}

#[test]
fn only_chooses_the_files() {
    let home = folder();
    Outcome::of(&mut photon("--only *.mco,skin.fluence.npy --out out", home.path())).json();
    assert_eq!(names_in(home.path().join("out")), ["skin.fluence.npy", "skin.mco"].map(String::from).into());
    Outcome::of(&mut photon("--only fluence --out out", home.path())).assert_failed(2, "skin.fluence.npy");
}

#[test]
#[cfg(unix)]
fn a_write_that_fails_leaves_the_earlier_run() {
    let home = folder();
    Outcome::of(&mut photon("--only *.csv,*.json --out out", home.path())).json();
    let before = contents(&home.path().join("out"));
    // The limit on a file's size lets the small files through, and stops a later one as a full disk would.
    let run = photon("--seed 2 --only *.csv,*.json,*.npy --out out", home.path());
    let mut limited = Command::new("sh");
    limited
        .args(["-c", "trap '' XFSZ; ulimit -f 16; exec \"$@\"", "sh"])
        .arg(run.get_program())
        .args(run.get_args());
    let outcome = Outcome::of(limited.current_dir(&home));
    assert!(
        outcome.status == Some(1) && outcome.stderr.contains("cannot write out/skin.fluence.npy"),
        "{}",
        outcome.stderr
    );
    assert!(outcome.stdout.contains("diffuse_reflectance") && contents(&home.path().join("out")) == before);
}

#[test]
fn of_runs_at_the_same_time_one_has_the_folder() {
    let home = folder();
    let flags = ["--seed 1", "--seed 2 --bin-errors", "--seed 3 --detector r=1", "--seed 4"];
    let start = |flags: &str, out: &str| {
        let mut command = photon(&format!("{flags} --only *.npy,*.csv --out {out}"), home.path());
        command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()
    };
    let together = flags.map(|flags| start(flags, "out"));
    let alone = (0..).zip(flags).map(|(number, flags)| start(flags, &format!("alone{number}")));
    together
        .into_iter()
        .chain(alone)
        .for_each(|run| drop(Outcome::from(run.wait_with_output().unwrap()).json()));
    let found = contents(&home.path().join("out"));
    assert!(
        (0..4).any(|number| contents(&home.path().join(format!("alone{number}"))) == found),
        "{:?}",
        found.keys()
    );
}

#[test]
fn a_checkpoint_replaces_no_other_file_and_no_result_replaces_it() {
    let home = folder();
    let mine = ["run.lock", "run.part"].map(|name| home.path().join(name));
    mine.iter().for_each(|path| fs::write(path, "mine").unwrap());
    Outcome::of(&mut photon("--checkpoint run", home.path())).json();
    assert!(mine.iter().all(|path| fs::read(path).unwrap() == b"mine"));
    Outcome::of(&mut photon("--checkpoint out/skin.mco --out out", home.path())).assert_failed(2, "skin.mco");
}

#[test]
fn no_result_replaces_a_volume() {
    let home = tempfile::tempdir().unwrap();
    let scene = r#"{"Session": {"ID": "cube", "Photons": 9}, "Forward": {"T0": 0, "T1": 1e-9, "Dt": 1e-9},
        "Optode": {"Source": {"Pos": [2, 2, 1], "Dir": [0, 0, 1]}},
        "Domain": {"Dim": [2, 2, 2], "VolumeFile": "cube.mc2", "Media": [[0, 0, 1, 1], [1, 1, 0, 1]]}}"#;
    fs::write(home.path().join("cube.json"), scene).unwrap();
    fs::write(home.path().join("cube.mc2"), [1; 8]).unwrap();
    Outcome::of(astragal("photon cube.json --json --out out").current_dir(&home)).json();
    Outcome::of(astragal("photon cube.json --out .").current_dir(&home)).assert_failed(2, "cube.mc2");
}

#[test]
fn a_merge_keeps_the_shards_choice_of_files_and_refuses_what_it_cannot_do() {
    let home = folder();
    let merge = |flags: &str| Outcome::of(astragal(&format!("merge {flags}")).current_dir(&home));
    merge(".").assert_failed(2, "there are no shards to merge in .");
    Outcome::of(&mut photon("--shard 1/1 --only *.mco --out parts", home.path())).json();
    for flag in ["--shard 1/2", "--checkpoint run", "--stop-at 5", "--json"] {
        merge(&format!("parts --out out -- {flag}")).assert_failed(2, &flag[..6]);
    }
    merge("parts --out out --json").json();
    assert_eq!(names_in(home.path().join("out")), ["skin.mco".to_owned()].into());
}
