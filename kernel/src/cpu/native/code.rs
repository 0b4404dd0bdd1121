//! A kernel's loaded machine code.

use super::call::{Call, Frame};
use super::section::Section;
use super::source::{SECTIONS, Target};
use crate::cpu::Mask;
use crate::cpu::results::Results;
use crate::cpu::shared::Shared;
use astragal_gpu_runtime::HostLibrary;

type Vector = unsafe extern "C" fn(&mut Call<'_>);
type Scalar = unsafe extern "C" fn(&mut Call<'_>, u64, u64) -> u64;

pub(crate) struct Code {
    entries: Vec<(Vector, Scalar)>,
    /// The lanes that vector code runs together.
    pub group: usize,
    _library: HostLibrary,
}

/// What a call works on: the registers, the results and the frame of one machine.
pub(in crate::cpu) type Parts<'m> = (*mut u8, &'m mut Results, &'m mut Frame);

impl Code {
    pub(super) fn new(library: HostLibrary, target: Target) -> Result<Self, String> {
        // SAFETY: `harness.h` defines the entries with these types, and the library lasts as long as they do.
        let entries = |name| unsafe {
            Ok((library.get(&format!("{name}_vector"))?, library.get(&format!("{name}_scalar"))?))
        };
        let entries = SECTIONS.into_iter().map(entries).collect::<Result<_, String>>()?;
        Ok(Self { entries, group: target.group(), _library: library })
    }

    /// Runs a section for the lanes of a mask. Gives those that reach its end, and those that fail.
    ///
    /// # Safety
    /// The machine must be of this code's program, with its frame bound to `shared`. For a buffer of 2^31 elements or more,
    /// the indices would be wrong.
    pub(in crate::cpu) unsafe fn run_vector(
        &self,
        section: Section,
        parts: Parts<'_>,
        shared: &Shared<'_>,
        mask: Mask,
    ) -> [Mask; 2] {
        parts.2.call((parts.0, parts.1), shared, mask, |call| {
            // SAFETY: by this function's contract.
            unsafe { self.entries[section as usize].0(call) };
            [call.active, call.failed]
        })
    }

    /// Runs a section for one lane, and a step up to `most` times. Gives how often it has begun, whether the lane has reached
    /// the end, and whether it has failed.
    ///
    /// # Safety
    /// The machine must be of this code's program, with its frame bound to `shared`.
    pub(in crate::cpu) unsafe fn run_scalar(
        &self,
        section: Section,
        parts: Parts<'_>,
        shared: &Shared<'_>,
        (lane, most): (usize, u64),
    ) -> (u64, bool, bool) {
        parts.2.call((parts.0, parts.1), shared, 0, |call| {
            // SAFETY: by this function's contract.
            let outcome = unsafe { self.entries[section as usize].1(call, lane as u64, most) };
            (outcome / 2, outcome % 2 == 1, call.failed != 0)
        })
    }
}
