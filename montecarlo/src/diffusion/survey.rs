//! A short walk on the CPU that measures the pores in which walkers start, whatever their shape.

use super::steps::Schedule;
use super::{Compartment, DiffusionProblem, Protocol, Pulses, Start, walk};
use crate::Result;
use crate::vector::{Point, cross, dot, norm, times};
use astragal_gpu_runtime::{Device, Job, Precision, Seed};
use astragal_kernel::Kernel;
use ndarray::{Array2, Axis};
use std::array::from_fn;

const WALKERS: u64 = 256;
const STEPS: u32 = 128;

/// A survey whose steps meet more walls than this on average is taken again, with shorter steps.
const MOST_HITS: f64 = 8.0;

/// What the walkers that start in one compartment have found.
#[derive(Debug)]
pub(super) struct PoreStatistics {
    pub is_inside: bool,
    /// The compartment's share of all walkers.
    pub share: f64,
    /// Half their mean square displacement along the direction in which it is least, in m². In a closed pore this is the
    /// variance of the position.
    pub variance: f64,
    /// The area of the walls over the volume, in 1/m.
    pub surface_density: f64,
}

/// What one walker has found.
struct PilotWalk {
    started_inside: bool,
    displacement: Point,
    hits: f64,
}

/// The pore statistics of each compartment that enough walkers start in to tell.
pub(super) fn survey(problem: &DiffusionProblem) -> Result<Vec<PoreStatistics>> {
    let start = match &problem.start {
        Start::Points(points) if points.nrows() as u64 > WALKERS => {
            let row = |walker| (walker * points.nrows() as u64 / WALKERS) as usize;
            Start::Points(points.select(Axis(0), &Vec::from_iter((0..WALKERS).map(row))))
        }
        start => start.clone(),
    };
    let mut pilot = pilot(problem, start, STEPS)?;
    let walks = loop {
        let walks = follow(&pilot)?;
        let hits = walks.iter().map(|it| it.hits).sum::<f64>() / (WALKERS * u64::from(STEPS)) as f64;
        // A step of this shorter walk meets about two walls.
        let shorter = pilot.protocol.duration() * 4.0 / (hits * hits);
        if hits <= MOST_HITS || shorter < 1e-9 {
            break walks;
        }
        pilot.protocol = wait(shorter)?;
    };
    let statistics = |is_inside: bool| {
        let walks = Vec::from_iter(walks.iter().filter(|it| it.started_inside == is_inside));
        let count = walks.len() as f64;
        let mean = |term: &dyn Fn(&PilotWalk) -> f64| walks.iter().map(|it| term(it)).sum::<f64>() / count;
        let moment = |one: usize, other: usize| mean(&|it| it.displacement[one] * it.displacement[other]);
        let path = f64::from(STEPS) * pilot.strides(STEPS)[usize::from(is_inside)];
        (walks.len() >= 8).then(|| PoreStatistics {
            is_inside,
            share: count / WALKERS as f64,
            variance: least_eigenvalue(from_fn(|one| from_fn(|other| moment(one, other)))) / 2.0,
            // By Cauchy's formula, the mean path between two walls is 4 V / S.
            surface_density: 4.0 * mean(&|it| it.hits) / path,
        })
    };
    Ok([false, true].into_iter().filter_map(statistics).collect())
}

/// What a ray has found.
pub(super) struct Probe {
    /// Whether the probe started inside the walls.
    pub is_inside: bool,
    /// The distance to the first wall, in m. It is at most the box's diagonal.
    pub distance: f64,
}

/// Follows rays, each a point and a unit vector, in a box that has all its faces.
pub(super) fn probe(problem: &DiffusionProblem, rays: &[[Point; 2]]) -> Result<Vec<Probe>> {
    let points = Start::Points(Vec::from_iter(rays.iter().map(|ray| ray[0])).into());
    let pilot = DiffusionProblem { permeability: 0.0, ..pilot(problem, points, 1)? };
    let reach = norm(problem.substrate.domain().size());
    let ways = Vec::from_iter(rays.iter().map(|ray| times(ray[1], reach)));
    let rows =
        run_walks(walk::trace_probes(&pilot, &Schedule::new(&pilot, 1)?.0, &ways)?, rays.len() as u64)?;
    Ok(rows.outer_iter().map(|row| Probe { is_inside: row[0] == 1.0, distance: row[1] * reach }).collect())
}

fn wait(time: f64) -> Result<Protocol> {
    Protocol::pulsed(&[Pulses::new([0.0; 3], 0.0, time)])
}

/// The problem without its gradients, its relaxation and its lists.
fn pilot(problem: &DiffusionProblem, start: Start, steps: u32) -> Result<DiffusionProblem> {
    Ok(DiffusionProblem {
        substrate: problem.substrate.clone(),
        compartments: problem.compartments.map(|liquid| Compartment::new(liquid.diffusivity)),
        permeability: problem.permeability,
        start,
        protocol: wait(problem.protocol.duration())?,
        steps: Some(steps),
        positions: false,
        trajectories: 0,
        precision: Some(Precision::F64),
        findings: Default::default(),
    })
}

fn follow(pilot: &DiffusionProblem) -> Result<Vec<PilotWalk>> {
    let (schedule, encodings) = Schedule::new(pilot, WALKERS)?;
    let rows = run_walks(walk::trace::<f64>(pilot, &schedule, encodings, true)?, WALKERS)?;
    let walks = rows.outer_iter().map(|row| PilotWalk {
        displacement: from_fn(|axis| row[axis]),
        started_inside: row[3] == 1.0,
        hits: row[4],
    });
    Ok(walks.collect())
}

fn run_walks(kernel: Kernel, walkers: u64) -> Result<Array2<f64>> {
    // The seed is fixed, so that a problem has the same steps under every seed.
    let run = |count| kernel.job(Seed::new(0), 0..count).step_limit(u32::MAX).solve(&Device::cpu());
    // Where there is no room to start, one walker finds that out far sooner than all would.
    run(1)?;
    Ok(run(walkers)?.records::<f64>(walk::WALKS)?.fields)
}

/// The least eigenvalue of a positive definite matrix, to 7 %: the determinant over the greatest eigenvalue of the adjugate. The trace of the
/// adjugate's 16th power gives that eigenvalue.
fn least_eigenvalue(rows: [Point; 3]) -> f64 {
    let trace = |matrix: [Point; 3]| matrix[0][0] + matrix[1][1] + matrix[2][2];
    let adjugate: [Point; 3] = from_fn(|row| cross(rows[(row + 1) % 3], rows[(row + 2) % 3]));
    let scale = trace(adjugate);
    let power = (0..4).fold(adjugate.map(|row| row.map(|entry| entry / scale)), |matrix, _| {
        matrix.map(|row| matrix.map(|column| dot(row, column)))
    });
    (dot(rows[0], adjugate[0]) / (scale * libm::pow(trace(power), 1.0 / 16.0))).max(1e-24)
}
