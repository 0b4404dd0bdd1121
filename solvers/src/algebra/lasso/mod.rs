//! The solver `lasso`.

mod input;
mod report;

use crate::input::matrix::{Number, copy_to, in_precision, trial_matrix, upload};
use crate::input::table::TableSettings;
use crate::prelude::*;
use crate::session::identity;
use astragal_blas::{LassoPathProblem, LassoProblem};
use astragal_files::{Data, excerpt};
use input::FoldSettings;
use report::{Labels, Model};

settings! {
    /// Fit a sparse linear model.
    pub(crate) struct Lasso {
        /// A: a Matrix Market file, a .npy, .npz or .mat file, or a table
        matrix: Input => main_file,
        /// b: such a file with one column
        rhs: Option<Input> => positional.required_unless("response"),
        /// Take b from this column of the matrix's file: a name, a number from 1, or "last"
        response: Option<String> => shown("COLUMN").excludes("rhs"),
        /// The MU of 1/2 |Ax - b|^2 + MU |x|_1 [default: a path of penalties]
        penalty: Option<f64> => shown("MU").excludes("penalties").excludes("path").excludes("path_end"),
        /// Fit an intercept, which has no penalty
        intercept: bool,
        /// Penalise the columns as if they had a standard deviation of 1. Coefficients keep the columns' own units
        scale: bool,
        /// For the elastic net, the R of the penalty MU (R |x|_1 + (1 - R)/2 |x|^2)
        l1_ratio: f64 = 1.0 => shown("R"),
        /// End the descent once the duality gap is at most T/2 |b|^2, and at most sqrt(T) MU |x|_1 [default: 1e-12, or 1e-5 in f32]
        tolerance: Option<f64> => shown("T"),
        /// Give up after about so many sweeps at one penalty
        sweeps: u64 = 100_000 => positive,
        /// The float type to compute in
        precision: Precision = Precision::F64,
        /// Make a sparse matrix dense, so that a GPU can take it
        dense: bool,
        table: TableSettings,
        along: PathSettings => heading("Paths and cross-validation"),
        validation: FoldSettings => heading("Paths and cross-validation"),
    }
}

settings! {
    pub(crate) struct PathSettings {
        /// The number of penalties, in equal ratios from the largest that matters [default: 100]
        path: Option<usize> => positive,
        /// The last penalty over the first [default: 0.001, or 0.01 with more columns than rows]
        path_end: Option<f64> => shown("RATIO"),
        /// The penalties of the path, in place of equal ratios
        penalties: Vec<f64> => commas.shown("MU,...").excludes("path").excludes("path_end"),
    }
}

impl Solve for Lasso {
    const NAME: &str = "lasso";
    const RUNS: Runs = Runs::AsJobs;
    const FILES: &[&str] = &["coefficients.npy", "coefficients.csv", "coefficients.png"];

    fn solve(&self, session: &Session<'_>) -> Result<Report> {
        in_precision!(self, session)
    }
}

impl Lasso {
    fn solve_in<T: Number>(&self, session: &Session<'_>) -> Result<Report> {
        let has_folds = self.validation.are_given();
        if !has_folds {
            session.note_unused(["fold_order", "one_se"], "without ‹folds›");
        }
        let [data, side] = self.read(session)?;
        let is_plain =
            !(self.intercept || self.scale || has_folds) && self.l1_ratio == 1.0 && data.sparse.is_none();
        match self.penalty.filter(|_| is_plain) {
            Some(penalty) => self.solve_on_device::<T>(session, [data, side], penalty),
            None => self.solve_on_host(session, [data, side]),
        }
    }

    /// The plain lasso of a dense matrix at one penalty.
    fn solve_on_device<T: Number>(
        &self,
        session: &Session<'_>,
        [data, side]: [Arc<Data>; 2],
        penalty: f64,
    ) -> Result<Report> {
        let (&Self { ref matrix, tolerance, sweeps, .. }, labels) = (self, Labels::of(&data));
        // A solve takes some hundred passes over the matrix.
        session.expect_operations(200.0 * data.values.len() as f64)?;
        let device = session.start_with(&|device| {
            let trial = trial_matrix::<T>(device)?;
            Ok(LassoProblem::new(trial.to_device(device)?, trial.column(0)?)?.solve(0.5).map(drop)?)
        })?;
        let side = upload::<T>(session, self.rhs.as_ref().unwrap_or(matrix), &side)?;
        let lasso = session.keep((identity(&data), identity(&side), tolerance, sweeps), || {
            let matrix = copy_to(device, matrix, &data)?;
            drop(data);
            let lasso =
                session.timed(|| Ok(LassoProblem::new(matrix, side.column(0)?)?.with_most_sweeps(sweeps)))?;
            Ok(tolerance.into_iter().try_fold(lasso, LassoProblem::with_tolerance)?)
        })?;
        let fit = session.solve(&lasso.job(penalty, None)?, Task::new("lasso"))?;
        if !fit.converged && fit.sweeps >= sweeps {
            return Err(out_of_sweeps("", fit.sweeps, fit.gap));
        }
        let model = Model {
            coefficients: fit.coefficients.view(),
            intercept: None,
            penalty,
            largest_penalty: lasso.largest_penalty()?,
            objective: fit.objective,
            gap: fit.gap,
            converged: fit.converged,
            sweeps: fit.sweeps,
        };
        let (results, lines) = model.report(session, &labels);
        Ok(Report::new(fit.digest(), results, lines).resolved(json!({ "tolerance": lasso.tolerance() })))
    }

