//! LU, against LAPACK's criteria, closed forms and SciPy's values.

use crate::{
    LAYOUTS, Number, assert_close, assert_refused, data, download, in_both_types, largest, random, reader,
    upload,
};
use astragal_blas::{Error, Layout, Lu, LuMethod, Matrix, Vector};
use astragal_gpu_runtime::Device;
use astragal_testing::on_every_device;
use ndarray::{Array2, Axis, array};

const METHODS: [LuMethod; 4] = [LuMethod::Blocked, LuMethod::Kij, LuMethod::Jki, LuMethod::Vendor];

fn one_norm(matrix: &Array2<f64>) -> f64 {
    largest(&matrix.abs().sum_axis(Axis(0)))
}

/// The ratio of LAPACK's xGET01, from ndarray's product. Its tests accept up to 30.
fn lapack_ratio<T: Number>(a: &Array2<f64>, lu: &Lu<T>) -> f64 {
    let (lower, upper) = (download(&lu.lower().unwrap()), download(&lu.upper().unwrap()));
    assert!(
        largest(&lower) <= 1.0
            && lower.indexed_iter().all(|((i, j), &l)| i >= j || (l == 0.0 && upper[[j, i]] == 0.0))
    );
    let rows: Vec<_> = lu.permutation().iter().map(|&row| row as usize).collect();
    one_norm(&(a.select(Axis(0), &rows) - lower.dot(&upper)))
        / (a.nrows() as f64 * one_norm(a) * T::epsilon().into() / 2.0).max(1e-300)
}

fn passes_lapack<T: Number>(device: &Device) {
    for (size, method) in
        [0, 1, 2, 3, 255, 256, 257].into_iter().flat_map(|size| METHODS.map(|method| (size, method)))
    {
        let (a, b) = (random(size, size, 1), random(size, 3, 2));
        let matrix = upload::<T>(device, &a, LAYOUTS[size % 2]);
        let lu = Lu::new(&matrix, method).unwrap();
        let (ratio, unit) = (lapack_ratio(&a, &lu), size as f64 * T::epsilon().into() / 2.0);
        assert!(ratio < 1.0 && lu.residual(&matrix).unwrap() <= unit, "{method:?} at {size}: {ratio}");

        // The ratios of xGET02 and xGET03.
        let x = download(&lu.solve(&upload::<T>(device, &b, LAYOUTS[size / 2 % 2])).unwrap());
        assert!(one_norm(&(a.dot(&x) - &b)) <= 30.0 * one_norm(&a) * one_norm(&x) * T::epsilon().into());
        let inverse = download(&lu.inverse().unwrap());
        let condition = one_norm(&a) * one_norm(&inverse);
        assert!(one_norm(&(a.dot(&inverse) - Array2::<f64>::eye(size))) <= unit * condition * 2.0);
        let estimate = lu.condition().unwrap();
        assert!(size == 0 || (0.3..1.01).contains(&(estimate / condition)), "{estimate} for {condition}");
    }
}

#[test]
fn every_method_passes_lapacks_tests() {
    in_both_types!(passes_lapack);
}

#[test]
fn so_it_does_at_2000() {
    let a = random(2000, 2000, 3);
    on_every_device(|device| {
        for method in METHODS {
            let lu = Lu::in_place(upload::<f64>(device, &a, Layout::ColumnMajor), method).unwrap();
            assert!(lapack_ratio(&a, &lu) < 1.0, "{method:?}");
            let matrix = upload::<f32>(device, &a, Layout::RowMajor);
            assert!(
                Lu::new(&matrix, method).unwrap().residual(&matrix).unwrap()
                    < 1000.0 * f64::from(f32::EPSILON)
            );
        }
    });
}

