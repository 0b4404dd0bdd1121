//! `astragal neutron`.

use crate::console::note;
use crate::failure::Failure;
use crate::fields::write_arrays;
use crate::options::{Common, PrecisionChoice, positive_count, precision_name};
use crate::plot::{Axes, Curves, Section};
use crate::running::Task;
use crate::solving::{Report, Solving, number_cell, remove_stale, spare_inputs};
use astragal_files::{write_npy, write_whole};
use astragal_gpu_runtime::Seed;
use astragal_montecarlo::neutron::{Axis, NeutronProblem, NeutronResult, NeutronScene, Reading};
use ndarray::{ArrayD, Dimension, Ix2, s};
use serde_json::{Map, Value, json};
use std::path::{Path, PathBuf};

/// What follows a monitor's or recorder's name in those of its files. A name has no dot, so none can collide.
const SUFFIXES: [&str; 4] = ["npy", "error.npy", "csv", "png"];

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// The source and the components, in TOML
    instrument: PathBuf,
    /// The rays to trace, such as 1e8 [default: as in the file]
    #[arg(long, value_name = "N", value_parser = positive_count)]
    rays: Option<u64>,
    #[command(flatten)]
    precision: PrecisionChoice,
    #[command(flatten)]
    common: Common,
}

pub(crate) fn run(arguments: &Arguments) -> Result<(), Failure> {
    let Arguments { instrument: path, precision, common, .. } = arguments;
    let scene = NeutronScene::read(path)?;
    scene.notes.iter().for_each(note);
    let rays = common.run.samples(arguments.rays).or(scene.rays).ok_or_else(|| {
        Failure::Input(format!("{} has no rays; give their number with --rays", path.display()))
    })?;
    let instrument = precision.apply(scene.problem, NeutronProblem::with_precision);
    let job = instrument.job(Seed::new(common.seed), rays)?;
    let files = instrument.outputs().flat_map(|name| SUFFIXES.map(|suffix| format!("{name}.{suffix}")));
    spare_inputs([scene.files, vec![path.clone()]].concat(), common.out.as_deref(), &Vec::from_iter(files))?;

    let mut solving = Solving::start(common)?;
    let result = solving
        .solve(
            &job,
            Task::new("rays").judged_by(|result: &NeutronResult| {
                result.monitors.iter().map(|reading| reading.intensity).collect()
            }),
        )?
        .0;
    if !solving.is_interrupted() {
        require_few_stopped(&result)?;
        warn(&result, common);
    }
    let monitors = result.monitors.iter().map(|reading| (reading.name.clone(), monitor_json(reading)));
    let recorders =
        result.recordings.iter().map(|list| (list.name.clone(), json!({ "rays": list.items.len() })));
    let report = Report {
        settings: json!({ "file": path.to_string_lossy(), "rays": rays, "precision": precision_name(instrument.precision()) }),
        results: json!({
            "rays": result.rays,
            "stopped": result.stopped,
            "monitors": Map::from_iter(monitors),
            "recorders": Map::from_iter(recorders),
        }),
        digest: result.digest(),
        lines: summary(&result),
    };
    solving.conclude(report, |folder| {
        result.monitors.iter().try_for_each(|reading| write_monitor(folder, reading))?;
        result.recordings.iter().try_for_each(|recording| {
            let [array, others @ ..] =
                SUFFIXES.map(|suffix| folder.join(format!("{}.{suffix}", recording.name)));
            write_npy(&array, &recording.neutrons)?;
            others.iter().try_for_each(|path| remove_stale(path))
        })
    })
}

/// Each ray that was given up might have been counted, so they must be fewer than the error of each monitor's count.
fn require_few_stopped(result: &NeutronResult) -> Result<(), Failure> {
    let is_spoilt = |reading: &&Reading| result.stopped > reading.counts.sum().isqrt().max(1);
    result.monitors.iter().find(is_spoilt).map_or(Ok(()), |reading| {
        Err(Failure::Input(format!(
            "{} rays were still under way after 10,000 reflections or a million scatterings, so {} would read too low; check the units, or give the sample some absorption or an order",
            result.stopped, reading.name
        )))
    })
}

