//! Each of Astragal's solvers by its name: settings in, an outcome out. The `astragal` program and the C library are thin
//! layers over this crate.
//!
//! ```
//! use astragal_solvers::{Problem, Settings};
//! use serde_json::json;
//!
//! let settings = json!({ "formula": "a * x", "over": "x=0:1", "let": { "a": 2 }, "samples": 1e4, "device": "cpu" });
//! let mut problem = Problem::new("integrate", Settings::from_json(settings)?)?;
//! let integral = problem.solve(&())?.estimates()["integral"];
//! assert!((integral.value - 1.0).abs() < 1e-3);
//!
//! // A problem keeps its devices, and what it has read, compiled and uploaded.
//! problem.change(Settings::from_json(json!({ "let": { "a": 6 } }))?);
//! assert!((problem.solve(&())?.estimates()["integral"].value - 3.0).abs() < 1e-2);
//! # Ok::<(), astragal_solvers::Error>(())
//! ```
//!
//! [`solvers`] lists the solvers with their settings. Messages mention a setting as `‹name›` or `‹name=value›`, and
//! [`respell`] turns that into a flag or a keyword.

#[macro_use]
mod error;
#[macro_use]
mod settings;
#[macro_use]
mod output;

mod algebra;
mod catalogue;
mod devices;
mod evolution;
mod front;
mod graphs;
mod input;
mod learn;
mod model;
mod outcome;
pub mod plot;
mod problem;
mod sampling;
mod session;
mod text;
mod transport;
pub mod verify;

pub use astragal_files::{Headings, respell};
pub use catalogue::{Field, Solver, solver, solvers};
pub use devices::{DeviceEntry, Devices, Inventory};
pub use error::{Error, ErrorKind, Result};
pub use front::{Front, GRACE, Note, NoteKind};
pub use model::solve_model;
pub use outcome::Outcome;
pub use output::{Array, Axis, Cell, Content, Output, Table, Values, write_folder};
pub use problem::{Problem, Shards, Stored};
pub use settings::{Body, Function, Given, Kind, Parameter, Point, Settings};

/// The release that outcomes name.
const VERSION: &str = env!("CARGO_PKG_VERSION");

/// What the description of nearly every solver needs.
mod prelude {
    pub(crate) use crate::catalogue::{Runs, Solve};
    pub(crate) use crate::front::NoteKind;
    pub(crate) use crate::outcome::Report;
    pub(crate) use crate::output::{Axis, Cell, Outputs};
    pub(crate) use crate::plot::Curves;
    pub(crate) use crate::session::{Session, Task};
    pub(crate) use crate::settings::{Input, Setting};
    pub(crate) use crate::text::{extend, first_few, rounded};
    pub(crate) use crate::{Error, ErrorKind, Result};
    pub(crate) use astragal_gpu_runtime::{Estimate, Precision};
    pub(crate) use serde_json::{Value, json};
    pub(crate) use std::path::{Path, PathBuf};
    pub(crate) use std::sync::Arc;
}