#[test]
fn determinants_and_conditions_match_closed_forms() {
    on_every_device(|device| {
        for method in METHODS {
            let factor =
                |a: &Array2<f64>| Lu::new(&upload::<f64>(device, a, Layout::RowMajor), method).unwrap();
            // The second difference has the determinant n + 1, and turning its rows round takes n / 2 swaps.
            for (size, sign) in [(300, 1.0), (302, -1.0)] {
                let lu = factor(&Array2::from_shape_fn((size, size), |(i, j)| {
                    [2.0, -1.0, 0.0][(size - 1 - i).abs_diff(j).min(2)]
                }));
                assert!((lu.log_abs_det() - libm::log(size as f64 + 1.0)).abs() < 1e-10 && lu.sign() == sign);
            }
            let hilbert = |size| Array2::from_shape_fn((size, size), |(i, j)| 1.0 / (i + j + 1) as f64);
            for scale in [1.0, 1e-300, 1e300] {
                let lu = factor(&(hilbert(4) * scale));
                assert!(
                    (lu.condition().unwrap() / 28_375.0 - 1.0).abs() < 1e-9
                        && !lu.is_nearly_singular().unwrap()
                );
            }
            assert!(factor(&hilbert(13)).is_nearly_singular().unwrap());
            let x = factor(&hilbert(3))
                .solve_vector(&Vector::from_slice(device, &[1.0, 0.0, 0.0]).unwrap())
                .unwrap();
            assert_close::<f64>(
                &x.to_array().unwrap().insert_axis(Axis(0)),
                &array![[9.0, -36.0, 30.0]],
                200.0,
            );
        }
    });
}

#[test]
fn what_cannot_be_factored_is_named() {
    on_every_device(|device| {
        for method in METHODS {
            let factor = |a: Array2<f64>| Lu::new(&upload::<f32>(device, &a, Layout::RowMajor), method);
            let mut a = random(300, 300, 1);
            a.column_mut(170).fill(0.0);
            assert!(matches!(factor(a.clone()), Err(Error::Singular { pivot: 170, .. })), "{method:?}");
            assert_refused(factor(array![[1.0, 2.0], [2.0, 4.0]]), "singular: pivot 1");
            a[[200, 7]] = f64::NAN;
            assert_refused(factor(a), "the matrix has NaN in row 200, column 7");
            assert_refused(factor(random(2, 3, 1)), "square matrix, not 2 x 3");
            assert_refused(factor(array![[3e37, 3e38], [-3e37, 3e38]]), "elimination overflows");

            let lu = factor(array![[1e-30]]).unwrap();
            let solve = |b: Array2<f64>| lu.solve(&Matrix::from_array(device, &b).unwrap());
            assert_refused(solve(array![[1.0], [1.0]]), "the matrix has 1 rows, and the right-hand side 2");
            assert_refused(
                solve(array![[1.0, f64::INFINITY]]),
                "the right-hand side has inf in row 0, column 1",
            );
            assert_refused(solve(array![[1e30]]), "the solution overflows");
        }
    });
}

#[test]
fn harwell_boeing_matrices_have_scipys_determinants() {
    for (name, log_abs_det, slack, condition) in [
        ("west0479", 307.61759629, 1e-7, 3.2524e11),
        ("494_bus", 1628.40603261, 1e-7, 2.4154e6),
        ("nnc1374", -6450.13437, 1e-3, 3.7e14),
    ] {
        let Some(a) = data(reader(), &format!("blas/{name}.mtx")).map(|data| data.values) else { continue };
        on_every_device(|device| {
            for method in METHODS {
                let lu = Lu::new(&upload::<f64>(device, &a, Layout::RowMajor), method).unwrap();
                assert!(
                    (lu.log_abs_det() - log_abs_det).abs() < slack && lu.sign() == 1.0,
                    "{name}: {}",
                    lu.log_abs_det()
                );
                assert_eq!(lu.is_nearly_singular().unwrap(), name == "nnc1374");
                // SciPy's is in the 2-norm.
                assert!(
                    lapack_ratio(&a, &lu) < 1.0
                        && (0.5..30.0).contains(&(lu.condition().unwrap() / condition))
                );
            }
        });
    }
    let Some(singular) = data(reader(), "blas/gent113.mtx") else { return };
    on_every_device(|device| {
        for method in METHODS {
            // Whether a pivot comes out as exactly zero is up to the order of the roundings.
            match Lu::new(&upload::<f64>(device, &singular.values, Layout::RowMajor), method) {
                Ok(lu) => assert!(method != LuMethod::Blocked && lu.condition().unwrap() > 1e17),
                refused => assert_refused(refused, "singular: pivot"),
            }
        }
    });
}
