//! Arrays in the binary formats of NumPy, SciPy and MATLAB.

mod mat;
mod npy;
mod npz;
mod sparse;

use crate::text::{Source, open};
use crate::{Error, Result, excerpt, name_unread_format};
use ndarray::ArrayD;
use std::path::{Path, PathBuf};

/// Checks a shape before anything is allocated for it, and gives the number of its elements.
pub(crate) type Limit<'a> = &'a dyn Fn(&[usize]) -> Result<usize, String>;

/// Reads an array of floats, integers or booleans in any number of dimensions, from a .npy, .npz or .mat file, gzipped
/// or not. A sparse matrix is made dense. An array with more than `most_elements` is refused from its header.
///
/// Where a file holds several arrays, a colon and a name after the path choose one, as in `data.npz:A`.
pub fn read_array(path: impl AsRef<Path>, most_elements: usize) -> Result<ArrayD<f64>> {
    let path = path.as_ref();
    let limit = |shape: &[usize]| {
        element_count(shape)
            .filter(|length| (1..=most_elements).contains(length))
            .ok_or_else(|| format!("its shape is {shape:?}, and must have 1 to {most_elements} elements"))
    };
    match read(path, &limit)? {
        Contents::Array(array) => Ok(array),
        Contents::Other(_) => {
            Err(name_unread_format(path, Error::content(path, None, "it is not a .npy, .npz or .mat file")))
        }
    }
}

/// Whether a path has the ending of a format that [`read_array`] reads.
pub fn is_array_file(path: &Path) -> bool {
    ["npy", "npz", "mat"].contains(&crate::ending(&split_name(path).0).as_str())
}

/// What a file has turned out to hold.
pub(crate) enum Contents {
    Array(ArrayD<f64>),
    /// The bytes of a file in another format, from their start.
    Other(Source),
}

/// Reads a file if its first bytes are those of an array format.
pub(crate) fn read(path: &Path, limit: Limit<'_>) -> Result<Contents> {
    let (file, name) = split_name(path);
    let unreadable = |cause| Error::Read { path: path.to_owned(), cause };
    let mut bytes = open(&file).map_err(unreadable)?;
    let start = bytes.fill_buf().map_err(unreadable)?;
    let array = match name {
        _ if start.starts_with(b"PK\x03\x04") => npz::read(&file, bytes, name, limit),
        _ if mat::recognises(start) => mat::read(bytes, name, limit),
        Some(name) => Err(format!("only .npz and .mat files hold named arrays such as {}", excerpt(name))),
        None if start.starts_with(npy::MAGIC) => npy::read(&mut bytes, limit),
        None => return Ok(Contents::Other(bytes)),
    };
    array
        .map(Contents::Array)
        .map_err(|problem| name_unread_format(&file, Error::content(path, None, problem)))
}

/// Divides `FILE:NAME`, unless a file has that whole name.
fn split_name(path: &Path) -> (PathBuf, Option<&str>) {
    match path.to_str().and_then(|text| text.rsplit_once(':')) {
        Some((file, name)) if Path::new(file).is_file() && !path.exists() => (file.into(), Some(name)),
        _ => (path.to_owned(), None),
    }
}

fn element_count(shape: &[usize]) -> Option<usize> {
    shape.iter().try_fold(1usize, |length, &extent| length.checked_mul(extent))
}

/// The place, among the names of a file's arrays, of the wanted one, or else of the only one.
fn choose(names: &[String], wanted: Option<&str>) -> Result<usize, String> {
    const MOST_SHOWN: usize = 20;
    let shown = Vec::from_iter(names.iter().take(MOST_SHOWN).map(|name| excerpt(name))).join(", ");
    let listed = shown + if names.len() > MOST_SHOWN { ", ..." } else { "" };
    match (names, wanted) {
        ([], _) => Err("it holds no array of numbers".into()),
        ([_], None) => Ok(0),
        ([first, ..], None) => Err(format!(
            "it holds {} arrays: {listed}; choose one by a colon and its name after the file's, as in FILE:{}",
            names.len(),
            first.escape_debug()
        )),
        (_, Some(wanted)) => names
            .iter()
            .position(|name| name == wanted)
            .ok_or_else(|| format!("it has no array of numbers called {}, only {listed}", excerpt(wanted))),
    }
}
