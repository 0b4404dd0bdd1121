//! MAT-files of level 5, which MATLAB writes by default and with `-v6` or `-v7`.
//!
//! A file is a header and a row of elements, each with a tag that gives its type and length. It is read as a stream, so
//! that only the wanted array is held, and its size is checked before it is unpacked.

use super::sparse::{SparseMatrix, check_part, spans, whole};
use super::{Limit, Limits, Stored, choose};
use crate::excerpt;
use crate::text::Source;
use flate2::read::ZlibDecoder;
use ndarray::{ArrayD, ShapeBuilder};
use std::io::{self, BufReader, Read};

const HEADER_BYTES: usize = 128;

// The types of elements that hold other elements.
const MATRIX: u32 = 14;
const COMPRESSED: u32 = 15;

// The classes of arrays, and their flags.
const STRUCT: u32 = 2;
const TEXT: u32 = 4;
const SPARSE: u32 = 5;
const NUMERIC: std::ops::RangeInclusive<u32> = 6..=15;
const LOGICAL: u32 = 1 << 9;
const COMPLEX: u32 = 1 << 11;

const MOST_DIMENSIONS: usize = 32;
const MOST_NAME_BYTES: usize = 1 << 20;
const MOST_ARRAYS: usize = 10_000;
const MOST_DEPTH: usize = 8;

/// Whether a file starts with the header of level 5. Version 7.3 has another number in it.
pub(super) fn recognises(start: &[u8]) -> bool {
    matches!(start.get(HEADER_BYTES - 4..HEADER_BYTES), Some(b"\0\x01IM" | b"\x01\0MI"))
}

/// Text, cells and objects are passed over. The fields of a lone struct are named as in `Problem.A`.
pub(super) fn read(mut bytes: Source, wanted: Option<&str>, limits: Limits<'_>) -> Result<Stored, String> {
    let mut header = [0; HEADER_BYTES];
    bytes.read_exact(&mut header).map_err(damaged)?;
    let is_big_endian = header.ends_with(b"MI");
    let mut search = Search { wanted, limits, names: Vec::new(), has_containers: false, found: None };
    while !bytes.fill_buf().map_err(damaged)?.is_empty() {
        Elements { bytes: &mut bytes, is_big_endian }.next(|kind, _, variable| match kind {
            COMPRESSED => {
                let mut unpacked = BufReader::new(ZlibDecoder::new(&mut *variable.bytes));
                let mut inner = Elements { bytes: &mut unpacked, is_big_endian };
                let had_found = search.found.is_some();
                let (kind, length) = (inner.word()?, inner.word()?);
                search.visit(
                    kind,
                    &mut Elements { bytes: &mut inner.bytes.take(length.into()), is_big_endian },
                    None,
                    0,
                )?;
                // The checksum comes last, and only the array that is used needs it.
                match !had_found && matches!(search.found, Some(Ok(_))) {
                    true => io::copy(&mut unpacked.take(length.into()), &mut io::sink())
                        .map(drop)
                        .map_err(damaged),
                    false => Ok(()),
                }
            }
            _ => search.visit(kind, variable, None, 0),
        })?;
    }
    let name = &search.names[choose(&search.names, wanted)?];
    if wanted.is_none() && search.has_containers {
        return Err(format!(
            "it holds cells or objects, which cannot be read; to take the array {}, write FILE:{}",
            excerpt(name),
            name.escape_debug()
        ));
    }
    search.found.expect("the chosen array has been read")
}

fn damaged(error: io::Error) -> String {
    match error.kind() {
        io::ErrorKind::UnexpectedEof => "the MAT-file is damaged: an element is cut short".into(),
        _ => format!("the MAT-file is damaged: {error}"),
    }
}

/// A walk over the variables that lists the arrays of numbers, and reads the wanted one or else the first.
struct Search<'a> {
    wanted: Option<&'a str>,
    limits: Limits<'a>,
    names: Vec<String>,
    /// Whether it has passed over a variable that may hold numbers.
    has_containers: bool,
    found: Option<Result<Stored, String>>,
}

