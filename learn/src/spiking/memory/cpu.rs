//! The twin of `memory.cu`. Its loops over lanes are vectorised by the compiler.

use super::simulation::{NO_PROBE, Part, Shard};
use super::{AssociativeMemory, Column, LANES, ROUNDER};
use crate::Result;
use crate::spiking::neuron::advance_on_host;
use astragal_gpu_runtime::{Device, zeroed_vec};
use astragal_kernel::{Native, Simd};
use bytemuck::{Pod, Zeroable};
use rayon::prelude::*;

/// A thread of a step takes at least so many columns, which are worth waking it for.
const LEAST_COLUMNS: usize = 2048;

/// So many cues pass each tile while it is in the cache.
const CUES_IN_CACHE: usize = 192;

/// The state of a group of neurons.
#[derive(Clone, Copy, PartialEq, Pod, Zeroable)]
#[repr(C)]
struct Neurons {
    voltages: [f32; LANES],
    waiting: [f32; LANES],
}

impl Neurons {
    /// One step. It gives 1 for each neuron that spikes, and 0 for the others.
    #[inline(always)]
    fn advance(&mut self, constants: [f32; 3], group: &super::tuning::Group, drive: f32) -> [i32; LANES] {
        let mut spiked = [0; LANES];
        for (lane, spiked) in spiked.iter_mut().enumerate() {
            let current = group.gains[lane].mul_add(drive, group.biases[lane]);
            *spiked =
                advance_on_host(constants, current, &mut self.voltages[lane], &mut self.waiting[lane]).into();
        }
        spiked
    }
}

/// The drives of a tile's items by some cues, which are given dimension by dimension.
#[inline(always)]
fn drives<const CUES: usize>(
    memory: &AssociativeMemory,
    tile: usize,
    cues: &[[f32; CUES]],
) -> [[f32; LANES]; CUES] {
    let mut sums = [[0f32; LANES]; CUES];
    for (Column(column), entries) in memory.index[tile * memory.dimensions..].iter().zip(cues) {
        for cue in 0..CUES {
            for lane in 0..LANES {
                sums[cue][lane] = column[lane].mul_add(entries[cue], sums[cue][lane]);
            }
        }
    }
    sums
}

/// Adds an item's stored vector and its spikes to a report.
#[inline(always)]
fn deposit(memory: &AssociativeMemory, item: usize, weight: i32, spikes: i64, report: &mut [i64]) {
    let factor = f64::from(weight) * memory.scale;
    for (sum, &entry) in report.iter_mut().zip(memory.stored_rows(item..item + 1)) {
        let term = factor.mul_add(entry.into(), ROUNDER).to_bits().wrapping_sub(ROUNDER.to_bits());
        *sum = sum.wrapping_add(term as i64);
    }
    report[memory.outputs()] += spikes;
}

/// Adds up reports. An empty one stands for zeros.
fn add(mut sums: Vec<i64>, more: Vec<i64>) -> Vec<i64> {
    sums.iter_mut().zip(&more).for_each(|(sum, more)| *sum += more);
    if sums.is_empty() { more } else { sums }
}

#[derive(Clone, Copy, Zeroable)]
struct Tile {
    drives: [f32; LANES],
    /// A bit for each item that is not at rest.
    restless: u32,
}

pub(super) struct CpuShard<'m> {
    memory: &'m AssociativeMemory,
    device: Device,
    part: Part,
    tiles: Vec<Tile>,
    neurons: Vec<Neurons>,
}

impl<'m> CpuShard<'m> {
    pub(super) fn new(memory: &'m AssociativeMemory, device: &Device, part: Part) -> Result<Self> {
        let neurons = zeroed_vec(part.quiet.len() * memory.tuning.groups_in_ensemble)?;
        Ok(Self { memory, device: device.clone(), tiles: zeroed_vec(part.tiles.len())?, neurons, part })
    }
}

impl Shard for CpuShard<'_> {
    fn finish(&mut self, input: &[f32], held: bool, report: &mut [i64]) -> Result<()> {
        let Self { memory, device, part, tiles, neurons } = self;
        let step = |mut report, (number, (tile, neurons)): (usize, (&mut Tile, &mut [Neurons]))| {
            Native::accelerated(
                #[inline(always)]
                || {
                    if !held {
                        [tile.drives] = drives(memory, part.tiles.start + number, input.as_chunks().0);
                    }
                    step_tile(memory, part, number, tile, neurons, &mut report);
                },
            );
            report
        };
        let all = tiles.par_iter_mut().zip(neurons.par_chunks_mut(LANES * memory.tuning.groups_in_ensemble));
        let all = all.enumerate().with_min_len(LEAST_COLUMNS.div_ceil(memory.dimensions).min(32));
        let ours = device.install(|| all.fold(Vec::new, step).reduce(Vec::new, add));
        report.iter_mut().zip(ours).for_each(|(sum, ours)| *sum += ours);
        Ok(())
    }
}

