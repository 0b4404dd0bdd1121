//! A job under way.

use super::checkpoint::{name_file, refusal};
use super::drive::{self, AnyRun, Place};
use super::erased::{Fallible, Fault, Partial, typed_partial};
use super::shard::describe;
use super::{Checkpoint, Control, Job, Setback, Shard, snapshot};
use crate::{Device, Digest, Error};
use serde::{Deserialize, Serialize};
use std::ops::Range;
use std::time::{Duration, Instant};
use std::{fmt, mem, slice};

/// Why [`Run::advance`] returned.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Status {
    /// The job, or the run's shard of it, is done.
    Finished,
    /// The caller's flag was set. The run holds a contiguous prefix of the items, and can go on.
    Cancelled,
    /// A limit of time or work was reached. [`Control::stop_at`] with this number gives the same result.
    Stopped(u64),
    /// The result was [good enough](Run::until) after so many samples.
    Accepted(u64),
}

type StopRule<'j, O> = Box<dyn Fn(&O, u64) -> bool + Send + Sync + 'j>;

/// A job and how far it has got. It belongs to no device: each [`advance`](Run::advance) may use others.
pub struct Run<'j, J: Job + ?Sized> {
    pub(super) job: &'j J,
    pub(super) position: Position<J>,
    pub(super) seconds: f64,
    /// The checkpoint to save to, and the job's fingerprint.
    pub(super) checkpoint: Option<(&'j mut Checkpoint, Digest)>,
    pub(super) stop_rule: Option<StopRule<'j, J::Output>>,
}

/// The saved part of a run. Its fields are a stored format.
#[derive(Serialize, Deserialize)]
#[serde(bound = "")]
pub(super) struct Position<J: Job + ?Sized> {
    /// The revision that did all the work so far; `None` if there were several.
    pub revision: Option<u64>,
    /// The run's shard, and the items of all shards.
    pub shard: Option<(Shard, Range<u64>)>,
    pub rounds: u64,
    pub state: J::State,
    /// How many items of the current round `partial` covers.
    pub items: u64,
    pub partial: J::Partial,
}

impl<'j, J: Job + ?Sized> Run<'j, J> {
    /// A run at the job's start.
    pub fn new(job: &'j J) -> Self {
        let (revision, partial) = (Some(job.revision()), J::Partial::default());
        let position = Position { revision, shard: None, rounds: 0, state: job.start(), items: 0, partial };
        Self { job, position, seconds: 0.0, checkpoint: None, stop_rule: None }
    }

    /// Continues from [`Run::to_bytes`]. Damaged bytes, and those of another solver, problem or seed, are refused.
    pub fn from_bytes(job: &'j J, bytes: &[u8]) -> Result<Self, J::Error> {
        let position = Self::decode(job, job.fingerprint()?, bytes)?;
        Ok(Self { job, position, seconds: 0.0, checkpoint: None, stop_rule: None })
    }

    fn decode(job: &J, fingerprint: Digest, bytes: &[u8]) -> Result<Position<J>, Error> {
        let mut position: Position<J> = snapshot::decode(job.name(), fingerprint, bytes)?;
        position.revision = position.revision.filter(|&saved| saved == job.revision());
        if let Some(round) = job.round(&position.state) {
            let (reached, end) = (round.start.saturating_add(position.items), round.end);
            if reached > end {
                return Err(Error::Snapshot(match job.shape().grain() {
                    None if round.start > round.end => {
                        format!(
                            "the saved run has done {} rounds, which is more than this job wants",
                            position.rounds
                        )
                    }
                    _ => format!("the saved run has reached item {reached}, and this job ends at {end}"),
                }));
            }
        }
        Ok(position)
    }

    /// The run as bytes that mean the same on every machine.
    pub fn to_bytes(&self) -> Result<Vec<u8>, J::Error> {
        Ok(snapshot::encode(self.job.name(), self.job.fingerprint()?, &self.position)?)
    }

    /// Goes on from the run of this job that the file holds, if any, and saves there at intervals, when the run
    /// is stopped, and when the file is closed. A finished run goes on if the job now has more samples.
    ///
    /// One file can serve several jobs in turn. It is refused and left as it is if it holds runs, but none of the first job.
    pub fn with_checkpoint(mut self, checkpoint: &'j mut Checkpoint) -> Result<Self, J::Error> {
        let (fingerprint, path) = (self.job.fingerprint()?, checkpoint.path().to_owned());
        if let Some(bytes) = checkpoint.claim(self.job.name(), fingerprint)? {
            let saved =
                Self::decode(self.job, fingerprint, bytes).map_err(|error| name_file(&path, error))?;
            if saved.shard != self.position.shard {
                let [theirs, ours] = [&saved.shard, &self.position.shard].map(describe);
                return Err(refusal(&path, format!("it holds {theirs}, and this is {ours}")).into());
            }
            self.position = saved;
        }
        Ok(Self { checkpoint: Some((checkpoint, fingerprint)), ..self })
    }

