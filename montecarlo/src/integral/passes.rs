//! Passes of samples, and their combination.
//!
//! Plain and Sobol sampling are one endless pass. VEGAS has passes of growing size, each with a new grid and new
//! scramblings. None of that depends on the goal, so a saved run can be extended.

use super::Method;
use super::grid::Grid;
use super::mixture::Mixture;
use super::sizes::Sizes;
use super::tallies::{self, Training, TrainingSums};
use astragal_gpu_runtime::Estimate;
use astragal_kernel::Tallies;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use std::mem;

const FIRST_PASS: u64 = 1024;

/// Saved runs store it.
#[derive(Serialize, Deserialize)]
pub(super) struct State {
    /// The samples and the mean of each finished pass.
    passes: Vec<(u64, Estimate)>,
    pub current: Tallies,
    pub grid: Grid,
    /// The mean magnitude of the last pass's samples; 0 while there has been none.
    scale: f64,
    /// The power of the training weights: below 1 while a few samples outweigh all others. The grid then learns a
    /// flatter integrand, which more samples have a say in.
    power: f64,
    #[serde(serialize_with = "Findings::store", deserialize_with = "Findings::load")]
    findings: Findings,
    /// The last pass's allowance for the part of the mean that floats cannot reach.
    unresolved: f64,
    pub history: Vec<(u64, Estimate)>,
}

#[derive(Default, Serialize, Deserialize)]
struct Findings {
    /// Whether the last pass has found so little that all samples of this one should train.
    scarce: bool,
    /// What VEGAS samples from in place of the grid.
    mixture: Option<Mixture>,
    /// The passes that were taken before there was a mixture. They count only until it has samples.
    retired: usize,
    /// The sizes of the samples of each finished pass.
    sizes: Vec<Sizes>,
}

/// Format 1 has only [`Findings::scarce`] here. A `bool` is stored as the first two variants are.
#[derive(Serialize, Deserialize)]
enum Stored<T> {
    Ample,
    Scarce,
    Whole(T),
}

impl Findings {
    fn store<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        Stored::Whole(self).serialize(serializer)
    }

    fn load<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Ok(match Stored::deserialize(deserializer)? {
            Stored::Whole(findings) => findings,
            flag => Self { scarce: matches!(flag, Stored::Scarce), ..Self::default() },
        })
    }
}

/// What the passes that count have found, in the units of their samples.
pub(super) struct Summary {
    /// The number of samples, including those that only trained.
    pub samples: u64,
    pub mean: Estimate,
    pub sizes: Sizes,
    pub unresolved: f64,
    pub disagreement: Option<f64>,
    /// The [exponent](Mixture::exponent) of the unit, if the samples are a mixture's.
    pub exponent: Option<i32>,
}

/// A pass that counts.
struct Pass {
    samples: f64,
    mean: Estimate,
    sizes: Sizes,
}

impl State {
    /// The state before the first sample, with a grid for so many dimensions.
    pub(super) fn new(dimensions: usize, mixture: Option<Mixture>) -> Self {
        let (passes, current, history) = Default::default();
        Self {
            passes,
            current,
            grid: Grid::even(dimensions),
            scale: 0.0,
            power: 1.0,
            findings: Findings { mixture, ..Findings::default() },
            unresolved: 0.0,
            history,
        }
    }

    pub(super) fn mixture(&self) -> Option<&Mixture> {
        self.findings.mixture.as_ref()
    }

    /// The number of the pass under way.
    pub(super) fn pass(&self) -> u64 {
        self.passes.len() as u64
    }

    pub(super) fn training(&self) -> Training {
        let scale = if self.scale > 0.0 { self.scale } else { 1.0 };
        Training { samples: self.trained(), scale, power: self.power }
    }

    pub(super) fn pass_start(&self) -> u64 {
        self.passes.iter().map(|pass| pass.0).sum()
    }

    pub(super) fn samples(&self) -> u64 {
        self.pass_start() + self.current.items()
    }

    /// The samples of the pass of VEGAS under way, if it is finished.
    pub(super) fn pass_size(&self) -> u64 {
        next_check(Method::Vegas, self.pass_start()) - self.pass_start()
    }

    /// The samples of this pass that train the grid. Beyond some number, more only cost time.
    fn trained(&self) -> u64 {
        let size = self.pass_size();
        if self.findings.scarce { size } else { size.min((size / 16).clamp(1 << 14, 1 << 22)) }
    }

