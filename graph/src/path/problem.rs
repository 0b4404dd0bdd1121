//! A validated problem, and its answer.

use super::goal_distances::GoalDistances;
use super::swarm::Solver;
use crate::{Error, Graph, Result};
use astragal_gpu_runtime::{Device, Digest, Hasher, Job, Seed};
use bytemuck::cast_slice;
use ndarray::{AsArray, Ix2};
use std::sync::Arc;

const MOST_VISITS: usize = 100;

/// The particles times the nodes, at 44 bytes each.
const MOST_ROOM: usize = 1 << 26;

/// The size of a search.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub struct Swarm {
    /// The number of particles, from 1 to 65,536. By default 128, or on a graph of over 500,000 nodes as many as fit.
    pub particles: Option<u32>,
    /// The most; 200 by default. The search ends sooner if it reaches the lower bound.
    pub iterations: u32,
}

impl Default for Swarm {
    fn default() -> Self {
        Self { particles: None, iterations: 200 }
    }
}

/// How a search has ended.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Verdict {
    /// The path meets all demands.
    Found,
    /// No path leads to the target, or through this node that must be visited.
    Unreachable(u32),
    /// No path keeps to the budget.
    OverBudget,
    /// The swarm has found none that meets all demands, though there may be one.
    NotFound,
}

/// The best path found.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct PathResult {
    /// Whether a path was found, and if not, why.
    pub verdict: Verdict,
    /// The path's nodes, from the first to the last; empty if there is none.
    pub path: Vec<u32>,
    /// The path's cost, if there is a path.
    pub cost: Option<f64>,
    /// What it uses of the resource, if there is a budget.
    pub used: Option<f64>,
    /// The cost of Dijkstra's path, which heeds no budget and no visits.
    pub lower_bound: Option<f64>,
    /// The least cost after each iteration; infinite while no path meets all demands.
    pub history: Vec<f64>,
}

impl PathResult {
    /// By which fraction of the lower bound the cost is above it.
    pub fn gap(&self) -> Option<f64> {
        self.cost
            .zip(self.lower_bound)
            .map(|(cost, bound)| if cost > bound { cost / bound - 1.0 } else { 0.0 })
    }

    /// A hash of every bit of the result.
    pub fn digest(&self) -> Digest {
        let mut hasher = Hasher::new();
        hasher.bytes(format!("{:?}", self.verdict)).bytes(cast_slice(&self.path));
        let numbers = [self.cost, self.used, self.lower_bound].map(|number| number.unwrap_or(-1.0));
        numbers.iter().chain(&self.history).for_each(|&number| _ = hasher.float(number));
        hasher.finish()
    }
}

/// A way from one node to another.
///
/// ```
/// use astragal_gpu_runtime::{Device, Seed};
/// use astragal_graph::GraphBuilder;
/// use astragal_graph::path::{PathProblem, Swarm};
///
/// // The quick road has a toll of 5.
/// let roads = [(0, 1, 1.0, 5.0), (1, 3, 1.0, 0.0), (0, 2, 2.0, 1.0), (2, 3, 2.0, 1.0)];
/// let hours = GraphBuilder::new().weighted_edges(4, roads.map(|road| (road.0, road.1, road.2)))?;
/// let tolls = GraphBuilder::new().weighted_edges(4, roads.map(|road| (road.0, road.1, road.3)))?;
///
/// let best = PathProblem::new(&hours, 0, 3)?.with_budget(&tolls, 3.0)?.solve(&Device::auto().0, Seed::new(1), Swarm::default())?;
/// assert_eq!((best.path, best.cost, best.lower_bound), (vec![0, 2, 3], Some(4.0), Some(2.0)));
/// # Ok::<(), astragal_graph::Error>(())
/// ```
#[derive(Debug, Clone)]
pub struct PathProblem {
    pub(super) graph: Graph,
    pub(super) from: u32,
    /// The nodes to visit, and last the target.
    pub(super) goals: Vec<u32>,
    pub(super) costs: Arc<[f64]>,
    /// What each arc uses, and the budget.
    pub(super) resource: Option<(Arc<[f64]>, f64)>,
}

impl PathProblem {
    /// An arc costs its weight, from 0 to 1e100; or 1 in a graph without weights.
    pub fn new(graph: &Graph, from: u32, to: u32) -> Result<Self> {
        graph.distinct_nodes("the ends of the path", &[from, to])?;
        Ok(Self {
            graph: graph.clone(),
            from,
            goals: vec![to],
            costs: amounts(graph, graph.all_weights(), "cost")?,
            resource: None,
        })
    }

