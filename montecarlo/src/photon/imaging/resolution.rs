//! Whether `f32` resolves a scene's pixels, gates and gaps.

use super::planes::Planes;
use super::{Column, ImagingProblem};
use crate::precision::{resolves, resolves_bins};
use crate::vector::norm;

pub(super) fn suits_f32(problem: &ImagingProblem) -> bool {
    let (planes, ImagingProblem { camera, target, medium, source, .. }) = (Planes::new(problem), problem);
    let places = [source.position, camera.position].into_iter().chain(target.iter().map(|it| it.position));
    let places = Vec::from_iter(places.map(|place| planes.relative(place)));
    let free_path = 1.0 / medium.scattering;

    // A slanted beam from afar enters the medium far to the side of the origin, and a wide one anywhere across its width.
    let entry = source.reach() + source.slope() * places[0][2].abs();
    let across = places.iter().map(|&[x, y, _]| libm::hypot(x, y)).fold(entry, f64::max);
    let pixels = camera.lens.is_none_or(|lens| {
        let (side, blur) = (lens.pixels.0.max(lens.pixels.1), 1.0 - lens.sensor_distance / lens.focal_length);
        resolves(lens.pixel_size, blur * (across + camera.radius)) && resolves_bins(1.0, side, side as f64)
    });
    let sideways = resolves(camera.radius, across)
        && resolves(free_path, entry)
        && target.iter().all(|target| resolves(target.pixel_size, across));
    let gaps = planes.sorted.windows(2).all(|pair| {
        let [low, high] = [pair[0].0, pair[1].0];
        low == high || resolves(high - low, low.abs().max(high.abs()))
    });

    let gates = camera.gates.is_none_or(|gates| gates.suit_f32());
    let is_timed = problem.limits.path.is_some()
        || problem
            .columns
            .iter()
            .any(|column| matches!(column, Column::Path | Column::Time | Column::TargetPath));
    let farthest = places.into_iter().map(norm).fold(0.0, f64::max);
    let paths = !is_timed || resolves(free_path.min(problem.faces[1] - problem.faces[0]), farthest);
    pixels && sideways && gaps && gates && paths
}
