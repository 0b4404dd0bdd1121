//! Seeded families of problems with known answers: bad units, singular systems and tiny penalties.

use crate::{assert_refused, download, largest, random, upload};
use astragal_blas::{LassoProblem, Layout, Lu, LuMethod, Matrix, Svd, Truncation, Vector, solve};
use astragal_gpu_runtime::Device;
use astragal_testing::on_every_device;
use ndarray::{Array1, Array2, Axis, array, s};
use proptest::prelude::*;

fn matrix(device: &Device, array: &Array2<f64>) -> Matrix<f64> {
    upload(device, array, Layout::RowMajor)
}

fn fit(device: &Device, a: &Array2<f64>, b: &Array2<f64>) -> (usize, Array2<f64>) {
    let (svd, all) = (Svd::new(&matrix(device, a)).unwrap(), Truncation::new());
    (svd.rank(all).unwrap(), download(&svd.least_squares(&matrix(device, b), all).unwrap()))
}

/// A column of factors from 1e-12 to 1e12.
fn units(count: usize, seed: u64) -> Array2<f64> {
    random(count, 1, seed).mapv(|x| libm::pow(10.0, 12.0 * x))
}

proptest! {
    #![proptest_config(astragal_testing::seeded(48))]

    #[test]
    fn least_squares_does_not_depend_on_units(columns in 1..12usize, more in 8..200usize, seed: u64) {
        let (a, x, units) = (random(columns + more, columns, seed), random(columns, 2, !seed), units(columns, seed ^ 1));
        on_every_device(|device| {
            let (rank, found) = fit(device, &(&a * &units.t()), &a.dot(&x));
            assert!(rank == columns && largest(&(found * &units - &x)) < 1e-10);
        });
    }

    /// The shortest solution of `A x = A A^T y` is `A^T y`.
    #[test]
    fn too_few_equations_get_the_shortest_solution(rows in 1..10usize, more in 8..30usize, seed: u64) {
        let (a, units) = (random(rows, rows + more, seed), units(rows, seed ^ 1));
        let x = a.t().dot(&random(rows, 1, !seed));
        on_every_device(|device| {
            let (rank, found) = fit(device, &(&a * &units), &(a.dot(&x) * &units));
            assert!(rank == rows && largest(&(found - &x)) < 1e-10);
        });
    }

    #[test]
    fn the_pseudo_inverse_of_a_square_matrix_in_any_units_is_its_inverse(size in 1..12usize, seed: u64) {
        let (a, down, across) = (random(size, size, seed), units(size, seed ^ 1), units(size, seed ^ 2));
        on_every_device(|device| {
            let (rank, inverse) = fit(device, &(&a * &down * across.t()), &Array2::eye(size));
            assert!(rank == size && largest(&(a.dot(&(inverse * &across * down.t())) - Array2::<f64>::eye(size))) < 1e-8);
        });
    }

    /// Columns that are multiples `c` of one column share its coefficient as `c / |c|^2`.
    #[test]
    fn repeated_columns_in_any_units_share_their_part(rank in 1..5usize, rows in 8..30usize, seed: u64) {
        let (base, x, units) = (random(rows, rank, seed), random(rank, 1, !seed), units(3 * rank, seed ^ 1));
        let a = Array2::from_shape_fn((rows, 3 * rank), |(row, column)| base[[row, column / 3]]) * units.t();
        let squares = |group: usize| units.slice(s![3 * group..3 * group + 3, 0]).pow2().sum();
        on_every_device(|device| {
            let (found_rank, found) = fit(device, &a, &base.dot(&x));
            assert_eq!(found_rank, rank);
            for (column, found) in found.column(0).iter().enumerate() {
                let (unit, squares) = (units[[column, 0]], squares(column / 3));
                assert!((found - x[[column / 3, 0]] * unit / squares).abs() * squares.sqrt() < 1e-9);
            }
        });
    }

    /// The shortest solution of `B D x = B D D^T y` is `D^T y`. The columns of `D` come in fours of one unit.
    #[test]
    fn dependent_columns_in_any_units_get_the_shortest_solution(rows in 4..30usize, seed: u64) {
        let (units, d) = (units(3, seed ^ 1), random(3, 12, seed));
        let d = Array2::from_shape_fn((3, 12), |(row, column)| d[[row, column]] * units[[column / 4, 0]]);
        let (a, x) = (random(rows, 3, !seed).dot(&d), d.t().dot(&random(3, 1, seed ^ 2)));
        on_every_device(|device| {
            let (rank, found) = fit(device, &a, &a.dot(&x));
            assert!(rank == 3 && largest(&(found - &x)) < 1e-9 * largest(&x));
        });
    }

    #[test]
    fn square_systems_in_any_units_are_within_their_error(size in 1..40usize, seed: u64) {
        let (a, x) = (random(size, size, seed), random(size, 1, !seed));
        let (down, across) = (units(size, seed ^ 1), units(size, seed ^ 2));
        on_every_device(|device| {
            let (a, b) = (matrix(device, &(&a * &down * across.t())), matrix(device, &(a.dot(&x) * &down)));
            let (solution, x) = (solve(&a, &b, LuMethod::Blocked).unwrap(), &x / &across);
            let miss = largest(&(download(&solution.values) - &x)) / largest(&x);
            assert!(miss < 4.0 * solution.error && solution.error < 1e-7, "{miss} and {}", solution.error);
        });
    }

    #[test]
    fn singular_systems_are_refused_in_any_units(size in 2..60usize, seed: u64, is_scaled: bool) {
        let a = (random(size, size - 1, seed) / 3.0).dot(&random(size - 1, size, !seed));
        let a = if is_scaled { a * units(size, seed ^ 1) * units(size, seed ^ 2).t() } else { a };
        on_every_device(|device| {
            for b in [random(size, 1, seed ^ 3), a.dot(&random(size, 1, seed ^ 3))] {
                let (a, b) = (matrix(device, &a), matrix(device, &b));
                assert_refused(solve(&a, &b, LuMethod::Blocked), "singular");
                assert_refused(Lu::new(&a, LuMethod::Blocked).and_then(|lu| lu.solve(&b)), "singular");
            }
        });
    }

    /// Four columns of 120 make `b`, and 60 rows are enough for basis pursuit to find them.
    #[test]
    fn the_lasso_tends_to_basis_pursuit(exponent in -30..-4, seed: u64, has_ties: bool) {
        let a = random(60, 120, seed).mapv(|x| if has_ties { x.signum() } else { x });
        let x = Array1::from_shape_fn(120, |column| if column % 30 == 7 { column as f64 / 20.0 - 3.0 } else { 0.0 });
        let penalty = libm::pow(10.0, f64::from(exponent));
        on_every_device(|device| {
            let side = Vector::from_array(device, &a.dot(&x)).unwrap();
            let fit = LassoProblem::new(matrix(device, &a), &side).unwrap().solve(penalty).unwrap();
            assert!(fit.converged && largest(&(fit.coefficients - &x)) < penalty + 1e-12);
        });
    }

    /// Noise near the level of rounding blurs the signs by which columns come and go.
    #[test]
    fn the_lasso_ends_on_like_columns_with_faint_noise(noise in -15.0..-9.0, exponent in -20.0..-12.0, seed: u64) {
        let mut a = random(24, 96, seed) * 0.02;
        a.accumulate_axis_inplace(Axis(1), |before, entry| *entry += before);
        a += &random(24, 1, !seed);
        let b = &a.column(10) - &a.column(60) + random(24, 1, seed ^ 1).column(0).mapv(|x| x * libm::pow(10.0, noise));
        on_every_device(|device| {
            let lasso = LassoProblem::new(matrix(device, &a), &Vector::from_array(device, &b).unwrap()).unwrap();
            let fit = lasso.solve(libm::pow(10.0, exponent)).unwrap();
            assert!(fit.converged && largest(&(a.dot(&fit.coefficients) - &b)) < 1e-8);
            assert!(fit.coefficients.abs().sum() < 2.0 + 1e-5);
        });
    }

    /// With `b = A x + r` and `A^T r = penalty sign(x)`, the minimum is `x`.
    #[test]
    fn the_lasso_finds_a_planted_minimum_in_any_units(columns in 1..20usize, exponent in -14..-4, seed: u64) {
        let units = units(columns, seed ^ 1).sqrt().sqrt();
        let (a, x) = (random(40, columns, seed) * units.t(), random(columns, 1, !seed) / &units);
        let penalty = libm::pow(10.0, f64::from(exponent));
        let b = a.dot(&x) + fit(&Device::cpu(), &a.t().to_owned(), &(x.signum() * penalty)).1;
        on_every_device(|device| {
            let side = Vector::from_array(device, b.column(0)).unwrap();
            let fit = LassoProblem::new(matrix(device, &a), &side).unwrap().solve(penalty).unwrap();
            assert!(fit.converged && largest(&((fit.coefficients.insert_axis(Axis(1)) - &x) * &units)) < 1e-10);
        });
    }
}

