//! Many cues, each held from rest, as a job of one round whose items are the cues.
//!
//! A held cue gives each neuron a steady current. So the drives of all cues are one matrix product, only the items that can
//! spike are simulated, and the synapse acts on each neuron's spikes before the stored vector is read once.

use super::gpu::GpuItems;
use super::{AssociativeMemory, cpu, row_major};
use crate::error::require;
use crate::{Error, Result};
use astragal_blas::{Matrix, Metric, NeighborSearch};
use astragal_gpu_runtime::{Device, Digest, Hasher, Job, JobShape, Worker, reserve};
use bytemuck::cast_slice;
use ndarray::{Array2, ArrayView2, AsArray, Axis, Ix2};
use std::ops::Range;
use std::sync::Arc;

/// The solver's revision, which rises with each change to the bits of a result.
const REVISION: u64 = 1;

const MOST_STEPS: u32 = 100_000;

/// Cues go in batches of about so many entries, with their outputs.
const BATCH_ENTRIES: usize = 1 << 23;

/// A cue counts as at least so many entries, which keeps the grid of a launch within its limit.
const LEAST_ENTRIES: usize = 256;

/// What a memory makes of some cues: a row or an entry for each. A cancelled job has those of the first cues.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct RecallResult {
    /// The output after the last step.
    pub outputs: Array2<f32>,
    /// The item whose stored vector has the least angle to the output, and the lowest of equals. `None` if the output is 0.
    pub nearest: Vec<Option<usize>>,
    /// The cosine of that angle, or 0.
    pub similarities: Vec<f32>,
    /// The spikes of all items.
    pub spikes: Vec<u64>,
}

impl RecallResult {
    /// A hash of every bit of this result.
    pub fn digest(&self) -> Digest {
        let mut hasher = Hasher::new();
        for (output, item) in self.outputs.rows().into_iter().zip(&self.nearest) {
            hasher.bytes(cast_slice(&output.to_vec())).integer(item.map_or(u64::MAX, |item| item as u64));
        }
        hasher.bytes(cast_slice(&self.similarities)).bytes(cast_slice(&self.spikes)).finish()
    }
}

impl AssociativeMemory {
    /// Holds each row of `cues` for 1 to 100,000 steps, from rest.
    ///
    /// The spikes are those of a [`Simulation`](super::Simulation), and the outputs agree with its last one to rounding.
    pub fn recall<'a>(
        &self,
        device: &Device,
        cues: impl AsArray<'a, f32, Ix2>,
        steps: u32,
    ) -> Result<RecallResult> {
        self.recall_job(cues.into(), steps)?.solve(device)
    }

    /// [`recall`](Self::recall) as a job, for a [`Run`](astragal_gpu_runtime::Run) with progress, cancelling and saved state.
    pub fn recall_job<'m>(
        &'m self,
        cues: ArrayView2<'_, f32>,
        steps: u32,
    ) -> Result<impl Job<Output = RecallResult, Error = Error> + use<'m>> {
        let (ours, theirs) = (self.dimensions, cues.ncols());
        require!(ours == theirs, "the index vectors have {ours} dimensions, and the cues {theirs}");
        require!(
            (1..=MOST_STEPS).contains(&steps),
            "a cue must be held for 1 to {MOST_STEPS} steps, not {steps}"
        );
        Ok(RecallJob { memory: self, cues: row_major("the cues", cues)?, steps })
    }
}

/// The stored vectors that have a direction, ready for a search by angle.
pub(super) struct Lookup {
    items: Vec<usize>,
    search: NeighborSearch<f32>,
}

/// The numbers of the rows that are not 0, and those rows on a device.
fn directed_rows(device: &Device, rows: ArrayView2<'_, f32>) -> Result<(Vec<usize>, Matrix<f32>)> {
    let has_direction = |&row: &usize| rows.row(row).iter().any(|&entry| entry != 0.0);
    let numbers: Vec<_> = (0..rows.nrows()).filter(has_direction).collect();
    let matrix = match numbers.len() == rows.nrows() {
        true => Matrix::from_array(device, rows)?,
        false => Matrix::from_array(device, &rows.select(Axis(0), &numbers))?,
    };
    Ok((numbers, matrix))
}

impl Lookup {
    fn new(memory: &AssociativeMemory, device: &Device) -> Result<Self> {
        // The CPU's copy must not hold on to the thread pool of its first caller.
        let home = if device.is_gpu() { device.clone() } else { Device::cpu() };
        let (items, stored) = directed_rows(&home, memory.stored.view())?;
        Ok(Self { items, search: NeighborSearch::new(&stored, Metric::Cosine)? })
    }

    fn complete(&self, outputs: ArrayView2<'_, f32>, answers: &mut [Answer]) -> Result<()> {
        if outputs.iter().all(|&entry| entry == 0.0) {
            return Ok(());
        }
        let (cues, outputs) = directed_rows(self.search.device(), outputs)?;
        let found = self.search.nearest(&outputs, 1)?;
        for ((cue, &row), distance) in cues.into_iter().zip(&found.indices).zip(&found.distances) {
            (answers[cue].0, answers[cue].1) = (Some(self.items[row as usize]), 1.0 - distance);
        }
        Ok(())
    }
}

