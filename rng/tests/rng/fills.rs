//! Element i is the same whatever the shape, the split or the device, and in every release.

use astragal_gpu_runtime::{Buffer, Device, Digest, Element, Seed};
use astragal_kernel::Val;
use astragal_rng::{Choice, Distribution, Key, Result};
use astragal_testing::{assert_compiles, devices, gpus, same_on_every_device, seeded, skip};
use proptest::prelude::*;

/// A distribution with its type hidden.
trait Any {
    fn bytes(&self, device: &Device, first: u64, rows: usize) -> Vec<u8>;
    fn width(&self) -> u64;
    fn cuda(&self) -> &str;
}

impl<T: Element> Any for (Distribution<T>, usize) {
    fn bytes(&self, device: &Device, first: u64, rows: usize) -> Vec<u8> {
        let mut buffer = Buffer::zeros(device, &[rows, self.1]).unwrap();
        self.0.fill(&mut buffer, Seed::new(7), first).unwrap();
        bytemuck::cast_slice(&buffer.to_vec().unwrap()).to_vec()
    }

    fn width(&self) -> u64 {
        self.1 as u64
    }

    fn cuda(&self) -> &str {
        self.0.cuda().unwrap()
    }
}

/// One for each recipe and width.
fn all() -> Result<Vec<(&'static str, Box<dyn Any>)>> {
    let mut all: Vec<(_, Box<dyn Any>)> = Vec::new();
    macro_rules! add {
        ($($type:ty),*: $name:literal, $distribution:expr) => {$({
            let distribution: Distribution<$type> = $distribution;
            all.push(($name, Box::new((distribution, [("circle", 2), ("sphere", 3)].iter().find(|it| it.0 == $name).map_or(1, |it| it.1)))));
        })*};
    }
    add!(f32, f64: "uniform", Distribution::uniform(0.0, 1.0)?);
    add!(f32, f64: "normal", Distribution::normal(0.0, 1.0)?);
    add!(f32, f64: "log-normal", Distribution::log_normal(0.0, 1.0)?);
    add!(f32, f64: "exponential", Distribution::exponential(1.0)?);
    add!(f32, f64: "gamma", Distribution::gamma(1.0, 1.0)?);
    add!(f32, f64: "small gamma", Distribution::gamma(0.5, 1.0)?);
    add!(f32, f64: "circle", Distribution::circle());
    add!(f32, f64: "sphere", Distribution::sphere());
    add!(i32, i64: "few integers", Distribution::integers(-9..1_000_000)?);
    add!(u32, u64: "many integers", Distribution::integers(0..3_000_000_000)?);
    add!(u32, u64: "small poisson", Distribution::poisson(3.0)?);
    add!(u32, u64: "poisson", Distribution::poisson(30.0)?);
    add!(u32: "small binomial", Distribution::binomial(30, 0.9)?);
    add!(u32, u64: "binomial", Distribution::binomial(100, 0.6)?);
    add!(u8: "bernoulli", Distribution::bernoulli(0.3)?);
    add!(u8: "rare bernoulli", Distribution::bernoulli(0.003)?);
    add!(u32: "choice", Distribution::choice(&Choice::new(&[1.0, 0.0, 2.5])?));
    Ok(all)
}

/// These may never change.
#[test]
fn pinned_sequences_on_every_device() {
    let digest = |(name, any): (&str, Box<dyn Any>)| {
        format!(
            "{name} {:08x}",
            same_on_every_device(|device| Digest::of(&any.bytes(device, 0, 100_003))).short() as u32
        )
    };
    let digests: Vec<_> = all().unwrap().into_iter().map(digest).collect();
    assert_eq!(digests.join("\n"), include_str!("pinned_fills.txt").trim());
}

#[test]
fn a_uniform_is_the_documented_word() {
    let uniform = Distribution::<f32>::uniform(0.0, 1.0).unwrap();
    let key = Key::new(Val::native(7), "uniform", Val::ZERO);
    for element in [0, 5, (1 << 32) + 2, (1 << 40) + 3, u64::MAX - 1] {
        let (mut value, word) =
            ([0.0], key.block(Val::native(element / 4), 0, 0)[element as usize % 4].get());
        uniform.fill_slice(&mut value, Seed::new(7), element).unwrap();
        assert_eq!(value[0], (word >> 8) as f32 / 16_777_216.0);
    }
}

