//! What the kernels score, and how the host reads it.

use super::grid::BINS;
use super::sizes::Sizes;
use astragal_gpu_runtime::Estimate;
use astragal_kernel::{Float, KernelJob, Sums, Tallies, Total, Tracer, Val};

pub(super) const VALUE: &str = "integral: value";
const MAGNITUDE: &str = "integral: magnitude";
const TRAINING_SUMS: &str = "integral: lessons";
const SQUARES: &str = "integral: squares";
const UNCERTAINTIES: &str = "integral: doubts";
const SIZES: &str = "integral: sizes";

const TRAINED: &str = "integral: trained";
const SCALE: &str = "integral: scale";
const POWER: &str = "integral: power";

/// A mixture's training weights are cut off here, so that their squares fit a tally of weights.
const LARGEST_WEIGHT: f64 = 64.0;

/// The samples and their sizes. Tallies merge by position, and a stored run may lack the sizes, so the value is opened
/// first and the sizes last.
pub(super) enum Scores<F> {
    Independent(Total<F>),
    Scrambled(Sums<F>),
}

impl<F: Float> Scores<F> {
    pub(super) fn open(k: &Tracer, is_scrambled: bool) -> Self {
        if is_scrambled { Self::Scrambled(k.sums(VALUE, 1)) } else { Self::Independent(k.total(VALUE)) }
    }

    pub(super) fn add(self, k: &Tracer, sample: Val<F>) {
        match self {
            Self::Independent(total) => total.add(sample),
            Self::Scrambled(sums) => sums.add(0, sample),
        }
        let exponent = (sample.abs().to_bits() >> (F::PRECISION - 1)).cast::<u32>();
        k.histogram(SIZES, if F::PRECISION > 24 { 2048 } else { 256 }).count(exponent);
    }
}

/// How the samples of a pass of VEGAS train the next one. A *training weight* is a power of a sample's magnitude, in units of the
/// scale.
pub(super) struct Training {
    /// The number of samples, from the first on, that train.
    pub samples: u64,
    /// The samples' expected size, which keeps their squares in range.
    pub scale: f64,
    pub power: f64,
}

impl Training {
    pub(super) fn supply<F: Float>(&self, job: KernelJob<'static>) -> KernelJob<'static> {
        job.param(TRAINED, self.samples).param(SCALE, F::from_f64(self.scale)).param(POWER, self.power as f32)
    }
}

/// Calls `score_weight` with the training weight of a sample that trains.
fn train<F: Float>(k: &Tracer, sample: Val<F>, magnitude: Sums<F>, score_weight: impl Fn(Val<f32>)) {
    k.when(k.item().lt(k.param::<u64>(TRAINED)), || {
        let log = (sample.abs().ln() - k.param::<F>(SCALE).ln()).cast::<f32>();
        magnitude.add(0, sample.abs());
        score_weight((log * k.param::<f32>(POWER)).min(40.0).exp());
    });
}

/// Teaches a grid. `bins` has the sample's bin on each axis, among those of all axes.
pub(super) fn train_grid<F: Float>(k: &Tracer, sample: Val<F>, bins: &[Val<u32>]) {
    let (magnitude, training_sums) = (k.sums::<F>(MAGNITUDE, 1), k.sums::<f32>(TRAINING_SUMS, 1));
    let squares = k.sums::<f32>(SQUARES, (bins.len() * BINS) as u32);
    train(k, sample, magnitude, |training_weight| {
        training_sums.add(0, training_weight);
        bins.iter().for_each(|&bin| squares.add(bin, training_weight.square()));
    });
}

/// Teaches the channel that has drawn a sample. `bins` has the sample's bin on each line, among those of all channels.
pub(super) fn train_mixture(
    k: &Tracer,
    sample: Val<f64>,
    (channel, channels): (Val<u32>, Val<u32>),
    bins: &[Val<u32>],
) {
    let (magnitude, training_sums) = (k.sums::<f64>(MAGNITUDE, 1), k.sums::<f32>(TRAINING_SUMS, channels));
    let squares = k.weights(SQUARES, channels * (bins.len() * BINS) as u32);
    train(k, sample, magnitude, |training_weight| {
        let training_weight = (training_weight / LARGEST_WEIGHT).min(1.0);
        training_sums.add(channel, training_weight);
        bins.iter().for_each(|&bin| squares.add(bin, training_weight.square()));
    });
}

/// Scores the part of a sample that counts as an error, and whether the sample was lost on a pole.
pub(super) fn uncertainty(k: &Tracer, part: Val<f64>, is_lost: Val<bool>) {
    let uncertainties = k.sums::<f64>(UNCERTAINTIES, 2);
    uncertainties.add(0, part);
    uncertainties.add(1, is_lost.cast::<f64>());
}

/// The mean sample.
pub(super) fn mean(tallies: &Tallies) -> Estimate {
    let unknown = Estimate { value: f64::NAN, error: f64::NAN };
    tallies.total(VALUE).or_else(|_| tallies.bins(VALUE).map(|bins| bins.mean(0))).unwrap_or(unknown)
}

/// The sizes of the samples, or none if not all were counted.
pub(super) fn sizes(tallies: &Tallies) -> Sizes {
    let Ok(bins) = tallies.bins(SIZES) else { return Sizes::default() };
    let counts: Vec<_> = (0..bins.len()).map(|bin| bins.sum(bin) as u64).collect();
    if counts.iter().sum::<u64>() == tallies.items() {
        Sizes::from_exponents(&counts)
    } else {
        Sizes::default()
    }
}

/// An allowance for the part of the mean that floats cannot reach.
pub(super) fn unresolved(tallies: &Tallies) -> f64 {
    tallies.bins(UNCERTAINTIES).map_or(0.0, |uncertainties| {
        uncertainties.mean(0).value + uncertainties.mean(1).value * sizes(tallies).magnitude()
    })
}

/// What the training samples of a pass have found.
pub(super) struct TrainingSums {
    /// The mean magnitude of the samples.
    pub magnitude: f64,
    /// Each channel's sum of training weights. A grid is one channel.
    pub sums: Vec<f64>,
    /// Each bin's sum of squared training weights.
    pub squares: Vec<f64>,
    /// How many equal training weights they are worth; NaN if all are 0.
    pub effective: f64,
}

pub(super) fn training_sums(tallies: &Tallies, trained: u64) -> Option<TrainingSums> {
    let all = |name| {
        tallies.bins(name).ok().map(|bins| (0..bins.len()).map(|bin| bins.sum(bin)).collect::<Vec<_>>())
    };
    let (sums, squares) = (all(TRAINING_SUMS)?, all(SQUARES)?);
    let magnitude = tallies.bins(MAGNITUDE).ok()?.mean(0).value * (tallies.items() as f64 / trained as f64);
    let sum: f64 = sums.iter().sum();
    let total: f64 = squares.chunks(squares.len() / sums.len()).flat_map(|channel| &channel[..BINS]).sum();
    Some(TrainingSums { magnitude, effective: sum * sum / total, sums, squares })
}
