//! LU decomposition with partial pivoting.

mod condition;
mod cpu;
mod factor;
mod gpu;
mod sensitivity;
mod solve;
mod system;
mod textbook;

use crate::error::{require, same_device};
use crate::gpu::{Kernel, size};
use crate::host::Shape;
use crate::product::subtract;
use crate::{Error, Layout, Matrix, MatrixView, Real, Result, VectorView, matmul};
use factor::eliminate;
use std::sync::OnceLock;

pub(crate) use cpu::factor as factor_on_cpu;
#[cfg(test)]
pub(crate) use gpu::{cluster_source, source};
pub(crate) use sensitivity::HOPELESS;
pub use system::{Solution, solve};

pub(crate) const CUDA: &str = include_str!("lu.cu");

/// The order in which elimination does its work. All give the same factors, to rounding.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum LuMethod {
    /// Elimination by blocks, with the same bits on every device. They are those of the textbook's loops: the first of the
    /// largest entries is the pivot, multipliers come by division, and each step is one fused multiply-add.
    #[default]
    Blocked,
    /// The textbook's right-looking order: each pivot updates all that is left, with a rank-one product.
    Kij,
    /// The textbook's left-looking order: each column takes all its updates when its turn comes, with a triangular
    /// solve and a matrix-vector product.
    Jki,
    /// Elimination by blocks in cuSOLVER or faer.
    Vendor,
}

/// `P A = L U`, on the device of `A`.
#[derive(Debug)]
pub struct Lu<T: Real> {
    /// L below the diagonal and U from it up, column-major.
    factors: Matrix<T>,
    permutation: Vec<u32>,
    /// The diagonal of U.
    pivots: Vec<T>,
    /// The 1-norm of A.
    norm: f64,
    /// Estimated on first use.
    condition: OnceLock<f64>,
    singular: OnceLock<bool>,
}

