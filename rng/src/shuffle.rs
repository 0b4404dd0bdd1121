//! Permutations, by Fisher and Yates's shuffle, and subsets, by Floyd's method.

use crate::error::require;
use crate::{HostStream, Key, Random, Result, Stream};
use astragal_gpu_runtime::{Buffer, Device, Job, Seed};
use astragal_kernel::{Kernel, Local, Rows, Tracer, Val};
use rayon::prelude::*;
use std::collections::HashSet;

/// Rows of integers, each drawn uniformly from all that are possible.
///
/// Row i is the same however many rows there are, and on whichever device. A row is made by one thread, so a GPU makes
/// only many short ones itself, and gets the others from the CPU.
///
/// ```
/// use astragal_gpu_runtime::{Device, Seed};
/// use astragal_rng::Shuffle;
///
/// let hands = Shuffle::subset(52, 5)?.sample(&Device::auto().0, Seed::new(1), 1000)?;
/// assert!(hands.to_vec()?.chunks(5).all(|hand| hand.is_sorted() && hand[4] < 52));
/// # Ok::<(), astragal_rng::Error>(())
/// ```
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Shuffle {
    length: u32,
    /// What a subset is taken from; `None` for a permutation.
    population: Option<u32>,
}

impl Shuffle {
    /// The numbers below `length`, in any order.
    pub fn permutation(length: u32) -> Self {
        Self { length, population: None }
    }

    /// `length` different numbers below `population`, in ascending order.
    pub fn subset(population: u32, length: u32) -> Result<Self> {
        require!(length <= population, "{population} numbers have no subset of {length}");
        Ok(Self { length, population: Some(population) })
    }

    /// The first rows, in shape `[rows, length]`.
    pub fn sample(self, device: &Device, seed: Seed, rows: usize) -> Result<Buffer<u32>> {
        let mut buffer = Buffer::zeros(device, &[rows, self.length as usize])?;
        self.fill(&mut buffer, seed, 0).map(|()| buffer)
    }

    /// Overwrites an array of shape `[rows, length]` with the rows from number `first` on.
    pub fn fill(self, buffer: &mut Buffer<u32>, seed: Seed, first: u64) -> Result<()> {
        let (shape, device) = (buffer.shape().to_vec(), buffer.device().clone());
        require!(
            shape.len() == 2 && shape[1] == self.length as usize,
            "the shape must be [rows, {}], not {shape:?}",
            self.length
        );
        require!(
            first.checked_add(shape[0] as u64).is_some(),
            "{} rows from {first} on go past 2^64",
            shape[0]
        );
        let longest_on_gpu = if self.population.is_some() { 256 } else { 16_384 };
        if let Some(values) = buffer.as_mut_slice() {
            device.install(|| self.fill_on_host(values, seed, first));
        } else if shape[0] >= 1024 && self.length <= longest_on_gpu {
            let kernel = Kernel::trace(self.purpose(), |k| {
                let item = k.param::<u64>("first") + k.item();
                let (rng, row) =
                    (Stream::new(k, Key::open(k, self.purpose()), item, Val::ZERO), k.rows("rows"));
                self.trace(k, &rng, row, row.width(), k.param("population"));
            })?;
            let job = kernel
                .job(seed, 0..shape[0] as u64)
                .param("first", first)
                .param("population", self.population.unwrap_or(0));
            job.round(0).rows("rows", buffer).solve(&device)?;
        } else {
            let mut values = astragal_gpu_runtime::zeroed_vec(buffer.len())?;
            device.install(|| self.fill_on_host(&mut values, seed, first));
            buffer.write(0, &values)?;
        }
        Ok(())
    }

    /// One row in a kernel, as a new local array. A subset takes time in the square of its length.
    #[track_caller]
    pub fn draw(self, k: &Tracer, rng: &impl Random) -> Local<u32> {
        let row = k.local(self.length as usize);
        self.trace(k, rng, row, Val::new(self.length), Val::new(self.population.unwrap_or(0)));
        row
    }

    fn purpose(self) -> &'static str {
        if self.population.is_some() { "subset" } else { "permutation" }
    }

    fn trace(self, k: &Tracer, rng: &impl Random, row: impl Row, length: Val<u32>, population: Val<u32>) {
        k.for_range(0, length, |filled: Val<u32>| {
            if self.population.is_none() {
                let place = rng.below(filled + 1);
                row.put(filled, row.at(place));
                return row.put(place, filled);
            }
            let newest = population - length + filled;
            let (drawn, place) = (k.var(rng.below(newest + 1)), k.var(filled));
            k.for_range(0, filled, |i: Val<u32>| {
                drawn.update(|drawn| row.at(i).eq(drawn).select(newest, drawn))
            });
            k.for_range(0, filled, |_: Val<u32>| {
                let before = row.at(place.get() - 1);
                k.when(before.lt(drawn.get()), || k.break_loop());
                row.put(place.get(), before);
                place.update(|place| place - 1);
            });
            row.put(place.get(), drawn.get());
        });
    }

    /// The twin of [`Self::trace`].
    fn fill_on_host(self, values: &mut [u32], seed: Seed, first: u64) {
        let key = Key::of(seed, self.purpose());
        let rows = values.par_chunks_mut(self.length.max(1) as usize).enumerate();
        rows.for_each_init(HashSet::new, |chosen, (number, row)| {
            let rng = HostStream::new(key, first + number as u64, 0);
            let Some(population) = self.population else {
                for filled in 0..self.length {
                    row[filled as usize] = filled;
                    row.swap(filled as usize, rng.below(filled + 1).get() as usize);
                }
                return;
            };
            chosen.clear();
            for (place, newest) in row.iter_mut().zip(population - self.length..population) {
                let drawn = rng.below(newest + 1).get();
                *place = if chosen.contains(&drawn) { newest } else { drawn };
                chosen.insert(*place);
            }
            row.sort_unstable();
        });
    }
}

trait Row: Copy {
    fn at(self, index: Val<u32>) -> Val<u32>;
    fn put(self, index: Val<u32>, value: Val<u32>);
}

macro_rules! rows {
    ($($type:ident)*) => {$(
        impl Row for $type<u32> {
            fn at(self, index: Val<u32>) -> Val<u32> {
                self.get(index)
            }
            fn put(self, index: Val<u32>, value: Val<u32>) {
                self.set(index, value);
            }
        }
    )*};
}
rows!(Local Rows);
