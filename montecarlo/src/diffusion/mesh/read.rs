//! STL and OBJ files, and what all formats share.

use super::{MOST_TRIANGLES, Mesh, ply};
use crate::Result;
use crate::vector::{Point, cross, dot, minus, times};
use astragal_files::{Error as FileError, excerpt, numbered_lines, read_bytes, read_text};
use std::path::Path;

const MOST_BYTES: u64 = 1 << 31;

/// What is wrong with a file, and in which line.
pub(super) type Problem = (Option<usize>, String);

impl Mesh {
    /// Reads a PLY, STL or OBJ file, as text or binary; its contents tell which. `unit` is its unit of length, in metres.
    /// Faces may be quadrilaterals, or any convex polygons.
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
        Ok(mesh.map_err(|(line, problem)| FileError::content(path, line, problem))?)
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

fn obj(text: &str) -> Result<Vec<[Point; 3]>, Problem> {
    let (mut triangles, mut vertices) = (Vec::new(), Vec::new());
    for (number, line) in numbered_lines(text) {
        let mut words = line.split_whitespace().take_while(|word| !word.starts_with('#'));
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

/// Cuts a face into a fan, from its first or second corner, in which no triangle is folded over.
pub(super) fn add_polygon(triangles: &mut Vec<[Point; 3]>, corners: &[Point]) -> Result<(), String> {
    let count = corners.len();
    if count < 3 || triangles.len() + count > MOST_TRIANGLES + 2 {
        return Err(format!(
            "a face needs 3 corners or more, and a mesh may have {MOST_TRIANGLES} triangles"
        ));
    }
    let fan = |first: usize| {
        (first + 1..first + count - 1)
            .map(move |next| [first, next, next + 1].map(|corner| corners[corner % count]))
    };
    let area = |[a, b, c]: [Point; 3]| cross(minus(b, a), minus(c, a));
    let whole =
        fan(0).map(area).fold([0.0; 3], |sum, part| std::array::from_fn(|axis| sum[axis] + part[axis]));
    let is_folded = |first| fan(first).any(|triangle| dot(area(triangle), whole) < -1e-4 * dot(whole, whole));
    match (0..2).find(|&first| !is_folded(first)).or((count == 4).then_some(0)) {
        Some(first) => triangles.extend(fan(first)),
        None => return Err(format!("a face with {count} corners is not convex; save the mesh as triangles")),
    }
    Ok(())
}
