//! The devices of one process.
//!
//! Whichever is free takes the next *portion* of the items, runs it and hands over its result. Results merge in the order of
//! their items. A device that fails is dismissed, and the others do its portion in the next stretch.

use super::hand::{Hand, Watch};
use super::pacing::Appetite;
use super::{Job, JobShape, Setback};
use crate::{Device, Error};
use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Instant;
use std::{panic, thread};

pub(super) struct Team<'j, J: Job + ?Sized> {
    job: &'j J,
    /// At least one.
    pub hands: Vec<Hand<'j, J>>,
    /// The devices that have no worker yet, the next one last.
    standing_by: Vec<Device>,
    /// Whether the items are divided, here or among ranks.
    pub is_shared: bool,
    /// The failures that have not been reported yet.
    pub setbacks: Vec<Setback>,
}

/// The first items of a stretch.
pub(super) struct Done<P> {
    pub partial: P,
    pub end: u64,
}

/// The items of a stretch that are still to be done, and the results of the others.
struct Board<P> {
    /// In falling order.
    open: Vec<Range<u64>>,
    handed_out: u64,
    /// By their first items. Those that adjoin are merged.
    done: BTreeMap<u64, Done<P>>,
    /// Of the hands that are at work.
    rates: Vec<f64>,
}

impl<P> Board<P> {
    /// A hand's next portion, cut so that all hands end together.
    fn take(&mut self, hand: usize, appetite: Appetite, watch: Watch<'_>) -> Option<Range<u64>> {
        self.rates[hand] = 0.0;
        let left = self.open.iter().map(|items| (items.end - items.start) as f64).sum::<f64>();
        let (others, rate) = (self.rates.iter().sum::<f64>(), appetite.rate);
        let only_delays =
            rate > 0.0 && rate < others && (appetite.least as f64).min(left) / rate > left / others;
        if (only_delays && watch.batch.is_none()) || (self.handed_out > 0 && (watch.pause)()) {
            return None;
        }
        let fair = if others > 0.0 { (left * rate / (rate + others)).ceil() as u64 } else { u64::MAX };
        let items = self.open.pop()?;
        let size = watch.batch.unwrap_or(appetite.items.min(fair).max(appetite.least));
        let end = items.start + size.min(items.end - items.start);
        self.open.extend(Some(end..items.end).filter(|rest| !rest.is_empty()));
        (self.rates[hand], self.handed_out) = (rate, self.handed_out.max(end));
        (watch.report)(self.handed_out);
        Some(items.start..end)
    }

