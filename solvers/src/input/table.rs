//! The settings by which every solver reads a table.

use crate::prelude::*;
use astragal_files::{Data, DataReader, Decimal, Dialect, Separator, Width};
use astragal_gpu_runtime::Device;
use std::collections::BTreeSet;

setting!(Separator, Text, |text| text.parse().map_err(str::to_owned), |separator| separator
    .to_string()
    .into());
setting!(Decimal, Text, |text| text.parse().map_err(str::to_owned), |mark| mark.to_string().into());

settings! {
    /// How a table is written. Each setting holds for all tables of a solve.
    pub(crate) struct DialectSettings {
        /// Whether tables start with a header [default: told from the file]
        header: Option<bool>,
        /// What divides the cells: comma, semicolon, tab, space or bar [default: told from the file]
        separator: Option<Separator> => shown("NAME"),
        /// The decimal mark: point or comma [default: told from the file]
        decimal: Option<Decimal> => shown("MARK"),
        /// Whether the lines that start with # or % are comments [default: told from the file]
        comments: Option<bool>,
    }
}

impl DialectSettings {
    pub(crate) fn dialect(&self) -> Dialect {
        let mut dialect = Dialect::default();
        (dialect.header, dialect.comments) = (self.header, self.comments);
        (dialect.separator, dialect.decimal) = (self.separator, self.decimal);
        dialect
    }
}

settings! {
    /// Which rows and columns of a table count, and how it is written.
    pub(crate) struct TableSettings {
        /// Columns to leave out: names, numbers from 1, or "last"
        ignore: Vec<String> => commas.shown("COLUMN,..."),
        /// Count a column that looks like a row index or an id among the values
        keep_ids: bool,
        /// Leave out the rows with a missing cell (?, NA or empty)
        drop_missing: bool,
        dialect: DialectSettings,
    }
}

/// A reader for a matrix of which so many copies have to fit in memory.
pub(crate) fn reader(session: &Session<'_>, copies: u64, dialect: &DialectSettings) -> Result<DataReader> {
    let room = session.keep((), || Ok(Device::cpu().free_memory()?))?;
    Ok(DataReader::new(*room / copies).dialect(dialect.dialect()))
}

impl TableSettings {
    /// A reader that does not know of `ignore`, which counts the columns of the main table.
    pub(crate) fn unrelated_reader(&self, session: &Session<'_>, copies: u64) -> Result<DataReader> {
        Ok(reader(session, copies, &self.dialect)?.keep_ids(self.keep_ids).drop_missing(self.drop_missing))
    }

    /// A reader for a solver's main table, of which so many copies have to fit in memory.
    pub(crate) fn reader(&self, session: &Session<'_>, copies: u64) -> Result<DataReader> {
        Ok(self.ignore.iter().fold(self.unrelated_reader(session, copies)?, DataReader::ignore))
    }
}

/// Reads a table, a matrix's file or an array, and tells the user what was left out.
pub(crate) fn read(session: &Session<'_>, input: &Input, reader: DataReader) -> Result<Arc<Data>> {
    announce(session, input, read_quietly(session, input, reader)?)
}

fn read_quietly(session: &Session<'_>, input: &Input, reader: DataReader) -> Result<Arc<Data>> {
    session.keep((input.clone(), reader.clone()), || {
        let read = match &input.array {
            Some(array) => reader.read_array(input, array.0.clone(), &array.1),
            None => reader.read(&input.path),
        };
        read.map_err(|error| match error {
            astragal_files::Error::Missing { .. } => {
                let message = format!("{error}; ‹drop_missing› leaves such rows out");
                Error { message, settings: vec!["drop_missing".into()], ..error.into() }
            }
            error => error.into(),
        })
    })
}

fn announce(session: &Session<'_>, path: &Path, data: Arc<Data>) -> Result<Arc<Data>> {
    session.file_notes(&data.notes);
    if let dropped @ 1.. = data.dropped.len() {
        let (path, rows) = (path.display(), rows_in_file(&data));
        session.note(
            NoteKind::Input,
            format!("{path}: {dropped} of {rows} rows have a missing cell, and are left out"),
        );
    }
    Ok(data)
}

