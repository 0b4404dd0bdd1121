//! Square systems, solved with a check of the result.

use super::sensitivity::{HOPELESS, largest};
use super::{Lu, LuMethod};
use crate::{Error, Layout, Matrix, MatrixView, Real, Result, gemm};
use astragal_gpu_runtime::Seed;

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
/// entries grow so much that the residual is large, it is repeated with the columns in another order.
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
        // A large row can swallow the others, and so can entries that grow.
        Err(Error::Singular { .. } | Error::Overflow(_)) => {}
        Err(error) => return Err(error),
    }
    sides.check_rows(matrix.rows())?;
    let scales = matrix.row_scales()?;
    let (matrix, sides) = (matrix.gather(None, Some(&scales))?, sides.gather(None, Some(&scales))?);
    match solve_stably(matrix.view(), sides.view(), method) {
        Err(first @ (Error::Singular { .. } | Error::Overflow(_) | Error::Unstable)) => {
            let (shuffled, places) = matrix.view().with_shuffled_columns()?;
            match solve_stably(shuffled.view(), sides.view(), method) {
                // Rounding alone can turn a zero pivot into a tiny one, so only a good solution overrules it.
                Ok(found) if first == Error::Unstable || found.error <= epsilon.sqrt() => {
                    Ok(Solution { values: found.values.view().gather(Some(&places), None)?, ..found })
                }
                Err(second) if first == Error::Unstable => Err(second),
                _ => Err(first),
            }
        }
        outcome => outcome,
    }
}

fn solve_stably<T: Real>(
    matrix: MatrixView<'_, T>,
    sides: MatrixView<'_, T>,
    method: LuMethod,
) -> Result<Solution<T>> {
    let lu = Lu::new(matrix, method)?;
    let values = lu.apply_inverse(sides)?;
    if backward_error(&lu, matrix, &values, sides)? > 30.0 * matrix.rows() as f64 * T::epsilon().wide() {
        return Err(Error::Unstable);
    }
    let error = if lu.is_singular()? { HOPELESS } else { lu.error_of(&values)? };
    if error < HOPELESS {
        Ok(Solution { error, values, condition: lu.condition()? })
    } else {
        Err(Error::NoSolution)
    }
}

impl<T: Real> MatrixView<'_, T> {
    /// A copy with the columns in a fixed, shuffled order that keeps the determinant, and the new place of each column.
    ///
    /// The entries of some matrices, as of Wilkinson's and of Wright's (1993), grow exponentially under partial pivoting. That
    /// needs their columns in just their order.
    pub fn with_shuffled_columns(self) -> Result<(Matrix<T>, Vec<u32>)> {
        let (mut order, mut is_odd) = (Vec::from_iter(0..self.columns() as u32), false);
        for place in 1..order.len() {
            let other = (Seed::default().child(place as u64).value() % (place as u64 + 1)) as usize;
            order.swap(place, other);
            is_odd ^= place != other;
        }
        if is_odd {
            order.swap(0, 1);
        }
        let mut places = order.clone();
        (0..).zip(&order).for_each(|(place, &column)| places[column as usize] = place);
        Ok((self.t().gather(Some(&order), None)?.transposed(), places))
    }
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
