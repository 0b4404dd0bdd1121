//! A job under way.

use super::pacing::Pacer;
use super::{Control, Job, Progress, Worker, snapshot};
use crate::{Device, Error};
use serde::{Deserialize, Serialize};
use std::ops::Range;
use std::time::Instant;
use std::{fmt, mem};

/// Why [`Run::advance`] returned.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Status {
    /// The job is done.
    Finished,
    /// The caller's flag was set. The run holds a contiguous prefix of the items, and can go on.
    Cancelled,
}

/// A job and how far it has got. It belongs to no device: each [`advance`](Run::advance) may use another.
pub struct Run<'j, J: Job + ?Sized> {
    job: &'j J,
    position: Position<J::State, J::Partial>,
    seconds: f64,
}

/// The saved part of a run. Its fields are a stored format.
#[derive(Serialize, Deserialize)]
struct Position<State, Partial> {
    /// The revision that did all the work so far; `None` if there were several.
    revision: Option<u64>,
    rounds: u64,
    state: State,
    /// How many items of the current round `partial` covers.
    items: u64,
    partial: Partial,
}

impl<'j, J: Job + ?Sized> Run<'j, J> {
    /// A run at the job's start.
    pub fn new(job: &'j J) -> Self {
        let revision = Some(job.revision());
        let position =
            Position { revision, rounds: 0, state: job.start(), items: 0, partial: J::Partial::default() };
        Self { job, position, seconds: 0.0 }
    }

    /// Continues from [`Run::to_bytes`]. Damaged bytes, and those of another solver, problem or seed,
    /// are refused.
    pub fn from_bytes(job: &'j J, bytes: &[u8]) -> Result<Self, J::Error> {
        let mut position: Position<_, _> = snapshot::decode(job.name(), job.fingerprint()?, bytes)?;
        position.revision = position.revision.filter(|&saved| saved == job.revision());
        if let Some(round) = job.round(&position.state) {
            let (reached, end) = (round.start.saturating_add(position.items), round.end);
            if reached > end {
                return Err(Error::Snapshot(format!(
                    "the saved run has reached item {reached}, and this job ends at {end}"
                ))
                .into());
            }
        }
        Ok(Self { job, position, seconds: 0.0 })
    }

    /// The run as bytes that mean the same on every machine.
    pub fn to_bytes(&self) -> Result<Vec<u8>, J::Error> {
        Ok(snapshot::encode(self.job.name(), self.job.fingerprint()?, &self.position)?)
    }

    /// Works on `device` until the job is done or `control` cancels it.
    ///
    /// After an error the run holds what it had when the failed round, or this call, began.
    pub fn advance(&mut self, device: &Device, control: &Control<'_>) -> Result<Status, J::Error> {
        if self.job.round(&self.position.state).is_none() {
            return Ok(Status::Finished);
        }
        let mut worker = self.job.worker(device)?;
        let started = Instant::now();
        let status = self.drive(worker.as_mut(), device, control);
        let status = status.and_then(|status| worker.flush(&mut self.position.state).map(|()| status));
        self.seconds += started.elapsed().as_secs_f64();
        status
    }

    fn drive(
        &mut self,
        worker: &mut dyn Worker<J>,
        device: &Device,
        control: &Control<'_>,
    ) -> Result<Status, J::Error> {
        let (mut round_pacer, mut item_pacer) = (Pacer::new(1), Pacer::new(worker.least_batch()));
        while let Some(round) = self.job.round(&self.position.state) {
            if control.is_cancelled() {
                return Ok(Status::Cancelled);
            }
            if self.position.items == 0 {
                let started = Instant::now();
                let rounds = worker.run_rounds(&mut self.position.state, round_pacer.size())?;
                if rounds > 0 {
                    round_pacer.observe(rounds, started.elapsed());
                    self.position.rounds += rounds;
                    control.report(Progress {
                        rounds: self.position.rounds,
                        next_item: round.end,
                        end_item: round.end,
                    });
                    continue;
                }
            }
            worker.flush(&mut self.position.state)?;
            self.run_batches(worker, device, round, &mut item_pacer, control)?;
        }
        Ok(Status::Finished)
    }

    /// Runs what is left of a round, or as much of it as comes before a cancellation.
    fn run_batches(
        &mut self,
        worker: &mut dyn Worker<J>,
        device: &Device,
        round: Range<u64>,
        pacer: &mut Pacer,
        control: &Control<'_>,
    ) -> Result<(), J::Error> {
        if round.start > round.end {
            return Err(Error::Invalid(format!("the range of items {round:?} ends before it starts")).into());
        }
        let position = &mut self.position;
        let mut next = round.start + position.items;
        while next < round.end && !control.is_cancelled() {
            let size = control.batch.unwrap_or(pacer.size()).min(round.end - next);
            let started = Instant::now();
            worker.run(&position.state, next..next + size)?;
            pacer.observe(size, started.elapsed());
            next += size;
            control.report(Progress { rounds: position.rounds, next_item: next, end_item: round.end });
        }
        self.job.merge(&mut position.partial, worker.collect()?);
        position.items = next - round.start;
        if next >= round.end {
            device.install(|| self.job.step(&mut position.state, mem::take(&mut position.partial)));
            position.items = 0;
            position.rounds += 1;
        }
        Ok(())
    }

    /// Whether saved state came from another revision of the solver, so that the result's digest will
    /// differ from that of an unbroken run.
    pub fn mixes_revisions(&self) -> bool {
        self.position.revision.is_none()
    }

    /// Seconds that this value has spent solving, without compiling and uploading.
    pub fn seconds(&self) -> f64 {
        self.seconds
    }

    /// The answer, or the answer so far if the run was cancelled.
    pub fn into_output(self) -> Result<J::Output, J::Error> {
        self.job.output(self.position.state, self.position.partial)
    }
}

impl<J: Job + ?Sized> fmt::Debug for Run<'_, J> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Position { rounds, items, .. } = self.position;
        f.debug_struct("Run")
            .field("job", &self.job.name())
            .field("rounds", &rounds)
            .field("items", &items)
            .finish()
    }
}
