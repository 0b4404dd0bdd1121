//! What only compiled code does: taking over from the interpreter, and keeping lanes' values apart or together.

use crate::{back_ends, kernel, solve};
use astragal_gpu_runtime::{Buffer, Control, Device, Job, Progress, Run, Seed};
use astragal_kernel::{CpuCode, Kernel, Stored, Val};
use ndarray::Array1;

/// From then on, every job of the kernel has its code.
fn compile(job: astragal_kernel::KernelJob<'_>) {
    job.cpu_code(CpuCode::Compiled).solve(&Device::cpu()).unwrap();
}

#[test]
fn compiled_code_takes_over_in_mid_history() {
    let walk = kernel(|k| {
        let (state, is_odd, seen) = (k.var(k.item() + 1), k.var(false), k.local::<f64>(5));
        let (visits, events) = (k.histogram("visits", 5), k.records::<u64>("events", 1));
        k.history(|| {
            state.update(|it| it * 6_364_136_223_846_793_005u64 + 1);
            let (place, top) = ((state.get() % 5).cast::<u32>(), state.get() >> 57);
            seen.set(place, seen.get(place) + is_odd.get().cast::<f64>());
            is_odd.update(|it| !it);
            visits.count(place);
            k.when(top.eq(1), || events.push(&[state.get()]));
            k.when(top.eq(0), || k.finish());
        });
        k.total::<f64>("seen").add(seen.get(2));
    });
    let job = |items| walk.job(Seed::default(), 0..items);
    let expected = job(2000).cpu_code(CpuCode::Interpreted).solve(&Device::cpu()).unwrap();
    let (whole, report) = (job(2000).cpu_code(CpuCode::Auto), |_: Progress| compile(job(1)));
    let mut run = Run::new(&whole);
    run.advance(
        &Device::cpu().with_threads(1).unwrap(),
        &Control::new().batch_size(200).on_progress(&report),
    )
    .unwrap();
    assert_eq!(run.into_output().unwrap().digest(), expected.digest());
}

#[test]
fn a_long_chain_that_starts_again_counts_once() {
    let chain = kernel(|k| {
        let (sums, links) = (k.rows::<u64>("sums"), k.histogram("links", 1));
        k.for_range(0, k.param::<u32>("length"), |link| {
            sums.set(0, sums.get(0) + link.cast::<u64>());
            links.count(0);
        });
    });
    let mut sums =
        Buffer::<u64>::from_array(&Device::cpu(), &ndarray::array![[1u64], [2], [3], [4]]).unwrap();
    let (length, job) = (50_000_000u32, chain.job(Seed::default(), 1..3).cpu_code(CpuCode::Auto));
    let tallies = job.param("length", length).rows("sums", &mut sums).solve(&Device::cpu()).unwrap();
    let added = u64::from(length) * u64::from(length - 1) / 2;
    assert_eq!(sums.to_vec().unwrap(), [1, 2 + added, 3 + added, 4]);
    assert_eq!(tallies.bins("links").unwrap().sum(0), 2.0 * f64::from(length));
}

#[test]
fn a_counter_is_each_lanes_own_where_lanes_count_differently() {
    let counters = kernel(|k| {
        let (item, [after, again, branched]) = (k.item().cast::<u32>(), [(); 3].map(|()| k.var(0u32)));
        k.for_range(0, item % 7, |_| after.update(|it| it + 1));
        // This one is read only in the inner loop, to which its lanes come back.
        k.for_range(0, 3, |_| {
            k.for_range(0, item % 4, |_| {
                k.histogram("again", 9).count(again.get());
                again.update(|it| it + 1);
            })
        });
        k.for_range(0, 5, |pass| k.when((item % 5).gt(pass), || branched.update(|it| it + 1)));
        k.assert(after.get().eq(item % 7) & branched.get().eq(item % 5), "the counts are right");
    });
    let tallies = solve(|| counters.job(Seed::default(), 0..400)).unwrap();
    let again = Vec::from_iter((0..9).map(|bin| tallies.bins("again").unwrap().sum(bin)));
    assert_eq!(again, [300.0, 300.0, 300.0, 200.0, 200.0, 200.0, 100.0, 100.0, 100.0]);
}

/// Reads an array that starts at each of four addresses, forwards and backwards.
fn check_reads<T: Stored<Value = u32> + From<u8>>() {
    let read = Kernel::trace("read", |k| {
        let (values, item) = (k.array::<T, 1>("values"), k.item().cast::<u32>());
        k.rows_of_width::<u32>("out", 1)
            .set(0, values.get([item]) * 256 + values.get([Val::new(198u32) - item]));
    })
    .unwrap();
    let mut memory = Array1::from_iter((0..203).map(T::from));
    for (back_end, start) in back_ends().iter().flat_map(|it| (0..4).map(move |start| (it, start))) {
        // SAFETY: the elements are there, and nothing else uses them.
        let values = unsafe { Buffer::from_host(memory.as_mut_ptr().add(start), &[199]) }.unwrap();
        let mut out = Buffer::<u32>::zeros(&back_end.device, &[199, 1]).unwrap();
        back_end
            .solve(read.job(Seed::default(), 0..199).array("values", &values).rows("out", &mut out))
            .unwrap();
        let expected = (0..199).map(|item| ((start + item) * 256 + start + 198 - item) as u32);
        assert_eq!(out.to_vec().unwrap(), Vec::from_iter(expected), "{back_end:?}");
    }
}

#[test]
fn narrow_elements_are_read_at_any_address() {
    check_reads::<u8>();
    check_reads::<u16>();
    check_reads::<u32>();
}
