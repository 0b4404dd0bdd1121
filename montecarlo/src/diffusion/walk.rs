//! The life of one walker: steps of one length in uniform directions, which walls reflect like mirrors.

use super::domain::{Faces, NO_AXIS};
use super::echo::{Echo, Tables};
use super::phase::Encoding;
use super::start::place;
use super::steps::{Pace, Schedule};
use super::substrate::Form;
use super::walls::{self, Ray, Walls};
use super::{Boundary, DiffusionProblem};
use crate::Result;
use crate::vector::table;
use crate::vector::{Point, times};
use astragal_gpu_runtime::Buffer;
use astragal_kernel::{Float, Kernel, Total, Tracer, Val, Var, Vec3};
use astragal_rng::{Random, Stream};
use std::sync::Arc;

/// The walkers by the compartment of their start, times 2, plus that of their end.
pub(super) const FATES: &str = "fates";
pub(super) const SHORTENED: &str = "shortened steps";
pub(super) const SQUARE_DISPLACEMENT: &str = "square displacement";
pub(super) const POSITIONS: &str = "positions";
pub(super) const TRAJECTORIES: &str = "trajectories";
/// A survey's list of each walker's displacement, whether it started inside, and the walls that it met.
pub(super) const WALKS: &str = "trips";

/// A step ends where it has met so many walls and faces, as it may in a crevice or along a curve.
const MOST_BOUNCES: u32 = 100;

const STEPS_AT_A_TIME: u32 = 32;

pub(super) fn trace<F: Float>(
    problem: &DiffusionProblem,
    schedule: &Schedule,
    encodings: Vec<Encoding>,
    is_survey: bool,
) -> Result<Kernel> {
    let built = &*problem.substrate.0;
    let (tables, points) =
        (Tables::<F>::new(problem, schedule, encodings)?, problem.start.table::<F>(built)?);
    Ok(Kernel::trace("diffusion walkers", |k| {
        let pace = schedule.trace(k);
        let walker = Walker::new(problem, k, &pace, points.as_ref(), is_survey);
        let (echo, first) = (Echo::new(k, &tables, &pace), walker.unwrapped());
        let (step, steps) = (k.var(0u32), pace.steps);
        let trajectories = (problem.trajectories > 0).then(|| k.records::<f64>(TRAJECTORIES, 3));
        // All trajectories have the points of level 0.
        let mark = |done: Val<u32>| {
            trajectories.iter().for_each(|list| {
                let is_kept = k.item().lt(k.bind("trajectories", problem.trajectories));
                k.when(is_kept & (done >> pace.level << pace.level).eq(done), || {
                    list.push(&walker.unwrapped().to_array())
                })
            })
        };
        let end_step = |step: Val<u32>| {
            echo.add_step(step, walker.position.get() - walker.anchor.get(), walker.is_inside())
        };
        let count = |done: Val<u32>| {
            mark(done);
            step.set(done);
            k.when(done.ge(steps), || k.finish());
        };

        mark(Val::ZERO);
        if matches!(built.form, Form::Free | Form::Quadric(_)) {
            // Few steps meet anything here, and walkers that keep in step can all be scored at once.
            let whole_step = |step| {
                walker.begin_step();
                walker.take_step();
                end_step(step);
            };
            k.history(|| {
                let done = (step.get() + if trajectories.is_some() { 1 } else { STEPS_AT_A_TIME }).min(steps);
                k.for_range(step.get(), done, whole_step);
                count(done);
            });
        } else {
            walker.begin_step();
            k.history(|| {
                k.when(walker.fly(), || {
                    end_step(step.get());
                    count(step.get() + 1);
                    walker.begin_step();
                });
            });
        }

        let last = walker.unwrapped();
        echo.score(first, walker.started_inside);
        k.histogram(FATES, 4)
            .count(2 * walker.started_inside.cast::<u32>() + walker.is_inside().cast::<u32>());
        k.total::<f64>(SQUARE_DISPLACEMENT).add((last - first).dot(last - first));
        if problem.positions {
            k.records::<f64>(POSITIONS, 6).push(&[first.to_array(), last.to_array()].concat());
        }
        if let Some(hits) = walker.hits {
            let [x, y, z] = (last - first).to_array();
            k.records::<f64>(WALKS, 5).push(&[x, y, z, walker.started_inside.cast(), hits.get().cast()]);
        }
    })?)
}

