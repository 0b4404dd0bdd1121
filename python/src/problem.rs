//! A solver with its settings.

use crate::memory::{Loan, Tensor};
use crate::outcome::Outcome;
use crate::script::Script;
use crate::waiting::{lock, wait};
use crate::{OrRaise, parse};
use astragal_gpu_runtime::Digest;
use astragal_solvers::{Body, Function, Given, Result, Settings, Shards};
use ndarray::{Array2, ArrayView2};
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;
use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex};

/// The first exception that the user's function has raised in this solve.
type Raised = Arc<Mutex<Option<PyErr>>>;

#[derive(FromPyObject)]
enum Code {
    /// A script, and the arrays that it reads.
    Traced(String, BTreeMap<String, Loan>),
    /// It takes a tensor of points, and gives a loan of their values.
    Host(Py<PyAny>),
}

/// Settings, sorted by how they are passed.
#[derive(FromPyObject)]
struct Changes {
    json: String,
    paths: BTreeMap<String, PathBuf>,
    /// Each has its headings in JSON.
    tables: BTreeMap<String, (Loan, String)>,
    files: BTreeMap<String, PyBackedBytes>,
    /// Each has a name, and the bytes that tell it from others.
    functions: BTreeMap<String, (String, PyBackedBytes, Code)>,
}

/// A solver with its settings, and what it keeps between solves.
#[pyclass(module = "astragal._native")]
pub(crate) struct Problem(Mutex<astragal_solvers::Problem>, Raised, Arc<AtomicBool>);

fn on_host(function: Py<PyAny>, raised: Raised) -> Body {
    let call = move |py: Python<'_>, points: ArrayView2<'_, f64>| -> PyResult<Array2<f64>> {
        let points = Tensor::matrix(&points.to_owned()).or_raise()?;
        function.call1(py, (points,))?.extract::<Loan>(py)?.to_array().or_raise()
    };
    Body::Host(Box::new(move |points| {
        Python::attach(|py| {
            // After one exception the solve is lost, and further calls would only delay its end.
            let has_raised = lock(&raised).is_some();
            let values =
                (!has_raised).then(|| call(py, points).map_err(|error| *lock(&raised) = Some(error)));
            values.and_then(Result::ok).ok_or_else(|| "the function has raised an exception".into())
        })
    }))
}

#[pymethods]
impl Problem {
    /// With shards, it takes their work in place of doing it.
    #[new]
    fn new(solver: &str, shards: Vec<PathBuf>) -> PyResult<Self> {
        let problem = astragal_solvers::Problem::new(solver, Settings::default()).or_raise()?;
        let problem =
            if shards.is_empty() { problem } else { problem.merging(&Shards::find(&shards).or_raise()?) };
        Ok(Self(problem.into(), Raised::default(), Arc::default()))
    }

    fn change(&mut self, changes: Changes) -> PyResult<()> {
        let mut settings = Settings::from_json(parse(&changes.json)?).or_raise()?;
        changes.paths.into_iter().for_each(|(name, path)| settings.set(name, Given::Path(path)));
        changes.files.into_iter().for_each(|(path, contents)| settings.attach(path, &contents[..]));
        for (name, (values, headings)) in changes.tables {
            settings.set_table(&name, values.to_array().or_raise()?, parse(&headings)?);
        }
        for (setting, (name, identity, code)) in changes.functions {
            let body = match code {
                Code::Host(function) => on_host(function, self.1.clone()),
                Code::Traced(script, arrays) => {
                    let script = parse::<Script>(&script)?.with_arrays(&arrays).or_raise()?;
                    Body::Traced(Box::new(move |k, point| script.apply(k, point)))
                }
            };
            settings.set(
                setting,
                Given::Function(Arc::new(Function { name, digest: Digest::of(&identity), body })),
            );
        }
        lock(&self.0).change(settings);
        Ok(())
    }

    /// Gives the outcome, and any exception that has stopped the work.
    fn solve(&mut self, py: Python<'_>, show: Py<PyAny>) -> PyResult<(Outcome, Option<PyErr>)> {
        let (outcome, stop) = wait(py, (&show, self.2.clone()), |caller| lock(&self.0).solve(caller))?;
        match (outcome, lock(&self.1).take(), stop) {
            (_, Some(raised), _) | (Err(_), _, Some(raised)) => Err(raised),
            (outcome, None, stop) => Ok((outcome.or_raise()?.into(), stop)),
        }
    }
}

/// What some shards say about their problem, as JSON.
#[pyfunction]
pub(crate) fn stored_problem(shards: Vec<PathBuf>) -> PyResult<String> {
    Ok(serde_json::json!(Shards::find(&shards).or_raise()?.stored).to_string())
}
