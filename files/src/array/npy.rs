//! NumPy's format for one array.

use super::Limit;
use half::f16;
use ndarray::{ArrayD, ShapeBuilder};
use ndarray_npy::npy::header::Header;
use ndarray_npy::{ReadDataError, ReadableElement};
use std::io::Read;

pub(super) const MAGIC: &[u8] = b"\x93NUMPY";

/// As many as version 1 of the format can have.
const MOST_HEADER_BYTES: u64 = u16::MAX as u64;

const ADVICE: &str = "save it as real floats of up to 64 bits, an integer type or bool";

/// The parser allocates whatever length the file claims, and takes time exponential in the depth of brackets. So it
/// gets only what has passed a check of both.
pub(super) fn header(bytes: &mut dyn Read) -> Result<Header, String> {
    let damaged = |problem: String| format!("its .npy header is damaged: {problem}");
    let mut take = |count: u64| {
        let mut part = Vec::new();
        bytes.take(count).read_to_end(&mut part).map_err(|error| damaged(error.to_string()))?;
        Ok::<_, String>(part)
    };
    let start = take(8)?;
    let size = take(match start.strip_prefix(MAGIC) {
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

pub(super) fn read(bytes: &mut dyn Read, limit: Limit<'_>) -> Result<ArrayD<f64>, String> {
    let header = header(bytes)?;
    let length = limit(&header.shape)?;

    // ndarray-npy has no float16, so its bits are read as integers in the same byte order.
    let mut descriptor = header.type_descriptor.clone();
    let is_half = descriptor.as_string().is_some_and(|name| ["<f2", ">f2"].contains(&name.as_str()));
    if is_half {
        descriptor = descriptor.to_string().replace('f', "u").parse().expect("it is a quoted name");
    }
    let short = |bits: u16| if is_half { f16::from_bits(bits).to_f64() } else { bits.into() };

    // A type that does not match is refused before anything is read.
    macro_rules! first_that_matches {
        ($type:ty => $convert:expr $(, $others:ty => $converts:expr)*) => {
            match <$type>::read_to_end_exact_vec(&mut *bytes, &descriptor, length) {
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
        u32 => f64::from, i16 => f64::from, u16 => short, i8 => f64::from, u8 => f64::from, bool => f64::from
    )?;
    ArrayD::from_shape_vec(header.shape.set_f(header.layout.is_fortran()), values)
        .map_err(|error| format!("its shape is damaged: {error}"))
}
