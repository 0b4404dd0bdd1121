//! Networks, against a plain forward pass and known functions.

use crate::{SEED, assert_refused};
use astragal_evo::network::{Activation, Layer, Network, NetworkProblem};
use astragal_evo::{Differential, Optimizer, Real, Stop};
use astragal_gpu_runtime::Device;
use astragal_testing::same_on_every_device;
use ndarray::{Array1, Array2, Axis, array};

fn points(rows: usize, columns: usize) -> Array2<f64> {
    Array2::from_shape_fn((rows, columns), |(row, column)| {
        (SEED.child(row as u64).child(column as u64).value() % 2001) as f64 / 1000.0 - 1.0
    })
}

fn standardised(table: &Array2<f64>) -> Array2<f64> {
    (table - table.mean_axis(Axis(0)).unwrap()) / table.std_axis(Axis(0), 0.0)
}

/// The textbook's forward pass.
fn outputs(network: &Network, inputs: &Array2<f64>) -> Array2<f64> {
    let mut weights = network.weights();
    network.layers().iter().fold(standardised(inputs), |below, layer| {
        let (inputs, shape) = (below.ncols(), (layer.units, below.ncols() + 1));
        let units =
            ndarray::ArrayView2::from_shape(shape, weights.split_off(..shape.0 * shape.1).unwrap()).unwrap();
        Array2::from_shape_fn((below.nrows(), layer.units), |(row, unit)| {
            let sum = units[[unit, inputs]]
                + (0..inputs).map(|input| units[[unit, input]] * below[[row, input]]).sum::<f64>();
            match layer.activation {
                Activation::Relu => sum.max(0.0),
                Activation::Tanh => libm::tanh(sum),
                Activation::Sigmoid => 1.0 / (1.0 + libm::exp(-sum)),
                _ => sum,
            }
        })
    })
}

fn check_losses<F: Real>(tolerance: f64) {
    let (inputs, targets) = (points(300, 5) * 40.0 + 7.0, points(300, 7).slice_move(ndarray::s![.., 5..]));
    let hidden = [(19, Activation::Relu), (8, Activation::Sigmoid), (3, Activation::Tanh)]
        .map(|(units, activation)| Layer::new(units, activation));
    let solve = |problem: NetworkProblem<F>| {
        let problem = problem.with_decay(0.01).unwrap();
        let (network, loss, _) = same_on_every_device(|device| {
            let result = problem.solve(device, SEED, Stop::generations(4)).unwrap();
            (result.network.clone(), result.search.score.value, result.digest())
        });
        let decay = 0.01 * network.weights().iter().map(|weight| weight * weight).sum::<f64>();
        (outputs(&network, &inputs), network.predict(&inputs).unwrap(), loss - decay)
    };

    let (expected, predicted, loss) = solve(NetworkProblem::regression(&inputs, &targets, &hidden).unwrap());
    assert!((loss - (&expected - standardised(&targets)).pow2().sum() / 300.0).abs() < tolerance);
    let expected = expected * targets.std_axis(Axis(0), 0.0) + targets.mean_axis(Axis(0)).unwrap();
    assert!((predicted - expected).iter().all(|miss| miss.abs() < 1e-12));

    let labels = Vec::from_iter((0..300).map(|row| ["b", "c", "a"][row % 3]));
    let (expected, predicted, loss) =
        solve(NetworkProblem::classification(&inputs, &labels, &hidden).unwrap());
    let chances = expected.mapv(libm::exp);
    let chances = &chances / &chances.sum_axis(Axis(1)).insert_axis(Axis(1));
    assert!(
        (loss + (0..300).map(|row| libm::log(chances[[row, (row + 1) % 3]])).sum::<f64>() / 300.0).abs()
            < tolerance
    );
    assert!((predicted - chances).iter().all(|miss| miss.abs() < 1e-12));
}

#[test]
fn losses_and_predictions_are_those_of_a_plain_forward_pass() {
    check_losses::<f32>(1e-6);
    check_losses::<f64>(1e-12);
}

