//! Arrays within the JSON, in JData's form. `mcx --dumpjson` writes volumes and patterns so.

use crate::input::{Node, Parsed};
use base64::prelude::{BASE64_STANDARD, Engine};
use flate2::read::{GzDecoder, ZlibDecoder};
use lzma_rust2::LzmaReader;
use std::io::{self, Read};

/// Whether a value is such an array.
pub(super) fn recognises(node: &Node<'_>) -> bool {
    node.get("_ArraySize_").is_some()
}

/// The size in bytes of a type of number, and its value from little-endian bytes that zeros fill up.
type Kind = (usize, fn([u8; 8]) -> f64);

const KINDS: [(&str, Kind); 8] = [
    ("uint8", (1, |bytes| u64::from_le_bytes(bytes) as f64)),
    ("uint16", (2, |bytes| u64::from_le_bytes(bytes) as f64)),
    ("uint32", (4, |bytes| u64::from_le_bytes(bytes) as f64)),
    ("int8", (1, |bytes| (u64::from_le_bytes(bytes) as i8).into())),
    ("int16", (2, |bytes| (u64::from_le_bytes(bytes) as i16).into())),
    ("int32", (4, |bytes| (u64::from_le_bytes(bytes) as i32).into())),
    ("single", (4, |bytes| f32::from_bits(u64::from_le_bytes(bytes) as u32).into())),
    ("double", (8, f64::from_le_bytes)),
];

/// Opens packed bytes for reading.
type Method = fn(&[u8]) -> io::Result<Box<dyn Read + '_>>;

/// An lzma stream says how much memory it needs. The strongest usual setting needs a quarter of this.
const MOST_LZMA_KIB: u32 = 1 << 18;

const METHODS: [(&str, Method); 3] = [
    ("zlib", |packed| Ok(Box::new(ZlibDecoder::new(packed)))),
    ("gzip", |packed| Ok(Box::new(GzDecoder::new(packed)))),
    ("lzma", |packed| Ok(Box::new(LzmaReader::new_mem_limit(packed, MOST_LZMA_KIB, None)?))),
];

/// The numbers of an array in the order in which they are stored. There must be `count`.
pub(super) fn values(node: &Node<'_>, count: usize) -> Parsed<Vec<f64>> {
    node.refuse(&["_ArrayIsSparse_", "_ArrayIsComplex_", "_ArrayShape_"])?;
    // MCX passes over another order, so the file would mean one thing to it and another to its writer.
    node.or("_ArrayOrder_", (), |order| order.choice(&[("r", ()), ("row", ())]))?;
    let values = match node.get("_ArrayData_") {
        Some(list) => list.entries().iter().map(Node::number).collect::<Parsed<_>>()?,
        None => unpack(node, count)?,
    };
    match values.len() == count {
        true => Ok(values),
        false => Err(format!("{} must have {count} numbers, and has more or fewer", node.path)),
    }
}

/// Unpacks up to one number more than `count`.
fn unpack(node: &Node<'_>, count: usize) -> Parsed<Vec<f64>> {
    let (size, decode) = node.need("_ArrayType_")?.choice(&KINDS)?;
    let open = node.need("_ArrayZipType_")?.choice(&METHODS)?;
    let data = node.need("_ArrayZipData_")?;
    let damaged = |problem: String| format!("{} is damaged: {problem}", data.path);
    let text = String::from_iter(data.text()?.split_whitespace());
    let packed = BASE64_STANDARD.decode(text).map_err(|error| damaged(error.to_string()))?;
    let mut bytes = Vec::new();
    let most = (count + 1) * size;
    open(&packed)
        .and_then(|stream| stream.take(most as u64).read_to_end(&mut bytes))
        .map_err(|error| damaged(error.to_string()))?;
    let number = |bytes: &[u8]| decode(std::array::from_fn(|place| bytes.get(place).copied().unwrap_or(0)));
    Ok(bytes.chunks_exact(size).map(number).collect())
}
