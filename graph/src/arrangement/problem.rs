//! Weights between nodes, and the best order found for them.

use super::level::{Level, places};
use super::plan::Plan;
use super::solver::Solver;
use crate::{Error, Graph, Result};
use astragal_gpu_runtime::{Device, Digest, Hasher, Job, Seed};
use bytemuck::cast_slice;
use ndarray::{AsArray, Ix2};
use std::sync::Arc;

const MOST_NODES: usize = 1 << 22;
const MOST_LINKS: usize = 1 << 28;

/// The whole weights add up to less than this over the number of nodes, so that no cost or temperature overflows.
const MOST_COST: f64 = (1u64 << 58) as f64;

/// Nodes with a weight between each two, of either sign. A clone shares them.
///
/// ```
/// use astragal_gpu_runtime::{Device, Seed};
/// use astragal_graph::GraphBuilder;
/// use astragal_graph::arrangement::ArrangementProblem;
///
/// let chain = GraphBuilder::new().edges(5, [(3, 0), (0, 4), (4, 1), (1, 2)])?;
/// let best = ArrangementProblem::new(&chain)?.solve(&Device::auto().0, Seed::new(1), 1.0)?;
/// assert_eq!((best.order, best.cost, best.initial_cost), (vec![2, 1, 4, 0, 3], 4.0, 11.0));
/// # Ok::<(), astragal_graph::Error>(())
/// ```
#[derive(Debug, Clone)]
pub struct ArrangementProblem(pub(super) Arc<Parts>);

#[derive(Debug)]
pub(super) struct Parts {
    /// With the weights, less any part that all share, times a power of 2 and rounded.
    pub level: Arc<Level>,
    weights: Vec<f64>,
}

/// An order, which is no worse than the given one.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct ArrangementResult {
    /// The node at each place.
    pub order: Vec<u32>,
    /// The cost of `order`.
    pub cost: f64,
    /// The cost of the order that was given: 0, 1, 2 and so on for a solve.
    pub initial_cost: f64,
}

impl ArrangementResult {
    /// A hash of every bit of the result.
    pub fn digest(&self) -> Digest {
        Hasher::new().bytes(cast_slice(&self.order)).float(self.cost).float(self.initial_cost).finish()
    }
}

impl ArrangementProblem {
    /// The problem for a graph of up to 2^22 nodes and 2^27 pairs. A pair has the weight of its arc, or the mean of its
    /// two; 1 in a graph without weights.
    pub fn new(graph: &Graph) -> Result<Self> {
        let weight = |arc: usize| graph.all_weights().map_or(1.0, |weights| weights[arc]);
        let back = |from: u32, to: u32| {
            graph.targets(to).binary_search(&from).ok().map(|index| weight(graph.span(to).start + index))
        };
        require_size(graph.nodes(), graph.arcs())?;
        let mut unanswered = Vec::from_iter(
            graph
                .all_arcs()
                .filter(|&(_, from, to)| back(from, to).is_none())
                .map(|(arc, from, to)| (to, from, weight(arc))),
        );
        unanswered.sort_by_key(|link| link.0);
        Self::of_rows(graph.nodes(), |node| {
            let own = graph.span(node).zip(graph.targets(node)).map(move |(arc, &to)| {
                (to, back(node, to).map_or(weight(arc), |other| other.midpoint(weight(arc))))
            });
            let others = unanswered[unanswered.partition_point(|link| link.0 < node)..]
                .iter()
                .take_while(move |link| link.0 == node);
            own.chain(others.map(|link| (link.1, link.2)))
        })
    }

    /// A pair has the mean of its two entries in a square matrix, or in a triangular one its one. The diagonal does not count.
    pub fn from_matrix<'a, T: Copy + Into<f64> + 'a>(matrix: impl AsArray<'a, T, Ix2>) -> Result<Self> {
        let matrix = matrix.into();
        let (nodes, entry) =
            (matrix.nrows(), |row: u32, column: u32| matrix[[row as usize, column as usize]].into());
        if nodes != matrix.ncols() {
            return Err(Error::Invalid(format!(
                "a similarity matrix must be square, not {nodes} x {}",
                matrix.ncols()
            )));
        }
        let has_side = |above: bool| {
            matrix.indexed_iter().any(|((row, column), &entry)| {
                row != column && (row < column) == above && entry.into() != 0.0
            })
        };
        let share = if has_side(true) && has_side(false) { 0.5 } else { 1.0 };
        Self::of_rows(nodes, |row| {
            (0..nodes as u32)
                .filter(move |&column| column != row)
                .map(move |column| (column, share * entry(row, column) + share * entry(column, row)))
        })
    }

