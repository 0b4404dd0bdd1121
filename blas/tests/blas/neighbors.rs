//! Distances and nearest neighbours.

use crate::{LAYOUTS, Number, assert_refused, data, download, in_both_types, random, reader, upload};
use astragal_blas::{Layout, Matrix, Metric, NeighborResult, NeighborSearch, distances, distances_from};
use astragal_gpu_runtime::{Control, Device, Run, Status};
use astragal_testing::{devices, on_every_device, same_on_every_device};
use ndarray::{Array2, Axis, array};
use proptest::prelude::*;
use std::sync::atomic::{AtomicBool, Ordering};

const METRICS: [Metric; 2] = [Metric::Euclidean, Metric::Cosine];

fn rows<T: Number>(device: &Device, array: &Array2<f64>) -> Matrix<T> {
    upload(device, array, Layout::RowMajor)
}

fn definitions<T: Number>() {
    for (count, others, dimensions) in [(1, 300, 5), (3, 1, 1), (67, 130, 37), (0, 4, 2)] {
        let (a, b) = (random(count, dimensions, 1), random(others, dimensions, 2));
        for (metric, layout) in METRICS.into_iter().zip(LAYOUTS) {
            let got = same_on_every_device(|device| {
                download(
                    &distances(&upload::<T>(device, &a, layout), &upload::<T>(device, &b, layout), metric)
                        .unwrap(),
                )
            });
            assert_eq!(got.dim(), (count, others));
            for ((i, j), got) in got.indexed_iter() {
                let (a, b) = (a.row(i), b.row(j));
                let expected = match metric {
                    Metric::Euclidean => (&a - &b).pow2().sum().sqrt(),
                    _ => 1.0 - a.dot(&b) / (a.dot(&a) * b.dot(&b)).sqrt(),
                };
                assert!((got - expected).abs() < 20.0 * T::epsilon().into(), "{got} for {expected}");
            }
        }
    }
}

#[test]
fn distances_follow_their_definitions_with_the_same_bits_everywhere() {
    definitions::<f32>();
    definitions::<f64>();
}

#[test]
fn near_equal_points_far_from_the_origin_keep_their_distance() {
    on_every_device(|device| {
        for scale in [1.0, libm::ldexp(1.0, 100), libm::ldexp(1.0, -120)] {
            let points = rows::<f32>(device, &(array![[1e6, 1e6], [1e6 + 0.375, 1e6 - 0.5]] * scale));
            let got =
                distances_from(points.row(0).unwrap(), &points, Metric::Euclidean).unwrap().to_vec().unwrap();
            assert_eq!(got, [0.0, (0.625 * scale) as f32]);
        }
        // 1 - cos(t) is t^2 / 2, and t is 1e-9.
        let points = rows::<f64>(device, &array![[3e200, 4e200], [3e9 - 4.0, 4e9 + 3.0]]);
        let got = download(&distances(&points, &points, Metric::Cosine).unwrap());
        assert!((got[[0, 1]] / 5e-19 - 1.0).abs() < 1e-6 && got[[0, 0]] == 0.0, "{got}");
    });
}

/// Ranks every distance, and compares. Roots can tie where the sums that rank do not, so only untied rows must agree.
fn assert_exact<T: Number>(
    points: &Array2<f64>,
    queries: Option<&Array2<f64>>,
    metric: Metric,
    eligible: &[bool],
    k: usize,
) -> NeighborResult<T> {
    let found = same_on_every_device(|device| {
        let search = NeighborSearch::among(&rows::<T>(device, points), metric, eligible).unwrap();
        queries
            .map_or_else(|| search.leave_one_out(k), |queries| search.nearest(&rows(device, queries), k))
            .unwrap()
    });
    let cpu = Device::cpu();
    let all = distances(&rows::<T>(&cpu, queries.unwrap_or(points)), &rows::<T>(&cpu, points), metric)
        .unwrap()
        .to_array()
        .unwrap();
    assert_eq!(found.indices.dim(), (all.nrows(), k));
    for (query, all) in all.rows().into_iter().enumerate() {
        let allowed = |row: usize| eligible[row] && (queries.is_some() || row != query);
        let mut sorted: Vec<_> = (0..all.len()).filter(|&row| allowed(row)).map(|row| all[row]).collect();
        sorted.sort_unstable_by(|a, b| a.partial_cmp(b).unwrap());
        assert_eq!(found.distances.row(query).to_vec(), sorted[..k], "query {query}");
        let mut rows = found.indices.row(query).mapv(|row| row as usize).to_vec();
        assert!(rows.iter().zip(&sorted).all(|(&row, &distance)| allowed(row) && all[row] == distance));
        rows.sort_unstable();
        assert!(rows.is_sorted_by(|a, b| a < b));
    }
    found
}

