//! Monte Carlo solvers that give the same bits on every CPU and GPU: for [photons](photon),
//! [diffusion MRI](diffusion), [neutrons](neutron), [integrals](integral), [option prices](option) and the
//! [Buddhabrot](buddhabrot).
//!
//! ```
//! use astragal_montecarlo::{Device, Seed};
//! use astragal_montecarlo::photon::{Axis, Grid, Layer, LayeredProblem};
//!
//! // van de Hulst's slab, whose diffuse reflectance is 0.09739. Lengths are in cm.
//! let slab = Layer { refractive_index: 1.0, absorption: 10.0, scattering: 90.0, anisotropy: 0.75, thickness: 0.02 };
//! let grid = Grid::new(Axis { bins: 50, step: 0.001 }, Axis { bins: 20, step: 0.001 });
//! let problem = LayeredProblem::new(1.0, &[slab], 1.0, grid)?;
//!
//! let light = problem.solve(&Device::auto().0, Seed::new(1), 200_000)?;
//! let reflected = light.diffuse_reflectance;
//! assert!((reflected.value - 0.09739).abs() < 4.0 * reflected.error);
//! assert_eq!(light.fluence().value.dim(), (50, 20));
//! # Ok::<(), astragal_montecarlo::Error>(())
//! ```

pub mod buddhabrot;
pub mod diffusion;
mod error;
mod field;
mod input;
pub mod integral;
mod logarithms;
pub mod neutron;
pub mod option;
pub mod photon;
mod precision;
mod unseen;
mod vector;

#[doc(no_inline)]
pub use astragal_gpu_runtime::{self as runtime, Device, Seed};
pub use error::{Error, Result};
pub use field::Field;
#[doc(no_inline)]
pub use {astragal_files as files, astragal_kernel as kernel, astragal_rng as rng};
