//! Layered photon transport, in photons per second. A sample is a whole solve, up to the tallies on the host.
#![allow(missing_docs, reason = "criterion's macro makes an undocumented function")]

use astragal_gpu_runtime::{Device, Precision, Seed};
use astragal_montecarlo::photon::{Axis, Grid, Layer, LayeredProblem};
use criterion::{Criterion, SamplingMode, Throughput, criterion_group, criterion_main};
use std::time::Duration;

const TISSUE: Layer =
    Layer { refractive_index: 1.37, absorption: 1.0, scattering: 100.0, anisotropy: 0.9, thickness: 1e8 };
const SLAB: Layer =
    Layer { refractive_index: 1.0, absorption: 10.0, scattering: 90.0, anisotropy: 0.75, thickness: 0.02 };

fn photons(criterion: &mut Criterion) {
    let grid = |rings, cells, step| Grid::new(Axis { bins: rings, step }, Axis { bins: cells, step });
    let problem = |layer, grid| LayeredProblem::new(1.0, &[layer], 1.0, grid).unwrap();
    let small = grid(50, 40, 0.01);
    // Each case has its photons on one core; a GPU gets 4,000 times as many.
    let cases = [
        ("tissue 50x40", problem(TISSUE, small), 25_000),
        ("tissue 500x500 wider", problem(TISSUE, grid(500, 500, 0.01)), 25_000),
        ("tissue 500x500 finer", problem(TISSUE, grid(500, 500, 0.001)), 25_000),
        ("tissue 50x40 errors", problem(TISSUE, small.with_errors()), 25_000),
        ("tissue 50x40 f64", problem(TISSUE, small).with_precision(Precision::F64), 10_000),
        ("van de Hulst", problem(SLAB, small), 250_000),
    ];
    let one_core = Device::cpu().with_threads(1).unwrap();
    for device in [one_core].into_iter().chain(astragal_testing::gpus()) {
        let mut group = criterion.benchmark_group(format!("photon/{device}"));
        group.sampling_mode(SamplingMode::Flat).sample_size(10);
        group.warm_up_time(Duration::from_millis(300)).measurement_time(Duration::from_secs(2));
        for (name, problem, photons) in &cases {
            let photons = photons * if device.is_gpu() { 4000 } else { 1 };
            group.throughput(Throughput::Elements(photons));
            group.bench_function(*name, |bencher| {
                bencher.iter(|| problem.solve(&device, Seed::new(1), photons).unwrap())
            });
        }
        // What a fit pays for each call, beyond its photons.
        group.throughput(Throughput::Elements(1));
        group.bench_function("one photon", |bencher| {
            bencher.iter(|| cases[5].1.solve(&device, Seed::new(1), 1).unwrap())
        });
    }
}

criterion_group!(benches, photons);
criterion_main!(benches);
