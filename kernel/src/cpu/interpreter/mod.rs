//! Kernels without a compiler.
//!
//! `tape` lowers a program to calls of SIMD `routines`, some of which `fusion` pairs. They work on the machine's registers,
//! which `liveness` lets the tape reuse so that they stay in the L1 cache. This file runs a tape under a mask.

mod contended;
mod fusion;
mod liveness;
pub(super) mod routines;
mod tape;

pub(crate) use tape::Tape;

use super::machine::Machine;
use super::native::Section;
use super::registers::local_place;
use super::shared::Shared;
use super::{BLOCK, LANES, Mask, for_lanes};
use crate::ir::Memory;
use contended::add_by_slot;
use routines::{Instruction, blocks_of};
use std::mem;
use std::slice::from_ref;
use tape::Node;

impl Machine<'_> {
    /// Runs a section for the lanes of `mask`, and gives those that reach its end.
    pub(super) fn interpret(&mut self, shared: &Shared<'_>, section: Section, mask: Mask) -> Mask {
        let tape = self.tape;
        if !mem::replace(&mut self.has_constants, true) {
            tape.fills.iter().for_each(|&(register, operand)| {
                self.registers.fill(register, operand.bits(shared.uniforms))
            });
        }
        self.passes = 0;
        self.count_time(shared);
        self.execute(shared, &tape.sections[section as usize], mask)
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
        while mask != 0 && !shared.is_stopped() {
            self.count_pass(shared);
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
        let Self { registers, locals, tape, results, .. } = self;
        let lengths = &shared.program.locals;
        match *node {
            Node::Deposit { tally, slot, amount, contended } => {
                let (span, mut adder) = (shared.spans[tally], results.adder(shared));
                let (slot, amount) = (registers.narrow(slot), registers.narrow(amount));
                let mut add = |index: usize, amount: u32| adder(span.start + index, amount);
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
                let (words, length) = (&locals[local], lengths[local].1);
                registers.gather(mask, result, index, |lane, at| {
                    words.get(result.at_start(), local_place(lane, length, at))
                });
            }
            Node::Write { memory: Memory::Local(local), index, value } => for_lanes(mask, |lane| {
                let place = local_place(lane, lengths[local].1, registers.get(index, lane));
                locals[local].set(value.at_start(), place, registers.get(value, lane));
            }),
            Node::Clear { local } => locals[local].clear_local(lengths[local], mask),
            Node::Record { stream, ref fields } => for_lanes(mask, |lane| {
                results.records[stream]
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
