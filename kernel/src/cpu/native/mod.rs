//! Kernels as machine code, by way of the system's C compiler.
//!
//! `source` prints a program as C. Each `section` becomes two functions: one for a group of lanes, and one for a single
//! lane. `facts` tells which values need vectors and masks. `supply` decides when compiling is worth it, and a machine
//! runs its `choice` of the loaded `code` through a `call`.

mod call;
mod choice;
mod code;
mod facts;
mod indices;
mod memory;
mod section;
mod source;
mod supply;
mod values;

pub(super) use call::Frame;
pub(super) use code::Code;
pub(super) use section::Section;
pub(crate) use supply::Supply;
pub use supply::{CpuCode, cpu_compiler, take_compiler_problem};
