//! What can go wrong in a search.

/// The result of a call in this crate.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// An error from setting up or running a search.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The problem or a setting makes no sense, or is past a stated limit.
    #[error("{0}")]
    Invalid(String),
    /// A Rust objective has failed. Of several failures in a generation, this is the first candidate's.
    #[error("evaluation {evaluation} failed: {cause}")]
    #[non_exhaustive]
    Objective {
        /// The number of the evaluation, from 0 over the whole search. For a whole population, that of its first member.
        evaluation: u64,
        /// The objective's own error, which can be downcast.
        cause: Box<dyn std::error::Error + Send + Sync>,
    },
    /// A file cannot be read or written, or its contents are wrong.
    #[error(transparent)]
    File(#[from] astragal_files::Error),
    /// A traced objective breaks a rule of the kernel language, or fails for a candidate.
    #[error(transparent)]
    Kernel(astragal_kernel::Error),
    /// The device or the runner failed.
    #[error(transparent)]
    Runtime(#[from] astragal_gpu_runtime::Error),
}

impl From<astragal_kernel::Error> for Error {
    fn from(error: astragal_kernel::Error) -> Self {
        match error {
            astragal_kernel::Error::Runtime(error) => Self::Runtime(error),
            _ => Self::Kernel(error),
        }
    }
}

/// Returns an [`Error::Invalid`] unless a condition holds.
macro_rules! require {
    ($condition:expr, $($message:tt)*) => {
        let holds: bool = $condition;
        if !holds {
            return Err($crate::Error::Invalid(format!($($message)*)));
        }
    };
}
pub(crate) use require;

pub(crate) fn require_probability(what: &str, value: f64) -> Result<()> {
    require!((0.0..=1.0).contains(&value), "{what} must be from 0 to 1, not {value:?}");
    Ok(())
}

/// Checks a setting that has to fit in an `f32`.
pub(crate) fn require_size(what: &str, value: f64) -> Result<()> {
    require!((0.0..=1e30).contains(&value), "{what} must be from 0 to 1e30, not {value:?}");
    Ok(())
}
