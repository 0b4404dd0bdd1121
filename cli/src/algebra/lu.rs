//! `astragal lu`.

use super::{MethodFlag, elimination_failure, trial_matrix};
use crate::console::note;
use crate::failure::Failure;
use crate::matrix_input::{MatrixInput, Number, hash, in_precision, upload};
use crate::solving::{Report, Solving};
use astragal_blas::{Error, Lu, Matrix, solve};
use astragal_files::write_npy;
use ndarray::Array2;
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
    let data = input.read_square(path, &FILES)?;
    let mut solving = Solving::start_with(&input.common, |device| {
        Ok(Lu::new(&trial_matrix::<T>(device)?, method.method()).map(drop)?)
    })?;
    let matrix = upload::<T>(solving.device(), path, &data)?;
    drop(data);
    let size = matrix.rows();
    let failure = |error| elimination_failure::<T>(path, size, error);
    let (method_flag, method, epsilon) = (method, method.method(), Into::<f64>::into(T::epsilon()));
    let lu = solving.timed(|| match Lu::new(&matrix, method) {
        Err(Error::Singular { .. }) => Lu::with_scaled_pivots(&matrix, method).map_err(failure),
        lu => lu.map_err(failure),
    })?;
    let (residual, condition) = (lu.residual(&matrix)?, lu.condition()?);

    // Where half the digits are in doubt, a large row or growing entries may be the cause, and both can be avoided.
    let is_doubtful = condition * (epsilon + residual) > epsilon.sqrt();
    let invert = || match is_doubtful {
        true => {
            let identity = Matrix::from_array(matrix.device(), &Array2::<f32>::eye(size))?;
            Ok(solve(&matrix, &identity, method)?.values)
        }
        false => lu.inverse(),
    };
    let inverse = inverse.then(invert).transpose().map_err(failure)?;
    let determinant = match is_doubtful.then(|| Lu::with_scaled_pivots(&matrix, method)) {
        Some(Ok(scaled)) => determinant(&scaled)?,
        Some(Err(Error::Singular { .. })) => None,
        Some(Err(Error::Overflow(_))) | None => determinant(&lu)?,
        Some(Err(error)) => return Err(failure(error)),
    };
    if determinant.is_none() {
        note("the matrix is so nearly singular that its determinant cannot be told from 0 at this precision");
    }
    drop(matrix);
    let scaled_residual = residual / (size as f64 * epsilon / 2.0);
    let mut hasher = hash(&lu.factors().to_array()?);
    for &row in lu.permutation() {
        hasher.integer(row.into());
    }
    let report = Report {
        settings: json!({ "file": path.to_string_lossy(), "method": method_flag.name() }),
        results: json!({
            "rows": size,
            "log_abs_det": determinant.map(|(log, _)| log),
            "sign": determinant.map(|(_, sign)| sign),
            "residual": residual,
            "scaled_residual": scaled_residual,
            "condition": condition,
            "nearly_singular": lu.is_nearly_singular()?,
        }),
        digest: hasher.finish(),
        lines: vec![
            ("matrix", format!("{size} x {size}")),
            (
                "log |det|",
                determinant.map_or("unknown".into(), |(log, sign)| format!("{log:.10}, sign {sign:+}")),
            ),
            ("condition", format!("{condition:.3e}, estimated in the 1-norm")),
            ("residual", format!("{residual:.2e} of the matrix; LAPACK's ratio is {scaled_residual:.2e}")),
        ],
    };
    input.finish(solving, report, |folder| {
        let [lower, upper, permutation, inverse_file] = FILES.map(|name| folder.join(name));
        write_npy(&lower, &lu.lower()?.to_array()?)?;
        write_npy(&upper, &lu.upper()?.to_array()?)?;
        write_npy(&permutation, lu.permutation())?;
        if let Some(inverse) = &inverse {
            write_npy(&inverse_file, &inverse.to_array()?)?;
        }
        Ok(())
    })
}

/// The logarithm of the determinant's magnitude and its sign, unless rounding could make it 0.
fn determinant<T: Number>(lu: &Lu<T>) -> Result<Option<(f64, i32)>, Failure> {
    Ok((!lu.is_singular()?).then(|| (lu.log_abs_det(), lu.sign() as i32)))
}
