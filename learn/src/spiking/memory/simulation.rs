//! A memory that is stepped from the caller's loop, on one device or several.

use super::cpu::CpuShard;
use super::gpu::GpuShard;
use super::{AssociativeMemory, LANES};
use crate::Result;
use crate::error::require;
use crate::spiking::neuron::smooth;
use crate::spiking::{Spike, Spikes, check_entries};
use astragal_gpu_runtime::{Device, Digest, Hasher};
use bytemuck::cast_slice;
use ndarray::ArrayView2;
use std::fmt;
use std::ops::Range;

const MOST_PROBES: usize = 1024;

/// The probe number of an item that has no probe.
pub(super) const NO_PROBE: u32 = u32::MAX;

/// What has been recorded of one item.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Probe {
    /// The item's row among the index vectors.
    pub item: usize,
    /// The item's decoded value after each step, through the memory's synapse.
    pub decoded: Vec<f32>,
    /// The spikes of the item's neurons.
    pub spikes: Spikes,
}

/// Some items on one device, with the state of their neurons.
pub(super) trait Shard: Send + Sync {
    /// Starts a step on a device that works in the background. `held` says that the input is that of the last step.
    fn begin(&mut self, _input: &[f32], _held: bool) -> Result<()> {
        Ok(())
    }

    /// Ends the step, and adds to its report.
    fn finish(&mut self, input: &[f32], held: bool, report: &mut [i64]) -> Result<()>;
}

/// The tiles that hold a shard's items. The lists have an entry for each lane of these tiles.
pub(super) struct Part {
    pub tiles: Range<usize>,
    /// The drive up to which an item at rest stays so. It is infinite for those outside the shard.
    pub quiet: Vec<f32>,
    pub probes: Vec<u32>,
    pub report_length: usize,
}

impl Part {
    fn new(memory: &AssociativeMemory, items: Range<usize>, probed: &[usize], report_length: usize) -> Self {
        let tiles = items.start / LANES..items.end.div_ceil(LANES);
        let (lanes, tuning) = (tiles.start * LANES..tiles.end * LANES, &memory.tuning);
        let quiet =
            |item| if items.contains(&item) { tuning.quiet[tuning.number_of(item)] } else { f32::INFINITY };
        let mut probes = vec![NO_PROBE; lanes.len()];
        for (number, item) in (0..).zip(probed).filter(|(_, item)| items.contains(item)) {
            probes[item - lanes.start] = number;
        }
        Self { tiles, quiet: lanes.map(quiet).collect(), probes, report_length }
    }
}

/// An [`AssociativeMemory`] in time, from [`start`](AssociativeMemory::start).
pub struct Simulation<'m> {
    memory: &'m AssociativeMemory,
    shards: Vec<Box<dyn Shard + 'm>>,
    /// The input of the last step.
    input: Vec<f32>,
    report: Vec<i64>,
    /// The state of the synapses: the output's, and then the probes'.
    filtered: Vec<f64>,
    output: Vec<f32>,
    probes: Vec<Probe>,
    steps: u64,
    spikes: u64,
    outputs_so_far: Hasher,
}

impl AssociativeMemory {
    /// A simulation with all neurons at rest, which records the items in `probes`: up to 1,024 different ones.
    pub fn start(&self, device: &Device, probes: &[usize]) -> Result<Simulation<'_>> {
        self.start_divided(&[(device, self.items())], probes)
    }

    /// [Starts](Self::start) a simulation on several devices. Each takes its share of the items, in turn. No bit changes.
    pub fn start_divided(&self, shares: &[(&Device, usize)], probes: &[usize]) -> Result<Simulation<'_>> {
        let (items, shared) = (self.items(), shares.iter().map(|share| share.1 as u128).sum::<u128>());
        require!(
            shared == items as u128,
            "the memory has {items} items, and the devices' shares add up to {shared}"
        );
        require!(
            probes.len() <= MOST_PROBES,
            "at most {MOST_PROBES} items can be probed, not {}",
            probes.len()
        );
        for (number, item) in probes.iter().enumerate() {
            require!(*item < items, "item {item} cannot be probed: the memory has {items}, counted from 0");
            require!(!probes[..number].contains(item), "item {item} is probed twice");
        }
        let report_length = self.outputs() + 1 + probes.len() * self.tuning.groups_in_ensemble;
        let (mut shards, mut first) = (Vec::<Box<dyn Shard + '_>>::new(), 0);
        for &(device, count) in shares.iter().filter(|share| share.1 > 0) {
            let part = Part::new(self, first..first + count, probes, report_length);
            first += count;
            match device.is_gpu() {
                true => shards.push(Box::new(GpuShard::new(self, device, &part)?)),
                // In front, so that it works while the GPUs do.
                false => shards.insert(0, Box::new(CpuShard::new(self, device, part)?)),
            }
        }
        let (neurons, time_step) = (self.tuning.decoders.ncols(), self.neuron.time_step);
        let spikes = Spikes { neurons, steps: 0, time_step, events: Vec::new() };
        Ok(Simulation {
            memory: self,
            shards,
            input: Vec::new(),
            report: vec![0; report_length],
            filtered: vec![0.0; self.outputs() + probes.len()],
            output: vec![0.0; self.outputs()],
            probes: probes
                .iter()
                .map(|&item| Probe { item, decoded: Vec::new(), spikes: spikes.clone() })
                .collect(),
            steps: 0,
            spikes: 0,
            outputs_so_far: Hasher::new(),
        })
    }
}

