//! What a lasso prints and writes.

use crate::input::matrix::Number;
use crate::prelude::*;
use astragal_blas::{CrossValidation, Folds, LassoPathResult, LassoStep};
use astragal_files::Data;
use ndarray::{Array1, ArrayView1};

pub(super) const PATH_FILES: [&str; 3] = ["path_coefficients.npy", "path.csv", "path.png"];
pub(super) const VALIDATION_FILES: [&str; 3] = ["folds.npy", "fold_errors.npy", "errors.png"];

/// The plot of a path shows the columns that enter first, and names the first few of those.
const MOST_CURVES: usize = 200;
const NAMED_CURVES: usize = 3;

/// Results for the JSON, and lines for the summary.
type Parts = (Value, Vec<(&'static str, String)>);

/// What a report needs of the matrix, so that the matrix itself can be dropped.
pub(super) struct Labels {
    rows: usize,
    dropped: Vec<usize>,
    pub names: Option<Vec<String>>,
}

impl Labels {
    pub(super) fn of(data: &Data) -> Self {
        Self { rows: data.values.nrows(), dropped: data.dropped.clone(), names: data.names.clone() }
    }

    /// A column's name, or else its number from 1 among the coefficients.
    pub(super) fn name(&self, column: usize) -> String {
        self.names.as_ref().map_or_else(|| (column + 1).to_string(), |names| names[column].clone())
    }
}

/// The fit at the one penalty that was given or chosen.
pub(super) struct Model<'a, T> {
    pub coefficients: ArrayView1<'a, T>,
    pub intercept: Option<f64>,
    pub penalty: f64,
    pub largest_penalty: f64,
    pub objective: f64,
    pub gap: f64,
    pub converged: bool,
    pub sweeps: u64,
}

impl<T: Number> Model<'_, T> {
    pub(super) fn report(&self, session: &Session<'_>, labels: &Labels) -> Parts {
        let &Self { coefficients, intercept, penalty, largest_penalty, objective, gap, converged, sweeps } =
            self;
        let (x, rows, columns) = (
            Vec::<f64>::from_iter(coefficients.iter().copied().map(T::into)),
            labels.rows,
            coefficients.len(),
        );
        session.write(|out| {
            out.array("coefficients", coefficients, "", ["column"])?;
            let rows = (0..columns).map(|column| cells![labels.name(column), coefficients[column]]);
            let rows = intercept.map(|intercept| cells!["(intercept)", intercept]).into_iter().chain(rows);
            out.table("coefficients", cells!["column", "coefficient"], rows)?;
            let plot = Curves::new("Lasso", "column", "coefficient").counted();
            out.plot(
                "coefficients",
                plot.with(&format!("penalty {}", rounded(penalty)), (1..).map(f64::from).zip(x.clone())),
            )
        });
        let nonzero = Vec::from_iter((0..columns).filter(|&column| x[column] != 0.0));
        let shown = nonzero
            .iter()
            .map(|&column| format!("{}: {}", labels.name(column).escape_debug(), rounded(x[column])));
        let mut lines = vec![
            ("matrix", format!("{rows} x {columns}")),
            (
                "nonzeros",
                format!("{}; there are none from a penalty of {}", nonzero.len(), rounded(largest_penalty)),
            ),
            ("x", first_few(shown)),
        ];
        lines.extend(intercept.map(|intercept| ("intercept", rounded(intercept))));
        lines.push((
            "objective",
            format!("{}, within {gap:.1e} of the least after {sweeps} sweeps", rounded(objective)),
        ));
        let results = json!({
            "rows": rows,
            "columns": columns,
            "dropped_rows": labels.dropped,
            "penalty": penalty,
            "objective": objective,
            "gap": gap,
            "converged": converged,
            "sweeps": sweeps,
            "largest_penalty": largest_penalty,
            "nonzeros": nonzero.len(),
            "intercept": intercept.unwrap_or(0.0),
            "names": labels.names,
            "coefficients": x,
        });
        (results, lines)
    }
}

