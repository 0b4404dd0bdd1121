//! What a walker can meet. A ray's velocity is what is left of its step, so its times are from 0 to 1.

mod circles;
mod grid;
mod necks;
mod parity;
mod quadric;
mod triangles;

pub(super) use circles::Circles;
pub(super) use necks::limiting_neck;
pub(super) use quadric::Quadric;
pub(super) use triangles::{Triangles, skin};

use super::domain::Faces;
use super::substrate::{Built, Form};
use crate::Result;
use crate::settings::Settings;
use astragal_gpu_runtime::Buffer;
use astragal_kernel::{Float, Stored, Val, Vec3};
use astragal_rng::Stream;
use std::sync::Arc;

/// The float type of a walk.
pub(super) trait Real: Float + Stored<Value = Self> {
    /// The table of this precision.
    fn table(tables: &Tables) -> &Arc<Buffer<Self>>;
}

impl Real for f32 {
    fn table(tables: &Tables) -> &Arc<Buffer<Self>> {
        &tables.0
    }
}

impl Real for f64 {
    fn table(tables: &Tables) -> &Arc<Buffer<Self>> {
        &tables.1
    }
}

#[derive(Debug)]
pub(super) struct Tables(Arc<Buffer<f32>>, Arc<Buffer<f64>>);

impl Tables {
    fn new<const N: usize>(rows: &[[f64; N]]) -> Result<Self> {
        Ok(Self(crate::settings::table(rows)?, crate::settings::table(rows)?))
    }
}

/// Where a walker is, and how it moves.
#[derive(Clone, Copy)]
pub(super) struct Ray<F> {
    pub position: Vec3<F>,
    pub velocity: Vec3<F>,
    pub is_inside: Val<bool>,
}

/// The way through a periodic face.
pub(super) struct Passage {
    pub is_wall: Val<bool>,
    /// Whether the place beyond the face is inside.
    pub is_inside: Val<bool>,
    pub is_possible: Val<bool>,
}

/// The walls, as one walker sees them. The defaults are those of free space.
pub(super) trait Walls<F: Real> {
    /// A point that is uniform over a part of the box. That part holds all of the compartment, if one is wanted.
    fn propose(&self, faces: &Faces<F>, _is_inside: Option<bool>, rng: &Stream) -> Vec3<F> {
        faces.draw(Vec3::ZERO, rng)
    }

    /// Puts the walker at a point. It gives whether that is inside, and whether it is too near a wall to tell.
    fn place(&self, _point: Vec3<F>) -> (Val<bool>, Val<bool>) {
        (Val::new(false), Val::new(false))
    }

    /// Whether it is sure, at a glance, to meet no wall.
    fn is_clear(&self, _ray: Ray<F>) -> Val<bool> {
        Val::new(false)
    }

    /// How long it can fly now, and whether it then is at a wall.
    fn meet(&self, _ray: Ray<F>, most: Val<F>) -> (Val<F>, Val<bool>) {
        (most, Val::new(false))
    }

    /// The normal of the wall that the walker has just met. It is a unit vector, and may point to either side.
    fn normal(&self, _position: Vec3<F>) -> Vec3<F> {
        Vec3::new(0.0, 0.0, 1.0)
    }

    /// The position and compartment beyond that wall, and whether it can get there.
    fn cross(&self, ray: Ray<F>, _faces: &Faces<F>) -> (Vec3<F>, Val<bool>, Val<bool>) {
        (ray.position, !ray.is_inside, Val::new(true))
    }

    /// What lies between a periodic face, whose unit normal is `outward`, and the point on the opposite one.
    fn pass(&self, ray: Ray<F>, _landing: Vec3<F>, _outward: Vec3<F>) -> Passage {
        Passage { is_wall: Val::new(false), is_inside: ray.is_inside, is_possible: Val::new(true) }
    }

    /// The walker has been moved by a period of the box.
    fn shift(&self, _offset: Vec3<F>) {}
}

struct Free;

impl<F: Real> Walls<F> for Free {
    fn is_clear(&self, _: Ray<F>) -> Val<bool> {
        Val::new(true)
    }
}

pub(super) fn trace<'a, F: Real>(substrate: &'a Built, settings: &'a Settings) -> Box<dyn Walls<F> + 'a> {
    match &substrate.form {
        Form::Free => Box::new(Free),
        Form::Quadric(quadric) => Box::new(quadric.trace(settings)),
        Form::Circles(circles) => Box::new(circles.trace(settings)),
        Form::Triangles(triangles) => Box::new(triangles.trace(settings)),
    }
}
