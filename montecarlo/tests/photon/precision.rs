//! Problems that `f32` cannot resolve, and results that few photons or none have added to.

use super::{THREE_LAYERS, grid, in_air, layer};
use astragal_gpu_runtime::{Device, Estimate, Job, Precision, Seed};
use astragal_montecarlo::photon::{
    Axis, Beam, Camera, Detector, Facing, Gates, ImagingProblem, Medium, Observation, SensorProblem, Source,
    VoxelProblem,
};
use astragal_testing::{assert_agrees, on_every_device};
use ndarray::{Array3, array};

const AIR: Medium = Medium::clear(1.0);
const ALONG_Z: [f64; 3] = [0.0, 0.0, 1.0];
const LIGHT_SPEED: f64 = 0.0299792458;
const SEED: Seed = Seed::new(1);

#[test]
fn narrow_gates_far_from_the_source_get_equal_light() {
    // Photons start evenly along 1 cm of the axis, 10 km from the camera.
    let source = Source::new([0.0; 3], ALONG_Z, Beam::Planar { edges: [ALONG_Z, [0.1, 0.0, 0.0]] }).unwrap();
    let mut camera = Camera::new([0.0, 0.0, 1e6 + 1.0], Facing::MinusZ, 1.0);
    camera.gates = Some(Gates { start: 1e6 / LIGHT_SPEED, step: 0.05 / LIGHT_SPEED, count: 20 });
    let problem = ImagingProblem::new(AIR, source, camera).unwrap();
    on_every_device(|device| {
        for &value in &problem.solve(device, SEED, 200_000).unwrap().frames.value {
            assert_agrees("a gate", Estimate { value, error: (0.05f64 * 0.95 / 2e5).sqrt() }, 0.05, 0.0);
        }
    });
}

#[test]
fn a_beam_from_afar_is_followed_through_voxels_to_the_end_of_its_gate() {
    let (distance, depth) = (1e6 + 0.03, 0.77);
    let source = Source::new([1.05, 1.05, -distance], ALONG_Z, Beam::Pencil).unwrap();
    let gates = Gates { start: distance / LIGHT_SPEED, step: depth / LIGHT_SPEED, count: 1 };
    let media = [AIR, Medium { absorption: 1.0, ..AIR }];
    let problem = VoxelProblem::new(&Array3::ones((20, 20, 20)), 0.1, &media, source, gates).unwrap();
    on_every_device(|device| {
        assert_agrees(
            "what is left",
            problem.solve(device, SEED, 100).unwrap().remaining,
            libm::exp(-depth),
            1e-6,
        )
    });
}

#[test]
fn a_small_sensor_in_a_large_array_gets_its_solid_angle() {
    let (sensors, flash) = (array![[0.0; 3], [1e7, 0.0, 0.0]], array![[1e7 + 0.5, 0.0, 0.0]]);
    let problem = SensorProblem::new(AIR, &sensors, &[0.3], &flash, Axis { bins: 1, step: 1e3 }).unwrap();
    on_every_device(|device| {
        assert_agrees(
            "the near one",
            problem.solve(device, SEED, 200_000).unwrap().probability(0, 1),
            0.1,
            0.0,
        )
    });
}

#[test]
fn layers_take_f64_only_where_they_need_it() {
    let timed = grid(10, 10, 0.1).with_time(Axis { bins: 100, step: 10.0 });
    let beyond_a_gap = [THREE_LAYERS[0], layer(1.0, 0.0, 0.0, 0.0, 1e5), THREE_LAYERS[0]];
    assert_eq!(in_air(&THREE_LAYERS, timed).precision(), Precision::F32);
    assert_eq!(in_air(&beyond_a_gap, timed).precision(), Precision::F64);

    // A sweep has one precision for all its sets.
    let sweep = in_air(&THREE_LAYERS, timed).sweep_job(&[THREE_LAYERS, beyond_a_gap], SEED, 200).unwrap();
    let lone = in_air(&THREE_LAYERS, timed).with_precision(Precision::F64).solve(&Device::cpu(), SEED, 200);
    assert_eq!(sweep.solve(&Device::cpu()).unwrap()[0].digest(), lone.unwrap().digest());
}

#[test]
fn what_no_photon_has_reached_has_the_error_of_one_photon() {
    let (cpu, unseen) = (Device::cpu(), Estimate { value: 0.0, error: 1e-3 });
    let slab = |thickness| in_air(&[layer(1.0, 1.0, 0.0, 0.0, thickness)], grid(1, 1, 1.0));
    let thick = slab(15.0).with_detectors(&[Detector::new([0.0; 3], 1.0)]).unwrap();
    let light = thick.solve(&cpu, SEED, 1000).unwrap();
    assert_agrees("the transmittance", light.transmittance, libm::exp(-15.0), 0.0);
    assert_eq!(light.detections.signals(), [unseen]);
    assert_eq!(slab(f64::INFINITY).solve(&cpu, SEED, 1000).unwrap().transmittance, Estimate::exact(0.0));

    let flash = Source::new([0.0; 3], ALONG_Z, Beam::Isotropic).unwrap();
    let pinhole =
        ImagingProblem::new(AIR, flash, Camera::new([0.0, 0.0, 1.0], Facing::MinusZ, 1e-3)).unwrap();
    assert_eq!(pinhole.solve(&cpu, SEED, 1000).unwrap().signal, unseen);
    let time = Axis { bins: 1, step: 1e3 };
    let speck = SensorProblem::new(AIR, &array![ALONG_Z], &[1e-3], &array![[0.0; 3]], time).unwrap();
    assert_eq!(speck.solve(&cpu, SEED, 1000).unwrap().detected(0), unseen);
}

