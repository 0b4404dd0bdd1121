//! Square systems, solved with a check of the result.

use super::sensitivity::{HOPELESS, largest};
use super::{Lu, LuMethod};
use crate::{Error, Layout, Matrix, MatrixView, Real, Result, Svd, Truncation, gemm};

/// The answer of [`solve`].
#[derive(Debug)]
#[non_exhaustive]
pub struct Solution<T: Real> {
    /// A solution in each column.
    pub values: Matrix<T>,
    /// An estimate of the largest error in a solution, relative to that solution's largest entry. It covers the
    /// rounding of the input, and is below 0.1.
    pub error: f64,
    /// An estimate of the matrix's condition number, with its rows scaled to one size if that was needed.
    pub condition: f64,
}

/// The `X` of `A X = B` for a square `A`, with its error. A matrix that is singular at this precision is
/// [`Error::Singular`] or [`Error::NoSolution`].
///
/// Where elimination leaves fewer than half the digits, it is repeated with the rows scaled to one size. Where its
/// entries grow so much that the residual is large, singular values take over.
///
/// ```
/// use astragal_blas::{Device, LuMethod, Matrix, solve};
/// use ndarray::array;
///
/// let matrix = |array| Matrix::<f64>::from_array(&Device::cpu(), &array);
/// let (a, b) = (matrix(array![[1.0, 1e20], [1.0, 1.0]])?, matrix(array![[1e20], [2.0]])?);
/// assert_eq!(solve(&a, &b, LuMethod::Blocked)?.values.to_array()?, array![[1.0], [1.0]]);
/// # Ok::<(), astragal_blas::Error>(())
/// ```
pub fn solve<'a, T: Real>(
    matrix: impl Into<MatrixView<'a, T>>,
    sides: impl Into<MatrixView<'a, T>>,
    method: LuMethod,
) -> Result<Solution<T>> {
    let (matrix, sides, epsilon) = (matrix.into(), sides.into(), T::epsilon().wide());
    match Lu::new(matrix, method) {
        Ok(lu) => {
            let (values, condition) = (lu.apply_inverse(sides)?, lu.condition()?);
            let error = condition * (epsilon + backward_error(&lu, matrix, &values, sides)?);
            if error <= epsilon.sqrt() {
                return Ok(Solution { values, error, condition });
            }
        }
        // A large row can swallow the others.
        Err(Error::Singular { .. }) => {}
        Err(error) => return Err(error),
    }
    sides.check_rows(matrix.rows())?;
    let scales = matrix.row_scales()?;
    let (matrix, sides) = (matrix.gather(None, Some(&scales))?, sides.gather(None, Some(&scales))?);
    let lu = Lu::new(&matrix, method)?;
    let values = lu.apply_inverse(&sides)?;
    let stable = 30.0 * matrix.rows() as f64 * epsilon;
    let solution = match backward_error(&lu, matrix.view(), &values, sides.view())? <= stable {
        true if lu.is_singular()? => return Err(Error::NoSolution),
        true => Solution { error: lu.error_of(&values)?, values, condition: lu.condition()? },
        false => by_singular_values(&matrix, &sides)?,
    };
    if solution.error < HOPELESS { Ok(solution) } else { Err(Error::NoSolution) }
}

/// By what share the matrix would have to change, in the 1-norm, for the worst of the solutions to be exact.
fn backward_error<T: Real>(
    lu: &Lu<T>,
    matrix: MatrixView<'_, T>,
    solutions: &Matrix<T>,
    sides: MatrixView<'_, T>,
) -> Result<f64> {
    let mut residuals = sides.to_matrix(Layout::ColumnMajor)?;
    gemm(-T::one(), matrix, solutions, T::one(), &mut residuals)?;
    let [residuals, solutions] = [&residuals, solutions].map(|matrix| {
        let sums =
            |array: ndarray::Array2<T>| array.fold_axis(ndarray::Axis(0), 0.0, |sum, x| sum + x.wide().abs());
        matrix.to_array().map(sums)
    });
    let shares = residuals? / solutions?.mapv(|length| (length * lu.norm).max(f64::MIN_POSITIVE));
    Ok(largest(&shares))
}

fn by_singular_values<T: Real>(matrix: &Matrix<T>, sides: &Matrix<T>) -> Result<Solution<T>> {
    let (svd, all) = (Svd::new(matrix)?, Truncation::new());
    if svd.rank(all)? < matrix.rows() {
        return Err(Error::NoSolution);
    }
    let condition = svd.condition(all)?;
    let error = condition * matrix.rows() as f64 * T::epsilon().wide();
    Ok(Solution { values: svd.least_squares(sides, all)?, error, condition })
}
