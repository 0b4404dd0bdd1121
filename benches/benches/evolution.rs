//! A generation on Rastrigin's function in f32, with its evaluation. A sample is the mean over the generations of a new
//! search, after the first: 1,000 on a GPU.
#![allow(missing_docs, reason = "criterion's macro makes an undocumented function")]

use astragal_evo::{Differential, Genetic, Objective, Optimizer, Reals, Stop, Survival, Swarm, Topology};
use astragal_gpu_runtime::{Device, Seed};
use astragal_kernel::{LoopedFormula, Variables};
use criterion::{Criterion, SamplingMode, criterion_group, criterion_main};
use std::time::{Duration, Instant};

fn evolution(criterion: &mut Criterion) {
    let one_core = Device::cpu().with_threads(1).unwrap();
    for device in [one_core].into_iter().chain(astragal_testing::gpus()) {
        let mut group = criterion.benchmark_group(format!("evolution/{device}"));
        group.sampling_mode(SamplingMode::Flat).sample_size(10).nresamples(1001);
        group.warm_up_time(Duration::from_millis(100)).measurement_time(Duration::from_millis(200));
        for (population, dimension) in [(100, 30), (1024, 32), (65_536, 128)] {
            let generations = if device.is_gpu() { 1000 } else { 1 + 2_000_000 / (population * dimension) };
            let genome = Reals::<f32>::new(&vec![(-5.12, 5.12); dimension]).unwrap();
            let rastrigin = LoopedFormula::parse(
                "10 * len(x) + sum(i, x[i]^2 - 10 * cos(tau * x[i]))",
                &Variables::new().vector("x", dimension),
            );
            let objective = Objective::formula(&rastrigin.unwrap(), &[]);
            let usual = Genetic::suited_to(&genome);
            let genetic = |survival| {
                let mut settings = usual;
                settings.survival = survival;
                Optimizer::genetic(genome.clone(), settings)
            };
            let optimizers = [
                ("pso", Optimizer::swarm(genome.clone(), Swarm::default())),
                ("pso ring", Optimizer::swarm(genome.clone(), Swarm::new(Topology::Ring))),
                (
                    "de rand",
                    Optimizer::differential(
                        genome.clone(),
                        Differential::Rand { weight: (0.5, 0.5), crossover_rate: 0.9 },
                    ),
                ),
                ("de adaptive", Optimizer::differential(genome.clone(), Differential::SelfAdapting)),
                ("ga", genetic(usual.survival)),
                ("ga elite", genetic(Survival::Elites { count: 1 })),
                ("ga sorted", genetic(Survival::Best)),
            ];
            for (name, optimizer) in optimizers {
                let optimizer = optimizer.unwrap().with_population(population).unwrap();
                let generation = |_| {
                    let mut search = optimizer.search(&device, Seed::new(1)).unwrap();
                    search.step(&objective).unwrap();
                    let started = Instant::now();
                    search.run(&objective, Stop::generations(1 + generations as u64)).unwrap();
                    started.elapsed() / generations as u32
                };
                group.bench_function(format!("{name} {population}x{dimension}"), |bencher| {
                    bencher.iter_custom(|count| (0..count).map(generation).sum())
                });
            }
        }
    }
}

criterion_group!(benches, evolution);
criterion_main!(benches);
