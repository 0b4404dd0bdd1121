//! The solvers of dense algebra.

mod lasso;
mod lu;
mod neighbors;
mod pinv;
mod solve;

pub(crate) use {lasso::Lasso, lu::Factor, neighbors::Neighbors, pinv::Pinv, solve::SolveSystem};

use crate::input::matrix::Number;
use crate::prelude::*;
use astragal_blas::{LuMethod, Matrix, Svd, Truncation};
use astragal_gpu_runtime::Device;
use ndarray::Array2;

choices!(LuMethod { Blocked, Kij, Jki, Vendor });

/// Lets a small system stay on the CPU, if that gives the bits of a GPU.
fn expect_elimination(session: &Session<'_>, method: LuMethod, rows: usize, sides: usize) -> Result<()> {
    let operations = (rows * rows) as f64 * (rows + sides) as f64;
    if method == LuMethod::Blocked { session.expect_operations(operations) } else { Ok(()) }
}

/// Why elimination failed on the matrix of a file. Files count from 1, and so does the message about a pivot.
fn elimination_failure<T: Number>(path: &Path, size: usize, error: astragal_blas::Error) -> Error {
    let remedy = match size_of::<T>() {
        4 => "try ‹precision=f64›; pinv, and solve with ‹least_squares›, take singular matrices",
        _ => "pinv, and solve with ‹least_squares›, take such matrices",
    };
    let problem = match error {
        astragal_blas::Error::Singular { pivot, .. } => format!(
            "the matrix is singular: pivot {} of {size} is zero, so a system has no solution, or no single one; {remedy}",
            pivot + 1
        ),
        astragal_blas::Error::NoSolution => format!("{error}; {remedy}"),
        astragal_blas::Error::Unstable => format!("{error}; solve with ‹least_squares› does not eliminate"),
        error => return Error::from(error).in_file(path),
    };
    Error::new(ErrorKind::NoAnswer, problem).in_file(path)
}

settings! {
    pub(crate) struct TruncationSettings {
        /// Keep the singular values of at least this size [default: those above rounding, whatever the units of the columns]
        smallest: Option<f64> => within(0.0, f64::MAX).shown("S"),
        /// Keep no more than so many singular values
        keep: Option<usize> => positive,
    }
}

impl TruncationSettings {
    fn are_given(&self) -> bool {
        self.smallest.is_some() || self.keep.is_some()
    }

    fn truncation(&self) -> Truncation {
        let truncation = self.smallest.into_iter().fold(Truncation::new(), Truncation::with_smallest);
        truncation.with_most(self.keep.unwrap_or(usize::MAX))
    }
}

/// Refuses a rank that only `f32` has lowered, since the dropped directions are real.
fn check_rank(path: &Path, values: &Array2<f64>, rank: usize) -> Result<()> {
    if rank == values.nrows().min(values.ncols()) {
        return Ok(());
    }
    let wide = Svd::new(&Matrix::<f64>::from_array(&Device::cpu(), values)?)?.rank(Truncation::new())?;
    let problem = format!(
        "the matrix has rank {wide}, and f32 resolves only {rank}; use ‹precision=f64›, or ‹keep={rank}›"
    );
    if wide > rank { Err(Error::new(ErrorKind::NoAnswer, problem).in_file(path)) } else { Ok(()) }
}
