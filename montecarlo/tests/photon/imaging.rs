//! Imaging, against geometrical optics, published slabs and diffusion theory.

use astragal_gpu_runtime::{Control, Device, Estimate, Job, Precision, Run, Seed};
use astragal_montecarlo::photon::{
    Beam, Camera, Column, Facing, Gates, ImagingProblem, ImagingResult, Lens, Limits, Mask, Medium, Pixel,
    Source, Target,
};
use astragal_testing::{assert_agrees, devices, on_every_device, same_on_every_device};
use ndarray::{Array2, Axis, array};
use std::f64::consts::PI;

const AIR: Medium = Medium::clear(1.0);
const UP: [f64; 3] = [0.0, 0.0, 1.0];
const LIGHT_SPEED: f64 = 0.0299792458;
const ALL: [Column; 10] = {
    use Column::*;
    [
        Scatterings,
        Path,
        Time,
        Position,
        Direction,
        Weight,
        SensorPosition,
        TargetScatterings,
        TargetPath,
        TargetHits,
    ]
};

const fn medium(refractive_index: f64, absorption: f64, scattering: f64, anisotropy: f64) -> Medium {
    Medium { refractive_index, absorption, scattering, anisotropy }
}

fn problem(
    medium: Medium,
    position: [f64; 3],
    direction: [f64; 3],
    beam: Beam,
    camera: Camera,
) -> ImagingProblem {
    ImagingProblem::new(medium, Source::new(position, direction, beam).unwrap(), camera).unwrap()
}

/// On the z axis.
fn camera(z: f64, facing: Facing, radius: f64) -> Camera {
    Camera::new([0.0, 0.0, z], facing, radius)
}

/// A GPU takes 10 times the photons.
fn solve(problem: &ImagingProblem, device: &Device, photons: u64) -> ImagingResult {
    problem.solve(device, Seed::new(1), if device.is_gpu() { 10 * photons } else { photons }).unwrap()
}

fn share(count: u64, light: &ImagingResult) -> Estimate {
    let value = count as f64 / light.photons as f64;
    Estimate { value, error: (value * (1.0 - value) / light.photons as f64).sqrt() }
}

fn numbers(light: &ImagingResult, column: Column) -> Vec<f64> {
    light.column(column).unwrap().iter().copied().collect()
}

#[test]
fn without_scattering_an_aperture_gets_its_solid_angle_less_what_is_absorbed() {
    // The cosine at the rim is 0.8. At the last absorption, all that arrives has survived the roulette.
    for (absorption, precision) in
        [(0.0, Precision::F32), (0.3, Precision::F64), (0.3, Precision::F32), (2.6, Precision::F32)]
    {
        let (source, aperture) = ([1e4, -3.0, 7.0], Camera::new([1e4, -3.0, 3.0], Facing::PlusZ, 3.0));
        let problem = problem(medium(1.33, absorption, 0.0, 0.0), source, UP, Beam::Isotropic, aperture)
            .with_precision(precision)
            .with_columns(&ALL);
        let expected = (0..1000)
            .map(|step| 1e-4 * libm::exp(-4.0 * absorption / (0.8 + 2e-4 * (f64::from(step) + 0.5))));
        on_every_device(|device| {
            let light = problem.solve(device, Seed::new(1), 2_000_000).unwrap();
            assert_agrees("the signal", light.signal, expected.clone().sum(), 0.0);
            assert!((light.image.value[[0, 0]] / light.signal.value - 1.0).abs() < 1e-4);
            let [position, direction, path, time] =
                [Column::Position, Column::Direction, Column::Path, Column::Time]
                    .map(|column| light.column(column).unwrap());
            assert_eq!([light.items.len(), path.nrows()], [light.detected as usize; 2]);
            for row in 0..path.nrows() {
                assert!((0..3).all(|axis| {
                    (source[axis] + path[[row, 0]] * direction[[row, axis]] - position[[row, axis]]).abs()
                        < 1e-5
                }));
                assert!((time[[row, 0]] * LIGHT_SPEED / path[[row, 0]] - 1.33).abs() < 1e-12);
            }
        });
    }
    let from_behind = problem(AIR, [0.0; 3], UP, Beam::Isotropic, camera(1.0, Facing::PlusZ, 9.0));
    assert_eq!(solve(&from_behind, &Device::cpu(), 1000).detected, 0);
}

