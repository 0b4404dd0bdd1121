//! A guide of four flat mirrors.

use super::mirror::Curve;
use super::units::SIZE;
use super::{Aperture, Component, Neutron, Supermirror};
use astragal_kernel::{Float, Val, Vec3};

const MOST_REFLECTIONS: u32 = 10_000;

/// A straight or tapered guide, with its entrance at z = 0. It absorbs the neutrons that miss that, or come back out
/// of it, and gives up on those that reflect more than 10,000 times.
#[derive(Debug, Clone, Copy, PartialEq)]
#[non_exhaustive]
pub struct Guide {
    /// The width and height of the entrance, in m.
    pub entrance: [f64; 2],
    /// The width and height of the exit, in m.
    pub exit: [f64; 2],
    /// The guide's length, in m.
    pub length: f64,
    /// The coating of all four walls.
    pub coating: Supermirror,
}

impl Guide {
    /// A straight one, with the default coating.
    pub fn new(width: f64, height: f64, length: f64) -> Self {
        Self { entrance: [width, height], exit: [width, height], length, coating: Supermirror::default() }
    }

    pub(super) fn is_straight(&self) -> bool {
        self.entrance == self.exit
    }

    /// `number` is called in the same order for every guide.
    pub(super) fn channel<T>(&self, mut number: impl FnMut(f64) -> T) -> Channel<T> {
        let walls = [0, 1].map(|axis| {
            let (spacing, flare) = (self.entrance[axis], 0.5 * (self.exit[axis] - self.entrance[axis]));
            let slant = libm::hypot(flare, self.length);
            let [cos, sin, offset] =
                [self.length, flare, 0.5 * spacing * self.length].map(|value| number(value / slant));
            Walls { spacing: number(spacing), inverse_spacing: number(1.0 / spacing), cos, sin, offset }
        });
        Channel { walls, length: number(self.length), coating: self.coating.curve(number) }
    }
}

impl Component for Guide {
    fn identity(&self) -> String {
        if self.is_straight() { "straight guide" } else { "tapered guide" }.into()
    }

    fn validate(&self) -> Result<(), String> {
        let ([width, height], [exit_width, exit_height]) = (self.entrance, self.exit);
        Aperture::Rectangle { width, height }.validate()?;
        SIZE.check("the exit's width", exit_width).and(SIZE.check("the exit's height", exit_height))?;
        SIZE.check("the length", self.length).and(self.coating.validate())
    }

    fn trace<F: Float>(&self, neutron: &Neutron<'_, F>) {
        self.channel(|value| neutron.parameter(value)).transmit(neutron, self.is_straight());
    }
}

/// A guide in a kernel's numbers.
pub(super) struct Channel<T> {
    /// Across x, and across y.
    walls: [Walls<T>; 2],
    length: T,
    coating: Curve<T>,
}

/// Two opposite walls. Their inward normals are (±cos, sin) across and along the guide.
struct Walls<T> {
    /// The walls' spacing at the entrance.
    spacing: T,
    inverse_spacing: T,
    cos: T,
    sin: T,
    /// The walls' distance from the origin.
    offset: T,
}

impl<F: Float> Channel<Val<F>> {
    pub(super) fn transmit(&self, neutron: &Neutron<'_, F>, is_straight: bool) {
        neutron.fly_to_plane();
        let (position, [x, y]) =
            (neutron.position.get(), self.walls.each_ref().map(|walls| 0.5 * walls.spacing));
        neutron
            .absorb_if(!(position.x.abs().le(x) & position.y.abs().le(y) & neutron.velocity.get().z.gt(0.0)));
        neutron.tracer().when(neutron.weight.get().ne(0.0), || {
            if is_straight && neutron.gravity.is_none() { self.unfold(neutron) } else { self.bounce(neutron) }
        });
    }

