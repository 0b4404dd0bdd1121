//! Astragal's solvers as a library for C. `include/astragal.h` is made from these sources.
//!
//! Every pointer that a caller passes must be null or valid for what its function's documentation says. Handles must come
//! from this library, and not have been freed.

#![allow(clippy::missing_safety_doc, reason = "the contract above holds for every function")]

mod call;
mod device;
mod memory;
mod outcome;
mod problem;
mod tensor;

pub use {call::*, device::*, memory::*, outcome::*, problem::*, tensor::*};
