//! The commands of dense algebra.

pub(crate) mod lasso;
pub(crate) mod lu;
pub(crate) mod pinv;
pub(crate) mod solve;

use crate::console::note;
use crate::failure::Failure;
use crate::matrix_input::Number;
use crate::options::positive_count;
use astragal_blas::{Error, Lu, LuMethod, Matrix, Truncation};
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

    /// Factors the matrix of a file. Files count from 1, and so does the message about a singular one.
    fn factor<T: Number>(self, path: &Path, matrix: &Matrix<T>) -> Result<Lu<T>, Failure> {
        let method = match self {
            Self::Blocked => LuMethod::Blocked,
            Self::Kij => LuMethod::Kij,
            Self::Jki => LuMethod::Jki,
        };
        Lu::new(matrix, method).map_err(|error| match error {
            Error::Singular { pivot, .. } => Failure::Input(format!(
                "{}: the matrix is singular: pivot {} of {} is zero; `pinv` and `solve --least-squares` take such matrices",
                path.display(),
                pivot + 1,
                matrix.rows()
            )),
            Error::Invalid(problem) => Failure::of_file(path, problem),
            error => error.into(),
        })
    }
}

#[derive(clap::Args)]
pub(crate) struct TruncationFlags {
    /// Keep the singular values of at least this size [default: those above rounding]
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

/// The condition, with a warning if it leaves hardly a digit.
fn condition<T: Number>(lu: &Lu<T>) -> Result<(f64, bool), Failure> {
    let (condition, nearly_singular) = (lu.condition()?, lu.is_nearly_singular()?);
    if nearly_singular {
        note(format!(
            "the matrix is nearly singular (condition {condition:.1e}), so results may have few correct digits or none"
        ));
    }
    Ok((condition, nearly_singular))
}
