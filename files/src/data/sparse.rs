//! Sparse matrices that stay sparse.

use super::columns::Role;
use super::{Data, DataReader, nothing_left};
use crate::{Error, MatrixMarket, Result, SparseMatrix};
use ndarray::Array2;
use std::path::Path;

/// About the bytes that a solver needs for each row and each column, even an empty one.
const BYTES_PER_LINE: f64 = 64.0;

pub(super) fn check_shape(reader: &DataReader, rows: u64, columns: u64) -> Result<usize, String> {
    match (rows as f64 + columns as f64) * BYTES_PER_LINE > reader.most_bytes as f64 {
        true => Err(format!("even a sparse {rows} x {columns} matrix does not fit in memory")),
        false if rows.min(columns) == 0 => Err(format!("the matrix is empty ({rows} x {columns})")),
        false => Ok(0),
    }
}

pub(super) fn of_matrix_market(reader: &DataReader, path: &Path, file: MatrixMarket) -> Result<Data> {
    let ((rows, columns), mut entries) = (file.shape(), Vec::new());
    check_shape(reader, rows, columns).map_err(|problem| Error::content(path, None, problem))?;
    file.for_each(|row, column, value| {
        entries.push(([row, column], value));
        if value.is_finite() { Ok(()) } else { Err(format!("the entry is {value}, and must be finite")) }
    })?;
    of_entries(reader, path, SparseMatrix { shape: [rows as u32, columns as u32], entries })
}

/// Leaves out the columns that are ignored, and looks for gaps in the others.
pub(super) fn of_entries(reader: &DataReader, path: &Path, mut matrix: SparseMatrix) -> Result<Data> {
    let [rows, width] = matrix.shape.map(|extent| extent as usize);
    let chosen = reader.choose_columns(width, |_| None, |_| Role::Values);
    let places = chosen.map_err(|problem| Error::content(path, None, problem))?.values;
    let mut dropped = Vec::new();
    for &([row, column], value) in matrix.entries.iter().filter(|entry| !entry.1.is_finite()) {
        let problem = format!("entry [{row}, {column}] is {value}, and must be finite");
        match (value.is_nan(), reader.drop_missing) {
            _ if places.binary_search(&(column as usize)).is_err() => {}
            (true, true) => dropped.push(row as usize),
            (true, false) => return Err(Error::Missing { path: path.to_owned(), line: None, cell: problem }),
            (false, _) => return Err(Error::content(path, None, problem)),
        }
    }
    dropped.sort_unstable();
    matrix.select(1, &places);
    let (names, row_names, others, labels, notes) = Default::default();
    let (values, sparse) = (Array2::zeros((rows, 0)), Some(matrix));
    let mut data =
        Data { values, sparse, names, row_names, places, others, labels, dropped: Vec::new(), notes };
    data.drop_rows(&dropped);
    if data.values.nrows() == 0 { Err(nothing_left(path)) } else { Ok(data) }
}
