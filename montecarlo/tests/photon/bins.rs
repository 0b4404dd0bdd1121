//! Binned results against closed forms.

use super::{THREE_LAYERS, grid, in_air, layer, solve};
use astragal_gpu_runtime::{Device, Estimate, Seed};
use astragal_montecarlo::Field;
use astragal_montecarlo::photon::Axis;
use astragal_testing::{assert_agrees, on_every_device};
use ndarray::{Dimension, NdIndex};
use std::f64::consts::PI;

fn bin<D: Dimension>(field: &Field<D>, index: impl NdIndex<D> + Copy) -> Estimate {
    Estimate { value: field.value[index], error: field.error.as_ref().unwrap()[index] }
}

#[test]
fn a_beam_that_does_not_scatter_follows_beer_and_lambert() {
    // Two faces cut cells, the middle layer is clear, and the grid ends inside the last layer.
    let layers =
        [layer(1.0, 2.0, 0.0, 0.0, 0.25), layer(1.0, 0.0, 0.0, 0.0, 0.2), layer(1.0, 3.0, 0.0, 0.0, 0.35)];
    let beam = |z: f64| libm::exp(-2.0 * z.min(0.25) - 3.0 * (z - 0.45).max(0.0));
    on_every_device(|device| {
        let light = solve(&in_air(&layers, grid(2, 6, 0.1).with_bin_errors(true)), device, 2_000_000);
        let (absorption, fluence, volume) = (light.absorption(), light.fluence(), PI * 0.01 * 0.1);
        for cell in 0..6 {
            let top = 0.1 * cell as f64;
            let mean_beam = (0..1000).map(|i| beam(top + (f64::from(i) + 0.5) * 1e-4)).sum::<f64>() / 1000.0;
            assert_agrees(
                "absorption",
                bin(&absorption, [0, cell]).scaled(volume),
                beam(top) - beam(top + 0.1),
                1e-7,
            );
            assert_agrees("fluence", bin(&fluence, [0, cell]).scaled(PI * 0.01), mean_beam, 1e-7);
            assert!(
                bin(&fluence, [0, cell]).error < 0.003 * fluence.value[[0, cell]]
                    && fluence.value[[1, cell]] == 0.0
            );
        }
        assert_agrees("below the grid", light.absorbed_outside(), beam(0.6) - beam(0.8), 1e-7);
    });
}

#[test]
fn a_layer_that_hardly_scatters_has_its_fluence_and_its_scattered_light() {
    let water = layer(1.0, 4e-4, 1e-2, 0.0, 0.1);
    on_every_device(|device| {
        let light = solve(&in_air(&[water], grid(1, 10, 0.01).with_bin_errors(true)), device, 1_000_000);
        let fluence = light.fluence();
        for cell in 0..10 {
            // What scattering adds to the beam or takes from it is of the order of the optical depth, 1e-3.
            assert_agrees("fluence", bin(&fluence, [0, cell]).scaled(PI * 1e-4), 1.0, 1e-3);
            assert!(bin(&fluence, [0, cell]).error < 0.01 * fluence.value[[0, cell]]);
        }
        assert_agrees("absorbed", light.absorbed, 4e-5, 4e-7);
        assert_agrees("scattered back", light.diffuse_reflectance, 5e-4, 2e-6);
    });
}

#[test]
fn fluence_in_a_window_counts_the_light_both_ways() {
    // Over a black medium of another index, the beam bounces between faces that reflect 0.25 and 1/9.
    let layers = [layer(3.0, 0.0, 0.0, 0.0, 1.0), layer(1.5, 1e6, 0.0, 0.0, 1.0)];
    on_every_device(|device| {
        let fluence =
            solve(&in_air(&layers, grid(1, 1, 1.0).with_bin_errors(true)), device, 500_000).fluence();
        assert_agrees(
            "fluence",
            bin(&fluence, [0, 0]).scaled(PI),
            0.75 / (1.0 - 0.25 / 9.0) * (1.0 + 1.0 / 9.0),
            1e-7,
        );
    });
}

/// Chandrasekhar's H function for isotropic scattering, by iterating its integral equation.
fn chandrasekhar(albedo: f64) -> impl Fn(f64) -> f64 {
    let nodes: Vec<_> = (0..1000).map(|i| (f64::from(i) + 0.5) / 1000.0).collect();
    let at = move |values: &[f64], nodes: &[f64], mu: f64| {
        let integral =
            nodes.iter().zip(values).map(|(node, value)| node * value / (mu + node)).sum::<f64>() / 1000.0;
        1.0 / ((1.0 - albedo).sqrt() + albedo / 2.0 * integral)
    };
    let values =
        (0..30).fold(vec![1.0; 1000], |values, _| nodes.iter().map(|&mu| at(&values, &nodes, mu)).collect());
    move |mu| at(&values, &nodes, mu)
}

