//! What can go wrong in making random numbers.

/// The result of a call in this crate.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// An error from a distribution, a fill or a generator.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A parameter or a shape is wrong, or past a stated limit.
    #[error("{0}")]
    Invalid(String),
    /// A kernel failed.
    #[error(transparent)]
    Kernel(astragal_kernel::Error),
    /// The device failed.
    #[error(transparent)]
    Runtime(#[from] astragal_gpu_runtime::Error),
}

impl From<astragal_kernel::Error> for Error {
    fn from(error: astragal_kernel::Error) -> Self {
        match error {
            astragal_kernel::Error::Runtime(error) => Self::Runtime(error),
            error => Self::Kernel(error),
        }
    }
}

/// Returns [`Error::Invalid`] with a formatted message unless the condition holds.
macro_rules! require {
    ($condition:expr, $($message:tt)*) => {
        let holds: bool = $condition;
        if !holds {
            return Err($crate::Error::Invalid(format!($($message)*)));
        }
    };
}
pub(crate) use require;
