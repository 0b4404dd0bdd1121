//! Replays, the steps of failures, and the NaN trap.

use super::{kernel, solve};
use astragal_gpu_runtime::{Buffer, Device, Job, Seed};
use astragal_kernel::{Error, Kernel, Mode, Traced, Val};
use astragal_testing::{assert_compiles, on_every_device};

fn place(error: Error) -> (u64, Option<u32>, u32, String) {
    match error {
        Error::Item { item, step, location, problem, .. } if location.file() == file!() => {
            (item, step, location.line(), problem)
        }
        other => panic!("{other}"),
    }
}

#[test]
fn a_replay_shows_watches_operations_and_scores_step_by_step() {
    let line = line!();
    let halving = kernel(|k| {
        let (n, odd) = (k.var(k.item().cast::<i32>()), k.histogram("odd", 2));
        k.history(|| {
            let half = Traced::operation("half", || {
                k.watch("hidden", n.get());
                n.get() / 2
            });
            odd.count((n.get() & 1).cast::<u32>());
            n.set(half);
            k.when(half.eq(0), || k.finish());
        });
        k.watch("end", (n.get() - 1, Val::new(0.1f32), n.get().eq(0)));
    });
    let mut lines = Vec::new();
    halving
        .job(Seed::default(), 0..9)
        .replay(2, |event| lines.push((event.to_string(), event.location.line() - line)))
        .unwrap();
    let lines: Vec<_> =
        lines.iter().map(|(text, line)| (text.split(" (at ").next().unwrap(), *line)).collect();
    let expected = [
        ("step 1: half = 1", 4),
        ("step 1: tally odd = 0", 8),
        ("step 2: half = 0", 4),
        ("step 2: tally odd = 1", 8),
        ("end = -1, 0.1, true", 12),
    ];
    assert_eq!(lines, expected);
    assert!(
        halving.job(Seed::default(), 0..9).replay(9, drop).unwrap_err().to_string().contains("not among")
    );
}

#[test]
fn a_watch_costs_nothing_in_a_run() {
    let source = |watched: bool| {
        let kernel = Kernel::trace("f", |k| {
            k.total::<f32>("t").add(1.0);
            if watched {
                k.watch("sine", k.item().cast::<f32>().sin());
            }
        });
        kernel.unwrap().cuda().lines().count()
    };
    assert_eq!(source(true), source(false));
}

#[test]
fn a_replay_reads_arrays_and_rows_wherever_they_are_and_changes_nothing() {
    let kernel = kernel(|k| {
        let (row, scratch) = (k.rows::<f64>("rows"), k.local::<u32>(2));
        scratch.set(1, k.array::<u16, 1>("table").get([k.item().cast()]));
        row.set(0, row.get(1) + (scratch.get(0) + scratch.get(1)).cast::<f64>());
        k.watch("sum", row.get(0));
    });
    on_every_device(|device| {
        let mut rows = Buffer::<f64>::from_array(device, &ndarray::array![[0.0, 1.5], [0.0, 2.5]]).unwrap();
        let job = kernel
            .job(Seed::default(), 0..2)
            .array("table", Buffer::from_slice(device, &[300u16, 400]).unwrap());
        let mut seen = Vec::new();
        job.rows("rows", &mut rows).replay(1, |event| seen.extend(event.values())).unwrap();
        assert_eq!((seen, rows.get(2).unwrap()), (vec![402.5], 0.0));
    });
}

#[test]
fn an_assertion_names_item_step_and_line_in_a_run_and_in_its_replay() {
    let line = line!();
    let counting = kernel(|k| {
        let count = k.var(0u64);
        k.history(|| {
            count.update(|count| count + 1);
            k.assert(k.item().lt(777) | count.get().ne(k.item() * 9), "not nine times the item");
            k.when(count.get().ge(k.param::<u64>("steps")), || k.finish());
        });
        k.assert(k.item().ne(5) | count.get().gt(10), "long enough");
    });
    for (steps, expected) in [(7000u64, (777, Some(6993), line + 5)), (3, (5, None, line + 8))] {
        let job = || counting.job(Seed::default(), 0..1000).param("steps", steps);
        let error = solve(job).unwrap_err();
        assert_eq!(job().replay(expected.0, drop), Err(error.clone()));
        assert_eq!(error.to_string().starts_with("item 777, step 6993: not nine"), steps > 3);
        let (item, step, line, _) = place(error);
        assert_eq!((item, step, line), expected);
    }
    let endless = counting.job(Seed::default(), 0..3).param("steps", 99u64).step_limit(50);
    assert_eq!(endless.replay(0, drop), endless.solve(&Device::cpu()).map(drop));
}

#[test]
fn the_trap_finds_where_the_first_nan_is_made() {
    let line = std::cell::Cell::new(0);
    let falling = kernel(|k| {
        let (height, steps) = (k.var(k.item().cast::<f32>() + 2.5), k.var(0u32));
        k.history(|| {
            // These make and discard NaNs inside.
            k.watch(
                "harmless",
                [
                    Val::new(0.0).pow(height.get() * 0.0),
                    (height.get() * 1e30).tanh(),
                    height.get().atan2(0.0),
                ],
            );
            height.update(|height| height - 1.0);
            let (speed, ()) = (height.get().ln(), line.set(line!()));
            steps.update(|steps| steps + 1);
            k.when(speed.gt(99.0) | steps.get().ge(k.param::<u32>("steps")), || k.finish());
        });
        k.total("height").add(height.get());
    });
    let trapping = falling.with_nan_trap().unwrap();
    assert_compiles(trapping.cuda());
    let run =
        |kernel: &Kernel, steps: u32| solve(|| kernel.job(Seed::default(), 0..500).param("steps", steps));
    assert_eq!(run(&trapping, 2).unwrap(), run(&falling, 2).unwrap());
    assert_eq!(run(&falling, 9).unwrap().total("height").unwrap().value, 243.0);
    let error = run(&trapping, 9).unwrap_err();
    assert_eq!(trapping.job(Seed::default(), 0..1).param("steps", 9u32).replay(0, drop), Err(error.clone()));
    assert_eq!(place(error), (0, Some(3), line.get(), "this gives NaN".into()));

    let (on_host, line) =
        (kernel(|k| k.total("t").add(k.param::<f64>("p").sqrt().max(0.0))).with_nan_trap().unwrap(), line!());
    assert_eq!(place(solve(|| on_host.job(Seed::default(), 4..9).param("p", -1.0)).unwrap_err()).2, line);
}
