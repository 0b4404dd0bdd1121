//! The logarithm of an integrand's magnitude, as the host sees it.

use libm::{hypot, log, log1p};
use std::cell::RefCell;

/// A peak ends where its logarithm has fallen by this much: one standard deviation of a bell curve.
const DROP: f64 = 0.5;

/// The range of one variable, as far as a search goes.
#[derive(Debug, Clone, Copy)]
pub(in crate::integral) struct Span {
    /// The limits, which may be infinite.
    pub limits: [f64; 2],
    /// The least and the greatest value that a search visits.
    pub ends: [f64; 2],
    /// The relative spacing of the integrand's floats.
    pub epsilon: f64,
    /// The least distance from 0 that is told apart from 0.
    floor: f64,
}

impl Span {
    pub(in crate::integral) fn new(limits: [f64; 2], is_double: bool) -> Self {
        let (epsilon, tiny, far, most) = match is_double {
            true => (f64::EPSILON, 1e-100, 1e100, f64::MAX),
            false => (f32::EPSILON.into(), 1e-30, 1e18, f32::MAX.into()),
        };
        let sizes = limits.into_iter().filter(|limit| limit.is_finite() && *limit != 0.0).map(f64::abs);
        let floor = tiny * (limits[1] - limits[0]).min(1.0);
        let floor = sizes.clone().fold(floor, |floor, size| floor.min(size * epsilon));
        let far = sizes.fold(far, |far: f64, size| far.max(size / epsilon)).min(most / 4.0);
        let mut span = Self { limits, ends: [-far, far], epsilon, floor: floor.max(f64::MIN_POSITIVE) };
        let middle = limits[0].midpoint(limits[1]);
        if limits[0].is_finite() {
            span.ends[0] = (limits[0] + span.resolution(limits[0])).min(middle);
        }
        if limits[1].is_finite() {
            span.ends[1] = (limits[1] - span.resolution(limits[1])).max(middle);
        }
        span
    }

    /// The least distance from `x` that is told apart from `x`.
    pub(in crate::integral) fn resolution(&self, x: f64) -> f64 {
        (x.abs() * self.epsilon).max(self.floor)
    }

    pub(super) fn clamp(&self, x: f64) -> f64 {
        x.max(self.ends[0]).min(self.ends[1])
    }

    /// The distance from `x` to the lower or the upper end.
    pub(super) fn room(&self, x: f64, side: usize) -> f64 {
        (direction(side) * (self.ends[side] - x)).max(0.0)
    }

    /// The distance between the limits.
    pub(super) fn length(&self) -> f64 {
        self.limits[1] - self.limits[0]
    }

    /// A distance that is neither small nor large at `x`, where nothing is known of the integrand.
    pub(super) fn ordinary(&self, x: f64) -> f64 {
        self.length().min(x.abs().max(1.0))
    }

    /// The finite limits and 0, if it is in range. Integrands are most often sharp at these.
    pub(super) fn special_points(&self) -> impl Iterator<Item = f64> + use<> {
        let zero = (self.limits[0] < 0.0 && 0.0 < self.limits[1]).then_some(0.0);
        self.limits.into_iter().filter(|limit| limit.is_finite()).chain(zero)
    }

    /// Where plain sampling takes a number in (0, 1): evenly on a finite range, and within a few times `unit` of 0 or the
    /// limit on another.
    pub(super) fn plain(&self, u: f64, unit: f64) -> f64 {
        let [low, high] = self.limits;
        self.clamp(match (low.is_finite(), high.is_finite()) {
            (true, true) => low + u * (high - low),
            (true, false) => low + unit * u / (1.0 - u),
            (false, true) => high - unit * u / (1.0 - u),
            (false, false) => unit * 0.25 * (1.0 / (1.0 - u) - 1.0 / u),
        })
    }

