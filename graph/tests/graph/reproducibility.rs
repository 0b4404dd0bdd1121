//! One seed, one answer.

use crate::{assert_refused, networks, power_law};
use astragal_gpu_runtime::{Control, Device, Job, Run, Seed, Status};
use astragal_graph::influence::{Effort, InfluenceProblem};
use astragal_testing::{assert_agrees, assert_divides, devices, same_on_every_device};
use std::sync::atomic::{AtomicBool, Ordering};

/// A change here is a new revision of the solver, and belongs in the changelog.
#[test]
fn results_are_pinned() {
    let mut lines = Vec::new();
    for network in networks(&power_law(5000, 60_000)) {
        let problem = InfluenceProblem::new(&network, 10).unwrap();
        let result = same_on_every_device(|device| {
            problem.solve(device, Seed::new(1), Effort::Epsilon(0.05)).unwrap()
        });
        let cascades = same_on_every_device(|device| {
            network.simulate(device, Seed::new(1), &result.seeds, 1000).unwrap()
        });
        assert_agrees(
            "forward against reverse",
            cascades.spread,
            result.spread.value,
            4.0 * result.spread.error,
        );
        let (forward, digests) =
            (cascades.spread.value, [result.digest(), cascades.digest()].map(|digest| digest.short()));
        lines.push(format!(
            "{} sets, {:.1} and {forward:.1}, {digests:016x?}",
            result.sets, result.spread.value
        ));
    }
    let pinned: [&str; 4] = [
        "57344 sets, 1744.4 and 1760.5, [99d188f4eb4c7b28, a2757ccd2c464ceb]",
        "65536 sets, 1582.9 and 1577.1, [5cb0e67350f35fc4, d6524932988fc398]",
        "20480 sets, 4710.2 and 4714.3, [72fd5fc14bd3a2b5, 438ffe5c161b6bcb]",
        "32768 sets, 3181.6 and 3174.8, [0fe27e6a965548c8, 4ed53dbcb38a2aaa]",
    ];
    assert_eq!(lines, pinned);
}

/// Stops after every batch, and goes on from saved bytes on the next device.
fn across_devices<J: Job<Error = astragal_graph::Error>>(job: &J, batch: u64) -> J::Output {
    let mut devices = devices();
    devices.extend([1, 3].map(|threads| Device::cpu().with_threads(threads).unwrap()));
    let (mut run, mut moves) = (Run::new(job), 0);
    loop {
        let stop = AtomicBool::new(false);
        let raise = |_| stop.store(true, Ordering::Relaxed);
        let control = Control::new().batch_size(batch).on_progress(&raise).cancel_on(&stop);
        if run.advance(&devices[moves % devices.len()], &control).unwrap() == Status::Finished {
            assert!(moves > 2);
            return run.into_output().unwrap();
        }
        (run, moves) = (Run::from_bytes(job, &run.to_bytes().unwrap()).unwrap(), moves + 1);
    }
}

#[test]
fn stopped_runs_finish_with_the_same_bits() {
    let (cpu, seed) = (Device::cpu(), Seed::new(2));
    for network in networks(&power_law(1000, 8000)) {
        let problem = InfluenceProblem::new(&network, 5).unwrap();
        for effort in [Effort::Epsilon(0.1), Effort::Sets(9000)] {
            assert_eq!(
                across_devices(&problem.job(seed, effort).unwrap(), 4001),
                problem.solve(&cpu, seed, effort).unwrap()
            );
        }
        let job = network.sample_job(seed, 1000).unwrap();
        assert_eq!(across_devices(&job, 301), job.solve(&cpu).unwrap());
        let job = network.simulate_job(seed, &[0, 5], 1000).unwrap();
        assert_eq!(across_devices(&job, 301), job.solve(&cpu).unwrap());
    }
}

#[test]
fn a_cancelled_search_gives_the_seeds_so_far() {
    let (cpu, seed, stop) = (Device::cpu(), Seed::new(2), AtomicBool::new(false));
    let problem = InfluenceProblem::new(&networks(&power_law(1000, 8000))[0], 5).unwrap();
    let job = problem.job(seed, Effort::Sets(1_000_000)).unwrap();
    assert!(Run::new(&job).into_output().unwrap().seeds.is_empty());

    let (mut run, raise) = (Run::new(&job), |_| stop.store(true, Ordering::Relaxed));
    run.advance(&cpu, &Control::new().batch_size(3000).on_progress(&raise).cancel_on(&stop)).unwrap();
    let result = run.into_output().unwrap();
    assert_eq!(result.seeds, problem.solve(&cpu, seed, Effort::Sets(3000)).unwrap().seeds);
    assert!(result.sets == 3000 && result.spread.value.is_nan() && result.lower_bound == 5.0);
}

#[test]
fn saved_state_belongs_to_its_network() {
    let networks = networks(&power_law(100, 500));
    let job =
        |network: &astragal_graph::influence::Network| network.simulate_job(Seed::new(1), &[0], 10).unwrap();
    let bytes = Run::new(&job(&networks[0])).to_bytes().unwrap();
    for other in networks[1..].iter().chain([&networks[0].clone().with_round_limit(2)]) {
        assert_refused(Run::from_bytes(&job(other), &bytes), "another problem");
    }
}

/// With 700 seeds the shortlist runs out several times.
#[test]
fn devices_and_ranks_share_the_sets_and_their_cover() {
    let networks = networks(&power_law(3000, 20_000));
    for (network, (k, effort)) in
        networks.into_iter().zip([(8, Effort::Epsilon(0.1)), (700, Effort::Sets(3000)), (1, Effort::Sets(2))])
    {
        let problem = InfluenceProblem::new(&network, k).unwrap().with_fixed(&[5, 2]).unwrap();
        let failing: &[usize] = if k == 1 { &[1] } else { &[1, 6, 7, 40, 41, 42, 70] };
        assert_divides(&problem.job(Seed::new(1), effort).unwrap(), 500, failing, |result| result.digest());
    }
}
