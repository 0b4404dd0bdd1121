//! Whether rounding could make a small matrix singular, judged from its factors. It is the twin of `singularity.cu`.
//!
//! The factors are those of a matrix whose entries are off by about epsilon times those of |L| |U|. That moves entry j
//! of a solution x by up to epsilon |y|^T |L| |U| |x|, where y is row j of the inverse (Skeel 1979). Rounding errors
//! mostly cancel, so each product with |L| or |U| is taken as its largest term.

use super::lu::MOST_ROWS;
use crate::Real;
use crate::lu::HOPELESS;

/// Whether a pivot is so small beside an entry of U that [`is_singular`] is worth its cost.
#[inline(always)]
pub(super) fn is_suspect<T: Real>(pivot: T, entry: T) -> bool {
    pivot <= entry * T::epsilon().sqrt()
}

/// Whether no digit of a solution can be trusted, for row-major factors of `n` rows without a zero pivot.
#[cold]
pub(super) fn is_singular<T: Real>(n: usize, factors: &[T]) -> bool {
    let at = |row: usize, column: usize| factors[row * n + column];
    let [mut units, mut x, mut y] = [[T::zero(); MOST_ROWS]; 3];
    for column in 0..n {
        units[column] = (0..=column).fold(T::zero(), |unit, row| unit.max(at(row, column).abs()));
        x[column] = units[column].recip();
    }

    // One solve turns a side without a pattern toward the direction that is least certain.
    x = row_sizes(n, factors, x);
    for row in 0..n {
        let weight = T::one() + T::from_wide(7.0) / T::from_wide((row + 3) as f64);
        x[row] = (0..row).fold(x[row] * weight.sqrt(), |rest, k| rest - at(row, k) * x[k]);
    }
    for row in (0..n).rev() {
        x[row] = (row + 1..n).fold(x[row], |rest, k| rest - at(row, k) * x[k]) / at(row, row);
    }
    let length = |column: usize| x[column].abs() * units[column];
    let longest = (0..n).fold(0, |best, column| if length(column) > length(best) { column } else { best });

    y[longest] = x[longest].recip();
    for column in 0..n {
        y[column] = (0..column).fold(y[column], |rest, k| rest - at(k, column) * y[k]) / at(column, column);
    }
    for column in (0..n).rev() {
        y[column] = (column + 1..n).fold(y[column], |rest, k| rest - at(k, column) * y[k]);
    }
    let sizes = row_sizes(n, factors, x);
    T::epsilon() * (0..n).fold(T::zero(), |sum, row| sum + y[row].abs() * sizes[row])
        >= T::from_wide(HOPELESS)
}

/// For each row of `L U x`, the magnitude of its largest term.
fn row_sizes<T: Real>(n: usize, factors: &[T], mut x: [T; MOST_ROWS]) -> [T; MOST_ROWS] {
    let term = |row: usize, k: usize, x: &[T]| (factors[row * n + k] * x[k]).abs();
    for row in 0..n {
        x[row] = (row..n).fold(T::zero(), |size, k| size.max(term(row, k, &x)));
    }
    for row in (0..n).rev() {
        x[row] = (0..row).fold(x[row], |size, k| size.max(term(row, k, &x)));
    }
    x
}
