//! The associative memory.

use super::{dot, noisy_cues, unit_vectors};
use crate::{SEED, assert_refused};
use astragal_gpu_runtime::{Control, Device, Progress, Run, Seed, Status};
use astragal_learn::spiking::{AssociativeMemory, Ensemble, MemoryOptions, Simulation};
use astragal_testing::{devices, gpus, same_on_every_device, seeded};
use ndarray::{Array2, array, s};
use proptest::prelude::*;
use std::sync::atomic::{AtomicBool, Ordering};

/// Options with decoders that are the same on every machine.
fn with_decoders(ensembles: usize, neurons: usize) -> MemoryOptions {
    let mut options = MemoryOptions::default();
    (options.neurons, options.own_ensembles) = (neurons, ensembles > 1);
    let decoder =
        |(ensemble, neuron)| (0.004 - 1e-4 * ((ensemble + 7 * neuron) % 50) as f32) / (neuron + 1) as f32;
    options.decoders = Some(Array2::from_shape_fn((ensembles, neurons), decoder));
    options
}

/// Holds each cue for so many steps.
fn present<'m>(mut simulation: Simulation<'m>, cues: &Array2<f32>, steps: usize) -> Simulation<'m> {
    for cue in cues.rows() {
        (0..steps).for_each(|_| _ = simulation.step(cue.as_slice().unwrap()).unwrap());
    }
    simulation
}

/// The share of cues at cosine 0.6 that give the right item, in 512 dimensions. The first few are repeated on the CPU.
fn share_recalled(device: &Device, items: usize, count: usize, options: &MemoryOptions) -> f64 {
    let (index, stored) = (unit_vectors(1, items, 512), unit_vectors(2, items, 512));
    let memory = AssociativeMemory::new(&index, &stored, options, SEED).unwrap();
    let wanted: Vec<_> = (0..count).map(|cue| (items - 1 + cue * 7919) % items).collect();
    let cues = noisy_cues(&index, &wanted, 0.6);
    let recalled = memory.recall(device, &cues, 100).unwrap();

    let first = cues.slice(s![..3, ..]).to_owned();
    assert_eq!(
        memory.recall(&Device::cpu(), &first, 100).unwrap().outputs,
        recalled.outputs.slice(s![..3, ..])
    );
    let on_cpu = present(memory.start(&Device::cpu(), &wanted[..3]).unwrap(), &first, 20);
    assert_eq!(present(memory.start(device, &wanted[..3]).unwrap(), &first, 20).digest(), on_cpu.digest());
    let strengths =
        wanted.iter().enumerate().map(|(cue, &item)| dot(recalled.outputs.row(cue), stored.row(item)));
    let strength = strengths.sum::<f32>() / count as f32;
    assert!((strength - 1.0).abs() < 0.15, "the outputs have {strength} of their stored vectors");
    wanted.iter().zip(&recalled.nearest).filter(|&(&item, &found)| found == Some(item)).count() as f64
        / count as f64
}

#[test]
fn small_memories_recall_noisy_cues() {
    let mut own = MemoryOptions::default();
    own.own_ensembles = true;
    for options in [MemoryOptions::default(), own] {
        assert_eq!(same_on_every_device(|device| share_recalled(device, 1000, 300, &options)), 1.0);
    }
}

#[test]
fn a_hundred_thousand_items_are_recalled_on_a_gpu() {
    for gpu in gpus() {
        assert!(share_recalled(&gpu, 100_000, 2000, &MemoryOptions::default()) >= 0.99);
    }
}

#[test]
fn items_decode_a_step_at_the_threshold() {
    let memory =
        AssociativeMemory::new(&array![[1.0]], &array![[1.0]], &MemoryOptions::default(), SEED).unwrap();
    for drive in [-1.0, 0.0, 0.29, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 1.0] {
        let simulation = present(memory.start(&Device::cpu(), &[0]).unwrap(), &array![[drive]], 1100);
        let mean = simulation.probes()[0].decoded[100..].iter().sum::<f32>() / 1000.0;
        match drive > 0.3 {
            true => assert!((mean - 1.0).abs() < 0.1, "{mean} at {drive}"),
            false => assert_eq!((simulation.spikes(), simulation.output()), (0, &[0.0][..])),
        }
    }
}

