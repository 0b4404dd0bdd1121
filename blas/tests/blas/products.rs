//! Conversions and products, against ndarray's own.

use crate::{LAYOUTS, Number, assert_close, assert_refused, download, in_both_types, random, upload};
use astragal_blas::*;
use astragal_gpu_runtime::Device;
use astragal_testing::on_every_device;
use ndarray::{Array2, Array3, Axis, array, s};

fn number<T: Number>(value: f64) -> T {
    num_traits::cast(value).unwrap()
}

#[test]
fn any_layout_comes_back_as_it_went() {
    let table = random(70, 45, 1);
    on_every_device(|device| {
        for view in [
            table.view(),
            table.t(),
            table.slice(s![..;-2, 3..;3]),
            table.slice(s![..0, ..]),
            table.slice(s![.., 5..6]),
        ] {
            let matrix = Matrix::<f64>::from_array(device, view).unwrap();
            let theirs = matrix.to_nalgebra().unwrap();
            assert!(
                theirs.shape() == view.dim() && view.indexed_iter().all(|(at, value)| theirs[at] == *value)
            );
            assert_eq!(download(&Matrix::from_nalgebra(device, &theirs).unwrap()), view);
            for layout in LAYOUTS {
                assert_eq!(download(&matrix.view().to_matrix(layout).unwrap()), view);
                assert_eq!(download(&matrix.t().to_matrix(layout).unwrap()), view.t());
            }
            assert_eq!(download(&matrix.to_device(&Device::cpu()).unwrap().transposed()), view.t());
        }
        let fixed = nalgebra::Matrix2x3::new(1f32, 2.0, 3.0, 4.0, 5.0, 6.0);
        assert_eq!(
            download(&Matrix::from_nalgebra(device, &fixed.columns(1, 2)).unwrap()),
            array![[2.0, 3.0], [5.0, 6.0]]
        );
        assert_eq!(
            Vector::from_nalgebra(device, &fixed.column(2)).unwrap().to_nalgebra().unwrap(),
            fixed.column(2)
        );
        assert_eq!(
            Vector::<f64>::from_array(device, table.column(3)).unwrap().to_array().unwrap(),
            table.column(3)
        );
    });
}

fn rows_and_columns<T: Number>(device: &Device) {
    for (layout, length) in
        LAYOUTS.into_iter().flat_map(|layout| [0, 1, 257, 70_001].map(|length| (layout, length)))
    {
        let (a, mut expected) = (random(length, 3, 1), random(3, length, 2));
        let (tall, mut wide) = (upload::<T>(device, &a, layout), upload::<T>(device, &expected, layout));
        let (x, y) = (tall.column(1).unwrap(), tall.column(2).unwrap());
        axpy(number(0.5), x, wide.row_mut(0).unwrap()).unwrap();
        scal(number(-3.0), wide.row_mut(0).unwrap()).unwrap();
        axpy_into(number(2.0), x, y, wide.row_mut(2).unwrap()).unwrap();
        copy(y, wide.row_mut(1).unwrap()).unwrap();
        let first = (&expected.row(0) + &a.column(1) * 0.5) * -3.0;
        expected.assign(&ndarray::stack![Axis(0), first, a.column(2), &a.column(1) * 2.0 + a.column(2)]);
        assert_close::<T>(&download(&wide), &expected, 2.0);

        let sums = [dot(x, wide.row(2).unwrap()), norm(x), norm(wide.row(1).unwrap())]
            .map(|sum| sum.unwrap().into());
        let length_of = |column| a.column(column).dot(&a.column(column)).sqrt();
        for (got, expected) in
            sums.into_iter().zip([a.column(1).dot(&expected.row(2)), length_of(1), length_of(2)])
        {
            assert_close::<T>(&array![[got]], &array![[expected]], 200.0);
        }
    }
    for size in [T::max_value() / number(8.0), T::min_positive_value() * number(4.0)] {
        let sides = Vector::from_slice(device, &[size * number(3.0), size * number(-4.0)]).unwrap();
        assert!(((norm(&sides).unwrap() / size).into() - 5.0).abs() < 1e-5);
    }
    assert!(norm(&Vector::from_slice(device, &[T::one(), T::nan()]).unwrap()).unwrap().is_nan());
}

