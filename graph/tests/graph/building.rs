//! Graphs from edges and matrices, and what networks and problems refuse.

use crate::{arcs_of, assert_refused};
use astragal_gpu_runtime::{Device, Seed};
use astragal_graph::influence::{Effort, InfluenceProblem, Model, Network, Probability};
use astragal_graph::{GraphBuilder, Repeats, Weights};
use ndarray::array;
use proptest::prelude::*;
use std::collections::BTreeSet;

#[test]
fn repeats_merge_as_their_meaning_suggests() {
    let weight = |builder: GraphBuilder| {
        let graph = builder.weighted_edges(2, [(0, 1, 0.75), (0, 1, 0.5), (1, 1, 0.5)]).unwrap();
        assert_eq!((graph.arcs(), graph.origin().repeated_arcs, graph.origin().self_loops), (1, 1, 1));
        graph.weights(0).unwrap()[0]
    };
    let meaning = |weights| GraphBuilder::new().weights(weights);
    assert_eq!(weight(GraphBuilder::new()), 1.25);
    assert_eq!(weight(meaning(Weights::Probabilities)), 1.0);
    assert_eq!(weight(meaning(Weights::Lengths)), 0.5);
    assert_eq!(weight(meaning(Weights::Lengths).repeats(Repeats::Sum)), 1.25);
    assert_eq!(weight(meaning(Weights::Probabilities).repeats(Repeats::Max)), 0.75);
    assert_eq!(weight(meaning(Weights::Probabilities).repeats(Repeats::Min)), 0.5);
}

#[test]
fn a_matrix_of_any_layout_and_type_gives_its_arcs() {
    let matrix = array![[0.0, 0.5, 0.0], [0.0, 1.0, 0.25], [2.0, 0.0, 0.0]];
    let expected = GraphBuilder::new().weighted_edges(3, [(0, 1, 0.5), (1, 2, 0.25), (2, 0, 2.0)]).unwrap();
    assert_eq!(GraphBuilder::new().adjacency(&matrix).unwrap(), expected);
    assert_eq!(GraphBuilder::new().reverse(true).adjacency(matrix.t()).unwrap(), expected);
    let pattern = GraphBuilder::new().adjacency(&matrix.map(|&entry| entry > 0.0)).unwrap();
    assert!(arcs_of(&pattern).eq(arcs_of(&expected)));
}

proptest! {
    #![proptest_config(astragal_testing::seeded(64))]

    #[test]
    fn the_order_of_the_edges_does_not_matter(
        (edges, shuffled) in prop::collection::vec((0..6u32, 0..6u32, 0.0..1.0), 0..60)
            .prop_flat_map(|edges| (Just(edges.clone()), Just(edges).prop_shuffle())),
        undirected: bool,
    ) {
        let builder = GraphBuilder::new().undirected(undirected);
        let graph = builder.weighted_edges(6, edges.clone()).unwrap();
        prop_assert_eq!(&graph, &builder.weighted_edges(6, shuffled).unwrap());
        let mirrored = edges.iter().filter(|_| undirected).map(|edge| (edge.1, edge.0));
        let expected: BTreeSet<_> = edges.iter().map(|edge| (edge.0, edge.1)).chain(mirrored).filter(|arc| arc.0 != arc.1).collect();
        prop_assert!(arcs_of(&graph).eq(expected));
    }
}

#[test]
fn bad_graphs_are_refused() {
    let builder = GraphBuilder::new();
    assert_refused(builder.edges(3, [(0, 3)]), "there is no node 3 among 3");
    assert_refused(builder.edges(1 << 30, []), "more than the limit of 1073741823");
    assert_refused(
        builder.weighted_edges(2, [(0, 1, f64::NAN)]),
        "from 0 to 1: the weight NaN is not finite",
    );
    assert_refused(builder.adjacency(&array![[0.0, 1.0]]), "square, not 1 x 2");
    assert_refused(builder.weights(Weights::Lengths).weighted_edges(2, [(0, 1, -1.0)]), "-1.0 is negative");
}

#[test]
fn bad_networks_and_problems_are_refused() {
    use {Model::*, Probability::*};
    let into_node_2 = |weight| GraphBuilder::new().weighted_edges(3, [(0, 2, 0.5), (1, 2, weight)]).unwrap();
    let (plain, empty) =
        (GraphBuilder::new().edges(3, [(0, 1)]).unwrap(), GraphBuilder::new().edges(0, []).unwrap());
    assert_refused(Network::new(&empty, IndependentCascade, WeightedCascade), "the graph is empty");
    assert_refused(Network::new(&plain, IndependentCascade, Weights), "no weights");
    for value in [-0.1, 1.5, f64::NAN] {
        assert_refused(Network::new(&plain, IndependentCascade, Constant(value)), "outside [0, 1]");
    }
    assert_refused(
        Network::new(&into_node_2(1.5), IndependentCascade, Weights),
        "\"1\" to \"2\": the probability 1.5",
    );
    assert_refused(
        Network::new(&into_node_2(0.51), LinearThreshold, Weights),
        "into node \"2\" sum to 1.0100",
    );

    let network = Network::new(&into_node_2(0.5001), LinearThreshold, Weights).unwrap();
    let problem = |k| InfluenceProblem::new(&network, k);
    assert_refused(problem(0), "at least 1");
    assert_refused(problem(4), "k is 4, and the number of nodes is only 3");
    assert_refused(problem(2).unwrap().with_candidates(&[1, 1]), "candidates is only 1");
    assert_refused(problem(3).unwrap().with_fixed(&[0]), "not fixed seeds is only 2");
    assert_refused(problem(1).unwrap().with_fixed(&[7]), "fixed seeds: there is no node 7");
    let (cpu, seed) = (Device::cpu(), Seed::new(0));
    let solve = |effort| problem(1).unwrap().solve(&cpu, seed, effort);
    for epsilon in [0.0, -0.1, 0.64, f64::NAN] {
        assert_refused(solve(Effort::Epsilon(epsilon)), "epsilon must lie between");
    }
    assert_refused(solve(Effort::Epsilon(1e-9)), "needs more than the limit");
    assert_refused(solve(Effort::Sets(0)), "1 to 4294967295, not 0");
    assert_refused(network.sample(&cpu, seed, 1 << 32), "1 to 4294967295");
    assert_refused(network.simulate(&cpu, seed, &[3], 10), "seeds: there is no node 3");
    assert_refused(network.spread_by_k(&cpu, seed, &[1, 1], 10), "listed twice");
}
