//! Problems that `f32` cannot resolve as they are given, under default settings.

use crate::{Outcome, astragal};
use astragal_gpu_runtime::Seed;
use astragal_rng::{HostStream, Random};
use ndarray::{Array1, Array3};
use ndarray_npy::read_npy;
use serde_json::{Value, json};
use std::fs;
use tempfile::TempDir;

struct Folder(TempDir);

impl Folder {
    fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    fn write(&self, name: &str, text: &str) {
        fs::write(self.0.path().join(name), text).unwrap();
    }

    fn write_rows(&self, name: &str, rows: impl Iterator<Item = [f64; 2]>) {
        self.write(name, &String::from_iter(rows.map(|[x, y]| format!("{x:e},{y:e}\n"))));
    }

    fn run(&self, arguments: &str) -> Outcome {
        Outcome::of(astragal(arguments).arg("--json").current_dir(&self.0))
    }
}

fn number(value: &Value) -> f64 {
    value.as_f64().unwrap()
}

/// 200 points in the unit square.
fn plot() -> Vec<[f64; 2]> {
    let rng = HostStream::for_item(Seed::new(1), "plot", 0);
    (0..200).map(|_| [(); 2].map(|()| rng.uniform::<f64>().get())).collect()
}

#[test]
fn a_map_is_the_same_wherever_its_rows_lie_and_in_any_unit() {
    let folder = Folder::new();
    let train = |[east, north]: [f64; 2], unit: f64| {
        folder.write_rows("in.csv", plot().into_iter().map(|[x, y]| [east + unit * x, north + unit * y]));
        let report = folder.run("som in.csv --rows 3 --cols 3 --out out").json();
        assert_eq!(folder.run("som in.csv --map out/map.json").json()["digest"], report["digest"]);
        let prototypes: Array3<f64> = read_npy(folder.0.path().join("out/prototypes.npy")).unwrap();
        let first = (prototypes[[0, 0, 1]] - north) / unit;
        let sizes =
            [&report["quantization_error"], &report["u_matrix"][1][1]].map(|size| number(size) / unit);
        (report["hits"].clone(), [first, sizes[0], sizes[1]])
    };
    let (hits, centred) = train([0.0; 2], 1.0);
    for (origin, unit) in [([5e5, 5.4e6], 1.0), ([8.5, -47.3], 1e-6), ([0.0; 2], 1e-60), ([1e65, 0.0], 1e60)]
    {
        let moved = train(origin, unit);
        let is_near = moved.1.iter().zip(centred).all(|(one, other)| (one - other).abs() < 1e-6);
        assert!(moved.0 == hits && is_near, "{origin:?}: {moved:?}, and centred {centred:?}");
    }
}

#[test]
fn a_map_tells_unix_times_apart() {
    let folder = Folder::new();
    folder.write_rows("in.csv", (0..60).map(|second| [1.7e9 + f64::from(second), f64::from(second % 2)]));
    let report = folder.run("som in.csv --rows 1 --cols 6").json();
    // Each node has about ten seconds, whose mean distance from their middle is 2.5.
    assert!(
        report["empty_nodes"] == 0 && (number(&report["quantization_error"]) - 2.6).abs() < 0.1,
        "{report}"
    );
    assert_eq!(folder.run("som in.csv --rows 1 --cols 6 --uncentred").json()["empty_nodes"], 4);
}

