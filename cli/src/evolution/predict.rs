//! `astragal predict`, and what a network makes of some rows of a table.

use crate::console::{first_few, print, rounded};
use crate::failure::Failure;
use crate::labels::{accuracy, count_correct, first_mismatch};
use crate::matrix_input::{hash, read_table, rows_json};
use crate::options::Answer;
use crate::solving::{extend, spare_inputs};
use astragal_evo::network::Network;
use astragal_files::{Data, csv_cell, excerpt, prepare_folder, write_whole};
use ndarray::{Array1, Array2, Axis};
use serde_json::{Value, json};
use std::path::{Path, PathBuf};

pub(super) const PREDICTIONS: &str = "predictions.csv";

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// The network.json of evolve-network
    network: PathBuf,
    /// The network's inputs in each row. With one more column, the predictions are compared with that
    data: PathBuf,
    /// The column to compare with: a name, a number from 1, or "last" [default: as in training]
    #[arg(long, value_name = "COLUMN")]
    label: Option<String>,
    /// Whether the table starts with a header [default: if the first row has no numbers]
    #[arg(long)]
    header: Option<Answer>,
    /// Write predictions.csv into this folder
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Print one JSON object in place of the summary
    #[arg(long)]
    json: bool,
}

/// The labels of a regression, as a column.
pub(super) fn targets(labels: &[String]) -> Result<Array2<f64>, String> {
    let number = |(row, label): (usize, &String)| {
        let number = label.parse().ok().filter(|number: &f64| number.is_finite());
        number.ok_or_else(|| {
            format!("the label of data row {row} is {}, and a regression needs a number", excerpt(label))
        })
    };
    Ok((1..).zip(labels).map(number).collect::<Result<Array1<_>, _>>()?.insert_axis(Axis(1)))
}

pub(super) struct Predictions<'n> {
    network: &'n Network,
    /// Counted from 0.
    pub rows: Vec<usize>,
    outputs: Array2<f64>,
    labels: Option<Vec<&'n str>>,
    truth: Option<Vec<&'n str>>,
    /// Where the truth is known: the right labels, or the root of the mean squared error.
    correct: Option<usize>,
    error: Option<f64>,
}

impl<'n> Predictions<'n> {
    pub(super) fn new(
        network: &'n Network,
        path: &Path,
        data: &'n Data,
        rows: Vec<usize>,
    ) -> Result<Self, Failure> {
        let blame = |problem: String| Failure::of_file(path, problem);
        let inputs = data.values.select(Axis(0), &rows);
        let outputs = network.predict(&inputs).map_err(|error| blame(error.to_string()))?;
        let labels = network.classes().map(|_| network.classify(&inputs)).transpose()?;
        let truth = data
            .labels
            .as_ref()
            .filter(|_| !rows.is_empty())
            .map(|truth| Vec::from_iter(rows.iter().map(|&row| truth[row].as_str())));
        let correct = labels.as_ref().zip(truth.as_ref()).map(|(labels, truth)| count_correct(labels, truth));
        let error = match &data.labels {
            Some(all) if truth.is_some() && labels.is_none() && outputs.ncols() == 1 => {
                let misses = targets(all).map_err(blame)?.select(Axis(0), &rows) - &outputs;
                Some(misses.iter().copied().fold(0.0, libm::hypot) / (rows.len() as f64).sqrt())
            }
            _ => None,
        };
        Ok(Self { network, rows, outputs, labels, truth, correct, error })
    }

    pub(super) fn quality(&self) -> Value {
        let accuracy = self.correct.map(|correct| correct as f64 / self.rows.len() as f64);
        json!({ "rows": self.rows.len(), "correct": self.correct, "accuracy": accuracy, "rmse": self.error })
    }

    pub(super) fn summary(&self) -> Option<String> {
        let error = self
            .error
            .map(|error| format!("root mean square error {}, over {} rows", rounded(error), self.rows.len()));
        self.correct.map(|correct| format!("accuracy {}", accuracy(correct, self.rows.len()))).or(error)
    }

    pub(super) fn write(&self, folder: &Path) -> Result<(), Failure> {
        let outputs = match self.network.classes() {
            Some(classes) => {
                Vec::from_iter(classes.iter().map(|class| csv_cell(&format!("p({class})")).to_string()))
            }
            None if self.outputs.ncols() == 1 => vec!["predicted".into()],
            None => (0..self.outputs.ncols()).map(|output| format!("predicted{output}")).collect(),
        };
        let texts = [("true", &self.truth), ("predicted", &self.labels)];
        let texts = || texts.iter().filter_map(|(name, cells)| Some((*name, cells.as_ref()?)));
        Ok(write_whole(folder.join(PREDICTIONS), |file| {
            writeln!(
                file,
                "row,{}",
                Vec::from_iter(texts().map(|text| text.0.to_owned()).chain(outputs)).join(",")
            )?;
            for (index, (row, outputs)) in self.rows.iter().zip(self.outputs.rows()).enumerate() {
                let cells = texts()
                    .map(|text| csv_cell(text.1[index]).to_string())
                    .chain(outputs.iter().map(|output| format!("{output:?}")));
                writeln!(file, "{row},{}", Vec::from_iter(cells).join(","))?;
            }
            Ok(())
        })?)
    }
}

pub(crate) fn run(
    Arguments { network: saved, data: path, label, header, out, json }: &Arguments,
) -> Result<(), Failure> {
    let network = Network::load(saved)?;
    let label = label.as_deref().or(network.label_column()).unwrap_or("last");
    let data = read_table(path, *header, out.as_deref(), &[PREDICTIONS], |reader| {
        reader.label(label).features(network.inputs())
    })?;
    let (columns, inputs) = (data.values.ncols() + usize::from(data.labels.is_some()), network.inputs());
    if data.values.ncols() != inputs {
        return Err(Failure::Input(format!(
            "{} has {columns} columns, and the network takes {inputs}, or one more for a label",
            path.display()
        )));
    }
    if let Some((ours, theirs)) = first_mismatch(network.input_names(), data.names.as_deref()) {
        return Err(Failure::Input(format!(
            "{} has the column {theirs} where the network takes {ours}",
            path.display()
        )));
    }
    let predictions = Predictions::new(&network, path, &data, (0..data.values.nrows()).collect())?;
    if let Some(folder) = out {
        spare_inputs([saved], Some(folder), &[PREDICTIONS])?;
        prepare_folder(folder)?;
        predictions.write(folder)?;
    }

    let Predictions { outputs, labels, .. } = &predictions;
    let digest = hash(outputs).finish();
    if *json {
        let report = json!({
            "version": env!("CARGO_PKG_VERSION"),
            "settings": { "network": saved.to_string_lossy(), "file": path.to_string_lossy(), "label": label },
            "digest": digest.to_string(),
            "classes": network.classes(),
            "predictions": labels,
            "outputs": rows_json(outputs.view()),
        });
        return print(format!("{:#}", extend(report, predictions.quality())));
    }
    let first = match labels {
        Some(labels) => first_few(labels.iter().map(|label| label.escape_debug().to_string())),
        None => first_few(outputs.iter().map(|&output| rounded(output))),
    };
    let quality = predictions.summary().map_or(String::new(), |summary| summary + "\n");
    print(format!("{} rows: {first}\n{quality}digest {digest}", outputs.nrows()))
}
