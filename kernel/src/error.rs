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
        /// The [mark](crate::Tracer::mark) of that line, if it has one.
        mark: Option<u32>,
        /// What is wrong.
        problem: String,
    },
    /// An argument or a tally is missing, unknown, too large or of the wrong kind.
    #[error("{0}")]
    Invalid(String),
    /// An item failed while it ran. Of several, this is the lowest, on every device.
    #[error("item {item}{}: {problem} (at {location})", .step.map_or(String::new(), |step| format!(", step {step}")))]
    #[non_exhaustive]
    Item {
        /// The item.
        item: u64,
        /// The step of its history, counted from 1; `None` outside the history.
        step: Option<u32>,
        /// The Rust line of the check that failed.
        location: &'static Location<'static>,
        /// The [mark](crate::Tracer::mark) of that line, if it has one.
        mark: Option<u32>,
        /// What is wrong.
        problem: String,
    },
    /// The text of a [`Formula`](crate::Formula) is wrong, or past a limit.
    #[error("column {column} of the formula: {problem}\n{pointer}")]
    #[non_exhaustive]
    Formula {
        /// The character at fault, counted from 1.
        column: usize,
        /// What is wrong.
        problem: String,
        /// Two lines: the text around the column, and a mark below it.
        pointer: String,
    },
    /// The device or the runner failed.
    #[error(transparent)]
    Runtime(#[from] astragal_gpu_runtime::Error),
}
