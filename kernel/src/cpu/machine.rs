//! One thread's interpreter: 128 lanes that step through a tape together.

use super::backend::Shared;
use super::contended::add_by_slot;
use super::registers::Registers;
use super::routines::{Instruction, blocks_of};
use super::tape::{Node, Tape};
use super::{BLOCK, LANES, Mask, for_lanes};
use crate::Result;
use crate::ir::Memory;
use crate::job::{Binding, Failure};
use astragal_gpu_runtime::zeroed_vec;
use std::mem;
use std::ops::Range;
use std::slice::from_ref;
use std::sync::atomic::Ordering;

pub(super) struct Machine<'t> {
    tape: &'t Tape,
    registers: Registers,
    /// Each local array, by element and then by lane.
    locals: Vec<Vec<u64>>,
    /// Items that this machine has claimed and not yet started.
    claimed: Range<u64>,
    /// Lanes in mid-history.
    running: Mask,
    /// Lanes whose history has finished, and that have yet to run the code after it.
    finished: Mask,
    /// Lanes that have left the innermost loop.
    broken: Mask,
    /// Steps taken by the machine, the one at which each lane started, and one before which no lane runs out.
    clock: u64,
    started: [u64; LANES],
    alarm: u64,
    /// The low 32 bits of each slot. They stay in cache, and the rare carries go to the shared table.
    pub slots: Vec<u32>,
    pub records: Vec<Vec<u64>>,
    pub steps: u64,
    pub failure: Option<Failure>,
}

impl<'t> Machine<'t> {
    pub(super) fn new(tape: &'t Tape, binding: &Binding<'_>) -> Result<Self> {
        let mut registers = Registers::new(&tape.plan);
        for &(register, operand) in &tape.fills {
            (0..register.words).for_each(|lane| registers.set(register, lane, binding.bits(operand)));
        }
        Ok(Self {
            tape,
            registers,
            locals: binding.program.locals.iter().map(|local| vec![0; local.1 * LANES]).collect(),
            claimed: 0..0,
            running: 0,
            finished: 0,
            broken: 0,
            clock: 0,
            started: [0; LANES],
            alarm: 0,
            slots: zeroed_vec(binding.slots)?,
            records: vec![Vec::new(); binding.program.records.len()],
            steps: 0,
            failure: None,
        })
    }

    /// Works until no items are left to start and, for a drain, none are under way.
    pub(super) fn work(&mut self, shared: &Shared<'_>, drain: bool) {
        let tape = self.tape;
        let Some((step, site)) = &tape.step else {
            while let fresh @ 1.. = self.fill_all_lanes(shared) {
                self.execute(shared, &tape.start, fresh);
            }
            return;
        };
        // Idle lanes wait until their lost steps add up to the cost of a refill.
        let mut waste = 0;
        while !shared.device.is_interrupted() {
            waste += self.running.count_zeros() as usize;
            if waste >= tape.patience || self.running == 0 {
                waste = 0;
                let finished = mem::take(&mut self.finished);
                self.execute(shared, &tape.end, finished);
                let fresh = self.fill_idle_lanes(shared);
                if fresh == 0 && (!drain || self.running == 0) {
                    return;
                }
                self.running |= self.execute(shared, &tape.start, fresh);
            }
            self.steps += u64::from(self.running.count_ones());
            self.running = self.execute(shared, step, self.running);
            self.clock += 1;
            if self.clock >= self.alarm {
                self.enforce_step_limit(shared, *site);
            }
        }
    }

    /// [`Self::fill_idle_lanes`] for a kernel without a history, whose lanes are all idle together.
    fn fill_all_lanes(&mut self, shared: &Shared<'_>) -> Mask {
        let (items, mut filled) = (self.registers.wide_mut(self.tape.item), 0);
        while filled < LANES {
            if self.claimed.is_empty() {
                self.claimed = shared.claim();
            }
            let count = (self.claimed.end - self.claimed.start).min((LANES - filled) as u64);
            if count == 0 {
                return (1 << filled) - 1;
            }
            let first = self.claimed.start;
            items[filled..][..count as usize]
                .iter_mut()
                .zip(0..)
                .for_each(|(item, offset)| *item = first + offset);
            self.claimed.start += count;
            filled += count as usize;
        }
        Mask::MAX
    }

