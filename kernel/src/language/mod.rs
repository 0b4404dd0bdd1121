//! What a kernel's author writes with.

mod bound;
mod bundle;
mod memory;
mod mode;
mod operators;
pub(crate) mod recorder;
mod strands;
mod structs;
mod tracer;
mod types;
mod value;
mod vec3;

pub use bundle::{Alternative, Bundle, IntoBundle};
pub use memory::{Array, Indices, Local, Rows};
pub use mode::{Mode, Native, Traced};
pub use strands::Strand;
pub use tracer::{Tracer, Var};
pub use types::{Float, Integer, Number, Scalar, Stored};
pub use value::Val;
pub use vec3::Vec3;

pub use bundle::Parts;
pub(crate) use mode::Evaluation;
pub use mode::Handle;

pub(crate) use tracer::uniform;
