//! A trained map, and its file.

use super::grid::Shape;
use super::matches::Matching;
use super::precision::{join, layers};
use super::samples::MOST_COLUMNS;
use super::search::squared_distance;
use super::{Grid, MatchResult, Samples};
use crate::error::require;
use crate::scaling::Fitted;
use crate::{Error, Result, Scaling};
use astragal_files::SavedFormat;
use astragal_gpu_runtime::{Device, Digest, Hasher, Job, Precision};
use ndarray::{Array2, Array3, ArrayView3, AsArray, Ix2};
use serde::{Deserialize, Serialize};
use std::borrow::Cow;
use std::path::Path;

const FORMAT: SavedFormat = SavedFormat::new("map", 1, 8 << 30);

/// A grid whose nodes each have a weight: a point among the rows.
#[derive(Debug, Clone, PartialEq)]
pub struct Som {
    grid: Grid,
    contents: Contents,
}

/// The file, in version 1.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
struct Contents {
    grid: Shape,
    epochs: u64,
    column_names: Option<Vec<String>>,
    scaling: Option<Fitted>,
    weights: Vec<f32>,
    /// The further [layers](super::precision) of the weights of a map in `f64`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    remainders: Vec<f32>,
}

impl Som {
    /// The weights come in layers, as the samples' precision has them.
    pub(super) fn new(grid: Grid, mut weights: Vec<f32>, samples: &Samples<'_>, epochs: u64) -> Self {
        let (remainders, scaling) =
            (weights.split_off(grid.nodes() * samples.columns()), samples.scaling.clone());
        Self {
            grid,
            contents: Contents { grid: grid.0, epochs, column_names: None, scaling, weights, remainders },
        }
    }

    /// The float type that the map was trained in.
    pub fn precision(&self) -> Precision {
        if self.contents.remainders.is_empty() { Precision::F32 } else { Precision::F64 }
    }

    /// Where the nodes lie.
    pub fn grid(&self) -> Grid {
        self.grid
    }