#[test]
fn reflectance_by_angle_follows_chandrasekhars_law() {
    let h = chandrasekhar(0.8);
    on_every_device(|device| {
        let problem =
            in_air(&[layer(1.0, 2.0, 8.0, 0.0, 1e8)], grid(3, 1, 0.1).with_angles(6).with_bin_errors(true));
        let by_angle = solve(&problem, device, 1_000_000).reflected().by_angle;
        for angle in 0..6 {
            let [high, low] = [angle, angle + 1].map(|edge| libm::cos(edge as f64 * PI / 12.0));
            let cosines = (0..100).map(|i| low + (high - low) * (f64::from(i) + 0.5) / 100.0);
            let truth =
                cosines.map(|mu| 0.8 / (4.0 * PI) * mu * h(mu) * h(1.0) / (mu + 1.0)).sum::<f64>() / 100.0;
            assert_agrees("per solid angle", bin(&by_angle, angle), truth, 1e-6);
        }
    });
}

#[test]
fn behind_a_thin_scatterer_the_radius_tells_the_angle() {
    // Across 1 cm of air, light within 45 degrees lands within 1 cm.
    let layers = [layer(1.0, 0.0, 1e9, 0.5, 1e-9), layer(1.0, 0.0, 0.0, 0.0, 1.0)];
    on_every_device(|device| {
        let light = solve(&in_air(&layers, grid(4, 1, 0.25).with_angles(2)), device, 200_000);
        let out = light.transmitted();
        let near =
            (0..4).map(|ring| out.by_radius.value[ring] * PI * (2 * ring + 1) as f64 / 16.0).sum::<f64>();
        let steep = out.by_angle.value[0] * 2.0 * PI * (1.0 - 0.5f64.sqrt());
        assert!((near - steep).abs() < 1e-5 && near > 0.5, "{near}, {steep}");
        assert!(
            (near + out.beyond_radius.value - light.transmittance.value).abs() < 1e-7
                && out.beyond_radius.value > 0.1
        );
        // A cone of 45 degrees has a projected solid angle of pi / 2.
        assert!(
            (out.by_radius_and_angle.value[[1, 0]] * PI / 2.0 / out.by_radius.value[1] - 1.0).abs() < 1e-12
        );
    });
}

#[test]
fn times_of_flight_reweight_to_an_absorbing_slab() {
    // Without its absorption of 0.2 per cm, this is the adding-doubling slab with R 0.11621 and T 0.52703.
    let problem = in_air(
        &[layer(1.4, 0.0, 1.8, 0.75, 1.0)],
        grid(1, 1, 1.0).with_time(Axis { bins: 40_000, step: 0.05 }),
    );
    let speed = 0.029_979_245_8 / 1.4;
    on_every_device(|device| {
        let light = solve(&problem, device, 1_000_000);
        let noise = 0.5 / (light.photons as f64).sqrt();
        for (out, truth) in
            [(light.reflected(), 0.11621 - light.specular.value), (light.transmitted(), 0.52703)]
        {
            let surviving = |(bin, rate): (usize, &f64)| {
                rate * 0.05 * libm::exp(-0.2 * speed * (bin as f64 + 0.5) * 0.05)
            };
            let value = out.by_time.value.iter().enumerate().map(surviving).sum();
            assert_agrees("reweighted", Estimate { value, error: noise }, truth, 1e-4);
            assert!(out.beyond_time.value > 0.0 && out.beyond_time.value < 1e-3);
        }
        let first_arrival = light.transmitted().by_time.value.iter().position(|&rate| rate > 0.0);
        assert_eq!(first_arrival, Some((1.0 / speed / 0.05) as usize));
    });
}

#[test]
fn errors_of_bins_match_the_scatter_between_seeds() {
    let problem = in_air(&THREE_LAYERS, grid(12, 12, 0.02).with_bin_errors(true));
    let fields = [1, 2, 3, 4, 5, 6]
        .map(|seed| problem.solve(&Device::cpu(), Seed::new(seed), 20_000).unwrap().fluence());
    let squares = fields.chunks(2).map(|pair| {
        let variance = pair
            .iter()
            .map(|field| field.error.as_ref().unwrap().mapv(|error| error * error))
            .reduce(|a, b| a + b)
            .unwrap();
        ((&pair[0].value - &pair[1].value).mapv(|difference| difference * difference) / variance)
            .mean()
            .unwrap()
    });
    let mean_square = squares.sum::<f64>() / 3.0;
    assert!((0.7..1.4).contains(&mean_square), "{mean_square}");
    let plain = problem
        .clone()
        .with_grid(grid(12, 12, 0.02))
        .unwrap()
        .solve(&Device::cpu(), Seed::new(1), 20_000)
        .unwrap();
    assert!(plain.fluence().value == fields[0].value && plain.fluence().error.is_none());
}
