//! When to stop.

use crate::{Error, Result};
use astragal_gpu_runtime::Estimate;

/// An error is not trusted before this many samples.
const LEAST_SAMPLES: u64 = 1 << 15;

/// A run toward an error gives up if it has no answer at all after this many samples.
const MOST_WITHOUT_ANSWER: u64 = 1 << 24;

/// A number of samples, or a standard error to reach.
///
/// Errors are looked at after fixed numbers of samples, from 32,768 on, so the result is the same on every device.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Goal {
    pub(super) samples: u64,
    relative: Option<f64>,
    absolute: Option<f64>,
}

impl Goal {
    /// Exactly this many samples. Sobol points and VEGAS do best with a power of two, and take at most 2^37.
    pub fn samples(samples: u64) -> Self {
        Self { samples, relative: None, absolute: None }
    }

    /// An error of at most this fraction of the integral, or else 2^32 samples.
    pub fn relative_error(fraction: f64) -> Self {
        Self::samples(1 << 32).or_relative_error(fraction)
    }

    /// An error of at most this size, or else 2^32 samples.
    pub fn absolute_error(size: f64) -> Self {
        Self::samples(1 << 32).or_absolute_error(size)
    }

    /// Stops sooner if this relative error is reached.
    #[must_use]
    pub fn or_relative_error(self, fraction: f64) -> Self {
        Self { relative: Some(fraction), ..self }
    }

    /// Stops sooner if this absolute error is reached.
    #[must_use]
    pub fn or_absolute_error(self, size: f64) -> Self {
        Self { absolute: Some(size), ..self }
    }

    pub(super) fn validate(self, most_samples: u64) -> Result<()> {
        if !(1..=most_samples).contains(&self.samples) {
            return Err(Error::Invalid(format!(
                "this method takes 1 to {most_samples} samples, not {}",
                self.samples
            )));
        }
        match [self.relative, self.absolute]
            .into_iter()
            .flatten()
            .find(|error| !(*error > 0.0 && error.is_finite()))
        {
            Some(error) => {
                Err(Error::Invalid(format!("the wanted error must be positive and finite, not {error}")))
            }
            None => Ok(()),
        }
    }

    pub(super) fn wants_error(self) -> bool {
        self.relative.or(self.absolute).is_some()
    }

    pub(super) fn accepts(self, samples: u64, Estimate { value, error }: Estimate) -> bool {
        let wanted = self.relative.map(|fraction| fraction * value.abs()).into_iter().chain(self.absolute);
        samples >= LEAST_SAMPLES && wanted.into_iter().any(|wanted| error <= wanted)
    }

    pub(super) fn gives_up_at(self, samples: u64) -> bool {
        self.wants_error() && samples >= MOST_WITHOUT_ANSWER
    }
}
