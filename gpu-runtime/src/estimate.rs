//! A Monte Carlo result with its uncertainty.

use serde::{Deserialize, Serialize};
use std::fmt;

/// A value and one standard error of it.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Estimate {
    /// The estimate.
    pub value: f64,
    /// One standard error. Zero for an exact value; NaN where it is unknown (one sample, or a tally
    /// that was not asked for errors).
    pub error: f64,
}

impl Estimate {
    /// A value known without error.
    pub const fn exact(value: f64) -> Self {
        Self { value, error: 0.0 }
    }

    /// This estimate times an exact factor.
    #[must_use]
    pub fn scaled(self, factor: f64) -> Self {
        Self { value: self.value * factor, error: self.error * factor.abs() }
    }
}

/// `value ± error`, with the value rounded to the error's second digit. An exact value stands alone.
impl fmt::Display for Estimate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { value, error } = *self;
        let size = exponent(value.abs().max(error));
        let plain = (-4..7).contains(&size);
        let text = match (error.is_normal(), plain) {
            (false, true) => format!("{value:.*}", (6 - size) as usize),
            (false, false) => format!("{value:.6e}"),
            (true, true) => format!("{value:.*} ± {error:.0$}", (1 - exponent(error)).clamp(0, 15) as usize),
            (true, false) => {
                format!(
                    "{value:.*e} ± {error:.1e}",
                    (1 + exponent(value) - exponent(error)).clamp(0, 15) as usize
                )
            }
        };
        f.pad(&if error.is_nan() { text + " ± ?" } else { text })
    }
}

/// The decimal exponent, or 0 for what has none.
fn exponent(x: f64) -> i32 {
    format!("{x:e}").split_once('e').and_then(|(_, exponent)| exponent.parse().ok()).unwrap_or(0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn display_rounds_to_the_error() {
        let show = |value, error| Estimate { value, error }.to_string();
        assert_eq!(show(0.2378561, 0.00031), "0.23786 ± 0.00031");
        assert_eq!(show(4.0912e-5, 1.2e-8), "4.0912e-5 ± 1.2e-8");
        assert_eq!(show(1234.56, 21.0), "1235 ± 21");
        assert_eq!(show(0.024372908, 0.0), "0.02437291");
        assert_eq!(show(0.5, f64::NAN), "0.5000000 ± ?");
    }
}
