//! The cases of `astragal-learn`.

use super::case::{Case, Finding, SEED, Solved, noise};
use astragal_evo::Stop;
use astragal_gpu_runtime::{Device, Hasher};
use astragal_learn::Scaling;
use astragal_learn::instances::InstanceProblem;
use astragal_learn::som::{Grid, Samples, SomProblem, Training};
use astragal_learn::spiking::{AssociativeMemory, MemoryOptions};
use ndarray::Array2;

pub(super) const CASES: &[Case] = &[
    Case {
        name: "maps",
        quantity: "the quantisation error of 8 nodes on a line",
        source: "1 / (4 x 8)",
        pinned: Some("24d7f1d96969d43b882b75c527b91fea"),
        solve: maps,
    },
    Case {
        name: "recall",
        quantity: "the noisy cues that find their item",
        source: "planted",
        pinned: Some("0547d83a15e9c2819692fed0faf47c17"),
        solve: recall,
    },
    Case {
        name: "instances",
        quantity: "rows kept plus rows missed in 3 clumps",
        source: "2 for each clump",
        pinned: Some("287b2b63298212b1d1b3c670e4808679"),
        solve: instances,
    },
];

/// At radius 0 the nodes end up in the middles of equal pieces of the line, a quarter of a piece from their rows on average.
fn maps(device: &Device) -> Solved {
    let (rows, nodes) = (1024, 8);
    let samples = Samples::new(Array2::from_shape_fn((rows, 1), |(row, _)| row as f32 / rows as f32))?;
    let mut training = Training::default();
    (training.end_radius, training.smoothing_epochs) = (0.0, 40);
    let map = SomProblem::new(&samples, Grid::rectangular(1, nodes)?, training)?.solve(device, SEED)?;
    let matches = map.apply(device, &samples)?;
    let (truth, digest) =
        (0.25 / nodes as f64, Hasher::new().digest(map.digest()).digest(matches.digest()).finish());
    Ok(Finding::exact(matches.quantization_error(), truth, digest).within(0.005 * truth))
}

fn recall(device: &Device) -> Solved {
    // Entries of 1/8 in 64 dimensions make unit vectors.
    let (items, dimensions) = (50, 64);
    let table = |number| {
        Array2::from_shape_fn((items, dimensions), |(row, column)| {
            0.125f32.copysign(noise(number, row, column) as f32)
        })
    };
    let (index, stored) = (table(0), table(1));
    let cues = 0.8 * &index + 0.6 * table(2);
    // Solved decoders differ in their last bits between machines. These give about 1 at 200 Hz.
    let mut options = MemoryOptions::default();
    options.decoders = Some(Array2::from_elem((1, options.neurons), 1.0 / (200 * options.neurons) as f32));
    let recalled = AssociativeMemory::new(&index, &stored, &options, SEED)?.recall(device, &cues, 50)?;
    let right = recalled.nearest.iter().enumerate().filter(|&(cue, &item)| item == Some(cue)).count();
    Ok(Finding::exact(right as f64, items as f64, recalled.digest()))
}

/// A row is never its own neighbour, so a clump either keeps two rows, or keeps one and misses that.
fn instances(device: &Device) -> Solved {
    let (rows, clumps) = (45, 3);
    let labels = Vec::from_iter((0..rows).map(|row| row % clumps));
    let points =
        Array2::from_shape_fn((rows, 2), |(row, axis)| 10.0 * labels[row] as f64 + noise(0, row, axis));
    let problem =
        InstanceProblem::new(&points, &labels, Scaling::None)?.with_alpha(0.5)?.with_population(32)?;
    let found = problem.solve(device, SEED, Stop::generations(40))?;
    Ok(Finding::exact((found.kept.len() + rows - found.correct) as f64, 2.0 * clumps as f64, found.digest()))
}
