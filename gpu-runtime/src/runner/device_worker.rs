//! One device of a team, with its worker.

use super::erased::{AnyJob, AnyWorker, Fallible, Partial, State};
use super::pacing::{BatchSizer, SliceSizer};
use crate::Device;
use std::ops::Range;
use std::time::Instant;

/// How a worker's batches are sized, paused and reported.
#[derive(Clone, Copy)]
pub(super) struct BatchControl<'w> {
    /// The size of a batch, in place of a timed one.
    pub batch: Option<u64>,
    /// Whether to stop before the last item. It is asked only once some items have been handed out.
    pub pause: &'w (dyn Fn() -> bool + Sync),
    /// Is called with the end of the items that have been handed out.
    pub report: &'w (dyn Fn(u64) + Sync),
}

impl BatchControl<'_> {
    /// Control for items that all have to be done.
    pub(super) fn without_pauses(batch: Option<u64>) -> Self {
        Self { batch, pause: &|| false, report: &|_| () }
    }
}

pub(super) struct DeviceWorker<'j> {
    pub device: Device,
    pub worker: Box<dyn AnyWorker + 'j>,
    batch_sizer: BatchSizer,
    pub sizer: SliceSizer,
    /// The seconds that the worker's last collection took.
    pub overhead: f64,
    /// The items that the worker [keeps](Job::keeps_items).
    pub kept: Vec<Range<u64>>,
}

impl<'j> DeviceWorker<'j> {
    pub(super) fn new(job: &'j dyn AnyJob, device: &Device) -> Fallible<Self> {
        let worker = job.worker(device)?;
        let (batch_sizer, sizer) =
            (BatchSizer::new(worker.least_batch()), SliceSizer::new(worker.least_batch()));
        Ok(Self { device: device.clone(), worker, batch_sizer, sizer, overhead: 0.0, kept: Vec::new() })
    }

    /// Runs items in batches, up to their end or a pause, and says where it has got.
    pub(super) fn run(
        &mut self,
        state: &State,
        items: Range<u64>,
        batches: BatchControl<'_>,
    ) -> Fallible<u64> {
        let mut next = items.start;
        while next < items.end && (next == items.start || !(batches.pause)()) {
            self.device.check_interrupt()?;
            let size = batches.batch.unwrap_or(self.batch_sizer.size()).min(items.end - next);
            let started = Instant::now();
            self.worker.run(state, next..next + size)?;
            self.batch_sizer.observe(size, started.elapsed());
            next += size;
            (batches.report)(next);
        }
        Ok(next)
    }

    pub(super) fn collect(&mut self) -> Fallible<Partial> {
        let started = Instant::now();
        let partial = self.worker.collect();
        self.overhead = started.elapsed().as_secs_f64();
        partial
    }
}
