//! The lasso as statisticians use it: with an intercept, scaled columns or a ridge, along a path of penalties, and with
//! cross-validation. It runs on the host, in `f64`.

mod descent;
mod fit;
mod folds;
mod gram;
mod job;
mod result;

pub use folds::Folds;
pub use result::{CrossValidation, LassoPathResult, LassoStep};

use super::columns::{Column, Columns};
use super::design::{Design, Standardization};
use super::{MOST_SWEEPS, check_penalty, check_tolerance};
use crate::error::require;
use crate::{Error, Result};
use astragal_gpu_runtime::{Device, Job};
use job::PathJob;
use ndarray::{AsArray, Ix1, Ix2};
use std::sync::{Arc, OnceLock};

/// The lasso and the elastic net for a dense or sparse matrix, along a path of penalties, with cross-validation.
///
/// At each penalty, the coefficients `x` and the intercept `c` make this least:
///
/// ```text
/// 1/2 |A x + c - b|^2 + penalty (l1_ratio |x|_1 + (1 - l1_ratio) / 2 |x|^2)
/// ```
///
/// By default there is no intercept, columns are taken as they are, and `l1_ratio` is 1. scikit-learn's `alpha` is the
/// penalty divided by the number of rows. The work is done on the CPU in `f64`, with the same bits on any number of threads,
/// and for the dense and the sparse form of a matrix. A clone shares the matrix.
///
/// ```
/// use astragal_blas::{Device, Folds, LassoPathProblem, Seed};
/// use ndarray::Array2;
///
/// let a = Array2::from_shape_fn((40, 6), |(row, column)| (row * row * (column + 2) % 17 + row % (column + 2)) as f64);
/// let b = &a.column(2) * 3.0 + 5.0;
/// let lasso = LassoPathProblem::new(&a, &b)?.with_intercept(true).with_scaling(true);
/// let (penalties, folds) = (lasso.penalties(50, 1e-4)?, Folds::shuffled(40, 5, Seed::new(1))?);
/// let path = lasso.solve(&Device::cpu(), &penalties, Some(&folds))?;
/// let best = path.validation.as_ref().unwrap().best;
/// assert!((path.coefficients[[best, 2]] - 3.0).abs() < 0.01 && (path.steps[best].intercept - 5.0).abs() < 0.1);
/// # Ok::<(), astragal_blas::Error>(())
/// ```
#[derive(Clone)]
pub struct LassoPathProblem {
    data: Arc<Columns>,
    standardization: Standardization,
    /// All rows, standardised. It is made when it is first needed.
    design: OnceLock<Arc<Design>>,
    l1_ratio: f64,
    tolerance: f64,
    most_sweeps: u64,
}

impl std::fmt::Debug for LassoPathProblem {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "LassoPathProblem({} x {})", self.rows(), self.columns())
    }
}

impl LassoPathProblem {
    /// Copies a dense matrix `A` in any layout, and the response `b`.
    pub fn new<'a, S: Copy + Into<f64> + Sync + 'a>(
        matrix: impl AsArray<'a, S, Ix2>,
        response: impl AsArray<'a, S, Ix1>,
    ) -> Result<Self> {
        let response = response.into().iter().map(|&value| value.into()).collect();
        Self::of(Columns::of_array(matrix.into(), S::into, response)?)
    }

