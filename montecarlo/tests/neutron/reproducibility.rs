//! Pinned bits, saved runs, compiles, and a component from outside the crate.

use super::{SPECTROMETER, at, beam, read, solve, solve_sorted};
use astragal_gpu_runtime::{Control, Device, Job, Precision, Run, Seed};
use astragal_kernel::Float;
use astragal_montecarlo::neutron::{Component, Monitor, Neutron, NeutronProblem};
use astragal_rng::Random;
use astragal_testing::{assert_agrees, assert_compiles, devices, on_every_device};

#[test]
fn the_spectrometer_keeps_its_bits() {
    let pinned = [Precision::F32, Precision::F64].map(|precision| {
        let instrument = read(SPECTROMETER).unwrap().with_precision(precision);
        assert_compiles(instrument.kernel().unwrap().cuda());
        let result = solve(&instrument, 200_000);
        let [incident, map] = ["incident", "map"].map(|name| result.monitor(name).unwrap().intensity);
        format!("{incident}, {map}, {}", &result.digest().to_string()[..8])
    });
    assert_eq!(
        pinned,
        ["1.059e7 ± 1.4e5, 782065 ± 14366, d1065e1a", "1.059e7 ± 1.4e5, 785077 ± 14479, b569164e"]
    );
}

#[test]
fn a_saved_run_goes_on_with_more_rays_on_another_device() {
    let instrument = read(SPECTROMETER).unwrap().with_recorder("out", at(0.0)).unwrap();
    let [part, whole] = [1234, 20_000].map(|rays| instrument.job(Seed::new(1), rays).unwrap());
    let mut run = Run::new(&part);
    run.advance(&devices().pop().unwrap(), &Control::new().batch_size(97)).unwrap();
    let mut run = Run::from_bytes(&whole, &run.to_bytes().unwrap()).unwrap();
    run.advance(&Device::cpu().with_threads(1).unwrap(), &Control::new()).unwrap();
    assert_eq!(run.into_output().unwrap(), solve(&instrument, 20_000));
}

#[test]
fn new_values_change_the_fingerprint_and_not_the_code() {
    let describe = |text: &str| {
        let instrument = read(text).unwrap();
        (
            instrument.kernel().unwrap().cuda().to_owned(),
            instrument.job(Seed::new(1), 1).unwrap().fingerprint().unwrap(),
        )
    };
    let (code, fingerprint) = describe(SPECTROMETER);
    for (old, new) in [
        ("flux = 1e13", "flux = 2e13"),
        ("temperature = 300", "temperature = 30"),
        ("m = 3", "m = 4"),
        ("[0, 60, 0]", "[0, 70, 1]"),
        ("[0, 0, 0.3]", "[0, 0.01, 0.3]"),
        ("gap = 3", "gap = 4"),
        ("bins = 120", "bins = 121"),
        ("forced_share = 0.9", "forced_share = 0.9\norder = 2"),
    ] {
        let other = describe(&SPECTROMETER.replace(old, new));
        assert!(other.0 == code && other.1 != fingerprint, "{new}");
    }
    for (old, new) in
        [("gravity = true", ""), ("0.9 * Q", "0.8 * Q"), ("\"time\"", "\"energy\""), ("beam_stop", "slit")]
    {
        assert_ne!(describe(&SPECTROMETER.replace(old, new)).1, fingerprint, "{new}");
    }
}

/// Lets a neutron pass at random, with a chance that falls with its wavelength, and multiplies its weight.
struct Filter {
    version: u32,
    depth_per_angstrom: f64,
    gain: f64,
}

impl Component for Filter {
    fn identity(&self) -> String {
        format!("filter {} \"*/\n#error", self.version)
    }

    fn validate(&self) -> Result<(), String> {
        if self.depth_per_angstrom >= 0.0 { Ok(()) } else { Err("the depth is negative".into()) }
    }

    fn trace<F: Float>(&self, neutron: &Neutron<'_, F>) {
        neutron.fly_to_plane();
        let depth = neutron.parameter(self.depth_per_angstrom) * neutron.wavelength();
        neutron.absorb_if(neutron.stream().exponential::<F>().lt(depth));
        neutron.weight.update(|weight| weight * neutron.parameter(self.gain));
    }
}

fn filtered(version: u32, depth_per_angstrom: f64, gain: f64) -> astragal_montecarlo::Result<NeutronProblem> {
    beam(4.0, 0.01).with_component("filter", at(1.0), Filter { version, depth_per_angstrom, gain })
}

#[test]
fn a_user_s_component_runs_in_both_precisions() {
    for (precision, gain) in [(Precision::F32, 3e9), (Precision::F64, 3.0)] {
        let instrument = filtered(1, 0.25, gain).unwrap().with_precision(precision);
        assert_compiles(instrument.kernel().unwrap().cuda());
        assert_agrees(
            "passed",
            solve_sorted(instrument, &[], 1_000_000).monitors[0].intensity,
            gain * libm::exp(-1.0),
            0.0,
        );
    }
}

#[test]
fn a_user_s_component_is_identified_and_checked() {
    let watched = |instrument: NeutronProblem| {
        instrument.with_monitor("end", at(2.0), Monitor::new(None, &[])).unwrap()
    };
    let [first, same, revised, thicker] =
        [(1, 0.25), (1, 0.25), (2, 0.25), (1, 0.5)].map(|(version, depth)| {
            watched(filtered(version, depth, 1.0).unwrap())
                .job(Seed::new(1), 1)
                .unwrap()
                .fingerprint()
                .unwrap()
        });
    assert!(first == same && first != revised && first != thicker);

    assert_eq!(
        filtered(1, -1.0, 1.0).unwrap_err().to_string(),
        "component \"filter\": the depth is negative"
    );
    on_every_device(|device| {
        for gain in [-1.0, f64::NAN, 5e9] {
            let error = watched(filtered(1, 0.0, gain).unwrap()).solve(device, Seed::new(1), 10).unwrap_err();
            assert!(
                error.to_string().starts_with("a neutron reaches \"end\" with a weight that is"),
                "{error}"
            );
        }
    });
}
