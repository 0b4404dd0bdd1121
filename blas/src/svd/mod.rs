//! The singular value decomposition, and the pseudo-inverse and least squares that come from it.

mod balanced;
mod factors;
mod graded;

use crate::error::{require, same_device};
use crate::{Error, Layout, Matrix, MatrixView, Real, Result, Vector, VectorView};
use balanced::{Balanced, Scaling};
use factors::Factors;
use std::sync::OnceLock;

/// Which singular values count. By default: all that stand above rounding once the columns, the rows or both are scaled
/// to one size. So the units of a column do not decide whether it is kept.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Truncation {
    smallest: Option<f64>,
    most: Option<usize>,
}

impl Truncation {
    /// The default truncation.
    pub fn new() -> Self {
        Self::default()
    }

    /// Keeps the values of at least this size instead. It is absolute, and zeros are never kept.
    #[must_use]
    pub fn with_smallest(self, value: f64) -> Self {
        Self { smallest: Some(value), ..self }
    }

    /// Keeps at most `count` singular values.
    #[must_use]
    pub fn with_most(self, count: usize) -> Self {
        Self { most: Some(count), ..self }
    }
}

/// The thin decomposition `A = U S V^T`, on the device of `A`.
///
/// ```
/// use astragal_blas::{Matrix, Svd, Truncation, Vector};
/// use astragal_gpu_runtime::Device;
/// use ndarray::array;
///
/// // The line that best fits (0, 1), (1, 3) and (2, 4).
/// let device = Device::auto().0;
/// let design = Matrix::<f64>::from_array(&device, &array![[1.0, 0.0], [1.0, 1.0], [1.0, 2.0]])?;
/// let heights = Vector::from_slice(&device, &[1.0, 3.0, 4.0])?;
/// let line = Svd::new(&design)?.least_squares_vector(&heights, Truncation::new())?.to_vec()?;
/// assert!((line[0] - 7.0 / 6.0).abs() < 1e-14 && (line[1] - 1.5).abs() < 1e-14);
/// # Ok::<(), astragal_blas::Error>(())
/// ```
#[derive(Debug)]
pub struct Svd<T: Real> {
    factors: Factors<T>,
    /// `A`, if its singular values lie so far apart that scaling may change the rank or gain digits.
    matrix: Option<Matrix<T>>,
    /// Made on first use. It is `None` where scaling gains nothing.
    balanced: OnceLock<Option<Balanced<T>>>,
}

