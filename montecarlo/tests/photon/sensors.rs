//! Sensors, against solid angles, diffusion theory and a search through all of them.

use astragal_gpu_runtime::{Device, Precision, Seed};
use astragal_montecarlo::photon::{Axis, Medium, Observation, SensorProblem, SensorResult};
use astragal_testing::{assert_agrees, on_every_device, same_on_every_device};
use ndarray::{Array2, array};
use std::f64::consts::PI;

const LONG: Axis = Axis { bins: 1, step: 1e9 };

fn solve(problem: &SensorProblem, device: &Device, photons: u64) -> SensorResult {
    problem.solve(device, Seed::new(1), if device.is_gpu() { 30 * photons } else { photons }).unwrap()
}

/// Points on the x axis.
fn on_axis(xs: &[f64], dimensions: usize) -> Array2<f64> {
    Array2::from_shape_fn((xs.len(), dimensions), |(row, axis)| if axis == 0 { xs[row] } else { 0.0 })
}

#[test]
fn without_scattering_a_sensor_gets_its_angle_less_what_is_absorbed() {
    // Light takes 100 ps for each cm. The second sensor is in the shadow of the first, and the third is too late.
    let water = Medium { absorption: 0.05, ..Medium::clear(2.99792458) };
    for (dimensions, precision) in [(2, Precision::F32), (3, Precision::F32), (3, Precision::F64)] {
        let (sensors, sources) =
            (on_axis(&[10.0, 19.0, -40.0], dimensions), on_axis(&[0.0, 19.5], dimensions));
        let problem =
            SensorProblem::new(water, &sensors, &[5.0, 2.0, 9.0], &sources, Axis { bins: 30, step: 100.0 })
                .unwrap();
        let expected = (0..10_000).map(|step| {
            let (width, angle) = (PI / 6e4, PI / 6e4 * (f64::from(step) + 0.5));
            let distance =
                10.0 * libm::cos(angle) - (25.0 - 100.0 * libm::sin(angle) * libm::sin(angle)).sqrt();
            width
                * libm::exp(-0.05 * distance)
                * if dimensions == 2 { 1.0 / PI } else { libm::sin(angle) / 2.0 }
        });
        on_every_device(|device| {
            let light = solve(&problem.clone().with_precision(precision), device, 1_000_000);
            assert_agrees("the first", light.probability(0, 0), expected.clone().sum(), 0.0);
            assert_eq!(
                (light.hits[[0, 1]], light.hits[[0, 2]], light.hits[[1, 1]]),
                (0, 0, light.photons[1])
            );
            // Its surface is from 5 to root 75 cm away.
            assert_eq!(
                Vec::from_iter((0..30).filter(|&bin| light.arrivals[[0, 0, bin]] > light.photons[0] / 5000)),
                [5, 6, 7, 8]
            );
        });
    }
}

#[test]
fn with_much_scattering_a_sensor_gets_what_diffusion_theory_says() {
    // The transport mean free path is 1 cm. The density would reach 0 at Milne's distance inside the surface.
    let (absorption, radius, distance) = (1e-3, 15.0, 25.0);
    let fog = Medium { refractive_index: 1.0, absorption, scattering: 2.0, anisotropy: 0.5 };
    let bessel = |order: f64, x: f64| {
        (0..2000)
            .map(|step| 0.005 * (f64::from(step) + 0.5))
            .map(|t| 0.005 * libm::exp(-x * libm::cosh(t)) * libm::cosh(order * t))
            .sum::<f64>()
    };
    let [flat, round] = [2.0, 3.0].map(|dimensions| f64::sqrt(dimensions * absorption));
    let in_plane = bessel(0.0, flat * distance)
        / (bessel(0.0, flat * radius) + 0.818 * flat * bessel(1.0, flat * radius));
    let in_space =
        radius / distance * libm::exp(-round * (distance - radius)) / (1.0 + 0.7104 * (1.0 / radius + round));
    for (dimensions, expected) in [(2, in_plane), (3, in_space)] {
        let problem = SensorProblem::new(
            fog,
            &on_axis(&[0.0], dimensions),
            &[radius],
            &on_axis(&[distance], dimensions),
            LONG,
        )
        .unwrap();
        on_every_device(|device| {
            assert_agrees(
                "caught",
                solve(&problem, device, 40_000).probability(0, 0),
                expected,
                0.005 * expected,
            )
        });
    }
}