impl Search<'_> {
    /// `field` is the full name of a struct's field, whose element has no name of its own.
    fn visit(
        &mut self,
        kind: u32,
        parts: &mut Elements<'_>,
        field: Option<String>,
        depth: usize,
    ) -> Result<(), String> {
        if kind != MATRIX {
            return Err(format!("the MAT-file is damaged: a variable has the type {kind}"));
        }
        let flags = parts.numbers(2)?.first().map_or(0, |&flags| flags as u32);
        let class = flags & 0xff;
        if !(class == STRUCT || class == SPARSE || NUMERIC.contains(&class)) {
            self.has_containers |= class != TEXT;
            return Ok(());
        }
        let shape = parts.numbers(MOST_DIMENSIONS)?.into_iter().map(whole).collect::<Result<Vec<_>, _>>()?;
        let own_name = String::from_utf8_lossy(&parts.text()?).into_owned();
        let name = field.unwrap_or(own_name);
        if class == STRUCT {
            let is_lone = shape.iter().all(|&extent| extent == 1);
            self.has_containers |= !is_lone;
            return if is_lone && depth < MOST_DEPTH {
                self.visit_fields(parts, &name, depth)
            } else {
                Ok(())
            };
        }
        // MATLAB keeps the data of objects in an array without a name.
        if name.is_empty() {
            return Ok(());
        }
        if self.names.len() == MOST_ARRAYS {
            return Err(format!("it holds more than the limit of {MOST_ARRAYS} arrays"));
        }
        if self.found.is_none() && self.wanted.is_none_or(|wanted| wanted == name) {
            self.found = Some(match class {
                _ if flags & COMPLEX != 0 => Err("its numbers are complex, and must be real".into()),
                SPARSE => parts.sparse(&shape, flags & LOGICAL != 0, self.limits).map(Stored::Sparse),
                _ => parts.dense(&shape, self.limits.stored).map(Stored::Dense),
            });
        }
        self.names.push(name);
        Ok(())
    }

    fn visit_fields(&mut self, parts: &mut Elements<'_>, owner: &str, depth: usize) -> Result<(), String> {
        let width = parts.numbers(1)?.first().map_or(0, |&width| width as usize);
        for padded in parts.text()?.chunks(width.max(1)) {
            let name = String::from_utf8_lossy(padded.split(|&byte| byte == 0).next().unwrap_or_default());
            parts.next(|kind, length, field| match length {
                0 => Ok(()),
                _ => self.visit(kind, field, Some(format!("{owner:.256}.{name:.256}")), depth + 1),
            })?;
        }
        Ok(())
    }
}

/// Elements, one after the other.
struct Elements<'b> {
    bytes: &'b mut dyn Read,
    is_big_endian: bool,
}

