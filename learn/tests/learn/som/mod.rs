//! Maps against the batch rule as the textbook has it, and against MiniSom and XPySom.

mod textbook;

use crate::{SEED, assert_refused};
use astragal_files::DataReader;
use astragal_gpu_runtime::{Control, Device, Run, Seed, Status};
use astragal_learn::Scaling;
use astragal_learn::som::{Grid, Samples, Som, SomProblem, Start, Training};
use astragal_rng::{HostStream, Random};
use astragal_testing::{devices, on_every_device, same_on_every_device, seeded};
use ndarray::{Array2, Array3, array, s};
use proptest::prelude::*;
use std::sync::atomic::{AtomicBool, Ordering};

fn normal(seed: u64, shape: (usize, usize)) -> Array2<f32> {
    let rng = HostStream::for_item(Seed::new(seed), "rows", 0);
    Array2::from_shape_simple_fn(shape, || rng.normal::<f32>().get())
}

fn training(epochs: u32, smoothing_epochs: u32, end_radius: f64) -> Training {
    let mut training = Training::default();
    (training.epochs, training.smoothing_epochs, training.end_radius) =
        (epochs, smoothing_epochs, end_radius);
    training
}

fn load(text: &str) -> astragal_learn::Result<Som> {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, text).unwrap();
    Som::load(&file)
}

/// A map with just these weights.
fn map_of(grid: Grid, weights: &Array2<f32>) -> Som {
    let shape = serde_json::json!({
        "rows": grid.rows(), "columns": grid.columns(), "hexagonal": grid.is_hexagonal(), "toroidal": grid.is_toroidal()
    });
    let weights = Vec::from_iter(weights);
    let file = serde_json::json!({ "format": "astragal map", "version": 1, "grid": shape, "epochs": 0, "weights": weights });
    load(&file.to_string()).unwrap()
}

fn grids() -> impl Strategy<Value = Grid> {
    (1..9usize, 1..40usize, any::<[bool; 2]>()).prop_filter_map(
        "an odd torus",
        |(rows, columns, [hexagonal, toroidal])| {
            let grid = if hexagonal { Grid::hexagonal } else { Grid::rectangular }(rows, columns).ok()?;
            if toroidal { grid.toroidal().ok() } else { Some(grid) }
        },
    )
}

proptest! {
    #![proptest_config(seeded(60))]

    #[test]
    fn an_epoch_is_the_batch_rule(grid in grids(), rows in 1..300usize, columns in 1..20usize, radius in 0.6..9.0, seed: u64) {
        let (data, start) = (normal(seed, (rows, columns)) + 3.0, normal(!seed, (grid.rows() * grid.columns(), columns)) + 3.0);
        let samples = Samples::borrowed(&data).unwrap();
        let shaped = start.to_shape((grid.rows(), grid.columns(), columns)).unwrap();
        let problem = SomProblem::new(&samples, grid, training(0, 1, radius)).unwrap().with_start(&shaped).unwrap();
        let map = same_on_every_device(|device| problem.solve(device, SEED).unwrap());
        for (weight, (truth, mass)) in map.weights().rows().into_iter().zip(textbook::epoch(grid, radius, &data, &start)) {
            // Fainter nodes feel the end of the Gaussian.
            prop_assert!(mass < 1e-8 || weight.iter().zip(truth).all(|(&weight, truth)| (f64::from(weight) - truth).abs() < 1e-6));
        }
    }

    /// Ties, nodes that differ in their last bits, clusters far apart, and squares beyond the range of `f32`.
    #[test]
    fn units_are_those_of_a_full_search(grid in grids(), rows in 1..400usize, columns in 1..70usize, kind in 0..7, seed: u64) {
        let bend = |value: f32, is_node: bool, index: usize| match kind {
            0 => value,
            1 => value.round(),
            2 if is_node => 1.0 + value * 3e-7,
            2 => value,
            3 => value + [0.0, 3e4][index % 2],
            4 => value * 1e-30,
            5 => value * 1e30,
            _ => value * if index == 0 { 1e12 } else { 1.0 },
        };
        let points = |seed, count, is_node| {
            let mut points = normal(seed, (count, columns));
            points.indexed_iter_mut().for_each(|((index, _), value)| *value = bend(*value, is_node, index));
            points
        };
        let (data, weights) = (points(seed, rows, false), points(!seed, grid.rows() * grid.columns(), true));
        let (map, samples) = (map_of(grid, &weights), Samples::borrowed(&data).unwrap());
        let matches = same_on_every_device(|device| map.apply(device, &samples).unwrap());

        let mut torn = 0;
        for ((row, unit), distance) in data.rows().into_iter().zip(matches.units()).zip(matches.distances()) {
            let ranking = textbook::ranking(row, &weights);
            prop_assert_eq!((distance, unit.0 * grid.columns() + unit.1), ranking[0]);
            torn += u32::from(ranking.get(1).is_some_and(|second| textbook::spacing(grid, ranking[0].1, second.1) > 1.42));
        }
        prop_assert_eq!(matches.topographic_error(), f64::from(torn) / rows as f64);
        prop_assert_eq!(matches.hits().sum(), rows as u64);

        for (node, &height) in map.u_matrix().iter().enumerate() {
            let mut near = textbook::ranking(weights.row(node), &weights);
            near.retain(|other| other.1 != node && textbook::spacing(grid, node, other.1) < 1.42);
            let truth = near.iter().map(|other| other.0).sum::<f64>() / near.len().max(1) as f64;
            prop_assert!((height - truth).abs() <= 1e-12 * truth);
        }
    }
}