fn warn(result: &NeutronResult, common: &Common) {
    if result.stopped > 0 {
        note(format!(
            "{} rays were given up after 10,000 reflections or a million scatterings",
            result.stopped
        ));
    }
    for reading in result.monitors.iter().filter(|reading| reading.counts.sum() == 0) {
        note(format!(
            "no ray was counted by {}; check its place and its ranges, or trace more",
            reading.name
        ));
    }
    if !result.recordings.is_empty() && common.out.is_none() {
        note("the recorded neutrons are only written with --out");
    }
}

fn summary(result: &NeutronResult) -> Vec<(&'static str, String)> {
    let monitors = result.monitors.iter().map(|reading| {
        ("monitor", format!("{}: {} /s from {} rays", reading.name, reading.intensity, reading.counts.sum()))
    });
    let recorders = result
        .recordings
        .iter()
        .map(|list| ("recorder", format!("{}: {} rays", list.name, list.items.len())));
    let counters = [("rays", result.rays.to_string()), ("stopped", result.stopped.to_string())];
    counters.into_iter().chain(monitors).chain(recorders).collect()
}

fn monitor_json(reading: &Reading) -> Value {
    let axes = reading.axes.iter().map(|Axis { quantity, range, bins }| {
        json!({ "quantity": quantity.name(), "unit": quantity.unit(), "range": range, "bins": bins })
    });
    let nested = |array: &ArrayD<f64>| match array.ndim() {
        2 => Value::from_iter(array.rows().into_iter().map(|row| row.to_vec())),
        _ => Value::from_iter(array.iter().copied()),
    };
    json!({
        "intensity": reading.intensity,
        "rays": reading.counts.sum(),
        "axes": Vec::from_iter(axes),
        "values": nested(&reading.bins.value),
        "errors": reading.bins.error.as_ref().map(nested),
    })
}

fn write_monitor(folder: &Path, reading: &Reading) -> Result<(), Failure> {
    write_arrays(|name| folder.join(name), &reading.name, &reading.bins)?;
    let [table, plot] = ["csv", "png"].map(|suffix| folder.join(format!("{}.{suffix}", reading.name)));
    write_whole(&table, |file| {
        reading.axes.iter().try_for_each(|axis| write!(file, "{},", axis.quantity.name()))?;
        writeln!(file, "intensity,error,rays")?;
        reading.bins.value.indexed_iter().try_for_each(|(bin, &value)| {
            for (axis, &index) in reading.axes.iter().zip(bin.slice()) {
                write!(file, "{},", number_cell(axis.centre(index)))?;
            }
            let error = reading.bins.error.as_ref().map_or(f64::NAN, |errors| errors[&bin]);
            writeln!(file, "{},{},{}", number_cell(value), number_cell(error), reading.counts[&bin])
        })
    })?;
    plot_monitor(&plot, reading)
}

fn plot_monitor(path: &Path, reading: &Reading) -> Result<(), Failure> {
    let label =
        |axis: &Axis| format!("{} ({})", axis.quantity.name().replace('_', " "), axis.quantity.unit());
    match (&reading.axes[..], reading.bins.value.view().into_dimensionality::<Ix2>()) {
        ([axis], _) => {
            let points = reading.bins.value.iter().enumerate().map(|(bin, &value)| (axis.centre(bin), value));
            let (title, curves) = (&reading.name, vec![(String::new(), points.collect())]);
            Curves { title, across: &label(axis), up: "neutrons/s in a bin", axes: Axes::Fitted, curves }
                .write(path)
        }
        // The second axis runs from its top down.
        ([across, up], Ok(values)) => Section {
            title: &format!("{}: neutrons/s in a bin", reading.name),
            values: values.slice(s![.., ..;-1]),
            across: (&label(across), across.range[0]..across.range[1]),
            down: (&label(up), up.range[1]..up.range[0]),
            faces: &[],
        }
        .write(path),
        _ => remove_stale(path),
    }
}
