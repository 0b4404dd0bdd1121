//! `astragal diffusion`. Lengths are in the scene's unit, and b-values in s/mm^2.

use crate::console::{first_few, note, rounded};
use crate::failure::Failure;
use crate::fields::write_pair;
use crate::options::{Common, PrecisionChoice, positive_count, precision_name, small_count};
use crate::plot::{Axes, Curves};
use crate::running::Task;
use crate::solving::{Report, Solving, estimate_cells, remove_stale, spare_inputs};
use astragal_files::write_whole;
use astragal_gpu_runtime::{Estimate, Seed};
use astragal_montecarlo::diffusion::{
    DiffusionProblem, DiffusionResult, DiffusionScene, Geometry, Population,
};
use serde_json::json;
use std::path::{Path, PathBuf};

const M2_PER_MM2: f64 = 1e-6;

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// The substrate, the liquid and the protocol, in TOML
    scene: PathBuf,
    /// Walkers, such as 1e6 [default: as in the file]
    #[arg(long, value_name = "N", value_parser = positive_count)]
    walkers: Option<u64>,
    /// Steps of each walker [default: as in the file, or as many as keep the bias below the standard error]
    #[arg(long, value_name = "N", value_parser = small_count)]
    steps: Option<u32>,
    /// Write where each walker starts and ends
    #[arg(long, requires = "out")]
    positions: bool,
    /// Write the trajectories of the first N walkers
    #[arg(long, value_name = "N", value_parser = positive_count, requires = "out")]
    trajectories: Option<u64>,
    #[command(flatten)]
    precision: PrecisionChoice,
    #[command(flatten)]
    common: Common,
}

pub(crate) fn run(arguments: &Arguments) -> Result<(), Failure> {
    let Arguments { scene: path, positions, trajectories, precision, common, .. } = arguments;
    let scene = DiffusionScene::read(path)?;
    scene.notes.iter().for_each(note);
    if *positions && common.run.error.is_some() && arguments.walkers.is_none() {
        return Err(Failure::Input(
            "--positions keeps every walker, so with --error give the most with --walkers".into(),
        ));
    }
    let walkers = common
        .run
        .samples(arguments.walkers)
        .or(scene.walkers)
        .ok_or_else(|| Failure::Input(format!("{} has no walkers; give --walkers", path.display())))?;
    let problem = arguments.steps.into_iter().try_fold(scene.problem, DiffusionProblem::with_steps)?;
    let problem = precision
        .apply(problem, DiffusionProblem::with_precision)
        .with_positions(*positions)
        .with_trajectories(trajectories.unwrap_or(0));
    let job = problem.job(Seed::new(common.seed), walkers)?;
    spare_inputs(
        &scene.files,
        common.out.as_deref(),
        &["signals.csv", "starts.npy", "positions.npy", "trajectories.npy", "packing.csv"],
    )?;
    // The problem keeps its survey, which Ctrl-C would have to wait for if it came after the walk.
    problem.steps_needed(walkers)?;
    let mut solving = Solving::start(common)?;
    let walk = solving.solve(&job, Task::new("walkers").judged_by(relative_to_one))?.0;
    let [fewest, steps] = walk.steps;
    let needed = problem.steps_needed(walk.walkers)?;
    warn(&walk, problem.steps(), needed);

    let bvals = Vec::from_iter(problem.protocol().b_values().iter().map(|b| b * M2_PER_MM2));
    let ([outer, inner], spread) = (
        problem.strides(steps).map(|stride| stride / scene.unit),
        walk.mean_square_displacement.scaled(1.0 / (scene.unit * scene.unit)),
    );
    let domain = problem.substrate().domain();
    let population = |population: &Population| json!({ "walkers": population.walkers, "exchanged": population.exchanged, "signals": population.signals });
    let rise =
        if fewest < steps { format!("from {fewest} for the first walkers to ") } else { String::new() };
    let report = Report {
        settings: json!({ "file": path.to_string_lossy(), "walkers": walkers, "steps": steps, "steps_chosen": problem.steps().is_none(), "positions": positions, "trajectories": trajectories, "precision": precision_name(walk.precision) }),
        results: json!({
            "walkers": walk.walkers,
            "bvals": bvals,
            "signals": walk.signals,
            "inside": population(&walk.inside),
            "outside": population(&walk.outside),
            "box": { "from": domain.low.map(|x| x / scene.unit), "to": domain.high.map(|x| x / scene.unit) },
            "fewest_steps": fewest,
            "steps_needed": needed,
            "strides": { "inside": inner, "outside": outer },
            "mean_square_displacement": spread,
            "shortened_steps": walk.shortened_steps,
        }),
        digest: walk.digest(),
        lines: vec![
            ("walkers", format!("{}, of which {} started inside", walk.walkers, walk.inside.walkers)),
            (
                "steps",
                format!("{rise}{steps}, of length {} inside and {} outside", rounded(inner), rounded(outer)),
            ),
            ("b (s/mm²)", first_few(bvals.iter().map(|b| format!("{b:.0}")))),
            ("signals", first_few(walk.signals.iter().map(Estimate::to_string))),
        ],
    };
    solving.conclude(report, |folder| {
        let path = |name: &str| folder.join(name);
        write_signals(&path("signals.csv"), &bvals, &walk)?;
        write_pair(path, "starts", [Some(&(&walk.starts / scene.unit)), None])?;
        write_pair(path, "positions", [Some(&(&walk.positions / scene.unit)), None])?;
        write_pair(path, "trajectories", [Some(&(&walk.trajectories / scene.unit)), None])?;
        write_packing(&path("packing.csv"), problem.substrate().geometry(), scene.unit)?;
        plot(&path("signals.png"), &bvals, &walk)
    })
}

