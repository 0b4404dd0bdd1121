//! The solver `neutron`.

use super::count;
use crate::plot::Section;
use crate::prelude::*;
use astragal_montecarlo::neutron::{self, NeutronProblem, NeutronResult, NeutronScene, Reading};
use ndarray::{ArrayD, Dimension, Ix2, s};
use serde_json::Map;

/// What follows a monitor's or recorder's name in those of its files. A name has no dot, so none can collide.
const SUFFIXES: [&str; 4] = ["npy", "error.npy", "csv", "png"];

settings! {
    /// Trace neutrons through an instrument.
    pub(crate) struct Neutron {
        /// The source and the components, in TOML
        instrument: PathBuf => main_file,
        /// The rays to trace, such as 1e8 [default: as in the file]
        rays: Option<u64> => positive,
        /// The float type to compute in [default: f32 where that resolves the problem, else f64]
        precision: Option<Precision>,
    }
}

impl Solve for Neutron {
    const NAME: &str = "neutron";
    const RUNS: Runs = Runs::ToAnError;
    const FILES: &[&str] = &[];

    fn solve(&self, session: &Session<'_>) -> Result<Report> {
        let scene = session.keep(self.instrument.clone(), || Ok(NeutronScene::read(&self.instrument)?))?;
        session.file_notes(&scene.notes);
        session.reads(&scene.files);
        let rays = count(session, ("rays", self.rays), (&self.instrument, scene.rays))?;
        let instrument =
            self.precision.into_iter().fold(scene.problem.clone(), NeutronProblem::with_precision);
        session.may_write(
            instrument.outputs().flat_map(|name| SUFFIXES.map(|suffix| format!("{name}.{suffix}"))),
        );

        let intensities =
            |result: &NeutronResult| result.monitors.iter().map(|reading| reading.intensity).collect();
        let result = session
            .solve(&instrument.job(session.seed(), rays)?, Task::new("rays").judged_by(intensities))?;
        if !session.is_interrupted() {
            check(session, &result)?;
        }
        session.write(|out| {
            result.monitors.iter().try_for_each(|reading| write_monitor(out, reading))?;
            result
                .recordings
                .iter()
                .try_for_each(|list| out.array(&list.name, &list.neutrons, "", ["ray", "quantity"]))
        });
        let monitors = result.monitors.iter().map(|reading| (reading.name.clone(), monitor_json(reading)));
        let recorders =
            result.recordings.iter().map(|list| (list.name.clone(), json!({ "rays": list.items.len() })));
        let results = json!({
            "rays": result.rays,
            "stopped": result.stopped,
            "monitors": Map::from_iter(monitors),
            "recorders": Map::from_iter(recorders),
        });
        let resolved = json!({ "rays": rays, "precision": instrument.precision().json() });
        Ok(Report::new(result.digest(), results, summary(&result)).resolved(resolved))
    }
}

fn check(
    session: &Session<'_>,
    NeutronResult { stopped, monitors, recordings, .. }: &NeutronResult,
) -> Result<()> {
    const LIMITS: &str = "10,000 reflections or a million scatterings";
    // Each ray that was given up might have been counted, so they must be fewer than the error of each monitor's count.
    if let Some(Reading { name, .. }) =
        monitors.iter().find(|reading| *stopped > reading.counts.sum().isqrt().max(1))
    {
        fail!(
            NoAnswer,
            "{stopped} rays were still under way after {LIMITS}, so {name} would read too low; check the units, or give the \
             sample some absorption or an order"
        );
    } else if *stopped > 0 {
        session.note(NoteKind::Accuracy, format!("{stopped} rays were given up after {LIMITS}"));
    }
    for Reading { name, .. } in monitors.iter().filter(|reading| reading.counts.sum() == 0) {
        let note = format!("no ray was counted by {name}; check its place and its ranges, or trace more");
        session.note(NoteKind::Accuracy, note);
    }
    if !recordings.is_empty() && !session.wants_outputs() {
        session.note(NoteKind::Output, "the recorded neutrons are only written with ‹out›");
    }
    Ok(())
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
    let axes = reading.axes.iter().map(|neutron::Axis { quantity, range, bins }| {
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

fn write_monitor(out: &mut Outputs, Reading { name, axes, bins, counts, .. }: &Reading) -> Result<()> {
    let binned = |&neutron::Axis { quantity, range: [low, high], bins }: &neutron::Axis| {
        Axis::binned(quantity.name(), quantity.unit(), low, (high - low) / bins as f64)
    };
    out.field(name, bins, "1/s", &Vec::from_iter(Vec::from_iter(axes.iter().map(binned)).iter()))?;
    let rows = bins.value.indexed_iter().map(|(bin, value)| {
        let centres = Vec::from_iter(axes.iter().zip(bin.slice()).map(|(axis, &index)| axis.centre(index)));
        cells![centres, value, bins.error.as_ref().map(|errors| errors[&bin]), counts[&bin]]
    });
    let quantities = Vec::from_iter(axes.iter().map(|axis| axis.quantity.name()));
    out.table(name, cells![quantities, "intensity", "error", "rays"], rows)?;

    let label = |axis: &neutron::Axis| {
        format!("{} ({})", axis.quantity.name().replace('_', " "), axis.quantity.unit())
    };
    match (&axes[..], bins.value.view().into_dimensionality::<Ix2>()) {
        ([axis], _) => {
            let points = bins.value.iter().enumerate().map(|(bin, &value)| (axis.centre(bin), value));
            out.plot(name, Curves::new(name, &label(axis), "neutrons/s in a bin").with("", points))
        }
        // The second axis runs from its top down.
        ([across, up], Ok(values)) => {
            let (labels, values) = ([across, up].map(label), values.slice(s![.., ..;-1]).to_owned());
            let axes =
                [(&*labels[0], across.range[0]..across.range[1]), (&labels[1], up.range[1]..up.range[0])];
            out.plot(name, Section::new(&format!("{name}: neutrons/s in a bin"), values, axes))
        }
        _ => Ok(()),
    }
}
