//! What can go wrong in the algebra.

use astragal_gpu_runtime::Device;

/// The result of a call in this crate.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// An error from this crate. Rows, columns and pivots count from 0.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// Shapes or devices do not match, or an argument is past a stated limit.
    #[error("{0}")]
    Invalid(String),
    /// An input holds NaN or an infinity.
    #[error("{what} has {value} in row {row}, column {column} (counted from 0)")]
    #[non_exhaustive]
    NotFinite {
        /// The argument.
        what: &'static str,
        /// The entry's row.
        row: usize,
        /// The entry's column.
        column: usize,
        /// The entry's value.
        value: f64,
    },
    /// Elimination found no pivot.
    #[error("the matrix is singular: pivot {pivot} (counted from 0) is zero")]
    #[non_exhaustive]
    Singular {
        /// The first step of elimination that found only zeros.
        pivot: usize,
    },
    /// No pivot is zero, but rounding the entries could make one so.
    #[error("the matrix is singular at this precision, so the system has no solution, or no single one")]
    NoSolution,
    /// Partial pivoting has let the entries grow until rounding left no digit.
    #[error("the entries grow so much in elimination that no digit is left")]
    Unstable,
    /// Finite input led beyond the range of the type.
    #[error("{0} overflows; scale the input")]
    Overflow(&'static str),
    /// The iteration of the singular value decomposition did not end.
    #[error("the singular value decomposition did not converge")]
    NoConvergence,
    /// cuBLAS or cuSOLVER is not installed, or does not start.
    #[error(
        "{library} cannot be used: {problem}; install it with `pip install {package}`, or CUDA {cuda} from conda or \
         the toolkit, or name its folder in ASTRAGAL_CUDA_LIBS"
    )]
    #[non_exhaustive]
    NoLibrary {
        /// The library's name.
        library: &'static str,
        /// What was tried.
        problem: String,
        /// The PyPI package that suits the GPU.
        package: &'static str,
        /// The major version of CUDA that suits it.
        cuda: u32,
    },
    /// cuBLAS or cuSOLVER reported a failure.
    #[error("{call} failed with status {status}")]
    #[non_exhaustive]
    Library {
        /// The function.
        call: String,
        /// The status that the library returned.
        status: i32,
    },
    /// The device or the runner failed.
    #[error(transparent)]
    Runtime(#[from] astragal_gpu_runtime::Error),
}

/// Returns [`Error::Invalid`] with a formatted message unless a condition holds.
macro_rules! require {
    ($condition:expr, $($message:tt)*) => {
        let holds: bool = $condition;
        if !holds {
            return Err($crate::Error::Invalid(format!($($message)*)));
        }
    };
}
pub(crate) use require;

/// Checks that operands can be used together.
pub(crate) fn same_device(first: &Device, others: &[&Device]) -> Result<()> {
    for other in others {
        require!(first.shares_memory_with(other), "one operand is on {first}, and another on {other}");
    }
    Ok(())
}
