//! RR sets as a product.

use crate::{MODELS, assert_refused, networks, power_law};
use astragal_gpu_runtime::{Device, Seed};
use astragal_graph::GraphBuilder;
use astragal_graph::influence::{Effort, InfluenceProblem, Model, Network, Probability};
use astragal_testing::{on_every_device, same_on_every_device};
use ndarray::Array1;

fn ring(nodes: u32) -> Network {
    // Each node points at the next and at its double, which keeps searches shallow.
    let arcs = (0..nodes).flat_map(|node| [(node, (node + 1) % nodes), (node, 2 * node % nodes)]);
    let graph = GraphBuilder::new().edges(nodes as usize, arcs).unwrap();
    Network::new(&graph, Model::IndependentCascade, Probability::Constant(1.0)).unwrap()
}

/// On a path of sure arcs, the set of root r is 0 to r. Sizes 1 to 900 cross those at which a GPU changes its method.
#[test]
fn sets_of_every_size_are_whole() {
    let path = GraphBuilder::new().edges(900, (1..900).map(|node| (node - 1, node))).unwrap();
    on_every_device(|device| {
        for (model, rounds) in
            MODELS.into_iter().zip([u32::MAX, 800]).chain([(MODELS[0], 31), (MODELS[0], 32)])
        {
            let network =
                Network::new(&path, model, Probability::WeightedCascade).unwrap().with_round_limit(rounds);
            let sets = network.sample(device, Seed::new(1), 300).unwrap();
            for set in sets.iter() {
                assert!(set[1..].iter().copied().eq(set[0].saturating_sub(rounds)..set[0]), "{set:?}");
            }
            let result = InfluenceProblem::new(&network, 2)
                .unwrap()
                .solve(device, Seed::new(1), Effort::Sets(300))
                .unwrap();
            assert_eq!(result.members, sets.members().len() as u64);
            let cascades = network.simulate(device, Seed::new(1), &[0], 3).unwrap();
            assert_eq!(cascades.spread.value, f64::from(rounds.min(899) + 1));
        }
    });
}

/// Few and shallow sets of 1, 100 and 1,000 nodes, which is what compute-sanitizer has time for.
#[test]
fn all_methods_of_search_serve_one_graph() {
    let star = |hub: u32, leaves| (1..=leaves).flat_map(move |leaf| [(hub, hub + leaf), (hub + leaf, hub)]);
    let graph = GraphBuilder::new().edges(1500, star(0, 999).chain(star(1000, 99))).unwrap();
    let network = Network::new(&graph, Model::IndependentCascade, Probability::Constant(1.0)).unwrap();
    on_every_device(|device| {
        let sets = network.sample(device, Seed::new(1), 40).unwrap();
        let size = |root| {
            if root < 1000 {
                1000
            } else if root < 1100 {
                100
            } else {
                1
            }
        };
        assert!(sets.iter().all(|set| set.len() == size(set[0])) && sets.iter().any(|set| set.len() == 100));
        let curve = network.spread_by_k(device, Seed::new(1), &[0, 1000], 40).unwrap();
        astragal_testing::assert_agrees("both stars", curve[1], 1100.0, 0.0);
    });
}

#[test]
fn a_set_may_be_the_whole_graph() {
    let network = ring(300_001);
    on_every_device(|device| {
        let sets = network.sample(&device.clone().with_threads(1).unwrap(), Seed::new(1), 20).unwrap();
        for set in sets.iter() {
            assert!(set[1..].iter().copied().eq((0..300_001).filter(|&node| node != set[0])));
        }
        let cascades = network.simulate(device, Seed::new(1), &[5], 3).unwrap();
        assert_eq!((cascades.spread.value, cascades.spread.error), (300_001.0, 0.0));
    });
}

/// A thread's waves are wide while sets are small, and one then meets sets that are not.
#[test]
fn a_wave_that_outgrows_its_memory_starts_again() {
    let one_thread = Device::cpu().with_threads(1).unwrap();
    let job = ring(150_001).simulate_job(Seed::new(1), &[5], 480).unwrap();
    let (mut run, control) = (astragal_gpu_runtime::Run::new(&job), astragal_gpu_runtime::Control::new());
    run.advance(&one_thread, &control.batch_size(480)).unwrap();
    assert!(run.into_output().unwrap().reach.iter().all(|&chance| chance == 1.0));
}

#[test]
fn sets_are_the_same_on_every_device_and_more_begin_with_fewer() {
    let graph = power_law(20_000, 300_000);
    let dense = Network::new(&graph, Model::IndependentCascade, Probability::Constant(0.03)).unwrap();
    for (network, count) in
        networks(&graph).into_iter().map(|network| (network, 50_000)).chain([(dense, 5000)])
    {
        for network in [network.clone().with_round_limit(3), network] {
            let sets = same_on_every_device(|device| network.sample(device, Seed::new(4), count).unwrap());
            let fewer = network.sample(&Device::cpu().with_threads(3).unwrap(), Seed::new(4), 777).unwrap();
            assert!(fewer.iter().eq(sets.iter().take(777)) && sets.len() as u64 == count);
            assert!(
                sets.iter().all(|set| set[1..].is_sorted_by(|a, b| a < b) && !set[1..].contains(&set[0]))
            );
        }
    }
}

#[test]
fn saved_sets_load_as_arrays() {
    let sets = networks(&power_law(100, 400))[0].sample(&Device::cpu(), Seed::new(1), 50).unwrap();
    let folder = tempfile::tempdir().unwrap();
    let [offsets, members] = ["offsets.npy", "members.npy"].map(|name| folder.path().join(name));
    sets.write_npy(&offsets, &members).unwrap();
    let offsets: Array1<u64> = ndarray_npy::read_npy(offsets).unwrap();
    let members: Array1<u32> = ndarray_npy::read_npy(members).unwrap();
    assert_eq!((offsets.len(), offsets[0], offsets[50]), (51, 0, members.len() as u64));
    assert_eq!(sets.get(49).unwrap(), &members.to_vec()[offsets[49] as usize..]);
    assert_eq!(sets.get(50), None);
}

/// These sets would take 80 TB.
#[test]
fn sets_that_will_not_fit_are_refused() {
    let network = ring(20_001);
    on_every_device(|device| {
        let solved = InfluenceProblem::new(&network, 1).unwrap().solve(
            device,
            Seed::new(1),
            Effort::Sets(1_000_000_000),
        );
        assert_refused(solved, &format!("1000000000 reverse-reachable sets will not fit on {device}"));
        assert_refused(network.sample(device, Seed::new(1), 1_000_000_000), "will not fit on cpu");
    });
}
