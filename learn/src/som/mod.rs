//! Batch self-organising maps: a sheet of nodes that drapes itself over the data.
//!
//! ```
//! use astragal_gpu_runtime::{Device, Seed};
//! use astragal_learn::som::{Grid, Samples, SomProblem, Training};
//! use ndarray::Array2;
//!
//! // A chain of ten nodes shares out the numbers from 0 to 1, in order.
//! let samples = Samples::new(Array2::from_shape_fn((1000, 1), |(row, _)| row as f32 / 1000.0))?;
//! let device = Device::auto().0;
//! let map = SomProblem::new(&samples, Grid::rectangular(1, 10)?, Training::default())?.solve(&device, Seed::new(1))?;
//!
//! let matches = map.apply(&device, &samples)?;
//! assert!(matches.quantization_error() < 0.03);
//! assert_eq!(matches.topographic_error(), 0.0);
//! # Ok::<(), astragal_learn::Error>(())
//! ```

// An epoch is a round of `training`: `search` finds each row's node and adds the row to that node's exact sums, and
// `smoothing` turns the sums into new weights.
mod grid;
mod map;
mod matches;
mod precision;
mod samples;
mod search;
mod smoothing;
mod training;

pub use grid::Grid;
pub use map::Som;
pub use matches::MatchResult;
pub use samples::Samples;
pub use training::{SomProblem, Start, Training};

/// Changes when the bits of a trained map or of its matches do.
const REVISION: u64 = 1;
