//! An epoch of a 32 x 32 map on normal rows of 64 columns: 2^20 of them on a GPU, and 2^15 on one core.
#![allow(missing_docs, reason = "criterion's macro makes an undocumented function")]

mod common;

use astragal_gpu_runtime::Seed;
use astragal_learn::som::{Grid, Samples, SomProblem, Training};
use criterion::{Criterion, Throughput, criterion_group, criterion_main};
use ndarray::Array2;
use rand::{RngExt, SeedableRng};
use std::time::{Duration, Instant};

fn epochs(criterion: &mut Criterion) {
    for device in common::devices() {
        let (rows, mut rng) = (
            if device.is_gpu() { 1 << 20 } else { 1 << 15 },
            rand_xoshiro::Xoshiro256PlusPlus::seed_from_u64(1),
        );
        let data = Array2::<f32>::from_shape_simple_fn((rows, 64), || rng.sample(rand_distr::StandardNormal));
        let mut group = common::group(criterion, "som", &device);
        group.throughput(Throughput::Elements(rows as u64));
        group.warm_up_time(Duration::from_millis(1)).measurement_time(Duration::from_millis(20));
        for (name, memory) in [("epoch", None), ("epoch, streamed", Some(1 << 28))] {
            if memory.is_some() && !device.is_gpu() {
                continue;
            }
            let samples =
                memory.into_iter().fold(Samples::borrowed(&data).unwrap(), Samples::with_gpu_memory);
            let problem =
                SomProblem::new(&samples, Grid::rectangular(32, 32).unwrap(), Training::default()).unwrap();
            problem.solve(&device, Seed::new(1)).unwrap();
            // The mean over a whole training, since the radius decides how many rows are doubtful.
            group.bench_function(name, |bencher| {
                bencher.iter_custom(|iterations| {
                    let started = Instant::now();
                    let epochs = problem.solve(&device, Seed::new(1)).unwrap().epochs();
                    started.elapsed().mul_f64(iterations as f64 / epochs as f64)
                })
            });
        }
    }
}

criterion_group!(benches, epochs);
criterion_main!(benches);
