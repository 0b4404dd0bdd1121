//! The devices of one process.
//!
//! A device that is free takes the next slice of the items, runs it and hands over its result. Results merge in the
//! order of their items. A device that fails is dismissed, and the others then do its slice.

use super::device_worker::{BatchControl, DeviceWorker};
use super::erased::{AnyJob, Fallible, Fault, Partial, State};
use super::pacing::SliceSizer;
use super::{JobShape, Setback};
use crate::{Device, Error};
use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Instant;
use std::{panic, thread};

pub(super) struct Team<'j> {
    job: &'j dyn AnyJob,
    /// The devices that have a worker: at least one.
    pub members: Vec<DeviceWorker<'j>>,
    /// The devices that have no worker yet, the next one last.
    spare_devices: Vec<Device>,
    /// Whether the items are divided, here or among ranks.
    pub is_shared: bool,
    /// The failures that have not been reported yet.
    pub setbacks: Vec<Setback>,
}

/// The merged result of consecutive items, up to `end`.
pub(super) struct Completed {
    pub partial: Partial,
    pub end: u64,
}

/// The items that are still to be done, and the results of the others.
struct WorkQueue {
    /// The ranges that are not yet handed out, in falling order.
    open: Vec<Range<u64>>,
    handed_out: u64,
    /// The results, by their first items. Adjoining results are merged.
    done: BTreeMap<u64, Completed>,
    /// Each worker's items a second, or 0 while it is idle.
    rates: Vec<f64>,
}

impl WorkQueue {
    /// A worker's next slice, cut so that all workers end together.
    fn take(&mut self, member: usize, sizer: SliceSizer, batches: BatchControl<'_>) -> Option<Range<u64>> {
        self.rates[member] = 0.0;
        let left = self.open.iter().map(|items| (items.end - items.start) as f64).sum::<f64>();
        let (others, rate) = (self.rates.iter().sum::<f64>(), sizer.rate);
        let only_delays =
            rate > 0.0 && rate < others && (sizer.least as f64).min(left) / rate > left / others;
        if (only_delays && batches.batch.is_none()) || (self.handed_out > 0 && (batches.pause)()) {
            return None;
        }
        let fair = if others > 0.0 { (left * rate / (rate + others)).ceil() as u64 } else { u64::MAX };
        let items = self.open.pop()?;
        let size = batches.batch.unwrap_or(sizer.items.min(fair).max(sizer.least));
        let end = items.start + size.min(items.end - items.start);
        self.open.extend(Some(end..items.end).filter(|rest| !rest.is_empty()));
        (self.rates[member], self.handed_out) = (rate, self.handed_out.max(end));
        (batches.report)(self.handed_out);
        Some(items.start..end)
    }

    fn file(&mut self, start: u64, mut done: Completed, merge: impl Fn(&mut Partial, Partial)) {
        let append = |earlier: &mut Completed, later: Completed| {
            merge(&mut earlier.partial, later.partial);
            earlier.end = later.end;
        };
        if let Some(later) = self.done.remove(&done.end) {
            append(&mut done, later);
        }
        match self.done.values_mut().find(|earlier| earlier.end == start) {
            Some(earlier) => append(earlier, done),
            None => _ = self.done.insert(start, done),
        }
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The parts of `ranges` outside all `holes`.
pub(super) fn without<'h>(
    ranges: &[Range<u64>],
    holes: impl IntoIterator<Item = &'h Range<u64>>,
) -> Vec<Range<u64>> {
    holes.into_iter().fold(ranges.to_vec(), |ranges, hole| {
        let sides = |items: Range<u64>| {
            [items.start..items.end.min(hole.start), items.start.max(hole.end)..items.end]
        };
        ranges.into_iter().flat_map(sides).filter(|items| !items.is_empty()).collect()
    })
}

impl<'j> Team<'j> {
    pub(super) fn new(job: &'j dyn AnyJob, devices: &[Device], has_ranks: bool) -> Fallible<Self> {
        let shape = job.shape();
        let count = if shape == JobShape::InPlace { 1 } else { devices.len() };
        let spare_devices = Vec::from_iter(devices.iter().take(count).rev().cloned());
        if spare_devices.is_empty() {
            return Err(Error::Invalid("a run needs at least one device".into()).into());
        }
        let is_shared = shape.is_divisible() && (has_ranks || count > 1);
        let mut team = Self { job, members: Vec::new(), spare_devices, is_shared, setbacks: Vec::new() };
        team.start_workers()?;
        Ok(team)
    }

    /// Gives all devices a worker, or for a job that is not shared the first that takes one.
    fn start_workers(&mut self) -> Fallible<()> {
        while let Some(device) = self.spare_devices.pop_if(|_| self.is_shared || self.members.is_empty()) {
            match DeviceWorker::new(self.job, &device) {
                Ok(mut member) => {
                    if self.is_shared {
                        member.worker.share();
                    }
                    self.members.push(member);
                }
                Err(error) => self.record_failure(&device, error)?,
            }
        }
        Ok(())
    }

