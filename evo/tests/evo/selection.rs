//! Who becomes a parent, and who survives.

use crate::{SEED, assert_share};
use astragal_evo::{Population, Reals, Score, Selection, Survival};
use astragal_testing::same_on_every_device;
use ndarray::Array2;

#[test]
fn parents_have_the_chances_of_their_rank() {
    let infeasible = |value, excess| Score::new(value).subject_to(excess).subject_to(-5.0);
    // In the order 3, 1, 4, 6, 5, 2, 0.
    let scores = [
        Score::new(f64::NAN),
        0.0.into(),
        infeasible(-9.0, 2.0),
        (-1.0).into(),
        (-0.0).into(),
        infeasible(7.0, 1.0),
        f64::INFINITY.into(),
    ];
    let check = |selection: Selection, chance: &dyn Fn(f64) -> f64| {
        let parents = same_on_every_device(|device| selection.draw(device, SEED, &scores, 200_000).unwrap());
        for (place, member) in [3, 1, 4, 6, 5, 2, 0].into_iter().enumerate() {
            let count = parents.iter().filter(|&&parent| parent == member).count();
            assert_share(format!("{selection:?}, place {place}"), count, parents.len(), chance(place as f64));
        }
    };
    let mut once_each = Selection::Tournament { size: 1 }
        .draw(&astragal_gpu_runtime::Device::cpu(), SEED, &scores, 7)
        .unwrap();
    once_each.sort_unstable();
    assert_eq!(once_each, [0, 1, 2, 3, 4, 5, 6]);
    for size in [1, 3] {
        let none_before = |place: f64| libm::pow(1.0 - place / 7.0, size.into());
        check(Selection::Tournament { size }, &|place| none_before(place) - none_before(place + 1.0));
    }
    check(Selection::Rank { pressure: 1.6 }, &|place| (1.6 - 0.6 * (2.0 * place + 1.0) / 7.0) / 7.0);
    check(Selection::Truncation { fraction: 0.3 }, &|place| if place < 3.0 { 1.0 / 3.0 } else { 0.0 });
}

#[test]
fn survivors_are_those_of_a_sort() {
    let genome = Reals::<f64>::new(&[(0.0, 1e3); 3]).unwrap();
    for size in [1, 2, 33, 1024, 1025, 9000] {
        // Each member's genes are its score, and many scores are equal.
        let scores = |which: u64| {
            Vec::from_iter(
                (0..size).map(|member| (SEED.child(which).child(member as u64).value() % 700) as f64),
            )
        };
        let (old, new) = (scores(0), scores(1));
        let survivors = |survival| {
            same_on_every_device(|device| {
                let [members, children] = [&old, &new].map(|scores| {
                    Population::from_array(
                        device,
                        &genome,
                        &Array2::from_shape_fn((size, 3), |(row, _)| scores[row]),
                    )
                    .unwrap()
                });
                let (members, scores) = members.survivors(survival, &old, &children, &new).unwrap();
                let values = Vec::from_iter(scores.iter().map(|score| score.value));
                assert!(
                    members.to_array().unwrap().columns().into_iter().all(|column| column.to_vec() == values)
                );
                values
            })
        };
        let sorted = |mut values: Vec<f64>| {
            values.sort_by(f64::total_cmp);
            values
        };
        assert_eq!(sorted(survivors(Survival::Best)), sorted([&old[..], &new].concat())[..size]);

        let mut order = Vec::from_iter(0..size);
        order.sort_by_key(|&member| old[member] as u32);
        for (survival, count) in [0, 1, size / 2]
            .map(|count| (Survival::Elites { count }, count))
            .into_iter()
            .chain([(Survival::Duel, size)])
        {
            let mut expected = new.clone();
            order[..count].iter().for_each(|&elite| expected[elite] = old[elite].min(new[elite]));
            assert_eq!(survivors(survival), expected, "{survival:?}");
        }
    }
}
