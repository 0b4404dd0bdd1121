//! Checkpoints, limits, several devices, ranks and shards, for every command that has them.

use crate::{Outcome, astragal, names_in, program, shipped};
use astragal_gpu_runtime::Seed;
use astragal_testing::{devices, gpus};
use serde_json::Value;
use std::fs;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

/// The name of its stored checkpoint, the `--stop-at` that made that, whether it has shards, and the command.
const CASES: [(&str, u64, bool, &str); 25] = [
    ("layers", 1000, true, "photon photon/skin.mci --photons 3000 --detector r=0.05"),
    ("voxels", 20, true, "photon ../cli/tests/program/checkpoints/block.json --photons 2000"),
    ("sweep", 500, true, "photon photon/skin.mci --photons 1000 --sweep photon/colours.csv"),
    ("imaging", 20_000, true, "imaging imaging/fog.toml --photons 50000"),
    ("imaging-until", 20_000, false, "imaging imaging/fog.toml --photons 1e9 --detected 200"),
    ("sensors", 100, true, "sensors sensors/lake.toml --photons 300"),
    ("diffusion", 300, true, "diffusion diffusion/axons.toml --walkers 1000 --steps 100"),
    ("neutron", 2000, true, "neutron neutron/guide.toml --rays 5000"),
    ("vegas", 30_000, false, "integrate exp(-x*y) --over x=0:1 --over y=0:9 --samples 1e5"),
    ("sobol", 3000, true, "integrate exp(-x*y) --over x=0:1 --over y=0:9 --samples 2^14 --method sobol"),
    (
        "price",
        3000,
        true,
        "price call --spot 9 --strike 8 --rate 0.1 --volatility 0.2 --maturity 1 --paths 1e4 --antithetic",
    ),
    ("buddhabrot", 3000, true, "buddhabrot --points 2e4 --size 16 --limits 50"),
    ("influence", 1, false, "influence influence/colleagues.csv --k 4 --epsilon 0.02 --simulations 500"),
    (
        "path",
        1,
        false,
        "path path/roads.csv --undirected --from Harbour --to Summit --via Orchard --iterations 4",
    ),
    ("arrange", 2, false, "arrange arrange/graves.csv --effort 0.01"),
    ("census", 100, true, "reset-words --states 4 --census"),
    ("automata", 1000, true, "reset-words --states 7 --random 3000"),
    ("neighbors", 10, true, "neighbors neighbors/pebbles.csv --k 3 --label rock"),
    ("lasso", 2, false, "lasso lasso/sensors.csv lasso/output.csv --penalty 0.01"),
    ("minimize", 10, false, "minimize sum(i,x[i]^2) --dim 4 --bounds=-1:1 --population 16 --generations 40"),
    ("cover", 2, false, "cover cover/stations.txt --population 16 --generations 6"),
    (
        "network",
        3,
        false,
        "evolve-network evolve-network/kiln.csv --hidden 2 --population 16 --generations 9",
    ),
    ("som", 7, false, "som som/wells.csv --rows 3 --cols 4 --scale standard --ignore well,source"),
    (
        "recall",
        2,
        true,
        "recall recall/words.csv recall/colours.csv recall/heard.csv --label fruit --decoders ../cli/tests/program/checkpoints/decoders.npy",
    ),
    (
        "instances",
        3,
        false,
        "select-instances select-instances/parts.csv --ignore serial --population 8 --generations 9",
    ),
];

/// A command among the examples, with a file for its last flag.
fn command(arguments: &str, file: Option<&Path>) -> Command {
    let mut command = astragal(arguments);
    command.args(file).arg("--json").current_dir(shipped("examples"));
    command
}

fn run(arguments: &str, file: Option<&Path>) -> Outcome {
    Outcome::of(&mut command(arguments, file))
}

fn unbroken(arguments: &str) -> Value {
    run(&format!("{arguments} --device cpu"), None).json()
}

/// The lasso agrees between devices and machines only to its tolerance.
#[track_caller]
fn assert_same(name: &str, report: &Value, truth: &Value) {
    let objectives = [report, truth].map(|report| report["objective"].as_f64().unwrap_or(f64::NAN));
    let is_close = name == "lasso" && (objectives[0] / objectives[1] - 1.0).abs() < 1e-6;
    assert!(
        truth["digest"].is_string() && (report["digest"] == truth["digest"] || is_close),
        "{name}: {report:#}"
    );
}