#[test]
fn the_grid_finds_the_first_sensor_on_each_ray() {
    let uniform =
        |index: usize| (Seed::new(3).child(index as u64).value() >> 11) as f64 / (1u64 << 53) as f64;
    let (centres, radii) = (
        Array2::from_shape_fn((300, 2), |(row, axis)| 400.0 * uniform(2 * row + axis)),
        Vec::from_iter((0..300).map(|row| 0.2 + 2.0 * uniform(1000 + row))),
    );
    let sources = array![[201.0, 180.0], [-90.0, 350.0]];
    let problem = SensorProblem::new(Medium::clear(1.0), &centres, &radii, &sources, LONG).unwrap();
    let light = same_on_every_device(|device| problem.solve(device, Seed::new(1), 400_000).unwrap());
    for (source, from) in sources.rows().into_iter().enumerate() {
        let mut shares = vec![0.0; 300];
        for ray in 0..50_000 {
            let (sine, cosine) = libm::sincos(2.0 * PI * f64::from(ray) / 5e4);
            let meets = |sensor: usize| {
                let (x, y) = (centres[[sensor, 0]] - from[0], centres[[sensor, 1]] - from[1]);
                let (along, aside) = (x * cosine + y * sine, x * sine - y * cosine);
                (along > 0.0 && aside.abs() < radii[sensor])
                    .then(|| (along - (radii[sensor] * radii[sensor] - aside * aside).sqrt(), sensor))
            };
            (0..300)
                .filter_map(meets)
                .min_by(|a, b| a.0.total_cmp(&b.0))
                .into_iter()
                .for_each(|(_, sensor)| shares[sensor] += 2e-5);
        }
        (0..300).for_each(|sensor| {
            assert_agrees("a sensor", light.probability(source, sensor), shares[sensor], 6e-5)
        });
    }
}

/// Hits of 2e6 photons in a separate simulation in NumPy, which tests every sensor at each step.
#[test]
fn scattered_light_in_a_plane_matches_a_simulation_without_a_grid() {
    let hits = [
        10618, 27812, 43544, 19855, 10374, 43425, 186686, 25394, 8565, 19528, 25250, 6484, 4200, 7344, 6557,
        4364,
    ];
    let water = Medium { refractive_index: 1.33, absorption: 0.03, scattering: 0.1, anisotropy: 0.7 };
    let sensors = Array2::from_shape_fn((16, 2), |(row, axis)| 2.0 + 12.0 * [row / 4, row % 4][axis] as f64);
    let problem =
        SensorProblem::new(water, &sensors, &[0.8], &array![[12.0, 24.0]], Axis { bins: 1, step: 1e4 })
            .unwrap();
    on_every_device(|device| {
        let light = solve(&problem, device, 1_000_000);
        for (sensor, hits) in hits.map(f64::from).into_iter().enumerate() {
            assert_agrees("a sensor", light.probability(0, sensor), hits / 2e6, 3.0 * hits.sqrt() / 2e6);
        }
    });
}

