//! Chains on a GPU: the launches of `multiply.cu` and `small.cu`.

use super::{Chain, Engine, OnCpu};
use crate::block::{Block, pieces};
use crate::gpu::{Kernel, THREADS, size, source};
use crate::{Layout, Matrix, Real, Result};
use astragal_gpu_runtime::{Device, Seed, Stream};
use std::cell::RefCell;
use std::collections::HashMap;
use std::marker::PhantomData;

pub(crate) const CUDA: &str = include_str!("small.cu");

/// The multiply-adds of a launch for each multiprocessor: a tenth of a second for one with four `f64` units.
const WORK_OF_LAUNCH: usize = 1 << 28;

/// The rows of tiles that are taken together, column after column.
const BAND: usize = 8;

/// How the kernel copies a factor, whose columns are the terms.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Access {
    AnySteps,
    PairsOfRows,
    PairsOfTerms,
}

impl Access {
    fn of<T: Real>(factor: Block<T>) -> Self {
        let has_pairs = |it: Block<T>| {
            it.down() == 1
                && it.across() % 2 == 0
                && it.rows().is_multiple_of(2)
                && it.at(0, 0).addr().is_multiple_of(16)
        };
        match (has_pairs(factor), has_pairs(factor.t())) {
            (true, _) => Self::PairsOfRows,
            (_, true) => Self::PairsOfTerms,
            _ => Self::AnySteps,
        }
    }
}

/// The form of a product's kernel.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Tiling {
    /// The rows, and the columns, of a tile.
    pub side: usize,
    pub access: [Access; 2],
    pub stages: usize,
    pub uses_tensors: bool,
    pub negates: bool,
}

impl Tiling {
    pub(crate) fn source<T: Real>(self) -> String {
        let constants = [
            ("SIDE", self.side),
            ("LEFT_ACCESS", self.access[0] as usize),
            ("RIGHT_ACCESS", self.access[1] as usize),
            ("BAND", BAND),
            ("STAGES", self.stages),
            ("BLOCKS", self.blocks::<T>()),
            ("NEGATES", self.negates.into()),
        ];
        let file =
            format!("#define USES_TENSORS {}\n{}", u8::from(self.uses_tensors), include_str!("multiply.cu"));
        source::<T>(&constants, &file)
    }

    /// The blocks that share a multiprocessor. Their sums take half of its registers at the most.
    fn blocks<T>(self) -> usize {
        if self.side * self.side * size_of::<T>() > 1 << 16 { 1 } else { 2 }
    }

    fn stage_bytes<T>(self) -> usize {
        let layer =
            |access| if access == Access::PairsOfTerms { 20 * self.side } else { 16 * (self.side + 4) };
        (layer(self.access[0]) + layer(self.access[1])) * size_of::<T>()
    }
}

/// The engine of one stream of a GPU. It keeps the kernels that it has looked up.
pub(crate) struct OnGpu<'d, T> {
    device: &'d Device,
    pub stream: Stream,
    products: RefCell<HashMap<Tiling, Kernel>>,
    others: RefCell<HashMap<&'static str, Kernel>>,
    marker: PhantomData<T>,
}

impl<'d, T: Real> OnGpu<'d, T> {
    pub(crate) fn new(device: &'d Device, stream: Stream) -> Self {
        Self { device, stream, products: RefCell::default(), others: RefCell::default(), marker: PhantomData }
    }

    /// A kernel on this stream.
    pub(crate) fn kernel(&self, name: &'static str, source: impl FnOnce() -> String) -> Result<Kernel> {
        if let Some(kernel) = self.others.borrow().get(name) {
            return Ok(kernel.clone());
        }
        let kernel = Kernel::new(self.device, &source(), name)?.on(&self.stream);
        Ok(self.others.borrow_mut().entry(name).or_insert(kernel).clone())
    }

