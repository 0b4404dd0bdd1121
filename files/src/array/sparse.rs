//! Sparse matrices, as lists of entries.

use super::Limit;
use ndarray::{Array2, ArrayD};
use std::ops::Range;

/// A matrix as a list of entries.
#[derive(Debug, Clone, PartialEq)]
pub struct SparseMatrix {
    /// Rows and columns.
    pub shape: [u32; 2],
    /// The row and the column, both from 0, and the value of each entry.
    pub entries: Vec<([u32; 2], f64)>,
}

impl SparseMatrix {
    pub(super) fn new(shape: &[usize]) -> Result<Self, String> {
        match Vec::from_iter(shape.iter().map(|&extent| u32::try_from(extent)))[..] {
            [Ok(rows), Ok(columns)] => Ok(Self { shape: [rows, columns], entries: Vec::new() }),
            _ => Err(format!("a matrix has two dimensions, each below 2^32, not the shape {shape:?}")),
        }
    }

    /// The entries of a dense matrix that are not 0.
    pub(super) fn of_dense(array: &ArrayD<f64>) -> Result<Self, String> {
        let mut matrix = Self::new(array.shape())?;
        let columns = matrix.shape[1] as usize;
        let entries = array.iter().enumerate().filter(|entry| *entry.1 != 0.0);
        matrix
            .entries
            .extend(entries.map(|(at, &value)| ([at / columns, at % columns].map(|it| it as u32), value)));
        Ok(matrix)
    }

    /// Indices are floats, as all numbers of an array file are.
    pub(super) fn add(&mut self, row: f64, column: f64, value: f64) -> Result<(), String> {
        let [rows, columns] = self.shape;
        if whole(row)? >= rows as usize || whole(column)? >= columns as usize {
            return Err(format!("entry [{row}, {column}] lies outside its {rows} x {columns} matrix"));
        }
        self.entries.push(([row as u32, column as u32], value));
        Ok(())
    }

    /// Sorts the entries, and adds up those in one place.
    pub(super) fn merged(mut self) -> Self {
        self.entries.sort_by_key(|entry| entry.0);
        self.entries.dedup_by(|next, kept| (next.0 == kept.0).then(|| kept.1 += next.1).is_some());
        self
    }

    /// Keeps only these rows (axis 0) or columns (axis 1), which are in ascending order.
    pub(crate) fn select(&mut self, axis: usize, kept: &[usize]) {
        if kept.len() < self.shape[axis] as usize {
            self.shape[axis] = kept.len() as u32;
            self.entries.retain_mut(|(place, _)| {
                kept.binary_search(&(place[axis] as usize)).map(|new| place[axis] = new as u32).is_ok()
            });
        }
    }

    pub(crate) fn into_dense(self) -> Array2<f64> {
        let mut matrix = Array2::zeros(self.shape.map(|extent| extent as usize));
        self.entries
            .into_iter()
            .for_each(|(place, value)| matrix[place.map(|index| index as usize)] += value);
        matrix
    }
}

/// Checks the length of one of a sparse matrix's arrays. It may be empty, and index pointers are one more than the rows.
pub(super) fn check_part(length: usize, limit: Limit<'_>) -> Result<usize, String> {
    if length <= 2 { Ok(length) } else { limit(&[length - 1]).map(|_| length) }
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