#[test]
fn any_split_gives_the_same_elements() {
    let (all, devices) = (all().unwrap(), devices());
    let starts = prop_oneof![0..100u64, (1u64 << 32) - 2000..1 << 32, 0..u64::MAX / 2];
    proptest!(seeded(12), |(first in starts, before in 0..700usize, after in 0..2500usize)| {
        for ((name, any), device) in all.iter().flat_map(|any| devices.iter().map(move |device| (any, device))) {
            let parts = [any.bytes(device, first, before), any.bytes(device, first + before as u64 * any.width(), after)];
            prop_assert!(parts.concat() == any.bytes(&devices[0], first, before + after), "{name} on {device}");
        }
    });
}

/// Only then does a GPU's thread make several groups.
#[test]
fn large_arrays_are_the_same_on_every_device() {
    for gpu in gpus() {
        for (name, any) in all().unwrap() {
            assert!(any.bytes(&gpu, 0, 6_000_001) == any.bytes(&Device::cpu(), 0, 6_000_001), "{name}");
        }
    }
}

#[test]
fn one_array_may_be_longer_than_32_bits_count() {
    let (coins, length) = (Distribution::bernoulli(0.5).unwrap(), (1usize << 32) + 1001);
    for gpu in gpus() {
        if gpu.free_memory().unwrap() < 5 << 30 {
            skip("an array of 4 GiB");
            continue;
        }
        let (array, mut end) = (coins.sample(&gpu, Seed::new(1), &[length]).unwrap(), [0; 3000]);
        coins.fill_slice(&mut end, Seed::new(1), length as u64 - 3000).unwrap();
        assert_eq!(array.read(length - 3000..length).unwrap(), end);
    }
}

#[test]
fn a_narrow_uniform_stays_below_its_upper_end() {
    let values = Distribution::<f32>::uniform(1.0, 1.0000002)
        .unwrap()
        .sample(&Device::cpu(), Seed::new(1), &[1000])
        .unwrap();
    let distinct: std::collections::BTreeSet<_> =
        values.to_vec().unwrap().into_iter().map(f32::to_bits).collect();
    assert!(distinct.into_iter().eq([1.0, 1.0000001].map(f32::to_bits)));
}

#[test]
fn wrong_parameters_and_shapes_are_refused() {
    let cpu = Device::cpu();
    let refusals = [
        (Distribution::<f32>::uniform(1.0, 1.0 + 1e-9).map(drop), "low must be below high"),
        (Distribution::<f64>::uniform(-1e308, 1e308).map(drop), "high - low is inf"),
        (Distribution::<f32>::normal(1e39, 1.0).map(drop), "the mean is 1e39"),
        (Distribution::<f64>::normal(0.0, f64::NAN).map(drop), "cannot be NaN"),
        (Distribution::<f64>::log_normal(0.0, -1.0).map(drop), "sigma cannot be -1"),
        (Distribution::<f64>::exponential(0.0).map(drop), "the rate is 0e0"),
        (Distribution::<f32>::gamma(1e-60, 1.0).map(drop), "must be positive"),
        (Distribution::<u32>::integers(3..3).map(drop), "3..3 is empty"),
        (Distribution::<u32>::poisson(2e9).map(drop), "from 0 to 1e9"),
        (Distribution::<i32>::binomial(1 << 31, 0.5).map(drop), "at most 2147483647 trials"),
        (Distribution::bernoulli(1.5).map(drop), "from 0 to 1, not 1.5"),
        (Choice::new(&[1.0, -2.0]).map(drop), "weight 1 is -2"),
        (Choice::new(&[0.0]).map(drop), "all weights are 0"),
        (Distribution::<f32>::sphere().sample(&cpu, Seed::new(1), &[3, 2]).map(drop), "a last axis of 3"),
        (Distribution::<f32>::circle().fill_slice(&mut [0.0; 2], Seed::new(1), u64::MAX), "past 2^64"),
    ];
    for (outcome, problem) in refusals {
        assert!(
            outcome.as_ref().is_err_and(|error| error.to_string().contains(problem)),
            "{outcome:?}: {problem}"
        );
    }
}

#[test]
fn the_kernels_compile() {
    // They share one wrapper, so a recipe of each form will do.
    let forms = ["normal", "sphere", "binomial", "small poisson", "bernoulli", "choice"];
    let all = all().unwrap();
    forms.iter().for_each(|form| assert_compiles(all.iter().find(|any| any.0 == *form).unwrap().1.cuda()));
}
