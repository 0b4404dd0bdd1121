//! Permeable walls and relaxation.

use super::*;
use astragal_montecarlo::diffusion::Packing;
use astragal_testing::{assert_agrees, on_every_device};

/// Each with the share of its volume that is inside, and that part's surface over its volume.
fn cells() -> [(Substrate, f64, f64); 3] {
    let (radius, domain) = (2.0 * UM, cube(2.5 * UM, Boundary::Periodic));
    // The wall between the two bricks is there twice.
    let bricks = [-1.0, 0.0]
        .map(|x| brick([[x * radius, -radius, -radius], [(x + 1.0) * radius, radius, radius]]))
        .concat();
    [
        (Substrate::new(Geometry::Sphere { radius }, domain).unwrap(), 0.512 * PI / 6.0, 3.0 / radius),
        (
            Substrate::packed(&Packing::Random { radii: vec![radius; 9], seed: Seed::new(1) }, 0.4).unwrap(),
            0.4,
            2.0 / radius,
        ),
        (Substrate::new(Geometry::Mesh(mesh(&bricks)), domain).unwrap(), 0.512, 3.0 / radius),
    ]
}

#[test]
fn slow_exchange_has_the_rate_of_permeability_times_surface_over_volume() {
    let (permeability, time) = (5e-6, 0.04);
    for (substrate, inside, surface) in cells() {
        let problem = problem(&substrate, Start::Inside, &wait(time))
            .with_permeability(permeability)
            .unwrap()
            .with_steps(200)
            .unwrap();
        let expected = (1.0 - inside) * (1.0 - libm::exp(-permeability * surface * time / (1.0 - inside)));
        on_every_device(|device| {
            let walk = solve(&problem, device, 50_000);
            assert_agrees("the exchanged", share(walk.inside.exchanged, walk.walkers), expected, 0.001);
        });
    }
}

#[test]
fn fast_exchange_keeps_the_density_uniform_and_averages_the_relaxation() {
    let mut slow = Compartment::new(WATER / 4.0);
    slow.t2 = 0.1;
    for (substrate, inside, _) in cells() {
        let problem = problem(&substrate, Start::Anywhere, &[wait(0.03)[0], wait(0.01)[0]])
            .with_inside(slow)
            .unwrap()
            .with_steps(300)
            .unwrap();
        on_every_device(|device| {
            let walk = solve(&problem.clone().with_permeability(1.0).unwrap(), device, 30_000);
            assert_agrees("at first", share(walk.inside.walkers, walk.walkers), inside, 0.0);
            assert_agrees(
                "at last",
                share(walk.inside.walkers - walk.inside.exchanged + walk.outside.exchanged, walk.walkers),
                inside,
                0.0,
            );
            assert_agrees("the late echo", walk.signals[0], libm::exp(-0.3 * inside), 0.001);
            assert_agrees("the early echo", walk.signals[1], libm::exp(-0.1 * inside), 0.001);

            let walk = solve(&problem, device, 2000);
            assert_eq!(
                (walk.inside.exchanged, walk.outside.exchanged, walk.outside.signals[0].value),
                (0, 0, 1.0)
            );
            assert_agrees("without exchange", walk.inside.signals[1], libm::exp(-0.1), 1e-7);
        });
    }
}

#[test]
fn parallel_membranes_slow_diffusion_as_resistances_in_series() {
    // Across them, 1 / D gains 1 / (permeability x spacing). They are an open sheet in a periodic box or in its face, or the
    // walls of cells that fill it.
    let (permeability, time) = (1e-3, 0.1);
    let sheet = |x: f64| brick([[x, -UM, -UM], [x + UM, UM, UM]])[8..10].to_vec();
    for triangles in [sheet(0.3 * UM), sheet(UM), brick([[-UM; 3], [UM; 3]])] {
        let substrate =
            Substrate::new(Geometry::Mesh(mesh(&triangles)), cube(UM, Boundary::Periodic)).unwrap();
        let problem =
            problem(&substrate, Start::Anywhere, &wait(time)).with_permeability(permeability).unwrap();
        let problem = problem.with_positions(true).with_steps(1500).unwrap();
        on_every_device(|device| {
            let walk = solve(&problem, device, 4000);
            let squares = (&walk.positions - &walk.starts).column(0).mapv(|x| x * x / (2.0 * WATER * time));
            let (value, count) = (squares.mean().unwrap(), squares.len() as f64);
            assert_agrees("across", Estimate { value, error: value * (2.0 / count).sqrt() }, 0.5, 0.01);
        });
    }
}
