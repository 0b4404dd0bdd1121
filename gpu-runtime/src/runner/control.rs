//! The caller's hold on a run.

use super::Cluster;
use serde::{Deserialize, Serialize};
use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

/// How far a run has got.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub struct Progress {
    /// The number of rounds finished.
    pub rounds: u64,
    /// The items before this one have been handed out.
    pub next_item: u64,
    /// The end of the round's items.
    pub end_item: u64,
}

/// A failure that a run goes on after, to the same result.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Setback {
    /// A device has failed, and others take over its items.
    #[non_exhaustive]
    Device {
        /// The device's name, such as `cuda:1`, or in a cluster `cuda:1 of rank 3`.
        device: String,
        /// The device's error message.
        error: String,
    },
    /// A checkpoint could not be written, for this reason. The last good one is whole, and the next is tried in its turn.
    Checkpoint(String),
}

impl fmt::Display for Setback {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Device { device, error } => {
                write!(f, "{device} has failed, and the other devices take over: {error}")
            }
            Self::Checkpoint(error) => write!(f, "{error}; the run goes on"),
        }
    }
}

/// Reports, stops and the division of work for [`Run::advance`](crate::Run::advance). A run that gets to its end has the same
/// result under any of them.
#[derive(Clone, Copy, Default)]
pub struct Control<'a> {
    cancel: Option<&'a AtomicBool>,
    progress: Option<&'a (dyn Fn(Progress) + Sync)>,
    setback: Option<&'a (dyn Fn(Setback) + Sync)>,
    pub(super) grace: Option<Duration>,
    pub(super) end_of_grace: Option<&'a Arc<AtomicBool>>,
    pub(super) batch: Option<u64>,
    pub(super) time: Option<Duration>,
    pub(super) stop_at: Option<u64>,
    pub(super) cluster: Option<&'a dyn Cluster>,
}

impl<'a> Control<'a> {
    /// Run to the end, quietly, in batches of about a tenth of a second.
    pub fn new() -> Self {
        Self::default()
    }

    /// Stop before the next batch once `flag` is set. Items under way are finished first.
    #[must_use]
    pub fn cancel_on(self, flag: &'a AtomicBool) -> Self {
        Self { cancel: Some(flag), ..self }
    }

    /// After a cancel, wait only so long for the items under way, and then give them up. The run goes back to the results
    /// that it last fetched, which it does every two seconds, or more seldom where that would cost over 2 % of the time.
    ///
    /// It has no effect in a cluster, or on a job that changes buffers in place.
    #[must_use]
    pub fn grace(self, time: Duration) -> Self {
        Self { grace: Some(time), ..self }
    }

    /// The caller sets this flag once the [grace](Self::grace) has passed, which spares the run a thread that watches for that.
    /// Even a job that works in place is then given up, and cannot go on.
    #[doc(hidden)]
    #[must_use]
    pub fn end_grace_on(self, flag: &'a Arc<AtomicBool>) -> Self {
        Self { end_of_grace: Some(flag), ..self }
    }

    /// Call `report` after each batch.
    #[must_use]
    pub fn on_progress(self, report: &'a (dyn Fn(Progress) + Sync)) -> Self {
        Self { progress: Some(report), ..self }
    }

    /// Call `report` for each failure that the run goes on after.
    #[must_use]
    pub fn on_setback(self, report: &'a (dyn Fn(Setback) + Sync)) -> Self {
        Self { setback: Some(report), ..self }
    }

    /// Use batches of this many items (at least 1) in place of timed ones.
    #[must_use]
    pub fn batch_size(self, items: u64) -> Self {
        Self { batch: Some(items.max(1)), ..self }
    }

    /// After so long, without compiling and uploading, stop at the next point that [`stop_at`](Self::stop_at) can repeat.
    #[must_use]
    pub fn time_limit(self, time: Duration) -> Self {
        Self { time: Some(time), ..self }
    }

    /// Stop after so many samples, or for a job [without samples](crate::JobShape) after so many rounds: at least 1, and counted
    /// from the job's start.
    #[must_use]
    pub fn stop_at(self, work: u64) -> Self {
        Self { stop_at: Some(work.max(1)), ..self }
    }

    /// Divide the work among the ranks of a cluster. All must advance a run of the same job, and all end with the same run.
    /// It goes on from that of rank 0, under the stops of rank 0, which alone saves and reports. Any rank that works can cancel, and an
    /// error on one is an error on all.
    #[must_use]
    pub fn across(self, cluster: &'a dyn Cluster) -> Self {
        Self { cluster: (cluster.size() > 1).then_some(cluster), ..self }
    }

    pub(super) fn with_grace(self, grace: Option<Duration>) -> Self {
        Self { grace, ..self }
    }

    pub(super) fn is_cancelled(&self) -> bool {
        self.cancel.is_some_and(|flag| flag.load(Ordering::Relaxed))
    }

    pub(super) fn report(&self, progress: Progress) {
        if let Some(report) = self.progress {
            report(progress);
        }
    }

    pub(super) fn report_setback(&self, setback: Setback) {
        if let Some(report) = self.setback {
            report(setback);
        }
    }
}

impl fmt::Debug for Control<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Control")
            .field("cancel", &self.cancel)
            .field("batch", &self.batch)
            .field("time", &self.time)
            .field("stop_at", &self.stop_at)
            .finish_non_exhaustive()
    }
}
