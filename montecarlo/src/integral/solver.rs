//! The job: passes of samples, and their combination.
//!
//! Plain and Sobol sampling are one endless pass. VEGAS has passes of growing size, each with a new grid and new
//! scramblings. None of that depends on the goal, so a saved run can be extended.

use super::grid::{BINS, Grid};
use super::sampling::{self, Lessons, Training};
use super::{Goal, IntegralProblem, Method};
use crate::{Error, Result};
use astragal_gpu_runtime::{Control, Device, Digest, Estimate, Hasher, Job, Run, Seed, Worker};
use astragal_kernel::{KernelJob, Tallies};
use serde::{Deserialize, Serialize};
use std::mem;
use std::ops::Range;

const FIRST_PASS: u64 = 1024;

/// An integral, and the work that it took.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct IntegralResult {
    /// The integral and its standard error.
    pub integral: Estimate,
    /// The evaluations of the integrand, with those that only trained VEGAS.
    pub samples: u64,
    /// Whether the wanted error was reached or, if there was none, all samples were taken.
    pub reached_goal: bool,
    /// For VEGAS, the chi-square of its passes, per degree of freedom. It should be near 1. Far above
    /// that, the grid has not settled, and the error is too small.
    pub disagreement: Option<f64>,
    /// For VEGAS, the part of the error that allows for what lies nearer to a limit, or to infinity, than the precision
    /// can tell. More samples do not reduce it. If it is large, the integral may diverge.
    pub unresolved: f64,
    /// The samples and the integral after each pass of VEGAS or look at the error, and at the end.
    pub history: Vec<(u64, Estimate)>,
}

impl IntegralResult {
    /// A hash of the integral, its error and the number of samples.
    pub fn digest(&self) -> Digest {
        Hasher::new().float(self.integral.value).float(self.integral.error).integer(self.samples).finish()
    }
}

pub(super) struct IntegralJob {
    pub problem: IntegralProblem,
    pub seed: Seed,
    pub goal: Goal,
}

/// Saved runs store it.
#[derive(Serialize, Deserialize)]
pub(super) struct State {
    /// The samples and the mean of each finished pass.
    passes: Vec<(u64, Estimate)>,
    current: Tallies,
    grid: Grid,
    /// The mean magnitude of the last pass's samples; 0 while there has been none.
    scale: f64,
    /// Below 1 while a few samples outweigh all others. The grid then learns a flatter integrand, which more samples
    /// have a say in.
    power: f64,
    /// Whether the last pass has found so little that all samples of this one should train.
    scarce: bool,
    /// An allowance for the part of the mean that lies too near a limit to be sampled.
    unresolved: f64,
    history: Vec<(u64, Estimate)>,
}

impl State {
    fn pass_start(&self) -> u64 {
        self.passes.iter().map(|pass| pass.0).sum()
    }

    fn samples(&self) -> u64 {
        self.pass_start() + self.current.items()
    }

    /// The samples of this pass that train the grid. Beyond some number, more only cost time.
    fn trained(&self) -> u64 {
        let size = next_look(Method::Vegas, self.pass_start()) - self.pass_start();
        if self.scarce { size } else { size.min((size / 8).max(1 << 14)) }
    }

    fn end_pass(&mut self) {
        let trained = self.trained();
        let tallies = mem::take(&mut self.current);
        self.passes.push((tallies.items(), sampling::mean(&tallies)));
        let Some(Lessons { magnitude, at_limit, squares, effective }) = sampling::lessons(&tallies, trained)
        else {
            return;
        };
        // Under a power law, a few times as much lies beyond the last numbers as on them.
        self.unresolved = 3.0 * at_limit;
        self.scarce = effective.is_nan() || effective < 100.0;
        if self.scale > 0.0 && effective.is_finite() {
            self.grid.refine(&squares, effective.max(1.0));
            let (dimensions, trained) = ((squares.len() / BINS) as f64, trained as f64);
            if effective < (8.0 * dimensions).min(trained / 16.0) {
                self.power = (self.power / 2.0).max(1.0 / 256.0);
            } else if effective > (64.0 * dimensions).min(trained / 3.0) {
                self.power = (self.power * 2.0).min(1.0);
            }
        }
        if magnitude > 0.0 {
            self.scale = magnitude;
        }
    }

