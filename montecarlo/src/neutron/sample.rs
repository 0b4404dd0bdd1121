//! A body that scatters and absorbs.

use super::ray::Ray;
use super::units::{Allowed, THERMAL_SPEED};
use super::{Component, Dispersion, Neutron, Shape};
use astragal_kernel::{Float, Val};
use astragal_rng::Random;

const MOST_SCATTERINGS: u32 = 1_000_000;

/// A homogeneous sample, in which neutrons fly straight. Those that miss it stay where they are. It gives up on those
/// that scatter more than a million times.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Sample {
    /// The sample's shape.
    pub shape: Shape,
    /// The macroscopic cross section for scattering, in 1/m.
    pub scattering: f64,
    /// The macroscopic cross section in 1/m for absorption at 2200 m/s. It grows as the inverse of the speed.
    pub absorption: f64,
    /// How the sample scatters. Without one, it does so elastically and alike in all directions.
    pub dispersion: Option<Dispersion>,
    /// The share of the rays that is made to scatter, above 0 and up to 1. Weights make up for it, except that 1 leaves
    /// no direct beam. By default it is the share of the neutrons that do.
    pub forced_share: Option<f64>,
    /// Leaves out the neutrons that scatter more often than this: 1 gives single scattering.
    pub order: Option<u32>,
}

impl Sample {
    /// An isotropic, elastic one.
    pub fn new(shape: Shape, scattering: f64, absorption: f64) -> Self {
        Self { shape, scattering, absorption, dispersion: None, forced_share: None, order: None }
    }

    /// Whether a neutron scatters on its first flight, of this many free paths, and after how many if so.
    fn first_flight<F: Float>(&self, neutron: &Neutron<'_, F>, thickness: Val<F>) -> (Val<bool>, Val<F>) {
        let Some(share) = self.forced_share else { return free_flight(neutron, thickness) };
        let scatters = neutron.rng.bernoulli::<F>(neutron.parameter(share));
        let chance = -(-thickness).exp_m1();
        let scattered = chance * neutron.parameter(1.0 / share);
        let direct =
            (-thickness).exp() * neutron.parameter(if share < 1.0 { 1.0 / (1.0 - share) } else { 0.0 });
        neutron.weight.update(|weight| weight * scatters.select(scattered, direct));
        (scatters, -(-chance * neutron.rng.uniform_open::<F>()).ln_1p())
    }

    fn scatter<F: Float>(&self, neutron: &Neutron<'_, F>) {
        let velocity = neutron.velocity.get();
        match &self.dispersion {
            None => neutron.velocity.set(neutron.rng.unit_vector() * velocity.norm()),
            Some(dispersion) => {
                let (velocity, factor) = dispersion.deflect(neutron.parameters, neutron.rng, velocity);
                neutron.velocity.set(velocity);
                neutron.weight.update(|weight| weight * factor);
            }
        }
    }
}

impl Component for Sample {
    fn identity(&self) -> String {
        let law = self.dispersion.as_ref().map_or("isotropic".into(), Dispersion::identity);
        format!(
            "sample {} {law}{}",
            self.shape.name(),
            if self.forced_share.is_some() { " forced" } else { "" }
        )
    }

    fn validate(&self) -> Result<(), String> {
        let cross_section = Allowed(0.0, 1e12, " /m");
        self.shape.validate()?;
        cross_section.check("the scattering", self.scattering)?;
        cross_section.check("the absorption", self.absorption)?;
        Allowed(1e-6, 1.0, "").check("the forced share", self.forced_share.unwrap_or(1.0))?;
        Allowed(1.0, MOST_SCATTERINGS.into(), "").check("the order", self.order.unwrap_or(1).into())
    }

    fn trace<F: Float>(&self, neutron: &Neutron<'_, F>) {
        let (k, chord) = (neutron.tracer(), self.shape.chords(neutron));
        let [scattering, absorption_rate, order] =
            [self.scattering, self.absorption * THERMAL_SPEED, self.order.map_or(f64::INFINITY, f64::from)]
                .map(|value| neutron.parameter(value));
        let fly_straight = |distance: Val<F>| {
            let duration = distance / neutron.velocity.get().norm();
            neutron.set_ray(Ray { gravity: None, ..neutron.ray() }.after(duration));
            duration
        };

        // Gravity acts up to the sphere around the sample, from where the chord is also better conditioned.
        let ray = neutron.ray();
        let to_sphere = -ray.position.dot(ray.velocity.normalize()) - neutron.parameter(self.shape.reach());
        let near = ray.after(to_sphere.max(0.0) / ray.velocity.norm());
        let (enter, leave) = chord(near.position, near.velocity.normalize());
        let enter = enter.max(0.0);
        k.when(leave.gt(enter), || {
            neutron.set_ray(near);
            fly_straight(enter);
            let (to_surface, scatterings) = (k.var(leave - enter), k.var(Val::<F>::ZERO));
            let flight = k.var(self.first_flight(neutron, scattering * (leave - enter)));
            k.repeat(|| {
                let (scatters, free_paths) = flight.get();
                let distance =
                    scatters.select((free_paths / scattering).min(to_surface.get()), to_surface.get());
                // An absorption that goes as 1/v is a constant rate in time.
                let duration = fly_straight(distance);
                neutron.weight.update(|weight| weight * (-absorption_rate * duration).exp());
                k.when(!scatters, || k.break_loop());

                self.scatter(neutron);
                scatterings.update(|count| count + 1.0);
                k.when(scatterings.get().gt(f64::from(MOST_SCATTERINGS)), || neutron.give_up());
                k.when(neutron.weight.get().eq(0.0), || k.break_loop());

                to_surface.set(chord(neutron.position.get(), neutron.velocity.get().normalize()).1.max(0.0));
                let thickness = scattering * to_surface.get();
                flight.set(free_flight(neutron, thickness));
                k.when(scatterings.get().eq(order), || {
                    neutron.weight.update(|weight| weight * (-thickness).exp());
                    flight.set((Val::new(false), Val::ZERO));
                });
            });
        });
    }
}

fn free_flight<F: Float>(neutron: &Neutron<'_, F>, thickness: Val<F>) -> (Val<bool>, Val<F>) {
    let free_paths = neutron.rng.exponential::<F>();
    (free_paths.lt(thickness), free_paths)
}
