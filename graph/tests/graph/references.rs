//! Real networks, against values that SUBSIM, OPIM and separate forward simulations gave.

use crate::MODELS;
use astragal_gpu_runtime::{Device, Seed};
use astragal_graph::influence::{Effort, InfluenceProblem, Model, Network, Probability};
use astragal_graph::{Graph, GraphBuilder, Weights};
use astragal_testing::{assert_agrees, data, devices, same_on_every_device};

fn read(file: &str, builder: GraphBuilder) -> Option<Graph> {
    let graph = builder.read(data(&format!("graph/{file}"))?).unwrap();
    assert_eq!(graph.origin().notes, [""; 0]);
    Some(graph)
}

/// `converged` has the spread of greedy on millions of sets under each model, for k = 50, with its error.
fn check(file: &str, counts: (usize, usize, u64), set_size: f64, converged: [(f64, f64); 2]) {
    let Some(graph) = read(file, GraphBuilder::new().undirected(file.starts_with("ENGB"))) else { return };
    assert_eq!((graph.nodes(), graph.arcs(), graph.origin().self_loops), counts);
    let best_device = devices().pop().unwrap();
    for (model, (spread, error)) in MODELS.into_iter().zip(converged) {
        let network = Network::new(&graph, model, Probability::WeightedCascade).unwrap();
        let problem = InfluenceProblem::new(&network, 50).unwrap();
        let result =
            same_on_every_device(|device| problem.solve(device, Seed::new(0), Effort::default()).unwrap());
        let simulations = if best_device.is_gpu() { 200_000 } else { 2000 };
        let cascades = network.simulate(&best_device, Seed::new(0), &result.seeds, simulations).unwrap();
        println!(
            "{file}, {model:?}: {} on {} sets, {:.2} %",
            cascades.spread,
            result.sets,
            100.0 * cascades.spread.value / spread
        );
        assert!(cascades.spread.value >= 0.99 * spread && result.guarantee >= 0.612);
        assert_agrees("the converged spread", cascades.spread, spread, 0.003 * spread + 4.0 * error);
        assert_agrees(
            "the reported spread",
            result.spread,
            cascades.spread.value,
            4.0 * cascades.spread.error,
        );
        if model == Model::IndependentCascade {
            assert!((result.members as f64 / result.sets as f64 / set_size - 1.0).abs() < 0.02);
        }
    }
}

#[test]
fn wiki_vote() {
    check("Wiki-Vote.txt", (7115, 103_689, 0), 1.75, [(673.3, 0.2), (849.1, 0.4)]);
}

#[test]
fn nethept() {
    check("NetHEPT.txt", (15_233, 32_213, 39), 2.43, [(1298.0, 0.3), (1704.4, 0.6)]);
}

#[test]
fn engb() {
    check("ENGB_edges.csv", (7126, 70_648, 0), 8.69, [(2701.8, 0.8), (4234.6, 2.6)]);
}

#[test]
fn slashdot() {
    check("soc-Slashdot0902.txt.gz", (82_168, 870_161, 78_303), 11.99, [(17_742.0, 19.0), (31_040.0, 78.0)]);
}

#[test]
fn wiki_vote_with_large_sets() {
    let Some(graph) = read("Wiki-Vote.txt", GraphBuilder::new()) else { return };
    let network = Network::new(&graph, Model::IndependentCascade, Probability::Constant(0.1)).unwrap();
    let problem = InfluenceProblem::new(&network, 50).unwrap();
    let result =
        same_on_every_device(|device| problem.solve(device, Seed::new(0), Effort::Sets(100_000)).unwrap());
    let cascades =
        same_on_every_device(|device| network.simulate(device, Seed::new(0), &result.seeds, 2000).unwrap());
    assert!((result.members as f64 / 1e5 - 382.0).abs() < 8.0);
    assert_agrees("the spread", cascades.spread, 1857.4, 8.0);
}

/// Each line has 1 / (lines into its target), rounded, so the sums come to 1 only if repeats add up.
#[test]
fn nethept_has_weights_that_suit_both_models() {
    let Some(graph) = read("NetHEPT.txt", GraphBuilder::new().weights(Weights::Probabilities)) else {
        return;
    };
    assert_eq!(graph.weights(0).unwrap()[0], 0.037037 * 5.0);
    for model in MODELS {
        let network = Network::new(&graph, model, Probability::Weights).unwrap();
        let result = InfluenceProblem::new(&network, 10)
            .unwrap()
            .solve(&Device::cpu(), Seed::new(0), Effort::Sets(300_000))
            .unwrap();
        let cascades = same_on_every_device(|device| {
            network.simulate(device, Seed::new(0), &result.seeds, 5000).unwrap()
        });
        assert_agrees(
            "forward against reverse",
            result.spread,
            cascades.spread.value,
            4.0 * cascades.spread.error,
        );
    }
}

#[test]
fn matrix_market_and_dimacs_files_have_their_published_sizes() {
    let lengths = GraphBuilder::new().weights(Weights::Lengths);
    if let Some(graph) = read("netscience.mtx", lengths.clone()) {
        assert_eq!((graph.nodes(), graph.arcs()), (1589, 2 * 2742));
    }
    if let Some(graph) = read("rome99.gr", lengths) {
        assert_eq!((graph.nodes(), graph.arcs(), graph.origin().repeated_arcs), (3353, 8859, 11));
        assert_eq!((graph.targets(0)[0], graph.weights(0).unwrap()[0]), (1, 193.0));
    }
}
