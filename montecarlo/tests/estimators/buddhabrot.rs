//! The Buddhabrot.

use super::{assert_refused, resumed, stopped};
use astragal_gpu_runtime::{Device, Precision, Seed};
use astragal_montecarlo::buddhabrot::{BuddhabrotProblem, Window};
use astragal_rng::{HostStream, Random};
use astragal_testing::{assert_compiles, same_on_every_device};
use ndarray::Array3;

const SEED: Seed = Seed::new(1);

#[test]
fn the_counts_are_those_of_the_textbook_loop() {
    let (window, limits, least) = (Window { real: (-1.5, 0.5), imaginary: (-0.25, 0.75) }, [40, 600, 7], 3);
    let mut expected = Array3::<u64>::zeros((3, 16, 64));
    for item in 0..30_000 {
        let rng = HostStream::for_item(SEED, "buddhabrot", item);
        let [x, y] = [(); 2].map(|()| 4.0 * rng.uniform_open::<f64>().get() - 2.0);
        let orbit =
            std::iter::successors(Some((x, y)), |&(re, im)| Some((re * re - im * im + x, 2.0 * re * im + y)));
        let inside: Vec<_> = orbit.take(600).take_while(|(re, im)| re * re + im * im <= 4.0).collect();
        for (colour, _) in limits
            .iter()
            .enumerate()
            .filter(|(_, limit)| (least..=**limit).contains(&(inside.len() as u32 + 1)))
        {
            for (re, im) in inside.iter().filter(|(re, im)| *re >= -1.5 && *im <= 0.75) {
                expected
                    .get_mut((colour, ((0.75 - im) * 16.0) as usize, ((re + 1.5) * 32.0) as usize))
                    .into_iter()
                    .for_each(|count| *count += 1);
            }
        }
    }
    let problem = BuddhabrotProblem::new(window, [64, 16], limits)
        .unwrap()
        .with_least_iterations(least)
        .unwrap()
        .with_precision(Precision::F64);
    assert_eq!(same_on_every_device(|device| problem.solve(device, SEED, 30_000).unwrap()).visits, expected);
}

/// Förstemann (2012) counted pixels to an area of 1.50659. A limit of 20,000 adds about 0.0004.
#[test]
fn what_never_escapes_has_the_area_of_the_mandelbrot_set() {
    let problem = BuddhabrotProblem::new(Window::WHOLE, [8, 8], [20_000; 3]).unwrap();
    let result = problem.solve(&astragal_testing::devices().pop().unwrap(), SEED, 4_000_000).unwrap();
    // The orbits that are drawn start in the disc of radius 2.
    let share = result.orbits[0] as f64 / 4e6;
    let (area, error) =
        (4.0 * std::f64::consts::PI - 16.0 * share, 16.0 * (share * (1.0 - share) / 4e6).sqrt());
    assert!((area - 1.507).abs() < 4.0 * error, "{area} +- {error}");
}

/// When this changes, the solver's revision has to rise, and the changelog has to say so.
#[test]
fn stopping_keeps_the_picture_so_far() {
    let problem = BuddhabrotProblem::new(Window::WHOLE, [300, 200], [2000, 200, 20]).unwrap();
    assert_compiles(problem.kernel().unwrap().cuda());
    let job = problem.job(SEED, 100_000).unwrap();
    let (so_far, bytes) = stopped(&job, 20_000);
    assert_eq!(so_far, problem.solve(&Device::cpu(), SEED, 20_020).unwrap());
    let whole = same_on_every_device(|device| problem.solve(device, SEED, 100_000).unwrap());
    assert_eq!(resumed(&job, &bytes).unwrap(), whole);
    assert_eq!(
        format!("{:?}, {}", whole.orbits, whole.digest()),
        "[69190, 69096, 67854], 48e0af3c6cd5cd5db395c2a9b79573bc"
    );
    let picture = whole.picture();
    assert!(picture[[0, 0, 0]] == 0 && picture.iter().filter(|&&level| level == 255).count() > 100);
}

#[test]
fn what_cannot_be_drawn_is_refused() {
    let new = BuddhabrotProblem::new;
    assert_refused(
        new(Window { real: (1.0, -1.0), ..Window::WHOLE }, [9, 9], [9; 3]),
        "real edges must ascend",
    );
    assert_refused(new(Window::WHOLE, [0, 9], [9; 3]), "not 0 x 9");
    assert_refused(new(Window::WHOLE, [60_000, 60_000], [9; 3]), "at most 33554432 pixels");
    assert_refused(new(Window::WHOLE, [9, 9], [9, 1, 9]), "not 1");
    assert_refused(new(Window::WHOLE, [9, 9], [9; 3]).unwrap().with_least_iterations(10), "no orbit");
}

#[test]
fn narrow_pixels_and_long_orbits_are_followed_in_f64() {
    let precision = |window, limit| BuddhabrotProblem::new(window, [800; 2], [limit; 3]).unwrap().precision();
    let detail = Window { real: (-0.7501, -0.75), imaginary: (0.1, 0.1001) };
    assert_eq!(
        [precision(Window::WHOLE, 5000), precision(detail, 5000), precision(Window::WHOLE, 1_000_000)],
        [Precision::F32, Precision::F64, Precision::F64]
    );
}
