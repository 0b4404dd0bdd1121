//! Binned results as .npy files.

use crate::failure::Failure;
use astragal_files::write_npy;
use astragal_montecarlo::Field;
use ndarray::{Array, Dimension};
use std::path::PathBuf;

/// Writes a field's values and errors. `path` gives the file with a suffix.
pub(crate) fn write_arrays<D: Dimension>(
    path: impl Fn(&str) -> PathBuf,
    what: &str,
    field: &Field<D>,
) -> Result<(), Failure> {
    write_pair(path, what, [Some(&field.value), field.error.as_ref()])
}

/// Where there are no values or no errors, it removes what an earlier run left under that name, which would pass for this
/// run's.
pub(crate) fn write_pair<D: Dimension>(
    path: impl Fn(&str) -> PathBuf,
    what: &str,
    arrays: [Option<&Array<f64, D>>; 2],
) -> Result<(), Failure> {
    for (suffix, array) in ["npy", "error.npy"].into_iter().zip(arrays) {
        let path = path(&format!("{what}.{suffix}"));
        match array.filter(|array| !array.is_empty()) {
            Some(array) => write_npy(&path, array)?,
            None if path.exists() => {
                std::fs::remove_file(&path).map_err(|cause| astragal_files::Error::Write { path, cause })?
            }
            None => {}
        }
    }
    Ok(())
}