/// A GPU screens in half precision from 12 dimensions on.
fn hard_cases<T: Number>(dimensions: usize) {
    let (count, plain) = (5000, random(5000, dimensions, 1));
    let (all, few) = (vec![true; count], (0..count).map(|row| row % 37 == 0).collect::<Vec<_>>());
    let offset = |size: f64| {
        Array2::from_shape_fn((count, dimensions), |(row, _)| if row % 2 == 0 { size } else { -size })
    };
    let sorted = Array2::from_shape_fn((count, dimensions), |(row, _)| (count - row) as f64);
    let with_outliers =
        Array2::from_shape_fn(plain.dim(), |at| plain[at] * [1e-7, 1.0, 1.0, 1.0, 3e4][at.0 % 5]);
    let copies = Array2::from_shape_fn(plain.dim(), |(row, column)| plain[[row % 3, column]]);
    // Near the screens' margins, beyond them, at extreme scales, with ties, and in the worst order.
    let kinds = [
        plain.clone(),
        &plain + offset(60.0),
        &plain + offset(1e4),
        &plain + 1e5,
        &plain * 1e30,
        &plain * 1e-30,
        plain.round(),
        sorted,
        &plain + offset(5.0),
        with_outliers,
        copies,
    ];
    for (kind, points) in kinds.iter().enumerate() {
        let queries = points.slice(ndarray::s![..131;-1, ..]).to_owned() * 1.001;
        assert_exact::<T>(points, Some(&queries), Metric::Euclidean, &all, [10, 1, 33, 100][kind % 4]);
        assert_exact::<T>(points, Some(&queries), METRICS[kind % 2], &few, 5);
    }
    assert_exact::<T>(&plain, Some(&random(3, dimensions, 2)), Metric::Cosine, &all, 2048);
    assert_exact::<T>(&random(700, 130, 3), None, Metric::Euclidean, &all[..700], 3);
}

#[test]
fn neighbors_are_exact_where_screening_is_hard() {
    for dimensions in [11, 19, 36] {
        hard_cases::<f32>(dimensions);
        hard_cases::<f64>(dimensions);
    }
}

proptest! {
    #![proptest_config(astragal_testing::seeded(24))]

    #[test]
    fn so_they_are_at_any_size(count in 2..700usize, dimensions in 1..70usize, share in 0.0..1.0, seed: u64, cosine: bool) {
        let eligible: Vec<_> = (0..count).map(|row| row < 2 || row % 3 > 0).collect();
        let k = 1 + (share * share * (eligible.iter().filter(|&&mark| mark).count() - 1) as f64) as usize;
        assert_exact::<f32>(&random(count, dimensions, seed), None, METRICS[usize::from(cosine)], &eligible, k);
    }
}

fn ties<T: Number>(device: &Device) {
    let points = Array2::from_shape_fn((3000, 2), |(row, _)| (row % 2) as f64);
    let found = NeighborSearch::new(&rows::<T>(device, &points), Metric::Euclidean)
        .unwrap()
        .leave_one_out(3)
        .unwrap();
    assert_eq!(found.indices.select(Axis(0), &[0, 3, 2998]), array![[2, 4, 6], [1, 5, 7], [0, 2, 4]]);
    let labels: Vec<_> = (0..3000).map(|row| [9, 0, 7, 0, 8, 0, 9, 0][row % 8]).collect();
    assert_eq!(found.classify(&labels).unwrap()[..5], [7, 0, 9, 0, 9]);
    assert_refused(found.classify(&labels[..7]), "only 7 labels");
}

#[test]
fn ties_go_to_the_lowest_row_and_the_lowest_class() {
    in_both_types!(ties);
}