#[test]
fn a_map_resolves_groups_of_rows_however_far_apart_they_lie() {
    let folder = Folder::new();
    let sites = |apart: f64, flags: &str| {
        folder
            .write_rows("in.csv", (0..).zip(plot()).map(|(row, [x, y])| [x, y + f64::from(row % 2) * apart]));
        folder
            .run(&format!(
                "som in.csv --rows 1 --cols 8 --epochs 0 --end-radius 0 --smoothing-epochs 40{flags}"
            ))
            .json()
    };
    // Steps of k-means leave the two sites alone, so their distance cannot matter.
    let near = sites(50.0, "");
    assert_eq!(near["settings"]["precision"], "f32");
    for apart in [5e5, 1e8, 1e11] {
        let far = sites(apart, " --out out");
        assert!(far["settings"]["precision"] == "f64" && far["hits"] == near["hits"], "{far:#}");
        assert!(
            (number(&far["quantization_error"]) / number(&near["quantization_error"]) - 1.0).abs() < 1e-4
        );
        assert_eq!(folder.run("som in.csv --map out/map.json").json()["digest"], far["digest"]);
    }
    assert_ne!(sites(1e8, " --precision f32")["hits"], near["hits"]);
    // The default schedule, on sites 1,000 apart.
    sites(1e3, "");
    let trained = folder.run("som in.csv --rows 1 --cols 8 --end-radius 0").json();
    assert!(number(&trained["quantization_error"]) < 0.4);
}

#[test]
fn recall_tells_stored_positions_apart() {
    let folder = Folder::new();
    folder.write("index.csv", "1,0,0\n0,1,0\n0,0,1\n");
    folder.write_rows("places.csv", [0.1, 0.12, 0.14].into_iter().map(|x| [5e5 + x, 5.4e6 + x]));
    assert_eq!(folder.run("recall index.csv places.csv index.csv").json()["recalled"], json!([0, 1, 2]));
    folder.write("lengths.csv", "1,0\n0,1e-20\n1,1\n");
    folder.run("recall index.csv lengths.csv index.csv").assert_failed(2, "stored vector 1");
}

/// Chi-square for each degree of freedom of counts that should be equal.
fn unevenness(counts: &Array1<f64>) -> f64 {
    let mean = counts.mean().unwrap();
    counts.mapv(|count| (count - mean) * (count - mean) / mean).sum() / (counts.len() - 1) as f64
}

#[test]
fn narrow_bins_of_neutrons_are_flat() {
    let folder = Folder::new();
    let flight = 160.0 * 6.27 / 3956.034;
    let times = format!("range = [{}, {}]", flight + 1e-6, flight + 2e-6);
    for (source, axis, precision) in [
        ("wavelength = [6.27, 6.2702]", "quantity = 'wavelength', range = [6.27, 6.2702]", "f64"),
        ("energy = [25, 25.0005]", "quantity = 'energy', range = [25, 25.0005]", "f64"),
        ("wavelength = 6.27\npulse = 3e-6", &format!("quantity = 'time', {times}"), "f64"),
        ("wavelength = [2, 8]", "quantity = 'wavelength', range = [2, 8]", "f32"),
    ] {
        let monitor = format!(
            "name = 'm'\nkind = 'monitor'\nat = [0, 0, 160]\nradius = 1\naxes = [{{ {axis}, bins = 100 }}]"
        );
        folder.write(
            "in.toml",
            &format!("[source]\nradius = 0.01\ndivergence = 1e-4\n{source}\n[[component]]\n{monitor}"),
        );
        let report = folder.run("neutron in.toml --rays 2e5").json();
        let [values, errors] = ["values", "errors"].map(|key| {
            Array1::from_iter(report["monitors"]["m"][key].as_array().unwrap().iter().map(number))
        });
        // With 99 degrees of freedom, chi-square has the standard deviation 0.14 for each.
        let chi_square = unevenness(&(values / errors).mapv(|ratio| ratio * ratio));
        assert!(chi_square < 1.57 && report["settings"]["precision"] == precision, "{axis}: {chi_square}");
    }
}

#[test]
fn random_numbers_keep_a_narrow_spread() {
    let folder = Folder::new();
    for (distribution, deviation) in [
        ("normal --mean 1.7e9", 1.0),
        ("uniform --low 5400000 --high 5400001", 12f64.sqrt().recip()),
        ("exponential --rate 1e50", 1e-50),
    ] {
        let report = folder.run(&format!("random {distribution} --shape 1e5")).json();
        assert!((number(&report["std"]) / deviation - 1.0).abs() < 0.018, "{distribution}: {report}");
    }
}
