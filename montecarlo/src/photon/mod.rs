//! Light in scattering media. Lengths are in cm, times in ps and angles in radians.
//!
//! [`LayeredProblem`] is the job of MCML: a pencil beam on plane layers. [`read_mci`] reads that program's input
//! files, and [`LayeredResult::write_mco`] writes its output.
//!
//! [`VoxelProblem`] is the job of MCX: any [`Source`] on a labelled volume, with time gates and [`Detector`]s.
//! [`read_mcx`] reads that program's input files.
//!
//! [`SensorProblem`] follows flashes among round sensors, as in a neutrino telescope, and locates a source from its hits.

mod detector;
mod fresnel;
mod layered;
mod medium;
mod odometer;
mod scatter;
mod sensors;
mod settings;
mod source;
mod tree;
mod voxel;
mod weight;

pub use detector::{Detections, Detector};
pub use layered::{Axis, Escape, Grid, Layer, LayeredProblem, LayeredResult, MciFile, MciRun, read_mci};
pub use medium::Medium;
pub use sensors::{Fit, Observation, SensorProblem, SensorResult, SensorScene, read_sensors};
pub(crate) use source::SOURCE_MISSES;
pub use source::{Beam, Source};
pub use voxel::{Gates, McxFile, Quantity, Shape, VoxelProblem, VoxelResult, read_mcx};
