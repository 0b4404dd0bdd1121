//! From the unit interval to the limits of one variable.

use astragal_kernel::{Float, KernelJob, Tracer, Val};

/// The limits of one variable, in ascending order and rounded to the precision.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) struct Axis {
    low: f64,
    high: f64,
    inner: [f64; 2],
    /// Whether the limits were given in descending order.
    reversed: bool,
}

fn rounded<F: Float>(value: f64) -> f64 {
    F::from_f64(value).to_f64()
}

fn next_up<F: Float>(value: f64) -> f64 {
    if F::PRECISION == 24 { (value as f32).next_up().into() } else { value.next_up() }
}

/// How near a `u` may come to 0, and to 1. The maps to infinite limits square the inverse of those distances.
pub(super) fn resolution<F: Float>() -> (f64, f64) {
    if F::PRECISION == 24 { (1e-18, f64::from(f32::EPSILON) / 2.0) } else { (1e-150, f64::EPSILON / 2.0) }
}

fn name(what: &str, number: usize) -> String {
    format!("integral: {what} {number}")
}

impl Axis {
    pub(super) fn new<F: Float>((from, to): (f64, f64)) -> Result<Self, String> {
        let (low, high) = (rounded::<F>(from.min(to)), rounded::<F>(from.max(to)));
        let fits = |limit: f64| rounded::<F>(limit).is_finite() || limit.is_infinite();
        if from.is_nan() || to.is_nan() || (from == to && from.is_infinite()) {
            Err(format!("the limits {from} and {to} enclose nothing"))
        } else if !(fits(from) && fits(to) && fits(high - low))
            || (high - low).is_infinite() != (from.is_infinite() || to.is_infinite())
        {
            Err(format!("the limits {from:e} and {to:e} are too far out for this precision"))
        } else if from != to && next_up::<F>(low) >= high {
            Err(format!("this precision has no number between the limits {from} and {to}"))
        } else {
            Ok(Self { low, high, inner: [next_up::<F>(low), -next_up::<F>(-high)], reversed: from > to })
        }
    }

    /// The part of the volume that the host multiplies by.
    pub(super) fn factor(self) -> f64 {
        let width = self.high - self.low;
        (if width.is_finite() { width } else { 1.0 }) * if self.reversed { -1.0 } else { 1.0 }
    }

    /// The variable for a `u` in (0, 1), and the slope of that map if the limits are infinite. The variable lies strictly
    /// between its limits, so an integrand may be singular at them.
    pub(super) fn place<F: Float>(self, k: &Tracer, number: usize, u: Val<F>) -> (Val<F>, Option<Val<F>>) {
        let [origin, scale, least, most] =
            ["origin", "scale", "least", "most"].map(|what| k.param::<F>(&name(what, number)));
        let inverse = 1.0 / (1.0 - u);
        let (t, slope) = match (self.low.is_finite(), self.high.is_finite()) {
            (true, true) => (u, None),
            (false, false) => {
                (0.25 * (inverse - 1.0 / u), Some(0.25 * (inverse.square() + (1.0 / u).square())))
            }
            _ => (u * inverse, Some(inverse.square())),
        };
        let x = t.mul_add(scale, origin);
        let x = x.gt(least).select(x, least);
        (x.lt(most).select(x, most), slope)
    }

    /// The limits, in ascending order.
    pub(super) fn limits(self) -> [f64; 2] {
        [self.low, self.high]
    }

    /// The least and the most value of the precision that lie between the limits.
    pub(super) fn inner(self) -> [f64; 2] {
        self.inner
    }

    pub(super) fn supply<'a, F: Float>(self, job: KernelJob<'a>, number: usize) -> KernelJob<'a> {
        let Self { low, high, .. } = self;
        let (origin, scale) = match (low.is_finite(), high.is_finite()) {
            (true, true) => (low, high - low),
            (true, false) => (low, 1.0),
            (false, true) => (high, -1.0),
            (false, false) => (0.0, 1.0),
        };
        let values =
            [("origin", origin), ("scale", scale), ("least", self.inner[0]), ("most", self.inner[1])];
        values.into_iter().fold(job, |job, (what, value)| job.param(&name(what, number), F::from_f64(value)))
    }
}
