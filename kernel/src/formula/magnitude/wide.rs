//! Numbers that neither overflow nor underflow, and that know when rounding has left nothing of them.

use libm::{exp, log};

const EPSILON: f64 = f64::EPSILON / 2.0;

/// A number with a larger relative error is nothing but rounding.
pub(super) const MOST_NOISE: f64 = 0.25;

/// Products of two numbers within this factor of 1 stay in the range of `f64`.
const PLAIN: f64 = 1e140;

/// The number `factor * exp(exponent)`. The exponent is 0 while the number is of ordinary size, and arithmetic then
/// rounds as that of `f64` does.
#[derive(Debug, Clone, Copy)]
pub(super) struct Wide {
    factor: f64,
    exponent: f64,
    /// An estimate of the relative rounding error.
    pub noise: f64,
    /// For a zero that a condition has made, how far that condition is from changing. Otherwise 0.
    pub margin: f64,
}

impl Wide {
    pub(super) fn exact(value: f64) -> Self {
        Self::new(value, 0.0, 0.0)
    }

    pub(super) fn rounded(value: f64, noise: f64) -> Self {
        Self::new(value, 0.0, noise + EPSILON)
    }

    pub(super) fn switched_off(margin: f64) -> Self {
        Self { margin, ..Self::exact(0.0) }
    }

    fn new(factor: f64, exponent: f64, noise: f64) -> Self {
        let size = factor.abs();
        let (factor, exponent) = if size == 0.0 || !size.is_finite() {
            (factor, 0.0)
        } else if exponent.is_infinite() {
            (factor * exp(exponent), 0.0)
        } else if (1.0 / PLAIN..PLAIN).contains(&size) {
            (factor, exponent)
        } else {
            (factor.signum(), exponent + log(size))
        };
        // The exponent is rounded too. Far out on a flank it still tells the way to the peak.
        let noise = noise.max((4.0 * EPSILON * exponent.abs()).min(1e-3));
        Self { factor, exponent, noise, margin: 0.0 }
    }

    pub(super) fn is_zero(self) -> bool {
        self.factor == 0.0
    }

    pub(super) fn plain(self) -> f64 {
        if self.exponent == 0.0 { self.factor } else { self.factor.signum() * exp(self.log_magnitude()) }
    }

    pub(super) fn log_magnitude(self) -> f64 {
        log(self.factor.abs()) + self.exponent
    }

    /// This number with its factor changed, such as to another sign.
    pub(super) fn map_factor(self, change: impl Fn(f64) -> f64) -> Self {
        Self { factor: change(self.factor), ..self }
    }

    pub(super) fn add(self, other: Self) -> Self {
        match (self.is_zero(), other.is_zero()) {
            (true, true) if other.margin > 0.0 && !(self.margin > 0.0 && self.margin < other.margin) => {
                return other;
            }
            (_, true) => return self,
            (true, _) => return other,
            _ => {}
        }
        let exponent = self.exponent.max(other.exponent);
        let [a, b] = [self, other].map(|it| {
            if it.exponent == exponent { it.factor } else { it.factor * exp(it.exponent - exponent) }
        });
        match a.abs() * self.noise + b.abs() * other.noise {
            // Rounded numbers that cancel leave their error, not 0.
            error if a + b == 0.0 && error > 0.0 => Self::new(error, exponent, 1.0),
            error => Self::new(a + b, exponent, (error / (a + b).abs()).max(0.0) + EPSILON),
        }
    }

    pub(super) fn multiply(self, other: Self) -> Self {
        let noise = self.noise + other.noise + EPSILON;
        let product = Self::new(self.factor * other.factor, self.exponent + other.exponent, noise);
        Self { margin: self.margin + other.margin, ..product }
    }

    pub(super) fn divide(self, other: Self) -> Self {
        let noise = self.noise + other.noise_of_inverse() + EPSILON;
        Self {
            margin: self.margin,
            ..Self::new(self.factor / other.factor, self.exponent - other.exponent, noise)
        }
    }

    pub(super) fn exp(self) -> Self {
        let power = self.plain();
        // Far out on a flank the relative error is large, and the logarithm still tells the way to the peak.
        let noise = (power.abs() * self.noise).min(1e-3) + EPSILON;
        if power.abs() < 300.0 { Self::new(exp(power), 0.0, noise) } else { Self::new(1.0, power, noise) }
    }

    pub(super) fn ln(self) -> Self {
        let value = log(self.factor) + self.exponent;
        match self.noise_of_inverse() {
            noise if value == 0.0 && noise > 0.0 => Self::new(noise, 0.0, 1.0),
            noise => Self::rounded(value, (noise / value.abs()).max(0.0)),
        }
    }

    /// A number that may as well be 0 has an inverse of any size.
    fn noise_of_inverse(self) -> f64 {
        if self.noise > MOST_NOISE { 1e300 } else { self.noise }
    }

    pub(super) fn pow(self, power: f64) -> Self {
        let (plain, noise) = (
            libm::pow(self.factor, power),
            if power < 0.0 { self.noise_of_inverse() } else { self.noise } * power.abs().min(1e6) + EPSILON,
        );
        let result = if plain.is_normal() || plain.is_nan() || !self.factor.is_normal() {
            Self::new(plain, self.exponent * power, noise)
        } else {
            Self::new(libm::pow(self.factor.signum(), power), self.log_magnitude() * power, noise)
        };
        Self { margin: if power > 0.0 { self.margin } else { 0.0 }, ..result }
    }
}
