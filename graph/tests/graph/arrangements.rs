//! Arrangements, against known optima and the best known costs.

use super::{arcs_of, assert_refused};
use astragal_gpu_runtime::{Control, Device, Run, Seed};
use astragal_graph::arrangement::{ArrangementProblem, Partners};
use astragal_graph::{Graph, GraphBuilder};
use astragal_rng::{HostStream, Random};
use astragal_testing::{data, on_every_device, same_on_every_device};
use ndarray::{Array2, array};

fn permutation(nodes: usize, seed: u64) -> Vec<u32> {
    let (rng, mut order) =
        (HostStream::for_item(Seed::new(seed), "shuffle", 0), Vec::from_iter(0..nodes as u32));
    order.sort_by_cached_key(|_| rng.next_u64().get());
    order
}

fn shuffled(graph: &Graph) -> ArrangementProblem {
    let names = permutation(graph.nodes(), 1);
    let arcs = arcs_of(graph).map(|(from, to)| (names[from as usize], names[to as usize]));
    ArrangementProblem::new(&GraphBuilder::new().edges(graph.nodes(), arcs).unwrap()).unwrap()
}

fn random_matrix(nodes: usize, seed: u64) -> Array2<f64> {
    let rng = HostStream::for_item(Seed::new(seed), "matrix", 0);
    Array2::from_shape_simple_fn((nodes, nodes), || rng.uniform::<f64>().get() - 0.3)
}

#[test]
fn small_matrices_get_the_optimum_of_dynamic_programming() {
    for (nodes, seed) in [(1, 0), (2, 0), (3, 0), (9, 1), (14, 2), (15, 3)] {
        // The cost is the sum, over each set of first nodes, of the weight that leaves it.
        let (matrix, mut least) = (random_matrix(nodes, seed), vec![0.0]);
        for set in 1usize..1 << nodes {
            let cut = matrix
                .indexed_iter()
                .filter(|((a, b), _)| (set >> a ^ set >> b) & 1 == 1)
                .map(|(_, entry)| entry / 2.0)
                .sum::<f64>();
            least.push(
                cut + (0..nodes)
                    .filter(|node| set >> node & 1 == 1)
                    .map(|node| least[set ^ 1 << node])
                    .fold(f64::MAX, f64::min),
            );
        }
        let problem = ArrangementProblem::from_matrix(&matrix).unwrap();
        let best = same_on_every_device(|device| problem.solve(device, Seed::new(0), 0.1).unwrap());
        assert!(
            (best.cost - least[least.len() - 1]).abs() < 1e-9
                && best.cost == problem.cost(&best.order).unwrap(),
            "{nodes}"
        );
    }
}

#[test]
fn petits_graphs_come_near_their_best_known_costs() {
    for (name, in_file_order, best_known) in [
        ("gd95c", 990, 506),
        ("gd96b", 10887, 1416),
        ("gd96c", 2665, 519),
        ("gd96d", 11537, 2391),
        ("c1y", 369905, 62230),
        ("randomA1", 1688528, 866968),
        ("airfoil1", 407921, 272931),
        ("bintree10", 262143, 3696),
        ("hc10", 523776, 523776),
        ("mesh33x33", 35904, 31680),
    ] {
        let Some(path) = data(&format!("graph/minla/{name}.gra")) else { return };
        let graph = GraphBuilder::new().read(path).unwrap();
        assert_eq!(
            ArrangementProblem::new(&graph).unwrap().cost(&Vec::from_iter(0..graph.nodes() as u32)).unwrap(),
            f64::from(in_file_order)
        );
        let best = same_on_every_device(|device| shuffled(&graph).solve(device, Seed::new(0), 0.08).unwrap());
        assert!(best.cost < 1.05 * f64::from(best_known), "{name}: {}", best.cost);
    }
}

