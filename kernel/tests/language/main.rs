//! The language, through its public API, on every back end present.

mod cases;
mod debugging;
mod failures;
mod formulas;
mod functions;
mod histories;
mod math;
mod random;
mod strands;
mod tallies;
mod tracing;

use astragal_gpu_runtime::{Device, Job};
use astragal_kernel::{Kernel, KernelJob, Simd, Tallies, Tracer};

/// Each instruction set of the CPU, then each GPU.
fn back_ends() -> Vec<(Device, Simd)> {
    let cpus = Simd::available().into_iter().map(|simd| (Device::cpu(), simd));
    cpus.chain(astragal_testing::gpus().into_iter().map(|gpu| (gpu, Simd::best()))).collect()
}

/// Traces a kernel, and checks that its CUDA compiles.
#[track_caller]
fn kernel(body: impl FnOnce(&Tracer)) -> Kernel {
    let kernel = Kernel::trace("test", body).unwrap();
    astragal_testing::assert_compiles(kernel.cuda());
    kernel
}

/// Solves a job on every back end, and asserts that all give the same tallies or the same error.
fn solve<'a>(job: impl Fn() -> KernelJob<'a>) -> astragal_kernel::Result<Tallies> {
    let outcomes: Vec<_> = back_ends()
        .into_iter()
        .map(|(device, simd)| (job().simd(simd).solve(&device), device, simd))
        .collect();
    for (outcome, device, simd) in &outcomes {
        let digest = |outcome: &astragal_kernel::Result<Tallies>| {
            outcome.as_ref().map(Tallies::digest).map_err(Clone::clone)
        };
        assert_eq!(
            digest(outcome),
            digest(&outcomes[0].0),
            "{device} with {simd} differs from the first back end"
        );
    }
    outcomes[0].0.clone()
}

#[test]
fn public_types_cross_threads() {
    fn check<T: Send + Sync>() {}
    check::<(Kernel, KernelJob<'_>, Tallies, astragal_kernel::Error)>();
}
