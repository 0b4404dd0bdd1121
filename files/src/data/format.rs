//! Which format a file of data has, and the formats that are not tables.

use super::{Data, DataReader, Headings, sparse, table};
use crate::array::{self, Contents, Stored};
use crate::text::Source;
use crate::{Error, Lines, MatrixMarket, Result, name_unread_format};
use ndarray::{Array2, ArrayD, Axis};
use std::path::Path;

/// The number of entries of a list or a matrix.
fn check_shape(reader: &DataReader, shape: &[usize]) -> Result<usize, String> {
    match *shape {
        [] => Ok(1),
        [rows] => reader.check_size(rows as u64, 1),
        [rows, columns] => reader.check_size(rows as u64, columns as u64),
        _ => Err(format!("a matrix has two dimensions, not the shape {shape:?}")),
    }
}

pub(super) fn of_array(
    reader: &DataReader,
    path: &Path,
    mut values: ArrayD<f64>,
    headings: &Headings,
) -> Result<Data> {
    check_shape(reader, values.shape()).map_err(|problem| Error::content(path, None, problem))?;
    (values.ndim()..2).for_each(|axis| values.insert_axis_inplace(Axis(axis)));
    reader.split(path, values.into_dimensionality().expect("it has two axes"), headings)
}

pub(super) fn read(reader: &DataReader, path: &Path) -> Result<Data> {
    let dense = |shape: &[usize]| check_shape(reader, shape);
    let sparse = |shape: &[usize]| match *shape {
        [rows, columns] if reader.keep_sparse => sparse::check_shape(reader, rows as u64, columns as u64),
        _ => dense(shape),
    };
    match array::read_stored(path, &dense, &sparse)? {
        Contents::Array(Stored::Dense(values)) => of_array(reader, path, values, &Headings::default()),
        Contents::Array(Stored::Sparse(matrix)) if reader.keep_sparse => {
            sparse::of_entries(reader, path, matrix)
        }
        Contents::Array(Stored::Sparse(matrix)) => {
            reader.split(path, matrix.into_dense(), &Headings::default())
        }
        Contents::Other(bytes) => {
            read_text(reader, path, bytes).map_err(|error| name_unread_format(path, error))
        }
    }
}

fn read_text(reader: &DataReader, path: &Path, bytes: Source) -> Result<Data> {
    let lines = Lines::new(path, bytes)?;
    if MatrixMarket::recognises(&lines) {
        let file = MatrixMarket::new(lines)?;
        if reader.keep_sparse && file.is_sparse() {
            return sparse::of_matrix_market(reader, path, file);
        }
        return reader.split(path, read_matrix_market(reader, file, path)?, &Headings::default());
    }
    MatrixMarket::refuse_without_banner(&lines)?;
    refuse_octave_workspace(&lines)?;
    table::read(reader, lines)
}

/// Repeated entries add up.
fn read_matrix_market(reader: &DataReader, matrix: MatrixMarket, path: &Path) -> Result<Array2<f64>> {
    let (rows, columns) = matrix.shape();
    reader.check_size(rows, columns).map_err(|problem| Error::content(path, None, problem))?;
    let mut values = Array2::zeros((rows as usize, columns as usize));
    matrix.for_each(|row, column, value| {
        let entry: &mut f64 = &mut values[[row as usize, column as usize]];
        *entry += value;
        if entry.is_finite() { Ok(()) } else { Err(format!("the entry is {entry}, and must be finite")) }
    })?;
    Ok(values)
}

/// Octave saves text with comments that describe each variable. Only one plain matrix is also a table.
fn refuse_octave_workspace(lines: &Lines) -> Result<()> {
    if !lines.ahead().next().is_some_and(|line| line.starts_with("# Created by Octave")) {
        return Ok(());
    }
    let types = Vec::from_iter(lines.ahead().filter_map(|line| line.strip_prefix("# type: ")));
    match types[..] {
        ["matrix" | "scalar"] if !lines.ahead().any(|line| line.starts_with("# ndims")) => Ok(()),
        _ => Err(lines.file_error("it is in Octave's text format, which is not supported; save it with -v7")),
    }
}
