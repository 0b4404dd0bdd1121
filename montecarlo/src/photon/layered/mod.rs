//! A pencil beam on plane layers.
//!
//! `problem`, `layer` and `grid` say what to solve. `stack` works out on the host what each layer means to a
//! photon, `transport` and `scoring` are the kernel, and `result` turns its tallies into physical quantities.

mod grid;
mod layer;
mod mci;
mod mco;
mod problem;
mod result;
mod scoring;
mod stack;
mod transport;

pub use grid::{Axis, Grid};
pub use layer::Layer;
pub use mci::{MciFile, MciRun, read_mci};
pub use problem::LayeredProblem;
pub use result::{Escape, LayeredResult};

use std::ops::RangeInclusive;

/// Lengths and coefficients stay where their squares and products fit an `f32`.
const MAGNITUDES: RangeInclusive<f64> = 1e-12..=1e12;

/// The most steps of one photon.
const STEP_LIMIT: u32 = 1_000_000_000;

/// An error message unless `holds`.
fn require(holds: bool, what: &str, value: f64, rule: &str) -> Result<(), String> {
    if holds { Ok(()) } else { Err(format!("{what} must be {rule}, not {value:?}")) }
}