impl Elements<'_> {
    fn word(&mut self) -> Result<u32, String> {
        let mut bytes = [0; 4];
        self.bytes.read_exact(&mut bytes).map_err(damaged)?;
        Ok(if self.is_big_endian { u32::from_be_bytes(bytes) } else { u32::from_le_bytes(bytes) })
    }

    /// Gives `read` the next element's type, length in bytes and contents, and skips what it leaves.
    fn next<T>(
        &mut self,
        read: impl FnOnce(u32, usize, &mut Elements<'_>) -> Result<T, String>,
    ) -> Result<T, String> {
        // An element of up to four bytes may have its length in the upper half of its type.
        let first = self.word()?;
        let (kind, length, alignment) = match first >> 16 {
            0 => (first, self.word()?, if first == COMPRESSED { 1 } else { 8 }),
            length => (first & 0xffff, length, 4),
        };
        let mut contents = self.bytes.take(length.into());
        let value = read(
            kind,
            length as usize,
            &mut Elements { bytes: &mut contents, is_big_endian: self.is_big_endian },
        )?;
        let padding = u64::from(length).next_multiple_of(alignment) - u64::from(length);
        contents.set_limit(contents.limit() + padding);
        io::copy(&mut contents, &mut io::sink()).map_err(damaged)?;
        // Some writers leave out the last padding.
        if contents.limit() > padding { Err(damaged(io::ErrorKind::UnexpectedEof.into())) } else { Ok(value) }
    }

    fn text(&mut self) -> Result<Vec<u8>, String> {
        Ok(self
            .numbers_as(&|_| Ok(MOST_NAME_BYTES), |_, _| UINT8)?
            .into_iter()
            .map(|byte| byte as u8)
            .collect())
    }

    fn numbers(&mut self, most: usize) -> Result<Vec<f64>, String> {
        self.numbers_as(&|_| Ok(most), |kind, _| kind)
    }

    /// The next element as numbers, of the type that `retype` gives for its stated type and length. `most` is told how
    /// many there are, and gives how many there may be.
    fn numbers_as(
        &mut self,
        most: &dyn Fn(usize) -> Result<usize, String>,
        retype: impl FnOnce(u32, usize) -> u32,
    ) -> Result<Vec<f64>, String> {
        const BLOCK_BYTES: usize = 1 << 16;
        self.next(|kind, length, contents| {
            let (size, decode) = number_type(retype(kind, length))?;
            let most = most(length / size)?;
            if length / size > most || length % size != 0 {
                return Err(format!(
                    "the MAT-file is damaged: an element has {length} bytes for up to {most} numbers"
                ));
            }
            let (mut numbers, mut block) = (Vec::new(), vec![0; length.min(BLOCK_BYTES)]);
            for start in (0..length).step_by(BLOCK_BYTES) {
                let block = &mut block[..(length - start).min(BLOCK_BYTES)];
                contents.bytes.read_exact(block).map_err(damaged)?;
                if contents.is_big_endian {
                    block.chunks_mut(size).for_each(<[u8]>::reverse);
                }
                numbers.extend(block.chunks(size).map(decode));
            }
            Ok(numbers)
        })
    }

    /// MATLAB may store the numbers of any class in a narrower type that holds them.
    fn dense(&mut self, shape: &[usize], limit: Limit<'_>) -> Result<ArrayD<f64>, String> {
        let values = self.numbers(limit(shape)?)?;
        let count = values.len();
        ArrayD::from_shape_vec(shape.f(), values)
            .map_err(|_| format!("the MAT-file is damaged: it has {count} numbers for the shape {shape:?}"))
    }

    /// Compressed columns: the row of each entry, where each column starts, and the values.
    fn sparse(
        &mut self,
        shape: &[usize],
        is_logical: bool,
        limits: Limits<'_>,
    ) -> Result<SparseMatrix, String> {
        let (mut matrix, most) = (SparseMatrix::new(shape)?, |length| check_part(length, limits.stored));
        (limits.sparse)(shape)?;
        let (rows, starts) =
            (self.numbers_as(&most, |kind, _| kind)?, self.numbers_as(&most, |kind, _| kind)?);
        // MATLAB tags the bytes of a logical matrix as doubles.
        let values = self.numbers_as(
            &most,
            |kind, length| if is_logical && length <= rows.len() { UINT8 } else { kind },
        )?;
        for (column, mut span) in spans(&starts, shape[1], rows.len().min(values.len()))? {
            span.try_for_each(|place| matrix.add(rows[place], column, values[place]))?;
        }
        Ok(matrix)
    }
}

const UINT8: u32 = 2;

/// Gives the value of a number from its little-endian bytes.
type Decode = fn(&[u8]) -> f64;

/// The size in bytes and the decoder of a type of number.
fn number_type(kind: u32) -> Result<(usize, Decode), String> {
    macro_rules! of {
        ($type:ty) => {
            Ok((size_of::<$type>(), |bytes| {
                <$type>::from_le_bytes(bytes.try_into().expect("the size fits")) as f64
            }))
        };
    }
    match kind {
        1 => of!(i8),
        UINT8 => of!(u8),
        3 => of!(i16),
        4 => of!(u16),
        5 => of!(i32),
        6 => of!(u32),
        7 => of!(f32),
        9 => of!(f64),
        12 => of!(i64),
        13 => of!(u64),
        _ => Err(format!("the MAT-file is damaged: its numbers have the type {kind}")),
    }
}
