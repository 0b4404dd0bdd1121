//! An associative clean-up memory, with a small ensemble for each item. `cpu.rs` and `memory.cu` are twins.
//!
//! An item's drive is index . input, summed by fused multiply-adds from the first dimension to the last. Index vectors are
//! held in tiles of 32 items, so that the lanes of a warp or of a SIMD register each follow one such chain.
//!
//! The decoders are rounded to integer weights. An item's part in the output is the sum of the weights of its neurons that
//! have spiked, times its stored vector and a power of two, and is rounded to integers as well. So all sums over neurons and
//! items are exact. They make up a report: the output's sums, then the number of spikes, and then for each probe a mask of
//! spikes for each group of its neurons.

mod cpu;
mod gpu;
mod recall;
mod simulation;
mod tuning;

pub use recall::RecallResult;
pub use simulation::{Probe, Simulation};
pub use tuning::MemoryOptions;

use super::neuron::smoothing;
use super::{Lif, check_dimensions, check_entries};
use crate::error::require;
use crate::{Error, Result};
use astragal_gpu_runtime::{Device, Hasher, Seed, zeroed_vec};
use bytemuck::{Pod, Zeroable, cast_slice};
use ndarray::{Array2, ArrayView1, ArrayView2, ArrayViewMut2, AsArray, Ix2};
use rayon::prelude::*;
use std::fmt;
use std::ops::Range;
use std::sync::{Arc, Mutex, PoisonError};
use tuning::{Tuning, WEIGHT_BITS};

/// The items of a tile, and the neurons of a group.
const LANES: usize = 32;

const MOST_ITEMS: usize = 1 << 26;

/// Adding this to a number below 2^51 rounds it, and leaves the integer in the low bits of the sum.
const ROUNDER: f64 = (3u64 << 51) as f64;

/// The bits that the shortest stored vector must keep in the output's sums.
const LEAST_TERM_BITS: i32 = 16;

/// One dimension of the index vectors of a tile.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, align(64))]
struct Column([f32; LANES]);

/// Items that each have an index vector, a stored vector and an ensemble of spiking neurons.
///
/// An ensemble is driven by index . input, and decodes a step from 0 to 1 at the threshold. The output is the sum of the
/// stored vectors weighted by the decoded values, through a synapse. Index vectors and inputs should be about 1 long.
///
/// The memory keeps a copy of its vectors on each GPU that has used all of it, so later calls upload nothing.
pub struct AssociativeMemory {
    dimensions: usize,
    /// Tile after tile. The last is filled up with zeros.
    index: Vec<Column>,
    /// The stored vectors, in row-major order.
    stored: Array2<f32>,
    tuning: Tuning,
    neuron: Lif,
    smoothing: f64,
    /// The power of two on each term of the output's sums.
    scale: f64,
    on_gpus: PerDevice<gpu::GpuItems>,
    lookups: PerDevice<recall::Lookup>,
}

impl AssociativeMemory {
    /// Checks the number of items, for a caller that has more to prepare for each item.
    #[doc(hidden)]
    pub fn check_items(items: usize) -> Result<()> {
        require!((1..=MOST_ITEMS).contains(&items), "a memory must have 1 to 2^26 items, not {items}");
        Ok(())
    }

