//! The matrix and the response on the host, column by column.

use crate::error::require;
use crate::{Error, Result};
use astragal_gpu_runtime::Hasher;
use bytemuck::{Pod, Zeroable, cast_slice};
use ndarray::{ArrayView2, Axis};
use rayon::prelude::*;
use std::ops::Range;

/// A column is stored in full if more than one entry in so many is not zero. The mean of any other column is then below its
/// standard deviation, so centring it after a product cancels no digits.
const SPARSITY: usize = 4;

/// The columns that are copied side by side, so that whole cache lines of a row-major source are used.
const BAND: usize = 16;

/// An entry of a sparse column.
#[derive(Debug, Clone, Copy, Pod, Zeroable)]
#[repr(C, packed(4))]
pub(super) struct Entry {
    pub row: u32,
    pub value: f64,
}

/// A column's form follows from its values alone, so dense and sparse input give the same bits.
#[derive(Debug)]
pub(super) enum Column {
    Full(Vec<f64>),
    /// The entries that are not zero, by ascending row.
    Sparse(Vec<Entry>),
}

/// The columns of the matrix, and after them the response, which is always full.
#[derive(Debug)]
pub(super) struct Columns {
    pub rows: usize,
    pub all: Vec<Column>,
    /// The number of values in the full columns.
    pub in_full: usize,
}

impl Column {
    fn of_values(values: Vec<f64>) -> Self {
        if values.iter().filter(|&&value| value != 0.0).count() > values.len() / SPARSITY {
            return Self::Full(values);
        }
        let entries = (0..).zip(values).map(|(row, value)| Entry { row, value });
        Self::Sparse(entries.filter(|entry| entry.value != 0.0).collect())
    }

    /// Entries in one row add up, in the order in which they are given.
    fn of_entries(mut entries: Vec<Entry>, rows: usize) -> Self {
        entries.sort_by_key(|entry| entry.row);
        entries.dedup_by(|next, kept| (next.row == kept.row).then(|| kept.value += next.value).is_some());
        entries.retain(|entry| entry.value != 0.0);
        if entries.len() <= rows / SPARSITY {
            return Self::Sparse(entries);
        }
        let mut values = vec![0.0; rows];
        entries.iter().for_each(|entry| values[entry.row as usize] = entry.value);
        Self::Full(values)
    }

    /// The number of values that are stored.
    pub(super) fn stored(&self) -> usize {
        match self {
            Self::Full(values) => values.len(),
            Self::Sparse(entries) => entries.len(),
        }
    }

    /// Adds `factor (column - mean)`, over these rows, to a target that has just those rows.
    pub(super) fn add_rows(&self, rows: Range<usize>, mean: f64, factor: f64, target: &mut [f64]) {
        match self {
            Self::Full(values) => {
                super::vectors::update(target, &values[rows], move |sum, value| {
                    sum + factor * (value - mean)
                });
            }
            Self::Sparse(entries) => {
                if mean != 0.0 {
                    target.iter_mut().for_each(|sum| *sum -= factor * mean);
                }
                let place = |row| entries.partition_point(|entry| (entry.row as usize) < row);
                for entry in &entries[place(rows.start)..place(rows.end)] {
                    target[entry.row as usize - rows.start] += factor * entry.value;
                }
            }
        }
    }

    /// The largest magnitude, or the row and the value of an entry that is not finite.
    fn largest_magnitude(&self) -> Result<f64, (usize, f64)> {
        let bits = |value: f64| value.abs().to_bits();
        let largest = match self {
            Self::Full(values) => {
                crate::host::with_fma(|| values.iter().fold(0, |most, &it| bits(it).max(most)))
            }
            Self::Sparse(entries) => entries.iter().fold(0, |most, entry| bits(entry.value).max(most)),
        };
        let culprit = match self {
            _ if f64::from_bits(largest).is_finite() => None,
            Self::Full(values) => values.iter().copied().enumerate().find(|it| !it.1.is_finite()),
            Self::Sparse(entries) => {
                entries.iter().map(|it| (it.row as usize, it.value)).find(|it| !it.1.is_finite())
            }
        };
        culprit.map_or(Ok(f64::from_bits(largest)), Err)
    }
}

