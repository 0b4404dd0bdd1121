//! What the solvers that compute with matrices share.

use crate::output::{Cells, Stored};
use crate::prelude::*;
use crate::session::identity;
use astragal_blas::{Matrix, Real};
use astragal_files::Data;
use astragal_gpu_runtime::{Device, Hasher};
use ndarray::{Array2, AsArray, Ix2};

/// A solver holds up to so many copies of a matrix.
pub(crate) const COPIES: u64 = 5;

/// `f32` or `f64`.
pub(crate) trait Number: Real + Stored + Cells + Into<f64> {}
impl Number for f32 {}
impl Number for f64 {}

/// Calls a solver's method `solve_in` with the float type that its setting `precision` names.
macro_rules! in_precision {
    ($settings:expr, $session:expr) => {
        match $settings.precision {
            Precision::F32 => $settings.solve_in::<f32>($session),
            Precision::F64 => $settings.solve_in::<f64>($session),
        }
    };
}
pub(crate) use in_precision;

/// A small problem, whose solving loads the libraries and compiles the kernels before the clock starts.
pub(crate) fn trial_matrix<T: Number>(device: &Device) -> Result<Matrix<T>> {
    Ok(Matrix::from_array(device, &Array2::<f32>::eye(2))?)
}

/// A file's numbers on the first device, where they stay for the next solve.
pub(crate) fn upload<T: Number>(
    session: &Session<'_>,
    path: &Path,
    data: &Arc<Data>,
) -> Result<Arc<Matrix<T>>> {
    session.keep((identity(data), session.on_devices()?), || copy_to(session.device()?, path, data))
}

/// A copy of a file's numbers on a device.
pub(crate) fn copy_to<T: Number>(device: &Device, path: &Path, data: &Data) -> Result<Matrix<T>> {
    let vanishes = |value: &f64| value.abs() < T::min_positive_value().into();
    if data.values.iter().all(vanishes) && data.values.iter().any(|&value| value != 0.0) {
        return Err(Error::of_file(path, "all its numbers are too small for this precision"));
    }
    Matrix::from_array(device, &data.values).map_err(|error| match error {
        astragal_blas::Error::Runtime(astragal_gpu_runtime::Error::Conversion { value, .. }) => {
            Error::of_file(path, format!("{value} is too large for f32"))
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