    /// Lets an arc cost the distance between its ends instead, from a row of coordinates for each node.
    pub fn with_coordinates<'a>(self, coordinates: impl AsArray<'a, f64, Ix2>) -> Result<Self> {
        let (points, graph) = (coordinates.into(), &self.graph);
        if points.nrows() != graph.nodes() {
            return Err(Error::Invalid(format!(
                "there are coordinates for {} nodes, and the graph has {}",
                points.nrows(),
                graph.nodes()
            )));
        }
        let distance = |(_, from, to): (_, u32, u32)| {
            points
                .row(from as usize)
                .iter()
                .zip(points.row(to as usize))
                .fold(0.0, |sum, (a, b)| sum + (a - b) * (a - b))
                .sqrt()
        };
        Ok(Self {
            costs: amounts(graph, Some(&Vec::from_iter(graph.all_arcs().map(distance))), "length")?,
            ..self
        })
    }

    /// Lets a path use at most `budget` of a resource. `uses` has the same arcs, and its weights say what each uses; without
    /// weights that is 1, and the budget is one of arcs.
    pub fn with_budget(self, uses: &Graph, budget: f64) -> Result<Self> {
        if uses.digest() != self.graph.digest()
            || (0..uses.nodes() as u32).any(|node| uses.label(node) != self.graph.label(node))
        {
            let alone = |what, ours: &Graph, theirs| {
                let (from, to) = ours.arc_missing_from(theirs)?;
                Some(format!("only the {what} has one from {} to {}", ours.label(from), ours.label(to)))
            };
            let difference =
                alone("cost", &self.graph, uses).or_else(|| alone("resource", uses, &self.graph));
            return Err(Error::Invalid(format!(
                "the resource must be given for the same arcs as the cost, but {}",
                difference.as_deref().unwrap_or("their nodes differ")
            )));
        }
        if !(0.0..=1e100).contains(&budget) {
            return Err(Error::Invalid(format!("the budget must be from 0 to 1e100, not {budget:?}")));
        }
        Ok(Self { resource: Some((amounts(uses, uses.all_weights(), "resource")?, budget)), ..self })
    }

    /// Makes the path visit up to 100 nodes, in any order.
    pub fn with_visits(self, nodes: &[u32]) -> Result<Self> {
        let (mut goals, to) = (self.graph.distinct_nodes("the nodes to visit", nodes)?, self.to());
        goals.retain(|&node| node != self.from && node != to);
        goals.sort_unstable();
        if goals.len() > MOST_VISITS || (self.from == to && !goals.is_empty()) {
            return Err(Error::Invalid(format!(
                "a path can visit up to {MOST_VISITS} nodes, and must then end elsewhere than it starts"
            )));
        }
        goals.push(to);
        Ok(Self { goals, ..self })
    }

    pub(super) fn to(&self) -> u32 {
        self.goals[self.goals.len() - 1]
    }

    /// Searches for the path.
    pub fn solve(&self, device: &Device, seed: Seed, swarm: Swarm) -> Result<PathResult> {
        self.job(seed, swarm)?.solve(device)
    }

    /// [`solve`](Self::solve) as a job, for a [`Run`](astragal_gpu_runtime::Run) with progress, cancelling and saved
    /// state. Making it runs Dijkstra's algorithm.
    pub fn job(
        &self,
        seed: Seed,
        swarm: Swarm,
    ) -> Result<impl Job<Output = PathResult, Error = Error> + use<>> {
        let most = (MOST_ROOM / self.graph.nodes()).min(1 << 16) as u32;
        let particles = swarm.particles.unwrap_or(most.min(128));
        if !(1..=most).contains(&particles) || swarm.iterations == 0 {
            return Err(Error::Invalid(format!(
                "a swarm needs an iteration, and 1 to 65536 particles, which times the nodes may be {MOST_ROOM}; here up to {most}"
            )));
        }
        Ok(Solver {
            bounds: GoalDistances::new(self)?,
            problem: self.clone(),
            seed,
            particles,
            iterations: swarm.iterations,
        })
    }

    pub(super) fn digest(&self) -> Digest {
        let mut hasher = Hasher::new();
        hasher
            .digest(self.graph.digest())
            .integer(self.from.into())
            .bytes(cast_slice(&self.goals))
            .bytes(cast_slice(&self.costs));
        self.resource.iter().for_each(|(uses, budget)| _ = hasher.bytes(cast_slice(uses)).float(*budget));
        hasher.finish()
    }
}

fn amounts(graph: &Graph, weights: Option<&[f64]>, what: &str) -> Result<Arc<[f64]>> {
    let Some(weights) = weights else { return Ok(vec![1.0; graph.arcs()].into()) };
    match graph.all_arcs().find(|arc| !(0.0..=1e100).contains(&weights[arc.0])) {
        Some((arc, from, to)) => Err(Error::Invalid(format!(
            "the {what} from {} to {} must be from 0 to 1e100, not {:?}",
            graph.label(from),
            graph.label(to),
            weights[arc]
        ))),
        None => Ok(weights.into()),
    }
}
