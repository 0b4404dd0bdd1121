//! `astragal recall`.

use crate::{Outcome, astragal, names_in};
use ndarray::Array2;
use ndarray_npy::read_npy;
use serde_json::json;
use std::fs;
use tempfile::TempDir;

const EXAMPLE: &str = "words.csv colours.csv heard.csv --label fruit";

fn folder() -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    let files = [
        ("words.csv", include_str!("../../../examples/recall/words.csv")),
        ("colours.csv", include_str!("../../../examples/recall/colours.csv")),
        ("heard.csv", include_str!("../../../examples/recall/heard.csv")),
        ("holes.csv", "name,a,b,c\nfirst,1,?,0\nsecond,0,1,0\n\"=3,x\",0,0,1\nfourth,1,0,0\n"),
        ("values.csv", "1,0\n0,NA\n0,1\n1,1\n"),
        ("cues.csv", "0,0,0.9\n?,0,0\n0,1,0\n0.8,0,0\n"),
        ("shuffled.csv", "name,v\nfirst,1\nfourth,2\nsecond,3\nthird,4\n"),
        ("short.csv", "0.03,0.04\n-0.04,0.03\n"),
        ("ids.csv", "id,x,y\nA,1,0\nB,0,1\n"),
        ("one.csv", "3\n-4\n"),
        ("huge.csv", "?,0\n1e10,0\n"),
    ];
    files.iter().for_each(|(name, text)| fs::write(folder.path().join(name), text).unwrap());
    folder
}

fn recall(folder: &TempDir, arguments: &str) -> Outcome {
    Outcome::of(astragal("recall").args(arguments.split(' ')).current_dir(folder))
}

#[test]
fn the_example_recalls_the_colours_of_misheard_fruit() {
    let folder = folder();
    let report = recall(&folder, &format!("{EXAMPLE} --json --out out")).json();
    assert_eq!(report["names"], json!(["lemon", "plum", "cherry", "blueberry", "lime", "orange"]));
    assert_eq!((&report["recalled"], &report["accuracy"]), (&json!([1, 3, 0, 7, 2, 4]), &json!(1.0)));
    let out = folder.path().join("out");
    let files = ["decoded.csv", "decoders.npy", "outputs.npy", "raster.png", "recalled.csv", "spikes.csv"];
    assert!(names_in(&out).iter().eq(files));
    let lemon = read_npy::<_, Array2<f32>>(out.join("outputs.npy")).unwrap().row(0).to_vec();
    assert!((lemon[0] - 1.0).abs() < 0.4 && (lemon[2] / lemon[0] - 0.2).abs() < 1e-6, "{lemon:?}");
    assert!(
        fs::read_to_string(out.join("spikes.csv")).unwrap().starts_with("item,name,step,neuron\n1,lemon,")
    );

    let again = recall(&folder, &format!("{EXAMPLE} --device cpu --threads 3 --decoders out/decoders.npy"));
    assert!(again.stdout.contains(report["digest"].as_str().unwrap()) && again.stdout.contains("6 of 6"));
}

#[test]
fn a_missing_cell_drops_the_whole_item_and_rows_keep_their_numbers() {
    let (folder, arguments) = (folder(), "holes.csv values.csv cues.csv --device cpu --json --label");
    recall(&folder, &format!("{arguments} name")).assert_failed(2, "--drop-missing");
    for label in ["name", "1"] {
        let report =
            recall(&folder, &format!("{arguments} {label} --drop-missing --out out --probe 3")).json();
        assert_eq!((&report["items"], &report["query_rows"]), (&json!(2), &json!([0, 2, 3])));
        assert_eq!(report["dropped_rows"], json!([0, 1]));
        assert_eq!((&report["recalled"], &report["outputs"][1]), (&json!([2, null, 3]), &json!([0.0, 0.0])));
    }
    let [table, decoded] = ["recalled", "decoded"]
        .map(|name| fs::read_to_string(folder.path().join(format!("out/{name}.csv"))).unwrap());
    let cell = astragal_files::csv_cell("=3,x");
    assert!(
        table.contains(&format!("\n0,2,{cell},1.0,")) && table.contains("\n2,,,,0\n3,3,fourth,"),
        "{table}"
    );
    assert_eq!(decoded.lines().filter(|line| line.starts_with("3,fourth,")).count(), 300);
}

