//! `astragal lu`, `solve`, `pinv`, `lasso` and `neighbors`.

use crate::{Outcome, astragal};
use ndarray::{Array1, Array2, array};
use ndarray_npy::read_npy;
use serde_json::{Value, json};
use std::fs;
use std::path::Path;

/// A folder with the examples, and some small files.
fn folder() -> tempfile::TempDir {
    let folder = tempfile::tempdir().unwrap();
    for (name, text) in [
        ("springs.mtx", include_str!("../../../examples/lu/springs.mtx")),
        ("alloys.csv", include_str!("../../../examples/solve/alloys.csv")),
        ("wanted.csv", include_str!("../../../examples/solve/wanted.csv")),
        ("design.csv", include_str!("../../../examples/pinv/design.csv")),
        ("sensors.csv", include_str!("../../../examples/lasso/sensors.csv")),
        ("houses.csv", include_str!("../../../examples/lasso/houses.csv")),
        ("ones.csv", "a,one,y,y\n1,1,2,2\n2,1,5,5\n4,1,6,6\n"),
        ("few.mtx", "%%MatrixMarket matrix coordinate real general\n3 90000 3\n1 1 2\n2 9 1\n1 90000 5\n"),
        ("output.csv", include_str!("../../../examples/lasso/output.csv")),
        ("pebbles.csv", include_str!("../../../examples/neighbors/pebbles.csv")),
        ("singular.txt", "1 2\n2 4\n"),
        ("nearly.txt", "1 1\n1 1.0000001\n"),
        ("pair.txt", "5 10\n"),
        ("six.txt", "1\n3\n2\n4\n5\n7\n"),
        ("hole.csv", "1,2\n3,NaN\n"),
        ("huge.mtx", "%%MatrixMarket matrix coordinate real general\n3000000 3000000 1\n1 1 1\n"),
        ("line.csv", "0,10\n1,9\n3,9\n7,10\n"),
        ("mask.csv", "1\n0\n1\n1\n"),
    ] {
        fs::write(folder.path().join(name), text).unwrap();
    }
    folder
}

fn run(folder: &Path, arguments: &str) -> Outcome {
    Outcome::of(astragal(arguments).current_dir(folder))
}

#[track_caller]
fn assert_near(value: &Value, expected: &[f64], slack: f64) {
    let values = value.as_array().cloned().unwrap_or(vec![value.clone()]);
    let near = |(value, expected): (&Value, &f64)| (value.as_f64().unwrap() - expected).abs() <= slack;
    assert!(
        values.len() == expected.len() && values.iter().zip(expected).all(near),
        "{value} for {expected:?}"
    );
}

#[test]
fn lu_gives_the_determinant_and_files_that_multiply_back() {
    let folder = folder();
    for method in ["blocked", "kij", "jki"] {
        let report =
            run(folder.path(), &format!("lu springs.mtx --method {method} --inverse --out out --json"))
                .json();
        assert_near(&report["log_abs_det"], &[0.0], 1e-13);
        assert_near(&report["residual"], &[0.0], 1e-15);
        assert_near(&report["condition"], &[144.0], 1e-9);
        assert_eq!((&report["sign"], &report["nearly_singular"]), (&json!(1), &json!(false)));
        let [lower, upper, inverse]: [Array2<f64>; 3] = ["lower", "upper", "inverse"]
            .map(|name| read_npy(folder.path().join(format!("out/{name}.npy"))).unwrap());
        assert_eq!(lower.dot(&upper).dot(&inverse).round(), Array2::<f64>::eye(8));
    }
    let nearly = run(folder.path(), "lu nearly.txt --precision f32 --json");
    assert!(nearly.stderr.contains("nearly singular") && nearly.json()["nearly_singular"] == true);
}

