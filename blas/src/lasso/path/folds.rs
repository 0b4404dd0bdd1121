//! Which rows are held out together.

use crate::Result;
use crate::error::require;
use astragal_gpu_runtime::Seed;
use std::ops::Range;

/// A division of the rows into folds, for cross-validation. Each fold is held out once, and predicted from the other rows.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Folds {
    of_rows: Vec<usize>,
    count: usize,
}

impl Folds {
    /// Runs of consecutive rows, as scikit-learn's `KFold` makes them. The first `rows % count` folds have one row more.
    pub fn contiguous(rows: usize, count: usize) -> Result<Self> {
        require!(count >= 2, "cross-validation takes at least 2 folds, not {count}");
        require!(count <= rows, "{count} folds need at least {count} rows, and there are {rows}");
        let size = |fold| rows / count + usize::from(fold < rows % count);
        Ok(Self {
            of_rows: (0..count).flat_map(|fold| std::iter::repeat_n(fold, size(fold))).collect(),
            count,
        })
    }

    /// Folds of the same sizes as [`contiguous`](Self::contiguous) ones, with rows that the seed picks.
    pub fn shuffled(rows: usize, count: usize, seed: Seed) -> Result<Self> {
        let Self { of_rows, count } = Self::contiguous(rows, count)?;
        let mut order = Vec::from_iter(0..rows);
        order.sort_by_cached_key(|&row| seed.child(row as u64).value());
        Ok(Self { of_rows: order.into_iter().map(|row| of_rows[row]).collect(), count })
    }

    /// A fold for each distinct label, given the label of each row. The folds are in the order of their labels.
    pub fn from_labels<L: Ord>(labels: &[L]) -> Result<Self> {
        let distinct = Vec::from_iter(std::collections::BTreeSet::from_iter(labels));
        require!(distinct.len() >= 2, "cross-validation takes at least 2 folds, not {}", distinct.len());
        let of_rows = labels.iter().map(|label| distinct.partition_point(|&other| other < label)).collect();
        Ok(Self { of_rows, count: distinct.len() })
    }

    /// The number of folds.
    pub fn count(&self) -> usize {
        self.count
    }

    /// The fold of each row, counted from 0.
    pub fn of_rows(&self) -> &[usize] {
        &self.of_rows
    }

    /// The rows in the order of their folds, and the places that each fold has in that order.
    pub(super) fn sorted(&self) -> (Vec<usize>, Vec<Range<usize>>) {
        let mut order = Vec::from_iter(0..self.of_rows.len());
        order.sort_by_key(|&row| self.of_rows[row]);
        let start = |fold| order.partition_point(|&row| self.of_rows[row] < fold);
        let spans = (0..self.count).map(|fold| start(fold)..start(fold + 1)).collect();
        (order, spans)
    }
}
