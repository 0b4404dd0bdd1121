//! Influence maximisation, in RR sets or cascades per second. The graphs of the comparison with gIM and SUBSIM are
//! read from `ASTRAGAL_DATA`.
#![allow(missing_docs, reason = "criterion's macro makes an undocumented function")]

mod common;

use astragal_gpu_runtime::Seed;
use astragal_graph::GraphBuilder;
use astragal_graph::influence::{Effort, InfluenceProblem, Model, Network, Probability};
use criterion::{Criterion, Throughput, criterion_group, criterion_main};

/// Each with the sets that gIM takes for k = 50 and an epsilon of 0.02.
const FILES: [(&str, &str, u64); 4] = [
    ("Wiki-Vote", "Wiki-Vote.txt", 14_800_000),
    ("NetHEPT", "NetHEPT.txt", 18_000_000),
    ("ENGB", "ENGB_edges.csv", 3_500_000),
    ("Slashdot", "soc-Slashdot0902.txt.gz", 8_400_000),
];

fn cases() -> Vec<(String, Network, u64)> {
    let cascade = |graph, probability| Network::new(graph, Model::IndependentCascade, probability).unwrap();
    let generated =
        GraphBuilder::new().edges(100_000, astragal_testing::power_law_arcs(100_000, 2_000_000)).unwrap();
    let mut cases = vec![("power law".into(), cascade(&generated, Probability::WeightedCascade), 1_000_000)];
    for (name, file, sets) in FILES {
        let Some(path) = astragal_testing::data(&format!("graph/{file}")) else { continue };
        let graph = GraphBuilder::new().undirected(name == "ENGB").read(path).unwrap();
        let network = |model, probability| Network::new(&graph, model, probability).unwrap();
        cases.push((name.into(), network(Model::IndependentCascade, Probability::WeightedCascade), sets));
        match name {
            "Wiki-Vote" => cases.push((
                "Wiki-Vote p=0.1".into(),
                network(Model::IndependentCascade, Probability::Constant(0.1)),
                500_000,
            )),
            "Slashdot" => cases.push((
                "Slashdot LT".into(),
                network(Model::LinearThreshold, Probability::WeightedCascade),
                sets,
            )),
            _ => {}
        }
    }
    cases
}

fn influence(criterion: &mut Criterion) {
    let (cases, seed) = (cases(), Seed::new(1));
    for device in common::devices() {
        let mut group = common::group(criterion, "influence", &device);
        for (name, network, sets) in &cases {
            let (sets, simulations) = if device.is_gpu() { (*sets, 10_000) } else { (sets / 20, 50) };
            let problem = InfluenceProblem::new(network, 50).unwrap();
            let seeds = problem.top_degree_seeds().unwrap();
            group.throughput(Throughput::Elements(sets));
            group.bench_function(format!("{name}/solve"), |bencher| {
                bencher.iter(|| problem.solve(&device, seed, Effort::Sets(sets)).unwrap())
            });
            group.bench_function(format!("{name}/sample"), |bencher| {
                bencher.iter(|| network.sample(&device, seed, sets).unwrap())
            });
            group.bench_function(format!("{name}/count"), |bencher| {
                bencher.iter(|| network.spread_by_k(&device, seed, &seeds, sets).unwrap())
            });
            group.throughput(Throughput::Elements(simulations));
            group.bench_function(format!("{name}/simulate"), |bencher| {
                bencher.iter(|| network.simulate(&device, seed, &seeds, simulations).unwrap())
            });
        }
    }
}

criterion_group!(benches, influence);
criterion_main!(benches);