/// Sends a walker straight on from each starting point, along its row of `ways`, which are in metres. Its `WALKS` have
/// whether it started inside, and the share of the way that it went before it met a wall.
pub(super) fn trace_probes(
    problem: &DiffusionProblem,
    schedule: &Schedule,
    ways: &[Point],
) -> Result<Kernel> {
    let built = &*problem.substrate.0;
    let points = problem.start.table::<f64>(built)?;
    let ways = table::<f64, 3>(&Vec::from_iter(ways.iter().map(|&way| times(way, 1.0 / built.frame.unit))))?;
    Ok(Kernel::trace("diffusion probes", |k| {
        let ways = k.bind_table("ways", &ways);
        let walker = Walker::new(problem, k, &schedule.trace(k), points.as_ref(), true);
        let way = Vec3::from_fn(|axis| ways.get([k.item().cast::<u32>(), Val::new(axis as u32)]));
        let hits = walker.hits.expect("a survey counts the walls met");
        walker.way.set(way);
        k.history(|| k.when(walker.fly() | hits.get().gt(0), || k.finish()));
        let left = walker.way.get();
        let gone = 1.0 - (left.dot(left) / way.dot(way)).sqrt();
        k.records::<f64>(WALKS, 2).push(&[walker.started_inside.cast(), gone]);
    })?)
}

struct Walker<'a, F> {
    problem: &'a DiffusionProblem,
    k: &'a Tracer,
    walls: Box<dyn Walls<F> + 'a>,
    faces: Faces<F>,
    rng: Stream,
    /// Outside and inside: the length of its steps, and its chance of getting through a wall.
    strides: [Val<F>; 2],
    chances: [Val<F>; 2],
    position: Var<Vec3<F>>,
    /// How often it has gone around the periodic box.
    periods: Var<Vec3<F>>,
    started_inside: Val<bool>,
    /// Whether it is inside, where that can change.
    compartment: Option<Var<Val<bool>>>,
    /// What is left of this step. `anchor` is where it began, seen from the present period; `bounces` counts walls and faces.
    way: Var<Vec3<F>>,
    anchor: Var<Vec3<F>>,
    bounces: Var<Val<u32>>,
    /// The walls that it has met in all, in a survey.
    hits: Option<Var<Val<u32>>>,
    shortened: Total<F>,
}

impl<'a, F: Float> Walker<'a, F> {
    /// A walker at its start.
    fn new(
        problem: &'a DiffusionProblem,
        k: &'a Tracer,
        pace: &Pace<'_>,
        points: Option<&Arc<Buffer<F>>>,
        is_survey: bool,
    ) -> Self {
        let built = &*problem.substrate.0;
        let rng = Stream::for_item(k, "walker");
        let (walls, faces) = (walls::trace::<F>(built, k), built.faces(k));
        let start = place(k, &*walls, &faces, problem.start.compartment(), points, &rng);
        let is_permeable = problem.permeability > 0.0 && !matches!(built.form, Form::Free);
        Self {
            problem,
            k,
            walls,
            faces,
            rng,
            strides: pace
                .sides("stride", |steps| problem.strides(steps).map(|stride| stride / built.frame.unit)),
            chances: pace.sides("crossing chance", |steps| problem.crossing_chances(steps)),
            position: k.var(start.position),
            periods: k.var(start.periods),
            way: k.var(Vec3::ZERO),
            started_inside: start.is_inside,
            compartment: is_permeable.then(|| k.var(start.is_inside)),
            anchor: k.var(Vec3::ZERO),
            bounces: k.var(0u32),
            hits: is_survey.then(|| k.var(0u32)),
            shortened: k.total(SHORTENED),
        }
    }

