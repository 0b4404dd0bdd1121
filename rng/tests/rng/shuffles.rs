//! Permutations and subsets.

use super::fit::{assert_fits, even_misfit};
use astragal_gpu_runtime::{Buffer, Device, Job, Seed};
use astragal_kernel::Kernel;
use astragal_rng::{Shuffle, Stream};
use astragal_testing::{assert_compiles, devices, same_on_every_device, seeded};
use proptest::prelude::*;

const SEED: Seed = Seed::new(1);

#[test]
fn all_are_as_likely_and_a_kernel_draws_the_same() {
    let cases = [
        ("permutation", Shuffle::permutation(5), 5, 120),
        ("subset", Shuffle::subset(9, 4).unwrap(), 4, 126),
    ];
    for (purpose, shuffle, length, possible) in cases {
        let rows =
            same_on_every_device(|device| shuffle.sample(device, SEED, 100_000).unwrap().to_vec().unwrap());
        assert_fits(purpose, even_misfit(rows.chunks(length), possible));
        let kernel = Kernel::trace("rows", |k| {
            let row = shuffle.draw(k, &Stream::for_item(k, purpose));
            k.records::<u32>("rows", length)
                .push(&(0..length as u32).map(|index| row.get(index)).collect::<Vec<_>>());
        })
        .unwrap();
        assert_compiles(kernel.cuda());
        let drawn = same_on_every_device(|device| {
            kernel.job(SEED, 0..1000).solve(device).unwrap().records::<u32>("rows").unwrap()
        });
        assert_eq!(drawn.fields.as_slice().unwrap(), &rows[..1000 * length]);
    }
}

/// These may never change.
#[test]
fn pinned_rows() {
    let first = |shuffle: Shuffle| shuffle.sample(&Device::cpu(), SEED, 1).unwrap().to_vec().unwrap();
    assert_eq!(
        [first(Shuffle::permutation(8)), first(Shuffle::subset(u32::MAX, 3).unwrap())],
        [vec![3, 1, 6, 5, 7, 0, 2, 4], vec![1225284012, 1863496339, 2182596689]]
    );
    assert!(Shuffle::subset(3, 4).unwrap_err().to_string().contains("no subset of 4"));
}

#[test]
fn rows_are_what_they_claim_however_they_are_split() {
    let devices = devices();
    proptest!(seeded(12), |(length in 0..400u32, spare in 0..50u32, rows in 1..2000usize)| {
        for (shuffle, bound) in [(Shuffle::permutation(length), length), (Shuffle::subset(length + spare, length).unwrap(), length + spare)] {
            let all = shuffle.sample(&devices[0], SEED, rows + 3).unwrap().to_vec().unwrap();
            for row in all.chunks(length.max(1) as usize).take(20) {
                let distinct: std::collections::BTreeSet<_> = row.iter().filter(|&&value| value < bound).collect();
                prop_assert_eq!(distinct.len(), length as usize);
            }
            for device in &devices {
                let mut later = Buffer::zeros(device, &[rows, length as usize]).unwrap();
                shuffle.fill(&mut later, SEED, 3).unwrap();
                prop_assert!(later.to_vec().unwrap() == all[3 * length as usize..]);
            }
        }
    });
}
