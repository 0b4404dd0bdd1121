//! Instance selection: the few rows of a table that a nearest-neighbour classifier needs.
//!
//! A genetic algorithm breeds subsets of the rows as [`Bits`]. A subset's cost weighs its leave-one-out errors against
//! its size.
//!
//! ```
//! use astragal_evo::Stop;
//! use astragal_gpu_runtime::{Device, Seed};
//! use astragal_learn::{Scaling, instances::InstanceProblem};
//! use ndarray::{Array2, array};
//!
//! // Two clumps of 20 points. A row is never its own neighbour, so each clump needs two.
//! let points = Array2::from_shape_fn((40, 1), |(row, _)| (row % 20 + row / 20 * 100) as f64);
//! let labels = [["low"; 20], ["high"; 20]].concat();
//! let (device, problem) = (Device::auto().0, InstanceProblem::new(&points, &labels, Scaling::None)?);
//! let result = problem.solve(&device, Seed::new(1), Stop::generations(50))?;
//! assert_eq!((result.kept.len(), result.correct), (4, 40));
//!
//! let nearest = problem.nearest(&device, &result.kept, &array![[90.0]])?;
//! assert_eq!(labels[nearest[0]], "high");
//! # Ok::<(), astragal_learn::Error>(())
//! ```

mod examples;
mod score;
mod transform;

use crate::error::require;
use crate::{Error, Result, Scaling};
use astragal_evo::{Bits, Genetic, Genome, Objective, Optimizer, Population, SearchResult, Stop, Survival};
use astragal_gpu_runtime::{Buffer, Device, Digest, Hasher, Job, Seed};
use astragal_rng::{HostStream, Random};
use examples::Examples;
use ndarray::{Array2, AsArray, Ix2};
use score::Scorer;
use std::sync::Arc;

/// The solver's revision, which rises with each change to the bits of a result.
const REVISION: u64 = 1;

/// The most bits in a population. A result holds a byte for each.
const MOST_BITS: usize = 1 << 30;

/// The share of the rows that a first subset has, in 2^-32. A search from half of them spends its budget on shrinking.
const FIRST_SHARE: u32 = (0.15 * u32::MAX as f64) as u32;

/// Labelled points to select from, with the settings of the search. Rows count from 0.
///
/// The cost of a subset is `(alpha * errors + (1 - alpha) * kept) / rows`. A row is an error unless the nearest kept row
/// other than itself has its label. Distances are Euclidean, and a tie goes to the lowest row.
///
/// The first use finds each row's nearest neighbours. Later ones share those, and so do clones with other settings.
#[derive(Debug, Clone)]
pub struct InstanceProblem {
    examples: Arc<Examples>,
    optimizer: Optimizer<Bits>,
    alpha: f64,
}

/// The subset of the least cost found.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct InstanceResult {
    /// The rows kept, in ascending order; at least one.
    pub kept: Vec<usize>,
    /// How many of all rows it classifies correctly, each left out in turn. The search has fitted this, so new points
    /// will fare worse.
    pub correct: usize,
    /// The search's record. A score is a cost.
    pub search: SearchResult<Bits>,
}

impl InstanceResult {
    /// A hash of every bit of this result.
    pub fn digest(&self) -> Digest {
        Hasher::new().digest(self.search.digest()).integer(self.correct as u64).finish()
    }
}

