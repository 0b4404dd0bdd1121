//! Light in a labelled volume.
//!
//! `problem` says what to solve, and `mcx` reads it from that program's files. `ray` walks through the voxels, `entry`
//! brings a photon to its first medium, `transport` is the rest of its life, and `result` gives the tallies units.

mod entry;
mod mcx;
mod problem;
mod ray;
mod result;
mod shapes;
mod transport;

pub use mcx::{McxFile, Quantity};
pub use problem::VoxelProblem;
pub use result::VoxelResult;
pub use shapes::Shape;