#[test]
fn one_seed_gives_one_map_on_any_device_in_any_partitions_and_when_resumed() {
    let data = normal(1, (5000, 13));
    let grid = Grid::hexagonal(12, 15).unwrap().toroidal().unwrap();
    let outcome = |samples: &Samples<'_>, device: &Device, control: Control<'_>| {
        let problem = SomProblem::new(samples, grid, training(4, 2, 0.7)).unwrap();
        let job = problem.job(SEED).unwrap();
        // Stopped in the second epoch, and finished from the saved bytes.
        let (mut run, stop) = (Run::new(&job), AtomicBool::new(false));
        let report =
            |progress: astragal_gpu_runtime::Progress| stop.store(progress.rounds == 1, Ordering::Relaxed);
        assert_eq!(
            run.advance(&Device::cpu(), &control.on_progress(&report).cancel_on(&stop)).unwrap(),
            Status::Cancelled
        );
        let mut run = Run::from_bytes(&job, &run.to_bytes().unwrap()).unwrap();
        run.advance(device, &control).unwrap();
        let map = run.into_output().unwrap();
        let matches = map.apply(device, samples).unwrap();
        format!(
            "{} {} {:.5} {}",
            map.digest(),
            matches.digest(),
            matches.quantization_error(),
            matches.topographic_error()
        )
    };
    for device in [devices(), vec![Device::cpu().with_threads(3).unwrap()]].concat() {
        for (memory, batch) in [(1 << 30, 5000), (1 << 30, 777), (100_000, 5000), (30_000, 1234)] {
            let samples = Samples::borrowed(&data).unwrap().with_gpu_memory(memory);
            assert_eq!(
                outcome(&samples, &device, Control::new().batch_size(batch)),
                "f7a6447f440d919b6b775745939ccd30 27cadb22f962e546d9711c27b007a47b 2.77883 0.157",
                "{device}, {memory} bytes"
            );
        }
    }
}

#[test]
fn a_radius_of_zero_leaves_the_means_of_the_clusters() {
    let samples = Samples::new(array![[1e-3, 5.0], [3e-3, 7.0], [1e3, -1.0], [1002.0, -2.0]]).unwrap();
    let problem = SomProblem::new(&samples, Grid::rectangular(1, 2).unwrap(), training(5, 1, 0.0)).unwrap();
    on_every_device(|device| {
        let mut weights = Vec::from_iter(
            problem.solve(device, SEED).unwrap().weights().rows().into_iter().map(|weight| weight.to_vec()),
        );
        weights.sort_by(|a, b| a[0].total_cmp(&b[0]));
        assert_eq!(weights, [[2e-3, 6.0], [1001.0, -1.5]]);
    });
}

