//! The shape of a launch, and its arguments.

use crate::cuda::Allocation;
use crate::memory::Storage;
use crate::{Buffer, Device, Element, Error, Result};
use std::fmt;
use std::ops::Range;
use std::sync::Arc;

const MOST_BLOCKS: [u32; 3] = [i32::MAX as u32, 65_535, 65_535];
const MOST_THREADS: [u32; 3] = [1024, 1024, 64];

/// The grid, blocks and dynamic shared memory of one launch.
///
/// [`Function::covering`](crate::Function::covering) and [`Function::resident`](crate::Function::resident)
/// work one out from a kernel's occupancy.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct LaunchConfig {
    /// Blocks along x, y and z. With no blocks, the launch does nothing.
    pub grid: [u32; 3],
    /// Threads of a block along x, y and z.
    pub block: [u32; 3],
    /// Dynamic shared memory of a block.
    pub shared_bytes: usize,
}

impl Device {
    /// Splits blocks of so many multiplications each into launches that stay far below a display's watchdog, even in
    /// `f64` on a weak GPU. It waits between two, so that the driver cannot join them, and heeds an interrupt.
    #[doc(hidden)]
    pub fn in_short_launches<E: From<Error>>(
        &self,
        blocks: usize,
        work_of_block: usize,
        mut launch: impl FnMut(Range<usize>) -> Result<(), E>,
    ) -> Result<(), E> {
        /// The work that takes about a tenth of a second for a multiprocessor with four `f64` units.
        const WORK_OF_PROCESSOR: usize = 1 << 28;
        let processors = self.gpu.as_ref().map_or_else(|| self.threads(), |gpu| gpu.info.processors);
        let size = processors * (WORK_OF_PROCESSOR / work_of_block.max(1)).clamp(1, 1 << 20);
        for first in (0..blocks).step_by(size) {
            if first > 0 {
                self.stream().synchronize()?;
                self.check_interrupt()?;
            }
            launch(first..blocks.min(first + size))?;
        }
        Ok(())
    }
}

impl LaunchConfig {
    /// At least one thread for each point of a problem of 1, 2 or 3 dimensions, in blocks of at most
    /// `threads`. `size` lists x first, the axis along which memory should be contiguous.
    ///
    /// Blocks have power-of-two sides: up to a warp along x, and then as near a cube as the problem allows.
    pub fn covering(size: &[usize], threads: u32) -> Result<Self> {
        if !(1..=3).contains(&size.len()) || !(1..=1024).contains(&threads) {
            let problem = format!(
                "a launch needs 1 to 3 dimensions and 1 to 1024 threads a block, not {size:?} and {threads}"
            );
            return Err(Error::Invalid(problem));
        }
        let size: [usize; 3] = std::array::from_fn(|axis| size.get(axis).copied().unwrap_or(1));
        let mut block = [1u32; 3];
        let blocks = |block: [u32; 3], axis: usize| size[axis].div_ceil(block[axis] as usize);
        for _ in 0..threads.ilog2() {
            let growable = (0..3).filter(|&axis| blocks(block, axis) > 1 && block[axis] < MOST_THREADS[axis]);
            let urgency = |&axis: &usize| {
                let grid_fits = blocks(block, axis) <= MOST_BLOCKS[axis] as usize;
                (grid_fits, axis != 0 || block[0] >= 32, block[axis])
            };
            match growable.min_by_key(urgency) {
                Some(axis) => block[axis] *= 2,
                None => break,
            }
        }
        if (0..3).any(|axis| blocks(block, axis) > MOST_BLOCKS[axis] as usize) {
            return Err(Error::Invalid(format!(
                "size {size:?} needs more blocks than CUDA's {MOST_BLOCKS:?}"
            )));
        }
        Ok(Self { grid: std::array::from_fn(|axis| blocks(block, axis) as u32), block, shared_bytes: 0 })
    }

    /// The number of threads launched.
    pub fn threads(&self) -> usize {
        self.grid
            .iter()
            .chain(&self.block)
            .fold(1, |threads, &extent| threads.saturating_mul(extent as usize))
    }
}

/// One argument of a kernel launch, made with `into()`.
///
/// | Rust | CUDA parameter |
/// | --- | --- |
/// | `&Buffer<T>` | `const T*` |
/// | `&mut Buffer<T>` | `T*` |
/// | an [`Element`] | the same scalar type |
/// | [`Arg::bytes`] | a struct passed by value |
pub struct Arg<'a>(pub(crate) Passed<'a>);

pub(crate) enum Passed<'a> {
    Scalar([u8; 8]),
    Bytes(&'a [u8]),
    /// `None` stands for a CPU buffer, which no launch accepts.
    Memory {
        allocation: Option<&'a Arc<Allocation>>,
        write: bool,
    },
}

impl<'a> Arg<'a> {
    /// A struct, as the bytes of its CUDA layout.
    pub fn bytes(bytes: &'a [u8]) -> Self {
        Self(Passed::Bytes(bytes))
    }

    fn memory<T: Element>(buffer: &'a Buffer<T>, write: bool) -> Self {
        let allocation = match &buffer.storage {
            Storage::Gpu(allocation) => Some(allocation),
            Storage::Host(_) => None,
        };
        Self(Passed::Memory { allocation, write })
    }
}

impl<T: Element> From<T> for Arg<'_> {
    fn from(value: T) -> Self {
        let mut bytes = [0; 8];
        bytes[..size_of::<T>()].copy_from_slice(bytemuck::bytes_of(&value));
        Self(Passed::Scalar(bytes))
    }
}

impl<'a, T: Element> From<&'a Buffer<T>> for Arg<'a> {
    fn from(buffer: &'a Buffer<T>) -> Self {
        Self::memory(buffer, false)
    }
}

impl<'a, T: Element> From<&'a mut Buffer<T>> for Arg<'a> {
    fn from(buffer: &'a mut Buffer<T>) -> Self {
        Self::memory(buffer, true)
    }
}

impl fmt::Debug for Arg<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Arg").finish_non_exhaustive()
    }
}
