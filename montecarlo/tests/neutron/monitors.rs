//! What monitors count, and their errors.

use super::{
    ENERGY_PER_SPEED_SQUARED, WAVELENGTH_TIMES_SPEED, WINDOW, assert_near, at, axis, beam, listed, solve,
    solve_sorted, survivors,
};
use astragal_gpu_runtime::{Device, Seed};
use astragal_montecarlo::neutron::{Aperture, BeamStop, Guide, Monitor, NeutronProblem, Placement, Quantity};
use astragal_testing::assert_compiles;
use std::f64::consts::TAU;

#[test]
fn each_quantity_is_what_its_name_says() {
    let per_speed = TAU / WAVELENGTH_TIMES_SPEED;
    let incident = ENERGY_PER_SPEED_SQUARED * 2400.0 * 2400.0;
    let mut instrument = listed(&[[0.1, 0.2, 0.0, 300.0, -400.0, 1200.0, 0.5, 3.0]]);
    for (quantity, value) in [
        (Quantity::X, 0.4),
        (Quantity::Y, -0.2),
        (Quantity::Wavelength, WAVELENGTH_TIMES_SPEED / 1300.0),
        (Quantity::Energy, ENERGY_PER_SPEED_SQUARED * 1300.0 * 1300.0),
        (Quantity::HorizontalDivergence, 14.036_243),
        (Quantity::VerticalDivergence, -18.434_949),
        (Quantity::ScatteringAngle, 22.619_865),
        (Quantity::Time, 0.501),
        (Quantity::MomentumTransfer, 1300.0 * per_speed),
        (Quantity::EnergyTransfer, incident - ENERGY_PER_SPEED_SQUARED * 1300.0 * 1300.0),
    ] {
        let step = 1e-5 * f64::abs(value);
        let mut monitor = Monitor::new(
            Aperture::Disk { radius: 1.0 },
            &[axis(quantity, [value - 3.5 * step, value + 1.5 * step], 5)],
        );
        monitor.incident_energy = Some(incident);
        instrument = instrument.with_monitor(quantity.name(), at(1.2), monitor).unwrap();
    }
    for reading in solve(&instrument, 1).monitors {
        assert_eq!(reading.bins.value.as_slice().unwrap(), [0.0, 0.0, 0.0, 3.0, 0.0], "{}", reading.name);
    }
    assert_compiles(instrument.kernel().unwrap().cuda());
}

#[test]
fn weights_of_any_size_keep_their_digits_and_their_errors() {
    let weights = Vec::from_iter((0..27).map(|decade| libm::pow(10.0, 20.0 - f64::from(decade))));
    let neutrons =
        weights.iter().zip(0..).map(|(&weight, bin)| [0.0, 0.0, 0.0, 0.0, 0.0, 1.0, f64::from(bin), weight]);
    let (repeats, times) = (1000.0, [axis(Quantity::Time, [-0.5, 26.5], 27)]);
    let reading = solve_sorted(listed(&Vec::from_iter(neutrons)), &times, 27_000).monitors.remove(0);
    for (bin, &weight) in weights.iter().enumerate() {
        assert_eq!(reading.counts[bin], 1000);
        assert_near("a bin", reading.bins.value[bin] / weight, 1.0, 1e-6);
        let error = reading.bins.error.as_ref().unwrap()[bin];
        assert_near("its error", error / weight, f64::sqrt(26.0 / (27.0 * repeats - 1.0)), 1e-5);
    }
}

#[test]
fn errors_match_the_spread_between_seeds() {
    let instrument = beam(4.0, 0.02).with_component("guide", at(0.0), Guide::new(0.03, 0.03, 10.0)).unwrap();
    let instrument = instrument
        .with_monitor("exit", at(10.0), Monitor::new(WINDOW, &[axis(Quantity::X, [-1.0, 1.0], 2)]))
        .unwrap();
    let squares = (0..400).map(|seed| {
        let total = instrument.solve(&Device::cpu(), Seed::new(seed), 2000).unwrap().monitors[0].intensity;
        libm::pow((total.value - 0.338_321) / total.error, 2.0)
    });
    assert_near("chi squared", squares.sum::<f64>() / 400.0, 1.0, 0.25);
}

#[test]
fn monitors_and_missed_beam_stops_leave_neutrons_alone() {
    let guided = |start: NeutronProblem| {
        survivors(start.with_component("guide", at(1.0), Guide::new(0.03, 0.03, 2.0)).unwrap(), 1000)
    };
    let far = Placement::at([0.3, 0.0, 50.0]).rotated([10.0, 20.0, 30.0]);
    let watched = beam(4.0, 0.02).with_monitor("far", far, Monitor::new(WINDOW, &[])).unwrap();
    let behind = watched.with_component("stop", at(-1.0), BeamStop(Aperture::Disk { radius: 10.0 })).unwrap();
    let (plain, disturbed) = (guided(beam(4.0, 0.02)), guided(behind));
    assert!(plain.nrows() > 300);
    assert_eq!(plain, disturbed);
}