    fn file(&mut self, start: u64, mut done: Done<P>, merge: impl Fn(&mut P, P)) {
        let append = |earlier: &mut Done<P>, later: Done<P>| {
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

impl<'j, J: Job + ?Sized> Team<'j, J> {
    pub(super) fn new(job: &'j J, devices: &[Device], has_ranks: bool) -> Result<Self, J::Error> {
        let shape = job.shape();
        let count = if shape == JobShape::InPlace { 1 } else { devices.len() };
        let standing_by = Vec::from_iter(devices.iter().take(count).rev().cloned());
        if standing_by.is_empty() {
            return Err(Error::Invalid("a run needs at least one device".into()).into());
        }
        let is_shared = shape.is_divisible() && (has_ranks || count > 1);
        let mut team = Self { job, hands: Vec::new(), standing_by, is_shared, setbacks: Vec::new() };
        team.recruit()?;
        Ok(team)
    }

    /// Gives all devices a worker, or for a job that is not shared the first that takes one.
    fn recruit(&mut self) -> Result<(), J::Error> {
        while let Some(device) = self.standing_by.pop_if(|_| self.is_shared || self.hands.is_empty()) {
            match Hand::new(self.job, &device) {
                Ok(mut hand) => {
                    if self.is_shared {
                        hand.worker.share();
                    }
                    self.hands.push(hand);
                }
                Err(error) => self.survive(&device, error)?,
            }
        }
        Ok(())
    }

    /// A failure is an error only if no device is left. One that lies in the job itself meets them all in turn.
    fn survive(&mut self, device: &Device, error: J::Error) -> Result<(), J::Error> {
        if device.is_interrupted() || (self.hands.is_empty() && self.standing_by.is_empty()) {
            return Err(error);
        }
        self.setbacks.push(Setback::Device { device: device.to_string(), error: error.to_string() });
        Ok(())
    }

    pub(super) fn dismiss(&mut self, hand: usize, error: J::Error) -> Result<(), J::Error> {
        let device = self.hands.remove(hand).device;
        self.survive(&device, error)?;
        self.recruit()
    }

    /// Lets all hands do `work` at once, and gives the results of those that do not fail. A CPU works on this thread, so that
    /// it has the caller's pool.
    fn together<R: Send>(
        &mut self,
        work: impl Fn(usize, &mut Hand<'j, J>) -> Result<R, J::Error> + Sync,
    ) -> Result<Vec<R>, J::Error> {
        let (own, work) = (self.hands.iter().position(|hand| !hand.device.is_gpu()).unwrap_or(0), &work);
        let outcomes = thread::scope(|scope| {
            let mut hands = Vec::from_iter(self.hands.iter_mut().enumerate());
            let (_, own_hand) = hands.remove(own);
            let threads = Vec::from_iter(
                hands.into_iter().map(|(number, hand)| scope.spawn(move || work(number, hand))),
            );
            let own_outcome = work(own, own_hand);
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
        state: &J::State,
        items: Range<u64>,
        watch: Watch<'_>,
    ) -> Result<Done<J::Partial>, J::Error> {
        while let [hand] = &mut self.hands[..] {
            match hand
                .run(state, items.clone(), watch)
                .and_then(|end| Ok(Done { partial: hand.collect()?, end }))
            {
                Ok(done) => return Ok(done),
                Err(error) => self.dismiss(0, error)?,
            }
        }
        let (job, board) = (self.job, self.board(vec![items.clone()]));
        self.together(|number, hand| {
            loop {
                let Some(portion) = lock(&board).take(number, hand.appetite, watch) else { return Ok(()) };
                let started = Instant::now();
                let partial = hand
                    .run(state, portion.clone(), Watch::unbroken(watch.batch))
                    .and_then(|_| hand.collect());
                // The stretch ends here, and what others have done beyond is given up.
                let partial = partial.inspect_err(|_| lock(&board).open.clear())?;
                hand.appetite.observe(
                    portion.end - portion.start,
                    started.elapsed().as_secs_f64(),
                    hand.overhead,
                    0.0,
                );
                let done = Done { partial, end: portion.end };
                lock(&board).file(portion.start, done, |earlier, later| job.merge(earlier, later));
            }
        })?;
        let first = lock(&board).done.remove(&items.start);
        Ok(first.unwrap_or(Done { partial: J::Partial::default(), end: items.start }))
    }

    fn board(&self, mut open: Vec<Range<u64>>) -> Mutex<Board<J::Partial>> {
        open.retain(|items| !items.is_empty());
        open.sort_by_key(|items| std::cmp::Reverse(items.start));
        let rates = self.hands.iter().map(|hand| hand.appetite.rate).collect();
        Mutex::new(Board { open, handed_out: 0, done: BTreeMap::new(), rates })
    }

    /// Does items that the workers [keep](Job::keeps_items). After a pause there is no result.
    pub(super) fn work_keeping(
        &mut self,
        state: &J::State,
        items: &[Range<u64>],
        watch: Watch<'_>,
    ) -> Result<Option<J::Partial>, J::Error> {
        loop {
            let (count, fresh) =
                (self.hands.len(), without(items, self.hands.iter().flat_map(|hand| &hand.kept)));
            let board = self.board(fresh);
            let partials = self.together(|number, hand| {
                for kept in without(&hand.kept, &without(&hand.kept, items)) {
                    hand.worker.run(state, kept)?;
                }
                loop {
                    let Some(portion) = lock(&board).take(number, hand.appetite, watch) else {
                        return hand.collect();
                    };
                    let started = Instant::now();
                    hand.run(state, portion.clone(), Watch::unbroken(watch.batch))?;
                    hand.appetite.observe(
                        portion.end - portion.start,
                        started.elapsed().as_secs_f64(),
                        0.0,
                        0.0,
                    );
                    match hand.kept.last_mut().filter(|last| last.end == portion.start) {
                        Some(last) => last.end = portion.end,
                        None => hand.kept.push(portion),
                    }
                }
            })?;
            if partials.len() == count && lock(&board).open.is_empty() {
                let mut total = J::Partial::default();
                partials.into_iter().for_each(|partial| self.job.merge(&mut total, partial));
                return Ok(Some(total));
            } else if (watch.pause)() {
                return Ok(None);
            }
        }
    }
}