#[test]
fn polynomials_in_years_and_unix_times_keep_their_highest_power() {
    for (start, step, rows, degree) in
        [(1990.0, 1.0, 35, 3), (1.7e9, 60.0, 60, 1), (1.7e9, 1.0 / 1024.0, 200_000, 1), (1.7e9, 4.0, 3000, 2)]
    {
        let a = Array2::from_shape_fn((rows, degree + 1), |(row, power)| {
            libm::pow(start + step * row as f64, power as f64)
        });
        let b = Array2::from_shape_fn((rows, 1), |(row, _)| libm::pow(step * row as f64, degree as f64));
        on_every_device(|device| {
            let (svd, (rank, x)) = (Svd::new(&matrix(device, &a)).unwrap(), fit(device, &a, &b));
            let error = svd.condition(Truncation::new()).unwrap() * f64::EPSILON;
            assert!(
                rank == degree + 1 && (x[[degree, 0]] - 1.0).abs() < 4.0 * error && error < 0.001,
                "{x}, {error}"
            );
        });
    }
}

/// More columns cannot fit worse, so each family must do as well as its first four columns, which are well conditioned.
#[test]
fn many_like_columns_of_far_different_sizes_still_fit() {
    let families: [fn(f64, f64) -> f64; 7] = [
        |t, k| libm::pow(3.0 * t, k),
        |t, k| libm::pow(10.0, (6.0 * t - 3.0) * k),
        |t, k| libm::pow(10.0 * t, k),
        |t, k| libm::pow(2000.0 * t - 1000.0, k),
        |t, k| libm::pow(1950.0 + 75.0 * t, k),
        |t, k| libm::exp(-(1.0 + 5.0 * t) * 0.1 * libm::pow(1.2, k)),
        |t, k| libm::exp(-60.0 * t * (1.0 + k / 4.0)),
    ];
    for (family, entry) in families.into_iter().enumerate() {
        for (columns, noise) in (6..42).step_by(3).flat_map(|columns| [(columns, 0.0), (columns, 0.01)]) {
            let a =
                Array2::from_shape_fn((80, columns), |(row, column)| entry(row as f64 / 79.0, column as f64));
            let few = a.slice(s![.., ..4]).to_owned();
            let b = (&few / &few.row(79).mapv(|x| x.abs().max(1.0))).sum_axis(Axis(1)).insert_axis(Axis(1));
            let b = b + random(80, 1, 1) * noise;
            on_every_device(|device| {
                let miss = |a: &Array2<f64>| (a.dot(&fit(device, a, &b).1) - &b).pow2().sum().sqrt();
                let (all, few) = (miss(&a), miss(&few));
                assert!(all <= few + 1e-4, "family {family}, {columns} columns: {all} and {few}");
            });
        }
    }
}