    /// Ends a job [with samples](crate::JobShape) once its output from so many samples is good enough, such as in its standard error.
    ///
    /// It is asked after 32,768 samples, and from then on at 4, 5, 6 and 7 times each power of two, so the run ends at the same
    /// sample on all devices, interrupted or not.
    #[must_use]
    pub fn until(self, is_enough: impl Fn(&J::Output, u64) -> bool + Send + Sync + 'j) -> Self {
        Self { stop_rule: Some(Box::new(is_enough)), ..self }
    }

    /// Works on `device` until the job is done or `control` stops it.
    ///
    /// After an error the run holds what it had at some earlier moment, and can go on from there.
    pub fn advance(&mut self, device: &Device, control: &Control<'_>) -> Result<Status, J::Error> {
        self.advance_on(slice::from_ref(device), control)
    }

    /// [`advance`](Self::advance) on several devices. Work goes to whichever is free, and the result is that of one device.
    /// If one fails, the others take over its items, and that is a [`Setback`]. It is an error only if all do.
    pub fn advance_on(&mut self, devices: &[Device], control: &Control<'_>) -> Result<Status, J::Error> {
        drive::advance(&{ self.job }, self, devices, control).map_err(Fault::typed)
    }

    /// Whether it has done any work, in this process or before it was saved.
    pub fn has_begun(&self) -> bool {
        self.position.rounds > 0 || self.position.items > 0
    }

    /// Whether saved state came from another revision of the solver, so that the result's digest will
    /// differ from that of an unbroken run.
    pub fn mixes_revisions(&self) -> bool {
        self.position.revision.is_none()
    }

    /// Seconds that this value has spent solving and saving, without compiling and uploading.
    pub fn seconds(&self) -> f64 {
        self.seconds
    }

    /// The answer, or the answer so far if the run was stopped.
    pub fn into_output(self) -> Result<J::Output, J::Error> {
        match self.position.shard {
            None => self.job.output(self.position.state, self.position.partial),
            Some((shard, _)) => {
                Err(Error::Invalid(format!("shard {shard} has no output until all are merged")).into())
            }
        }
    }
}

impl<J: Job + ?Sized> AnyRun for Run<'_, J> {
    fn position(&mut self) -> Place<'_> {
        let Position { shard, rounds, items, state, .. } = &mut self.position;
        Place { shard: shard.as_ref().map(|shard| shard.0), rounds, items, state }
    }

    fn round(&self) -> Option<Range<u64>> {
        match &self.position.shard {
            None => self.job.round(&self.position.state),
            Some((shard, all)) => Some(shard.of(all)).filter(|own| own.start + self.position.items < own.end),
        }
    }

    fn has_begun(&self) -> bool {
        self.has_begun()
    }

    fn add(&mut self, partial: Partial, replaces: bool) {
        if replaces {
            self.position.partial = J::Partial::default();
        }
        self.job.merge(&mut self.position.partial, typed_partial::<J>(partial));
    }

    fn end_round(&mut self, device: &Device) {
        let (job, position) = (self.job, &mut self.position);
        let end: &mut (dyn FnMut() + Send) = &mut || position.end_round(job);
        device.install(end);
    }

    fn has_stop_rule(&self) -> bool {
        self.stop_rule.is_some()
    }

    fn is_enough(&self, samples: u64) -> Fallible<bool> {
        let Some(stop_rule) = &self.stop_rule else { return Ok(false) };
        let Position::<J> { state, partial, .. } = snapshot::unpack(&AnyRun::pack(self)?)?;
        Ok(stop_rule(&self.job.output(state, partial).map_err(Fault::of)?, samples))
    }

    fn next_save(&self) -> Option<Instant> {
        self.checkpoint.as_ref()?.0.next_save()
    }

    fn save(&mut self, control: &Control<'_>, now: bool) {
        let Some((checkpoint, fingerprint)) = &mut self.checkpoint else { return };
        let (name, position) = (self.job.name(), &self.position);
        if let Err(error) =
            checkpoint.save(name, *fingerprint, now, &|| snapshot::encode(name, *fingerprint, position))
        {
            control.report_setback(Setback::Checkpoint(error.to_string()));
        }
    }

    fn pack(&self) -> Result<Vec<u8>, Error> {
        snapshot::pack(&self.position)
    }

    fn unpack(&mut self, position: &[u8]) -> Result<(), Error> {
        snapshot::unpack(position).map(|position| self.position = position)
    }

    fn add_time(&mut self, time: Duration) {
        self.seconds += time.as_secs_f64();
    }
}

impl<J: Job + ?Sized> Position<J> {
    pub(super) fn end_round(&mut self, job: &J) {
        self.rounds += u64::from(!job.keeps_items(&self.state));
        job.step(&mut self.state, mem::take(&mut self.partial));
        self.items = 0;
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
