//! Light through fog or tissue, by way of a target, into a camera.
//!
//! `problem` says what to solve with a `camera` and a `target`, and `scene` reads it from a file. `planes` orders what a
//! photon can meet, `transport` is the kernel, `column` what it records, and `result` has the image.

mod camera;
mod column;
mod planes;
mod problem;
mod resolution;
mod result;
mod scene;
mod target;
mod transport;

pub use camera::{Camera, Facing, Lens};
pub use column::Column;
pub use problem::{ImagingProblem, Limits};
pub use result::ImagingResult;
pub use scene::ImagingScene;
pub use target::{Mask, Pixel, Target};
