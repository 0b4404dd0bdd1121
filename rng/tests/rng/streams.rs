//! The generators against published answers and another implementation, and the distributions against theory.

use astragal_gpu_runtime::{Buffer, Device, Job, Seed};
use astragal_kernel::{Error, Float, Function, Kernel, Native, Val};
use astragal_rng::{HostStream, Key, Random, Stream, philox4x32};
use astragal_testing::{
    assert_agrees, assert_compiles, devices, on_every_device, same_on_every_device, seeded,
};
use proptest::prelude::*;
use rand::{Rng, SeedableRng};
use rand_xoshiro::Xoshiro128PlusPlus;

fn philox(counter: [u32; 4], key: [u32; 2]) -> [u32; 4] {
    philox4x32(counter.map(Val::native), key.map(Val::native)).map(Val::get)
}

#[test]
fn philox_gives_the_published_answers() {
    let inputs = [
        ([0; 4], [0; 2]),
        ([!0; 4], [!0; 2]),
        ([0x243f6a88, 0x85a308d3, 0x13198a2e, 0x03707344], [0xa4093822, 0x299f31d0]),
    ];
    let answers = [
        [0x6627e8d5, 0xe169c58d, 0xbc57ac4c, 0x9b00dbd8],
        [0x408f276d, 0x41c83b0e, 0xa20bc7c6, 0x6d5451fd],
        [0xd16cfe09, 0x94fdcceb, 0x5001e420, 0x24126ea1],
    ];
    assert_eq!(inputs.map(|(counter, key)| philox(counter, key)), answers);
    let function = Function::trace("philox", |_, (counter, key)| philox4x32(counter, key)).unwrap();
    assert_compiles(function.cuda());
    on_every_device(|device| assert_eq!(function.map(device, &inputs).unwrap(), answers));
}

#[test]
fn streams_are_xoshiro_at_the_documented_address() {
    const DRAWS: usize = 20;
    let kernel = Kernel::trace("draws", |k| {
        let (words, rng) = (k.records::<u32>("words", DRAWS), Stream::for_item(k, "a"));
        words.push(&[(); DRAWS].map(|()| rng.next_u32()));
    })
    .unwrap();
    let devices = devices();
    let halves = |value: u64| [value as u32, (value >> 32) as u32];
    proptest!(seeded(20), |(seed: u64, round: u64, item in 0..u64::MAX)| {
        // The FNV-1a hash of "a", from the test vectors of its authors.
        let ([a, b], [c, d], [low, high]) = (halves(0xaf63dc4c8601ec8c), halves(round), halves(item));
        let [key @ .., _, _] = philox([a, b, c, d], halves(seed));
        let state = philox([low, high, 0, u32::MAX], key).map(u32::to_le_bytes);
        let mut oracle = Xoshiro128PlusPlus::from_seed(state.as_flattened().try_into().unwrap());
        let expected = [(); DRAWS].map(|()| oracle.next_u32());

        let host_key = Key::new(Val::native(seed), "a", round.into());
        let host = HostStream::new(host_key, item, 0);
        prop_assert_eq!([(); DRAWS].map(|()| host.next_u32().get()), expected);
        prop_assert_eq!(host_key.block(item.into(), 5, 6).map(Val::get), philox([low, high, 5, 6], key));
        for device in &devices {
            let tallies = kernel.job(Seed::new(seed), item..item + 1).round(round).solve(device).unwrap();
            prop_assert_eq!(tallies.records::<u32>("words").unwrap().fields.row(0).to_vec(), expected);
        }
    });
}

