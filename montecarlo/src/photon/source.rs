//! Where photons start, and where they head.

use super::medium::{in_units, require, require_lengths};
use super::scatter::{deflect, turn};
use crate::vector::norm;
use crate::{Error, Result};
use astragal_gpu_runtime::Hasher;
use astragal_kernel::{Float, Tracer, Val, Vec3};
use astragal_rng::{Choice, Random, Stream};
use ndarray::Array2;
use std::f64::consts::PI;

/// Rays in a row that meet no medium, after which a source is taken to be misplaced; and the message for that.
pub(super) const MOST_MISSES: u32 = 1_000_000;
pub(crate) const SOURCE_MISSES: &str =
    "a million rays in a row from the source have met no medium; check its position and direction";

/// The shape of a source. Lengths are in cm.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub enum Beam {
    /// A single ray, from the position along the direction.
    Pencil,
    /// Rays from a point, in all directions.
    Isotropic,
    /// Rays from a point, evenly over a cone around the direction.
    Cone {
        /// The cone's half angle, from 0 to pi.
        half_angle: f64,
    },
    /// Parallel rays, with a Gaussian profile across the direction.
    Gaussian {
        /// The radius at which the intensity is 1/e^2 of its peak.
        waist: f64,
    },
    /// Parallel rays, evenly over a disk or a ring across the direction.
    Disk {
        /// The outer radius.
        radius: f64,
        /// The radius of the hole in cm, or 0.
        inner_radius: f64,
    },
    /// Parallel rays, evenly over a parallelogram with a corner at the position.
    Planar {
        /// The two edges from that corner.
        edges: [[f64; 3]; 2],
    },
    /// Parallel rays from a parallelogram, with the intensities of an image.
    Pattern {
        /// The two edges from that corner.
        edges: [[f64; 3]; 2],
        /// The intensities. The first index runs along the first edge. No value is negative, and their scale does not matter.
        image: Array2<f64>,
    },
}

/// A flash of light at time 0.
#[derive(Debug, Clone)]
pub struct Source {
    pub(super) position: [f64; 3],
    pub(super) direction: [f64; 3],
    pub(super) beam: Beam,
    pixels: Option<Choice>,
}

impl Source {
    /// A beam at a position in cm. The direction may have any length but 0.
    pub fn new(position: [f64; 3], direction: [f64; 3], beam: Beam) -> Result<Self> {
        let length = direction.into_iter().fold(0.0, libm::hypot);
        let validate = || {
            require_lengths("a coordinate", &position)?;
            require(length > 0.0 && length.is_finite(), "the length of the direction", length, "positive")?;
            beam.validate()
        };
        let invalid = |problem: String| Error::Invalid(format!("the source: {problem}"));
        validate().map_err(invalid)?;
        let pixels = match &beam {
            Beam::Pattern { image, .. } => Some(
                Choice::new(&Vec::from_iter(image.iter().copied()))
                    .map_err(|error| invalid(format!("its image: {error}")))?,
            ),
            _ => None,
        };
        Ok(Self { position, direction: direction.map(|part| part / length), beam, pixels })
    }

    /// Whether it starts in a plane across its direction that cuts the plane of its z.
    pub(super) fn is_tilted(&self) -> bool {
        matches!(self.beam, Beam::Gaussian { .. } | Beam::Disk { .. })
            && (1e-6..1.0).contains(&self.direction[2].abs())
    }

    /// About how far from its position its rays start, in cm.
    pub(super) fn reach(&self) -> f64 {
        match self.beam {
            Beam::Pencil | Beam::Isotropic | Beam::Cone { .. } => 0.0,
            Beam::Gaussian { waist: radius } | Beam::Disk { radius, .. } => radius,
            Beam::Planar { edges } | Beam::Pattern { edges, .. } => norm(edges[0]).max(norm(edges[1])),
        }
    }

    /// About the sine of the angle between its rays and the z axis.
    pub(super) fn slope(&self) -> f64 {
        let spread = match self.beam {
            Beam::Isotropic => 1.0,
            Beam::Cone { half_angle } => half_angle,
            _ => 0.0,
        };
        (libm::hypot(self.direction[0], self.direction[1]) + spread).min(1.0)
    }

