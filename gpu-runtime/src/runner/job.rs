//! What a solver tells the runner.

use crate::{Control, Device, Digest, Error, Run};
use serde::Serialize;
use serde::de::DeserializeOwned;
use std::fmt::Display;
use std::ops::Range;

/// How the runner may divide a job, and where it may stop it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum JobShape {
    /// One round of independent samples, which can also be split into [`Shard`](crate::Shard)s. A stop after any sample gives
    /// the result of a job that ends there.
    OneRound {
        /// The items of one sample: at least 1.
        grain: u64,
    },
    /// Rounds whose items count on from one to the next. A stop ends the round after any item, and gives the result of a job
    /// that ends there.
    Passes,
    /// Rounds whose items can be divided. Only whole rounds count toward the result.
    Rounds,
    /// Rounds that take one device each. Further devices only stand by.
    Undivided,
    /// The job changes buffers on the first device, so no other can help or take over.
    InPlace,
}

impl JobShape {
    /// The items of a sample, for a job that has samples.
    pub(super) fn grain(self) -> Option<u64> {
        match self {
            Self::OneRound { grain } => Some(grain.max(1)),
            Self::Passes => Some(1),
            Self::Rounds | Self::Undivided | Self::InPlace => None,
        }
    }

    pub(super) fn is_divisible(self) -> bool {
        !matches!(self, Self::Undivided | Self::InPlace)
    }
}

/// A computation in rounds. A round maps items to partial results that merge exactly; then one
/// deterministic step updates the state.
///
/// The output must not depend on how a round's items are split, or on the devices that ran them.
pub trait Job: Sync {
    /// All that is carried from round to round, independent of any device.
    type State: Serialize + DeserializeOwned + Send + Sync + 'static;
    /// The result of some items of one round. The default value is that of no items.
    type Partial: Serialize + DeserializeOwned + Default + Send + 'static;
    /// What the caller gets.
    type Output;
    /// What can go wrong.
    type Error: From<Error> + Display + Send + 'static;

    /// Names the solver in saved state.
    fn name(&self) -> &str;

    /// Changes when the solver's bits do. Another revision can continue saved state, and
    /// [`Run::mixes_revisions`] then says so.
    fn revision(&self) -> u64;

    /// A digest of the problem and the seed, but not of the sample count, so that saved state can be
    /// told from another problem's and yet be extended.
    fn fingerprint(&self) -> Result<Digest, Self::Error>;

    /// How the job may be divided and stopped.
    fn shape(&self) -> JobShape {
        JobShape::Rounds
    }

    /// The state before the first round.
    fn start(&self) -> Self::State;

    /// The items of the next round, or `None` when the job is done. A range that ends before it starts
    /// marks a state that has gone further than this job wants.
    fn round(&self, state: &Self::State) -> Option<Range<u64>>;

    /// Whether workers keep what they make of the next round's items, for later rounds of this kind.
    ///
    /// Among several workers, each then gets all the items that it had before, in any order, and is collected once. So these
    /// partial results must merge in any order. Such a round is done whole or not at all, and is not counted.
    #[doc(hidden)]
    fn keeps_items(&self, state: &Self::State) -> bool {
        let _ = state;
        false
    }

    /// Compiles and uploads what the job needs on `device`.
    fn worker(&self, device: &Device) -> Result<Box<dyn Worker<Self> + '_>, Self::Error>;

    /// Adds the result of later items to that of earlier ones.
    fn merge(&self, earlier: &mut Self::Partial, later: Self::Partial);

    /// Ends a round, given the result of all its items.
    fn step(&self, state: &mut Self::State, result: Self::Partial);

    /// The answer so far. `unfinished` covers the first items of a round that was stopped, and is the
    /// default value between rounds.
    fn output(&self, state: Self::State, unfinished: Self::Partial) -> Result<Self::Output, Self::Error>;

    /// Runs the whole job. Use a [`Run`] for progress, cancelling and saved state.
    fn solve(&self, device: &Device) -> Result<Self::Output, Self::Error> {
        let mut run = Run::new(self);
        run.advance(device, &Control::new())?;
        run.into_output()
    }
}

/// A job's presence on one device. It gathers results there until the runner collects them.
pub trait Worker<J: Job + ?Sized>: Send {
    /// The fewest items that keep the device busy.
    fn least_batch(&self) -> u64 {
        1
    }

    /// Says, before any work, that other workers get some of the items.
    #[doc(hidden)]
    fn share(&mut self) {}

    /// Works on some items of the current round. Between two collections, each batch starts where the one before has ended.
    /// It may return with the last items still under way, so that one slow item does not idle the device in every batch.
    fn run(&mut self, state: &J::State, items: Range<u64>) -> Result<(), J::Error>;

    /// Finishes all items given since the last call, and hands over their result.
    fn collect(&mut self) -> Result<J::Partial, J::Error>;

    /// Runs up to `most` whole rounds, steps included, and says how many it ran.
    ///
    /// A job with many short rounds overrides this to keep them on the device. Once it is [flushed](Self::flush), the state
    /// must be as single rounds would leave it. The default runs none, and the runner then goes by batches, as it always does
    /// where workers share a job.
    fn run_rounds(&mut self, state: &mut J::State, most: u64) -> Result<u64, J::Error> {
        let _ = (state, most);
        Ok(0)
    }

    /// Brings back the part of the state that [`run_rounds`](Self::run_rounds) has left on the device.
    ///
    /// The runner calls it before anything but [`Job::round`] and this worker looks at the state. After an error it does
    /// not, so the state must always be one that a new worker can go on from.
    fn flush(&mut self, state: &mut J::State) -> Result<(), J::Error> {
        let _ = state;
        Ok(())
    }
}
