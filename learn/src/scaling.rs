//! Columns on one scale.

use crate::Result;
use crate::error::require;
use ndarray::{Array2, ArrayView2, AsArray, Ix2};
use serde::{Deserialize, Serialize};

/// Puts columns of different units on one scale, as `(value - mean) / deviation`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Scaling {
    means: Vec<f64>,
    deviations: Vec<f64>,
}

impl Scaling {
    /// Gives each column of this table a mean of 0 and a standard deviation of 1. A constant column is only shifted.
    pub fn standard<'a>(table: impl AsArray<'a, f64, Ix2>) -> Result<Self> {
        let table: ArrayView2<'_, f64> = table.into();
        require!(table.nrows() > 0, "there are no rows to scale");
        let (count, first) = (table.nrows() as f64, table.row(0));
        // Working from the first row makes the deviation of a constant column exactly 0.
        let over_rows = |step: &dyn Fn(f64, usize, f64) -> f64| {
            let mut totals = vec![0.0; table.ncols()];
            for ((_, column), &value) in table.indexed_iter() {
                totals[column] = step(totals[column], column, value - first[column]);
            }
            totals
        };
        let shifts = over_rows(&|sum, _, value| sum + value / count);
        let norms = over_rows(&|norm, column, value| libm::hypot(norm, value - shifts[column]));
        for (column, norm) in norms.iter().enumerate() {
            require!(
                norm.is_finite(),
                "column {column}, counted from 0, is not finite or too large to scale"
            );
        }
        Ok(Self {
            means: shifts.iter().zip(first).map(|(shift, first)| first + shift).collect(),
            deviations: norms
                .iter()
                .map(|&norm| if norm > 0.0 { norm / count.sqrt() } else { 1.0 })
                .collect(),
        })
    }

    /// What is taken from each column.
    pub fn means(&self) -> &[f64] {
        &self.means
    }

    /// What each column is then divided by.
    pub fn deviations(&self) -> &[f64] {
        &self.deviations
    }

    /// A table with the same columns, scaled.
    pub fn apply<'a>(&self, table: impl AsArray<'a, f64, Ix2>) -> Result<Array2<f64>> {
        self.apply_as(table.into(), |value| value)
    }

    pub(crate) fn apply_as<T>(&self, table: ArrayView2<'_, f64>, convert: fn(f64) -> T) -> Result<Array2<T>> {
        let columns = table.ncols();
        require!(self.fits(columns), "the rows have {columns} columns, and the scaling {}", self.means.len());
        Ok(Array2::from_shape_fn(table.dim(), |(row, column)| {
            convert((table[[row, column]] - self.means[column]) / self.deviations[column])
        }))
    }

    pub(crate) fn fits(&self, columns: usize) -> bool {
        [self.means.len(), self.deviations.len()] == [columns; 2]
            && self.deviations.iter().all(|&deviation| deviation > 0.0)
    }
}
