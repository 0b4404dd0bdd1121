//! Putting columns on one scale.

use crate::Result;
use crate::error::require;
use ndarray::{Array2, ArrayView1, ArrayView2};

/// Sums of squares stay finite up to here.
const MOST_MAGNITUDE: f64 = 1e100;

/// What is done to each column before distances are taken. Scaling makes a constant column 0.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Scaling {
    /// Nothing. It suits columns of one unit, such as pixels.
    #[default]
    None,
    /// Its mean becomes 0, and its variance 1.
    Standard,
    /// Its least value becomes 0, and its greatest 1.
    Range,
}

/// A scaling as it was fitted to some points. It brings them within ±1, where a search for neighbours takes their
/// squared differences as they are.
#[derive(Debug)]
pub(super) struct Transform {
    /// What to subtract from each column, and what to divide by then.
    columns: Vec<(f64, f64)>,
    /// A power of two for all columns, which changes no distance's rank.
    exponent: i32,
}

impl Transform {
    /// For at least one point.
    pub(super) fn fit(scaling: Scaling, points: ArrayView2<'_, f64>) -> Result<Self> {
        require_moderate("points", points)?;
        let columns = points.columns().into_iter().map(|column| origin_and_unit(scaling, column)).collect();
        let unbounded = Self { columns, exponent: 0 };
        let largest = points
            .indexed_iter()
            .fold(0.0, |largest, ((_, column), &value)| unbounded.of(column, value).abs().max(largest));
        Ok(Self { exponent: -libm::frexp(largest).1, ..unbounded })
    }

    /// The result is row-major.
    pub(super) fn apply(&self, what: &str, points: ArrayView2<'_, f64>) -> Result<Array2<f64>> {
        let (ours, theirs) = (self.columns.len(), points.ncols());
        require!(ours == theirs, "the points have {ours} columns, and the {what} {theirs}");
        require_moderate(what, points)?;
        Ok(Array2::from_shape_fn(points.dim(), |(row, column)| self.of(column, points[[row, column]])))
    }

    fn of(&self, column: usize, value: f64) -> f64 {
        let (origin, unit) = self.columns[column];
        libm::ldexp((value - origin) / unit, self.exponent)
    }
}

fn origin_and_unit(scaling: Scaling, column: ArrayView1<'_, f64>) -> (f64, f64) {
    let [least, most] = [f64::min, f64::max].map(|pick| column.iter().copied().fold(column[0], pick));
    let (range, count) = (most - least, column.len() as f64);
    match scaling {
        Scaling::None => (0.0, 1.0),
        // It tells no rows apart, whatever a query holds there.
        _ if range == 0.0 => (least, f64::INFINITY),
        Scaling::Range => (least, range),
        Scaling::Standard => {
            let shares = || column.iter().map(|value| (value - least) / range);
            let mean = shares().sum::<f64>() / count;
            let variance = shares().map(|share| (share - mean) * (share - mean)).sum::<f64>() / count;
            (least + mean * range, (variance.sqrt() * range).max(f64::MIN_POSITIVE))
        }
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
