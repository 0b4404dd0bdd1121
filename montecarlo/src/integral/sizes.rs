//! How large the largest samples are, which tells whether their mean and its error can be trusted.

use libm::{exp2, scalbn};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

/// Samples that are more than 2 to this power below the largest are not kept.
const OCTAVES: i32 = 64;

/// The tail of the distribution is judged from at least this many of the largest samples.
const TAIL: u64 = 50;

/// The number of samples whose magnitude has each binary exponent. Saved runs store it.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(super) struct Sizes {
    /// The number of samples, including those that are 0.
    pub samples: u64,
    counts: BTreeMap<i32, u64>,
}

impl Sizes {
    /// Sizes from a count for each value of a float's exponent field.
    pub(super) fn from_exponents(counts: &[u64]) -> Self {
        let found =
            (2 - counts.len() as i32 / 2..).zip(counts[1..].iter().copied()).filter(|(_, count)| *count > 0);
        let least = found.clone().last().map_or(0, |(exponent, _)| exponent - OCTAVES);
        Self {
            samples: counts.iter().sum(),
            counts: found.filter(|(exponent, _)| *exponent >= least).collect(),
        }
    }

    pub(super) fn add(&mut self, other: &Self) {
        self.samples += other.samples;
        other.counts.iter().for_each(|(exponent, count)| *self.counts.entry(*exponent).or_default() += count);
    }

    pub(super) fn is_empty(&self) -> bool {
        self.counts.is_empty()
    }

    fn largest(&self) -> i32 {
        self.counts.last_key_value().map_or(0, |(exponent, _)| *exponent)
    }

    /// The sum of a power of the magnitudes, in units of the largest.
    fn moment(&self, power: i32) -> f64 {
        self.counts
            .iter()
            .map(|(exponent, &count)| scalbn(count as f64, power * (exponent - self.largest())))
            .sum()
    }

    /// The mean of the samples, if `sum` of them were as large as the largest and the others 0.
    fn mean_of(&self, sum: f64) -> f64 {
        scalbn(1.4 * sum / self.samples.max(1) as f64, self.largest())
    }

    /// The mean magnitude, within a factor of 1.4.
    pub(super) fn magnitude(&self) -> f64 {
        self.mean_of(self.moment(1))
    }

    /// The effective number of samples.
    pub(super) fn effective(&self) -> f64 {
        self.moment(1) * self.moment(1) / self.moment(2)
    }

    /// An allowance for samples larger than any seen, which add to the mean where the samples have no variance.
    ///
    /// If the chance of a magnitude above s goes as s^(-1 / xi), the samples beyond the largest seen, m, add
    /// m xi / (1 - xi) to the sum. Hill's estimator (1975) gives xi from the largest samples.
    pub(super) fn unseen(&self) -> f64 {
        let (mut tail, mut exponents, mut least) = (0, 0.0, 0);
        for (&exponent, &count) in self.counts.iter().rev() {
            if tail < TAIL {
                (tail, exponents, least) =
                    (tail + count, exponents + f64::from(exponent) * count as f64, exponent);
            }
        }
        // Whole octaves above the least follow a geometric distribution with the ratio 2^(-1 / xi).
        let excess = exponents / tail as f64 - f64::from(least);
        let xi = 1.0 / libm::log2(1.0 + 1.0 / excess);
        if xi.is_nan() || xi < 0.45 {
            return 0.0;
        }
        let expected = exp2(f64::from(least - self.largest()) + xi * libm::log2(tail as f64));
        self.mean_of(expected.min(1.0) * xi / (1.0 - xi).max(0.05))
    }
}
