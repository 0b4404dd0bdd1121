//! PLY files: a header that lists elements and their properties, and then the values as text or bytes.

use super::polygon::add_polygon;
use super::read::Problem;
use crate::vector::Point;
use astragal_files::{excerpt, numbered_lines};

type Triangles = Result<Vec<[Point; 3]>, Problem>;

/// A type of number: its size, and its value from little-endian bytes.
#[derive(Clone, Copy)]
struct Kind(usize, fn([u8; 8]) -> f64);

impl Kind {
    fn named(name: &str) -> Option<Self> {
        Some(match name {
            "char" | "int8" => Self(1, |bytes| (i64::from_le_bytes(bytes) as i8).into()),
            "short" | "int16" => Self(2, |bytes| (i64::from_le_bytes(bytes) as i16).into()),
            "int" | "int32" => Self(4, |bytes| (i64::from_le_bytes(bytes) as i32).into()),
            "uchar" | "uint8" => Self(1, |bytes| u64::from_le_bytes(bytes) as f64),
            "ushort" | "uint16" => Self(2, |bytes| u64::from_le_bytes(bytes) as f64),
            "uint" | "uint32" => Self(4, |bytes| u64::from_le_bytes(bytes) as f64),
            "int64" | "uint64" => Self(8, |bytes| i64::from_le_bytes(bytes) as f64),
            "float" | "float32" => Self(4, |bytes| f32::from_bits(u64::from_le_bytes(bytes) as u32).into()),
            "double" | "float64" => Self(8, f64::from_le_bytes),
            _ => return None,
        })
    }
}

struct Element<'t> {
    name: &'t str,
    count: u64,
    /// Each one's name and type, and for a list the type of its length.
    properties: Vec<(&'t str, Kind, Option<Kind>)>,
}

/// Takes the lines up to `end_header`.
fn header<'t>(lines: &mut impl Iterator<Item = (usize, &'t str)>) -> Result<Vec<Element<'t>>, Problem> {
    let mut elements = Vec::<Element<'_>>::new();
    for (number, line) in lines {
        let understood = match Vec::from_iter(line.split_whitespace())[..] {
            ["end_header"] => return Ok(elements),
            ["element", name, count] => {
                count.parse().ok().map(|count| elements.push(Element { name, count, properties: Vec::new() }))
            }
            ["property", "list", length, kind, name] => elements.last_mut().and_then(|element| {
                element.properties.push((name, Kind::named(kind)?, Some(Kind::named(length)?)));
                Some(())
            }),
            ["property", kind, name] => elements
                .last_mut()
                .zip(Kind::named(kind))
                .map(|(element, kind)| element.properties.push((name, kind, None))),
            ["element" | "property", ..] => None,
            _ => Some(()),
        };
        understood.ok_or_else(|| (Some(number), format!("{} is no line of a PLY header", excerpt(line))))?;
    }
    Err((None, "its header has no end_header".into()))
}

fn body(elements: &[Element<'_>], mut next: impl FnMut(Kind) -> Option<Result<f64, Problem>>) -> Triangles {
    let (mut vertices, mut corners, mut lengths) = (Vec::new(), Vec::new(), Vec::new());
    for Element { name: element, count, properties } in
        elements.iter().filter(|element| !element.properties.is_empty())
    {
        for done in 0..*count {
            let mut value = |kind| {
                next(kind).unwrap_or_else(|| {
                    Err((None, format!("it ends after {done} of its {count} elements {}", excerpt(element))))
                })
            };
            let mut vertex = [None; 3];
            for &(name, kind, length) in properties {
                let (length, is_face) = (
                    length.map_or(Ok(1.0), &mut value)? as usize,
                    *element == "face" && name.starts_with("vertex_ind"),
                );
                lengths.extend(is_face.then_some(length));
                for _ in 0..length {
                    let number = value(kind)?;
                    corners.extend(is_face.then_some(number));
                    ["x", "y", "z"]
                        .iter()
                        .position(|axis| *axis == name)
                        .into_iter()
                        .for_each(|axis| vertex[axis] = Some(number));
                }
            }
            match (*element, vertex) {
                ("vertex", [Some(x), Some(y), Some(z)]) => vertices.push([x, y, z]),
                ("vertex", _) => return Err((None, "its vertices need x, y and z".into())),
                _ => {}
            }
        }
    }
    let vertex = |index: f64| {
        let vertex = vertices.get(index as usize).filter(|_| index >= 0.0 && index.fract() == 0.0);
        vertex.copied().ok_or_else(|| {
            format!("{index} names none of the {} vertices, which count from 0", vertices.len())
        })
    };
    let (mut triangles, mut corners) = (Vec::new(), corners.into_iter());
    for (face, length) in (1u64..).zip(lengths) {
        let polygon = corners.by_ref().take(length).map(vertex).collect::<Result<Vec<_>, _>>();
        polygon
            .and_then(|polygon| add_polygon(&mut triangles, &polygon))
            .map_err(|problem| (None, format!("face {face}: {problem}")))?;
    }
    Ok(triangles)
}

pub(super) fn read_text(text: &str) -> Triangles {
    let mut lines = numbered_lines(text);
    let elements = header(&mut lines)?;
    let mut words = lines.flat_map(|(number, line)| line.split_whitespace().map(move |word| (number, word)));
    let triangles = body(&elements, |_| {
        words.next().map(|(number, word)| {
            word.parse().map_err(|_| (Some(number), format!("{} is not a number", excerpt(word))))
        })
    })?;
    words.next().map_or(Ok(triangles), |(number, _)| {
        Err((Some(number), "there is more than the header announces".into()))
    })
}

/// `None` unless this is a binary PLY file.
pub(super) fn read_binary(bytes: &[u8]) -> Option<Triangles> {
    let end = bytes.strip_prefix(b"ply").and(bytes.windows(10).position(|word| word == b"end_header"))?;
    let (head, mut rest) = bytes.split_at(end + bytes[end..].iter().position(|&byte| byte == b'\n')? + 1);
    let head = String::from_utf8_lossy(head);
    let is_big_endian = head.lines().find_map(|line| line.strip_prefix("format binary_"))?.starts_with("big");
    let next = |Kind(size, decode)| {
        let mut number = [0; 8];
        number[..size].copy_from_slice(rest.split_off(..size)?);
        if is_big_endian {
            number[..size].reverse();
        }
        Some(Ok(decode(number)))
    };
    Some(header(&mut numbered_lines(&head)).and_then(|elements| body(&elements, next)))
}
