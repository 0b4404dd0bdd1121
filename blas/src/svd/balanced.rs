//! Rank and least squares that do not depend on the units of the columns.
//!
//! Rounding changes each entry by a share of its own size, so a column that is small beside the others is known as
//! well as they are. Singular values show that only once all columns have about one length (van der Sluis 1969).

use super::factors::{Factors, columns};
use crate::{Layout, Matrix, MatrixView, Real, Result, gemm, matmul};
use ndarray::{Axis, concatenate};

/// Columns that are independent by no more than so many epsilons count as dependent. It allows for a file of 15 digits.
const DATA_ROUNDING: usize = 64;

/// The decomposition of `A D`, where the diagonal `D` holds powers of two that balance the columns.
#[derive(Debug)]
pub(super) struct Balanced<T: Real> {
    /// Whether `A` is the transpose of the caller's matrix, so that the caller's rows are balanced.
    is_transposed: bool,
    scales: Vec<T>,
    factors: Factors<T>,
    pub rank: usize,
}

impl<T: Real> Balanced<T> {
    pub(super) fn new(matrix: MatrixView<'_, T>, is_transposed: bool) -> Result<Self> {
        let matrix = if is_transposed { matrix.t() } else { matrix };
        let scales = matrix.t().row_scales()?;
        let scaled = matrix.t().gather(None, Some(&scales))?.transposed();
        let factors = Factors::new(scaled.view())?;
        let rank = factors.count_above(factors.noise());
        let mut balanced = Self { is_transposed, scales, factors, rank };
        balanced.look_below_noise(&scaled)?;
        Ok(balanced)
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

    /// The pseudo-inverse of the caller's matrix, times `sides` if there are any.
    pub(super) fn invert(&self, sides: Option<MatrixView<'_, T>>) -> Result<Matrix<T>> {
        if !self.is_transposed {
            return self.shorten(self.fit(sides)?);
        }
        let inverse = self.shorten(self.fit(None)?)?.transposed();
        match sides {
            Some(sides) => matmul(&inverse, sides),
            None => Ok(inverse),
        }
    }

    /// Makes solutions the shortest in the caller's units, by taking away their part in the null space.
    fn shorten(&self, mut solutions: Matrix<T>) -> Result<Matrix<T>> {
        let (v, rank) = (&self.factors.v, self.rank);
        if rank == v.rows() || self.scales.iter().all(|&scale| scale == self.scales[0]) {
            return Ok(solutions);
        }
        if v.columns() < v.rows() {
            return self.shorten_wide(solutions);
        }
        // A column that takes part in no dependency has only rounding here, which the scales could magnify.
        let mut null = columns(v, rank..v.columns()).to_matrix(Layout::RowMajor)?.to_array()?;
        let rounding = (16.0 * T::epsilon().wide() * self.condition()).min(T::epsilon().wide().sqrt());
        for (mut row, &scale) in null.rows_mut().into_iter().zip(&self.scales) {
            let takes_part = row.iter().any(|entry| entry.wide().abs() > rounding);
            row.mapv_inplace(|entry| if takes_part { entry * scale } else { T::zero() });
        }
        let null = Matrix::from_array(v.device(), &null)?;
        let shares = Self::new(null.view(), false)?.fit(Some(solutions.view()))?;
        gemm(-T::one(), &null, &shares, T::one(), &mut solutions)?;
        Ok(solutions)
    }

    /// The least-squares solutions that are shortest in the balanced units.
    fn fit(&self, sides: Option<MatrixView<'_, T>>) -> Result<Matrix<T>> {
        self.factors.invert(self.rank, sides)?.view().gather(None, Some(&self.scales))
    }

    /// [`shorten`](Self::shorten) where the thin decomposition lacks the null space. With `W = D^-1 V`, the solutions
    /// are all `x` with the same `W^T x`. For `W = Q R` the shortest is `Q R^-T W^T x`.
    fn shorten_wide(&self, solutions: Matrix<T>) -> Result<Matrix<T>> {
        let inverses: Vec<_> = self.scales.iter().map(|scale| scale.recip()).collect();
        let w = columns(&self.factors.v, 0..self.rank).gather(None, Some(&inverses))?;
        let fixed = matmul(w.t(), &solutions)?.to_array()?;
        let shortest = super::graded::shortest(w.to_array()?.mapv(T::wide), &fixed.mapv(T::wide));
        Matrix::from_array(w.device(), &shortest.mapv(T::from_wide))
    }
}
