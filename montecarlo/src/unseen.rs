//! Errors that cover what a run's samples may have missed.

use astragal_gpu_runtime::{Estimate, Precision};

/// At this effective number of samples, the weights that were seen and the heaviest possible one count equally. It is
/// high because absorption spreads weights over many decades, and a hundred faint samples can hide a rare heavy one.
const FEW: f64 = 200.0;

/// The samples of a run, each of which adds a weight of 0 or more to a total.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Samples {
    count: f64,
    heaviest: f64,
    /// The rounding error that all weights may share, relative to their size before a step.
    rounding: f64,
    /// The greatest factor by which one step lowers a weight.
    fall: f64,
    /// The share of samples that take a turn which this run may have seen too seldom.
    rare: f64,
}

impl Samples {
    /// `count` samples that start with a weight of at most `heaviest`.
    pub(crate) fn new(count: u64, heaviest: f64) -> Self {
        Self { count: count as f64, heaviest, rounding: 0.0, fall: 1.0, rare: 0.0 }
    }

    /// Allows for weights that were rounded alike, which no scatter among them shows.
    pub(crate) fn rounded_to(self, precision: Precision) -> Self {
        let epsilon = if precision == Precision::F32 { f32::EPSILON.into() } else { f64::EPSILON };
        Self { rounding: epsilon / 2.0, ..self }
    }

    /// Allows for steps of this optical depth of absorption, which leave a weight with fewer digits.
    pub(crate) fn absorbing_in_steps_of(self, depth: f64) -> Self {
        Self { fall: libm::exp(depth.min(100.0)), ..self }
    }

    /// Allows for scattering in a medium of this optical depth. Where hardly any sample scatters, the others all agree,
    /// yet one that does may be trapped or turned back with its whole weight.
    pub(crate) fn scattering_in(self, depth: f64) -> Self {
        let chance = depth.min(1.0) / 4.0;
        Self { rare: chance * libm::exp(-self.count * chance), ..self }
    }

    /// A mean over the samples, with the weight of one more sample added to its error in quadrature.
    ///
    /// Few samples say little about the weights that may come, so that weight is then the heaviest possible one. As the
    /// effective number, (sum of w)^2 / (sum of w^2), grows, it tends to their typical weight, (sum of w^2) / (sum of w).
    pub(crate) fn cover(self, mean: Estimate) -> Estimate {
        let Estimate { value, error } = mean;
        let missed = if value > 0.0 {
            let typical = (self.count - 1.0) * error * (error / value) + value;
            let plenty = self.count * value / typical / FEW;
            let doubt = 1.0 / (1.0 + plenty * plenty);
            libm::pow(typical, 1.0 - doubt) * libm::pow(self.heaviest.max(typical), doubt)
        } else {
            self.heaviest
        };
        let allowances = [
            missed / self.count,
            self.rounding * (value * self.fall).min(self.heaviest),
            self.rare * self.heaviest,
        ];
        Estimate { value, error: allowances.into_iter().fold(error, libm::hypot) }
    }

    /// [Covers](Self::cover) a mean if chance has a part in it, and otherwise leaves it as it is.
    pub(crate) fn cover_if(self, is_random: bool, mean: Estimate) -> Estimate {
        if is_random { self.cover(mean) } else { mean }
    }
}
