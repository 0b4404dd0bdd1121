//! The language, through its public API, on every back end present.

mod cases;
mod compiled;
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
use astragal_kernel::{CpuCode, Kernel, KernelJob, Simd, Tallies, Tracer};

/// A device, and how it runs a kernel if it is the CPU.
#[derive(Debug)]
struct BackEnd {
    device: Device,
    simd: Simd,
    code: CpuCode,
}

impl BackEnd {
    fn solve(&self, job: KernelJob<'_>) -> astragal_kernel::Result<Tallies> {
        job.simd(self.simd).cpu_code(self.code).solve(&self.device)
    }
}

/// Each instruction set of the CPU with each kind of code, then each GPU.
fn back_ends() -> Vec<BackEnd> {
    let codes = [CpuCode::Interpreted, CpuCode::Vector, CpuCode::Scalar, CpuCode::Compiled];
    let cpus = Simd::available()
        .into_iter()
        .flat_map(|simd| codes.map(|code| BackEnd { device: Device::cpu(), simd, code }));
    let gpus = astragal_testing::gpus().into_iter().map(|device| BackEnd {
        device,
        simd: Simd::best(),
        code: CpuCode::Auto,
    });
    cpus.chain(gpus).collect()
}

/// Traces a kernel, and checks that its CUDA compiles.
#[track_caller]
fn kernel(body: impl FnOnce(&Tracer)) -> Kernel {
    let kernel = Kernel::trace("test", body).unwrap();
    astragal_testing::assert_compiles(kernel.cuda());
    kernel
}

/// Solves a job on each kind of back end, and asserts that all give the same tallies or the same error.
fn solve<'a>(job: impl Fn() -> KernelJob<'a>) -> astragal_kernel::Result<Tallies> {
    // Compiling takes long, so the other instruction sets are left to the random programs and the math functions.
    let back_ends =
        back_ends().into_iter().filter(|it| it.code == CpuCode::Interpreted || it.simd == Simd::best());
    let outcomes = Vec::from_iter(back_ends.map(|back_end| (back_end.solve(job()), back_end)));
    for (outcome, back_end) in &outcomes {
        let digest = |outcome: &astragal_kernel::Result<Tallies>| {
            outcome.as_ref().map(Tallies::digest).map_err(Clone::clone)
        };
        assert_eq!(digest(outcome), digest(&outcomes[0].0), "{back_end:?} differs from the first back end");
    }
    outcomes[0].0.clone()
}

#[test]
fn public_types_cross_threads() {
    fn check<T: Send + Sync>() {}
    check::<(Kernel, KernelJob<'_>, Tallies, astragal_kernel::Error)>();
}
