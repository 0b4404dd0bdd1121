//! What a walker gives at each echo: the cosine of its phase, times what relaxation has left.

use super::DiffusionProblem;
use super::phase::{Encoding, Moments, stacked};
use super::steps::{Pace, Schedule};
use crate::vector::table;
use crate::{Error, Result};
use astragal_gpu_runtime::{Buffer, Device};
use astragal_kernel::{Array, Float, Local, Tracer, Val, Var, Vec3};
use std::f64::consts::TAU;
use std::sync::Arc;

/// By starting compartment and measurement: (1 + s) / 2 and s^2 for the signal s, over that with the longer T2.
pub(super) const SIGNALS: &str = "signals";

const MOST_ECHO_STEPS: usize = 500;

pub(super) struct Tables<F: Float> {
    measurements: u32,
    /// The weights, by level and step, and by moment.
    weights: Arc<Buffer<F>>,
    /// The factors, by level and measurement, in turns.
    factors: Arc<Buffer<F>>,
    /// The wave vectors left at the echo, in turns per metre, if any gradient is unbalanced.
    remainders: Option<Arc<Buffer<f64>>>,
    relaxation: Option<Relaxation<F>>,
}

/// Where the two T2 differ.
struct Relaxation<F: Float> {
    /// For each measurement: the logarithm of its weight outside and inside, and the rank of its echo's step.
    table: Arc<Buffer<F>>,
    /// Where walkers change their compartment: the steps of level 0 after which there is an echo, and an end mark.
    echo_steps: Option<Arc<Buffer<u32>>>,
}

/// The least rate of relaxation, in 1/s.
pub(super) fn slowest_rate(problem: &DiffusionProblem) -> f64 {
    1.0 / problem.compartments[0].t2.max(problem.compartments[1].t2)
}

impl<F: Float> Tables<F> {
    pub(super) fn new(
        problem: &DiffusionProblem,
        schedule: &Schedule,
        encodings: Vec<Encoding>,
    ) -> Result<Self> {
        let remainders =
            Vec::from_iter(encodings[0].remainders.iter().map(|vector| vector.map(|part| part / TAU)));
        let [weights, factors] = stacked(&encodings);
        drop(encodings);
        Ok(Self {
            measurements: remainders.len() as u32,
            weights: Arc::new(Buffer::from_array(&Device::cpu(), &weights)?),
            factors: Arc::new(Buffer::from_array(
                &Device::cpu(),
                &(factors * (problem.substrate.0.frame.unit / TAU)),
            )?),
            remainders: remainders
                .iter()
                .any(|&vector| vector != [0.0; 3])
                .then(|| table(&remainders))
                .transpose()?,
            relaxation: (problem.compartments[0].t2 != problem.compartments[1].t2)
                .then(|| Relaxation::new(problem, schedule.base))
                .transpose()?,
        })
    }
}

impl<F: Float> Relaxation<F> {
    fn new(problem: &DiffusionProblem, steps: u32) -> Result<Self> {
        let (times, duration) = (
            problem.protocol.measurements.iter().map(|measurement| measurement.echo_time),
            problem.protocol.duration(),
        );
        let step_of = |time: f64| (time / duration * f64::from(steps)).round().max(1.0) as u32;
        let mut steps = Vec::from_iter(times.clone().map(step_of).chain([u32::MAX]));
        steps.sort_unstable();
        steps.dedup();
        let is_permeable = problem.permeability > 0.0;
        if is_permeable && steps.len() > MOST_ECHO_STEPS + 1 {
            return Err(Error::Invalid(format!(
                "with permeable walls and two T2 there may be up to {MOST_ECHO_STEPS} echo times"
            )));
        }
        let [outside, inside] = problem.compartments.map(|liquid| slowest_rate(problem) - 1.0 / liquid.t2);
        let rows = times.map(|time| {
            [time * outside, time * inside, steps.partition_point(|&step| step < step_of(time)) as f64]
        });
        let echo_steps =
            is_permeable.then(|| Buffer::from_slice(&Device::cpu(), &steps).map(Arc::new)).transpose()?;
        Ok(Self { table: table(&Vec::from_iter(rows))?, echo_steps })
    }
}

