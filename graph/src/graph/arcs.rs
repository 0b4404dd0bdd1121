//! From arcs in any order to a graph.

use super::{Graph, GraphBuilder, Labels, MOST_NODES, Origin, Parts, Repeats, Weights};
use crate::{Error, Result};
use astragal_gpu_runtime::{reserve, zeroed_vec};
use bytemuck::Zeroable;
use std::sync::Arc;

/// Arcs as they come, with the builder's choices applied.
pub(crate) struct ArcList {
    ends: Vec<[u32; 2]>,
    weights: Vec<f64>,
    /// `None` if weights are not kept.
    kind: Option<Weights>,
    repeats: Option<Repeats>,
    reverse: bool,
    /// Whether each pair stands for an arc in both directions.
    pub(crate) both_ways: bool,
    pub(crate) origin: Origin,
}

impl ArcList {
    pub(crate) fn new(builder: &GraphBuilder, kind: Option<Weights>) -> Self {
        Self {
            ends: Vec::new(),
            weights: Vec::new(),
            kind,
            repeats: builder.repeats,
            reverse: builder.reverse,
            both_ways: builder.undirected,
            origin: Origin::default(),
        }
    }

    pub(crate) fn is_weighted(&self) -> bool {
        self.kind.is_some()
    }

    /// The number of pairs so far, with the self-loops.
    pub(crate) fn pushed(&self) -> u64 {
        self.ends.len() as u64 + self.origin.self_loops
    }

    /// Adds an arc. The weight is ignored if none are kept.
    #[inline]
    pub(crate) fn push(&mut self, from: u32, to: u32, weight: f64) -> Result<(), String> {
        if from == to {
            self.origin.self_loops += 1;
            return Ok(());
        }
        if self.ends.len() >= u32::MAX as usize >> u32::from(self.both_ways) {
            return Err("a graph holds fewer than 2^32 arcs".into());
        }
        if let Some(kind) = self.kind {
            kind.check(weight)?;
            reserve(&mut self.weights, 1).map_err(|error| error.to_string())?;
            // Adding zero turns -0 into 0.
            self.weights.push(weight + 0.0);
        }
        reserve(&mut self.ends, 1).map_err(|error| error.to_string())?;
        self.ends.push(if self.reverse { [to, from] } else { [from, to] });
        Ok(())
    }

    /// Replaces the ends of the arcs so far.
    pub(crate) fn renumber(&mut self, node: impl Fn(u32) -> u32) {
        self.ends.as_flattened_mut().iter_mut().for_each(|end| *end = node(*end));
    }

    /// Sorts the arcs, whose ends must be below `nodes`, and merges the repeats.
    pub(crate) fn into_graph(self, nodes: usize, labels: Labels) -> Result<Graph> {
        check_node_count(nodes as u64).map_err(Error::Invalid)?;
        let Self { ends, weights, kind, repeats, both_ways, mut origin, .. } = self;
        let mirrored = &ends[..if both_ways { ends.len() } else { 0 }];
        let listed = ends.len() + mirrored.len();
        let forward = ends.iter().enumerate().map(|(arc, &[from, to])| (arc, from, to));
        let arcs = forward.chain(mirrored.iter().enumerate().map(|(arc, &[from, to])| (arc, to, from)));

        let (offsets, targets, weights) = match kind {
            None => {
                let (mut offsets, mut targets) = group(nodes, arcs.map(|(_, from, to)| (from, to)))?;
                drop(ends);
                merge(&mut offsets, &mut targets, <[u32]>::sort_unstable, |kept, next| *kept == next);
                (offsets, targets, None)
            }
            Some(kind) => {
                let (mut offsets, mut arcs) =
                    group(nodes, arcs.map(|(arc, from, to)| (from, (to, weights[arc]))))?;
                drop((ends, weights));
                let repeats = repeats.unwrap_or(kind.usual_repeats());
                // Sorting by weight as well gives sums that do not depend on the order of the input.
                let sort = |row: &mut [(u32, f64)]| {
                    row.sort_unstable_by(|a, b| a.0.cmp(&b.0).then(a.1.total_cmp(&b.1)))
                };
                merge(&mut offsets, &mut arcs, sort, |kept, next| {
                    if kept.0 == next.0 {
                        kept.1 = repeats.merge(kept.1, next.1).clamp(kind.range().0, kind.range().1);
                    }
                    kept.0 == next.0
                });
                let (mut targets, mut weights) = (zeroed_vec(arcs.len())?, zeroed_vec(arcs.len())?);
                for (arc, pair) in arcs.into_iter().enumerate() {
                    (targets[arc], weights[arc]) = pair;
                }
                (offsets, targets, Some(weights))
            }
        };
        origin.repeated_arcs = (listed - targets.len()) as u64;
        Ok(Graph(Arc::new(Parts { offsets, targets, weights, labels, origin })))
    }
}

pub(crate) fn check_node_count(nodes: u64) -> Result<usize, String> {
    let count = usize::try_from(nodes).ok().filter(|&nodes| nodes <= MOST_NODES);
    count.ok_or_else(|| format!("{nodes} nodes are more than the limit of {MOST_NODES}"))
}

/// A stable counting sort by node. It gives where each node's values start, followed by their count, and the values.
pub(crate) fn group<T: Zeroable>(
    nodes: usize,
    pairs: impl Iterator<Item = (u32, T)> + Clone,
) -> Result<(Vec<u32>, Vec<T>)> {
    // A node's cursor stands one place up, so that it ends as the next node's start.
    let mut offsets = zeroed_vec::<u32>(nodes + 1)?;
    pairs.clone().for_each(|(node, _)| offsets[node as usize + 1] += 1);
    let mut total = 0;
    for offset in &mut offsets {
        (*offset, total) = (total, total + *offset);
    }
    let mut values = zeroed_vec(total as usize)?;
    pairs.for_each(|(node, value)| {
        let cursor = &mut offsets[node as usize + 1];
        values[*cursor as usize] = value;
        *cursor += 1;
    });
    Ok((offsets, values))
}

/// Sorts each node's arcs, and drops those that the one before absorbs.
fn merge<T: Copy>(
    offsets: &mut [u32],
    arcs: &mut Vec<T>,
    sort: impl Fn(&mut [T]),
    absorbs: impl Fn(&mut T, T) -> bool,
) {
    let (mut start, mut kept) = (0, 0);
    for offset in &mut offsets[1..] {
        let end = *offset as usize;
        sort(&mut arcs[start..end]);
        for arc in start..end {
            let next = arcs[arc];
            if arc == start || !absorbs(&mut arcs[kept - 1], next) {
                arcs[kept] = next;
                kept += 1;
            }
        }
        (start, *offset) = (end, kept as u32);
    }
    arcs.truncate(kept);
    arcs.shrink_to_fit();
}
