//! Instance selection, against brute force, enumeration and published accuracies.

use crate::{SEED, assert_refused};
use astragal_evo::{Bits, Population, Stop};
use astragal_files::DataReader;
use astragal_gpu_runtime::{Control, Device, Job, Run, Seed, Status};
use astragal_learn::Scaling;
use astragal_learn::instances::InstanceProblem;
use astragal_testing::{data, devices, on_every_device, same_on_every_device, seeded};
use ndarray::{Array2, array};
use proptest::prelude::*;
use std::sync::atomic::{AtomicBool, Ordering};

fn word(seed: Seed, row: usize, column: usize) -> u64 {
    seed.child(row as u64).child(column as u64).value()
}

/// Points on a grid of tenths. Few levels give ties and twins, and many give distances that only rounding parts.
fn scatter(seed: Seed, rows: usize, columns: usize, levels: u64) -> (Array2<f64>, Vec<u64>) {
    let points = Array2::from_shape_fn((rows, columns), |(row, column)| {
        (word(seed, row, column) % levels) as f64 * 0.1
    });
    let label = |row| if row < 2 { row as u64 } else { word(seed, row, columns) % 3 };
    (points, (0..rows).map(label).collect())
}

/// Two noisy halves of a square.
fn halves(rows: usize) -> (Array2<f64>, Vec<bool>) {
    let points = scatter(SEED, rows, 3, 1000).0;
    let labels = points.rows().into_iter().map(|point| point[0] + 0.2 * point[2] > point[1] + 10.0).collect();
    (points.slice(ndarray::s![.., ..2]).to_owned(), labels)
}

fn errors_by_brute_force(points: &Array2<f64>, labels: &[impl PartialEq], kept: &[usize]) -> usize {
    let is_wrong = |&row: &usize| {
        let distance = |other: usize| {
            points.row(row).iter().zip(points.row(other)).fold(0.0, |sum, (a, b)| (a - b).mul_add(a - b, sum))
        };
        let others = kept.iter().filter(|&&other| other != row);
        let nearest = others.map(|&other| (distance(other).to_bits(), other)).min();
        nearest.is_none_or(|(_, other)| labels[other] != labels[row])
    };
    (0..labels.len()).filter(is_wrong).count()
}

fn cost(alpha: f64, errors: usize, kept: usize, rows: usize) -> f64 {
    (alpha * errors as f64 + (1.0 - alpha) * kept as f64) / rows as f64
}

fn assert_exact(points: &Array2<f64>, labels: &[u64], alpha: f64, subsets: &[Vec<usize>]) {
    let rows = labels.len();
    let errors: Vec<_> = subsets.iter().map(|kept| errors_by_brute_force(points, labels, kept)).collect();
    let costs: Vec<_> =
        subsets.iter().zip(&errors).map(|(kept, &errors)| cost(alpha, errors, kept.len(), rows)).collect();
    let bits = Array2::from_shape_fn((subsets.len(), rows), |(subset, row)| subsets[subset].contains(&row));
    on_every_device(|device| {
        let problem = InstanceProblem::new(points, labels, Scaling::None).unwrap().with_alpha(alpha).unwrap();
        let population = Population::from_array(device, &Bits::new(rows).unwrap(), &bits).unwrap();
        assert_eq!(problem.costs(&population).unwrap(), costs);
        for (kept, errors) in subsets.iter().zip(&errors).take(8) {
            assert_eq!(problem.leave_one_out(device, kept).unwrap(), rows - errors);
        }
    });
}

proptest! {
    #![proptest_config(seeded(24))]

    /// A list of neighbours has 400 rows, so the larger tables leave the sparser subsets out of many.
    #[test]
    fn costs_are_those_of_brute_force(
        seed in any::<u64>().prop_map(Seed::new),
        rows in prop_oneof![2..70usize, 399..404usize, 700..1100usize],
        columns in 1..6usize,
        levels in prop_oneof![1..5u64, 5..40u64],
        members in 1..140usize,
        alpha in 0.0..=1.0,
    ) {
        let (points, labels) = scatter(seed, rows, columns, levels);
        let subset = |member: usize| {
            let expected = if member == 1 { rows } else { [1, 2, 4, 12, 40][member % 5] };
            (0..rows).filter(|&row| word(seed, row, 10 + member) % (rows as u64) < expected as u64).collect()
        };
        assert_exact(&points, &labels, alpha, &(0..members).map(subset).collect::<Vec<_>>());
    }
}

