//! The loop that drives every long solver.
//!
//! A [`Job`] says what to compute, in rounds. A [`Run`] holds how far it has got, and turns into bytes or a [`Checkpoint`].
//! Its `drive` loop cuts each round into stretches that end where the run has to stop, save or look at its error, as
//! `stopping` and the caller's [`Control`] have it. `cluster` divides a stretch among ranks, `team` divides a rank's part
//! among its devices, and each device's [`Worker`] gets that in batches whose sizes `pacing` picks.

mod checkpoint;
mod cluster;
mod control;
mod drive;
mod grace;
mod hand;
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
