//! The solver `lu`.

use super::{elimination_failure, expect_elimination};
use crate::input::matrix::{COPIES, Number, hash, in_precision, trial_matrix, upload};
use crate::input::table::{TableSettings, read_fitting};
use crate::prelude::*;
use astragal_blas::Error::{Overflow, Singular};
use astragal_blas::{Lu, LuMethod, Matrix, solve};
use ndarray::Array2;

/// LAPACK's tests accept factors up to this ratio.
const MOST_SCALED_RESIDUAL: f64 = 30.0;

settings! {
    /// Factor a square matrix, and give its determinant and condition.
    pub(crate) struct Factor {
        /// A Matrix Market file, a .npy file or a table
        matrix: Input => main_file,
        /// blocked has the same bits on every device. For comparison, kij and jki are the textbook's orders, and vendor is cuSOLVER or faer
        method: LuMethod = LuMethod::Blocked,
        /// Also give the inverse
        inverse: bool => for_outputs,
        /// The float type to compute in
        precision: Precision = Precision::F64,
        table: TableSettings,
    }
}

impl Solve for Factor {
    const NAME: &str = "lu";
    const RUNS: Runs = Runs::Whole;
    const FILES: &[&str] = &["lower.npy", "upper.npy", "permutation.npy", "inverse.npy"];

    fn solve(&self, session: &Session<'_>) -> Result<Report> {
        in_precision!(self, session)
    }
}

impl Factor {
    fn solve_in<T: Number>(&self, session: &Session<'_>) -> Result<Report> {
        let &Self { matrix: ref path, method, inverse, ref table, .. } = self;
        let reader = (table.reader(session, COPIES)?, &table.dialect);
        let data = read_fitting(session, path, reader, |data| data.values.is_square())?;
        expect_elimination(session, method, data.values.nrows(), 0)?;
        session.start_with(&|device| Ok(Lu::new(&trial_matrix::<T>(device)?, method).map(drop)?))?;
        let matrix = upload::<T>(session, path, &{ data })?;
        let (size, epsilon) = (matrix.rows(), Into::<f64>::into(T::epsilon()));
        let failure = |error| elimination_failure::<T>(path, size, error);
        let factor = |matrix: &Matrix<T>| match Lu::new(matrix, method) {
            Err(Singular { .. }) => Lu::with_scaled_pivots(matrix, method),
            lu => lu,
        };
        // Where the entries grow, the same columns in another order tell what the matrix is like.
        let reorder = || -> Result<_> {
            let shuffled = matrix.view().with_shuffled_columns()?.0;
            Ok(factor(&shuffled).ok().map(|lu| (shuffled, lu)))
        };
        let lu = match session.timed(|| Ok(factor(&matrix)))? {
            Err(Singular { .. })
                if reorder()?.map(|it| it.1.is_nearly_singular()).transpose()? == Some(false) =>
            {
                let problem = "the matrix is not singular, but its entries grow so much in elimination that a pivot is rounded \
                               to zero; solve takes such matrices";
                return Err(Error::new(ErrorKind::NoAnswer, problem).in_file(path));
            }
            lu => lu.map_err(failure)?,
        };
        let residual = lu.residual(&*matrix)?;
        let scaled_residual = residual / (size as f64 * epsilon / 2.0);
        let reordered = if scaled_residual > MOST_SCALED_RESIDUAL { reorder()? } else { None };
        if reordered.is_some() {
            let note = "the entries grow so much in elimination that the factors are inaccurate; the other results come from \
                        another order of the columns";
            session.note(NoteKind::Accuracy, note);
        }
        let (stable_matrix, stable) = reordered.as_ref().map_or((&*matrix, &lu), |it| (&it.0, &it.1));
        let (condition, is_nearly_singular) = (stable.condition()?, stable.is_nearly_singular()?);

        // Where half the digits are in doubt, a large row or growing entries may be the cause, and both can be avoided.
        let is_doubtful = reordered.is_some() || condition * (epsilon + residual) > epsilon.sqrt();
        let invert = || match is_doubtful {
            true => {
                let identity = Matrix::from_array(matrix.device(), &Array2::<f32>::eye(size))?;
                Ok(solve(&*matrix, &identity, method)?.values)
            }
            false => lu.inverse(),
        };
        let inverse = inverse.then(invert).transpose().map_err(failure)?;
        let determinant = match is_doubtful.then(|| Lu::with_scaled_pivots(stable_matrix, method)) {
            Some(Ok(scaled)) => determinant(&scaled)?,
            Some(Err(Singular { .. })) => None,
            Some(Err(Overflow(_))) | None => determinant(stable)?,
            Some(Err(error)) => return Err(failure(error)),
        };
        if determinant.is_none() {
            let note = "the matrix is so nearly singular that its determinant cannot be told from 0 at this precision";
            session.note(NoteKind::Accuracy, note);
        }
        drop((matrix, reordered));
        let mut hasher = hash(&lu.factors().to_array()?);
        for &row in lu.permutation() {
            hasher.integer(row.into());
        }
        let results = json!({
            "rows": size,
            "log_abs_det": determinant.map(|(log, _)| log),
            "sign": determinant.map(|(_, sign)| sign),
            "residual": residual,
            "scaled_residual": scaled_residual,
            "condition": condition,
            "nearly_singular": is_nearly_singular,
        });
        session.write(|out| {
            out.array("lower", &lu.lower()?.to_array()?, "", ["row", "column"])?;
            out.array("upper", &lu.upper()?.to_array()?, "", ["row", "column"])?;
            out.array("permutation", lu.permutation(), "", ["row"])?;
            inverse
                .map_or(Ok(()), |inverse| out.array("inverse", &inverse.to_array()?, "", ["row", "column"]))
        });
        let lines = vec![
            ("matrix", format!("{size} x {size}")),
            (
                "log |det|",
                determinant.map_or("unknown".into(), |(log, sign)| format!("{log:.10}, sign {sign:+}")),
            ),
            ("condition", format!("{condition:.3e}, estimated in the 1-norm")),
            ("residual", format!("{residual:.2e} of the matrix; LAPACK's ratio is {scaled_residual:.2e}")),
        ];
        Ok(Report::new(hasher.finish(), results, lines))
    }
}

/// The logarithm of the determinant's magnitude and its sign, unless rounding could make it 0.
fn determinant<T: Number>(lu: &Lu<T>) -> Result<Option<(f64, i32)>> {
    Ok((!lu.is_singular()?).then(|| (lu.log_abs_det(), lu.sign() as i32)))
}