#[test]
fn sub_items_have_their_own_streams_in_any_order() {
    let kernel = Kernel::trace("parts", |k| {
        let (out, key) = (k.rows::<u32>("out"), Key::open(k, "genes"));
        k.for_range(0, out.width(), |i| {
            let part = out.width() - 1 - i;
            out.set(part, Stream::for_sub_item(k, key, part).next_u32());
        });
    })
    .unwrap();
    let key = Key::new(Val::native(3), "genes", 0.into());
    let expected: Vec<_> =
        (0..15).map(|i| HostStream::new(key, i / 5, i as u32 % 5).next_u32().get()).collect();
    on_every_device(|device| {
        let mut out = Buffer::<u32>::zeros(device, &[3, 5]).unwrap();
        kernel.job(Seed::new(3), 0..3).rows("out", &mut out).solve(device).unwrap();
        assert_eq!(out.to_vec().unwrap(), expected);
    });
}

#[test]
fn repeating_a_stream_is_a_tracing_error_with_the_line() {
    let first = line!() + 2;
    let twice = Kernel::trace("twice", |k| {
        Stream::for_item(k, "walk");
        Stream::for_item(k, "walk");
    });
    let Err(Error::Trace { location, problem, .. }) = twice else { panic!("{twice:?}") };
    assert_eq!((location.file(), location.line()), (file!(), first + 1));
    assert!(problem.contains("\"walk\"") && problem.contains(&format!("{}:{first}", file!())), "{problem}");

    let looped = Kernel::trace("looped", |k| k.for_range(0u32, 3, |_| _ = Stream::for_item(k, "walk")));
    assert!(looped.unwrap_err().to_string().contains("open it before the loop"));
}

struct Always(u32);

impl Random<Native> for Always {
    fn next_u32(&self) -> Val<u32, Native> {
        Val::native(self.0)
    }
}

#[test]
fn extreme_words_stay_inside_the_stated_ranges() {
    fn ranges<F: Float>() -> [[f64; 2]; 4] {
        let draws =
            [Always::uniform::<F>, Always::uniform_open, Always::uniform_positive, Always::exponential];
        draws.map(|draw| [0, u32::MAX].map(|word| draw(&Always(word)).cast::<f64>().get()))
    }
    for (ranges, precision, bits) in [(ranges::<f32>(), 24, 32), (ranges::<f64>(), 53, 64)] {
        let (unit, least) = (1.0 / (1u64 << precision) as f64, 0.5 / (1u128 << bits) as f64);
        assert_eq!(ranges[..3], [[0.0, 1.0 - unit], [unit, 1.0 - unit], [least, 1.0]]);
        assert!((ranges[3][0] - f64::from(bits + 1) * std::f64::consts::LN_2).abs() < 1e-5);
        assert_eq!(ranges[3][1].to_bits(), 0);
    }
}

fn check_moments<F: Float>() {
    let truths = [0.5, 1.0 / 3.0, 0.5, 1.0, 2.0, 0.0, 0.0, 3.0 / 8.0, 0.0, 0.2, 0.2, 1.0 / 15.0];
    let kernel = Kernel::trace("moments", |k| {
        let rng = Stream::for_item(k, "moments");
        let (e, (x, y), v) = (rng.exponential::<F>(), rng.unit_circle::<F>(), rng.unit_vector::<F>());
        k.assert((v.norm() - 1.0).abs().lt(3e-7), "a unit vector has length 1");
        let uniforms = [rng.uniform(), rng.uniform_open::<F>().square(), rng.uniform_positive()];
        let circle = [x + y, x * y, x.square().square()];
        let sphere = [v.x + v.y + v.z, v.x.square().square(), v.z.square().square(), (v.y * v.z).square()];
        for (i, value) in [&uniforms[..], &[e, e * e], &circle, &sphere].concat().into_iter().enumerate() {
            k.total::<F>(&i.to_string()).add(value);
        }
    })
    .unwrap();
    assert_compiles(kernel.cuda());
    let solve = |device: &Device| kernel.job(Seed::new(1), 0..1_000_000).solve(device).unwrap();
    let tallies = same_on_every_device(solve);
    for (i, truth) in truths.into_iter().enumerate() {
        assert_agrees(&format!("moment {i}"), tallies.total(&i.to_string()).unwrap(), truth, 0.0);
    }
}

#[test]
fn distributions_have_their_moments() {
    check_moments::<f32>();
    check_moments::<f64>();
}