#[test]
fn a_shuffled_band_comes_back_from_noise() {
    let (places, noise) = (permutation(600, 2), random_matrix(600, 3));
    let matrix = Array2::from_shape_fn((600, 600), |(a, b)| {
        (1.0 - f64::from(places[a].abs_diff(places[b])) / 20.0).max(0.0) + 0.01 * noise[[a, b]]
    });
    let best = same_on_every_device(|device| {
        ArrangementProblem::from_matrix(&matrix).unwrap().solve(device, Seed::new(0), 0.1).unwrap()
    });
    assert!(
        best.order.windows(2).all(|pair| places[pair[0] as usize].abs_diff(places[pair[1] as usize]) == 1)
    );
}

/// When this changes, the solver's revision has to rise, and the changelog has to say so.
#[test]
fn a_pinned_result_however_the_run_is_divided() {
    // Harper's optimum for the cube of 9 dimensions is 256 x 511.
    let cube = GraphBuilder::new()
        .edges(512, (0..512).flat_map(|node| (0..9).map(move |axis| (node, node ^ 1 << axis))))
        .unwrap();
    let job = shuffled(&cube).job(Seed::new(0), 0.05).unwrap();
    for batch in [100, 3] {
        on_every_device(|device| {
            let mut run = Run::new(&job);
            run.advance(device, &Control::new().batch_size(batch)).unwrap();
            let best = run.into_output().unwrap();
            assert_eq!(format!("{} {}", best.cost, best.digest()), "130816 b119395443740e78de6fb0ffe62c8bf9");
        });
    }
}

#[test]
fn rounds_of_swaps_never_raise_the_cost_and_end_where_no_swap_helps() {
    let problem = ArrangementProblem::from_matrix(&random_matrix(40, 4)).unwrap();
    let mut order = permutation(40, 5);
    for round in 0.. {
        let partners =
            if round < 5 { Partners::Random { count: 3, seed: Seed::new(round) } } else { Partners::All };
        let next = same_on_every_device(|device| problem.swap(device, &order, partners).unwrap());
        assert!(
            next.initial_cost == problem.cost(&order).unwrap()
                && next.cost == problem.cost(&next.order).unwrap()
        );
        if std::mem::replace(&mut order, next.order) == order {
            assert!(round > 5);
            break;
        }
        assert!(next.cost < next.initial_cost);
    }
    for (a, b) in (0..40).flat_map(|a| (0..a).map(move |b| (a, b))) {
        let mut other = order.clone();
        other.swap(a, b);
        assert!(problem.cost(&other).unwrap() > problem.cost(&order).unwrap() - 1e-6);
    }
    assert_refused(problem.swap(&Device::cpu(), &[0; 40], Partners::All), "each of the 40 nodes once");
}

#[test]
fn a_pair_counts_once_however_it_is_listed() {
    let cost =
        |problem: astragal_graph::Result<ArrangementProblem>| problem.unwrap().cost(&[0, 1, 2]).unwrap();
    let graph = GraphBuilder::new().weighted_edges(3, [(2, 0, 4.0), (1, 2, 1.0), (2, 1, 3.0)]).unwrap();
    assert_eq!(cost(ArrangementProblem::new(&graph)), 10.0);
    assert_eq!(
        cost(ArrangementProblem::from_matrix(&array![[9.0, 0.0, 4.0], [0.0, 9.0, 1.0], [4.0, 3.0, 9.0]])),
        10.0
    );
    assert_eq!(
        cost(ArrangementProblem::from_matrix(&array![[0.0, 0.0, 4.0], [0.0, 0.0, 2.0], [0.0, 0.0, 0.0]])),
        10.0
    );
    assert_refused(
        ArrangementProblem::from_matrix(&array![[0.0, f64::NAN], [1.0, 0.0]]),
        "nodes 0 and 1 is NaN",
    );
    let empty = ArrangementProblem::new(&GraphBuilder::new().edges(700, []).unwrap()).unwrap();
    assert_eq!(same_on_every_device(|device| empty.solve(device, Seed::new(0), 0.001).unwrap().cost), 0.0);
}
