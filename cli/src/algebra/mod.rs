//! The commands of dense algebra.

pub(crate) mod lasso;
pub(crate) mod lu;
pub(crate) mod pinv;
pub(crate) mod solve;

use crate::failure::Failure;
use crate::matrix_input::Number;
use crate::options::positive_count;
use astragal_blas::{Error, LuMethod, Matrix, Svd, Truncation};
use astragal_gpu_runtime::Device;
use clap::ValueEnum;
use ndarray::Array2;
use serde_json::{Value, json};
use std::path::Path;

#[derive(Clone, Copy, ValueEnum)]
pub(crate) enum MethodFlag {
    Blocked,
    Kij,
    Jki,
}

impl MethodFlag {
    fn name(self) -> Value {
        json!(self.to_possible_value().as_ref().map(|value| value.get_name()))
    }

    fn method(self) -> LuMethod {
        match self {
            Self::Blocked => LuMethod::Blocked,
            Self::Kij => LuMethod::Kij,
            Self::Jki => LuMethod::Jki,
        }
    }
}

/// Why elimination failed on the matrix of a file. Files count from 1, and so does the message about a pivot.
fn elimination_failure<T: Number>(path: &Path, size: usize, error: Error) -> Failure {
    let remedy = match size_of::<T>() {
        4 => "try --precision f64; `pinv` and `solve --least-squares` take singular matrices",
        _ => "`pinv` and `solve --least-squares` take such matrices",
    };
    let problem = match error {
        Error::Singular { pivot, .. } => format!(
            "the matrix is singular: pivot {} of {size} is zero, so a system has no solution, or no single one; {remedy}",
            pivot + 1
        ),
        Error::NoSolution => format!("{error}; {remedy}"),
        Error::Invalid(problem) => problem,
        error => return error.into(),
    };
    Failure::of_file(path, problem)
}

#[derive(clap::Args)]
pub(crate) struct TruncationFlags {
    /// Keep the singular values of at least this size [default: those above rounding, whatever the units of the columns]
    #[arg(long, value_name = "S", allow_negative_numbers = true, value_parser = parse_smallest)]
    smallest: Option<f64>,
    /// Keep no more than so many singular values
    #[arg(long, value_name = "N", value_parser = positive_count)]
    keep: Option<u64>,
}

fn parse_smallest(text: &str) -> Result<f64, &'static str> {
    text.parse()
        .ok()
        .filter(|value: &f64| value.is_finite() && *value >= 0.0)
        .ok_or("expected a number of 0 or more")
}

impl TruncationFlags {
    fn are_given(&self) -> bool {
        self.smallest.is_some() || self.keep.is_some()
    }

    fn truncation(&self) -> Truncation {
        let truncation =
            self.smallest.map_or(Truncation::new(), |value| Truncation::new().with_smallest(value));
        truncation.with_most(self.keep.and_then(|count| count.try_into().ok()).unwrap_or(usize::MAX))
    }
}

/// A small problem, whose solving loads the libraries and compiles the kernels before the clock starts.
pub(crate) fn trial_matrix<T: Number>(device: &Device) -> Result<Matrix<T>, Failure> {
    Ok(Matrix::from_array(device, &Array2::<f32>::eye(2))?)
}

/// Refuses a rank that only `f32` has lowered, since the dropped directions are real.
fn check_rank<T: Number>(path: &Path, values: &Array2<f64>, rank: usize) -> Result<(), Failure> {
    if size_of::<T>() == 8 || rank == values.nrows().min(values.ncols()) {
        return Ok(());
    }
    match Svd::new(&Matrix::<f64>::from_array(&Device::cpu(), values)?)?.rank(Truncation::new())? {
        wide if wide > rank => Err(Failure::of_file(
            path,
            format!(
                "the matrix has rank {wide}, and f32 resolves only {rank}; use --precision f64, or --keep {rank}"
            ),
        )),
        _ => Ok(()),
    }
}
