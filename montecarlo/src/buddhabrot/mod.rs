//! The Buddhabrot: where the orbits of points that escape the Mandelbrot set go.
//!
//! ```
//! use astragal_gpu_runtime::{Device, Seed};
//! use astragal_montecarlo::buddhabrot::{BuddhabrotProblem, Window};
//!
//! let problem = BuddhabrotProblem::new(Window::WHOLE, [120, 90], [500, 100, 20])?;
//! let result = problem.solve(&Device::auto().0, Seed::new(1), 100_000)?;
//! assert_eq!(result.picture().dim(), (90, 120, 3));
//! # Ok::<(), astragal_montecarlo::Error>(())
//! ```

mod orbit;
mod problem;
mod result;

pub use problem::{BuddhabrotProblem, Window};
pub use result::BuddhabrotResult;
