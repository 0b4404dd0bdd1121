//! The loop that drives every long solver.
//!
//! A [`Job`] says what to compute, in rounds. A [`Run`] holds how far it has got and can turn into
//! bytes. [`Run::advance`] feeds a [`Worker`] with batches, whose sizes `pacing` picks, and between
//! them heeds the caller's [`Control`].

mod control;
mod job;
mod pacing;
mod run;
pub(crate) mod snapshot;

pub use control::{Control, Progress};
pub use job::{Job, Worker};
pub use run::{Run, Status};
