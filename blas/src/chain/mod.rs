//! Products and triangular solves with the same bits on every device.
//!
//! Each entry of a product is one *chain* of fused multiply-adds, in the order of the inner index. Tiles and threads only
//! decide who holds the chain at which time, so they cannot change its bits. A triangular solve or an LU decomposition that
//! is built of such products has the bits of the textbook's loops, whatever its block sizes.

mod cpu;
mod gpu;
mod lanes;

pub(crate) use cpu::{Compiled, OnCpu, Routine, best_routine, substitute};
pub(crate) use gpu::OnGpu;
#[cfg(test)]
pub(crate) use gpu::{Access, CUDA, Tiling};

use crate::block::Block;
use crate::{Real, Result};

/// What a product does to its target.
#[derive(Debug, Clone, Copy)]
#[allow(unreachable_pub, reason = "named by the sealed trait")]
pub struct Chain {
    /// Whether the terms are subtracted.
    pub negates: bool,
    /// Whether the chain starts at 0, and not at the target's entry.
    pub from_zero: bool,
}

impl Chain {
    pub(crate) const SUBTRACT: Self = Self { negates: true, from_zero: false };
}

/// Which triangle of a square matrix a solve uses.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Triangle {
    pub lower: bool,
    /// Whether its diagonal is taken to be ones.
    pub unit: bool,
}

/// The operations on blocks that one kind of device has.
///
/// # Safety of all methods
/// The blocks must be live on that device, and nothing else may use what is written, or write what is read.
pub(crate) trait Engine<T: Real> {
    /// The most rows that [`substitute`](Self::substitute) takes.
    const SMALL: usize;

    /// Takes each entry of `c` through its chain of `a b`. There is at least one term.
    unsafe fn multiply(&self, c: Block<T>, a: Block<T>, b: Block<T>, chain: Chain) -> Result<()>;

    /// Sets each entry of `c` to `alpha a + beta c` by one fused multiply-add, or to `alpha a` if `beta` is 0.
    unsafe fn combine(&self, alpha: T, a: Block<T>, beta: T, c: Block<T>) -> Result<()>;

    /// Does the work of [`solve_lower`](Self::solve_lower) for few rows.
    unsafe fn substitute(&self, lower: Block<T>, is_unit: bool, sides: Block<T>) -> Result<()>;

    /// Solves with the lower triangle, in place of the sides. Row i subtracts its terms from the first column to the last,
    /// and is then divided by the diagonal, unless that `is_unit`.
    unsafe fn solve_lower(&self, lower: Block<T>, is_unit: bool, sides: Block<T>) -> Result<()> {
        // SAFETY: the caller answers for the blocks, and the parts of the sides do not overlap.
        unsafe {
            if sides.is_empty() {
                return Ok(());
            } else if sides.rows() <= Self::SMALL {
                return self.substitute(lower, is_unit, sides);
            }
            let half = (sides.rows() / 2).next_multiple_of(Self::SMALL);
            let [[first, _], [below, second]] = lower.split_rows(half).map(|rows| rows.split_columns(half));
            let [top, bottom] = sides.split_rows(half);
            self.solve_lower(first, is_unit, top)?;
            self.multiply(bottom, below, top, Chain::SUBTRACT)?;
            self.solve_lower(second, is_unit, bottom)
        }
    }

    /// Solves with either triangle. An upper one is a lower one when its rows and columns are taken from the last.
    unsafe fn solve(&self, matrix: Block<T>, triangle: Triangle, sides: Block<T>) -> Result<()> {
        let (matrix, sides) = match triangle.lower {
            true => (matrix, sides),
            false => (matrix.upside_down().t().upside_down().t(), sides.upside_down()),
        };
        // SAFETY: the caller answers for the blocks.
        unsafe { self.solve_lower(matrix, triangle.unit, sides) }
    }
}

/// Evaluates an expression with the [`Engine`] of a device.
macro_rules! with_engine {
    ($device:expr, |$engine:ident| $work:expr) => {
        if $device.is_gpu() {
            let $engine = $crate::chain::OnGpu::new($device, $device.stream());
            $work
        } else {
            let $engine = $crate::chain::OnCpu($device);
            $device.install(|| $work)
        }
    };
}
pub(crate) use with_engine;
