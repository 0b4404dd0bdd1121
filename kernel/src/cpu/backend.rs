//! A machine for each thread, and what they share.

use super::machine::Machine;
use super::{LANES, Tape};
use crate::Result;
use crate::job::{Backend, Binding, Failure, RawResults, Span, View};
use astragal_gpu_runtime::{Device, zeroed_vec};
use rayon::prelude::*;
use std::marker::PhantomData;
use std::mem;
use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

pub(crate) struct CpuBackend<'t> {
    device: Device,
    machines: Vec<Machine<'t>>,
    /// Each slot's multiples of 2^32.
    carries: Vec<AtomicU64>,
}

impl<'t> CpuBackend<'t> {
    pub(crate) fn new(device: &Device, tape: &'t Tape, binding: &Binding<'_>, items: u64) -> Result<Self> {
        let count = items.div_ceil(LANES as u64).clamp(1, device.threads() as u64);
        let machines = (0..count).map(|_| Machine::new(tape, binding)).collect::<Result<_>>()?;
        Ok(Self { device: device.clone(), machines, carries: zeroed_vec(binding.slots)? })
    }

    fn failure(&self) -> Option<Failure> {
        self.machines.iter().filter_map(|machine| machine.failure).min()
    }
}

impl Backend for CpuBackend<'_> {
    fn lanes(&self) -> u64 {
        (self.machines.len() * LANES) as u64
    }

    fn run(&mut self, binding: &Binding<'_>, items: Range<u64>, drain: bool) -> Result<Option<Failure>> {
        let next = AtomicU64::new(if self.failure().is_some() { items.end } else { items.start });
        // Chunks are small enough to end together, and large enough to spare the counter.
        let chunk = ((items.end - items.start) / (64 * self.machines.len() as u64)).clamp(16, 4096);
        binding.with_buffers(|views| {
            let sizes = binding.program.buffers.iter().map(|buffer| buffer.element_bytes);
            let buffers =
                views.into_iter().zip(sizes).map(|(view, size)| Elements::new(view, size)).collect();
            let (spans, step_limit) = (&binding.spans, binding.step_limit.into());
            let shared = Shared {
                device: &self.device,
                spans,
                step_limit,
                buffers,
                carries: &self.carries,
                next,
                end: items.end,
                chunk,
            };
            let machines = &mut self.machines;
            self.device.install(|| {
                machines.par_iter_mut().with_max_len(1).for_each(|machine| machine.work(&shared, drain))
            });
        });
        self.device.check_interrupt()?;
        Ok(self.failure())
    }

    fn record_words(&self) -> usize {
        self.machines.iter().flat_map(|machine| &machine.records).map(Vec::len).sum()
    }

    fn take_results(&mut self, binding: &Binding<'_>) -> Result<RawResults> {
        let mut tallies = binding.read_slots(|slot| u128::from(self.carries[slot].swap(0, Relaxed)) << 32)?;
        let (mut records, mut steps) = (vec![Vec::new(); binding.program.records.len()], 0);
        for machine in &mut self.machines {
            // Untouched pages of a large table stay unmapped if they are only read.
            for (sum, low) in tallies.iter_mut().flatten().zip(&mut machine.slots).filter(|slot| *slot.1 != 0)
            {
                *sum += u128::from(mem::take(low));
            }
            records.iter_mut().zip(&mut machine.records).for_each(|(all, own)| all.append(own));
            steps += mem::take(&mut machine.steps);
        }
        Ok(RawResults { tallies, records, steps })
    }
}

/// What the machines share during one batch.
pub(super) struct Shared<'a> {
    /// Once it is interrupted, the machines drop their items.
    pub device: &'a Device,
    pub spans: &'a [Span],
    pub step_limit: u64,
    pub buffers: Vec<Elements<'a>>,
    pub carries: &'a [AtomicU64],
    next: AtomicU64,
    end: u64,
    chunk: u64,
}

impl Shared<'_> {
    /// The next items that no machine has, in ascending order; none once they are used up.
    pub(super) fn claim(&self) -> Range<u64> {
        let after = |start: u64| start.saturating_add(self.chunk).min(self.end);
        let start = self.next.try_update(Relaxed, Relaxed, |start| {
            (start < self.end && !self.device.is_interrupted()).then(|| after(start))
        });
        start.map_or(0..0, |start| start..after(start))
    }

    pub(super) fn stop(&self) {
        self.next.store(self.end, Relaxed);
    }
}

/// A buffer that several machines use at once, each in its own items' rows.
#[derive(Clone, Copy)]
pub(super) struct Elements<'a> {
    start: *mut u8,
    length: u64,
    pub size: usize,
    borrow: PhantomData<&'a mut [u8]>,
}

// SAFETY: the accessors are unsafe, and leave it to their callers that no two threads meet at an element.
unsafe impl Sync for Elements<'_> {}

impl<'a> Elements<'a> {
    fn new(view: View<'a>, size: usize) -> Self {
        let bytes: *mut [u8] = match view {
            View::Array(data) => std::ptr::from_ref(data.bytes()).cast_mut(),
            View::Rows(data) => data.bytes_mut(),
        };
        Self { start: bytes.cast(), length: (bytes.len() / size) as u64, size, borrow: PhantomData }
    }

    /// # Safety
    /// `W` must have the elements' size, and no other thread may be writing the element.
    #[inline(always)]
    pub(super) unsafe fn read<W: Into<u64>>(self, index: u64) -> u64 {
        assert!(index < self.length, "the program checks its indices");
        // SAFETY: the element is in range, and aligned as its type is.
        unsafe { self.start.cast::<W>().add(index as usize).read().into() }
    }

    /// # Safety
    /// The buffer must be one of rows, `W` must have the elements' size, and no other thread may be using the element.
    #[inline(always)]
    pub(super) unsafe fn write<W>(self, index: u64, word: W) {
        assert!(index < self.length, "the program checks its indices");
        // SAFETY: the element is in range, and aligned as its type is.
        unsafe { self.start.cast::<W>().add(index as usize).write(word) }
    }
}
