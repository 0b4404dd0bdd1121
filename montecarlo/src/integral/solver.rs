//! The job, which runs passes until the goal is reached.

use super::passes::{State, next_look};
use super::{Goal, IntegralProblem, IntegralResult, Method, sampling};
use crate::{Error, Result};
use astragal_gpu_runtime::{Control, Device, Digest, Estimate, Hasher, Job, JobShape, Run, Seed, Worker};
use astragal_kernel::{KernelJob, Tallies};
use std::mem;
use std::ops::Range;

pub(super) struct IntegralJob {
    pub problem: IntegralProblem,
    pub seed: Seed,
    pub goal: Goal,
}

impl IntegralJob {
    fn is_vegas(&self) -> bool {
        self.problem.method == Method::Vegas
    }

    fn has_passes(&self) -> bool {
        self.is_vegas() || self.goal.wants_error()
    }

    /// Multiplies by the volume, which by itself may be out of range.
    fn times_volume(&self, mean: f64) -> f64 {
        let (fraction, exponent) = self.problem.axes.iter().fold((1.0, 0), |(fraction, exponent), axis| {
            let (factor, more) = libm::frexp(axis.factor());
            (fraction * factor, exponent + more)
        });
        let (fraction, more) = libm::frexp(fraction);
        libm::scalbn(mean * fraction, exponent + more) + 0.0
    }

    fn integral(&self, state: &State) -> Estimate {
        let Estimate { value, error } = state.mean();
        Estimate {
            value: self.times_volume(value),
            error: self.times_volume(libm::hypot(error, state.unresolved)).abs(),
        }
    }

    fn kernel_job(&self, state: &State, samples: Range<u64>) -> Result<KernelJob<'static>> {
        let (start, training) = (state.pass_start(), self.is_vegas().then(|| state.training()));
        Ok(self
            .problem
            .samples(self.seed, samples.start - start..samples.end - start, training)?
            .round(state.pass()))
    }
}

impl Job for IntegralJob {
    type State = State;
    type Partial = Tallies;
    type Output = IntegralResult;
    type Error = Error;

    fn name(&self) -> &str {
        "integral"
    }

    fn revision(&self) -> u64 {
        self.problem.revision
    }

    fn fingerprint(&self) -> Result<Digest> {
        Ok(Hasher::new().digest(self.problem.fingerprint()?).integer(self.seed.value()).finish())
    }

    fn shape(&self) -> JobShape {
        if self.has_passes() { JobShape::Passes } else { JobShape::OneRound { grain: 1 } }
    }

    fn start(&self) -> State {
        State::new(if self.is_vegas() { self.problem.axes.len() } else { 0 })
    }

    fn round(&self, state: &State) -> Option<Range<u64>> {
        let samples = state.samples();
        let accepted = state
            .history
            .last()
            .is_some_and(|&(looked, integral)| looked == samples && self.goal.accepts(samples, integral));
        let look = if self.has_passes() { next_look(self.problem.method, samples) } else { u64::MAX };
        (!accepted && samples != self.goal.samples).then(|| samples..look.min(self.goal.samples))
    }

    fn worker(&self, device: &Device) -> Result<Box<dyn Worker<Self> + '_>> {
        // This compiles the kernel, outside the time of the solve.
        self.kernel_job(&self.start(), 0..1)?.worker(device)?;
        Ok(Box::new(Sampler { job: self, device: device.clone(), tallies: Tallies::default() }))
    }

    fn merge(&self, earlier: &mut Tallies, later: Tallies) {
        earlier.merge(later);
    }

    fn step(&self, state: &mut State, result: Tallies) {
        state.current.merge(result);
        let samples = state.samples();
        if next_look(self.problem.method, samples - 1) == samples {
            if self.is_vegas() {
                state.end_pass();
            }
            state.history.push((samples, self.integral(state)));
        }
    }

    fn output(&self, mut state: State, unfinished: Tallies) -> Result<IntegralResult> {
        state.current.merge(unfinished);
        let (samples, integral) = (state.samples(), self.integral(&state));
        if integral.value.is_infinite() {
            return Err(Error::Invalid("the integral is too large for f64".into()));
        }
        let unresolved = self.times_volume(state.unresolved).abs();
        let (disagreement, mut history) = (state.disagreement(), state.history);
        history.retain(|look| look.0 < samples);
        history.push((samples, integral));
        let reached_goal = if self.goal.wants_error() {
            self.goal.accepts(samples, integral)
        } else {
            samples == self.goal.samples
        };
        Ok(IntegralResult { integral, samples, reached_goal, disagreement, unresolved, history })
    }
}

struct Sampler<'j> {
    job: &'j IntegralJob,
    device: Device,
    tallies: Tallies,
}

impl Worker<IntegralJob> for Sampler<'_> {
    fn least_batch(&self) -> u64 {
        if self.device.is_gpu() { 1 << 22 } else { 1 << 16 }
    }

    fn run(&mut self, state: &State, samples: Range<u64>) -> Result<()> {
        let job = self.job.kernel_job(state, samples)?;
        let mut run = Run::new(&job);
        run.advance(&self.device, &Control::new().batch_size(u64::MAX))
            .map_err(|error| sampling::explain(&job, error))?;
        self.tallies.merge(run.into_output()?);
        Ok(())
    }

    fn collect(&mut self) -> Result<Tallies> {
        Ok(mem::take(&mut self.tallies))
    }
}