#[test]
fn a_pane_of_glass_shifts_a_beam_and_gives_echoes() {
    // At 45 degrees, an index of root 2 refracts to 30 degrees, and Fresnel's amplitudes are r and r squared.
    let (index, r) = (2f64.sqrt(), 2.0 - 3f64.sqrt());
    let (reflectance, crossing) = ((r * r + r * r * r * r) / 2.0, index * 2.0 / 3f64.sqrt() / LIGHT_SPEED);
    let mut aperture = camera(3.0, Facing::MinusZ, 100.0);
    aperture.gates = Some(Gates { start: 3.0 * index / LIGHT_SPEED, step: 2.0 * crossing, count: 2 });
    let problem = problem(Medium::clear(index), [0.0, 0.0, -1.0], [1.0, 0.0, 1.0], Beam::Pencil, aperture);
    let problem = problem
        .with_faces(0.0, 1.0, 1.0)
        .unwrap()
        .with_bin_errors(true)
        .unwrap()
        .with_columns(&[Column::Position]);
    on_every_device(|device| {
        let light = solve(&problem, device, 300_000);
        assert_agrees("all passes", light.signal, (1.0 - reflectance) / (1.0 + reflectance), 0.0);
        let frame = |gate| Estimate {
            value: light.frames.value[[0, 0, gate]],
            error: light.frames.error.as_ref().unwrap()[[0, 0, gate]],
        };
        let direct = (1.0 - reflectance) * (1.0 - reflectance);
        assert_agrees("the first", frame(0), direct, 0.0);
        assert_agrees("its echo", frame(1), direct * reflectance * reflectance, 0.0);
        let least = light.column(Column::Position).unwrap().column(0).fold(f64::MAX, |least, x| x.min(least));
        assert!((least - 3.0 - 1.0 / 3f64.sqrt()).abs() < 1e-5);
    });
}

#[test]
fn all_of_a_tilted_beam_on_a_face_is_refracted() {
    let beam = Beam::Disk { radius: 0.5, inner_radius: 0.0 };
    let problem = problem(
        Medium::clear(2f64.sqrt()),
        [0.0, 0.0, 0.3],
        [1.0, 0.0, 1.0],
        beam,
        camera(3.0, Facing::MinusZ, 9.0),
    );
    let problem = problem.with_faces(0.3, f64::INFINITY, 1.0).unwrap().with_columns(&[Column::Direction]);
    on_every_device(|device| {
        let light = solve(&problem, device, 1000);
        assert!(
            light.signal.value > 0.9
                && light.column(Column::Direction).unwrap().column(0).iter().all(|x| (x - 0.5).abs() < 1e-6)
        );
    });
}

#[test]
fn slabs_give_the_values_of_van_de_hulst_and_giovanelli() {
    let (slab, half_space) = (medium(1.0, 10.0, 90.0, 0.75), medium(1.5, 10.0, 90.0, 0.0));
    // The light that is reflected at once has no path, and so is not detected from a source on the face.
    for (medium, thickness, start, aperture, expected) in [
        (slab, 0.02, 0.0, camera(0.0, Facing::PlusZ, 1e3), 0.09739),
        (slab, 0.02, 0.0, camera(0.02, Facing::MinusZ, 1e3), 0.66096),
        (half_space, f64::INFINITY, -1e4, camera(-1.0, Facing::PlusZ, 1e9), 0.2600),
        (half_space, f64::INFINITY, 0.0, camera(0.0, Facing::PlusZ, 1e9), 0.2200),
    ] {
        let problem = problem(medium, [0.0, 0.0, start], UP, Beam::Pencil, aperture)
            .with_faces(0.0, thickness, 1.0)
            .unwrap();
        on_every_device(|device| {
            assert_agrees("the signal", solve(&problem, device, 500_000).signal, expected, 1e-4)
        });
    }
}

#[test]
fn a_thick_slab_transmits_and_empties_as_diffusion_theory_says() {
    // It is 15 free paths thick, and the density would reach 0 at Milne's distance beyond each face.
    let (width, h_of_1) = (15.0 + 2.0 * 0.7104, 2.9078);
    let decay = 3.0 * (width / PI) * (width / PI) / LIGHT_SPEED;
    let mut aperture = camera(15.0, Facing::MinusZ, 1e6);
    aperture.gates = Some(Gates { start: 2.0 * decay, step: decay, count: 2 });
    let problem = problem(medium(1.0, 0.0, 1.0, 0.0), [0.0; 3], UP, Beam::Pencil, aperture)
        .with_faces(0.0, 15.0, 1.0)
        .unwrap();
    on_every_device(|device| {
        let light = solve(&problem, device, 2_000_000);
        assert_agrees("the transmittance", light.signal, h_of_1 / 3f64.sqrt() / width, 0.0);
        let fall = libm::log(light.frames.value[[0, 0, 0]] / light.frames.value[[0, 0, 1]]);
        assert!((fall - 1.0).abs() < 0.04, "{fall}");
    });
}