impl Columns {
    pub(super) fn of_array<S: Copy + Sync>(
        matrix: ArrayView2<'_, S>,
        widen: impl Fn(S) -> f64 + Sync,
        response: Vec<f64>,
    ) -> Result<Self> {
        let rows = check_shape(matrix.dim(), &response)?;
        let copy = |band: ArrayView2<'_, S>| {
            let mut columns = Vec::from_iter((0..band.ncols()).map(|_| Vec::with_capacity(rows)));
            for tile in band.axis_chunks_iter(Axis(0), 128) {
                for (column, values) in columns.iter_mut().zip(tile.columns()) {
                    // Adding 0 turns -0 into the 0 that a sparse matrix leaves out.
                    column.extend((0..values.len()).map(|row| widen(values[row]) + 0.0));
                }
            }
            columns.into_iter().map(Column::of_values)
        };
        let bands = Vec::from_iter(matrix.axis_chunks_iter(Axis(1), BAND));
        Ok(Self::with_response(bands.into_par_iter().flat_map_iter(copy).collect(), response))
    }

    pub(super) fn of_entries(
        shape: (usize, usize),
        entries: impl IntoIterator<Item = (usize, usize, f64)>,
        response: Vec<f64>,
    ) -> Result<Self> {
        let (rows, mut columns) = (check_shape(shape, &response)?, vec![Vec::new(); shape.1]);
        for (row, column, value) in entries {
            require!(
                row < rows && column < shape.1,
                "entry [{row}, {column}] lies outside the {rows} x {} matrix",
                shape.1
            );
            columns[column].push(Entry { row: row as u32, value });
        }
        let columns = columns.into_par_iter().map(|entries| Column::of_entries(entries, rows));
        Ok(Self::with_response(columns.collect(), response))
    }

    fn with_response(mut all: Vec<Column>, response: Vec<f64>) -> Self {
        let rows = response.len();
        all.push(Column::Full(response));
        let in_full = rows * all.iter().filter(|column| matches!(column, Column::Full(_))).count();
        Self { rows, all, in_full }
    }

    /// The number of the matrix's columns, which is also the place of the response.
    pub(super) fn count(&self) -> usize {
        self.all.len() - 1
    }

    /// The number of values that are stored for the matrix.
    pub(super) fn stored(&self) -> usize {
        self.all[..self.count()].iter().map(Column::stored).sum()
    }

    /// Refuses values that are not finite, or whose squares are out of range.
    pub(super) fn check_values(&self) -> Result<()> {
        let (matrix, response) = self.all.split_at(self.count());
        for (columns, what) in [(matrix, "the matrix"), (response, "the response")] {
            let mut largest = 0.0f64;
            for (column, values) in columns.iter().enumerate() {
                let not_finite = |(row, value)| Error::NotFinite { what, row, column, value };
                largest = largest.max(values.largest_magnitude().map_err(not_finite)?);
            }
            super::check_squares::<f64>(what, largest, self.rows)?;
        }
        Ok(())
    }

    /// A copy whose row i is row `order[i]`.
    pub(super) fn reordered(&self, order: &[usize]) -> Self {
        let mut places = vec![0; self.rows];
        (0..).zip(order).for_each(|(place, &row)| places[row] = place);
        let reorder = |column: &Column| match column {
            Column::Full(values) => Column::Full(order.iter().map(|&row| values[row]).collect()),
            Column::Sparse(entries) => {
                let moved = entries.iter().map(|&entry| Entry { row: places[entry.row as usize], ..entry });
                Column::of_entries(moved.collect(), self.rows)
            }
        };
        Self { all: self.all.par_iter().map(reorder).collect(), ..*self }
    }

    pub(super) fn hash(&self, hasher: &mut Hasher) {
        for column in &self.all {
            match column {
                Column::Full(values) => hasher.integer(0).bytes(cast_slice(values)),
                Column::Sparse(entries) => hasher.integer(1).bytes(cast_slice(entries)),
            };
        }
    }
}

/// Gives the number of rows.
fn check_shape((rows, columns): (usize, usize), response: &[f64]) -> Result<usize> {
    require!(u32::try_from(rows.max(columns)).is_ok(), "the lasso takes fewer than 2^32 rows and columns");
    require!(response.len() == rows, "the matrix has {rows} rows, and the response {}", response.len());
    Ok(rows)
}
