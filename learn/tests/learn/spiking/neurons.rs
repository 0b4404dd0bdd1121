//! Poisson groups and ensembles.

use crate::SEED;
use astragal_gpu_runtime::Device;
use astragal_learn::spiking::{Ensemble, Lif, PoissonGroup};
use astragal_testing::same_on_every_device;
use ndarray::{Array2, array};

#[test]
fn poisson_neurons_follow_their_rates_independently() {
    // Half of the neurons start at 200 Hz and the others at 0. From step 100 on, all have 500 Hz.
    let rates = Array2::from_shape_fn((101, 10_000), |(step, neuron)| match step {
        100 => 500.0,
        _ => (neuron % 2) as f64 * 200.0,
    });
    let group = PoissonGroup::new(&rates, 0.001).unwrap();
    let spikes = same_on_every_device(|device| group.simulate(device, SEED, 200).unwrap());
    let (early, late) = spikes.events.split_at(spikes.events.partition_point(|spike| spike.step < 100));
    assert!(early.iter().all(|spike| spike.neuron % 2 == 1));
    assert!((early.len() as f64 - 100_000.0).abs() < 3.0 * 80_000f64.sqrt(), "{}", early.len());
    assert!((late.len() as f64 - 500_000.0).abs() < 3.0 * 250_000f64.sqrt(), "{}", late.len());

    // A neuron's count in 100 steps is binomial, with variance 25.
    let mut counts = vec![0.0; 10_000];
    late.iter().for_each(|spike| counts[spike.neuron as usize] += 1.0);
    let variance = counts.iter().map(|count| (count - 50.0) * (count - 50.0)).sum::<f64>() / 1e4;
    assert!((variance - 25.0).abs() < 4.0 * 25.0 * 2e-4f64.sqrt(), "{variance}");

    assert_eq!(
        (early.len(), late.len(), spikes.digest().to_string().as_str()),
        (99_804, 499_224, "2b7947e701d6e87d4e146cae007b6a69")
    );
    assert_ne!(group.simulate(&Device::cpu(), SEED.child(1), 200).unwrap().events, spikes.events);
}

#[test]
fn rates_follow_the_analytic_curve() {
    // The defaults, a refractory time that is no whole number of steps, one within a step, and none.
    for (time_step, refractory_time) in [(0.001, 0.002), (0.001, 0.0023), (0.002, 0.0005), (0.0005, 0.0)] {
        let mut neuron = Lif::default();
        (neuron.time_step, neuron.refractory_time) = (time_step, refractory_time);
        // Each neuron gets the input 1, and its encoder makes that a point of its tuning curve.
        let place = |neuron: usize| (neuron % 20 + 1) as f64 / 20.0;
        let encoders = Array2::from_shape_fn((80, 1), |(neuron, _)| place(neuron) as f32);
        let max_rates: Vec<_> = (0..80).map(|neuron| [40.0, 100.0, 250.0, 400.0][neuron / 20]).collect();
        let ensemble = Ensemble::new(neuron, &encoders, &max_rates, &[0.22; 80]).unwrap();
        let steps = (20.0 / time_step) as u32;
        let spikes = same_on_every_device(|device| ensemble.simulate(device, &array![[1.0]], steps).unwrap());
        let steady = ensemble.rates(&array![[1.0]]).unwrap();
        for (number, rate) in spikes.rates().into_iter().enumerate() {
            let highest = 1.0 / (1.0 - libm::exp((refractory_time - 1.0 / max_rates[number]) / 0.02));
            let current = 1.0 + (highest - 1.0) * (place(number) - 0.22) / 0.78;
            let curve = if current > 1.0 {
                1.0 / (refractory_time - 0.02 * libm::log(1.0 - 1.0 / current))
            } else {
                0.0
            };
            assert!((steady[[0, number]] - curve).abs() <= 1e-4 * curve, "{number}: {steady} for {curve}");
            // Counting misses by up to one spike in the 20 s.
            assert!(
                (rate - curve).abs() <= (0.01 * curve).min(0.051),
                "neuron {number}: {rate} for {curve} Hz"
            );
        }
    }
}

#[test]
fn an_ensemble_multiplies_what_a_poisson_group_gives_it() {
    // 4,000 inputs at 60 Hz and as many at 80 Hz stand for (0.6, -0.8).
    let rates = Array2::from_shape_fn((1, 8000), |(_, neuron)| [60.0, 80.0][neuron % 2]);
    let weights =
        Array2::from_shape_fn((8000, 2), |(neuron, axis)| [[2.5e-6, 0.0], [0.0, -2.5e-6]][neuron % 2][axis]);
    let spikes = PoissonGroup::new(&rates, 0.001).unwrap().simulate(&Device::cpu(), SEED, 600).unwrap();
    let inputs = spikes.decode(&weights, 0.02).unwrap();

    let intercepts: Vec<_> = (0..200).map(|neuron| f64::from(neuron) / 110.0 - 0.9).collect();
    let ensemble =
        Ensemble::new(Lif::default(), &super::unit_vectors(1, 200, 2), &[300.0; 200], &intercepts).unwrap();
    let points =
        Array2::from_shape_fn((441, 2), |(point, axis)| [point / 21, point % 21][axis] as f32 / 10.0 - 1.0);
    let products = Array2::from_shape_fn((441, 1), |(point, _)| points[[point, 0]] * points[[point, 1]]);
    let decoders = ensemble.decoders(&points, &products, 0.05).unwrap();
    let spikes = same_on_every_device(|device| ensemble.simulate(device, &inputs, 600).unwrap());
    let product = spikes.decode(&decoders, 0.05).unwrap()[[599, 0]];
    assert!((product + 0.48).abs() < 0.02, "{product}");
}
