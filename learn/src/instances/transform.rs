//! What is done to points before their distances are taken.

use crate::error::require;
use crate::scaling::Fitted;
use crate::{Result, Scaling};
use ndarray::{Array2, ArrayView2};

/// Sums of squares stay finite up to here.
const MOST_MAGNITUDE: f64 = 1e100;

/// A scaling as it was fitted to some points. It brings them within ±1, where a search for neighbours takes their
/// squared differences as they are.
#[derive(Debug)]
pub(super) struct Transform {
    columns: usize,
    scaling: Option<Fitted>,
    /// A power of two for all columns, which changes no distance's rank.
    exponent: i32,
}

impl Transform {
    /// Fits the transform to at least one point.
    pub(super) fn fit(scaling: Scaling, points: ArrayView2<'_, f64>) -> Result<Self> {
        require_moderate("points", points)?;
        let unbounded = Self { columns: points.ncols(), scaling: scaling.fit(points)?, exponent: 0 };
        let largest = points
            .indexed_iter()
            .fold(0.0, |largest, ((_, column), &value)| unbounded.of(column, value).abs().max(largest));
        Ok(Self { exponent: -libm::frexp(largest).1, ..unbounded })
    }

    /// The result is row-major.
    pub(super) fn apply(&self, what: &str, points: ArrayView2<'_, f64>) -> Result<Array2<f64>> {
        let (ours, theirs) = (self.columns, points.ncols());
        require!(ours == theirs, "the points have {ours} columns, and the {what} {theirs}");
        require_moderate(what, points)?;
        Ok(Array2::from_shape_fn(points.dim(), |(row, column)| self.of(column, points[[row, column]])))
    }

    fn of(&self, column: usize, value: f64) -> f64 {
        libm::ldexp(self.scaling.as_ref().map_or(value, |scaling| scaling.of(column, value)), self.exponent)
    }
}

fn require_moderate(what: &str, points: ArrayView2<'_, f64>) -> Result<()> {
    for ((row, column), value) in points.indexed_iter() {
        require!(
            value.abs() <= MOST_MAGNITUDE,
            "the {what} have {value:e} in row {row}, column {column} (counted from 0), and must stay within \
             ±{MOST_MAGNITUDE:e}"
        );
    }
    Ok(())
}
