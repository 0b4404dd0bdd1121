//! Coefficients, with how good they are.

use crate::{Error, Result};
use serde::{Deserialize, Serialize};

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
    /// Whether pivoting has ended there.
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
        // The residual, shrunk until no column's correlation with it exceeds the penalty, is a point of the dual. The gap
        // to it is written as terms that are each 0 or more, so that nothing large cancels.
        let shrink = penalty / correlations.iter().fold(penalty, |largest, c| c.abs().max(largest));
        let slack_of =
            |(x, &column): (&f64, &u32)| penalty * x.abs() - shrink * x * correlations[column as usize];
        let slack: f64 = coefficients.iter().zip(&working).map(slack_of).sum();
        let gap = squares / 2.0 * (1.0 - shrink) * (1.0 - shrink) + slack;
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

    pub(super) fn nonzeros(&self) -> usize {
        self.coefficients.iter().filter(|&&x| x != 0.0).count()
    }
}

pub(super) fn objective(squares: f64, penalty: f64, coefficients: &[f64]) -> f64 {
    squares / 2.0 + penalty * coefficients.iter().map(|x| x.abs()).sum::<f64>()
}
