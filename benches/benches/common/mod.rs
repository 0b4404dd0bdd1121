//! Where and how the solvers are timed.

use astragal_gpu_runtime::Device;
use criterion::measurement::WallTime;
use criterion::{BenchmarkGroup, Criterion, SamplingMode};
use std::time::Duration;

pub(crate) type Group<'a> = BenchmarkGroup<'a, WallTime>;

/// One core, and every GPU. Unless `ASTRAGAL_CPU_CODE` says otherwise, the core waits for its kernels to be compiled.
pub(crate) fn devices() -> impl Iterator<Item = Device> {
    if std::env::var_os("ASTRAGAL_CPU_CODE").is_none() {
        // SAFETY: the first call comes before any other thread has started.
        unsafe { std::env::set_var("ASTRAGAL_CPU_CODE", "compiled") };
    }
    [Device::cpu().with_threads(1).unwrap()].into_iter().chain(astragal_testing::gpus())
}

/// Ten samples of each case, since most take long.
pub(crate) fn group<'a>(criterion: &'a mut Criterion, solvers: &str, device: &Device) -> Group<'a> {
    let mut group = criterion.benchmark_group(match device.is_gpu() {
        true => format!("{solvers}/{device}"),
        false => format!("{solvers}/cpu x {}", device.threads()),
    });
    group.sampling_mode(SamplingMode::Flat).sample_size(10).nresamples(1001);
    group.warm_up_time(Duration::from_millis(100)).measurement_time(Duration::from_millis(400));
    group
}