/// Advances the items of a part's tile that are not at rest, or are driven to leave it.
#[inline(always)]
fn step_tile(
    memory: &AssociativeMemory,
    part: &Part,
    number: usize,
    tile: &mut Tile,
    neurons: &mut [Neurons],
    report: &mut Vec<i64>,
) {
    let (quiet, groups) = (&part.quiet[number * LANES..][..LANES], memory.tuning.groups_in_ensemble);
    let mut pending = std::mem::take(&mut tile.restless);
    for (lane, quiet) in quiet.iter().enumerate() {
        pending |= u32::from(tile.drives[lane] > *quiet) << lane;
    }
    while pending != 0 {
        let lane = pending.trailing_zeros() as usize;
        pending &= pending - 1;
        report.resize(part.report_length, 0);
        let (item, probe) = ((part.tiles.start + number) * LANES + lane, part.probes[number * LANES + lane]);
        let (mut weight, mut spikes) = (0i32, 0);
        for (place, group) in memory.tuning.groups_of(item).iter().enumerate() {
            let (neurons, mut mask) = (&mut neurons[lane * groups + place], 0u32);
            let spiked = neurons.advance(memory.neuron.constants(), group, tile.drives[lane]);
            for (neuron, spiked) in spiked.into_iter().enumerate() {
                weight = weight.wrapping_add(spiked.wrapping_mul(group.weights[neuron]));
                mask |= (spiked as u32) << neuron;
            }
            spikes += i64::from(mask.count_ones());
            tile.restless |= u32::from(*neurons != Neurons::zeroed()) << lane;
            if probe != NO_PROBE {
                report[memory.outputs() + 1 + probe as usize * groups + place] = mask.into();
            }
        }
        if spikes > 0 {
            deposit(memory, item, weight, spikes, report);
        }
    }
}

/// The report of each cue after it has been held, with the weights as they come out of the synapse.
pub(super) fn hold(memory: &AssociativeMemory, cues: &[f32], steps: u32) -> Vec<i64> {
    // The sums of so many cues fill twelve registers.
    let hold = if Simd::best() == Simd::Avx512 { hold_in_packs::<6> } else { hold_in_packs::<3> };
    cues.par_chunks(CUES_IN_CACHE * memory.dimensions)
        .flat_map_iter(|cues| hold(memory, cues, steps))
        .collect()
}

fn hold_in_packs<const CUES: usize>(memory: &AssociativeMemory, cues: &[f32], steps: u32) -> Vec<i64> {
    let (dimensions, width, tuning) = (memory.dimensions, memory.outputs() + 1, &memory.tuning);
    let count = cues.len() / dimensions;
    let mut packs = vec![[0.0; CUES]; count.div_ceil(CUES) * dimensions];
    for (cue, entries) in cues.chunks(dimensions).enumerate() {
        packs[cue / CUES * dimensions..]
            .iter_mut()
            .zip(entries)
            .for_each(|(pack, &entry)| pack[cue % CUES] = entry);
    }
    let hold_tile = |mut reports: Vec<i64>, tile: usize| {
        let silent: [f32; LANES] = std::array::from_fn(|lane| match tile * LANES + lane {
            item if item < memory.items() => tuning.silent[tuning.number_of(item)],
            _ => f32::INFINITY,
        });
        for (first, pack) in (0..count).step_by(CUES).zip(packs.chunks(dimensions)) {
            let drives = Native::accelerated(
                #[inline(always)]
                || drives(memory, tile, pack),
            );
            for (cue, drives) in (first..count).zip(&drives) {
                if !drives.iter().zip(&silent).fold(false, |any, (drive, silent)| any | (drive > silent)) {
                    continue;
                }
                reports.resize(count * width, 0);
                for lane in (0..LANES).filter(|&lane| drives[lane] > silent[lane]) {
                    Native::accelerated(
                        #[inline(always)]
                        || {
                            hold_item(
                                memory,
                                tile * LANES + lane,
                                drives[lane],
                                steps,
                                &mut reports[cue * width..],
                            )
                        },
                    );
                }
            }
        }
        reports
    };
    // Each piece of work may make reports of its own, so there are only a few for each thread.
    let least = memory.tiles().len().div_ceil(4 * rayon::current_num_threads());
    let tiles = memory.tiles().into_par_iter().with_min_len(least);
    let mut reports = tiles.fold(Vec::new, hold_tile).reduce(Vec::new, add);
    reports.resize(count * width, 0);
    reports
}

#[inline(always)]
fn hold_item(memory: &AssociativeMemory, item: usize, drive: f32, steps: u32, report: &mut [i64]) {
    let (constants, smoothing) = (memory.neuron.constants(), memory.smoothing as f32);
    let (mut weight, mut spikes) = (0, 0);
    for group in memory.tuning.groups_of(item) {
        let (mut neurons, mut traces, mut counts) = (Neurons::zeroed(), [0f32; LANES], [0i32; LANES]);
        for _ in 0..steps {
            let spiked = neurons.advance(constants, group, drive);
            for lane in 0..LANES {
                traces[lane] = smoothing.mul_add(spiked[lane] as f32 - traces[lane], traces[lane]);
                counts[lane] = counts[lane].wrapping_add(spiked[lane]);
            }
        }
        for lane in 0..LANES {
            weight += (group.weights[lane] as f32 * traces[lane]) as i32;
            spikes += i64::from(counts[lane]);
        }
    }
    deposit(memory, item, weight, spikes, report);
}
