//! A guide of four flat mirrors.

use super::units::SIZE;
use super::{Aperture, Component, Neutron, Slit, Supermirror};
use astragal_kernel::{Float, Val, Vec3};

const MOST_REFLECTIONS: u32 = 10_000;

/// A straight or tapered guide, with its entrance at z = 0. It absorbs the neutrons that miss that, or come back out
/// of it, and gives up on those that reflect more than 10,000 times.
#[derive(Debug, Clone, Copy, PartialEq)]
#[non_exhaustive]
pub struct Guide {
    /// The width and height of the entrance, in m.
    pub entrance: [f64; 2],
    /// Those of the exit.
    pub exit: [f64; 2],
    /// In m.
    pub length: f64,
    /// That of all four walls.
    pub coating: Supermirror,
}

impl Guide {
    /// A straight one, with the default coating.
    pub fn new(width: f64, height: f64, length: f64) -> Self {
        Self { entrance: [width, height], exit: [width, height], length, coating: Supermirror::default() }
    }

    /// Between parallel walls and without gravity, all reflections along one axis are alike, and the path is a straight
    /// line through mirror images of the guide. So the cost does not depend on their number.
    fn unfold<F: Float>(&self, neutron: &Neutron<'_, F>) {
        let (reflectivity, length) = (self.coating.curve(neutron), neutron.parameter(self.length));
        let mut ray = neutron.ray().after(length / neutron.velocity.get().z);
        let (mut reflections, mut logarithm, mut absorbed) =
            (Val::<F>::ZERO, Val::<F>::ZERO, Val::new(false));
        let axes = [(&mut ray.position.x, &mut ray.velocity.x), (&mut ray.position.y, &mut ray.velocity.y)];
        for ((position, velocity), size) in axes.into_iter().zip(self.entrance) {
            let image = (*position * neutron.parameter(1.0 / size)).round_ties_even();
            let each = reflectivity(*velocity);
            absorbed |= each.eq(0.0) & image.ne(0.0);
            logarithm = image.abs().mul_add(each.max(f64::from(f32::MIN_POSITIVE)).ln_of_normal(), logarithm);
            reflections += image.abs();

            let sign = (image.cast::<i32>() & 1).eq(0).select(Val::<F>::from(1.0), -1.0);
            *position = sign * (-image).mul_add(neutron.parameter(size), *position);
            *velocity *= sign;
        }
        ray.position.z = length;
        neutron.set_ray(ray);
        neutron.weight.update(|weight| weight * logarithm.exp());
        neutron.absorb_if(absorbed);
        neutron.tracer().when(!reflections.le(f64::from(MOST_REFLECTIONS)), || neutron.give_up());
    }

    /// Goes from wall to wall.
    fn bounce<F: Float>(&self, neutron: &Neutron<'_, F>) {
        let k = neutron.tracer();
        let (reflectivity, length) = (self.coating.curve(neutron), neutron.parameter(self.length));
        let pairs = [0, 1].map(|axis| Walls::new(neutron, self.entrance[axis], self.exit[axis], self.length));
        let reflections = k.var(0u32);
        k.repeat(|| {
            let ray = neutron.ray();
            let (position, velocity) = (ray.position, ray.velocity);
            let to_exit = time_to_close(length - position.z, -velocity.z, ray.gravity.map(|pull| -pull.z));
            let mut first = (to_exit, Vec3::ZERO);
            for (axis, walls) in pairs.iter().enumerate() {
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

            neutron.weight.update(|weight| leaves.select(weight, weight * reflectivity(approach)));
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

impl Component for Guide {
    fn identity(&self) -> String {
        if self.entrance == self.exit { "straight guide" } else { "tapered guide" }.into()
    }

    fn validate(&self) -> Result<(), String> {
        let ([width, height], [exit_width, exit_height]) = (self.entrance, self.exit);
        Aperture::Rectangle { width, height }.validate()?;
        SIZE.check("the exit's width", exit_width).and(SIZE.check("the exit's height", exit_height))?;
        SIZE.check("the length", self.length).and(self.coating.validate())
    }

    fn trace<F: Float>(&self, neutron: &Neutron<'_, F>) {
        let [width, height] = self.entrance;
        Slit(Aperture::Rectangle { width, height }).trace(neutron);
        neutron.absorb_if(neutron.velocity.get().z.le(0.0));
        neutron.tracer().when(neutron.weight.get().ne(0.0), || {
            match self.entrance == self.exit && neutron.gravity.is_none() {
                true => self.unfold(neutron),
                false => self.bounce(neutron),
            }
        });
    }
}

/// Two opposite walls. Their inward normals are (±cos, sin) across and along the guide.
struct Walls<F: Float> {
    cos: Val<F>,
    sin: Val<F>,
    /// Their distance from the origin.
    offset: Val<F>,
}

impl<F: Float> Walls<F> {
    fn new(neutron: &Neutron<'_, F>, entrance: f64, exit: f64, length: f64) -> Self {
        let flare = 0.5 * (exit - entrance);
        let slant = libm::hypot(flare, length);
        let [cos, sin, offset] =
            [length, flare, 0.5 * entrance * length].map(|value| neutron.parameter(value / slant));
        Self { cos, sin, offset }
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
