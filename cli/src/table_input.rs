//! The flags by which every command reads a table.

use crate::console::note;
use crate::failure::Failure;
use crate::options::Answer;
use crate::solving::{extend, spare_inputs};
use astragal_files::{Data, DataReader, Decimal, Dialect, Error, Separator, csv_cell};
use astragal_gpu_runtime::Device;
use serde_json::{Value, json};
use std::collections::BTreeSet;
use std::path::Path;

/// How a table is written. Each flag holds for all tables of a command.
#[derive(clap::Args, Clone, Copy, Default)]
pub(crate) struct DialectFlags {
    /// Whether tables start with a header [default: told from the file]
    #[arg(long)]
    header: Option<Answer>,
    /// What divides the cells: comma, semicolon, tab, space or bar [default: told from the file]
    #[arg(long, value_name = "NAME")]
    separator: Option<Separator>,
    /// The decimal mark: point or comma [default: told from the file]
    #[arg(long, value_name = "MARK")]
    decimal: Option<Decimal>,
    /// Whether the lines that start with # or % are comments [default: told from the file]
    #[arg(long)]
    comments: Option<Answer>,
}

impl DialectFlags {
    pub(crate) fn dialect(self) -> Dialect {
        let mut dialect = Dialect::default();
        [dialect.header, dialect.comments] =
            [self.header, self.comments].map(|it| it.map(|it| it == Answer::Yes));
        (dialect.separator, dialect.decimal) = (self.separator, self.decimal);
        dialect
    }

    /// These flags, for the JSON.
    pub(crate) fn settings(self) -> Value {
        json!({
            "header": self.dialect().header,
            "separator": self.separator.map(|separator| separator.to_string()),
            "decimal": self.decimal.map(|mark| mark.to_string()),
            "comments": self.dialect().comments,
        })
    }
}

/// Which rows and columns of a table count, and how it is written.
#[derive(clap::Args, Default)]
pub(crate) struct TableFlags {
    /// Columns to leave out: names, numbers from 1, or "last"
    #[arg(long, value_name = "COLUMN,...", value_delimiter = ',')]
    pub ignore: Vec<String>,
    /// Count a column that looks like a row index or an id among the values
    #[arg(long)]
    keep_ids: bool,
    /// Leave out the rows with a missing cell (?, NA or empty)
    #[arg(long)]
    pub drop_missing: bool,
    #[command(flatten)]
    pub dialect: DialectFlags,
}

impl TableFlags {
    /// A reader for a matrix of which so many copies have to fit in memory. It does not know of `--ignore`, which counts the
    /// columns of one table.
    pub(crate) fn unrelated_reader(&self, copies: u64) -> Result<DataReader, Failure> {
        let reader = DataReader::new(Device::cpu().free_memory()? / copies).dialect(self.dialect.dialect());
        Ok(reader.keep_ids(self.keep_ids).drop_missing(self.drop_missing))
    }

    /// A reader for a command's main table, of which so many copies have to fit in memory.
    pub(crate) fn reader(&self, copies: u64) -> Result<DataReader, Failure> {
        Ok(self.ignore.iter().fold(self.unrelated_reader(copies)?, DataReader::ignore))
    }

    /// These flags, for the JSON.
    pub(crate) fn settings(&self) -> Value {
        let ours =
            json!({ "ignore": self.ignore, "keep_ids": self.keep_ids, "drop_missing": self.drop_missing });
        extend(ours, self.dialect.settings())
    }
}

/// Reads a file that none of the `outputs` in the folder `out` may replace.
pub(crate) fn read(
    reader: &DataReader,
    path: &Path,
    out: Option<&Path>,
    outputs: &[&str],
) -> Result<Data, Failure> {
    spare_inputs([path], out, outputs)?;
    announce(path, reader.read(path))
}

/// Tells the user what a reader has left out.
pub(crate) fn announce(path: &Path, read: Result<Data, Error>) -> Result<Data, Failure> {
    let data = read.map_err(|error| match error {
        Error::Missing { .. } => Failure::Input(format!("{error}; --drop-missing leaves such rows out")),
        error => error.into(),
    })?;
    data.notes.iter().for_each(note);
    if let (dropped @ 1.., kept) = (data.dropped.len(), data.values.nrows()) {
        note(format!(
            "{}: {dropped} of {} rows have a missing cell, and are left out",
            path.display(),
            dropped + kept
        ));
    }
    Ok(data)
}

/// Refuses two tables whose rows are to be paired, if they have the same ids in different orders.
pub(crate) fn require_one_order(
    [(first, ours), (second, theirs)]: [(&Path, &Data); 2],
) -> Result<(), Failure> {
    match ours.row_names.as_ref().zip(theirs.row_names.as_ref()) {
        Some((ours, theirs))
            if ours != theirs && BTreeSet::from_iter(ours) == BTreeSet::from_iter(theirs) =>
        {
            Err(Failure::Input(format!(
                "{} and {} have the same ids in different orders. Sort both by them, or pass --ignore with the first file's \
                 column of ids to pair the rows as they stand",
                first.display(),
                second.display()
            )))
        }
        _ => Ok(()),
    }
}

/// The last column of a result's CSV file, with the comma before it, if the table's rows have names. `row` counts the rows of
/// the values, and `None` asks for the heading.
pub(crate) fn name_cell(data: &Data, heading: &str, row: Option<usize>) -> String {
    let cell = data.row_names.as_ref().map(|names| row.map_or(heading, |row| &names[row]));
    cell.map_or(String::new(), |cell| format!(",{}", csv_cell(cell)))
}
