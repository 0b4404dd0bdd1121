//! The solver `imaging`. Lengths are in the scene's unit, and times in ns.

use super::{PS_PER_NS, count};
use crate::plot::Section;
use crate::prelude::*;
use astragal_montecarlo::photon::{Camera, Column, ImagingProblem, ImagingResult, ImagingScene, Lens};

settings! {
    /// Follow light through fog or tissue, by way of a target, into a camera.
    pub(crate) struct Imaging {
        /// The medium, the source, the target and the camera, in TOML
        scene: PathBuf => main_file,
        /// The most photons to launch, such as 1e8 [default: as in the file]
        photons: Option<u64> => positive,
        /// Stop as soon as this many are detected [default: as in the file]
        detected: Option<u64> => positive,
        /// Give every pixel a standard error, as the signal has
        bin_errors: bool,
        /// The float type to compute in [default: f32 where that resolves the problem, else f64]
        precision: Option<Precision>,
    }
}

impl Solve for Imaging {
    const NAME: &str = "imaging";
    const RUNS: Runs = Runs::ToAnError;
    const FILES: &[&str] = &[
        "image.npy",
        "image.error.npy",
        "image.png",
        "frames.npy",
        "frames.error.npy",
        "times.png",
        "detected.csv",
    ];

    fn solve(&self, session: &Session<'_>) -> Result<Report> {
        let scene = session.keep(self.scene.clone(), || Ok(ImagingScene::read(&self.scene)?))?;
        session.file_notes(&scene.notes);
        session.reads(&scene.files);
        let photons = count(session, ("photons", self.photons), (&self.scene, scene.photons))?;
        let wanted = self.detected.or(scene.detected);
        let problem = self.precision.into_iter().fold(scene.problem.clone(), ImagingProblem::with_precision);
        let problem = problem.with_bin_errors(self.bin_errors)?;
        let task = Task::new("photons").judged_by(|light: &ImagingResult| vec![light.signal]);
        let light = session.solve(&problem.job_until(session.seed(), photons, wanted)?, task)?;
        match wanted.filter(|&wanted| light.detected < wanted) {
            _ if session.has_stopped_short() => {}
            _ if light.detected == 0 => {
                let note = "no photon was detected; check where the camera is and which way it faces, or launch more";
                session.note(NoteKind::Accuracy, note);
            }
            Some(wanted) => session.note(
                NoteKind::Accuracy,
                format!("all {photons} photons were launched before {wanted} were detected"),
            ),
            None => {}
        }

        session.write(|out| write(out, &scene, &light));
        let counters = [
            ("photons", light.photons),
            ("detected", light.detected),
            ("hit_target", light.hit_target),
            ("detected_from_target", light.detected_from_target),
            ("stopped", light.stopped),
        ];
        let mut results = json!({ "signal": light.signal, "steps": light.steps });
        counters.iter().for_each(|&(key, count)| results[key] = count.into());
        let mut lines = Vec::from(counters.map(|(key, count)| (key, count.to_string())));
        lines.push(("signal", light.signal.to_string()));
        let resolved =
            json!({ "photons": photons, "detected": wanted, "precision": problem.precision().json() });
        Ok(Report::new(light.digest(), results, lines).resolved(resolved))
    }
}

fn write(out: &mut Outputs, scene: &ImagingScene, light: &ImagingResult) -> Result<()> {
    let (Camera { lens, gates, .. }, [y, x]) = (scene.problem.camera(), ["y", "x"].map(Axis::from));
    out.field("image", &light.image, "", &[&y, &x])?;
    if let Some(Lens { pixels: (rows, columns), .. }) = *lens {
        let axes = [("x (pixels)", 0.0..columns as f64), ("y (pixels)", 0.0..rows as f64)];
        out.plot(
            "image",
            Section::new("The fraction of the light in each pixel", light.image.value.t().to_owned(), axes),
        )?;
    }
    if let Some(gates) = gates {
        let time = Axis::binned("time", "ns", gates.start / PS_PER_NS, gates.step / PS_PER_NS);
        out.field("frames", &light.frames, "", &[&y, &x, &time])?;
        let frames = light.frames.value.axis_iter(ndarray::Axis(2)).enumerate();
        let points = frames
            .map(|(gate, frame)| ((gates.start + (gate as f64 + 0.5) * gates.step) / PS_PER_NS, frame.sum()));
        out.plot("times", Curves::new("Detected light", "time (ns)", "fraction in a gate").with("", points))?;
    }

    let columns = scene.problem.columns();
    let cell = |column, number: f64| match column {
        _ if number.is_nan() => Cell::Empty,
        Column::Path | Column::Position | Column::SensorPosition | Column::TargetPath => {
            Cell::Number(number / scene.unit)
        }
        Column::Time => Cell::Number(number / PS_PER_NS),
        Column::Direction | Column::Weight => Cell::Number(number),
        _ => Cell::Count(number as u64),
    };
    let tables = Vec::from_iter(columns.iter().filter_map(|&column| Some((column, light.column(column)?))));
    let rows = light.items.iter().enumerate().map(|(row, item)| {
        let numbers =
            tables.iter().flat_map(|(column, table)| table.row(row).into_iter().map(|&it| cell(*column, it)));
        cells![item, Vec::from_iter(numbers)]
    });
    let headings = Vec::from_iter(columns.iter().flat_map(|column| column.headings()));
    if columns.is_empty() { Ok(()) } else { out.table("detected", cells!["photon", headings], rows) }
}