    /// Each item has a row of `index` and a row of `stored`, whose lengths may differ. There may be 2^26 items, of up to
    /// 65,536 dimensions and with entries up to 1e9. The seed draws the ensembles; all else is deterministic.
    pub fn new<'a>(
        index: impl AsArray<'a, f32, Ix2>,
        stored: impl AsArray<'a, f32, Ix2>,
        options: &MemoryOptions,
        seed: Seed,
    ) -> Result<Self> {
        let (index, stored) = (index.into(), stored.into());
        let (items, dimensions) = index.dim();
        require!(
            items == stored.nrows(),
            "there are {items} index vectors, and {} stored vectors",
            stored.nrows()
        );
        Self::check_items(items)?;
        check_dimensions("the index vectors", dimensions)?;
        check_dimensions("the stored vectors", stored.ncols())?;
        options.neuron.check()?;
        let smoothing = smoothing(options.synapse, options.neuron.time_step)?;
        let mut tiles = zeroed_vec::<Column>(items.div_ceil(LANES) * dimensions)?;
        check_entries("the index vectors", index)?;
        let stored = row_major("the stored vectors", stored)?;
        let largest = stored.fold(0f32, |largest, entry| largest.max(entry.abs()));
        require!(largest > 0.0, "all stored vectors are 0, so the memory could give no output");
        let tuning = Tuning::new(options, items, seed)?;

        tiles.par_chunks_mut(dimensions).enumerate().for_each(|(tile, columns)| {
            for item in tile * LANES..items.min((tile + 1) * LANES) {
                columns
                    .iter_mut()
                    .zip(index.row(item))
                    .for_each(|(column, &entry)| column.0[item % LANES] = entry);
            }
        });
        // A term stays below 2^51 for `ROUNDER`, and the sum of all items' terms below 2^63.
        let term_bits = (62 - items.next_power_of_two().ilog2()).min(50);
        let least = largest * libm::ldexpf(1.0, LEAST_TERM_BITS - term_bits as i32);
        let is_lost = |row: ArrayView1<'_, f32>| {
            row.iter().all(|entry| entry.abs() < least) && row.iter().any(|&entry| entry != 0.0)
        };
        if let Some(item) = stored.outer_iter().position(is_lost) {
            return Err(Error::Invalid(format!(
                "stored vector {item} (counted from 0) is below {least:.1e}, and would be lost in a sum with entries of {largest:.1e}; give the stored vectors similar lengths"
            )));
        }
        let scale = libm::ldexp(1.0, (term_bits - WEIGHT_BITS) as i32 - libm::frexpf(largest).1);
        let (neuron, on_gpus, lookups) = (options.neuron, PerDevice::new(), PerDevice::new());
        Ok(Self { dimensions, index: tiles, stored, tuning, neuron, smoothing, scale, on_gpus, lookups })
    }

    /// The number of items.
    pub fn items(&self) -> usize {
        self.stored.nrows()
    }

    /// The decoders, in seconds: a column for each neuron, and one row, or one for each item if they have their own ensembles.
    pub fn decoders(&self) -> ArrayView2<'_, f32> {
        self.tuning.decoders.view()
    }

    fn tiles(&self) -> Range<usize> {
        0..self.items().div_ceil(LANES)
    }

    fn outputs(&self) -> usize {
        self.stored.ncols()
    }

    fn stored_rows(&self, items: Range<usize>) -> &[f32] {
        &self.stored.as_slice().expect("it is row-major")
            [items.start * self.outputs()..items.end * self.outputs()]
    }

    /// The decoded value of a sum of weights.
    fn decoded(&self, weight: i64) -> f64 {
        weight as f64 * (self.tuning.unit / self.neuron.time_step)
    }

    /// The output that a sum of a report stands for.
    fn output(&self, sum: i64) -> f64 {
        self.decoded(sum) * self.scale.recip()
    }

    /// A hasher that has seen all that the results depend on.
    fn hasher(&self) -> Hasher {
        let mut hasher = Hasher::new();
        hasher.integer(self.dimensions as u64).integer(self.outputs() as u64);
        hasher.bytes(cast_slice(&self.index)).bytes(cast_slice(self.stored_rows(0..self.items())));
        hasher.integer(self.tuning.groups_in_ensemble as u64).bytes(cast_slice(&self.tuning.groups));
        hasher.bytes(cast_slice(&self.neuron.constants())).float(self.smoothing).float(self.decoded(1));
        hasher
    }
}

impl fmt::Debug for AssociativeMemory {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("AssociativeMemory")
            .field("items", &self.items())
            .field("dimensions", &self.dimensions)
            .field("neurons", &self.tuning.decoders.ncols())
            .finish_non_exhaustive()
    }
}

/// A checked copy.
fn row_major(what: &str, rows: ArrayView2<'_, f32>) -> Result<Array2<f32>> {
    let mut entries = zeroed_vec(rows.len())?;
    check_entries(what, rows)?;
    ArrayViewMut2::from_shape(rows.dim(), &mut entries).expect("the length fits").assign(&rows);
    Ok(Array2::from_shape_vec(rows.dim(), entries).expect("the length fits"))
}

/// Something that is made once for each device.
struct PerDevice<T>(Mutex<Vec<(Device, Arc<T>)>>);

impl<T> PerDevice<T> {
    fn new() -> Self {
        Self(Mutex::default())
    }

    fn get(&self, device: &Device, make: impl FnOnce() -> Result<T>) -> Result<Arc<T>> {
        let all = || self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let is_ours = |made: &&(Device, Arc<T>)| made.0.shares_memory_with(device);
        if let Some(made) = all().iter().find(is_ours) {
            return Ok(made.1.clone());
        }
        // The lock is not held meanwhile: rayon may run another caller on this thread.
        let (made, mut all) = (Arc::new(make()?), all());
        if !all.iter().any(|made| is_ours(&made)) {
            all.push((device.clone(), made.clone()));
        }
        Ok(made)
    }
}
