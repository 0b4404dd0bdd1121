//! Photon transport, in photons per second. A sample is a whole solve, up to the tallies on the host.
#![allow(missing_docs, reason = "criterion's macro makes an undocumented function")]

mod common;

use astragal_gpu_runtime::{Job, Precision, Seed};
use astragal_montecarlo::photon::{
    Axis, Beam, Camera, Facing, Gates, Grid, ImagingProblem, Layer, LayeredProblem, Lens, Mask, Medium,
    Pixel, SensorProblem, Source, Target, VoxelProblem,
};
use criterion::{Criterion, Throughput, criterion_group, criterion_main};
use ndarray::{Array2, Array3, array};

const TISSUE: Layer =
    Layer { refractive_index: 1.37, absorption: 1.0, scattering: 100.0, anisotropy: 0.9, thickness: 1e8 };
const SLAB: Layer =
    Layer { refractive_index: 1.0, absorption: 10.0, scattering: 90.0, anisotropy: 0.75, thickness: 0.02 };

/// MCX's benchmark, with reflection at the faces.
fn cube60() -> VoxelProblem {
    let media = [
        Medium::clear(1.0),
        Medium { refractive_index: 1.37, absorption: 0.05, scattering: 10.0, anisotropy: 0.01 },
    ];
    let source = Source::new([2.9, 2.9, 0.0], [0.0, 0.0, 1.0], Beam::Pencil).unwrap();
    VoxelProblem::new(
        &Array3::ones((60, 60, 60)),
        0.1,
        &media,
        source,
        Gates { start: 0.0, step: 5000.0, count: 1 },
    )
    .unwrap()
}

/// A lattice of sensors that fills a cubic kilometre of ice, around one flash.
fn telescope(counts: [usize; 3]) -> SensorProblem {
    let ice = Medium { refractive_index: 1.35, absorption: 1e-4, scattering: 4e-3, anisotropy: 0.9 };
    let lattice = ndarray::indices(counts).into_iter().map(<[usize; 3]>::from);
    let sensors = lattice
        .flat_map(|index| (0..3).map(move |axis| 1e5 * (index[axis] as f64 + 0.5) / counts[axis] as f64));
    let sensors = Array2::from_shape_vec((counts.iter().product(), 3), sensors.collect()).unwrap();
    SensorProblem::new(ice, &sensors, &[16.5], &array![[4.8e4, 4.6e4, 5.1e4]], Axis { bins: 100, step: 1e5 })
        .unwrap()
}

/// A laser on 100 free paths of tissue, with a mirror halfway and a camera before it.
fn tissue_camera() -> ImagingProblem {
    let tissue = Medium { refractive_index: 1.37, absorption: 0.1, scattering: 100.0, anisotropy: 0.9 };
    let mut camera = Camera::new([0.0, 0.0, -10.0], Facing::PlusZ, 2.0);
    camera.lens = Some(Lens { focal_length: 5.0, sensor_distance: 10.0, pixels: (64, 64), pixel_size: 0.05 });
    camera.gates = Some(Gates { start: 300.0, step: 10.0, count: 50 });
    let mask = Mask::Reflecting { pixels: Array2::from_elem((4, 4), Pixel::Mirror), albedo: 0.9 };
    let problem =
        ImagingProblem::new(tissue, Source::new([0.0; 3], [0.0, 0.0, 1.0], Beam::Pencil).unwrap(), camera)
            .unwrap();
    problem
        .with_faces(0.0, 1.0, 1.0)
        .unwrap()
        .with_target(Target { position: [0.0, 0.0, 0.5], pixel_size: 0.1, mask })
        .unwrap()
}

fn photons(criterion: &mut Criterion) {
    let grid = |rings, cells, step| Grid::new(Axis { bins: rings, step }, Axis { bins: cells, step });
    let problem = |layer, grid| LayeredProblem::new(1.0, &[layer], 1.0, grid).unwrap();
    let small = grid(50, 40, 0.01);
    // Each case has its photons on one core; a GPU gets 4,000 times as many.
    let cases = [
        ("tissue 50x40", problem(TISSUE, small), 25_000),
        ("tissue 500x500 wider", problem(TISSUE, grid(500, 500, 0.01)), 25_000),
        ("tissue 500x500 finer", problem(TISSUE, grid(500, 500, 0.001)), 25_000),
        ("tissue 50x40 errors", problem(TISSUE, small.with_bin_errors(true)), 25_000),
        ("tissue 50x40 f64", problem(TISSUE, small).with_precision(Precision::F64), 10_000),
        ("van de Hulst", problem(SLAB, small), 250_000),
    ];
    for device in common::devices() {
        let mut group = common::group(criterion, "photon", &device);
        for (name, problem, photons) in &cases {
            let photons = photons * if device.is_gpu() { 4000 } else { 1 };
            group.throughput(Throughput::Elements(photons));
            group.bench_function(*name, |bencher| {
                bencher.iter(|| problem.solve(&device, Seed::new(1), photons).unwrap())
            });
        }
        let mut time = |name: &str, work: u64, solve: &dyn Fn()| {
            group.throughput(Throughput::Elements(work)).bench_function(name, |bencher| bencher.iter(solve));
        };
        let (photons, seed) = (if device.is_gpu() { 100_000_000 } else { 50_000 }, Seed::new(1));
        for (name, problem) in [("cube60", cube60().with_fresnel(false)), ("cube60b", cube60())] {
            time(name, photons, &|| _ = problem.solve(&device, seed, photons).unwrap());
        }
        // These count steps.
        for (name, problem) in
            [("50 sensors", telescope([5, 5, 2])), ("5000 sensors", telescope([10, 10, 50]))]
        {
            let solve = || problem.solve(&device, seed, photons).unwrap().steps;
            time(name, solve(), &|| _ = solve());
        }
        let camera = tissue_camera();
        let solve = || camera.solve(&device, seed, photons).unwrap().steps;
        time("imaging", solve(), &|| _ = solve());

        // The sets scatter from 0.8 to 1.2 times as much as the lone run beside them, and so have about its work.
        let (layers, cube) = (problem(TISSUE, grid(50, 0, 0.01)), cube60().with_fluence(false));
        let factors = || (0..1000).map(|set| 0.8 + 0.4 * f64::from(set * 618 % 1001) / 1000.0);
        let tissues =
            Vec::from_iter(factors().map(|factor| [Layer { scattering: 100.0 * factor, ..TISSUE }]));
        let media =
            Vec::from_iter(factors().map(|factor| [Medium { scattering: 10.0 * factor, ..cube.media()[1] }]));
        let each = photons / 1000;
        time("tissue without fluence", photons, &|| _ = layers.solve(&device, seed, photons).unwrap());
        for (name, problem) in [("tissue, 1000 sets", &layers), ("tissue 50x40, 1000 sets", &cases[0].1)] {
            time(name, photons, &|| {
                _ = problem.sweep_job(&tissues, seed, each).unwrap().solve(&device).unwrap()
            });
        }
        time("cube60b without fluence", photons, &|| _ = cube.solve(&device, seed, photons).unwrap());
        time("cube60b, 1000 sets", photons, &|| {
            _ = cube.sweep_job(&media, seed, each).unwrap().solve(&device).unwrap()
        });
        // What a fit pays for each call, beyond its photons.
        group.throughput(Throughput::Elements(1));
        group.bench_function("one photon", |bencher| {
            bencher.iter(|| cases[5].1.solve(&device, Seed::new(1), 1).unwrap())
        });
    }
}

criterion_group!(benches, photons);
criterion_main!(benches);