    /// Between parallel walls and without gravity, all reflections along one axis are alike, and the path is a straight
    /// line through mirror images of the guide. So the cost does not depend on their number.
    fn unfold(&self, neutron: &Neutron<'_, F>) {
        let length = self.length;
        let mut ray = neutron.ray().after(length / neutron.velocity.get().z);
        let (mut reflections, mut logarithm, mut absorbed) =
            (Val::<F>::ZERO, Val::<F>::ZERO, Val::new(false));
        let axes = [(&mut ray.position.x, &mut ray.velocity.x), (&mut ray.position.y, &mut ray.velocity.y)];
        for ((position, velocity), walls) in axes.into_iter().zip(&self.walls) {
            let image = (*position * walls.inverse_spacing).round_ties_even();
            let each = self.coating.reflectivity(*velocity);
            absorbed |= each.eq(0.0) & image.ne(0.0);
            logarithm = image.abs().mul_add(each.max(f64::from(f32::MIN_POSITIVE)).ln_of_normal(), logarithm);
            reflections += image.abs();

            let sign = (image.cast::<i32>() & 1).eq(0).select(Val::<F>::from(1.0), -1.0);
            *position = sign * (-image).mul_add(walls.spacing, *position);
            *velocity *= sign;
        }
        ray.position.z = length;
        neutron.set_ray(ray);
        neutron.weight.update(|weight| weight * logarithm.exp());
        neutron.absorb_if(absorbed);
        neutron.tracer().when(!reflections.le(f64::from(MOST_REFLECTIONS)), || neutron.give_up());
    }

    /// Goes from wall to wall.
    fn bounce(&self, neutron: &Neutron<'_, F>) {
        let k = neutron.tracer();
        let length = self.length;
        let reflections = k.var(0u32);
        k.repeat(|| {
            let ray = neutron.ray();
            let (position, velocity) = (ray.position, ray.velocity);
            let to_exit = time_to_close(length - position.z, -velocity.z, ray.gravity.map(|pull| -pull.z));
            let mut first = (to_exit, Vec3::ZERO);
            for (axis, walls) in self.walls.iter().enumerate() {
                for tilt in [walls.cos, -walls.cos] {
                    let inward =
                        |vector: Vec3<F>| [vector.x, vector.y][axis].mul_add(tilt, walls.sin * vector.z);
                    let gap = walls.offset + inward(position);
                    let time = time_to_close(gap, inward(velocity), ray.gravity.map(inward));
                    let normal = [Vec3::new(tilt, 0.0, walls.sin), Vec3::new(0.0, tilt, walls.sin)][axis];
                    first = time.lt(first.0).select((time, normal), first);
                }
            }
            let (duration, normal) = first;
            let mut ray = ray.after(duration);
            let leaves = duration.eq(to_exit);
            ray.position.z = leaves.select(length, ray.position.z);
            let approach = ray.velocity.dot(normal).min(0.0);
            ray.velocity = normal.mul_add(-2.0 * approach, ray.velocity);
            neutron.set_ray(ray);

            neutron
                .weight
                .update(|weight| leaves.select(weight, weight * self.coating.reflectivity(approach)));
            neutron.absorb_if(!duration.is_finite() | ray.position.z.lt(0.0));
            k.when(leaves | neutron.weight.get().eq(0.0), || k.break_loop());
            reflections.update(|count| count + 1);
            k.when(reflections.get().gt(MOST_REFLECTIONS), || {
                neutron.give_up();
                k.break_loop();
            });
        });
    }
}

/// When a gap that changes at this rate and acceleration closes: infinity for never. One that rounding has made
/// negative counts as 0, so that no neutron slips through a wall.
fn time_to_close<F: Float>(gap: Val<F>, rate: Val<F>, acceleration: Option<Val<F>>) -> Val<F> {
    let gap = gap.max(0.0);
    let (closes, numerator, denominator) = match acceleration {
        None => (rate.lt(0.0), gap, -rate),
        Some(acceleration) => {
            let discriminant = (-2.0 * gap).mul_add(acceleration, rate.square());
            let speeds = discriminant.abs().sqrt() + rate.abs();
            // Of the two forms of the root, the one that does not cancel.
            let (numerator, denominator) = rate.lt(0.0).select((2.0 * gap, speeds), (speeds, -acceleration));
            (discriminant.ge(0.0) & denominator.gt(0.0), numerator, denominator)
        }
    };
    // A GPU takes a slow path to divide by 0.
    closes.select(numerator / closes.select(denominator, 1.0), f64::INFINITY)
}