#[test]
fn a_subset_beyond_all_listed_neighbours_is_exact() {
    // A crowd at the origin, and far from it rows at one distance whose labels take turns.
    let points =
        Array2::from_shape_fn((1200, 1), |(row, _)| if row < 1100 { 0.0 } else { [-5.0, 5.0][row % 2] });
    let labels: Vec<_> = (0..1200).map(|row| if row < 1100 { 0 } else { row % 2 }).collect();
    assert_eq!(errors_by_brute_force(&points, &labels, &[1100, 1101]), 2);
    assert_eq!(errors_by_brute_force(&points, &labels, &[1101, 1198]), 1102);
    let subsets =
        [vec![], vec![1100], vec![1100, 1101], vec![1101, 1198], vec![1102, 1199], vec![1099, 1101]];
    assert_exact(&points, &labels, 1.0, &subsets);
}

#[test]
fn small_tables_get_the_optimum_of_enumeration() {
    for (case, alpha) in (0..).zip([0.0, 0.3, 0.6, 0.9, 1.0]) {
        let (points, labels) = scatter(SEED.child(case), 13, 2, 30);
        let cost_of =
            |kept: &[usize]| cost(alpha, errors_by_brute_force(&points, &labels, kept), kept.len(), 13);
        let subsets = (1..1 << 13).map(|set| (0..13).filter(|row| set >> row & 1 == 1).collect::<Vec<_>>());
        let optimum = subsets.map(|kept| cost_of(&kept)).fold(f64::MAX, f64::min);
        let problem =
            InstanceProblem::new(&points, &labels, Scaling::None).unwrap().with_alpha(alpha).unwrap();
        let (kept, correct, found) = same_on_every_device(|device| {
            let result = problem.solve(device, SEED, Stop::generations(40)).unwrap();
            (result.kept, result.correct, result.search.score.value)
        });
        assert_eq!((found, cost_of(&kept)), (optimum, optimum));
        assert_eq!(correct, 13 - errors_by_brute_force(&points, &labels, &kept));
    }
}

#[test]
fn one_seed_gives_one_answer() {
    let (points, labels) = halves(700);
    let problem =
        || InstanceProblem::new(&points, &labels, Scaling::Standard).unwrap().with_population(100).unwrap();
    let stop = Stop::generations(60);
    let (kept, correct, digest) = same_on_every_device(|device| {
        let result = problem().solve(device, SEED, stop).unwrap();
        (result.kept.len(), result.correct, result.digest())
    });
    assert_eq!((kept, correct, digest.to_string().as_str()), (107, 681, "91f5da44f386b4f3f29871f2a1833796"));
    for threads in [1, 3] {
        let device = Device::cpu().with_threads(threads).unwrap();
        assert_eq!(problem().solve(&device, SEED, stop).unwrap().digest(), digest);
    }

    on_every_device(|device| {
        let (before, after, cancel) = (problem(), problem(), AtomicBool::new(false));
        let (job, report) = (before.job(SEED, stop).unwrap(), |_| cancel.store(true, Ordering::Relaxed));
        let mut run = Run::new(&job);
        let status = run.advance(device, &Control::new().cancel_on(&cancel).on_progress(&report));
        assert_eq!(status.unwrap(), Status::Cancelled);

        let (short, long) = (after.job(SEED, Stop::generations(25)).unwrap(), after.job(SEED, stop).unwrap());
        let mut run = Run::from_bytes(&short, &run.to_bytes().unwrap()).unwrap();
        run.advance(&Device::cpu(), &Control::new()).unwrap();
        let mut run = Run::from_bytes(&long, &run.to_bytes().unwrap()).unwrap();
        run.advance(device, &Control::new()).unwrap();
        assert_eq!(run.into_output().unwrap().digest(), digest);
    });
}

#[test]
fn the_fingerprint_covers_all_but_the_budget() {
    let (points, labels) = halves(50);
    let (mut moved, mut relabelled) = (points.clone(), labels.clone());
    moved[[49, 1]] += 1e-9;
    relabelled[49] ^= true;
    let new = |points, labels, scaling| InstanceProblem::new(points, labels, scaling).unwrap();
    let usual = new(&points, &labels, Scaling::None);
    let print = |problem: &InstanceProblem, seed, generations| {
        problem.job(seed, Stop::generations(generations)).unwrap().fingerprint().unwrap()
    };
    let others = [
        new(&moved, &labels, Scaling::None),
        new(&points, &relabelled, Scaling::None),
        new(&points, &labels, Scaling::Range),
        usual.clone().with_alpha(0.8).unwrap(),
        usual.clone().with_population(511).unwrap(),
    ];
    assert!(others.iter().all(|other| print(other, SEED, 5) != print(&usual, SEED, 5)));
    assert_ne!(print(&usual, SEED.child(0), 5), print(&usual, SEED, 5));
    assert_eq!(print(&usual, SEED, 9), print(&usual, SEED, 5));
}