    /// Large tiles read less, and small ones fill the GPU sooner.
    fn tiling(&self, [c, a, b]: [Block<T>; 3], uses_tensors: bool, negates: bool) -> Tiling {
        let info = self.device.info();
        let is_large = c.rows().min(c.columns()) > 64
            && c.rows().div_ceil(128) * c.columns().div_ceil(128) >= info.processors;
        let side = if is_large && info.shared_memory >= 12_000 * size_of::<T>() { 128 } else { 64 };
        let access = if uses_tensors { [a, b.t()].map(Access::of) } else { [Access::AnySteps; 2] };
        let tiling = Tiling { side, access, stages: 0, uses_tensors, negates };
        let room = info.shared_memory / tiling.blocks::<T>() - 1024;
        Tiling { stages: (room / tiling.stage_bytes::<T>()).clamp(2, 4), ..tiling }
    }

    unsafe fn multiply_by(&self, tiling: Tiling, [c, a, b]: [Block<T>; 3], from_zero: bool) -> Result<()> {
        let known = self.products.borrow().get(&tiling).cloned();
        let compile =
            || Kernel::new(self.device, &tiling.source::<T>(), "multiply").map(|it| it.on(&self.stream));
        let kernel = known.map_or_else(compile, Ok)?.with_shared(tiling.stages * tiling.stage_bytes::<T>());
        self.products.borrow_mut().entry(tiling).or_insert_with(|| kernel.clone());

        let (side, processors) = (tiling.side, self.device.info().processors);
        let mut tiles = c.rows().div_ceil(side) * c.columns().div_ceil(side);
        // A few long tiles at the end would keep the whole GPU waiting, so their corner of the last band gets small ones.
        let top = (c.rows().div_ceil(side) - 1) / BAND * BAND * side;
        let band = (c.rows() - top).div_ceil(side);
        let columns = (tiles % processors).div_ceil(band);
        if side == 128
            && a.columns() >= 1024
            && (1..processors / 4).contains(&(band * columns))
            && columns * side < c.columns()
        {
            let (rows, columns) = (top..c.rows(), (c.columns().div_ceil(side) - columns) * side..c.columns());
            tiles -= band * columns.len().div_ceil(side);
            let corner = [
                c.with_rows(rows.clone()).with_columns(columns.clone()),
                a.with_rows(rows),
                b.with_columns(columns),
            ];
            // SAFETY: the caller answers for the blocks, and the launches below leave the corner out.
            unsafe {
                self.multiply_by(self.tiling(corner, tiling.uses_tensors, tiling.negates), corner, from_zero)
            }?;
        }
        let (b, speed) = (b.t(), if tiling.uses_tensors || size_of::<T>() == 4 { 32 } else { 1 });
        let each = (speed * WORK_OF_LAUNCH / (side * side * a.columns())).max(2);
        for tiles in pieces(tiles, each * processors) {
            // Waiting keeps the driver from joining launches into one that a display's watchdog would end.
            if tiles.start > 0 {
                self.stream.synchronize()?;
            }
            self.device.check_interrupt()?;
            let arguments = [c.arg(), a.arg(), b.arg(), size(from_zero.into()), size(tiles.start)];
            // SAFETY: the arguments match, and the caller answers for the blocks.
            unsafe { kernel.launch(tiles.len(), THREADS, &arguments) }?;
        }
        Ok(())
    }
}

impl<T: Real> Engine<T> for OnGpu<'_, T> {
    const SMALL: usize = 128;

    unsafe fn multiply(&self, c: Block<T>, a: Block<T>, b: Block<T>, chain: Chain) -> Result<()> {
        let (c, a, b) = if c.is_row_major() { (c.t(), b.t(), a.t()) } else { (c, a, b) };
        let uses_tensors = size_of::<T>() == 8 && has_exact_tensors(self.device)?;
        // SAFETY: the caller answers for the blocks.
        unsafe {
            self.multiply_by(self.tiling([c, a, b], uses_tensors, chain.negates), [c, a, b], chain.from_zero)
        }
    }

    unsafe fn combine(&self, alpha: T, a: Block<T>, beta: T, c: Block<T>) -> Result<()> {
        let (a, c) = if c.is_row_major() { (a.t(), c.t()) } else { (a, c) };
        let kernel = self.kernel("combine", || source::<T>(&[], CUDA))?;
        // SAFETY: the arguments match, and the caller answers for the blocks.
        unsafe { kernel.launch_over(c.rows() * c.columns(), &[alpha.into(), a.arg(), beta.into(), c.arg()]) }
    }

    unsafe fn substitute(&self, lower: Block<T>, is_unit: bool, sides: Block<T>) -> Result<()> {
        let kernel = self.kernel("substitute", || source::<T>(&[], CUDA))?;
        // SAFETY: the arguments match, and the caller answers for the blocks.
        unsafe {
            kernel.launch_over(
                32 * sides.columns().div_ceil(2),
                &[lower.arg(), size(is_unit.into()), sides.arg()],
            )
        }
    }
}