/// A cue's nearest item, similarity and spikes.
type Answer = (Option<usize>, f32, u64);

/// The outputs of some cues, row by row, and their answers.
type Answered = (Vec<f32>, Vec<Answer>);

fn append(earlier: &mut Answered, mut later: Answered) {
    if earlier.1.is_empty() {
        std::mem::swap(earlier, &mut later);
    }
    earlier.0.extend(later.0);
    earlier.1.extend(later.1);
}

struct RecallJob<'m> {
    memory: &'m AssociativeMemory,
    /// The cues, in row-major order.
    cues: Array2<f32>,
    steps: u32,
}

impl RecallJob<'_> {
    fn cues(&self, rows: Range<usize>) -> &[f32] {
        let dimensions = self.memory.dimensions;
        &self.cues.as_slice().expect("it is row-major")[rows.start * dimensions..rows.end * dimensions]
    }
}

impl Job for RecallJob<'_> {
    type State = Answered;
    type Partial = Answered;
    type Output = RecallResult;
    type Error = Error;

    fn name(&self) -> &str {
        "spiking recall"
    }

    fn revision(&self) -> u64 {
        REVISION
    }

    fn fingerprint(&self) -> Result<Digest> {
        let cues = self.cues(0..self.cues.nrows());
        Ok(self.memory.hasher().integer(self.steps.into()).bytes(cast_slice(cues)).finish())
    }

    fn shape(&self) -> JobShape {
        JobShape::OneRound { grain: 1 }
    }

    fn start(&self) -> Answered {
        Answered::default()
    }

    fn round(&self, state: &Answered) -> Option<Range<u64>> {
        Some(state.1.len() as u64..self.cues.nrows() as u64).filter(|left| left.start != left.end)
    }

    fn worker(&self, device: &Device) -> Result<Box<dyn Worker<Self> + '_>> {
        let memory = self.memory;
        let on_gpu = device.is_gpu().then(|| GpuItems::of(memory, device, memory.tiles())).transpose()?;
        let lookup = device.install(|| memory.lookups.get(device, || Lookup::new(memory, device)))?;
        Ok(Box::new(RecallWorker {
            job: self,
            device: device.clone(),
            on_gpu,
            lookup,
            answered: self.start(),
        }))
    }

    fn merge(&self, earlier: &mut Answered, later: Answered) {
        append(earlier, later);
    }

    fn step(&self, state: &mut Answered, result: Answered) {
        append(state, result);
    }

    fn output(&self, mut state: Answered, unfinished: Answered) -> Result<RecallResult> {
        append(&mut state, unfinished);
        let outputs = Array2::from_shape_vec((state.1.len(), self.memory.outputs()), state.0);
        let outputs =
            outputs.map_err(|error| Error::Invalid(format!("the saved outputs do not fit: {error}")))?;
        let (nearest, similarities, spikes) = state.1.into_iter().collect();
        Ok(RecallResult { outputs, nearest, similarities, spikes })
    }
}

struct RecallWorker<'j> {
    job: &'j RecallJob<'j>,
    device: Device,
    on_gpu: Option<Arc<GpuItems>>,
    lookup: Arc<Lookup>,
    answered: Answered,
}

impl RecallWorker<'_> {
    fn answer(&mut self, rows: Range<usize>) -> Result<()> {
        let RecallJob { memory, steps, .. } = *self.job;
        let (shape, cues) = ((rows.len(), memory.outputs()), self.job.cues(rows));
        let reports = match &self.on_gpu {
            Some(items) => items.hold(&self.device, memory, cues, steps)?,
            None => cpu::hold(memory, cues, steps),
        };
        let (outputs, answers) = &mut self.answered;
        let (first_entry, first_answer) = (outputs.len(), answers.len());
        reserve(outputs, shape.0 * shape.1)?;
        for report in reports.chunks(shape.1 + 1) {
            outputs.extend(report[..shape.1].iter().map(|&sum| memory.output(sum) as f32));
            answers.push((None, 0.0, report[shape.1] as u64));
        }
        let outputs = ArrayView2::from_shape(shape, &outputs[first_entry..]).expect("the length fits");
        self.lookup.complete(outputs, &mut answers[first_answer..])
    }
}

impl<'m> Worker<RecallJob<'m>> for RecallWorker<'_> {
    fn least_batch(&self) -> u64 {
        // The search for the nearest stored vectors gives each thread of a CPU 128 outputs.
        if self.device.is_gpu() { 1024 } else { 128 * self.device.threads() as u64 }
    }

    fn run(&mut self, _: &Answered, items: Range<u64>) -> Result<()> {
        let (memory, end) = (self.job.memory, items.end as usize);
        let batch = BATCH_ENTRIES / (memory.dimensions + memory.outputs()).max(LEAST_ENTRIES);
        let mut firsts = (items.start as usize..end).step_by(batch);
        self.device
            .clone()
            .install(|| firsts.try_for_each(|first| self.answer(first..end.min(first + batch))))
    }

    fn collect(&mut self) -> Result<Answered> {
        Ok(std::mem::take(&mut self.answered))
    }
}