    fn is_inside(&self) -> Val<bool> {
        self.compartment.map_or(self.started_inside, Var::get)
    }

    /// Picks the value of the walker's compartment from two, the outer first.
    fn own(&self, [outside, inside]: [Val<F>; 2]) -> Val<F> {
        self.is_inside().select(inside, outside)
    }

    fn stride(&self) -> Val<F> {
        self.own(self.strides)
    }

    fn ray(&self) -> Ray<F> {
        Ray { position: self.position.get(), velocity: self.way.get(), is_inside: self.is_inside() }
    }

    /// The walker's position in metres, as if the box were repeated.
    fn unwrapped(&self) -> Vec3<f64> {
        let (built, k) = (&self.problem.substrate.0, self.k);
        let (origin, unit) =
            (k.bind_vector::<f64>("origin", built.frame.origin), k.bind("unit", built.frame.unit));
        Vec3::from_fn(|axis| {
            let within =
                self.position.get().to_array()[axis].cast::<f64>().mul_add(unit, origin.to_array()[axis]);
            match self.faces.0[axis] {
                Some(_) => self.periods.get().to_array()[axis]
                    .cast::<f64>()
                    .mul_add(k.bind(&format!("period {axis}"), built.domain.size()[axis]), within),
                None => within,
            }
        })
    }

    fn begin_step(&self) {
        self.way.set(self.rng.unit_vector::<F>() * self.stride());
        self.anchor.set(self.position.get());
        self.bounces.set(0u32);
    }

    fn take_step(&self) {
        let k = self.k;
        let is_clear =
            || self.faces.contains(self.position.get() + self.way.get()) & self.walls.is_clear(self.ray());
        k.when(!is_clear(), || {
            k.repeat(|| {
                k.when(self.fly(), || {
                    self.way.set(Vec3::ZERO);
                    k.break_loop();
                });
                k.when(is_clear(), || k.break_loop());
            });
        });
        self.position.update(|position| position + self.way.get());
    }

    /// Goes straight on, to where something may happen. It gives whether the step has ended.
    fn fly(&self) -> Val<bool> {
        let (k, ray) = (self.k, self.ray());
        let (to_face, axis) = self.faces.leave(ray.position, ray.velocity, Val::from(1.0));
        let (time, is_at_wall) = self.walls.meet(ray, to_face);
        self.position.set(ray.velocity.mul_add(time, ray.position));
        self.way.set(ray.velocity * (1.0 - time));
        k.when(is_at_wall, || self.meet_wall());
        if !self.faces.is_endless() {
            k.when(!is_at_wall & axis.ne(NO_AXIS) & time.ge(to_face), || self.meet_face(axis));
        }
        let is_caught = self.bounces.get().ge(MOST_BOUNCES);
        k.when(is_caught, || self.shortened.add(1.0));
        is_caught | time.ge(1.0)
    }

    fn meet_wall(&self) {
        let (k, ray) = (self.k, self.ray());
        let normal = self.walls.normal(ray.position);
        self.bounces.update(|bounces| bounces + 1);
        self.hits.iter().for_each(|hits| hits.update(|hits| hits + 1));
        self.way.set(normal.mul_add(-2.0 * normal.dot(ray.velocity), ray.velocity));
        k.when(self.gets_through(), || {
            let (beyond, is_inside, is_possible) = self.walls.cross(ray, &self.faces);
            k.when(is_possible, || self.place_beyond(beyond, ray.velocity, is_inside));
        });
    }

    /// Draws whether it is to get through a wall.
    fn gets_through(&self) -> Val<bool> {
        let draw = |_| self.rng.uniform_open::<F>().lt(self.own(self.chances));
        self.compartment.map_or(Val::new(false), draw)
    }

