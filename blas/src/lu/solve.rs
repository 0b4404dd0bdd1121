//! Solving with the factors.

use super::Lu;
use crate::chain::Triangle;
use crate::error::same_device;
use crate::host::Shape;
use crate::product::{assign, solve_triangular};
use crate::{Error, Layout, Matrix, MatrixView, Real, Result, Vector, VectorView, VectorViewMut};

impl<T: Real> Lu<T> {
    /// The `X` of `A X = B`, column-major. Each column of `B` is a right-hand side.
    ///
    /// A matrix that [is singular](Lu::is_singular) at this precision is [`Error::NoSolution`]. The first call finds
    /// that out, for the cost of about ten solves. [`solve`](crate::solve) also checks the residual.
    pub fn solve<'a>(&self, sides: impl Into<MatrixView<'a, T>>) -> Result<Matrix<T>> {
        let solution = self.apply_inverse(sides)?;
        if self.is_singular()? { Err(Error::NoSolution) } else { Ok(solution) }
    }

    /// [`Lu::solve`] for a matrix that is meant to be almost singular, as in inverse iteration.
    pub fn apply_inverse<'a>(&self, sides: impl Into<MatrixView<'a, T>>) -> Result<Matrix<T>> {
        let sides = sides.into();
        sides.check_rows(self.pivots.len())?;
        same_device(self.factors.device(), &[sides.device()])?;
        let solution = self.substitute(sides.gather(Some(&self.permutation), None)?)?;
        if solution.largest_magnitude("the solution").is_err() {
            sides.to_matrix(Layout::ColumnMajor)?.largest_magnitude("the right-hand side")?;
            return Err(Error::Overflow("the solution"));
        }
        Ok(solution)
    }

    /// The `x` of `A x = b`.
    pub fn solve_vector<'a>(&self, side: impl Into<VectorView<'a, T>>) -> Result<Vector<T>> {
        self.solve(side.into().as_column()).map(Matrix::into_buffer).map(Vector::from_buffer)
    }

    /// The inverse of `A`. To apply it, [`Lu::solve`] is faster and more accurate.
    pub fn inverse(&self) -> Result<Matrix<T>> {
        let (device, size) = (self.factors.device(), self.pivots.len());
        let mut identity = Matrix::zeros(device, size, size, Layout::ColumnMajor)?;
        let diagonal = Shape { steps: [size + 1, 0], ..Shape::column_major(size, 1) };
        let ones = Vector::from_slice(device, &vec![T::one(); size])?;
        assign((&ones).into(), VectorViewMut { buffer: identity.buffer_mut(), shape: diagonal })?;
        self.solve(&identity)
    }

    /// Applies the inverse of `L U`.
    pub(super) fn substitute(&self, mut sides: Matrix<T>) -> Result<Matrix<T>> {
        solve_triangular(self.factors.view(), Triangle { lower: true, unit: true }, &mut sides)?;
        solve_triangular(self.factors.view(), Triangle { lower: false, unit: false }, &mut sides)?;
        Ok(sides)
    }

    /// Applies the inverse of its transpose.
    pub(super) fn substitute_transposed(&self, mut sides: Matrix<T>) -> Result<Matrix<T>> {
        solve_triangular(self.factors.t(), Triangle { lower: true, unit: false }, &mut sides)?;
        solve_triangular(self.factors.t(), Triangle { lower: false, unit: true }, &mut sides)?;
        Ok(sides)
    }
}
