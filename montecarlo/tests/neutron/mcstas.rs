//! Instruments beside their twins for McStas, whose figures are in `mcstas/figures.txt`.

use super::{read, solve};
use astragal_gpu_runtime::Precision;
use astragal_montecarlo::neutron::NeutronProblem;
use astragal_testing::assert_compiles;

/// Each bin, and each monitor's total, must agree within four standard errors, which for a total are below 1 %.
fn assert_matches(case: &str, instrument: &NeutronProblem, rays: u64) {
    let result = solve(instrument, rays);
    assert_eq!(result.stopped, 0);
    for reading in &result.monitors {
        let what = format!("{case} {} ", reading.name);
        let rows = include_str!("mcstas/figures.txt")
            .lines()
            .filter_map(|line| line.strip_prefix(&what)?.split_once(' '));
        let theirs =
            Vec::from_iter(rows.map(|row| [row.0, row.1].map(|number| number.parse::<f64>().unwrap())));
        assert_eq!(theirs.len(), reading.counts.len(), "{what}");
        let ours = reading.bins.value.iter().zip(reading.bins.error.as_ref().unwrap());
        for (bin, ((&value, &error), &[truth, spread])) in ours.zip(&theirs).enumerate() {
            assert!(
                (value - truth).abs() < 4.0 * libm::hypot(error, spread),
                "{what}{bin}: {value}, not {truth}"
            );
        }
        let [truth, spread] =
            theirs.iter().fold([0.0; 2], |sum, bin| [sum[0] + bin[0], libm::hypot(sum[1], bin[1])]);
        let (total, allowed) = (reading.intensity, 4.0 * libm::hypot(reading.intensity.error, spread));
        assert!(
            (total.value - truth).abs() < allowed && allowed < 0.01 * truth,
            "{what}: {total}, not {truth}"
        );
    }
}

fn sample(settings: &str) -> NeutronProblem {
    read(&include_str!("mcstas/sample.toml").replace("# The tests put the shape here.", settings)).unwrap()
}

const SPHERE: &str = "shape = 'sphere'\nradius = 0.012\n";

#[test]
fn a_tapered_guide_with_gravity() {
    assert_matches("guides", &read(include_str!("mcstas/guides.toml")).unwrap(), 6_000_000);
}

#[test]
fn two_choppers() {
    let choppers = read(include_str!("mcstas/choppers.toml")).unwrap();
    assert_matches("choppers", &choppers, 4_000_000);
    assert_matches("choppers", &choppers.with_precision(Precision::F64), 1_000_000);
}

#[test]
fn samples_of_each_shape() {
    let cuboid = sample("shape = 'box'\nwidth = 0.03\nheight = 0.02\ndepth = 0.015");
    assert_matches("box", &cuboid, 3_000_000);
    assert_matches("cylinder", &sample("shape = 'cylinder'\nradius = 0.01\nheight = 0.025"), 3_000_000);
    assert_matches("sphere", &sample(SPHERE), 3_000_000);
    assert_compiles(cuboid.kernel().unwrap().cuda());
}

#[test]
fn single_scattering_whether_forced_or_not() {
    assert_matches("once", &sample(&format!("{SPHERE}order = 1")), 2_000_000);
    assert_matches("once", &sample(&format!("{SPHERE}order = 1\nforced_share = 0.6")), 2_000_000);
}

#[test]
fn a_flat_dispersion_without_energy_is_isotropic() {
    // 4 pi is the greatest Q at 1 Å.
    let flat = sample(&format!("{SPHERE}order = 1\ndispersion = {{ energy = 0, q_range = [0, 12.57] }}"));
    assert_matches("once", &flat, 8_000_000);
}