/// Two rows with a large weight hold `x[0] + x[1] = 1` and `x[2] = x[3]`, and the others pull `x` toward 1, 2, 3, 5.
#[test]
fn heavy_rows_act_as_constraints() {
    for weight in [1e9, 1e14, 1e18, 1e30] {
        let (mut a, b) = (Array2::zeros((6, 4)), array![[1.0], [2.0], [3.0], [5.0], [weight], [0.0]]);
        a.slice_mut(s![..4, ..]).assign(&Array2::eye(4));
        a.slice_mut(s![4.., ..]).assign(&(array![[1.0, 1.0, 0.0, 0.0], [0.0, 0.0, 1.0, -1.0]] * weight));
        on_every_device(|device| {
            let (rank, x) = fit(device, &a, &b);
            assert!(rank == 4 && largest(&(&x - array![[0.0], [1.0], [4.0], [4.0]])) < 1e-12, "{x}");
        });
    }
}

/// The rows are those of Hilbert's matrix, with weights from 1e-9 to 1e9.
#[test]
fn weights_on_an_ill_conditioned_fit_do_not_lower_its_rank() {
    let weights = random(25, 1, 1).mapv(|x| libm::ldexp(1.0, (30.0 * x) as i32));
    let a =
        Array2::from_shape_fn((25, 9), |(row, column)| 1.0 / ((row * 7 % 25) + column + 1) as f64) * weights;
    on_every_device(|device| {
        let (rank, x) = fit(device, &a, &a.dot(&Array2::ones((9, 1))));
        assert!(rank == 9 && largest(&(&x - 1.0)) < 1e-2, "{rank}: {x}");
    });
}

