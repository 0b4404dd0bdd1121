//! Spike trains, and what can be read from them.

use super::neuron::{smooth, smoothing};
use crate::Result;
use crate::error::require;
use astragal_gpu_runtime::{Device, Digest, Hasher, Job, zeroed_vec};
use astragal_kernel::{KernelJob, Tracer, Val};
use ndarray::{Array2, AsArray, Ix2};

/// The most steps of one call, and the most neurons of a group.
const MOST_STEPS: u32 = 100_000_000;
const MOST_NEURONS: usize = 1 << 28;

/// One spike.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub struct Spike {
    /// The step in which the spike fell, from 0.
    pub step: u64,
    /// The neuron within its group, from 0.
    pub neuron: u32,
}

/// The spikes of a group of neurons over some steps.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Spikes {
    /// The size of the group.
    pub neurons: usize,
    /// The steps that were simulated.
    pub steps: u64,
    /// The length of a step, in seconds.
    pub time_step: f64,
    /// The spikes, in order of step and then of neuron.
    pub events: Vec<Spike>,
}

impl Spikes {
    /// Each neuron's mean rate, in hertz.
    pub fn rates(&self) -> Vec<f64> {
        let mut counts = vec![0u64; self.neurons];
        self.events.iter().for_each(|spike| counts[spike.neuron as usize] += 1);
        let seconds = self.steps.max(1) as f64 * self.time_step;
        counts.into_iter().map(|count| count as f64 / seconds).collect()
    }

    /// The sum of the spike trains weighted by `decoders`, which has a row for each neuron, through a first-order synapse
    /// of this time constant in seconds. The result has a row for each step, and can be another ensemble's input.
    pub fn decode<'a>(&self, decoders: impl AsArray<'a, f32, Ix2>, synapse: f64) -> Result<Array2<f32>> {
        let (decoders, smoothing) = (decoders.into(), smoothing(synapse, self.time_step)?);
        let (rows, columns) = decoders.dim();
        require!(rows == self.neurons, "there are {} neurons, and decoders for {rows}", self.neurons);
        super::check_dimensions("the decoders", columns)?;
        super::check_entries("the decoders", decoders)?;
        let mut decoded = zeroed_vec((self.steps as usize).saturating_mul(columns))?;
        let (mut events, mut values) = (self.events.iter().peekable(), vec![0.0; columns]);
        for (step, row) in (0..).zip(decoded.chunks_exact_mut(columns)) {
            let mut sums = vec![0.0; columns];
            while let Some(spike) = events.next_if(|spike| spike.step == step) {
                let weights = decoders.row(spike.neuron as usize);
                sums.iter_mut().zip(weights).for_each(|(sum, &weight)| *sum += f64::from(weight));
            }
            for ((entry, value), sum) in row.iter_mut().zip(&mut values).zip(sums) {
                *value = smooth(*value, sum / self.time_step, smoothing);
                *entry = *value as f32;
            }
        }
        Ok(Array2::from_shape_vec((self.steps as usize, columns), decoded).expect("the length fits"))
    }

    /// A hash of every bit of this result.
    pub fn digest(&self) -> Digest {
        let mut hasher = Hasher::new();
        for spike in &self.events {
            hasher.integer(spike.step).integer(spike.neuron.into());
        }
        hasher.integer(self.neurons as u64).integer(self.steps).float(self.time_step).finish()
    }
}

pub(super) fn check_neurons(neurons: usize) -> Result<()> {
    require!((1..=MOST_NEURONS).contains(&neurons), "a group must have 1 to 2^28 neurons, not {neurons}");
    Ok(())
}

/// Traces the history of one neuron. `spikes_in` gets the row of the step in a table whose last row is held.
pub(super) fn trace_train(k: &Tracer, spikes_in: impl Fn(Val<u32>) -> Val<bool>) {
    let (steps, last_row) = (k.param::<u32>("steps"), k.param::<u32>("last_row"));
    let (spikes, step) = (k.records::<u32>("spikes", 1), k.var(0u32));
    k.history(|| {
        k.when(spikes_in(step.get().min(last_row)), || spikes.push(&[step.get()]));
        step.update(|step| step + 1);
        k.when(step.get().ge(steps), || k.finish());
    });
}

/// Runs a kernel of [`trace_train`], with the neurons as its items and a table of so many rows.
pub(super) fn run_trains(
    job: KernelJob<'_>,
    device: &Device,
    [rows, neurons]: [usize; 2],
    steps: u32,
    time_step: f64,
) -> Result<Spikes> {
    require!((1..=MOST_STEPS).contains(&steps), "the steps must be 1 to {MOST_STEPS}, not {steps}");
    let job = job.param("steps", steps).param("last_row", (rows.min(steps as usize) - 1) as u32);
    let records = job.step_limit(MOST_STEPS + 1).solve(device)?.records::<u32>("spikes")?;
    let spike = |(&neuron, &step): (&u64, &u32)| Spike { step: step.into(), neuron: neuron as u32 };
    let mut events: Vec<_> = records.items.iter().zip(&records.fields).map(spike).collect();
    events.sort_unstable();
    Ok(Spikes { neurons, steps: steps.into(), time_step, events })
}
