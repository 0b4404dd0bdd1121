//! Paths and cross-validation, against the conditions for a minimum and fits to the folds' own rows.

use crate::{assert_refused, largest, random};
use astragal_blas::{Device, Folds, LassoPathProblem, Seed};
use astragal_gpu_runtime::{Control, Job, Run};
use ndarray::{Array1, Array2, Axis, array};
use proptest::prelude::*;

/// Columns in mixed units and away from 0, of which every other is mostly zeros. One is empty, and two are equal.
fn mixed(rows: usize, columns: usize, seed: u64) -> (Array2<f64>, Array1<f64>) {
    let mut a = random(rows, columns, seed);
    for (column, mut values) in a.columns_mut().into_iter().enumerate() {
        let unit = [1.0, 30.0, 0.1][column % 3];
        values.mapv_inplace(|x| {
            unit * if column % 2 == 0 {
                x + 2.0
            } else if x > 0.7 {
                x
            } else {
                0.0
            }
        });
    }
    a.column_mut(1).fill(0.0);
    let twin = a.column(2).to_owned();
    a.column_mut(columns - 1).assign(&twin);
    let b = &a.column(0) - &a.column(3) + random(rows, 1, !seed).column(0) + 4.0;
    (a, b)
}

fn pose(a: &Array2<f64>, b: &Array1<f64>, (intercept, scale, ratio): (bool, bool, f64)) -> LassoPathProblem {
    LassoPathProblem::new(a, b)
        .unwrap()
        .with_intercept(intercept)
        .with_scaling(scale)
        .with_l1_ratio(ratio)
        .unwrap()
}

fn options() -> impl Strategy<Value = (bool, bool, f64)> {
    (any::<bool>(), any::<bool>(), prop_oneof![Just(1.0), 0.05..1.0])
}

proptest! {
    #![proptest_config(astragal_testing::seeded(32))]

    /// No column pulls harder than the penalty, those in use pull just that hard, and an intercept leaves a mean residual of 0.
    #[test]
    fn each_step_is_a_minimum(rows in 8..90usize, columns in 5..150usize, options in options(), count in 1..12usize, seed: u64) {
        let ((a, b), (intercept, scale, ratio)) = (mixed(rows, columns, seed), options);
        let lasso = pose(&a, &b, options);
        let penalties = if count == 1 { vec![lasso.largest_penalty().unwrap() / 1e3] } else { lasso.penalties(count, 1e-4).unwrap() };
        let path = lasso.solve(&Device::cpu(), &penalties, None).unwrap();
        assert!(path.steps.len() == count && (count == 1 || path.steps[0].nonzeros == 0 && path.steps[1].nonzeros > 0));
        let units = a.std_axis(Axis(0), 0.0).mapv(|deviation| if scale && deviation > 0.0 { deviation } else { 1.0 });
        for (step, x) in path.steps.iter().zip(path.coefficients.rows()) {
            let (residual, z) = (&b - a.dot(&x) - step.intercept, &x * &units);
            assert!(if intercept { residual.sum().abs() < 1e-9 } else { step.intercept == 0.0 });
            let pulls = (a.t().dot(&residual) / &units / step.penalty - (1.0 - ratio) * &z) / ratio;
            assert!(pulls.iter().zip(&z).all(|(pull, z)| pull.abs() < 1.0 + 1e-5 && (*z == 0.0 || (pull - z.signum()).abs() < 1e-4)));
            let objective = residual.dot(&residual) / 2.0 + step.penalty * (ratio * z.abs().sum() + (1.0 - ratio) / 2.0 * z.dot(&z));
            assert!((step.objective - objective).abs() < 1e-10 * path.steps[0].objective);
        }
    }

    /// An outlier makes the products of one fold's columns far smaller than those of all rows.
    #[test]
    fn a_fold_is_predicted_by_a_fit_to_the_other_rows(columns in 5..70usize, options in options(), has_outlier: bool, seed: u64) {
        let ((mut a, b), rows) = (mixed(61, columns, seed), 61);
        a[[7, 0]] += if has_outlier { 1e6 } else { 0.0 };
        a.column_mut(columns - 1).assign(&random(rows, 1, seed ^ 1).column(0));
        // Only with a ridge are the coefficients of a wide matrix sure to be unique.
        let options = (options.0, options.1, if columns > 20 { options.2.min(0.9) } else { options.2 });
        let (folds, penalties) = (Folds::shuffled(rows, 4, Seed::new(seed)).unwrap(), [30.0, 3.0, 1.0]);
        let path = pose(&a, &b, options).solve(&Device::cpu(), &penalties, Some(&folds)).unwrap();
        for (fold, errors) in path.validation.unwrap().fold_errors.columns().into_iter().enumerate() {
            let (out, kept): (Vec<_>, Vec<_>) = (0..rows).partition(|&row| folds.of_rows()[row] == fold);
            let penalties = penalties.map(|penalty| penalty * kept.len() as f64 / rows as f64);
            let own = pose(&a.select(Axis(0), &kept), &b.select(Axis(0), &kept), options).solve(&Device::cpu(), &penalties, None).unwrap();
            for ((step, x), error) in own.steps.iter().zip(own.coefficients.rows()).zip(errors) {
                let misses = b.select(Axis(0), &out) - a.select(Axis(0), &out).dot(&x) - step.intercept;
                assert!((misses.pow2().mean().unwrap() / error - 1.0).abs() < 1e-6);
            }
        }
    }
}

