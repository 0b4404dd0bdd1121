//! Searches on a GPU. Batches take turns on several streams, while the host prepares the next and finishes the last.

use super::automaton::MOST_LETTERS;
use super::cpu::CpuWorker;
use super::problem::ResetJob;
use super::result::{NEVER, Tally};
use super::source::{Origin, Segment};
use crate::{Result, WORDS_CUDA};
use astragal_gpu_runtime::{
    Arg, Buffer, Device, Function, LaunchConfig, Module, PinnedBuffer, Stream, Worker,
};
use astragal_kernel::Val;
use astragal_rng::Key;
use std::collections::VecDeque;
use std::ops::Range;

const STREAMS: usize = 3;
const BLOCK: u32 = 128;

/// The lengths that a GPU counts. Longer ones are left to the host, as are searches through more than `CAPACITY` sets.
const BINS: usize = 256;
const CAPACITY: usize = 1 << 14;

const FEW_LETTERS: usize = 4;
const IMAGE_WORDS: usize = 96 * MOST_LETTERS;
const MOST_WARPS: usize = 1024;

/// The automata and the bytes of a batch.
const MOST_AUTOMATA: u64 = 1 << 22;
const MOST_BYTES: usize = 1 << 23;

/// Fewer automata are not worth a launch.
const LEAST_AUTOMATA: u64 = 16;

#[repr(C)]
#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
struct Batch {
    first_item: u64,
    offset: u64,
    further_tables: u64,
    count: u32,
    states: u32,
    letters: u32,
    origin: u32,
    first_map: u32,
    second_map: u32,
    key: [u32; 2],
    unremarkable: u32,
    capacity: u32,
}

fn source() -> String {
    let block = astragal_kernel::Function::trace(
        "draw_block",
        |_, (key, item, block): ([Val<u32>; 2], _, Val<u32>)| Key::from_words(key).block(item, 0, block),
    );
    let constants = format!(
        "constexpr u32 BLOCK = {BLOCK}, BINS = {BINS}, FEW_LETTERS = {FEW_LETTERS}, IMAGE_WORDS = {IMAGE_WORDS}, TABLES = 0, RANDOM = 1;\n"
    );
    [block.expect("the function is pure").cuda(), WORDS_CUDA, &constants, include_str!("search.cu")].concat()
}

fn is_small(segment: &Segment) -> bool {
    (2..=8).contains(&segment.size.states) && segment.size.letters <= FEW_LETTERS
}

/// A stream with its memory, and the batch that it is working on.
struct Lane<'j> {
    stream: Stream,
    tables: (PinnedBuffer<u8>, Buffer<u8>),
    report: (PinnedBuffer<u32>, Buffer<u32>),
    each: (PinnedBuffer<u16>, Buffer<u16>),
    zeros: PinnedBuffer<u32>,
    deferred: Buffer<u32>,
    rooms: Buffer<u32>,
    batch: Option<(&'j Segment, Range<u64>)>,
}

pub(super) struct GpuWorker<'j> {
    job: &'j ResetJob,
    host: CpuWorker<'j>,
    small: (Function, LaunchConfig),
    large: (Function, LaunchConfig),
    capacity: usize,
    maps: Buffer<u32>,
    /// The one with the oldest batch is first.
    lanes: VecDeque<Lane<'j>>,
    tally: Tally,
}

impl<'j> GpuWorker<'j> {
    pub(super) fn new(job: &'j ResetJob, device: &Device) -> Result<Self> {
        let (module, source) = (Module::compile(device, &source())?, &job.source);
        let (small, large) = (module.function("search_small")?, module.function("search_large")?);
        let most_states = source
            .segments
            .iter()
            .filter(|segment| !is_small(segment))
            .map(|segment| segment.size.states)
            .max();
        let capacity = most_states.map_or(0, |states| CAPACITY.min(64.max(2 << states)));
        let room = if capacity == 0 { 0 } else { 3 * capacity + IMAGE_WORDS };
        let warps = MOST_WARPS
            .min(device.free_memory()? as usize / (4 * 4 * STREAMS * room.max(1)))
            .min(source.items() as usize);
        let blocks = (32 * warps as u32).div_ceil(BLOCK).max(1);
        let (automata, bytes) =
            (source.items().min(MOST_AUTOMATA) as usize, source.tables.len().min(MOST_BYTES));
        fn pair<T: astragal_gpu_runtime::Element>(
            device: &Device,
            length: usize,
        ) -> Result<(PinnedBuffer<T>, Buffer<T>)> {
            Ok((PinnedBuffer::zeros(device, length.max(1))?, Buffer::zeros(device, &[length.max(1)])?))
        }
        let lane = |_| {
            Ok(Lane {
                stream: device.new_stream()?,
                tables: pair(device, bytes)?,
                report: pair(device, 2 * BINS + 1)?,
                each: pair(device, automata.min(bytes))?,
                zeros: PinnedBuffer::zeros(device, 2 * BINS + 1)?,
                deferred: Buffer::zeros(device, &[automata])?,
                rooms: Buffer::zeros(device, &[(blocks * BLOCK / 32) as usize * room])?,
                batch: None,
            })
        };
        Ok(Self {
            job,
            host: CpuWorker::new(job, &Device::cpu()),
            small: (small.clone(), small.resident(BLOCK, 0)?),
            large: (large, LaunchConfig { grid: [blocks, 1, 1], block: [BLOCK, 1, 1], shared_bytes: 0 }),
            capacity,
            maps: Buffer::from_slice(device, &source.maps)?,
            lanes: (0..STREAMS).map(lane).collect::<Result<_>>()?,
            tally: Tally::default(),
        })
    }

