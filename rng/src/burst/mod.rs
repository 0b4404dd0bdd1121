//! Resampling a burst: several aligned frames of one scene, which differ by their noise.
//!
//! ```
//! use astragal_gpu_runtime::{Device, Seed};
//! use astragal_rng::{Distribution, burst};
//!
//! let (device, seed) = (Device::auto().0, Seed::new(1));
//! // 8 frames of 2 images with 3 colours.
//! let frames = Distribution::<f32>::normal(0.5, 0.1)?.sample(&device, seed, &[8, 2, 3, 32, 32])?;
//! assert_eq!(burst::resample(&frames, seed, 100)?.shape(), [100, 2, 3, 32, 32]);
//!
//! let subsets = burst::bootstrap::<f64>(&device, seed, 8, 100)?;
//! assert!(subsets.weights.read(0..8)?.iter().sum::<f64>().abs() < 1e-15);
//! # Ok::<(), astragal_rng::Error>(())
//! ```
//!
//! Sample s is the same however many samples there are.

mod bootstrap;
mod pixels;

pub use bootstrap::{Bootstrap, bootstrap};
pub use pixels::{masks, resample};
