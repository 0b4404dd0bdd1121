//! The solver `solve`.

use super::{TruncationSettings, check_rank, elimination_failure, expect_elimination};
use crate::input::matrix::{COPIES, Number, copy_to, hash, in_precision, trial_matrix, upload};
use crate::input::table::{TableSettings, read_with_sides};
use crate::prelude::*;
use crate::text::rows_json;
use astragal_blas::{LuMethod, Matrix, Svd, Vector, gemm, norm};

settings! {
    /// Solve a linear system, or a least-squares problem if it is not square.
    pub(crate) struct SolveSystem {
        /// A Matrix Market file, a .npy file or a table
        matrix: Input => main_file,
        /// A Matrix Market file, a .npy file or a table, with a right-hand side in each column
        rhs: Input => positional,
        /// The order of elimination, for a square matrix
        method: LuMethod = LuMethod::Blocked,
        /// Go by singular values even if the matrix is square, as ‹smallest› and ‹keep› do
        least_squares: bool,
        truncation: TruncationSettings,
        /// The float type to compute in
        precision: Precision = Precision::F64,
        table: TableSettings,
    }
}

impl Solve for SolveSystem {
    const NAME: &str = "solve";
    const RUNS: Runs = Runs::Whole;
    const FILES: &[&str] = &["solution.npy", "solution.csv"];

    fn solve(&self, session: &Session<'_>) -> Result<Report> {
        in_precision!(self, session)
    }
}

/// How a system was solved.
enum Way {
    Elimination { error: f64, condition: f64 },
    LeastSquares { rank: usize, condition: f64 },
}

impl SolveSystem {
    fn solve_in<T: Number>(&self, session: &Session<'_>) -> Result<Report> {
        let Self { matrix: path, rhs, method, truncation, table, .. } = self;
        let [data, sides] = read_with_sides(session, [path, rhs], (table.reader(session, COPIES)?, table))?;
        let ((rows, columns), dropped) = (data.values.dim(), data.dropped.clone());
        let least_squares = rows != columns || self.least_squares || truncation.are_given();
        if least_squares {
            session.note_unused(["method"], "on a least-squares problem");
        } else {
            expect_elimination(session, *method, rows, sides.values.ncols())?;
        }
        let solve = |matrix: &Matrix<T>, sides: &Matrix<T>| -> Result<_> {
            if least_squares {
                let (svd, truncation) = (Svd::new(matrix)?, truncation.truncation());
                let way =
                    Way::LeastSquares { rank: svd.rank(truncation)?, condition: svd.condition(truncation)? };
                return Ok((svd.least_squares(sides, truncation)?, way));
            }
            let solution = astragal_blas::solve(matrix, sides, *method)
                .map_err(|error| elimination_failure::<T>(path, rows, error))?;
            Ok((solution.values, Way::Elimination { error: solution.error, condition: solution.condition }))
        };
        let device =
            session.start_with(&|device| solve(&trial_matrix(device)?, &trial_matrix(device)?).map(drop))?;
        let (matrix, mut sides) = (upload(session, path, &data)?, copy_to(device, rhs, &sides)?);
        let data = (least_squares && size_of::<T>() == 4).then_some(data);
        let (solution, way) = session.timed(|| solve(&matrix, &sides))?;
        if let (&Way::LeastSquares { rank, .. }, false) = (&way, truncation.are_given()) {
            data.map_or(Ok(()), |data| check_rank(path, &data.values, rank))?;
            if rank < rows.min(columns) {
                let note = "the matrix lacks full rank at this precision, so the solution is the shortest of many; see ‹smallest›";
                session.note(NoteKind::Accuracy, note);
            }
        }

        gemm(T::one(), &*matrix, &solution, -T::one(), &mut sides)?;
        let length = |matrix: Matrix<T>| norm(&Vector::from_buffer(matrix.into_buffer())).map(T::into);
        let (x, residual_norm, solution_norm): (_, f64, f64) =
            (solution.to_array()?, length(sides)?, length(solution)?);
        session.write(|out| {
            match x.ncols() {
                1 => out.array("solution", x.column(0), "", ["unknown"])?,
                _ => out.array("solution", &x, "", ["unknown", "right-hand side"])?,
            }
            out.table("solution", Vec::new(), x.rows().into_iter().map(|row| cells![row]))
        });
        let (how, line) = match way {
            Way::LeastSquares { rank, condition } => (
                json!({ "rank": rank, "condition": condition, "error": null, "nearly_singular": null }),
                format!("least squares, of rank {rank}; the condition is {condition:.1e}"),
            ),
            Way::Elimination { error, condition } => (
                json!({
                    "rank": null,
                    "condition": condition,
                    "error": error,
                    "nearly_singular": condition * T::epsilon().into() >= 0.01,
                }),
                format!("LU; the condition is about {condition:.1e}, and the relative error {error:.0e}"),
            ),
        };
        // One solution is a plain list.
        let wide = x.mapv(T::into);
        let listed =
            if x.ncols() == 1 { rows_json::<f64>(wide.t())[0].take() } else { rows_json(wide.view()) };
        let results = json!({ "rows": rows, "columns": columns, "residual_norm": residual_norm, "solution_norm": solution_norm });
        let results = extend(extend(results, how), json!({ "dropped_rows": dropped, "solution": listed }));
        let lines = vec![
            ("matrix", format!("{rows} x {columns}; right-hand sides: {}", x.ncols())),
            ("solved by", line),
            ("x", first_few(x.column(0).iter().copied().map(rounded))),
            ("|x|", rounded(solution_norm)),
            ("|Ax - b|", rounded(residual_norm)),
        ];
        Ok(Report::new(hash(&x).finish(), results, lines).resolved(json!({ "least_squares": least_squares })))
    }
}
