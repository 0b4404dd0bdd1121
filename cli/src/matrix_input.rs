//! What the commands that read matrices share: their flags, and their way of ending.

use crate::console::note;
use crate::failure::Failure;
use crate::options::{Answer, Common, PrecisionFlag};
use crate::solving::{Report, Solving, extend, spare_inputs};
use astragal_blas::{Matrix, Real};
use astragal_files::{Data, DataReader, NpyElement};
use astragal_gpu_runtime::{Device, Hasher};
use ndarray::{ArrayView2, AsArray, Ix2};
use serde_json::{Value, json};
use std::path::Path;

/// A command holds up to so many copies of a matrix.
const COPIES: u64 = 5;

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
    /// Whether tables start with a header [default: if the first row has no numbers]
    #[arg(long)]
    header: Option<Answer>,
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
        read_table(path, self.header, self.common.out.as_deref(), outputs, adjust)
    }

    pub(crate) fn read(&self, path: &Path, outputs: &[&str]) -> Result<Data, Failure> {
        self.read_with(path, outputs, |reader| reader)
    }

    /// Reads right-hand sides for so many rows. One may be written as a row.
    pub(crate) fn read_sides(&self, path: &Path, outputs: &[&str], rows: usize) -> Result<Data, Failure> {
        let mut data = self.read(path, outputs)?;
        if data.values.dim() == (1, rows) {
            data.values.swap_axes(0, 1);
        }
        let counts = (0..).zip(data.values.row(0)).all(|(index, &value)| value == f64::from(index));
        if data.values.nrows() == rows + 1 && counts && data.names.is_none() && self.header.is_none() {
            note(format!(
                "{}: its first row is taken for the column numbers that pandas writes",
                path.display()
            ));
            data.values.remove_index(ndarray::Axis(0), 0);
        }
        match data.values.nrows() {
            found if found == rows => Ok(data),
            found => {
                Err(Failure::Input(format!("the matrix has {rows} rows, and {} has {found}", path.display())))
            }
        }
    }

    /// [`Solving::conclude`], with the settings of these flags.
    pub(crate) fn finish(
        &self,
        solving: Solving<'_>,
        report: Report,
        write: impl Fn(&Path) -> Result<(), Failure>,
    ) -> Result<(), Failure> {
        let ours = json!({ "precision": self.precision.name(), "header": self.header.map(|answer| answer == Answer::Yes) });
        solving.conclude(Report { settings: extend(report.settings, ours), ..report }, write)
    }
}

/// [`MatrixInput::read_with`], for a command with flags of its own.
pub(crate) fn read_table(
    path: &Path,
    header: Option<Answer>,
    out: Option<&Path>,
    outputs: &[&str],
    adjust: impl FnOnce(DataReader) -> DataReader,
) -> Result<Data, Failure> {
    spare_inputs([path], out, outputs)?;
    let data = adjust(reader(header, COPIES)?).read(path)?;
    data.notes.iter().for_each(note);
    Ok(data)
}

/// A reader for a matrix of which so many copies have to fit in memory.
pub(crate) fn reader(header: Option<Answer>, copies: u64) -> Result<DataReader, Failure> {
    let reader = DataReader::new(Device::cpu().free_memory()? / copies);
    Ok(header.iter().fold(reader, |reader, &answer| reader.header(answer == Answer::Yes)))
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
