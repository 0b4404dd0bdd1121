//! `astragal._native`, the compiled part of the Python package. It is private to the package, which checks what it passes.

#[macro_use]
mod memory;

mod dlpack;
mod evolution;
mod helper;
mod kernel;
mod outcome;
mod problem;
mod random;
mod script;
mod waiting;

use astragal_solvers::{Error, ErrorKind};
use pyo3::prelude::*;
use serde::de::DeserializeOwned;
use serde_json::json;

/// Turns a failure into the package's exception of its kind.
trait OrRaise<T> {
    fn or_raise(self) -> PyResult<T>;
}

impl<T, E: Into<Error>> OrRaise<T> for Result<T, E> {
    fn or_raise(self) -> PyResult<T> {
        self.map_err(|error| exception(&error.into()))
    }
}

fn exception(error: &Error) -> PyErr {
    Python::attach(|py| {
        let made = py
            .import("astragal._errors")
            .and_then(|it| it.call_method1("of_json", (json!(error).to_string(),)));
        made.map_or_else(|failure| failure, PyErr::from_value)
    })
}

fn bad_setting(problem: impl std::fmt::Display) -> Error {
    Error::new(ErrorKind::Setting, problem)
}

fn parse<T: DeserializeOwned>(json: &str) -> PyResult<T> {
    serde_json::from_str(json).map_err(bad_setting).or_raise()
}

#[pymodule]
mod _native {
    use super::*;

    #[pymodule_export]
    use super::{
        dlpack::{describe_capsule, stream_of, synchronize},
        evolution::{Members, Search, select},
        kernel::{Kernel, Tallies},
        memory::{Tensor, copy, zeros},
        outcome::{Outcome, write_folder},
        problem::{Problem, stored_problem},
        random::{fill, numba_states},
        script::evaluate,
        waiting::{after_fork, first_gpu},
    };

    /// The release.
    #[pyfunction]
    fn version() -> &'static str {
        env!("CARGO_PKG_VERSION")
    }

    /// The solvers with their settings, as JSON.
    #[pyfunction]
    fn solvers() -> String {
        json!(Vec::from_iter(astragal_solvers::solvers())).to_string()
    }

    /// The CPU and the GPUs, as JSON.
    #[pyfunction]
    fn devices(py: Python<'_>) -> String {
        py.detach(|| json!(astragal_solvers::Inventory::take()).to_string())
    }

    /// Runs the `astragal` program, and gives its exit status.
    #[pyfunction]
    fn main(py: Python<'_>, words: Vec<std::ffi::OsString>) -> u8 {
        py.detach(|| astragal_program::main(words))
    }
}