/// Reads as [`read`] does. If the first row may be a header or data, it takes the only reading that `fits`.
pub(crate) fn read_fitting(
    session: &Session<'_>,
    input: &Input,
    (reader, dialect): (DataReader, &DialectSettings),
    fits: impl Fn(&Data) -> bool,
) -> Result<Arc<Data>> {
    let with =
        |header| read_quietly(session, input, reader.clone().header(header)).ok().filter(|data| fits(data));
    let data = match read_quietly(session, input, reader.clone()) {
        Err(doubt) if doubt.kind == ErrorKind::Ambiguous && dialect.header.is_none() => {
            match [true, false].map(with) {
                [Some(data), None] | [None, Some(data)] => data,
                _ => return Err(doubt),
            }
        }
        read => read?,
    };
    announce(session, input, data)
}

pub(crate) fn rows_in_file(data: &Data) -> usize {
    data.values.nrows() + data.dropped.len()
}

/// Reads a matrix, and a file with a row for each of its rows, such as right-hand sides. One column may be written as a row.
/// Where the header of one file is in doubt, the length of the other may tell. A row that is dropped from one is dropped from
/// both.
pub(crate) fn read_with_sides(
    session: &Session<'_>,
    [input, sides_input]: [&Input; 2],
    (reader, table): (DataReader, &TableSettings),
) -> Result<[Arc<Data>; 2]> {
    let sides_reader = table.unrelated_reader(session, super::matrix::COPIES)?.width(Width::List);
    let fits = |data: &Data, sides: &Data| {
        rows_in_file(sides) == rows_in_file(data) || sides.values.dim() == (1, rows_in_file(data))
    };
    let sides = read_quietly(session, sides_input, sides_reader.clone());
    let fits_sides = |data: &Data| sides.as_ref().is_ok_and(|sides| fits(data, sides));
    let mut data = read_fitting(session, input, (reader, &table.dialect), fits_sides)?;
    let mut sides = match sides {
        Ok(sides) => announce(session, sides_input, sides)?,
        Err(_) => {
            read_fitting(session, sides_input, (sides_reader, &table.dialect), |sides| fits(&data, sides))?
        }
    };
    let ([first, second], rows) = ([input.display(), sides_input.display()], rows_in_file(&data));
    if !fits(&data, &sides) {
        fail!(Input, "the matrix has {rows} rows, and {second} has {}", rows_in_file(&sides));
    } else if rows_in_file(&sides) != rows {
        let sides = Arc::make_mut(&mut sides);
        sides.values.swap_axes(0, 1);
        sides.row_names = None;
    }
    if sides.dropped != data.dropped {
        Arc::make_mut(&mut sides).drop_rows(&data.dropped);
        Arc::make_mut(&mut data).drop_rows(&sides.dropped);
    }
    require_one_order([(input, &data), (sides_input, &sides)])?;
    if data.values.nrows() == 0 {
        fail!(Input, "every row has a missing cell in {first} or in {second}");
    }
    Ok([data, sides])
}

/// Refuses two tables whose rows are to be paired, if they have the same ids in different orders.
pub(crate) fn require_one_order([(first, ours), (second, theirs)]: [(&Path, &Data); 2]) -> Result<()> {
    match ours.row_names.as_ref().zip(theirs.row_names.as_ref()) {
        Some((ours, theirs))
            if ours != theirs && BTreeSet::from_iter(ours) == BTreeSet::from_iter(theirs) =>
        {
            fail!(
                Ambiguous,
                "{} and {} have the same ids in different orders. Sort both by them, or pass ‹ignore› with the first file's \
             column of ids to pair the rows as they stand",
                first.display(),
                second.display()
            )
        }
        _ => Ok(()),
    }
}

/// NumPy saves one vector of this length as a list, and that is read as a column. This makes it a row.
pub(crate) fn as_one_row(data: &mut Data, length: usize) {
    if data.values.dim() == (length, 1)
        && data.dropped.is_empty()
        && data.labels.is_none()
        && data.row_names.is_none()
    {
        data.values.swap_axes(0, 1);
    }
}

/// The heading of the last column of a result's table, which is there only if the input's rows have names.
pub(crate) fn name_heading(data: &Data, heading: &str) -> Vec<Cell> {
    cells![data.row_names.as_ref().map(|_| heading).as_slice()]
}

/// The cell of that column for a row of the values, if the column is there.
pub(crate) fn name_cell(data: &Data, row: usize) -> Vec<Cell> {
    cells![data.row_names.as_ref().map(|names| &names[row]).as_slice()]
}