/// Long runs of tiles on a GPU, and a search that hops between devices.
#[test]
fn a_large_search_is_pinned_and_can_be_stopped() {
    let (points, queries, devices) = (random(150_000, 9, 1), random(3000, 9, 2), devices());
    let found = same_on_every_device(|device| {
        let search = NeighborSearch::new(&rows::<f32>(device, &points), Metric::Euclidean).unwrap();
        let job = search.job(Some(rows(device, &queries).view()), 4).unwrap();
        let (mut run, stop) = (Run::new(&job), AtomicBool::new(false));
        let raise = |_| stop.store(true, Ordering::Relaxed);
        let control = Control::new().batch_size(77).on_progress(&raise).cancel_on(&stop);
        assert_eq!(run.advance(devices.last().unwrap(), &control).unwrap(), Status::Cancelled);
        let mut run = Run::from_bytes(&job, &run.to_bytes().unwrap()).unwrap();
        run.advance(device, &Control::new()).unwrap();
        run.into_output().unwrap()
    });
    let some = assert_exact::<f32>(
        &points,
        Some(&queries.select(Axis(0), &[0, 77, 2999])),
        Metric::Euclidean,
        &[true; 150_000],
        4,
    );
    assert_eq!(found.indices.select(Axis(0), &[0, 77, 2999]), some.indices);
    assert_eq!(found.digest().to_string(), "cff73a763f9366d6b88a87c523f00ddc");
}

#[test]
fn what_has_no_neighbors_is_named() {
    on_every_device(|device| {
        let matrix = |array: Array2<f64>| rows::<f32>(device, &array);
        let points = matrix(array![[1.0, 2.0], [0.0, 0.0], [3.0, 1.0]]);
        assert_refused(
            NeighborSearch::new(&points, Metric::Cosine),
            "row 1 of the data (counted from 0) is all zeros",
        );
        assert_refused(
            NeighborSearch::new(&matrix(array![[1.0, f64::NAN]]), Metric::Euclidean),
            "NaN in row 0, column 1",
        );
        assert_refused(NeighborSearch::new(&matrix(Array2::zeros((2, 0))), Metric::Euclidean), "no columns");
        assert_refused(NeighborSearch::among(&points, Metric::Euclidean, &[true]), "3 rows, and the mask 1");
        assert_refused(
            NeighborSearch::among(&points, Metric::Euclidean, &[false; 3]),
            "no rows to search among",
        );
        assert_refused(distances(&points, points.t(), Metric::Euclidean), "2 dimensions, and others 3");
        let beside =
            |outlier| NeighborSearch::new(&matrix(array![[0.25], [0.5], [outlier]]), Metric::Euclidean);
        assert_eq!(beside(1e20).unwrap().leave_one_out(1).unwrap().distances[[0, 0]], 0.25);
        assert_refused(beside(1e37), "would vanish beside entries of about 1e37");
        let search = NeighborSearch::new(&points, Metric::Euclidean).unwrap();
        assert_refused(search.nearest(&points, 0), "k must be 1 to 2048, not 0");
        assert_refused(search.leave_one_out(3), "other rows to search among is only 2");
        assert_refused(search.nearest(points.t(), 1), "2 columns, and the queries 3");
        assert_refused(search.nearest(&matrix(array![[1e20, 0.0]]), 1), "cannot be told apart");
    });
}

fn correct<T: Number>(
    found: &NeighborResult<T>,
    labels: &Option<Vec<String>>,
    truth: &Option<Vec<String>>,
) -> usize {
    let votes = found.classify(labels.as_ref().unwrap()).unwrap();
    votes.iter().zip(truth.iter().flatten()).filter(|(vote, truth)| vote == truth).count()
}

/// The accuracies in optdigits.names are 98.00, 97.83 and 97.66 % of 1,797.
#[test]
fn optdigits_and_wine_have_their_published_accuracies() {
    let read = |file: &str| data(reader().label("last"), &format!("evo/{file}"));
    let (Some(training), Some(test), Some(wine)) =
        (read("optdigits.tra.gz"), read("optdigits.tes.gz"), read("wine.csv"))
    else {
        return;
    };
    on_every_device(|device| {
        let search = NeighborSearch::new(&rows::<f32>(device, &training.values), Metric::Euclidean).unwrap();
        let score = |k| {
            correct(&search.nearest(&rows(device, &test.values), k).unwrap(), &training.labels, &test.labels)
        };
        assert_eq!([1, 3, 7].map(score), [1761, 1758, 1755]);
        let scaled = &wine.values / wine.values.std_axis(Axis(0), 0.0);
        for (values, expected) in [(&wine.values, 137), (&scaled, 170)] {
            let found = NeighborSearch::new(&rows::<f64>(device, values), Metric::Euclidean)
                .unwrap()
                .leave_one_out(1)
                .unwrap();
            assert_eq!(correct(&found, &wine.labels, &wine.labels), expected);
        }
    });
}