    /// Gives the idle lanes new items, as far as there are any, and says which lanes got one.
    fn fill_idle_lanes(&mut self, shared: &Shared<'_>) -> Mask {
        let (mut fresh, mut exhausted) = (0, false);
        for_lanes(!self.running, |lane| {
            if self.claimed.is_empty() && !exhausted {
                self.claimed = shared.claim();
                exhausted = self.claimed.is_empty();
            }
            if let Some(item) = self.claimed.next() {
                self.registers.set(self.tape.item, lane, item);
                self.started[lane] = self.clock;
                fresh |= 1 << lane;
            }
        });
        fresh
    }

    fn enforce_step_limit(&mut self, shared: &Shared<'_>, site: usize) {
        let (limit, mut oldest) = (shared.step_limit, self.clock);
        for_lanes(self.running, |lane| match self.clock - self.started[lane] >= limit {
            true => {
                self.fail(shared, lane, site, 0);
                self.running &= !(1 << lane);
            }
            false => oldest = oldest.min(self.started[lane]),
        });
        self.alarm = oldest + limit;
    }

    #[cold]
    fn fail(&mut self, shared: &Shared<'_>, lane: usize, site: usize, index: u32) {
        let step = (self.clock - self.started[lane] + 1) as u32;
        let failure = Failure { item: self.registers.get(self.tape.item, lane), site, index, step };
        self.failure = Some(self.failure.map_or(failure, |earlier| earlier.min(failure)));
        shared.stop();
    }

    #[inline(always)]
    fn run(&mut self, instructions: &[Instruction], blocks: u32) -> Mask {
        // SAFETY: every instruction here is from `self.tape`, whose plan made the registers.
        unsafe { self.registers.run(instructions, blocks) }
    }

    /// Runs nodes for the lanes of `mask`, and gives those that reach the end.
    fn execute(&mut self, shared: &Shared<'_>, nodes: &[Node], mut mask: Mask) -> Mask {
        for node in nodes {
            if mask == 0 {
                break;
            }
            let blocks = blocks_of(mask);
            match *node {
                Node::Run(ref instructions) => {
                    *self.registers.first_words(self.tape.mask) =
                        std::array::from_fn(|block| (mask >> (BLOCK * block)) as u32);
                    self.run(instructions, blocks);
                }
                Node::Check { index, ref test, site } => {
                    let passed = mask & self.run(from_ref(test), blocks);
                    for_lanes(mask & !passed, |lane| {
                        self.fail(shared, lane, site, self.registers.get(index, lane) as u32)
                    });
                    mask = passed;
                }
                Node::If { ref test, ref then, ref otherwise } => {
                    let taken = mask & !self.run(from_ref(test), blocks);
                    let mut side = |nodes: &[Node], lanes| {
                        if lanes == 0 || nodes.is_empty() {
                            lanes
                        } else {
                            self.execute(shared, nodes, lanes)
                        }
                    };
                    mask = side(then, taken) | side(otherwise, mask & !taken);
                }
                Node::Loop { ref body, site } => mask = self.repeat(shared, body, site, mask),
                Node::Break => self.broken |= mem::take(&mut mask),
                Node::Finish => self.finished |= mem::take(&mut mask),
                _ => self.access_memory(shared, node, mask),
            }
        }
        mask
    }

    fn repeat(&mut self, shared: &Shared<'_>, body: &[Node], site: Option<usize>, mut mask: Mask) -> Mask {
        let (outer, mut passes) = (mem::take(&mut self.broken), 0);
        while mask != 0 && !shared.device.is_interrupted() {
            mask = self.execute(shared, body, mask);
            passes += 1;
            if let Some(site) = site.filter(|_| passes == shared.step_limit) {
                for_lanes(mem::take(&mut mask), |lane| self.fail(shared, lane, site, 0));
            }
        }
        mem::replace(&mut self.broken, outer)
    }