#[test]
fn a_lens_gathers_a_point_where_the_lens_equation_says() {
    // 1/30 + 1/15 = 1/10, so the image is half the size. Behind it the cone of light opens again.
    for (facing, z, sensor_distance, blur) in [
        (Facing::PlusZ, 30.0, 15.0, 0.0),
        (Facing::MinusZ, -30.0, 15.0, 0.0),
        (Facing::PlusZ, 30.0, 18.0, 0.8),
    ] {
        let mut aperture = camera(0.0, facing, 4.0);
        aperture.lens = Some(Lens { focal_length: 10.0, sensor_distance, pixels: (6, 10), pixel_size: 1.0 });
        let problem = problem(AIR, [5.0, -3.0, z], UP, Beam::Isotropic, aperture)
            .with_columns(&[Column::SensorPosition]);
        on_every_device(|device| {
            let (light, scale) = (solve(&problem, device, 300_000), sensor_distance / 30.0);
            let spots = light.column(Column::SensorPosition).unwrap();
            let widest = spots
                .rows()
                .into_iter()
                .map(|spot| libm::hypot(spot[0] + 5.0 * scale, spot[1] - 3.0 * scale))
                .fold(0.0, f64::max);
            assert!((0.99 * blur..blur + 1e-5).contains(&widest), "{widest}");
            assert!(blur > 0.0 || light.image.value[[1, 7]] == light.signal.value && light.detected > 1000);
        });
    }
    let mut aperture = camera(0.0, Facing::PlusZ, 4.0);
    aperture.lens =
        Some(Lens { focal_length: 10.0, sensor_distance: 15.0, pixels: (2, 10), pixel_size: 1.0 });
    let beside_the_sensor = problem(AIR, [5.0, -3.0, 30.0], UP, Beam::Isotropic, aperture);
    assert_eq!(solve(&beside_the_sensor, &Device::cpu(), 10_000).detected, 0);
}

#[test]
fn a_stencil_is_seen_upright() {
    let opaque = array![[true, false, false], [true, true, false]];
    let mut aperture = camera(30.0, Facing::MinusZ, 5.0);
    aperture.lens = Some(Lens { focal_length: 10.0, sensor_distance: 20.0, pixels: (4, 3), pixel_size: 1.0 });
    let beam = Beam::Planar { edges: [[3.0, 0.0, 0.0], [0.0, 4.0, 0.0]] };
    for surround in [false, true] {
        let target = Target {
            position: [0.0, 0.0, 10.0],
            pixel_size: 1.0,
            mask: Mask::Absorbing { opaque: opaque.clone(), surround },
        };
        let problem =
            problem(AIR, [-1.5, -2.0, 0.0], UP, beam.clone(), aperture).with_target(target).unwrap();
        on_every_device(|device| {
            let light = solve(&problem, device, 120_000);
            let expected = array![[!surround; 3], [false, true, true], [false, false, true], [!surround; 3]];
            assert_eq!(light.image.value.mapv(|pixel| (12.0 * pixel).round()), expected.mapv(f64::from));
            assert_agrees("hits", share(light.hit_target, &light), 0.5, 0.0);
            assert_agrees("both", share(light.detected_from_target, &light), 0.25, 0.0);
        });
    }
}

#[test]
fn pixels_reflect_by_their_kind() {
    let mask =
        Mask::Reflecting { pixels: array![[Pixel::Clear, Pixel::Lambertian, Pixel::Mirror]], albedo: 0.8 };
    let target = Target { position: [0.0, 0.0, 4.0], pixel_size: 1.0, mask };
    // A Lambertian point sends the squared sine of a cone's angle into it.
    for (x, hits, expected) in [(-1.0, 0.0, 0.0), (0.0, 1.0, 0.8 * 0.36), (1.0, 1.0, 0.8), (2.0, 0.0, 0.0)] {
        let problem = problem(AIR, [x, 0.0, 0.0], UP, Beam::Pencil, camera(0.0, Facing::PlusZ, 3.0))
            .with_target(target.clone())
            .unwrap()
            .with_columns(&ALL);
        on_every_device(|device| {
            let light = solve(&problem, device, 100_000);
            assert_agrees("the signal", light.signal, expected, 0.0);
            assert!(
                share(light.hit_target, &light).value == hits && light.detected_from_target == light.detected
            );
            for (column, value) in
                [(Column::TargetPath, 4.0), (Column::TargetScatterings, 0.0), (Column::TargetHits, 1.0)]
            {
                assert!(numbers(&light, column).iter().all(|&number| number == value));
            }
            assert!(x != 1.0 || numbers(&light, Column::Path).iter().all(|&path| path == 8.0));
        });
    }
}

