//! Products with matrices, and triangular solves.

use crate::error::{require, same_device};
use crate::gpu::Cublas;
use crate::host::{Shape, Triangle};
use crate::{Layout, Matrix, MatrixView, Real, Result, VectorView, VectorViewMut};
use astragal_gpu_runtime::Buffer;

/// Sets `y` to `alpha a x + beta y`. If `beta` is 0, `y` is not read.
pub fn gemv<'a, T: Real>(
    alpha: T,
    a: impl Into<MatrixView<'a, T>>,
    x: impl Into<VectorView<'a, T>>,
    beta: T,
    y: impl Into<VectorViewMut<'a, T>>,
) -> Result<()> {
    let (a, x, y) = (a.into(), x.into(), y.into());
    let (from, to) = (x.len(), y.shape.rows);
    require!(
        a.columns() == from && a.rows() == to,
        "a {} matrix does not take {from} elements to {to}",
        a.size()
    );
    same_device(a.device(), &[x.device(), y.buffer.device()])?;
    // cuBLAS's gemv leaves y as it is if x is empty.
    if !a.device().is_gpu() || a.shape.is_empty() {
        return multiply(alpha, a, x.as_column(), beta, (y.buffer, y.shape));
    }
    let blas = Cublas::of(y.buffer.device())?;
    let (a, x) = (blas.read(a.buffer)?.matrix(a.shape), blas.read(x.buffer)?.run(x.shape));
    // SAFETY: views lie in their buffers, and their sizes agree.
    unsafe { blas.gemv(alpha, a, x, beta, blas.write(y.buffer)?.run(y.shape)) }
}

/// Sets `c` to `alpha a b + beta c`. If `beta` is 0, `c` is not read. For a transpose, pass [`Matrix::t`].
///
/// `f32` stays `f32`: tensor cores' shorter formats are not used.
pub fn gemm<'a, T: Real>(
    alpha: T,
    a: impl Into<MatrixView<'a, T>>,
    b: impl Into<MatrixView<'a, T>>,
    beta: T,
    c: &mut Matrix<T>,
) -> Result<()> {
    let (a, b, shape) = (a.into(), b.into(), c.shape());
    check_factors(a, b)?;
    let (rows, columns) = (a.rows(), b.columns());
    require!(
        (rows, columns) == (c.rows(), c.columns()),
        "the product is {rows} x {columns}, and its target {}",
        c.view().size()
    );
    same_device(a.device(), &[c.device()])?;
    multiply(alpha, a, b, beta, (c.buffer_mut(), shape))
}

/// The product `a b`, as a new row-major matrix.
pub fn matmul<'a, T: Real>(
    a: impl Into<MatrixView<'a, T>>,
    b: impl Into<MatrixView<'a, T>>,
) -> Result<Matrix<T>> {
    let (a, b) = (a.into(), b.into());
    check_factors(a, b)?;
    let mut product = Matrix::zeros(a.device(), a.rows(), b.columns(), Layout::RowMajor)?;
    gemm(T::one(), a, b, T::zero(), &mut product).map(|()| product)
}

fn check_factors<T: Real>(a: MatrixView<'_, T>, b: MatrixView<'_, T>) -> Result<()> {
    require!(a.columns() == b.rows(), "a {} matrix cannot multiply a {} one", a.size(), b.size());
    same_device(a.device(), &[b.device()])
}

/// Multiplies operands whose sizes and devices agree.
fn multiply<T: Real>(
    alpha: T,
    a: MatrixView<'_, T>,
    b: MatrixView<'_, T>,
    beta: T,
    (c, shape): (&mut Buffer<T>, Shape),
) -> Result<()> {
    let device = c.device().clone();
    if shape.is_empty() {
        return Ok(());
    }
    if let (Some(a), Some(b), Some(c)) = (a.on_host(), b.on_host(), c.as_mut_slice()) {
        if beta != T::zero() && beta != T::one() {
            let along = if shape.steps[0] <= shape.steps[1] { shape } else { shape.transposed() };
            for (row, column) in
                (0..along.columns).flat_map(|column| (0..along.rows).map(move |row| (row, column)))
            {
                c[along.index(row, column)] = beta * c[along.index(row, column)];
            }
        }
        device.install(|| (T::host().multiply)((c, shape), beta != T::zero(), alpha, a, b, true));
        return Ok(());
    }
    let blas = Cublas::of(&device)?;
    let (a, b) = (blas.read(a.buffer)?.matrix(a.shape), blas.read(b.buffer)?.matrix(b.shape));
    // SAFETY: views lie in their buffers, and their sizes agree.
    unsafe { blas.gemm(alpha, a, b, beta, blas.write(c)?.matrix(shape)) }
}

/// Solves with a triangle of a square matrix, in place of sides that are column-major and have as many rows.
pub(crate) fn solve_triangular<T: Real>(
    matrix: MatrixView<'_, T>,
    triangle: Triangle,
    sides: &mut Matrix<T>,
) -> Result<()> {
    let (device, shape) = (matrix.device(), sides.shape());
    assert!(sides.layout() == Layout::ColumnMajor && [matrix.rows(), matrix.columns()] == [shape.rows; 2]);
    if shape.is_empty() {
        return Ok(());
    }
    if let (Some(matrix), Some(sides)) = (matrix.on_host(), sides.buffer_mut().as_mut_slice()) {
        device.install(|| (T::host().solve_triangular)(matrix, triangle, (sides, shape)));
        return Ok(());
    }
    let blas = Cublas::of(device)?;
    let matrix = blas.read(matrix.buffer)?.matrix(matrix.shape);
    // SAFETY: views lie in their buffers, and their sizes agree.
    unsafe { blas.solve_triangular(matrix, triangle, blas.write(sides.buffer_mut())?.matrix(shape)) }
}