#[test]
fn the_likelihood_finds_a_planted_source_and_its_brightness() {
    let ice = Medium { refractive_index: 1.3, absorption: 0.02, scattering: 0.3, anisotropy: 0.8 };
    let lattice = |count: usize, step: f64, offset: f64| {
        Array2::from_shape_fn((count * count * count, 3), |(row, axis)| {
            offset + step * (row / count.pow(axis as u32) % count) as f64
        })
    };
    let (sensors, sources) = (lattice(4, 20.0, 0.0), lattice(4, 6.0, 22.0));
    let problem =
        |sources| SensorProblem::new(ice, &sensors, &[2.5], sources, Axis { bins: 5, step: 1e4 }).unwrap();
    let light =
        same_on_every_device(|device| problem(sources.view()).solve(device, Seed::new(1), 30_000).unwrap());
    assert_eq!(&light.digest().to_string()[..8], "fc160333");

    let flash =
        problem(sources.slice(ndarray::s![37..38, ..])).solve(&Device::cpu(), Seed::new(2), 5000).unwrap();
    let mut observation = Observation::new(flash.hits.iter().map(|&hits| hits as f64 + 2.0).collect());
    observation.background = 2.0;
    let fits = Vec::from_iter(light.likelihood(&observation).unwrap().into_iter().flatten());
    assert!(
        (0..64).all(|source| source == 37 || fits[source].log_likelihood < fits[37].log_likelihood - 3.0)
    );
    assert!((fits[37].brightness / 5000.0 - 1.0).abs() < 0.15, "{:?}", fits[37]);

    // The sum of Poisson's logarithms, written out.
    observation.brightness = Some(4000.0);
    let term = |(&seen, &simulated): (&f64, &u64)| {
        let mean = |simulated: f64| 2.0 + 4000.0 * simulated / 30_000.0;
        (1..=seen as u32)
            .map(|count| libm::log(mean((simulated as f64).max(0.5)) / f64::from(count)))
            .sum::<f64>()
            - mean(simulated as f64)
    };
    let expected: f64 = observation.hits.iter().zip(light.hits.row(37)).map(term).sum();
    assert!(
        (light.likelihood(&observation).unwrap()[37].unwrap().log_likelihood - expected).abs() < 1e-9
            && expected < fits[37].log_likelihood
    );
}

#[test]
fn thousands_of_dark_sensors_do_not_bias_the_brightness() {
    // The first source lies on the one sensor in its reach, and the second reaches none.
    let sensors = on_axis(&Vec::from_iter((0..5000).map(|sensor| 1.0 + 10.0 * f64::from(sensor))), 3);
    let problem = SensorProblem::new(
        Medium::clear(1.0),
        &sensors,
        &[1.0],
        &array![[0.0; 3], [0.0, 99.0, 0.0]],
        Axis { bins: 1, step: 100.0 },
    )
    .unwrap();
    let observation =
        Observation::new((0..5000).map(|sensor| if sensor == 0 { 40.0 } else { 0.0 }).collect());
    on_every_device(|device| {
        let light = solve(&problem, device, 2000);
        assert_agrees("a half space", light.detected(0), 0.5, 0.0);
        let fits = light.likelihood(&observation).unwrap();
        assert!(
            (fits[0].unwrap().brightness * light.detected(0).value - 40.0).abs() < 1e-9 && fits[1].is_none()
        );
    });
}

#[test]
fn what_cannot_be_solved_is_refused() {
    let refusal = |sensors: Array2<f64>, radius: f64, bins| {
        let problem = SensorProblem::new(
            Medium::clear(1.0),
            &sensors,
            &[radius],
            &on_axis(&[1e3; 100], 3),
            Axis { bins, step: 1.0 },
        );
        let problem = problem.map(|problem| problem.with_precision(Precision::F32));
        problem.and_then(|problem| problem.solve(&Device::cpu(), Seed::new(1), 1)).unwrap_err().to_string()
    };
    assert!(refusal(on_axis(&[0.0], 2), 1.0, 1).contains("both have 2 or both 3"));
    assert!(refusal(on_axis(&[f64::NAN], 3), 1.0, 1).contains("a coordinate must be"));
    assert!(refusal(on_axis(&[0.0], 3), 1e-3, 1).contains("too small for f32"));
    assert!(refusal(on_axis(&[0.0; 100], 3), 1.0, 100_000).contains("the limit is 130000000"));
}