#[test]
fn totals_that_few_photons_carry_cover_the_truth() {
    // Scattering straight ahead leaves Beer and Lambert's law, and spreads the weights over many decades.
    for (absorption, scattering) in [(12.0, 1.0), (9.0, 3.0), (12.0, 12.0), (7.0, 0.0), (5.0, 5.0)] {
        let slab = in_air(&[layer(1.0, absorption, scattering, 1.0, 1.0)], grid(1, 1, 1.0));
        let slab = slab.with_detectors(&[Detector::new([0.0, 0.0, 1.0], 1.0)]).unwrap();
        for seed in 0..40 {
            let light = slab.solve(&Device::cpu(), Seed::new(seed), 2000).unwrap();
            for total in [light.transmittance, light.detections.signals()[0]] {
                assert_agrees("the transmittance", total, libm::exp(-absorption), 0.0);
            }
            assert_agrees("absorbed", light.absorbed, -libm::expm1(-absorption), 0.0);
        }
    }
}

#[test]
fn a_nearly_clear_layer_is_not_taken_for_a_clear_one() {
    let light = |layer| in_air(&[layer], grid(1, 1, 1.0)).solve(&Device::cpu(), SEED, 10_000).unwrap();
    let faint = light(layer(1.0, 1e-9, 0.0, 0.0, 1.0));
    assert_agrees("the transmittance", faint.transmittance, 1.0 - 1e-9, 0.0);
    assert_agrees("absorbed", faint.absorbed, 1e-9, 0.0);
    assert!(faint.absorbed.error < 2e-11 && faint.diffuse_reflectance == Estimate::exact(0.0));
    let hazy = light(layer(1.0, 0.0, 2e-6, 0.0, 1.0));
    assert_agrees("the transmittance", hazy.transmittance, 1.0 - 1e-6, 0.0);
    assert_eq!(hazy.absorbed, Estimate::exact(0.0));
    let glass = light(layer(1.5, 0.0, 0.0, 0.0, 1.0));
    assert_eq!([glass.specular.error, glass.transmittance.error], [0.0; 2]);
}

#[test]
fn voxel_totals_cover_the_truth_and_faint_ones_stay_sharp() {
    let light = |absorption, scattering, voxels: usize| {
        let media = [AIR, Medium { absorption, scattering, ..AIR }];
        let source = Source::new([0.5, 0.5, 0.0], ALONG_Z, Beam::Pencil).unwrap();
        let gates = Gates { start: 0.0, step: 1e3, count: 1 };
        let problem = VoxelProblem::new(
            &Array3::ones((voxels, voxels, voxels)),
            1.0 / voxels as f64,
            &media,
            source,
            gates,
        );
        problem.unwrap().solve(&Device::cpu(), SEED, 10_000).unwrap()
    };
    assert_agrees("escaped", light(1e-9, 0.0, 2).escaped, 1.0 - 1e-9, 0.0);
    assert_agrees("escaped", light(20.0, 0.0, 2).escaped, libm::exp(-20.0), 0.0);
    let dark = light(20.0, 0.0, 20).escaped;
    assert_agrees("escaped", dark, libm::exp(-20.0), 0.0);
    assert!(dark.error < 1e-3 * dark.value);
    // Light that scatters once and turns back gives (1 - ln 2) / 2 times the albedo, far more than comes through.
    let returned = (1.0 - std::f64::consts::LN_2) / 2.0 * 1e-5 / 20.0;
    assert_agrees("escaped", light(20.0, 1e-5, 20).escaped, libm::exp(-20.0) + returned, 0.0);
}

#[test]
fn the_error_of_a_likelihood_covers_the_noise_of_the_simulation() {
    // In clear water, each of six sensors gets the tenth of the light that its solid angle holds.
    let sensors = ndarray::Array2::from_shape_fn((6, 3), |(sensor, axis)| {
        if sensor / 2 == axis { [5.0, -5.0][sensor % 2] } else { 0.0 }
    });
    let problem =
        SensorProblem::new(AIR, &sensors, &[3.0], &array![[0.0; 3]], Axis { bins: 1, step: 1e3 }).unwrap();
    let mut observation = Observation::new(vec![88.0, 104.0, 97.0, 115.0, 100.0, 93.0]);
    observation.brightness = Some(1000.0);
    let term = |hits: &f64| hits * libm::log(100.0) - 100.0 - libm::lgamma(hits + 1.0);
    let exact: f64 = observation.hits.iter().map(term).sum();
    for photons in [200, 20_000] {
        let misses = (0..40).map(|seed| {
            let light = problem.solve(&Device::cpu(), Seed::new(seed), photons).unwrap();
            let fit = light.likelihood(&observation).unwrap()[0].unwrap();
            libm::pow((fit.log_likelihood - exact) / fit.error, 2.0)
        });
        let scatter = (misses.sum::<f64>() / 40.0).sqrt();
        assert!((0.5..1.45).contains(&scatter), "{photons} photons miss by {scatter} errors");
    }
}
