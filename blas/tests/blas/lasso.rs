//! The lasso, against scikit-learn 1.9.1 (`Lasso(alpha=penalty / rows, fit_intercept=False, tol=1e-15)`) and the
//! conditions for a minimum.

use crate::{Number, assert_refused, data, in_both_types, largest, random, reader, upload};
use astragal_blas::{LassoProblem, Layout, Vector};
use astragal_gpu_runtime::{Control, Device, Digest, Run};
use astragal_testing::on_every_device;
use ndarray::{Array1, Array2, array};
use proptest::prelude::*;

fn pose<T: Number>(
    device: &Device,
    a: &Array2<f64>,
    b: &Array1<f64>,
) -> astragal_blas::Result<LassoProblem<T>> {
    LassoProblem::new(upload::<T>(device, a, Layout::RowMajor), &Vector::from_array(device, b)?)
}

/// Noise that any language can make.
fn entry(i: usize, j: usize) -> f64 {
    ((i * 7919 + j * 104_729 + i * j % 251 * 1_299_709) % 2001) as f64 / 1000.0 - 1.0
}

fn against_scikit_learn<T: Number>(device: &Device) {
    for (shape, penalty, nonzeros, objective, expected) in [
        ((60, 300), 1.0, 41, 7.558964100047765, [7.01177384329452, 2.879411104736535, -1.2581062862243968]),
        ((400, 150), 5.0, 36, 85.45174128774809, [6.515489062183288, 3.076442567298395, -1.3078782176870123]),
    ] {
        let a = Array2::from_shape_fn(shape, |(i, j)| entry(i, j) + 0.5 * entry(i, j / 10 * 10));
        let b = Array1::from_shape_fn(shape.0, |i| 3.0 * entry(i, 1) - 2.0 * entry(i, 140) + entry(i, 1000));
        let (lasso, slack) =
            (pose::<T>(device, &a, &b).unwrap(), if size_of::<T>() == 4 { 2e-3 } else { 1e-8 });
        let fit = lasso.solve(penalty).unwrap();
        let x = fit.coefficients.mapv(T::into);
        assert!(
            fit.converged && (fit.objective / objective - 1.0).abs() < slack / 10.0,
            "{} after {}",
            fit.objective,
            fit.sweeps
        );
        assert!(
            largest(&(array![x.abs().sum(), x[1], x[140]] - Array1::from(expected.to_vec()))) < slack,
            "{x}"
        );
        assert!(size_of::<T>() == 4 || x.iter().filter(|&&x| x != 0.0).count() == nonzeros);

        assert!(lasso.solve_from(penalty, &fit).unwrap().sweeps <= 6);
        let top = lasso.largest_penalty().unwrap();
        assert!(
            [1.001, 0.999].map(|share| lasso.solve(share * top).unwrap().coefficients.iter().all(T::is_zero))
                == [true, false]
        );
        let early = lasso.with_most_sweeps(1).solve(penalty / 10.0).unwrap();
        assert!(!early.converged && early.sweeps == 6);
    }
}

#[test]
fn it_agrees_with_scikit_learn() {
    in_both_types!(against_scikit_learn);
}

#[test]
fn so_it_does_on_a_surveying_problem() {
    let (Some(a), Some(b)) =
        (data(reader(), "blas/well1033.mtx.gz"), data(reader(), "blas/well1033_rhs1.mtx.gz"))
    else {
        return;
    };
    on_every_device(|device| {
        let lasso = pose::<f64>(device, &a.values, &b.values.column(0).to_owned()).unwrap();
        for (penalty, objective, length) in
            [(10.0, 755412.8197024012, 61383.63253453409), (0.1, 12100.699634206925, 115802.32193573166)]
        {
            let fit = lasso.solve(penalty).unwrap();
            println!("{} sweeps", fit.sweeps);
            assert!(fit.converged && (fit.objective - objective).abs() <= fit.gap + 1e-6, "{fit:?}");
            assert!((fit.coefficients.abs().sum() / length - 1.0).abs() < 1e-7);
        }
    });
}

