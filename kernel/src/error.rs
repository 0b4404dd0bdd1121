//! What can go wrong in tracing and running a kernel.

use std::panic::Location;

/// The result of a call in this crate.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// An error from tracing or running a kernel.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The traced Rust code breaks a rule of the language.
    #[error("{location}: {problem}")]
    #[non_exhaustive]
    Trace {
        /// The Rust line.
        location: &'static Location<'static>,
        /// What is wrong.
        problem: String,
    },
    /// An argument or a tally is missing, unknown, too large or of the wrong kind.
    #[error("{0}")]
    Argument(String),
    /// An item failed while it ran. Of several, this is the lowest, on every device.
    #[error("item {item}: {problem} (at {location})")]
    #[non_exhaustive]
    Item {
        /// The item.
        item: u64,
        /// The Rust line of the check that failed.
        location: &'static Location<'static>,
        /// What is wrong.
        problem: String,
    },
    /// The device or the runner failed.
    #[error(transparent)]
    Runtime(#[from] astragal_gpu_runtime::Error),
}