#[test]
fn each_layer_starts_in_its_own_range() {
    let inputs = points(9, 24);
    let problem =
        NetworkProblem::<f64>::regression(&inputs, &points(9, 1), &[Layer::new(5, Activation::Relu)])
            .unwrap();
    let members = astragal_evo::Population::random(&Device::cpu(), SEED, problem.genome(), 2000)
        .unwrap()
        .to_array()
        .unwrap();
    let reach: Array1<f64> =
        members.map_axis(Axis(0), |gene| gene.fold(0.0, |most, weight| weight.abs().max(most)));
    // He's is the root of 6 / 24, and Glorot's that of 6 / (5 + 1).
    assert!(
        reach
            .indexed_iter()
            .all(|(gene, reach)| (0.99..=1.0).contains(&(reach / if gene < 125 { 0.5 } else { 1.0 })))
    );
}

#[test]
fn another_optimizer_fits_a_plane_exactly() {
    let inputs = points(50, 2);
    let targets = inputs.map_axis(Axis(1), |x| 3.0 + 2.0 * x[0] - x[1]).insert_axis(Axis(1));
    let problem = NetworkProblem::<f64>::regression(&inputs, &targets, &[]).unwrap().with_decay(0.0).unwrap();
    let optimizer = Optimizer::differential(problem.genome().clone(), Differential::default()).unwrap();
    let network = problem
        .with_optimizer(optimizer)
        .unwrap()
        .solve(&Device::cpu(), SEED, Stop::generations(200))
        .unwrap()
        .network;
    assert!((network.predict(&array![[10.0, 1.0]]).unwrap()[[0, 0]] - 22.0).abs() < 1e-6);
}

/// Every later release has to read this.
const VERSION_1: &str = r#"{"format": "astragal network", "version": 1, "input_names": ["x"], "label_column": "last",
    "inputs": {"means": [10.0], "deviations": [2.0]}, "outputs": {"classes": ["high", "low"]},
    "layers": [{"units": 1, "activation": "relu"}, {"units": 2, "activation": "identity"}],
    "weights": [1.0, 0.0, 1.0, 0.0, 0.0, 1.0]}"#;

#[test]
fn a_saved_network_comes_back_whole() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("network.json");
    let problem =
        NetworkProblem::<f64>::regression(&points(20, 3), &points(20, 2), &[Layer::new(4, Activation::Tanh)])
            .unwrap();
    let network = problem.solve(&Device::cpu(), SEED, Stop::generations(2)).unwrap().network;
    network.save(&path).unwrap();
    assert_eq!(Network::load(&path).unwrap(), network);

    let load = |text: &str| {
        std::fs::write(&path, text).unwrap();
        Network::load(&path)
    };
    let old = load(VERSION_1).unwrap();
    assert_eq!(old.classify(&array![[0.0], [11.9], [12.1]]).unwrap(), ["low", "low", "high"]);
    assert_refused(old.predict(&array![[0.0, 1.0]]), "2 columns, and the network 1 inputs");
    assert_refused(load(&VERSION_1.replace("\"version\": 1", "\"version\": 2")), "version 2");
    assert_refused(load(&VERSION_1.replace("0.0, 1.0]}", "0.0]}")), "need 6 finite weights");
    assert_refused(load(&VERSION_1.replace("[2.0]", "[]")), "do not fit its layers");
    assert_refused(load(&VERSION_1[..150]), "not a whole saved network");
}

#[test]
fn examples_that_cannot_be_learnt_are_refused() {
    let classification = |inputs: Array2<f64>, labels: &[&str], units| {
        NetworkProblem::<f32>::classification(&inputs, labels, &[Layer::new(units, Activation::Tanh)])
    };
    assert_refused(classification(points(2, 2), &["a", "a"], 1), "at least 2 different labels");
    assert_refused(classification(points(3, 2), &["a", "b"], 1), "3 rows of inputs, and 2 labels");
    assert_refused(classification(array![[1.0], [f64::NAN]], &["a", "b"], 1), "input 0 of row 1 is NaN");
    assert_refused(classification(points(2, 2), &["a", "b"], 0), "1 to 65536 units, not 0");
    assert_refused(classification(points(2, 300), &["a", "b"], 65536), "may have 16777216");
}