#[test]
fn starting_weights_are_distinct_rows_or_fill_the_ranges() {
    // Without smoothing, a node that wins just its own row stays there, and one that wins none stays too.
    let start = |start, data: Array2<f32>, nodes| {
        let (mut training, samples) = (training(0, 1, 0.0), Samples::new(data).unwrap());
        training.start = start;
        let problem = SomProblem::new(&samples, Grid::rectangular(1, nodes).unwrap(), training).unwrap();
        let mut weights =
            Vec::from_iter(problem.solve(&Device::cpu(), SEED).unwrap().weights().iter().copied());
        weights.sort_by(f32::total_cmp);
        weights
    };
    let rows = Array2::from_shape_fn((50, 1), |(row, _)| row as f32);
    assert_eq!(start(Start::Sampled, rows, 100), Vec::from_iter((0..100).map(|node| (node / 2) as f32)));
    let uniform = start(Start::Random, array![[10.0], [30.0]], 10_000);
    // Kolmogorov and Smirnov's bound at 0.1 %.
    assert!(
        uniform
            .iter()
            .enumerate()
            .all(|(rank, value)| ((value - 10.0) / 20.0 - rank as f32 / 1e4).abs() < 0.0195)
    );
}

#[test]
fn optdigits_is_mapped_as_well_as_by_the_peers() {
    let Some(path) = astragal_testing::data("evo/optdigits.tra.gz") else { return };
    let data = DataReader::new(1 << 30).label("last").read(path).unwrap().values.mapv(|value| value as f32);
    let (samples, device) = (Samples::borrowed(&data).unwrap(), devices().pop().unwrap());
    let errors = |problem: &SomProblem<'_>, seed| {
        let matches = problem.solve(&device, Seed::new(seed)).unwrap().apply(&device, &samples).unwrap();
        (matches.quantization_error(), matches.topographic_error())
    };
    for side in [10, 20] {
        let problem =
            SomProblem::new(&samples, Grid::rectangular(side, side).unwrap(), Training::default()).unwrap();
        let first_rows = data.slice(s![..side * side, ..]).into_shape_with_order((side, side, 64)).unwrap();
        let from_first_rows = errors(&problem.clone().with_start(first_rows).unwrap(), 0);
        let seeds = ndarray::Array1::from_iter((0..100).map(|seed| errors(&problem, seed).0));
        let (mean, error) = (seeds.mean().unwrap(), seeds.std(1.0) / 100f64.sqrt());
        println!(
            "side {side}: {from_first_rows:?} from the first rows, and {mean} +- {error} over the seeds"
        );

        let peer = |case: &str| -> Vec<f64> {
            let start = format!("{case} {side} ");
            let line = include_str!("peers.txt").lines().find_map(|line| line.strip_prefix(&start));
            line.unwrap().split(' ').map(|number| number.parse().unwrap()).collect()
        };
        let minisom = peer("minisom-from-first-rows");
        assert!(
            (from_first_rows.0 - minisom[0]).abs() < 1e-5 && (from_first_rows.1 - minisom[1]).abs() < 1e-5
        );
        let xpysom = peer("xpysom-100-seeds");
        assert!(mean < xpysom[0] + 2.0 * libm::hypot(error, xpysom[2]));
        assert!(seeds.iter().all(|&ours| ours < peer("xpysom-defaults-100-seeds")[0]));
    }
}

const VERSION_1: &str = r#"{
  "format": "astragal map", "version": 1,
  "grid": { "rows": 2, "columns": 2, "hexagonal": true, "toroidal": false },
  "epochs": 30,
  "column_names": ["x", "y"],
  "scaling": { "kind": "standard", "origins": [10.0, 0.0], "units": [2.0, 1.0] },
  "weights": [0.0, 0.0, 3.0, 0.0, 0.0, 4.0, 3.0, 4.0]
}"#;

