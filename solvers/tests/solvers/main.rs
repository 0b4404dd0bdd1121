//! The solvers by their names, as a front uses them.

mod prepared;
mod schema;

use astragal_solvers::{Outcome, Problem, Settings};
use serde_json::Value;

/// A problem on the CPU, unless its settings name a device.
fn pose(solver: &str, settings: Value) -> Problem {
    let on_cpu = serde_json::json!({ "device": "cpu" });
    let mut problem = Problem::new(solver, Settings::from_json(on_cpu).unwrap()).unwrap();
    problem.change(Settings::from_json(settings).unwrap());
    problem
}

#[track_caller]
fn solve(problem: &mut Problem) -> Outcome {
    let outcome = problem.solve(&()).unwrap();
    assert_eq!(outcome.failure, None);
    outcome
}
