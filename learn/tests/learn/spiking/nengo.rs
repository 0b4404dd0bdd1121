//! Spiking models against Nengo's simulator. `nengo_reference.py` writes the figures.

use crate::SEED;
use astragal_learn::spiking::{AssociativeMemory, Ensemble, Lif, MemoryOptions};
use astragal_testing::same_on_every_device;
use ndarray::{Array2, Axis};
use serde::de::DeserializeOwned;
use serde_json::Value;

fn figure<T: DeserializeOwned>(name: &str) -> T {
    let mut all: Value = serde_json::from_str(include_str!("nengo_reference.json")).unwrap();
    serde_json::from_value(all[name].take()).unwrap()
}

fn table(name: &str) -> Array2<f32> {
    let rows: Vec<Vec<f32>> = figure(name);
    Array2::from_shape_vec((rows.len(), rows[0].len()), rows.concat()).unwrap()
}

#[test]
fn an_ensemble_spikes_in_the_steps_that_nengos_does() {
    let [max_rates, intercepts] = ["max_rates", "intercepts"].map(figure::<Vec<f64>>);
    let ensemble = Ensemble::new(Lif::default(), &table("encoders"), &max_rates, &intercepts).unwrap();
    for (name, ours) in [("gains", ensemble.gains()), ("biases", ensemble.biases())] {
        assert!(
            ours.iter().zip(figure::<Vec<f32>>(name)).all(|(ours, theirs)| (ours - theirs).abs() < 2e-5),
            "{name}"
        );
    }
    let inputs = table("inputs").select(Axis(0), &Vec::from_iter((0..500).map(|step| step / 25)));
    let spikes = same_on_every_device(|device| ensemble.simulate(device, &inputs, 500).unwrap());
    let mut trains = vec![Vec::new(); 12];
    spikes.events.iter().for_each(|spike| trains[spike.neuron as usize].push(spike.step));
    assert_eq!(trains, figure::<Vec<Vec<u64>>>("spikes"));
}

#[test]
fn a_memory_gives_nengos_output() {
    let mut options = MemoryOptions::default();
    (options.max_rates, options.decoders) = ([300.0; 2], Some(table("decoders")));
    let memory = AssociativeMemory::new(&table("index"), &table("stored"), &options, SEED).unwrap();
    let cues: Vec<Vec<f32>> = figure("cues");
    let (outputs, probes) = same_on_every_device(|device| {
        let mut simulation = memory.start(device, &[0, 1, 2]).unwrap();
        let outputs: Vec<_> =
            (0..200).map(|step| simulation.step(&cues[step / 50]).unwrap().to_vec()).collect();
        (outputs, simulation.probes().to_vec())
    });
    for (probe, theirs) in probes.iter().zip(figure::<Vec<Vec<f64>>>("counts")) {
        assert_eq!(Vec::from_iter(probe.spikes.rates().iter().map(|rate| (0.2 * rate).round())), theirs);
    }
    let ours = outputs.iter().skip(4).step_by(5).flatten();
    for (place, (ours, theirs)) in ours.zip(table("every_fifth_output")).enumerate() {
        assert!((ours - theirs).abs() < 1e-5, "entry {place}: {ours} for {theirs}");
    }
}
