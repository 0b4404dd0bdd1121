//! Batched LU.

use crate::{Number, assert_refused, largest, random};
use astragal_blas::{Batch, BatchLu, LuStatus};
use astragal_gpu_runtime::{Device, Digest};
use astragal_testing::{on_every_device, same_on_every_device};
use ndarray::{Array2, Array3, Axis, array};

fn stack(count: usize, rows: usize, columns: usize, seed: u64) -> Array3<f64> {
    random(count, rows * columns, seed).into_shape_with_order((count, rows, columns)).unwrap()
}

/// Checks each matrix by LAPACK's ratios, and gives a digest of all results.
fn factor_and_solve<T: Number>(device: &Device, a: &Array3<f64>) -> Digest {
    let ((count, n, _), epsilon) = (a.dim(), T::epsilon().into());
    let (lu, b) = (BatchLu::new(Batch::<T>::from_array(device, a).unwrap()).unwrap(), stack(count, n, 2, 7));
    let mut sides = Batch::<T>::from_array(device, &b).unwrap();
    lu.solve_in_place(&mut sides).unwrap();
    let [factors, x] = [lu.factors(), &sides].map(|batch| batch.to_array().unwrap().mapv(T::into));
    let (rows, statuses) = (lu.permutations().unwrap(), lu.statuses().unwrap());
    for (index, status) in statuses.iter().enumerate() {
        let [a, b, factors, x] = [a, &b, &factors, &x].map(|stack| stack.index_axis(Axis(0), index));
        let lower =
            Array2::from_shape_fn((n, n), |(i, j)| if i > j { factors[[i, j]] } else { f64::from(i == j) });
        let upper = Array2::from_shape_fn((n, n), |(i, j)| if i <= j { factors[[i, j]] } else { 0.0 });
        let order: Vec<_> = rows.row(index).iter().map(|&row| usize::from(row)).collect();
        assert!(
            largest(&lower) <= 1.0
                && largest(&(a.select(Axis(0), &order) - lower.dot(&upper))) <= 4.0 * n as f64 * epsilon
        );
        match upper.diag().iter().position(|&pivot| pivot == 0.0) {
            Some(pivot) => {
                assert!(*status == LuStatus::Singular(pivot as u8) && x.iter().all(|x| x.is_nan()))
            }
            // The product of the pivots is the determinant, which for integers is 0 or at least 1.
            None if *status == LuStatus::NearlySingular => {
                assert!(upper.diag().product().abs() < 0.5 && x.iter().all(|x| x.is_nan()))
            }
            None => assert!(
                *status == LuStatus::Factored
                    && largest(&(a.dot(&x) - b)) <= 4.0 * n as f64 * epsilon * largest(x).max(1.0)
            ),
        }
    }
    let numbers =
        factors.iter().chain(&x).flat_map(|value| if value.is_nan() { [0; 8] } else { value.to_le_bytes() });
    Digest::of(&numbers.chain(rows).collect::<Vec<_>>())
}

#[test]
fn factors_are_right_and_the_same_on_every_device() {
    let mut digests = Vec::new();
    for n in [1, 2, 3, 4, 5, 8, 13, 16, 17, 32] {
        // Small integers give tied pivots and singular matrices, and the third kind ties in the upper 32 bits alone.
        let (plain, tied) = (stack(301, n, n, 1), stack(301, n, n, 2).round());
        let nearly_tied = (&tied + &plain * 1e-12) * 0.5;
        let all = ndarray::concatenate![Axis(0), plain, tied, nearly_tied];
        digests.push(same_on_every_device(|device| factor_and_solve::<f64>(device, &all)));
        if [3, 16, 32].contains(&n) {
            digests.push(same_on_every_device(|device| {
                factor_and_solve::<f32>(device, &all.slice(ndarray::s![..602, .., ..]).to_owned())
            }));
        }
    }
    let all = Digest::of(digests.iter().map(Digest::to_string).collect::<String>().as_bytes());
    assert_eq!(all.to_string(), "970bc5c65e68306476a0f50816fd21b9");
}

#[test]
fn a_bad_matrix_leaves_the_others_alone() {
    let (nan, big) = (f64::NAN, 3e38);
    let a = array![
        [[2.0, nan], [1.0, 1.0]],
        [[2.0, 0.0], [0.0, 4.0]],
        [[0.0, 1.0], [0.0, f64::INFINITY]],
        [[1.0, big], [-1.0, big]],
        [[0.0, 1.0], [0.0, 2.0]]
    ];
    on_every_device(|device| {
        let batch = |a: &Array3<f64>| Batch::<f32>::from_array(device, a).unwrap();
        let (lu, mut sides) = (BatchLu::new(batch(&a)).unwrap(), batch(&Array3::ones((5, 2, 1))));
        use LuStatus::*;
        assert_eq!(lu.statuses().unwrap(), [NotFinite, Factored, NotFinite, NotFinite, Singular(0)]);
        lu.solve_in_place(&mut sides).unwrap();
        assert!(sides.buffer().to_vec().unwrap().into_iter().filter(|x| !x.is_nan()).eq([0.5, 0.25]));

        assert_refused(lu.solve_in_place(&mut batch(&Array3::ones((4, 2, 1)))), "the shape [4, 2, 1]");
        assert_refused(BatchLu::new(batch(&Array3::ones((1, 2, 3)))), "square matrices, not 2 x 3");
        assert_refused(BatchLu::new(batch(&Array3::ones((1, 33, 33)))), "1 to 32 rows, not 33");
        assert_eq!(BatchLu::new(batch(&Array3::ones((0, 2, 2)))).unwrap().statuses().unwrap(), []);
    });
}

/// The statuses of 200 matrices of this size and rank, half of them with units from 1e-6 to 1e6.
fn statuses<T: Number>(device: &Device, n: usize, rank: usize) -> Vec<LuStatus> {
    let mut a = Array3::zeros((200, n, n));
    for (seed, mut matrix) in (0..).step_by(4).zip(a.outer_iter_mut()) {
        let spread = if seed % 8 == 0 { 6.0 } else { 0.0 };
        let units = |seed| random(n, 1, seed).mapv(|x| libm::pow(10.0, spread * x));
        let plain = match rank < n {
            true => (random(n, rank, seed) / 3.0).dot(&random(rank, n, seed + 1)),
            false => random(n, n, seed) + Array2::<f64>::eye(n) * (2.0 + n as f64).sqrt(),
        };
        matrix.assign(&(plain * units(seed + 2).t() * units(seed + 3).sqrt().sqrt()));
    }
    BatchLu::new(Batch::<T>::from_array(device, &a).unwrap()).unwrap().statuses().unwrap()
}

#[test]
fn matrices_that_only_rounding_keeps_from_being_singular_are_flagged_in_any_units() {
    for n in [2, 3, 4, 7, 16, 32] {
        for statuses in [statuses::<f32>, statuses::<f64>] {
            let factored = |rank| {
                let all = same_on_every_device(|device| statuses(device, n, rank));
                all.into_iter().filter(|&status| status == LuStatus::Factored).count()
            };
            assert_eq!([n / 2, n - 1, n].map(factored), [0, 0, 200], "{n} rows");
        }
    }
}