    /// The nodes that go lane by lane.
    #[inline(never)]
    fn access_memory(&mut self, shared: &Shared<'_>, node: &Node, mask: Mask) {
        let Self { registers, locals, tape, .. } = self;
        match *node {
            Node::Deposit { tally, slot, amount, contended } => {
                let span = shared.spans[tally];
                let (slots, slot, amount) =
                    (&mut self.slots[span.start..], registers.narrow(slot), registers.narrow(amount));
                let mut add = |index: usize, amount: u32| {
                    let carry;
                    (slots[index], carry) = slots[index].overflowing_add(amount);
                    if carry {
                        shared.carries[span.start + index].fetch_add(1, Ordering::Relaxed);
                    }
                };
                let items = registers.wide(tape.item);
                let group = |lane: usize| items[lane] as usize & (span.groups - 1);
                match span.groups {
                    1 if contended && mask.count_ones() > 32 => add_by_slot(mask, slot, amount, add),
                    1 => for_lanes(mask, |lane| add(slot[lane] as usize, amount[lane])),
                    groups => {
                        for_lanes(mask, |lane| add(slot[lane] as usize * groups + group(lane), amount[lane]))
                    }
                }
            }
            Node::Lookup { result, table, ty, index } => {
                for_lanes(mask, |lane| {
                    registers.set(result, lane, table.get(ty, registers.get(index, lane)))
                });
            }
            Node::Read { result, memory: Memory::Buffer(buffer), index } => {
                // As a copy it stays in registers, whatever is written.
                let elements = shared.buffers[buffer];
                // SAFETY: an array is never written, and the index of rows is in the lane's own.
                unsafe {
                    match elements.size {
                        1 => registers.gather(mask, result, index, move |_, at| elements.read::<u8>(at)),
                        2 => registers.gather(mask, result, index, move |_, at| elements.read::<u16>(at)),
                        4 => registers.gather(mask, result, index, move |_, at| elements.read::<u32>(at)),
                        _ => registers.gather(mask, result, index, move |_, at| elements.read::<u64>(at)),
                    }
                }
            }
            Node::Write { memory: Memory::Buffer(buffer), index, value } => {
                let (elements, index) = (shared.buffers[buffer], registers.wide(index));
                // SAFETY: only rows are written, with values of their own type. The index is in the lane's own row, and
                // no other lane has its item.
                unsafe {
                    match value.wide {
                        true => scatter(mask, index, registers.wide(value), move |at, word| {
                            elements.write(at, word)
                        }),
                        false => scatter(mask, index, registers.narrow(value), move |at, word| {
                            elements.write(at, word)
                        }),
                    }
                }
            }
            Node::Read { result, memory: Memory::Local(local), index } => {
                let local = locals[local].as_slice();
                registers.gather(mask, result, index, |lane, at| local[at as usize * LANES + lane]);
            }
            Node::Write { memory: Memory::Local(local), index, value } => for_lanes(mask, |lane| {
                locals[local][registers.get(index, lane) as usize * LANES + lane] =
                    registers.get(value, lane);
            }),
            Node::Clear { local } => {
                locals[local].chunks_exact_mut(LANES).for_each(|row| for_lanes(mask, |lane| row[lane] = 0))
            }
            Node::Record { stream, ref fields } => for_lanes(mask, |lane| {
                self.records[stream]
                    .extend([&tape.item].into_iter().chain(fields).map(|&field| registers.get(field, lane)));
            }),
            _ => unreachable!("`execute` runs the other nodes"),
        }
    }
}

#[inline(always)]
fn scatter<W: Copy>(mask: Mask, indices: &[u64; LANES], words: &[W; LANES], write: impl Fn(u64, W)) {
    for_lanes(mask, |lane| write(indices[lane], words[lane]));
}
