//! Jobs that run an item more than once: for several cases, or to end at a record.

use crate::{kernel, solve};
use astragal_gpu_runtime::{Control, Device, Job, Run, Seed, Status};
use astragal_kernel::{Error, Kernel, Tracer, Val};

/// Collatz steps with another increment, into every kind of result.
fn orbit(k: &Tracer, increment: Val<u32>) {
    let (lengths, faint) = (k.histogram("lengths", 50), k.weights("faint", 3));
    let (sums, total) = (k.sums::<f64>("sums", 2), k.total::<f32>("total"));
    let ends = k.records::<u32>("ends", 1);
    let (n, steps) = (k.var(k.item().cast::<u32>()), k.var(0u32));
    k.history(|| {
        n.update(|n| (n % 2).eq(0).select(n / 2, 3 * n + increment));
        steps.update(|steps| steps + 1);
        faint.add(n.get() % 3, 1.0 / (n.get() + 1).cast::<f32>().max(1.0));
        total.add(n.get().cast::<f32>());
        k.when(n.get().lt(20) | steps.get().ge(49), || k.finish());
    });
    lengths.count(steps.get());
    sums.add(steps.get() % 2, n.get().cast::<f64>() - 9.5);
    k.when(n.get().eq(16), || ends.push(&[steps.get()]));
}

#[test]
fn each_case_equals_its_lone_job() {
    let lone = kernel(|k| orbit(k, k.param("increment")));
    let together = Kernel::trace_cases("test", |k, case| orbit(k, 2 * case + 1)).unwrap();
    astragal_testing::assert_compiles(together.cuda());
    for (cases, items) in [(1, 0..70), (6, 5..1003), (64, 0..33)] {
        let job = |kernel: &Kernel| kernel.job(Seed::new(3), items.clone()).errors("faint");
        let results = solve(|| job(&together).cases(cases)).unwrap().into_cases();
        assert_eq!(results.len(), cases as usize);
        for (case, result) in (0u32..).zip(results) {
            assert_eq!(result, job(&lone).param("increment", 2 * case + 1).solve(&Device::cpu()).unwrap());
        }
    }
}

#[test]
fn a_failure_names_the_case_and_its_item() {
    let failing =
        Kernel::trace_cases("test", |k, case| k.assert(case.ne(2) | k.item().lt(7), "too far")).unwrap();
    let outcome = solve(|| failing.job(Seed::new(0), 0..100).cases(5));
    assert!(matches!(outcome, Err(Error::Item { item: 7, problem, .. }) if problem == "in case 2, too far"));

    let plain = kernel(|k| orbit(k, Val::new(1)));
    let refusal = |job: astragal_kernel::KernelJob<'_>| job.solve(&Device::cpu()).unwrap_err().to_string();
    assert!(refusal(plain.job(Seed::new(0), 0..9).cases(2)).contains("it has no cases"));
    assert!(refusal(plain.job(Seed::new(0), 0..9).until_records("end", 1)).contains("no list of records"));
    assert!(refusal(failing.job(Seed::new(0), 0..1 << 63).cases(2)).contains("below 2^64"));
}

#[test]
fn a_removed_tally_leaves_the_others_alone() {
    let whole = kernel(|k| {
        let (first, second) = (k.weights("first", 4), k.weights("second", 1));
        first.add(k.item().cast::<u32>() % 4, Val::<f32>::from(0.3));
        second.add(0, Val::<f32>::from(1e-8));
    });
    let [whole, part] = [whole.clone(), whole.without_tally("first").unwrap()]
        .map(|kernel| solve(|| kernel.job(Seed::new(1), 0..5000)).unwrap());
    assert!(part.bins("first").unwrap().is_empty() && part.bins("second").unwrap().sum(0) > 0.0);
    assert_eq!(part.bins("second"), whole.bins("second"));
}

#[test]
fn a_job_ends_with_the_item_of_its_last_record() {
    let multiples = kernel(|k| {
        let (found, items) = (k.records::<u32>("found", 0), k.histogram("items", 1));
        items.count(0);
        k.when(((k.item() + 1) % 1009).eq(0), || found.push(&[]));
    });
    let job = |items, count| multiples.job(Seed::new(0), 0..items).until_records("found", count);
    for (items, count, expected) in [(u64::MAX, 1, 1009), (u64::MAX, 700, 700 * 1009), (5000, 10, 5000)] {
        let tallies = solve(|| job(items, count)).unwrap();
        assert_eq!(tallies, multiples.job(Seed::new(0), 0..expected).solve(&Device::cpu()).unwrap());
    }

    // A stop beyond the last record is the job's end.
    for (stop, status, items) in [(4000, Status::Stopped(4000), 4000), (6000, Status::Finished, 5 * 1009)] {
        let job = job(u64::MAX, 5);
        let mut run = Run::new(&job);
        assert_eq!(run.advance(&Device::cpu(), &Control::new().stop_at(stop)).unwrap(), status);
        assert_eq!(run.into_output().unwrap().items(), items);
    }

    let (short, long) = (job(u64::MAX, 100), job(u64::MAX, 300));
    let mut run = Run::new(&short);
    run.advance(&Device::cpu(), &Control::new()).unwrap();
    let saved = run.to_bytes().unwrap();
    let mut run = Run::from_bytes(&long, &saved).unwrap();
    run.advance(&Device::cpu(), &Control::new().batch_size(999)).unwrap();
    assert_eq!(run.into_output().unwrap().items(), 300 * 1009);
    assert!(Run::from_bytes(&job(u64::MAX, 50), &saved).is_err());
}

#[test]
fn devices_and_ranks_share_a_kernel_and_keep_its_records_in_order() {
    let multiples = kernel(|k| {
        let (found, total) = (k.records::<u32>("found", 1), k.total::<f32>("total"));
        total.add(k.item().cast::<f32>().sqrt());
        k.when((k.item() % 101).eq(0), || found.push(&[k.item().cast()]));
    });
    let job = || multiples.job(Seed::new(0), 5..100_000);
    for job in [job(), job().until_records("found", 700)] {
        astragal_testing::assert_divides(&job, 9000, &[0, 4, 5, 11], |tallies| tallies);
    }
}
