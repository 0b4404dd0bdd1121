//! `astragal lu`.

use super::{MethodFlag, condition, trial_matrix};
use crate::failure::Failure;
use crate::matrix_input::{MatrixInput, Number, hash, in_precision, upload};
use crate::solving::{Report, Solving};
use astragal_files::write_npy;
use serde_json::json;
use std::path::PathBuf;

const FILES: [&str; 4] = ["lower.npy", "upper.npy", "permutation.npy", "inverse.npy"];

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// A Matrix Market file, a .npy file or a table
    matrix: PathBuf,
    /// The order of elimination; kij and jki are the textbook's, for comparison
    #[arg(long, default_value = "blocked")]
    method: MethodFlag,
    /// Also write the inverse
    #[arg(long, requires = "out")]
    inverse: bool,
    #[command(flatten)]
    input: MatrixInput,
}

pub(crate) fn run(arguments: &Arguments) -> Result<(), Failure> {
    in_precision!(run_in(arguments))
}

fn run_in<T: Number>(Arguments { matrix: path, method, inverse, input }: &Arguments) -> Result<(), Failure> {
    let data = input.read(path, &FILES)?;
    let mut solving = Solving::start_with(&input.common, |device| {
        method.factor(path, &trial_matrix::<T>(device)?).map(drop)
    })?;
    let matrix = upload::<T>(solving.device(), path, &data)?;
    drop(data);
    let lu = solving.timed(|| method.factor(path, &matrix))?;

    let (size, residual, (condition, nearly_singular)) =
        (matrix.rows(), lu.residual(&matrix)?, condition(&lu)?);
    drop(matrix);
    let scaled_residual = residual / (size as f64 * T::epsilon().into() / 2.0);
    let mut hasher = hash(&lu.factors().to_array()?);
    for &row in lu.permutation() {
        hasher.integer(row.into());
    }
    let report = Report {
        settings: json!({ "file": path.to_string_lossy(), "method": method.name() }),
        results: json!({
            "rows": size,
            "log_abs_det": lu.log_abs_det(),
            "sign": lu.sign() as i32,
            "residual": residual,
            "scaled_residual": scaled_residual,
            "condition": condition,
            "nearly_singular": nearly_singular,
        }),
        digest: hasher.finish(),
        lines: vec![
            ("matrix", format!("{size} x {size}")),
            ("log |det|", format!("{:.10}, sign {:+}", lu.log_abs_det(), lu.sign())),
            ("condition", format!("{condition:.3e}, estimated in the 1-norm")),
            ("residual", format!("{residual:.2e} of the matrix; LAPACK's ratio is {scaled_residual:.2e}")),
        ],
    };
    input.finish(solving, report, |folder| {
        let [lower, upper, permutation, inverse_file] = FILES.map(|name| folder.join(name));
        write_npy(&lower, &lu.lower()?.to_array()?)?;
        write_npy(&upper, &lu.upper()?.to_array()?)?;
        write_npy(&permutation, lu.permutation())?;
        if *inverse {
            write_npy(&inverse_file, &lu.inverse()?.to_array()?)?;
        }
        Ok(())
    })
}
