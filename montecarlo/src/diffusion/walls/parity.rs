//! Which cells of a grid are inside a closed surface.

use super::grid::INSIDE;
use crate::vector::{Point, bounds};

/// The point of each cell that is tested. No plane of a tidy mesh goes through it.
pub(super) const PROBE: Point = [0.513_731_586_209_7, 0.471_902_837_465_1, 0.529_164_073_819_3];

/// `INSIDE` for each cell whose probe has an odd number of triangles before it along x.
pub(super) fn inside_cells(triangles: &[[Point; 3]], shape: [usize; 3]) -> Vec<u8> {
    let mut cells = vec![0; shape.iter().product()];
    for triangle in triangles {
        let [low, high] = bounds(*triangle);
        let first_after = |axis: usize, place: f64| ((place - PROBE[axis]).ceil() as usize).min(shape[axis]);
        for z in first_after(2, low[2])..first_after(2, high[2]) {
            for y in first_after(1, low[1])..first_after(1, high[1]) {
                // The two triangles at an edge get the same product with opposite signs, so a ray meets just one of them.
                let [a, b, c] = triangle
                    .map(|corner| [corner[1] - (y as f64 + PROBE[1]), corner[2] - (z as f64 + PROBE[2])]);
                let shares = [(b, c), (c, a), (a, b)].map(|(from, to)| from[0] * to[1] - from[1] * to[0]);
                if shares.iter().all(|&share| share > 0.0) || shares.iter().all(|&share| share < 0.0) {
                    let weighted = shares.iter().zip(triangle).map(|(share, corner)| share * corner[0]);
                    let x = first_after(0, weighted.sum::<f64>() / shares.iter().sum::<f64>());
                    if x < shape[0] {
                        cells[x + shape[0] * (y + shape[1] * z)] ^= INSIDE;
                    }
                }
            }
        }
    }
    for row in cells.chunks_exact_mut(shape[0]) {
        (1..row.len()).for_each(|x| row[x] ^= row[x - 1]);
    }
    cells
}
