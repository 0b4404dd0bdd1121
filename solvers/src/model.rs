//! A caller's own kernel, run as the solvers are: on several devices, with checkpoints and limits.

use crate::catalogue::{Field, Runs};
use crate::prelude::*;
use crate::session::Common;
use crate::{Front, Outcome, Settings, Solver};
use astragal_gpu_runtime::Job;
use astragal_kernel::{KernelJob, Tallies};
use std::cell::Cell;

/// Runs a kernel's job under the common settings, other than those of shards and files. A wanted error is about the `totals`.
/// The outcome's results are `items`, `steps` and `totals`.
pub fn solve_model(
    job: &KernelJob<'_>,
    totals: &[String],
    settings: &Settings,
    front: &dyn Front,
) -> Result<(Outcome, Tallies)> {
    let mut parameters = Common::parameters_for(Runs::ToAnError);
    parameters.retain(|parameter| !["out", "only", "shard"].contains(&parameter.name));
    let solve = |_: &Settings, _: &Session<'_>| unreachable!("a model is not in the catalogue");
    let solver = Solver {
        name: "a kernel",
        about: "",
        field: Field::Sampling,
        parameters,
        runs: Runs::ToAnError,
        files: &[],
        solve,
    };
    let (estimates, found) =
        (|all: &Tallies| Vec::from_iter(totals.iter().flat_map(|name| all.total(name))), Cell::default());
    let outcome = Session::run_with(&solver, settings, &[], None, front, &|_, session| {
        if session.wanted_error().is_some() && totals.is_empty() {
            fail!(Setting, "‹error› is about totals, and the kernel has none");
        }
        let tallies = session.solve(job, Task::new(job.name()).judged_by(estimates))?;
        let results =
            json!({ "items": tallies.items(), "steps": tallies.steps(), "totals": estimates(&tallies) });
        let report = Report::new(tallies.digest(), results, Vec::new());
        found.set(tallies);
        Ok(report)
    })?;
    Ok((outcome, found.take()))
}
