//! The answer to a path of penalties.

use astragal_gpu_runtime::{Digest, Estimate, Hasher};
use ndarray::{Array2, ArrayView1};

/// The answer to a [`LassoPathProblem`](super::LassoPathProblem). A run that was stopped has only its first penalties.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct LassoPathResult {
    /// The fit to all rows at each penalty, from the largest penalty down.
    pub steps: Vec<LassoStep>,
    /// A row of coefficients for each step, in the units of the columns as they were given.
    pub coefficients: Array2<f64>,
    /// The errors on held-out rows, if there were folds and there is a step.
    pub validation: Option<CrossValidation>,
    /// The penalty at which the sweeps ran out, with all rows or without some fold. The path ends before it.
    pub unsolved: Option<LassoStep>,
}

/// The fit at one penalty of a path.
#[derive(Debug, Clone, Copy, PartialEq)]
#[non_exhaustive]
pub struct LassoStep {
    /// The penalty, as it counts for all rows.
    pub penalty: f64,
    /// The intercept, or 0 if the problem has none.
    pub intercept: f64,
    /// The number of coefficients that are not zero.
    pub nonzeros: usize,
    /// The objective's value. Where columns are scaled, the penalty applies to the coefficients of the scaled columns.
    pub objective: f64,
    /// The duality gap: no coefficients have an objective that is lower by more than this.
    pub gap: f64,
    /// The passes over the columns in play that this penalty took. A pivot counts as one.
    pub sweeps: u64,
}

/// How well each penalty of a path predicts rows that its fit has not seen.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct CrossValidation {
    /// The mean squared error over a fold's rows, with a row for each penalty and a column for each fold.
    pub fold_errors: Array2<f64>,
    /// For each penalty, the mean of the folds' errors, and its standard error. All folds weigh the same.
    pub errors: Vec<Estimate>,
    /// The place in the path of the penalty with the least error. A tie goes to the larger penalty.
    pub best: usize,
    /// The place of the largest penalty whose error is within one standard error of the least.
    pub one_standard_error: usize,
}

impl CrossValidation {
    pub(super) fn new(fold_errors: Array2<f64>) -> Option<Self> {
        let estimate = |errors: ArrayView1<'_, f64>| {
            let count = errors.len() as f64;
            let value = errors.iter().sum::<f64>() / count;
            // The squares of errors that are squares themselves may be out of range.
            let spread = errors.iter().fold(0.0, |spread, error| libm::hypot(spread, error - value));
            Estimate { value, error: spread / (count * (count - 1.0)).sqrt() }
        };
        let errors = Vec::from_iter(fold_errors.rows().into_iter().map(estimate));
        let best = (0..errors.len()).min_by(|&a, &b| errors[a].value.total_cmp(&errors[b].value))?;
        let one_standard_error =
            errors.iter().position(|it| it.value <= errors[best].value + errors[best].error)?;
        Some(Self { fold_errors, errors, best, one_standard_error })
    }
}

impl LassoPathResult {
    /// A hash of the penalties, intercepts, objectives, gaps, coefficients and the folds' errors.
    pub fn digest(&self) -> Digest {
        let mut hasher = Hasher::new();
        for (step, coefficients) in self.steps.iter().zip(self.coefficients.rows()) {
            hasher.floats(&[step.penalty, step.intercept, step.objective, step.gap]);
            for (column, &x) in (0..).zip(coefficients).filter(|entry| *entry.1 != 0.0) {
                hasher.integer(column).float(x);
            }
        }
        let errors = self.validation.iter().flat_map(|validation| &validation.fold_errors);
        errors.copied().fold(&mut hasher, Hasher::float).finish()
    }
}
