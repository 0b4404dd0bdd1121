//! The planes across z that a photon can meet, in order, and the regions between them. Region r lies below plane r.

use super::ImagingProblem;
use crate::photon::medium::in_units;

/// Where planes coincide, they are in this order. So a camera on a face is outside the medium, and a target on a face
/// inside; and a camera on a target sees it.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub(super) enum Plane {
    LowAperture,
    LowFace,
    Target,
    HighFace,
    HighAperture,
}

/// The z of the ends of the first and the last region.
const BEYOND: f64 = 1e30;

pub(super) struct Planes {
    /// What the kernel's coordinates are counted from. It is near the start of the scattering, where `f32` needs its digits.
    pub origin: [f64; 3],
    pub sorted: Vec<(f64, Plane)>,
}

impl Planes {
    pub(super) fn new(problem: &ImagingProblem) -> Self {
        let ([low, high], [x, y, z], camera) = (problem.faces, problem.source.position, &problem.camera);
        let origin = [x, y, z.clamp(low, high)];
        let is_low = match camera.position[2] {
            z if z == low || z == high => z == low,
            _ => camera.facing == super::Facing::PlusZ,
        };
        let aperture = (camera.position[2], if is_low { Plane::LowAperture } else { Plane::HighAperture });
        let target = problem.target.iter().map(|target| (target.position[2], Plane::Target));
        let mut sorted = Vec::from_iter(
            [(low, Plane::LowFace), (high, Plane::HighFace), aperture]
                .into_iter()
                .chain(target)
                .filter(|plane| plane.0.is_finite()),
        );
        sorted.sort_by(|one, other| one.partial_cmp(other).expect("no z is NaN"));
        sorted.iter_mut().for_each(|plane| plane.0 = in_units(plane.0 - origin[2], 1.0));
        Self { origin, sorted }
    }

    pub(super) fn relative(&self, point: [f64; 3]) -> [f64; 3] {
        std::array::from_fn(|axis| point[axis] - self.origin[axis])
    }

    /// Each region's least and greatest z, 1 if it is in the medium, and the plane above it.
    pub(super) fn regions(&self) -> Vec<[f64; 4]> {
        let region = |index: usize| {
            let (below, above) = self.sorted.split_at(index);
            let has = |planes: &[(f64, Plane)], kind| planes.iter().any(|plane| plane.1 == kind);
            let is_inside = !has(below, Plane::HighFace) && !has(above, Plane::LowFace);
            let (high, kind) = above.first().map_or((BEYOND, 0), |plane| (plane.0, plane.1 as u8));
            [below.last().map_or(-BEYOND, |plane| plane.0), high, is_inside.into(), kind.into()]
        };
        (0..=self.sorted.len()).map(region).collect()
    }
}
