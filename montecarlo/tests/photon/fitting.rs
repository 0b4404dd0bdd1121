//! Detectors on layers, and sweeps.

use super::{THREE_LAYERS, grid, in_air, layer, solve};
use astragal_gpu_runtime::{Control, Device, Job, Run, Seed};
use astragal_montecarlo::photon::{
    Axis, Beam, Detector, Gates, Layer, LayeredProblem, Medium, Source, VoxelProblem,
};
use astragal_testing::{assert_agrees, on_every_device, same_on_every_device};
use ndarray::Array3;

const UNDER_GLASS: [Layer; 4] =
    [layer(1.5, 0.0, 0.0, 0.0, 0.015), THREE_LAYERS[0], THREE_LAYERS[1], THREE_LAYERS[2]];

#[test]
fn detectors_get_what_the_bins_of_their_place_and_angles_get() {
    let (mut ring, mut narrow) = (Detector::new([0.0; 3], 0.3), Detector::new([0.0, 0.0, 1.0], 1e6));
    (ring.inner_radius, narrow.numerical_aperture) = (0.2, 0.5);
    let problem =
        in_air(&UNDER_GLASS, grid(3, 1, 0.1).with_angles(3)).with_detectors(&[ring, narrow]).unwrap();
    on_every_device(|device| {
        let light = problem.solve(device, Seed::new(1), 100_000).unwrap();
        let (found, pi) = (&light.detections, std::f64::consts::PI);
        let expected = [
            light.reflected().by_radius.value[2] * pi * 0.05,
            light.transmitted().by_angle.value[0] * pi * (2.0 - 3f64.sqrt()),
        ];
        for (signal, expected) in found.signals().into_iter().zip(expected) {
            assert!(expected > 0.01 && (signal.value / expected - 1.0).abs() < 1e-3, "{signal}, {expected}");
        }
        for (row, paths) in found.path_lengths.rows().into_iter().enumerate() {
            let optical: f64 =
                paths.iter().zip(UNDER_GLASS).map(|(path, layer)| path * layer.refractive_index).sum();
            assert!((found.times[row] * 0.0299792458 / optical - 1.0).abs() < 1e-4);
            assert!(found.scatterings[[row, 0]] == 0 && paths[0] > 0.0149);
            assert_eq!(found.directions[[row, 2]] > 0.0, found.detectors[row] == 1);
        }
    });
}

#[test]
fn a_reweighted_run_on_layers_matches_a_fresh_one() {
    let detectors = [Detector::new([0.2, 0.0, 0.0], 0.2), Detector::new([0.0, 0.0, 1.0], 0.3)];
    let with = |absorption: [f64; 4]| {
        let layers = Vec::from_iter(
            UNDER_GLASS.iter().zip(absorption).map(|(&layer, absorption)| Layer { absorption, ..layer }),
        );
        in_air(&layers, grid(1, 0, 0.1)).with_detectors(&detectors).unwrap()
    };
    let wanted = [0.0, 2.5, 0.0, 4.0];
    on_every_device(|device| {
        let photons = if device.is_gpu() { 3_000_000 } else { 300_000 };
        let fresh = with(wanted).solve(device, Seed::new(2), photons).unwrap().detections.signals();
        let light = with([0.0, 0.5, 0.3, 0.0]).solve(device, Seed::new(3), photons).unwrap();
        for (reweighted, fresh) in
            light.detections.reweighted_signals(&wanted).unwrap().into_iter().zip(fresh)
        {
            assert_agrees("a signal", reweighted, fresh.value, 2.0 * fresh.error);
        }
    });
}

#[test]
fn without_depth_bins_the_totals_stay_the_same() {
    let [with, without] =
        [40, 0].map(|cells| solve(&in_air(&UNDER_GLASS, grid(9, cells, 0.01)), &Device::cpu(), 20_000));
    assert!(
        with.absorbed_by_layer == without.absorbed_by_layer
            && with.reflected().by_radius == without.reflected().by_radius
    );
    assert!(without.fluence().value.is_empty() && without.absorbed_outside() == with.absorbed);
}