/// Whether the GPU has a fast tensor instruction for `f64` that makes a chain. NVIDIA does not promise that, so it has to
/// give the CPU's bits for a product with wide exponents, subnormals, zeros of both signs and cancelling terms.
fn has_exact_tensors(device: &Device) -> Result<bool> {
    struct Verdict(bool);
    let probe = || -> Result<_> {
        if device.info().compute_capability != Some((9, 0)) {
            return Ok(Verdict(false));
        }
        let value = |matrix: u64, (row, column): (usize, usize)| {
            let word = Seed::new(matrix).child((64 * row + column) as u64).value();
            let fraction = word as i64 as f64 / (1u64 << 63) as f64;
            match row / 16 {
                0 => fraction,
                1 => libm::ldexp(fraction, (word % 61) as i32 - 30),
                2 => libm::ldexp(fraction, if matrix == 0 { -1050 } else { -525 }),
                _ => (1.3 * fraction).round() * 0.0f64.max((word % 8) as f64 - 6.0),
            }
        };
        let product = |device: &Device| -> Result<Vec<u64>> {
            let matrix = |number, columns| {
                let values = ndarray::Array2::from_shape_fn((64, columns), |at| value(number, at));
                Matrix::<f64>::from_array(device, &values)?.view().to_matrix(Layout::ColumnMajor)
            };
            let (mut c, a, b) = (matrix(0, 64)?, matrix(1, 11)?, matrix(2, 11)?);
            let shape = c.shape();
            let blocks = [Block::of_mut(c.buffer_mut(), shape)?, Block::of(a.view())?, Block::of(b.t())?];
            let gpu = OnGpu::new(device, device.stream());
            // SAFETY: the three matrices are live and apart.
            unsafe {
                match device.is_gpu() {
                    true => gpu.multiply_by(gpu.tiling(blocks, true, true), blocks, false)?,
                    false => OnCpu(device).multiply(blocks[0], blocks[1], blocks[2], Chain::SUBTRACT)?,
                }
            }
            Ok(c.buffer().to_vec()?.into_iter().map(f64::to_bits).collect())
        };
        Ok(Verdict(product(device)? == product(&Device::cpu())?))
    };
    Ok(device.attached(probe)?.0)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Nothing else would notice if the probe failed: the products would only be slower.
    #[test]
    fn an_h100_makes_chains_on_its_tensor_cores() {
        for gpu in astragal_testing::gpus() {
            assert_eq!(has_exact_tensors(&gpu).unwrap(), gpu.info().compute_capability == Some((9, 0)));
        }
    }

    #[test]
    fn a_gpu_without_them_gives_the_same_bits() {
        for (device, rows) in astragal_testing::gpus().iter().flat_map(|gpu| [(gpu, 131), (gpu, 2001)]) {
            let values = ndarray::Array2::from_shape_fn((rows, 77), |(row, column)| {
                libm::sin((77 * row + column) as f64)
            });
            let a = Matrix::<f64>::from_array(device, &values).unwrap();
            let mut found = Matrix::<f64>::zeros(device, rows, rows, Layout::ColumnMajor).unwrap();
            let (shape, gpu) = (found.shape(), OnGpu::new(device, device.stream()));
            let blocks = [Block::of_mut(found.buffer_mut(), shape), Block::of(a.view()), Block::of(a.t())]
                .map(Result::unwrap);
            // SAFETY: both matrices are live and apart.
            unsafe {
                gpu.multiply_by(Tiling { stages: 2, ..gpu.tiling(blocks, false, false) }, blocks, true)
            }
            .unwrap();
            assert!(found.to_array().unwrap() == crate::matmul(&a, a.t()).unwrap().to_array().unwrap());
        }
    }
}
