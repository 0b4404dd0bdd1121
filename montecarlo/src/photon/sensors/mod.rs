//! Flashes among round sensors.
//!
//! `problem` says what to solve, and `scene` reads it from a file. `cells` sorts the sensors into a grid, `transport` is
//! the kernel, and `result` has the hits and the likelihood.

mod cells;
mod problem;
mod result;
mod scene;
mod transport;

pub use problem::SensorProblem;
pub use result::{Fit, Observation, SensorResult};
pub use scene::SensorScene;
