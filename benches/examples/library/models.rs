//! Models that users write in the kernel language, beside the same models in plain scalar Rust with rand_xoshiro and
//! rand_distr.
#![allow(clippy::disallowed_methods, reason = "plain Rust takes the platform's math functions")]

use crate::{Result, SEED, time};
use astragal_gpu_runtime::{Buffer, Device, Job};
use astragal_kernel::{Float, Kernel, Tracer, Val};
use astragal_rng::{Random, Stream};
use rand::{RngExt, SeedableRng};
use rand_distr::{Exp1, StandardNormal};
use rand_xoshiro::Xoshiro256PlusPlus;

/// A gene: the rates at which mRNA is made and decays, and at which protein is made and decays.
const RATES: [f64; 4] = [2.0, 0.2, 1.0, 0.1];
const DURATION: f64 = 50.0;

fn gillespie<F: Float>(k: &Tracer) {
    let (rng, [made, lost, translated, degraded]) = (Stream::for_item(k, "main"), RATES.map(Val::<F>::from));
    let [time, mrna, protein] = [(); 3].map(|()| k.var(Val::<F>::ZERO));
    k.history(|| {
        let second = made + lost * mrna.get();
        let third = second + translated * mrna.get();
        let all = third + degraded * protein.get();
        time.update(|time| time + rng.exponential::<F>() / all);
        k.when(time.get().gt(DURATION), || k.finish());
        let (pick, step) =
            (rng.uniform::<F>() * all, |is_up: Val<bool>| is_up.select(Val::<F>::from(1.0), -1.0));
        mrna.update(|count| pick.lt(second).select(count + step(pick.lt(made)), count));
        protein.update(|count| pick.lt(second).select(count, count + step(pick.lt(third))));
    });
    k.total::<F>("mean").add(protein.get());
}

fn plain_gillespie(cells: u64) -> f64 {
    let (mut rng, [made, lost, translated, degraded]) = (Xoshiro256PlusPlus::seed_from_u64(1), RATES);
    let mut sum = 0.0;
    for _ in 0..cells {
        let [mut time, mut mrna, mut protein] = [0.0; 3];
        loop {
            let second = made + lost * mrna;
            let third = second + translated * mrna;
            let all = third + degraded * protein;
            time += rng.sample::<f64, _>(Exp1) / all;
            match rng.random::<f64>() * all {
                _ if time > DURATION => break,
                pick if pick < made => mrna += 1.0,
                pick if pick < second => mrna -= 1.0,
                pick if pick < third => protein += 1.0,
                _ => protein -= 1.0,
            }
        }
        sum += protein;
    }
    sum / cells as f64
}

/// A call at the money for a year, by Euler's steps with full truncation.
const DAYS: u32 = 252;
const DAY: f64 = 1.0 / DAYS as f64;

fn heston<F: Float>(k: &Tracer) {
    let (rng, price, variance) =
        (Stream::for_item(k, "main"), k.var(Val::<F>::ZERO), k.var(Val::<F>::from(0.04)));
    k.for_range(0, DAYS, |_| {
        let ((first, second), level) = (rng.normal_pair::<F>(), variance.get().max(0.0));
        let spread = (level * DAY).sqrt();
        price.update(|price| price - 0.5 * DAY * level + spread * first);
        variance.update(|it| it + 2.0 * DAY * (0.04 - level) + 0.3 * spread * (0.8 * second - 0.6 * first));
    });
    k.total::<F>("mean").add((price.get().exp() - 1.0).max(0.0));
}

fn plain_heston(paths: u64) -> f64 {
    let (mut rng, mut sum) = (Xoshiro256PlusPlus::seed_from_u64(1), 0.0);
    for _ in 0..paths {
        let (mut price, mut variance) = (0f64, 0.04f64);
        for _ in 0..DAYS {
            let ([first, second], level) =
                ([(); 2].map(|()| rng.sample::<f64, _>(StandardNormal)), variance.max(0.0));
            let spread = (level * DAY).sqrt();
            price += spread * first - 0.5 * DAY * level;
            variance += 2.0 * DAY * (0.04 - level) + 0.3 * spread * (0.8 * second - 0.6 * first);
        }
        sum += (price.exp() - 1.0).max(0.0);
    }
    sum / paths as f64
}

/// The inverse temperature of the Ising model, in the disordered phase.
const BETA: f64 = 0.4;

/// Metropolis's rule for the sites of one colour of a chessboard, whose side is a power of two.
fn ising<F: Float>(k: &Tracer) {
    let (own, others) = (k.rows::<i32>("own"), k.array::<i32, 2>("others"));
    let (bits, site) = (k.param::<u32>("bits"), k.item().cast::<u32>());
    let (half, last) = (Val::new(1u32) << (bits - 1), (Val::new(1u32) << (2 * bits - 1)) - 1);
    let is_odd = (((site >> (bits - 1)) + k.round().cast::<u32>()) & 1).eq(1);
    let beside = (site & !(half - 1)) | (is_odd.select(site + 1, site - 1) & (half - 1));
    let [a, b, c, d] =
        [site, beside, (site + half) & last, (site - half) & last].map(|it| others.get([it, Val::ZERO]));
    let spin = own.get(0);
    let chance = ((spin * (a + b + c + d)).cast::<F>() * (-2.0 * BETA)).exp();
    own.set(0, Stream::for_item(k, "main").uniform::<F>().lt(chance).select(-spin, spin));
}

