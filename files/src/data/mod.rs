//! Dense matrices of numbers, from Matrix Market files, arrays and tables.

mod columns;
mod format;
mod gaps;
mod headings;
mod sparse;
mod table;

pub use columns::OtherColumn;
pub use headings::Headings;

use crate::{Dialect, Error, Result, SparseMatrix, Width, excerpt};
use columns::Columns;
use ndarray::{Array2, ArrayD, Axis};
use std::path::Path;

/// The numbers of a file, all finite, and at least one.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Data {
    /// A list of numbers is one column.
    pub values: Array2<f64>,
    /// The entries of a matrix that was [kept sparse](DataReader::keep_sparse). The values then have its rows, and no columns.
    #[doc(hidden)]
    pub sparse: Option<SparseMatrix>,
    /// What a table's header calls those columns.
    pub names: Option<Vec<String>>,
    /// The cells of a table's column of ids, if it has one.
    pub row_names: Option<Vec<String>>,
    /// Where the columns of the values are in the file, counted from 0.
    pub places: Vec<usize>,
    /// The file's other columns in their order, if they were [asked for](DataReader::keep_other_columns).
    #[doc(hidden)]
    pub others: Vec<OtherColumn>,
    /// The label of each row, if a column of them was asked for and is there.
    pub labels: Option<Vec<String>>,
    /// The rows that were left out for a missing value, counted from 0 without the header.
    pub dropped: Vec<usize>,
    /// For the user: what was left out, or read in a way that is not plain from the file.
    pub notes: Vec<String>,
}

impl Data {
    /// For each row of the values, its number in the file: counted from 0, without the header and with the dropped rows.
    pub fn row_numbers(&self) -> Vec<usize> {
        let all = 0..self.values.nrows() + self.dropped.len();
        all.filter(|row| self.dropped.binary_search(row).is_err()).collect()
    }

    /// Leaves out more rows, which are given as [`row_numbers`](Self::row_numbers) gives them, in ascending order.
    #[doc(hidden)]
    pub fn drop_rows(&mut self, rows: &[usize]) {
        let numbers = self.row_numbers();
        let (kept, gone): (Vec<_>, Vec<_>) =
            (0..numbers.len()).partition(|&row| rows.binary_search(&numbers[row]).is_err());
        if !gone.is_empty() {
            self.values = self.values.select(Axis(0), &kept);
            self.sparse.iter_mut().for_each(|matrix| matrix.select(0, &kept));
            let others = self.others.iter_mut().map(|other| &mut other.cells);
            for cells in others.chain(&mut self.labels).chain(&mut self.row_names) {
                *cells = kept.iter().map(|&row| std::mem::take(&mut cells[row])).collect();
            }
            self.dropped.extend(gone.iter().map(|&row| numbers[row]));
            self.dropped.sort_unstable();
        }
    }

    /// A copy with only some of the columns of values, which are given in ascending order. It has no labels and no notes.
    #[doc(hidden)]
    #[must_use]
    pub fn select_columns(&self, columns: &[usize]) -> Self {
        let mut sparse = self.sparse.clone();
        sparse.iter_mut().for_each(|matrix| matrix.select(1, columns));
        let shape = (self.values.nrows(), if sparse.is_some() { 0 } else { columns.len() });
        Self {
            values: Array2::from_shape_fn(shape, |(row, column)| self.values[[row, columns[column]]]),
            sparse,
            names: self
                .names
                .as_ref()
                .map(|names| columns.iter().map(|&column| names[column].clone()).collect()),
            row_names: self.row_names.clone(),
            places: columns.iter().map(|&column| self.places[column]).collect(),
            others: Vec::new(),
            labels: None,
            dropped: self.dropped.clone(),
            notes: Vec::new(),
        }
    }

    /// Moves the entries of a matrix that was kept sparse into the values.
    #[doc(hidden)]
    #[must_use]
    pub fn into_dense(self) -> Self {
        Self { values: self.sparse.map_or(self.values, SparseMatrix::into_dense), sparse: None, ..self }
    }
}

/// Reads [`Data`]. The contents tell the format, and files may be gzipped.
#[derive(Debug, Clone, PartialEq)]
pub struct DataReader {
    most_bytes: u64,
    dialect: Dialect,
    width: Width,
    names: Vec<String>,
    keep_ids: bool,
    keep_missing: bool,
    keep_sparse: bool,
    label: Option<String>,
    features: Option<usize>,
    ignored: Vec<String>,
    optional_columns: bool,
    keep_other_columns: bool,
    drop_missing: bool,
}

impl DataReader {
    /// Refuses a matrix that takes more than this at 8 bytes an entry, and does so from its header where it has one.
    pub fn new(most_bytes: u64) -> Self {
        Self {
            most_bytes,
            dialect: Dialect::default(),
            width: Width::Any,
            names: Vec::new(),
            keep_ids: false,
            keep_missing: false,
            keep_sparse: false,
            label: None,
            features: None,
            ignored: Vec::new(),
            optional_columns: false,
            keep_other_columns: false,
            drop_missing: false,
        }
    }

    /// Whether a table's first row is a header. Without this, a row that could be either is refused.
    #[must_use]
    pub fn header(self, header: bool) -> Self {
        Self { dialect: Dialect { header: Some(header), ..self.dialect }, ..self }
    }

    /// How a table is written. It replaces what [`header`](Self::header) has set.
    #[must_use]
    pub fn dialect(self, dialect: Dialect) -> Self {
        Self { dialect, ..self }
    }