    fn of_rows<I: Iterator<Item = (u32, f64)>>(nodes: usize, row: impl Fn(u32) -> I) -> Result<Self> {
        require_size(nodes, 0)?;
        let (mut level, mut weights) =
            (Level { offsets: vec![0], lengths: vec![1; nodes], ..Level::default() }, Vec::new());
        for node in 0..nodes as u32 {
            for (other, weight) in row(node).filter(|link| link.1 != 0.0) {
                if !(1e-200..=1e200).contains(&weight.abs().max(1e-200)) || weight.is_nan() {
                    return Err(Error::Invalid(format!(
                        "the weight between nodes {node} and {other} is {weight:?}, and must be within 1e200 of 0"
                    )));
                }
                level.targets.push(other);
                weights.push(weight);
            }
            require_size(nodes, weights.len())?;
            level.offsets.push(weights.len() as u32);
        }
        // Where all pairs have a weight, a part that they share adds the same to every order, and would only blur the search.
        let is_complete = nodes > 2 && weights.len() == nodes * (nodes - 1);
        let shared = if is_complete {
            *weights.clone().select_nth_unstable_by(weights.len() / 2, f64::total_cmp).1
        } else {
            0.0
        };
        let total = weights.iter().map(|weight| (weight - shared).abs()).sum::<f64>().max(1e-200);
        let scale = libm::ldexp(
            1.0,
            libm::ilogb(MOST_COST.min(nodes as f64 * (1u64 << 36) as f64) / nodes as f64 / total),
        );
        level.weights = weights.iter().map(|weight| ((weight - shared) * scale).round() as i64).collect();
        Ok(Self(Arc::new(Parts { level: Arc::new(level), weights })))
    }

    /// The number of nodes.
    pub fn nodes(&self) -> usize {
        self.0.level.nodes()
    }

    /// Each two nodes that have a weight, the lower first, and that weight.
    pub fn pairs(&self) -> impl Iterator<Item = (u32, u32, f64)> {
        let level = &self.0.level;
        let links =
            (0..self.nodes() as u32).flat_map(|node| level.links(node).map(move |(other, _)| (node, other)));
        links
            .zip(&self.0.weights)
            .map(|((node, other), &weight)| (node, other, weight))
            .filter(|pair| pair.0 < pair.1)
    }

    /// The cost of an order, which has the node for each place.
    pub fn cost(&self, order: &[u32]) -> Result<f64> {
        let mut sorted = order.to_vec();
        sorted.sort_unstable();
        match sorted.into_iter().eq(0..self.nodes() as u32) {
            true => Ok(self.cost_of(order)),
            false => {
                Err(Error::Invalid(format!("an order must have each of the {} nodes once", self.nodes())))
            }
        }
    }

    pub(super) fn cost_of(&self, order: &[u32]) -> f64 {
        let places = places(order);
        self.pairs().fold(0.0, |cost, (node, other, weight)| {
            cost + weight * f64::from(places[node as usize].abs_diff(places[other as usize]))
        })
    }

    /// Searches for a good order. `effort` is from 0.001 to 1e4, and 1 is the usual. The work grows with it.
    pub fn solve(&self, device: &Device, seed: Seed, effort: f64) -> Result<ArrangementResult> {
        self.job(seed, effort)?.solve(device)
    }

    /// [`solve`](Self::solve) as a job, for a [`Run`](astragal_gpu_runtime::Run) with progress, cancelling and saved state.
    pub fn job(
        &self,
        seed: Seed,
        effort: f64,
    ) -> Result<impl Job<Output = ArrangementResult, Error = Error> + use<>> {
        if !(1e-3..=1e4).contains(&effort) {
            return Err(Error::Invalid(format!("the effort must be from 0.001 to 1e4, not {effort:?}")));
        }
        Ok(Solver { problem: self.clone(), seed, effort, plan: Plan::new(&self.0.level, effort) })
    }

    /// The better of a found order and the given one. Of an order and its mirror image, it takes that which starts lower.
    pub(super) fn conclude(&self, found: Option<Vec<u32>>) -> ArrangementResult {
        let given = Vec::from_iter(0..self.nodes() as u32);
        let initial_cost = self.cost_of(&given);
        let better = found.map(|order| (self.cost_of(&order), order)).filter(|found| found.0 < initial_cost);
        let (cost, mut order) = better.unwrap_or((initial_cost, given));
        if order.first() > order.last() {
            order.reverse();
        }
        ArrangementResult { order, cost, initial_cost }
    }

    pub(super) fn digest(&self) -> Digest {
        let Level { offsets, targets, .. } = &*self.0.level;
        Hasher::new()
            .bytes(cast_slice(offsets))
            .bytes(cast_slice(targets))
            .bytes(cast_slice(&self.0.weights))
            .finish()
    }
}

fn require_size(nodes: usize, links: usize) -> Result<()> {
    let refuse = |limit: String| Err(Error::Invalid(format!("an arrangement can have {limit}")));
    if !(1..=MOST_NODES).contains(&nodes) {
        return refuse(format!("1 to {MOST_NODES} nodes, not {nodes}"));
    }
    if links > MOST_LINKS {
        return refuse(format!("up to {} pairs with a weight, and this has more", MOST_LINKS / 2));
    }
    Ok(())
}
