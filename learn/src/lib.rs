//! Learning from vectors: self-organising maps, spiking neurons and instance selection. One seed gives the same bits on every
//! device.
//!
//! ```
//! use astragal_learn::{Device, Scaling, Seed};
//! use astragal_learn::som::{Grid, Samples, SomProblem, Training};
//! use ndarray::array;
//!
//! // A map of two nodes parts small things from large ones, by their metres and grams.
//! let things = array![[0.01, 3.0], [0.03, 5.0], [0.5, 900.0], [0.7, 1100.0]];
//! let (device, samples) = (Device::auto().0, Samples::scaled(&things, Scaling::Standard)?);
//! let mut training = Training::default();
//! training.end_radius = 0.0;
//! let map = SomProblem::new(&samples, Grid::rectangular(1, 2)?, training)?.solve(&device, Seed::new(1))?;
//!
//! let matches = map.apply(&device, &map.samples(&array![[0.4, 800.0]])?)?;
//! let (row, column) = matches.units().next().unwrap();
//! assert!((map.prototypes()[[row, column, 1]] - 1000.0).abs() < 0.01);
//! # Ok::<(), astragal_learn::Error>(())
//! ```
//!
//! | to | start at |
//! | --- | --- |
//! | lay rows out on a sheet | [`som::SomProblem`] |
//! | save such a map, and place new rows on it | [`som::Som`] |
//! | clean up noisy vectors with spiking neurons | [`spiking::AssociativeMemory`] |
//! | simulate neurons and their inputs | [`spiking::Ensemble`], [`spiking::PoissonGroup`] |
//! | pick the rows that a nearest-neighbour classifier needs | [`instances::InstanceProblem`] |
//! | put columns of different units on one scale | [`Scaling`] |

mod error;
pub mod instances;
mod scaling;
pub mod som;
pub mod spiking;

#[doc(no_inline)]
pub use astragal_gpu_runtime::{self as runtime, Device, Seed};
pub use error::{Error, Result};
pub use scaling::Scaling;
#[doc(no_inline)]
pub use {astragal_blas as blas, astragal_evo as evo, astragal_files as files, astragal_kernel as kernel};
