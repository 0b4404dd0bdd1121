//! Bad input.

use crate::{SEED, assert_refused};
use astragal_gpu_runtime::Device;
use astragal_learn::spiking::{AssociativeMemory, Ensemble, Lif, MemoryOptions, PoissonGroup};
use ndarray::{Array2, array};

#[test]
fn bad_groups_and_ensembles_are_refused() {
    let too_fast = PoissonGroup::new(&array![[5.0, 5.0], [5.0, 500.5]], 0.002);
    assert_refused(too_fast, "neuron 1 in step 1 is 500.5 Hz, and must be 0 to 1 / time step = 500 Hz");
    assert_refused(PoissonGroup::new(&array![[f64::NAN]], 0.001), "is NaN Hz");
    assert_refused(PoissonGroup::new(&array![[1.0]], 0.0), "the time step must be");
    assert_refused(PoissonGroup::new(&Array2::zeros((0, 1)), 0.001), "at least one row");
    let group = PoissonGroup::new(&array![[1.0]], 0.001).unwrap();
    assert_refused(group.simulate(&Device::cpu(), SEED, 0), "the steps must be 1 to");

    let single =
        |max_rate, intercept| Ensemble::new(Lif::default(), &array![[1.0]], &[max_rate], &[intercept]);
    assert_refused(single(500.0, 0.0), "below 1 / refractory time = 500 Hz");
    assert_refused(single(1.0, 0.0), "at least 7.134 Hz");
    assert_refused(single(100.0, 1.0), "an intercept must be");
    assert_refused(Ensemble::new(Lif::default(), &array![[1.0]], &[], &[0.0]), "there are [1, 0, 1]");
    let (ensemble, zero) = (single(100.0, 0.5).unwrap(), array![[0.0]]);
    assert_refused(ensemble.decoders(&zero, &zero, 0.1), "nothing can be decoded");
    assert_refused(
        ensemble.simulate(&Device::cpu(), &array![[1.0, 2.0]], 1),
        "1 dimensions, and the inputs 2",
    );
}

#[test]
fn bad_memories_are_refused() {
    let (eye, cpu) = (Array2::<f32>::eye(2), Device::cpu());
    let with = |change: fn(&mut MemoryOptions)| {
        let mut options = MemoryOptions::default();
        change(&mut options);
        AssociativeMemory::new(&eye, &eye, &options, SEED)
    };
    assert_refused(with(|options| options.neurons = usize::MAX), "1 to 1024 neurons");
    assert_refused(with(|options| options.threshold = f64::NAN), "the threshold must be");
    assert_refused(with(|options| options.synapse = -1.0), "the synapse's time constant");
    assert_refused(with(|options| options.max_rates = [300.0, 200.0]), "the lower must come first");
    assert_refused(with(|options| options.neuron.time_step = 0.005), "at most 1 / time step = 200 Hz");
    assert_refused(with(|options| options.neuron.membrane_time = 0.0), "the membrane time must be");
    assert_refused(with(|options| options.decoders = Some(Array2::ones((2, 20)))), "must be 1 x 20");
    assert_refused(with(|options| options.decoders = Some(Array2::zeros((1, 20)))), "all decoders are 0");
    let of = |index: &Array2<f32>, stored: &Array2<f32>| {
        AssociativeMemory::new(index, stored, &MemoryOptions::default(), SEED)
    };
    assert_refused(of(&eye, &Array2::eye(3)), "2 index vectors, and 3 stored");
    assert_refused(of(&Array2::eye(0), &Array2::eye(0)), "1 to 2^26 items");
    assert_refused(of(&array![[1.0], [f32::NAN]], &eye), "the index vectors: row 1, column 0");
    assert_refused(of(&eye, &Array2::zeros((2, 2))), "all stored vectors are 0");

    let memory = with(|_| ()).unwrap();
    assert_refused(memory.recall(&cpu, &Array2::eye(3), 10), "2 dimensions, and the cues 3");
    assert_refused(memory.recall(&cpu, &eye, 100_001), "1 to 100000 steps");
    assert_refused(memory.start(&cpu, &[2]), "item 2 cannot be probed");
    assert_refused(memory.start(&cpu, &[1, 1]), "probed twice");
    assert_refused(memory.start_divided(&[(&cpu, 1), (&cpu, 2)], &[]), "shares add up to 3");
    let mut simulation = memory.start(&cpu, &[]).unwrap();
    assert_refused(simulation.step(&[1.0]), "2 dimensions, and the input 1");
    assert_refused(simulation.step(&[1.0, f32::INFINITY]), "column 1 (counted from 0) is inf");
    assert_eq!(simulation.steps(), 0);
}
