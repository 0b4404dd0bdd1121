//! Training a map, with an epoch as the round.

use super::precision::{join, layers, split};
use super::search::{Search, Units, on_device};
use super::smoothing::smooth;
use super::{Grid, REVISION, Samples, Som};
use crate::error::require;
use crate::{Error, Result};
use astragal_gpu_runtime::{Device, Digest, Hasher, Job, Precision, Seed, Worker, zeroed_vec};
use astragal_rng::{HostStream, Random};
use ndarray::{AsArray, Ix3};
use serde::{Deserialize, Serialize};
use std::collections::HashMap;
use std::ops::Range;

const MOST_WEIGHTS: usize = 1 << 28;

/// What an epoch holds on the host for each weight and layer, in words of 8 bytes.
const WORDS_PER_WEIGHT: usize = 6;

/// Where the weights start.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Start {
    /// At rows drawn at random, none twice as long as others are left.
    #[default]
    Sampled,
    /// Weights drawn uniformly within the range of each column.
    Random,
}

/// How a map learns. A radius is the standard deviation of the Gaussian neighbourhood, in spacings of the nodes.
#[derive(Debug, Clone, Copy, PartialEq)]
#[non_exhaustive]
pub struct Training {
    /// The epochs over which the radius shrinks, by the same factor in each: 20 by default.
    pub epochs: u32,
    /// Further epochs at the end radius: 10 by default.
    pub smoothing_epochs: u32,
    /// The radius of the first epoch. By default it is a third of the map's longer side, and at least the end radius.
    pub start_radius: Option<f64>,
    /// The radius of the smoothing epochs: 0.5 by default. Less fits the rows better, and more keeps the map smoother. At 0
    /// an epoch is a step of k-means.
    pub end_radius: f64,
    /// The starting weights.
    pub start: Start,
}

impl Default for Training {
    fn default() -> Self {
        Self {
            epochs: 20,
            smoothing_epochs: 10,
            start_radius: None,
            end_radius: 0.5,
            start: Start::default(),
        }
    }
}

/// Rows, a grid, and how the one is to learn the other.
#[derive(Debug, Clone)]
pub struct SomProblem<'s> {
    samples: &'s Samples<'s>,
    grid: Grid,
    training: Training,
    start_radius: f64,
    given: Option<Vec<f32>>,
}

impl<'s> SomProblem<'s> {
    /// Checks the settings. A map has up to 2^28 weights.
    pub fn new(samples: &'s Samples<'s>, grid: Grid, training: Training) -> Result<Self> {
        let Training { epochs, smoothing_epochs, start_radius, end_radius, .. } = training;
        let start_radius =
            start_radius.unwrap_or(end_radius.max(grid.rows().max(grid.columns()) as f64 / 3.0));
        require!(
            (0.0..=start_radius).contains(&end_radius) && start_radius.is_finite(),
            "the radius must shrink from a finite value to one of at least 0, not from {start_radius:?} to {end_radius:?}"
        );
        require!(epochs > 0 || smoothing_epochs > 0, "there must be at least one epoch");
        let (nodes, columns) = (grid.nodes(), samples.columns());
        require!(
            nodes.saturating_mul(columns) <= MOST_WEIGHTS,
            "{nodes} nodes with {columns} columns are more than the {MOST_WEIGHTS} weights that a map may have"
        );
        // Untouched zeros cost nothing, and a map that will not fit is refused before any work.
        zeroed_vec::<u64>(nodes * (columns + 1) * WORDS_PER_WEIGHT * layers(samples.precision()))?;
        Ok(Self { samples, grid, training, start_radius, given: None })
    }

    /// Starts from these weights, such as [those of an earlier map](Som::weights), in place of drawn ones.
    pub fn with_start<'a>(self, weights: impl AsArray<'a, f32, Ix3>) -> Result<Self> {
        let (weights, shape) =
            (weights.into(), (self.grid.rows(), self.grid.columns(), self.samples.columns()));
        require!(
            weights.dim() == shape,
            "the weights have the shape {:?}, and must have {shape:?}",
            weights.dim()
        );
        require!(weights.iter().all(|weight| weight.is_finite()), "the weights must be finite");
        Ok(Self { given: Some(weights.iter().copied().collect()), ..self })
    }

    /// The radius of an epoch, counted from 0.
    pub fn radius(&self, epoch: u64) -> f64 {
        /// A geometric series does not reach 0, so it aims at this. A neighbour then counts for 4e-6.
        const LEAST: f64 = 0.2;
        let Training { epochs, end_radius, .. } = self.training;
        let aim = end_radius.max(LEAST.min(self.start_radius));
        match epoch < epochs.into() && aim > 0.0 {
            true => self.start_radius * libm::pow(aim / self.start_radius, epoch as f64 / f64::from(epochs)),
            false => end_radius,
        }
    }

    /// The training as a job for the runner. If it is stopped, its output is the map after the last whole epoch.
    pub fn job(&self, seed: Seed) -> Result<impl Job<Output = Som, Error = Error> + '_> {
        Ok(Epochs { problem: self, seed, units: Units::of(self.samples) })
    }

    /// Trains the map.
    pub fn solve(&self, device: &Device, seed: Seed) -> Result<Som> {
        self.job(seed)?.solve(device)
    }

    fn draw_weights(&self, seed: Seed) -> Vec<f64> {
        let (samples, mut weights) = (self.samples, Vec::new());
        // The places that Fisher and Yates's shuffle has changed.
        let mut moved = HashMap::new();
        for node in 0..self.grid.nodes() {
            let rng = HostStream::for_item(seed, "starting weights", node as u64);
            if self.training.start == Start::Random {
                let ranges = samples.ranges.iter().map(|range| range.map(f64::from));
                weights.extend(ranges.map(|[low, high]| low + rng.uniform::<f64>().get() * (high - low)));
                continue;
            }
            let next = node % samples.count();
            let drawn = rng.between::<u64>(next as u64, samples.count() as u64 - 1).get() as usize;
            let [row, other] = [drawn, next].map(|place| moved.get(&place).copied().unwrap_or(place));
            moved.extend([(drawn, other), (next, row)]);
            weights.extend(samples.precise_rows(row..row + 1).iter());
        }
        weights
    }
}

