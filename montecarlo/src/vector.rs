//! Points and directions on the host.

use astragal_kernel::{Float, Val, Vec3};
use std::array::from_fn;

pub(crate) type Point = [f64; 3];

pub(crate) fn minus(a: Point, b: Point) -> Point {
    from_fn(|axis| a[axis] - b[axis])
}

pub(crate) fn times(a: Point, factor: f64) -> Point {
    a.map(|part| part * factor)
}

pub(crate) fn dot(a: Point, b: Point) -> f64 {
    a[0] * b[0] + a[1] * b[1] + a[2] * b[2]
}

pub(crate) fn cross(a: Point, b: Point) -> Point {
    from_fn(|axis| a[(axis + 1) % 3] * b[(axis + 2) % 3] - a[(axis + 2) % 3] * b[(axis + 1) % 3])
}

pub(crate) fn norm(a: Point) -> f64 {
    dot(a, a).sqrt()
}

pub(crate) fn unit(a: Point) -> Point {
    a.map(|part| part / norm(a))
}

/// The least and the greatest of each coordinate.
pub(crate) fn bounds(points: impl IntoIterator<Item = Point>) -> [Point; 2] {
    points.into_iter().fold([[f64::INFINITY; 3], [f64::NEG_INFINITY; 3]], |[low, high], point| {
        [from_fn(|axis| low[axis].min(point[axis])), from_fn(|axis| high[axis].max(point[axis]))]
    })
}

pub(crate) fn parts<F: Float>(vector: Vec3<F>) -> [Val<F>; 3] {
    [vector.x, vector.y, vector.z]
}

pub(crate) fn of_parts<F: Float>(part: impl FnMut(usize) -> Val<F>) -> Vec3<F> {
    let [x, y, z] = from_fn(part);
    Vec3::new(x, y, z)
}

/// The kernel's coordinates: where they are 0, and what is 1 in them, in metres.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Frame {
    pub origin: Point,
    pub unit: f64,
}

impl Frame {
    pub(crate) fn local(&self, point: Point) -> Point {
        minus(point, self.origin).map(|part| part / self.unit)
    }
}
