//! The life of one photon. Lengths are in cells. A photon has no weight: it is absorbed whole, at a path drawn at its start.

use super::SensorProblem;
use super::cells::{HAS_LIST, PARTS, points};
use crate::Result;
use crate::photon::compensated_sum::CompensatedSum;
use crate::photon::medium::LIGHT_SPEED;
use crate::photon::scatter::{scatter, scatter_in_plane};
use crate::vector::table;
use astragal_gpu_runtime::Buffer;
use astragal_kernel::{Array, Float, Kernel, Tracer, Val, Vec3};
use astragal_rng::{Random, Stream};
use std::sync::Arc;

const NO_SENSOR: u32 = u32::MAX;

/// No path is longer, so that squares stay finite.
const FARTHEST: f64 = 1e15;

pub(super) fn trace<F: Float>(problem: &SensorProblem) -> Result<Kernel> {
    let SensorProblem { medium, cells, time, .. } = problem;
    let starts =
        Vec::from_iter(points(problem.sources.view()).into_iter().map(|source| cells.locate(source)));
    let (starts, spheres) = (table::<F, 3>(&starts)?, table::<F, 4>(&cells.spheres)?);
    let planar = problem.sources.ncols() == 2;
    let path_of_bin = time.step * LIGHT_SPEED / (medium.refractive_index * cells.size);

    Ok(Kernel::trace("sensor photons", |k| {
        let rng = Stream::for_item(k, "photon");
        let (grid, starts) = (Grid::new(k, problem, &spheres), k.bind_array::<F, 2>("sources", &starts));
        let bins = k.bind("time bins", time.bins as u32);
        let arrivals = k.histogram("arrivals", starts.extent(0) * grid.spheres.extent(0) * bins);
        let free_path = |name, coefficient: f64| {
            rng.exponential::<F>().max(1e-10)
                * k.bind_float::<F>(name, (1.0 / (coefficient * cells.size)).min(1e28))
        };

        let source = (k.item() % starts.extent(0).cast::<u64>()).cast::<u32>();
        let position = k.var(row(starts, source));
        let direction = k.var(if planar { in_plane(rng.unit_circle::<F>()) } else { rng.unit_vector() });
        let life = free_path("absorption length", medium.absorption)
            .min(k.bind_float::<F>("last path", (path_of_bin * time.bins as f64).min(FARTHEST)));
        let (path, sensor) = (CompensatedSum::<F>::new(k, Val::ZERO), k.var(NO_SENSOR));
        k.history(|| {
            // A flight that is cut short is drawn anew, which the exponential distribution allows.
            let (flight, left) = (free_path("scattering length", medium.scattering), life - path.get());
            let (distance, met) = grid.fly(position.get(), direction.get(), flight.min(left));
            path.advance(distance, 1.0);
            k.when(met.ne(NO_SENSOR) | distance.ge(left), || {
                sensor.set(met);
                k.finish();
            });
            position.update(|position| direction.get().mul_add(distance, position));
            k.when(distance.ge(flight), || {
                let g = k.bind_float::<F>("anisotropy", medium.anisotropy);
                direction.update(|direction| {
                    if planar { scatter_in_plane(direction, g, &rng) } else { scatter(direction, g, &rng) }
                });
            });
        });
        k.when(sensor.get().ne(NO_SENSOR), || {
            let bin = (path.get() * k.bind_float::<F>("bins per path", 1.0 / path_of_bin))
                .cast::<u32>()
                .min(bins - 1);
            arrivals.count((source * grid.spheres.extent(0) + sensor.get()) * bins + bin);
        });
    })?)
}

fn in_plane<F: Float>((x, y): (Val<F>, Val<F>)) -> Vec3<F> {
    Vec3::new(x, y, 0.0)
}

fn row<F: Float>(table: Array<F, 2>, row: Val<u32>) -> Vec3<F> {
    let [x, y, z] = [0, 1, 2].map(|column| table.get([row, Val::new(column)]));
    Vec3::new(x, y, z)
}

struct Grid<F> {
    k: Tracer,
    shape: [Val<u32>; 3],
    bytes: Array<u8, 1>,
    starts: Array<u32, 1>,
    lists: Array<u32, 1>,
    spheres: Array<F, 2>,
}

impl<F: Float> Grid<F> {
    fn new(k: &Tracer, SensorProblem { cells, .. }: &SensorProblem, spheres: &Arc<Buffer<F>>) -> Self {
        Self {
            k: *k,
            shape: std::array::from_fn(|axis| k.bind(&format!("cells {axis}"), cells.shape[axis] as u32)),
            bytes: k.bind_array("cells", &cells.bytes),
            starts: k.bind_array("starts", &cells.starts),
            lists: k.bind_array("lists", &cells.lists),
            spheres: k.bind_table("sensors", spheres),
        }
    }

    /// How much of the `wanted` distance a ray can go now, and the sensor that it meets there, if any.
    fn fly(&self, from: Vec3<F>, direction: Vec3<F>, wanted: Val<F>) -> (Val<F>, Val<u32>) {
        // A point outside the grid is no nearer to any sensor than the nearest cell is, or than the grid itself.
        let coordinates = [from.x, from.y, from.z];
        let [x, y, z] = std::array::from_fn(|axis| coordinates[axis].cast::<u32>().min(self.shape[axis] - 1));
        let cell = x + self.shape[0] * (y + self.shape[1] * z);
        let byte = self.bytes.get([cell]);
        let reach = byte & (HAS_LIST - 1);
        let outside =
            |axis: usize| (coordinates[axis] - self.shape[axis].cast::<F>()).max(-coordinates[axis]);
        let reach = (0..3).fold(reach.cast::<F>() * (1.0 / PARTS), |reach, axis| reach.max(outside(axis)));

        let nearest = self.k.var((wanted.min(reach), Val::new(NO_SENSOR)));
        let [start, end] = byte
            .ge(HAS_LIST)
            .choose(|| [cell, cell + 1].map(|cell| self.starts.get([cell])), || [Val::ZERO; 2]);
        self.k.for_range(start, end, |entry| {
            let sensor = self.lists.get([entry]);
            let to_centre = row(self.spheres, sensor) - from;
            let along = to_centre.dot(direction);
            let aside = direction.mul_add(-along, to_centre);
            let radius = self.spheres.get([sensor, Val::new(3)]);
            let square = radius.square() - aside.dot(aside);
            self.k.when(square.gt(0.0), || {
                let distance = (along - square.sqrt()).max(0.0);
                // A ray from the surface that heads away is free, however that point has been rounded.
                let meets = along.gt(0.0) | to_centre.dot(to_centre).lt(0.999 * radius.square());
                nearest
                    .update(|nearest| (meets & distance.lt(nearest.0)).select((distance, sensor), nearest));
            });
        });
        nearest.get()
    }
}
