//! Each distribution against theory: as a fill, in a kernel, and on the host.

use super::fit::{self, assert_fits, continuous_misfit, discrete_misfit, normal_below};
use astragal_gpu_runtime::{Buffer, Device, Element, Job, Seed};
use astragal_kernel::{Error, Float, Kernel, Mode, Native, Tracer, Val};
use astragal_rng::{Choice, Distribution, HostStream, Random, Stream};
use astragal_testing::{assert_compiles, devices, on_every_device};
use std::f64::consts::TAU;

const COUNT: usize = 500_000;
const SEED: Seed = Seed::new(1);

/// The values, which have to be the same on every device.
fn agreed(values: impl Fn(&Device) -> Vec<f64>) -> Vec<f64> {
    let mut all: Vec<_> = devices().iter().map(values).collect();
    assert!(all.iter().all(|values| *values == all[0]), "the devices differ");
    all.swap_remove(0)
}

fn filled<T: Element>(distribution: astragal_rng::Result<Distribution<T>>, width: usize) -> Vec<f64> {
    let distribution = distribution.unwrap();
    agreed(|device| {
        let array = distribution.sample(device, SEED, &[COUNT, width]).unwrap().to_array().unwrap();
        Buffer::<f64>::from_array(&Device::cpu(), &array).unwrap().to_vec().unwrap()
    })
}

fn in_kernel(draw: impl FnOnce(&Tracer, &Stream) -> Val<f64>, table: Option<&Choice>) -> Vec<f64> {
    let kernel =
        Kernel::trace("draws", |k| k.rows::<f64>("out").set(0, draw(k, &Stream::for_item(k, "test"))))
            .unwrap();
    agreed(|device| {
        let mut out = Buffer::<f64>::zeros(device, &[COUNT, 1]).unwrap();
        let job = table
            .iter()
            .fold(kernel.job(SEED, 0..COUNT as u64), |job, choice| job.array("table", choice.table()));
        job.rows("out", &mut out).solve(device).unwrap();
        out.to_vec().unwrap()
    })
}

/// Draws in a kernel, after checking that the host draws the same.
macro_rules! drawn {
    (|$rng:ident| $draw:expr) => {{
        let values = in_kernel(|_, $rng| $draw.cast(), None);
        for (item, &value) in (0..2000).zip(&values) {
            let $rng = HostStream::for_item(SEED, "test", item);
            assert_eq!($draw.cast::<f64>().get(), value, "item {item}");
        }
        values
    }};
}

fn check_continuous<F: Float>() {
    let check = |name: &str, samples: [Vec<f64>; 2], below: &dyn Fn(f64) -> f64| {
        for (how, values) in ["filled", "drawn"].into_iter().zip(samples) {
            assert_fits(&format!("{name}, {how}, {} bits", F::PRECISION), continuous_misfit(&values, below));
        }
    };
    let uniform =
        [filled(Distribution::<F>::uniform(-2.0, 3.0), 1), drawn!(|rng| rng.uniform::<F>() * 5.0 - 2.0)];
    check("uniform", uniform, &|x| (x + 2.0) / 5.0);
    let normal =
        [filled(Distribution::<F>::normal(1.0, 3.0), 1), drawn!(|rng| rng.normal::<F>() * 3.0 + 1.0)];
    check("normal", normal, &|x| normal_below((x - 1.0) / 3.0));
    let log_normal =
        [filled(Distribution::<F>::log_normal(0.5, 2.0), 1), drawn!(|rng| rng.log_normal::<F>(0.5, 2.0))];
    check("log-normal", log_normal, &|x| normal_below((libm::log(x) - 0.5) / 2.0));
    let exponential =
        [filled(Distribution::<F>::exponential(4.0), 1), drawn!(|rng| rng.exponential::<F>() / 4.0)];
    check("exponential", exponential, &|x| -libm::expm1(-4.0 * x));
    for shape in [0.2, 1.0, 2.5, 40.0] {
        let gamma =
            [filled(Distribution::<F>::gamma(shape, 2.0), 1), drawn!(|rng| rng.gamma::<F>(shape) * 2.0)];
        check(&format!("gamma {shape}"), gamma, &|x| fit::gamma_below(shape, x / 2.0));
    }
    // The cube root of a gamma variate of large shape is normal.
    let large = [filled(Distribution::<F>::gamma(1e5, 1.0), 1), drawn!(|rng| rng.gamma::<F>(1e5))];
    check("gamma 1e5", large, &|x| normal_below((libm::cbrt(x / 1e5) - 1.0 + 1.0 / 9e5) * 9e5f64.sqrt()));

    let turns = |x: f64, y: f64| libm::atan2(y, x) / TAU + 0.5;
    let circle = filled(Ok(Distribution::<F>::circle()), 2);
    assert!(circle.chunks(2).all(|point| (libm::hypot(point[0], point[1]) - 1.0).abs() < 2e-7));
    let angles = drawn!(|rng| {
        let (x, y) = rng.unit_circle::<F>();
        y.atan2(x) / TAU + 0.5
    });
    check("circle", [circle.chunks(2).map(|point| turns(point[0], point[1])).collect(), angles], &|x| x);
    // On a sphere, the height along any direction is uniform.
    let sphere = filled(Ok(Distribution::<F>::sphere()), 3);
    let heights = drawn!(|rng| {
        let v = rng.unit_vector::<F>();
        (v.x + 2.0 * v.y - 2.0 * v.z) / 3.0
    });
    check(
        "sphere",
        [sphere.chunks(3).map(|v| (v[0] + 2.0 * v[1] - 2.0 * v[2]) / 3.0).collect(), heights],
        &|x| ((x + 1.0) / 2.0).clamp(0.0, 1.0),
    );
}

