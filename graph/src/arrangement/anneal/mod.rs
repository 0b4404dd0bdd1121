//! Annealing of orders by moving one node at a time, on the CPU and on a GPU alike.
//!
//! A pass cuts each order into stretches. A move within one changes no node's side of any node outside it, so all stretches
//! can be worked on at once, and each move's gain is still exact. The cuts shift from pass to pass.
//!
//! A move takes a random node and direction, and draws how much the cost may rise; at no temperature it must fall. The
//! node then passes its neighbours in the order one by one, and stays at the farthest place that the draw allows.
//! Passing one changes the cost by a term that needs only the link between the two, their lengths and their pulls: the
//! weight that ties each to earlier nodes, less that to later ones.

mod cpu;
mod gpu;

use super::level::Level;
use crate::Result;
use astragal_gpu_runtime::Device;
use astragal_kernel::{Mode, Native, Val};
use astragal_rng::Key;

/// The most nodes of a stretch.
pub(super) const STRETCH: usize = 256;

/// A node looks no farther than where the cost has risen by so many temperatures more than is allowed, times 256.
const SLACK: f64 = 3072.0;

/// What some chains do on one level.
pub(super) struct Schedule {
    pub first_chain: u32,
    /// Each chain's starting temperature, divided by 256.
    pub temperatures: Vec<f64>,
    pub passes: Vec<Pass>,
}

/// What each stretch of each order does once.
pub(super) struct Pass {
    pub key: Key<Native>,
    /// The first stretch lacks so many nodes.
    pub shift: u32,
    /// The moves for each node.
    pub sweeps: u32,
    /// The factor on the temperatures.
    pub cooling: f64,
}

/// A move in a stretch of `nodes` nodes: twice the node's place, plus 1 if it goes back; and 256 times a draw that is about
/// exponential, in powers of 2.
#[inline(always)]
fn draw_move<M: Mode>(
    key: Key<M>,
    chain: Val<u32, M>,
    stretch: Val<u32, M>,
    index: Val<u32, M>,
    nodes: Val<u32, M>,
) -> [Val<u32, M>; 2] {
    let [place, rise, fraction, _] = key.block(chain.cast(), stretch, index);
    [place.mul_high(nodes * 2), ((rise | 0x10000).leading_zeros() << 8) + (fraction >> 24)]
}

pub(super) trait Annealer: Send {
    fn anneal(&self, level: &Level, schedule: &Schedule, orders: &mut [Vec<u32>]) -> Result<()>;
}

pub(super) fn annealer(device: &Device) -> Result<Box<dyn Annealer>> {
    Ok(if device.is_gpu() {
        Box::new(gpu::GpuAnnealer::new(device)?)
    } else {
        Box::new(cpu::CpuAnnealer(device.clone()))
    })
}
