//! Meshes hold their walkers, and points fill them.

use super::*;
use astragal_testing::{assert_agrees, data, on_every_device};
use ndarray::{ArrayView1, array};
use std::collections::HashMap;

/// A test for inside that shares nothing with the solver's: Möller and Trumbore's, on a ray along z.
fn is_inside(mesh: &Mesh) -> impl Fn(ArrayView1<'_, f64>) -> bool + use<> {
    let Domain { low, high, .. } = mesh.domain(Boundary::Walled);
    let bucket = move |x: f64, axis: usize| (200.0 * (x - low[axis]) / (high[axis] - low[axis])) as i32;
    let mut buckets = HashMap::<_, Vec<Triangle>>::new();
    for triangle in mesh.triangles() {
        let [across, along] = [0, 1]
            .map(|axis| triangle.map(|corner| bucket(corner[axis], axis)))
            .map(|[a, b, c]| a.min(b).min(c)..=a.max(b).max(c));
        across.for_each(|x| along.clone().for_each(|y| buckets.entry((x, y)).or_default().push(*triangle)));
    }
    move |point| {
        let is_met = |[a, b, c]: &&Triangle| {
            let [first, second, offset] =
                [*b, *c, [point[0], point[1], point[2]]].map(|to| [0, 1, 2].map(|axis| to[axis] - a[axis]));
            let determinant = first[0] * second[1] - first[1] * second[0];
            let (u, v) = (
                (offset[0] * second[1] - offset[1] * second[0]) / determinant,
                (first[0] * offset[1] - first[1] * offset[0]) / determinant,
            );
            u > 0.0 && v > 0.0 && u + v < 1.0 && u * first[2] + v * second[2] > offset[2]
        };
        buckets
            .get(&(bucket(point[0], 0), bucket(point[1], 1)))
            .is_some_and(|near| near.iter().filter(is_met).count() % 2 == 1)
    }
}

/// Each with its stated volume.
fn real_meshes() -> Vec<(Mesh, f64)> {
    let read = |(name, unit, volume)| {
        Some((Mesh::read(data(&format!("montecarlo/mesh/{name}"))?, unit).unwrap(), volume))
    };
    [("hexagonal_packed_spheres.ply", UM, 52.55564e-18), ("neuron-model.stl", 1.0, 2.315290e-15)]
        .into_iter()
        .filter_map(read)
        .collect()
}

/// A star with knife edges and needle points, a hollow in it, and a fin that is there twice.
fn thorny() -> Mesh {
    let mut triangles = lathe(
        &[
            [0.0, -9.0 * UM],
            [0.2 * UM, -UM],
            [6.0 * UM, 0.0],
            [0.5 * UM, 0.3 * UM],
            [3.0 * UM, 4.0 * UM],
            [0.0, UM],
        ],
        5,
    );
    triangles.extend(ball(0.2 * UM, 3));
    let fin = [[UM, 0.0, -0.2 * UM], [0.0, UM, -0.3 * UM], [5.0 * UM, 5.0 * UM, 2.0 * UM]];
    mesh(&[triangles, vec![fin, fin]].concat())
}

#[test]
fn no_walker_leaks() {
    let cases = real_meshes().into_iter().map(|(mesh, _)| (mesh, Start::Inside, 200_000));
    for (mesh, start, on_gpu) in
        cases.chain([(thorny(), Start::Inside, 20_000), (thorny(), Start::Outside, 20_000)])
    {
        let (is_inside, domain) = (is_inside(&mesh), mesh.domain(Boundary::Walled));
        let substrate = Substrate::new(Geometry::Mesh(mesh.clone()), domain).unwrap();
        on_every_device(|device| {
            let (walkers, steps) = if device.is_gpu() {
                (on_gpu, if on_gpu > 20_000 { 50_000 } else { 5000 })
            } else {
                (2000, 500)
            };
            let problem = problem(&substrate, start.clone(), &wait(f64::from(steps) * 2e-5))
                .with_steps(steps)
                .unwrap()
                .with_positions(true);
            let walk = problem.solve(device, Seed::new(1), walkers).unwrap();
            let strays = [&walk.starts, &walk.positions].map(|points| {
                points
                    .rows()
                    .into_iter()
                    .filter(|point| is_inside(*point) != (start == Start::Inside))
                    .count()
            });
            println!("{walkers} x {steps} steps, {:e} of them shortened", walk.shortened_steps);
            assert!(strays == [0, 0] && walk.positions.nrows() as u64 == walkers, "{strays:?}");
            assert!(walk.mean_square_displacement.value > UM * UM && walk.shortened_steps < 1e-3);
        });
    }
}