#[test]
fn continuous_distributions_fit_in_f32() {
    check_continuous::<f32>();
}

#[test]
fn continuous_distributions_fit_in_f64() {
    check_continuous::<f64>();
}

#[test]
fn the_test_of_fit_sees_an_error_of_one_percent() {
    let normal = filled(Distribution::<f32>::normal(0.0, 1.01), 1);
    assert!(continuous_misfit(&normal, normal_below) > 4.0);
    assert!(
        discrete_misfit(&filled(Distribution::<u32>::poisson(3.03), 1), 50, |k| fit::poisson(3.0, k)) > 4.0
    );
}

#[test]
fn neighbouring_normals_are_independent() {
    let values = filled(Distribution::<f32>::normal(0.0, 1.0), 2);
    for lag in 1..=5 {
        let cell = |x: f64| (normal_below(x) * 8.0) as u8;
        assert_fits(
            "pairs",
            fit::even_misfit(values.chunks_exact(6).map(|six| (cell(six[0]), cell(six[lag]))), 64),
        );
    }
}

fn check_discrete(name: &str, samples: [Vec<f64>; 2], most: usize, probability: impl Fn(f64) -> f64) {
    for (how, values) in ["filled", "drawn"].into_iter().zip(samples) {
        assert_fits(&format!("{name}, {how}"), discrete_misfit(&values, most, &probability));
    }
}

#[test]
fn counts_fit() {
    for mean in [0.02, 3.0, 9.99, 10.0, 47.5, 1e4] {
        let samples = [filled(Distribution::<u32>::poisson(mean), 1), drawn!(|rng| rng.poisson(mean))];
        check_discrete(&format!("poisson {mean}"), samples, 11_000, |k| fit::poisson(mean, k));
    }
    for (n, p) in [(1, 0.3), (19, 0.5), (20, 0.5), (30, 0.9), (1000, 0.011), (1000, 0.7), (100_000, 2e-5)] {
        let samples = [filled(Distribution::<u64>::binomial(n, p), 1), drawn!(|rng| rng.binomial(n, p))];
        check_discrete(&format!("binomial {n}, {p}"), samples, n as usize, |k| fit::binomial(n as f64, p, k));
    }
    for p in [0.3, 0.002, 0.999] {
        let single = drawn!(|rng| rng.bernoulli::<f32>(p));
        check_discrete("bernoulli", [filled(Distribution::bernoulli(p), 1), single], 1, |k| {
            fit::binomial(1.0, p, k)
        });
        assert_fits(
            "bernoulli",
            discrete_misfit(&drawn!(|rng| rng.bernoulli::<f64>(p)), 1, |k| fit::binomial(1.0, p, k)),
        );
    }
}

