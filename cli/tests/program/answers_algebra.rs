//! Algebra on inputs that invite a confident wrong answer.

use crate::{Outcome, astragal};
use ndarray::Array2;
use serde_json::Value;
use std::fs;

/// Runs a command on `a.csv` and `b.csv`.
fn run(a: &str, b: &str, arguments: &str) -> Outcome {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("a.csv"), a).unwrap();
    fs::write(folder.path().join("b.csv"), b).unwrap();
    Outcome::of(astragal(arguments).current_dir(&folder))
}

fn numbers(list: &Value) -> Vec<f64> {
    list.as_array().unwrap().iter().map(|number| number.as_f64().unwrap()).collect()
}

/// A temperature that rises by 0.001 a second, read every minute.
fn readings(rows: u32) -> [String; 2] {
    let times = (0..rows).map(|minute| format!("1,{}\n", 1_700_000_000 + 60 * minute));
    [times.collect(), (0..rows).map(|minute| format!("{:.2}\n", 20.0 + 0.06 * f64::from(minute))).collect()]
}

#[test]
fn a_line_through_unix_times_keeps_its_slope() {
    for rows in [60, 2] {
        let [a, b] = readings(rows);
        let outcome = run(&a, &b, "solve a.csv b.csv --json");
        let line = numbers(&outcome.json()["solution"]);
        assert!(
            (line[0] / -1_699_980.0 - 1.0).abs() < 1e-7 && (line[1] / 1e-3 - 1.0).abs() < 1e-7,
            "{line:?}"
        );
        assert!(
            !outcome.stderr.contains("rank") && !outcome.stderr.contains("singular"),
            "{}",
            outcome.stderr
        );
    }
    let [a, b] = readings(60);
    run(&a, &b, "solve a.csv b.csv --precision f32").assert_failed(2, "use --precision f64");

    // The product of the two singular values is the root of the Gram matrix's determinant.
    let report = run(&a, &b, "pinv a.csv --json").json();
    let area = 60.0 * 60.0 * ((60.0 * 60.0 - 1.0) / 12.0f64).sqrt();
    assert!(
        report["rank"] == 2
            && (numbers(&report["singular_values"]).iter().product::<f64>() / area - 1.0).abs() < 1e-7
    );
}

#[test]
fn a_system_without_a_solution_is_refused() {
    let (a, b) = ("0.1,0.2,0.3\n0.4,0.5,0.6\n0.7,0.8,0.9\n", "1\n0\n0\n");
    for flags in ["", "--method kij", "--method jki", "--precision f32"] {
        run(a, b, &format!("solve a.csv b.csv {flags}")).assert_failed(2, "no solution");
    }
    run(a, b, "lu a.csv --inverse --out out").assert_failed(2, "singular");
    // The pseudo-inverse's first column is (-23, -2, 19) / 3.6.
    let fit = numbers(&run(a, b, "solve a.csv b.csv --least-squares --json").json()["solution"]);
    assert!(fit.iter().zip([-23.0, -2.0, 19.0]).all(|(x, truth)| (x - truth / 3.6).abs() < 1e-12), "{fit:?}");
}

/// The determinant of rows `(2, L, L)`, `(1, 1.5, 2.25)` and `(1, 3.75, 1)` is `3.5 L - 13.875`.
#[test]
fn a_large_row_does_not_spoil_the_determinant() {
    for large in [1.1e14f64, 1.1e20] {
        let report = run(&format!("2,{large},{large}\n1,1.5,2.25\n1,3.75,1\n"), "", "lu a.csv --json").json();
        let miss = report["log_abs_det"].as_f64().unwrap() - libm::log(3.5 * large - 13.875);
        assert!(miss.abs() < 1e-12 && report["sign"] == 1, "{report}");
    }
}

/// Partial pivoting doubles the last column of Wilkinson's matrix in each step.
#[test]
fn growing_entries_do_not_spoil_the_inverse() {
    let (slow, even): (fn(f64) -> f64, _) = (|row| 1.0 / (1.0 + row / 7.0), |row| 0.5 + row / 118.0);
    [slow, even].into_iter().for_each(inverts_wilkinsons);
}

