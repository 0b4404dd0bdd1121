//! Absorption, multiple scattering and dispersions.

use super::{
    ENERGY_PER_SPEED_SQUARED, WAVELENGTH_TIMES_SPEED, assert_near, at, axis, beam, listed, solve,
    solve_sorted, survivors,
};
use astragal_gpu_runtime::Seed;
use astragal_montecarlo::neutron::{Dispersion, Monitor, Placement, Quantity, Sample, Shape};
use astragal_testing::{assert_agrees, same_on_every_device};
use ndarray::{Array1, Array2, ArrayView1, s};
use std::f64::consts::TAU;

const PER_SPEED: f64 = TAU / WAVELENGTH_TIMES_SPEED;
const SLAB: Shape = Shape::Box { width: 100.0, height: 100.0, depth: 0.01 };

fn mode() -> Dispersion {
    Dispersion::new("gap + 8 * sin(Q)", "exp(-Q / 4)", [0.5, 7.0], &[("gap", 5.0)]).unwrap()
}

fn mode_energy(transfer: f64) -> f64 {
    5.0 + 8.0 * libm::sin(transfer)
}

/// Q and E.
fn transfers(before: ArrayView1<'_, f64>, after: ArrayView1<'_, f64>) -> (f64, f64) {
    let change = &before - &after;
    (
        PER_SPEED * change.dot(&change).sqrt(),
        ENERGY_PER_SPEED_SQUARED * (before.dot(&before) - after.dot(&after)),
    )
}

/// The integral of (kf/ki) S(Q, E) / 4 pi over energies and directions, for Q within a range.
fn mode_cross_section(speed: f64, [low, high]: [f64; 2]) -> f64 {
    let (incident, step) = (PER_SPEED * speed, (high - low) / 1e5);
    let term = |transfer: f64| {
        let scattered = PER_SPEED * (speed * speed - mode_energy(transfer) / ENERGY_PER_SPEED_SQUARED).sqrt();
        let allowed = ((incident - scattered).abs()..incident + scattered).contains(&transfer);
        let solid_angle = TAU * transfer * step / (incident * scattered);
        if allowed {
            scattered / incident * libm::exp(-transfer / 4.0) * solid_angle / (2.0 * TAU)
        } else {
            0.0
        }
    };
    (0..100_000).map(|index| term(low + step * (f64::from(index) + 0.5))).sum()
}

#[test]
fn absorption_follows_beer_s_law_and_the_inverse_of_the_speed() {
    let cylinder = Shape::Cylinder { radius: 0.01, height: 0.05 };
    for (shape, rotation, x, path) in [
        (SLAB, [0.0, 60.0, 0.0], 0.0, 0.02),
        (Shape::Sphere { radius: 0.005 }, [0.0; 3], 0.003, 0.008),
        (Shape::Sphere { radius: 0.005 }, [0.0; 3], 0.006, 0.0),
        (cylinder, [0.0; 3], 0.006, 0.016),
        (cylinder, [90.0, 0.0, 0.0], 0.006, 0.05),
        (cylinder, [90.0, 0.0, 0.0], 0.011, 0.0),
    ] {
        let instrument = listed(&[[x, 0.0, 0.0, 0.0, 0.0, 1100.0, 0.0, 1.0]]);
        let instrument = instrument
            .with_component("sample", at(30.0).rotated(rotation), Sample::new(shape, 0.0, 20.0))
            .unwrap();
        let passed = solve_sorted(instrument, &[], 1).monitors[0].intensity.value;
        assert_near(&format!("{shape:?}"), passed, libm::exp(-40.0 * path), 1e-4);
    }
}

#[test]
fn a_slab_reflects_and_transmits_what_van_de_hulst_found() {
    // Isotropic scattering, an optical thickness of 1 and an albedo of 1, at normal incidence.
    for forced_share in [None, Some(0.3)] {
        let mut sample = Sample::new(SLAB, 100.0, 0.0);
        sample.forced_share = forced_share;
        let instrument = beam(4.0, 0.0).with_component("slab", at(1.0), sample).unwrap();
        let reading =
            solve_sorted(instrument, &[axis(Quantity::ScatteringAngle, [0.0, 180.0], 2)], 1_000_000)
                .monitors
                .remove(0);
        assert_agrees("all", reading.intensity, 1.0, 1e-6);
        assert_near("reflectance", reading.bins.value[1], 0.34133, 4.0 * reading.bins.error.unwrap()[1]);
    }
}

