//! Products with matrices, and triangular solves.

use crate::block::{Block, pieces};
use crate::chain::{Chain, Engine, Triangle, with_engine};
use crate::error::{require, same_device};
use crate::gpu::Cublas;
use crate::{Layout, Matrix, MatrixView, Real, Result, VectorView, VectorViewMut, sums};

/// The most terms of a chain. A longer one would lose too many digits in `f32`.
const LONGEST_CHAIN: usize = 1 << 15;

/// Who multiplies two matrices.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum ProductMethod {
    /// Our own code, with the same bits on every device. [`gemm`] and [`matmul`] use it.
    #[default]
    Blocked,
    /// cuBLAS on a GPU, and faer on the CPU. Their results agree to rounding.
    Vendor,
}

/// Sets `y` to `alpha a x + beta y`, with the same bits on every device. It is summed in `f64`. If `beta` is 0, `y` is not read.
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
    sums::apply(alpha, a, x, beta, y)
}

/// Sets `c` to `alpha a b + beta c`, with the same bits on every device. If `beta` is 0, `c` is not read. For a transpose, pass
/// [`Matrix::t`].
///
/// With an `alpha` of 1 or -1, each entry starts at `beta c`, and takes its terms by fused multiply-adds in ascending order.
/// With another `alpha`, or more than 32,768 terms, runs of that many are summed so from 0, and each is then added times
/// `alpha`. That takes memory for a second `c`.
pub fn gemm<'a, T: Real>(
    alpha: T,
    a: impl Into<MatrixView<'a, T>>,
    b: impl Into<MatrixView<'a, T>>,
    beta: T,
    c: &mut Matrix<T>,
) -> Result<()> {
    ProductMethod::Blocked.gemm(alpha, a, b, beta, c)
}

/// The product `a b`, as a new row-major matrix with the same bits on every device.
pub fn matmul<'a, T: Real>(
    a: impl Into<MatrixView<'a, T>>,
    b: impl Into<MatrixView<'a, T>>,
) -> Result<Matrix<T>> {
    ProductMethod::Blocked.matmul(a, b)
}

impl ProductMethod {
    /// Sets `c` to `alpha a b + beta c` by this method. `f32` stays `f32`: tensor cores' shorter formats are not used.
    pub fn gemm<'a, T: Real>(
        self,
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
        match self {
            _ if shape.is_empty() => Ok(()),
            Self::Vendor if a.columns() > 0 => by_vendor(alpha, a, b, beta, c),
            _ => by_chains(alpha, a, b, beta, c),
        }
    }

    /// The product `a b` by this method, as a new row-major matrix.
    pub fn matmul<'a, T: Real>(
        self,
        a: impl Into<MatrixView<'a, T>>,
        b: impl Into<MatrixView<'a, T>>,
    ) -> Result<Matrix<T>> {
        let (a, b) = (a.into(), b.into());
        check_factors(a, b)?;
        let mut product = Matrix::zeros(a.device(), a.rows(), b.columns(), Layout::RowMajor)?;
        self.gemm(T::one(), a, b, T::zero(), &mut product).map(|()| product)
    }
}

fn check_factors<T: Real>(a: MatrixView<'_, T>, b: MatrixView<'_, T>) -> Result<()> {
    require!(a.columns() == b.rows(), "a {} matrix cannot multiply a {} one", a.size(), b.size());
    same_device(a.device(), &[b.device()])
}