/// The second column of each pair is at right angles to `b`, and pulls only once the first is in use.
#[test]
fn columns_that_pull_late_come_into_play() {
    let pairs = 300;
    let mut a = Array2::zeros((2 * pairs, 2 * pairs));
    for pair in 0..pairs {
        (a[[2 * pair, pair]], a[[2 * pair + 1, pair]], a[[2 * pair + 1, pairs + pair]]) = (1.0, 1.0, 1.0);
    }
    let b = Array1::from_shape_fn(2 * pairs, |row| if row % 2 == 0 { 5.0 } else { 0.0 });
    // With both in use, the residual of a pair is (2, -1) times the penalty.
    let truth = Array1::from_shape_fn(2 * pairs, |column| if column < pairs { 4.0 } else { -3.5 });
    on_every_device(|device| {
        for layout in [Layout::RowMajor, Layout::ColumnMajor] {
            let side = Vector::from_array(device, &b).unwrap();
            let lasso = LassoProblem::new(upload::<f64>(device, &a, layout), &side).unwrap();
            let warm = lasso.solve_from(0.5, &lasso.solve(3.0).unwrap()).unwrap();
            for fit in [lasso.solve(0.5).unwrap(), warm] {
                assert!(fit.converged && largest(&(fit.coefficients - &truth)) < 1e-6);
            }
        }
    });
}

proptest! {
    #![proptest_config(astragal_testing::seeded(16))]

    /// No column pulls harder than the penalty, and those in use pull just that hard. One is empty, and two are equal.
    #[test]
    fn the_answer_is_a_minimum(rows in 1..80usize, columns in 3..280usize, share in 0.02..1.0, seed: u64) {
        let (mut a, b) = (random(rows, columns, seed), random(rows, 1, !seed).column(0).to_owned());
        a.column_mut(0).fill(0.0);
        let twin = a.column(1).to_owned();
        a.column_mut(columns - 1).assign(&twin);
        on_every_device(|device| {
            let lasso = pose::<f64>(device, &a, &b).unwrap();
            let penalty = share * lasso.largest_penalty().unwrap();
            let fit = lasso.solve(penalty).unwrap();
            for (pull, x) in (a.t().dot(&(&b - a.dot(&fit.coefficients))) / penalty).iter().zip(&fit.coefficients) {
                assert!(fit.converged && pull.abs() < 1.0 + 1e-5 && (*x == 0.0 || (pull - x.signum()).abs() < 1e-5));
            }
        });
    }
}

/// The digests of solves that are saved after so many rounds and resumed. The larger problem ends in the descent, and the
/// smaller in pivoting.
fn digests(device: &Device, stop: u64) -> [[Digest; 2]; 2] {
    fn digest<T: Number>(device: &Device, (rows, columns): (usize, usize), stop: u64) -> Digest {
        let lasso =
            pose::<T>(device, &random(rows, columns, 1), &random(rows, 1, 2).column(0).to_owned()).unwrap();
        let job = lasso.job(lasso.largest_penalty().unwrap() / 5.0, None).unwrap();
        let mut run = Run::new(&job);
        run.advance(device, &Control::new().stop_at(stop)).unwrap();
        let mut resumed = Run::from_bytes(&job, &run.to_bytes().unwrap()).unwrap();
        resumed.advance(device, &Control::new()).unwrap();
        resumed.into_output().unwrap().digest()
    }
    [(50, 129), (500, 700)]
        .map(|shape| [digest::<f32>(device, shape, stop), digest::<f64>(device, shape, stop)])
}

#[test]
fn a_resumed_solve_has_the_digest_of_an_unbroken_one() {
    on_every_device(|device| {
        assert_eq!([2, 3].map(|stop| digests(device, stop)), [digests(device, u64::MAX); 2])
    });
}

#[test]
fn one_digest_on_every_device_and_any_threads() {
    let [truth, other] =
        [1, 3].map(|threads| digests(&Device::cpu().with_threads(threads).unwrap(), u64::MAX));
    assert_eq!(other, truth);
    on_every_device(|device| assert_eq!(digests(device, u64::MAX), truth));
}

#[test]
fn what_has_no_answer_is_named() {
    on_every_device(|device| {
        let (a, b) = (array![[1.0], [2.0]], array![1.0, 1.0]);
        assert_refused(pose::<f32>(device, &a, &array![1.0]), "2 rows, and the right-hand side 1");
        assert_refused(pose::<f32>(device, &a, &array![1.0, f64::NAN]), "right-hand side has NaN in row 1");
        assert_refused(pose::<f32>(device, &(&a * 1e30), &b), "overflows");
        assert_refused(pose::<f32>(device, &(&a * 1e-24), &b), "where squares vanish");
        for penalty in [0.0, -1.0, f64::NAN] {
            assert_refused(pose::<f32>(device, &a, &b).unwrap().solve(penalty), "must be finite and above 0");
        }
        assert_refused(pose::<f32>(device, &a, &b).unwrap().with_tolerance(0.0), "between 0 and 1");
        assert!(pose::<f32>(device, &a, &array![0.0, 0.0]).unwrap().solve(1.0).unwrap().converged);
    });
}