    /// The weights, indexed by the node's row and column, and the data's column. They are [scaled and
    /// centred](Samples::scaled) as the rows were, and rounded to `f32`; [`prototypes`](Self::prototypes) has neither.
    pub fn weights(&self) -> ArrayView3<'_, f32> {
        let shape = (self.grid.rows(), self.grid.columns(), self.columns());
        ArrayView3::from_shape(shape, &self.contents.weights).expect("each node has a weight")
    }

    /// The weights with the scaling undone: in the units of the table that the map has learnt from.
    pub fn prototypes(&self) -> Array3<f64> {
        let mut prototypes = Array3::from_shape_vec(self.weights().dim(), self.precise_weights())
            .expect("each node has a weight");
        if let Some(scaling) = &self.contents.scaling {
            prototypes
                .indexed_iter_mut()
                .for_each(|((_, _, column), value)| *value = scaling.unscaled(column, *value));
        }
        prototypes
    }

    /// The epochs that the map has been trained for.
    pub fn epochs(&self) -> u64 {
        self.contents.epochs
    }

    /// How the map's training rows were [scaled](Samples::scaled).
    pub fn scaling(&self) -> Scaling {
        self.contents.scaling.as_ref().map_or(Scaling::None, |scaling| scaling.kind)
    }

    /// New rows, with the shift and the factor that each column had in training.
    pub fn samples<'a>(&self, table: impl AsArray<'a, f64, Ix2>) -> Result<Samples<'static>> {
        let table = table.into();
        self.check_columns(table.ncols())?;
        Samples::under(table, self.contents.scaling.clone(), self.precision())
    }

    fn check_columns(&self, columns: usize) -> Result<()> {
        require!(
            columns == self.columns(),
            "the rows have {columns} columns, and the map {}",
            self.columns()
        );
        Ok(())
    }

    /// Gives the data's columns names, which are saved with it.
    pub fn with_column_names(mut self, names: Vec<String>) -> Result<Self> {
        require!(
            names.len() == self.columns(),
            "there are {} names for {} columns",
            names.len(),
            self.columns()
        );
        self.contents.column_names = Some(names);
        Ok(self)
    }

    /// The names of the data's columns, if the map has any.
    pub fn column_names(&self) -> Option<&[String]> {
        self.contents.column_names.as_deref()
    }

    /// For each node, the mean distance from its weight to those of its neighbours. Ridges of it part the clusters.
    pub fn u_matrix(&self) -> Array2<f64> {
        let weights = self.precise_weights();
        let weight = |node: usize| &weights[node * self.columns()..][..self.columns()];
        Array2::from_shape_fn((self.grid.rows(), self.grid.columns()), |(row, column)| {
            let node = row * self.grid.columns() + column;
            let neighbors = self.grid.neighbors(node);
            let distances = neighbors
                .iter()
                .map(|&other| squared_distance(weight(other), weight(node)).sqrt() * self.unit_distance());
            distances.fold(0.0, |sum, distance| sum + distance) / neighbors.len().max(1) as f64
        })
    }

    /// Finds the nearest node of each row.
    pub fn apply(&self, device: &Device, samples: &Samples<'_>) -> Result<MatchResult> {
        self.apply_job(samples)?.solve(device)
    }

    /// [`apply`](Self::apply) as a job for the runner. If it is stopped, its output covers the first rows.
    pub fn apply_job<'m>(
        &'m self,
        samples: &'m Samples<'m>,
    ) -> Result<impl Job<Output = MatchResult, Error = Error> + 'm> {
        self.check_columns(samples.columns())?;
        require!(
            samples.scaling == self.contents.scaling,
            "the rows are not scaled as the map's training rows were; Som::samples does that"
        );
        Ok(Matching { map: self, samples })
    }

    /// A hash of the grid and of every bit of the weights.
    pub fn digest(&self) -> Digest {
        let mut hasher = Hasher::new();
        self.grid.hash(&mut hasher);
        self.layers().iter().fold(&mut hasher, |hasher, &weight| hasher.float(weight.into())).finish()
    }

    /// Writes the map as JSON, whole or not at all. Every later release reads it.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        Ok(astragal_files::write_whole(path, |file| self.save_to(file))?)
    }

    /// Writes what [`save`](Self::save) puts into a file.
    pub fn save_to(&self, file: &mut dyn std::io::Write) -> std::io::Result<()> {
        FORMAT.write(file, &self.contents)
    }

    /// Reads what [`save`](Self::save) wrote.
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        Ok(FORMAT.read(path.as_ref(), Self::checked)?)
    }

    fn checked(contents: Contents) -> Result<Self> {
        let map = Self { grid: contents.grid.checked()?, contents };
        let (Contents { column_names, scaling, weights, remainders, .. }, columns) =
            (&map.contents, map.columns());
        require!(
            (1..=MOST_COLUMNS).contains(&columns) && weights.len() == columns * map.grid.nodes(),
            "its {} numbers are not the weights of {} nodes",
            weights.len(),
            map.grid.nodes()
        );
        require!(
            weights.len() + remainders.len() == weights.len() * layers(map.precision()),
            "its {} remainders do not fit its {} weights",
            remainders.len(),
            weights.len()
        );
        require!(
            weights.iter().chain(remainders).all(|weight| weight.is_finite()),
            "a weight is too large for f32"
        );
        require!(
            scaling.iter().all(|scaling| scaling.fits(columns))
                && column_names.iter().all(|names| names.len() == columns),
            "its names or its scaling do not fit its {columns} columns"
        );
        Ok(map)
    }

    fn columns(&self) -> usize {
        self.contents.weights.len() / self.grid.nodes()
    }

    pub(super) fn layers(&self) -> Cow<'_, [f32]> {
        let Contents { weights, remainders, .. } = &self.contents;
        if remainders.is_empty() { weights.into() } else { [&weights[..], remainders].concat().into() }
    }

    fn precise_weights(&self) -> Vec<f64> {
        join(&self.layers(), self.contents.weights.len())
    }

    pub(super) fn unit_distance(&self) -> f64 {
        self.contents.scaling.as_ref().map_or(1.0, Fitted::unit_distance)
    }
}
