//! Stored generator states, for people who launch their own CUDA.

mod header;
mod numba;
pub(crate) mod rows;

pub use numba::{HostNumbaStream, NumbaStream};

use crate::error::require;
use crate::{Key, Result, Stream};
use astragal_gpu_runtime::{Buffer, Device, Job, RngStates, Seed};
use astragal_kernel::{Kernel, Val};
use std::ops::Range;

/// The purpose of the streams of [`Generator::Xoshiro`].
pub(crate) const PURPOSE: &str = "states";

/// A generator for [`RngStates`]: one state for each thread of a kernel of one's own.
///
/// ```
/// use astragal_gpu_runtime::{Buffer, Device, Module, Seed};
/// use astragal_rng::Generator;
///
/// let source = Generator::Xoshiro.header()? + r#"
///     extern "C" __global__ void noise(astragal::RngState* states, float* out, unsigned count) {
///         const unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
///         if (i >= count) return;
///         astragal::RngState rng = states[i];
///         out[i] = rng.normal_f32() + rng.uniform_f32();
///         states[i] = rng;
///     }"#;
///
/// if let Ok(gpu) = Device::cuda(0) {
///     let noise = Module::compile(&gpu, &source)?.function("noise")?;
///     let mut states = Generator::Xoshiro.states(&gpu, Seed::new(1), 0..1000)?;
///     let mut out = Buffer::<f32>::zeros(&gpu, &[1000])?;
///     let arguments = [(&mut states).into(), (&mut out).into(), 1000u32.into()];
///     // SAFETY: the arguments match the parameters, and the kernel stays below the count.
///     unsafe { noise.launch(&gpu.stream(), noise.covering(&[1000], 0)?, &arguments)? };
/// }
/// # Ok::<(), astragal_rng::Error>(())
/// ```
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Generator {
    /// Our own: stream i is item i's [`Stream`] for the purpose `states`. Its CUDA type is `astragal::RngState`.
    Xoshiro,
    /// Numba's, for ported code: stream i is its state i, with the same bytes. See [`NumbaStream`] for its draws. Its
    /// CUDA type is `astragal::NumbaState`.
    Numba,
}

impl Generator {
    /// The states at the start of these streams. The range's start is Numba's `subsequence_start`.
    pub fn states(self, device: &Device, seed: Seed, streams: Range<u64>) -> Result<RngStates> {
        require!(streams.start <= streams.end, "the range {streams:?} ends before it starts");
        let mut states = RngStates::empty(device, self.name(), seed, streams.start)?;
        self.grow(&mut states, usize::try_from(streams.end - streams.start).unwrap_or(usize::MAX))
            .map(|()| states)
    }

    /// Adds the states of the next streams, until there are at least `length`. The others stay where they have got to.
    pub fn grow(self, states: &mut RngStates, length: usize) -> Result<()> {
        require!(
            states.generator() == self.name(),
            "these states are of {:?}, not of {:?}",
            states.generator(),
            self.name()
        );
        require!(states.first().checked_add(length as u64).is_some(), "there are only 2^64 streams");
        let (device, seed) = (states.buffer().device().clone(), states.seed());
        let (first, count) = (states.first() + states.len() as u64, length.saturating_sub(states.len()));
        if count == 0 {
            return Ok(());
        }
        let mut more = Buffer::zeros(&device, &[count, 2])?;
        match self {
            Self::Numba => numba::fill(&mut more, seed, first)?,
            Self::Xoshiro => {
                let kernel = Kernel::trace("states", |k| {
                    let stream = k.param::<u64>("first") + k.item();
                    Stream::new(k, Key::open(k, PURPOSE), stream, Val::ZERO).store(k.rows("states"));
                })?;
                kernel
                    .job(seed, 0..count as u64)
                    .param("first", first)
                    .rows("states", &mut more)
                    .solve(&device)?;
            }
        }
        Ok(states.append(more)?)
    }

    /// CUDA C++ to put before one's own source, or to save and include. It defines the type of a state, with the methods
    ///
    /// - `next_u32()`, `next_u64()`, `below(bound)`, `poisson(mean)` and `binomial(trials, probability)`;
    /// - `uniform_f32()`, `normal_f32()`, `exponential_f32()` and `gamma_f32(shape)`, and the same with `f64`.
    ///
    /// They give the bits of [`Random`](crate::Random)'s methods, but do not check their parameters.
    pub fn header(self) -> Result<String> {
        match self {
            Self::Xoshiro => header::write("RngState", Stream::unchecked, Stream::words),
            Self::Numba => header::write("NumbaState", NumbaStream::unchecked, NumbaStream::words),
        }
    }

    /// Saved states store it.
    fn name(self) -> &'static str {
        match self {
            Self::Xoshiro => "xoshiro128++",
            Self::Numba => "xoroshiro128+",
        }
    }
}
