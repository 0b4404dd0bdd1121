//! Rank and least squares that do not depend on the units of the columns or rows.
//!
//! Rounding changes each entry by a share of its own size, so a column that is small beside the others is known as
//! well as they are. Singular values show that only once all columns have about one length (van der Sluis 1969).

use super::factors::{Factors, columns};
use super::graded::Span;
use crate::ProductMethod::Vendor;
use crate::{Layout, Matrix, MatrixView, Real, Result, Vector, norm};
use ndarray::{Array1, Array2, Axis, concatenate};

/// Columns that are independent by no more than so many epsilons count as dependent. It allows for a file of 15 digits.
const DATA_ROUNDING: usize = 64;

/// Scaling by powers of two that lie within this factor of each other gains nothing.
const HARMLESS_SPREAD: f64 = 16.0;

/// What is brought to one size.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Scaling {
    Columns,
    Rows,
    /// The columns and then the rows, as a covariance matrix in mixed units needs.
    Both,
}

/// The decomposition of `R A C`, where the diagonals `R` and `C` hold powers of two.
#[derive(Debug)]
pub(super) struct Balanced<T: Real> {
    row_scales: Option<Vec<T>>,
    column_scales: Option<Vec<T>>,
    factors: Factors<T>,
    pub rank: usize,
}

impl<T: Real> Balanced<T> {
    /// Decomposes a scaled matrix. Gives `None` if scaling both ways comes to the same as scaling the columns.
    pub(super) fn new(matrix: MatrixView<'_, T>, scaling: Scaling) -> Result<Option<Self>> {
        let column_scales = (scaling != Scaling::Rows).then(|| matrix.t().row_scales()).transpose()?;
        let mut scaled = matrix.t().gather(None, column_scales.as_deref())?.transposed();
        let row_scales = (scaling != Scaling::Columns).then(|| scaled.view().row_scales()).transpose()?;
        if let Some(scales) = &row_scales {
            if scaling == Scaling::Both && scales.iter().all(|scale| scale.wide() <= HARMLESS_SPREAD) {
                return Ok(None);
            }
            scaled = scaled.view().gather(None, Some(scales))?;
        }
        // The look below the noise takes the columns for what has been scaled.
        let scaled = if scaling == Scaling::Rows { scaled.transposed() } else { scaled };
        let factors = Factors::new(scaled.view())?;
        let rank = factors.count_above(factors.noise());
        let mut balanced = Self { row_scales, column_scales, factors, rank };
        balanced.refine_small_values(&scaled)?;
        if scaling == Scaling::Rows {
            balanced.factors = balanced.factors.transposed();
        }
        Ok(Some(balanced))
    }

    pub(super) fn condition(&self) -> f64 {
        self.factors.condition(self.rank)
    }

    /// The decomposition's rounding grows with the rows, and that of the data does not. So the directions below the
    /// noise are multiplied out again, cleared of the others, and decomposed by themselves.
    fn refine_small_values(&mut self, matrix: &Matrix<T>) -> Result<()> {
        let (Factors { u, values, v }, rank) = (&self.factors, self.rank);
        let floor = DATA_ROUNDING.max(matrix.columns()) as f64 * T::epsilon().wide() * self.factors.largest();
        if rank == values.len() || floor >= self.factors.noise() {
            return Ok(());
        }
        let mut directions = columns(v, rank..values.len()).to_matrix(Layout::ColumnMajor)?;
        let mut images = Vendor.matmul(matrix, &directions)?;
        let shares = self.factors.invert(rank, Some(images.view()))?;
        Vendor.gemm(-T::one(), matrix, &shares, T::one(), &mut images)?;
        let found = Factors::new(images.view())?;
        if found.largest() <= floor {
            return Ok(());
        }
        directions = Vendor.matmul(&directions, &found.v)?;
        Vendor.gemm(-T::one(), &shares, &found.v, T::one(), &mut directions)?;
        let joined = |known: &Matrix<T>, more: &Matrix<T>| {
            let (known, more) = (known.to_array()?, more.to_array()?);
            let both = concatenate![Axis(1), known.slice(ndarray::s![.., ..rank]), more];
            Matrix::from_array(matrix.device(), &both)
        };
        let values = [&values[..rank], &found.values].concat();
        self.factors = Factors { u: joined(u, &found.u)?, values, v: joined(v, &directions)? };
        self.rank += found.count_above(floor);
        Ok(())
    }

    /// The pseudo-inverse of `A`, times `sides` if there are any. `G = C V S^-1 U^T R` fits best and is shortest only in
    /// the balanced units. The pseudo-inverse is `P G Q`, where `P` projects onto the rows of `A` and `Q` onto its columns.
    pub(super) fn invert(&self, sides: Option<MatrixView<'_, T>>) -> Result<Matrix<T>> {
        let fit = match (&self.row_scales, sides) {
            (None, _) => self.factors.invert(self.rank, sides)?,
            (Some(scales), Some(sides)) => {
                let reachable = self.project(sides.gather(None, None)?, &self.factors.u, scales)?;
                self.factors.invert(self.rank, Some(reachable.view().gather(None, Some(scales))?.view()))?
            }
            (Some(scales), None) => {
                let transposed = self.factors.invert(self.rank, None)?.t().gather(None, Some(scales))?;
                self.project(transposed, &self.factors.u, scales)?.transposed()
            }
        };
        match &self.column_scales {
            Some(scales) => self.shorten(&fit, scales),
            None => Ok(fit),
        }
    }