fn warn(walk: &DiffusionResult, given: Option<u32>, needed: u64) {
    let walkers = walk.walkers;
    if let Some(steps) = given.filter(|&steps| u64::from(steps) < needed) {
        note(format!(
            "{steps} steps are too coarse: the signals may be off by more than their errors. {walkers} walkers need {needed} steps; leave steps out to have them chosen"
        ));
    }
    if walk.widening > 1.0 {
        note(format!(
            "{walkers} walkers need {needed} steps, which is past the limits, so the errors are {:.1} times as wide to cover the bias",
            walk.widening
        ));
    }
    if walk.shortened_steps > 1e-4 {
        note(format!(
            "{:.2} % of the steps were given up after 100 walls; check the units, or take more steps",
            100.0 * walk.shortened_steps
        ));
    }
}

/// A signal may decay to nothing, so its error counts against the signal without a gradient.
fn relative_to_one(walk: &DiffusionResult) -> Vec<Estimate> {
    walk.signals.iter().map(|&signal| Estimate { value: 1.0, ..signal }).collect()
}

fn write_signals(path: &Path, bvals: &[f64], walk: &DiffusionResult) -> Result<(), Failure> {
    Ok(write_whole(path, |file| {
        writeln!(file, "b,signal,signal_error,inside,inside_error,outside,outside_error")?;
        bvals.iter().enumerate().try_for_each(|(index, b)| {
            let cells = [&walk.signals, &walk.inside.signals, &walk.outside.signals]
                .map(|signals| estimate_cells(signals.get(index).copied()));
            writeln!(file, "{b:?},{}", cells.join(","))
        })
    })?)
}

fn write_packing(path: &Path, geometry: &Geometry, unit: f64) -> Result<(), Failure> {
    let Geometry::Cylinders(rows) = geometry else { return remove_stale(path) };
    Ok(write_whole(path, |file| {
        writeln!(file, "x,y,radius")?;
        (rows / unit)
            .rows()
            .into_iter()
            .try_for_each(|row| writeln!(file, "{:?},{:?},{:?}", row[0], row[1], row[2]))
    })?)
}

/// The mean over each shell, whose b-values are within 1 % of each other; and behind it the range of each shell.
fn plot(path: &Path, bvals: &[f64], walk: &DiffusionResult) -> Result<(), Failure> {
    let mut order = Vec::from_iter(0..bvals.len());
    order.sort_by(|&one, &other| bvals[one].total_cmp(&bvals[other]));
    let mut shells = Vec::<Vec<usize>>::new();
    for index in order {
        match shells.last_mut().filter(|shell| bvals[index] <= 1.01 * bvals[shell[0]]) {
            Some(shell) => shell.push(index),
            None => shells.push(vec![index]),
        }
    }
    let means = |signals: &[Estimate]| {
        let mean = |shell: &[usize], value: &dyn Fn(usize) -> f64| {
            shell.iter().map(|&index| value(index)).sum::<f64>() / shell.len() as f64
        };
        shells
            .iter()
            .map(|shell| (mean(shell, &|index| bvals[index]), mean(shell, &|index| signals[index].value)))
            .collect()
    };
    let parts = [
        ("all", &walk.signals),
        ("started inside", &walk.inside.signals),
        ("started outside", &walk.outside.signals),
    ];
    let shown = &parts[..if walk.walkers == 0 {
        0
    } else if walk.inside.walkers.min(walk.outside.walkers) > 0 {
        3
    } else {
        1
    }];
    let ranges = shells.iter().map(|shell| {
        (
            String::new(),
            shell.iter().filter_map(|&index| Some((bvals[index], walk.signals.get(index)?.value))).collect(),
        )
    });
    let curves =
        ranges.chain(shown.iter().map(|(name, signals)| (name.to_string(), means(signals)))).collect();
    Curves {
        title: "Signal, averaged over directions",
        across: "b (s/mm²)",
        up: "signal",
        axes: Axes::Fitted,
        curves,
    }
    .write(path)
}
