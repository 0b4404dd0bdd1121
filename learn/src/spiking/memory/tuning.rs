//! The ensembles of a memory: their options, their gains and biases, and their decoders.

use super::LANES;
use crate::Result;
use crate::error::require;
use crate::spiking::{Ensemble, Lif, check_entries};
use astragal_gpu_runtime::{Seed, zeroed_vec};
use astragal_rng::{HostStream, Random};
use bytemuck::{Pod, Zeroable};
use ndarray::Array2;
use rayon::prelude::*;

const MOST_NEURONS: usize = 1024;

/// Decoders are solved at so many inputs, or at twice as many as there are neurons.
const LEAST_POINTS: usize = 64;

/// No intercept is nearer to the threshold than this share of the way to 1, or rounding might put it below.
const LEAST_SHARE: f64 = 1e-4;

/// The weights of one ensemble add up to this in magnitude, but for their rounding.
pub(super) const WEIGHT_BITS: u32 = 29;

/// How an [`AssociativeMemory`](super::AssociativeMemory) is built.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct MemoryOptions {
    /// The neurons of each item: 1 to 1,024, and 20 by default.
    pub neurons: usize,
    /// An item is silent while index . input is at most this: 0 to 0.99, and 0.3 by default.
    pub threshold: f64,
    /// The rates at index . input = 1 are drawn evenly between these, in hertz: 200 and 400 by default.
    pub max_rates: [f64; 2],
    /// Whether each item draws an ensemble of its own. By default all have the same.
    pub own_ensembles: bool,
    /// The time constant of the filter on the output, in seconds: 0.01 by default, and 0 for none.
    pub synapse: f64,
    /// The noise for which [decoders are solved](Ensemble::decoders): 0.05 by default.
    pub noise: f64,
    /// Decoders to take in place of solved ones, in the shape of [`decoders`](super::AssociativeMemory::decoders).
    pub decoders: Option<Array2<f32>>,
    /// The time step and the neurons' time constants.
    pub neuron: Lif,
}

impl Default for MemoryOptions {
    fn default() -> Self {
        Self {
            neurons: 20,
            threshold: 0.3,
            max_rates: [200.0, 400.0],
            own_ensembles: false,
            synapse: 0.01,
            noise: 0.05,
            decoders: None,
            neuron: Lif::default(),
        }
    }
}

impl MemoryOptions {
    fn check(&self, ensembles: usize) -> Result<()> {
        let Self { neurons, threshold, max_rates: [low, high], noise, .. } = *self;
        self.neuron.check()?;
        require!(
            (1..=MOST_NEURONS).contains(&neurons),
            "an item must have 1 to {MOST_NEURONS} neurons, not {neurons}"
        );
        require!((0.0..=0.99).contains(&threshold), "the threshold must be 0 to 0.99, not {threshold}");
        require!((0.0..=1.0).contains(&noise), "the noise must be 0 to 1, not {noise}");
        self.max_rates.iter().try_for_each(|&rate| self.neuron.gain_and_bias(rate, threshold).map(drop))?;
        require!(low <= high, "the maximum rates go from {low} to {high} Hz, and the lower must come first");
        let Some(decoders) = &self.decoders else { return Ok(()) };
        require!(
            decoders.dim() == (ensembles, neurons),
            "the decoders must be {ensembles} x {neurons}, with a row for each ensemble and a column for each neuron, \
             not {} x {}",
            decoders.nrows(),
            decoders.ncols()
        );
        check_entries("the decoders", decoders.view())
    }

    /// Neuron n of N has its intercept at ((n + 1/2) / N)^2 of the way from the threshold to 1: they crowd where the step
    /// is steep. An item's own ensemble draws the 1/2 from 0.05 to 0.95.
    fn ensemble(&self, seed: Seed, number: usize) -> Result<Ensemble> {
        let (rng, [low, high]) =
            (HostStream::for_item(seed, "memory ensemble", number as u64), self.max_rates);
        let spread = if self.own_ensembles { 0.9 } else { 0.0 };
        let draw = |neuron: usize| {
            let [rate, place] = [(); 2].map(|()| rng.uniform::<f64>().get());
            let share = (neuron as f64 + 0.5 + spread * (place - 0.5)) / self.neurons as f64;
            (
                low + (high - low) * rate,
                self.threshold + (1.0 - self.threshold) * (share * share).max(LEAST_SHARE),
            )
        };
        let (max_rates, intercepts): (Vec<_>, Vec<_>) = (0..self.neurons).map(draw).unzip();
        Ensemble::new(self.neuron, &Array2::ones((self.neurons, 1)), &max_rates, &intercepts)
    }

