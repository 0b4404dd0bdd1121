//! What can go wrong in learning.

/// The result of a call in this crate.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// An error from setting up or running a model.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The data or a setting makes no sense, or is past a stated limit.
    #[error("{0}")]
    Invalid(String),
    /// A file cannot be read or written, or its contents are wrong.
    #[error(transparent)]
    File(#[from] astragal_files::Error),
    /// Dense algebra or a search for neighbours failed.
    #[error(transparent)]
    Algebra(astragal_blas::Error),
    /// The genetic algorithm failed.
    #[error(transparent)]
    Search(astragal_evo::Error),
    /// A kernel failed.
    #[error(transparent)]
    Kernel(astragal_kernel::Error),
    /// The device or the runner failed.
    #[error(transparent)]
    Runtime(#[from] astragal_gpu_runtime::Error),
}

/// A failure of the device is [`Error::Runtime`], whichever crate has met it.
macro_rules! wrap {
    ($($source:ident => $variant:ident),*) => {$(
        impl From<$source::Error> for Error {
            fn from(error: $source::Error) -> Self {
                match error {
                    $source::Error::Runtime(error) => Self::Runtime(error),
                    _ => Self::$variant(error),
                }
            }
        }
    )*};
}
wrap!(astragal_blas => Algebra, astragal_evo => Search, astragal_kernel => Kernel);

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
