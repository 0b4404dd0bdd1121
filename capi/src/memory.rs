//! An associative memory of spiking neurons, stepped by its caller.

use crate::Device;
use crate::call::{Status, boxed, fill, free, give, guard, matrix, present};
use astragal_gpu_runtime::Seed;
use astragal_learn::spiking::{self, AssociativeMemory, Simulation};
use std::sync::Arc;

/// How a memory is built. Start from astragal_memory_options().
#[repr(C)]
#[derive(Debug, Clone, Copy)]
pub struct MemoryOptions {
    /// The neurons of each item, from 1 to 1024.
    pub neurons: usize,
    /// An item is silent while index . input is at most this, from 0 to 0.99.
    pub threshold: f64,
    /// The rates at index . input = 1 are drawn between these two, in Hz.
    pub max_rates: [f64; 2],
    /// The time constant of the filter on the output, in seconds.
    pub synapse: f64,
    /// The time of one step, in seconds.
    pub time_step: f64,
    /// The neurons' membrane time constant, in seconds.
    pub membrane_time: f64,
    /// The neurons' refractory time, in seconds.
    pub refractory_time: f64,
    /// The seed that draws the neurons.
    pub seed: u64,
    /// Whether each item draws neurons of its own, in place of one ensemble for all.
    pub own_ensembles: bool,
}

/// An associative memory of spiking neurons, with their state.
pub struct Memory {
    /// It borrows from `_items`, and so is declared, and dropped, first.
    simulation: Simulation<'static>,
    _items: Arc<AssociativeMemory>,
    dimensions: usize,
}

/// The default options of a memory.
#[unsafe(no_mangle)]
pub extern "C" fn astragal_memory_options() -> MemoryOptions {
    let spiking::MemoryOptions { neurons, threshold, max_rates, own_ensembles, synapse, neuron, .. } =
        Default::default();
    let (time_step, membrane_time, refractory_time) =
        (neuron.time_step, neuron.membrane_time, neuron.refractory_time);
    MemoryOptions {
        neurons,
        threshold,
        max_rates,
        synapse,
        time_step,
        membrane_time,
        refractory_time,
        seed: 0,
        own_ensembles,
    }
}

/// Sets up a memory at rest. An input that is like row i of `index` (`items` x `dimensions`) brings out row i of `stored`
/// (`items` x `outputs`). Both are row-major, and are copied. NULL for `options` takes the defaults.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn astragal_memory_new(
    device: Option<&Device>,
    index: *const f32,
    stored: *const f32,
    items: usize,
    dimensions: usize,
    outputs: usize,
    options: Option<&MemoryOptions>,
    memory: *mut *mut Memory,
) -> Status {
    let set_up = || {
        let (given, mut options) = (
            options.copied().unwrap_or_else(|| astragal_memory_options()),
            spiking::MemoryOptions::default(),
        );
        (options.neurons, options.threshold, options.max_rates) =
            (given.neurons, given.threshold, given.max_rates);
        (options.own_ensembles, options.synapse, options.neuron.time_step) =
            (given.own_ensembles, given.synapse, given.time_step);
        (options.neuron.membrane_time, options.neuron.refractory_time) =
            (given.membrane_time, given.refractory_time);
        // SAFETY: by the contract of all calls.
        let (index, stored) = unsafe {
            (matrix(index, [items, dimensions], "index")?, matrix(stored, [items, outputs], "stored")?)
        };
        let items = Arc::new(AssociativeMemory::new(index, stored, &options, Seed::new(given.seed))?);
        // SAFETY: the items stay where they are until the `Memory` is dropped, after its simulation.
        let simulation = unsafe { &*Arc::as_ptr(&items) }.start(&present(device, "device")?.0, &[])?;
        Ok(boxed(Memory { simulation, _items: items, dimensions }))
    };
    // SAFETY: by the contract of all calls.
    guard(|| unsafe { give(memory, "memory", set_up) })
}

/// Advances a memory by one time step with an `input` of `dimensions` numbers, and writes its `outputs` numbers to `output`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn astragal_memory_step(
    memory: Option<&mut Memory>,
    input: *const f32,
    output: *mut f32,
) -> Status {
    guard(|| {
        let Memory { simulation, dimensions, .. } = present(memory, "memory")?;
        present(Some(()).filter(|()| !output.is_null()), "output")?;
        // SAFETY: by the contract of all calls.
        let input = unsafe { matrix(input, [1, *dimensions], "input") }?;
        let values = simulation.step(input.to_slice().unwrap_or_default())?;
        // SAFETY: by the contract of all calls.
        unsafe { fill(output, [1, values.len()], "output", values.iter().copied()) }
    })
}

/// Frees a memory.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn astragal_memory_free(memory: *mut Memory) {
    // SAFETY: by the contract of all calls.
    unsafe { free(memory) }
}
