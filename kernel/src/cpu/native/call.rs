//! Calling compiled code. `harness.h` has the same structs.

use super::choice::Race;
use crate::cpu::results::Results;
use crate::cpu::shared::Shared;
use crate::cpu::{LANES, Mask, Tape};
use std::sync::atomic::AtomicBool;

/// Compiled code has the queue of deposits emptied once that is longer than this.
pub(super) const QUEUE_LIMIT: usize = 1024;

/// The deposits that a queue has room for: its limit, and one more from each statement and lane of a group. A vector is
/// always written whole.
pub(super) fn queue_length(tape: &Tape) -> usize {
    if tape.deposits == 0 { 1 } else { QUEUE_LIMIT + 32 * (tape.deposits + 1) }
}

/// The site at which each lane has failed, and the value that was checked.
#[repr(C, align(64))]
pub(super) struct Faults {
    pub sites: [u32; LANES],
    pub indices: [u32; LANES],
}

/// What one machine keeps for compiled code.
pub(in crate::cpu) struct Frame {
    /// The table that `Layout` describes.
    words: Vec<u64>,
    /// The slots of the queued deposits, and after them their amounts.
    queue: Vec<u32>,
    queued: u64,
    pub(super) faults: Faults,
    pub(super) race: Race,
}

#[repr(C)]
pub(super) struct Call<'a> {
    pub active: Mask,
    pub failed: Mask,
    state: *mut u8,
    words: *const u64,
    queue: *mut u32,
    queued: u64,
    faults: *mut Faults,
    interrupt: &'a AtomicBool,
    flush: extern "C" fn(&mut Self),
    record: extern "C" fn(&mut Self, u64, u64) -> *mut u64,
    // The C code does not know of the rest.
    queue_length: usize,
    results: &'a mut Results,
    shared: &'a Shared<'a>,
}

impl Frame {
    pub(in crate::cpu) fn new(tape: &Tape) -> Box<Self> {
        let faults = Faults { sites: [0; LANES], indices: [0; LANES] };
        Box::new(Self {
            words: Vec::new(),
            queue: vec![0; 2 * queue_length(tape)],
            queued: 0,
            faults,
            race: Race::default(),
        })
    }

    /// Notes where things are during a batch.
    pub(in crate::cpu) fn bind(&mut self, shared: &Shared<'_>, locals: impl Iterator<Item = *mut u8>) {
        let words = &mut self.words;
        words.clear();
        words.extend(shared.uniforms);
        words.extend(shared.spans.iter().flat_map(|span| [span.start as u64, span.groups as u64]));
        let addresses = shared.buffers.iter().map(|buffer| buffer.start).chain(locals);
        words.extend(addresses.map(|address| address.expose_provenance() as u64));
        words.push(shared.step_limit.into());
    }

    /// Lends `run` a call for the lanes of `active`. `state` is the machine's registers.
    pub(super) fn call<R>(
        &mut self,
        (state, results): (*mut u8, &mut Results),
        shared: &Shared<'_>,
        active: Mask,
        run: impl FnOnce(&mut Call<'_>) -> R,
    ) -> R {
        static NEVER: AtomicBool = AtomicBool::new(false);
        let mut call = Call {
            active,
            failed: 0,
            state,
            words: self.words.as_ptr(),
            queue: self.queue.as_mut_ptr(),
            queued: self.queued,
            faults: &raw mut self.faults,
            interrupt: shared.device.interrupt_flag().unwrap_or(&NEVER),
            flush,
            record,
            queue_length: self.queue.len() / 2,
            results,
            shared,
        };
        let result = run(&mut call);
        self.queued = call.queued;
        result
    }

    /// Adds the queued deposits to the slots.
    pub(in crate::cpu) fn flush(&mut self, results: &mut Results, shared: &Shared<'_>) {
        add_queue(&self.queue, std::mem::take(&mut self.queued), results, shared);
    }
}

fn add_queue(queue: &[u32], queued: u64, results: &mut Results, shared: &Shared<'_>) {
    let ((slots, amounts), mut add) = (queue.split_at(queue.len() / 2), results.adder(shared));
    slots[..queued as usize].iter().zip(amounts).for_each(|(&slot, &amount)| add(slot as usize, amount));
}

extern "C" fn flush(call: &mut Call<'_>) {
    // SAFETY: these are the frame's queue and its length, and the code that writes it is waiting.
    let queue = unsafe { std::slice::from_raw_parts(call.queue, 2 * call.queue_length) };
    add_queue(queue, call.queued, call.results, call.shared);
}

/// Gives room for a record of so many words.
extern "C" fn record(call: &mut Call<'_>, list: u64, words: u64) -> *mut u64 {
    let list = &mut call.results.records[list as usize];
    let start = list.len();
    list.resize(start + words as usize, 0);
    list[start..].as_mut_ptr()
}
