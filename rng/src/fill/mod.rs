//! Arrays of random values.
//!
//! `constructors` checks a distribution's parameters and picks one of the `recipes`, which an `engine` runs.

mod blocks;
mod constructors;
mod engine;
mod recipes;

use crate::error::require;
use crate::{Choice, Key, Result};
use astragal_gpu_runtime::{Arg, Buffer, Device, Element, LaunchConfig, Module, Seed};
use engine::{Engine, Order};
use rayon::prelude::*;
use std::fmt;
use std::marker::PhantomData;

/// Groups that a CPU thread takes at a time.
const CHUNK: usize = 1 << 15;

/// A distribution that fills arrays of `T`, on either kind of device.
///
/// A seed gives each distribution one endless sequence, and an array holds a stretch of it in row-major order. So element
/// i is the same whatever the shape, and however a long array is split. Two fills with one seed are the same draws:
/// give each its own, with [`Seed::child`].
///
/// ```
/// use astragal_gpu_runtime::{Device, Seed};
/// use astragal_rng::Distribution;
///
/// let (device, seed) = (Device::auto().0, Seed::new(1));
/// let noise = Distribution::<f32>::normal(0.0, 2.5)?;
/// let image = noise.sample(&device, seed, &[480, 640])?;
///
/// let mut second_row = [0.0; 640];
/// noise.fill_slice(&mut second_row, seed, 640)?;
/// assert_eq!(image.read(640..1280)?, second_row);
/// # Ok::<(), astragal_rng::Error>(())
/// ```
///
/// The ranges and the precision are those of the same draws of [`Random`](crate::Random). A value beyond the range of a
/// float type is infinite.
#[derive(Clone)]
pub struct Distribution<T> {
    /// The distribution's name. It is also the purpose of its key, so it never changes.
    name: &'static str,
    engine: &'static Engine,
    constants: Vec<u64>,
    choice: Option<Choice>,
    /// The length that the last axis must have, for directions.
    components: Option<usize>,
    marker: PhantomData<T>,
}

impl<T: Element> Distribution<T> {
    /// A new array with the start of the sequence.
    pub fn sample(&self, device: &Device, seed: Seed, shape: &[usize]) -> Result<Buffer<T>> {
        self.check_shape(shape)?;
        let mut buffer = Buffer::zeros(device, shape)?;
        self.fill(&mut buffer, seed, 0).map(|()| buffer)
    }

    /// Overwrites an array with the sequence from element `first` on. On a GPU it returns once the work is enqueued.
    pub fn fill(&self, buffer: &mut Buffer<T>, seed: Seed, first: u64) -> Result<()> {
        self.check_shape(buffer.shape())?;
        let device = buffer.device().clone();
        match buffer.as_mut_slice() {
            Some(values) => device.install(|| self.fill_slice(values, seed, first)),
            None => self.fill_on_gpu(&device, buffer, seed, first),
        }
    }

    /// Does the work of [`fill`](Self::fill) for host memory, in the caller's rayon pool.
    pub fn fill_slice(&self, values: &mut [T], seed: Seed, first: u64) -> Result<()> {
        let (order, size) = (self.order(seed), self.engine.group);
        let (group, skip) = self.locate(first, values.len())?;
        let part = |group: u64, skip: usize, values: &mut [T]| {
            if !values.is_empty() {
                let mut whole = vec![T::zeroed(); size];
                (self.engine.on_cpu)(order, group, bytemuck::cast_slice_mut(&mut whole));
                values.copy_from_slice(&whole[skip..][..values.len()]);
            }
        };
        let (head, rest) = values.split_at_mut(((size - skip) % size).min(values.len()));
        let (body, tail) = rest.split_at_mut(rest.len() / size * size);
        let body_group = group + u64::from(skip > 0);
        part(group, skip, head);
        part(body_group + (body.len() / size) as u64, 0, tail);
        body.par_chunks_mut(CHUNK * size).enumerate().for_each(|(chunk, values)| {
            (self.engine.on_cpu)(order, body_group + (chunk * CHUNK) as u64, bytemuck::cast_slice_mut(values))
        });
        Ok(())
    }

    /// The CUDA C++ that a GPU runs. It is for reading: its form may change in any release.
    pub fn cuda(&self) -> Result<&str> {
        self.engine.cuda()
    }

    fn fill_on_gpu(&self, device: &Device, buffer: &mut Buffer<T>, seed: Seed, first: u64) -> Result<()> {
        /// Enough to share a thread's set-up, and few enough that the last blocks end together.
        const GROUPS_PER_THREAD: usize = 32;
        const THREADS: usize = 256;
        let ((group, skip), length) = (self.locate(first, buffer.len())?, buffer.len());
        let function = Module::compile(device, self.cuda()?)?.function("fill")?;
        let table = self.choice.as_ref().map(|choice| choice.table().to_device(device)).transpose()?;
        let blocks = length.div_ceil(self.engine.group * THREADS);
        let blocks = (blocks / GROUPS_PER_THREAD).max(blocks.min(8 * device.info().processors));
        let config = LaunchConfig {
            grid: [blocks.min(1 << 30) as u32, 1, 1],
            block: [THREADS as u32, 1, 1],
            shared_bytes: 0,
        };
        let [key_low, key_high] = self.order(seed).key.words().map(|word| word.get().into());
        let arguments = [
            buffer.into(),
            (length as u64).into(),
            group.into(),
            (skip as u32).into(),
            key_low,
            key_high,
            Arg::bytes(bytemuck::cast_slice(&self.constants)),
            table.as_ref().map_or(0u64.into(), Arg::from),
        ];
        // SAFETY: these are the parameters of `fill`, which stays below `length`. It reads the table only for a choice,
        // whose constants keep the columns in range.
        Ok(unsafe { function.launch(&device.stream(), config, &arguments) }?)
    }

    fn order(&self, seed: Seed) -> Order<'_> {
        let table = self.choice.as_ref().map_or(&[][..], Choice::columns);
        Order { key: Key::of(seed, self.name), constants: &self.constants, table }
    }

    /// The group of element `first`, and its place in it.
    fn locate(&self, first: u64, length: usize) -> Result<(u64, usize)> {
        require!(
            first.checked_add(length as u64).is_some(),
            "{length} elements from {first} on go past 2^64"
        );
        let size = self.engine.group as u64;
        Ok((first / size, (first % size) as usize))
    }

    fn check_shape(&self, shape: &[usize]) -> Result<()> {
        if let Some(count) = self.components {
            require!(
                shape.last() == Some(&count),
                "directions need a last axis of {count}, and the shape is {shape:?}"
            );
        }
        Ok(())
    }
}

impl<T> fmt::Debug for Distribution<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Distribution").field(&self.name).finish()
    }
}
