//! Sparse regression.
//!
//! [`LassoProblem`] solves one penalty on the device that holds its dense matrix, by `descent` and `job`. [`LassoPathProblem`], in
//! `path`, has all else, on the host. Both hand over to `pivoting` where their descent is slow.

mod basis;
mod columns;
mod descent;
mod design;
mod job;
mod path;
mod pivoting;
mod point;
mod vectors;
mod working;

pub use path::{CrossValidation, Folds, LassoPathProblem, LassoPathResult, LassoStep};

use crate::error::{require, same_device};
use crate::{Error, Layout, Matrix, Real, Result, Vector, VectorView, gemv, norm};
use astragal_gpu_runtime::{Device, Digest, Hasher, Job};
use descent::{MOST_PASSES, SETTLED};
use job::LassoJob;
use ndarray::Array1;
use working::BLOCK;

/// The sweeps after which a solve gives up, by default.
const MOST_SWEEPS: u64 = 100_000;

pub(crate) fn source<T: Real>() -> String {
    crate::gpu::source::<T>(
        &[("BLOCK", BLOCK), ("MOST_PASSES", MOST_PASSES), ("SETTLED", SETTLED)],
        include_str!("descent.cu"),
    )
}

/// The `x` that makes `1/2 |A x - b|^2 + penalty |x|_1` least, for any number of penalties.
///
/// There is no intercept, and columns are taken as they are. scikit-learn's `alpha` is the penalty divided by the
/// number of rows. Every device gives the same bits. [`LassoPathProblem`] has intercepts, scaling, the elastic net, sparse
/// matrices and cross-validation.
///
/// ```
/// use astragal_blas::{LassoProblem, Matrix, Vector};
/// use astragal_gpu_runtime::Device;
/// use ndarray::array;
///
/// let device = Device::auto().0;
/// let a = Matrix::<f64>::from_array(&device, &array![[1.0, 0.0], [0.0, 1.0]])?;
/// let lasso = LassoProblem::new(a, &Vector::from_slice(&device, &[3.0, 0.5])?)?;
/// assert_eq!(lasso.solve(1.0)?.coefficients, array![2.0, 0.0]);
/// # Ok::<(), astragal_blas::Error>(())
/// ```
#[derive(Debug)]
pub struct LassoProblem<T: Real> {
    matrix: Matrix<T>,
    side: Vector<T>,
    /// The objective at x = 0.
    scale: f64,
    tolerance: f64,
    most_sweeps: u64,
}

/// The answer to a [`LassoProblem`] at one penalty.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct LassoResult<T> {
    /// The coefficients `x` that were found.
    pub coefficients: Array1<T>,
    /// The objective's value at the coefficients.
    pub objective: f64,
    /// The duality gap: no `x` has an objective that is lower by more than this.
    pub gap: f64,
    /// Whether this is the minimum: the gap is within the tolerance, or pivoting has found it. If not, the sweeps ran
    /// out or the run was stopped.
    pub converged: bool,
    /// Passes over the columns in play. A pivot counts as one.
    pub sweeps: u64,
}

impl<T: Real> LassoResult<T> {
    /// A hash of the coefficients, the objective and the gap.
    pub fn digest(&self) -> Digest {
        let mut hasher = Hasher::new();
        let all = self.coefficients.iter().map(|x| x.wide()).chain([self.objective, self.gap]);
        all.fold(&mut hasher, Hasher::float).finish()
    }
}

