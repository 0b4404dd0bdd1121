//! Arrays in the binary formats of NumPy, SciPy and MATLAB.

mod mat;
mod npy;
mod npz;
mod sparse;

pub use sparse::SparseMatrix;

use crate::text::{Source, open};
use crate::{Error, Result, excerpt, name_unread_format};
use ndarray::ArrayD;
use std::path::{Path, PathBuf};

/// Checks a shape before anything is allocated for it, and gives the number of its elements.
pub(crate) type Limit<'a> = &'a dyn Fn(&[usize]) -> Result<usize, String>;

/// What a file that may hold a sparse matrix is checked by.
#[derive(Clone, Copy)]
struct Limits<'a> {
    /// For each array that is stored.
    stored: Limit<'a>,
    /// For the shape of a sparse matrix.
    sparse: Limit<'a>,
}

/// Reads an array of floats, integers or booleans in any number of dimensions, from a .npy, .npz or .mat file, gzipped
/// or not. A sparse matrix is made dense. An array with more than `most_elements` is refused from its header.
///
/// Where a file holds several arrays, a colon and a name after the path choose one, as in `data.npz:A`.
pub fn read_array(path: impl AsRef<Path>, most_elements: usize) -> Result<ArrayD<f64>> {
    let path = path.as_ref();
    match read(path, &up_to(most_elements))? {
        Contents::Array(array) => Ok(array),
        Contents::Other(_) => {
            Err(name_unread_format(path, Error::content(path, None, "it is not a .npy, .npz or .mat file")))
        }
    }
}

/// Reads a matrix from a file as [`read_array`] takes it, without making it dense. Each place has at most one entry, and a
/// dense file's zeros have none. It gives `None` for a file in another format.
pub fn read_sparse_matrix(path: &Path, most_stored: usize) -> Result<Option<SparseMatrix>> {
    let as_entries = |stored| match stored {
        Stored::Dense(array) => SparseMatrix::of_dense(&array),
        Stored::Sparse(matrix) => Ok(matrix.merged()),
    };
    Ok(match read_as(path, Limits { stored: &up_to(most_stored), sparse: &|_| Ok(0) }, as_entries)? {
        Contents::Array(matrix) => Some(matrix),
        Contents::Other(_) => None,
    })
}

fn up_to(most_elements: usize) -> impl Fn(&[usize]) -> Result<usize, String> {
    move |shape| {
        element_count(shape)
            .filter(|length| (1..=most_elements).contains(length))
            .ok_or_else(|| format!("its shape is {shape:?}, and must have 1 to {most_elements} elements"))
    }
}

/// Whether a path has the ending of a format that [`read_array`] reads.
pub fn is_array_file(path: &Path) -> bool {
    array_ending(path).is_some()
}

/// The ending of a path without any array's name, if it is that of a format that [`read_array`] reads.
pub fn array_ending(path: &Path) -> Option<&'static str> {
    let ending = crate::ending(&split_name(path).0);
    ["npy", "npz", "mat"].into_iter().find(|known| *known == ending)
}

/// What a file has turned out to hold.
pub(crate) enum Contents<A = ArrayD<f64>> {
    Array(A),
    /// The bytes of a file in another format, from their start.
    Other(Source),
}

/// An array in the form in which its file has it.
pub(crate) enum Stored {
    Dense(ArrayD<f64>),
    Sparse(SparseMatrix),
}

/// Reads a file if its first bytes are those of an array format.
pub(crate) fn read(path: &Path, limit: Limit<'_>) -> Result<Contents> {
    read_as(path, Limits { stored: limit, sparse: limit }, |stored| match stored {
        Stored::Dense(array) => Ok(array),
        Stored::Sparse(matrix) => Ok(matrix.into_dense().into_dyn()),
    })
}

/// Reads as [`read`] does, but leaves a sparse matrix as it is. Its shape has a limit of its own.
pub(crate) fn read_stored(path: &Path, stored: Limit<'_>, sparse: Limit<'_>) -> Result<Contents<Stored>> {
    read_as(path, Limits { stored, sparse }, Ok)
}

fn read_as<A>(
    path: &Path,
    limits: Limits<'_>,
    convert: impl FnOnce(Stored) -> Result<A, String>,
) -> Result<Contents<A>> {
    let (file, name) = split_name(path);
    let unreadable = |cause| Error::Read { path: path.to_owned(), cause };
    let mut bytes = open(&file).map_err(unreadable)?;
    let start = bytes.fill_buf().map_err(unreadable)?;
    let array = match name {
        _ if start.starts_with(b"PK\x03\x04") => npz::read(&file, bytes, name, limits),
        _ if mat::recognises(start) => mat::read(bytes, name, limits),
        Some(name) => Err(format!("only .npz and .mat files hold named arrays such as {}", excerpt(name))),
        None if start.starts_with(npy::MAGIC) => npy::read(&mut bytes, limits.stored).map(Stored::Dense),
        None => return Ok(Contents::Other(bytes)),
    };
    array
        .and_then(convert)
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