#[test]
fn vector_operations_take_rows_and_columns() {
    in_both_types!(rows_and_columns);
}

fn products<T: Number>(device: &Device) {
    for (m, k, n) in [(1, 1, 1), (5, 1, 3), (1, 7, 1), (3, 4, 1), (65, 130, 33), (4, 0, 3), (0, 3, 2)] {
        let (a, b, c) = (random(m, k, 1), random(k, n, 2), random(m, n, 3));
        for choice in 0..8 {
            let [left, right, target] = [0, 1, 2].map(|bit| LAYOUTS[choice >> bit & 1]);
            let (ours, transposed) =
                (upload::<T>(device, &a, left), upload::<T>(device, &b.t().to_owned(), right));
            for method in [ProductMethod::Blocked, ProductMethod::Vendor] {
                let mut result = upload::<T>(device, &c, target);
                method.gemm(number(2.0), &ours, transposed.t(), number(-0.5), &mut result).unwrap();
                assert_close::<T>(&download(&result), &(a.dot(&b) * 2.0 - &c * 0.5), 20.0);
            }
            assert_close::<T>(&download(&matmul(&transposed, ours.t()).unwrap()), &b.t().dot(&a.t()), 20.0);

            for beta in [3.0, 0.0] {
                // With a beta of 0, what was there does not matter.
                let mut result = upload::<T>(device, &c, target);
                scal(if beta == 0.0 { T::nan() } else { T::one() }, result.column_mut(0).unwrap()).unwrap();
                gemv(
                    number(2.0),
                    &ours,
                    transposed.row(0).unwrap(),
                    number(beta),
                    result.column_mut(0).unwrap(),
                )
                .unwrap();
                let mut expected = c.clone();
                expected.column_mut(0).assign(&(a.dot(&b.column(0)) * 2.0 + &c.column(0) * beta));
                assert_close::<T>(&download(&result), &expected, 20.0);
            }
        }
    }
}

#[test]
fn products_take_every_layout() {
    in_both_types!(products);
}

#[test]
fn a_stack_sums() {
    on_every_device(|device| {
        for shape in [(1000, 3, 5), (1, 1, 1), (0, 2, 2), (3, 0, 2)] {
            let stack = Array3::from_shape_fn(shape, |(i, j, k)| (i * j + k) as f64);
            assert_eq!(
                download(&Batch::<f32>::from_array(device, &stack).unwrap().sum().unwrap()),
                stack.sum_axis(Axis(0))
            );
        }
    });
}

#[test]
fn wrong_shapes_and_devices_are_named() {
    on_every_device(|device| {
        let matrix =
            |rows, columns| Matrix::<f64>::from_array(device, &Array2::<f64>::ones((rows, columns))).unwrap();
        let vector = |length| Vector::<f64>::zeros(device, length).unwrap();
        assert_refused(axpy(1.0, &vector(2), &mut vector(3)), "one vector has 2 elements, and another 3");
        assert_refused(axpy_into(1.0, &vector(2), &vector(2), &mut vector(1)), "another 1");
        assert_refused(
            gemv(1.0, &matrix(2, 3), &vector(2), 0.0, &mut vector(2)),
            "a 2 x 3 matrix does not take 2 elements to 2",
        );
        assert_refused(matmul(&matrix(2, 3), &matrix(2, 3)), "a 2 x 3 matrix cannot multiply a 2 x 3 one");
        assert_refused(
            gemm(1.0, &matrix(2, 3), &matrix(3, 4), 0.0, &mut matrix(4, 2)),
            "is 2 x 4, and its target 4 x 2",
        );
        assert_refused(matrix(2, 3).row(2), "no row 2 among 2");
        assert_refused(Matrix::from_buffer(vector(4).into_buffer()), "two dimensions");
        assert_refused(Matrix::<f32>::zeros(device, 1 << 24, 1 << 24, Layout::RowMajor), "out of memory");
        if device.is_gpu() {
            assert_refused(dot(&vector(2), &Vector::zeros(&Device::cpu(), 2).unwrap()), "and another on cpu");
        }
    });
}
