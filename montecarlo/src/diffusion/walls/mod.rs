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
use crate::vector::table;
use astragal_gpu_runtime::Buffer;
use astragal_kernel::{Float, Tracer, Val, Vec3};
use astragal_rng::Stream;
use std::any::Any;
use std::sync::Arc;

#[derive(Debug)]
pub(super) struct Tables(Arc<Buffer<f32>>, Arc<Buffer<f64>>);

impl Tables {
    fn new<const N: usize>(rows: &[[f64; N]]) -> Result<Self> {
        Ok(Self(table(rows)?, table(rows)?))
    }

    fn of_precision<F: Float>(&self) -> &Arc<Buffer<F>> {
        let both: [&dyn Any; 2] = [&self.0, &self.1];
        both.into_iter().find_map(<dyn Any>::downcast_ref).expect("a float is f32 or f64")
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
pub(super) trait Walls<F: Float> {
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

impl<F: Float> Walls<F> for Free {
    fn is_clear(&self, _: Ray<F>) -> Val<bool> {
        Val::new(true)
    }
}

pub(super) fn trace<'a, F: Float>(substrate: &'a Built, k: &'a Tracer) -> Box<dyn Walls<F> + 'a> {
    match &substrate.form {
        Form::Free => Box::new(Free),
        Form::Quadric(quadric) => Box::new(quadric.trace(k)),
        Form::Circles(circles) => Box::new(circles.trace(k)),
        Form::Triangles(triangles) => Box::new(triangles.trace(k)),
    }
}
