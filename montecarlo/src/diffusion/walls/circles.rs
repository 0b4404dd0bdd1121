//! Cylinders along z.

use super::grid::{Cells, Entries, Grid, MOST_SIDE};
use super::quadric::Flight;
use super::{Ray, Tables, Walls};
use crate::diffusion::substrate::require_radius;
use crate::diffusion::{Boundary, Domain};
use crate::vector::{Frame, Point};
use crate::{Error, Result};
use astragal_kernel::{Array, Float, Tracer, Val, Var, Vec3};
use ndarray::Array2;

const MOST_CIRCLES: usize = 1_000_000;
const MOST_NEIGHBOURS: usize = 1000;

/// The share of their radii by which two may overlap, as touching ones do when their numbers are rounded.
const OVERLAP: f64 = 1e-5;

#[derive(Debug)]
pub(in crate::diffusion) struct Circles {
    grid: Grid,
    /// The centre and the inverse radius of each, and of its periodic images that reach into the box.
    table: Tables,
}

impl Circles {
    pub(in crate::diffusion) fn new(rows: &Array2<f64>, domain: &Domain) -> Result<(Frame, Self)> {
        validate(rows, domain).map_err(Error::Invalid)?;
        let [width, depth, _] = domain.size();
        let unit = (width * depth / (2 * rows.nrows()) as f64).sqrt().max(width.max(depth) / MOST_SIDE);
        let (frame, size) =
            (Frame { origin: domain.corner(), unit }, [width / unit, depth / unit, f64::INFINITY]);

        let (mut circles, mut entries) = (Vec::new(), Entries::new(size));
        for (number, row) in (1..).zip(rows.rows()) {
            let (centre, radius) = (frame.local([row[0], row[1], 0.0]), row[2] / unit);
            let images = |axis: usize| match domain.boundary {
                Boundary::Periodic => [-1.0, 0.0, 1.0]
                    .map(|period| centre[axis].rem_euclid(size[axis]) + period * size[axis])
                    .to_vec(),
                Boundary::Walled => vec![centre[axis]],
            };
            let [across, along] = [0, 1].map(|axis| {
                Vec::from_iter(
                    images(axis)
                        .into_iter()
                        .filter(|centre| (-radius - 0.1..size[axis] + radius + 0.1).contains(centre)),
                )
            });
            for (x, y) in across.iter().flat_map(|&x| along.iter().map(move |&y| (x, y))) {
                let touches = |middle: Point, half: Point| {
                    let [x, y] = [(x - middle[0]).abs() - half[0], (y - middle[1]).abs() - half[1]]
                        .map(|gap| gap.max(0.0));
                    x * x + y * y <= radius * radius
                };
                entries.add(
                    circles.len(),
                    [[x - radius, y - radius, 0.0], [x + radius, y + radius, 0.0]],
                    touches,
                )?;
                circles.push((number, [x, y, radius]));
            }
        }
        for list in entries.lists() {
            if list.len() > MOST_NEIGHBOURS {
                return Err(Error::Invalid(format!(
                    "over {MOST_NEIGHBOURS} cylinders crowd in a small part of the box; check its size"
                )));
            }
            for (index, one) in list.iter().enumerate() {
                let (number, [x, y, radius]) = circles[one.1 as usize];
                let mut earlier = list[..index].iter().map(|other| circles[other.1 as usize]);
                if let Some((other, _)) = earlier.find(|(_, other)| {
                    libm::hypot(x - other[0], y - other[1]) < (1.0 - OVERLAP) * (radius + other[2])
                }) {
                    return Err(Error::Invalid(format!("cylinders {other} and {number} overlap")));
                }
            }
        }
        let table = Vec::from_iter(circles.iter().map(|&(_, [x, y, radius])| [x, y, 1.0 / radius]));
        if table.is_empty() {
            return Err(Error::Invalid("no cylinder is in the box".into()));
        }
        Ok((frame, Self { grid: entries.finish(&[])?, table: Tables::new(&table)? }))
    }

