use astragal_gpu_runtime::{Buffer, Device, LaunchConfig, Module, PinnedBuffer};
use astragal_testing::{assert_compiles, gpus, seeded};
use proptest::prelude::*;

const SOURCE: &str = r#"
extern "C" __global__ void visit(unsigned* out, unsigned nx, unsigned ny, unsigned nz) {
    unsigned x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y,
             z = blockIdx.z * blockDim.z + threadIdx.z, at = (z * ny + y) * nx + x;
    if (x < nx && y < ny && z < nz) atomicAdd(&out[at], at + 1);
}

extern "C" __global__ void linger(unsigned* done, long long cycles) {
    for (long long start = clock64(); clock64() - start < cycles;) {}
    *done = 1;
}"#;

#[test]
fn the_test_kernels_compile() {
    assert_compiles(SOURCE);
}

#[test]
fn configs_cover_the_problem_within_cudas_limits() {
    let extent = prop_oneof![0usize..40, 0usize..3000];
    proptest!(seeded(500), |(size in prop::collection::vec(extent, 1..=3), threads in 1u32..=1024)| {
        let LaunchConfig { grid, block, .. } = LaunchConfig::covering(&size, threads).unwrap();
        prop_assert!(block.iter().product::<u32>() <= threads && block[2] <= 64);
        for axis in 0..3 {
            let (extent, covered) = (*size.get(axis).unwrap_or(&1) as u32, grid[axis] * block[axis]);
            prop_assert!(covered >= extent && covered < extent + block[axis]);
        }
    });
    assert_eq!(LaunchConfig::covering(&[1000], 256).unwrap().block, [256, 1, 1]);
    assert_eq!(LaunchConfig::covering(&[1000, 1000], 256).unwrap().block, [32, 8, 1]);
    assert_eq!(LaunchConfig::covering(&[1000, 4_000_000], 256).unwrap().block, [4, 64, 1]);
    assert!(LaunchConfig::covering(&[1, 1, 1 << 30], 256).is_err());
    assert!(LaunchConfig::covering(&[], 256).is_err());
}

#[test]
fn a_users_kernel_visits_each_point_once() {
    for gpu in gpus() {
        let module = Module::compile(&gpu, SOURCE).unwrap();
        assert!(module.function("absent").unwrap_err().to_string().contains("absent"));
        let visit = module.function("visit").unwrap();
        let launch = |out: &mut Buffer<u32>, size: &[usize]| {
            let extent = |axis| (*size.get(axis).unwrap_or(&1) as u32).into();
            let arguments = [out.into(), extent(0), extent(1), extent(2)];
            // SAFETY: the arguments match, and the kernel checks its position against them.
            unsafe { visit.launch(&gpu.stream(), visit.covering(size, 0).unwrap(), &arguments) }
        };
        for size in [&[0][..], &[1], &[100_003], &[257, 129], &[3, 5000], &[33, 17, 70]] {
            let mut out = Buffer::zeros(&gpu, size).unwrap();
            launch(&mut out, size).unwrap();
            assert!(out.to_vec().unwrap().into_iter().eq(1..=out.len() as u32), "{size:?}");
        }
        assert!(launch(&mut Buffer::zeros(&Device::cpu(), &[1]).unwrap(), &[1]).is_err());
        assert!(visit.resident(256, 0).unwrap().grid[0] as usize >= gpu.info().processors);
    }
}

#[test]
fn a_copy_and_the_host_overlap_with_a_running_kernel() {
    for gpu in gpus() {
        let linger = Module::compile(&gpu, SOURCE).unwrap().function("linger").unwrap();
        let (compute, copy) = (gpu.new_stream().unwrap(), gpu.new_stream().unwrap());
        let [mut done, mut landing] = [(); 2].map(|()| Buffer::<u32>::zeros(&gpu, &[1]).unwrap());
        let mut host = PinnedBuffer::zeros(&gpu, 1).unwrap();
        copy.upload(&mut host, &mut landing).unwrap();
        copy.synchronize().unwrap();

        let config = linger.covering(&[1], 0).unwrap();
        let overlaps = |_| {
            // SAFETY: the arguments match, and one thread writes one element.
            unsafe { linger.launch(&compute, config, &[(&mut done).into(), (1i64 << 30).into()]).unwrap() };
            let kernel_end = compute.record().unwrap();
            copy.upload(&mut host, &mut landing).unwrap();
            let copy_end = copy.record().unwrap();
            copy.wait(&kernel_end).unwrap();
            assert!(copy.record().unwrap().seconds_since(&kernel_end).unwrap() >= 0.0);
            // Order, not speed: the copy was enqueued after the kernel and ends before it.
            kernel_end.seconds_since(&copy_end).unwrap() > 0.0
        };
        // Another test that loads a module or frees pinned memory just then makes the driver wait for the kernel.
        assert!((0..10).any(overlaps));
        assert_eq!(done.get(0).unwrap(), 1);
    }
}
