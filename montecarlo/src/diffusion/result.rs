//! The signals, and where the walkers went.

use super::echo::{SIGNALS, slowest_rate};
use super::steps::Schedule;
use super::{DiffusionProblem, walk};
use crate::Result;
use astragal_gpu_runtime::{Digest, Estimate, Precision};
use astragal_kernel::Tallies;
use ndarray::{Array2, Array3, s};

/// What the walkers have given. A signal is the real part of their mean magnetisation, which at first is 1.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct DiffusionResult {
    /// The walkers followed.
    pub walkers: u64,
    /// The steps of the first walker and of the last. They differ only where they were chosen.
    pub steps: [u32; 2],
    /// The factor by which the errors have been widened to cover the bias of chosen steps. It is 1 unless more steps were
    /// needed than the limits allow.
    pub widening: f64,
    /// The float type that the walkers were followed in.
    pub precision: Precision,
    /// One for each measurement.
    pub signals: Vec<Estimate>,
    /// The walkers that started inside.
    pub inside: Population,
    /// The walkers that started outside.
    pub outside: Population,
    /// The walkers' mean square displacement from start to end, in m^2.
    pub mean_square_displacement: Estimate,
    /// The share of the steps that were given up after 100 walls and faces. More steps make it less.
    pub shortened_steps: f64,
    /// A row for each walker, in metres, if positions were asked for.
    pub starts: Array2<f64>,
    /// Each walker's last position in metres, if positions were asked for. It is not wrapped into a periodic box.
    pub positions: Array2<f64>,
    /// The recorded positions, by walker, time and axis.
    pub trajectories: Array3<f64>,
    digest: Digest,
}

/// The walkers that started in one compartment.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Population {
    /// The number of walkers that started in the compartment.
    pub walkers: u64,
    /// How many of the walkers ended in the other compartment.
    pub exchanged: u64,
    /// The mean signal of these walkers in each measurement; empty if there are none.
    pub signals: Vec<Estimate>,
}

impl DiffusionResult {
    pub(super) fn new(problem: &DiffusionProblem, schedule: &Schedule, tallies: &Tallies) -> Result<Self> {
        let (bins, fates, measurements) =
            (tallies.bins(SIGNALS)?, tallies.bins(walk::FATES)?, &problem.protocol.measurements);
        let (widening, spread) =
            (schedule.widening(tallies.items()), tallies.total(walk::SQUARE_DISPLACEMENT)?);
        let walkers = |side: usize| fates.sum(2 * side) + fates.sum(2 * side + 1);
        let signals = |sides: &[usize]| {
            let count = sides.iter().map(|&side| walkers(side)).sum::<f64>();
            let signal = |index: usize| {
                let [half, square] = [0, 1].map(|power| {
                    sides
                        .iter()
                        .map(|side| bins.sum((2 * side + power) * measurements.len() + index))
                        .sum::<f64>()
                        / count
                });
                let value = 2.0 * half - 1.0;
                let error = widening * ((square - value * value).max(0.0) / (count - 1.0)).sqrt();
                Estimate { value, error }
                    .scaled(libm::exp(-measurements[index].echo_time * slowest_rate(problem)))
            };
            (0..measurements.len()).filter(|_| count > 0.0).map(signal).collect()
        };
        let population = |side: usize| Population {
            walkers: walkers(side) as u64,
            exchanged: fates.sum(1 + side) as u64,
            signals: signals(&[side]),
        };
        let records = |name, is_kept: bool, width| {
            if is_kept {
                tallies.records::<f64>(name).map(|records| records.fields)
            } else {
                Ok(Array2::zeros((0, width)))
            }
        };
        let (ends, points) = (
            records(walk::POSITIONS, problem.positions, 6)?,
            records(walk::TRAJECTORIES, problem.trajectories > 0, 3)?,
        );
        let shape = (problem.trajectories.min(tallies.items()) as usize, schedule.base as usize + 1, 3);
        Ok(Self {
            walkers: tallies.items(),
            steps: schedule.ends(tallies.items()),
            widening,
            precision: schedule.precision,
            signals: signals(&[0, 1]),
            inside: population(1),
            outside: population(0),
            mean_square_displacement: Estimate { error: widening * spread.error, ..spread },
            shortened_steps: tallies.total(walk::SHORTENED)?.value / schedule.mean_steps(tallies.items()),
            starts: ends.slice(s![.., ..3]).to_owned(),
            positions: ends.slice(s![.., 3..]).to_owned(),
            trajectories: points.into_shape_with_order(shape).expect("each walker has all its steps"),
            digest: tallies.digest(),
        })
    }

    /// A hash of every bit of the result.
    pub fn digest(&self) -> Digest {
        self.digest
    }
}
