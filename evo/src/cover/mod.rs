//! Weighted set cover: the cheapest columns that together cover every row.
//!
//! A genetic algorithm breeds sets of columns as [`Bits`], and a [repair](CoverProblem::repair) makes a cover of each.
//!
//! ```
//! use astragal_evo::Stop;
//! use astragal_evo::cover::CoverProblem;
//! use astragal_gpu_runtime::{Digest, Device, Seed};
//!
//! // Three rows. Column 0 covers all of them, and costs more than columns 1 and 2 together.
//! let problem = CoverProblem::new(&[6.0, 2.0, 3.0], &[vec![0, 1], vec![0, 1, 2], vec![0, 2]])?;
//! let cover = problem.solve(&Device::auto().0, Seed::new(1), Stop::generations(10))?;
//! assert_eq!((cover.cost, cover.columns), (5.0, vec![1, 2]));
//! # Ok::<(), astragal_evo::Error>(())
//! ```

mod breeding;
mod file;
mod instance;
mod repair;

pub use file::Layout;

use crate::error::require;
use crate::{Bits, Error, Genome, Objective, Optimizer, Population, Result, SearchResult, Stop};
use astragal_gpu_runtime::{Buffer, Device, Digest, Hasher, Job, Seed};
use instance::Instance;
use repair::Repair;
use std::path::Path;
use std::sync::Arc;

/// A set-cover problem, with the settings of its search. Rows and columns count from 0.
#[derive(Debug, Clone)]
pub struct CoverProblem {
    instance: Arc<Instance>,
    optimizer: Optimizer<Bits>,
    choices: u32,
}

/// The cheapest cover found. Nothing proves that there is no cheaper one.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct CoverResult {
    /// The sum of the columns' costs.
    pub cost: f64,
    /// The columns in ascending order, counted from 0. None of them can be left out.
    pub columns: Vec<usize>,
    /// The search's record.
    pub search: SearchResult<Bits>,
}

impl CoverResult {
    /// A hash of every bit of this result.
    pub fn digest(&self) -> Digest {
        self.search.digest()
    }
}

impl CoverProblem {
    /// Each column's cost, finite and not negative, and for each row the columns that cover it.
    ///
    /// There may be 2^24 columns, as many rows, and 2^30 entries. A row that nothing covers is an error.
    pub fn new(costs: &[f64], rows: &[impl AsRef<[usize]>]) -> Result<Self> {
        Self::of(Instance::new(costs, rows).map_err(Error::Invalid)?)
    }

    /// Reads a file in either of the OR-Library's [layouts](Layout). One that means different things in the two is refused.
    pub fn read(path: impl AsRef<Path>) -> Result<Self> {
        Self::of(file::read(path.as_ref(), None)?)
    }

    /// Reads a file that has this layout.
    pub fn read_as(path: impl AsRef<Path>, layout: Layout) -> Result<Self> {
        Self::of(file::read(path.as_ref(), Some(layout))?)
    }

    fn of(instance: Instance) -> Result<Self> {
        let optimizer = Optimizer::new(Bits::new(instance.costs.len())?, breeding::Breeding, 256)?;
        Ok(Self { instance: Arc::new(instance), optimizer, choices: 3 })
    }

    /// Sets the number of members, 256 by default.
    pub fn with_population(self, population: usize) -> Result<Self> {
        Ok(Self { optimizer: self.optimizer.with_population(population)?, ..self })
    }

    /// Sets how many of the best columns the repair draws from: 1 to 16, and 3 by default.
    pub fn with_choices(self, choices: u32) -> Result<Self> {
        require!((1..=16).contains(&choices), "the repair draws from 1 to 16 columns, not {choices}");
        Ok(Self { choices, ..self })
    }

    /// The number of rows.
    pub fn rows(&self) -> usize {
        self.instance.columns_of_row.len()
    }

    /// The number of columns.
    pub fn columns(&self) -> usize {
        self.optimizer.genome.genes()
    }

    /// The number of members.
    pub fn population(&self) -> usize {
        self.optimizer.population
    }

    /// Makes each member, a bit for each column, a cover without a redundant column. It gives their costs.
    ///
    /// It visits the rows from a random one on. For each that is uncovered it ranks the row's columns by cost per newly
    /// covered row, and adds one of the [best few](Self::with_choices), each half as likely as the one before. Then it
    /// drops redundant columns, the dearest first.
    pub fn repair(&self, seed: Seed, members: &mut Population<Bits>) -> Result<Vec<f64>> {
        let (length, device) = (members.genome().genes(), members.rows.device().clone());
        require!(
            length == self.columns(),
            "the members have {length} bits, and there are {} columns",
            self.columns()
        );
        let mut scores = Buffer::zeros(&device, &[members.size(), 2])?;
        Repair::new(&self.instance, self.choices, &device)?.run(seed, 0, &mut members.rows, &mut scores)?;
        Ok(scores.to_vec()?.into_iter().step_by(2).collect())
    }

    /// Searches until `stop`.
    pub fn solve(&self, device: &Device, seed: Seed, stop: Stop) -> Result<CoverResult> {
        self.job(seed, stop)?.solve(device)
    }

    /// The search as a job, for progress, cancelling and saved state.
    pub fn job(&self, seed: Seed, stop: Stop) -> Result<impl Job<Output = CoverResult, Error = Error> + '_> {
        let problem = Hasher::new().digest(self.instance.digest()).integer(self.choices.into()).finish();
        let objective = Objective::prepared(problem, |device| {
            let mut repair = Repair::new(&self.instance, self.choices, device)?;
            Ok(Box::new(move |batch| {
                repair.run(batch.seed, batch.generation, &mut batch.candidates.rows, batch.scores)
            }))
        });
        self.optimizer.solver_job("cover", 0, seed, &objective, stop, |search: SearchResult<Bits>| {
            let columns = (0..search.best.len()).filter(|&column| search.best[column]).collect();
            Ok(CoverResult { cost: search.score.value, columns, search })
        })
    }
}
