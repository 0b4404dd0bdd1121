//! Block coordinate descent.
//!
//! With the other blocks held, block i minimises 1/2 |A_i x_i - r_i|^2 + penalty |x_i|_1, where r_i is b less the other
//! blocks' A_j x_j. That small problem needs only the block's Gram matrix and A_i^T r, so a sweep costs two products
//! with A however many passes each block takes.

use super::{Lasso, source};
use crate::gpu::{Kernel, size};
use crate::host::Shape;
use crate::{Real, Result, Vector, VectorView, VectorViewMut, copy, gemv, norm};

/// The columns of a block.
pub(super) const BLOCK: usize = 128;

/// A block is left after so many passes, or once a pass gains this many times less than its first.
pub(super) const MOST_PASSES: usize = 8;
pub(super) const SETTLED: usize = 100;

/// The coefficients and their residual, on a device.
pub(super) struct Descent<T: Real> {
    coefficients: Vector<T>,
    residual: Vector<T>,
    correlations: Vector<T>,
    changes: Vector<T>,
    kernel: Option<Kernel>,
}

impl<T: Real> Descent<T> {
    pub(super) fn new(lasso: &Lasso<T>) -> Result<Self> {
        let (device, columns) = (lasso.device(), lasso.matrix.columns());
        let zeros = |length| Vector::zeros(device, length);
        let kernel = device.is_gpu().then(|| Kernel::new(device, &source::<T>(), "descend")).transpose()?;
        let (coefficients, residual) = (zeros(columns)?, zeros(lasso.matrix.rows())?);
        Ok(Self { coefficients, residual, correlations: zeros(columns)?, changes: zeros(BLOCK)?, kernel })
    }

    /// Goes to these coefficients, and gives the squared norm of their residual. That is computed afresh, so that
    /// rounding does not build up.
    pub(super) fn go_to(&mut self, lasso: &Lasso<T>, coefficients: &[f64]) -> Result<f64> {
        self.coefficients
            .buffer_mut()
            .write(0, &coefficients.iter().copied().map(T::from_wide).collect::<Vec<_>>())?;
        copy(&lasso.side, &mut self.residual)?;
        gemv(-T::one(), &lasso.matrix, &self.coefficients, T::one(), &mut self.residual)?;
        norm(&self.residual).map(|norm| norm.wide() * norm.wide())
    }

    /// `A^T r`.
    pub(super) fn correlations(&mut self, lasso: &Lasso<T>) -> Result<Vec<f64>> {
        gemv(T::one(), lasso.matrix.t(), &self.residual, T::zero(), &mut self.correlations)?;
        Ok(self.correlations.to_vec()?.into_iter().map(T::wide).collect())
    }

    /// Visits each block once, and gives the new coefficients.
    pub(super) fn sweep(&mut self, lasso: &Lasso<T>, penalty: T) -> Result<Vec<f64>> {
        for (first, gram) in (0..).step_by(BLOCK).zip(&lasso.grams) {
            let (block, shape) = (super::block(&lasso.matrix, first), Shape::column_major(gram.rows(), 1));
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
        Ok(self.coefficients.to_vec()?.into_iter().map(T::wide).collect())
    }
}

/// Gives each coefficient of a block its best value in turn, by soft thresholding.
fn descend<T: Real>(gram: &[T], correlations: &mut [T], penalty: T, coefficients: &mut [T]) {
    let (size, mut first_gain) = (coefficients.len(), None);
    for _ in 0..MOST_PASSES {
        let mut gain = T::zero();
        for (j, (x, products)) in coefficients.iter_mut().zip(gram.chunks(size)).enumerate() {
            let pull = correlations[j] + products[j] * *x;
            let moves = products[j] > T::zero() && pull.abs() > penalty;
            let best = if moves { (pull - penalty.copysign(pull)) / products[j] } else { T::zero() };
            let step = best - std::mem::replace(x, best);
            if !step.is_zero() {
                gain = gain + step * step * products[j];
                correlations.iter_mut().zip(products).for_each(|(c, &product)| *c = *c - step * product);
            }
        }
        if gain * T::from_wide(SETTLED as f64) <= *first_gain.get_or_insert(gain) {
            break;
        }
    }
}