    /// The logarithm of the density of [`plain`](Self::plain) at `x`.
    pub(super) fn log_of_plain_density(&self, x: f64, unit: f64) -> f64 {
        match self.limits.into_iter().find(|limit| limit.is_finite()) {
            _ if self.length().is_finite() => -log(self.length()),
            Some(limit) => -log(unit) - 2.0 * log1p((x - limit).abs() / unit),
            None => {
                let root = hypot(1.0, 2.0 * x / unit);
                -log(unit) - log(root) - log1p(root)
            }
        }
    }

    /// The logarithm of about the largest float of the integrand's type.
    pub(super) fn log_of_largest(&self) -> f64 {
        if self.is_double() { 690.0 } else { 85.0 }
    }

    pub(super) fn is_double(&self) -> bool {
        self.epsilon <= f64::EPSILON
    }
}

/// -1 for side 0, which is below a point, and 1 for side 1.
pub(super) fn direction(side: usize) -> f64 {
    [-1.0, 1.0][side]
}

/// An integrand, or a part of one, over its box.
#[derive(Clone, Copy)]
pub(super) struct Landscape<'a> {
    pub spans: &'a [Span],
    /// The logarithm of the magnitude, or NaN where there is no value.
    pub raw: &'a dyn Fn(&[f64]) -> f64,
    /// Whether the logarithm is that of a formula, in which nothing underflows and `-inf` marks rounding noise.
    pub is_formula: bool,
}

impl Landscape<'_> {
    /// The logarithm at a point, with `-inf` for NaN.
    pub(super) fn at(&self, point: &[f64]) -> f64 {
        (self.raw)(point).max(f64::NEG_INFINITY)
    }

    /// The logarithm on the line through `point` along an axis, with NaN kept.
    pub(super) fn raw_along(&self, point: &[f64], axis: usize) -> impl Fn(f64) -> f64 + use<'_> {
        let point = RefCell::new(point.to_vec());
        move |x| {
            point.borrow_mut()[axis] = self.spans[axis].clamp(x);
            (self.raw)(&point.borrow())
        }
    }

    /// The logarithm on the line through `point` along an axis, with `-inf` for NaN.
    pub(super) fn along(&self, point: &[f64], axis: usize) -> impl Fn(f64) -> f64 + use<'_> {
        let raw = self.raw_along(point, axis);
        move |x| raw(x).max(f64::NEG_INFINITY)
    }

    /// Whether a raw logarithm is the work of rounding or overflow, as it is very near a pole.
    pub(super) fn is_lost(&self, raw: f64) -> bool {
        raw.is_nan() || raw == f64::INFINITY || (self.is_formula && raw == f64::NEG_INFINITY)
    }

    /// How far below and above `point` along an axis the integrand has fallen to 0.6 of its value, or the range ends.
    pub(super) fn widths(&self, point: &[f64], axis: usize) -> [f64; 2] {
        let (span, x, along) = (&self.spans[axis], point[axis], self.along(point, axis));
        let level = along(x) - DROP;
        [0, 1].map(|side| {
            let (least, room) = (span.resolution(x), span.room(x, side));
            let has_fallen = |distance: f64| along(x + direction(side) * distance) <= level;
            let (mut near, mut far) = (least.min(room), (1e-9 * span.ordinary(x)).max(least).min(room));
            // Modest steps at first, so that they do not leap a valley to the next peak.
            for step in 0.. {
                if has_fallen(far) {
                    break;
                } else if far >= room {
                    return room;
                }
                (near, far) = (far, (far * if step < 20 { 4.0 } else { 1e4 }).min(room));
            }
            while far > 1.001 * near {
                let middle = near.sqrt() * far.sqrt();
                *(if has_fallen(middle) { &mut far } else { &mut near }) = middle;
            }
            far
        })
    }
}

/// Whether a logarithm is that of a number above 0.
pub(super) fn is_positive(log: f64) -> bool {
    log > astragal_kernel::Magnitude::SWITCHED_OFF
}
