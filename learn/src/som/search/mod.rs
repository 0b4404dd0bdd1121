//! Each row's nearest node, on either kind of device.
//!
//! The nearest node is the one with the least [`squared_distance`], and of equal ones the first. Few rows need those sums.
//! With a row x and a weight w less a common centre, and their norms X and W, the nearest node has the highest *score*,
//! x.w - W^2 / 2. A matrix product in `f32` gives that to within (d + 3) 2^-24 (X W + W^2 / 2) in d dimensions, summed in
//! any order, and the sums in `f64` are good to (d + 2) 2^-54 (X + W)^2 on that scale. A row whose best score leads by
//! more than twice both is settled. The others are *doubtful*, and get the sums for all nodes.

mod cpu;
mod gpu;
mod half;
mod precise;
mod smoothing;
mod upload;

use super::{Grid, Samples};
use crate::Result;
use astragal_gpu_runtime::{Device, Precision};
use astragal_kernel::Native;
use serde::{Deserialize, Serialize};
use std::ops::Range;

/// No node.
pub(super) const NONE: u32 = u32::MAX;

pub(super) trait Search: Send {
    /// The fewest rows that keep the device busy.
    fn least_rows(&self) -> usize;

    /// The weights come in [layers](super::precision).
    fn set_weights(&mut self, weights: &[f32]) -> Result<()>;

    /// Adds rows to the sums of their nodes.
    fn add(&mut self, rows: Range<usize>, units: &Units) -> Result<()>;

    /// The sums since the last call: for each node those of the columns, and then its number of rows. Empty without rows.
    fn take_sums(&mut self) -> Result<Vec<i64>>;

    /// Runs a whole epoch at each radius, if those are short and the device can smooth the sums too. Gives the epochs run.
    fn train(
        &mut self,
        _: Grid,
        _radii: &mut dyn Iterator<Item = f64>,
        _: &Units,
        _weights: &mut [f32],
    ) -> Result<u64> {
        Ok(0)
    }

    /// Appends each row's match, given the weights that are set.
    fn matches(&mut self, rows: Range<usize>, weights: &[f32], found: &mut Vec<Match>) -> Result<()>;
}

/// A row's nearest node, the nearest of the others, and its distance from the first.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(super) struct Match {
    pub best: u32,
    /// [`NONE`] on a map of one node.
    pub second: u32,
    pub distance: f64,
}

pub(super) fn on_device<'s>(
    device: &Device,
    samples: &'s Samples<'s>,
    nodes: usize,
    precision: Precision,
) -> Result<Box<dyn Search + 's>> {
    Ok(match device.is_gpu() {
        _ if precision == Precision::F64 => Box::new(precise::PreciseSearch::new(device, samples, nodes)),
        true => Box::new(gpu::GpuSearch::new(device, samples, nodes)?),
        false => Box::new(cpu::CpuSearch::new(device, samples, nodes)),
    })
}

/// The squares are added column after column.
pub(super) fn squared_distance<T: Copy + Into<f64>>(row: &[T], weight: &[T]) -> f64 {
    let differences = row.iter().zip(weight).map(|(&value, &weight)| value.into() - weight.into());
    Native::accelerated(
        #[inline(always)]
        || differences.fold(0.0, |sum, difference| difference.mul_add(difference, sum)),
    )
}

fn mean(weights: &[f32], columns: usize) -> Vec<f32> {
    let (weights, mut sums) = (weights.chunks_exact(columns), vec![0.0; columns]);
    for weight in weights.clone() {
        sums.iter_mut().zip(weight).for_each(|(sum, &value)| *sum += f64::from(value));
    }
    sums.iter().map(|sum| (sum / weights.len() as f64) as f32).collect()
}

/// What the scores need of the weights.
#[derive(Default)]
struct Screen {
    /// The mean weight. Any centre is right; this one keeps the norms small.
    centre: Vec<f32>,
    /// -W^2 / 2 for each node. Places after the last, which fill a tile, have -infinity.
    offsets: Vec<f32>,
    /// The greatest W.
    reach: f32,
}

