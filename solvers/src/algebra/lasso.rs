//! The solver `lasso`.

use crate::input::matrix::{COPIES, Number, copy_to, in_precision, trial_matrix, upload};
use crate::input::table::{TableSettings, read_with_sides};
use crate::prelude::*;
use crate::session::identity;
use astragal_blas::LassoProblem;

settings! {
    /// Fit a sparse linear model.
    pub(crate) struct Lasso {
        /// A: a Matrix Market file, a .npy file or a table
        matrix: Input => main_file,
        /// b: a Matrix Market file, a .npy file or a table, with one column
        rhs: Input => positional,
        /// The MU of 1/2 |Ax - b|^2 + MU |x|_1
        penalty: f64 => shown("MU"),
        /// End the descent once the duality gap is at most T/2 |b|^2, and at most sqrt(T) MU |x|_1 [default: 1e-12, or 1e-5 in f32]
        tolerance: Option<f64> => shown("T"),
        /// Give up after about so many sweeps
        sweeps: u64 = 100_000 => positive,
        /// The float type to compute in
        precision: Precision = Precision::F64,
        table: TableSettings,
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
        let &Self { ref matrix, ref rhs, penalty, tolerance, sweeps, ref table, .. } = self;
        let [data, side] = read_with_sides(session, [matrix, rhs], (table.reader(session, COPIES)?, table))?;
        let ((rows, columns), names, dropped) = (data.values.dim(), data.names.clone(), data.dropped.clone());
        if side.values.ncols() > 1 {
            fail!(Input, "{} has {} columns, and the lasso takes one", rhs.display(), side.values.ncols());
        }
        let device = session.start_with(&|device| {
            let trial = trial_matrix::<T>(device)?;
            Ok(LassoProblem::new(trial.to_device(device)?, trial.column(0)?)?.solve(0.5).map(drop)?)
        })?;
        let side = upload::<T>(session, rhs, &side)?;
        let lasso = session.keep((identity(&data), identity(&side), tolerance, sweeps), || {
            let matrix = copy_to(device, matrix, &data)?;
            drop(data);
            let lasso =
                session.timed(|| Ok(LassoProblem::new(matrix, side.column(0)?)?.with_most_sweeps(sweeps)))?;
            Ok(tolerance.into_iter().try_fold(lasso, LassoProblem::with_tolerance)?)
        })?;
        let fit = session.solve(&lasso.job(penalty, None)?, Task::new("lasso"))?;
        if !fit.converged && fit.sweeps >= sweeps {
            fail!(
                NoAnswer,
                "the minimum is not reached after {} sweeps, and the objective may be {:.1e} above it; raise ‹sweeps›",
                fit.sweeps,
                fit.gap
            );
        }

        let (x, largest) =
            (Vec::<f64>::from_iter(fit.coefficients.iter().copied().map(T::into)), lasso.largest_penalty()?);
        let name =
            |column: usize| names.as_ref().map_or((column + 1).to_string(), |names| names[column].clone());
        session.write(|out| {
            out.array("coefficients", &fit.coefficients, "", ["column"])?;
            let rows = (0..columns).map(|column| cells![name(column), fit.coefficients[column]]);
            out.table("coefficients", cells!["column", "coefficient"], rows)?;
            let plot = Curves::new("Lasso", "column", "coefficient").counted();
            out.plot(
                "coefficients",
                plot.with(&format!("penalty {penalty:?}"), (1..).map(f64::from).zip(x.clone())),
            )
        });
        let nonzero = Vec::from_iter((0..columns).filter(|&column| x[column] != 0.0));
        let shown =
            nonzero.iter().map(|&column| format!("{}: {}", name(column).escape_debug(), rounded(x[column])));
        let objective = rounded(fit.objective);
        let lines = vec![
            ("matrix", format!("{rows} x {columns}")),
            ("nonzeros", format!("{}; there are none from a penalty of {}", nonzero.len(), rounded(largest))),
            ("x", first_few(shown)),
            (
                "objective",
                format!("{objective}, within {:.1e} of the least after {} sweeps", fit.gap, fit.sweeps),
            ),
        ];
        let results = json!({
            "rows": rows,
            "columns": columns,
            "dropped_rows": dropped,
            "objective": fit.objective,
            "gap": fit.gap,
            "converged": fit.converged,
            "sweeps": fit.sweeps,
            "largest_penalty": largest,
            "nonzeros": nonzero.len(),
            "coefficients": x,
        });
        Ok(Report::new(fit.digest(), results, lines).resolved(json!({ "tolerance": lasso.tolerance() })))
    }
}
