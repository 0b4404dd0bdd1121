//! Coefficients, with how good they are.

use crate::{Error, Result};
use serde::{Deserialize, Serialize};

/// The weights in `l1 |x|_1 + ridge / 2 |x|^2`.
#[derive(Clone, Copy)]
pub(super) struct Penalty {
    pub l1: f64,
    pub ridge: f64,
}

/// Saved runs store it.
#[derive(Serialize, Deserialize)]
pub(super) struct Point {
    /// Columns outside this set have a coefficient of 0.
    pub working: Vec<u32>,
    /// The coefficients of the working set, in its order.
    pub coefficients: Vec<f64>,
    pub objective: f64,
    /// The duality gap, or infinity before the first look.
    pub gap: f64,
}

/// Where a round has got.
#[derive(Serialize, Deserialize)]
pub(super) struct Progress {
    pub point: Point,
    /// The passes over the columns that it took. A pivot counts as one.
    pub sweeps: u64,
    /// Whether the point is known to be the minimum.
    pub is_minimum: bool,
}

impl Point {
    /// A point whose residual has this squared length, and these correlations with all columns.
    pub(super) fn new(
        working: Vec<u32>,
        coefficients: Vec<f64>,
        squares: f64,
        correlations: &[f64],
        penalty: f64,
    ) -> Result<Self> {
        let strongest = correlations.iter().fold(0.0, |most: f64, c| most.max(c.abs()));
        let pairs = coefficients.iter().zip(&working).map(|(&x, &column)| (x, correlations[column as usize]));
        let gap = duality_gap(squares, penalty, strongest, pairs);
        if !gap.is_finite() {
            return Err(Error::Overflow("the lasso's objective"));
        }
        Ok(Self {
            working,
            objective: objective(squares, penalty, &coefficients),
            coefficients,
            gap: gap.max(0.0),
        })
    }

    pub(super) fn is_start(&self) -> bool {
        self.gap.is_infinite()
    }

    /// The columns whose coefficients are not 0, with those coefficients.
    pub(super) fn used(&self) -> impl Iterator<Item = (usize, f64)> {
        let columns = self.working.iter().map(|&column| column as usize);
        columns.zip(self.coefficients.iter().copied()).filter(|entry| entry.1 != 0.0)
    }

    /// The coefficients of all columns.
    pub(super) fn spread(&self, columns: usize) -> Vec<f64> {
        let mut all = vec![0.0; columns];
        self.used().for_each(|(column, x)| all[column] = x);
        all
    }

    pub(super) fn nonzeros(&self) -> usize {
        self.used().count()
    }
}

/// The duality gap, from the residual's squared length, its strongest correlation with any column, and each coefficient in use with
/// its column's correlation.
pub(super) fn duality_gap(
    squares: f64,
    penalty: f64,
    strongest: f64,
    pairs: impl Iterator<Item = (f64, f64)>,
) -> f64 {
    // The residual, shrunk until no column's correlation with it exceeds the penalty, is a point of the dual. The gap
    // to it is written as terms that are each 0 or more, so that nothing large cancels.
    let shrink = penalty / strongest.max(penalty);
    let slack: f64 = pairs.map(|(x, correlation)| penalty * x.abs() - shrink * x * correlation).sum();
    squares / 2.0 * (1.0 - shrink) * (1.0 - shrink) + slack
}

/// The largest gap at which coefficients count as the minimum, where `scale` is the objective at x = 0. Among the many `x` that fit
/// about equally well only the penalty term decides, so the gap must be small beside that term too, however small the penalty.
pub(super) fn allowed_gap(tolerance: f64, scale: f64, penalty: f64, coefficients: &[f64]) -> f64 {
    (tolerance * scale).min(tolerance.sqrt() * objective(0.0, penalty, coefficients))
}

pub(super) fn objective(squares: f64, penalty: f64, coefficients: &[f64]) -> f64 {
    squares / 2.0 + penalty * coefficients.iter().map(|x| x.abs()).sum::<f64>()
}
