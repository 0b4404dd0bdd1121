//! The pseudo-inverse, against Penrose's conditions and SciPy's values.

use crate::{
    LAYOUTS, Number, assert_close, assert_refused, data, download, in_both_types, random, reader, upload,
};
use astragal_blas::{Layout, Svd, Truncation};
use astragal_gpu_runtime::Device;
use astragal_testing::on_every_device;
use ndarray::{Array2, array};

fn penrose<T: Number>(device: &Device) {
    let shapes =
        [(1, 1, 1), (5, 1, 1), (1, 5, 1), (70, 40, 40), (40, 70, 12), (33, 33, 5), (4, 3, 0), (0, 3, 0)];
    for ((rows, columns, rank), layout) in
        shapes.into_iter().flat_map(|shape| LAYOUTS.map(|layout| (shape, layout)))
    {
        let a = random(rows, rank, 1).dot(&random(rank, columns, 2))
            + Array2::<f64>::eye(70)
                .slice(ndarray::s![..rows, ..columns])
                .mapv(|x| x * f64::from(u8::from(rank == 40)) * 9.0);
        let svd = Svd::new(&upload::<T>(device, &a, layout)).unwrap();
        assert_eq!(svd.rank(Truncation::new()).unwrap(), rank);
        let values =
            Array2::from_diag(&svd.values().iter().copied().map(T::into).collect::<ndarray::Array1<f64>>());
        assert_close::<T>(&download(svd.u()).dot(&values).dot(&download(svd.v()).t()), &a, 200.0);

        let p = download(&svd.pseudo_inverse(Truncation::new()).unwrap());
        let (left, right) = (a.dot(&p), p.dot(&a));
        for (got, expected) in [
            (left.dot(&a), a),
            (right.dot(&p), p.clone()),
            (left.t().to_owned(), left),
            (right.t().to_owned(), right),
        ] {
            assert_close::<T>(&got, &expected, 500.0);
        }
        let b = random(rows, 3, 3);
        let x = svd.least_squares(&upload::<T>(device, &b, layout), Truncation::new()).unwrap();
        assert_close::<T>(&download(&x), &p.dot(&b), 500.0);
    }
}

#[test]
fn the_pseudo_inverse_meets_penroses_conditions() {
    in_both_types!(penrose);
}

#[test]
fn many_rows_in_f32_do_not_hide_a_real_direction() {
    let mut a = random(100_000, 2, 1) * 15.0 + 115.0;
    a.column_mut(0).fill(1.0);
    on_every_device(|device| {
        let [a, b] =
            [&a, &a.dot(&array![[5.0], [2.0]])].map(|array| upload::<f32>(device, array, Layout::RowMajor));
        let x = download(&Svd::new(&a).unwrap().least_squares(&b, Truncation::new()).unwrap());
        assert!(crate::largest(&(&x - array![[5.0], [2.0]])) < 0.05, "{x}");
    });
}

#[test]
fn truncation_keeps_what_it_is_told_at_any_scale() {
    on_every_device(|device| {
        for scale in [1.0, 1e-200, 1e200] {
            let a = array![[0.0, 2.0, 0.0], [0.0, 0.0, 0.5], [-4.0, 0.0, 0.0], [0.0, 0.0, 0.0]] * scale;
            let svd = Svd::new(&upload::<f64>(device, &a, Layout::RowMajor)).unwrap();
            let inverse = |truncation| download(&svd.pseudo_inverse(truncation).unwrap()) * scale;
            let mut expected = array![[0.0, 0.0, -0.25, 0.0], [0.5, 0.0, 0.0, 0.0], [0.0, 2.0, 0.0, 0.0]];
            assert_close::<f64>(&inverse(Truncation::new()), &expected, 10.0);
            expected[[2, 1]] = 0.0;
            assert_close::<f64>(&inverse(Truncation::new().with_smallest(scale)), &expected, 10.0);
            expected[[1, 0]] = 0.0;
            assert_close::<f64>(
                &inverse(Truncation::new().with_smallest(scale).with_most(1)),
                &expected,
                10.0,
            );
            assert_refused(svd.rank(Truncation::new().with_smallest(f64::NAN)), "0 or more, not NaN");
        }
        let matrix = |a: Array2<f64>| upload::<f64>(device, &a, Layout::RowMajor);
        assert_refused(Svd::new(&matrix(array![[1.0, 2.0, f64::NAN]])), "NaN in row 0, column 2");
        let svd = Svd::new(&matrix(array![[1.0, 2.0]])).unwrap();
        assert_refused(
            svd.least_squares(&matrix(array![[1.0], [2.0]]), Truncation::new()),
            "right-hand side 2",
        );
    });
}

#[test]
fn harwell_boeing_matrices_have_scipys_ranks_and_solutions() {
    let cases = [
        ("west0479.mtx", 479, 3.2524e11),
        ("494_bus.mtx", 494, 2.4154e6),
        ("gent113.mtx", 107, 11.31916474 / 4.041e-2),
        ("well1033.mtx.gz", 320, 166.13),
    ];
    // NumPy gives this rank once the columns are scaled to one size. As they are, it gives 1308.
    for (file, rank, condition) in cases.into_iter().chain([("nnc1374.mtx", 1373, f64::NAN)]) {
        let Some(a) = data(reader(), &format!("blas/{file}")).map(|data| data.values) else { continue };
        on_every_device(|device| {
            let svd = Svd::new(&upload::<f64>(device, &a, Layout::RowMajor)).unwrap();
            assert_eq!(svd.rank(Truncation::new()).unwrap(), rank, "{file}");
            let ratio = svd.values()[0] / svd.values()[rank - 1] / condition;
            assert!(condition.is_nan() || (ratio - 1.0).abs() < 3e-4, "{file}: {ratio}");
            if let Some(b) =
                data(reader(), "blas/well1033_rhs1.mtx.gz").filter(|_| rank == 320).map(|data| data.values)
            {
                let x = download(
                    &svd.least_squares(&upload(device, &b, Layout::RowMajor), Truncation::new()).unwrap(),
                );
                let length = |x: Array2<f64>| x.pow2().sum().sqrt();
                assert!(
                    (length(a.dot(&x) - b) - 0.75215786916).abs() < 1e-10
                        && (length(x) - 10278.822282).abs() < 1e-6
                );
            }
        });
    }
}
