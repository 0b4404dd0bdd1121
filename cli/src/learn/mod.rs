//! The commands of `astragal-learn`, and how they read tables.

pub(crate) mod instances;
pub(crate) mod recall;
pub(crate) mod som;

use crate::failure::Failure;
use crate::options::Common;
use crate::table_input::{self, TableFlags};
use astragal_files::{Data, DataReader};
use std::path::Path;

/// A table is held as it is read, and once more in `f32`.
const COPIES: u64 = 2;

#[derive(clap::Args)]
pub(crate) struct TableInput {
    #[command(flatten)]
    table: TableFlags,
    #[command(flatten)]
    pub common: Common,
}

impl TableInput {
    /// Reads a file with a reader that `adjust` may change. No file of these `outputs` may replace it.
    fn read(
        &self,
        path: &Path,
        outputs: &[&str],
        adjust: impl FnOnce(DataReader) -> DataReader,
    ) -> Result<Data, Failure> {
        table_input::read(&adjust(self.table.reader(COPIES)?), path, self.common.out.as_deref(), outputs)
    }

    /// Reads a file with other columns than those that `--ignore` counts.
    fn read_unrelated(
        &self,
        path: &Path,
        outputs: &[&str],
        adjust: impl FnOnce(DataReader) -> DataReader,
    ) -> Result<Data, Failure> {
        table_input::read(
            &adjust(self.table.unrelated_reader(COPIES)?),
            path,
            self.common.out.as_deref(),
            outputs,
        )
    }
}