    fn solve_on_host(&self, session: &Session<'_>, [data, side]: [Arc<Data>; 2]) -> Result<Report> {
        let (labels, folds) =
            (Labels::of(&data), self.validation.divide(session, (&self.matrix, &data), &self.table)?);
        let has_path = self.penalty.is_none() || folds.is_some();
        session.may_write(report::PATH_FILES.into_iter().filter(|_| has_path));
        session.may_write(report::VALIDATION_FILES.into_iter().filter(|_| folds.is_some()));
        let (device, reason) = (
            session.start_on_cpu()?,
            "with a path, folds, a sparse matrix, ‹intercept›, ‹scale› or ‹l1_ratio›",
        );
        if device.is_gpu() {
            session.note(NoteKind::Setting, format!("{reason}, the lasso runs on the CPU"));
        }
        if self.precision == Precision::F32 {
            session.note_unused(["precision"], reason);
        }

        let places = data.places.clone();
        let plain = session.keep((identity(&data), identity(&side)), move || {
            session.timed(|| Ok(device.install(|| input::copy_to_host(&data, &side))?))
        })?;
        let lasso = LassoPathProblem::clone(&plain).with_intercept(self.intercept).with_scaling(self.scale);
        let lasso = lasso.with_l1_ratio(self.l1_ratio)?.with_most_sweeps(self.sweeps);
        let lasso = self.tolerance.into_iter().try_fold(lasso, LassoPathProblem::with_tolerance)?;
        let constant = session.timed(|| Ok(device.install(|| lasso.constant_column())))?;
        if let Some(column) = constant.filter(|_| self.scale) {
            let name = labels
                .names
                .as_ref()
                .map_or((places[column] + 1).to_string(), |names| excerpt(&names[column]));
            let problem = format!(
                "column {name} is constant, so ‹scale› cannot scale it; leave it out with ‹ignore›, and use ‹intercept›"
            );
            return Err(Error::of_file(&self.matrix, problem));
        }

        let mut resolved = json!({ "tolerance": lasso.tolerance(), "precision": Precision::F64.json() });
        let mut penalties = Vec::from_iter(self.penalty.into_iter().chain(self.along.penalties.clone()));
        if penalties.is_empty() {
            let end =
                self.along.path_end.unwrap_or(if lasso.columns() > lasso.rows() { 0.01 } else { 0.001 });
            let count = self.along.path.unwrap_or(100);
            penalties = session.timed(|| Ok(device.install(|| lasso.penalties(count, end))?))?;
            resolved = extend(resolved, json!({ "path": count, "path_end": end }));
        }
        let task = Task::new("lasso").of_rounds(penalties.len() as u64);
        let path = session.solve(&lasso.job(&penalties, folds.as_ref())?, task)?;
        if let Some(step) = path.unsolved {
            return Err(out_of_sweeps(
                &format!("at the penalty {}, ", rounded(step.penalty)),
                step.sweeps,
                step.gap,
            ));
        }
        let Some(last) = path.steps.len().checked_sub(1) else {
            fail!(Interrupted, "interrupted; there is no result yet");
        };

        let validation = path.validation.as_ref();
        let place = validation
            .map_or(last, |it| if self.validation.one_se { it.one_standard_error } else { it.best });
        let (step, converged) = (path.steps[place], path.steps.len() == penalties.len());
        if converged && last > 0 && validation.is_some_and(|it| it.best == last) {
            let remedy = if self.along.penalties.is_empty() {
                "lower ‹path_end›"
            } else {
                "add to ‹penalties›"
            };
            session.note(
                NoteKind::Accuracy,
                format!("the least error is at the path's last penalty; to try smaller ones, {remedy}"),
            );
        }
        let model = Model {
            coefficients: path.coefficients.row(place),
            intercept: self.intercept.then_some(step.intercept),
            penalty: step.penalty,
            largest_penalty: device.install(|| lasso.largest_penalty())?,
            objective: step.objective,
            gap: step.gap,
            converged,
            sweeps: step.sweeps,
        };
        let (mut results, mut lines) = model.report(session, &labels);
        if has_path {
            let (more, said) = report::path(session, &labels, &path, folds.as_ref(), place);
            results = extend(results, more);
            lines.splice(1..1, said);
        }
        Ok(Report::new(path.digest(), results, lines).resolved(resolved))
    }
}

fn out_of_sweeps(place: &str, sweeps: u64, gap: f64) -> Error {
    let problem = format!(
        "{place}the minimum is not reached after {sweeps} sweeps, and the objective may be {gap:.1e} above it; raise ‹sweeps›"
    );
    Error::new(ErrorKind::NoAnswer, problem)
}
