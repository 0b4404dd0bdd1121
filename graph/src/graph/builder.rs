//! The choices that turn edges, a matrix or a file into a graph.

use super::{ArcList, Graph, Labels, check_node_count};
use crate::{Error, Result};
use ndarray::{AsArray, Ix2};
use std::path::Path;

/// What the weights of arcs mean.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Weights {
    /// Any finite numbers. Repeats add up.
    Numbers,
    /// From 0 to 1. Repeats add up, to 1 at the most.
    Probabilities,
    /// Finite, and 0 or more. Of repeats, the smallest is kept.
    Lengths,
}

/// How the weights of arcs with the same ends become one.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Repeats {
    /// Their sum.
    Sum,
    /// The largest.
    Max,
    /// The smallest.
    Min,
}

impl Weights {
    pub(super) fn range(self) -> (f64, f64) {
        match self {
            Self::Numbers => (f64::MIN, f64::MAX),
            Self::Probabilities => (0.0, 1.0),
            Self::Lengths => (0.0, f64::MAX),
        }
    }

    #[inline]
    pub(crate) fn check(self, weight: f64) -> Result<(), String> {
        match self {
            _ if (self.range().0..=self.range().1).contains(&weight) => Ok(()),
            Self::Numbers => Err(format!("the weight {weight} is not finite")),
            Self::Probabilities => Err(format!("the probability {weight:?} is outside [0, 1]")),
            Self::Lengths => Err(format!("the length {weight:?} is negative or not finite")),
        }
    }

    pub(super) fn usual_repeats(self) -> Repeats {
        if self == Self::Lengths { Repeats::Min } else { Repeats::Sum }
    }
}

impl Repeats {
    pub(super) fn merge(self, a: f64, b: f64) -> f64 {
        match self {
            Self::Sum => a + b,
            Self::Max => a.max(b),
            Self::Min => a.min(b),
        }
    }
}

/// Makes a [`Graph`] from edges, a matrix or a file. It drops self-loops and merges repeated arcs, and the order of
/// the input does not matter.
///
/// ```
/// use astragal_graph::{GraphBuilder, Weights};
///
/// let roads = GraphBuilder::new().undirected(true).weights(Weights::Lengths);
/// let graph = roads.weighted_edges(3, [(0, 1, 5.0), (1, 0, 4.0), (1, 2, 7.0), (2, 2, 1.0)])?;
/// assert_eq!((graph.targets(1), graph.weights(1)), (&[0, 2][..], Some(&[4.0, 7.0][..])));
/// assert_eq!((graph.origin().self_loops, graph.origin().repeated_arcs), (1, 2));
/// # Ok::<(), astragal_graph::Error>(())
/// ```
#[derive(Debug, Clone, Default)]
pub struct GraphBuilder {
    pub(crate) undirected: bool,
    pub(crate) reverse: bool,
    pub(crate) weights: Option<Weights>,
    /// Whether a file may be without them.
    weights_are_optional: bool,
    pub(crate) repeats: Option<Repeats>,
    pub(crate) columns: Option<Vec<String>>,
    pub(crate) weight_column: Option<String>,
    pub(crate) header: Option<bool>,
}

impl GraphBuilder {
    /// Arcs as they are listed.
    pub fn new() -> Self {
        Self::default()
    }

    /// Whether each pair stands for an arc in both directions.
    #[must_use]
    pub fn undirected(self, undirected: bool) -> Self {
        Self { undirected, ..self }
    }

    /// Whether each arc is turned round, as when a table says who follows whom and influence runs the other way.
    #[must_use]
    pub fn reverse(self, reverse: bool) -> Self {
        Self { reverse, ..self }
    }

    /// What the weights mean. Without this, those of a file are ignored, and others are [`Weights::Numbers`].
    #[must_use]
    pub fn weights(self, weights: Weights) -> Self {
        Self { weights: Some(weights), weights_are_optional: false, ..self }
    }