#[test]
fn every_command_gives_one_digest_when_divided_resumed_or_sharded() {
    let (folder, last) = (tempfile::tempdir().unwrap(), devices().pop().unwrap());
    let team = gpus().first().map_or("cpu,cpu".into(), |gpu| format!("{gpu},{gpu},cpu"));
    for (name, stop, has_shards, arguments) in CASES {
        let (truth, file) = (unbroken(arguments), folder.path().join(name));
        let divided = run(&format!("{arguments} --device {team}"), None).json();
        assert_same(name, &divided, &truth);
        assert_eq!(
            (&divided["device"], &divided["runner"]["failed_devices"]),
            (&team.clone().into(), &Value::Array(Vec::new()))
        );

        // A checkpoint from a GPU, where there is one, finishes on the CPU.
        let stopped =
            run(&format!("{arguments} --device {last} --stop-at {stop} --checkpoint"), Some(&file)).json();
        assert_eq!(stopped["runner"]["stop_at"], stop.to_string(), "{name}");
        let resumed = run(&format!("{arguments} --device cpu --checkpoint"), Some(&file)).json();
        assert_same(name, &resumed, &truth);
        assert_eq!(resumed["runner"]["resumed"], true, "{name}");

        let shards = folder.path().join(format!("{name}-shards"));
        for (number, device) in ["cpu", &team, &last.to_string()].into_iter().enumerate() {
            let outcome =
                run(&format!("{arguments} --device {device} --shard {number}/3 --out"), Some(&shards));
            if has_shards {
                assert!(outcome.json()["digest"].is_null())
            } else {
                outcome.assert_failed(2, "--shard")
            }
        }
        if has_shards {
            assert_same(name, &run("merge", Some(&shards)).json(), &truth);
        }
    }
}

/// The stored files, and the examples that they belong to, stay as they are: every later release has to open them.
#[test]
fn the_stored_checkpoints_of_format_1_open() {
    let (folder, stored) = (tempfile::tempdir().unwrap(), shipped("cli/tests/program/checkpoints"));
    for (name, _, _, arguments) in CASES {
        let file = folder.path().join(name);
        fs::copy(stored.join(format!("{name}.astragal")), &file).unwrap();
        let resumed = run(&format!("{arguments} --device cpu --checkpoint"), Some(&file)).json();
        assert_eq!(resumed["runner"]["resumed"], true, "{name}");
        if resumed["runner"]["mixes_revisions"] == false {
            assert_same(name, &resumed, &unbroken(arguments));
        }
    }
    let shards = ["shard-1-of-2.astragal", "shard-2-of-2.astragal"].map(|name| stored.join(name));
    let merged = Outcome::of(command("merge", None).args(shards)).json();
    assert_eq!(merged["lengths"], unbroken("reset-words --states 4 --census")["lengths"]);
}

/// The stored run has lost one of the two peaks, and has no mixture.
#[test]
fn a_stored_integral_that_missed_a_peak_ends_right() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("run");
    fs::copy(shipped("cli/tests/program/checkpoints/two-peaks.astragal"), &file).unwrap();
    let formula = "(exp(-400*sum(i,(x[i]-1/3)^2))+exp(-400*sum(i,(x[i]-2/3)^2)))*(400/pi)^2";
    let report =
        run(&format!("integrate {formula} --over x[4]=0:1 --samples 2^18 --checkpoint"), Some(&file)).json();
    let [value, error] = ["value", "error"].map(|key| report["integral"][key].as_f64().unwrap());
    assert!(
        report["runner"]["resumed"] == true && (value - 2.0).abs() < 4.0 * error && error < 1e-3,
        "{report}"
    );
}

const TISSUE: &str = "photon photon/skin.mci";

