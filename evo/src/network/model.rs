//! A network with its weights, and its file.

use super::Layer;
use super::layers::{Shape, TILE, tiles};
use crate::Result;
use crate::error::require;
use astragal_files::SavedFormat;
use astragal_kernel::Native;
use ndarray::{Array2, ArrayView2, AsArray, Ix2};
use serde::{Deserialize, Serialize};
use std::path::Path;

const FORMAT: SavedFormat = SavedFormat::new("network", 1, 1 << 30);

/// A dense network that can predict, with the scaling of its inputs. It computes in `f64`, to the same bits everywhere.
#[derive(Debug, Clone, PartialEq)]
pub struct Network {
    pub(super) shape: Shape,
    pub(super) scaling: Scaling,
    task: Task,
    input_names: Option<Vec<String>>,
    label_column: Option<String>,
    weights: Vec<f64>,
}

/// A column is used as `(value - mean) / deviation`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct Scaling {
    means: Vec<f64>,
    deviations: Vec<f64>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Task {
    Classes(Vec<String>),
    Values(Scaling),
}

/// The file, in version 1.
#[derive(Serialize, Deserialize)]
struct Stored {
    input_names: Option<Vec<String>>,
    label_column: Option<String>,
    inputs: Scaling,
    outputs: Task,
    layers: Vec<Layer>,
    weights: Vec<f64>,
}

fn require_finite(what: &str, table: ArrayView2<'_, f64>) -> Result<()> {
    for ((row, column), value) in table.indexed_iter() {
        require!(
            value.is_finite(),
            "{what} {column} of row {row} is {value}, and must be finite; both count from 0"
        );
    }
    Ok(())
}

impl Scaling {
    pub(super) fn of(what: &str, table: ArrayView2<'_, f64>) -> Result<Self> {
        require!(table.nrows() > 0, "there are no examples");
        require_finite(what, table)?;
        let (count, mut scaling) = (table.nrows() as f64, Self { means: Vec::new(), deviations: Vec::new() });
        for (number, column) in table.columns().into_iter().enumerate() {
            // Working from the first value makes the deviation of a constant column exactly 0.
            let mean = column[0] + column.iter().map(|value| (value - column[0]) / count).sum::<f64>();
            let deviation =
                column.iter().fold(0.0, |norm, value| libm::hypot(norm, value - mean)) / count.sqrt();
            require!(deviation.is_finite(), "the values of {what} {number} are too large to scale");
            scaling.means.push(mean);
            scaling.deviations.push(if deviation > 0.0 { deviation } else { 1.0 });
        }
        Ok(scaling)
    }

    pub(super) fn apply(&self, table: ArrayView2<'_, f64>) -> Array2<f64> {
        Array2::from_shape_fn(table.dim(), |(row, column)| {
            (table[[row, column]] - self.means[column]) / self.deviations[column]
        })
    }

    fn fits(&self, columns: usize) -> bool {
        [self.means.len(), self.deviations.len()] == [columns; 2]
            && self.deviations.iter().all(|&deviation| deviation > 0.0)
    }
}

impl Network {
    pub(super) fn template(shape: Shape, scaling: Scaling, task: Task) -> Self {
        Self { shape, scaling, task, input_names: None, label_column: None, weights: Vec::new() }
    }

    pub(super) fn with_weights(&self, weights: Vec<f64>) -> Result<Self, String> {
        match weights.len() == self.shape.weights() && weights.iter().all(|weight| weight.is_finite()) {
            true => Ok(Self { weights, ..self.clone() }),
            false => Err(format!(
                "the layers need {} finite weights and biases, and there are {} numbers",
                self.shape.weights(),
                weights.len()
            )),
        }
    }

    /// Gives the inputs names, which are saved with it.
    pub fn with_input_names(self, names: Vec<String>) -> Result<Self> {
        require!(
            names.len() == self.inputs(),
            "there are {} names for {} inputs",
            names.len(),
            self.inputs()
        );
        Ok(Self { input_names: Some(names), ..self })
    }

    /// Notes which column of its table held the labels, as [`DataReader::label`](astragal_files::DataReader::label) takes it.
    #[must_use]
    pub fn with_label_column(self, column: &str) -> Self {
        Self { label_column: Some(column.to_owned()), ..self }
    }

    /// The column that held the labels in training, if it was noted.
    pub fn label_column(&self) -> Option<&str> {
        self.label_column.as_deref()
    }

    /// The number of inputs.
    pub fn inputs(&self) -> usize {
        self.shape.inputs
    }