#[test]
fn the_largest_counts_are_normal() {
    for values in [filled(Distribution::<u64>::poisson(1e15), 1), drawn!(|rng| rng.poisson(1e15))] {
        assert_fits("poisson", continuous_misfit(&values, |k| normal_below((k - 1e15) / 1e15f64.sqrt())));
    }
    let trials = 1e15 as u64;
    for values in
        [filled(Distribution::<i64>::binomial(trials, 0.8), 1), drawn!(|rng| rng.binomial(trials, 0.8))]
    {
        assert_fits("binomial", continuous_misfit(&values, |k| normal_below((k - 8e14) / 1.6e14f64.sqrt())));
    }
}

#[test]
fn integers_have_no_bias() {
    check_discrete(
        "dice",
        [filled(Distribution::<i32>::integers(0..7), 1), drawn!(|rng| rng.below(7))],
        6,
        |_| 1.0 / 7.0,
    );
    let shifted = |values: Vec<f64>| values.into_iter().map(|value| value + 5.0).collect();
    let signed = [filled(Distribution::<i64>::integers(-5..=5), 1), drawn!(|rng| rng.between::<i64>(-5, 5))];
    check_discrete("signed", signed.map(shifted), 10, |_| 1.0 / 11.0);

    // Without rejection, multiples of 3 would be twice as likely as the others.
    const NARROW: u32 = 3 << 30;
    const WIDE: u64 = 3 << 62;
    let residues = |values: Vec<f64>| values.into_iter().map(|value| value % 3.0).collect();
    let narrow = [filled(Distribution::integers(0..NARROW), 1), drawn!(|rng| rng.below(NARROW))];
    check_discrete("32 bits", narrow.map(residues), 2, |_| 1.0 / 3.0);
    let wide = agreed(|device| {
        let values = Distribution::integers(0..WIDE).unwrap().sample(device, SEED, &[COUNT]).unwrap();
        values.to_vec().unwrap().into_iter().map(|value| (value % 3) as f64).collect()
    });
    check_discrete("64 bits", [wide, drawn!(|rng| rng.between::<u64>(0, WIDE - 1) % 3)], 2, |_| 1.0 / 3.0);
    for values in
        [filled(Distribution::<i32>::integers(..), 1), drawn!(|rng| rng.between::<i32>(i32::MIN, i32::MAX))]
    {
        assert_fits("all of i32", continuous_misfit(&values, |x| x / 4294967296.0 + 0.5));
    }
}

#[test]
fn choices_follow_their_weights() {
    let weights: Vec<_> = (0..300).map(|index| f64::from(index % 7 * index) * 1e300).collect();
    let (choice, total) = (Choice::new(&weights).unwrap(), weights.iter().sum::<f64>());
    let drawn = in_kernel(|k, rng| Choice::draw(k.array("table"), rng).cast(), Some(&choice));
    let on_host =
        (0..1000).map(|item| f64::from(choice.draw_on_host(&HostStream::for_item(SEED, "test", item))));
    assert!(on_host.eq(drawn[..1000].iter().copied()));
    check_discrete("choice", [filled(Ok(Distribution::choice(&choice)), 1), drawn], 299, |k| {
        weights[k as usize] / total
    });
}

fn every_draw<M: Mode>(rng: &impl Random<M>, x: Val<f64, M>) -> [Val<f64, M>; 4] {
    [
        rng.gamma::<f64>(x),
        rng.poisson(x).cast(),
        rng.binomial(100u64, x / 30.0).cast(),
        rng.below(x.cast::<u32>() + 1).cast(),
    ]
}

#[test]
fn items_may_have_their_own_parameters_and_a_wrong_one_names_its_item() {
    let kernel = Kernel::trace("mixed", |k| {
        let x = 20.0 - k.item().cast::<f64>() / 50.0;
        k.records::<f64>("draws", 4).push(&every_draw(&Stream::for_item(k, "test"), x));
    })
    .unwrap();
    assert_compiles(kernel.cuda());
    on_every_device(|device| {
        let draws = kernel.job(SEED, 0..1000).solve(device).unwrap().records::<f64>("draws").unwrap();
        for (item, row) in (0..).zip(draws.fields.rows()) {
            let x = Val::<f64, Native>::native(20.0 - item as f64 / 50.0);
            assert_eq!(row.to_vec(), every_draw(&HostStream::for_item(SEED, "test", item), x).map(Val::get));
        }
        let Err(Error::Item { item, problem, location, .. }) = kernel.job(SEED, 0..2000).solve(device) else {
            panic!()
        };
        assert_eq!(
            (item, problem.as_str(), location.file()),
            (1000, "gamma needs a positive, finite shape", file!())
        );
    });
}
