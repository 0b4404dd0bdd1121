//! What a known-answer case is, and how its result is judged.

use astragal_gpu_runtime::{Device, Digest, Estimate, Seed};
use std::error::Error;
use std::time::Instant;

pub(super) const SEED: Seed = Seed::new(1);

const STANDARD_ERRORS: f64 = 4.0;

/// The share of the truth that an estimate may be off by, whatever error it claims.
const WIDEST_SHARE: f64 = 0.01;

pub(super) type Solved = Result<Finding, Box<dyn Error>>;

pub(super) struct Case {
    pub name: &'static str,
    /// What the value is.
    pub quantity: &'static str,
    /// Where the truth comes from.
    pub source: &'static str,
    /// The digest in this release. Vendor algebra has none.
    pub pinned: Option<&'static str>,
    pub solve: fn(&Device) -> Solved,
}

/// A solver's answer beside the truth.
pub(super) struct Finding {
    pub value: Estimate,
    pub truth: f64,
    /// How far off the value may be, apart from its standard error.
    slack: f64,
    pub digest: Option<Digest>,
}

impl Finding {
    pub(super) fn estimate(value: Estimate, truth: f64, digest: Digest) -> Self {
        Self { value, truth, slack: 0.0, digest: Some(digest) }
    }

    pub(super) fn exact(value: f64, truth: f64, digest: Digest) -> Self {
        Self::estimate(Estimate::exact(value), truth, digest)
    }

    /// The distance between two points, which is 0 in truth, and NaN if any coordinate is.
    pub(super) fn distance(found: &[f64], truth: &[f64], digest: Option<Digest>) -> Self {
        let squares = found.iter().zip(truth).map(|(found, truth)| (found - truth) * (found - truth));
        let distance = if found.len() == truth.len() { squares.sum::<f64>().sqrt() } else { f64::NAN };
        Self { value: Estimate::exact(distance), truth: 0.0, slack: 0.0, digest }
    }

    /// Allows for rounding, for a search's tolerance, or for the truth's own uncertainty.
    pub(super) fn within(self, slack: f64) -> Self {
        Self { slack, ..self }
    }

    /// The largest difference from the truth that passes. An unknown standard error allows nothing.
    pub(super) fn allowance(&self) -> f64 {
        (STANDARD_ERRORS * self.value.error).clamp(0.0, WIDEST_SHARE * self.truth.abs()) + self.slack
    }

    pub(super) fn is_true(&self) -> bool {
        (self.value.value - self.truth).abs() <= self.allowance()
    }
}

pub(super) enum Outcome {
    Found(Finding),
    /// With the reason.
    Skipped(String),
    /// With the solver's error.
    Broken(String),
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Verdict {
    Passed,
    Failed,
    Skipped,
}

/// One run of a case.
pub(super) struct Trial<'a> {
    pub case: &'a Case,
    pub outcome: Outcome,
    /// With the compiling.
    pub seconds: f64,
}

impl Case {
    pub(super) fn run(&self, device: &Device) -> Trial<'_> {
        let started = Instant::now();
        let outcome = match (self.solve)(device) {
            Ok(finding) => Outcome::Found(finding),
            Err(error) => match error.downcast_ref() {
                Some(astragal_blas::Error::NoLibrary { .. }) if self.pinned.is_none() => {
                    Outcome::Skipped(error.to_string())
                }
                _ => Outcome::Broken(error.to_string()),
            },
        };
        Trial { case: self, outcome, seconds: started.elapsed().as_secs_f64() }
    }
}

impl Trial<'_> {
    pub(super) fn finding(&self) -> Option<&Finding> {
        if let Outcome::Found(finding) = &self.outcome { Some(finding) } else { None }
    }

    pub(super) fn digest(&self) -> Option<String> {
        Some(self.finding()?.digest?.to_string())
    }

    /// Whether the digest is the pinned one, if there is a result and a pin.
    pub(super) fn has_same_bits(&self) -> Option<bool> {
        self.finding().and(self.case.pinned).map(|pinned| self.digest().as_deref() == Some(pinned))
    }

    pub(super) fn verdict(&self) -> Verdict {
        match &self.outcome {
            Outcome::Found(finding) if finding.is_true() && self.has_same_bits() != Some(false) => {
                Verdict::Passed
            }
            Outcome::Skipped(_) => Verdict::Skipped,
            _ => Verdict::Failed,
        }
    }
}

/// An entry from -1 to 1 of the numbered table of noise. It has 11 bits, so short sums of products are exact.
pub(super) fn noise(table: u64, row: usize, column: usize) -> f64 {
    (SEED.child(table).child(row as u64).child(column as u64).value() >> 53) as f64 / 1024.0 - 1.0
}

/// The digest of an array that has none of its own.
pub(super) fn digest_of<T: Copy + Into<f64>>(values: &[T]) -> Digest {
    let mut hasher = astragal_gpu_runtime::Hasher::new();
    values.iter().for_each(|&value| _ = hasher.float(value.into()));
    hasher.finish()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn passes(value: f64, error: f64) -> bool {
        Finding::estimate(Estimate { value, error }, 1.0, Digest::of(b"")).is_true()
    }

    #[test]
    fn an_estimate_has_four_standard_errors_and_at_most_a_hundredth() {
        assert!(passes(1.0039, 0.001) && !passes(1.0041, 0.001) && !passes(0.9959, 0.001));
        assert!(passes(1.009, 5.0) && !passes(1.011, 5.0));
        assert!(passes(1.0, 0.0) && !passes(1.0 + 1e-15, 0.0));
        assert!(!passes(f64::NAN, 0.001) && !passes(1.0, f64::NAN));
    }

    #[test]
    fn a_point_with_nan_or_too_few_coordinates_is_near_nothing() {
        let is_near = |found: &[f64]| Finding::distance(found, &[1.0, 2.0], None).within(0.1).is_true();
        assert!(is_near(&[1.0, 2.05]) && !is_near(&[1.0, 2.2]));
        assert!(!is_near(&[1.0, f64::NAN]) && !is_near(&[1.0]));
    }
}
