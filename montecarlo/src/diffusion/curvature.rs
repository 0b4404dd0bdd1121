//! The bias that curved walls, edges and narrow necks cause.
//!
//! A flat wall reflects steps of any length exactly. Let u be the steady density under a uniform gradient. Steps of
//! length l then lower the diffusivity by the share l² K / 30, where K is the integral of curvature times |grad u|² over
//! the walls, divided by that of |grad u|² over the liquid.

use super::substrate::Form;
use super::survey::are_inside;
use super::{DiffusionProblem, Domain, Geometry, Mesh};
use crate::Result;
use crate::vector::{Point, cross, dot, minus, norm, times, unit};
use std::array::from_fn;
use std::f64::consts::PI;

/// A mesh with more triangles is judged by a sample of its edges.
const MOST_TRIANGLES: usize = 50_000;

/// The edges that stand for all in telling how sharp a mesh is.
const CORNERS: usize = 64;

#[derive(Default)]
pub(super) struct Curvature {
    /// The sum of the two principal curvatures, averaged over the walls, in 1/m.
    mean: f64,
    /// The radius times the gap of the neck that limits the flow between cylinders, in m².
    neck: Option<f64>,
    /// Of a mesh, drawn in proportion to length times angle.
    corners: Vec<Corner>,
}

struct Corner {
    /// By which the surface turns: 0 if it is flat, and pi at a rim.
    angle: f64,
    /// Whether the outside and the inside reach around it, by more than a half turn.
    juts_into: [bool; 2],
}

impl Curvature {
    pub(super) fn new(problem: &DiffusionProblem) -> Result<Self> {
        let built = &problem.substrate.0;
        Ok(match (&built.geometry, &built.form) {
            (_, Form::Quadric(quadric)) => {
                Self { mean: quadric.curvature() / built.frame.unit, ..Self::default() }
            }
            (Geometry::Cylinders(rows), Form::Circles(circles)) => Self {
                mean: rows.nrows() as f64 / rows.column(2).iter().sum::<f64>(),
                neck: circles.neck.map(|neck| neck * built.frame.unit * built.frame.unit),
                ..Self::default()
            },
            (Geometry::Mesh(mesh), _) => Self::of_mesh(problem, mesh)?,
            _ => Self::default(),
        })
    }

    fn of_mesh(problem: &DiffusionProblem, mesh: &Mesh) -> Result<Self> {
        let edges = edges(mesh, &problem.substrate.0.domain);
        let total = edges.iter().map(|edge| edge.weight).sum::<f64>();
        if total == 0.0 {
            return Ok(Self::default());
        }
        let (mut drawn, mut passed) = (Vec::new(), 0.0);
        for edge in &edges {
            passed += edge.weight;
            drawn.resize((passed / total * CORNERS as f64).round() as usize, edge);
        }
        let wedges = are_inside(problem, Vec::from_iter(drawn.iter().map(|edge| edge.wedge)).into())?;
        let is_closed = mesh.require_closed().is_ok();
        let corners = drawn.iter().zip(wedges).map(|(edge, is_inside)| Corner {
            angle: edge.angle,
            juts_into: if is_closed { [is_inside, !is_inside] } else { [true; 2] },
        });
        let area = mesh.triangles().iter().map(|&[a, b, c]| norm(cross(minus(b, a), minus(c, a))) / 2.0);
        Ok(Self { mean: total / area.sum::<f64>(), neck: None, corners: corners.collect() })
    }

    /// The relative bias on one side of the walls, whose area over that side's volume is `surface_density`.
    pub(super) fn bias(&self, is_inside: bool, stride: f64, surface_density: f64) -> f64 {
        if surface_density == 0.0 {
            return 0.0;
        }
        // At the distance r from an edge that juts out, |grad u|² grows as r to the power -2 angle / (pi + angle).
        let reach = (CORNER_REACH / (stride * surface_density)).max(1.0);
        let growth = |corner: &Corner| match corner.juts_into[usize::from(is_inside)] {
            true => libm::pow(reach, 2.0 * corner.angle / (PI + corner.angle)),
            false => 1.0,
        };
        let sharpness = (self.corners.iter().map(growth).sum::<f64>() / CORNERS as f64).max(1.0);
        // On a cylinder, |grad u|² is twice its mean in the liquid.
        let curved = stride * stride / 30.0 * 2.0 * self.mean * surface_density * sharpness;
        // A wall that is rough within a step can do no more than scatter the steps that meet it.
        let rough = stride * surface_density / 8.0;
        // In a neck between two cylinders, K is 1 / (radius x gap).
        let neck = self.neck.filter(|_| !is_inside).map_or(0.0, |neck| stride * stride / (24.0 * neck));
        curved.min(rough).max(neck)
    }
}

/// How far from an edge the density feels it, in units of V/S.
const CORNER_REACH: f64 = 1.0;

struct Edge {
    angle: f64,
    /// Its length times its angle, times the number of edges that it stands for.
    weight: f64,
    /// A point just off its middle, on the side where its two faces make less than a half turn.
    wedge: Point,
}

/// The edges at which the surface turns. Those in a face of the box are left out: there the mesh is only cut off.
fn edges(mesh: &Mesh, domain: &Domain) -> Vec<Edge> {
    let one_in = mesh.triangles().len().div_ceil(MOST_TRIANGLES) as u64;
    let key = |point: Point| point.map(|x| (x + 0.0).to_bits());
    let is_cut = |from: Point, to: Point| {
        (0..3).any(|axis| {
            let margin = 1e-5 * domain.size()[axis];
            from[axis].max(to[axis]) <= domain.low[axis] + margin
                || from[axis].min(to[axis]) >= domain.high[axis] - margin
        })
    };
    let sides = mesh.triangles().iter().flat_map(|&[a, b, c]| [[a, b, c], [b, c, a], [c, a, b]]);
    let sampled = sides.filter(|&[from, to, _]| !is_cut(from, to)).filter_map(|[from, to, third]| {
        let ends = [key(from).min(key(to)), key(from).max(key(to))];
        let mix = |hash: u64, bits: &u64| (hash ^ bits).wrapping_mul(0x9e37_79b9_7f4a_7c15).rotate_left(32);
        ends.iter().flatten().fold(0, mix).is_multiple_of(one_in).then_some((ends, third))
    });
    let mut sampled = Vec::from_iter(sampled);
    sampled.sort_by_key(|side| side.0);
    let edge = |faces: &[([[u64; 3]; 2], Point)]| {
        let [from, to] = faces[0].0.map(|end| end.map(f64::from_bits));
        let along = unit(minus(to, from));
        // From the edge, at right angles to it, into a face. A rim has one face, which is taken twice.
        let [one, other] = [0, faces.len() - 1].map(|face| {
            let offset = minus(faces[face].1, from);
            minus(offset, times(along, dot(offset, along)))
        });
        let angle = libm::atan2(norm(cross(one, other)), -dot(one, other));
        let (depth, one, other) = (0.01 * norm(one).min(norm(other)), unit(one), unit(other));
        let wedge = from_fn(|axis| from[axis].midpoint(to[axis]) + depth * (one[axis] + other[axis]));
        (angle > 1e-6 && depth > 0.0).then(|| Edge {
            angle,
            weight: norm(minus(to, from)) * angle * one_in as f64,
            wedge,
        })
    };
    sampled.chunk_by(|one, other| one.0 == other.0).filter_map(edge).collect()
}
