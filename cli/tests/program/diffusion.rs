//! `astragal diffusion`.

use super::{Outcome, astragal, folder, names_in};
use std::fs;

#[test]
fn the_example_gives_signals_by_compartment() {
    let (folder, example) = (folder(), include_str!("../../../examples/diffusion/axons.toml"));
    let run = |text: &str, flags: &str| {
        fs::write(folder.path().join("in.toml"), text).unwrap();
        Outcome::of(
            astragal(&format!("diffusion in.toml --walkers 2000 --steps 400 {flags}")).current_dir(&folder),
        )
    };
    let (signals, inside, _) = astragal_testing::same_on_every_device(|device| {
        let mut report =
            run(example, &format!("--json --out out --positions --trajectories 2 --device {device}")).json();
        (report["signals"].take(), report["inside"].take(), report["digest"].take())
    });
    let value = |signal: &serde_json::Value| signal["value"].as_f64().unwrap();
    assert!(
        (value(&signals[0]) - 0.63).abs() < 0.01
            && value(&signals[8]).abs() < 0.04
            && value(&inside["signals"][7]) > 0.6
    );
    let out = folder.path().join("out");
    assert_eq!(
        names_in(&out),
        ["packing.csv", "positions.npy", "signals.csv", "signals.png", "starts.npy", "trajectories.npy"]
            .map(String::from)
            .into()
    );
    let paths: ndarray::Array3<f64> = ndarray_npy::read_npy(out.join("trajectories.npy")).unwrap();
    let ends: ndarray::Array2<f64> = ndarray_npy::read_npy(out.join("positions.npy")).unwrap();
    assert!(paths.dim() == (2, 401, 3) && paths[[1, 400, 2]] == ends[[1, 2]] && ends.nrows() == 2000);

    for (old, new, message) in [
        ("unit = \"um\"", "", "unit is missing"),
        ("diffusivity = 2e-9", "diffusivity = 2", "the diffusivity must be from"),
        ("fraction = 0.6", "fraction = 0.95", "substrate: the fraction must be"),
        ("separation = 0.025", "separation = 25", "the echo time must be from 0 to 10 s"),
        ("[0, 500, ", "[0, ", "there are 8 b-values, and the directions are 9 x 3"),
        ("t2 = 0.09", "t1 = 0.09", "inside.t1 is not a setting"),
    ] {
        run(&example.replace(old, new), "").assert_failed(2, message);
    }
}

#[test]
fn a_scene_names_its_mesh_and_its_protocol() {
    let folder = folder();
    let write = |name: &str, text: &str| fs::write(folder.path().join(name), text).unwrap();
    let tetrahedron = "v 0 0 0\nv 9 0 0\nv 0 9 0\nv 0 0 9\nf 1 2 3\nf 1 2 4\nf 1 3 4\n";
    write("cell.obj", &format!("{tetrahedron}f 2 3 4"));
    write("b.bval", "0 1000 2000\n");
    write("b.bvec", "0 1 0\n0 0 0.6\n0 0 0.8\n");
    let run = |protocol: &str| {
        let scene = "unit = 'um'\nwalkers = 500\nstart = 'inside'\nsubstrate = { kind = 'mesh', file = 'cell.obj' }\nliquid.diffusivity = 1e-9";
        write("in.toml", &format!("{scene}\n[protocol]\n{protocol}\nduration = 0.01\nseparation = 0.02"));
        Outcome::of(astragal("diffusion in.toml --json").current_dir(&folder))
    };
    let files = "bvals = 'b.bval'\nbvecs = 'b.bvec'";
    let report = run(files).json();
    assert!(report["inside"]["walkers"] == 500 && report["signals"][0]["value"] == 1.0);
    assert_eq!(
        run("bvals = [0, 1e3, 2e3]\nbvecs = [[0, 0, 0], [1, 0, 0], [0, 0.6, 0.8]]").json()["digest"],
        report["digest"]
    );
    write("b.bvec", "z,y,x\n0,0,0\n0,0,1\n0.8,0.6,0\n");
    assert_eq!(run(files).json()["digest"], report["digest"]);
    write("cell.obj", tetrahedron);
    run(files).assert_failed(2, "the mesh is not closed");
}

#[test]
fn steps_are_chosen_unless_they_are_given_and_coarse_ones_are_named() {
    let folder = folder();
    let scene = "unit = 'um'\nwalkers = 1000\nsubstrate = { kind = 'cylinder', radius = 1 }\nliquid.diffusivity = 2e-9";
    let protocol = "bvals = [20000]\nbvecs = [[1, 0, 0]]\nduration = 0.003\nseparation = 0.02";
    fs::write(folder.path().join("in.toml"), format!("{scene}\n[protocol]\n{protocol}")).unwrap();
    let run = |flags: &str| {
        Outcome::of(astragal(&format!("diffusion in.toml --json {flags}")).current_dir(&folder))
    };

    let coarse = run("--steps 100");
    let needed = coarse.json()["steps_needed"].as_u64().unwrap();
    assert!(
        coarse.stderr.contains("100 steps are too coarse")
            && coarse.stderr.contains(&format!("need {needed} steps"))
    );
    let [enough, chosen] = [format!("--steps {needed}"), String::new()].map(|flags| run(&flags));
    assert!(!enough.stderr.contains("steps") && !chosen.stderr.contains("steps"));
    assert!(chosen.json()["settings"]["steps"].as_u64().unwrap() >= needed);

    // A run that is extended takes more steps for its new walkers, and is the longer run to the bit.
    run("--checkpoint run").json();
    let (extended, whole) = (run("--walkers 5000 --checkpoint run").json(), run("--walkers 5000").json());
    assert!(extended["digest"] == whole["digest"] && extended["runner"]["resumed"] == true);
    assert!(whole["settings"]["steps"].as_u64() > chosen.json()["settings"]["steps"].as_u64());
}

#[test]
fn a_scanner_may_write_nan_for_the_direction_at_b_0() {
    let folder = folder();
    let scene = "unit = 'um'\nwalkers = 4000\nsteps = 200\nsubstrate = { kind = 'free' }\nliquid = { diffusivity = 1e-9 }\n\
                 protocol = { bvals = [0, 1000, 1000, 1000], bvecs = 'dwi.bvec', duration = 0.01, separation = 0.03 }";
    fs::write(folder.path().join("in.toml"), scene).unwrap();
    fs::write(folder.path().join("dwi.bvec"), "nan nan nan\n1 0 0\n0 1 0\n0 0 1\n").unwrap();
    let mut report = Outcome::of(astragal("diffusion in.toml --json").current_dir(&folder)).json();
    for (index, exponent) in [0.0, -1.0, -1.0, -1.0].into_iter().enumerate() {
        let signal = serde_json::from_value(report["signals"][index].take()).unwrap();
        astragal_testing::assert_agrees("a signal", signal, libm::exp(exponent), 0.0);
    }
}
