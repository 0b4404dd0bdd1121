//! Rank and least squares that do not depend on the units of the columns or rows.
//!
//! Rounding changes each entry by a share of its own size, so a column that is small beside the others is known as
//! well as they are. Singular values show that only once all columns have about one length (van der Sluis 1969).

use super::factors::{Factors, columns};
use super::graded::Span;
use crate::{Error, Layout, Matrix, MatrixView, Real, Result, gemm, matmul};
use ndarray::{Array1, Axis, concatenate};

/// Columns that are independent by no more than so many epsilons count as dependent. It allows for a file of 15 digits.
const DATA_ROUNDING: usize = 64;

/// Scaling by powers of two that lie within this factor of each other gains nothing.
const HARMLESS_SPREAD: f64 = 16.0;

/// What is brought to one size.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Scaling {
    Columns,
    Rows,
    /// The rows and then the columns, as a covariance matrix in mixed units needs.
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
    /// It is `None` if scaling both ways comes to the same as scaling the rows.
    pub(super) fn new(matrix: MatrixView<'_, T>, scaling: Scaling) -> Result<Option<Self>> {
        let row_scales = (scaling != Scaling::Columns).then(|| matrix.row_scales()).transpose()?;
        let mut scaled = matrix.gather(None, row_scales.as_deref())?;
        let column_scales = (scaling != Scaling::Rows).then(|| scaled.t().row_scales()).transpose()?;
        if let Some(scales) = &column_scales {
            if scaling == Scaling::Both && scales.iter().all(|scale| scale.wide() <= HARMLESS_SPREAD) {
                return Ok(None);
            }
            scaled = scaled.t().gather(None, Some(scales))?.transposed();
        }
        // Rounding is judged along what has been scaled last.
        let scaled = if scaling == Scaling::Rows { scaled.transposed() } else { scaled };
        let factors = Factors::new(scaled.view())?;
        let rank = factors.count_above(factors.noise());
        let mut balanced = Self { row_scales, column_scales, factors, rank };
        balanced.look_below_noise(&scaled)?;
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
    fn look_below_noise(&mut self, matrix: &Matrix<T>) -> Result<()> {
        let (Factors { u, values, v }, rank) = (&self.factors, self.rank);
        let floor = DATA_ROUNDING.max(matrix.columns()) as f64 * T::epsilon().wide() * self.factors.largest();
        if rank == values.len() || floor >= self.factors.noise() {
            return Ok(());
        }
        let mut directions = columns(v, rank..values.len()).to_matrix(Layout::ColumnMajor)?;
        let mut images = matmul(matrix, &directions)?;
        let shares = self.factors.invert(rank, Some(images.view()))?;
        gemm(-T::one(), matrix, &shares, T::one(), &mut images)?;
        let found = Factors::new(images.view())?;
        if found.largest() <= floor {
            return Ok(());
        }
        directions = matmul(&directions, &found.v)?;
        gemm(-T::one(), &shares, &found.v, T::one(), &mut directions)?;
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

    /// The pseudo-inverse of `A`, times `sides` if there are any. `G = C V S^-1 U^T R` fits best and is shortest only
    /// in the balanced units. The pseudo-inverse is `P G Q`, where `P` projects onto the rows of `A` and `Q` onto its
    /// columns.
    pub(super) fn invert(&self, sides: Option<MatrixView<'_, T>>) -> Result<Matrix<T>> {
        let Factors { u, v, .. } = &self.factors;
        let mut fit = self.factors.invert(self.rank, sides.filter(|_| self.row_scales.is_none()))?;
        if let Some(scales) = &self.row_scales {
            fit = self.unscale(fit.t(), u, scales)?.transposed();
            if let Some(sides) = sides {
                fit = matmul(&fit, sides)?;
            }
        }
        match &self.column_scales {
            Some(scales) => self.unscale(fit.view(), v, scales),
            None => Ok(fit),
        }
    }

    /// Brings columns back to the caller's units, and projects them onto the span of the kept singular `vectors`.
    fn unscale(&self, points: MatrixView<'_, T>, vectors: &Matrix<T>, scales: &[T]) -> Result<Matrix<T>> {
        let points = points.gather(None, Some(scales))?;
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
        if wide.iter().any(|entry| !entry.is_finite()) {
            return Err(Error::Overflow("the solution"));
        }
        let nearest = points.device().install(|| span.project(&wide))?;
        Matrix::from_array(points.device(), &nearest.mapv(T::from_wide))
    }
}