/// Reports a path of at least one step, of which the `chosen` one is the model.
pub(super) fn path(
    session: &Session<'_>,
    labels: &Labels,
    path: &LassoPathResult,
    folds: Option<&Folds>,
    chosen: usize,
) -> Parts {
    let (steps, validation) = (&path.steps, path.validation.as_ref().zip(folds));
    session.write(|out| {
        out.array("path_coefficients", &path.coefficients, "", ["penalty", "column"])?;
        let mut header = cells!["penalty", "nonzeros", "intercept", "objective"];
        header.extend(validation.iter().flat_map(|_| cells!["error", "standard_error"]));
        let row = |(place, step): (usize, &LassoStep)| {
            let error = validation.map(|it| it.0.errors[place]);
            cells![step.penalty, step.nonzeros, step.intercept, step.objective, error.as_slice()]
        };
        out.table("path", header, steps.iter().enumerate().map(row))?;
        out.plot("path", plot_coefficients(labels, path))?;
        let Some((validation, folds)) = validation else { return Ok(()) };
        out.array("folds", &Array1::from_iter(folds.of_rows().iter().map(|&fold| fold as u32)), "", ["row"])?;
        out.array("fold_errors", &validation.fold_errors, "", ["penalty", "fold"])?;
        out.plot("errors", plot_errors(steps, validation))
    });

    let each = |get: fn(&LassoStep) -> Value| Value::from_iter(steps.iter().map(get));
    let mut results = json!({
        "penalties": each(|step| step.penalty.into()),
        "path_nonzeros": each(|step| step.nonzeros.into()),
        "path_intercepts": each(|step| step.intercept.into()),
        "path_objectives": each(|step| step.objective.into()),
        "path_gaps": each(|step| step.gap.into()),
    });
    let [first, last] = [0, steps.len() - 1].map(|place| rounded(steps[place].penalty));
    let mut lines = Vec::from_iter(
        (steps.len() > 1).then(|| ("path", format!("{} penalties from {first} to {last}", steps.len()))),
    );
    if let Some((CrossValidation { errors, best, one_standard_error, .. }, folds)) = validation {
        let [best_penalty, one_se_penalty] = [best, one_standard_error].map(|&place| steps[place].penalty);
        results = extend(
            results,
            json!({ "errors": errors, "best_penalty": best_penalty, "one_se_penalty": one_se_penalty }),
        );
        let describe = |&place: &usize| {
            let (LassoStep { penalty, nonzeros, .. }, error) = (steps[place], errors[place]);
            format!("penalty {}, {nonzeros} nonzeros, mean squared error {error}", rounded(penalty))
        };
        lines.extend([
            ("folds", folds.count().to_string()),
            ("best", describe(best)),
            ("one_se", describe(one_standard_error)),
        ]);
    }
    lines.push(("penalty", rounded(steps[chosen].penalty)));
    (results, lines)
}

/// A path runs from left to right.
fn position(step: &LassoStep) -> f64 {
    -libm::log10(step.penalty)
}

fn plot_coefficients(labels: &Labels, path: &LassoPathResult) -> Curves {
    let entries = path.coefficients.columns().into_iter().enumerate();
    let mut entries =
        Vec::from_iter(entries.filter_map(|(column, x)| Some((x.iter().position(|&x| x != 0.0)?, column))));
    entries.sort_unstable();
    let mut plot = Curves::new("Lasso path", "-log10 of the penalty", "coefficient");
    for (rank, &(_, column)) in entries.iter().enumerate().take(MOST_CURVES) {
        let name = if rank < NAMED_CURVES { labels.name(column) } else { String::new() };
        plot = plot.with(
            &name,
            path.steps.iter().map(position).zip(path.coefficients.column(column).iter().copied()),
        );
    }
    plot
}

fn plot_errors(
    steps: &[LassoStep],
    CrossValidation { errors, best, one_standard_error, .. }: &CrossValidation,
) -> Curves {
    let point = |place: usize, offset: f64| {
        (position(&steps[place]), errors[place].value + offset * errors[place].error)
    };
    let curve = |offset| (0..steps.len()).map(move |place| point(place, offset));
    let bar = |place| [point(place, -1.0), point(place, 1.0)];
    Curves::new("Cross-validation", "-log10 of the penalty", "mean squared error")
        .with("mean of the folds", curve(0.0))
        .with("", curve(-1.0))
        .with("", curve(1.0))
        .with("least error", bar(*best))
        .with("within one standard error", bar(*one_standard_error))
}
