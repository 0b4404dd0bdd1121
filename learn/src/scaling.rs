//! Columns on one scale.

use crate::Result;
use crate::error::require;
use ndarray::ArrayView2;
use serde::{Deserialize, Serialize};

/// What is done to each column before distances are taken.
///
/// It is fitted to the rows that a model learns from, and new rows get the same shift and factor. A column that was constant
/// tells no rows apart, so scaling makes it 0, whatever a new row holds there.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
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

/// A scaling as it was fitted to a table: a value becomes `(value - origin) / unit`. Its fields are a stored format.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Fitted {
    pub kind: Scaling,
    origins: Vec<f64>,
    /// 0 for a constant column.
    units: Vec<f64>,
}

impl Scaling {
    /// `None` if there is nothing to do.
    pub(crate) fn fit(self, table: ArrayView2<'_, f64>) -> Result<Option<Fitted>> {
        if self == Self::None {
            return Ok(None);
        }
        require!(table.nrows() > 0, "there are no rows");
        let (mut origins, mut most) = (table.row(0).to_vec(), table.row(0).to_vec());
        for ((row, column), &value) in table.indexed_iter() {
            // Adding 0 leaves no negative zero, whose order min and max do not fix.
            (origins[column], most[column]) =
                (origins[column].min(value) + 0.0, most[column].max(value) + 0.0);
            require!(
                value.is_finite() && (most[column] - origins[column]).is_finite(),
                "column {column} of row {row} is {value:e}, which cannot be scaled; both count from 0"
            );
        }
        let units = most.iter().zip(&origins).map(|(most, least)| most - least).collect();
        let range = Fitted { kind: Self::Range, origins, units };
        Ok(Some(if self == Self::Range { range } else { range.standardized(table) }))
    }
}

impl Fitted {
    /// From the scaling by range, under which no square overflows.
    fn standardized(mut self, table: ArrayView2<'_, f64>) -> Self {
        let mean_of = |term: &dyn Fn(usize, f64) -> f64| {
            let mut sums = vec![0.0; table.ncols()];
            table
                .indexed_iter()
                .for_each(|((_, column), &value)| sums[column] += term(column, self.of(column, value)));
            Vec::from_iter(sums.into_iter().map(|sum| sum / table.nrows() as f64))
        };
        let means = mean_of(&|_, share| share);
        let variances = mean_of(&|column, share| (share - means[column]) * (share - means[column]));
        for (column, (origin, unit)) in self.origins.iter_mut().zip(&mut self.units).enumerate() {
            *origin += means[column] * *unit;
            *unit *= variances[column].sqrt();
        }
        Self { kind: Scaling::Standard, ..self }
    }

    /// A value, scaled. One that is not finite stays so.
    pub(crate) fn of(&self, column: usize, value: f64) -> f64 {
        let unit = if self.units[column] > 0.0 { self.units[column] } else { f64::INFINITY };
        (value - self.origins[column]) / unit
    }

    /// The inverse.
    pub(crate) fn unscaled(&self, column: usize, scaled: f64) -> f64 {
        self.origins[column] + scaled * self.units[column]
    }

    pub(crate) fn fits(&self, columns: usize) -> bool {
        self.kind != Scaling::None
            && [self.origins.len(), self.units.len()] == [columns; 2]
            && self.units.iter().all(|&unit| unit >= 0.0)
    }
}
