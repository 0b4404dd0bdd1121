//! Every distribution on every sequence of extreme words.

use astragal_gpu_runtime::Seed;
use astragal_kernel::{Float, Native, Val};
use astragal_rng::{Choice, HostStream, Random};
use std::cell::Cell;

const EXTREMES: [u32; 5] = [0, 1, 0x7fff_ffff, 0x8000_0000, u32::MAX];

/// Eight chosen words, and then random ones for whatever has rejected those.
struct Script {
    words: [u32; 4],
    taken: Cell<usize>,
    rest: HostStream,
}

impl Random<Native> for Script {
    fn next_u32(&self) -> Val<u32, Native> {
        let taken = self.taken.replace(self.taken.get() + 1);
        if taken < 8 { Val::native(self.words[taken % 4]) } else { self.rest.next_u32() }
    }
}

/// The least and greatest result. None may be NaN.
fn range(draw: impl Fn(&Script) -> Val<f64, Native>) -> (f64, f64) {
    let script = |number: usize| Script {
        words: [1, 5, 25, 125].map(|place| EXTREMES[number / place % 5]),
        taken: Cell::new(0),
        rest: HostStream::for_item(Seed::default(), "rest", number as u64),
    };
    let values: Vec<_> = (0..625).map(|number| draw(&script(number)).get()).collect();
    assert!(!values.iter().any(|value| value.is_nan()));
    values.into_iter().fold((f64::MAX, f64::MIN), |(least, most), value| (least.min(value), most.max(value)))
}

fn check_floats<F: Float>(reach: f64, tolerance: f64) {
    let (least, most) = range(|rng| rng.normal::<F>().cast());
    assert!((least + reach).abs() < 0.005 && (most - reach).abs() < 0.005, "{least}, {most}");
    let (least, most) = range(|rng| rng.log_normal::<F>(0.0, 1.0).cast());
    assert!(least > 0.0 && most < libm::exp(reach + 0.005));
    for shape in [1e-30, 0.01, 0.999, 1.0, 3.0, 1e30] {
        let (least, most) = range(|rng| rng.gamma::<F>(shape).cast());
        assert!(least >= 0.0 && most < 200.0 + 1.001 * shape, "{shape}: {least}, {most}");
    }
    assert_eq!(range(|rng| rng.bernoulli::<F>(0.0).cast()), (0.0, 0.0));
    assert_eq!(range(|rng| rng.bernoulli::<F>(1.0).cast()), (1.0, 1.0));
    assert_eq!(range(|rng| rng.bernoulli::<F>(1e-9).cast()), (0.0, 1.0));
    let on_circle = range(|rng| {
        let (x, y) = rng.unit_circle::<F>();
        (x.square() + y.square()).cast()
    });
    for (least, most) in [on_circle, range(|rng| rng.unit_vector::<F>().norm().cast())] {
        assert!(least > 1.0 - tolerance && most < 1.0 + tolerance);
    }
}

#[test]
fn floats_stay_in_their_ranges() {
    check_floats::<f32>(6.76, 3e-7);
    check_floats::<f64>(9.49, 1e-15);
}

#[test]
fn counts_stay_in_their_ranges() {
    assert_eq!(range(|rng| rng.poisson(0.0).cast()), (0.0, 0.0));
    for (mean, bound) in [(1e-300, 0.0), (1e-3, 6.0), (9.99, 49.0)] {
        let (least, most) = range(|rng| rng.poisson(mean).cast());
        assert!(least == 0.0 && most <= bound, "{mean}: {most}");
    }
    for (trials, p, expected) in [
        (0u64, 0.5, (0.0, 0.0)),
        (7, 0.0, (0.0, 0.0)),
        (7, 1.0, (7.0, 7.0)),
        (7, 0.5, (0.0, 7.0)),
        (7, 0.9, (0.0, 7.0)),
    ] {
        assert_eq!(range(|rng| rng.binomial(trials, p).cast()), expected);
    }
    assert!(range(|rng| rng.binomial(50u64, 0.5).cast()).1 <= 50.0);
    let (least, most) = range(|rng| rng.poisson(100.0).cast());
    assert!(least >= 0.0 && most < 400.0, "{least}, {most}");
}

#[test]
fn integers_reach_both_ends_and_no_further() {
    for bound in [1, 3, 1 << 31, u32::MAX] {
        assert_eq!(range(|rng| rng.below(bound).cast()), (0.0, f64::from(bound - 1)));
    }
    assert_eq!(
        range(|rng| rng.between::<i32>(i32::MIN, i32::MAX).cast()),
        (i32::MIN.into(), i32::MAX.into())
    );
    assert_eq!(range(|rng| rng.between::<i64>(-3, 9).cast()), (-3.0, 9.0));
    assert_eq!(range(|rng| rng.between::<u64>(0, u64::MAX).cast()), (0.0, u64::MAX as f64));
    let choice = Choice::new(&[0.0, 1.0, 0.0, 2.0, 0.0]).unwrap();
    assert_eq!(range(|rng| Val::native(choice.draw_on_host(rng) % 2).cast()), (1.0, 1.0));
}
