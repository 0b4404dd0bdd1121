//! Strands against plain loops, and kernels recorded in a sequence.

use crate::{back_ends, kernel, solve};
use astragal_gpu_runtime::{Buffer, Seed, Sequence};
use astragal_kernel::{Kernel, Tracer, Val};
use astragal_testing::gpus;

fn term(item: u64, index: u32) -> f32 {
    1.0 / (item as f32 + 0.3 * index as f32 + 1.0)
}

/// The order that `Tracer::sum` states.
fn stated_sum(terms: &[f32]) -> f32 {
    let [a, b, c, d, e, f, g, h] =
        std::array::from_fn(|strand| terms.iter().skip(strand).step_by(8).fold(0.0, |sum, term| sum + term));
    ((a + b) + (c + d)) + ((e + f) + (g + h))
}

#[test]
fn strands_write_their_columns_and_sum_in_the_stated_order() {
    // Items differ in length, and each reads what other strands have written.
    let body = |k: &Tracer| {
        let (row, length) = (k.rows_of_width::<f32>("rows", 41), k.item().cast::<u32>() % 40);
        k.strands(|strand| {
            strand.for_columns(length, |i| {
                row.set(i, 1.0 / (k.item().cast::<f32>() + 0.3 * i.cast::<f32>() + 1.0))
            })
        });
        let triangle = k.sum(length, |i| k.sum(i + 1, |j| row.get(j)));
        row.set(40, row.get(40) + triangle);
        row.set(40, row.get(40) * 2.0);
    };
    let with_tally = kernel(|k| {
        body(k);
        k.histogram("items", 1).count(Val::ZERO);
    });
    for kernel in [kernel(body), with_tally] {
        for back_end in back_ends() {
            let mut rows = Buffer::<f32>::zeros(&back_end.device, &[1001, 41]).unwrap();
            back_end.solve(kernel.job(Seed::default(), 0..1001).rows("rows", &mut rows)).unwrap();
            for (item, row) in (0..).zip(rows.to_vec().unwrap().chunks(41)) {
                let terms = Vec::from_iter((0..item as u32 % 40).map(|index| term(item, index)));
                let triangle =
                    stated_sum(&Vec::from_iter((1..=terms.len()).map(|end| stated_sum(&terms[..end]))));
                assert_eq!(
                    (&row[..terms.len()], row[40]),
                    (&terms[..], 2.0 * triangle),
                    "item {item} on {back_end:?}"
                );
            }
        }
    }
}

#[test]
fn the_lowest_failing_strand_of_the_lowest_item_is_reported() {
    let failing = kernel(|k| {
        let table = k.array_of_width::<u32, 1>("table", 3);
        let read = k.strands(|strand| table.get([k.item().ge(77).select(strand.number(), 0)]));
        k.assert(read[7].eq(1), "never");
    });
    let table = |values: &[u32]| Buffer::from_slice(&astragal_gpu_runtime::Device::cpu(), values).unwrap();
    let message = |values| {
        solve(|| failing.job(Seed::default(), 0..500).array("table", table(values))).unwrap_err().to_string()
    };
    assert!(message(&[1; 3]).starts_with("item 77: index 3 is out of range"), "{}", message(&[1; 3]));
    assert!(message(&[1; 4]).contains("its last axis must have 3 elements"));
}

#[test]
fn strands_that_depend_on_each_other_are_refused() {
    let refused = |message: &str, body: &dyn Fn(&Tracer)| {
        let error = Kernel::trace("refused", body).unwrap_err().to_string();
        assert!(error.contains(message) && error.contains(file!()), "{error}");
    };
    refused("cannot change a variable from outside", &|k| {
        let total = k.var(0u32);
        k.strands(|strand| total.set(strand.number()));
    });
    refused("cannot change a local array from outside", &|k| {
        let local = k.local::<u32>(8);
        k.strands(|strand| local.set(strand.number(), 1));
    });
    refused("cannot be left before its end", &|k| k.repeat(|| _ = k.strands(|_| k.break_loop())));
    refused("only at their own columns", &|k| {
        _ = k.strands(|strand| k.rows::<u32>("rows").set(0, strand.number()))
    });
    refused("only at their own columns", &|k| {
        let row = k.rows::<u32>("rows");
        k.strands(|strand| row.set(strand.column(0), row.get(strand.column(0) + 1)));
    });
}

#[test]
fn recorded_kernels_run_in_turn_and_keep_their_buffers() {
    let add = kernel(|k| {
        let (own, other) = (k.rows::<u64>("own"), k.array::<u64, 2>("other"));
        own.set(0, own.get(0) + other.get([k.item().cast(), Val::ZERO]));
        k.assert(own.get(0).lt(1 << 63), "too large");
    });
    for gpu in gpus() {
        let ones = || Buffer::<u64>::from_array(&gpu, &ndarray::Array2::from_elem((300, 1), 1u64)).unwrap();
        let (mut odd, mut even, mut sequence) = (ones(), ones(), Sequence::new(&gpu));
        add.job(Seed::default(), 0..300)
            .rows("own", &mut odd)
            .array("other", &even)
            .record(&mut sequence)
            .unwrap();
        let failure = add
            .job(Seed::default(), 0..300)
            .rows("own", &mut even)
            .array("other", &odd)
            .record(&mut sequence)
            .unwrap();
        drop(odd);
        // Fibonacci's number 82, after a whole graph and eight single passes.
        sequence.run(40).unwrap();
        assert_eq!((even.to_vec().unwrap(), failure.get(0).unwrap()), (vec![61_305_790_721_611_591; 300], 0));
        sequence.run(6).unwrap();
        sequence.run(3).unwrap();
        assert_ne!(failure.get(0).unwrap(), 0);

        let counting = kernel(|k| k.histogram("items", 1).count(Val::ZERO));
        assert!(
            counting
                .job(Seed::default(), 0..1)
                .record(&mut sequence)
                .unwrap_err()
                .to_string()
                .contains("cannot be recorded")
        );
    }
}