#[test]
fn points_fill_meshes_in_proportion_to_their_volumes() {
    // Beside each stands a cube of its stated volume.
    let bricks = [brick([[0.0; 3], [UM; 3]]), brick([[0.2 * UM; 3], [0.7 * UM; 3]])].concat();
    for (shape, volume) in real_meshes().into_iter().chain([(mesh(&bricks), 0.875e-18)]) {
        let (Domain { high, .. }, side) = (shape.domain(Boundary::Walled), libm::cbrt(volume));
        let corner = [high[0] + side / 7.0, high[1] - side, high[2] - side];
        let both = mesh(&[shape.triangles(), &brick([corner, corner.map(|x| x + side)])].concat());
        let is_inside = is_inside(&both);
        on_every_device(|device| {
            let count = if device.is_gpu() { 1_000_000 } else { 50_000 };
            let points = both.points_inside(device, Seed::new(1), count).unwrap();
            assert!(points.rows().into_iter().all(&is_inside));
            assert_agrees(
                "its share",
                share(points.column(0).iter().filter(|&&x| x <= high[0]).count() as u64, count),
                0.5,
                0.0,
            );
        });
    }
}

#[test]
fn a_periodic_face_is_a_wall_where_a_closed_mesh_does_not_match_across_it() {
    // Half of the part beyond the face comes back in through the opposite one.
    let bricks = [
        brick([[0.0, 0.0, 0.0], [3.0 * UM, UM, UM]]),
        brick([[-3.0 * UM, 0.5 * UM, 0.0], [-UM, 1.5 * UM, UM]]),
    ]
    .concat();
    let (is_inside, substrate) = (
        is_inside(&mesh(&bricks)),
        Substrate::new(Geometry::Mesh(mesh(&bricks)), cube(2.0 * UM, Boundary::Periodic)).unwrap(),
    );
    let problem = problem(&substrate, Start::Points(array![[UM, 0.2 * UM, 0.5 * UM]]), &wait(0.02))
        .with_steps(300)
        .unwrap()
        .with_positions(true);
    on_every_device(|device| {
        let ends = solve(&problem, device, 3000).positions;
        assert_agrees(
            "beyond",
            share(ends.column(0).iter().filter(|&&x| x > 2.0 * UM).count() as u64, ends.nrows() as u64),
            1.0 / 3.0,
            0.0,
        );
        assert!(
            ends.mapv(|x| if x > 2.0 * UM { x - 4.0 * UM } else { x }).rows().into_iter().all(&is_inside)
        );
    });
}

#[test]
fn an_open_mesh_has_walls_and_no_inside() {
    let open = mesh(&brick([[0.0; 3], [UM; 3]])[1..]);
    let refusal = open.points_inside(&Device::cpu(), Seed::new(1), 1).unwrap_err().to_string();
    assert!(refusal.contains("not closed") && refusal.contains("3 edges"), "{refusal}");
    let protocol = Protocol::pulsed(&wait(0.01)).unwrap();
    assert!(
        DiffusionProblem::new(in_its_box(open), Compartment::new(WATER), Start::Outside, protocol).is_err()
    );

    // A tube without ends goes on through the periodic box. The second walker starts on it, a period away.
    let tube = in_its_box(mesh(&lathe(&[[UM, 0.0], [UM, UM]], 4)));
    let problem = problem(
        &tube,
        Start::Points(array![[0.0, 0.0, 0.5 * UM], [0.5 * UM, 0.5 * UM, 1.5 * UM]]),
        &wait(0.01),
    );
    on_every_device(|device| {
        let paths = solve(&problem.clone().with_trajectories(2), device, 2).trajectories;
        let first = paths.index_axis(ndarray::Axis(0), 0);
        assert!(paths.dim() == (2, 1001, 3) && (paths[[1, 0, 2]] / UM - 1.5).abs() < 1e-4);
        assert!(first.rows().into_iter().all(|point| point[0].abs() + point[1].abs() < UM));
        assert!(first.column(2).iter().any(|z| z.abs() > 2.0 * UM));
    });
}
