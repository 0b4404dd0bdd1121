//! The caller's hold on a run.

use std::fmt;
use std::sync::atomic::{AtomicBool, Ordering};

/// How far a run has got.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub struct Progress {
    /// Rounds finished.
    pub rounds: u64,
    /// The items before this one have been handed out.
    pub next_item: u64,
    /// The end of the round's items.
    pub end_item: u64,
}

/// Progress reports, cancelling and batch size for [`Run::advance`](crate::Run::advance).
/// None of them changes the result.
#[derive(Clone, Copy, Default)]
pub struct Control<'a> {
    cancel: Option<&'a AtomicBool>,
    progress: Option<&'a (dyn Fn(Progress) + Sync)>,
    pub(super) batch: Option<u64>,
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

    /// Call `report` after each batch.
    #[must_use]
    pub fn on_progress(self, report: &'a (dyn Fn(Progress) + Sync)) -> Self {
        Self { progress: Some(report), ..self }
    }

    /// Use batches of this many items (at least 1) in place of timed ones.
    #[must_use]
    pub fn batch_size(self, items: u64) -> Self {
        Self { batch: Some(items.max(1)), ..self }
    }

    pub(super) fn is_cancelled(&self) -> bool {
        self.cancel.is_some_and(|flag| flag.load(Ordering::Relaxed))
    }

    pub(super) fn report(&self, progress: Progress) {
        if let Some(report) = self.progress {
            report(progress);
        }
    }
}

impl fmt::Debug for Control<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Control")
            .field("cancel", &self.cancel)
            .field("batch", &self.batch)
            .finish_non_exhaustive()
    }
}
