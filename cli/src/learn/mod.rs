//! The commands of `astragal-learn`, and how they read tables.

pub(crate) mod instances;
pub(crate) mod recall;
mod scale;
pub(crate) mod som;

use crate::console::note;
use crate::failure::Failure;
use crate::matrix_input::reader;
use crate::options::{Answer, Common};
use crate::solving::spare_inputs;
use astragal_files::{Data, DataReader, Error};
use serde_json::{Value, json};
use std::path::Path;

/// A table is held as it is read, and once more in `f32`.
const COPIES: u64 = 2;

#[derive(clap::Args)]
pub(crate) struct TableInput {
    /// Columns to leave out, such as one of ids: names, numbers from 1, or "last"
    #[arg(long, value_name = "COLUMN,...", value_delimiter = ',')]
    ignore: Vec<String>,
    /// Whether tables start with a header [default: if the first row has no numbers]
    #[arg(long)]
    header: Option<Answer>,
    /// Leave out the rows with a missing cell (?, NA or empty)
    #[arg(long)]
    drop_missing: bool,
    #[command(flatten)]
    pub common: Common,
}

impl TableInput {
    /// Reads a file with a reader that `adjust` may change. No file of these `outputs` may replace it.
    pub(crate) fn read(
        &self,
        path: &Path,
        outputs: &[&str],
        adjust: impl FnOnce(DataReader) -> DataReader,
    ) -> Result<Data, Failure> {
        self.read_unrelated(path, outputs, |reader| {
            adjust(self.ignore.iter().fold(reader, DataReader::ignore))
        })
    }

    /// As [`read`](Self::read), for a file with other columns than those that `--ignore` counts.
    fn read_unrelated(
        &self,
        path: &Path,
        outputs: &[&str],
        adjust: impl FnOnce(DataReader) -> DataReader,
    ) -> Result<Data, Failure> {
        spare_inputs(&[path.to_owned()], self.common.out.as_deref(), outputs)?;
        let data = match adjust(reader(self.header, COPIES)?.drop_missing(self.drop_missing)).read(path) {
            Err(error @ Error::Missing { .. }) => {
                return Err(Failure::Input(format!("{error}; --drop-missing leaves such rows out")));
            }
            data => data?,
        };
        data.notes.iter().for_each(note);
        if !data.dropped.is_empty() {
            let (dropped, kept) = (data.dropped.len(), data.values.nrows());
            note(format!(
                "{}: {dropped} of {} rows have a missing cell, and are left out",
                path.display(),
                dropped + kept
            ));
        }
        Ok(data)
    }

    /// The table's flags, for the JSON.
    pub(crate) fn settings(&self) -> Value {
        let header = self.header.map(|answer| answer == Answer::Yes);
        json!({ "ignore": self.ignore, "header": header, "drop_missing": self.drop_missing })
    }
}
