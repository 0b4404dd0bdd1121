//! A sphere, a cylinder or an ellipsoid: what a linear map takes to the unit sphere.

use super::{Ray, Real, Walls};
use crate::diffusion::Domain;
use crate::diffusion::domain::Faces;
use crate::diffusion::substrate::require_radius;
use crate::diffusion::vector::{Point, cross, dot, minus, norm, of_parts, parts, times, unit};
use crate::settings::Settings;
use astragal_kernel::{Float, Val, Vec3};
use astragal_rng::{Random, Stream};

const AXES: [Point; 3] = [[1.0, 0.0, 0.0], [0.0, 1.0, 0.0], [0.0, 0.0, 1.0]];

/// Its semi-axes, of which a cylinder has two.
#[derive(Debug)]
pub(in crate::diffusion) struct Quadric(Vec<Point>);

impl Quadric {
    pub(in crate::diffusion) fn of_sphere(radius: f64) -> Result<Vec<Point>, String> {
        require_radius(radius).map(|()| AXES.map(|axis| times(axis, radius)).to_vec())
    }

    pub(in crate::diffusion) fn of_cylinder(radius: f64, axis: Point) -> Result<Vec<Point>, String> {
        require_radius(radius)?;
        let axis = Some(unit(axis))
            .filter(|axis| norm(*axis) > 0.5 && norm(*axis) < 2.0)
            .ok_or("the cylinder's axis has no direction")?;
        let first = unit(cross(axis, AXES[usize::from(axis[0].abs() > 0.5)]));
        Ok(vec![times(first, radius), times(cross(axis, first), radius)])
    }

    pub(in crate::diffusion) fn new(
        semi_axes: &[Point],
        domain: &Domain,
        unit_length: f64,
    ) -> Result<Self, String> {
        semi_axes.iter().try_for_each(|&axis| require_radius(norm(axis)))?;
        let mut square: Vec<Point> = Vec::new();
        for &axis in semi_axes {
            if square.iter().any(|&earlier| dot(unit(earlier), unit(axis)).abs() > 2e-3) {
                return Err("the semi-axes must be at right angles".into());
            }
            let rest = square.iter().fold(axis, |rest, &earlier| {
                minus(rest, times(earlier, dot(rest, earlier) / dot(earlier, earlier)))
            });
            square.push(times(rest, norm(axis) / norm(rest)));
        }
        let reaches: Point =
            std::array::from_fn(|axis| square.iter().map(|semi| semi[axis] * semi[axis]).sum::<f64>().sqrt());
        if square.len() == 2 && !reaches.contains(&0.0) && (0..3).any(|axis| domain.is_bounded(axis)) {
            return Err("a cylinder in a box must run along x, y or z".into());
        }
        if (0..3).any(|axis| {
            reaches[axis] > 0.0 && reaches[axis] * (1.0 - 1e-9) > domain.high[axis].min(-domain.low[axis])
        }) {
            return Err("the shape lies around the origin, and must be within the box".into());
        }
        Ok(Self(square.into_iter().map(|axis| times(axis, 1.0 / unit_length)).collect()))
    }

    /// Its longest semi-axis.
    pub(in crate::diffusion) fn size(&self) -> f64 {
        self.0.iter().map(|&semi| norm(semi)).fold(0.0, f64::max)
    }

    /// Whether it has a width along an axis.
    pub(in crate::diffusion) fn spans(&self, axis: usize) -> bool {
        self.0.iter().any(|semi| semi[axis] != 0.0)
    }

    pub(super) fn trace<F: Real>(&self, settings: &Settings) -> Traced<F> {
        let matrix = |name: &str, row: fn(Point) -> Point| {
            let entry = |index: usize, axis: usize| {
                let value = self.0.get(index).map_or(0.0, |&semi| row(semi)[axis]);
                (value != 0.0).then(|| settings.number::<F>(&format!("{name} {index} {axis}"), value))
            };
            Matrix(std::array::from_fn(|index| std::array::from_fn(|axis| entry(index, axis))))
        };
        Traced {
            semi_axes: matrix("semi-axis", |semi| semi),
            to_sphere: matrix("to sphere", |semi| times(semi, 1.0 / dot(semi, semi))),
        }
    }
}

