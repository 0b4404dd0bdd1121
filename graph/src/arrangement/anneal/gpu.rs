//! The launches of `anneal.cu`.

use super::super::level::{Level, places};
use super::{Annealer, SLACK, STRETCH, Schedule, draw_move};
use crate::{Result, WORDS_CUDA};
use astragal_gpu_runtime::{Buffer, Device, Function, LaunchConfig, Module};
use astragal_kernel::Val;
use astragal_rng::Key;

pub(super) struct GpuAnnealer {
    device: Device,
    anneal: Function,
}

fn source() -> String {
    let draw = astragal_kernel::Function::trace(
        "draw_move",
        |_, (key, [chain, stretch, index, nodes]): ([Val<u32>; 2], [Val<u32>; 4])| {
            draw_move(Key::from_words(key), chain, stretch, index, nodes)
        },
    );
    let constants = format!("constexpr u32 STRETCH = {STRETCH};\nconstexpr double SLACK = {SLACK:?};\n");
    [draw.expect("the function is pure").cuda(), WORDS_CUDA, &constants, include_str!("anneal.cu")].concat()
}

impl GpuAnnealer {
    pub(super) fn new(device: &Device) -> Result<Self> {
        Ok(Self { device: device.clone(), anneal: Module::compile(device, &source())?.function("anneal")? })
    }
}

impl Annealer for GpuAnnealer {
    fn anneal(&self, level: &Level, schedule: &Schedule, orders: &mut [Vec<u32>]) -> Result<()> {
        let (device, nodes) = (&self.device, level.nodes());
        let (offsets, targets, lengths) = (
            Buffer::from_slice(device, &level.offsets)?,
            Buffer::from_slice(device, &level.targets)?,
            Buffer::from_slice(device, &level.lengths)?,
        );
        let (weights, temperatures) = (
            Buffer::from_slice(device, &level.weights)?,
            Buffer::from_slice(device, &schedule.temperatures)?,
        );
        let mut places =
            Buffer::from_slice(device, &Vec::from_iter(orders.iter().flat_map(|order| places(order))))?;
        let (mut new_places, mut all) =
            (Buffer::<u32>::zeros(device, &[places.len()])?, Buffer::from_slice(device, &orders.concat())?);
        for pass in &schedule.passes {
            let grid = [(nodes + pass.shift as usize).div_ceil(STRETCH) as u32, orders.len() as u32, 1];
            let mut arguments = vec![
                (&offsets).into(),
                (&targets).into(),
                (&weights).into(),
                (&lengths).into(),
                (&temperatures).into(),
                (&places).into(),
                (&mut new_places).into(),
                (&mut all).into(),
            ];
            let [low, high] = pass.key.words().map(Val::get);
            arguments.extend(
                [nodes as u32, schedule.first_chain, low, high, pass.shift, pass.sweeps].map(Into::into),
            );
            arguments.push(pass.cooling.into());
            // SAFETY: each order is a permutation of the level's nodes, and each block writes only its own stretch of one.
            unsafe {
                self.anneal.launch(
                    &device.stream(),
                    LaunchConfig { grid, block: [32, 1, 1], shared_bytes: 0 },
                    &arguments,
                )?
            };
            std::mem::swap(&mut places, &mut new_places);
        }
        orders
            .iter_mut()
            .zip(all.to_vec()?.chunks_exact(nodes))
            .for_each(|(order, new)| order.copy_from_slice(new));
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_kernel_compiles() {
        astragal_testing::assert_compiles(&super::source());
    }
}
