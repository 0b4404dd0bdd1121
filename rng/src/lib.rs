//! Random numbers that depend on the item or the element, never on the thread or the device that makes them.
//!
//! ```
//! use astragal_rng::kernel::{Kernel, Vec3};
//! use astragal_rng::{Device, Random, Seed, Stream, runtime::Job};
//!
//! // How many strides does a random walk need to leave the unit ball?
//! let exit_time = Kernel::trace("exit_time", |k| {
//!     let stride = k.param::<f32>("stride");
//!     let strides = k.total::<f32>("strides");
//!     let rng = Stream::for_item(k, "walk");
//!     let position = k.var(Vec3::ZERO);
//!     k.history(|| {
//!         position.update(|position| position + rng.unit_vector() * stride);
//!         strides.add(1.0);
//!         k.when(position.get().norm().gt(1.0), || k.finish());
//!     });
//! })?;
//!
//! let job = exit_time.job(Seed::new(7), 0..10_000).param("stride", 0.1f32);
//! let mean = job.solve(&Device::auto().0)?.total("strides")?;
//! assert!(mean.value > 100.0 && mean.value < 121.0); // the mean square distance grows by stride^2 a step
//! # Ok::<(), astragal_kernel::Error>(())
//! ```
//!
//! | to get | see |
//! | --- | --- |
//! | draws in a kernel, or one by one on the host | [`Random`], [`Stream`], [`HostStream`], [`Choice`] |
//! | arrays | [`Distribution`], [`Sobol`], [`Shuffle`], [`burst`] |
//! | states for CUDA of one's own, and Numba's draws | [`Generator`] |
//!
//! # The address of a draw
//!
//! With `philox(counter, key)` for Philox4x32-10, and 64-bit numbers split low word first:
//!
//! 1. The [`Key`] is the first two words of `philox([purpose, round], seed)`. The purpose is the 64-bit FNV-1a
//!    hash of its name.
//! 2. A block of four words is `philox([item, sub-item, block], key)`, where the item has 64 bits and the other
//!    two have 32. Short draws take their words from blocks directly.
//! 3. A [`Stream`] is the xoshiro128++ generator whose state is block 2^32 - 1.
//!
//! This never changes between releases.

pub mod burst;
mod choice;
mod error;
mod fill;
mod key;
mod philox;
mod rand_traits;
mod random;
mod samplers;
mod shuffle;
mod sobol;
mod states;
mod stream;
mod words;

#[doc(no_inline)]
pub use astragal_gpu_runtime::{self as runtime, Device, Seed};
#[doc(no_inline)]
pub use astragal_kernel as kernel;
pub use choice::Choice;
pub use error::{Error, Result};
pub use fill::Distribution;
pub use key::Key;
pub use philox::philox4x32;
pub use random::Random;
pub use shuffle::Shuffle;
pub use sobol::{Sobol, SobolPoint};
pub use states::{Generator, HostNumbaStream, NumbaStream};
pub use stream::{HostStream, Stream};

// For our own crates, which depend on exactly this version.
#[doc(hidden)]
pub use words::Words;
