//! The rules of tracing, and the CUDA that comes out.

use astragal_gpu_runtime::{Buffer, Device, Job, Seed};
use astragal_kernel::{Error, Kernel, Tracer, Val};
use std::cell::Cell;

/// Asserts that tracing fails with this message, at the line of the call.
#[track_caller]
fn refused(message: &str, body: impl FnOnce(&Tracer)) {
    let (outcome, caller) = (Kernel::trace("refused", body), std::panic::Location::caller());
    let Err(Error::Trace { location, problem, .. }) = outcome else { panic!("{outcome:?}") };
    assert!(problem.contains(message), "{problem}");
    assert_eq!((location.file(), location.line()), (caller.file(), caller.line()), "{problem}");
}

/// What `make` gives inside a branch.
fn leaked<T>(k: &Tracer, make: impl Fn() -> T) -> T {
    let place = Cell::new(None);
    k.when(k.item().eq(0), || place.set(Some(make())));
    place.take().unwrap()
}

#[test]
fn what_escapes_its_branch_is_an_error_with_both_lines() {
    let branch = format!("escapes from the branch at {}:", file!());
    refused(&branch, |k| _ = leaked(k, || k.item() + 1) * 2);
    refused(&branch, |k| _ = leaked(k, || k.item().cast::<f32>()).tanh());
    refused(&branch, |k| _ = leaked(k, || k.var(0u32)).get());
    refused(&branch, |k| leaked(k, || k.local::<u32>(2)).set(0, 1));
    refused(&branch, |k| k.histogram("h", 2).count(leaked(k, || k.item().cast::<u32>())));
    refused(&branch, |k| k.when(leaked(k, || k.item().eq(1)), || {}));
    refused(&branch, |k| k.for_range(0, leaked(k, || k.item() + 1), |_| {}));
}

#[test]
fn what_leaves_its_body_through_a_cell_is_caught() {
    let looped = |k: &Tracer, start: Val<u64>, term: fn(Val<u64>) -> Val<u64>| {
        let sum = Cell::new(start);
        k.for_range(0u64, 3, |i| sum.set(sum.get() + term(i)));
        sum.get()
    };
    refused("escapes from the loop", |k| _ = looped(k, k.item(), |i| i) + 1);
    // These fold while tracing, so no statement defines them.
    refused("escapes from the loop", |k| _ = looped(k, Val::ZERO, |_| Val::new(1)) + 1);
    refused("escapes from the loop", |k| _ = looped(k, k.param("start"), |_| Val::new(1)) + 1);
    refused("escapes from the branch", |k| k.total::<f32>("t").add(leaked(k, || Val::new(1f32))));
    // And this one is a common expression from before the branch.
    refused("escapes from the branch", |k| _ = (k.item() + 1) * leaked(k, || k.item() + 1));
}

#[test]
fn plain_numbers_serve_as_alternatives_and_indices() {
    let kernel = Kernel::trace("plain", |k| {
        let (table, list) = (k.array::<f32, 2>("table"), k.array::<f32, 1>("list"));
        let (item, first) = (k.item().cast::<u32>(), k.item().eq(0));
        k.records::<f32>("seen", 7).push(&[
            first.select(1.0, -1.0),
            first.select(9.0, table.get([1, 0])).sqrt(),
            first.select(2.5f32, 3.5),
            first.select(7, item).min(5).cast(),
            table.get((item, 1)),
            list.get(2),
            list.get(first.select(1u32, 0)),
        ]);
    });
    let cpu = Device::cpu();
    let table = Buffer::<f32>::from_array(&cpu, &ndarray::array![[1.0f32, 2.0], [4.0, 8.0]]).unwrap();
    let list = Buffer::from_slice(&cpu, &[10f32, 20.0, 30.0]).unwrap();
    let job = kernel.unwrap().job(Seed::default(), 0..2).array("table", table).array("list", list);
    assert_eq!(
        job.solve(&cpu).unwrap().records::<f32>("seen").unwrap().fields,
        ndarray::array![[1.0, 3.0, 2.5, 5.0, 2.0, 30.0, 20.0], [-1.0, 2.0, 3.5, 1.0, 8.0, 30.0, 10.0]]
    );
}

#[test]
fn handles_of_another_trace_are_refused() {
    let mut foreign = None;
    Kernel::trace("first", |k| foreign = Some((k.item(), k.histogram("h", 1), k.array::<u8, 1>("a"))))
        .unwrap();
    let (value, histogram, array) = foreign.unwrap();
    refused("from another trace", |_| _ = value + 1);
    refused("from another trace", |_| histogram.count(0));
    refused("from another trace", |_| _ = array.get([Val::ZERO]));
}

#[test]
fn misplaced_control_flow_is_refused() {
    refused("outside the history", |k| k.finish());
    refused("outside any inner loop", |k| k.history(|| k.break_loop()));
    refused("never calls finish", |k| k.history(|| {}));
    refused("cannot be inside", |k| k.repeat(|| k.history(|| k.finish())));
    refused("one history", |k| (0..2).for_each(|_| k.history(|| k.finish())));
    refused("inner loop", |k| k.repeat(|| k.records::<u32>("r", 0).push(&[])));
}

#[test]
fn bad_declarations_are_refused() {
    refused("\"x\" is already in use", |k| _ = (k.param::<f32>("x"), k.param::<f64>("x")));
    refused("\"x\" is already in use", |k| _ = (k.total::<f32>("x"), k.histogram("x", 1)));
    refused("constants and parameters", |k| _ = k.histogram("h", k.item().cast::<u32>()));
    refused("limit of 2048", |k| _ = k.local::<u32>(2049));
    refused("declared with 2", |k| k.records::<u32>("r", 2).push(&[Val::ZERO]));
    refused("none is numbered 2", |k| _ = k.array::<u8, 2>("a").extent(2));
    let many = |k: &Tracer| (0..600).for_each(|i| k.assert(k.param::<u64>(&i.to_string()).ne(k.item()), ""));
    refused("put values in an array", many);
}

#[test]
fn a_panic_in_a_trace_leaves_the_thread_usable() {
    let outer = Kernel::trace("outer", |k| {
        let item = k.item();
        assert!(std::panic::catch_unwind(|| Kernel::trace("inner", |_| panic!("planted"))).is_err());
        k.histogram("h", 1).count(item.cast::<u32>());
    });
    assert!(outer.is_ok());
}

#[test]
fn users_text_stays_out_of_the_cuda() {
    let odd = "x\n#error planted */ \\";
    let body = |k: &Tracer| {
        k.assert(k.item().ne(k.param::<u64>(odd)), odd);
        k.histogram(odd, 1).count(k.array::<u8, 1>("#error").get([Val::ZERO]));
    };
    let kernel = Kernel::trace(odd, body).unwrap();
    assert!(!kernel.cuda().contains("#error") && kernel.cuda().contains("// x__error planted"));
    astragal_testing::assert_compiles(kernel.cuda());
}

#[test]
fn what_follows_from_parameters_alone_is_not_left_to_the_device() {
    let scaled = |factor: fn(Val<f32>) -> Val<f32>| {
        let kernel = Kernel::trace("t", |k| {
            k.rows::<f32>("out").set(0, factor(k.param("p")) * k.item().cast::<f32>())
        });
        kernel.unwrap().cuda().lines().count()
    };
    assert_eq!(scaled(|p| p.exp().sqrt()), scaled(|p| p));
}