impl<T: Real> LassoProblem<T> {
    /// Keeps `A`, in either layout, and a copy of `b`. A solve copies the columns that come into play.
    pub fn new<'a>(matrix: Matrix<T>, side: impl Into<VectorView<'a, T>>) -> Result<Self> {
        let side = side.into();
        require!(u32::try_from(matrix.columns()).is_ok(), "the lasso takes fewer than 2^32 columns");
        require!(
            side.len() == matrix.rows(),
            "the matrix has {} rows, and the right-hand side {}",
            matrix.rows(),
            side.len()
        );
        same_device(matrix.device(), &[side.device()])?;
        let side = side.as_column().to_matrix(Layout::ColumnMajor)?;
        for (values, what) in [(&matrix, "the matrix"), (&side, "the right-hand side")] {
            check_squares::<T>(what, values.largest_magnitude(what)?, matrix.rows())?;
        }
        let side = Vector::from_buffer(side.into_buffer());
        let (length, tolerance) = (norm(&side)?.wide(), if size_of::<T>() == 4 { 1e-5 } else { 1e-12 });
        Ok(Self { matrix, side, scale: length * length / 2.0, tolerance, most_sweeps: MOST_SWEEPS })
    }

    /// Ends the descent once the duality gap is at most this times `1/2 |b|^2`, and at most its square root times the
    /// penalty term `penalty |x|_1`. The default is 1e-12, or 1e-5 in `f32`.
    pub fn with_tolerance(self, tolerance: f64) -> Result<Self> {
        Ok(Self { tolerance: check_tolerance(tolerance)?, ..self })
    }

    /// Gives up after about so many sweeps. The default is 100,000.
    #[must_use]
    pub fn with_most_sweeps(self, most_sweeps: u64) -> Self {
        Self { most_sweeps, ..self }
    }

    /// The tolerance at which the solve stops.
    pub fn tolerance(&self) -> f64 {
        self.tolerance
    }

    /// The device that holds the problem.
    pub fn device(&self) -> &Device {
        self.matrix.device()
    }

    /// The least penalty at which all coefficients are zero.
    pub fn largest_penalty(&self) -> Result<f64> {
        let mut correlations = Vector::zeros(self.device(), self.matrix.columns())?;
        gemv(T::one(), self.matrix.t(), &self.side, T::zero(), &mut correlations)?;
        Ok(correlations.to_vec()?.into_iter().fold(0.0, |largest, value| value.wide().abs().max(largest)))
    }

    /// Solves for a penalty above 0.
    pub fn solve(&self, penalty: f64) -> Result<LassoResult<T>> {
        self.job(penalty, None)?.solve(self.device())
    }

    /// Solves from another penalty's answer, which is quicker along a path of penalties.
    pub fn solve_from(&self, penalty: f64, start: &LassoResult<T>) -> Result<LassoResult<T>> {
        self.job(penalty, Some(start))?.solve(self.device())
    }

    /// A solve as a job, for a [`Run`](astragal_gpu_runtime::Run) with cancelling and saved state.
    pub fn job<'l>(
        &'l self,
        penalty: f64,
        start: Option<&LassoResult<T>>,
    ) -> Result<impl Job<Output = LassoResult<T>, Error = Error> + use<'l, T>> {
        let (penalty, columns) = (check_penalty(penalty)?, self.matrix.columns());
        let start: Vec<_> =
            start.map_or(vec![0.0; columns], |fit| fit.coefficients.iter().map(|x| x.wide()).collect());
        require!(
            start.len() == columns && start.iter().all(|x| x.is_finite()),
            "the start must have {columns} finite coefficients"
        );
        Ok(LassoJob { lasso: self, penalty, start })
    }

    fn to_device(&self, device: &Device) -> Result<Self> {
        let copy = Self::new(self.matrix.to_device(device)?, &self.side.to_device(device)?)?;
        Ok(Self { tolerance: self.tolerance, most_sweeps: self.most_sweeps, ..copy })
    }
}

/// Refuses values up to this magnitude if sums of so many of their squares overflow or vanish.
fn check_squares<T: Real>(what: &str, largest: f64, rows: usize) -> Result<()> {
    if largest * largest * rows as f64 > T::max_value().wide() {
        return Err(Error::Overflow("a sum of squares"));
    }
    let least = T::min_positive_value().wide().sqrt() / T::epsilon().wide();
    require!(
        largest == 0.0 || largest >= least,
        "{what} stays within {largest:.1e}, where squares vanish; scale it"
    );
    Ok(())
}

fn check_tolerance(tolerance: f64) -> Result<f64> {
    require!(tolerance > 0.0 && tolerance < 1.0, "the tolerance must lie between 0 and 1, not {tolerance}");
    Ok(tolerance)
}

fn check_penalty(penalty: f64) -> Result<f64> {
    require!(
        penalty > 0.0 && penalty.is_finite(),
        "the penalty must be finite and above 0, not {penalty}; without one, this is least squares"
    );
    Ok(penalty)
}
