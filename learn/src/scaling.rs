//! Columns on one scale.

use crate::Result;
use crate::error::require;
use ndarray::{ArrayView1, ArrayView2, ArrayViewMut2};
use serde::{Deserialize, Serialize};

/// What is done to each column before distances are taken.
///
/// It is fitted to the rows that a model learns from, and new rows get the same shift and factor. A column that was constant
/// tells no rows apart, so scaling makes it 0, whatever a new row holds there.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Scaling {
    /// No scaling. It suits columns of one unit, such as pixels.
    #[default]
    None,
    /// Each column's mean becomes 0, and its variance 1.
    Standard,
    /// Each column's least value becomes 0, and its greatest 1.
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
    /// Scales the columns of a table, and those of `others` by the table's shift and factor.
    pub fn apply(
        self,
        mut table: ArrayViewMut2<'_, f64>,
        others: Option<ArrayViewMut2<'_, f64>>,
    ) -> Result<()> {
        let Some(fitted) = self.fit(table.view())? else { return Ok(()) };
        let scale = |((_, column), value): ((usize, usize), &mut f64)| *value = fitted.of(column, *value);
        if let Some(mut others) = others {
            require!(
                fitted.fits(others.ncols()),
                "the tables have {} and {} columns",
                table.ncols(),
                others.ncols()
            );
            others.indexed_iter_mut().for_each(scale);
        }
        table.indexed_iter_mut().for_each(scale);
        Ok(())
    }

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

/// The rows that a column's median and spread are taken from.
const SAMPLED_ROWS: usize = 1000;

/// A column is centred if its median is farther from 0 than this many times its spread. Up to there, `f32` has 30,000
/// numbers within the spread.
const FARTHEST_CENTRE: f64 = 256.0;

/// Up to 1,000 values of a column, from evenly spaced rows, in rising order.
fn sorted_sample(column: ArrayView1<'_, f64>) -> Vec<f64> {
    let count = column.len().min(SAMPLED_ROWS);
    let mut sorted = Vec::from_iter((0..count).map(|index| column[index * column.len() / count]));
    sorted.sort_by(f64::total_cmp);
    sorted
}

impl Fitted {
    /// What `f32` needs to resolve a table, if anything: a shift of the columns that lie far from 0, and one power of two
    /// for all where the numbers are tiny or huge. Neither changes which rows are near each other.
    pub(crate) fn for_f32(table: ArrayView2<'_, f64>) -> Option<Self> {
        if table.is_empty() || !table.iter().all(|value| value.is_finite()) {
            return None;
        }
        // The quartiles keep a few stray rows, such as zeros for unknown values, from hiding how narrow the rest are.
        let summaries = Vec::from_iter(table.columns().into_iter().map(|column| {
            let sorted = sorted_sample(column);
            let count = sorted.len();
            let spreads = [count / 4, count / 20, 0].map(|cut| sorted[count - 1 - cut] - sorted[cut]);
            (sorted[count / 2], spreads.into_iter().find(|&spread| spread > 0.0))
        }));
        let widest = summaries.iter().filter_map(|summary| summary.1).reduce(f64::max);
        let origins = Vec::from_iter(summaries.iter().map(|&(median, spread)| {
            let is_far = spread.or(widest).is_some_and(|spread| median.abs() > FARTHEST_CENTRE * spread);
            if is_far { median } else { 0.0 }
        }));
        let offsets = table.indexed_iter().map(|((_, column), value)| (value - origins[column]).abs());
        let unit = match offsets.fold(0.0, f64::max) {
            largest if largest == 0.0 || (1e-30..=f32::MAX.into()).contains(&largest) => 1.0,
            largest => libm::scalbn(1.0, libm::ilogb(largest)),
        };
        (unit != 1.0 || origins.iter().any(|&origin| origin != 0.0)).then(|| Self {
            kind: Scaling::None,
            units: vec![unit; origins.len()],
            origins,
        })
    }

    /// What a distance of 1 between scaled rows is reported as. Without a scaling, distances are in the table's own units.
    pub(crate) fn unit_distance(&self) -> f64 {
        if self.kind == Scaling::None { self.units[0] } else { 1.0 }
    }

    /// Standardizes, starting from the scaling by range, under which no square overflows.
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
        [self.origins.len(), self.units.len()] == [columns; 2] && self.units.iter().all(|&unit| unit >= 0.0)
    }
}
