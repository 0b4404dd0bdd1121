//! How far rounding can move a solution.
//!
//! The condition number answers that for changes as large as the largest entry. Rounding changes each entry by a share
//! of its own size, which can matter far less (Skeel 1979). The factors solve a system whose entries are off by about
//! epsilon times those of |L| |U|, so the effect is measured by solving for changes of that size with random weights.

use super::Lu;
use crate::{Layout, Matrix, Real, Result};
use astragal_gpu_runtime::Seed;

/// Weights can cancel by chance, but not so many times.
const PROBES: usize = 8;

/// A solution with this relative error has no digit that can be trusted.
pub(crate) const HOPELESS: f64 = 0.1;

impl<T: Real> Lu<T> {
    /// Whether rounding the entries could make the matrix singular. Its determinant and solutions then mean nothing.
    ///
    /// A bad [condition](Lu::condition) alone does not decide that, since it may come from the units of the columns.
    pub fn is_singular(&self) -> Result<bool> {
        if let Some(&known) = self.singular.get() {
            return Ok(known);
        }
        let singular = self.is_nearly_singular()? && {
            // One solve turns a random side toward the direction that is least certain.
            let sides = self.probes(&self.row_sizes(&vec![1.0; self.pivots.len()])?)?;
            self.error_of(&self.substitute(sides)?)? >= HOPELESS
        };
        Ok(*self.singular.get_or_init(|| singular))
    }

    /// An estimate of the largest error in a column of solutions, relative to that column's largest entry.
    pub(super) fn error_of(&self, solutions: &Matrix<T>) -> Result<f64> {
        let mut envelope = vec![0.0f64; self.pivots.len()];
        for solution in solutions.to_array()?.columns() {
            let unit = largest(solution).max(f64::MIN_POSITIVE);
            if unit.is_infinite() {
                return Ok(f64::INFINITY);
            }
            envelope.iter_mut().zip(solution).for_each(|(most, x)| *most = most.max(x.wide().abs() / unit));
        }
        let changes = self.substitute(self.probes(&self.row_sizes(&envelope)?)?)?;
        Ok(T::epsilon().wide() * largest(&changes.buffer().to_vec()?))
    }

    /// For each row of `L U x`, the root of the sum of the squares of its terms.
    fn row_sizes(&self, x: &[f64]) -> Result<Vec<f64>> {
        let (size, factors) = (x.len(), self.factors.buffer().to_vec()?);
        let add = |sizes: &mut [f64], entries: &[T], factor: f64| {
            for (size, entry) in sizes.iter_mut().zip(entries) {
                *size = libm::hypot(*size, entry.wide() * factor);
            }
        };
        let mut upper = vec![0.0; size];
        (0..size).for_each(|j| add(&mut upper, &factors[j * size..][..=j], x[j]));
        let mut sizes = upper.clone();
        (0..size).for_each(|j| add(&mut sizes[j + 1..], &factors[j * size + j + 1..], upper[j]));
        Ok(sizes)
    }

    /// Sides whose rows have these sizes, with fixed random weights between -2 and 2.
    fn probes(&self, sizes: &[f64]) -> Result<Matrix<T>> {
        let weight = |index: u64| Seed::new(0).child(index).value() as i64 as f64 / (1u64 << 62) as f64;
        let entries = (0..).zip(sizes.iter().cycle().take(PROBES * sizes.len()));
        let entries: Vec<_> = entries.map(|(index, size)| T::from_wide(weight(index) * size)).collect();
        Matrix::from_slice(self.factors.device(), sizes.len(), PROBES, Layout::ColumnMajor, &entries)
    }
}

/// The largest magnitude, which is infinite if there is a NaN.
pub(super) fn largest<'a, T: Real>(values: impl IntoIterator<Item = &'a T>) -> f64 {
    let magnitude = |value: &T| if value.is_nan() { f64::INFINITY } else { value.wide().abs() };
    values.into_iter().map(magnitude).fold(0.0, f64::max)
}
