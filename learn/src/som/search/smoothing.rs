//! Smoothing on a GPU: the launches of `smoothing.cu`.

use super::super::Grid;
use super::super::smoothing::Gaussian;
use super::gpu::launch;
use crate::Result;
use astragal_gpu_runtime::{Arg, Buffer, Function, Module};

pub(super) struct Smoother {
    along: Function,
    down: Function,
}

impl Smoother {
    pub(super) fn new(module: &Module) -> Result<Self> {
        Ok(Self { along: module.function("smooth_along")?, down: module.function("smooth_down")? })
    }

    /// Gives the weights the bits that the CPU's smoothing would. The first row of `sums` has the nodes' sums.
    pub(super) fn smooth(
        &self,
        (grid, radius): (Grid, f64),
        (scales, sums): &(Buffer<f64>, Buffer<i64>),
        weights: &mut Buffer<f32>,
    ) -> Result<()> {
        let (device, Gaussian { along, down }) = (sums.device(), Gaussian::new(grid, radius));
        let (width, kinds) = (scales.len() + 1, 1 + usize::from(grid.is_hexagonal()));
        assert!(sums.shape()[1] == grid.nodes() * width && weights.len() == grid.nodes() * scales.len());
        let (mut sheet, mut factors) =
            (vec![grid.rows(), grid.columns(), width, kinds, grid.is_toroidal().into(), 0], Vec::new());
        for list in along.iter().chain([&down]) {
            factors.extend(list.iter().flat_map(|&(shift, factor)| [shift as f64, factor]));
            sheet.push(factors.len() / 2);
        }
        let sheet = Vec::from_iter(sheet.into_iter().flat_map(|word| (word as u32).to_ne_bytes()));
        let (factors, mut seen) = (
            Buffer::from_slice(device, &factors)?,
            Buffer::<f64>::zeros(device, &[kinds, grid.nodes(), width])?,
        );
        let blocks = [seen.len(), weights.len()].map(|threads| threads.div_ceil(128));
        // SAFETY: the arguments match, and the buffers have the grid's sizes.
        unsafe {
            let arguments =
                [Arg::bytes(&sheet), (&factors).into(), sums.into(), scales.into(), (&mut seen).into()];
            launch(&self.along, device, blocks[0], 128, &arguments)?;
            launch(
                &self.down,
                device,
                blocks[1],
                128,
                &[Arg::bytes(&sheet), (&factors).into(), (&seen).into(), weights.into()],
            )
        }
    }
}
