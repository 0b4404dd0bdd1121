//! The box around a substrate.

use crate::vector::Point;
use astragal_kernel::{Float, Val, Vec3};
use astragal_rng::{Random, Stream};

/// What the faces of a [`Domain`] do.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Boundary {
    /// The box repeats without end.
    Periodic,
    /// The box's faces reflect.
    Walled,
}

/// A box. Along an axis it may be without end both ways; walkers then start at 0 there.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Domain {
    /// The box's least x, y and z, in metres.
    pub low: [f64; 3],
    /// The box's greatest x, y and z, in metres.
    pub high: [f64; 3],
    /// What the box's faces do.
    pub boundary: Boundary,
}

impl Domain {
    /// All of space.
    pub const ENDLESS: Self =
        Self { low: [f64::NEG_INFINITY; 3], high: [f64::INFINITY; 3], boundary: Boundary::Periodic };

    pub(super) fn size(&self) -> Point {
        crate::vector::minus(self.high, self.low)
    }

    pub(super) fn is_bounded(&self, axis: usize) -> bool {
        self.low[axis].is_finite()
    }

    pub(super) fn corner(&self) -> Point {
        self.low.map(|low| if low.is_finite() { low } else { 0.0 })
    }

    pub(super) fn validate(&self) -> Result<(), String> {
        let is_valid = |axis: usize| {
            let [low, high] = [self.low[axis], self.high[axis]];
            [low, high] == [f64::NEG_INFINITY, f64::INFINITY]
                || (low >= -10.0 && high <= 10.0 && high - low >= 1e-10)
        };
        match (0..3).find(|&axis| !is_valid(axis)) {
            Some(axis) => Err(format!(
                "the box must lie within 10 m of 0 and be at least 1e-10 m wide; along {} it is from {:?} to {:?} m",
                ["x", "y", "z"][axis],
                self.low[axis],
                self.high[axis]
            )),
            None => Ok(()),
        }
    }
}

/// A box in a kernel: the two faces across each axis that has them.
#[derive(Clone, Copy)]
pub(super) struct Faces<F>(pub [Option<[Val<F>; 2]>; 3]);

pub(super) const NO_AXIS: u32 = 3;

impl<F: Float> Faces<F> {
    pub(super) fn is_endless(&self) -> bool {
        self.0.iter().all(Option::is_none)
    }

    pub(super) fn contains(&self, point: Vec3<F>) -> Val<bool> {
        let within = self
            .0
            .into_iter()
            .zip(point.to_array())
            .filter_map(|(faces, x)| faces.map(|[low, high]| x.ge(low) & x.le(high)));
        within.fold(Val::new(true), |all, one| all & one)
    }

    pub(super) fn clamp(&self, point: Vec3<F>) -> Vec3<F> {
        Vec3::from_fn(|axis| {
            self.0[axis].map_or(point.to_array()[axis], |[low, high]| point.to_array()[axis].clamp(low, high))
        })
    }

    /// A uniform point, which along an axis without faces is that of `point`.
    pub(super) fn draw(&self, point: Vec3<F>, rng: &Stream) -> Vec3<F> {
        Vec3::from_fn(|axis| {
            self.0[axis].map_or(point.to_array()[axis], |[low, high]| {
                rng.uniform_open::<F>().mul_add(high - low, low)
            })
        })
    }

    /// When a flight of at most this time ends, and the axis of the face at which it does.
    pub(super) fn leave(&self, position: Vec3<F>, velocity: Vec3<F>, most: Val<F>) -> (Val<F>, Val<u32>) {
        let whole = (most, Val::new(NO_AXIS));
        if self.is_endless() {
            return whole;
        }
        let cut = || {
            (0..3).filter_map(|axis| Some((axis, self.0[axis]?))).fold(whole, |first, (axis, [low, high])| {
                let speed = velocity.to_array()[axis];
                let time = ((speed.gt(0.0).select(high, low) - position.to_array()[axis]) / speed).max(0.0);
                (speed.ne(0.0) & time.lt(first.0)).select((time, Val::new(axis as u32)), first)
            })
        };
        self.contains(velocity.mul_add(most, position)).choose(|| whole, cut)
    }
}
