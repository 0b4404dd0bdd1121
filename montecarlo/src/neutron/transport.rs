//! The kernel: one neutron, from the source through each part in turn.
//!
//! Reflections and scatterings are inner loops, not steps of a history. A history would have lanes in all components at
//! once, and each step would pay for all of them.

use super::bands::{Bands, GREATEST_WEIGHT};
use super::component::AnyComponent;
use super::parameters::Parameters;
use super::placement::{Frame, Step};
use super::problem::{Part, Role};
use super::ray::Ray;
use super::sections;
use super::source::COLUMNS;
use super::{Neutron, NeutronProblem};
use crate::Result;
use astragal_gpu_runtime::Digest;
use astragal_kernel::{Float, Kernel, Val};
use astragal_rng::Stream;

pub(super) const STOPPED: &str = "stopped";
pub(super) const BAD_WEIGHT: &str = "with a weight that is negative, NaN, or over 4e9 times the source's greatest; an S(Q) far above 1 compounds with each scattering";

pub(super) struct Traced {
    pub kernel: Kernel,
    pub fingerprint: Digest,
}

/// What the kernel calls the list of the part with this index.
pub(super) fn records_of(part: usize) -> String {
    format!("neutrons {part}")
}

/// How a component is traced in one precision.
type TraceFn<F> = fn(&dyn AnyComponent, &Neutron<'_, F>);

pub(super) fn trace<F: Float>(instrument: &NeutronProblem, act: TraceFn<F>) -> Result<Traced> {
    let mut fingerprint = None;
    let kernel = Kernel::trace("neutrons", |k| {
        let parameters = Parameters::new(k, instrument.outputs().count());
        parameters.identify(&format!("{} bits, gravity {}", F::PRECISION, instrument.gravity));
        follow(instrument, &parameters, act);
        fingerprint = Some(parameters.finish());
    })?;
    Ok(Traced { kernel, fingerprint: fingerprint.expect("the kernel has been traced")? })
}

fn follow<F: Float>(instrument: &NeutronProblem, parameters: &Parameters<'_>, act: TraceFn<F>) {
    let k = parameters.k;
    let (rng, stopped) = (Stream::for_item(k, "neutron"), k.histogram(STOPPED, 1));
    let (Ray { position, velocity, time, .. }, weight) = instrument.source.emit::<F>(parameters, rng);
    let (position, velocity, time, weight) = (k.var(position), k.var(velocity), k.var(time), k.var(weight));
    let neutron = Neutron { position, velocity, time, weight, gravity: None, rng, parameters, stopped };

    let (mut frame, mut first) = (&Frame::SOURCE, 0);
    for stage in instrument.stages() {
        stage.iter().for_each(|part| parameters.identify(&part.name));
        if stage.len() >= sections::FEWEST {
            sections::trace(&neutron, frame, stage, instrument.gravity);
            frame = &stage[stage.len() - 1].frame;
        } else {
            for (index, part) in (first..).zip(stage) {
                let step = frame.step_to(&part.frame, instrument.gravity);
                k.when(weight.get().ne(0.0), || {
                    meet(&neutron, step.map(|value| parameters.number(value)), index, part, act)
                });
                // Monitors and recorders look at a copy, so that not even rounding carries over from them.
                if matches!(part.role, Role::Component(_)) {
                    frame = &part.frame;
                }
            }
        }
        first += stage.len();
    }
}

fn meet<F: Float>(neutron: &Neutron<'_, F>, step: Step<Val<F>>, index: usize, part: &Part, act: TraceFn<F>) {
    let (k, parameters) = (neutron.tracer(), neutron.parameters);
    let checked_weight = || {
        let weight = neutron.weight.get();
        let problem = format!("a neutron reaches {:?} {BAD_WEIGHT}", part.name);
        k.assert(weight.gt(0.0) & weight.le(GREATEST_WEIGHT), &problem);
        weight
    };
    match &part.role {
        Role::Component(component) => {
            parameters.identify(&component.describe());
            act(component.as_ref(), &neutron.enter(step));
        }
        Role::Monitor(monitor) => {
            let bins = parameters.k.bind(&format!("bins {index}"), monitor.bins() as u32);
            let bands = Bands::declare(k, index, bins);
            let (counted, bin) = monitor.sort(parameters, neutron.ray().moved(step));
            k.when(counted, || bands.add(bin, checked_weight().cast()));
        }
        Role::Recorder => {
            let Ray { position: at, velocity: toward, time, .. } = neutron.ray().moved(step);
            let fields = [at.x, at.y, at.z, toward.x, toward.y, toward.z, time, checked_weight()];
            k.records::<f64>(&records_of(index), COLUMNS).push(&fields.map(|field| field.cast()));
        }
    }
}