    fn launch(&self, lane: &mut Lane<'j>, segment: &Segment, items: &Range<u64>) -> Result<()> {
        let (size, offset, count) =
            (segment.size, items.start - segment.items.start, (items.end - items.start) as usize);
        let (origin, first_map, second_map, further_tables) = match segment.origin {
            Origin::Tables(start) => {
                let tables = &self.job.source.tables[start + offset as usize * size.entries()..]
                    [..count * size.entries()];
                lane.tables.0.contents()?[..tables.len()].copy_from_slice(tables);
                lane.stream.upload(&mut lane.tables.0, &mut lane.tables.1)?;
                (0, 0, 0, 1)
            }
            Origin::Random => (1, 0, 0, 1),
            Origin::Census { first, second, tables } => (2, first, second as u32, tables),
        };
        let batch = Batch {
            first_item: items.start,
            offset,
            further_tables,
            count: count as u32,
            states: size.states as u32,
            letters: size.letters as u32,
            origin,
            first_map,
            second_map,
            key: self.job.key.words().map(Val::get),
            unremarkable: self.job.unremarkable(segment),
            capacity: self.capacity as u32,
        };
        lane.stream.upload(&mut lane.zeros, &mut lane.report.1)?;
        let (function, config) = if is_small(segment) { &self.small } else { &self.large };
        let arguments = [
            Arg::bytes(bytemuck::bytes_of(&batch)),
            (&lane.tables.1).into(),
            (&self.maps).into(),
            (&mut lane.report.1).into(),
            (&mut lane.deferred).into(),
            (&mut lane.each.1).into(),
            (&mut lane.rooms).into(),
        ];
        // SAFETY: the buffers have room for a batch, and for each warp of the large search. Every transition names a state.
        unsafe { function.launch(&lane.stream, *config, &arguments)? };
        lane.stream.download(&lane.report.1, &mut lane.report.0)?;
        if let Origin::Tables(_) = segment.origin {
            lane.stream.download(&lane.each.1, &mut lane.each.0)?;
        }
        Ok(())
    }

    /// Waits for the oldest batch and adds it to the tally. It gives that batch's lane.
    fn retire(&mut self) -> Result<Lane<'j>> {
        let mut lane = self.lanes.pop_front().expect("there are lanes");
        let Some((segment, items)) = lane.batch.take() else { return Ok(lane) };
        let count = items.end - items.start;
        if count < LEAST_AUTOMATA {
            self.tally.merge(self.host.search(&[(segment, items)])?);
            return Ok(lane);
        }
        let report = lane.report.0.contents()?;
        let mut deferred =
            if report[2 * BINS] > 0 { lane.deferred.read(0..report[2 * BINS] as usize)? } else { Vec::new() };
        deferred.sort_unstable();
        let alone = |&automaton: &u32| {
            (segment, items.start + u64::from(automaton)..items.start + u64::from(automaton) + 1)
        };
        let mut tally =
            Tally { items: count, ..self.host.search(&Vec::from_iter(deferred.iter().map(alone)))? };
        for bin in (0..BINS).filter(|&bin| report[bin] > 0) {
            let length = if bin == BINS - 1 { NEVER } else { bin as u16 };
            tally.count(
                length,
                u64::from(report[bin]) * segment.weight,
                items.start + u64::from(!report[BINS + bin]),
            );
        }
        if let Origin::Tables(_) = segment.origin {
            let late = std::mem::replace(&mut tally.each, lane.each.0.contents()?[..count as usize].to_vec());
            deferred
                .iter()
                .zip(late)
                .for_each(|(&automaton, length)| tally.each[automaton as usize] = length);
        }
        self.tally.merge(tally);
        Ok(lane)
    }
}

impl Worker<ResetJob> for GpuWorker<'_> {
    fn least_batch(&self) -> u64 {
        (STREAMS * MOST_WARPS) as u64
    }

    fn run(&mut self, _: &Tally, items: Range<u64>) -> Result<()> {
        let share = (items.end - items.start).div_ceil(STREAMS as u64).min(MOST_AUTOMATA);
        let most = |segment: &Segment| match segment.origin {
            Origin::Tables(_) => share.min((MOST_BYTES / segment.size.entries()) as u64),
            _ => share,
        };
        for (segment, items) in self.job.source.batches(items, most) {
            let mut lane = self.retire()?;
            if items.end - items.start >= LEAST_AUTOMATA {
                self.launch(&mut lane, segment, &items)?;
            }
            self.lanes.push_back(Lane { batch: Some((segment, items)), ..lane });
        }
        Ok(())
    }

    fn collect(&mut self) -> Result<Tally> {
        for _ in 0..STREAMS {
            let lane = self.retire()?;
            self.lanes.push_back(lane);
        }
        Ok(std::mem::take(&mut self.tally))
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_kernels_compile() {
        astragal_testing::assert_compiles(&super::source());
    }
}
