//! A mesh as walls.
//!
//! Each triangle has a skin, on both sides and around its edges, that is several times as thick as any rounding error. A
//! walker that heads toward a triangle's plane is turned back where it enters the skin. So it never comes near enough to be
//! in doubt about its side, no ray fits between two neighbours, and the triangles need no orientation.

use super::grid::{Cells, Entries, Grid, INSIDE, LISTS, MOST_SIDE, shared};
use super::parity::{PROBE, inside_cells};
use super::{Passage, Ray, Tables, Walls};
use crate::diffusion::domain::Faces;
use crate::diffusion::{Domain, Mesh};
use crate::vector::{Frame, Point, bounds, cross, dot, minus, norm, times, unit};
use crate::{Error, Result};
use astragal_gpu_runtime::Buffer;
use astragal_kernel::{Array, Float, Tracer, Val, Var, Vec3};
use astragal_rng::{Random, Stream};
use std::sync::Arc;

const MOST_CELLS: f64 = (1 << 24) as f64;

/// In units of the box's longest side: how far before a periodic face a walker is taken across it, the doubt of the test
/// for inside, and the height below which a triangle is left to its neighbours.
const SEAM: f64 = 1e-5;
const DOUBT: f64 = 1e-10;
const SLIVER: f64 = 1e-11;

/// The thickness of a wall's skin, in units of the box's longest side.
pub(in crate::diffusion) fn skin<F: Float>() -> f64 {
    if F::PRECISION == 24 { 1.5e-6 } else { 1e-9 }
}

#[derive(Debug)]
pub(in crate::diffusion) struct Triangles {
    grid: Grid,
    /// Four planes for each, as a unit normal and an offset: its own, and those across its edges, which face inward.
    planes: Tables,
    /// The box's longest side.
    extent: f64,
    is_closed: bool,
    /// The cells that may reach outside, and inside; where those are few.
    homes: [Option<Arc<Buffer<u32>>>; 2],
}

impl Triangles {
    pub(in crate::diffusion) fn new(mesh: &Mesh, domain: &Domain) -> Result<(Frame, Self)> {
        if (0..3).any(|axis| !domain.is_bounded(axis)) {
            return Err(Error::Invalid("a mesh needs a box with all its faces".into()));
        }
        let is_closed = mesh.require_closed().is_ok();
        let frame = Frame { origin: domain.low, unit: cell_size(mesh, domain.size()) };
        let (size, triangles) = (
            frame.local(domain.high),
            Vec::from_iter(mesh.triangles().iter().map(|corners| corners.map(|corner| frame.local(corner)))),
        );
        let (extent, mut entries, mut planes) =
            (size.into_iter().fold(0.0, f64::max), Entries::new(size), Vec::new());
        for &corners in &triangles {
            let Some((normal, row)) = planes_of(corners, SLIVER * extent) else { continue };
            entries.add(planes.len(), bounds(corners), box_overlap_test(corners, normal))?;
            planes.push(row);
        }
        if entries.lists().next().is_none() {
            return Err(Error::Invalid("no triangle of the mesh is in the box".into()));
        }
        let inside = if is_closed { inside_cells(&triangles, entries.shape) } else { Vec::new() };
        let grid = entries.finish(&inside)?;
        let bytes = grid.bytes.as_slice().expect("it is on the CPU");
        let homes = [0, INSIDE].map(|side| {
            let cells = (0..)
                .zip(bytes)
                .filter(|&(_, &byte)| byte >= LISTS || byte & INSIDE == side)
                .map(|(cell, _)| cell);
            (cells.clone().count() < bytes.len() / 4)
                .then(|| shared(&Vec::<u32>::from_iter(cells)))
                .transpose()
        });
        let [outside, inside] = homes;
        Ok((
            frame,
            Self { homes: [outside?, inside?], grid, planes: Tables::new(&planes)?, extent, is_closed },
        ))
    }

    /// Half the width of what a walker skips at a periodic face, with any wall that lies in it.
    pub(in crate::diffusion) fn seam(&self) -> f64 {
        SEAM * self.extent
    }

    pub(super) fn trace<'a, F: Float>(&'a self, k: &'a Tracer) -> Traced<'a, F> {
        Traced {
            triangles: self,
            k,
            cells: self.grid.trace(k, false),
            planes: k.bind_table("planes", self.planes.of_precision::<F>()),
            skin: k.bind_float("skin", skin::<F>() * self.extent),
            met: k.var(0u32),
        }
    }
}

/// A cell's size: about that of a triangle, if the cells do not get too many.
fn cell_size(mesh: &Mesh, size: Point) -> f64 {
    let (count, longest) = (mesh.triangles().len() as f64, size.into_iter().fold(0.0, f64::max));
    let area =
        mesh.triangles().iter().map(|&[a, b, c]| norm(cross(minus(b, a), minus(c, a))) / 2.0).sum::<f64>();
    let mut cell = (area / count).sqrt().clamp(longest / MOST_SIDE, longest / 16.0);
    while size.iter().map(|side| (side / cell).ceil()).product::<f64>() > MOST_CELLS {
        cell *= 1.02;
    }
    cell
}

