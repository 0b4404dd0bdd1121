//! Products, LU and solves have the bits of the textbook's loops, on every device and at every tile's edge.

use crate::{LAYOUTS, Number, in_both_types, random, upload};
use astragal_blas::*;
use astragal_testing::{on_every_device, same_on_every_device};
use ndarray::{Array2, Axis, s};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

fn narrow<T: Number>(array: &Array2<f64>) -> Array2<T> {
    array.mapv(|value| num_traits::cast(value).unwrap())
}

fn bits<T: Number>(array: &Array2<T>) -> Array2<u64> {
    array.mapv(|value| value.into().to_bits())
}

/// Numbers that fill an `f64`.
fn full(rows: usize, columns: usize, seed: u64) -> Array2<f64> {
    random(rows, columns, seed) / 3.0
}

fn products<T: Number>(device: &Device) {
    let edges = [1, 2, 5, 6, 7, 15, 16, 17, 31, 32, 33, 63, 64, 65, 127, 128, 129, 193];
    let small = (0..3 * edges.len())
        .map(|case| [1, 5, 7].map(|step| edges[(case * step + case / edges.len() * step) % edges.len()]));
    let large =
        [[33, 385, 13], [385, 20, 7], [3, 5, 2053], [1537, 17, 1409], [1537, 257, 1409], [1409, 1025, 1409]];
    for (case, [m, k, n]) in small.chain(large).enumerate() {
        let (a, b, c) = (full(m, k, 1), full(k, n, 2), full(m, n, 3));
        let [left, right, target] = [0, 1, 2].map(|bit| LAYOUTS[case >> bit & 1]);
        let (alpha, beta) =
            [(T::one(), T::zero()), (-T::one(), T::one()), (T::one(), T::epsilon() + T::one())][case % 3];
        let mut found = upload::<T>(device, &c, target);
        gemm(alpha, &upload::<T>(device, &a, left), &upload::<T>(device, &b, right), beta, &mut found)
            .unwrap();
        let (a, b, c, found) = (narrow::<T>(&a), narrow::<T>(&b), narrow::<T>(&c), found.to_array().unwrap());
        for ((i, j), &found) in found.indexed_iter().step_by(if m * n > 1 << 20 { 101 } else { 1 }) {
            let chain = (0..k).fold(beta * c[[i, j]], |sum, k| (alpha * a[[i, k]]).mul_add(b[[k, j]], sum));
            assert!(found == chain, "entry ({i}, {j}) of {m} x {k} x {n}");
        }
    }
}

#[test]
fn each_entry_of_a_product_is_one_chain() {
    in_both_types!(products);
}

#[test]
fn a_product_keeps_the_sign_of_a_zero() {
    on_every_device(|device| {
        for (alpha, factor) in [(1.0, -0.0), (-1.0, 0.0)] {
            let matrix =
                |value: f64| Matrix::<f64>::from_array(device, &Array2::from_elem((3, 3), value)).unwrap();
            let mut c = matrix(-0.0);
            gemm(alpha, &matrix(1.0), &matrix(factor), 1.0, &mut c).unwrap();
            assert!(c.buffer().to_vec().unwrap().iter().all(|zero| zero.is_sign_negative()));
        }
    });
}

#[test]
fn long_sums_in_f32_keep_their_digits() {
    on_every_device(|device| {
        let length = 1 << 21;
        let values = Matrix::<f32>::from_array(device, &random(length, 1, 1)).unwrap();
        let truth =
            values.buffer().to_vec().unwrap().iter().map(|&it| f64::from(it) * f64::from(it)).sum::<f64>();
        let column = values.column(0).unwrap();
        for sum in
            [matmul(values.t(), &values).unwrap().buffer().get(0).unwrap(), dot(column, column).unwrap()]
        {
            assert!((f64::from(sum) / truth - 1.0).abs() < 1e-5, "{sum} for {truth}");
        }
    });
}

fn sums<T: Number>() {
    for (rows, length) in [(1, 1), (3, 31), (33, 33), (1025, 130), (2, 4096), (35, 4097), (1, 140_000)] {
        let (a, x, y) = (full(rows, length, 1), full(length, 2, 2), full(rows, 2, 3));
        let [first, second] = LAYOUTS.map(|layout| {
            same_on_every_device(|device| {
                let [a, x, mut y] = [&a, &x, &y].map(|array| upload::<T>(device, array, layout));
                let (factor, column) = (T::one() + T::epsilon(), x.column(1).unwrap());
                gemv(factor, &a, column, -factor, y.column_mut(0).unwrap()).unwrap();
                let sums =
                    [dot(a.row(0).unwrap(), column), norm(column)].map(|sum| sum.unwrap().into().to_bits());
                gemm(factor, &a, &x, factor, &mut y).unwrap();
                (bits(&y.to_array().unwrap()), sums)
            })
        });
        assert_eq!(first, second);
    }
}

#[test]
fn sums_have_one_order_in_both_layouts() {
    sums::<f32>();
    sums::<f64>();
}

