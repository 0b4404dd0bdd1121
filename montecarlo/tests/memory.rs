//! Memory must not grow with the photon count, or from solve to solve. This has a process to itself, since it counts every allocation.

use astragal_gpu_runtime::{Control, Device, Run, Seed};
use astragal_montecarlo::photon::{Axis, Grid, Layer, LayeredProblem};
use std::alloc::{GlobalAlloc, Layout, System};
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};

static LIVE: AtomicUsize = AtomicUsize::new(0);
static PEAK: AtomicUsize = AtomicUsize::new(0);

struct Counting;

// SAFETY: it passes every call on to the system's allocator.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        PEAK.fetch_max(LIVE.fetch_add(layout.size(), Relaxed) + layout.size(), Relaxed);
        // SAFETY: the caller's promises are the same.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        LIVE.fetch_sub(layout.size(), Relaxed);
        // SAFETY: the caller's promises are the same.
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

/// One test, so that nothing else allocates meanwhile.
#[test]
fn memory_is_flat() {
    // The first run then waits for the compiler. In the background, its source would count toward whichever run it falls in.
    // SAFETY: no other thread reads the environment yet.
    unsafe { std::env::set_var("ASTRAGAL_CPU_CODE", "compiled") };
    let slab = Layer {
        refractive_index: 1.0,
        absorption: 10.0,
        scattering: 90.0,
        anisotropy: 0.75,
        thickness: 0.02,
    };
    let axis = Axis { bins: 50, step: 0.001 };
    let problem = LayeredProblem::new(1.0, &[slab], 1.0, Grid::new(axis, axis)).unwrap();
    // The host's peak, and the least that was free on a GPU.
    let measure = |device: &Device, photons: u64| {
        let free = AtomicU64::new(u64::MAX);
        let watch =
            |_| _ = free.fetch_min(if device.is_gpu() { device.free_memory().unwrap() } else { 0 }, Relaxed);
        PEAK.store(LIVE.load(Relaxed), Relaxed);
        let job = problem.job(Seed::new(1), photons).unwrap();
        Run::new(&job)
            .advance(
                device,
                &Control::new().on_progress(&watch).batch_size(if device.is_gpu() { 100_000 } else { 2000 }),
            )
            .unwrap();
        (PEAK.load(Relaxed), free.into_inner())
    };
    astragal_testing::on_every_device(|device| {
        let photons = if device.is_gpu() { 2_000_000 } else { 40_000 };
        let [_, few, many] = [1, 1, 100].map(|factor| measure(device, factor * photons));
        assert!(many.0 <= few.0 + 20_000 && many.1 + (64 << 20) >= few.1, "{few:?}, then {many:?}");

        // The bytes in use on the host, and those free on a GPU.
        let after_solves = |seeds: std::ops::Range<u64>| {
            seeds
                .for_each(|seed| assert_eq!(problem.solve(device, Seed::new(seed), 50).unwrap().photons, 50));
            (LIVE.load(Relaxed), if device.is_gpu() { device.free_memory().unwrap() } else { 0 })
        };
        let (early, late) = (after_solves(0..100), after_solves(100..10_100));
        println!("after 100 solves {early:?}, and after 10,000 more {late:?}");
        assert!(late.0 <= early.0 + 8000 && late.1 + (2 << 20) >= early.1);
    });
}