    /// Brings solutions to the caller's units, and makes them the shortest there.
    ///
    /// The dropped directions are null only to rounding, so a long way along them spoils the fit. Where the way to the
    /// shortest solutions is that long, they stay the shortest in the balanced units.
    fn shorten(&self, fit: &Matrix<T>, scales: &[T]) -> Result<Matrix<T>> {
        let unscaled = || fit.view().gather(None, Some(scales));
        if self.rank == scales.len() {
            return unscaled();
        }
        let shortest = self.project(unscaled()?, &self.factors.v, scales)?;
        let inverses = Vec::from_iter(scales.iter().map(|scale| scale.recip()));
        let (before, after) = (length(fit.view(), None)?, length(shortest.view(), Some(&inverses))?);
        let along = Vendor.matmul(columns(&self.factors.v, 0..self.rank).t(), fit)?;
        let fitted = length(along.view(), Some(&self.factors.values[..self.rank]))?;
        let epsilon = T::epsilon().wide();
        let is_harmless = epsilon * self.factors.largest() * after <= libm::cbrt(epsilon) * fitted;
        if is_harmless || after <= 2.0 * before { Ok(shortest) } else { unscaled() }
    }

    /// Projects columns in the caller's units onto the span of the kept singular `vectors`, which have these scales.
    fn project(&self, points: Matrix<T>, vectors: &Matrix<T>, scales: &[T]) -> Result<Matrix<T>> {
        if self.rank == scales.len() || self.rank == 0 || scales.iter().all(|&scale| scale == scales[0]) {
            return Ok(points);
        }
        let shares =
            self.factors.values[..self.rank].iter().map(|value| value.wide() / self.factors.largest());
        let kept = columns(vectors, 0..self.rank).to_matrix(Layout::RowMajor)?.to_array()?;
        // The rows that count as noise must not add up to a kept direction.
        let least_kept = 1.0 / (4.0 * self.condition() * ((scales.len() * self.rank) as f64).sqrt());
        let span = Span {
            balanced: kept.mapv(T::wide) * Array1::from_iter(shares),
            sizes: scales.iter().map(|scale| scale.wide().recip()).collect(),
            noise: least_kept.min(DATA_ROUNDING as f64 * T::epsilon().wide()),
        };
        let wide = points.to_array()?.mapv(T::wide);
        // The caller reports an overflow.
        if wide.iter().any(|entry| !entry.is_finite()) {
            return Ok(points);
        }
        let nearest = points.device().install(|| span.project(&wide))?;
        Matrix::from_array(points.device(), &nearest.mapv(T::from_wide))
    }

    /// The solutions for `sides`. Where the rows are scaled, rounding is small only beside the largest entry of each
    /// row, and a step of refinement makes it small beside every entry.
    pub(super) fn solve(&self, matrix: MatrixView<'_, T>, sides: MatrixView<'_, T>) -> Result<Matrix<T>> {
        let solutions = self.invert(Some(sides))?;
        if self.row_scales.is_none() {
            return Ok(solutions);
        }
        let refined = solutions.to_array()? + self.correction(matrix, sides, &solutions)?.to_array()?;
        Matrix::from_array(matrix.device(), &refined)
    }

    fn correction(
        &self,
        matrix: MatrixView<'_, T>,
        sides: MatrixView<'_, T>,
        solutions: &Matrix<T>,
    ) -> Result<Matrix<T>> {
        let mut residuals = sides.to_matrix(Layout::ColumnMajor)?;
        Vendor.gemm(-T::one(), matrix, solutions, T::one(), &mut residuals)?;
        self.invert(Some(residuals.view()))
    }

    /// Whether scaled rows give the best fit to the rows as they are. They may show directions that only the faintest
    /// rows see, as in a polynomial of high degree, and the rounding of the large rows then drowns the fit.
    pub(super) fn is_sound(&self, matrix: MatrixView<'_, T>) -> Result<bool> {
        let (rows, half_the_digits) = (matrix.rows(), T::epsilon().wide().sqrt());
        if self.row_scales.is_none() || self.rank == rows {
            return Ok(true);
        }
        // Below full rank, a bad condition means that the values fall without a gap, and any cut is as good as another.
        let rounding = 64.0 * self.condition() * T::epsilon().wide();
        let is_full = self.rank == matrix.columns() && rounding <= 0.01;
        if !is_full && self.condition() * half_the_digits > 1.0 {
            return Ok(false);
        }
        // Refinement must change a trial's solution by little, in units that give the columns one size.
        let trial = Array2::from_shape_fn((rows, 1), |(row, _)| libm::cos((row * row) as f64));
        let trial = Matrix::from_array(matrix.device(), &trial)?;
        let sizes = Vec::from_iter(matrix.t().row_scales()?.into_iter().map(T::recip));
        let solution = self.invert(Some(trial.view()))?;
        let correction = self.correction(matrix, trial.view(), &solution)?;
        Ok(length(correction.view(), Some(&sizes))?
            <= half_the_digits.max(rounding) * length(solution.view(), Some(&sizes))?)
    }
}

/// The root of the sum of the squares of the entries, with the rows scaled.
fn length<T: Real>(matrix: MatrixView<'_, T>, scales: Option<&[T]>) -> Result<f64> {
    norm(&Vector::from_buffer(matrix.gather(None, scales)?.into_buffer())).map(T::wide)
}