/// The factors and the permutation.
fn textbook_lu<T: Number>(mut a: Array2<T>) -> (Array2<T>, Vec<u32>) {
    let (size, mut rows) = (a.nrows(), Vec::from_iter(0..a.nrows() as u32));
    for k in 0..size {
        let pivot = (k..size).fold(k, |best, i| if a[[i, k]].abs() > a[[best, k]].abs() { i } else { best });
        rows.swap(k, pivot);
        (0..size).for_each(|j| a.swap([k, j], [pivot, j]));
        for i in k + 1..size {
            a[[i, k]] = a[[i, k]] / a[[k, k]];
            (k + 1..size).for_each(|j| a[[i, j]] = (-a[[i, k]]).mul_add(a[[k, j]], a[[i, j]]));
        }
    }
    (a, rows)
}

fn textbook_solve<T: Number>(factors: &Array2<T>, mut x: Array2<T>) -> Array2<T> {
    let size = factors.nrows();
    for mut x in x.columns_mut() {
        for k in 0..size {
            (k + 1..size).for_each(|i| x[i] = (-factors[[i, k]]).mul_add(x[k], x[i]));
        }
        for k in (0..size).rev() {
            x[k] = x[k] / factors[[k, k]];
            (0..k).for_each(|i| x[i] = (-factors[[i, k]]).mul_add(x[k], x[i]));
        }
    }
    x
}

fn eliminations<T: Number>() {
    for (case, size) in
        [1, 2, 15, 16, 17, 31, 32, 33, 65, 127, 128, 129, 160, 255, 256, 257, 390].into_iter().enumerate()
    {
        // Few different entries give pivots that tie.
        let a = if case % 2 == 0 {
            full(size, size, 1)
        } else {
            (random(size, size, 1) * 2.0).round() + Array2::<f64>::eye(size) * 0.5
        };
        let b = full(size, [1, 2, 9, 17][case % 4], 2);
        let (factors, rows) = textbook_lu(narrow::<T>(&a));
        let x = textbook_solve(
            &factors,
            narrow(&b.select(Axis(0), &Vec::from_iter(rows.iter().map(|&row| row as usize)))),
        );
        on_every_device(|device| {
            let lu = Lu::new(&upload::<T>(device, &a, LAYOUTS[case / 2 % 2]), LuMethod::Blocked).unwrap();
            assert_eq!(lu.permutation(), rows, "{size} rows");
            assert!(bits(&lu.factors().to_array().unwrap()) == bits(&factors), "{size} rows");
            let solved = lu.apply_inverse(&upload::<T>(device, &b, Layout::RowMajor)).unwrap();
            assert!(bits(&solved.to_array().unwrap()) == bits(&x), "{size} rows");
        });
    }
}

#[test]
fn lu_and_its_solves_are_the_textbooks() {
    eliminations::<f32>();
    eliminations::<f64>();
}

#[test]
fn so_are_the_estimates_that_decide_on_a_solution() {
    let (a, b) = (full(300, 300, 1), full(300, 2, 2));
    same_on_every_device(|device| {
        let [a, b] = [&a, &b].map(|array| upload::<f64>(device, array, Layout::RowMajor));
        let (solution, lu) =
            (solve(&a, &b, LuMethod::Blocked).unwrap(), Lu::new(&a, LuMethod::Blocked).unwrap());
        [solution.error, solution.condition, lu.residual(&a).unwrap()].map(f64::to_bits)
    });
}

/// A GPU's panels change their form at these sizes. The CPU of a machine without a GPU is spared them.
#[test]
fn large_decompositions_agree_with_the_cpus() {
    for gpu in astragal_testing::gpus() {
        let all = random(16_400, 16_400, 1);
        for (size, is_double) in [(2049, true), (8200, true), (8193, false), (16_400, false)] {
            fn factors<T: Number>(device: &Device, a: ndarray::ArrayView2<'_, f64>) -> (Vec<T>, Vec<u32>) {
                let lu = Lu::new(&Matrix::<T>::from_array(device, a).unwrap(), LuMethod::Blocked).unwrap();
                (lu.factors().buffer().to_vec().unwrap(), lu.permutation().to_vec())
            }
            let (a, cpu) = (all.slice(s![..size, ..size]), Device::cpu());
            match is_double {
                true => assert!(factors::<f64>(&gpu, a) == factors(&cpu, a), "{size} rows"),
                false => assert!(factors::<f32>(&gpu, a) == factors(&cpu, a), "{size} rows"),
            }
        }
    }
}

#[test]
fn products_and_decompositions_can_be_interrupted() {
    on_every_device(|device| {
        let flag = Arc::new(AtomicBool::new(false));
        let a = upload::<f64>(
            &device.clone().with_interrupt(flag.clone()),
            &random(300, 300, 1),
            Layout::RowMajor,
        );
        flag.store(true, Ordering::Relaxed);
        for error in [matmul(&a, &a).unwrap_err(), Lu::new(&a, LuMethod::Blocked).unwrap_err()] {
            assert_eq!(error, Error::Runtime(runtime::Error::Interrupted));
        }
    });
}
