//! Learning from vectors: self-organising maps, spiking neurons and instance selection.

mod error;
pub mod instances;
mod scaling;
pub mod som;
pub mod spiking;

pub use error::{Error, Result};
pub use scaling::Scaling;
