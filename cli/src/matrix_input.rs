//! What the commands that read matrices share: their flags, and their way of ending.

use crate::failure::Failure;
use crate::options::{Common, PrecisionFlag};
use crate::solving::{Report, Solving, extend, spare_inputs};
use crate::table_input::{self, TableFlags, announce};
use astragal_blas::{Matrix, Real};
use astragal_files::{Data, DataReader, Error, NpyElement, Width};
use astragal_gpu_runtime::{Device, Hasher};
use ndarray::{ArrayView2, AsArray, Ix2};
use serde_json::{Value, json};
use std::path::Path;

/// A command holds up to so many copies of a matrix.
pub(crate) const COPIES: u64 = 5;

/// Larger arrays are only in the files.
const MOST_IN_JSON: usize = 1_000_000;

/// `f32` or `f64`.
pub(crate) trait Number: Real + NpyElement + Into<f64> {}
impl Number for f32 {}
impl Number for f64 {}

/// Calls a function that is generic over [`Number`] with the precision that the arguments ask for.
macro_rules! in_precision {
    ($function:ident($arguments:expr)) => {
        match $arguments.input.precision {
            $crate::options::PrecisionFlag::F32 => $function::<f32>($arguments),
            $crate::options::PrecisionFlag::F64 => $function::<f64>($arguments),
        }
    };
}
pub(crate) use in_precision;

#[derive(clap::Args)]
pub(crate) struct MatrixInput {
    /// The float type to compute in
    #[arg(long, default_value = "f64")]
    pub precision: PrecisionFlag,
    #[command(flatten)]
    table: TableFlags,
    #[command(flatten)]
    pub common: Common,
}

impl MatrixInput {
    /// Reads a file with a reader that `adjust` may change. No file of these `outputs` may replace it.
    pub(crate) fn read_with(
        &self,
        path: &Path,
        outputs: &[&str],
        adjust: impl FnOnce(DataReader) -> DataReader,
    ) -> Result<Data, Failure> {
        table_input::read(&adjust(self.table.reader(COPIES)?), path, self.common.out.as_deref(), outputs)
    }

    pub(crate) fn read(&self, path: &Path, outputs: &[&str]) -> Result<Data, Failure> {
        self.read_with(path, outputs, |reader| reader)
    }

    /// Reads a matrix that has to be square, which may tell whether it has a header.
    pub(crate) fn read_square(&self, path: &Path, outputs: &[&str]) -> Result<Data, Failure> {
        spare_inputs([path], self.common.out.as_deref(), outputs)?;
        announce(path, self.table.reader(COPIES)?.read_fitting(path, |data| data.values.is_square()))
    }

    /// Reads a matrix, and a file with a row for each of its rows, such as right-hand sides. One column may be written as a
    /// row. Where the header of one file is in doubt, the length of the other may tell. A row that is dropped from one is
    /// dropped from both.
    pub(crate) fn read_with_sides(
        &self,
        [path, sides_path]: [&Path; 2],
        outputs: &[&str],
        adjust: impl FnOnce(DataReader) -> DataReader,
    ) -> Result<[Data; 2], Failure> {
        spare_inputs([path, sides_path], self.common.out.as_deref(), outputs)?;
        let (reader, sides_reader) =
            (adjust(self.table.reader(COPIES)?), self.table.unrelated_reader(COPIES)?.width(Width::List));
        let length = |data: &Data| data.values.nrows() + data.dropped.len();
        let fits = |data: &Data, sides: &Data| {
            length(sides) == length(data) || sides.values.dim() == (1, length(data))
        };
        let read = match (reader.read(path), sides_reader.read(sides_path)) {
            (Err(Error::Ambiguous { .. }), Ok(sides)) => {
                (reader.read_fitting(path, |data| fits(data, &sides)), Ok(sides))
            }
            (Ok(data), Err(Error::Ambiguous { .. })) => {
                let sides = sides_reader.read_fitting(sides_path, |sides| fits(&data, sides));
                (Ok(data), sides)
            }
            read => read,
        };
        let (mut data, mut sides) = (announce(path, read.0)?, announce(sides_path, read.1)?);
        let [first, second] = [path, sides_path].map(Path::display);
        if !fits(&data, &sides) {
            return Err(Failure::Input(format!(
                "the matrix has {} rows, and {second} has {}",
                length(&data),
                length(&sides)
            )));
        } else if length(&sides) != length(&data) {
            sides.values.swap_axes(0, 1);
            sides.row_names = None;
        }
        sides.drop_rows(&data.dropped);
        data.drop_rows(&sides.dropped);
        table_input::require_one_order([(path, &data), (sides_path, &sides)])?;
        match data.values.is_empty() {
            true => Err(Failure::Input(format!("every row has a missing cell in {first} or in {second}"))),
            false => Ok([data, sides]),
        }
    }

    /// [`Solving::conclude`], with the settings of these flags.
    pub(crate) fn finish(
        &self,
        solving: Solving<'_>,
        report: Report,
        write: impl Fn(&Path) -> Result<(), Failure>,
    ) -> Result<(), Failure> {
        let ours = extend(json!({ "precision": self.precision.name() }), self.table.settings());
        solving.conclude(Report { settings: extend(report.settings, ours), ..report }, write)
    }
}

/// Puts a file's numbers on the device.
pub(crate) fn upload<T: Number>(device: &Device, path: &Path, data: &Data) -> Result<Matrix<T>, Failure> {
    let vanishes = |value: &f64| value.abs() < T::min_positive_value().into();
    if data.values.iter().all(vanishes) && data.values.iter().any(|&value| value != 0.0) {
        return Err(Failure::Input(format!(
            "{}: all its numbers are too small for this precision",
            path.display()
        )));
    }
    Matrix::from_array(device, &data.values).map_err(|error| match error {
        astragal_blas::Error::Runtime(astragal_gpu_runtime::Error::Conversion { value, .. }) => {
            Failure::Input(format!("{}: {value} is too large for f32", path.display()))
        }
        error => error.into(),
    })
}

/// A hasher that has seen all entries, row by row.
pub(crate) fn hash<'a, T: Number>(array: impl AsArray<'a, T, Ix2>) -> Hasher {
    let mut hasher = Hasher::new();
    for &value in array.into() {
        hasher.float(value.into());
    }
    hasher
}

/// An array as a list of rows, or null if it is too large.
pub(crate) fn rows_json<T: Copy + Into<Value>>(array: ArrayView2<'_, T>) -> Value {
    match array.len() <= MOST_IN_JSON {
        true => array.rows().into_iter().map(|row| row.iter().copied().collect::<Value>()).collect(),
        false => Value::Null,
    }
}
