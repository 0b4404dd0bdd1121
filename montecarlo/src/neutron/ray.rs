//! Free flight, in a straight line or under gravity.

use super::placement::Step;
use super::units::{ENERGY_PER_SPEED_SQUARED, WAVELENGTH_TIMES_SPEED};
use astragal_kernel::{Float, Val, Vec3};

/// A neutron that is no farther than this beyond a plane, in m, has yet to cross it. So components may touch, in spite
/// of rounding, and of the small angles between the sections of a curved guide.
pub(super) const OVERLAP: f64 = 1e-3;

/// A neutron's path through one frame.
#[derive(Clone, Copy)]
pub(super) struct Ray<F: Float> {
    pub position: Vec3<F>,
    pub velocity: Vec3<F>,
    pub time: Val<F>,
    pub gravity: Option<Vec3<F>>,
}

impl<F: Float> Ray<F> {
    pub(super) fn after(self, duration: Val<F>) -> Self {
        let velocity_at = |time| self.gravity.map_or(self.velocity, |pull| pull.mul_add(time, self.velocity));
        Self {
            position: velocity_at(0.5 * duration).mul_add(duration, self.position),
            velocity: velocity_at(duration),
            time: self.time + duration,
            gravity: self.gravity,
        }
    }

    /// Whether it will cross z = 0, from either side, and the ray at the first crossing. Without one it stays.
    pub(super) fn at_plane(self) -> (Val<bool>, Self) {
        let (height, rate) = (self.position.z, self.velocity.z);
        let is_ahead = |time: Val<F>| (time.ge(0.0) | height.abs().le(OVERLAP)) & time.is_finite();
        let (reached, duration) = match self.gravity {
            None => (is_ahead(-height / rate), -height / rate),
            Some(gravity) => {
                // The roots of the parabola, in the forms that do not cancel. They are NaN if there are none.
                let sum = -(rate + (-2.0 * gravity.z).mul_add(height, rate.square()).sqrt().copysign(rate));
                let near = 2.0 * height / sum;
                let first = is_ahead(near).choose(|| near, || sum / gravity.z);
                (is_ahead(near) | (first.gt(0.0) & first.is_finite()), first)
            }
        };
        let mut ray = self.after(reached.select(duration, 0.0));
        ray.position.z = reached.select(Val::ZERO, height);
        (reached, ray)
    }

    /// This neutron in another frame.
    pub(super) fn moved(self, step: Step<Val<F>>) -> Self {
        let vector = |[x, y, z]: [Val<F>; 3]| Vec3::new(x, y, z);
        let turned = |old| step.axes.map_or(old, |axes| vector(axes.map(|axis| vector(axis).dot(old))));
        Self {
            position: turned(self.position - vector(step.origin)),
            velocity: turned(self.velocity),
            time: self.time,
            gravity: step.gravity.map(vector),
        }
    }

    pub(super) fn wavelength(self) -> Val<F> {
        WAVELENGTH_TIMES_SPEED / self.velocity.norm()
    }

    pub(super) fn energy(self) -> Val<F> {
        ENERGY_PER_SPEED_SQUARED * self.velocity.dot(self.velocity)
    }
}