#[test]
fn each_set_of_layers_gives_its_lone_run() {
    let sets = Vec::from_iter((0..5).map(f64::from).map(|set| {
        [
            layer(1.5 - 0.1 * set, 0.0, set % 2.0, 0.0, 0.015),
            layer(1.3, set, 30.0 + 9.0 * set, 0.2 * set, 0.03 + 0.05 * set),
        ]
    }));
    for grid in [
        grid(7, 0, 0.02),
        grid(7, 9, 0.02).with_angles(2).with_time(Axis { bins: 4, step: 3.0 }).with_bin_errors(true),
    ] {
        let problem = |layers: &[Layer]| {
            LayeredProblem::new(1.0, layers, 1.2, grid)
                .unwrap()
                .with_detectors(&[Detector::new([0.0; 3], 0.1)])
                .unwrap()
        };
        let lone = Vec::from_iter(
            sets.iter().map(|set| problem(set).solve(&Device::cpu(), Seed::new(4), 3001).unwrap().digest()),
        );
        let job = problem(&sets[0]).sweep_job(&sets, Seed::new(4), 3001).unwrap();
        on_every_device(|device| {
            let mut run = Run::new(&job);
            run.advance(device, &Control::new().batch_size(1234)).unwrap();
            assert_eq!(Vec::from_iter(run.into_output().unwrap().iter().map(|light| light.digest())), lone);
        });
    }
    let refusal = |sets: &[Vec<Layer>]| {
        in_air(&THREE_LAYERS[..1], grid(1, 1, 1.0))
            .sweep_job(sets, Seed::new(1), 1)
            .err()
            .unwrap()
            .to_string()
    };
    assert!(
        refusal(&[]).contains("1 to 100000 sets")
            && refusal(&[THREE_LAYERS.to_vec()]).contains("set 1: it has 3")
    );
    assert!(
        refusal(&[vec![THREE_LAYERS[0]], vec![layer(1.0, 1.0, 1.0, 2.0, 1.0)]])
            .contains("set 2: layer 1: the anisotropy")
    );
}

#[test]
fn each_set_of_media_gives_its_lone_run() {
    let medium = |refractive_index, absorption, scattering| Medium {
        refractive_index,
        absorption,
        scattering,
        anisotropy: 0.5,
    };
    let sets = [
        [medium(1.0, 1.0, 20.0); 2],
        [medium(1.4, 0.0, 9.0), medium(1.2, 3.0, 0.0)],
        [medium(1.3, 0.5, 30.0); 2],
    ];
    let labels = Array3::from_shape_fn((6, 5, 4), |(x, _, z)| 1 + u8::from(x > 2 && z > 0));
    for fluence in [false, true] {
        let problem = |set: &[Medium; 2]| {
            let source =
                Source::new([0.3, 0.25, -0.1], [0.0, 0.0, 1.0], Beam::Cone { half_angle: 1.3 }).unwrap();
            let problem = VoxelProblem::new(
                &labels,
                0.1,
                &[Medium::clear(1.0), set[0], set[1]],
                source,
                Gates { start: 0.0, step: 20.0, count: 3 },
            );
            problem
                .unwrap()
                .with_fluence(fluence)
                .with_detectors(&[Detector::new([0.3, 0.25, 0.0], 0.2)])
                .unwrap()
        };
        let lone = sets.map(|set| problem(&set).solve(&Device::cpu(), Seed::new(4), 2001).unwrap().digest());
        let swept = same_on_every_device(|device| {
            let results =
                problem(&sets[0]).sweep_job(&sets, Seed::new(4), 2001).unwrap().solve(device).unwrap();
            Vec::from_iter(results.iter().map(|light| light.digest()))
        });
        assert_eq!(swept, lone);
    }
}