    /// Decoders for a step from 0 to 1 at the threshold. Below it all rates are 0, so only the inputs above it count.
    fn solve(&self, ensemble: &Ensemble) -> Result<Array2<f32>> {
        let count = LEAST_POINTS.max(2 * self.neurons);
        let point =
            |(row, _)| (self.threshold + (1.0 - self.threshold) * (row + 1) as f64 / count as f64) as f32;
        ensemble.decoders(&Array2::from_shape_fn((count, 1), point), &Array2::ones((count, 1)), self.noise)
    }
}

/// Some neurons of an ensemble, as `memory.cu` has them too. Those past its end have zeros, and so stay at rest.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Group {
    pub gains: [f32; LANES],
    pub biases: [f32; LANES],
    /// The decoders, as multiples of one unit.
    pub weights: [i32; LANES],
}

pub(super) struct Tuning {
    /// A row for each ensemble.
    pub decoders: Array2<f32>,
    /// The decoder that a weight of 1 stands for.
    pub unit: f64,
    pub groups_in_ensemble: usize,
    pub groups: Vec<Group>,
    /// For each ensemble: up to this drive no current is above 0, so that neurons at rest stay so.
    pub quiet: Vec<f32>,
    /// For each ensemble: up to this drive no current is above 1, so that no neuron spikes.
    pub silent: Vec<f32>,
}

impl Tuning {
    pub(super) fn new(options: &MemoryOptions, items: usize, seed: Seed) -> Result<Self> {
        let (ensembles, neurons) = (if options.own_ensembles { items } else { 1 }, options.neurons);
        options.check(ensembles)?;
        let groups_in_ensemble = neurons.div_ceil(LANES);
        let mut groups = zeroed_vec::<Group>(ensembles * groups_in_ensemble)?;
        let mut decoders = zeroed_vec::<f32>(ensembles * neurons)?;
        let tune = |(number, (groups, decoders)): (usize, (&mut [Group], &mut [f32]))| -> Result<()> {
            let ensemble = options.ensemble(seed, number)?;
            let solved = options.decoders.is_none().then(|| options.solve(&ensemble)).transpose()?;
            let given = options.decoders.iter().flat_map(|given| given.row(number));
            for (neuron, &decoder) in solved.iter().flatten().chain(given).enumerate() {
                groups[neuron / LANES].gains[neuron % LANES] = ensemble.gains()[neuron];
                groups[neuron / LANES].biases[neuron % LANES] = ensemble.biases()[neuron];
                decoders[neuron] = decoder;
            }
            Ok(())
        };
        let each = groups.par_chunks_mut(groups_in_ensemble).zip(decoders.par_chunks_mut(neurons));
        each.enumerate().map(tune).find_first(Result::is_err).transpose()?;

        let total = |row: &[f32]| row.iter().map(|&decoder| f64::from(decoder.abs())).sum::<f64>();
        let unit = decoders.chunks(neurons).map(total).fold(0.0, f64::max) / f64::from(1 << WEIGHT_BITS);
        require!(unit > 0.0, "all decoders are 0, so the memory could give no output");
        let group_rows = decoders.chunks(neurons).flat_map(|row| row.chunks(LANES));
        for (group, decoders) in groups.iter_mut().zip(group_rows) {
            for (weight, &decoder) in group.weights.iter_mut().zip(decoders) {
                *weight = (f64::from(decoder) / unit).round() as i32;
            }
        }
        let [quiet, silent] = [0.0, 1.0].map(|current| {
            groups.chunks(groups_in_ensemble).map(|groups| most_drive(groups, current)).collect()
        });
        let decoders = Array2::from_shape_vec((ensembles, neurons), decoders).expect("the length fits");
        Ok(Self { decoders, unit, groups_in_ensemble, groups, quiet, silent })
    }

    /// The number of an item's ensemble.
    #[inline(always)]
    pub(super) fn number_of(&self, item: usize) -> usize {
        item.min(self.quiet.len() - 1)
    }

    #[inline(always)]
    pub(super) fn groups_of(&self, item: usize) -> &[Group] {
        &self.groups[self.number_of(item) * self.groups_in_ensemble..][..self.groups_in_ensemble]
    }
}

/// A drive up to which no neuron's current is above `current`. It is rounded down, so this holds in `f32`.
fn most_drive(groups: &[Group], current: f64) -> f32 {
    let neurons = groups.iter().flat_map(|group| group.gains.into_iter().zip(group.biases));
    let drives = neurons
        .filter(|neuron| neuron.0 > 0.0)
        .map(|(gain, bias)| (current - f64::from(bias)) / f64::from(gain));
    (drives.fold(f64::INFINITY, f64::min) as f32).next_down()
}
