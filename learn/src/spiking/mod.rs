//! Spiking neurons: Poisson inputs, leaky integrate-and-fire ensembles, and an associative memory made of them.
//!
//! ```
//! use astragal_gpu_runtime::{Device, Seed};
//! use astragal_learn::spiking::{AssociativeMemory, MemoryOptions};
//! use ndarray::array;
//!
//! let index = array![[1.0, 0.0, 0.0], [0.0, 1.0, 0.0], [0.0, 0.0, 1.0]];
//! let stored = array![[1.0, 0.0], [0.0, 1.0], [-1.0, 0.0]];
//! let mut options = MemoryOptions::default();
//! options.synapse = 0.025; // slower than the default, and calmer
//! let memory = AssociativeMemory::new(&index, &stored, &options, Seed::new(1))?;
//! let device = Device::auto().0;
//!
//! // Many cues at once, each held for 100 steps. The last is like no index vector.
//! let recalled = memory.recall(&device, &array![[0.2, 0.7, -0.1], [0.1, 0.1, 0.1]], 100)?;
//! assert_eq!(recalled.nearest, [Some(1), None]);
//!
//! // Or step by step, here with a probe on item 2.
//! let mut simulation = memory.start(&device, &[2])?;
//! for _ in 0..100 {
//!     simulation.step(&[0.2, 0.0, 0.8])?;
//! }
//! assert!((simulation.output()[0] + 1.0).abs() < 0.3 && simulation.output()[1] == 0.0);
//! assert!(simulation.probes()[0].spikes.events.len() > 100);
//! # Ok::<(), astragal_learn::Error>(())
//! ```
//!
//! Times are in seconds and rates in hertz. Every result has the same bits on every device. Decoders come from a singular
//! value decomposition on the CPU, which differs in its last bits between machines: to have one digest everywhere, keep
//! [the decoders](AssociativeMemory::decoders) and [give them back](MemoryOptions::decoders).

mod ensemble;
mod memory;
mod neuron;
mod poisson;
mod spikes;

pub use ensemble::Ensemble;
pub use memory::{AssociativeMemory, MemoryOptions, Probe, RecallResult, Simulation};
pub use neuron::Lif;
pub use poisson::PoissonGroup;
pub use spikes::{Spike, Spikes};

use crate::Result;
use crate::error::require;
use ndarray::ArrayView2;

/// The largest entry of a vector, and the largest gain. No current can then overflow `f32`.
const MOST_MAGNITUDE: f32 = 1e9;

const MOST_DIMENSIONS: usize = 1 << 16;

/// Refuses NaN, and entries beyond [`MOST_MAGNITUDE`].
fn check_entries(what: &str, rows: ArrayView2<'_, f32>) -> Result<()> {
    let fits = |entry: &f32| entry.abs() <= MOST_MAGNITUDE;
    if rows.fold(true, |all, entry| all & fits(entry)) {
        return Ok(());
    }
    rows.indexed_iter().try_for_each(|((row, column), entry)| {
        require!(
            fits(entry),
            "{what}: row {row}, column {column} (counted from 0) is {entry:e}, and must lie within \
             +-{MOST_MAGNITUDE:e}"
        );
        Ok(())
    })
}

fn check_dimensions(what: &str, dimensions: usize) -> Result<()> {
    require!(
        (1..=MOST_DIMENSIONS).contains(&dimensions),
        "{what} must have 1 to {MOST_DIMENSIONS} dimensions, not {dimensions}"
    );
    Ok(())
}

fn check_time_step(time_step: f64) -> Result<()> {
    require!((1e-9..=1e3).contains(&time_step), "the time step must be 1e-9 to 1000 s, not {time_step}");
    Ok(())
}
