//! The length of a path of many short steps.

use astragal_kernel::{Float, Tracer, Val, Var};

/// A sum, and what rounding has dropped from it (compensated summation). A plain `f32` sum of equal steps drifts by a
/// percent within a million of them, and then stands still.
#[derive(Clone, Copy)]
pub(super) struct CompensatedSum<F>(Var<(Val<F>, Val<F>)>);

impl<F: Float> CompensatedSum<F> {
    pub(super) fn new(k: &Tracer, start: Val<F>) -> Self {
        Self(k.var((start, Val::ZERO)))
    }

    pub(super) fn get(self) -> Val<F> {
        self.0.get().0
    }

    pub(super) fn set(self, length: Val<F>) {
        self.0.set((length, Val::ZERO));
    }

    /// Adds `distance * factor`.
    pub(super) fn advance(self, distance: Val<F>, factor: impl Into<Val<F>>) {
        self.0.update(|(sum, dropped)| {
            let step = distance.mul_add(factor, dropped);
            (sum + step, step - ((sum + step) - sum))
        });
    }
}
