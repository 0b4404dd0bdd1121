//! The loop that drives every long solver.
//!
//! A [`Job`] says what to compute, in rounds. A [`Run`] holds how far it has got, and turns into bytes or a [`Checkpoint`].
//! `drive` runs a round's items up to the next point where the run has to stop, save or check its error. Where ranks
//! (`cluster`) or devices (`team`) share the items, they get them in *slices*, and hand over a result after each. A
//! device's [`Worker`] runs its items in *batches*. `pacing` picks the sizes of both.

mod checkpoint;
mod cluster;
mod control;
mod device_worker;
mod drive;
mod erased;
mod grace;
mod job;
mod lock;
mod pacing;
mod run;
mod shard;
pub(crate) mod snapshot;
mod stopping;
mod team;

pub use checkpoint::Checkpoint;
pub use cluster::Cluster;
pub use control::{Control, Progress, Setback};
pub use job::{Job, JobShape, Worker};
pub use run::{Run, Status};
pub use shard::Shard;
