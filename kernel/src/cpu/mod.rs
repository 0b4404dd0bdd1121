//! The CPU back end.
//!
//! `tape` lowers a program to calls of SIMD `routines`, some of which `fusion` pairs. They work on wide
//! `registers`, which `liveness` lets the tape reuse so that they stay in the L1 cache. A `machine` runs the tape
//! for 128 items at a time under a mask, and `backend` gives each thread a machine.

mod backend;
mod contended;
mod fusion;
mod liveness;
mod machine;
mod registers;
mod routines;
mod simd;
mod tape;

pub(crate) use backend::CpuBackend;
pub use simd::Simd;
pub(crate) use simd::accelerated;
pub(crate) use tape::Tape;

/// One bit for each lane.
type Mask = u128;

/// Items under way in one machine. Fewer would pay more for dispatch, and more would spill out of L1.
const LANES: usize = Mask::BITS as usize;

/// Lanes that a routine handles as one; it skips the blocks in which no lane is active.
const BLOCK: usize = 32;

/// Calls `visit` with each lane of the mask, in order.
#[inline(always)]
fn for_lanes(mask: Mask, mut visit: impl FnMut(usize)) {
    if mask == Mask::MAX {
        for first in (0..LANES).step_by(4) {
            (first..first + 4).for_each(&mut visit);
        }
        return;
    }
    for (base, mut half) in [(0, mask as u64), (64, (mask >> 64) as u64)] {
        while half != 0 {
            visit(base + half.trailing_zeros() as usize);
            half &= half - 1;
        }
    }
}