    /// The names of the inputs, if they have any.
    pub fn input_names(&self) -> Option<&[String]> {
        self.input_names.as_deref()
    }

    /// The hidden layers, and then the output.
    pub fn layers(&self) -> &[Layer] {
        &self.shape.layers
    }

    /// The weights and biases, in the order of the [genome](super::NetworkProblem::genome).
    pub fn weights(&self) -> &[f64] {
        &self.weights
    }

    /// The label of each output; `None` for a regression.
    pub fn classes(&self) -> Option<&[String]> {
        if let Task::Classes(classes) = &self.task { Some(classes) } else { None }
    }

    /// For each row of inputs, the probability of each [class](Self::classes), or the targets in their own units.
    pub fn predict<'a>(&self, inputs: impl AsArray<'a, f64, Ix2>) -> Result<Array2<f64>> {
        let inputs = inputs.into();
        require!(
            inputs.ncols() == self.inputs(),
            "the rows have {} columns, and the network {} inputs",
            inputs.ncols(),
            self.inputs()
        );
        require_finite("input", inputs)?;
        let (mut outputs, mut scratch) =
            (Array2::zeros((inputs.nrows(), self.shape.outputs())), Default::default());
        let scaled = tiles(&self.scaling.apply(inputs))?;
        for (tile, mut rows) in
            scaled.chunks(self.inputs()).zip(outputs.axis_chunks_iter_mut(ndarray::Axis(0), TILE))
        {
            let units = Native::accelerated(
                #[inline(always)]
                || self.shape.forward(&self.weights, tile, &mut scratch),
            );
            rows.indexed_iter_mut().for_each(|((row, unit), output)| *output = units[unit][row]);
        }
        for mut row in outputs.rows_mut() {
            match &self.task {
                Task::Classes(_) => {
                    let peak = row.iter().copied().fold(f64::MIN, f64::max);
                    row.mapv_inplace(|output| libm::exp(output - peak));
                    row /= row.iter().sum::<f64>();
                }
                Task::Values(scaling) => row.indexed_iter_mut().for_each(|(unit, output)| {
                    *output = *output * scaling.deviations[unit] + scaling.means[unit]
                }),
            }
        }
        require_finite("the prediction overflows: output", outputs.view())?;
        Ok(outputs)
    }

    /// The most probable label for each row; of equal ones, the first.
    pub fn classify<'a>(&self, inputs: impl AsArray<'a, f64, Ix2>) -> Result<Vec<&str>> {
        let classes =
            self.classes().ok_or_else(|| crate::Error::Invalid("a regression has no classes".into()))?;
        let likeliest = |row: ndarray::ArrayView1<'_, f64>| {
            (0..row.len()).fold(0, |best, class| if row[class] > row[best] { class } else { best })
        };
        Ok(self.predict(inputs)?.rows().into_iter().map(|row| classes[likeliest(row)].as_str()).collect())
    }

    /// Writes the network as JSON, whole or not at all. Every later release reads it.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        Ok(astragal_files::write_whole(path, |file| self.save_to(file))?)
    }

    /// Writes what [`save`](Self::save) puts into a file.
    pub fn save_to(&self, file: &mut dyn std::io::Write) -> std::io::Result<()> {
        let Self { shape, scaling, task, input_names, label_column, weights } = self.clone();
        let stored = Stored {
            input_names,
            label_column,
            inputs: scaling,
            outputs: task,
            layers: shape.layers,
            weights,
        };
        FORMAT.write(file, &stored)
    }

    /// Reads what [`save`](Self::save) wrote.
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        Ok(FORMAT.read(path.as_ref(), Self::checked)?)
    }

    fn checked(stored: Stored) -> Result<Self, String> {
        let Stored { input_names, label_column, inputs, outputs, layers, weights } = stored;
        let shape =
            Shape { inputs: inputs.means.len(), layers }.checked().map_err(|error| error.to_string())?;
        let outputs_fit = match &outputs {
            Task::Classes(classes) => classes.len() == shape.outputs(),
            Task::Values(scaling) => scaling.fits(shape.outputs()),
        };
        if !outputs_fit
            || !inputs.fits(shape.inputs)
            || input_names.as_ref().is_some_and(|names| names.len() != shape.inputs)
        {
            return Err("its inputs or outputs do not fit its layers, or a deviation is not positive".into());
        }
        Self { input_names, label_column, ..Self::template(shape, inputs, outputs) }.with_weights(weights)
    }
}
