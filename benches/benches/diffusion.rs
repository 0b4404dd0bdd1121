//! Diffusion MRI, in steps of walkers per second. A sample is a whole solve in a substrate that has been built.
#![allow(missing_docs, reason = "criterion's macro makes an undocumented function")]

mod common;

use astragal_gpu_runtime::Seed;
use astragal_montecarlo::diffusion::{
    Boundary, Compartment, DiffusionProblem, Domain, Geometry, Mesh, Packing, Protocol, Pulses, Start,
    Substrate,
};
use criterion::{Criterion, Throughput, criterion_group, criterion_main};

fn walkers(criterion: &mut Criterion) {
    let alone = |geometry| Substrate::new(geometry, Domain::ENDLESS).unwrap();
    let radii = (0..1000).map(|index| 1e-6 * (1.0 + f64::from(index) / 250.0)).collect();
    let mut cases = vec![
        ("free", alone(Geometry::Free), Start::Anywhere),
        ("cylinder", alone(Geometry::Cylinder { radius: 5e-6, axis: [0.0, 0.0, 1.0] }), Start::Inside),
        (
            "packed",
            Substrate::packed(&Packing::Random { radii, seed: Seed::new(1) }, 0.6).unwrap(),
            Start::Anywhere,
        ),
    ];
    if let Some(path) = astragal_testing::data("montecarlo/mesh/neuron-model.stl") {
        let mesh = Mesh::read(path, 1.0).unwrap();
        let neuron = Substrate::new(Geometry::Mesh(mesh.clone()), mesh.domain(Boundary::Periodic)).unwrap();
        cases.extend([
            ("neuron", neuron.clone(), Start::Anywhere),
            ("within the neuron", neuron, Start::Inside),
        ]);
    }
    for device in common::devices() {
        let mut group = common::group(criterion, "diffusion", &device);
        for (name, substrate, start) in &cases {
            let is_slow = name.starts_with("within");
            let walkers = if device.is_gpu() { 1_000_000 } else { 2000 } / if is_slow { 4 } else { 1 };
            for measurements in [1, 100].into_iter().take(if is_slow { 1 } else { 2 }) {
                let pulses = (1..=measurements)
                    .map(|index| Pulses::from_b(3e7 * f64::from(index), [1.0, 0.0, 0.0], 0.03, 0.04));
                let protocol = Protocol::pulsed(&Vec::from_iter(pulses)).unwrap();
                let problem =
                    DiffusionProblem::new(substrate.clone(), Compartment::new(2e-9), start.clone(), protocol)
                        .and_then(|problem| problem.with_steps(1000))
                        .unwrap();
                group.throughput(Throughput::Elements(1000 * walkers));
                group.bench_function(format!("{name}, {measurements}"), |bencher| {
                    bencher.iter(|| problem.solve(&device, Seed::new(1), walkers).unwrap())
                });
            }
        }
    }
}

criterion_group!(benches, walkers);
criterion_main!(benches);
