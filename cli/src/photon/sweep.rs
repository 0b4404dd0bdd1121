//! The report and the files of `--sweep`, for layers and voxels alike.

use super::detectors::{self, Units};
use super::{Arguments, report::headline, sets::Sets};
use crate::failure::Failure;
use crate::running::Task;
use crate::solving::{Solving, estimate_cells, spare_inputs};
use astragal_files::{csv_cell, write_whole};
use astragal_gpu_runtime::{Digest, Estimate, Hasher, Job, Precision};
use astragal_montecarlo::Error;
use astragal_montecarlo::photon::Detections;
use serde_json::{Value, json};
use std::path::Path;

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
    pub arguments: &'a Arguments,
    pub sets: &'a Sets,
    /// The stem of its files.
    pub name: &'a str,
    pub photons: u64,
    pub units: Units,
}

impl Sweep<'_> {
    /// The stem of a set's own files, which is also its name.
    pub(super) fn set_name(&self, index: usize) -> String {
        format!("{}-{}", self.name, index + 1)
    }

    /// `write` is for the files that are particular to the model.
    pub(super) fn run<R>(
        &self,
        job: Result<impl Job<Output = Vec<R>, Error = Error>, Error>,
        main_results: fn(&R) -> Vec<Estimate>,
        describe: impl for<'r> Fn(&str, &'r R) -> Run<'r>,
        write: impl Fn(&Path, &[R], &[Run<'_>]) -> Result<(), Failure>,
    ) -> Result<(), Failure> {
        let (Self { arguments, name, .. }, common) = (self, &self.arguments.common);
        let table = arguments.sweep.as_deref().expect("this is a sweep");
        let job = job.map_err(|error| Failure::of_file(table, error))?;
        let files = ["sweep.csv", "detected.csv"].map(|suffix| format!("{name}.{suffix}"));
        spare_inputs([table], common.out.as_deref(), &files)?;

        let mut solving = Solving::start(common)?;
        let (results, seconds) = solving.solve(
            &job,
            Task::new(name).judged_by(|results: &Vec<R>| results.iter().flat_map(main_results).collect()),
        )?;
        let runs = Vec::from_iter(
            results.iter().enumerate().map(|(index, result)| describe(&self.set_name(index), result)),
        );
        let written = solving.out().iter().try_for_each(|folder| {
            self.write_table(&folder.join(&files[0]), &runs)?;
            detectors::write(
                &folder.join(&files[1]),
                &Vec::from_iter(runs.iter().map(|run| run.detections)),
                true,
                self.units,
            )?;
            write(folder, &results, &runs)
        });

        let title = format!("{name}, {} sets", runs.len());
        let mut text = headline(&title, runs.iter().map(|run| run.photons).sum(), &solving.place(), seconds);
        for (number, run) in (1..=SHOWN).zip(&runs) {
            text += &format!("set {number}\n");
            run.totals
                .iter()
                .for_each(|(key, total)| text += &format!("  {:<22}{total}\n", key.replace('_', " ")));
            text += &detectors::summary(run.detections);
        }
        if runs.len() > SHOWN {
            text += "--json and --out give all sets\n";
        }
        let (printed, mut digests) = (solving.summarise(&text), Hasher::new());
        runs.iter().for_each(|run| _ = digests.digest(run.digest));
        let settings = arguments.settings(&[self.photons], runs.iter().map(|run| run.precision));
        let results = json!({ "runs": runs.into_iter().map(|run| run.report).collect::<Value>() });
        written.and(printed).and(solving.finish(settings, digests.finish(), results))
    }

    /// The sweep's own table, with the results beside each row.
    fn write_table(&self, path: &Path, runs: &[Run<'_>]) -> Result<(), Failure> {
        let (Sets { headings, varied, rows, .. }, first) = (self.sets, &runs[0]);
        let detectors = (1..=first.detections.signals().len()).map(|number| format!("detector{number}"));
        let results = first.totals.iter().map(|total| total.0.to_owned()).chain(detectors);
        Ok(write_whole(path, |file| {
            headings.iter().try_for_each(|heading| write!(file, "{},", csv_cell(heading)))?;
            writeln!(
                file,
                "photons{}",
                results.map(|key| format!(",{key},{key}_error")).collect::<String>()
            )?;
            for (row, run) in rows.iter().zip(runs) {
                for column in 0..headings.len() {
                    let cell = row.get(column).unwrap_or_default();
                    let with_point = cell.replacen(',', ".", 1);
                    write!(file, "{},", csv_cell(if varied.contains(&column) { &with_point } else { cell }))?;
                }
                let estimates = run.totals.iter().map(|total| total.1).chain(run.detections.signals());
                writeln!(
                    file,
                    "{}{}",
                    run.photons,
                    estimates
                        .map(|estimate| format!(",{}", estimate_cells(Some(estimate))))
                        .collect::<String>()
                )?;
            }
            Ok(())
        })?)
    }
}