#[test]
fn saved_maps_open_whole_or_are_refused() {
    let map = load(VERSION_1).unwrap();
    assert_eq!((map.epochs(), map.column_names().unwrap()), (30, &["x", "y"].map(String::from)[..]));
    // The two far corners of a rhombus do not touch.
    assert_eq!(map.u_matrix(), array![[3.5, 4.0], [4.0, 3.5]]);
    let rows = map.samples(&array![[16.0, 1.0], [10.0, 4.0]]).unwrap();
    assert_refused(map.samples(&array![[1.0]]), "1 columns, and the map 2");
    let matches = map.apply(&Device::cpu(), &rows).unwrap();
    assert_eq!((Vec::from_iter(matches.units()), matches.quantization_error()), (vec![(0, 1), (1, 0)], 0.5));
    assert_refused(map.apply(&Device::cpu(), &Samples::new(array![[1.0, 2.0]]).unwrap()), "not scaled as");
    assert_refused(
        map.apply(&Device::cpu(), &Samples::new(array![[1.0]]).unwrap()),
        "1 columns, and the map 2",
    );

    let table = normal(2, (50, 3)).mapv(|value| 1e9 + f64::from(value) / 3.0);
    let samples = Samples::scaled(&table, Scaling::Standard).unwrap();
    let problem = SomProblem::new(&samples, Grid::rectangular(9, 9).unwrap(), Training::default()).unwrap();
    let (trained, file) =
        (problem.solve(&Device::cpu(), SEED).unwrap(), tempfile::NamedTempFile::new().unwrap());
    trained.save(&file).unwrap();
    assert_eq!(Som::load(&file).unwrap(), trained);

    assert_refused(load(&VERSION_1[..200]), "not a whole saved map");
    for (old, new, message) in [
        ("\"version\": 1", "\"version\": 2", "version 2"),
        ("astragal map", "astragal network", "astragal network"),
        ("\"rows\": 2", "\"rows\": 0", "not 0 x 2"),
        ("\"rows\": 2", "\"rows\": 3", "8 numbers are not the weights of 6 nodes"),
        ("[0.0, 0.0, 3.0", "[0.0, 1e39, 3.0", "out of range"),
        ("[2.0, 1.0]", "[2.0, -1.0]", "do not fit"),
        ("\"x\", ", "", "do not fit"),
    ] {
        assert_refused(load(&VERSION_1.replace(old, new)), message);
    }
}

#[test]
fn columns_are_scaled_and_prototypes_are_in_the_units_of_the_table() {
    let (table, cpu) = (array![[1.0, 0.1, -3e200], [5.0, 0.1, 3e200]], Device::cpu());
    for (scaling, low) in [(Scaling::Standard, -1.0), (Scaling::Range, 0.0)] {
        let (samples, scaled) =
            (Samples::scaled(&table, scaling).unwrap(), array![[[low, 0.0, low], [1.0, 0.0, 1.0]]]);
        let problem =
            SomProblem::new(&samples, Grid::rectangular(1, 2).unwrap(), training(0, 1, 0.0)).unwrap();
        let map = problem.with_start(&(&scaled * 0.9)).unwrap().solve(&cpu, SEED).unwrap();
        assert_eq!((map.scaling(), map.weights()), (scaling, scaled.view()));
        assert_eq!(map.prototypes().slice(s![0, .., ..]), table);
        let new_rows = map.samples(&array![[5.0, 77.0, 3e200]]).unwrap();
        assert_eq!(map.apply(&cpu, &new_rows).unwrap().quantization_error(), 0.0);
        assert_refused(map.samples(&array![[5.0, f64::NAN, 0.0]]), "column 1 of row 0 is NaN");
        assert_refused(Samples::scaled(&array![[1.0], [f64::NAN]], scaling), "column 0 of row 1 is NaN");
    }
}