    pub(super) fn trace<F: Float>(&self, k: &Tracer) -> Traced<F> {
        let table = k.bind_table("circles", self.table.of_precision::<F>());
        Traced { k: *k, cells: self.grid.trace(k, true), table, own: k.var(Vec3::ZERO) }
    }
}

fn validate(rows: &Array2<f64>, domain: &Domain) -> Result<(), String> {
    if rows.ncols() != 3 || !(1..=MOST_CIRCLES).contains(&rows.nrows()) {
        return Err(format!(
            "cylinders need 1 to {MOST_CIRCLES} rows of x, y and radius, not {} x {}",
            rows.nrows(),
            rows.ncols()
        ));
    }
    if !domain.is_bounded(0) || !domain.is_bounded(1) {
        return Err("cylinders need a box with faces across x and y".into());
    }
    let widest = domain.size()[0].min(domain.size()[1]) / (2.0 - 2.0 * OVERLAP);
    (1..).zip(rows.rows()).try_for_each(|(number, row)| {
        let fits = row[0].is_finite()
            && row[1].is_finite()
            && (domain.boundary == Boundary::Walled || row[2] <= widest);
        let fits = fits
            .then_some(())
            .ok_or_else(|| "it is wider than the periodic box, or its place is not finite".to_owned());
        require_radius(row[2]).and(fits).map_err(|problem| format!("cylinder {number}: {problem}"))
    })
}

pub(super) struct Traced<F> {
    k: Tracer,
    cells: Cells,
    table: Array<F, 2>,
    /// The one that the walker is in, or has last met.
    own: Var<Vec3<F>>,
}

impl<F: Float> Traced<F> {
    fn circle(&self, index: Val<u32>) -> Vec3<F> {
        Vec3::from_fn(|column| self.table.get([index, Val::new(column as u32)]))
    }
}

/// A point, where the circle is the unit one.
fn seen_from<F: Float>(circle: Vec3<F>, point: Vec3<F>) -> Vec3<F> {
    Vec3::new((point.x - circle.x) * circle.z, (point.y - circle.y) * circle.z, 0.0)
}

fn flight<F: Float>(circle: Vec3<F>, position: Vec3<F>, velocity: Vec3<F>) -> Flight<F> {
    let Vec3 { x, y, .. } = seen_from(circle, position);
    Flight::new(&[x, y], &[velocity.x * circle.z, velocity.y * circle.z])
}

impl<F: Float> Walls<F> for Traced<F> {
    fn place(&self, point: Vec3<F>) -> (Val<bool>, Val<bool>) {
        let is_inside = self.k.var(false);
        self.cells.for_walls(self.cells.at(point), |index| {
            let circle = self.circle(index);
            let offset = seen_from(circle, point);
            self.k.when(offset.dot(offset).lt(1.0), || {
                is_inside.set(true);
                self.own.set(circle);
            });
        });
        (is_inside.get(), Val::new(false))
    }

    fn meet(&self, Ray { position, velocity, is_inside }: Ray<F>, most: Val<F>) -> (Val<F>, Val<bool>) {
        let around = || {
            let cell = self.cells.at(position);
            let first = self.k.var((self.cells.reach(cell, position, velocity, most), Val::new(false)));
            self.cells.for_walls(cell, |index| {
                let circle = self.circle(index);
                let meeting = flight(circle, position, velocity).enter(first.get().0);
                self.k.when(meeting.1, || {
                    first.set(meeting);
                    self.own.set(circle);
                });
            });
            first.get()
        };
        is_inside.choose(|| flight(self.own.get(), position, velocity).leave(most), around)
    }

    fn normal(&self, position: Vec3<F>) -> Vec3<F> {
        seen_from(self.own.get(), position)
    }

    fn shift(&self, offset: Vec3<F>) {
        self.own.update(|own| Vec3::new(own.x + offset.x, own.y + offset.y, own.z));
    }
}