#[test]
fn limits_stop_what_a_poisson_process_says() {
    // With g = 1 a photon goes straight on, and scatters twice on average before the camera.
    let straight =
        problem(medium(1.0, 0.0, 0.5, 1.0), [0.0; 3], UP, Beam::Pencil, camera(4.0, Facing::MinusZ, 1.0));
    let refusal = straight.solve(&Device::cpu(), Seed::new(1), 1).unwrap_err().to_string();
    assert!(refusal.contains("without end"), "{refusal}");
    for (scatterings, path, distance, detected) in [
        (Some(0), None, None, libm::exp(-2.0)),
        (Some(2), None, None, 5.0 * libm::exp(-2.0)),
        (None, Some(3.99), None, 0.0),
        (None, Some(4.01), None, 1.0),
        (None, None, Some(3.0), libm::exp(-0.5)),
    ] {
        let mut limits = Limits::default();
        (limits.scatterings, limits.path, limits.distance) = (scatterings, path, distance);
        on_every_device(|device| {
            let light = solve(&straight.clone().with_limits(limits).unwrap(), device, 200_000);
            assert_agrees("the detected", share(light.detected, &light), detected, 0.0);
            assert_eq!(light.detected + light.stopped, light.photons);
        });
    }
    // Total reflection keeps all light in a pane but that within a cosine of 0.8 from the normal.
    let pane =
        problem(Medium::clear(1.0 / 0.6), [0.0; 3], UP, Beam::Isotropic, camera(2.0, Facing::MinusZ, 1.0))
            .with_faces(-1.0, 1.0, 1.0)
            .unwrap();
    on_every_device(|device| {
        let light = solve(&pane, device, 2000);
        assert_agrees("the trapped", share(light.stopped, &light), 0.8, 0.0);
    });
}

/// With every part, and every column.
fn foggy() -> ImagingProblem {
    let mut aperture = camera(-2.0, Facing::PlusZ, 3.0);
    aperture.lens = Some(Lens { focal_length: 1.0, sensor_distance: 1.2, pixels: (5, 7), pixel_size: 0.3 });
    aperture.gates = Some(Gates { start: 150.0, step: 100.0, count: 6 });
    let pixels = Array2::from_shape_fn((4, 4), |(y, x)| {
        [Pixel::Clear, Pixel::Lambertian, Pixel::Mirror][(x + 2 * y) % 3]
    });
    let target =
        Target { position: [0.2, 0.0, 2.0], pixel_size: 0.7, mask: Mask::Reflecting { pixels, albedo: 0.9 } };
    let mut limits = Limits::default();
    (limits.scatterings, limits.path, limits.distance) = (Some(60), Some(40.0), Some(12.0));
    let problem =
        problem(medium(1.33, 0.02, 2.0, 0.8), [0.0, 0.0, -1.0], UP, Beam::Gaussian { waist: 1.0 }, aperture);
    problem
        .with_faces(0.0, 5.0, 1.0)
        .unwrap()
        .with_target(target)
        .unwrap()
        .with_limits(limits)
        .unwrap()
        .with_columns(&ALL)
}

/// When these change, the solver's revision has to rise, and the changelog has to say so.
#[test]
fn pinned_results_on_every_device() {
    let result = |precision| {
        same_on_every_device(|device| {
            let light = foggy().with_precision(precision).solve(device, Seed::new(0), 50_000).unwrap();
            let missed = numbers(&light, Column::TargetPath).iter().filter(|path| path.is_nan()).count();
            assert_eq!(missed as u64, light.detected - light.detected_from_target);
            assert!(light.frames.value.sum_axis(Axis(2)).sum() < light.image.value.sum());
            format!("{}, {} stopped, {}", light.signal, light.stopped, light.digest())
        })
    };
    assert_eq!(
        [Precision::F32, Precision::F64].map(result),
        [
            "0.1154 ± 0.0014, 11103 stopped, 98961096394ae70bc260f4845598f366",
            "0.1161 ± 0.0014, 11158 stopped, 8ce62ae056c8e56602c446304e8b45c4"
        ]
    );
}

#[test]
fn a_run_to_a_number_of_detections_is_one_of_just_so_many_photons() {
    let seed = Seed::new(2);
    for wanted in [1, 20_000] {
        let job = foggy().job_until(seed, u64::MAX >> 2, Some(wanted)).unwrap();
        let light = job.solve(&Device::cpu()).unwrap();
        assert_eq!((light.detected, light.items.last()), (wanted, Some(&(light.photons - 1))));
        assert_eq!(light.digest(), foggy().solve(&Device::cpu(), seed, light.photons).unwrap().digest());
        for device in devices() {
            let mut run = Run::new(&job);
            run.advance(&device, &Control::new().batch_size(7001)).unwrap();
            assert_eq!(run.into_output().unwrap().digest(), light.digest(), "{device}");
        }
    }
    let bare = |photons| {
        foggy().with_columns(&[]).job_until(seed, photons, Some(300)).unwrap().solve(&Device::cpu()).unwrap()
    };
    assert!(bare(100_000).detected == 300 && bare(200).photons == 200);
}
