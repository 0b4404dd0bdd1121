//! Sparse matrices, made dense.

use super::Limit;
use ndarray::{Array2, ArrayD};
use std::ops::Range;

/// A matrix of zeros to which a file's entries are added. Indices are floats, as all numbers of an array file are.
pub(super) struct Dense(Array2<f64>);

impl Dense {
    pub(super) fn new(shape: &[usize], limit: Limit<'_>) -> Result<Self, String> {
        let &[rows, columns] = shape else {
            return Err(format!("a sparse matrix has two dimensions, not the shape {shape:?}"));
        };
        limit(shape).map(|_| Self(Array2::zeros((rows, columns))))
    }

    pub(super) fn add(&mut self, row: f64, column: f64, value: f64) -> Result<(), String> {
        let (rows, columns) = self.0.dim();
        let entry = self.0.get_mut([whole(row)?, whole(column)?]);
        *entry.ok_or_else(|| {
            format!("entry [{row}, {column}] lies outside its {rows} x {columns} matrix")
        })? += value;
        Ok(())
    }

    pub(super) fn finish(self) -> ArrayD<f64> {
        self.0.into_dyn()
    }
}

pub(super) fn whole(number: f64) -> Result<usize, String> {
    match number >= 0.0 && number.fract() == 0.0 {
        true => Ok(number as usize),
        false => Err(format!("an index or size of its sparse matrix is {number}")),
    }
}

/// In a compressed form, each of `lines` rows or columns with the places of its entries among the `stored` ones.
/// `starts` has the first place of each, and then the end of the last.
pub(super) fn spans(
    starts: &[f64],
    lines: usize,
    stored: usize,
) -> Result<impl Iterator<Item = (f64, Range<usize>)>, String> {
    let are_places = starts.iter().all(|&start| whole(start).is_ok_and(|start| start <= stored));
    match are_places && starts.len() == lines + 1 && starts[0] == 0.0 && starts.is_sorted() {
        true => Ok((0u64..)
            .zip(starts.windows(2))
            .map(|(line, ends)| (line as f64, ends[0] as usize..ends[1] as usize))),
        false => Err("the index pointers of its sparse matrix are damaged".into()),
    }
}
