//! Instance selection among 2,000 points of 64 dimensions, in ten classes that overlap.
#![allow(missing_docs, reason = "criterion's macro makes an undocumented function")]

mod common;

use astragal_evo::Stop;
use astragal_gpu_runtime::Seed;
use astragal_learn::Scaling;
use astragal_learn::instances::InstanceProblem;
use criterion::{Criterion, Throughput, criterion_group, criterion_main};
use ndarray::Array2;

const ROWS: usize = 2000;
const GENERATIONS: u64 = 30;

fn instances(criterion: &mut Criterion) {
    let seed = Seed::new(1);
    let level = |row: usize, column: usize| (seed.child(row as u64).child(column as u64).value() % 16) as f64;
    let labels: Vec<_> = (0..ROWS).map(|row| row % 10).collect();
    let points = Array2::from_shape_fn((ROWS, 64), |(row, column)| {
        level(ROWS + labels[row], column) + 1.5 * level(row, column)
    });
    let new = || InstanceProblem::new(&points, &labels, Scaling::None).unwrap();

    for device in common::devices() {
        let mut group = common::group(criterion, "instances", &device);

        let (problem, all) = (new(), Vec::from_iter(0..ROWS));
        // This compiles the kernels, and finds the neighbours that the searches share.
        problem.solve(&device, seed, Stop::generations(1)).unwrap();
        group
            .throughput(Throughput::Elements(ROWS as u64))
            .bench_function("lists of neighbours", |bencher| {
                bencher.iter(|| new().leave_one_out(&device, &all).unwrap())
            });
        let generations = if device.is_gpu() { 10 * GENERATIONS } else { GENERATIONS };
        group.throughput(Throughput::Elements(generations * problem.population() as u64));
        group.bench_function(format!("{generations} generations"), |bencher| {
            bencher.iter(|| problem.solve(&device, seed, Stop::generations(generations)).unwrap())
        });
    }
}

criterion_group!(benches, instances);
criterion_main!(benches);
