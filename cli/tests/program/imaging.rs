//! `astragal imaging`.

use super::{Outcome, astragal, folder, names_in};
use std::fs;

const EXAMPLE: &str = include_str!("../../../examples/imaging/fog.toml");

#[test]
fn the_example_runs_until_enough_are_detected() {
    let folder = folder();
    let run = |text: &str, flags: &str| {
        fs::write(folder.path().join("in.toml"), text).unwrap();
        Outcome::of(astragal(&format!("imaging in.toml --detected 200 {flags}")).current_dir(&folder))
    };
    let (digest, from_target) = astragal_testing::same_on_every_device(|device| {
        let mut report = run(EXAMPLE, &format!("--json --out out --device {device}")).json();
        assert!(report["detected"] == 200 && report["photons"].as_u64() < Some(20_000_000));
        (report["digest"].take(), report["detected_from_target"].take())
    });
    let out = folder.path().join("out");
    assert_eq!(
        names_in(&out),
        ["detected.csv", "frames.npy", "image.npy", "image.png", "times.png"].map(String::from).into()
    );
    let frames: ndarray::Array3<f64> = ndarray_npy::read_npy(out.join("frames.npy")).unwrap();
    assert_eq!(frames.dim(), (36, 48, 50));

    // Light needs 66.7 ns to the target and back.
    let table = fs::read_to_string(out.join("detected.csv")).unwrap();
    assert_eq!(table.lines().next(), Some("photon,time,weight,sensor_x,sensor_y,scatterings,target_hits"));
    let times = table
        .lines()
        .skip(1)
        .filter(|row| !row.ends_with(",0"))
        .map(|row| row.split(',').nth(1).unwrap().parse::<f64>().unwrap());
    assert!(from_target == times.clone().count() && (66.7..67.0).contains(&times.fold(f64::MAX, f64::min)));

    fs::write(folder.path().join("f.csv"), "1;1;1;1\r\n1;0;0;0\r\n1;1;1;0\r\n1;0;0;0\r\n1;0;0;0\r\n")
        .unwrap();
    let (start, end) = (EXAMPLE.find("mask = [").unwrap(), EXAMPLE.find("[camera]").unwrap());
    assert_eq!(
        run(&EXAMPLE.replace(&EXAMPLE[start..end], "mask = 'f.csv'\n"), "--json").json()["digest"],
        digest
    );

    run(&EXAMPLE.replace(&EXAMPLE[start..end], "mask = 'out/detected.csv'\n"), "")
        .assert_failed(2, "target.mask");
    fs::copy(folder.path().join("f.csv"), out.join("detected.csv")).unwrap();
    run(&EXAMPLE.replace(&EXAMPLE[start..end], "mask = 'out/detected.csv'\n"), "--out out")
        .assert_failed(2, "would overwrite the input");
    assert!(run(EXAMPLE, "--photons 1e4").stderr.contains("before 200 were detected"));
    for (old, new, message) in [
        ("albedo", "colour", "target.colour is not a setting"),
        ("\"###.\"", "\"#3#.\"", "has 3.0 in row 3, column 2"),
        ("\"###.\"", "\"###\"", "target.mask[2] has 3 numbers"),
        ("focus = 10", "focus = 0.5", "camera.lens.focus must be beyond the focal length"),
        ("\"weight\"", "\"mass\"", "columns[1] must be one of"),
        ("z_max = 12", "z_max = -1", "the first face must have a lesser z"),
        ("[48, 36]", "[48000, 36000]", "past the limit"),
    ] {
        run(&EXAMPLE.replace(old, new), "").assert_failed(2, message);
    }
}
