//! How near a matrix is to a singular one: Hager's estimate (1984), with Higham's safeguard (1988).

use super::Lu;
use crate::{Layout, Matrix, Real, Result};

const MOST_STEPS: usize = 5;

impl<T: Real> Lu<T> {
    /// An estimate of the condition number in the 1-norm, from about ten solves. It is never too high, and seldom more
    /// than three times too low. A solution's relative error may be this times the type's epsilon.
    pub fn condition(&self) -> Result<f64> {
        self.condition
            .get()
            .copied()
            .map_or_else(|| self.estimate_condition(), Ok)
            .map(|it| *self.condition.get_or_init(|| it))
    }

    fn estimate_condition(&self) -> Result<f64> {
        let size = self.pivots.len();
        if size <= 1 {
            return Ok(1.0);
        }
        // The inverse of L U is that of A with its columns in another order, and so has the same norm. Scaling the
        // sides keeps the solutions in range however large or small A is.
        let scale = self.norm.sqrt();
        let apply = |x: &[f64], transposed: bool| -> Result<Vec<f64>> {
            let scaled: Vec<_> = x.iter().map(|x| T::from_wide(x * scale)).collect();
            let side = Matrix::from_slice(self.factors.device(), size, 1, Layout::ColumnMajor, &scaled)?;
            let solved = if transposed { self.substitute_transposed(side) } else { self.substitute(side) }?;
            Ok(solved.buffer().to_vec()?.into_iter().map(|y| y.wide() * scale).collect())
        };
        let one_norm = |x: &[f64]| {
            Some(x.iter().map(|x| x.abs()).sum::<f64>()).filter(|sum| !sum.is_nan()).unwrap_or(f64::INFINITY)
        };

        // It climbs from the middle of the unit ball's face to ever better corners.
        let (mut x, mut estimate) = (vec![1.0 / size as f64; size], 0.0);
        for _ in 0..MOST_STEPS {
            let image = apply(&x, false)?;
            if one_norm(&image) <= estimate {
                break;
            }
            estimate = one_norm(&image);
            let slopes = apply(&image.iter().map(|y| 1f64.copysign(*y)).collect::<Vec<_>>(), true)?;
            let steepest =
                (0..size).max_by(|&a, &b| slopes[a].abs().total_cmp(&slopes[b].abs())).unwrap_or(0);
            x.fill(0.0);
            x[steepest] = 1.0;
        }
        let wave = |index: usize| {
            (1.0 + index as f64 / (size - 1) as f64) * if index.is_multiple_of(2) { 1.0 } else { -1.0 }
        };
        let wave: Vec<_> = (0..size).map(wave).collect();
        Ok(estimate.max(one_norm(&apply(&wave, false)?) / one_norm(&wave)))
    }

    /// Whether the [condition](Lu::condition) is at least 0.01 / epsilon. The matrix then [is singular](Lu::is_singular), or
    /// badly scaled.
    pub fn is_nearly_singular(&self) -> Result<bool> {
        Ok(self.condition()? * T::epsilon().wide() >= 0.01)
    }
}
