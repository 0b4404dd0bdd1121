//! The runtime, through its public API, on every device present.

mod buffers;
mod compiling;
mod launching;
mod long_runs;
mod runner;

use astragal_gpu_runtime::*;

#[test]
fn public_types_cross_threads() {
    fn check<T: Send + Sync>() {}
    check::<(
        Device,
        Stream,
        Event,
        Buffer<f32>,
        PinnedBuffer<u8>,
        Module,
        Function,
        Compiler,
        Error,
        Control<'_>,
    )>();
}

#[test]
fn devices_describe_themselves() {
    for device in astragal_testing::devices() {
        let info = device.info();
        assert!(!info.name.is_empty() && info.memory > 1 << 28 && info.processors > 0, "{info:?}");
        assert_eq!(info.compute_capability.is_some(), device.is_gpu());
        assert!((1..=info.memory).contains(&device.free_memory().unwrap()));
    }
}

#[test]
fn a_gpu_that_is_not_there_is_an_error() {
    assert!(matches!(Device::cuda(4096), Err(Error::NoGpu(_))));
    let (device, reason) = Device::auto();
    assert_eq!(device.is_gpu(), reason.is_none());
}

#[test]
fn cpu_work_runs_in_the_given_pool_or_the_callers() {
    let device = Device::cpu().with_threads(3).unwrap();
    assert_eq!((device.threads(), device.install(rayon::current_num_threads)), (3, 3));
    assert_eq!(device.install(|| Device::cpu().threads()), 3);
    assert!(Device::cpu().with_threads(0).is_err());
}

#[test]
fn child_seeds_are_split_mix_outputs() {
    // SplitMix64 from state 0 starts with e220a8397b1dcdaf; these continue from that state.
    let children = [0, 1].map(|index| Seed::new(0).child(index).value());
    assert_eq!(children, [0xa706dd2f4d197e6f, 0xb382a305f4414f5e]);
}

#[test]
fn digests_are_xxh3_and_ignore_nan_payloads() {
    assert_eq!(Digest::of(b"").to_string(), "99aa06d3014798d86001c324468d497f");
    let of = |value| Hasher::new().float(value).finish();
    assert_eq!(of(f64::NAN), of(-f64::NAN));
    assert_ne!(of(0.0), of(-0.0));
}
