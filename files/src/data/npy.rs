//! NumPy's format.

use super::DataReader;
use crate::text::{Source, open};
use crate::{Error, Result};
use ndarray::{Array2, ArrayD, Axis, ShapeBuilder};
use ndarray_npy::npy::header::Header;
use ndarray_npy::{ReadDataError, ReadableElement};
use std::io::Read;
use std::path::Path;

/// As many as version 1 of the format can have.
const MOST_HEADER_BYTES: u64 = u16::MAX as u64;

const ADVICE: &str = "save it as float64, float32, an integer type or bool";

/// Reads a .npy file of floats, integers or booleans, gzipped or not, in any number of dimensions. One with more than
/// `most_elements` is refused from its header.
pub fn read_array(path: impl AsRef<Path>, most_elements: usize) -> Result<ArrayD<f64>> {
    let path = path.as_ref();
    let bytes = open(path).map_err(|cause| Error::Read { path: path.to_owned(), cause })?;
    let length = |shape: &[usize]| {
        let length = shape.iter().try_fold(1usize, |length, &extent| length.checked_mul(extent));
        length
            .filter(|length| (1..=most_elements).contains(length))
            .ok_or_else(|| format!("its shape is {shape:?}, and must have 1 to {most_elements} elements"))
    };
    elements(bytes, length).map_err(|problem| Error::content(path, None, problem))
}

/// An array in up to two dimensions.
pub(super) fn read(reader: &DataReader, path: &Path, bytes: Source) -> Result<Array2<f64>> {
    let length = |shape: &[usize]| match *shape {
        [] => Ok(1),
        [rows] => reader.check_size(rows as u64, 1),
        [rows, columns] => reader.check_size(rows as u64, columns as u64),
        _ => Err(format!("a matrix has two dimensions, not the shape {shape:?}")),
    };
    let mut values = elements(bytes, length).map_err(|problem| Error::content(path, None, problem))?;
    (values.ndim()..2).for_each(|axis| values.insert_axis_inplace(Axis(axis)));
    Ok(values.into_dimensionality().expect("it has two axes"))
}

/// The parser allocates whatever length the file claims, and takes time exponential in the depth of brackets. So it
/// gets only what has passed a check of both.
fn header(bytes: &mut Source) -> Result<Header, String> {
    let damaged = |problem: String| format!("its .npy header is damaged: {problem}");
    let mut take = |count: u64| {
        let mut part = Vec::new();
        bytes.by_ref().take(count).read_to_end(&mut part).map_err(|error| damaged(error.to_string()))?;
        Ok::<_, String>(part)
    };
    let start = take(8)?;
    let size = take(match start.strip_prefix(b"\x93NUMPY") {
        Some([1, _]) => 2,
        Some([2 | 3, _]) => 4,
        _ => 0,
    })?;
    let length = size.iter().rev().fold(0, |length, &byte| length << 8 | u64::from(byte));
    if length > MOST_HEADER_BYTES {
        return Err(damaged(format!("it claims {length} bytes, and may have {MOST_HEADER_BYTES}")));
    }
    let text = take(length)?;
    // A plain array has one for the dictionary, and one for the shape.
    if text.iter().filter(|byte| b"{([".contains(byte)).count() > 2 {
        return Err(format!("its type is not a plain number, or its .npy header is damaged; {ADVICE}"));
    }
    Header::from_reader(&mut &[start, size, text].concat()[..]).map_err(|error| damaged(error.to_string()))
}

/// `length` checks the shape, and gives the number of its elements.
fn elements(
    mut bytes: Source,
    length: impl FnOnce(&[usize]) -> Result<usize, String>,
) -> Result<ArrayD<f64>, String> {
    let header = header(&mut bytes)?;
    let length = length(&header.shape)?;

    // A type that does not match is refused before anything is read.
    macro_rules! first_that_matches {
        ($type:ty => $convert:expr $(, $others:ty => $converts:expr)*) => {
            match <$type>::read_to_end_exact_vec(&mut bytes, &header.type_descriptor, length) {
                Err(ReadDataError::WrongDescriptor(_)) => first_that_matches!($($others => $converts),*),
                read => read.map(|values| values.into_iter().map($convert).collect::<Vec<f64>>()).map_err(|error| format!("its data is damaged: {error}")),
            }
        };
        () => {
            Err(format!("its type is {}; {ADVICE}", header.type_descriptor))
        };
    }
    let values = first_that_matches!(
        f64 => f64::from, f32 => f64::from, i64 => |value| value as f64, u64 => |value| value as f64, i32 => f64::from,
        u32 => f64::from, i16 => f64::from, u16 => f64::from, i8 => f64::from, u8 => f64::from, bool => f64::from
    )?;
    Ok(ArrayD::from_shape_vec(header.shape.set_f(header.layout.is_fortran()), values)
        .expect("the length fits"))
}
