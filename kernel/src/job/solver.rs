//! A kernel job under a solver's own name, with the solver's own result type.

use super::worker::KernelWorker;
use super::{Binding, KernelJob, State};
use crate::{Error, Tallies};
use astragal_gpu_runtime::{self as runtime, Device, Digest, Hasher, Job, JobShape, Worker};
use std::fmt::Display;
use std::ops::Range;

impl<'a> KernelJob<'a> {
    /// Makes this the job of a solver, whose output is what `interpret` makes of the tallies.
    ///
    /// Saved runs are then matched by the kernel's name, the seed, the declared tallies and `problem`, a digest
    /// of the problem as its user stated it. So they outlive changes to the kernel's code and arguments, as long
    /// as its tallies stay. `revision` is that of [`Job::revision`].
    #[doc(hidden)]
    pub fn into_solver<O, E: From<Error> + From<runtime::Error> + Display + Send + 'static>(
        self,
        revision: u64,
        problem: Digest,
        interpret: impl Fn(Tallies) -> Result<O, E> + Sync + 'a,
    ) -> impl Job<Output = O, Error = E> + 'a {
        Solver { job: self, revision, problem, interpret }
    }
}

struct Solver<'a, F> {
    job: KernelJob<'a>,
    revision: u64,
    problem: Digest,
    interpret: F,
}

impl<
    O,
    E: From<Error> + From<runtime::Error> + Display + Send + 'static,
    F: Fn(Tallies) -> Result<O, E> + Sync,
> Job for Solver<'_, F>
{
    type State = State;
    type Partial = Tallies;
    type Output = O;
    type Error = E;

    fn name(&self) -> &str {
        self.job.name()
    }

    fn revision(&self) -> u64 {
        self.revision
    }

    fn fingerprint(&self) -> Result<Digest, E> {
        let KernelJob { seed, round, items, .. } = &self.job;
        let mut hasher = Hasher::new();
        hasher.digest(self.problem).digest(Binding::new(&self.job)?.layout());
        Ok(hasher.integer(seed.value()).integer(round.unwrap_or(0)).integer(items.start).finish())
    }

    fn shape(&self) -> JobShape {
        self.job.shape()
    }

    fn start(&self) -> State {
        self.job.start()
    }

    fn round(&self, state: &State) -> Option<Range<u64>> {
        Job::round(&self.job, state)
    }

    fn worker(&self, device: &Device) -> Result<Box<dyn Worker<Self> + '_>, E> {
        Ok(Box::new(KernelWorker::new(&self.job, device)?))
    }

    fn merge(&self, earlier: &mut Tallies, later: Tallies) {
        self.job.merge(earlier, later);
    }

    fn step(&self, state: &mut State, result: Tallies) {
        self.job.step(state, result);
    }

    fn output(&self, state: State, unfinished: Tallies) -> Result<O, E> {
        (self.interpret)(self.job.output(state, unfinished)?)
    }
}