    /// Whether a column that is plainly a row index or an id counts among the values. Otherwise it gives
    /// [`Data::row_names`].
    #[must_use]
    pub fn keep_ids(self, keep_ids: bool) -> Self {
        Self { keep_ids, ..self }
    }

    /// Gives a missing value as NaN, for a reader that knows where one does no harm.
    #[doc(hidden)]
    #[must_use]
    pub fn keep_missing(self) -> Self {
        Self { keep_missing: true, ..self }
    }

    /// Whether a matrix that its file stores as sparse comes as [`Data::sparse`]. It then has no labels.
    #[doc(hidden)]
    #[must_use]
    pub fn keep_sparse(self, keep_sparse: bool) -> Self {
        Self { keep_sparse, ..self }
    }

    /// How many columns a table is expected to have.
    #[doc(hidden)]
    #[must_use]
    pub fn width(self, width: Width) -> Self {
        Self { width, ..self }
    }

    /// Names of columns that are looked for. A row or a comment that has one of them is the header.
    #[doc(hidden)]
    #[must_use]
    pub fn names(self, names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { names: names.into_iter().map(Into::into).collect(), ..self }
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

    /// The file may lack the column of labels and those to ignore. If one column is left, it holds values.
    #[doc(hidden)]
    #[must_use]
    pub fn optional_columns(self) -> Self {
        Self { optional_columns: true, ..self }
    }

    /// Keeps the text of row names, labels and ignored columns as [`Data::others`], so that rows can be written again.
    #[doc(hidden)]
    #[must_use]
    pub fn keep_other_columns(self) -> Self {
        Self { keep_other_columns: true, ..self }
    }

    /// Whether to leave out the rows with a missing value, such as `?`, `NA`, NaN or an empty cell. They are refused otherwise.
    #[must_use]
    pub fn drop_missing(self, drop_missing: bool) -> Self {
        Self { drop_missing, ..self }
    }

    /// Reads a file. `data.npz:A` and `data.mat:A` choose one of several arrays by its name.
    pub fn read(&self, path: impl AsRef<Path>) -> Result<Data> {
        format::read(self, path.as_ref())
    }

    /// Takes a list or a matrix as [`read`](Self::read) takes a file's. Errors give the name in place of a path.
    #[doc(hidden)]
    pub fn read_array(&self, name: &Path, array: ArrayD<f64>, headings: &Headings) -> Result<Data> {
        format::of_array(self, name, array, headings)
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

    /// Parts an array into values and labels, and looks for gaps in those.
    fn split(&self, path: &Path, array: Array2<f64>, headings: &Headings) -> Result<Data> {
        let roles =
            Vec::from_iter((0..array.ncols()).map(|column| headings.role(column, array.column(column))));
        let find = |name: &str| headings.columns.iter().position(|other| other == name);
        let chosen = self.choose_columns(array.ncols(), find, |column| roles[column]);
        let Columns { values: places, label, others, ids, .. } =
            chosen.map_err(|problem| Error::content(path, None, problem))?;
        let name = |column: &usize| headings.columns.get(*column).cloned();
        if let Some(text) = places.iter().filter(|column| headings.texts.contains_key(column)).find_map(name)
        {
            let problem = format!("column {} holds text; leave it out with ‹ignore›", excerpt(&text));
            return Err(Error::content(path, None, problem));
        }
        let mut dropped = Vec::new();
        let is_used = |column| label == Some(column) || places.binary_search(&column).is_ok();
        for ((row, column), value) in
            array.indexed_iter().filter(|(place, value)| !value.is_finite() && is_used(place.1))
        {
            let problem = || format!("entry [{row}, {column}] is {value}, and must be finite");
            match (value.is_nan(), self.drop_missing) {
                (true, _) if self.keep_missing => {}
                (true, true) if dropped.last() == Some(&row) => {}
                (true, true) => dropped.push(row),
                (true, false) => {
                    return Err(Error::Missing { path: path.to_owned(), line: None, cell: problem() });
                }
                (false, _) => return Err(Error::content(path, None, problem())),
            }
        }
        if dropped.len() == array.nrows() {
            return Err(nothing_left(path));
        }
        let kept = || (0..array.nrows()).filter(|row| dropped.binary_search(row).is_err());
        let cells = |column| kept().map(|row| headings.cell(column, array[[row, column]])).collect();
        let labels = label.map(cells);
        let others = others
            .into_iter()
            .map(|place| OtherColumn { place, name: name(&place), cells: cells(place) })
            .collect();
        let named_rows =
            (!headings.rows.is_empty()).then(|| kept().filter_map(|row| headings.rows.get(row).cloned()));
        let row_names = ids.first().map(|&column| cells(column)).or(named_rows.map(Iterator::collect));
        let note = |name: String| {
            format!(
                "{}: column {} names the rows, and is left out; ‹keep_ids› keeps it",
                path.display(),
                excerpt(&name)
            )
        };
        let (names, notes) =
            (places.iter().map(name).collect(), ids.iter().filter_map(name).map(note).collect());
        let values = if dropped.is_empty() && places.len() == array.ncols() {
            array
        } else {
            let kept = Vec::from_iter(kept());
            Array2::from_shape_fn((kept.len(), places.len()), |(row, column)| {
                array[[kept[row], places[column]]]
            })
        };
        Ok(Data { values, sparse: None, names, row_names, places, others, labels, dropped, notes })
    }
}

fn nothing_left(path: &Path) -> Error {
    Error::content(path, None, "every row has a missing value")
}