    /// A photon's position, with `unit` cm as 1, and its direction.
    pub(super) fn emit<F: Float>(&self, k: &Tracer, unit: f64, rng: &Stream) -> (Vec3<F>, Vec3<F>) {
        let vector =
            |name, value: [f64; 3]| k.bind_vector::<F>(name, value.map(|length| in_units(length, unit)));
        let (position, direction) =
            (vector("source", self.position), k.bind_vector("heading", self.direction));
        let across = |square: Val<F>| {
            let (radius, (x, y)) = (square.sqrt(), rng.unit_circle::<F>());
            (position + turn(direction, Vec3::new(radius * x, radius * y, 0.0)), direction)
        };
        let within = |[first, second]: [[f64; 3]; 2], u: Val<F>, v: Val<F>| {
            (
                vector("second edge", second).mul_add(v, vector("first edge", first).mul_add(u, position)),
                direction,
            )
        };
        let area = |name, radius: f64| k.bind_float::<F>(name, (radius / unit) * (radius / unit));
        match &self.beam {
            Beam::Pencil => (position, direction),
            Beam::Isotropic => (position, rng.unit_vector()),
            Beam::Cone { half_angle } => {
                let sine = libm::sin(half_angle / 2.0);
                (
                    position,
                    deflect(
                        direction,
                        rng.uniform_open::<F>() * k.bind_float::<F>("versine", 2.0 * sine * sine),
                        rng,
                    ),
                )
            }
            Beam::Gaussian { waist } => across(rng.exponential::<F>() * (0.5 * area("waist", *waist))),
            Beam::Disk { radius, inner_radius } => {
                let hole = area("hole", *inner_radius);
                across(rng.uniform_open::<F>().mul_add(area("radius", *radius) - hole, hole))
            }
            Beam::Planar { edges } => within(*edges, rng.uniform_open(), rng.uniform_open()),
            Beam::Pattern { edges, image } => {
                let table = self.pixels.as_ref().expect("a pattern has them").table();
                let pixel = Choice::draw(k.bind_array("pattern", &table), rng);
                let [rows, columns] = [("rows", image.nrows()), ("columns", image.ncols())]
                    .map(|(name, count)| k.bind(name, count as u32));
                let place = |index: Val<u32>, count: Val<u32>| {
                    (index.cast::<F>() + rng.uniform_open::<F>()) / count.cast::<F>()
                };
                within(*edges, place(pixel / columns, rows), place(pixel % columns, columns))
            }
        }
    }

    pub(super) fn hash(&self, hasher: &mut Hasher) {
        let (name, numbers) = match &self.beam {
            Beam::Pencil => ("pencil", vec![]),
            Beam::Isotropic => ("isotropic", vec![]),
            Beam::Cone { half_angle } => ("cone", vec![*half_angle]),
            Beam::Gaussian { waist } => ("gaussian", vec![*waist]),
            Beam::Disk { radius, inner_radius } => ("disk", vec![*radius, *inner_radius]),
            Beam::Planar { edges } => ("planar", edges.concat()),
            Beam::Pattern { edges, image } => (
                "pattern",
                edges
                    .concat()
                    .into_iter()
                    .chain([image.nrows() as f64])
                    .chain(image.iter().copied())
                    .collect(),
            ),
        };
        hasher.bytes(name).integer(numbers.len() as u64);
        self.position
            .into_iter()
            .chain(self.direction)
            .chain(numbers)
            .for_each(|number| _ = hasher.float(number));
    }
}

impl Beam {
    fn validate(&self) -> Result<(), String> {
        match *self {
            Self::Pencil | Self::Isotropic => Ok(()),
            Self::Cone { half_angle } => {
                require((0.0..=PI).contains(&half_angle), "the half angle", half_angle, "from 0 to pi")
            }
            Self::Gaussian { waist } => {
                require((0.0..=1e12).contains(&waist), "the waist", waist, "from 0 to 1e12 cm")
            }
            Self::Disk { radius, inner_radius } => {
                require((0.0..=1e12).contains(&radius), "the radius", radius, "from 0 to 1e12 cm")?;
                require(
                    (0.0..=radius).contains(&inner_radius),
                    "the inner radius",
                    inner_radius,
                    "from 0 to the outer",
                )
            }
            Self::Planar { edges } | Self::Pattern { edges, .. } => {
                require_lengths("a part of an edge", edges.as_flattened())
            }
        }
    }
}
