//! Light in scattering media. Lengths are in cm, times in ps and angles in radians.
//!
//! [`LayeredProblem`] is the job of MCML: a pencil beam on plane layers. [`read_mci`] reads that program's input
//! files, and [`LayeredResult::write_mco`] writes its output.

mod fresnel;
mod layered;
mod scatter;
mod weight;

pub use layered::{Axis, Escape, Grid, Layer, LayeredProblem, LayeredResult, MciFile, MciRun, read_mci};
