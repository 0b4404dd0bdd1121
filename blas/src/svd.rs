//! The singular value decomposition, and the pseudo-inverse and least squares that come from it.

use crate::error::{require, same_device};
use crate::gpu::Cusolver;
use crate::{Error, Layout, Matrix, MatrixView, Real, Result, Vector, VectorView, matmul};

/// Which singular values count. By default: those above max(rows, columns) x epsilon x the largest, as in NumPy,
/// or above 1e-5 x the largest if that is less, as it is for all but small matrices in `f32`.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Truncation {
    smallest: Option<f64>,
    most: Option<usize>,
}

impl Truncation {
    /// The default.
    pub fn new() -> Self {
        Self::default()
    }

    /// Keeps the values of at least this size instead. It is absolute, and zeros are never kept.
    #[must_use]
    pub fn with_smallest(self, value: f64) -> Self {
        Self { smallest: Some(value), ..self }
    }

    /// Keeps no more than so many.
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
    u: Matrix<T>,
    values: Vec<T>,
    v: Matrix<T>,
}

impl<T: Real> Svd<T> {
    /// Decomposes a matrix of any shape. On a GPU it must have fewer than 2^31 entries.
    pub fn new<'a>(matrix: impl Into<MatrixView<'a, T>>) -> Result<Self> {
        let matrix = matrix.into();
        let wide = matrix.rows() < matrix.columns();
        let copy = matrix.to_matrix(if wide { Layout::RowMajor } else { Layout::ColumnMajor })?;
        let largest = copy.largest_magnitude("the matrix")?;
        let Self { u, values, v } = Self::of_tall(if wide { copy.transposed() } else { copy }, largest)?;
        match values.iter().all(|value| value.is_finite()) {
            true => Ok(if wide { Self { u: v, values, v: u } } else { Self { u, values, v } }),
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

    /// The singular values, largest first.
    pub fn values(&self) -> &[T] {
        &self.values
    }

    /// The left singular vectors, a column for each value.
    pub fn u(&self) -> &Matrix<T> {
        &self.u
    }

    /// The right singular vectors, a column for each value.
    pub fn v(&self) -> &Matrix<T> {
        &self.v
    }

    /// The number of singular values that are kept.
    pub fn rank(&self, truncation: Truncation) -> Result<usize> {
        let largest = self.values.first().map_or(0.0, |value| value.wide());
        let noise = (self.u.rows().max(self.v.rows()) as f64 * T::epsilon().wide()).min(1e-5) * largest;
        let smallest = truncation.smallest.unwrap_or(noise.next_up());
        require!(smallest >= 0.0, "the smallest singular value to keep must be 0 or more, not {smallest}");
        let kept = self.values.iter().take_while(|value| value.wide() >= smallest && !value.is_zero());
        Ok(kept.take(truncation.most.unwrap_or(usize::MAX)).count())
    }

    /// The Moore-Penrose inverse.
    pub fn pseudo_inverse(&self, truncation: Truncation) -> Result<Matrix<T>> {
        self.unscale(self.u.t(), truncation, "the pseudo-inverse")
    }

    /// For each column `b` of `sides`: the shortest `x` that makes `|A x - b|` least.
    pub fn least_squares<'a>(
        &self,
        sides: impl Into<MatrixView<'a, T>>,
        truncation: Truncation,
    ) -> Result<Matrix<T>> {
        let (sides, rows) = (sides.into(), self.u.rows());
        require!(
            sides.rows() == rows,
            "the matrix has {rows} rows, and the right-hand side {}",
            sides.rows()
        );
        same_device(self.u.device(), &[sides.device()])?;
        let sides = sides.to_matrix(Layout::ColumnMajor)?;
        sides.largest_magnitude("the right-hand side")?;
        self.unscale(matmul(self.u.t(), &sides)?.view(), truncation, "the solution")
    }

    /// The same for one right-hand side.
    pub fn least_squares_vector<'a>(
        &self,
        side: impl Into<VectorView<'a, T>>,
        truncation: Truncation,
    ) -> Result<Vector<T>> {
        self.least_squares(side.into().as_column(), truncation)
            .map(Matrix::into_buffer)
            .map(Vector::from_buffer)
    }

    /// `V S^-1` times a matrix, over the values that are kept.
    fn unscale(
        &self,
        matrix: MatrixView<'_, T>,
        truncation: Truncation,
        what: &'static str,
    ) -> Result<Matrix<T>> {
        let rank = self.rank(truncation)?;
        let inverses: Vec<_> = self.values[..rank].iter().map(|value| value.recip()).collect();
        let kept = MatrixView { shape: matrix.shape.block((0, 0), (rank, matrix.columns())), ..matrix };
        let v = MatrixView { shape: self.v.shape().block((0, 0), (self.v.rows(), rank)), ..self.v.view() };
        let product = matmul(v, &kept.gather(None, Some(&inverses))?)?;
        match product.largest_magnitude(what) {
            Err(Error::NotFinite { .. }) => Err(Error::Overflow(what)),
            checked => checked.map(|_| product),
        }
    }
}
