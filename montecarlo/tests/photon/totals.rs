//! Totals against published tables, deterministic solvers and closed forms.

use super::{THREE_LAYERS, grid, in_air, layer, solve};
use astragal_gpu_runtime::{Device, Estimate, Precision, Seed};
use astragal_montecarlo::photon::{Layer, LayeredProblem, LayeredResult, MciFile};
use astragal_testing::{assert_agrees, data, on_every_device, seeded};
use proptest::prelude::*;

/// What the deterministic reference values themselves may be off by.
const REFERENCE_ERROR: f64 = 4e-5;

fn imbalance(light: &LayeredResult) -> f64 {
    light.specular.value + light.diffuse_reflectance.value + light.absorbed.value + light.transmittance.value
        - 1.0
}

/// Checks the total reflectance, specular included, the transmittance and the balance of energy.
fn check(
    name: &str,
    problem: &LayeredProblem,
    device: &Device,
    on_cpu: u64,
    [reflectance, transmittance]: [f64; 2],
) -> LayeredResult {
    let light = solve(problem, device, on_cpu);
    let reflected = Estimate {
        value: light.specular.value + light.diffuse_reflectance.value,
        ..light.diffuse_reflectance
    };
    let LayeredResult { photons, absorbed, transmittance: through, .. } = light;
    let balance = imbalance(&light);
    println!(
        "{name}, {photons:e} on {device}: R {reflected} ({reflectance}), T {through} ({transmittance}), A {absorbed}, balance {balance:.0e}"
    );
    assert_agrees(name, reflected, reflectance, REFERENCE_ERROR);
    assert_agrees(name, through, transmittance, REFERENCE_ERROR);
    assert!(balance.abs() < 1e-5, "{name}: {balance}");
    light
}

fn check_layers(name: &str, layers: &[Layer], on_cpu: u64, truth: [f64; 2]) {
    on_every_device(|device| _ = check(name, &in_air(layers, grid(20, 20, 0.01)), device, on_cpu, truth));
}

#[test]
fn van_de_hulsts_slab_in_both_precisions() {
    for precision in [Precision::F32, Precision::F64] {
        let problem =
            in_air(&[layer(1.0, 10.0, 90.0, 0.75, 0.02)], grid(20, 20, 0.001)).with_precision(precision);
        on_every_device(|device| {
            _ = check(
                &format!("van de Hulst, {precision:?}"),
                &problem,
                device,
                2_000_000,
                [0.09739, 0.66096],
            )
        });
    }
}

#[test]
fn giovanellis_half_space_also_at_a_tiny_anisotropy() {
    check_layers("Giovanelli", &[layer(1.5, 10.0, 90.0, 0.0, f64::INFINITY)], 400_000, [0.259919, 0.0]);
    check_layers("Giovanelli, g = 1e-7", &[layer(1.5, 10.0, 90.0, 1e-7, 1e8)], 400_000, [0.259919, 0.0]);
}

/// Values from iadpython 0.5.3 (S. Prahl).
#[test]
fn adding_doubling_slabs() {
    let slab = |albedo: f64, depth: f64, g, n| layer(n, (1.0 - albedo) * depth, albedo * depth, g, 1.0);
    let slide = layer(1.5, 0.0, 0.0, 0.0, 0.1);
    check_layers("albedo 0.9", &[slab(0.9, 2.0, 0.75, 1.4)], 1_000_000, [0.11621, 0.52703]);
    check_layers("albedo 0.99", &[slab(0.99, 10.0, 0.9, 1.37)], 400_000, [0.25734, 0.47350]);
    check_layers("albedo 0.5", &[slab(0.5, 1.0, 0.0, 1.5)], 1_000_000, [0.08521, 0.37479]);
    check_layers("between slides", &[slide, slab(0.95, 4.0, 0.5, 1.33), slide], 400_000, [0.29242, 0.27809]);
}

/// This and the next two have values from a discrete-ordinates solver.
#[test]
fn three_layers() {
    on_every_device(|device| {
        let light = check(
            "three layers",
            &in_air(&THREE_LAYERS, grid(50, 40, 0.01)),
            device,
            400_000,
            [0.024373 + 0.237856, 0.096048],
        );
        assert_agrees("absorbed", light.absorbed, 0.641723, REFERENCE_ERROR);
        for (&absorbed, truth) in light.absorbed_by_layer.iter().zip([0.261938, 0.148754, 0.231031]) {
            println!("in a layer: {absorbed} ({truth})");
            assert_agrees("a layer", absorbed, truth, REFERENCE_ERROR);
        }
    });
}

#[test]
fn seven_layers_of_skin() {
    let Some(path) = data("montecarlo/mcml/7layerskin_600nm.mci") else { return };
    let problem = &MciFile::read(path).unwrap().runs[0].problem;
    on_every_device(|device| {
        let light = check("seven layers", problem, device, 50_000, [0.0438845 + 0.562585, 0.003263]);
        assert_agrees("absorbed", light.absorbed, 0.390267, REFERENCE_ERROR);
    });
}

#[test]
fn a_nearly_clear_slab_absorbs_what_it_should() {
    let problem = in_air(&[layer(1.37, 1e-5, 100.0, 0.9, 1.0)], grid(20, 20, 0.05));
    on_every_device(|device| {
        let light = check("nearly clear", &problem, device, 200_000, [0.796528, 0.203431]);
        let in_bins = light.absorption_by_depth().value.sum() * 0.05;
        for absorbed in [light.absorbed.value, light.absorbed_by_layer[0].value, in_bins] {
            assert!((absorbed / 4.09e-5 - 1.0).abs() < 0.01, "{absorbed}");
        }
        // The weights that leave have registered the loss, though each was a tenth of a millionth.
        assert!(imbalance(&light).abs() < 1e-7);
    });
}