/// Gives the share of the neighbours that agree.
fn sweep(kernel: &Kernel, device: &Device, bits: u32, sweeps: u64) -> f64 {
    let sites = 1 << (2 * bits - 1);
    let [mut own, mut others] = [(); 2]
        .map(|()| Buffer::<i32>::from_array(device, &ndarray::Array2::<i32>::ones((sites, 1))).unwrap());
    for round in 0..2 * sweeps {
        let job = kernel.job(SEED, 0..sites as u64).round(round).param("bits", bits);
        job.rows("own", &mut own).array("others", &others).solve(device).unwrap();
        std::mem::swap(&mut own, &mut others);
    }
    let agree =
        own.to_vec().unwrap().into_iter().zip(others.to_vec().unwrap()).filter(|pair| pair.0 == pair.1);
    agree.count() as f64 / sites as f64
}

fn plain_sweep(bits: u32, sweeps: u64) -> f64 {
    let (mut rng, side) = (Xoshiro256PlusPlus::seed_from_u64(1), 1usize << bits);
    let (mut spins, at) = (vec![1i32; side * side], |row: usize, column: usize| {
        (row & (side - 1)) * side + (column & (side - 1))
    });
    for (row, column) in
        (0..sweeps).flat_map(|_| 0..side).flat_map(|row| (0..side).map(move |column| (row, column)))
    {
        let around =
            [(row + 1, column), (row + side - 1, column), (row, column + 1), (row, column + side - 1)];
        let rise = 2 * spins[at(row, column)] * around.iter().map(|it| spins[at(it.0, it.1)]).sum::<i32>();
        if rise <= 0 || rng.random::<f64>() < (-BETA * f64::from(rise)).exp() {
            spins[at(row, column)] *= -1;
        }
    }
    spins.chunks(2).filter(|pair| pair[0] == pair[1]).count() as f64 / (spins.len() / 2) as f64
}

/// One chain of Metropolis's steps in a double well.
const LINKS: u32 = 5_000_000;

fn chain(k: &Tracer) {
    let (rng, [x, squares]) = (Stream::for_item(k, "main"), [(); 2].map(|()| k.var(0f64)));
    let energy = |x: Val<f64>| (x * x - 1.0) * (x * x - 1.0);
    k.for_range(0, LINKS, |_| {
        let next = x.get() + 2.0 * rng.uniform::<f64>() - 1.0;
        x.update(|x| rng.uniform::<f64>().lt((energy(x) - energy(next)).exp()).select(next, x));
        squares.update(|sum| sum + x.get() * x.get());
    });
    k.total::<f64>("mean").add(squares.get() / f64::from(LINKS));
}

fn plain_chain() -> f64 {
    let (mut rng, [mut x, mut squares]) = (Xoshiro256PlusPlus::seed_from_u64(1), [0.0; 2]);
    let energy = |x: f64| (x * x - 1.0) * (x * x - 1.0);
    for _ in 0..LINKS {
        let next = x + 2.0 * rng.random::<f64>() - 1.0;
        if rng.random::<f64>() < (energy(x) - energy(next)).exp() {
            x = next;
        }
        squares += x * x;
    }
    squares / f64::from(LINKS)
}

type Model = fn(&Tracer);

/// The updates of spins in a run of the Ising model.
const UPDATES: u64 = 1 << 22;

/// Times a model in one of three ways: `f32`, `f64` or `plain`. The size is its items, or the side of its lattice.
pub(crate) fn measure(model: &str, way: &str, device: &Device, size: u64) -> Result<(f64, f64)> {
    let (bits, sweeps) = (size.ilog2(), UPDATES / (size * size));
    let (single, double, plain): (Model, Model, &dyn Fn() -> f64) = match model {
        "gillespie" => (gillespie::<f32>, gillespie::<f64>, &|| plain_gillespie(size)),
        "heston" => (heston::<f32>, heston::<f64>, &|| plain_heston(size)),
        "ising" => (ising::<f32>, ising::<f64>, &|| plain_sweep(bits, sweeps)),
        "chain" => (chain, chain, &plain_chain),
        _ => return Err(format!("there is no model {model:?}").into()),
    };
    let kernel = Kernel::trace(model, if way == "f32" { single } else { double })?;
    let solve = |()| {
        Ok(match (model, way) {
            (_, "plain") => plain(),
            ("ising", _) => device.install(|| sweep(&kernel, device, bits, sweeps)),
            _ => kernel.job(SEED, 0..size).solve(device)?.total("mean")?.value,
        })
    };
    time(device, || Ok(()), solve)
}