#[test]
fn one_digest_for_any_threads_form_and_stop() {
    for (rows, columns) in [(700, 140), (40, 300)] {
        let ((a, b), folds) = (mixed(rows, columns, 1), Folds::shuffled(rows, 3, Seed::new(2)).unwrap());
        let lasso = pose(&a, &b, (true, true, 0.8));
        let (penalties, threads) =
            (lasso.penalties(8, 0.01).unwrap(), |count| Device::cpu().with_threads(count).unwrap());
        let path = lasso.solve(&threads(1), &penalties, Some(&folds)).unwrap();
        assert_eq!(lasso.solve(&threads(3), &penalties, None).unwrap().coefficients, path.coefficients);

        let halves = a.indexed_iter().flat_map(|((row, column), &value)| [(row, column, value / 2.0); 2]);
        let sparse =
            LassoPathProblem::from_entries(a.dim(), Vec::from_iter(halves).into_iter().rev(), &b).unwrap();
        let sparse = sparse.with_intercept(true).with_scaling(true).with_l1_ratio(0.8).unwrap();
        assert_eq!(sparse.solve(&threads(5), &penalties, Some(&folds)).unwrap(), path);

        let jobs = [&lasso, &sparse].map(|problem| problem.job(&penalties, Some(&folds)).unwrap());
        let mut run = Run::new(&jobs[0]);
        run.advance(&threads(2), &Control::new().stop_at(5)).unwrap();
        let mut resumed = Run::from_bytes(&jobs[1], &run.to_bytes().unwrap()).unwrap();
        assert_eq!(run.into_output().unwrap().steps, path.steps[..5]);
        resumed.advance(&threads(2), &Control::new()).unwrap();
        assert_eq!(resumed.into_output().unwrap().digest(), jobs[0].solve(&threads(4)).unwrap().digest());
    }
}

#[test]
fn an_intercept_takes_up_unix_times() {
    let (a, b) = mixed(50, 6, 3);
    let a = (a * 1024.0).round() / 1024.0;
    let solve =
        |a: &Array2<f64>| pose(a, &b, (true, true, 1.0)).solve(&Device::cpu(), &[5.0, 0.1], None).unwrap();
    let [near, far] =
        [0.0, 1.7e9].map(|offset| solve(&(&a + &array![offset, 0.0, 0.0, 0.0, offset, 0.0])).coefficients);
    assert!(largest(&(&near.column(0) - &far.column(0))) < 1e-9 && near[[1, 0]] > 0.5);
}

/// Four columns of 120 make the response, and 60 rows are enough for basis pursuit to find them.
#[test]
fn pivoting_takes_over_at_tiny_penalties() {
    let a = random(60, 120, 5) + 1.0;
    let x =
        Array1::from_shape_fn(120, |column| if column % 30 == 7 { column as f64 / 20.0 - 3.0 } else { 0.0 });
    let lasso = pose(&a, &(a.dot(&x) + 9.0), (true, false, 1.0));
    let path = lasso.solve(&Device::cpu(), &[1e-12, 1e-25], None).unwrap();
    assert!(largest(&(path.coefficients - &x)) < 1e-11 && (path.steps[1].intercept - 9.0).abs() < 1e-11);
    let early = lasso.with_most_sweeps(20).solve(&Device::cpu(), &[1e9, 1e-12], None).unwrap();
    assert!(early.steps.len() == 1 && early.unsolved.unwrap().penalty == 1e-12);
}

#[test]
fn folds_cover_the_rows() {
    assert_eq!(Folds::contiguous(7, 3).unwrap().of_rows(), [0, 0, 0, 1, 1, 2, 2]);
    assert_eq!(Folds::from_labels(&["b", "a", "z", "b"]).unwrap().of_rows(), [1, 0, 2, 1]);
    let [mut first, second] =
        [1, 2].map(|seed| Folds::shuffled(70, 3, Seed::new(seed)).unwrap().of_rows().to_vec());
    assert_ne!(first, second);
    first.sort_unstable();
    assert_eq!(first, Folds::contiguous(70, 3).unwrap().of_rows());
}

#[test]
fn what_has_no_path_is_named() {
    let (a, b, cpu) = (array![[1.0, 0.0, 7.0], [2.0, 0.0, 7.0]], array![1.0, 3.0], Device::cpu());
    let lasso = LassoPathProblem::new(&a, &b).unwrap();
    assert_refused(LassoPathProblem::new(&a, &[1.0]), "2 rows, and the response 1");
    assert_refused(LassoPathProblem::new(&a, &[1.0, f64::NAN]), "the response has NaN in row 1");
    assert_refused(LassoPathProblem::new(&(&a * 1e200), &b), "overflows");
    assert_refused(
        LassoPathProblem::from_entries((2, 3), [(1, 2, f64::INFINITY)], &b),
        "inf in row 1, column 2",
    );
    assert_refused(LassoPathProblem::from_entries((2, 3), [(2, 0, 1.0)], &b), "outside the 2 x 3 matrix");
    assert_refused(
        lasso.clone().with_scaling(true).solve(&cpu, &[1.0], None),
        "column 2 (counted from 0) is constant",
    );
    assert_refused(lasso.clone().with_l1_ratio(0.0), "above 0 and at most 1");
    assert_refused(
        pose(&a, &array![0.1, 0.1], (true, false, 1.0)).penalties(9, 0.1),
        "is the response constant?",
    );
    assert_refused(lasso.solve(&cpu, &[1.0, 2.0, 1.0], None), "the penalty 1 comes twice");
    assert_refused(
        lasso.solve(&cpu, &[1.0], Some(&Folds::contiguous(3, 2).unwrap())),
        "2 rows, and the folds 3",
    );
    assert_refused(Folds::contiguous(2, 3), "3 folds need at least 3 rows");
    assert_refused(Folds::from_labels(&[4, 4]), "at least 2 folds");
}
