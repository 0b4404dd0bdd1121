//! The tables from which a search draws a node's live arcs, in time that follows their number and not the degree.

use super::draws::{HAZARD_UNITS, MOST_HAZARD};
use super::{Model, Network, Probability};
use crate::Result;
use crate::graph::group;
use astragal_gpu_runtime::{Buffer, Device, zeroed_vec};

/// The number of values that a word can have.
const WORDS: f64 = (1u64 << 32) as f64;

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Direction {
    /// From a root against the arcs, for a set.
    Reverse,
    /// From the seeds along the arcs, for a cascade.
    Forward,
}

/// How the live arcs are drawn. `search.cu` has the same numbers.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Law {
    /// Independent arcs with one probability for each node. A draw skips a geometric number of dead ones.
    EvenSkips = 0,
    /// Independent arcs. `marks` has the running sum of the node's hazards, and a draw skips an exponential part of it.
    UnevenSkips = 1,
    /// One of the node's arcs is live, each with the same chance.
    EvenPick = 2,
    /// At most one is: the first whose running sum of weights, in `marks`, is above the node's word.
    UnevenPick = 3,
    /// The law `UnevenPick`, seen from the arc's source. `marks` has the lowest and, above it, the highest of the
    /// target's words that pick this arc.
    Picked = 4,
}

pub(super) struct LiveArcs {
    pub law: Law,
    /// For each node and one more: where its arcs start, and for even skips the bits of the `f32` 1 / hazard.
    pub nodes: Vec<[u32; 2]>,
    /// The node that each arc leads the search to.
    pub ends: Vec<u32>,
    pub marks: Vec<u64>,
}

/// [`LiveArcs`] on a GPU.
pub(super) struct GpuArcs {
    pub law: Law,
    pub nodes: Buffer<u32>,
    pub ends: Buffer<u32>,
    pub marks: Buffer<u64>,
}

fn hazard(probability: f64) -> f64 {
    (-libm::log1p(-probability)).abs()
}

impl LiveArcs {
    pub(super) fn new(network: &Network, direction: Direction) -> Result<Self> {
        use {Direction::*, Model::*, Probability::*};
        let (graph, probability) = (network.graph(), network.probability());
        let law = match (network.model(), probability, direction) {
            (IndependentCascade, Constant(_), _) | (IndependentCascade, WeightedCascade, Reverse) => {
                Law::EvenSkips
            }
            (IndependentCascade, ..) => Law::UnevenSkips,
            (LinearThreshold, WeightedCascade, Reverse) => Law::EvenPick,
            (LinearThreshold, _, Reverse) => Law::UnevenPick,
            (LinearThreshold, _, Forward) => Law::Picked,
        };
        let oriented = |from, to| if direction == Forward { (from, to) } else { (to, from) };
        let (offsets, ends) = group(graph.nodes(), graph.all_arcs().map(|(_, from, to)| oriented(from, to)))?;

        let mut nodes = zeroed_vec::<[u32; 2]>(offsets.len())?;
        for (index, node) in nodes.iter_mut().enumerate() {
            let degree = offsets.get(index + 1).map_or(0, |end| end - offsets[index]);
            let chance =
                if let Constant(value) = probability { value } else { 1.0 / f64::from(degree.max(1)) };
            *node = [offsets[index], ((1.0 / hazard(chance)) as f32).to_bits()];
        }

        let mut marks = Vec::new();
        if !matches!(law, Law::EvenSkips | Law::EvenPick) {
            // Arcs come in the order in which `group` has placed them.
            let (mut mark, mut cursors) = (marker(network, law)?, offsets.clone());
            marks = zeroed_vec::<u64>(ends.len())?;
            for arc in graph.all_arcs() {
                let node = oriented(arc.1, arc.2).0 as usize;
                let place = cursors[node] as usize;
                let continues = law == Law::UnevenSkips && cursors[node] > offsets[node];
                marks[place] = mark(arc) + if continues { marks[place - 1] } else { 0 };
                cursors[node] += 1;
            }
        }
        Ok(Self { law, nodes, ends, marks })
    }

    pub(super) fn node_count(&self) -> usize {
        self.nodes.len() - 1
    }

    pub(super) fn upload(&self, device: &Device) -> Result<GpuArcs> {
        Ok(GpuArcs {
            law: self.law,
            nodes: Buffer::from_slice(device, self.nodes.as_flattened())?,
            ends: Buffer::from_slice(device, &self.ends)?,
            marks: Buffer::from_slice(device, &self.marks)?,
        })
    }
}

/// Gives each arc, in the graph's order, its own hazard or its place among the words of its target.
fn marker(network: &Network, law: Law) -> Result<impl FnMut((usize, u32, u32)) -> u64> {
    let chance = network.chances()?;
    let inflows = if law == Law::UnevenSkips { Vec::new() } else { network.inflows()? };
    let mut sums = zeroed_vec::<f64>(inflows.len())?;
    Ok(move |arc: (usize, u32, u32)| {
        if law == Law::UnevenSkips {
            return (hazard(chance(arc)).min(MOST_HAZARD) * HAZARD_UNITS).round() as u64;
        }
        let (sum, total) = (&mut sums[arc.2 as usize], inflows[arc.2 as usize].max(1.0));
        let words = |sum: f64| (sum / total * WORDS).round() as u64;
        let low = words(*sum);
        *sum += chance(arc);
        match (law, words(*sum)) {
            (Law::UnevenPick, end) => end,
            (_, end) if end > low => (end - 1) << 32 | low,
            // From 1 to 0: no word.
            _ => 1,
        }
    })
}
