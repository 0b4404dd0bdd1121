//! One seed, one answer.

use super::{THREE_LAYERS, grid, in_air, layer};
use astragal_gpu_runtime::{Control, Device, Precision, Progress, Run, Seed, Status};
use astragal_montecarlo::photon::{Axis, LayeredProblem};
use astragal_testing::{compilers, devices, gpus, same_on_every_device};
use std::sync::atomic::{AtomicBool, Ordering};

const PHOTONS: u64 = 50_000;

/// Clear, scattering and absorbing layers, with every kind of bin.
fn problem() -> LayeredProblem {
    let layers =
        [&[layer(1.5, 0.0, 0.0, 0.0, 0.015)], &THREE_LAYERS[..], &[layer(1.2, 4.0, 0.0, 0.0, 0.1)]].concat();
    in_air(
        &layers,
        grid(50, 40, 0.01).with_angles(5).with_time(Axis { bins: 30, step: 2.0 }).with_bin_errors(true),
    )
}

/// When these change, the solver's revision has to rise, and the changelog has to say so.
#[test]
fn pinned_results_on_every_device() {
    let result = |precision| {
        same_on_every_device(|device| {
            let light = problem().with_precision(precision).solve(device, Seed::new(0), PHOTONS).unwrap();
            format!("Rd {}, {} steps, {}", light.diffuse_reflectance, light.steps, light.digest())
        })
    };
    assert_eq!(
        [Precision::F32, Precision::F64].map(result),
        [
            "Rd 0.2285 ± 0.0014, 3648678 steps, 6834dc968d33960fc3738935b919fb5a",
            "Rd 0.2255 ± 0.0014, 3638999 steps, 6516f30ea9e0ef6705cad172e4ac958b"
        ]
    );
}

#[test]
fn a_grid_too_big_for_shared_memory_has_the_same_bits() {
    let problem = in_air(&THREE_LAYERS, grid(500, 500, 0.001).with_angles(30));
    let digest = |device: &Device, seed| problem.solve(device, Seed::new(seed), 300_000).unwrap().digest();
    assert_ne!(same_on_every_device(|device| digest(device, 1)), digest(&Device::cpu(), 2));
}

#[test]
fn threads_and_batch_sizes_change_nothing() {
    let job = problem().job(Seed::new(5), PHOTONS).unwrap();
    let expected = problem().solve(&Device::cpu(), Seed::new(5), PHOTONS).unwrap().digest();
    for device in [1, 2].map(|threads| Device::cpu().with_threads(threads).unwrap()).into_iter().chain(gpus())
    {
        for batch in [61, 10_000, PHOTONS] {
            let mut run = Run::new(&job);
            run.advance(&device, &Control::new().batch_size(batch)).unwrap();
            assert_eq!(run.into_output().unwrap().digest(), expected, "{device}, batches of {batch}");
        }
    }
}

#[test]
fn a_run_stopped_on_one_device_finishes_on_another() {
    let (job, devices) = (problem().job(Seed::new(5), PHOTONS).unwrap(), devices());
    let expected = problem().solve(&Device::cpu(), Seed::new(5), PHOTONS).unwrap().digest();
    for first in &devices {
        let stop = AtomicBool::new(false);
        let watch = |progress: Progress| stop.store(progress.next_item > 20_000, Ordering::Relaxed);
        let mut run = Run::new(&job);
        let status =
            run.advance(first, &Control::new().batch_size(3001).on_progress(&watch).cancel_on(&stop));
        assert_eq!(status.unwrap(), Status::Cancelled);
        let bytes = run.to_bytes().unwrap();
        assert_eq!(run.into_output().unwrap().photons, 7 * 3001);
        for second in &devices {
            let mut run = Run::from_bytes(&job, &bytes).unwrap();
            run.advance(second, &Control::new()).unwrap();
            assert_eq!(run.into_output().unwrap().digest(), expected, "{first}, then {second}");
        }
        for (problem, seed) in [
            (problem(), 6),
            (problem().with_precision(Precision::F64), 5),
            (in_air(&THREE_LAYERS, problem().grid()), 5),
        ] {
            assert!(Run::from_bytes(&problem.job(Seed::new(seed), PHOTONS).unwrap(), &bytes).is_err());
        }
    }
}

#[test]
fn every_compiler_takes_the_kernels_for_old_and_new_gpus() {
    for precision in [Precision::F32, Precision::F64] {
        let kernel = problem().with_precision(precision).kernel().unwrap();
        for compiler in compilers() {
            for capability in [(7, 5), (9, 0)] {
                assert!(compiler.compile(kernel.cuda(), capability).unwrap().starts_with(b"\x7fELF"));
            }
        }
    }
}