/// Its zeros cost nothing.
#[derive(Clone, Copy)]
struct Matrix<F>([[Option<Val<F>>; 3]; 3]);

impl<F: Float> Matrix<F> {
    fn apply(self, vector: Vec3<F>) -> Vec3<F> {
        of_parts(|row| {
            let mut terms =
                self.0[row].into_iter().zip(parts(vector)).filter_map(|(entry, part)| Some((entry?, part)));
            let first = terms.next().map_or(Val::ZERO, |(entry, part)| entry * part);
            terms.fold(first, |sum, (entry, part)| entry.mul_add(part, sum))
        })
    }

    fn transposed(self) -> Self {
        Self(std::array::from_fn(|row| self.0.map(|column| column[row])))
    }
}

pub(super) struct Traced<F> {
    semi_axes: Matrix<F>,
    to_sphere: Matrix<F>,
}

impl<F: Real> Walls<F> for Traced<F> {
    fn propose(&self, faces: &Faces<F>, is_inside: Option<bool>, rng: &Stream) -> Vec3<F> {
        let anywhere = faces.draw(Vec3::ZERO, rng);
        if is_inside != Some(true) {
            return anywhere;
        }
        let around =
            self.semi_axes.transposed().apply(of_parts(|_| rng.uniform_open::<F>().mul_add(2.0, -1.0)));
        of_parts(|axis| {
            parts(if self.semi_axes.0.iter().any(|semi| semi[axis].is_some()) { around } else { anywhere })
                [axis]
        })
    }

    fn place(&self, point: Vec3<F>) -> (Val<bool>, Val<bool>) {
        let point = self.to_sphere.apply(point);
        (point.dot(point).le(1.0), Val::new(false))
    }

    fn meet(&self, ray: Ray<F>, most: Val<F>) -> (Val<F>, Val<bool>) {
        let (position, velocity) = (self.to_sphere.apply(ray.position), self.to_sphere.apply(ray.velocity));
        ray.is_inside
            .choose(|| leave_sphere(position, velocity, most), || enter_sphere(position, velocity, most))
    }

    fn normal(&self, position: Vec3<F>) -> Vec3<F> {
        self.to_sphere.transposed().apply(self.to_sphere.apply(position))
    }
}

/// When a flight within the unit sphere ends, and whether at its surface. A point that rounding has put outside is taken
/// to be on the surface, so none can get away.
pub(super) fn leave_sphere<F: Float>(
    position: Vec3<F>,
    velocity: Vec3<F>,
    most: Val<F>,
) -> (Val<F>, Val<bool>) {
    let end = velocity.mul_add(most, position);
    let meet = || {
        let (square, along, room) =
            (velocity.dot(velocity), position.dot(velocity), (1.0 - position.dot(position)).max(0.0));
        let time = (along.mul_add(along, square * room).sqrt() - along) / square;
        (time.min(most), time.lt(most))
    };
    end.dot(end).lt(1.0).choose(|| (most, Val::new(false)), meet)
}

/// The same for a flight around it.
pub(super) fn enter_sphere<F: Float>(
    position: Vec3<F>,
    velocity: Vec3<F>,
    most: Val<F>,
) -> (Val<F>, Val<bool>) {
    let (toward, excess) = (-position.dot(velocity), (position.dot(position) - 1.0).max(0.0));
    let discriminant = toward.mul_add(toward, -velocity.dot(velocity) * excess);
    let meet = || {
        let time = excess / (toward + discriminant.sqrt());
        (time.min(most), time.lt(most))
    };
    (toward.gt(0.0) & discriminant.gt(0.0)).choose(meet, || (most, Val::new(false)))
}
