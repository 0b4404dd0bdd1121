//! `astragal lasso`.

use super::trial_matrix;
use crate::console::{first_few, rounded};
use crate::failure::Failure;
use crate::matrix_input::{MatrixInput, Number, in_precision, upload};
use crate::options::positive_count;
use crate::plot::{Axes, Curves};
use crate::running::Task;
use crate::solving::{Report, Solving};
use astragal_blas::{LassoProblem, Matrix};
use astragal_files::{csv_cell, write_npy, write_whole};
use serde_json::json;
use std::path::PathBuf;

const FILES: [&str; 3] = ["coefficients.npy", "coefficients.csv", "coefficients.png"];

#[derive(clap::Args)]
#[command(allow_negative_numbers = true)]
pub(crate) struct Arguments {
    /// A: a Matrix Market file, a .npy file or a table
    matrix: PathBuf,
    /// b: a Matrix Market file, a .npy file or a table, with one column
    rhs: PathBuf,
    /// The MU of 1/2 |Ax - b|^2 + MU |x|_1
    #[arg(long, value_name = "MU")]
    penalty: f64,
    /// End the descent once the duality gap is at most T/2 |b|^2, and at most sqrt(T) MU |x|_1 [default: 1e-12, or 1e-5 in f32]
    #[arg(long, value_name = "T")]
    tolerance: Option<f64>,
    /// Give up after about so many sweeps
    #[arg(long, value_name = "N", default_value = "100000", value_parser = positive_count)]
    sweeps: u64,
    #[command(flatten)]
    input: MatrixInput,
}

pub(crate) fn run(arguments: &Arguments) -> Result<(), Failure> {
    in_precision!(run_in(arguments))
}

fn run_in<T: Number>(arguments: &Arguments) -> Result<(), Failure> {
    let Arguments { matrix: path, rhs, penalty, tolerance, sweeps, input } = arguments;
    let [data, side] = input.read_with_sides([path, rhs], &FILES, |reader| reader)?;
    let (rows, columns) = data.values.dim();
    if side.values.ncols() > 1 {
        return Err(Failure::Input(format!(
            "{} has {} columns, and the lasso takes one",
            rhs.display(),
            side.values.ncols()
        )));
    }
    let pose = |matrix: Matrix<T>, side: &Matrix<T>| -> Result<_, Failure> {
        let lasso = LassoProblem::new(matrix, side.column(0)?)?.with_most_sweeps(*sweeps);
        Ok(if let Some(tolerance) = tolerance { lasso.with_tolerance(*tolerance)? } else { lasso })
    };
    let mut solving = Solving::start_with(&input.common, |device| {
        let trial = trial_matrix::<T>(device)?;
        Ok(LassoProblem::new(trial.to_device(device)?, trial.column(0)?)?.solve(0.5).map(drop)?)
    })?;
    let (matrix, side, names) =
        (upload(solving.device(), path, &data)?, upload(solving.device(), rhs, &side)?, data.names);
    drop(data.values);
    let lasso = solving.timed(|| pose(matrix, &side))?;
    let fit = solving.solve(&lasso.job(*penalty, None)?, Task::new("lasso"))?.0;
    if !fit.converged && fit.sweeps >= *sweeps {
        return Err(Failure::Input(format!(
            "the minimum is not reached after {} sweeps, and the objective may be {:.1e} above it; raise --sweeps",
            fit.sweeps, fit.gap
        )));
    }

    let (x, largest_penalty) =
        (fit.coefficients.iter().copied().map(T::into).collect::<Vec<f64>>(), lasso.largest_penalty()?);
    let name = |column: usize| names.as_ref().map_or((column + 1).to_string(), |names| names[column].clone());
    let nonzero: Vec<_> = (0..columns).filter(|&column| x[column] != 0.0).collect();
    let report = Report {
        settings: json!({
            "file": path.to_string_lossy(),
            "rhs": rhs.to_string_lossy(),
            "penalty": penalty,
            "tolerance": lasso.tolerance(),
            "sweeps": sweeps,
        }),
        results: json!({
            "rows": rows,
            "columns": columns,
            "dropped_rows": data.dropped,
            "objective": fit.objective,
            "gap": fit.gap,
            "converged": fit.converged,
            "sweeps": fit.sweeps,
            "largest_penalty": largest_penalty,
            "nonzeros": nonzero.len(),
            "coefficients": x,
        }),
        digest: fit.digest(),
        lines: vec![
            ("matrix", format!("{rows} x {columns}")),
            (
                "nonzeros",
                format!("{}; there are none from a penalty of {}", nonzero.len(), rounded(largest_penalty)),
            ),
            (
                "x",
                first_few(
                    nonzero
                        .iter()
                        .map(|&column| format!("{}: {}", name(column).escape_debug(), rounded(x[column]))),
                ),
            ),
            (
                "objective",
                format!(
                    "{}, within {:.1e} of the least after {} sweeps",
                    rounded(fit.objective),
                    fit.gap,
                    fit.sweeps
                ),
            ),
        ],
    };
    input.finish(solving, report, |folder| {
        let [array, table, plot] = FILES.map(|name| folder.join(name));
        write_npy(&array, &fit.coefficients)?;
        write_whole(&table, |file| {
            writeln!(file, "column,coefficient")?;
            (0..columns).try_for_each(|column| {
                writeln!(file, "{},{:?}", csv_cell(&name(column)), fit.coefficients[column])
            })
        })?;
        let curves =
            vec![(format!("penalty {penalty:?}"), (1..).map(f64::from).zip(x.iter().copied()).collect())];
        Curves { title: "Lasso", across: "column", up: "coefficient", axes: Axes::Counted, curves }
            .write(&plot)
    })
}
