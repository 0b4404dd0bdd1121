//! Diffusion MRI: random walkers among walls, and the signal that they give under field gradients. All is in SI units.
//!
//! A [`DiffusionProblem`] puts walkers in a [`Substrate`], which may be a [`Mesh`], and measures them with a
//! [`Protocol`]. [`DiffusionScene::read`] reads all that from a scene.

mod bias;
mod curvature;
mod domain;
mod echo;
mod edges;
mod mesh;
mod packing;
mod phase;
mod problem;
mod protocol;
mod result;
mod scene;
mod schemes;
mod start;
mod steps;
mod substrate;
mod survey;
mod walk;
mod walls;

pub use domain::{Boundary, Domain};
pub use mesh::Mesh;
pub use packing::Packing;
pub use problem::{Compartment, DiffusionProblem};
pub use protocol::{Protocol, Pulses};
pub use result::{DiffusionResult, Population};
pub use scene::DiffusionScene;
pub(crate) use start::NO_ROOM;
pub use start::Start;
pub use substrate::{Geometry, Substrate};