struct Epochs<'p> {
    problem: &'p SomProblem<'p>,
    seed: Seed,
    units: Units,
}

#[derive(Serialize, Deserialize)]
struct State {
    epoch: u64,
    /// The weights, in [layers](super::precision).
    weights: Vec<f32>,
}

impl Job for Epochs<'_> {
    type State = State;
    /// For each node, the sum of its rows in [`Units`], and their number.
    type Partial = Vec<i64>;
    type Output = Som;
    type Error = Error;

    fn name(&self) -> &str {
        "som"
    }

    fn revision(&self) -> u64 {
        REVISION
    }

    fn fingerprint(&self) -> Result<Digest> {
        let SomProblem { samples, grid, training, start_radius, given } = self.problem;
        let mut hasher = Hasher::new();
        grid.hash(&mut hasher);
        hasher.digest(samples.digest()).integer(self.seed.value()).integer(training.start as u64);
        hasher.integer(training.epochs.into()).float(*start_radius).float(training.end_radius);
        Ok(given.iter().flatten().fold(&mut hasher, |hasher, &weight| hasher.float(weight.into())).finish())
    }

    fn start(&self) -> State {
        let weights = match &self.problem.given {
            Some(given) => join(given, given.len()),
            None => self.problem.draw_weights(self.seed),
        };
        State { epoch: 0, weights: split(weights, self.problem.samples.precision()) }
    }

    fn round(&self, state: &State) -> Option<Range<u64>> {
        let Training { epochs, smoothing_epochs, .. } = self.problem.training;
        match state.epoch.cmp(&(u64::from(epochs) + u64::from(smoothing_epochs))) {
            std::cmp::Ordering::Less => Some(0..self.problem.samples.count() as u64),
            std::cmp::Ordering::Equal => None,
            std::cmp::Ordering::Greater => Some(state.epoch..0),
        }
    }

    fn worker(&self, device: &Device) -> Result<Box<dyn Worker<Self> + '_>> {
        let search = on_device(
            device,
            self.problem.samples,
            self.problem.grid.nodes(),
            self.problem.samples.precision(),
        )?;
        Ok(Box::new(EpochWorker { search, job: self, epoch: None }))
    }

    fn merge(&self, earlier: &mut Vec<i64>, later: Vec<i64>) {
        *earlier = Units::merge(std::mem::take(earlier), later);
    }

    fn step(&self, state: &mut State, sums: Vec<i64>) {
        let radius = self.problem.radius(state.epoch);
        let (&SomProblem { grid, samples, .. }, sums) = (self.problem, self.units.values(&sums));
        match samples.precision() {
            Precision::F32 => smooth(grid, radius, &sums, &mut state.weights),
            Precision::F64 => {
                let mut weights = join(&state.weights, grid.nodes() * samples.columns());
                smooth(grid, radius, &sums, &mut weights);
                state.weights = split(weights, Precision::F64);
            }
        }
        state.epoch += 1;
    }

    fn output(&self, state: State, _: Vec<i64>) -> Result<Som> {
        Ok(Som::new(self.problem.grid, state.weights, self.problem.samples, state.epoch))
    }
}

struct EpochWorker<'p> {
    search: Box<dyn Search + 'p>,
    job: &'p Epochs<'p>,
    /// The epoch whose weights the search has.
    epoch: Option<u64>,
}

impl Worker<Epochs<'_>> for EpochWorker<'_> {
    fn least_batch(&self) -> u64 {
        self.search.least_rows() as u64
    }

    fn run(&mut self, state: &State, rows: Range<u64>) -> Result<()> {
        if self.epoch.replace(state.epoch) != Some(state.epoch) {
            self.search.set_weights(&state.weights)?;
        }
        self.search.add(rows.start as usize..rows.end as usize, &self.job.units)
    }

    fn collect(&mut self) -> Result<Vec<i64>> {
        self.search.take_sums()
    }

    fn run_rounds(&mut self, state: &mut State, most: u64) -> Result<u64> {
        let (problem, first) = (self.job.problem, state.epoch);
        let all = u64::from(problem.training.epochs) + u64::from(problem.training.smoothing_epochs);
        let radii = &mut (first..all.min(first.saturating_add(most))).map(|epoch| problem.radius(epoch));
        let epochs = self.search.train(problem.grid, radii, &self.job.units, &mut state.weights)?;
        state.epoch += epochs;
        Ok(epochs)
    }
}