#[test]
fn solve_and_pinv_take_square_singular_and_tall_matrices() {
    let folder = folder();
    let solution =
        |arguments: &str| run(folder.path(), &format!("solve {arguments} --json")).json()["solution"].clone();
    assert_near(&solution("alloys.csv wanted.csv --out out"), &[20.0, 30.0, 50.0], 1e-9);
    assert_near(&solution("singular.txt pair.txt --least-squares"), &[1.0, 2.0], 1e-13);
    // The group means are 2, 3 and 6, and the shortest solution has a quarter of their sum as its mean.
    assert_near(&solution("design.csv six.txt"), &[2.75, -0.75, 0.25, 3.25], 1e-13);
    assert_eq!(
        read_npy::<_, Array1<f64>>(folder.path().join("out/solution.npy")).unwrap().round(),
        array![20.0, 30.0, 50.0]
    );

    let report = run(folder.path(), "pinv design.csv --json --out out").json();
    assert_near(&report["singular_values"], &[8f64.sqrt(), 2f64.sqrt(), 2f64.sqrt(), 0.0], 1e-14);
    assert_eq!(report["rank"], 3);
    assert_eq!(read_npy::<_, Array2<f64>>(folder.path().join("out/pinv.npy")).unwrap().dim(), (4, 6));
    assert_eq!(run(folder.path(), "pinv out/pinv.npy --json --precision f32 --keep 2").json()["rank"], 2);
    assert_eq!(run(folder.path(), "pinv design.csv --json --smallest 2").json()["rank"], 1);
    run(folder.path(), "pinv out/pinv.npy --out out").assert_failed(2, "would overwrite the input");
}

/// The coefficients are scikit-learn's.
#[test]
fn lasso_finds_the_three_sensors() {
    let folder = folder();
    let report = run(folder.path(), "lasso sensors.csv output.csv --penalty 2 --json --out out").json();
    let expected =
        [0.0, 1.9390276334680951, 0.0, 0.0, -1.437248549108091, 0.0, 0.0, 0.0, 0.9128478536133167, 0.0];
    assert_near(&report["coefficients"], &expected, 1e-9);
    assert_eq!((&report["nonzeros"], &report["converged"]), (&json!(3), &json!(true)));
    assert!(
        fs::read_to_string(folder.path().join("out/coefficients.csv")).unwrap().contains("\ns2,1.93902763")
    );
}

/// The figures are those of scikit-learn's `LassoCV(cv=5, tol=1e-14)`, with its `alpha` times the rows.
#[test]
fn lasso_chooses_scikit_learns_penalty() {
    let folder = folder();
    let lasso = |flags: &str| {
        run(folder.path(), &format!("lasso houses.csv --response price --intercept --json {flags}")).json()
    };
    let report = lasso("--folds 5 --fold-order contiguous --out out");
    assert_near(
        &json!([report["penalty"], report["intercept"], report["coefficients"][0]]),
        &[458.928925000, 90.213252777, 1.993404099],
        1e-6,
    );
    assert_eq!((&report["names"][0], &report["best_penalty"]), (&json!("area"), &report["penalty"]));
    let again = lasso("--fold-ids out/folds.npy --one-se");
    assert_eq!((&again["digest"], &again["penalty"]), (&report["digest"], &report["one_se_penalty"]));
    assert_ne!(lasso("--folds 5 --seed 1")["errors"], lasso("--folds 5 --seed 2")["errors"]);
    let table = fs::read_to_string(folder.path().join("out/path.csv")).unwrap();
    assert!(table.starts_with("penalty,nonzeros,intercept,objective,error,standard_error\n"));
}

#[test]
fn lasso_takes_its_response_from_a_sparse_file() {
    let report = run(folder().path(), "lasso few.mtx --response last --ignore 9 --penalty 2 --json").json();
    assert_eq!((&report["columns"], &report["coefficients"][0]), (&json!(89_998), &json!(2.0)));
}

#[test]
fn neighbors_leave_one_out_classify_and_heed_a_mask() {
    let folder = folder();
    let neighbors = |arguments: &str| run(folder.path(), &format!("neighbors {arguments} --json")).json();
    let report = neighbors("line.csv --k 2 --label last --out out");
    assert_eq!(report["indices"], json!([[1, 2], [0, 2], [1, 0], [2, 1]]));
    assert_eq!(report["distances"][3], json!([4.0, 6.0]));
    // Tied votes go to 9, which as text would come after 10.
    assert_eq!((&report["predictions"], &report["accuracy"]), (&json!(["9", "9", "9", "9"]), &json!(0.5)));
    assert!(fs::read_to_string(folder.path().join("out/neighbors.csv")).unwrap().ends_with("\n3,2,1,6.0\n"));
    let masked = neighbors("line.csv --k 1 --label 2 --mask mask.csv --queries six.txt");
    assert_eq!(
        (&masked["indices"], &masked["accuracy"]),
        (&json!([[0], [2], [2], [2], [2], [3]]), &Value::Null)
    );

    let digest = |device: String| {
        neighbors(&format!("pebbles.csv --k 3 --label rock --metric cosine --device {device}"))["digest"]
            .clone()
    };
    for device in astragal_testing::devices() {
        assert_eq!(digest(device.to_string()), digest("cpu --threads 1".into()));
    }
}

