//! The kernel: one neutron, from the source through each part in turn.
//!
//! Reflections and scatterings are inner loops, not steps of a history. A history would have lanes in all components at
//! once, and each step would pay for all of them.

use super::bands::{Bands, GREATEST_WEIGHT};
use super::component::AnyComponent;
use super::instrument::Role;
use super::parameters::Parameters;
use super::placement::Frame;
use super::ray::Ray;
use super::source::COLUMNS;
use super::units::GRAVITY;
use super::{Instrument, Neutron};
use crate::Result;
use crate::settings::Settings;
use astragal_gpu_runtime::Digest;
use astragal_kernel::{Arguments, Float, Kernel};
use astragal_rng::Stream;

pub(super) const STOPPED: &str = "stopped";
pub(super) const BAD_WEIGHT: &str =
    "with a weight that is negative, NaN, or over 4e9 times the source's greatest";

pub(super) struct Traced {
    pub kernel: Kernel,
    pub arguments: Arguments,
    pub fingerprint: Digest,
}

/// What the kernel calls the list of the part with this index.
pub(super) fn records_of(part: usize) -> String {
    format!("neutrons {part}")
}

/// How a component is traced in one precision.
type Act<F> = fn(&dyn AnyComponent, &Neutron<'_, F>);

pub(super) fn trace<F: Float>(instrument: &Instrument, act: Act<F>) -> Result<Traced> {
    let mut fingerprint = None;
    let (kernel, arguments) = Settings::trace("neutrons", |settings| {
        let parameters = Parameters::new(settings, instrument.outputs().count());
        parameters.identify(&format!("{} bits, gravity {}", F::PRECISION, instrument.gravity));
        follow(instrument, &parameters, act);
        fingerprint = Some(parameters.finish());
    })?;
    Ok(Traced { kernel, arguments, fingerprint: fingerprint.expect("the kernel has been traced")? })
}

fn follow<F: Float>(instrument: &Instrument, parameters: &Parameters<'_>, act: Act<F>) {
    let (settings, k) = (parameters.settings, &parameters.settings.k);
    let (rng, stopped) = (Stream::for_item(k, "neutron"), k.histogram(STOPPED, 1));
    let (Ray { position, velocity, time, .. }, weight) = instrument.source.emit::<F>(parameters, rng);
    let (position, velocity, time, weight) = (k.var(position), k.var(velocity), k.var(time), k.var(weight));
    let neutron = Neutron { position, velocity, time, weight, gravity: None, rng, parameters, stopped };

    // Monitors and recorders look at a copy, so that not even rounding carries over from them.
    let mut frame = &Frame::SOURCE;
    for (index, part) in instrument.parts.iter().enumerate() {
        parameters.identify(&part.name);
        let checked_weight = || {
            let valid = weight.get().gt(0.0) & weight.get().le(GREATEST_WEIGHT);
            k.assert(valid, &format!("a neutron reaches {:?} {BAD_WEIGHT}", part.name));
            weight.get()
        };
        k.when(weight.get().ne(0.0), || {
            let gravity =
                instrument.gravity.then(|| parameters.vector(part.frame.resolve([0.0, -GRAVITY, 0.0])));
            let ray = neutron.ray().moved(parameters, frame, &part.frame, gravity);
            match &part.role {
                Role::Component(component) => {
                    parameters.identify(&component.describe());
                    neutron.set_ray(ray);
                    act(component.as_ref(), &Neutron { gravity, ..neutron });
                    frame = &part.frame;
                }
                Role::Monitor(monitor) => {
                    let bins = settings.exact(&format!("bins {index}"), monitor.bins() as u32);
                    let (bands, (counted, bin)) =
                        (Bands::declare(k, index, bins), monitor.sort(parameters, ray));
                    k.when(counted, || bands.add(bin, checked_weight().cast()));
                }
                Role::Recorder => {
                    let (at, toward) = (ray.position, ray.velocity);
                    let fields = [at.x, at.y, at.z, toward.x, toward.y, toward.z, ray.time, checked_weight()];
                    k.records::<f64>(&records_of(index), COLUMNS).push(&fields.map(|field| field.cast()));
                }
            }
        });
    }
}
