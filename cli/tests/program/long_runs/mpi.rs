//! Runs under `mpirun`.

use super::*;

/// Open MPI's launcher, for groups of ranks with their arguments. They talk over TCP on the loopback interface.
fn launcher(groups: &[(usize, &str)], file: Option<&Path>) -> Command {
    let mut command = Command::new("mpirun");
    command.args(
        "--oversubscribe --bind-to none --mca pml ob1 --mca btl tcp,self --mca btl_tcp_if_include lo"
            .split(' '),
    );
    // Containers run their tests as root.
    command.envs([("OMPI_ALLOW_RUN_AS_ROOT", "1"), ("OMPI_ALLOW_RUN_AS_ROOT_CONFIRM", "1")]);
    for (number, (ranks, arguments)) in groups.iter().enumerate() {
        command.args((number > 0).then_some(":")).args(["-n", &ranks.to_string()]).arg(program());
        command.args(arguments.split(' ')).args(file).args(["--json", "--threads", "1"]);
    }
    command.current_dir(shipped("examples"));
    command
}

fn mpirun(groups: &[(usize, &str)], file: Option<&Path>) -> Outcome {
    Outcome::of(&mut launcher(groups, file))
}

#[test]
fn a_warning_to_the_ranks_saves_the_run() {
    let folder = tempfile::tempdir().unwrap();
    let (file, endless) =
        (folder.path().join("run"), format!("{TISSUE} --photons 1e12 --device cpu --checkpoint"));
    let mut child = launcher(&[(2, &endless)], Some(&file))
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    await_save(&mut child, &file, None);
    std::thread::sleep(Duration::from_secs(1));
    // To the launcher's children, as Slurm does it: not every `mpirun` passes a signal on.
    assert!(Command::new("pkill").args(["-TERM", "-P", &child.id().to_string()]).status().unwrap().success());
    let outcome = Outcome::from(child.wait_with_output().unwrap());
    assert!(outcome.stderr.contains("goes on from the checkpoint"), "{}", outcome.stderr);
    let photons =
        serde_json::from_str::<Value>(&outcome.stdout).unwrap()["runs"][0]["photons"].as_u64().unwrap();
    let rest = format!("{TISSUE} --photons {}", photons + 500);
    let resumed = run(&format!("{rest} --checkpoint"), Some(&file)).json();
    assert_eq!(resumed["runner"]["resumed"], true);
    assert_same("resumed", &resumed, &unbroken(&rest));
}

#[test]
fn one_two_and_three_ranks_give_one_digest() {
    for (index, (name, _, _, arguments)) in CASES.into_iter().enumerate() {
        let truth = unbroken(arguments);
        let is_tried =
            |ranks: &usize| ["layers", "influence", "som"].contains(&name) || *ranks == 2 + index % 2;
        for ranks in [1, 2, 3].into_iter().filter(is_tried) {
            let report = mpirun(&[(ranks, arguments)], None).json();
            assert_same(name, &report, &truth);
            assert_eq!(report["runner"]["ranks"], ranks);
        }
    }
}

#[test]
fn ranks_save_stop_and_write_as_one() {
    let folder = tempfile::tempdir().unwrap();
    let (file, out) = (folder.path().join("run"), folder.path().join("out"));
    let timed = mpirun(
        &[(3, &format!("{TISSUE} --photons 1e12 --time 0.01 --device cpu --checkpoint"))],
        Some(&file),
    )
    .json();
    let rest = format!("{TISSUE} --photons {}", timed["runs"][0]["photons"].as_u64().unwrap() + 3000);
    let resumed = mpirun(&[(2, &format!("{rest} --checkpoint"))], Some(&file)).json();
    assert_eq!(resumed["runner"]["resumed"], true);
    assert_same("resumed", &resumed, &unbroken(&rest));

    // Only rank 0 needs the folder.
    let elsewhere = format!("{TISSUE} --photons 100 --out {}", folder.path().join("unused").display());
    mpirun(&[(1, &format!("{TISSUE} --photons 100 --out {}", out.display())), (1, &elsewhere)], None).json();
    assert_eq!(names_in(&folder), ["out", "run"].map(String::from).into());
}

#[test]
fn an_error_on_one_rank_ends_all() {
    let endless = format!("{TISSUE} --photons 1e12");
    mpirun(&[(2, &endless), (1, "photon nowhere.mci")], None)
        .assert_failed(2, "rank 2: cannot read nowhere.mci");
    mpirun(&[(1, &endless), (1, &format!("{endless} --seed 1"))], None)
        .assert_failed(1, "rank 1: its problem, seed");
    let everywhere = mpirun(&[(3, "photon nowhere.mci")], None);
    everywhere.assert_failed(2, "cannot read nowhere.mci");
}