#[test]
fn extreme_anisotropies_have_closed_forms() {
    // Forward scattering changes nothing. Backward scattering is the rod model, which transmits 1 / (1 + depth).
    check_layers("g = 1", &[layer(1.0, 1.0, 7.0, 1.0, 1.0)], 200_000, [0.0, libm::exp(-1.0)]);
    check_layers("g = -1", &[layer(1.0, 0.0, 3.0, -1.0, 1.0)], 200_000, [0.75, 0.25]);
}

#[test]
fn clear_layers_on_top_reflect_exactly() {
    let glass = layer(1.5, 0.0, 0.0, 0.0, 0.1);
    let (r1, r2) = (0.04, (0.17f64 / 2.83) * (0.17 / 2.83));
    on_every_device(|device| {
        let under_glass =
            solve(&in_air(&[glass, layer(1.33, 1.0, 10.0, 0.0, 1.0)], grid(1, 1, 1.0)), device, 100);
        assert!(
            (under_glass.specular.value - (r1 + (1.0 - r1) * (1.0 - r1) * r2 / (1.0 - r1 * r2))).abs()
                < 1e-15
        );
        // Stokes: a pile of m plates transmits (1 - r) / (1 + (2 m - 1) r).
        let pile =
            solve(&in_air(&[glass, layer(1.0, 0.0, 0.0, 0.0, 1.0), glass], grid(1, 1, 1.0)), device, 1000);
        assert!(
            (pile.transmittance.value - 0.96 / 1.12).abs() < 1e-15
                && pile.diffuse_reflectance == Estimate::exact(0.0)
        );
    });
}

#[test]
fn a_layer_cut_into_a_thousand_is_the_same_layer() {
    check_layers("1,000 layers", &[layer(1.4, 0.2, 1.8, 0.75, 0.001); 1000], 10_000, [0.11621, 0.52703]);
}

#[test]
fn any_stack_balances_and_no_total_depends_on_the_grid() {
    let coefficient = || prop_oneof![Just(0.0), Just(1e-12), 0.0..30.0];
    let anisotropy = prop_oneof![Just(-1.0), Just(1.0), -1.0..1.0];
    let any_layer =
        (1.0..2.5, coefficient(), coefficient(), anisotropy, prop_oneof![Just(1e-12), 0.001..0.3]);
    let layers =
        prop::collection::vec(any_layer.prop_map(|(n, mua, mus, g, d)| layer(n, mua, mus, g, d)), 1..6);
    let devices = astragal_testing::devices();
    proptest!(seeded(60), |(layers in layers, above in 1.0..2.0, below in 1.0..2.0, step in 0.001..0.2)| {
        let problem = |grid| LayeredProblem::new(above, &layers, below, grid).unwrap();
        let coarse = problem(grid(1, 1, 1e12)).solve(&Device::cpu(), Seed::new(2), 4000).unwrap();
        for device in &devices {
            let light = problem(grid(9, 7, step).with_bin_errors(true)).solve(device, Seed::new(2), 4000).unwrap();
            prop_assert!(imbalance(&light).abs() < 3e-5);
            prop_assert_eq!((light.absorbed, light.transmittance), (coarse.absorbed, coarse.transmittance));
            let by_layer: f64 = light.absorbed_by_layer.iter().map(|layer| layer.value).sum();
            let in_grid = light.absorption().value.indexed_iter().map(|((ring, _), value)| value * (2 * ring + 1) as f64).sum::<f64>();
            let in_bins = in_grid * std::f64::consts::PI * step * step * step + light.absorbed_outside().value;
            prop_assert!((by_layer - light.absorbed.value).abs() < 1e-7 && (in_bins - light.absorbed.value).abs() < 1e-6);
        }
    });
}

#[test]
fn unphysical_and_oversized_problems_are_refused() {
    let good = layer(1.4, 1.0, 100.0, 0.9, 1.0);
    let refusal =
        |layers: &[Layer], grid| LayeredProblem::new(1.0, layers, 1.0, grid).unwrap_err().to_string();
    for (bad, message) in [
        (Layer { anisotropy: 1.1, ..good }, "layer 2: the anisotropy must be from -1 to 1, not 1.1"),
        (Layer { absorption: -1.0, ..good }, "absorption coefficient"),
        (Layer { scattering: f64::NAN, ..good }, "not NaN"),
        (Layer { refractive_index: 0.0, ..good }, "refractive index"),
        (Layer { thickness: 0.0, ..good }, "thickness"),
        (Layer { absorption: 0.0, thickness: 1e8, ..good }, "so thick and absorbs so little"),
    ] {
        assert!(refusal(&[good, bad], grid(1, 1, 1.0)).contains(message), "{message}");
    }
    assert!(refusal(&[], grid(1, 1, 1.0)).contains("1 to 10000 layers"));
    assert!(refusal(&[good], grid(0, 1, 1.0)).contains("radial bins"));
    assert!(refusal(&[good], grid(6000, 6000, 1.0)).contains("limit is 30000000"));
    assert!(refusal(&[good], grid(2000, 2000, 1.0).with_bin_errors(true)).contains("with errors"));
    assert!(in_air(&[good], grid(1, 1, 1.0)).solve(&Device::cpu(), Seed::new(0), 0).is_err());
}
