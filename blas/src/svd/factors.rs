//! The three factors of one decomposition.

use crate::ProductMethod::Vendor;
use crate::gpu::Cusolver;
use crate::{Error, Layout, Matrix, MatrixView, Real, Result};

/// `A = U S V^T`, with a column of `U` and of `V` for each singular value.
#[derive(Debug)]
pub(super) struct Factors<T: Real> {
    pub u: Matrix<T>,
    /// The singular values, largest first.
    pub values: Vec<T>,
    pub v: Matrix<T>,
}

impl<T: Real> Factors<T> {
    pub(super) fn new(matrix: MatrixView<'_, T>) -> Result<Self> {
        let wide = matrix.rows() < matrix.columns();
        let copy = matrix.to_matrix(if wide { Layout::RowMajor } else { Layout::ColumnMajor })?;
        let largest = copy.largest_magnitude("the matrix")?;
        let factors = Self::of_tall(if wide { copy.transposed() } else { copy }, largest)?;
        match factors.values.iter().all(|value| value.is_finite()) {
            true => Ok(if wide { factors.transposed() } else { factors }),
            false => Err(Error::Overflow("the largest singular value")),
        }
    }

    fn of_tall(mut matrix: Matrix<T>, largest: f64) -> Result<Self> {
        let (device, rows, columns) = (matrix.device().clone(), matrix.rows(), matrix.columns());
        // Neither library guards its sums of squares.
        let scale = T::from_wide(crate::distance::scale_for::<T>(largest, 0));
        if scale != T::one() {
            matrix = matrix.view().gather(None, Some(&vec![scale; rows]))?;
        }
        let zeros = |rows| Matrix::zeros(&device, rows, columns, Layout::ColumnMajor);
        let (u, values, v) = if device.is_gpu() && columns > 0 {
            let (values, u, vt) = Cusolver::of(&device)?.decompose(matrix.buffer_mut())?;
            (Matrix::from_buffer(u)?.transposed(), values, Matrix::from_buffer(vt)?)
        } else {
            let (mut u, mut values, mut v) = (zeros(rows)?, vec![T::zero(); columns], zeros(columns)?);
            let (u_shape, v_shape) = (u.shape(), v.shape());
            let parts =
                (matrix.view().on_host(), u.buffer_mut().as_mut_slice(), v.buffer_mut().as_mut_slice());
            if let ((Some(matrix), Some(u), Some(v)), 1..) = (parts, columns) {
                device.install(|| (T::host().decompose)(matrix, (u, u_shape), &mut values, (v, v_shape)))?;
            }
            (u, values, v)
        };
        Ok(Self { u, values: values.into_iter().map(|value| value / scale).collect(), v })
    }

    pub(super) fn transposed(self) -> Self {
        Self { u: self.v, values: self.values, v: self.u }
    }

    pub(super) fn largest(&self) -> f64 {
        self.values.first().map_or(0.0, |value| value.wide())
    }

    /// The largest singular value over the smallest of the first `rank`.
    pub(super) fn condition(&self, rank: usize) -> f64 {
        rank.checked_sub(1).map_or(1.0, |last| self.largest() / self.values[last].wide())
    }

    /// The most that the decomposition's rounding makes of a singular value of 0.
    pub(super) fn noise(&self) -> f64 {
        (self.u.rows().max(self.v.rows()) as f64 * T::epsilon().wide()).min(1e-5) * self.largest()
    }

    pub(super) fn count_above(&self, floor: f64) -> usize {
        self.values.iter().take_while(|value| value.wide() > floor).count()
    }

    /// `V S^-1 U^T` over the first `rank` values, times `sides` if there are any.
    pub(super) fn invert(&self, rank: usize, sides: Option<MatrixView<'_, T>>) -> Result<Matrix<T>> {
        let u = columns(&self.u, 0..rank);
        let projected = sides.map(|sides| Vendor.matmul(u.t(), sides)).transpose()?;
        let inverses: Vec<_> = self.values[..rank].iter().map(|value| value.recip()).collect();
        let scaled = projected.as_ref().map_or(u.t(), Matrix::view).gather(None, Some(&inverses))?;
        Vendor.matmul(columns(&self.v, 0..rank), &scaled)
    }
}

/// Some columns of a matrix.
pub(super) fn columns<T: Real>(matrix: &Matrix<T>, range: std::ops::Range<usize>) -> MatrixView<'_, T> {
    MatrixView {
        shape: matrix.shape().block((0, range.start), (matrix.rows(), range.len())),
        ..matrix.view()
    }
}
