//! Tables as people have them, through the commands that read them.

use super::{Outcome, astragal};
use serde_json::{Value, json};
use tempfile::TempDir;

const SIDES: (&str, &str) = ("b.txt", "3\n6\n0\n6\n");

fn folder(files: &[(&str, &str)]) -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    files.iter().for_each(|(name, text)| std::fs::write(folder.path().join(name), text).unwrap());
    folder
}

fn run(folder: &TempDir, command: &str) -> Outcome {
    Outcome::of(astragal(&format!("{command} --json")).current_dir(folder))
}

fn written(folder: &TempDir, name: &str) -> String {
    std::fs::read_to_string(folder.path().join(name)).unwrap()
}

#[track_caller]
fn assert_solved(report: &Value, expected: [f64; 2]) {
    let solution: Vec<f64> = serde_json::from_value(report["solution"].clone()).unwrap();
    assert!(
        solution.len() == 2 && solution.iter().zip(expected).all(|(x, y)| (x - y).abs() < 1e-9),
        "{report}"
    );
}

#[test]
fn an_index_or_a_header_of_numbers_is_not_fitted() {
    let matrices = [
        "id,u,v\n0,4.0,5.0\n1,7.0,8.0\n2,1.0,2.0\n3,7.0,8.0\n",
        ",Unnamed: 0,u,v\n0,0,4.0,5.0\n1,1,7.0,8.0\n2,2,1.0,2.0\n3,3,7.0,8.0\n",
        "\"X\",\"V1\",\"V2\"\n1,4,5\n2,7,8\n3,1,2\n4,7,8\n",
        ",0,1\n3,4.0,5.0\n9,7.0,8.0\n12,1.0,2.0\n15,7.0,8.0\n",
        "\t0\t1\n0\t4.0\t5.0\n1\t7.0\t8.0\n2\t1.0\t2.0\n3\t7.0\t8.0\n",
        "\"V1\" \"V2\"\n\"1\" 4 5\n\"2\" 7 8\n\"3\" 1 2\n\"4\" 7 8\n",
        // The right-hand side tells that this has a header.
        "0,1\n4,5\n7,8\n1,2\n7,8\n",
    ];
    for matrix in matrices {
        assert_solved(&run(&folder(&[("A.csv", matrix), SIDES]), "solve A.csv b.txt").json(), [2.0, -1.0]);
    }
    for sides in ["0\n3.0\n6.0\n0.0\n6.0\n", "Wert\r\n3,0\r\n6,0\r\n0,0\r\n6,0\r\n"] {
        let folder = folder(&[("A.csv", "0,1\n4.0,5.0\n7.0,8.0\n1.0,2.0\n7.0,8.0\n"), ("b.csv", sides)]);
        assert_solved(&run(&folder, "solve A.csv b.csv").json(), [2.0, -1.0]);
    }
    let folder = folder(&[("A.csv", matrices[0]), SIDES, ("P.csv", "0,1\n1,0\n")]);
    assert_eq!(run(&folder, "solve A.csv b.txt --keep-ids").json()["columns"], 3);
    assert_eq!(run(&folder, "lu P.csv").json()["sign"], -1.0);
}

#[test]
fn what_can_be_read_in_two_ways_is_refused_with_its_flag() {
    let folder = folder(&[
        ("A.csv", "4,1\n1,3\n"),
        ("de.csv", "5,5\r\n4,25\r\n"),
        ("thousands.csv", "a;b\n1.200;300\n400;1.500\n"),
        ("hash.csv", "tag,w,h\n#1,1,1\nA2,1.1,1\nA3,5,2\nA4,5.2,2\n"),
        ("ids.csv", "id,u\n1,4\n2,7\n"),
        ("sorted.csv", "id,y\n2,14\n1,8\n"),
    ]);
    run(&folder, "solve A.csv de.csv").assert_failed(2, "one number with a decimal comma, or two numbers");
    run(&folder, "pinv thousands.csv")
        .assert_failed(2, "1.2 with --decimal point, and 1200 with --decimal comma");
    assert_eq!(run(&folder, "pinv thousands.csv --decimal comma").json()["settings"]["decimal"], "comma");
    run(&folder, "som hash.csv --rows 1 --cols 2 --ignore 1").assert_failed(2, "--comments no");
    assert_eq!(run(&folder, "som hash.csv --rows 1 --cols 2 --ignore 1 --comments no").json()["rows"], 4);
    run(&folder, "solve ids.csv sorted.csv").assert_failed(2, "the same ids in different orders");
}

