//! STL and OBJ files, and what all formats share.

use super::polygon::add_polygon;
use super::{Mesh, ply};
use crate::Result;
use crate::vector::{Point, times};
use astragal_files::{
    Error as FileError, excerpt, name_unread_format, numbered_lines, read_bytes, read_text,
};
use std::borrow::Cow;
use std::path::Path;

const MOST_BYTES: u64 = 1 << 31;

/// What is wrong with a file, and in which line.
pub(super) type Problem = (Option<usize>, String);

impl Mesh {
    /// Reads a PLY, STL or OBJ file, as text or binary; its contents tell which. `unit` is its unit of length, in metres.
    /// Faces may be any polygons that do not cross themselves.
    pub fn read(path: impl AsRef<Path>, unit: f64) -> Result<Self> {
        let path = path.as_ref();
        let bytes = read_bytes(path, MOST_BYTES)?;
        let stl_length = bytes
            .get(80..84)
            .map(|count| 84 + 50 * u64::from(u32::from_le_bytes([count[0], count[1], count[2], count[3]])));
        let is_utf16 = bytes.starts_with(b"\xff\xfe") || bytes.starts_with(b"\xfe\xff");
        let triangles = if let Some(triangles) = ply::read_binary(&bytes) {
            triangles
        } else if stl_length == Some(bytes.len() as u64) {
            Ok(binary_stl(&bytes[84..]))
        } else if let Some(length) = stl_length.filter(|_| !is_utf16 && bytes[..84].contains(&0)) {
            Err((
                None,
                format!("as a binary STL file it should have {length} bytes, and it has {}", bytes.len()),
            ))
        } else {
            drop(bytes);
            let text = read_text(path, MOST_BYTES)?;
            match text.split_whitespace().next().unwrap_or_default().to_lowercase().as_str() {
                "ply" => ply::read_text(&text),
                "solid" => text_stl(&text),
                _ => obj(&text),
            }
        };
        let mesh = triangles.and_then(|mut triangles| {
            triangles.iter_mut().flatten().for_each(|corner| *corner = times(*corner, unit));
            Self::of_triangles(triangles).map_err(|problem| (None, problem))
        });
        Ok(mesh
            .map_err(|(line, problem)| name_unread_format(path, FileError::content(path, line, problem)))?)
    }
}

fn binary_stl(facets: &[u8]) -> Vec<[Point; 3]> {
    let corners = |facet: &[u8]| {
        [1, 2, 3].map(|corner| {
            [0, 1, 2].map(|axis| f32::from_le_bytes(facet.as_chunks().0[3 * corner + axis]).into())
        })
    };
    facets.chunks_exact(50).map(corners).collect()
}

fn point<'t>(words: &mut impl Iterator<Item = &'t str>) -> Result<Point, String> {
    let mut number = || {
        let word = words.next().ok_or("a vertex needs 3 coordinates")?;
        word.parse().map_err(|_| format!("{} is not a number", excerpt(word)))
    };
    Ok([number()?, number()?, number()?])
}

fn text_stl(text: &str) -> Result<Vec<[Point; 3]>, Problem> {
    let (mut triangles, mut corners, mut has_ended) = (Vec::new(), Vec::new(), false);
    for (number, line) in numbered_lines(text) {
        let mut words = line.split_whitespace();
        let Some(keyword) = words.next().map(str::to_lowercase) else { continue };
        has_ended = keyword.starts_with("end") && line.to_lowercase().contains("solid");
        match keyword.as_str() {
            "vertex" => point(&mut words).map(|corner| corners.push(corner)),
            "endloop" => add_polygon(&mut triangles, &std::mem::take(&mut corners)),
            _ => Ok(()),
        }
        .map_err(|problem| (Some(number), problem))?;
    }
    if has_ended { Ok(triangles) } else { Err((None, "it ends without endsolid".into())) }
}

/// The lines of an OBJ file without their comments, each joined to the next if it ends in a backslash.
fn statements(text: &str) -> impl Iterator<Item = (usize, Cow<'_, str>)> {
    let mut lines = numbered_lines(text)
        .map(|(number, line)| (number, line.split('#').next().unwrap_or(line).trim_end()));
    std::iter::from_fn(move || {
        let (number, first) = lines.next()?;
        let mut statement = Cow::from(first);
        while statement.ends_with('\\') {
            statement.to_mut().pop();
            statement.to_mut().extend([" ", lines.next().unwrap_or_default().1]);
        }
        Some((number, statement))
    })
}

fn obj(text: &str) -> Result<Vec<[Point; 3]>, Problem> {
    let (mut triangles, mut vertices) = (Vec::new(), Vec::new());
    for (number, line) in statements(text) {
        let mut words = line.split_whitespace();
        // Vertices count from 1, or back from the latest.
        let vertex = |word: &str| {
            let index = word.split('/').next().and_then(|index| index.parse::<i64>().ok());
            let index = index.and_then(|index| {
                usize::try_from(if index < 0 { vertices.len() as i64 + index } else { index - 1 }).ok()
            });
            index.and_then(|index| vertices.get(index).copied()).ok_or_else(|| {
                format!("{} names none of the {} vertices so far", excerpt(word), vertices.len())
            })
        };
        match words.next() {
            Some("v") => point(&mut words).map(|vertex| vertices.push(vertex)),
            Some("f") => words
                .map(vertex)
                .collect::<Result<Vec<_>, _>>()
                .and_then(|corners| add_polygon(&mut triangles, &corners)),
            _ => Ok(()),
        }
        .map_err(|problem| (Some(number), problem))?;
    }
    if triangles.is_empty() {
        Err((None, "it has no faces in PLY, STL or OBJ format".into()))
    } else {
        Ok(triangles)
    }
}
