//! The source and the detectors.

use super::jdata;
use super::reading::{Reading, within};
use crate::input::{Node, Parsed};
use crate::photon::{Beam, Detector, Source};
use astragal_files::{is_array_file, read_array, read_bytes};
use ndarray::{Array2, ShapeBuilder};
use std::f64::consts::PI;
use std::ops::RangeInclusive;

const MOST_PIXELS: u64 = 1 << 24;

/// How the file's coordinates become cm.
#[derive(Clone, Copy)]
pub(super) struct Frame {
    pub origin: f64,
    pub voxel_size: f64,
}

impl Frame {
    fn position(self, node: &Node<'_>) -> Parsed<[f64; 3]> {
        let [x, y, z, _] = node.numbers(3)?;
        self.check(node, 3, -1.0)?;
        Ok([x, y, z].map(|coordinate| (coordinate - self.origin) * self.voxel_size))
    }

    /// The lengths in voxels that a problem can take: from 0 for the `sign` 0, and of either sign for -1.
    fn lengths(self, sign: f64) -> RangeInclusive<f64> {
        let most = libm::exp10(libm::log10(1e11 / self.voxel_size).floor());
        sign * most..=most
    }

    /// Checks that the first `count` entries of a list are such [lengths](Self::lengths).
    fn check(self, list: &Node<'_>, count: usize, sign: f64) -> Parsed<()> {
        list.entries()
            .iter()
            .take(count)
            .try_for_each(|entry| within(entry, self.lengths(sign), "voxels").map(drop))
    }
}

/// The source, and the mean weight with which MCX launches its photons.
pub(super) fn source(node: &Node<'_>, frame: Frame, reading: &Reading<'_>) -> Parsed<(Source, f64)> {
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
    let size = frame.voxel_size;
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
        "pattern" => (
            Beam::Pattern { edges, image: image(&node.need("Pattern")?, [first[3], second[3]], reading)? },
            4,
        ),
        _ => return node.need("Type")?.unsupported(),
    };
    if let Some(index) = (supported..4).find(|&index| first[index] != 0.0) {
        return node.need("Param1")?.entries()[index].unsupported();
    }
    let check = |name, count, sign| node.or(name, (), |list| frame.check(list, count, sign));
    match beam {
        Beam::Cone { .. } => {
            node.or("Param1", (), |list| within(&list.entries()[0], 0.0..=PI, "radians").map(drop))?
        }
        Beam::Gaussian { .. } | Beam::Disk { .. } => check("Param1", 2, 0.0)?,
        Beam::Planar { .. } | Beam::Pattern { .. } => {
            check("Param1", 3, -1.0).and(check("Param2", 3, -1.0))?
        }
        _ => {}
    }

    // The weight may also be a fourth number of the position. MCX takes 0 for 1, and launches nothing from dark pixels.
    let weight = node
        .get("Weight")
        .or_else(|| place.entries().into_iter().nth(3))
        .map_or(Ok(0.0), |it| it.amount())?;
    let brightness = match &beam {
        Beam::Pattern { image, .. } => {
            image.iter().sum::<f64>() / image.iter().filter(|&&pixel| pixel > 0.0).count() as f64
        }
        _ => 1.0,
    };
    reading.finish(node);
    let source = Source::new(frame.position(&place)?, [x, y, z], beam).map_err(|error| error.to_string())?;
    Ok((source, if weight == 0.0 { brightness } else { weight * brightness }))
}

/// `stated` are the pixels along each edge, according to the source's parameters.
fn image(node: &Node<'_>, stated: [f64; 2], reading: &Reading<'_>) -> Parsed<Array2<f64>> {
    if jdata::recognises(node) {
        let shape = stated.map(|count| count as usize);
        let count =
            shape[0].checked_mul(shape[1]).filter(|&count| (1..=MOST_PIXELS).contains(&(count as u64)));
        let count = count.ok_or_else(|| {
            format!("the ends of Param1 and Param2 must count 1 to {MOST_PIXELS} pixels, and are {stated:?}")
        })?;
        // MCX takes the numbers as they come, with x fastest, whatever the array's own size.
        return Ok(Array2::from_shape_vec(shape.f(), jdata::values(node, count)?).expect("the length fits"));
    }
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
    reading.finish(node);
    let shape = shape.map(|count| count as usize);
    let values = match data.value.as_str().map(|name| reading.beside(name)) {
        Some(path) if is_array_file(&path) => {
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

pub(super) fn detector(node: &Node<'_>, frame: Frame, reading: &Reading<'_>) -> Parsed<Detector> {
    let mut detector =
        Detector::new(frame.position(&node.need("Pos")?)?, node.need("R")?.positive()? * frame.voxel_size);
    detector.numerical_aperture = node.or("NA", f64::INFINITY, Node::positive)?;
    reading.finish(node);
    Ok(detector)
}
