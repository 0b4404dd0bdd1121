//! The launches of `memory.cu`.

use super::simulation::{NO_PROBE, Part, Shard};
use super::{AssociativeMemory, LANES, ROUNDER};
use crate::Result;
use crate::spiking::neuron::{State, advance};
use astragal_gpu_runtime::{Arg, Buffer, Device, Function, LaunchConfig, Module, PinnedBuffer, zeroed_vec};
use astragal_kernel::{Traced, Val};
use bytemuck::{Pod, Zeroable, bytes_of, cast_slice};
use rayon::prelude::*;
use std::ops::Range;
use std::sync::Arc;

/// The 16-byte loads that a thread of a step issues before it uses the first.
const IN_FLIGHT: usize = 8;

/// The threads of a step's block, and the blocks that a multiprocessor must have registers for.
const STEP_THREADS: usize = 128;
const STEP_BLOCKS: usize = 8;

/// An input of up to so many quads fits among the 4,096 bytes of a kernel's arguments.
const ARGUMENT_QUADS: usize = 192;

/// A warp holds a pack of so many cues against so many tiles.
const PACK: usize = 16;
const HOLD_TILES: usize = 4;
const HOLD_THREADS: usize = 256;

fn source() -> String {
    let step = astragal_kernel::Function::trace(
        "advance",
        |_, (constants, current, state): ([Val<f32>; 3], Val<f32>, State<Traced>)| {
            advance(constants, current, state)
        },
    );
    let constants = [
        ("IN_FLIGHT", IN_FLIGHT),
        ("STEP_THREADS", STEP_THREADS),
        ("STEP_BLOCKS", STEP_BLOCKS),
        ("ARGUMENT_QUADS", ARGUMENT_QUADS),
        ("PACK", PACK),
        ("HOLD_TILES", HOLD_TILES),
        ("HOLD_THREADS", HOLD_THREADS),
        ("NO_PROBE", NO_PROBE as usize),
    ];
    let constants =
        constants.map(|(name, value)| format!("constexpr unsigned {name} = {value}u;\n")).concat();
    let rounder = format!("constexpr double ROUNDER = {ROUNDER:?};\n");
    [step.expect("the function is pure").cuda(), &constants, &rounder, include_str!("memory.cu")].concat()
}

/// The neurons' model, laid out as in `memory.cu`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Model {
    scale: f64,
    constants: [f32; 3],
    smoothing: f32,
    tiles: u32,
    quads: u32,
    outputs: u32,
    groups: u32,
    group_stride: u32,
    unused: u32,
}

/// What never changes of some tiles. The kernels count items from the first of them.
pub(super) struct GpuItems {
    module: Module,
    model: Model,
    index: Buffer<f32>,
    stored: Buffer<f32>,
    groups: Buffer<u32>,
    silent: Buffer<f32>,
}

impl GpuItems {
    /// Uploads these tiles, unless they are the whole memory and are there already.
    pub(super) fn of(memory: &AssociativeMemory, device: &Device, tiles: Range<usize>) -> Result<Arc<Self>> {
        match tiles == memory.tiles() {
            true => memory.on_gpus.get(device, || Self::upload(memory, device, tiles)),
            false => Self::upload(memory, device, tiles).map(Arc::new),
        }
    }

    fn upload(memory: &AssociativeMemory, device: &Device, tiles: Range<usize>) -> Result<Self> {
        let (module, tuning, dimensions) =
            (Module::compile(device, &source())?, &memory.tuning, memory.dimensions);
        let (items, quads) = (
            tiles.start * LANES..memory.items().min(tiles.end * LANES),
            dimensions.div_ceil(4).next_multiple_of(IN_FLIGHT),
        );
        let lanes = tiles.len().next_multiple_of(HOLD_TILES) * LANES;
        let mut index = zeroed_vec::<[f32; 4]>(lanes * quads)?;
        let columns = memory.index[tiles.start * dimensions..tiles.end * dimensions].par_chunks(dimensions);
        device.install(|| {
            index.par_chunks_mut(LANES * quads).zip(columns).for_each(|(tile, columns)| {
                for (dimension, column) in columns.iter().enumerate() {
                    let quads = tile[dimension / 4 * LANES..].iter_mut();
                    quads.zip(column.0).for_each(|(quad, entry)| quad[dimension % 4] = entry);
                }
            });
        });
        let mut silent: Vec<_> = items.clone().map(|item| tuning.silent[tuning.number_of(item)]).collect();
        silent.resize(lanes, f32::INFINITY);
        let (groups, first, last) =
            (tuning.groups_in_ensemble, tuning.number_of(items.start), tuning.number_of(items.end - 1));
        let model = Model {
            scale: memory.scale,
            constants: memory.neuron.constants(),
            smoothing: memory.smoothing as f32,
            tiles: tiles.len() as u32,
            quads: quads as u32,
            outputs: memory.outputs() as u32,
            groups: groups as u32,
            group_stride: if first == last { 0 } else { groups as u32 },
            unused: 0,
        };
        Ok(Self {
            module,
            model,
            index: Buffer::from_slice(device, index.as_flattened())?,
            stored: Buffer::from_slice(device, memory.stored_rows(items))?,
            groups: Buffer::from_slice(
                device,
                cast_slice(&tuning.groups[first * groups..(last + 1) * groups]),
            )?,
            silent: Buffer::from_slice(device, &silent)?,
        })
    }

    /// The arguments that every kernel starts with.
    fn arguments<'a>(&'a self, input: Arg<'a>) -> Vec<Arg<'a>> {
        vec![
            input,
            Arg::bytes(bytes_of(&self.model)),
            (&self.index).into(),
            (&self.stored).into(),
            (&self.groups).into(),
        ]
    }

