//! Dijkstra's distances to each goal, which steer the particles and bound the answer.

use super::{PathProblem, Verdict};
use crate::{Error, Result};
use ndarray::Array3;
use rayon::prelude::*;
use std::cmp::Reverse;
use std::collections::BinaryHeap;

/// The distances of all goals and prices.
const MOST_DISTANCES: usize = 1 << 28;

/// What a particle may pay for a unit of the resource, as multiples of the price at which the budget begins to hold.
const PRICES: [f64; 6] = [0.0, 0.5, 0.85, 1.0, 1.2, 2.5];

/// Sums that are equal but for their order of addition differ by less than this share.
pub(super) const ROUNDING: f64 = 1e-12;

pub(super) struct GoalDistances {
    /// Where each arc starts.
    pub tails: Vec<u32>,
    pub prices: Vec<f64>,
    /// By goal, price and node: the least cost plus price times resource from there. After the prices comes the least
    /// resource, if there is a budget.
    pub distances: Array3<f64>,
    /// The arcs of the cheapest path, if there is any.
    pub cheapest: Option<Vec<u32>>,
    /// The arcs of the path that uses least, if there is a budget.
    pub least_use: Option<Vec<u32>>,
    /// Why there can be no answer.
    pub ruled_out: Option<Verdict>,
}

/// A graph's arcs by their heads.
struct Reversed<'p> {
    problem: &'p PathProblem,
    tails: Vec<u32>,
    heads: Vec<u32>,
    offsets: Vec<usize>,
    arcs: Vec<u32>,
}

impl<'p> Reversed<'p> {
    fn new(problem: &'p PathProblem) -> Self {
        let (tails, heads): (Vec<_>, Vec<_>) =
            problem.graph.all_arcs().map(|(_, from, to)| (from, to)).unzip();
        let mut arcs = Vec::from_iter(0..tails.len() as u32);
        arcs.sort_by_key(|&arc| heads[arc as usize]);
        let offsets = (0..=problem.graph.nodes() as u32)
            .map(|node| arcs.partition_point(|&arc| heads[arc as usize] < node))
            .collect();
        Self { problem, tails, heads, offsets, arcs }
    }

    /// The distance from each node to a goal, and the first arc of that way. An arc's length is its cost and its resource
    /// times these factors.
    fn toward(&self, goal: u32, [on_cost, on_resource]: [f64; 2]) -> (Vec<f64>, Vec<u32>) {
        let (PathProblem { costs, resource, graph, .. }, mut queue) =
            (self.problem, BinaryHeap::from([Reverse((0, goal))]));
        let (mut distances, mut firsts) = (vec![f64::INFINITY; graph.nodes()], vec![u32::MAX; graph.nodes()]);
        distances[goal as usize] = 0.0;
        // Floats of one sign are in the order of their bits.
        while let Some(Reverse((bits, node))) = queue.pop() {
            let (distance, span) =
                (f64::from_bits(bits), self.offsets[node as usize]..self.offsets[node as usize + 1]);
            if distance > distances[node as usize] {
                continue;
            }
            for &arc in &self.arcs[span] {
                let (tail, used) = (
                    self.tails[arc as usize],
                    resource.as_ref().map_or(0.0, |resource| resource.0[arc as usize]),
                );
                let through = distance + (on_cost * costs[arc as usize] + on_resource * used);
                if through < distances[tail as usize] {
                    (distances[tail as usize], firsts[tail as usize]) = (through, arc);
                    queue.push(Reverse((through.to_bits(), tail)));
                }
            }
        }
        (distances, firsts)
    }

    fn shortest(&self, factors: [f64; 2]) -> Option<Vec<u32>> {
        let ((distances, firsts), from) =
            (self.toward(self.problem.to(), factors), self.problem.from as usize);
        let after = |node: usize| Some(firsts[node]).filter(|&arc| arc != u32::MAX);
        distances[from].is_finite().then(|| {
            std::iter::successors(after(from), |&arc| after(self.heads[arc as usize] as usize)).collect()
        })
    }

    /// The price at which a path within the budget and one beyond it are both shortest (Handler and Zang 1980). Where no
    /// budget binds the direct way, it is the ratio of all costs to all uses.
    fn price(&self, [cheapest, least_use]: [&[u32]; 2], uses: &[f64], budget: f64) -> f64 {
        let sums = |arcs: &[u32]| [total(&self.problem.costs, arcs), total(uses, arcs)];
        let (mut over, mut within) = (sums(cheapest), sums(least_use));
        let mut price = self.problem.costs.iter().sum::<f64>() / uses.iter().sum::<f64>();
        for _ in 0..if over[1] > budget && within[1] <= budget { 40 } else { 0 } {
            price = ((within[0] - over[0]) / (over[1] - within[1])).clamp(0.0, 1e100);
            let next = sums(&self.shortest([1.0, price]).unwrap_or_default());
            if next[0] + price * next[1] >= (1.0 - ROUNDING) * (over[0] + price * over[1]) {
                break;
            }
            *(if next[1] > budget { &mut over } else { &mut within }) = next;
        }
        if price.is_finite() { price.min(1e100) } else { 0.0 }
    }
}

pub(super) fn total(amounts: &[f64], arcs: &[u32]) -> f64 {
    arcs.iter().fold(0.0, |sum, &arc| sum + amounts[arc as usize])
}

impl GoalDistances {
    pub(super) fn new(problem: &PathProblem) -> Result<Self> {
        let (PathProblem { graph, goals, resource, from, .. }, to) = (problem, problem.to());
        let shape = (goals.len(), if resource.is_some() { PRICES.len() + 1 } else { 1 }, graph.nodes());
        if shape.0 * shape.1 * shape.2 > MOST_DISTANCES {
            return Err(Error::Invalid(format!(
                "the nodes times the goals, and times 7 with a budget, may be up to {MOST_DISTANCES}"
            )));
        }
        let reversed = Reversed::new(problem);
        let cheapest = reversed.shortest([1.0, 0.0]);
        let least_use = resource.as_ref().and_then(|_| reversed.shortest([0.0, 1.0]));
        let prices = match resource {
            Some((uses, budget)) => {
                let price = reversed.price(
                    [&cheapest, &least_use].map(|arcs| arcs.as_deref().unwrap_or_default()),
                    uses,
                    *budget,
                );
                PRICES.map(|factor| factor * price).to_vec()
            }
            None => vec![0.0],
        };
        let mut distances = Array3::zeros(shape);
        distances.as_slice_mut().expect("it is new").par_chunks_mut(shape.2).enumerate().for_each(
            |(index, row)| {
                let factors = prices.get(index % shape.1).map_or([0.0, 1.0], |&price| [1.0, price]);
                row.copy_from_slice(&reversed.toward(goals[index / shape.1], factors).0);
            },
        );

        // The least of the last kind of distance that a way through each goal needs.
        let last = |goal: usize, node: u32| distances[[goal, shape.1 - 1, node as usize]];
        let through = |goal: usize| last(goal, *from) + last(shape.0 - 1, goals[goal]);
        let cut_off = (0..shape.0)
            .find(|&goal| through(goal).is_infinite())
            .map(|goal| Verdict::Unreachable(if cheapest.is_some() { goals[goal] } else { to }));
        let is_over = resource
            .as_ref()
            .is_some_and(|(_, budget)| (0..shape.0).any(|goal| through(goal) > budget * (1.0 + ROUNDING)));
        let ruled_out = cut_off.or(is_over.then_some(Verdict::OverBudget));
        Ok(Self { tails: reversed.tails, prices, distances, cheapest, least_use, ruled_out })
    }
}
