//! NumPy's format.

use super::DataReader;
use crate::text::Source;
use ndarray::{Array2, ShapeBuilder};
use ndarray_npy::npy::header::Header;
use ndarray_npy::{ReadDataError, ReadableElement};

/// An array of floats, integers or booleans in up to two dimensions.
pub(super) fn read(reader: &DataReader, mut bytes: Source) -> Result<Array2<f64>, String> {
    let header =
        Header::from_reader(&mut bytes).map_err(|error| format!("its .npy header is damaged: {error}"))?;
    let (rows, columns) = match header.shape[..] {
        [] => (1, 1),
        [rows] => (rows, 1),
        [rows, columns] => (rows, columns),
        _ => return Err(format!("a matrix has two dimensions, not the shape {:?}", header.shape)),
    };
    let length = reader.check_size(rows as u64, columns as u64)?;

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
    let values = Array2::from_shape_vec((rows, columns).set_f(header.layout.is_fortran()), values)
        .expect("the length fits");
    match values.indexed_iter().find(|entry| !entry.1.is_finite()) {
        Some(((row, column), value)) => {
            Err(format!("entry [{row}, {column}] is {value}, and must be finite"))
        }
        None => Ok(values),
    }
}
