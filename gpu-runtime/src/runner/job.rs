//! What a solver tells the runner.

use crate::{Control, Device, Digest, Error, Run};
use serde::Serialize;
use serde::de::DeserializeOwned;
use std::ops::Range;

/// A computation in rounds. A round maps items to partial results that merge exactly; then one
/// deterministic step updates the state.
///
/// The output must not depend on how a round's items are split, or on the devices that ran them.
pub trait Job: Sync {
    /// All that is carried from round to round, independent of any device.
    type State: Serialize + DeserializeOwned + Send;
    /// The result of some items of one round. The default value is that of no items.
    type Partial: Serialize + DeserializeOwned + Default + Send;
    /// What the caller gets.
    type Output;
    /// What can go wrong.
    type Error: From<Error>;

    /// Names the solver in saved state.
    fn name(&self) -> &str;

    /// Changes when the solver's bits do. Another revision can continue saved state, and
    /// [`Run::mixes_revisions`] then says so.
    fn revision(&self) -> u64;

    /// A digest of the problem and the seed, but not of the sample count, so that saved state can be
    /// told from another problem's and yet be extended.
    fn fingerprint(&self) -> Result<Digest, Self::Error>;

    /// The state before the first round.
    fn start(&self) -> Self::State;

    /// The items of the next round, or `None` when the job is done. A range that ends before it starts
    /// marks a state that has gone further than this job wants.
    fn round(&self, state: &Self::State) -> Option<Range<u64>>;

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

    /// Works on some items of the current round. Batches come in ascending order. It may return with the
    /// last items still under way, so that one slow item does not idle the device in every batch.
    fn run(&mut self, state: &J::State, items: Range<u64>) -> Result<(), J::Error>;

    /// Finishes all items given since the last call, and hands over their result.
    fn collect(&mut self) -> Result<J::Partial, J::Error>;

    /// Runs up to `most` whole rounds, steps included, and says how many it ran.
    ///
    /// A job with many short rounds overrides this to keep them on the device. Once it is
    /// [flushed](Self::flush), the state must be as single rounds would leave it. The default runs none, and the runner then goes by batches.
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
