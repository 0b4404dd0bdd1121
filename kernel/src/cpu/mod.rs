//! The CPU back end.
//!
//! The `backend` gives each thread a `machine`, which has 128 items under way in its `registers`. It runs them with the
//! `interpreter` until `native` has compiled the kernel. Both keep the variables in the same places, so compiled code can take
//! over between two steps.

mod backend;
mod interpreter;
mod machine;
mod native;
mod registers;
mod results;
mod shared;
mod simd;

pub(crate) use backend::CpuBackend;
pub(crate) use interpreter::Tape;
pub(crate) use native::Supply;
pub use native::{CpuCode, cpu_compiler, take_compiler_problem};
pub use simd::Simd;
pub(crate) use simd::accelerated;

/// One bit for each lane.
type Mask = u128;

/// Items under way in one machine. Fewer would pay more for dispatch, and more would spill out of L1.
const LANES: usize = Mask::BITS as usize;

/// Lanes that a routine handles as one; it skips the blocks in which no lane is active.
const BLOCK: usize = 32;

/// The mask of the first lanes.
fn first_lanes(count: usize) -> Mask {
    !Mask::MAX.unbounded_shl(count as u32)
}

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