#[test]
fn a_finished_run_is_extended_and_other_files_are_left_alone() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("run");
    let with = |flags: &str| run(&format!("{flags} --device cpu --checkpoint"), Some(&file));
    with(&format!("{TISSUE} --photons 1000")).json();
    assert_same(
        "more",
        &with(&format!("{TISSUE} --photons 2500")).json(),
        &unbroken(&format!("{TISSUE} --photons 2500")),
    );

    let good = fs::read(&file).unwrap();
    for (bytes, flags, message) in [
        (&good[..], format!("{TISSUE} --seed 1"), "run: it was saved for another problem"),
        (&good, format!("{TISSUE} --precision f64"), "run: it was saved for another problem"),
        (&good, format!("{TISSUE} --photons 2000"), "run: the saved run has reached item 2500"),
        (&good, "buddhabrot".into(), "run: it was saved by solver"),
        (&good[..good.len() / 2], TISSUE.into(), "run: the saved state is damaged"),
        (b"my notes", TISSUE.into(), "run: it is not an Astragal checkpoint"),
    ] {
        fs::write(&file, bytes).unwrap();
        with(&flags).assert_failed(2, message);
        assert_eq!(fs::read(&file).unwrap(), bytes);
    }
    run("lu lu/springs.mtx --checkpoint", Some(&file)).assert_failed(2, "does not take that flag");
    run(&format!("{TISSUE} --shard 1/2"), None).assert_failed(2, "give --out DIR or --checkpoint FILE");
    run("merge", Some(&file)).assert_failed(2, "not an Astragal checkpoint");
}

#[test]
fn a_corrected_input_can_use_the_checkpoint_that_the_mistaken_one_named() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("run");
    let with = |formula: &str| run(&format!("integrate {formula} --over x=0:1 --checkpoint"), Some(&file));
    with("sqrt(x-2)").assert_failed(2, "the integrand is NaN");
    assert_same("corrected", &with("sqrt(x+2)").json(), &unbroken("integrate sqrt(x+2) --over x=0:1"));
}

#[test]
fn limits_of_error_and_time_end_where_a_count_repeats_the_run() {
    let price = "price put --spot 9 --strike 8 --rate 0.1 --volatility 0.2 --maturity 1";
    let report = unbroken(&format!("{price} --error 0.004"));
    let relative = report["price"]["error"].as_f64().unwrap() / report["price"]["value"].as_f64().unwrap();
    assert!((0.0025..=0.004).contains(&relative) && report["runner"]["reached_error"] == true, "{report:#}");
    assert_same("error", &report, &unbroken(&format!("{price} --paths {}", report["paths"])));
    assert_same("error", &run(&format!("{price} --error 0.004 --device all"), None).json(), &report);
    assert_eq!(unbroken(&format!("{price} --error 0.004 --paths 1e4"))["runner"]["reached_error"], false);

    let worthless = run(&format!("{} --error 0.01", price.replace("strike 8", "strike 1e-9")), None);
    assert!(
        worthless.json()["runner"]["reached_error"] == false
            && worthless.stderr.contains("still 0 after 16777216")
    );

    for (endless, counted) in [
        (format!("{TISSUE} --sweep photon/colours.csv"), "--photons"),
        ("sensors sensors/lake.toml".into(), "--photons"),
        ("integrate x^2 --over x=0:1".into(), "--samples"),
        ("minimize sum(i,x[i]^2) --dim 9 --bounds=-1:1".into(), "--generations"),
    ] {
        let report = run(&format!("{endless} {counted} 1e10 --time 0.05 --device all"), None).json();
        let work = report["runner"]["stop_at"].as_str().unwrap();
        assert_same("time", &report, &unbroken(&format!("{endless} {counted} 1e10 --stop-at {work}")));
        if counted == "--photons" {
            assert_same("time", &report, &unbroken(&format!("{endless} {counted} {work}")));
        }
    }
}

fn spawn(arguments: &str, file: &Path) -> Child {
    command(arguments, Some(file)).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()
}

/// Waits until a file's contents are others than these, or the process has ended.
fn await_save(child: &mut Child, file: &Path, before: Option<Vec<u8>>) {
    while fs::read(file).ok() == before && child.try_wait().unwrap().is_none() {
        std::thread::sleep(Duration::from_millis(1));
    }
}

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

#[cfg(not(feature = "mpi"))]
#[test]
fn a_build_without_mpi_refuses_to_be_a_rank() {
    astragal_testing::skip("runs under mpirun (built without the mpi feature)");
    Outcome::of(command(TISSUE, None).env("OMPI_COMM_WORLD_SIZE", "2")).assert_failed(2, "built without MPI");
}

#[cfg(feature = "mpi")]
mod mpi {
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
        assert!(
            Command::new("pkill").args(["-TERM", "-P", &child.id().to_string()]).status().unwrap().success()
        );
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
        mpirun(&[(1, &format!("{TISSUE} --photons 100 --out {}", out.display())), (1, &elsewhere)], None)
            .json();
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
}