    /// The twin of [`cpu::hold`](super::cpu::hold), for the tiles of the whole memory.
    pub(super) fn hold(
        &self,
        device: &Device,
        memory: &AssociativeMemory,
        cues: &[f32],
        steps: u32,
    ) -> Result<Vec<i64>> {
        let (count, quads) = (cues.len() / memory.dimensions, self.model.quads as usize);
        let mut packs = zeroed_vec::<[f32; 4]>(count.next_multiple_of(PACK) * quads)?;
        for (cue, entries) in cues.chunks(memory.dimensions).enumerate() {
            let quads = packs[cue / PACK * quads * PACK + cue % PACK..].iter_mut().step_by(PACK);
            quads
                .zip(entries.chunks(4))
                .for_each(|(quad, entries)| quad[..entries.len()].copy_from_slice(entries));
        }
        let packs = Buffer::from_slice(device, packs.as_flattened())?;
        let mut reports = Buffer::<i64>::zeros(device, &[count, memory.outputs() + 1])?;
        let blocks_across = count.div_ceil(PACK * HOLD_THREADS / LANES) as u32;
        let grid = [blocks_across * self.model.tiles.div_ceil(HOLD_TILES as u32), 1, 1];
        let mut arguments = self.arguments((&packs).into());
        arguments.extend([(&self.silent).into(), (&mut reports).into()]);
        arguments.extend([count as u32, blocks_across, steps].map(Arg::from));
        let config = LaunchConfig { grid, block: [HOLD_THREADS as u32, 1, 1], shared_bytes: 0 };
        // SAFETY: the cues are whole packs and the index whole sets of tiles. Lanes past the last item are never loud, and
        // the reports are changed only by atomic additions.
        unsafe { self.module.function("hold")?.launch(&device.stream(), config, &arguments)? };
        Ok(reports.to_vec()?)
    }
}

/// How a step's input gets to the GPU. It is filled up with zeros.
enum Input {
    Argument(Vec<f32>),
    Buffer(PinnedBuffer<f32>, Buffer<f32>),
}

pub(super) struct GpuShard {
    device: Device,
    items: Arc<GpuItems>,
    step: Function,
    input: Input,
    quiet: Buffer<f32>,
    probes: Buffer<u32>,
    drives: Buffer<f32>,
    restless: Buffer<u32>,
    neurons: Buffer<f32>,
    /// The wrapping sums of all reports so far: on the GPU, as last downloaded, and one step before.
    totals: Buffer<i64>,
    downloaded: PinnedBuffer<i64>,
    earlier: Vec<i64>,
}

impl GpuShard {
    pub(super) fn new(memory: &AssociativeMemory, device: &Device, part: &Part) -> Result<Self> {
        let (items, lanes) = (GpuItems::of(memory, device, part.tiles.clone())?, part.quiet.len());
        let (name, input) = match items.model.quads as usize {
            ..=ARGUMENT_QUADS => ("step_with_argument", Input::Argument(vec![0.0; 4 * ARGUMENT_QUADS])),
            quads => (
                "step_with_buffer",
                Input::Buffer(PinnedBuffer::zeros(device, 4 * quads)?, Buffer::zeros(device, &[quads, 4])?),
            ),
        };
        Ok(Self {
            device: device.clone(),
            step: items.module.function(name)?,
            items,
            input,
            quiet: Buffer::from_slice(device, &part.quiet)?,
            probes: Buffer::from_slice(device, &part.probes)?,
            drives: Buffer::zeros(device, &[lanes])?,
            restless: Buffer::zeros(device, &[lanes])?,
            neurons: Buffer::zeros(device, &[lanes, memory.tuning.groups_in_ensemble, LANES, 2])?,
            totals: Buffer::zeros(device, &[part.report_length])?,
            downloaded: PinnedBuffer::zeros(device, part.report_length)?,
            earlier: vec![0; part.report_length],
        })
    }
}

impl Shard for GpuShard {
    fn begin(&mut self, input: &[f32], held: bool) -> Result<()> {
        let stream = self.device.stream();
        let input = match &mut self.input {
            Input::Argument(entries) => {
                entries[..input.len()].copy_from_slice(input);
                Arg::bytes(cast_slice(entries))
            }
            Input::Buffer(entries, buffer) => {
                entries.contents()?[..input.len()].copy_from_slice(input);
                stream.upload(entries, buffer)?;
                (&*buffer).into()
            }
        };
        let mut arguments = self.items.arguments(input);
        arguments.extend([
            (&self.quiet).into(),
            (&self.probes).into(),
            (&mut self.drives).into(),
            (&mut self.restless).into(),
            (&mut self.neurons).into(),
            (&mut self.totals).into(),
            u32::from(held).into(),
        ]);
        let grid = [self.items.model.tiles.div_ceil((STEP_THREADS / LANES) as u32), 1, 1];
        let config = LaunchConfig { grid, block: [STEP_THREADS as u32, 1, 1], shared_bytes: 0 };
        // SAFETY: each warp has the state of its own tile, lanes past the last item never leave their rest, and the totals
        // are changed only by atomic additions.
        unsafe { self.step.launch(&stream, config, &arguments)? };
        Ok(stream.download(&self.totals, &mut self.downloaded)?)
    }

    fn finish(&mut self, _: &[f32], _: bool, report: &mut [i64]) -> Result<()> {
        for ((sum, earlier), &total) in
            report.iter_mut().zip(&mut self.earlier).zip(&*self.downloaded.contents()?)
        {
            *sum += total.wrapping_sub(std::mem::replace(earlier, total));
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_kernels_compile() {
        astragal_testing::assert_compiles(&super::source());
    }
}