#[test]
fn bad_input_is_named() {
    let folder = folder();
    for (arguments, message) in [
        ("lu singular.txt", "singular.txt: the matrix is singular: pivot 2 of 2 is zero"),
        ("lu design.csv", "square matrix, not 6 x 4"),
        ("lu hole.csv", "hole.csv, line 2: the value in column 2 is missing (\"NaN\")"),
        ("lu huge.mtx", "a dense 3000000 x 3000000 matrix takes 72000.00 GB"),
        ("solve alloys.csv six.txt", "the matrix has 3 rows, and six.txt has 6"),
        ("pinv design.csv --smallest -1", "at least 0"),
        ("lasso sensors.csv output.csv --penalty -1", "above 0, not -1"),
        ("lasso singular.txt singular.txt --penalty 1", "the lasso takes one"),
        ("lasso houses.csv", "is required, unless --response is given"),
        ("lasso houses.csv --response cost", "names \"cost\", which is not among its 12 columns"),
        ("lasso ones.csv --response y", "several columns are called \"y\""),
        ("lasso ones.csv --response last --scale", "column \"one\" is constant"),
        ("lasso ones.csv --response one --intercept", "is the response constant?"),
        ("lasso ones.csv --response 3 --folds 4", "4 folds need at least 4 rows, and there are 3"),
        ("lasso ones.csv --response 3 --fold-ids six.txt", "one for each of the 3 rows"),
        ("lasso ones.csv --response 3 --penalty 1 --path 9", "cannot be used with"),
        ("lasso houses.csv --response price --sweeps 1", "raise --sweeps"),
        ("neighbors pebbles.csv --k 1", "\"granite\" in column 4 is not a number"),
        ("neighbors pebbles.csv --k 1 --label stone", "no column \"stone\""),
        ("neighbors line.csv --k 4", "only 3"),
        (
            "neighbors line.csv --k 1 --queries design.csv",
            "design.csv has 4 columns of numbers, and the data has 2",
        ),
        ("neighbors line.csv --k 1 --mask line.csv --decimal point", "zeros and ones"),
    ] {
        run(folder.path(), arguments).assert_failed(2, message);
    }
}

#[test]
fn a_gpu_without_cublas_is_passed_over_unless_it_is_named() {
    let folder = folder();
    for compiler in astragal_testing::gpus().iter().take(1).filter_map(|gpu| gpu.compiler()) {
        let libraries = tempfile::tempdir().unwrap();
        let found = astragal_gpu_runtime::find_libraries(&[&format!("libnvrtc.so.{}", compiler.version().0)]);
        let Some(nvrtc) = found.into_iter().find(|path| path.is_absolute()) else {
            return astragal_testing::skip("NVRTC's folder is unknown");
        };
        for entry in fs::read_dir(nvrtc.parent().unwrap()).unwrap().flatten().filter(|entry| {
            entry.file_name().to_string_lossy().starts_with("libnvrtc")
                && entry.path().extension() != Some("a".as_ref())
        }) {
            fs::copy(entry.path(), libraries.path().join(entry.file_name())).unwrap();
        }
        let run = |arguments| {
            Outcome::of(
                astragal(arguments).current_dir(folder.path()).env("ASTRAGAL_CUDA_LIBS", libraries.path()),
            )
        };
        assert_eq!(
            run("lu springs.mtx --device cuda --json").json()["digest"],
            run("lu springs.mtx --json").json()["digest"]
        );
        run("lu springs.mtx --device cuda --method vendor").assert_failed(1, "cuBLAS cannot be used");
        let passed_over = run("lu springs.mtx --method vendor --json");
        assert!(passed_over.json()["device"] == "cpu" && passed_over.stderr.contains("pip install"));
        // Fewer points would not be worth starting a GPU for.
        fs::write(folder.path().join("long.csv"), String::from_iter((0..20_000).map(|x| format!("{x}.5\n"))))
            .unwrap();
        assert_eq!(run("neighbors long.csv --k 1 --json").json()["device"], "cuda:0");
        let checked =
            &run("verify products lu least-squares lasso --device cuda --json").json()["devices"][0]["cases"];
        let verdicts = Vec::from_iter(checked.as_array().unwrap().iter().map(|case| &case["verdict"]));
        assert_eq!(verdicts, ["passed", "passed", "skipped", "passed"], "{checked:#}");
    }
}
