//! Marsaglia and Tsang's method (2000).

use super::Attempt;
use crate::Random;
use astragal_kernel::{Float, Mode, Val};

/// For a shape of at least 1, a gamma variate is nearly `centre (1 + spread z)^3`, with z normal.
#[derive(Clone, Copy)]
pub(crate) struct Gamma<F, M: Mode> {
    centre: Val<F, M>,
    spread: Val<F, M>,
}

impl<F: Float, M: Mode> Gamma<F, M> {
    #[inline(always)]
    pub(crate) fn new(shape: Val<F, M>) -> Self {
        let centre = shape - 1.0 / 3.0;
        Self { centre, spread: (1.0 / 3.0) / centre.sqrt() }
    }

    #[inline(always)]
    pub(crate) fn attempt(self, source: &(impl Random<M> + ?Sized)) -> Attempt<F, M> {
        self.judge(source.normal(), source.exponential())
    }

    /// An attempt, given a normal and an exponential.
    #[inline(always)]
    pub(crate) fn judge(self, normal: Val<F, M>, exponential: Val<F, M>) -> Attempt<F, M> {
        let t = (self.spread * normal).max(-1.0);
        // The paper's z^2 / 2 + d (1 - v + ln v), with v = (1 + t)^3 written out so that less cancels.
        let curve = 3.0 * (t.ln_1p() - t) - t.square() * (t + 3.0);
        let log_ratio = self.centre.mul_add(curve, 0.5 * normal.square());
        (self.centre * (1.0 + t).square() * (1.0 + t), (log_ratio + exponential).gt(0.0))
    }
}

/// Turns a variate of `shape + 1` into one of `shape`.
#[inline(always)]
pub(crate) fn lower_shape<F: Float, M: Mode>(
    source: &(impl Random<M> + ?Sized),
    value: Val<F, M>,
    shape: Val<F, M>,
) -> Val<F, M> {
    value * (-source.exponential::<F>() / shape).exp()
}