#[test]
fn nonsense_is_refused() {
    assert_refused(Samples::new(Array2::zeros((0, 3))), "no rows");
    assert_refused(Samples::new(Array2::zeros((3, 0))), "not 0");
    assert_refused(Samples::new(array![[1.0, 2.0], [3.0, f32::NAN]]), "column 1 of row 1 is NaN");
    assert_refused(Grid::rectangular(usize::MAX, 2), "1 to 16777216 nodes");
    assert_refused(Grid::hexagonal(3, 4).unwrap().toroidal(), "even number of rows");

    let (samples, grid) = (Samples::new(Array2::zeros((2, 20))).unwrap(), Grid::rectangular(2, 2).unwrap());
    assert_refused(
        SomProblem::new(&samples, Grid::rectangular(4096, 4096).unwrap(), Training::default()),
        "weights that a map may have",
    );
    assert_refused(SomProblem::new(&samples, grid, training(0, 0, 1.0)), "at least one epoch");
    for (start, end) in [(1.0, 2.0), (1.0, -1.0), (f64::INFINITY, 1.0), (1.0, f64::NAN)] {
        let mut training = training(1, 1, end);
        training.start_radius = Some(start);
        assert_refused(SomProblem::new(&samples, grid, training), "the radius must shrink");
    }
    let problem = SomProblem::new(&samples, grid, Training::default()).unwrap();
    assert_refused(problem.with_start(&Array3::zeros((2, 2, 3))), "must have (2, 2, 20)");
}

#[test]
fn two_days_that_are_years_apart_keep_their_seconds() {
    // Each node gets a burst of eleven seconds, and ends at the middle one.
    let time = |row: usize| 1.6e9 + (row / 44) as f64 * 3e8 + (row / 11 % 4 * 1000 + row % 11) as f64;
    let samples =
        Samples::scaled(&Array2::from_shape_fn((88, 1), |(row, _)| time(row)), Scaling::None).unwrap();
    let start = Array3::from_shape_fn((1, 8, 1), |(_, node, _)| time(11 * node) as f32);
    let problem = SomProblem::new(&samples, Grid::rectangular(1, 8).unwrap(), training(0, 3, 0.0)).unwrap();
    let problem = problem.with_start(&start).unwrap();
    same_on_every_device(|device| {
        let map = problem.solve(device, SEED).unwrap();
        assert_eq!(map.prototypes(), Array3::from_shape_fn((1, 8, 1), |(_, node, _)| time(11 * node + 5)));
        let matches = map.apply(device, &samples).unwrap();
        assert!((matches.quantization_error() - 30.0 / 11.0).abs() < 1e-12);
        (map.digest(), matches.digest())
    });
}

/// A GPU trains such a map on its tensor cores.
#[test]
fn wide_rows_train_alike_where_half_precision_is_hard() {
    let plain = normal(1, (1100, 36));
    let changed =
        |change: fn(usize, f32) -> f32| Array2::from_shape_fn(plain.dim(), |at| change(at.0, plain[at]));
    let kinds = [
        normal(2, (1100, 67)),
        changed(|row, value| value + (row % 3) as f32 * 20.0),
        changed(|row, value| value + (row % 3) as f32 * 1e4),
        changed(|row, value| value * [1e-7, 1.0, 1.0, 1.0, 3e4][row % 5]),
        changed(|row, value| if row == 7 { 1e12 } else { value }),
        changed(|_, value| value * 1e-25),
        changed(|_, value| (value / 3.0).round()),
    ];
    for (kind, data) in kinds.iter().enumerate() {
        let grid = if kind % 2 == 0 { Grid::rectangular(12, 13) } else { Grid::hexagonal(12, 13) }.unwrap();
        let (samples, grid) =
            (Samples::borrowed(data).unwrap(), if kind % 4 < 2 { grid } else { grid.toroidal().unwrap() });
        let problem = SomProblem::new(&samples, grid, training(7, 2, 0.3)).unwrap();
        same_on_every_device(|device| problem.solve(device, SEED).unwrap().weights().to_owned());
    }
}
