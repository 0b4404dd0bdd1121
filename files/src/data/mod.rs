//! Dense matrices of numbers, from Matrix Market files, .npy files and tables.

mod npy;
mod table;

pub use npy::read_array;

use crate::text::open;
use crate::{Error, Lines, MatrixMarket, Result, Table, excerpt};
use ndarray::Array2;
use std::ops::Range;
use std::path::Path;

/// The numbers of a file, all finite, and at least one.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Data {
    /// A list of numbers is one column.
    pub values: Array2<f64>,
    /// What a table's header calls those columns.
    pub names: Option<Vec<String>>,
    /// The label of each row, if a column of them was asked for and is there.
    pub labels: Option<Vec<String>>,
    /// The rows that were left out for a missing value, counted from 0 without the header.
    pub dropped: Vec<usize>,
    /// Where the file could be read in two ways: which was taken. They are meant for the user.
    pub notes: Vec<String>,
}

impl Data {
    /// For each row of the values, its number in the file: counted from 0, without the header and with the dropped rows.
    pub fn row_numbers(&self) -> Vec<usize> {
        let all = 0..self.values.nrows() + self.dropped.len();
        all.filter(|row| self.dropped.binary_search(row).is_err()).collect()
    }
}

/// Reads [`Data`]. The contents tell the format, and files may be gzipped.
#[derive(Debug, Clone)]
pub struct DataReader {
    most_bytes: u64,
    header: Option<bool>,
    label: Option<String>,
    features: Option<usize>,
    ignored: Vec<String>,
    drop_missing: bool,
}

impl DataReader {
    /// Refuses a matrix that takes more than this at 8 bytes an entry, and does so from its header where it has one.
    pub fn new(most_bytes: u64) -> Self {
        Self {
            most_bytes,
            header: None,
            label: None,
            features: None,
            ignored: Vec::new(),
            drop_missing: false,
        }
    }

    /// Whether a table's first row is a header. Without this, it is one if it has no numbers.
    #[must_use]
    pub fn header(self, header: bool) -> Self {
        Self { header: Some(header), ..self }
    }

    /// The column of labels, which may be text: a name from the header, a number from 1, or `last`.
    #[must_use]
    pub fn label(self, column: impl Into<String>) -> Self {
        Self { label: Some(column.into()), ..self }
    }

    /// Leaves a column out, such as one of ids. It may be text, and is given as that of the [labels](Self::label) is.
    #[must_use]
    pub fn ignore(mut self, column: impl Into<String>) -> Self {
        self.ignored.push(column.into());
        self
    }

    /// A file with just so many columns is taken to have no labels, and none to ignore.
    #[must_use]
    pub fn features(self, columns: usize) -> Self {
        Self { features: Some(columns), ..self }
    }

    /// Whether to leave out the rows with a missing value, such as `?`, `NA`, NaN or an empty cell. They are refused otherwise.
    #[must_use]
    pub fn drop_missing(self, drop_missing: bool) -> Self {
        Self { drop_missing, ..self }
    }

    /// Reads a file.
    pub fn read(&self, path: impl AsRef<Path>) -> Result<Data> {
        let path = path.as_ref();
        let unreadable = |cause| Error::Read { path: path.to_owned(), cause };
        let refuse = |problem| Error::content(path, None, problem);
        let mut bytes = open(path).map_err(unreadable)?;
        let (values, dropped) = if bytes.fill_buf().map_err(unreadable)?.starts_with(b"\x93NUMPY") {
            npy::read(self, path, bytes)?
        } else {
            let lines = Lines::new(path, bytes)?;
            if !MatrixMarket::recognises(&lines) {
                return table::read(self, Table::new(lines));
            }
            (self.read_matrix_market(MatrixMarket::new(lines)?, path)?, Vec::new())
        };
        self.split_labels(values, dropped).map_err(refuse)
    }

    /// Repeated entries add up.
    fn read_matrix_market(&self, matrix: MatrixMarket, path: &Path) -> Result<Array2<f64>> {
        let (rows, columns) = matrix.shape();
        let length = self.check_size(rows, columns).map_err(|problem| Error::content(path, None, problem))?;
        let mut values = Array2::from_shape_vec((rows as usize, columns as usize), vec![0.0; length])
            .expect("the length fits");
        matrix.for_each(|row, column, value| {
            let entry: &mut f64 = &mut values[[row as usize, column as usize]];
            *entry += value;
            if entry.is_finite() { Ok(()) } else { Err(format!("the entry is {entry}, and must be finite")) }
        })?;
        Ok(values)
    }

    /// The number of entries.
    fn check_size(&self, rows: u64, columns: u64) -> Result<usize, String> {
        let (bytes, most) =
            (8.0 * rows as f64 * columns as f64, self.most_bytes.min(isize::MAX as u64) as f64);
        match (bytes > most, bytes == 0.0) {
            (true, _) => Err(format!(
                "a dense {rows} x {columns} matrix takes {:.2} GB, and there is room for {:.2} GB",
                bytes / 1e9,
                most / 1e9
            )),
            (_, true) => Err(format!("the matrix is empty ({rows} x {columns})")),
            _ => Ok((rows * columns) as usize),
        }
    }

    /// Among the columns of a file: those of the values, and that of the labels, if any. `find` looks in the header.
    fn choose_columns(
        &self,
        all: Range<usize>,
        find: impl Fn(&str) -> Option<usize>,
    ) -> Result<(Vec<usize>, Option<usize>), String> {
        let mut columns = Vec::from_iter(all.clone());
        if self.features == Some(columns.len()) {
            return Ok((columns, None));
        }
        let look_up = |name: &String| {
            let column = match name.parse::<usize>() {
                Ok(number) => number.checked_sub(1),
                Err(_) => find(name).or(all.clone().last().filter(|_| name == "last")),
            };
            column.filter(|&column| column < all.end).ok_or_else(|| {
                format!("there is no column {} among its {}, which count from 1", excerpt(name), all.end)
            })
        };
        let ignored = self.ignored.iter().map(look_up).collect::<Result<Vec<_>, _>>()?;
        columns.retain(|column| !ignored.contains(column));
        let label =
            self.label.as_ref().filter(|_| self.features != Some(columns.len())).map(look_up).transpose()?;
        columns.retain(|&column| Some(column) != label);
        match columns.is_empty() {
            true if label.is_some() => Err("there is no column beside the labels".into()),
            true if !ignored.is_empty() => Err("all its columns are ignored".into()),
            _ => Ok((columns, label)),
        }
    }

    fn split_labels(&self, values: Array2<f64>, dropped: Vec<usize>) -> Result<Data, String> {
        if self.label.is_none() && self.ignored.is_empty() {
            return Ok(Data { values, names: None, labels: None, dropped, notes: Vec::new() });
        }
        let (columns, label) = self.choose_columns(0..values.ncols(), |_| None)?;
        let labels = label.map(|column| values.column(column).iter().map(f64::to_string).collect());
        let values = Array2::from_shape_fn((values.nrows(), columns.len()), |(row, place)| {
            values[[row, columns[place]]]
        });
        Ok(Data { values, names: None, labels, dropped, notes: Vec::new() })
    }
}

fn nothing_left(path: &Path) -> Error {
    Error::content(path, None, "every row has a missing value")
}
