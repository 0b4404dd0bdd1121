//! The source and the detectors.

use crate::input::{Node, Parsed};
use crate::photon::{Beam, Detector, Source};
use astragal_files::{read_array, read_bytes};
use ndarray::{Array2, ShapeBuilder};
use std::path::Path;

const MOST_PIXELS: u64 = 1 << 24;

/// How the file's coordinates become cm.
#[derive(Clone, Copy)]
pub(super) struct Frame {
    pub origin: f64,
    pub voxel_size: f64,
}

impl Frame {
    fn position(self, node: &Node<'_>) -> Parsed<[f64; 3]> {
        // A fourth number is a weight, which the normalisation takes out again.
        let [x, y, z, _] = node.numbers(3)?;
        Ok([x, y, z].map(|coordinate| (coordinate - self.origin) * self.voxel_size))
    }
}

pub(super) fn source(node: &Node<'_>, frame: Frame, folder: &Path) -> Parsed<Source> {
    node.refuse(&["AngleInverseCDF", "Frequency", "ID"])?;
    if let Some(count) = node.get("SrcNum").filter(|count| count.value.as_f64() != Some(1.0)) {
        return count.unsupported();
    }
    let place = node.need("Pos")?;
    if place.value[0].is_array() {
        return Err(format!("{} lists several sources, which is not supported", place.path));
    }
    let heading = node.get("Dir");
    if let Some(focus) =
        heading.iter().flat_map(Node::entries).nth(3).filter(|focus| focus.value.as_f64() != Some(0.0))
    {
        return focus.unsupported().map_err(|problem| problem + "; it is a focal length");
    }
    let [x, y, z, _] = heading.map_or(Ok([0.0, 0.0, 1.0, 0.0]), |heading| heading.numbers(3))?;
    let [first, second] =
        [node.or("Param1", [0.0; 4], |it| it.numbers(1))?, node.or("Param2", [0.0; 4], |it| it.numbers(1))?];
    let (size, pattern) = (frame.voxel_size, node.get("Pattern"));
    let edges = [first, second].map(|[x, y, z, _]| [x * size, y * size, z * size]);

    // With each beam comes how many numbers of Param1 it supports.
    let (beam, supported) = match node.or("Type", "pencil", Node::text)?.to_lowercase().as_str() {
        "pencil" => (Beam::Pencil, 4),
        "isotropic" => (Beam::Isotropic, 4),
        "cone" => (Beam::Cone { half_angle: first[0] }, 1),
        "gaussian" => (Beam::Gaussian { waist: first[0] * size }, 1),
        "disk" => (
            Beam::Disk { radius: first[0].max(first[1]) * size, inner_radius: first[0].min(first[1]) * size },
            2,
        ),
        "planar" => (Beam::Planar { edges }, 4),
        "pattern" => {
            let pattern = pattern.ok_or_else(|| format!("{} is missing", node.path_of("Pattern")))?;
            (Beam::Pattern { edges, image: image(&pattern, [first[3], second[3]], folder)? }, 4)
        }
        _ => return node.need("Type")?.unsupported(),
    };
    if let Some(index) = (supported..4).find(|&index| first[index] != 0.0) {
        return node.need("Param1")?.entries()[index].unsupported();
    }
    // These two matter only with Domain.MieScatter.
    node.finish(&["Weight", "IQUV", "WaveLength"])?;
    Source::new(frame.position(&place)?, [x, y, z], beam).map_err(|error| error.to_string())
}

/// `stated` are the pixels along each edge, according to the source's parameters.
fn image(node: &Node<'_>, stated: [f64; 2], folder: &Path) -> Parsed<Array2<f64>> {
    let (data, shape) =
        (node.need("Data")?, [node.need("Nx")?.whole(MOST_PIXELS)?, node.need("Ny")?.whole(MOST_PIXELS)?]);
    if shape.map(|count| count as f64) != stated || shape[0] * shape[1] > MOST_PIXELS {
        let path = &node.path;
        return Err(format!(
            "{path} has {shape:?} pixels; the ends of Param1 and Param2, {stated:?}, must say the same, up to {MOST_PIXELS} in all"
        ));
    }
    if let Some(depth) = node.get("Nz").filter(|depth| depth.value.as_f64() != Some(1.0)) {
        return depth.unsupported();
    }
    node.finish(&[])?;
    let shape = shape.map(|count| count as usize);
    let values = match data.value.as_str().map(|name| folder.join(name)) {
        Some(path) if path.extension().is_some_and(|suffix| suffix == "npy") => {
            let image = read_array(&path, MOST_PIXELS as usize).map_err(|error| error.to_string())?;
            if image.shape() != shape {
                return Err(format!(
                    "{}: its shape is {:?}, and the pattern's {shape:?}",
                    path.display(),
                    image.shape()
                ));
            }
            image.t().iter().copied().collect()
        }
        Some(path) => {
            let bytes = read_bytes(&path, 4 * MOST_PIXELS + 4).map_err(|error| error.to_string())?;
            bytes.as_chunks().0.iter().map(|&bytes| f32::from_le_bytes(bytes).into()).collect()
        }
        None => data.entries().iter().map(Node::number).collect::<Parsed<Vec<_>>>()?,
    };
    let count = values.len();
    Array2::from_shape_vec(shape.f(), values)
        .map_err(|_| format!("{} has {count} values for {shape:?} pixels", data.path))
}

pub(super) fn detector(node: &Node<'_>, frame: Frame) -> Parsed<Detector> {
    let mut detector =
        Detector::new(frame.position(&node.need("Pos")?)?, node.need("R")?.number()? * frame.voxel_size);
    detector.numerical_aperture = node.or("NA", f64::INFINITY, Node::number)?;
    node.finish(&[]).map(|()| detector)
}
