//! `astragal path`, `arrange` and `reset-words`.

use super::{Outcome, astragal, folder, names_in};
use serde_json::{Value, json};
use std::fs;

/// Runs a command on a file called `in`, and gives the same JSON, but for what tells of the device, from each device.
fn report(folder: &tempfile::TempDir, text: &str, command: &str) -> Value {
    fs::write(folder.path().join("in"), text).unwrap();
    astragal_testing::same_on_every_device(|device| {
        let mut report = Outcome::of(
            astragal(&format!("{command} --json --out out --device {device}")).current_dir(folder),
        )
        .json();
        ["device", "seconds", "settings"].into_iter().for_each(|key| _ = report[key].take());
        report
    })
}

#[test]
fn a_path_keeps_to_its_budget_and_makes_its_visits() {
    let (folder, roads) = (folder(), include_str!("../../../examples/path/roads.csv"));
    let path = |flags: &str| {
        report(&folder, roads, &format!("path in --from Harbour --to Summit --iterations 20 {flags}"))
    };
    let plain = path("--undirected");
    assert!(
        plain["path"] == json!(["Harbour", "Junction", "Bridge", "Summit"])
            && plain["cost"] == 21.0
            && plain["lower_bound"] == 21.0
    );
    let thrifty = path("--undirected --resource toll --budget 4");
    assert!(thrifty["cost"] == 49.0 && thrifty["used"] == 4.0 && thrifty["lower_bound"] == 21.0);
    assert_eq!(path("--undirected --via Orchard,Junction")["cost"], 56.0);
    assert_eq!(names_in(folder.path().join("out")), ["convergence.png", "path.csv"].map(String::from).into());
    assert_eq!(path("--resource hops --budget 2")["verdict"], "over_budget");
    let none = path("--reverse");
    assert!(
        none["verdict"] == "unreachable"
            && none["path"].is_null()
            && names_in(folder.path().join("out")).is_empty()
    );

    for places in [
        "node;y;x\n3;4;3\n1;0;0\n2;0;3",
        "c made up\np aux sp co 3\nv 1 0 0\nv 2 3 0\nv 3 3 4",
        "1,0,0,0\n2,0,3,0\n3,0,3,4",
    ] {
        fs::write(folder.path().join("places"), places).unwrap();
        assert_eq!(
            report(
                &folder,
                "1 2\n2 3\n1 3\n3 1",
                "path in --from 1 --to 3 --via 2 --coordinates places --iterations 3"
            )["cost"],
            7.0
        );
    }
    fs::write(folder.path().join("in"), format!("{roads}Harbour,Mill,3,9")).unwrap();
    let run =
        |flags: &str| Outcome::of(astragal(&format!("path in --from Harbour {flags}")).current_dir(&folder));
    run("--to Moon").assert_failed(2, "the graph has no such node");
    run("--to Mill --resource toll --budget 4").assert_failed(2, "differ in cost and resource");
}

#[test]
fn a_matrix_or_a_graph_is_arranged() {
    let folder = folder();
    let graves =
        report(&folder, include_str!("../../../examples/arrange/graves.csv"), "arrange in --effort 0.01");
    let names =
        graves["names"].as_array().unwrap().iter().map(|name| name.as_str().unwrap()).collect::<String>();
    assert!([names.clone(), names.chars().rev().collect()].contains(&"DAILGHEBJKCF".into()), "{names}");
    assert_eq!(
        names_in(folder.path().join("out")),
        ["arrangement.png", "order.csv"].map(String::from).into()
    );
    for (text, order, cost, initial_cost) in [
        ("a c\nc b\nb d", json!(["a", "c", "b", "d"]), 3.0, 5.0),
        ("from,to,weight\n5,9,2.5\n9,7,1\n9,5,2.5\n7,9,1", json!([5, 9, 7]), 3.5, 6.0),
        ("0,1,5\n1,2,3\n2,3,1", json!([0, 1, 2, 3]), 9.0, 9.0),
        ("id,A,B,C,D\nB,0,9,2,1\nA,9,0,3,0\nD,0,1,0,9\nC,3,2,9,0", json!([0, 2, 1, 3]), 6.0, 10.0),
        ("1 0 3\n0 1 2\n3 2 1", json!([0, 2, 1]), 5.0, 8.0),
    ] {
        let best = report(&folder, text, "arrange in --effort 0.01");
        assert!(
            best["order"] == order && best["cost"] == cost && best["initial_cost"] == initial_cost,
            "{best}"
        );
    }
}

#[test]
fn reset_words_of_a_file_a_census_and_random_automata() {
    let folder = folder();
    let listed =
        report(&folder, include_str!("../../../examples/reset-words/automata.txt"), "reset-words in --words");
    assert!(
        listed["synchronizing"] == 2
            && listed["each"][0] == 9
            && listed["each"][1].is_null()
            && listed["words"][0] == "baaabaaab"
    );

    let census = report(&folder, "", "reset-words --states 4 --census --flag-above 8");
    assert!(
        census["synchronizing"] == 51_520
            && census["lengths"]["2"] == 22_032
            && census["flagged_count"] == 96
    );
    let flagged = fs::read_to_string(folder.path().join("out/flagged.txt")).unwrap();
    assert_eq!(
        report(&folder, &flagged, "reset-words in")["lengths"],
        json!({ "9": census["flagged"].as_array().unwrap().len() })
    );

    assert_eq!(report(&folder, "", "reset-words --states 12 --letters 3 --random 1e3")["automata"], 1000);
    Outcome::of(&mut astragal("reset-words --states 25 --random 1")).assert_failed(2, "1 to 24 states");
}
