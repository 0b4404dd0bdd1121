//! New weights from the nodes' sums.
//!
//! The batch rule gives node i the weight `sum_j h(i, j) S_j / sum_j h(i, j) N_j`, where node j has won N_j rows whose sum
//! is S_j. The Gaussian h is a product of one factor along the rows and one down the columns, on hexagons and on a torus
//! too, so two passes of one dimension do it.

use super::Grid;
use astragal_kernel::{Float, Native};
use rayon::prelude::*;

/// The Gaussian ends at so many radii along an axis, where it is 3e-18.
const REACH: f64 = 9.0;

/// Fewer multiply-adds than this are not worth a thread.
const LEAST_WORK: usize = 1 << 18;

/// The factors of the two passes: each shift between nodes with its factor, if that is not 0. On a torus no shift is negative.
pub(super) struct Gaussian {
    /// Along a row that is indented by half a node less, by as much, and by half a node more.
    pub along: [Vec<(isize, f64)>; 3],
    pub down: Vec<(isize, f64)>,
}

impl Gaussian {
    pub(super) fn new(grid: Grid, radius: f64) -> Self {
        // Any radius far below the nodes' spacing does what 0 would.
        let radius = radius.max(1e-3);
        let factors = |nodes: usize, indent: f64, spacing: f64| {
            let shifts = if grid.is_toroidal() { 0 } else { 1 - nodes as isize }..nodes as isize;
            let radii =
                shifts.map(|shift| (shift, grid.gap(shift as f64 + indent, nodes) * spacing / radius));
            radii
                .filter(|shift| shift.1 <= REACH)
                .map(|(shift, radii)| (shift, libm::exp(-radii * radii / 2.0)))
                .collect()
        };
        Self {
            along: [-0.5, 0.0, 0.5].map(|indent| factors(grid.columns(), indent, 1.0)),
            down: factors(grid.rows(), 0.0, grid.row_height()),
        }
    }
}

/// `sums` has a row for each node: S and then N. A node beyond the reach of all rows keeps its weight.
pub(super) fn smooth<F: Float>(grid: Grid, radius: f64, sums: &[f64], weights: &mut [F]) {
    let (rows, columns, width) = (grid.rows(), grid.columns(), sums.len() / grid.nodes());
    let source = |target: usize, shift: isize, nodes: usize| {
        let source = target.checked_add_signed(shift)?;
        if source < nodes { Some(source) } else { grid.is_toroidal().then(|| source - nodes) }
    };
    let Gaussian { along, down } = Gaussian::new(grid, radius);
    let least_nodes = (LEAST_WORK / (width * down.len().max(along[1].len()))).max(1);

    // On hexagons, even and odd rows see the others from different places.
    let mut seen = vec![0.0; sums.len()];
    let kinds = if grid.is_hexagonal() { 2 } else { 1 };
    for kind in 0..kinds {
        seen.par_chunks_mut(width).enumerate().with_min_len(least_nodes).for_each(|(node, seen)| {
            let (row, column) = (node / columns, node % columns);
            let factors = &along[(1.0 + 2.0 * (grid.indent(row) - grid.indent(kind))) as usize];
            blend(seen, factors, |shift| {
                Some(&sums[(row * columns + source(column, shift, columns)?) * width..])
            });
        });
        let targets = weights.par_chunks_mut(width - 1).enumerate().with_min_len(least_nodes);
        targets.filter(|target| target.0 / columns % kinds == kind).for_each_init(
            || vec![0.0; width],
            |total, (node, weight)| {
                let (row, column) = (node / columns, node % columns);
                blend(total, &down, |shift| {
                    Some(&seen[(source(row, shift, rows)? * columns + column) * width..])
                });
                let count = total[width - 1];
                if count > 0.0 {
                    weight
                        .iter_mut()
                        .zip(total)
                        .for_each(|(weight, sum)| *weight = F::from_f64(*sum / count));
                }
            },
        );
    }
}

/// The sum of each factor times the row at its shift, in their order.
#[inline(always)]
fn blend<'s>(total: &mut [f64], factors: &[(isize, f64)], row: impl Fn(isize) -> Option<&'s [f64]>) {
    total.fill(0.0);
    Native::accelerated(
        #[inline(always)]
        || {
            for (row, factor) in factors.iter().filter_map(|&(shift, factor)| Some((row(shift)?, factor))) {
                total.iter_mut().zip(row).for_each(|(total, value)| *total = value.mul_add(factor, *total));
            }
        },
    );
}