    /// Puts it beyond a wall or a face, at the speed of that side.
    fn place_beyond(&self, position: Vec3<F>, velocity: Vec3<F>, is_inside: Val<bool>) {
        let stride = self.stride();
        self.position.set(position);
        self.way.set(self.compartment.map_or(velocity, |compartment| {
            compartment.set(is_inside);
            velocity * (self.stride() / stride)
        }));
    }

    fn meet_face(&self, met: Val<u32>) {
        let Ray { position, velocity, .. } = self.ray();
        let across = |usual: Vec3<F>, changed: &dyn Fn(usize, Val<bool>, [Val<F>; 2]) -> Val<F>| {
            Vec3::from_fn(|axis| {
                let usual = usual.to_array()[axis];
                self.faces.0[axis].map_or(usual, |faces| {
                    met.eq(axis as u32).select(changed(axis, velocity.to_array()[axis].gt(0.0), faces), usual)
                })
            })
        };
        self.bounces.update(|bounces| bounces + 1);
        self.position.set(across(position, &|_, is_rising, [low, high]| is_rising.select(high, low)));
        self.way.set(across(velocity, &|axis, _, _| -velocity.to_array()[axis]));
        if self.problem.substrate.0.domain.boundary == Boundary::Walled {
            return;
        }
        let (ray, landing) =
            (self.ray(), across(position, &|_, is_rising, [low, high]| is_rising.select(low, high)));
        let outward =
            across(Vec3::ZERO, &|_, is_rising, _| is_rising.select(Val::from(1.0), Val::from(-1.0)));
        let built = &self.problem.substrate.0;
        let period = across(Vec3::ZERO, &|axis, _, _| {
            outward.to_array()[axis]
                * self.k.bind_float::<F>(
                    &format!("local period {axis}"),
                    built.domain.size()[axis] / built.frame.unit,
                )
        });
        let passage = self.walls.pass(ray, landing, outward);
        self.k.when(
            passage.is_wall.choose(|| passage.is_possible & self.gets_through(), || Val::new(true)),
            || {
                self.place_beyond(landing, velocity, passage.is_inside);
                self.periods.update(|periods| periods + outward);
                self.anchor.update(|anchor| anchor - period);
                self.walls.shift(landing - ray.position);
            },
        );
    }
}

#[cfg(test)]
mod tests {
    use super::super::{Compartment, Domain, Geometry, Mesh, Protocol, Pulses, Start, Substrate};
    use super::*;
    use ndarray::array;

    #[test]
    fn the_kernel_compiles_for_each_kind_of_wall() {
        let corners = array![[0.0, 0.0, 0.0], [1e-6, 0.0, 0.0], [0.0, 1e-6, 0.0], [0.0, 0.0, 1e-6]];
        let mesh = Mesh::new(&corners, &array![[0, 1, 2], [0, 1, 3], [0, 2, 3], [1, 2, 3]]).unwrap();
        for geometry in [
            Geometry::Sphere { radius: 1e-6 },
            Geometry::Cylinders(array![[0.0, 0.0, 1e-6]]),
            Geometry::Mesh(mesh),
        ] {
            let substrate = Substrate::new(
                geometry,
                Domain { low: [-2e-6; 3], high: [2e-6; 3], boundary: Boundary::Periodic },
            )
            .unwrap();
            let protocol = Protocol::pulsed(&[Pulses::new([0.1; 3], 0.01, 0.02)]).unwrap();
            let problem =
                DiffusionProblem::new(substrate, Compartment::new(2e-9), Start::Inside, protocol).unwrap();
            let problem = problem
                .with_inside(Compartment { diffusivity: 1e-9, t2: 0.1 })
                .unwrap()
                .with_permeability(1e-5)
                .unwrap();
            let problem = problem.with_positions(true).with_trajectories(1);
            let (schedule, encodings) = Schedule::new(&problem, 10_000).unwrap();
            astragal_testing::assert_compiles(
                trace::<f32>(&problem, &schedule, encodings, false).unwrap().cuda(),
            );
        }
    }
}
