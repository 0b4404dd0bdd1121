//! Saving and resuming a run that holds a long list of records, in bytes of the list per second. No device takes part.
#![allow(missing_docs, reason = "criterion's macro makes an undocumented function")]

use astragal_gpu_runtime::{Checkpoint, Control, Device, Job, Run, Seed};
use astragal_kernel::Kernel;
use astragal_rng::{Random, Stream};
use criterion::{BatchSize, Criterion, SamplingMode, Throughput, criterion_group, criterion_main};
use std::fs;
use std::path::Path;

/// The records that are saved. With their items, they take 240 MB.
const RECORDS: u64 = 2_000_000;
const FIELDS: usize = 14;

/// Takes a run to its end, and has it on the disk.
fn finish<J: Job<Error = astragal_kernel::Error>>(run: Run<'_, J>, path: &Path) {
    let mut checkpoint = Checkpoint::open(path).unwrap();
    run.with_checkpoint(&mut checkpoint).unwrap().advance(&Device::cpu(), &Control::new()).unwrap();
    checkpoint.close().unwrap();
}

fn records(criterion: &mut Criterion) {
    let kernel = Kernel::trace("listing", |k| {
        let rng = Stream::for_item(k, "fields");
        k.records::<f64>("fields", FIELDS).push(&[(); FIELDS].map(|()| rng.uniform()));
    });
    let (job, folder) = (kernel.unwrap().job(Seed::new(1), 0..RECORDS), tempfile::tempdir().unwrap());
    let [saved, fresh] = ["saved", "fresh"].map(|name| folder.path().join(name));
    let mut run = Run::new(&job);
    run.advance(&Device::cpu(), &Control::new().stop_at(RECORDS - 1)).unwrap();
    let all_but_one = run.to_bytes().unwrap();
    let resume = || Run::from_bytes(&job, &all_but_one).unwrap();
    finish(resume(), &saved);

    let mut group = criterion.benchmark_group("saving");
    group.sampling_mode(SamplingMode::Flat).sample_size(10);
    group.throughput(Throughput::Bytes(RECORDS * 8 * (FIELDS as u64 + 1)));
    group.bench_function("encode", |bencher| bencher.iter(|| run.to_bytes().unwrap()));
    group.bench_function("decode", |bencher| bencher.iter(resume));
    group.bench_function("save to a file", |bencher| {
        let start = || (fs::remove_file(&fresh), resume()).1;
        bencher.iter_batched(start, |run| finish(run, &fresh), BatchSize::PerIteration)
    });
    group.bench_function("resume from a file", |bencher| bencher.iter(|| finish(Run::new(&job), &saved)));
    group.bench_function("write and sync as many bytes", |bencher| {
        let write = |_| fs::write(&fresh, &all_but_one).and_then(|()| fs::File::open(&fresh)?.sync_all());
        bencher.iter_batched(
            || fs::remove_file(&fresh),
            |start| write(start).unwrap(),
            BatchSize::PerIteration,
        )
    });
}

criterion_group!(benches, records);
criterion_main!(benches);
