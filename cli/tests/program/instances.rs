//! `select-instances`.

use crate::{Outcome, astragal, names_in};
use astragal_testing::{data, same_on_every_device};
use serde_json::{Value, json};
use std::fs;
use tempfile::TempDir;

const PARTS: &str = include_str!("../../../examples/select-instances/parts.csv");
const MORE_PARTS: &str = include_str!("../../../examples/select-instances/more-parts.csv");

fn folder(files: &[(&str, &str)]) -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    for (name, text) in [("parts.csv", PARTS), ("more.csv", MORE_PARTS)].iter().chain(files) {
        fs::write(folder.path().join(name), text).unwrap();
    }
    folder
}

fn select(folder: &TempDir, flags: &str) -> Outcome {
    Outcome::of(astragal(&format!("select-instances {flags}")).current_dir(folder))
}

fn read(folder: &TempDir, name: &str) -> String {
    fs::read_to_string(folder.path().join(name)).unwrap()
}

#[test]
fn the_example_keeps_few_rows_that_can_be_read_again() {
    let (folder, flags) = (folder(&[]), "--label kind --ignore serial --scale standard --json");
    let report = same_on_every_device(|device| {
        let mut report =
            select(&folder, &format!("parts.csv --test more.csv {flags} --out out --device {device}")).json();
        (report["seconds"], report["device"]) = (Value::Null, Value::Null);
        report
    });
    let kept: Vec<usize> = serde_json::from_value(report["kept_rows"].clone()).unwrap();
    let counts = |trial: &str| ["kept", "all"].map(|rows| report[trial][rows]["correct"].as_u64().unwrap());
    // NumPy gives the same counts for these rows.
    assert_eq!((kept.len(), counts("leave_one_out"), counts("test")), (7, [239, 229], [88, 89]));
    assert!(names_in(folder.path().join("out")).iter().eq([
        "convergence.png",
        "history.csv",
        "kept.csv",
        "rows.csv"
    ]));
    assert!(read(&folder, "out/rows.csv").lines().skip(1).eq(kept.iter().map(usize::to_string)));

    let table = read(&folder, "out/kept.csv");
    assert_eq!(table.lines().next(), Some("serial,width_m,mass_g,kind"));
    let serials = table.lines().skip(1).map(|line| line[..5].parse::<usize>().unwrap());
    assert!(serials.eq(kept.iter().map(|row| 41_000 + row)));
    let again = select(&folder, &format!("parts.csv --test out/kept.csv {flags} --device cpu")).json();
    assert_eq!(again["test"]["kept"], json!({ "correct": kept.len(), "accuracy": 1.0 }));
}

#[test]
fn rows_and_columns_are_numbered_as_in_the_file() {
    // Labels first, then an id. Only the last column tells the classes apart.
    let table = "=a,100,0\n=a,900,?\n=a,500,1\n?,,9\n\"b, c\",,10\n\"b, c\",P5,11\n";
    let (folder, flags) = (folder(&[("gaps.csv", table)]), "gaps.csv --label 1 --ignore 2 --device cpu");
    select(&folder, flags).assert_failed(2, "line 2: the value in column 3 is missing");
    let report = select(&folder, &format!("{flags} --drop-missing --generations 20 --json --out out")).json();
    assert_eq!((&report["kept_rows"], &report["dropped_rows"]), (&json!([0, 2, 4, 5]), &json!([1, 3])));
    assert_eq!(report["leave_one_out"]["kept"]["correct"], 4);
    assert_eq!(read(&folder, "out/kept.csv"), "\"'=a\",100,0\n\"'=a\",500,1\n\"b, c\",,10\n\"b, c\",P5,11\n");
}

#[test]
fn kept_rows_have_every_column_in_its_place() {
    let table = ",kind,x,id,y\n0,a,0,\"p,1\",0\n1,a,1,p2,0\n2,b,9,?,1\n3,b,8,p4,1\n";
    let folder = folder(&[("named.csv", table)]);
    select(&folder, "named.csv --label kind --ignore 4 --generations 5 --out out --json").json();
    assert_eq!(read(&folder, "out/kept.csv"), table);
}

#[test]
fn a_dominant_column_and_a_lone_label_are_pointed_out() {
    let folder = folder(&[("typo.csv", &PARTS.replacen("washer", "wahser", 1))]);
    let outcome = select(&folder, "typo.csv --generations 2 --device cpu");
    assert!(outcome.stderr.contains("is it misspelt? \"wahser\""), "{}", outcome.stderr);
    assert!(outcome.stderr.contains("column \"serial\" makes over 95 %"), "{}", outcome.stderr);
    assert!(outcome.stdout.contains("240 rows of 3 dimensions"), "{}", outcome.stdout);
}

#[test]
fn mistakes_are_named() {
    let folder = folder(&[
        ("plain.csv", "1,2,a\n3,4,b\n"),
        ("alike.csv", "1,a\n2,a\n"),
        ("renamed.csv", "serial,mass_kg,width_m,kind\n1,2,3,nut\n"),
        ("far.csv", "1e90,2,a\n"),
        ("kept.csv", PARTS),
    ]);
    for (flags, message) in [
        ("parts.csv --alpha 1.5", "alpha must be from 0 to 1, not 1.5"),
        ("plain.csv --ignore id", "there is no column \"id\" among its 3"),
        ("plain.csv --ignore 3", "column 3 holds the labels"),
        ("plain.csv --ignore 1,2", "there is no column beside the labels"),
        ("alike.csv", "alike.csv: there must be at least 2 different labels"),
        ("parts.csv --test plain.csv", "plain.csv has 2 columns of numbers, and the data has 3"),
        ("parts.csv --test renamed.csv", "the column \"mass_kg\" where the data has \"mass_g\""),
        ("plain.csv --test far.csv", "far.csv: the queries reach"),
        ("parts.csv --population 1e9", "for 240 rows there may be"),
        ("kept.csv --out .", "would overwrite the input"),
    ] {
        select(&folder, &format!("{flags} --device cpu")).assert_failed(2, message);
    }
}

#[test]
fn the_breast_cancer_table_has_an_id_and_gaps() {
    let Some(path) = data("evo/breast-cancer-wisconsin.data") else { return };
    let report = Outcome::of(astragal("select-instances --ignore 1 --drop-missing --json").arg(path)).json();
    assert_eq!(
        (&report["rows"], &report["columns"], &report["dropped_rows"][0]),
        (&json!(683), &json!(9), &json!(23))
    );
    let accuracy = |rows: &str| report["leave_one_out"][rows]["accuracy"].as_f64().unwrap();
    assert!(accuracy("kept") > accuracy("all") && accuracy("all") > 0.95, "{report}");
    assert!(report["kept_share"].as_f64().unwrap() < 0.1, "{report}");
}