#[test]
fn results_are_pinned_for_every_division() {
    let (index, stored) = (unit_vectors(1, 300, 40), unit_vectors(2, 300, 7));
    let memory = AssociativeMemory::new(&index, &stored, &with_decoders(300, 20), SEED).unwrap();
    let (cues, probes) = (noisy_cues(&index, &[5, 299, 64, 100], 0.8), [299, 5, 100]);
    let (one, three) = (Device::cpu().with_threads(1).unwrap(), Device::cpu().with_threads(3).unwrap());
    for device in &devices() {
        let divisions: [&[_]; 4] = [
            &[(device, 300)],
            &[(&one, 5), (&three, 95), (device, 200)],
            &[(device, 65), (&one, 0), (device, 234), (&three, 1)],
            &[(device, 299), (device, 1)],
        ];
        for shares in divisions {
            let simulation = present(memory.start_divided(shares, &probes).unwrap(), &cues, 25);
            let found = (simulation.spikes(), simulation.output()[0], simulation.digest().to_string());
            assert_eq!(found, (657, 1.2932401, "0432f6dd91e628fb49de346b7afafc26".into()), "{shares:?}");
        }
        let recalled = memory.recall(device, &cues, 50).unwrap();
        assert_eq!(recalled.spikes, [301, 308, 345, 422]);
        assert_eq!(recalled.digest().to_string(), "a7959e7c88a06f48ceb37cf1fbf11e70");
    }
}

#[test]
fn recall_is_the_same_when_stopped_and_resumed_elsewhere() {
    let index = unit_vectors(1, 150, 64);
    let memory = AssociativeMemory::new(&index, &index, &MemoryOptions::default(), SEED).unwrap();
    let cues = noisy_cues(&index, &Vec::from_iter((0..450).map(|cue| cue % 150)), 0.7);
    let whole = same_on_every_device(|device| memory.recall(device, &cues, 30).unwrap());

    let (job, stop) = (memory.recall_job(cues.view(), 30).unwrap(), AtomicBool::new(false));
    let watch = |progress: Progress| stop.store(progress.next_item > 20, Ordering::Relaxed);
    let mut run = Run::new(&job);
    let control = Control::new().batch_size(7).on_progress(&watch).cancel_on(&stop);
    assert_eq!(run.advance(&Device::cpu(), &control).unwrap(), Status::Cancelled);
    let saved = run.to_bytes().unwrap();
    assert_eq!(run.into_output().unwrap().outputs, whole.outputs.slice(s![..21, ..]));
    for device in devices() {
        let mut run = Run::from_bytes(&job, &saved).unwrap();
        run.advance(&device, &Control::new()).unwrap();
        assert_eq!(run.into_output().unwrap(), whole);
    }
    assert_refused(Run::from_bytes(&memory.recall_job(cues.view(), 31).unwrap(), &saved), "another problem");
}

#[test]
fn decoders_that_are_given_back_change_nothing() {
    let (index, mut options) = (unit_vectors(1, 40, 32), MemoryOptions::default());
    options.own_ensembles = true;
    let solved = AssociativeMemory::new(&index, &index, &options, SEED).unwrap();
    assert_ne!(solved.decoders().row(0), solved.decoders().row(1));
    options.decoders = Some(solved.decoders().to_owned());
    let [given, reseeded] =
        [SEED, Seed::new(8)].map(|seed| AssociativeMemory::new(&index, &index, &options, seed));
    let digest = |memory: &AssociativeMemory| memory.recall(&Device::cpu(), &index, 20).unwrap().digest();
    assert_eq!(digest(&given.unwrap()), digest(&solved));
    assert_ne!(digest(&reseeded.unwrap()), digest(&solved));
}

