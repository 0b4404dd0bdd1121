//! Kohonen's batch map, pair by pair.

use astragal_learn::som::Grid;
use ndarray::{Array1, Array2, ArrayView1};

/// All nodes with their distances, from the nearest on.
pub(super) fn ranking(row: ArrayView1<'_, f32>, weights: &Array2<f32>) -> Vec<(f64, usize)> {
    let square = |weight: ArrayView1<'_, f32>| {
        let differences = row.iter().zip(weight).map(|(&a, &b)| f64::from(a) - f64::from(b));
        differences.fold(0.0, |sum, difference| difference.mul_add(difference, sum))
    };
    let mut squares = Vec::from_iter(weights.rows().into_iter().map(square).zip(0..));
    squares.sort_by(|a, b| a.0.total_cmp(&b.0));
    squares.into_iter().map(|(square, node)| (square.sqrt(), node)).collect()
}

/// The distance between two nodes on the sheet; on a torus, to the nearest of nine images.
pub(super) fn spacing(grid: Grid, first: usize, second: usize) -> f64 {
    let (indent, height) = if grid.is_hexagonal() { (0.5, 3f64.sqrt() / 2.0) } else { (0.0, 1.0) };
    let [a, b] = [first, second].map(|node| {
        let (row, column) = (node / grid.columns(), node % grid.columns());
        (column as f64 + indent * (row % 2) as f64, row as f64)
    });
    let turns: &[f64] = if grid.is_toroidal() { &[-1.0, 0.0, 1.0] } else { &[0.0] };
    let images = turns.iter().flat_map(|across| turns.iter().map(move |down| (across, down)));
    let distance = |(across, down): (&f64, &f64)| {
        libm::hypot(
            a.0 - b.0 + across * grid.columns() as f64,
            (a.1 - b.1 + down * grid.rows() as f64) * height,
        )
    };
    images.map(distance).fold(f64::INFINITY, f64::min)
}

/// For each node its new weight, and the sum of the neighbourhood over all rows.
pub(super) fn epoch(
    grid: Grid,
    radius: f64,
    data: &Array2<f32>,
    weights: &Array2<f32>,
) -> Vec<(Array1<f64>, f64)> {
    let winners = Vec::from_iter(data.rows().into_iter().map(|row| ranking(row, weights)[0].1));
    let new_weight = |node| {
        let (mut sum, mut mass) = (Array1::zeros(data.ncols()), 0.0);
        for (row, &winner) in data.rows().into_iter().zip(&winners) {
            let radii = spacing(grid, node, winner) / radius;
            let share = libm::exp(-radii * radii / 2.0);
            sum.scaled_add(share, &row.mapv(f64::from));
            mass += share;
        }
        (sum / mass, mass)
    };
    (0..weights.nrows()).map(new_weight).collect()
}
