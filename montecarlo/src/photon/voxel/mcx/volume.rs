//! The labels: from a list of shapes, an array in the JSON, an array file or raw bytes.

use super::reading::Reading;
use super::{jdata, json};
use crate::input::{Node, Parsed};
use crate::photon::Shape;
use crate::photon::voxel::problem::{MOST_BINS, check_size};
use astragal_files::{
    Error as FileError, is_array_file, name_unread_format, read_array, read_bytes, read_text,
};
use ndarray::{Array3, ShapeBuilder};

/// `origin` is the coordinate that MCX gives the volume's corner.
pub(super) fn read(
    root: &Node<'_>,
    domain: &Node<'_>,
    reading: &Reading<'_>,
    origin: f64,
) -> Parsed<Array3<u8>> {
    let size = domain.or("Dim", None, |node| extents(node).map(Some))?;
    let width = domain.or("MediaFormat", 1, |node| match node.text()?.to_lowercase().as_str() {
        "byte" => Ok(1),
        "short" => Ok(2),
        "integer" => Ok(4),
        _ => node.unsupported(),
    })?;
    let (shapes, name) = (root.get("Shapes"), domain.or("VolumeFile", "", Node::text)?);
    if name.is_empty() {
        let shapes = shapes.ok_or("there are neither Shapes nor a Domain.VolumeFile")?;
        return paint(&shapes, size, origin, reading);
    }
    if shapes.is_some() {
        return Err("there are both Shapes and a Domain.VolumeFile, and only one can give the volume".into());
    }
    let path = reading.volume_file(name);
    let in_file =
        |problem: String| name_unread_format(&path, FileError::content(&path, None, problem)).to_string();
    if astragal_files::ending(&path) == "json" {
        let text = read_text(&path, super::MOST_BYTES).map_err(|error| error.to_string())?;
        return json::parse(&text)
            .and_then(|file| paint(&Node::new(&file, String::new()).need("Shapes")?, size, origin, reading))
            .map_err(in_file);
    }
    let values = if is_array_file(&path) {
        let values = read_array(&path, MOST_BINS).map_err(|error| error.to_string())?;
        let shape = values.shape().to_vec();
        let values = values.into_dimensionality().ok().filter(|_| size.is_none_or(|size| size[..] == shape));
        values.ok_or_else(|| {
            in_file(format!("its shape is {shape:?}, and must have three axes that match any Domain.Dim"))
        })?
    } else {
        let size = size.ok_or("Domain.Dim is missing")?;
        let wanted = size.iter().product::<usize>() * width;
        let bytes = read_bytes(&path, wanted as u64 + 1).map_err(|error| error.to_string())?;
        if bytes.len() != wanted {
            let found = if bytes.len() > wanted { "more".into() } else { bytes.len().to_string() };
            return Err(in_file(format!(
                "Domain.Dim and Domain.MediaFormat call for {wanted} bytes, and it has {found}"
            )));
        }
        let label = |bytes: &[u8]| bytes.iter().rfold(0.0, |label, &byte| 256.0 * label + f64::from(byte));
        Array3::from_shape_vec(size.f(), bytes.chunks(width).map(label).collect()).expect("the length fits")
    };
    as_labels(&values).map_err(in_file)
}

fn as_labels(values: &Array3<f64>) -> Parsed<Array3<u8>> {
    match values.indexed_iter().find(|(_, label)| **label != f64::from(**label as u8)) {
        Some((voxel, label)) => {
            Err(format!("voxel {voxel:?} has the label {label}, and labels are whole numbers from 0 to 255"))
        }
        None => Ok(values.mapv(|label| label as u8)),
    }
}

fn extents(node: &Node<'_>) -> Parsed<[usize; 3]> {
    let size = node.numbers::<3>(3)?;
    if size.iter().any(|extent| extent.fract() != 0.0 || *extent < 0.0) {
        return node.wrong("3 whole numbers");
    }
    let size = size.map(|extent| extent as usize);
    check_size(size, 1, false).map(|()| size).map_err(|problem| format!("{}: {problem}", node.path))
}