#[test]
fn stored_vectors_lose_no_column_of_their_own() {
    let folder = folder();
    for (stored, flags, outputs) in [
        ("ids.csv", "--ignore 1", 2),
        ("./ids.csv", "--ignore id", 2),
        ("short.csv", "--ignore 1", 2),
        ("short.csv", "--ignore id", 2),
        ("short.csv", "--label 1", 2),
        ("one.csv", "--label 1", 1),
    ] {
        let report = recall(&folder, &format!("ids.csv {stored} ids.csv {flags} --device cpu --json")).json();
        assert_eq!(report["recalled"], json!([0, 1]), "{stored} {flags}");
        assert_eq!(report["outputs"][0].as_array().unwrap().len(), outputs, "{stored} {flags}");
    }
}

#[test]
fn long_records_of_many_neurons_are_cut_short() {
    let flags = "--neurons 1024 --duration 2 --threshold 0.99 --device cpu --out out";
    let stderr = recall(&folder(), &format!("{EXAMPLE} {flags} --probe 0,1,2,3,4,5,6,7")).stderr;
    assert!(stderr.contains("each query for 1024 of its 2000 steps"), "{stderr}");
}

#[test]
fn short_vectors_need_normalizing() {
    let (folder, arguments) = (folder(), "short.csv short.csv short.csv --device cpu --json");
    let plain = recall(&folder, arguments);
    assert!(plain.json()["silent"] == 2 && plain.stderr.contains("--normalize"));
    assert_eq!(recall(&folder, &format!("{arguments} --normalize")).json()["recalled"], json!([0, 1]));
}

#[test]
fn bad_input_is_named() {
    let folder = folder();
    let of_example = [
        ("--threshold 1", "the threshold must be 0 to 0.99"),
        ("--max-rates 200 600", "below 1 / refractory time = 500 Hz"),
        ("--duration -1", "--duration"),
        ("--dt 0", "the time step must be"),
        ("--neurons 1e6", "1 to 1024 neurons"),
        ("--decoders short.csv", "the decoders must be 1 x 20"),
        ("--probe 8 --out out", "no item has this row"),
    ];
    let others = [
        ("words.csv short.csv heard.csv --label fruit", "words.csv has 8 rows, and short.csv has 2"),
        ("words.csv words.csv short.csv --label 1", "columns of numbers, and the index has 16"),
        (
            "holes.csv shuffled.csv cues.csv --label name --drop-missing",
            "both must list the items in one order",
        ),
        ("short.csv huge.csv short.csv --drop-missing", "huge.csv: row 1 (counted from 0) has 1e10"),
    ];
    let of_example = of_example.map(|(flags, message)| (format!("{EXAMPLE} {flags}"), message));
    for (arguments, message) in
        others.map(|(all, message)| (all.to_owned(), message)).into_iter().chain(of_example)
    {
        recall(&folder, &format!("{arguments} --device cpu")).assert_failed(2, message);
    }
}

#[test]
fn the_default_threshold_keeps_items_apart_in_few_dimensions() {
    let folder = tempfile::tempdir().unwrap();
    for (name, dimensions) in [("index.npy", 16), ("stored.npy", 64)] {
        let entry = |(row, column): (usize, usize)| {
            let word =
                astragal_gpu_runtime::Seed::new(dimensions).child(row as u64).child(column as u64).value();
            (word % 2001) as f64 - 1000.0
        };
        let vectors = ndarray::Array2::from_shape_fn((100, dimensions as usize), entry);
        ndarray_npy::write_npy(folder.path().join(name), &vectors).unwrap();
    }
    let right = |flags: &str| {
        let mut command =
            astragal(&format!("recall index.npy stored.npy index.npy --normalize --json {flags}"));
        let report = Outcome::of(command.current_dir(&folder)).json();
        (0..100).filter(|&item| report["recalled"][item] == item).count()
    };
    // The default leaves nine in ten items as the only one that their cue drives.
    assert!(right("") >= 90 && right("--threshold 0.3") < 30);
}