impl Simulation<'_> {
    /// Advances by one time step, and gives the output. An input that is refused changes nothing.
    pub fn step(&mut self, input: &[f32]) -> Result<&[f32]> {
        let (memory, outputs) = (self.memory, self.output.len());
        let (ours, theirs) = (memory.dimensions, input.len());
        require!(ours == theirs, "the index vectors have {ours} dimensions, and the input {theirs}");
        check_entries("the input", ArrayView2::from_shape((1, ours), input).expect("the length fits"))?;
        let held = self.input == input;
        self.shards.iter_mut().try_for_each(|shard| shard.begin(input, held))?;
        input.clone_into(&mut self.input);
        self.report.fill(0);
        self.shards.iter_mut().try_for_each(|shard| shard.finish(input, held, &mut self.report))?;

        for ((entry, value), &sum) in self.output.iter_mut().zip(&mut self.filtered).zip(&self.report) {
            *value = smooth(*value, memory.output(sum), memory.smoothing);
            *entry = *value as f32;
        }
        self.outputs_so_far.bytes(cast_slice(&self.output));
        self.spikes += self.report[outputs] as u64;
        self.record_probes();
        self.steps += 1;
        Ok(&self.output)
    }

    fn record_probes(&mut self) {
        let (memory, outputs, step) = (self.memory, self.output.len(), self.steps);
        let masks = self.report[outputs + 1..].chunks(memory.tuning.groups_in_ensemble);
        for ((probe, value), masks) in self.probes.iter_mut().zip(&mut self.filtered[outputs..]).zip(masks) {
            let mut weight = 0;
            for (number, (group, mask)) in memory.tuning.groups_of(probe.item).iter().zip(masks).enumerate() {
                for lane in (0..LANES).filter(|lane| mask >> lane & 1 == 1) {
                    weight += i64::from(group.weights[lane]);
                    probe.spikes.events.push(Spike { step, neuron: (number * LANES + lane) as u32 });
                }
            }
            *value = smooth(*value, memory.decoded(weight), memory.smoothing);
            probe.decoded.push(*value as f32);
            probe.spikes.steps += 1;
        }
    }

    /// The output after the last step.
    pub fn output(&self) -> &[f32] {
        &self.output
    }

    /// The records of the probed items, in the order in which they were named.
    pub fn probes(&self) -> &[Probe] {
        &self.probes
    }

    /// The steps so far.
    pub fn steps(&self) -> u64 {
        self.steps
    }

    /// The spikes of all items so far.
    pub fn spikes(&self) -> u64 {
        self.spikes
    }

    /// A hash of every bit of every output so far, of the number of spikes, and of the probes' records.
    pub fn digest(&self) -> Digest {
        let mut hasher = self.outputs_so_far.clone();
        for probe in &self.probes {
            hasher.integer(probe.item as u64).bytes(cast_slice(&probe.decoded)).digest(probe.spikes.digest());
        }
        hasher.integer(self.spikes).finish()
    }
}

impl fmt::Debug for Simulation<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Simulation")
            .field("memory", self.memory)
            .field("steps", &self.steps)
            .finish_non_exhaustive()
    }
}
