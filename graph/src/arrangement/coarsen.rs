//! Ever smaller versions of a graph, in which pairs of nodes have been joined.

use super::level::{Level, places};
use astragal_rng::{HostStream, Random};
use std::sync::Arc;

const NONE: u32 = u32::MAX;

/// A level with no more nodes is the last.
const FEWEST_NODES: usize = 12;

/// A node rather stays alone than joins one that rates below this share of its best neighbour.
const PICKINESS: f64 = 0.3;

pub(super) struct Hierarchy {
    /// The finest is first.
    pub levels: Vec<Arc<Level>>,
    /// For each level but the first: the one or two nodes of the finer that each of its nodes stands for.
    children: Vec<Vec<[u32; 2]>>,
    /// The order of the last level: the guide's, or a random one.
    pub order: Vec<u32>,
}

fn shuffled(nodes: usize, rng: &HostStream) -> Vec<u32> {
    let mut order = Vec::from_iter(0..nodes as u32);
    rng.shuffle(&mut order);
    order
}

impl Hierarchy {
    /// With a guiding order, nodes that lie near each other in it are rather joined.
    pub(super) fn new(finest: &Arc<Level>, guide: Option<&[u32]>, rng: &HostStream) -> Self {
        let (mut levels, mut children, mut guide) =
            (vec![finest.clone()], Vec::new(), guide.map(<[u32]>::to_vec));
        while let Some(level) = levels.last().filter(|level| level.nodes() > FEWEST_NODES) {
            let middles = guide.as_ref().map(|order| level.middles(order));
            let pairs = pair_up(level, middles.as_deref(), rng);
            guide = middles.map(|middles| {
                let middle = |pair: [u32; 2]| {
                    let [sum, length] = members(pair).fold([0; 2], |[sum, length], node| {
                        let own = u64::from(level.lengths[node as usize]);
                        [sum + own * u64::from(middles[node as usize]), length + own]
                    });
                    sum / length
                };
                let mut order = Vec::from_iter(0..pairs.len() as u32);
                order.sort_by_cached_key(|&node| middle(pairs[node as usize]));
                order
            });
            levels.push(Arc::new(contract(level, &pairs)));
            children.push(pairs);
        }
        let order = guide.unwrap_or_else(|| shuffled(levels[levels.len() - 1].nodes(), rng));
        Self { levels, children, order }
    }

    /// An order of this level from one of the next coarser. Of a pair, the one that is pulled back harder comes first.
    pub(super) fn refine(&self, level: usize, coarse: &[u32]) -> Vec<u32> {
        let (fine, children) = (&self.levels[level], &self.children[level]);
        let mut order = Vec::from_iter(coarse.iter().flat_map(|&node| members(children[node as usize])));
        let places = places(&order);
        for &[first, second] in children.iter().filter(|pair| pair[1] != NONE) {
            let pull = |node: u32, other: u32| {
                let outward = fine.links(node).filter(|link| link.0 != other);
                outward
                    .map(
                        |(to, weight)| {
                            if places[to as usize] < places[node as usize] { weight } else { -weight }
                        },
                    )
                    .sum::<i64>()
                    * i64::from(fine.lengths[other as usize])
            };
            if pull(second, first) > pull(first, second) {
                order.swap(places[first as usize] as usize, places[second as usize] as usize);
            }
        }
        order
    }
}

fn members(pair: [u32; 2]) -> impl Iterator<Item = u32> {
    pair.into_iter().filter(|&node| node != NONE)
}

/// Short nodes choose first, and take the free neighbour with the most weight for its length. Those left over are paired
/// with others that like the same neighbour best, so that stars shrink too.
fn pair_up(level: &Level, middles: Option<&[u32]>, rng: &HostStream) -> Vec<[u32; 2]> {
    let mut turns = shuffled(level.nodes(), rng);
    turns.sort_by_key(|&node| level.lengths[node as usize].ilog2());
    let (mut is_taken, mut pairs, mut left) = (vec![false; level.nodes()], Vec::new(), Vec::new());
    for &node in &turns {
        if is_taken[node as usize] {
            continue;
        }
        let (mut best, mut best_free) = ((0.0, NONE), (0.0, NONE));
        for (other, weight) in level.links(node) {
            let lengths = level.lengths[node as usize] + level.lengths[other as usize];
            let span =
                middles.map_or(lengths, |middles| middles[node as usize].abs_diff(middles[other as usize]));
            let rating = weight as f64 / f64::from(span);
            if rating * 1.1 > best_free.0 {
                let rated = (rating * (1.0 + 0.1 * rng.uniform::<f64>().get()), other);
                best = if rated > best { rated } else { best };
                best_free = if rated > best_free && !is_taken[other as usize] { rated } else { best_free };
            }
        }
        if best_free.0 > PICKINESS * best.0 {
            (is_taken[node as usize], is_taken[best_free.1 as usize]) = (true, true);
            pairs.push([node, best_free.1]);
        } else {
            left.push((best.1, middles.map_or(0, |middles| middles[node as usize]), node));
        }
    }
    left.retain(|entry| !is_taken[entry.2 as usize]);
    left.sort_by_key(|entry| (entry.0, entry.1));
    let twos = left.chunk_by(|one, other| one.0 == other.0).flat_map(|admirers| admirers.chunks(2));
    pairs.extend(twos.map(|two| [two[0].2, two.get(1).map_or(NONE, |second| second.2)]));
    pairs
}

fn contract(fine: &Level, pairs: &[[u32; 2]]) -> Level {
    let mut parents = vec![0; fine.nodes()];
    (0..)
        .zip(pairs)
        .for_each(|(parent, &pair)| members(pair).for_each(|node| parents[node as usize] = parent));
    // Where the latest link to each node is.
    let (mut coarse, mut latest) =
        (Level { offsets: vec![0], ..Level::default() }, vec![usize::MAX; pairs.len()]);
    for (node, &pair) in (0..).zip(pairs) {
        let start = coarse.targets.len();
        for (other, weight) in members(pair)
            .flat_map(|child| fine.links(child))
            .map(|(to, weight)| (parents[to as usize], weight))
        {
            if (start..coarse.targets.len()).contains(&latest[other as usize]) {
                coarse.weights[latest[other as usize]] += weight;
            } else if other != node {
                latest[other as usize] = coarse.targets.len();
                coarse.targets.push(other);
                coarse.weights.push(weight);
            }
        }
        coarse.offsets.push(coarse.targets.len() as u32);
        coarse.lengths.push(members(pair).map(|child| fine.lengths[child as usize]).sum());
    }
    coarse
}
