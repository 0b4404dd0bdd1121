//! Walls, and the box around them.

use super::domain::Faces;
use super::walls::{Circles, Quadric, Triangles};
use super::{Boundary, Domain, Mesh};
use crate::vector::{Frame, Point, norm};
use crate::{Error, Result};
use astragal_gpu_runtime::{Digest, Hasher};
use astragal_kernel::{Float, Tracer};
use ndarray::Array2;
use std::sync::Arc;

/// The walls of a [`Substrate`]. Lengths are in metres, and radii from 1e-10 to 1.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub enum Geometry {
    /// No walls. All of space counts as outside.
    Free,
    /// A sphere around the origin.
    Sphere {
        /// The sphere's radius, in metres.
        radius: f64,
    },
    /// Through the origin, and without end. In a box it must run along x, y or z.
    Cylinder {
        /// The cylinder's radius, in metres.
        radius: f64,
        /// The direction of the cylinder's axis.
        axis: [f64; 3],
    },
    /// An ellipsoid around the origin.
    Ellipsoid {
        /// Three vectors at right angles, from its centre to its surface.
        semi_axes: [[f64; 3]; 3],
    },
    /// Up to a million cylinders along z, with x, y and the radius in each row. They may touch, and cross the box's
    /// faces. The box needs faces across x and y.
    Cylinders(Array2<f64>),
    /// Any surface. The box needs all its faces; see [`Mesh::domain`]. A periodic face is a wall too where the other
    /// compartment lies beyond it.
    Mesh(Mesh),
}

/// Walls in a box, made ready for walkers. A clone shares them.
#[derive(Debug, Clone)]
pub struct Substrate(pub(super) Arc<Built>);

#[derive(Debug)]
pub(super) struct Built {
    pub geometry: Geometry,
    pub domain: Domain,
    pub frame: Frame,
    pub form: Form,
    pub digest: Digest,
}

#[derive(Debug)]
pub(super) enum Form {
    Free,
    Quadric(Quadric),
    Circles(Circles),
    Triangles(Triangles),
}

impl Built {
    pub(super) fn faces<F: Float>(&self, k: &Tracer) -> Faces<F> {
        let inset = match (&self.form, self.domain.boundary) {
            (Form::Triangles(triangles), Boundary::Periodic) => triangles.seam(),
            _ => 0.0,
        };
        let [low, high] = [self.domain.low, self.domain.high].map(|corner| self.frame.local(corner));
        Faces(std::array::from_fn(|axis| {
            let face = |name, place| k.bind_float::<F>(&format!("{name} face {axis}"), place);
            self.domain
                .is_bounded(axis)
                .then(|| [face("low", low[axis] + inset), face("high", high[axis] - inset)])
        }))
    }
}

const MICROMETRE: f64 = 1e-6;

impl Substrate {
    /// A single shape must lie within the box.
    pub fn new(geometry: Geometry, domain: Domain) -> Result<Self> {
        domain.validate().map_err(Error::Invalid)?;
        let mut hasher = Hasher::new();
        let mut hash = |name: &str, numbers: &mut dyn Iterator<Item = &f64>| {
            hasher.bytes(name);
            numbers.for_each(|&number| _ = hasher.float(number));
        };
        hash(["periodic", "walled"][domain.boundary as usize], &mut domain.low.iter().chain(&domain.high));
        let mut quadric = |semi_axes: Result<Vec<Point>, String>| {
            let semi_axes = semi_axes.map_err(Error::Invalid)?;
            hash("quadric", &mut semi_axes.iter().flatten());
            let unit = norm(semi_axes[0]);
            let quadric = Quadric::new(&semi_axes, &domain, unit).map_err(Error::Invalid)?;
            Result::<_>::Ok((Frame { origin: [0.0; 3], unit }, Form::Quadric(quadric)))
        };
        let (frame, form) = match &geometry {
            Geometry::Free => (Frame { origin: domain.corner(), unit: MICROMETRE }, Form::Free),
            Geometry::Sphere { radius } => quadric(Quadric::of_sphere(*radius))?,
            Geometry::Cylinder { radius, axis } => quadric(Quadric::of_cylinder(*radius, *axis))?,
            Geometry::Ellipsoid { semi_axes } => quadric(Ok(semi_axes.to_vec()))?,
            Geometry::Cylinders(rows) => {
                hash("cylinders", &mut rows.iter());
                Circles::new(rows, &domain).map(|(frame, circles)| (frame, Form::Circles(circles)))?
            }
            Geometry::Mesh(mesh) => {
                hash("mesh", &mut mesh.triangles().iter().flatten().flatten());
                Triangles::new(mesh, &domain).map(|(frame, triangles)| (frame, Form::Triangles(triangles)))?
            }
        };
        Ok(Self(Arc::new(Built { geometry, domain, frame, form, digest: hasher.finish() })))
    }

    /// The substrate's walls.
    pub fn geometry(&self) -> &Geometry {
        &self.0.geometry
    }

    /// The substrate's box.
    pub fn domain(&self) -> Domain {
        self.0.domain
    }

    /// An error unless something is inside.
    pub(super) fn require_inside(&self) -> Result<()> {
        match &self.0.geometry {
            Geometry::Free => Err(Error::Invalid("free space has no inside".into())),
            Geometry::Mesh(mesh) => mesh.require_closed(),
            _ => Ok(()),
        }
    }
}

pub(super) fn require_radius(radius: f64) -> Result<(), String> {
    crate::error::require((1e-10..=1.0).contains(&radius), "a radius", radius, "from 1e-10 to 1 m")
}
