//! Fills in values per second, beside rand's on one core, and the making of generator states.
#![allow(missing_docs, reason = "criterion's macro makes an undocumented function")]

mod common;

use astragal_gpu_runtime::{Buffer, Device, Element, Seed};
use astragal_rng::{Choice, Distribution, Generator, Sobol, burst};
use common::Group;
use criterion::{Criterion, Throughput, criterion_group, criterion_main};
use rand::SeedableRng;
use rand::distr::{Bernoulli, Distribution as Sampler, StandardUniform, Uniform};
use rand_distr::weighted::WeightedAliasIndex;
use rand_distr::{Binomial, Exp1, Gamma, LogNormal, Poisson, StandardNormal, UnitCircle, UnitSphere};
use rand_xoshiro::Xoshiro256PlusPlus;

const SEED: Seed = Seed::new(1);

/// A device, and its benchmarks.
struct Bench<'a>(Device, Group<'a>);

impl Bench<'_> {
    fn time<R>(&mut self, name: &str, elements: usize, mut work: impl FnMut() -> R) {
        let stream = self.0.stream();
        self.1.throughput(Throughput::Elements(elements as u64));
        self.1.bench_function(name, |bencher| bencher.iter(|| (work(), stream.synchronize().unwrap())));
    }

    /// A GPU fills 2^30 values, and a core 2^17 rows of `width`, which stay in its cache. So does the peer.
    fn fill<T: Element, P: Copy>(
        &mut self,
        name: &str,
        ours: Distribution<T>,
        width: usize,
        peer: impl Sampler<P>,
    ) {
        let rows = if self.0.is_gpu() { (1 << 30) / width } else { 1 << 17 };
        let mut buffer = Buffer::zeros(&self.0, &[rows, width]).unwrap();
        self.time(name, rows * width, || ours.fill(&mut buffer, SEED, 0).unwrap());
        if !self.0.is_gpu() {
            let mut rng = Xoshiro256PlusPlus::seed_from_u64(1);
            let mut values = vec![peer.sample(&mut rng); rows];
            self.time(&format!("{name}, rand"), rows * width, || {
                values.iter_mut().for_each(|value| *value = peer.sample(&mut rng));
                std::hint::black_box(&values);
            });
        }
    }
}

fn fills(bench: &mut Bench<'_>) -> astragal_rng::Result<()> {
    macro_rules! floats {
        ($($type:ident)*) => {$(
            let name = |what: &str| format!("{what} {}", stringify!($type));
            bench.fill::<$type, $type>(&name("uniform"), Distribution::uniform(0.0, 1.0)?, 1, StandardUniform);
            bench.fill::<$type, $type>(&name("normal"), Distribution::normal(0.0, 1.0)?, 1, StandardNormal);
            bench.fill::<$type, $type>(&name("log-normal"), Distribution::log_normal(0.0, 1.0)?, 1, LogNormal::new(0.0, 1.0).unwrap());
            bench.fill::<$type, $type>(&name("exponential"), Distribution::exponential(1.0)?, 1, Exp1);
            bench.fill::<$type, $type>(&name("gamma 2.5"), Distribution::gamma(2.5, 1.0)?, 1, Gamma::new(2.5, 1.0).unwrap());
            bench.fill::<$type, $type>(&name("gamma 0.5"), Distribution::gamma(0.5, 1.0)?, 1, Gamma::new(0.5, 1.0).unwrap());
            bench.fill::<$type, [$type; 2]>(&name("circle"), Distribution::circle(), 2, UnitCircle);
            bench.fill::<$type, [$type; 3]>(&name("sphere"), Distribution::sphere(), 3, UnitSphere);
        )*};
    }
    floats!(f32 f64);
    bench.fill("bernoulli", Distribution::bernoulli(0.3)?, 1, Bernoulli::new(0.3).unwrap());
    bench.fill("integers", Distribution::<u32>::integers(0..1000)?, 1, Uniform::new(0u32, 1000).unwrap());
    for mean in [4.0, 100.0] {
        bench.fill::<u64, f64>(
            &format!("poisson {mean}"),
            Distribution::poisson(mean)?,
            1,
            Poisson::new(mean).unwrap(),
        );
    }
    for trials in [20, 1000] {
        bench.fill::<u64, u64>(
            &format!("binomial {trials}"),
            Distribution::binomial(trials, 0.3)?,
            1,
            Binomial::new(trials, 0.3).unwrap(),
        );
    }
    let weights: Vec<f64> = (1..=1000).map(f64::from).collect();
    bench.fill(
        "choice",
        Distribution::choice(&Choice::new(&weights)?),
        1,
        WeightedAliasIndex::new(weights).unwrap(),
    );
    Ok(())
}

fn random(criterion: &mut Criterion) {
    for device in common::devices() {
        let group = common::group(criterion, "random", &device);
        let mut bench = Bench(device.clone(), group);
        fills(&mut bench).unwrap();

        let size = if device.is_gpu() { 64 } else { 1 };
        for (name, generator) in [("states", Generator::Xoshiro), ("numba states", Generator::Numba)] {
            bench.time(name, size << 15, || generator.states(&device, SEED, 0..(size as u64) << 15).unwrap());
        }
        let (sobol, mut points) =
            (Sobol::new(8).unwrap(), Buffer::<f32>::zeros(&device, &[size << 18, 8]).unwrap());
        bench.time("sobol", size << 21, || sobol.fill(&mut points, SEED, 0).unwrap());
        let frames = Buffer::<f32>::zeros(&device, &[8, 2, 3, 512, 512]).unwrap();
        bench.time("resample", size * frames.len() / 8, || {
            burst::resample(&frames, SEED, size as u32).unwrap()
        });
    }
}

criterion_group!(benches, random);
criterion_main!(benches);