/// The share of its steps that a walker has ended inside, up to each echo.
struct Residence<F> {
    echo_steps: Array<u32, 1>,
    next: Var<Val<u32>>,
    steps_inside: Var<Val<u32>>,
    shares: Local<F>,
}

pub(super) struct Echo<'a, F: Float> {
    k: &'a Tracer,
    tables: &'a Tables<F>,
    pace: &'a Pace<'a>,
    moments: Moments<F>,
    residence: Option<Residence<F>>,
}

impl<'a, F: Float> Echo<'a, F> {
    pub(super) fn new(k: &'a Tracer, tables: &'a Tables<F>, pace: &'a Pace<'a>) -> Self {
        let echo_steps = tables.relaxation.as_ref().and_then(|relaxation| relaxation.echo_steps.as_ref());
        let residence = echo_steps.map(|steps| Residence {
            echo_steps: k.bind_array("echo steps", steps),
            next: k.var(0u32),
            steps_inside: k.var(0u32),
            shares: k.local(steps.len()),
        });
        Self { k, tables, pace, moments: Moments::new(k, tables.weights.shape()[1]), residence }
    }

    pub(super) fn add_step(&self, step: Val<u32>, displacement: Vec3<F>, is_inside: Val<bool>) {
        let weights = self.k.bind_table("step weights", &self.tables.weights);
        self.moments.add(weights, self.pace.first_row + step, displacement);
        if let Some(Residence { echo_steps, next, steps_inside, shares }) = self.residence {
            steps_inside.update(|steps| steps + is_inside.cast::<u32>());
            self.k.when((echo_steps.get([next.get()]) << self.pace.level).eq(step + 1), || {
                shares.set(next.get(), steps_inside.get().cast::<F>() / (step + 1).cast::<F>());
                next.update(|next| next + 1);
            });
        }
    }

    /// `start` is in metres.
    pub(super) fn score(&self, start: Vec3<f64>, started_inside: Val<bool>) {
        let (k, tables) = (self.k, self.tables);
        let factors = k.bind_table("phase factors", &tables.factors);
        let count = k.bind("measurements", tables.measurements);
        let signals = k.weights(SIGNALS, 4 * count);
        // Neighbours start at different measurements, so that they do not wait for one bin.
        let first = k.item().cast::<u32>() % count;
        k.for_range(first, first + count, |turn: Val<u32>| {
            let measurement = turn.ge(count).select(turn - count, turn);
            let phase = k.var(tables.remainders.as_ref().map_or(Val::ZERO, |remainders| {
                let remainders = k.bind_table("remainders", remainders);
                let turns =
                    start.dot(Vec3::from_fn(|axis| remainders.get([measurement, Val::new(axis as u32)])));
                (turns - turns.floor()).cast::<F>()
            }));
            self.moments.add_to(phase, factors, self.pace.level * count + measurement);
            let weight = tables.relaxation.as_ref().map_or(Val::from(1.0), |relaxation| {
                let table = k.bind_table("relaxation", &relaxation.table);
                let [outside, inside, echo] =
                    [0, 1, 2].map(|column| table.get([measurement, Val::new(column)]));
                let share = self
                    .residence
                    .as_ref()
                    .map_or(started_inside.cast::<F>(), |residence| residence.shares.get(echo.cast::<u32>()));
                share.mul_add(inside, (1.0 - share) * outside).exp()
            });
            let signal = (weight * phase.get().sin_cos_turns().1).clamp(-1.0, 1.0);
            let bin = 2 * started_inside.cast::<u32>() * count + measurement;
            signals.add(bin, signal.mul_add(0.5, 0.5));
            signals.add(bin + count, signal.square());
        });
    }
}
