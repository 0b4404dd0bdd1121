//! The solver's picks against plain greedy on the same sets.

use crate::{networks, power_law};
use astragal_gpu_runtime::{Device, Seed};
use astragal_graph::GraphBuilder;
use astragal_graph::influence::{Effort, InfluenceProblem, Model, Network, Probability, RrSets};
use astragal_testing::on_every_device;
use proptest::prelude::*;
use std::cmp::Reverse;

fn plain_greedy(sets: &RrSets, nodes: usize, k: usize, candidates: &[u32], fixed: &[u32]) -> Vec<u32> {
    let (mut open, mut seeds): (Vec<_>, _) = (sets.iter().collect(), fixed.to_vec());
    open.retain(|set| !set.iter().any(|node| fixed.contains(node)));
    for _ in 0..k {
        let mut gains = vec![1; nodes];
        open.iter().copied().flatten().for_each(|&node| gains[node as usize] += 1);
        seeds.iter().for_each(|&node| gains[node as usize] = 0);
        let best = *candidates.iter().max_by_key(|&&node| (gains[node as usize], Reverse(node))).unwrap();
        open.retain(|set| !set.contains(&best));
        seeds.push(best);
    }
    seeds.split_off(fixed.len())
}

fn assert_greedy(network: &Network, sets: u64, k: usize, candidates: &[u32], fixed: &[u32]) {
    let (seed, nodes) = (Seed::new(5), network.graph().nodes());
    let expected =
        plain_greedy(&network.sample(&Device::cpu(), seed, sets).unwrap(), nodes, k, candidates, fixed);
    let problem = InfluenceProblem::new(network, k)
        .unwrap()
        .with_candidates(candidates)
        .unwrap()
        .with_fixed(fixed)
        .unwrap();
    on_every_device(|device| {
        assert_eq!(problem.solve(device, seed, Effort::Sets(sets)).unwrap().seeds, expected)
    });
}

#[test]
fn the_picks_are_those_of_plain_greedy() {
    let (all, odd): (Vec<_>, Vec<_>) = ((0..3000).collect(), (1..3000).step_by(2).collect());
    for network in networks(&power_law(3000, 20_000)) {
        assert_greedy(&network, 40_000, 20, &all, &[]);
        assert_greedy(&network, 3000, 150, &odd, &[0, 17, 2994]);
    }
}

/// The nodes of a clique rise and fall together, so a shortlist soon runs out.
#[test]
fn cliques_take_many_shortlists() {
    let arcs = (0..2400).map(|node| (node, node / 300 * 300 + (node + 1) % 300));
    let graph = GraphBuilder::new().edges(2400, arcs).unwrap();
    let network = Network::new(&graph, Model::IndependentCascade, Probability::Constant(1.0)).unwrap();
    assert_greedy(&network, 12_000, 10, &(0..2400).collect::<Vec<_>>(), &[]);
}

proptest! {
    #![proptest_config(astragal_testing::seeded(24))]

    #[test]
    fn so_they_are_on_small_graphs_up_to_every_node(
        arcs in prop::collection::vec((0..12u32, 0..12u32), 0..40),
        chance in 0.0..=1.0,
        sets in 1..300u64,
        k in 1..=12usize,
    ) {
        let graph = GraphBuilder::new().edges(12, arcs).unwrap();
        let network = Network::new(&graph, Model::IndependentCascade, Probability::Constant(chance)).unwrap();
        assert_greedy(&network, sets, k, &(0..12).collect::<Vec<_>>(), &[]);
    }
}

#[test]
fn fixed_seeds_count_in_every_spread() {
    let stars = GraphBuilder::new().edges(9, [(0, 1), (0, 2), (0, 3), (4, 5), (4, 6), (7, 8)]).unwrap();
    let network = Network::new(&stars, Model::LinearThreshold, Probability::WeightedCascade).unwrap();
    let problem = InfluenceProblem::new(&network, 2).unwrap().with_fixed(&[4]).unwrap();
    on_every_device(|device| {
        let result = problem.solve(device, Seed::new(1), Effort::default()).unwrap();
        assert_eq!((&result.seeds[..], result.spread.value), (&[0, 7][..], 9.0));
        astragal_testing::assert_agrees("two stars", result.spread_by_k[0], 7.0, 0.0);
    });
}

#[test]
fn baselines_keep_to_the_candidates() {
    let graph =
        GraphBuilder::new().edges(6, [(0, 1), (0, 2), (0, 3), (2, 1), (4, 1), (5, 1), (5, 2)]).unwrap();
    let network = Network::new(&graph, Model::IndependentCascade, Probability::WeightedCascade).unwrap();
    let problem = InfluenceProblem::new(&network, 2)
        .unwrap()
        .with_candidates(&[0, 2, 3, 4, 5])
        .unwrap()
        .with_fixed(&[0])
        .unwrap();
    assert_eq!(problem.top_degree_seeds().unwrap(), [5, 2]);
    let mut counts = [0; 6];
    for seed in 0..2000 {
        let seeds = problem.random_seeds(Seed::new(seed)).unwrap();
        assert_ne!(seeds[0], seeds[1]);
        seeds.iter().for_each(|&node| counts[node as usize] += 1);
    }
    assert!(
        counts[..2] == [0, 0] && counts[2..].iter().all(|count| (910..1090).contains(count)),
        "{counts:?}"
    );
}