fn by_chains<T: Real>(
    alpha: T,
    a: MatrixView<'_, T>,
    b: MatrixView<'_, T>,
    beta: T,
    c: &mut Matrix<T>,
) -> Result<()> {
    let (device, depth, shape) = (a.device(), a.columns(), c.shape());
    if depth == 0 && beta.is_zero() {
        return Ok(c.buffer_mut().clear()?);
    }
    let is_direct = depth == 0 || (alpha.abs() == T::one() && depth <= LONGEST_CHAIN);
    let mut run =
        (!is_direct).then(|| Matrix::zeros(device, shape.rows, shape.columns, c.layout())).transpose()?;
    let run = run.as_mut().map(|run| Block::of_mut(run.buffer_mut(), shape)).transpose()?;
    let (a, b, c) = (Block::of(a)?, Block::of(b)?, Block::of_mut(c.buffer_mut(), shape)?);
    // SAFETY: views lie in their buffers, their sizes agree, and the borrows keep the target apart from the factors.
    with_engine!(device, |engine| unsafe {
        if is_direct && !beta.is_zero() && beta != T::one() {
            engine.combine(beta, c, T::zero(), c)?;
        }
        pieces(depth, LONGEST_CHAIN).try_for_each(|terms| {
            let (beta, a, b) = (
                if terms.start == 0 { beta } else { T::one() },
                a.with_columns(terms.clone()),
                b.with_rows(terms),
            );
            match run {
                None => {
                    engine.multiply(c, a, b, Chain { negates: alpha < T::zero(), from_zero: beta.is_zero() })
                }
                Some(run) => engine
                    .multiply(run, a, b, Chain { negates: false, from_zero: true })
                    .and_then(|()| engine.combine(alpha, run, beta, c)),
            }
        })
    })
}

fn by_vendor<T: Real>(
    alpha: T,
    a: MatrixView<'_, T>,
    b: MatrixView<'_, T>,
    beta: T,
    c: &mut Matrix<T>,
) -> Result<()> {
    let (device, shape, c) = (a.device(), c.shape(), c.buffer_mut());
    if let (Some(a), Some(b), Some(c)) = (a.on_host(), b.on_host(), c.as_mut_slice()) {
        if !beta.is_zero() && beta != T::one() {
            c.iter_mut().for_each(|entry| *entry = beta * *entry);
        }
        device.install(|| (T::host().multiply)((c, shape), !beta.is_zero(), alpha, a, b, true));
        return Ok(());
    }
    let blas = Cublas::of(device)?;
    let (a, b) = (blas.read(a.buffer)?.matrix(a.shape), blas.read(b.buffer)?.matrix(b.shape));
    // SAFETY: views lie in their buffers, and their sizes agree.
    unsafe { blas.gemm(alpha, a, b, beta, blas.write(c)?.matrix(shape)) }
}

/// Does the work of [`copy`](crate::copy) without cuBLAS, for vectors of one length and device.
pub(crate) fn assign<T: Real>(x: VectorView<'_, T>, y: VectorViewMut<'_, T>) -> Result<()> {
    let (device, x, y) = (x.device(), Block::of(x.as_column())?, Block::of_mut(y.buffer, y.shape)?);
    assert_eq!(x.rows(), y.rows());
    // SAFETY: views lie in their buffers, and have one length.
    with_engine!(device, |engine| unsafe { engine.combine(T::one(), x, T::zero(), y) })
}

/// Subtracts a matrix from another of its size and device.
pub(crate) fn subtract<T: Real>(a: &Matrix<T>, c: &mut Matrix<T>) -> Result<()> {
    let (device, shape) = (a.device(), c.shape());
    assert_eq!([a.rows(), a.columns()], [shape.rows, shape.columns]);
    let (a, c) = (Block::of(a.view())?, Block::of_mut(c.buffer_mut(), shape)?);
    // SAFETY: the matrices are borrowed whole, and have one size.
    with_engine!(device, |engine| unsafe { engine.combine(-T::one(), a, T::one(), c) })
}

/// Solves with a triangle of a square matrix, in place of sides that have as many rows.
pub(crate) fn solve_triangular<T: Real>(
    matrix: MatrixView<'_, T>,
    triangle: Triangle,
    sides: &mut Matrix<T>,
) -> Result<()> {
    let (device, shape) = (matrix.device(), sides.shape());
    assert!([matrix.rows(), matrix.columns()] == [shape.rows; 2]);
    let (matrix, sides) = (Block::of(matrix)?, Block::of_mut(sides.buffer_mut(), shape)?);
    // SAFETY: views lie in their buffers, and their sizes agree.
    with_engine!(device, |engine| unsafe { engine.solve(matrix, triangle, sides) })
}
