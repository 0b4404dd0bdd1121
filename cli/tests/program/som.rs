//! `astragal som`.

use crate::{Outcome, astragal, names_in};
use astragal_testing::same_on_every_device;
use std::fs;

const WELLS: &str = include_str!("../../../examples/som/wells.csv");
const TRAIN: &str = "--rows 6 --cols 8 --hexagonal --scale standard --label source --ignore well";

#[test]
fn a_map_parts_the_kinds_of_water_and_is_applied_again() {
    let folder = tempfile::tempdir().unwrap();
    let run = |arguments: &str| Outcome::of(astragal(arguments).current_dir(&folder));
    let read = |name: &str| fs::read_to_string(folder.path().join(name)).unwrap();
    fs::write(folder.path().join("wells.csv"), WELLS).unwrap();
    let trained = run(&format!("som wells.csv {TRAIN} --out out --json")).json();
    assert_eq!(names_in(folder.path().join("out")).len(), 6);
    let digest = same_on_every_device(|device| {
        run(&format!("som wells.csv {TRAIN} --device {device} --gpu-memory 4000 --json")).json()["digest"]
            .clone()
    });
    assert_eq!(digest, trained["digest"]);

    // Each well has the label of its node, and the error is the mean of the distances.
    let (units, nodes, mut total) = (read("out/units.csv"), read("out/nodes.csv"), 0.0);
    for unit in units.lines().skip(1).map(|line| Vec::from_iter(line.split(','))) {
        let node = nodes.lines().find(|node| node.starts_with(&format!("{},{},", unit[1], unit[2]))).unwrap();
        assert!(node.ends_with(unit[4]), "{unit:?} is at {node}");
        total += unit[3].parse::<f64>().unwrap();
    }
    assert_eq!(trained["quantization_error"], total / 240.0);

    let applied =
        run("som wells.csv --map out/map.json --label source --ignore well --out out --json").json();
    assert_eq!(applied["digest"], digest);
    let first = Vec::from_iter(WELLS.lines().nth(2).unwrap().split(','))[1..6].join(" ");
    fs::write(folder.path().join("new.txt"), first).unwrap();
    run("som new.txt --map out/map.json --out new --json").json();
    assert!(units.lines().nth(1).unwrap().starts_with(read("new/units.csv").lines().nth(1).unwrap()));

    fs::write(folder.path().join("other.csv"), WELLS.replace("calcium", "iron")).unwrap();
    run("som other.csv --map out/map.json --ignore 1,last")
        .assert_failed(2, "\"iron\" where the map has \"calcium\"");
    run("som wells.csv --map out/map.json --ignore 1,2,last")
        .assert_failed(2, "4 columns of numbers, and the map has 5");
    assert_eq!(applied["settings"]["scale"], "standard");
    let unscaled = run("som wells.csv --rows 2 --cols 2 --ignore 1,chloride,last");
    assert!(unscaled.stderr.contains("column \"conductivity\" makes over 95 %"), "{}", unscaled.stderr);
    run("som wells.csv --map out/map.json --rows 3").assert_failed(2, "cannot be used with");
    run("som out/units.csv --rows 2 --cols 2 --out out").assert_failed(2, "would overwrite the input");
}

#[test]
fn missing_cells_are_named_or_their_rows_dropped() {
    let folder = tempfile::tempdir().unwrap();
    let run = |flags: &str| {
        Outcome::of(astragal(&format!("som gaps.csv --rows 1 --cols 2 {flags}")).current_dir(&folder))
    };
    fs::write(folder.path().join("gaps.csv"), "x,y\n1,2\n3,?\n5,6\n").unwrap();
    run("").assert_failed(2, "line 3: the value in column 2, \"y\", is missing (\"?\"); --drop-missing");
    let report = run("--drop-missing --end-radius 0 --out out --json").json();
    assert_eq!((&report["dropped_rows"], &report["quantization_error"]), (&[1].into(), &0.0.into()));
    let units = fs::read_to_string(folder.path().join("out/units.csv")).unwrap();
    assert_eq!(Vec::from_iter(units.lines().skip(1).map(|line| &line[..2])), ["0,", "2,"]);
    run("--drop-missing --start-radius 0.1").assert_failed(2, "not from 0.1 to 0.5");
}