/// The constant is the sum of the two groups' columns, and the shortest solution has a third of their levels' sum.
#[test]
fn dependent_columns_beside_unix_times_share_their_part() {
    for rows in [60, 100_000] {
        let entry = |(row, column): (usize, usize)| {
            [1.0, (row % 2) as f64, (1 - row % 2) as f64, 1.7e9 + 60.0 * row as f64][column]
        };
        let (a, x) = (
            Array2::from_shape_fn((rows, 4), entry),
            array![[-1e6], [-5e5 + 1.0], [-5e5 - 1.0], [1.0 / 1024.0]],
        );
        on_every_device(|device| {
            let (rank, found) = fit(device, &a, &a.dot(&x));
            assert!(rank == 3 && largest(&(&found / &x - 1.0)) < 1e-6, "{found}");
        });
    }
}

/// The equations give `x[2] = 2e-20` and `x[0] + 2 x[1] = 5`.
#[test]
fn too_few_equations_with_a_large_column_get_the_shortest_solution() {
    let a = array![[1.0, 2.0, 1e20], [1.0, 2.0, 2e20]];
    on_every_device(|device| {
        let (rank, found) = fit(device, &a, &array![[7.0], [9.0]]);
        assert!(rank == 2 && largest(&(&found / &array![[1.0], [2.0], [2e-20]] - 1.0)) < 1e-13, "{found}");
    });
}

#[test]
fn bad_conditions_and_growth_do_not_keep_a_system_from_its_solution() {
    let (mut doubling, mut wilkinson) = (Array2::eye(100), Array2::eye(100));
    for row in 1..100 {
        doubling[[row - 1, row]] = -2.0;
        wilkinson.slice_mut(s![row, ..row]).fill(-1.0);
    }
    wilkinson.column_mut(99).fill(1.0);
    let powers = Array2::from_shape_fn((100, 1), |(row, _)| libm::ldexp(1.0, 99 - row as i32));
    // Hilbert's matrix times the least common multiple of 1 to 19, so that it is exact.
    let hilbert = Array2::from_shape_fn((10, 10), |(row, column)| 232_792_560.0 / (row + column + 1) as f64);
    for (a, x, most) in [
        (doubling, powers, 1e-13),
        (wilkinson, random(100, 1, 1), 1e-11),
        (hilbert, Array2::ones((10, 1)), 1e-2),
    ] {
        on_every_device(|device| {
            let solution = solve(&matrix(device, &a), &matrix(device, &a.dot(&x)), LuMethod::Kij).unwrap();
            let miss = largest(&(download(&solution.values) - &x)) / largest(&x);
            assert!(miss < 4.0 * solution.error && solution.error < most, "{miss} and {}", solution.error);
        });
    }
}

/// The columns of a factorial design are at right angles, and all but the first also to `b`. Their pulls are rounding.
#[test]
fn the_lasso_ends_where_only_rounding_pulls() {
    let level = |row: usize, factor: usize| if row >> factor & 1 == 1 { 0.1 } else { -0.1 };
    let a = Array2::from_shape_fn((16, 5), |(row, column)| match column {
        4 => level(row, 3) * level(row, 2) * 7.0,
        _ => level(row, 3 - column),
    });
    let b = Array1::from_shape_fn(16, |row| {
        level(row, 3) * 3.0 + level(row, 2) * level(row, 1) * level(row, 0) * 77.0 + 0.3
    });
    on_every_device(|device| {
        let lasso = LassoProblem::new(matrix(device, &a), &Vector::from_array(device, &b).unwrap()).unwrap();
        let fit = lasso.solve(1e-25).unwrap();
        assert!(fit.converged && largest(&(fit.coefficients - array![3.0, 0.0, 0.0, 0.0, 0.0])) < 1e-12);
    });
}
