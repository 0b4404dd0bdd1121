//! Where walkers start.

use super::domain::Faces;
use super::substrate::{Built, Form};
use super::walls::{Walls, skin};
use super::{Boundary, Substrate};
use crate::vector::Point;
use crate::vector::table;
use crate::{Error, Result};
use astragal_gpu_runtime::Buffer;
use astragal_kernel::{Float, Tracer, Val, Vec3};
use astragal_rng::{Random, Stream};
use ndarray::Array2;
use std::sync::Arc;

const MOST_TRIES: u32 = 1_000_000;
pub(crate) const NO_ROOM: &str =
    "a million points in a row were not where walkers are to start; that part of the box is too small";

/// Where the walkers are at first.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub enum Start {
    /// Walkers start uniformly in the box.
    Anywhere,
    /// Walkers start uniformly inside the walls.
    Inside,
    /// Walkers start uniformly in the box, outside the walls.
    Outside,
    /// Walkers start at these points, in metres, which are used in turn. One on a mesh is moved just off it.
    Points(Array2<f64>),
}

impl Start {
    pub(super) fn compartment(&self) -> Option<bool> {
        match self {
            Self::Inside => Some(true),
            Self::Outside => Some(false),
            _ => None,
        }
    }

    pub(super) fn validate(&self, substrate: &Substrate) -> Result<()> {
        let (Built { domain, form, .. }, refuse) = (&*substrate.0, |problem| Err(Error::Invalid(problem)));
        match self {
            Self::Inside => substrate.require_inside(),
            Self::Outside if matches!(form, Form::Triangles(_)) => substrate.require_inside(),
            Self::Anywhere | Self::Outside => match form {
                Form::Quadric(quadric)
                    if (0..3).any(|axis| quadric.spans(axis) && !domain.is_bounded(axis)) =>
                {
                    refuse("walkers can start around a shape only if it is in a box".into())
                }
                _ => Ok(()),
            },
            Self::Points(points) if points.ncols() != 3 || points.nrows() == 0 => refuse(format!(
                "starting points need rows of x, y and z, not {} x {}",
                points.nrows(),
                points.ncols()
            )),
            Self::Points(points) => {
                let is_allowed = |axis: usize, x: f64| {
                    x.abs() <= 10.0
                        && (domain.boundary == Boundary::Periodic
                            || (domain.low[axis]..=domain.high[axis]).contains(&x))
                };
                let stray = points.indexed_iter().find(|&((_, axis), &x)| !is_allowed(axis, x));
                stray.map_or(Ok(()), |((row, _), _)| {
                    refuse(format!(
                        "starting point {} is outside the walled box, or over 10 m from 0",
                        row + 1
                    ))
                })
            }
        }
    }

    /// Each given point in the box, and the periods that lie between it and there.
    pub(super) fn table<F: Float>(
        &self,
        Built { domain, frame, .. }: &Built,
    ) -> Result<Option<Arc<Buffer<F>>>> {
        let Self::Points(points) = self else { return Ok(None) };
        let size = domain.size().map(|side| side / frame.unit);
        let rows = points.rows().into_iter().map(|row| {
            let periods: Point = std::array::from_fn(|axis| {
                match (domain.low[axis]..=domain.high[axis]).contains(&row[axis]) {
                    true => 0.0,
                    false => ((row[axis] - domain.low[axis]) / domain.size()[axis]).floor(),
                }
            });
            let point = frame.local([row[0], row[1], row[2]]);
            let [x, y, z] = std::array::from_fn(|axis| {
                if periods[axis] == 0.0 { point[axis] } else { point[axis] - periods[axis] * size[axis] }
            });
            [x, y, z, periods[0], periods[1], periods[2]]
        });
        table(&Vec::from_iter(rows)).map(Some)
    }
}

/// A walker's start.
pub(super) struct Placed<F> {
    pub position: Vec3<F>,
    pub periods: Vec3<F>,
    pub is_inside: Val<bool>,
}

/// Draws until a point is in the box, clear of the walls, and in the compartment if one is wanted.
pub(super) fn place<F: Float>(
    k: &Tracer,
    walls: &dyn Walls<F>,
    faces: &Faces<F>,
    compartment: Option<bool>,
    points: Option<&Arc<Buffer<F>>>,
    rng: &Stream,
) -> Placed<F> {
    let given = points.map(|points| {
        let points = k.bind_table("starting points", points);
        let row = (k.item() % points.extent(0).cast::<u64>()).cast::<u32>();
        [0, 3].map(|first| Vec3::from_fn(|axis| points.get([row, Val::new(first + axis as u32)])))
    });
    let longest =
        faces.0.iter().flatten().fold(Val::<F>::ZERO, |longest, [low, high]| longest.max(*high - *low));
    let (position, is_inside, tries) = (k.var(Vec3::ZERO), k.var(false), k.var(0u32));
    k.repeat(|| {
        let point = match given {
            Some([point, _]) => rng
                .unit_vector::<F>()
                .mul_add(tries.get().cast::<F>() * longest * (2.0 * skin::<F>()), faces.clamp(point)),
            None => walls.propose(faces, compartment, rng),
        };
        let (inside, is_doubtful) = walls.place(point);
        position.set(point);
        is_inside.set(inside);
        let is_wanted = compartment.map_or(Val::new(true), |wanted| if wanted { inside } else { !inside });
        k.when(faces.contains(point) & !is_doubtful & is_wanted, || k.break_loop());
        tries.update(|tries| tries + 1);
        k.assert(tries.get().lt(MOST_TRIES), NO_ROOM);
    });
    Placed {
        position: position.get(),
        periods: given.map_or(Vec3::ZERO, |given| given[1]),
        is_inside: compartment.map_or(is_inside.get(), Val::new),
    }
}
