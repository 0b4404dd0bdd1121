//! Binned results as .npy files.

use crate::failure::Failure;
use crate::solving::remove_stale;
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

/// Writes values and errors that may be missing or empty. `path` gives the file with a suffix.
pub(crate) fn write_pair<D: Dimension>(
    path: impl Fn(&str) -> PathBuf,
    what: &str,
    arrays: [Option<&Array<f64, D>>; 2],
) -> Result<(), Failure> {
    for (suffix, array) in ["npy", "error.npy"].into_iter().zip(arrays) {
        let path = path(&format!("{what}.{suffix}"));
        match array.filter(|array| !array.is_empty()) {
            Some(array) => write_npy(&path, array)?,
            None => remove_stale(&path)?,
        }
    }
    Ok(())
}
