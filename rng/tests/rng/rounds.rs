//! Draws that must not repeat: over the jobs of one model, and over the passes of a loop.

use astragal_gpu_runtime::{Buffer, Device, Job, Seed, Sequence};
use astragal_kernel::{Error, Kernel, Tracer, Val};
use astragal_rng::{Key, Random, Stream, Words};

const WALKERS: usize = 20_000;

/// One step of a walk whose positions are read by `before`.
fn step(before: fn(&Tracer) -> Val<f32>) -> Kernel {
    let stride = |k: &Tracer| Stream::for_item(k, "stride").bernoulli::<f32>(0.5).select(1.0, -1.0);
    Kernel::trace("step", |k| k.rows::<f32>("positions").set(0, before(k) + stride(k))).unwrap()
}

fn positions() -> Buffer<f32> {
    Buffer::zeros(&Device::cpu(), &[WALKERS, 1]).unwrap()
}

#[test]
fn a_walk_over_many_jobs_spreads_as_the_root_of_its_rounds() {
    let (kernel, mut positions) = (step(|k| k.rows("positions").get(0)), positions());
    for round in 0..100 {
        let job = kernel.job(Seed::new(1), 0..WALKERS as u64).round(round);
        job.rows("positions", &mut positions).solve(&Device::cpu()).unwrap();
    }
    let squares = positions.to_vec().unwrap().into_iter().map(|x| f64::from(x * x));
    let error = (2.0 * 100.0 * 99.0 / WALKERS as f64).sqrt();
    assert!((squares.sum::<f64>() / WALKERS as f64 - 100.0).abs() < 4.0 * error);
}

#[test]
fn a_step_without_a_round_is_refused() {
    let (cpu, items, old, mut new) = (Device::cpu(), 0..WALKERS as u64, positions(), positions());
    let in_place = step(|k| k.rows("positions").get(0));
    let from_array = step(|k| k.array::<f32, 2>("old").get((k.item().cast::<u32>(), 0)));
    let mut errors = Vec::new();
    errors
        .push(in_place.job(Seed::new(1), items.clone()).rows("positions", &mut new).solve(&cpu).unwrap_err());
    let job = from_array.job(Seed::new(1), items).array("old", &old);
    errors.push(job.rows("positions", &mut new).solve(&cpu).unwrap_err());
    assert!(errors.iter().all(|error| error.to_string().contains(".round(step)")), "{errors:?}");
}

#[test]
fn rows_that_come_from_draws_and_a_small_table_need_no_round() {
    let (cpu, mut new) = (Device::cpu(), positions());
    let job = step(|k| k.array::<f32, 1>("start").get(0)).job(Seed::new(1), 0..WALKERS as u64);
    job.array("start", Buffer::from_slice(&cpu, &[5f32]).unwrap())
        .rows("positions", &mut new)
        .solve(&cpu)
        .unwrap();
    assert!(new.to_vec().unwrap().iter().all(|x| [4.0, 6.0].contains(x)));
}

#[test]
fn a_sequence_does_not_repeat_the_draws_of_one_round() {
    let (kernel, mut positions) = (step(|k| k.rows("positions").get(0)), positions());
    let job = kernel.job(Seed::new(1), 0..WALKERS as u64).round(3).rows("positions", &mut positions);
    let error = job.record(&mut Sequence::new(&Device::cpu())).unwrap_err();
    assert!(error.to_string().contains("Stream::load"), "{error}");
}

#[test]
fn words_from_before_a_loop_cannot_be_drawn_in_it() {
    let trace = |body: fn(&Tracer, &Words<_, 4>)| {
        Kernel::trace("words", |k| body(k, &Words::of(Key::open(k, "words"), k.item(), 0)))
    };
    let looped = trace(|k, words| k.for_range(0u32, 3, |_| _ = words.uniform::<f32>()));
    assert!(
        matches!(&looped, Err(Error::Trace { problem, .. }) if problem.contains("each pass")),
        "{looped:?}"
    );
    assert!(trace(|k, words| k.when(k.item().eq(0), || _ = words.uniform::<f32>())).is_ok());
}