    /// The mean of the passes that began after the first eighth or so of the samples, weighted by their sizes. Weights
    /// from their errors would be biased, since a pass that misses a peak also has a small error.
    fn mean(&self) -> Estimate {
        let used = self.used_passes();
        let all: f64 = used.iter().map(|pass| pass.0).sum();
        let parts = used.into_iter().map(|(samples, mean)| mean.scaled(samples / all));
        let add = |a: Estimate, b: Estimate| Estimate {
            value: a.value + b.value,
            error: libm::hypot(a.error, b.error),
        };
        parts.reduce(add).unwrap_or(Estimate { value: f64::NAN, error: f64::NAN })
    }

    /// The chi-square is about the mean that fits the passes best, so that a noisy one cannot put the others in the wrong.
    fn disagreement(&self) -> Option<f64> {
        let mut passes = self.used_passes();
        passes
            .retain(|(samples, pass)| *samples >= FIRST_PASS as f64 && pass.error > 1e-14 * pass.value.abs());
        let least =
            passes.iter().map(|(_, pass)| pass.error).reduce(f64::min).filter(|_| passes.len() > 1)?;
        let weight = |pass: &Estimate| (least / pass.error) * (least / pass.error);
        let weights: f64 = passes.iter().map(|(_, pass)| weight(pass)).sum();
        let centre: f64 = passes.iter().map(|(_, pass)| weight(pass) / weights * pass.value).sum();
        let squares = passes.iter().map(|(_, pass)| (pass.value - centre) / pass.error).map(|z| z * z);
        Some(squares.sum::<f64>() / (passes.len() - 1) as f64)
    }

    fn used_passes(&self) -> Vec<(f64, Estimate)> {
        let current = Some((self.current.items(), sampling::mean(&self.current)))
            .filter(|pass| pass.0 > 1 || self.passes.is_empty());
        let (warm_up, mut start, mut used) = ((1 << self.samples().max(1).ilog2()) / 8, 0, Vec::new());
        for (samples, mean) in self.passes.iter().copied().chain(current) {
            if start + samples > warm_up {
                used.push((samples as f64, mean));
            }
            start += samples;
        }
        used
    }
}

/// The first number of samples after `samples` at which a pass may end, or the error be looked at. Powers of two are
/// among them, and Sobol points always come in a power of two.
fn next_look(method: Method, samples: u64) -> u64 {
    let octave = 1 << samples.max(1).ilog2();
    let per_octave = match method {
        Method::Plain => 4,
        Method::Vegas if octave < 1 << 17 => 4,
        Method::Vegas if octave < 1 << 22 => 2,
        _ => 1,
    };
    (samples + 1).next_multiple_of((octave / per_octave).max(FIRST_PASS))
}

impl IntegralJob {
    fn is_vegas(&self) -> bool {
        self.problem.method == Method::Vegas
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
        let (start, scale) = (state.pass_start(), if state.scale > 0.0 { state.scale } else { 1.0 });
        let training = self.is_vegas().then(|| Training {
            grid: &state.grid,
            samples: state.trained(),
            scale,
            power: state.power,
        });
        Ok(self
            .problem
            .samples(self.seed, samples.start - start..samples.end - start, training)?
            .round(state.passes.len() as u64))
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

    fn start(&self) -> State {
        let grid = Grid::even(if self.is_vegas() { self.problem.axes.len() } else { 0 });
        State {
            passes: Vec::new(),
            current: Tallies::default(),
            grid,
            scale: 0.0,
            power: 1.0,
            scarce: false,
            unresolved: 0.0,
            history: Vec::new(),
        }
    }

    fn round(&self, state: &State) -> Option<Range<u64>> {
        let samples = state.samples();
        let accepted = state
            .history
            .last()
            .is_some_and(|&(looked, integral)| looked == samples && self.goal.accepts(samples, integral));
        let look = if self.is_vegas() || self.goal.wants_error() {
            next_look(self.problem.method, samples)
        } else {
            u64::MAX
        };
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