#[test]
fn gaps_are_refused_or_dropped_from_both_sides() {
    let folder = folder(&[
        ("gaps.tsv", "1\t\t3\n4\t5\t\n\t8\t9\n"),
        ("one.tsv", "1\t10\t100\n2\t\t200\n3\t30\t300\n"),
        ("A.csv", "u,v\n4,5\n9,\n7,8\n3,3\n1,2\n"),
        ("b.csv", "y\n3\n1\n6\nNA\n0\n"),
        ("years.csv", "town,2019,2020,2021\nAlder,1,1,1\nBirch,1,2,1\nCedar,5,5,4\nDamson,5,6,4\n"),
    ]);
    run(&folder, "pinv gaps.tsv").assert_failed(2, "column 2 is missing (\"\"); --drop-missing");
    run(&folder, "som one.tsv --rows 1 --cols 2 --ignore 3")
        .assert_failed(2, "line 2: the value in column 2");
    assert_eq!(
        run(&folder, "som one.tsv --rows 1 --cols 2 --drop-missing").json()["dropped_rows"],
        json!([1])
    );
    let report = run(&folder, "solve A.csv b.csv --drop-missing").json();
    assert_solved(&report, [2.0, -1.0]);
    assert_eq!(report["dropped_rows"], json!([1, 3]));
    assert_eq!(run(&folder, "som years.csv --rows 1 --cols 2 --ignore 1").json()["rows"], 4);
}

#[test]
fn neighbours_go_by_named_columns_and_results_by_ids() {
    let folder = folder(&[
        (
            "data.csv",
            "id,width,height,kind\n1000,1,2,cat\n2000,5,2,dog\n2500,,2,dog\n3000,1.1,2.1,Cat\n4000,5.1,2.1,dog\n",
        ),
        ("queries.csv", "Height,width,id\n2,5,7\n"),
        ("units.csv", "name,grams,metres,kind\nash,100,1,a\nbox,300,1.1,a\nelm,150,9,b\nfir,350,9.1,b\n"),
    ]);
    let command = "neighbors data.csv --k 1 --label kind --drop-missing --out out";
    let report = run(&folder, command).json();
    assert_eq!((&report["accuracy"], &report["indices"]), (&json!(1.0), &json!([[3], [4], [0], [1]])));
    run(&folder, &format!("{command} --queries queries.csv")).json();
    assert_eq!(
        written(&folder, "out/neighbors.csv"),
        "query,rank,row,distance,query_name,row_name\n0,1,1,0.0,7,2000\n"
    );
    assert_eq!(written(&folder, "out/predictions.csv"), "query,label,query_name\n0,dog,7\n");

    let accuracy =
        |flags: &str| run(&folder, &format!("neighbors units.csv --k 1 --label kind {flags}")).json();
    assert_eq!(accuracy("--ignore 1")["accuracy"], 0.0);
    assert_eq!(accuracy("--ignore 1,grams")["accuracy"], 1.0);
    assert_eq!(accuracy("--scale range")["accuracy"], 1.0);
}

#[test]
fn a_map_that_was_trained_with_ids_keeps_them() {
    let folder = folder(&[("data.csv", "id,x,kind\n1,5,a\n2,7,a\n3,9,b\n")]);
    let trained = run(&folder, "som data.csv --rows 1 --cols 2 --label kind --keep-ids --out out").json();
    let applied = run(&folder, "som data.csv --label kind --map out/map.json").json();
    assert_eq!((&applied["columns"], &applied["digest"]), (&json!(2), &trained["digest"]));
}

#[test]
fn a_scene_reads_columns_by_name_and_takes_the_flags_of_a_table() {
    let digest = |positions: &str, table: &str| {
        let scene = format!(
            "photons=2000\n[medium]\nabsorption=0.03\nscattering=0.1\n[time]\nbins=1\nstep=1000\n\
             [sensors]\nradius=0.8\npositions={positions}\n[sources]\npositions=[[5,0]]\n"
        );
        run(&folder(&[("scene.toml", &scene), ("at.csv", table)]), "sensors scene.toml")
    };
    let expected = digest("[[2,0],[30,0]]", "").json()["digest"].take();
    for (positions, table) in [
        ("'at.csv'", "y,x\n0,2\n0,30\n"),
        ("'at.csv'", "# y x\n0 2\n0 30\n"),
        ("'at.csv'", ",0,1\n0,2,0\n1,30,0\n"),
        (
            "{ file = 'at.csv', decimal = 'comma', ignore = [3], drop_missing = true }",
            "2,000;0;1\n;0;2\n30;0;3\n",
        ),
    ] {
        assert_eq!(digest(positions, table).json()["digest"], expected, "{table}");
    }
    digest("'at.csv'", "0,1\n2,0\n").assert_failed(2, "{ file = \"at.csv\", header = false }");
}