    /// `wanted` is the survey's mixture. A stored run that has none changes over to it here.
    pub(super) fn end_pass(&mut self, wanted: Option<&Mixture>) {
        let trained = self.trained();
        let tallies = mem::take(&mut self.current);
        self.findings.sizes.resize(self.passes.len(), Sizes::default());
        self.findings.sizes.push(tallies::sizes(&tallies));
        self.passes.push((tallies.items(), tallies::mean(&tallies)));
        if wanted.is_some() && self.mixture().is_none() {
            (self.findings.mixture, self.findings.retired) = (wanted.cloned(), self.passes.len());
            (self.scale, self.power) = (0.0, 1.0);
        } else if let Some(training_sums) = tallies::training_sums(&tallies, trained) {
            self.unresolved = tallies::unresolved(&tallies);
            self.learn(&training_sums, trained as f64);
        }
    }

    fn learn(&mut self, found: &TrainingSums, trained: f64) {
        let &TrainingSums { magnitude, ref sums, ref squares, effective } = found;
        self.findings.scarce = effective.is_nan() || effective < 100.0;
        if self.scale > 0.0 && effective.is_finite() {
            match &mut self.findings.mixture {
                Some(mixture) => mixture.refine(sums, squares),
                None => self.grid.refine(squares, effective.max(1.0)),
            }
            let dimensions = self.grid.dimensions() as f64;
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

    /// The passes that began after the first eighth or so of the samples count, weighted by their sizes. Weights from
    /// their errors would be biased, since a pass that misses a peak also has a small error.
    pub(super) fn summary(&self) -> Summary {
        let (items, retired) = (self.current.items(), self.findings.retired);
        let has_current = items > 1 || self.passes.is_empty();
        let is_retired = retired == self.passes.len() && !has_current;
        let (warm_up, mut start, mut used) = ((1 << self.samples().max(1).ilog2()) / 8, 0, Vec::new());
        for (number, &(samples, mean)) in self.passes.iter().enumerate() {
            start += samples;
            if start > warm_up && (number >= retired || is_retired) {
                let sizes = self.findings.sizes.get(number).cloned().unwrap_or_default();
                used.push(Pass { samples: samples as f64, mean, sizes });
            }
        }
        if has_current {
            used.push(Pass {
                samples: items as f64,
                mean: tallies::mean(&self.current),
                sizes: tallies::sizes(&self.current),
            });
        }
        let all: f64 = used.iter().map(|pass| pass.samples).sum();
        let parts = used.iter().map(|pass| pass.mean.scaled(pass.samples / all));
        let add = |a: Estimate, b: Estimate| Estimate {
            value: a.value + b.value,
            error: libm::hypot(a.error, b.error),
        };
        let mut sizes = Sizes::default();
        used.iter().for_each(|pass| sizes.add(&pass.sizes));
        Summary {
            samples: self.samples(),
            mean: parts.reduce(add).unwrap_or(Estimate { value: f64::NAN, error: f64::NAN }),
            sizes,
            unresolved: if self.pass() == 0 { tallies::unresolved(&self.current) } else { self.unresolved },
            disagreement: disagreement(&used),
            exponent: self.mixture().filter(|_| !is_retired).map(|mixture| mixture.exponent),
        }
    }
}

/// The chi-square is about the mean that fits the passes best, so that a noisy one cannot put the others in the wrong.
fn disagreement(passes: &[Pass]) -> Option<f64> {
    let has_error =
        |pass: &&Pass| pass.samples >= FIRST_PASS as f64 && pass.mean.error > 1e-14 * pass.mean.value.abs();
    let means: Vec<_> = passes.iter().filter(has_error).map(|pass| pass.mean).collect();
    let least = means.iter().map(|mean| mean.error).reduce(f64::min).filter(|_| means.len() > 1)?;
    let weight = |mean: &Estimate| (least / mean.error) * (least / mean.error);
    let weights: f64 = means.iter().map(weight).sum();
    let centre: f64 = means.iter().map(|mean| weight(mean) / weights * mean.value).sum();
    let squares = means.iter().map(|mean| (mean.value - centre) / mean.error).map(|z| z * z);
    Some(squares.sum::<f64>() / (means.len() - 1) as f64)
}

/// The first number of samples after `samples` at which a pass may end, or the error be looked at. Powers of two are
/// among them, and Sobol points always come in a power of two.
pub(super) fn next_check(method: Method, samples: u64) -> u64 {
    let octave = 1 << samples.max(1).ilog2();
    let per_octave = match method {
        Method::Plain => 4,
        Method::Vegas if octave < 1 << 17 => 4,
        Method::Vegas if octave < 1 << 22 => 2,
        _ => 1,
    };
    (samples + 1).next_multiple_of((octave / per_octave).max(FIRST_PASS))
}