fn paint(
    shapes: &Node<'_>,
    size: Option<[usize; 3]>,
    origin: f64,
    reading: &Reading<'_>,
) -> Parsed<Array3<u8>> {
    if jdata::recognises(shapes) {
        // As in MCX, the array's own size overrides Domain.Dim, and z runs fastest.
        let size = extents(&shapes.need("_ArraySize_")?)?;
        let values = Array3::from_shape_vec(size, jdata::values(shapes, size.iter().product())?);
        return as_labels(&values.expect("the length fits"))
            .map_err(|problem| format!("{}: {problem}", shapes.path));
    } else if !shapes.value.is_array() {
        return shapes.wrong("a list of shapes, or a JData array");
    }
    let (mut labels, mut origin) = (size.map(Array3::zeros), [origin; 3]);
    for entry in shapes.entries() {
        // MCX looks at an entry's first key alone.
        let Some(name) = entry.value.as_object().and_then(|members| members.keys().next()) else {
            return entry.wrong("an object with one shape");
        };
        let node = entry.need(name)?;
        match name.as_str() {
            "Name" => {}
            "Origin" => origin = node.numbers(3)?,
            "Grid" => {
                labels = Some(Array3::from_elem(extents(&node.need("Size")?)?, node.or("Tag", 0, label)?))
            }
            _ => {
                let labels = labels
                    .as_mut()
                    .ok_or("Domain.Dim is missing, and the shapes do not start with a Grid")?;
                regions(name, &node, origin)?
                    .into_iter()
                    .for_each(|(shape, label)| shape.paint(labels, label));
            }
        }
        [&node, &entry].into_iter().for_each(|node| reading.finish(node));
    }
    labels.ok_or_else(|| "Domain.Dim is missing, and the shapes have no Grid".into())
}

fn label(node: &Node<'_>) -> Parsed<u8> {
    node.whole(255).map(|label| label as u8)
}

/// As MCX paints them, which for spheres, layers, slabs and half spaces takes no account of the origin.
fn regions(name: &str, node: &Node<'_>, origin: [f64; 3]) -> Parsed<Vec<(Shape, u8)>> {
    let point = |name| node.need(name)?.numbers::<3>(3);
    let shifted = |name| point(name).map(|point| std::array::from_fn(|axis| point[axis] - origin[axis]));
    let (tag, radius) = (node.or("Tag", 0, label)?, || node.need("R")?.amount());
    // One row may stand without the list around it.
    let rows = |list: &Node<'_>| {
        if list.value[0].is_number() {
            vec![(list.value.clone(), list.path.clone())]
        } else {
            list.entries().into_iter().map(|row| (row.value.clone(), row.path)).collect()
        }
    };
    let layer = |first: f64, end: f64| {
        let (mut from, mut to, axis) =
            ([f64::NEG_INFINITY; 3], [f64::INFINITY; 3], usize::from(name.as_bytes()[0] - b'X'));
        (from[axis], to[axis]) = (first.min(end), first.max(end));
        Shape::Box { from, to }
    };
    let shape = match name {
        "Sphere" => Shape::Sphere { centre: point("O")?, radius: radius()? },
        "Cylinder" => Shape::Cylinder { ends: [shifted("C0")?, shifted("C1")?], radius: radius()? },
        "Box" => {
            let (from, size): ([f64; 3], _) = (shifted("O")?, point("Size")?);
            Shape::Box { from, to: std::array::from_fn(|axis| from[axis] + size[axis]) }
        }
        "Subgrid" => {
            let (from, size) = (shifted("O")?.map(|first: f64| first.trunc() - 1.0), point("Size")?);
            Shape::Box { from, to: std::array::from_fn(|axis| from[axis] + size[axis].trunc() + 1.0) }
        }
        "UpperSpace" => {
            let [a, b, c, level] = node.need("Coef")?.numbers(4)?;
            Shape::HalfSpace { normal: [a, b, c], level }
        }
        "XLayers" | "YLayers" | "ZLayers" => {
            let region = |(value, path)| {
                let row = Node::new(&value, path);
                let [first, last, _] = row.numbers(3)?;
                Ok((layer(first.trunc() - 1.0, last.trunc()), label(&row.entries()[2])?))
            };
            return rows(node).into_iter().map(region).collect();
        }
        "XSlabs" | "YSlabs" | "ZSlabs" => {
            let region = |(value, path)| {
                Node::new(&value, path)
                    .numbers(2)
                    .map(|[from, to]| (layer((from - 0.5).floor(), to.floor()), tag))
            };
            return rows(&node.need("Bound")?).into_iter().map(region).collect();
        }
        _ => return Err(format!("{} is not a shape that is supported", node.path)),
    };
    Ok(vec![(shape, tag)])
}
