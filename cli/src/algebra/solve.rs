//! `astragal solve`.

use super::{MethodFlag, TruncationFlags, check_rank, elimination_failure, trial_matrix};
use crate::console::{first_few, note, rounded};
use crate::failure::Failure;
use crate::matrix_input::{MatrixInput, Number, hash, in_precision, rows_json, upload};
use crate::solving::{Report, Solving, extend};
use astragal_blas::{Matrix, Svd, Vector, gemm, norm};
use astragal_files::{write_npy, write_whole};
use serde_json::json;
use std::path::PathBuf;

const FILES: [&str; 2] = ["solution.npy", "solution.csv"];

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// A Matrix Market file, a .npy file or a table
    matrix: PathBuf,
    /// A Matrix Market file, a .npy file or a table, with a right-hand side in each column
    rhs: PathBuf,
    /// The order of elimination, for a square matrix
    #[arg(long, default_value = "blocked")]
    method: MethodFlag,
    /// Go by singular values even if the matrix is square, as --smallest and --keep do
    #[arg(long)]
    least_squares: bool,
    #[command(flatten)]
    truncation: TruncationFlags,
    #[command(flatten)]
    input: MatrixInput,
}

/// How a system was solved.
enum Way {
    Elimination { error: f64, condition: f64 },
    LeastSquares { rank: usize, condition: f64 },
}

pub(crate) fn run(arguments: &Arguments) -> Result<(), Failure> {
    in_precision!(run_in(arguments))
}

fn run_in<T: Number>(arguments: &Arguments) -> Result<(), Failure> {
    let Arguments { matrix: path, rhs, method, truncation, input, .. } = arguments;
    let [mut data, sides] = input.read_with_sides([path, rhs], &FILES, |reader| reader)?;
    let ((rows, columns), dropped) = (data.values.dim(), std::mem::take(&mut data.dropped));
    let least_squares = rows != columns || arguments.least_squares || truncation.are_given();
    let solve = |matrix: &Matrix<T>, sides: &Matrix<T>| -> Result<_, Failure> {
        if least_squares {
            let (svd, truncation) = (Svd::new(matrix)?, truncation.truncation());
            let way =
                Way::LeastSquares { rank: svd.rank(truncation)?, condition: svd.condition(truncation)? };
            return Ok((svd.least_squares(sides, truncation)?, way));
        }
        let solution = astragal_blas::solve(matrix, sides, method.method())
            .map_err(|error| elimination_failure::<T>(path, rows, error))?;
        Ok((solution.values, Way::Elimination { error: solution.error, condition: solution.condition }))
    };
    let mut solving = Solving::start_with(&input.common, |device| {
        solve(&trial_matrix(device)?, &trial_matrix(device)?).map(drop)
    })?;
    let (matrix, mut sides) =
        (upload(solving.device(), path, &data)?, upload(solving.device(), rhs, &sides)?);
    let data = (least_squares && size_of::<T>() == 4).then_some(data);
    let (solution, way) = solving.timed(|| solve(&matrix, &sides))?;
    if let (Way::LeastSquares { rank, .. }, Some(data), false) = (&way, data, truncation.are_given()) {
        check_rank::<T>(path, &data.values, *rank)?;
    }

    gemm(T::one(), &matrix, &solution, -T::one(), &mut sides)?;
    let length = |matrix: Matrix<T>| norm(&Vector::from_buffer(matrix.into_buffer())).map(T::into);
    let (x, residual_norm, solution_norm): (_, f64, f64) =
        (solution.to_array()?, length(sides)?, length(solution)?);
    if matches!(way, Way::LeastSquares { rank, .. } if rank < rows.min(columns) && !truncation.are_given()) {
        note(
            "the matrix lacks full rank at this precision, so the solution is the shortest of many; see --smallest",
        );
    }
    let (how, line) = match way {
        Way::LeastSquares { rank, condition } => (
            json!({ "rank": rank, "condition": condition, "error": null, "nearly_singular": null }),
            format!("least squares, of rank {rank}; the condition is {condition:.1e}"),
        ),
        Way::Elimination { error, condition } => (
            json!({
                "rank": null,
                "condition": condition,
                "error": error,
                "nearly_singular": condition * T::epsilon().into() >= 0.01,
            }),
            format!("LU; the condition is about {condition:.1e}, and the relative error {error:.0e}"),
        ),
    };
    // One solution is a plain list.
    let wide = x.mapv(T::into);
    let listed = if x.ncols() == 1 { rows_json::<f64>(wide.t())[0].take() } else { rows_json(wide.view()) };
    let results = json!({ "rows": rows, "columns": columns, "residual_norm": residual_norm, "solution_norm": solution_norm });
    let report = Report {
        settings: json!({
            "file": path.to_string_lossy(),
            "rhs": rhs.to_string_lossy(),
            "method": method.name(),
            "least_squares": least_squares,
            "smallest": truncation.smallest,
            "keep": truncation.keep,
        }),
        results: extend(extend(results, how), json!({ "dropped_rows": dropped, "solution": listed })),
        digest: hash(&x).finish(),
        lines: vec![
            ("matrix", format!("{rows} x {columns}; right-hand sides: {}", x.ncols())),
            ("solved by", line),
            ("x", first_few(x.column(0).iter().copied().map(rounded))),
            ("|x|", rounded(solution_norm)),
            ("|Ax - b|", rounded(residual_norm)),
        ],
    };
    input.finish(solving, report, |folder| {
        let [array, table] = FILES.map(|name| folder.join(name));
        if x.ncols() == 1 { write_npy(&array, x.column(0)) } else { write_npy(&array, &x) }?;
        Ok(write_whole(&table, |file| {
            let cells = |row: ndarray::ArrayView1<'_, T>| {
                row.iter().map(|value| format!("{value:?}")).collect::<Vec<_>>()
            };
            x.rows().into_iter().try_for_each(|row| writeln!(file, "{}", cells(row).join(",")))
        })?)
    })
}
