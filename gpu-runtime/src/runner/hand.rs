//! One device of a team, with its worker.

use super::pacing::{Appetite, Pacer};
use super::{Job, Worker};
use crate::Device;
use std::ops::Range;
use std::time::Instant;

/// What workers heed while they do a stretch of items.
#[derive(Clone, Copy)]
pub(super) struct Watch<'w> {
    /// The size of a batch, in place of a timed one.
    pub batch: Option<u64>,
    /// Whether to end the stretch early. It is asked only once some items have been handed out.
    pub pause: &'w (dyn Fn() -> bool + Sync),
    /// Hears the end of the items that have been handed out.
    pub report: &'w (dyn Fn(u64) + Sync),
}

impl Watch<'_> {
    /// For items that have to be done whole.
    pub(super) fn unbroken(batch: Option<u64>) -> Self {
        Self { batch, pause: &|| false, report: &|_| () }
    }
}

pub(super) struct Hand<'j, J: Job + ?Sized> {
    pub device: Device,
    pub worker: Box<dyn Worker<J> + 'j>,
    pacer: Pacer,
    pub appetite: Appetite,
    /// The seconds that its last collection took.
    pub overhead: f64,
    /// The items that the worker [keeps](Job::keeps_items).
    pub kept: Vec<Range<u64>>,
}

impl<'j, J: Job + ?Sized> Hand<'j, J> {
    pub(super) fn new(job: &'j J, device: &Device) -> Result<Self, J::Error> {
        let worker = job.worker(device)?;
        let (pacer, appetite) = (Pacer::new(worker.least_batch()), Appetite::new(worker.least_batch()));
        Ok(Self { device: device.clone(), worker, pacer, appetite, overhead: 0.0, kept: Vec::new() })
    }

    /// Runs items in batches, up to their end or a pause, and says where it has got.
    pub(super) fn run(
        &mut self,
        state: &J::State,
        items: Range<u64>,
        watch: Watch<'_>,
    ) -> Result<u64, J::Error> {
        let mut next = items.start;
        while next < items.end && (next == items.start || !(watch.pause)()) {
            self.device.check_interrupt()?;
            let size = watch.batch.unwrap_or(self.pacer.size()).min(items.end - next);
            let started = Instant::now();
            self.worker.run(state, next..next + size)?;
            self.pacer.observe(size, started.elapsed());
            next += size;
            (watch.report)(next);
        }
        Ok(next)
    }

    pub(super) fn collect(&mut self) -> Result<J::Partial, J::Error> {
        let started = Instant::now();
        let partial = self.worker.collect();
        self.overhead = started.elapsed().as_secs_f64();
        partial
    }
}
