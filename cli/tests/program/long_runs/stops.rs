//! Runs that are killed, interrupted or out of disk space.

use super::*;

#[test]
fn runs_that_are_killed_at_fifty_moments_resume_to_one_digest() {
    let folder = tempfile::tempdir().unwrap();
    let (mut moments, mut resumed) = ((0..).map(|index| Seed::new(3).child(index).value() % 1000), 0);
    for (number, arguments) in [
        format!("{TISSUE} --photons 2e4 --detector r=0.05 --device cpu"),
        "neutron neutron/guide.toml --rays 2e6 --device cpu,cpu".into(),
        "som som/wells.csv --rows 20 --cols 20 --ignore well,source --device cpu".into(),
        "minimize sum(i,x[i]^2) --dim 30 --bounds=-1:1 --generations 500 --device cpu".into(),
        "influence influence/colleagues.csv --k 4 --sets 1e6 --simulations 1e5 --device cpu,cpu".into(),
    ]
    .iter()
    .enumerate()
    {
        // It saves as often as it can, so that many kills land within a save.
        let (saving, file) = (
            format!("{arguments} --checkpoint-every 0 --checkpoint"),
            folder.path().join(number.to_string()),
        );
        let started = Instant::now();
        let truth = run(&saving, Some(&file)).json();
        let (mut span, mut kills) = (started.elapsed(), 0);
        assert_same(arguments, &run(arguments, None).json(), &truth);
        while kills < 10 {
            fs::remove_file(&file).unwrap();
            let mut child = spawn(&saving, &file);
            std::thread::sleep(span * moments.next().unwrap() as u32 / 1000);
            child.kill().unwrap();
            // A run that has ended by itself does not count.
            if child.wait().unwrap().success() {
                span = span * 3 / 4
            } else {
                kills += 1
            }
            let report = run(&format!("{arguments} --checkpoint"), Some(&file)).json();
            assert_same(arguments, &report, &truth);
            resumed += u32::from(report["runner"]["resumed"] == true);
        }
    }
    assert!(resumed >= 10, "only {resumed} kills came after a save");
    assert_eq!(names_in(&folder).len(), 5);
}

#[cfg(unix)]
#[test]
fn ctrl_c_and_sigterm_save_the_run() {
    let folder = tempfile::tempdir().unwrap();
    for (signal, status) in [("INT", 130), ("TERM", 143), ("USR1", 128 + signal_hook::consts::SIGUSR1)] {
        let (file, endless) =
            (folder.path().join(signal), format!("{TISSUE} --photons 1e12 --device cpu --checkpoint"));
        let mut child = spawn(&endless, &file);
        await_save(&mut child, &file, None);
        std::thread::sleep(Duration::from_millis(200));
        assert!(
            Command::new("sh")
                .args(["-c", &format!("kill -{signal} {}", child.id())])
                .status()
                .unwrap()
                .success()
        );
        let outcome = Outcome::from(child.wait_with_output().unwrap());
        assert!(
            outcome.status == Some(status) && outcome.stderr.contains("goes on from the checkpoint"),
            "{}",
            outcome.stderr
        );

        let photons = serde_json::from_str::<Value>(&outcome.stdout).unwrap()["runs"][0]["photons"]
            .as_u64()
            .unwrap_or(0);
        let rest = format!("{TISSUE} --photons {}", photons + 500);
        let resumed = run(&format!("{rest} --device cpu --checkpoint"), Some(&file)).json();
        assert_eq!(resumed["runner"]["resumed"], photons > 0);
        assert_same(signal, &resumed, &unbroken(&rest));
    }
}

/// A limit on the size of files makes a write fail half way, as a full disk does.
#[cfg(unix)]
#[test]
fn a_full_disk_leaves_the_last_good_checkpoint_whole() {
    let folder = tempfile::tempdir().unwrap();
    let (file, more) = (folder.path().join("run"), format!("{TISSUE} --photons 2000"));
    run(&format!("{TISSUE} --photons 1000 --device cpu --checkpoint"), Some(&file)).json();
    let (good, truth) = (fs::read(&file).unwrap(), unbroken(&more));

    let mut limited = Command::new("sh");
    limited
        .args(["-c", "trap '' XFSZ; ulimit -f 1; exec \"$@\"", "sh"])
        .arg(program())
        .current_dir(shipped("examples"));
    let outcome =
        Outcome::of(limited.args(format!("{more} --json --device cpu --checkpoint").split(' ')).arg(&file));
    assert!(
        outcome.status == Some(1) && outcome.stderr.contains("cannot write the checkpoint"),
        "{}",
        outcome.stderr
    );
    assert_same("reported", &serde_json::from_str(&outcome.stdout).unwrap(), &truth);
    assert_eq!((fs::read(&file).unwrap(), names_in(&folder).len()), (good, 1));
    assert_same("resumed", &run(&format!("{more} --device cpu --checkpoint"), Some(&file)).json(), &truth);
}