impl<T: Real> Lu<T> {
    /// Factors a square matrix. A zero pivot is [`Error::Singular`]. Where rounding leaves a tiny one in its place,
    /// the factors are valid, and [solving](Lu::solve) is refused.
    pub fn new<'a>(matrix: impl Into<MatrixView<'a, T>>, method: LuMethod) -> Result<Self> {
        let matrix = matrix.into();
        require!(matrix.rows() == matrix.columns(), "LU needs a square matrix, not {}", matrix.size());
        Self::in_place(matrix.to_matrix(Layout::ColumnMajor)?, method)
    }

    /// Factors a square matrix in its own memory, if it is column-major.
    pub fn in_place(mut factors: Matrix<T>, method: LuMethod) -> Result<Self> {
        let size = factors.rows();
        if factors.layout() == Layout::RowMajor || factors.columns() != size {
            return Self::new(&factors, method);
        }
        let norm = factors.one_norm("the matrix")?;
        let permutation = factor::factor(&mut factors, method)?;
        let diagonal = Shape { steps: [size + 1, 0], ..Shape::column_major(size, 1) };
        let pivots = VectorView { buffer: factors.buffer(), shape: diagonal }.to_vector()?.to_vec()?;
        match pivots.iter().position(|pivot| pivot.is_zero() || !pivot.is_finite()) {
            Some(pivot) if pivots[pivot].is_zero() => Err(Error::Singular { pivot }),
            Some(_) => Err(Error::Overflow("elimination")),
            None => Ok(Self {
                factors,
                permutation,
                pivots,
                norm,
                condition: OnceLock::new(),
                singular: OnceLock::new(),
            }),
        }
    }

    /// Factors a square matrix, and chooses each pivot by its size within its own row. So a row in large units does not
    /// swallow the others, but entries of L may exceed 1.
    pub fn with_scaled_pivots<'a>(matrix: impl Into<MatrixView<'a, T>>, method: LuMethod) -> Result<Self> {
        let matrix = matrix.into();
        let norm = matrix.to_matrix(Layout::ColumnMajor)?.one_norm("the matrix")?;
        let scales = matrix.row_scales()?;
        let Self { factors, permutation, .. } = Self::in_place(matrix.gather(None, Some(&scales))?, method)?;
        // From `P R A = L U` follows `P A = (S^-1 L S) (S^-1 U)`, with `S = P R P^T`.
        let (mut entries, scale) = (factors.to_array()?, |row: usize| scales[permutation[row] as usize]);
        for ((row, column), entry) in entries.indexed_iter_mut() {
            *entry = if column < row { *entry * scale(column) } else { *entry } / scale(row);
        }
        let pivots = entries.diag().to_vec();
        if entries.iter().any(|entry| !entry.is_finite()) || pivots.iter().any(T::is_zero) {
            return Err(Error::Overflow("elimination"));
        }
        let factors =
            Matrix::from_array(factors.device(), &entries)?.view().to_matrix(Layout::ColumnMajor)?;
        Ok(Self { factors, permutation, pivots, norm, condition: OnceLock::new(), singular: OnceLock::new() })
    }

    /// L below the diagonal, without its ones, and U on and above it.
    pub fn factors(&self) -> &Matrix<T> {
        &self.factors
    }

    /// The lower triangular factor L.
    pub fn lower(&self) -> Result<Matrix<T>> {
        self.triangle(true)
    }

    /// The upper triangular factor U.
    pub fn upper(&self) -> Result<Matrix<T>> {
        self.triangle(false)
    }

    /// P: row i of `L U` is row `permutation()[i]` of `A`.
    pub fn permutation(&self) -> &[u32] {
        &self.permutation
    }

    /// The natural logarithm of the determinant's magnitude.
    pub fn log_abs_det(&self) -> f64 {
        self.pivots.iter().fold(0.0, |sum, pivot| sum + libm::log(pivot.wide().abs()))
    }

    /// The determinant's sign, 1 or -1.
    pub fn sign(&self) -> f64 {
        let (mut rows, mut flips) =
            (self.permutation.clone(), self.pivots.iter().filter(|pivot| pivot.is_sign_negative()).count());
        for place in 0..rows.len() {
            while rows[place] as usize != place {
                let home = rows[place] as usize;
                rows.swap(place, home);
                flips += 1;
            }
        }
        if flips.is_multiple_of(2) { 1.0 } else { -1.0 }
    }

    /// `|P A - L U| / |A|` in the 1-norm, given `A` again. LAPACK's tests divide it by the size and by half the type's
    /// epsilon, and accept up to 30.
    pub fn residual<'a>(&self, matrix: impl Into<MatrixView<'a, T>>) -> Result<f64> {
        let (matrix, size) = (matrix.into(), self.pivots.len());
        require!(
            [matrix.rows(), matrix.columns()] == [size; 2],
            "the factors are {size} x {size}, not {}",
            matrix.size()
        );
        same_device(self.factors.device(), &[matrix.device()])?;
        let mut difference = matrix.gather(Some(&self.permutation), None)?;
        // Chains that started at the matrix would repeat the roundings of elimination, and so hide them.
        subtract(&matmul(self.upper()?.t(), self.lower()?.t())?.transposed(), &mut difference)?;
        Ok(if size == 0 { 0.0 } else { difference.one_norm("the residual")? / self.norm })
    }

    fn triangle(&self, lower: bool) -> Result<Matrix<T>> {
        let (device, order) = (self.factors.device(), self.pivots.len());
        let mut triangle = self.factors.to_device(device)?;
        if let Some(values) = triangle.buffer_mut().as_mut_slice() {
            for (index, column) in values.chunks_mut(order.max(1)).enumerate() {
                if lower {
                    column[..index].fill(T::zero());
                    column[index] = T::one();
                } else {
                    column[index + 1..].fill(T::zero());
                }
            }
        } else {
            let kernel = Kernel::new(device, &crate::gpu::source::<T>(&[], CUDA), "keep_triangle")?;
            // SAFETY: the arguments match, and the matrix is square.
            unsafe {
                kernel.launch_over(
                    order * order,
                    &[triangle.buffer_mut().into(), size(order), size(lower.into())],
                )
            }?;
        }
        Ok(triangle)
    }
}