    /// A failure is an error only if no device is left. One that lies in the job itself meets them all in turn.
    fn record_failure(&mut self, device: &Device, error: Fault) -> Fallible<()> {
        if device.is_interrupted() || (self.members.is_empty() && self.spare_devices.is_empty()) {
            return Err(error);
        }
        self.setbacks.push(Setback::Device { device: device.to_string(), error: error.to_string() });
        Ok(())
    }

    pub(super) fn dismiss(&mut self, member: usize, error: Fault) -> Fallible<()> {
        let device = self.members.remove(member).device;
        self.record_failure(&device, error)?;
        self.start_workers()
    }

    /// Lets all workers do `work` at once, and gives the results of those that do not fail. A CPU works on this thread, so that
    /// it has the caller's pool.
    fn together<R: Send>(
        &mut self,
        work: impl Fn(usize, &mut DeviceWorker<'j>) -> Fallible<R> + Sync,
    ) -> Fallible<Vec<R>> {
        let (own, work) =
            (self.members.iter().position(|member| !member.device.is_gpu()).unwrap_or(0), &work);
        let outcomes = thread::scope(|scope| {
            let mut members = Vec::from_iter(self.members.iter_mut().enumerate());
            let (_, own_member) = members.remove(own);
            let threads = Vec::from_iter(
                members.into_iter().map(|(number, member)| scope.spawn(move || work(number, member))),
            );
            let own_outcome = work(own, own_member);
            let joined = threads
                .into_iter()
                .map(|thread| thread.join().unwrap_or_else(|cause| panic::resume_unwind(cause)));
            let mut outcomes = Vec::from_iter(joined);
            outcomes.insert(own, own_outcome);
            outcomes
        });
        let mut results = Vec::new();
        for outcome in outcomes {
            match outcome {
                Ok(result) => results.push(result),
                Err(error) => self.dismiss(results.len(), error)?,
            }
        }
        Ok(results)
    }

    /// Does items up to their end, a pause or the failure of a device.
    pub(super) fn work(
        &mut self,
        state: &State,
        items: Range<u64>,
        batches: BatchControl<'_>,
    ) -> Fallible<Completed> {
        while let [member] = &mut self.members[..] {
            match member
                .run(state, items.clone(), batches)
                .and_then(|end| Ok(Completed { partial: member.collect()?, end }))
            {
                Ok(done) => return Ok(done),
                Err(error) => self.dismiss(0, error)?,
            }
        }
        let (job, queue) = (self.job, self.queue(vec![items.clone()]));
        self.together(|number, member| {
            loop {
                let Some(slice) = lock(&queue).take(number, member.sizer, batches) else {
                    return Ok(());
                };
                let started = Instant::now();
                let partial = member
                    .run(state, slice.clone(), BatchControl::without_pauses(batches.batch))
                    .and_then(|_| member.collect());
                // No more slices are handed out, and results beyond this one are dropped.
                let partial = partial.inspect_err(|_| lock(&queue).open.clear())?;
                member.sizer.observe(
                    slice.end - slice.start,
                    started.elapsed().as_secs_f64(),
                    member.overhead,
                    0.0,
                );
                let done = Completed { partial, end: slice.end };
                lock(&queue).file(slice.start, done, |earlier, later| job.merge(earlier, later));
            }
        })?;
        let first = lock(&queue).done.remove(&items.start);
        Ok(first.unwrap_or(Completed { partial: None, end: items.start }))
    }

    fn queue(&self, mut open: Vec<Range<u64>>) -> Mutex<WorkQueue> {
        open.retain(|items| !items.is_empty());
        open.sort_by_key(|items| std::cmp::Reverse(items.start));
        let rates = self.members.iter().map(|member| member.sizer.rate).collect();
        Mutex::new(WorkQueue { open, handed_out: 0, done: BTreeMap::new(), rates })
    }

    /// Does items that the workers [keep](Job::keeps_items). After a pause there is no result.
    pub(super) fn work_keeping(
        &mut self,
        state: &State,
        items: &[Range<u64>],
        batches: BatchControl<'_>,
    ) -> Fallible<Option<Partial>> {
        loop {
            let (count, fresh) =
                (self.members.len(), without(items, self.members.iter().flat_map(|member| &member.kept)));
            let queue = self.queue(fresh);
            let partials = self.together(|number, member| {
                for kept in without(&member.kept, &without(&member.kept, items)) {
                    member.worker.run(state, kept)?;
                }
                loop {
                    let Some(slice) = lock(&queue).take(number, member.sizer, batches) else {
                        return member.collect();
                    };
                    let started = Instant::now();
                    member.run(state, slice.clone(), BatchControl::without_pauses(batches.batch))?;
                    member.sizer.observe(slice.end - slice.start, started.elapsed().as_secs_f64(), 0.0, 0.0);
                    match member.kept.last_mut().filter(|last| last.end == slice.start) {
                        Some(last) => last.end = slice.end,
                        None => member.kept.push(slice),
                    }
                }
            })?;
            if partials.len() == count && lock(&queue).open.is_empty() {
                let mut total = None;
                partials.into_iter().for_each(|partial| self.job.merge(&mut total, partial));
                return Ok(Some(total));
            } else if (batches.pause)() {
                return Ok(None);
            }
        }
    }
}