/// The normal and the table's row, unless the triangle is lower than `least_height`.
fn planes_of(corners: [Point; 3], least_height: f64) -> Option<(Point, [f64; 16])> {
    let edges = [0, 1, 2].map(|from| minus(corners[(from + 1) % 3], corners[from]));
    let longest = (0..3).max_by(|&one, &other| norm(edges[one]).total_cmp(&norm(edges[other])))?;
    let (along, area) = (unit(edges[longest]), cross(edges[longest], edges[(longest + 1) % 3]));
    // A sliver's normal has few digits, but its plane must hold its long edge.
    let normal = Some(unit(minus(area, times(along, dot(area, along)))))
        .filter(|_| norm(area) > least_height * norm(edges[longest]))?;
    let plane = |normal: Point, point: Point| [normal[0], normal[1], normal[2], -dot(normal, point)];
    let [first, second, third] = [0, 1, 2].map(|from| plane(unit(cross(normal, edges[from])), corners[from]));
    Some((normal, [plane(normal, corners[longest]), first, second, third].concat().try_into().ok()?))
}

/// Whether the triangle reaches into a box that its bounds overlap, by the theorem of the separating axis.
fn box_overlap_test(corners: [Point; 3], normal: Point) -> impl Fn(Point, Point) -> bool {
    let across = |index: usize| {
        cross(
            minus(corners[(index + 1) % 3], corners[index % 3]),
            std::array::from_fn(|axis| (axis == index / 3).into()),
        )
    };
    let spans: [_; 10] = std::array::from_fn(|index| {
        let axis = if index == 0 { normal } else { across(index - 1) };
        let [a, b, c] = corners.map(|corner| dot(axis, corner));
        (axis, a.min(b).min(c), a.max(b).max(c))
    });
    move |centre, half| {
        spans.iter().all(|&(axis, low, high)| {
            let (middle, reach) = (dot(axis, centre), dot(axis.map(f64::abs), half));
            middle - reach <= high && low <= middle + reach
        })
    }
}

pub(super) struct Traced<'a, F> {
    triangles: &'a Triangles,
    k: &'a Tracer,
    cells: Cells,
    planes: Array<F, 2>,
    skin: Val<F>,
    met: Var<Val<u32>>,
}

/// A plane's normal, and the height of a point above it.
fn above<F: Float>(planes: Array<F, 2>, triangle: Val<u32>, plane: u32, point: Vec3<F>) -> (Vec3<F>, Val<F>) {
    let [x, y, z, offset] = [0, 1, 2, 3].map(|column| planes.get([triangle, Val::new(4 * plane + column)]));
    (Vec3::new(x, y, z), x.mul_add(point.x, y.mul_add(point.y, z.mul_add(point.z, offset))))
}

/// How far within each edge a ray is at two times.
fn within_edges<F: Float>(
    planes: Array<F, 2>,
    triangle: Val<u32>,
    from: Vec3<F>,
    velocity: Vec3<F>,
    times: [Val<F>; 2],
) -> [[Val<F>; 2]; 3] {
    [1, 2, 3].map(|edge| {
        let (normal, height) = above(planes, triangle, edge, from);
        times.map(|time| normal.dot(velocity).mul_add(time, height))
    })
}

/// Whether no one edge keeps a stretch of a ray away from the triangle.
fn comes_near<F: Float>(within: [[Val<F>; 2]; 3], margin: Val<F>) -> Val<bool> {
    let [a, b, c] = within.map(|[first, last]| first.max(last));
    a.min(b).min(c).ge(-margin)
}

impl<F: Float> Traced<'_, F> {
    /// The triangles between two points of the first one's cell; and whether an end or an edge is too near to tell.
    fn between<G: Float>(
        &self,
        planes: Array<G, 2>,
        from: Vec3<G>,
        way: Vec3<G>,
        margin: Val<G>,
    ) -> (Val<u32>, Val<bool>) {
        let (k, found) = (self.k, self.k.var((Val::ZERO, Val::new(false))));
        self.cells.for_walls(self.cells.at(from), |triangle| {
            let (normal, start) = above(planes, triangle, 0, from);
            let end = start + normal.dot(way);
            k.when(start.min(end).le(margin) & start.max(end).ge(-margin), || {
                let rate = (start - end).abs().max(1e-30);
                let height = start.gt(end).select(start, -start);
                let within = within_edges(
                    planes,
                    triangle,
                    from,
                    way,
                    [height - margin, height + margin].map(|height| (height / rate).clamp(0.0, 1.0)),
                );
                let is_clean =
                    within.into_iter().flatten().fold(start.abs().min(end.abs()), Val::min).gt(margin);
                found.update(|(count, is_doubtful)| {
                    (count + is_clean.cast::<u32>(), is_doubtful | (!is_clean & comes_near(within, margin)))
                });
            });
        });
        found.get()
    }
}