#[test]
fn gravity_decides_whether_a_sample_is_hit() {
    // In 0.1 s a neutron falls 49 mm.
    let hit = |y| {
        let instrument = listed(&[[0.0, 0.0, 0.0, 0.0, 0.0, 200.0, 0.0, 1.0]]).with_gravity(true);
        let sample = Sample::new(Shape::Sphere { radius: 0.001 }, 0.0, 50.0);
        survivors(instrument.with_component("sample", Placement::at([0.0, y, 20.0]), sample).unwrap(), 1)
            [[0, 7]]
    };
    assert_eq!(hit(0.0), 1.0);
    assert_near("weight", hit(-0.04905), libm::exp(-1.1), 1e-4);
}

#[test]
fn endless_scattering_is_given_up_and_counted() {
    let instrument = listed(&[[0.0, 0.0, 0.0, 0.0, 0.0, 1000.0, 0.0, 1.0]]);
    let instrument = instrument
        .with_component("sample", at(0.0), Sample::new(Shape::Sphere { radius: 1.0 }, 1e9, 0.0))
        .unwrap();
    let result = solve_sorted(instrument, &[], 50);
    assert_eq!((result.stopped, result.monitors[0].counts.sum()), (50, 0));
}

#[test]
fn scattered_velocities_lie_on_the_dispersion_with_its_strength() {
    const COUNT: usize = 200_000;
    let directions =
        [[0.0, 0.0, 1.0], [0.0, 0.0, -1.0], [0.6, 0.0, -0.8], [2.0 / 7.0, -6.0 / 7.0, 3.0 / 7.0]];
    let before = Array2::from_shape_fn((COUNT, 3), |(row, axis)| 2000.0 * directions[row % 4][axis]);
    let (after, weights) = same_on_every_device(|device| {
        mode().scatter(device, Seed::new(1), &before, &Array1::from_elem(COUNT, 3.0)).unwrap()
    });
    let mut sideways = Array2::<f64>::zeros((4, 3));
    for (row, (before, after)) in before.rows().into_iter().zip(after.rows()).enumerate() {
        if weights[row] == 0.0 {
            assert_eq!(before, after);
            continue;
        }
        let (transfer, energy) = transfers(before, after);
        assert!((0.5..7.0).contains(&transfer));
        assert_near("E(Q)", energy, mode_energy(transfer), 1e-5);
        let across = &after - &(&before * (after.dot(&before) / 4e6));
        sideways.row_mut(row % 4).scaled_add(4.0 / (COUNT as f64 * across.dot(&across).sqrt()), &across);
    }
    assert!(sideways.iter().all(|mean| mean.abs() < 0.012), "the azimuth is not uniform: {sideways}");
    let error = weights.std(1.0) / (COUNT as f64).sqrt();
    assert_near(
        "the mean weight",
        weights.mean().unwrap(),
        3.0 * mode_cross_section(2000.0, [0.5, 7.0]),
        4.0 * error,
    );
}

#[test]
fn a_thin_sample_shows_its_dispersion_on_a_map() {
    let mut sample = Sample::new(Shape::Sphere { radius: 0.005 }, 1e-4, 0.0);
    (sample.dispersion, sample.forced_share, sample.order) = (Some(mode()), Some(1.0), Some(1));
    let incident = [0.0, 0.0, 0.0, 0.0, 0.0, 2000.0, 0.0, 1.0];
    let instrument = listed(&[incident]).with_component("sample", at(1.0), sample).unwrap();
    let neutrons = survivors(instrument.clone(), 1000);
    assert!(neutrons.nrows() > 500);
    for neutron in neutrons.rows() {
        let (transfer, energy) = transfers(ndarray::aview1(&incident[3..6]), neutron.slice(s![3..6]));
        assert_near("E(Q)", energy, mode_energy(transfer), 1e-5);
    }

    let axes =
        [axis(Quantity::MomentumTransfer, [1.5, 5.5], 4), axis(Quantity::EnergyTransfer, [-5.0, 15.0], 20)];
    let mut monitor = Monitor::new(None, &axes);
    monitor.incident_energy = Some(ENERGY_PER_SPEED_SQUARED * 4e6);
    let map = solve(&instrument.with_monitor("map", at(1.0), monitor).unwrap(), 4_000_000)
        .monitors
        .remove(0)
        .bins
        .value;
    for (row, low) in map.rows().into_iter().zip([1.5, 2.5, 3.5, 4.5]) {
        assert_near("a row", row.sum() / (1e-6 * mode_cross_section(2000.0, [low, low + 1.0])), 1.0, 0.005);
    }
    // From 2.5 to 3.5 /Å, E falls from 9.79 to 2.19 meV.
    assert!((0..20).all(|bin| (map[[1, bin]] > 0.0) == (7..15).contains(&bin)));
}
