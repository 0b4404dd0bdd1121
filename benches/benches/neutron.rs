//! Neutron ray tracing, in rays per second. A sample is a whole solve, up to the monitors on the host.
#![allow(missing_docs, reason = "criterion's macro makes an undocumented function")]

mod common;

use astragal_gpu_runtime::Seed;
use astragal_montecarlo::Result;
use astragal_montecarlo::neutron::{
    Aperture, Axis, Component, Emission, Guide, Monitor, NeutronProblem, Placement, Quantity, Sample, Shape,
    Source, Spectrum,
};
use criterion::{Criterion, Throughput, criterion_group, criterion_main};

const WINDOW: Aperture = Aperture::Rectangle { width: 0.03, height: 0.03 };

/// 4 Å with slopes of up to 0.02, through a component at the source, to a monitor 10 m on.
fn beam_through(component: impl Component, monitor: Monitor) -> Result<NeutronProblem> {
    let spectrum = Spectrum::Wavelengths { range: [4.0, 4.0], flux: 1.0 };
    let source = Source::new(
        WINDOW,
        spectrum,
        Emission::Divergent { horizontal: 1.145_762_8, vertical: 1.145_762_8 },
    )?;
    let instrument =
        NeutronProblem::new(source).with_component("component", Placement::at([0.0; 3]), component)?;
    instrument.with_monitor("monitor", Placement::at([0.0, 0.0, 10.0]), monitor)
}

fn rays(criterion: &mut Criterion) {
    let (straight, total) = (Guide::new(0.03, 0.03, 10.0), || Monitor::new(WINDOW, &[]));
    let mut tapered = straight;
    tapered.exit = [0.02, 0.02];
    let image =
        [Quantity::X, Quantity::Y].map(|quantity| Axis { quantity, range: [-0.015, 0.015], bins: 100 });
    // Its radius is one free path, and the neutrons start inside it.
    let sample = Sample::new(Shape::Cylinder { radius: 0.02, height: 0.04 }, 50.0, 5.0);
    let angles = [Axis { quantity: Quantity::ScatteringAngle, range: [0.0, 180.0], bins: 180 }];
    // Each case has its rays on one core; a GPU gets 1,000 times as many.
    let cases = [
        ("straight guide", beam_through(straight, total()), 2_000_000),
        ("straight guide, 100x100 image", beam_through(straight, Monitor::new(WINDOW, &image)), 2_000_000),
        (
            "tapered guide with gravity",
            beam_through(tapered, total()).map(|it| it.with_gravity(true)),
            400_000,
        ),
        ("sample", beam_through(sample, Monitor::new(None, &angles)), 400_000),
    ];
    for device in common::devices() {
        let mut group = common::group(criterion, "neutron", &device);
        for (name, instrument, rays) in &cases {
            let (instrument, rays) =
                (instrument.as_ref().unwrap(), rays * if device.is_gpu() { 1000 } else { 1 });
            group.throughput(Throughput::Elements(rays));
            group.bench_function(*name, |bencher| {
                bencher.iter(|| instrument.solve(&device, Seed::new(1), rays).unwrap())
            });
        }
    }
}

criterion_group!(benches, rays);
criterion_main!(benches);