impl<T: Real> Svd<T> {
    /// Decomposes a matrix of any shape. On a GPU it must have fewer than 2^31 entries.
    pub fn new<'a>(matrix: impl Into<MatrixView<'a, T>>) -> Result<Self> {
        let matrix = matrix.into();
        let factors = Factors::new(matrix)?;
        let is_doubtful = factors.condition(factors.values.len()) > Self::tolerable_condition();
        let matrix = is_doubtful.then(|| matrix.to_matrix(Layout::ColumnMajor)).transpose()?;
        Ok(Self { factors, matrix, balanced: OnceLock::new() })
    }

    /// The condition that costs a third of the digits.
    fn tolerable_condition() -> f64 {
        libm::cbrt(T::epsilon().wide()).recip()
    }

    /// The singular values, largest first. Each is right to about epsilon times the largest.
    pub fn values(&self) -> &[T] {
        &self.factors.values
    }

    /// The left singular vectors, a column for each value.
    pub fn u(&self) -> &Matrix<T> {
        &self.factors.u
    }

    /// The right singular vectors, a column for each value.
    pub fn v(&self) -> &Matrix<T> {
        &self.factors.v
    }

    /// The number of singular values that are kept.
    pub fn rank(&self, truncation: Truncation) -> Result<usize> {
        self.balanced(truncation)?.map_or_else(|| self.plain_rank(truncation), |balanced| Ok(balanced.rank))
    }

    /// The condition number among the values that are kept, after any scaling. A solution may lose this factor in accuracy.
    pub fn condition(&self, truncation: Truncation) -> Result<f64> {
        match self.balanced(truncation)? {
            Some(balanced) => Ok(balanced.condition()),
            None => Ok(self.factors.condition(self.plain_rank(truncation)?)),
        }
    }

    fn plain_rank(&self, truncation: Truncation) -> Result<usize> {
        let smallest = truncation.smallest.unwrap_or(self.factors.noise().next_up());
        require!(smallest >= 0.0, "the smallest singular value to keep must be 0 or more, not {smallest}");
        let kept = self.factors.count_above(smallest.next_down().max(0.0));
        Ok(kept.min(truncation.most.unwrap_or(usize::MAX)))
    }

    /// The scaled decomposition, unless the caller cuts off the values of `A` itself.
    fn balanced(&self, truncation: Truncation) -> Result<Option<&Balanced<T>>> {
        let (Some(matrix), None) = (&self.matrix, truncation.smallest) else { return Ok(None) };
        if self.balanced.get().is_none() {
            _ = self.balanced.set(self.balance(matrix.view())?);
        }
        let balanced = self.balanced.get().and_then(Option::as_ref);
        Ok(balanced.filter(|balanced| truncation.most.is_none_or(|most| most >= balanced.rank)))
    }

    /// Scales the columns, both ways, and the rows, and keeps whichever shows a higher rank or a far better condition.
    fn balance(&self, matrix: MatrixView<'_, T>) -> Result<Option<Balanced<T>>> {
        let (mut best, mut rank) = (None, self.plain_rank(Truncation::new())?);
        let mut condition = self.factors.condition(rank);
        for scaling in [Scaling::Columns, Scaling::Both, Scaling::Rows] {
            if rank == self.values().len() && condition <= Self::tolerable_condition() {
                break;
            }
            let Some(balanced) = Balanced::new(matrix, scaling)? else { continue };
            let is_better = balanced.rank == rank && 16.0 * balanced.condition() < condition;
            // Rows that are scaled after the columns add no rounding, so at one rank they cannot do harm.
            let is_safe = is_better && scaling == Scaling::Both;
            if is_safe || ((is_better || balanced.rank > rank) && balanced.is_sound(matrix)?) {
                (rank, condition) = (balanced.rank, balanced.condition());
                best = Some(balanced);
            }
        }
        Ok(best)
    }

    /// The Moore-Penrose inverse.
    pub fn pseudo_inverse(&self, truncation: Truncation) -> Result<Matrix<T>> {
        self.invert(None, truncation, "the pseudo-inverse")
    }

    /// For each column `b` of `sides`: the shortest `x` that makes `|A x - b|` least.
    pub fn least_squares<'a>(
        &self,
        sides: impl Into<MatrixView<'a, T>>,
        truncation: Truncation,
    ) -> Result<Matrix<T>> {
        let sides = sides.into();
        sides.check_rows(self.u().rows())?;
        same_device(self.u().device(), &[sides.device()])?;
        let sides = sides.to_matrix(Layout::ColumnMajor)?;
        sides.largest_magnitude("the right-hand side")?;
        self.invert(Some(sides.view()), truncation, "the solution")
    }

    /// [Least squares](Self::least_squares) for one right-hand side.
    pub fn least_squares_vector<'a>(
        &self,
        side: impl Into<VectorView<'a, T>>,
        truncation: Truncation,
    ) -> Result<Vector<T>> {
        self.least_squares(side.into().as_column(), truncation)
            .map(Matrix::into_buffer)
            .map(Vector::from_buffer)
    }

    /// The pseudo-inverse, times `sides` if there are any.
    fn invert(
        &self,
        sides: Option<MatrixView<'_, T>>,
        truncation: Truncation,
        what: &'static str,
    ) -> Result<Matrix<T>> {
        let product = match self.balanced(truncation)? {
            Some(balanced) => match self.matrix.as_ref().zip(sides) {
                Some((matrix, sides)) => balanced.solve(matrix.view(), sides)?,
                None => balanced.invert(None)?,
            }
            .view()
            .to_matrix(Layout::RowMajor)?,
            None => self.factors.invert(self.plain_rank(truncation)?, sides)?,
        };
        match product.largest_magnitude(what) {
            Err(Error::NotFinite { .. }) => Err(Error::Overflow(what)),
            checked => checked.map(|_| product),
        }
    }
}