#[test]
fn stored_vectors_may_be_zero_equal_tiny_or_huge() {
    let single =
        AssociativeMemory::new(&array![[1.0]], &array![[1.0]], &MemoryOptions::default(), SEED).unwrap();
    let decoded = single.recall(&Device::cpu(), &array![[1.0]], 100).unwrap().outputs[[0, 0]];
    for size in [1e-30, 1.0, 1e9] {
        let stored = array![[0.0, 0.0], [size, 0.0], [0.0, size], [0.0, size]];
        let memory =
            AssociativeMemory::new(&Array2::eye(4), &stored, &MemoryOptions::default(), SEED).unwrap();
        let recalled = same_on_every_device(|device| memory.recall(device, &Array2::eye(4), 100).unwrap());
        assert_eq!(recalled.nearest, [None, Some(1), Some(2), Some(2)]);
        assert_eq!(recalled.similarities, [0.0, 1.0, 1.0, 1.0]);
        assert!((recalled.outputs[[1, 0]] / size / decoded - 1.0).abs() < 1e-5, "{}", recalled.outputs);
        assert_eq!(memory.recall(&Device::cpu(), &Array2::zeros((0, 4)), 1).unwrap().outputs.dim(), (0, 2));
    }
}

proptest! {
    #![proptest_config(seeded(24))]

    /// One ensemble with all neurons of all items skips nothing, and shares only the neuron with the memory.
    #[test]
    fn a_memory_is_one_large_ensemble(
        items in 1..140usize,
        dimensions in prop::sample::select(vec![2, 3, 31, 33, 768, 769]),
        outputs in prop::sample::select(vec![1, 32, 513]),
        neurons in prop::sample::select(vec![1, 20, 32, 33]),
        seed in 0..1000u64,
    ) {
        let (index, stored) = (unit_vectors(seed, items, dimensions), unit_vectors(seed + 1, items, outputs));
        let mut options = with_decoders(1, neurons);
        options.max_rates = [250.0; 2];
        let memory = AssociativeMemory::new(&index, &stored, &options, SEED).unwrap();
        let wanted = [0, items - 1, items - 1, items / 2, 0];
        let cues = noisy_cues(&index, &wanted, 0.9) * array![[1.0], [1.0], [0.3], [0.8], [1.0]];

        let all = items * neurons;
        let encoders = Array2::from_shape_fn((all, dimensions), |(neuron, column)| index[[neuron / neurons, column]]);
        let shares = (0..all).map(|neuron| ((neuron % neurons) as f64 + 0.5) / neurons as f64);
        let intercepts: Vec<_> = shares.map(|share| 0.3 + (1.0 - 0.3) * (share * share)).collect();
        let ensemble = Ensemble::new(options.neuron, &encoders, &vec![250.0; all], &intercepts).unwrap();
        let inputs = Array2::from_shape_fn((60, dimensions), |(step, column)| cues[[step / 12, column]]);
        let spikes = ensemble.simulate(&Device::cpu(), &inputs, 60).unwrap();
        let decoders = Array2::from_shape_fn((all, outputs), |(neuron, column)| {
            memory.decoders()[[0, neuron % neurons]] * stored[[neuron / neurons, column]]
        });
        let expected = spikes.decode(&decoders, options.synapse).unwrap();

        let (_, count, last, probes, held) = same_on_every_device(|device| {
            let simulation = present(memory.start(device, &[0]).unwrap(), &cues, 12);
            let (digest, probes) = (simulation.digest(), simulation.probes().to_vec());
            (digest, simulation.spikes(), simulation.output().to_vec(), probes, memory.recall(device, &cues, 12).unwrap())
        });
        prop_assert_eq!(count, spikes.events.len() as u64);
        prop_assert!(probes[0].spikes.events.iter().eq(spikes.events.iter().filter(|spike| (spike.neuron as usize) < neurons)));
        prop_assert_eq!(held.spikes[0], spikes.events.partition_point(|spike| spike.step < 12) as u64);
        let pairs = last.iter().zip(expected.row(59)).chain(held.outputs.row(0).into_iter().zip(expected.row(11)));
        for (ours, theirs) in pairs {
            prop_assert!((ours - theirs).abs() < 2e-5, "{ours} for {theirs}");
        }
    }
}