fn inverts_wilkinsons(last_column: fn(f64) -> f64) {
    let matrix = Array2::from_shape_fn((60, 60), |(row, column)| match column {
        59 => last_column(row as f64),
        _ => f64::from(row == column) - f64::from(row > column),
    });
    let folder = tempfile::tempdir().unwrap();
    astragal_files::write_npy(&folder.path().join("a.npy"), &matrix).unwrap();
    let outcome = Outcome::of(astragal("lu a.npy --inverse --out out --json").current_dir(&folder));
    let report = outcome.json();
    assert!(report["residual"].as_f64() > Some(1e-4) && report["condition"].as_f64() < Some(1e4), "{report}");
    assert!(outcome.stderr.contains("the factors are inaccurate"), "{}", outcome.stderr);
    let inverse =
        astragal_files::DataReader::new(1 << 20).read(folder.path().join("out/inverse.npy")).unwrap();
    assert!((matrix.dot(&inverse.values) - Array2::<f64>::eye(60)).iter().all(|miss| miss.abs() < 1e-12));
}

/// Multiple shooting for y' = M y with y(0) + y(end) given, from Wright (1993). Its entries grow as exp(5/6 end).
#[test]
fn a_well_conditioned_system_whose_entries_grow_is_not_singular() {
    let (rising, falling) = (libm::exp(0.25), libm::exp(-0.35));
    let folder = tempfile::tempdir().unwrap();
    let run = |arguments| Outcome::of(astragal(arguments).current_dir(&folder));
    for steps in [100, 140, 150, 200] {
        let matrix = Array2::from_shape_fn((2 * steps + 2, 2 * steps + 2), |(row, column)| {
            let sign = if row % 2 == column % 2 { 1.0 } else { -1.0 };
            match row / 2 == column / 2 + 1 {
                true => -(rising + sign * falling) / 2.0,
                false => f64::from(row == column || column == row + 2 * steps),
            }
        });
        astragal_files::write_npy(&folder.path().join("a.npy"), &matrix).unwrap();
        astragal_files::write_npy(&folder.path().join("b.npy"), &matrix.sum_axis(ndarray::Axis(1))).unwrap();
        let solution = numbers(&run("solve a.npy b.npy --json").json()["solution"]);
        assert!(solution.iter().all(|x| (x - 1.0).abs() < 1e-12), "{solution:?}");
        match run("lu a.npy --json") {
            // Where the growth is beyond the precision, the last pivot can be rounded to zero, and there are no factors.
            refused if libm::pow(rising, steps as f64) > 1.0 / f64::EPSILON && refused.status == Some(2) => {
                refused.assert_failed(2, "is not singular")
            }
            outcome => {
                assert!((outcome.json()["log_abs_det"].as_f64().unwrap() - 0.25 * steps as f64).abs() < 1e-10)
            }
        }
    }
}

#[test]
fn fold_ids_that_a_float_would_merge_are_refused() {
    let ids = "100000000000000001\n100000000000000002\n200000000000000001\n200000000000000002\n";
    run("1,2\n2,3\n4,4\n5,7\n", ids, "lasso a.csv --response 2 --fold-ids b.csv")
        .assert_failed(2, "cannot be told apart");
    let outcome =
        run("1,2\n2,3\n", "", "lasso a.csv --response 2 --penalty 1 --l1-ratio 0.5 --precision f32");
    assert!(outcome.stderr.contains("--l1-ratio") && !outcome.stderr.contains('‹'), "{}", outcome.stderr);
}

#[test]
fn the_lasso_finds_four_columns_of_eighty_at_any_small_penalty() {
    let (a, b) = (include_str!("answers/lasso-signs-A.csv"), include_str!("answers/lasso-signs-b.csv"));
    for (penalty, flags) in [(1e-6, ""), (1e-12, ""), (1e-30, ""), (1e-6, "--precision f32")] {
        let report = run(a, b, &format!("lasso a.csv b.csv --penalty {penalty:e} --json {flags}")).json();
        let mut x = numbers(&report["coefficients"]);
        [(5, 3.0), (40, 1.0), (41, -1.0), (70, 2.0)]
            .into_iter()
            .for_each(|(column, truth)| x[column] -= truth);
        assert!(report["converged"] == true && x.iter().all(|miss| miss.abs() < penalty + 1e-13), "{x:?}");
    }
    run(a, b, "lasso a.csv b.csv --penalty 1e-12 --sweeps 20").assert_failed(2, "raise --sweeps");
}
