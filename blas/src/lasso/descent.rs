//! Block coordinate descent over the working set.
//!
//! With the other blocks held, block i minimises 1/2 |A_i x_i - r_i|^2 + penalty |x_i|_1, where r_i is b less the other
//! blocks' A_j x_j. That small problem needs only the block's Gram matrix and A_i^T r, so a sweep costs two products
//! with the columns in play, however many passes each block takes.

use super::working::BLOCK;
use super::{LassoProblem, source};
use crate::gpu::{Kernel, size};
use crate::host::Shape;
use crate::product::assign;
use crate::{Matrix, Real, Result, Vector, VectorView, VectorViewMut, gemv, matmul, norm};

/// A block is left after so many passes, or once a pass gains this many times less than its first.
pub(super) const MOST_PASSES: usize = 8;
pub(super) const SETTLED: usize = 100;

/// Some columns of A.
struct Block<T: Real> {
    columns: Matrix<T>,
    gram: Matrix<T>,
}

/// The columns in play with their coefficients, both in the order of the working set, and the residual, on a device.
pub(super) struct Descent<T: Real> {
    blocks: Vec<Block<T>>,
    coefficients: Vector<T>,
    residual: Vector<T>,
    correlations: Vector<T>,
    changes: Vector<T>,
    kernel: Option<Kernel>,
}

impl<T: Real> Descent<T> {
    pub(super) fn new(lasso: &LassoProblem<T>) -> Result<Self> {
        let (device, columns) = (lasso.device(), lasso.matrix.columns());
        let zeros = |length| Vector::zeros(device, length);
        Ok(Self {
            blocks: Vec::new(),
            coefficients: zeros(columns)?,
            residual: zeros(lasso.matrix.rows())?,
            correlations: zeros(columns)?,
            changes: zeros(BLOCK)?,
            kernel: device.is_gpu().then(|| Kernel::new(device, &source::<T>(), "descend")).transpose()?,
        })
    }

    /// Copies the blocks that the working set has gained.
    pub(super) fn load_new_blocks(&mut self, lasso: &LassoProblem<T>, working: &[u32]) -> Result<()> {
        for chosen in working.chunks(BLOCK).skip(self.blocks.len()) {
            let columns = lasso.matrix.t().gather(Some(chosen), None)?.transposed();
            self.blocks.push(Block { gram: matmul(columns.t(), &columns)?, columns });
        }
        Ok(())
    }

    /// Goes to these coefficients, and gives the squared norm of their residual. That is computed afresh, so that
    /// rounding does not build up.
    pub(super) fn go_to(&mut self, lasso: &LassoProblem<T>, coefficients: &[f64]) -> Result<f64> {
        self.coefficients.write(0, &Vec::from_iter(coefficients.iter().copied().map(T::from_wide)))?;
        assign((&lasso.side).into(), (&mut self.residual).into())?;
        for (first, Block { columns, .. }) in (0..).step_by(BLOCK).zip(&self.blocks) {
            let shape = Shape { offset: first, ..Shape::column_major(columns.columns(), 1) };
            let part = VectorView { buffer: self.coefficients.buffer(), shape };
            gemv(-T::one(), columns, part, T::one(), &mut self.residual)?;
        }
        self.squares()
    }

    /// Goes to coefficients of all columns, before any are in play, and gives the squared norm of their residual.
    pub(super) fn start_at(&mut self, lasso: &LassoProblem<T>, coefficients: &[T]) -> Result<f64> {
        assign((&lasso.side).into(), (&mut self.residual).into())?;
        if !coefficients.iter().all(T::is_zero) {
            self.coefficients.write(0, coefficients)?;
            gemv(-T::one(), &lasso.matrix, &self.coefficients, T::one(), &mut self.residual)?;
        }
        self.squares()
    }

    fn squares(&self) -> Result<f64> {
        norm(&self.residual).map(|norm| norm.wide() * norm.wide())
    }

    /// `A^T r`, for all columns in their own order.
    pub(super) fn correlations(&mut self, lasso: &LassoProblem<T>) -> Result<Vec<f64>> {
        gemv(T::one(), lasso.matrix.t(), &self.residual, T::zero(), &mut self.correlations)?;
        Ok(self.correlations.to_vec()?.into_iter().map(T::wide).collect())
    }

    /// Visits each block once, and gives the new coefficients.
    pub(super) fn sweep(&mut self, penalty: T) -> Result<Vec<f64>> {
        for (first, Block { columns: block, gram }) in (0..).step_by(BLOCK).zip(&self.blocks) {
            let shape = Shape::column_major(gram.rows(), 1);
            let (correlations, changes) = (self.correlations.buffer_mut(), self.changes.buffer_mut());
            gemv(
                T::one(),
                block.t(),
                &self.residual,
                T::zero(),
                VectorViewMut { buffer: correlations, shape },
            )?;
            let coefficients = self.coefficients.buffer_mut();
            if let (Some(gram), Some(c), Some(x), Some(changes)) = (
                gram.buffer().as_slice(),
                correlations.as_mut_slice(),
                coefficients.as_mut_slice(),
                changes.as_mut_slice(),
            ) {
                let (x, changes) = (&mut x[first..][..shape.rows], &mut changes[..shape.rows]);
                changes.copy_from_slice(x);
                descend(gram, c, penalty, x);
                changes.iter_mut().zip(x).for_each(|(change, x)| *change = *x - *change);
                // A GPU adds these zeros, which can change only the signs of zeros in the residual. No result has those.
                if changes.iter().all(T::is_zero) {
                    continue;
                }
            } else if let Some(kernel) = &self.kernel {
                let (gram, c, x) = (gram.buffer().into(), (&*correlations).into(), coefficients.into());
                // SAFETY: the arguments match, and the block lies among the coefficients.
                unsafe {
                    kernel.launch(
                        1,
                        32,
                        &[gram, size(shape.rows), c, penalty.into(), x, size(first), changes.into()],
                    )
                }?;
            }
            gemv(
                -T::one(),
                block,
                VectorView { buffer: self.changes.buffer(), shape },
                T::one(),
                &mut self.residual,
            )?;
        }
        let in_play = self.blocks.iter().map(|block| block.gram.rows()).sum();
        Ok(self.coefficients.buffer().read(0..in_play)?.into_iter().map(T::wide).collect())
    }
}

/// Gives each coefficient of a block its best value in turn, by soft thresholding. The twin in `descent.cu` does the same
/// operations in the same order, and neither fuses them.
fn descend<T: Real>(gram: &[T], correlations: &mut [T], penalty: T, coefficients: &mut [T]) {
    let (size, mut first_gain) = (coefficients.len(), None);
    for _ in 0..MOST_PASSES {
        let mut gain = T::zero();
        for (j, (x, products)) in coefficients.iter_mut().zip(gram.chunks(size)).enumerate() {
            let pull = correlations[j] + products[j] * *x;
            let moves = products[j] > T::zero() && pull.abs() > penalty;
            let best = if moves { (pull - penalty.copysign(pull)) / products[j] } else { T::zero() };
            if best != *x {
                let step = best - std::mem::replace(x, best);
                gain = gain + step * step * products[j];
                correlations.iter_mut().zip(products).for_each(|(c, &product)| *c = *c - step * product);
            }
        }
        if gain * T::from_wide(SETTLED as f64) <= *first_gain.get_or_insert(gain) {
            break;
        }
    }
}