impl InstanceProblem {
    /// A point in each row, and its label. There may be 262,144 rows, and there must be two different labels.
    pub fn new<'a>(
        points: impl AsArray<'a, f64, Ix2>,
        labels: &[impl Ord],
        scaling: Scaling,
    ) -> Result<Self> {
        let examples = Examples::new(points.into(), labels, scaling)?;
        let genome = Bits::new(examples.rows())?;
        let mut settings = Genetic::suited_to(&genome);
        // Subsets then stay different for longer, and what they come to agree on holds better for new points.
        settings.survival = Survival::Crowding;
        let optimizer = Optimizer::genetic(genome, settings)?;
        Self { examples: Arc::new(examples), optimizer, alpha: 0.9 }.with_population(512)
    }

    /// Sets the weight of accuracy against size: from 0 to 1, and 0.9 by default. One error less is worth
    /// `alpha / (1 - alpha)` more rows.
    pub fn with_alpha(self, alpha: f64) -> Result<Self> {
        require!((0.0..=1.0).contains(&alpha), "alpha must be from 0 to 1, not {alpha:?}");
        Ok(Self { alpha, ..self })
    }

    /// Sets the number of members, 512 by default. Times the rows, it may be up to 2^30.
    pub fn with_population(self, population: usize) -> Result<Self> {
        let (rows, most) = (self.rows(), MOST_BITS / self.rows());
        require!(population <= most, "for {rows} rows there may be {most} members, not {population}");
        Ok(Self { optimizer: self.optimizer.with_population(population)?, ..self })
    }

    /// The number of rows.
    pub fn rows(&self) -> usize {
        self.examples.rows()
    }

    /// The number of members.
    pub fn population(&self) -> usize {
        self.optimizer.population()
    }

    /// The cost of each subset, which has a bit for each row. They are scored on their device, as in a search.
    pub fn costs(&self, subsets: &Population<Bits>) -> Result<Vec<f64>> {
        let (length, device) = (subsets.genome().genes(), subsets.buffer().device());
        require!(length == self.rows(), "the subsets have {length} bits, and there are {} rows", self.rows());
        let mut scores = Buffer::zeros(device, &[subsets.size(), 2])?;
        Scorer::new(&self.examples, self.alpha, device)?.run(subsets.buffer(), &mut scores)?;
        Ok(scores.to_vec()?.into_iter().step_by(2).collect())
    }

    /// How many rows the `kept` ones classify correctly, each left out in turn.
    pub fn leave_one_out(&self, device: &Device, kept: &[usize]) -> Result<usize> {
        let (marks, neighbors) = (self.marks(kept)?, self.examples.neighbors(device)?);
        let masks: Vec<_> = marks.into_iter().map(u64::from).collect();
        Ok(self.rows()
            - device.install(|| score::errors(device, &self.examples, neighbors, &masks, 1))?[0] as usize)
    }

    /// For each row of `queries`, the nearest of the `kept` rows. The queries are scaled as the points were.
    pub fn nearest<'a>(
        &self,
        device: &Device,
        kept: &[usize],
        queries: impl AsArray<'a, f64, Ix2>,
    ) -> Result<Vec<usize>> {
        self.examples.nearest(device, &self.marks(kept)?, queries.into())
    }

    /// Searches until `stop`. 100,000 evaluations suit a few thousand rows; many more fit these rows at the cost of new
    /// points.
    pub fn solve(&self, device: &Device, seed: Seed, stop: Stop) -> Result<InstanceResult> {
        self.job(seed, stop)?.solve(device)
    }

    /// [`solve`](Self::solve) as a job, for progress, cancelling and saved state. Its items are the evaluations.
    pub fn job(
        &self,
        seed: Seed,
        stop: Stop,
    ) -> Result<impl Job<Output = InstanceResult, Error = Error> + '_> {
        let problem = Hasher::new().digest(self.examples.digest()).float(self.alpha).finish();
        let objective = Objective::per_device(problem, |device| {
            let mut scorer = Scorer::new(&self.examples, self.alpha, device)?;
            Ok(move |subsets: &Population<Bits>, scores: &mut Buffer<f64>, _| {
                scorer.run(subsets.buffer(), scores).map_err(|error| match error {
                    Error::Runtime(error) => error.into(),
                    _ => astragal_evo::Error::Invalid(error.to_string()),
                })
            })
        });
        let optimizer = self.optimizer.clone().with_start(&self.first_generation(seed))?;
        optimizer.solver_job("instance selection", REVISION, seed, &objective, stop, |search| {
            let kept: Vec<_> = (0..self.rows()).filter(|&row| search.best[row]).collect();
            Ok(InstanceResult { correct: self.leave_one_out(&Device::cpu(), &kept)?, kept, search })
        })
    }

    /// Random subsets, none of them empty.
    fn first_generation(&self, seed: Seed) -> Array2<bool> {
        let mut subsets = Array2::from_elem((self.population(), self.rows()), false);
        for (member, mut subset) in (0..).zip(subsets.rows_mut()) {
            let random = HostStream::for_item(seed, "first subsets", member);
            subset.iter_mut().for_each(|kept| *kept = random.next_u32().get() < FIRST_SHARE);
            subset[random.next_u32().mul_high(self.rows() as u32).get() as usize] = true;
        }
        subsets
    }

    fn marks(&self, kept: &[usize]) -> Result<Vec<bool>> {
        let mut marks = vec![false; self.rows()];
        for &row in kept {
            require!(row < marks.len(), "row {row} is to be kept, and there are only {} rows", marks.len());
            marks[row] = true;
        }
        Ok(marks)
    }
}
