//! Where rows fall on a map.

use super::search::{Match, NONE, Search, on_device};
use super::{Grid, REVISION, Samples, Som};
use crate::{Error, Result};
use astragal_gpu_runtime::{Device, Digest, Hasher, Job, JobShape, Precision, Worker, reserve};
use ndarray::Array2;
use std::borrow::Cow;
use std::ops::Range;

/// Each row's best-matching unit: the node whose weight is nearest, and of equally near ones the first.
#[derive(Debug, Clone, PartialEq)]
pub struct MatchResult {
    grid: Grid,
    rows: Vec<Match>,
}

impl MatchResult {
    /// The row and column of each row's node.
    pub fn units(&self) -> impl ExactSizeIterator<Item = (usize, usize)> + '_ {
        let columns = self.grid.columns();
        self.rows.iter().map(move |row| (row.best as usize / columns, row.best as usize % columns))
    }

    /// The Euclidean distance from each row to its node's weight.
    pub fn distances(&self) -> impl ExactSizeIterator<Item = f64> + '_ {
        self.rows.iter().map(|row| row.distance)
    }

    /// The mean distance from a row to its node's weight; NaN without rows.
    pub fn quantization_error(&self) -> f64 {
        self.distances().sum::<f64>() / self.rows.len() as f64
    }

    /// The share of rows whose two nearest nodes are no neighbours on the grid; NaN without rows.
    pub fn topographic_error(&self) -> f64 {
        let is_torn =
            |row: &&Match| row.second != NONE && !self.grid.touch(row.best as usize, row.second as usize);
        self.rows.iter().filter(is_torn).count() as f64 / self.rows.len() as f64
    }

    /// The number of rows at each node.
    pub fn hits(&self) -> Array2<u64> {
        let mut hits = Array2::zeros((self.grid.rows(), self.grid.columns()));
        self.units().for_each(|unit| hits[unit] += 1);
        hits
    }

    /// A hash of each row's two nearest nodes and its distance.
    pub fn digest(&self) -> Digest {
        let mut hasher = Hasher::new();
        for row in &self.rows {
            hasher.integer(u64::from(row.best) << 32 | u64::from(row.second)).float(row.distance);
        }
        hasher.finish()
    }
}

/// One round, with the rows as items.
pub(super) struct Matching<'m> {
    pub map: &'m Som,
    pub samples: &'m Samples<'m>,
}

impl Job for Matching<'_> {
    type State = Vec<Match>;
    type Partial = Vec<Match>;
    type Output = MatchResult;
    type Error = Error;

    fn name(&self) -> &str {
        "som matches"
    }

    fn revision(&self) -> u64 {
        REVISION
    }

    fn fingerprint(&self) -> Result<Digest> {
        Ok(Hasher::new().digest(self.map.digest()).digest(self.samples.digest()).finish())
    }

    fn shape(&self) -> JobShape {
        JobShape::OneRound { grain: 1 }
    }

    fn start(&self) -> Vec<Match> {
        Vec::new()
    }

    fn round(&self, rows: &Vec<Match>) -> Option<Range<u64>> {
        rows.is_empty().then(|| 0..self.samples.count() as u64)
    }

    fn worker(&self, device: &Device) -> Result<Box<dyn Worker<Self> + '_>> {
        let precision =
            if self.map.precision() == Precision::F64 { Precision::F64 } else { self.samples.precision() };
        let mut search = on_device(device, self.samples, self.map.grid().nodes(), precision)?;
        let weights = self.map.layers();
        search.set_weights(&weights)?;
        Ok(Box::new(Matcher { weights, search, found: Vec::new() }))
    }

    fn merge(&self, earlier: &mut Vec<Match>, later: Vec<Match>) {
        earlier.extend(later);
    }

    fn step(&self, state: &mut Vec<Match>, rows: Vec<Match>) {
        *state = rows;
    }

    fn output(&self, rows: Vec<Match>, unfinished: Vec<Match>) -> Result<MatchResult> {
        let (is_whole, unit) = (!rows.is_empty(), self.map.unit_distance());
        let mut matches =
            MatchResult { grid: self.map.grid(), rows: if is_whole { rows } else { unfinished } };
        matches.rows.iter_mut().for_each(|row| row.distance *= unit);
        Ok(matches)
    }
}

struct Matcher<'m> {
    weights: Cow<'m, [f32]>,
    search: Box<dyn Search + 'm>,
    found: Vec<Match>,
}

impl Worker<Matching<'_>> for Matcher<'_> {
    fn least_batch(&self) -> u64 {
        self.search.least_rows() as u64
    }

    fn run(&mut self, _: &Vec<Match>, rows: Range<u64>) -> Result<()> {
        let rows = rows.start as usize..rows.end as usize;
        reserve(&mut self.found, rows.len())?;
        self.search.matches(rows, &self.weights, &mut self.found)
    }

    fn collect(&mut self) -> Result<Vec<Match>> {
        Ok(std::mem::take(&mut self.found))
    }
}