    /// The same, except that a file without weights is no error, and gives a graph without them.
    #[must_use]
    pub fn weights_if_any(self, weights: Weights) -> Self {
        Self { weights: Some(weights), weights_are_optional: true, ..self }
    }

    /// The choices for a file that has weights, or has none.
    pub(crate) fn for_file(&self, has_weights: bool) -> Self {
        Self {
            weights: self
                .weights
                .filter(|_| has_weights || self.weight_column.is_some() || !self.weights_are_optional),
            ..self.clone()
        }
    }

    /// How the weights of repeated arcs are merged, in place of what suits their [meaning](Weights).
    #[must_use]
    pub fn repeats(self, repeats: Repeats) -> Self {
        Self { repeats: Some(repeats), ..self }
    }

    /// The columns of a table that hold source, target and, if there is a third, weight. Each is a name from the
    /// header, or a number from 1.
    #[must_use]
    pub fn columns(self, columns: impl IntoIterator<Item: Into<String>>) -> Self {
        Self { columns: Some(columns.into_iter().map(Into::into).collect()), ..self }
    }

    /// The column of a table that holds the weights, in place of any other, by its name or its number from 1.
    #[must_use]
    pub fn weight_column(self, column: impl Into<String>) -> Self {
        Self { weight_column: Some(column.into()), ..self }
    }

    /// Whether a table's first row is a header rather than an arc. Without this, the contents tell.
    #[must_use]
    pub fn header(self, header: bool) -> Self {
        Self { header: Some(header), ..self }
    }

    /// A graph without weights on the nodes `0..nodes`.
    pub fn edges(&self, nodes: usize, edges: impl IntoIterator<Item = (u32, u32)>) -> Result<Graph> {
        self.collect(nodes, None, edges.into_iter().map(|(from, to)| (from, to, 1.0)))
    }

    /// A graph with weights on the nodes `0..nodes`.
    pub fn weighted_edges(
        &self,
        nodes: usize,
        edges: impl IntoIterator<Item = (u32, u32, f64)>,
    ) -> Result<Graph> {
        self.collect(nodes, Some(self.weights.unwrap_or(Weights::Numbers)), edges.into_iter())
    }

    /// A graph with an arc from i to j wherever entry (i, j) of a square matrix is not zero. The entry is its weight.
    pub fn adjacency<'a, T: Copy + Into<f64> + 'a>(&self, matrix: impl AsArray<'a, T, Ix2>) -> Result<Graph> {
        let matrix = matrix.into();
        let (rows, columns) = matrix.dim();
        if rows != columns {
            return Err(Error::Invalid(format!(
                "an adjacency matrix must be square, not {rows} x {columns}"
            )));
        }
        let entries =
            matrix.indexed_iter().map(|((from, to), &entry)| (from as u32, to as u32, entry.into()));
        self.weighted_edges(rows, entries.filter(|entry| entry.2 != 0.0))
    }

    /// Reads an edge list (SNAP, CSV or TSV, or a list that starts with `n m`), a Matrix Market file, a DIMACS file or
    /// Petit's .gra, gzipped or not. But for .gra the contents tell which, and [`Graph::origin`] has notes on any doubt.
    pub fn read(&self, path: impl AsRef<Path>) -> Result<Graph> {
        crate::read::read(self, path.as_ref())
    }

    fn collect(
        &self,
        nodes: usize,
        kind: Option<Weights>,
        edges: impl Iterator<Item = (u32, u32, f64)>,
    ) -> Result<Graph> {
        check_node_count(nodes as u64).map_err(Error::Invalid)?;
        let mut arcs = ArcList::new(self, kind);
        for (from, to, weight) in edges {
            let pushed = match from.max(to) as usize >= nodes {
                true => Err(format!("there is no node {} among {nodes}", from.max(to))),
                false => arcs.push(from, to, weight),
            };
            pushed.map_err(|problem| Error::Invalid(format!("the arc from {from} to {to}: {problem}")))?;
        }
        arcs.into_graph(nodes, Labels::From(0))
    }
}