    /// Copies a sparse matrix `A` of so many rows and columns, and the response `b`. An entry is its row, its column and its
    /// value. Entries may come in any order, and those in one place add up.
    pub fn from_entries<'a>(
        shape: (usize, usize),
        entries: impl IntoIterator<Item = (usize, usize, f64)>,
        response: impl AsArray<'a, f64, Ix1>,
    ) -> Result<Self> {
        Self::of(Columns::of_entries(shape, entries, response.into().to_vec())?)
    }

    fn of(data: Columns) -> Result<Self> {
        require!(data.rows > 0 && data.count() > 0, "the matrix is empty ({} x {})", data.rows, data.count());
        data.check_values()?;
        let (standardization, design) = Default::default();
        Ok(Self {
            data: Arc::new(data),
            standardization,
            design,
            l1_ratio: 1.0,
            tolerance: 1e-12,
            most_sweeps: MOST_SWEEPS,
        })
    }

    /// Whether to fit an intercept, which has no penalty.
    #[must_use]
    pub fn with_intercept(self, centres: bool) -> Self {
        Self {
            standardization: Standardization { centres, ..self.standardization },
            design: OnceLock::new(),
            ..self
        }
    }

    /// Whether the penalty applies to columns that are divided by their standard deviations, so that it does not depend on their
    /// units. The coefficients are still given in the columns' own units. Each fold is scaled by the rows that it fits. A
    /// [constant column](Self::constant_column) is then an error.
    #[must_use]
    pub fn with_scaling(self, scales: bool) -> Self {
        Self {
            standardization: Standardization { scales, ..self.standardization },
            design: OnceLock::new(),
            ..self
        }
    }

    /// The share of the penalty that goes to `|x|_1`: above 0, and at most 1. Below 1, this is the elastic net.
    pub fn with_l1_ratio(self, l1_ratio: f64) -> Result<Self> {
        require!(
            l1_ratio > 0.0 && l1_ratio <= 1.0,
            "the L1 ratio must be above 0 and at most 1, not {l1_ratio}"
        );
        Ok(Self { l1_ratio, ..self })
    }

    /// Ends each descent once the duality gap is at most this times the objective at `x = 0`, and at most its square root times
    /// the term `penalty l1_ratio |x|_1`. The default is 1e-12.
    pub fn with_tolerance(self, tolerance: f64) -> Result<Self> {
        Ok(Self { tolerance: check_tolerance(tolerance)?, ..self })
    }

    /// Gives up after about so many sweeps at one penalty. The default is 100,000.
    #[must_use]
    pub fn with_most_sweeps(self, most_sweeps: u64) -> Self {
        Self { most_sweeps, ..self }
    }

    /// The number of the matrix's rows.
    pub fn rows(&self) -> usize {
        self.data.rows
    }

    /// The number of the matrix's columns.
    pub fn columns(&self) -> usize {
        self.data.count()
    }

    /// The tolerance at which each descent stops.
    pub fn tolerance(&self) -> f64 {
        self.tolerance
    }

    /// The first column whose rows all have one value other than 0, so that it cannot be scaled. A column of zeros needs no
    /// scaling, since its coefficient is always 0.
    pub fn constant_column(&self) -> Option<usize> {
        let terms = &self.unchecked_design().terms;
        let is_empty =
            |column: usize| matches!(&self.data.all[column], Column::Sparse(entries) if entries.is_empty());
        (0..self.columns()).find(|&column| terms[column].is_constant && !is_empty(column))
    }

    /// The least penalty at which all coefficients are zero.
    pub fn largest_penalty(&self) -> Result<f64> {
        let design = self.design()?;
        let correlations = design.correlations(&design.combination(design.residual_terms([])));
        Ok(correlations.into_iter().fold(0.0, |most: f64, it| most.max(it.abs())) / self.l1_ratio)
    }

    /// So many penalties in equal ratios, from the [largest](Self::largest_penalty) down to `end` times that.
    pub fn penalties(&self, count: usize, end: f64) -> Result<Vec<f64>> {
        require!((1..=100_000).contains(&count), "a path has 1 to 100,000 penalties, not {count}");
        require!(end > 0.0 && end < 1.0, "the end of a path must lie between 0 and 1, not {end}");
        let largest = self.largest_penalty()?;
        require!(
            largest > 0.0,
            "no column correlates with the response, so all coefficients are 0 at every penalty; is the response constant?"
        );
        Ok((0..count)
            .map(|place| largest * libm::pow(end, place as f64 / (count - 1).max(1) as f64))
            .collect())
    }

    /// Solves for each of some penalties above 0, from the largest down, on the device's CPU threads. With folds, each penalty
    /// also gets its error on held-out rows.
    pub fn solve(
        &self,
        device: &Device,
        penalties: &[f64],
        folds: Option<&Folds>,
    ) -> Result<LassoPathResult> {
        self.job(penalties, folds)?.solve(device)
    }

    /// A solve as a job, for a [`Run`](astragal_gpu_runtime::Run) with cancelling and saved state. A round is one penalty.
    pub fn job<'p>(
        &'p self,
        penalties: &[f64],
        folds: Option<&Folds>,
    ) -> Result<impl Job<Output = LassoPathResult, Error = Error> + use<'p>> {
        let mut penalties = penalties.iter().copied().map(check_penalty).collect::<Result<Vec<_>>>()?;
        penalties.sort_by(|a, b| b.total_cmp(a));
        require!(!penalties.is_empty(), "a path needs a penalty");
        for pair in penalties.windows(2) {
            require!(pair[0] > pair[1], "the penalty {} comes twice", pair[0]);
        }
        let (rows, count) = (folds.map_or(self.rows(), |folds| folds.of_rows().len()), penalties.len());
        require!(rows == self.rows(), "the matrix has {} rows, and the folds {rows}", self.rows());
        require!(
            room_for(8 * self.columns() as u64, count)? == count,
            "{count} penalties of {} coefficients each do not fit in memory",
            self.columns()
        );
        self.design()?;
        Ok(PathJob { problem: self, penalties, folds: folds.cloned() })
    }

    fn unchecked_design(&self) -> &Arc<Design> {
        // Making it uses rayon, whose threads must not wait for each other in `get_or_init`.
        self.design.get().unwrap_or_else(|| {
            let design = Design::new(self.data.clone(), 0..0, self.standardization);
            self.design.get_or_init(|| Arc::new(design))
        })
    }

    fn design(&self) -> Result<&Arc<Design>> {
        match self.constant_column().filter(|_| self.standardization.scales) {
            Some(column) => Err(Error::Invalid(format!(
                "column {column} (counted from 0) is constant, so it cannot be scaled"
            ))),
            None => Ok(self.unchecked_design()),
        }
    }
}

/// How many of `count` things of so many bytes fit in half of the host's free memory.
fn room_for(bytes: u64, count: usize) -> Result<usize> {
    let is_little = bytes.saturating_mul(count as u64) <= 1 << 27;
    Ok(if is_little { count } else { (Device::cpu().free_memory()? / 2 / bytes).min(count as u64) as usize })
}
