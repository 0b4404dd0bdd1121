//! An associative memory of 100,000 items in 512 dimensions, and the time to read its index vectors once.
#![allow(missing_docs, reason = "criterion's macro makes an undocumented function")]

mod common;

use astragal_gpu_runtime::{Buffer, Device, Module, Seed};
use astragal_learn::spiking::{AssociativeMemory, MemoryOptions};
use common::Group;
use criterion::{Criterion, Throughput, criterion_group, criterion_main};
use ndarray::{Array2, s};
use std::time::Instant;

const ITEMS: usize = 100_000;
const DIMENSIONS: usize = 512;

const READ: &str = r#"
    extern "C" __global__ void read_all(const uint4* __restrict__ quads, unsigned count, unsigned* sink) {
        unsigned all = 0;
    #pragma unroll 4
        for (unsigned i = blockIdx.x * blockDim.x + threadIdx.x; i < count; i += gridDim.x * blockDim.x) {
            const uint4 quad = quads[i];
            all |= quad.x | quad.y | quad.z | quad.w;
        }
        if (all == 1) atomicOr(sink, all);
    }"#;

/// Launches follow each other without a wait, so that only the reading counts.
fn read_only(group: &mut Group<'_>, gpu: &Device, index: &Array2<f32>) {
    let read = Module::compile(gpu, READ).unwrap().function("read_all").unwrap();
    let (entries, mut sink) =
        (Buffer::<f32>::from_array(gpu, index).unwrap(), Buffer::<u32>::zeros(gpu, &[1]).unwrap());
    let (config, stream) = (read.resident(256, 0).unwrap(), gpu.stream());
    let arguments = [(&entries).into(), (index.len() as u32 / 4).into(), (&mut sink).into()];
    group.bench_function("read the index", |bencher| {
        bencher.iter_custom(|passes| {
            let started = Instant::now();
            // SAFETY: the arguments match, and the kernel reads only the quads that there are.
            (0..passes).for_each(|_| unsafe { read.launch(&stream, config, &arguments).unwrap() });
            stream.synchronize().unwrap();
            started.elapsed()
        })
    });
}

fn memory(criterion: &mut Criterion) {
    astragal_testing::assert_compiles(READ);

    // Unit vectors with random signs. A cue has a fifth of them turned over, which makes its cosine 0.6.
    let size = (DIMENSIONS as f32).sqrt().recip();
    let sign = |(item, column)| Seed::new(item as u64).child(column as u64).value() & 1;
    let index = Array2::from_shape_fn((ITEMS, DIMENSIONS), |place| [size, -size][sign(place) as usize]);
    let turn = |column| if column % 5 == 0 { -1.0 } else { 1.0 };
    let cues = Array2::from_shape_fn((8192, DIMENSIONS), |(cue, column)| {
        index[[cue * 7919 % ITEMS, column]] * turn(column)
    });
    let memory = AssociativeMemory::new(&index, &index, &MemoryOptions::default(), Seed::new(1)).unwrap();

    for device in common::devices() {
        let mut group = common::group(criterion, "spiking", &device);
        group.throughput(Throughput::Bytes(4 * index.len() as u64));
        if device.is_gpu() {
            read_only(&mut group, &device, &index);
        }

        // Each cue stays for 50 steps, so that its item spikes, and one entry changes in every step.
        let (mut simulation, mut input) = (memory.start(&device, &[]).unwrap(), vec![0.0; DIMENSIONS]);
        group.bench_function("step with a new input", |bencher| {
            bencher.iter(|| {
                let step = simulation.steps() as usize;
                input.copy_from_slice(cues.row(step / 50 % cues.nrows()).as_slice().unwrap());
                input[step % DIMENSIONS] = 0.0;
                simulation.step(&input).unwrap()[0]
            })
        });
        group.throughput(Throughput::Elements(1));
        group.bench_function("step with a held input", |bencher| {
            bencher.iter(|| simulation.step(&input).unwrap()[0])
        });

        let count = if device.is_gpu() { cues.nrows() } else { 64 };
        let recall = |count: usize| memory.recall(&device, cues.slice(s![..count, ..]), 100).unwrap();
        assert_eq!(recall(2).nearest, [Some(0), Some(7919)]);
        group.throughput(Throughput::Elements(count as u64));
        group.bench_function("recall, 100 steps a cue", |bencher| bencher.iter(|| recall(count)));
    }
}

criterion_group!(benches, memory);
criterion_main!(benches);
