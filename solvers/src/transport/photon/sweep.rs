//! The report and the outputs of a sweep, for layers and voxels alike.

use super::detectors::{self, Units};
use super::{Photon, expect_files, report::headline, resolved, sets::Sets};
use crate::prelude::*;
use astragal_gpu_runtime::{Digest, Hasher, Job};
use astragal_montecarlo::photon::Detections;

/// The sets that the readable summary shows.
const SHOWN: usize = 5;

/// What a sweep needs of one set's result.
pub(super) struct Run<'r> {
    pub photons: u64,
    pub precision: Precision,
    pub totals: Vec<(&'static str, Estimate)>,
    pub detections: &'r Detections,
    pub digest: Digest,
    pub report: Value,
}

pub(super) struct Sweep<'a> {
    pub session: &'a Session<'a>,
    pub settings: &'a Photon,
    pub sets: &'a Sets,
    /// The stem of its files.
    pub name: &'a str,
    pub photons: u64,
    pub units: Units,
}

impl Sweep<'_> {
    /// The name of a set.
    fn set_name(&self, index: usize) -> String {
        format!("{}-{}", self.name, index + 1)
    }

    /// The stems of the sets' own files, if they have any.
    pub(super) fn own_stems(&self) -> impl Iterator<Item = String> {
        (0..self.sets.rows.len()).filter(|_| self.settings.fluence).map(|index| self.set_name(index))
    }

    /// `write` is for the outputs that are particular to the model.
    pub(super) fn run<R>(
        &self,
        job: astragal_montecarlo::Result<impl Job<Output = Vec<R>, Error = astragal_montecarlo::Error>>,
        main_results: fn(&R) -> Vec<Estimate>,
        describe: impl for<'r> Fn(&str, &'r R) -> Run<'r>,
        write: impl Fn(&mut Outputs, &[R], &[Run<'_>]) -> Result<()>,
    ) -> Result<Report> {
        let &Self { session, settings, name, .. } = self;
        let job =
            job.map_err(|error| Error::of_file(settings.sweep.as_deref().expect("this is a sweep"), error))?;
        expect_files(session, name, &["sweep.csv", "detected.csv"], &[]);
        let task =
            Task::new(name).judged_by(|results: &Vec<R>| results.iter().flat_map(main_results).collect());
        let results = session.solve(&job, task)?;
        let runs = Vec::from_iter(
            results.iter().enumerate().map(|(index, result)| describe(&self.set_name(index), result)),
        );
        session.write(|out| {
            self.write_table(out, &runs)?;
            detectors::write(
                out,
                name,
                &Vec::from_iter(runs.iter().map(|run| run.detections)),
                true,
                self.units,
            )?;
            write(out, &results, &runs)
        });

        let title = format!("{name}, {} sets", runs.len());
        let mut text =
            headline(&title, runs.iter().map(|run| run.photons).sum(), &session.place(), session.seconds());
        for (number, run) in (1..=SHOWN).zip(&runs) {
            text += &format!("set {number}\n");
            run.totals
                .iter()
                .for_each(|(key, total)| text += &format!("  {:<22}{total}\n", key.replace('_', " ")));
            text += &detectors::summary(run.detections);
        }
        if runs.len() > SHOWN {
            text += "the JSON and the result files have all sets\n";
        }
        session.say(text);
        let mut digests = Hasher::new();
        runs.iter().for_each(|run| _ = digests.digest(run.digest));
        let resolved = resolved(&[self.photons], runs.iter().map(|run| run.precision));
        let results = json!({ "runs": runs.into_iter().map(|run| run.report).collect::<Value>() });
        Ok(Report::new(digests.finish(), results, Vec::new()).resolved(resolved))
    }

    /// The sweep's own table, with the results beside each row.
    fn write_table(&self, out: &mut Outputs, runs: &[Run<'_>]) -> Result<()> {
        let (Sets { headings, varied, rows, .. }, first) = (self.sets, &runs[0]);
        let detectors = (1..=first.detections.signals().len()).map(|number| format!("detector{number}"));
        let results = first.totals.iter().map(|total| total.0.to_owned()).chain(detectors);
        let results = Vec::from_iter(results.map(|key| [key.clone(), key + "_error"]));
        let rows = rows.iter().zip(runs).map(|(row, run)| {
            let given = (0..headings.len()).map(|column| {
                row.get(column).unwrap_or_default().replacen(',', ".", varied.contains(&column).into())
            });
            let estimates = run.totals.iter().map(|total| total.1).chain(run.detections.signals());
            cells![Vec::from_iter(given), run.photons, Vec::from_iter(estimates)]
        });
        out.table(&format!("{}.sweep", self.name), cells![headings, "photons", results], rows)
    }
}