impl Screen {
    fn new(weights: &[f32], columns: usize, places: usize) -> Self {
        let (centre, weights) = (mean(weights, columns), weights.chunks_exact(columns));
        let mut offsets =
            Vec::from_iter(weights.map(|weight| (-squared_distance(weight, &centre) / 2.0) as f32));
        let reach = (-2.0 * offsets.iter().copied().fold(0.0, f32::min)).sqrt();
        offsets.resize(places, f32::NEG_INFINITY);
        Self { centre, offsets, reach }
    }

    /// Whether the best score leads by enough, for a row of norm `x`. `search.cu` has the twin.
    #[inline(always)]
    fn is_settled(&self, lead: f32, x: f32, best: u32) -> bool {
        let Some(offset) = self.offsets.get(best as usize) else { return false };
        // A node that is as near as the best lies within 2 X + W of the centre.
        let w = self.reach.min(2.0 * x + (-2.0 * offset).sqrt());
        let margin = slack(self.centre.len()) * (x * w + 0.5 * w * w + 2e-9 * x * x) + 1e-36;
        // Beyond these norms a score may have overflowed.
        x.max(self.reach) < 1e18 && lead > margin
    }
}

/// Twice the scores' relative error, and a tenth more for higher orders and for the test's own rounding.
fn slack(columns: usize) -> f32 {
    1.1 * (columns + 4) as f32 * f32::EPSILON
}

/// The fixed point in which rows are summed: for each column a power of two, as fine as 64 bits allow. Rows in `f64`
/// have a second table of sums after the first, for what rounding to those units leaves.
pub(super) struct Units {
    /// How many units make 1.
    scales: Vec<f64>,
    /// How many units of the second table make one of the first, if there is one.
    finer: Option<f64>,
}

impl Units {
    /// Adding this to a number below 2^51 rounds it to a whole one, which the low bits then hold.
    const ROUNDER: f64 = (3u64 << 51) as f64;

    pub(super) fn of(samples: &Samples<'_>) -> Self {
        let bits = (62 - samples.count().next_power_of_two().ilog2() as i32).min(50);
        let scale = |&[low, high]: &[f32; 2]| libm::ldexp(1.0, bits - libm::frexp(high.max(-low).into()).1);
        Self {
            scales: samples.ranges.iter().map(scale).collect(),
            finer: (samples.precision() == Precision::F64).then(|| libm::ldexp(1.0, bits)),
        }
    }

    /// Adds a row to a node's sums.
    #[inline(always)]
    fn add(&self, sums: &mut [i64], row: &[f32]) {
        for ((sum, &value), scale) in sums.iter_mut().zip(row).zip(&self.scales) {
            *sum +=
                (f64::from(value) * scale + Self::ROUNDER).to_bits() as i64 - Self::ROUNDER.to_bits() as i64;
        }
        sums[row.len()] += 1;
    }

    /// Adds a row in `f64` to a node's sums in both tables.
    fn add_precisely(&self, sums: &mut [i64], rests: &mut [i64], row: &[f64]) {
        let finer = self.finer.expect("the rows are in f64");
        for (column, (value, scale)) in row.iter().zip(&self.scales).enumerate() {
            let whole = (value * scale).round_ties_even();
            sums[column] += whole as i64;
            rests[column] += ((value * scale - whole) * finer).round_ties_even() as i64;
        }
        sums[row.len()] += 1;
    }

    pub(super) fn merge(mut earlier: Vec<i64>, later: Vec<i64>) -> Vec<i64> {
        if earlier.is_empty() {
            return later;
        }
        earlier.iter_mut().zip(later).for_each(|(sum, more)| *sum += more);
        earlier
    }

    /// Sums as numbers.
    pub(super) fn values(&self, sums: &[i64]) -> Vec<f64> {
        let units = Vec::from_iter(self.scales.iter().map(|scale| 1.0 / scale).chain([1.0]));
        let mut values = Vec::with_capacity(sums.len());
        for sums in sums.chunks_exact(units.len()) {
            values.extend(sums.iter().zip(&units).map(|(&sum, unit)| sum as f64 * unit));
        }
        if let Some(finer) = self.finer {
            let rests = values.split_off(sums.len() / 2);
            values.iter_mut().zip(rests).for_each(|(value, rest)| *value += rest / finer);
        }
        values
    }
}