#[test]
fn queries_are_scaled_as_the_points_were() {
    // The second column has a range of 1,000 and a deviation of 409; the first 1 and 0.5. The third is constant.
    let points = array![[0.0, 0.0, 7.0], [1.0, 1000.0, 7.0], [0.0, 100.0, 7.0], [1.0, 100.0, 7.0]];
    let queries = array![[0.9, 200.0, 7.0], [0.0, 1050.0, 1e30], [0.0, 950.0, 7.0]];
    for factor in [1e-200, 1.0, 1e60] {
        let nearest = |scaling, queries: ndarray::ArrayView2<'_, f64>| {
            let problem = InstanceProblem::new(&(&points * factor), &[0, 1, 0, 1], scaling).unwrap();
            same_on_every_device(|device| problem.nearest(device, &[0, 1], &(&queries * factor)).unwrap())
        };
        assert_eq!(nearest(Scaling::None, queries.slice(ndarray::s![..;2, ..])), [0, 1]);
        assert_eq!(nearest(Scaling::Range, queries.view()), [1, 1, 0]);
        assert_eq!(nearest(Scaling::Standard, queries.view()), [0, 1, 1]);
    }
}

#[test]
fn mistakes_are_named() {
    let new = |points: Array2<f64>, labels: &[u8]| InstanceProblem::new(&points, labels, Scaling::Standard);
    assert_refused(new(array![[0.0], [1.0]], &[1]), "there are 2 rows, and 1 labels");
    assert_refused(new(array![[0.0], [1.0]], &[1, 1]), "at least 2 different labels, not 1");
    assert_refused(new(Array2::zeros((0, 1)), &[]), "at least 2 different labels, not 0");
    assert_refused(new(Array2::zeros((2, 0)), &[0, 1]), "no columns");
    assert_refused(new(array![[0.0], [f64::NAN]], &[0, 1]), "NaN in row 1, column 0");
    assert_refused(new(Array2::zeros((262_145, 1)), &[0]), "up to 262144 rows, not 262145");

    let (problem, cpu) = (new(array![[0.0], [1.0]], &[0, 1]).unwrap(), Device::cpu());
    assert_refused(problem.clone().with_alpha(f64::NAN), "alpha must be from 0 to 1, not NaN");
    assert_refused(problem.clone().with_population(usize::MAX), "for 2 rows there may be");
    assert_refused(problem.solve(&cpu, SEED, Stop::evaluations(5)), "too few for one generation of 512");
    assert_refused(problem.leave_one_out(&cpu, &[2]), "row 2 is to be kept, and there are only 2 rows");
    assert_refused(problem.nearest(&cpu, &[], &array![[0.0]]), "no rows to search among");
    assert_refused(problem.nearest(&cpu, &[0], &array![[0.0, 1.0]]), "have 1 columns, and the queries 2");
    let longer = Population::random(&cpu, SEED, &Bits::new(3).unwrap(), 1).unwrap();
    assert_refused(problem.costs(&longer), "the subsets have 3 bits, and there are 2 rows");
}

fn read(name: &str) -> Option<(Array2<f64>, Vec<String>)> {
    let table = DataReader::new(u64::MAX).label("last").read(data(&format!("evo/{name}"))?).unwrap();
    Some((table.values, table.labels?))
}

#[test]
fn all_rows_of_wine_get_scipys_accuracy() {
    let Some((points, labels)) = read("wine.csv") else { return };
    for (scaling, correct) in [(Scaling::None, 137), (Scaling::Standard, 170)] {
        on_every_device(|device| {
            let problem = InstanceProblem::new(&points, &labels, scaling).unwrap();
            assert_eq!(problem.leave_one_out(device, &Vec::from_iter(0..178)).unwrap(), correct);
        });
    }
}

#[test]
fn a_seventh_of_the_digits_beats_random_subsets() {
    let (Some((points, labels)), Some((queries, truth))) =
        (read("optdigits.tra.gz"), read("optdigits.tes.gz"))
    else {
        return;
    };
    let (problem, device) =
        (InstanceProblem::new(&points, &labels, Scaling::None).unwrap(), devices().pop().unwrap());
    let correct = |kept: &[usize]| {
        let nearest = problem.nearest(&device, kept, &queries).unwrap();
        nearest.into_iter().zip(&truth).filter(|&(row, label)| labels[row] == *label).count()
    };
    // The published 98.00 %.
    assert_eq!(correct(&Vec::from_iter(0..3823)), 1761);
    let mut counts = [0, 1, 2, 3, 4].map(|seed| {
        let kept = problem.solve(&device, Seed::new(seed), Stop::evaluations(100_000)).unwrap().kept;
        assert!(100 * kept.len() <= 15 * 3823, "{} rows", kept.len());
        correct(&kept)
    });
    counts.sort_unstable();
    assert!(100 * counts[2] >= 96 * 1797, "{counts:?}");
}
