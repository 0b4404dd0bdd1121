//! NumPy's format.

use super::DataReader;
use crate::text::{Source, open};
use crate::{Error, Result};
use ndarray::{Array2, ArrayD, Axis, ShapeBuilder};
use ndarray_npy::npy::header::Header;
use ndarray_npy::{ReadDataError, ReadableElement};
use std::path::Path;

/// Reads a .npy file of floats, integers or booleans, gzipped or not, in any number of dimensions. One with more than
/// `most_elements` is refused from its header.
pub fn read_array(path: &Path, most_elements: usize) -> Result<ArrayD<f64>> {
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

/// `length` checks the shape, and gives the number of its elements.
fn elements(
    mut bytes: Source,
    length: impl FnOnce(&[usize]) -> Result<usize, String>,
) -> Result<ArrayD<f64>, String> {
    let header =
        Header::from_reader(&mut bytes).map_err(|error| format!("its .npy header is damaged: {error}"))?;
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
            Err(format!("its type is {}; save it as float64, float32, an integer type or bool", header.type_descriptor))
        };
    }
    let values = first_that_matches!(
        f64 => f64::from, f32 => f64::from, i64 => |value| value as f64, u64 => |value| value as f64, i32 => f64::from,
        u32 => f64::from, i16 => f64::from, u16 => f64::from, i8 => f64::from, u8 => f64::from, bool => f64::from
    )?;
    Ok(ArrayD::from_shape_vec(header.shape.set_f(header.layout.is_fortran()), values)
        .expect("the length fits"))
}
