//! Passes of samples, and their combination.
//!
//! Plain and Sobol sampling are one endless pass. VEGAS has passes of growing size, each with a new grid and new
//! scramblings. None of that depends on the goal, so a saved run can be extended.

use super::Method;
use super::grid::{BINS, Grid};
use super::sampling::{self, Lessons, Training};
use astragal_gpu_runtime::Estimate;
use astragal_kernel::Tallies;
use serde::{Deserialize, Serialize};
use std::mem;

const FIRST_PASS: u64 = 1024;

/// Saved runs store it.
#[derive(Serialize, Deserialize)]
pub(super) struct State {
    /// The samples and the mean of each finished pass.
    passes: Vec<(u64, Estimate)>,
    pub current: Tallies,
    grid: Grid,
    /// The mean magnitude of the last pass's samples; 0 while there has been none.
    scale: f64,
    /// Below 1 while a few samples outweigh all others. The grid then learns a flatter integrand, which more samples
    /// have a say in.
    power: f64,
    /// Whether the last pass has found so little that all samples of this one should train.
    scarce: bool,
    /// An allowance for the part of the mean that lies too near a limit to be sampled.
    pub unresolved: f64,
    pub history: Vec<(u64, Estimate)>,
}

impl State {
    /// Before the first sample, with a grid for so many dimensions.
    pub(super) fn new(dimensions: usize) -> Self {
        let (passes, current, history) = Default::default();
        Self {
            passes,
            current,
            grid: Grid::even(dimensions),
            scale: 0.0,
            power: 1.0,
            scarce: false,
            unresolved: 0.0,
            history,
        }
    }

    /// The number of the pass under way.
    pub(super) fn pass(&self) -> u64 {
        self.passes.len() as u64
    }

    pub(super) fn training(&self) -> Training<'_> {
        let scale = if self.scale > 0.0 { self.scale } else { 1.0 };
        Training { grid: &self.grid, samples: self.trained(), scale, power: self.power }
    }

    pub(super) fn pass_start(&self) -> u64 {
        self.passes.iter().map(|pass| pass.0).sum()
    }

    pub(super) fn samples(&self) -> u64 {
        self.pass_start() + self.current.items()
    }

    /// The samples of this pass that train the grid. Beyond some number, more only cost time.
    fn trained(&self) -> u64 {
        let size = next_look(Method::Vegas, self.pass_start()) - self.pass_start();
        if self.scarce { size } else { size.min((size / 16).clamp(1 << 14, 1 << 22)) }
    }

    pub(super) fn end_pass(&mut self) {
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
    pub(super) fn mean(&self) -> Estimate {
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
    pub(super) fn disagreement(&self) -> Option<f64> {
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
pub(super) fn next_look(method: Method, samples: u64) -> u64 {
    let octave = 1 << samples.max(1).ilog2();
    let per_octave = match method {
        Method::Plain => 4,
        Method::Vegas if octave < 1 << 17 => 4,
        Method::Vegas if octave < 1 << 22 => 2,
        _ => 1,
    };
    (samples + 1).next_multiple_of((octave / per_octave).max(FIRST_PASS))
}