impl<F: Float> Walls<F> for Traced<'_, F> {
    fn propose(&self, faces: &Faces<F>, is_inside: Option<bool>, rng: &Stream) -> Vec3<F> {
        let Some(homes) =
            is_inside.and_then(|is_inside| self.triangles.homes[usize::from(is_inside)].as_ref())
        else {
            return faces.draw(Vec3::ZERO, rng);
        };
        let (homes, [width, depth, _]) = (self.k.bind_array::<u32, 1>("homes", homes), self.cells.shape);
        let cell = homes.get([rng.below(homes.extent(0))]);
        let corner = [cell % width, cell / width % depth, cell / width / depth];
        Vec3::from_fn(|axis| corner[axis].cast::<F>() + rng.uniform_open::<F>())
    }

    fn place(&self, point: Vec3<F>) -> (Val<bool>, Val<bool>) {
        let is_in_skin = self.between(self.planes, point, Vec3::ZERO, self.skin).1;
        if !self.triangles.is_closed {
            return (Val::new(false), is_in_skin);
        }
        let (cell, point) =
            (self.cells.at(point), Vec3::from_fn(|axis| point.to_array()[axis].cast::<f64>()));
        let (planes, doubt) = (
            self.k.bind_table("exact planes", &self.triangles.planes.1),
            self.k.bind("doubt", DOUBT * self.triangles.extent),
        );
        let (count, is_doubtful) = self.between(
            planes,
            point,
            Vec3::from_fn(|axis| cell.corner[axis].cast::<f64>() + PROBE[axis]) - point,
            doubt,
        );
        ((cell.byte & u32::from(INSIDE)).ne(0) ^ (count & 1).ne(0), is_in_skin | is_doubtful)
    }

    fn meet(&self, Ray { position, velocity, .. }: Ray<F>, most: Val<F>) -> (Val<F>, Val<bool>) {
        let (k, cell) = (self.k, self.cells.at(position));
        let first = k.var((self.cells.reach(cell, position, velocity, most), Val::new(false)));
        self.cells.for_walls(cell, |triangle| {
            let (normal, height) = above(self.planes, triangle, 0, position);
            let (rate, gap, latest) = (normal.dot(velocity), height.abs() - self.skin, first.get().0);
            let approach = height.lt(0.0).select(rate, -rate);
            k.when(approach.gt(1e-30) & gap.lt(approach * latest), || {
                let slowness = 1.0 / approach;
                let times = [gap, self.skin.mul_add(2.0, gap)].map(|way| (way * slowness).clamp(0.0, latest));
                k.when(
                    comes_near(within_edges(self.planes, triangle, position, velocity, times), self.skin),
                    || {
                        first.set((times[0], Val::new(true)));
                        self.met.set(triangle);
                    },
                );
            });
        });
        first.get()
    }

    fn normal(&self, position: Vec3<F>) -> Vec3<F> {
        above(self.planes, self.met.get(), 0, position).0
    }

    /// A hop through the skin. It counts the triangles that it passes, since walls may coincide.
    fn cross(&self, ray: Ray<F>, faces: &Faces<F>) -> (Vec3<F>, Val<bool>, Val<bool>) {
        let normal = self.normal(ray.position);
        let hop =
            normal * (self.skin * normal.dot(ray.velocity).gt(0.0).select(Val::from(2.0), Val::from(-2.0)));
        let (count, is_doubtful) = self.between(self.planes, ray.position, hop, self.skin * (1.0 / 3.0));
        let is_inside =
            if self.triangles.is_closed { ray.is_inside ^ (count & 1).ne(0) } else { ray.is_inside };
        (ray.position + hop, is_inside, !is_doubtful & faces.contains(ray.position + hop))
    }

    /// The face is a wall where a triangle lies in it, or where the other compartment lies beyond it.
    fn pass(&self, ray: Ray<F>, landing: Vec3<F>, outward: Vec3<F>) -> Passage {
        let (way, margin) =
            (outward * self.k.bind_float::<F>("seam", 2.0 * self.triangles.seam()), self.skin * (1.0 / 3.0));
        let [before, after] = [(ray.position, way), (landing, way * -1.0)]
            .map(|(from, way)| self.between(self.planes, from, way, margin));
        let (is_inside, is_in_skin) = self.place(landing);
        let is_doubtful = before.1 | after.1 | is_in_skin;
        Passage {
            is_wall: is_doubtful | (before.0 + after.0).gt(0) | (is_inside ^ ray.is_inside),
            is_inside,
            is_possible: !is_doubtful,
        }
    }
}
