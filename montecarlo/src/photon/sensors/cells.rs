//! A grid that tells a photon which sensors are near, and how far it can go without meeting another.

use crate::Result;
use astragal_gpu_runtime::{Buffer, Device};
use ndarray::ArrayView2;
use std::sync::Arc;

/// In cells: a cell lists the sensors this near, and knows how far the others are up to the horizon.
const LISTED_WITHIN: f64 = 0.5;
const HORIZON: f64 = 4.0;

/// A cell's byte holds its reach in these parts of a cell, rounded down, and in its top bit whether it has a list. So most
/// steps read one byte, from a table that stays in the cache.
pub(super) const PARTS: f64 = 32.0;
pub(super) const HAS_LIST: u32 = 128;

const CELLS_PER_SENSOR: f64 = 64.0;
const MOST_CELLS: f64 = 4e6;

#[derive(Debug)]
pub(super) struct Cells {
    /// The grid's first corner, and the edge of a cell, in cm. The rest is in cells from that corner.
    origin: [f64; 3],
    pub size: f64,
    pub shape: [usize; 3],
    /// For each cell, with x fastest: its byte, and where its list starts. The last list's end follows.
    pub bytes: Arc<Buffer<u8>>,
    pub starts: Arc<Buffer<u32>>,
    pub lists: Arc<Buffer<u32>>,
    /// Each sensor's centre and radius.
    pub spheres: Vec<[f64; 4]>,
}

/// The rows of a table of two or three columns, in three dimensions.
pub(super) fn points(table: ArrayView2<'_, f64>) -> Vec<[f64; 3]> {
    table
        .rows()
        .into_iter()
        .map(|row| std::array::from_fn(|axis| row.get(axis).copied().unwrap_or(0.0)))
        .collect()
}

impl Cells {
    pub(super) fn new(centres: &[[f64; 3]], radii: &[f64]) -> Result<Self> {
        let widest = radii.iter().copied().fold(0.0, f64::max);
        let coordinates = |axis: usize| centres.iter().map(move |centre| centre[axis]);
        let origin: [f64; 3] =
            std::array::from_fn(|axis| coordinates(axis).fold(f64::MAX, f64::min) - widest);
        let extent: [f64; 3] =
            std::array::from_fn(|axis| coordinates(axis).fold(f64::MIN, f64::max) + widest - origin[axis]);
        let counts = |size: f64| extent.map(|extent| (extent / size).ceil().max(1.0));
        // Filling the grid visits the cells around each sensor, which for a large one are many.
        let visits = |size: f64| -> f64 {
            radii
                .iter()
                .map(|radius| {
                    counts(size)
                        .iter()
                        .map(|count| count.min(2.0 * (radius / size + HORIZON) + 2.0))
                        .product::<f64>()
                })
                .sum()
        };
        let (mut size, sensors) = (2.0 * radii.iter().copied().fold(widest, f64::min), centres.len() as f64);
        while counts(size).iter().product::<f64>() > (CELLS_PER_SENSOR * sensors).min(MOST_CELLS)
            || visits(size) > 2000.0 * sensors + 2e7
        {
            size *= 1.125;
        }
        let shape = counts(size).map(|count| count as usize);
        let sphere = |(centre, radius): (&[f64; 3], &f64)| {
            std::array::from_fn(|part| if part < 3 { centre[part] - origin[part] } else { *radius } / size)
        };
        let spheres: Vec<[f64; 4]> = centres.iter().zip(radii).map(sphere).collect();

        let (mut reaches, mut listed) = (vec![HORIZON; shape.iter().product()], Vec::new());
        for (sensor, sphere) in (0u32..).zip(&spheres) {
            // The cells along an axis, each with the square of its gap to the centre.
            let near = |axis: usize| {
                let (centre, span) = (sphere[axis], HORIZON + sphere[3]);
                let gap = |cell: usize| (cell as f64 - centre).max(centre - cell as f64 - 1.0).max(0.0);
                Vec::from_iter(
                    ((centre - span) as usize..shape[axis].min((centre + span) as usize + 1))
                        .map(|cell| (cell, gap(cell) * gap(cell))),
                )
            };
            let [xs, ys, zs] = [0, 1, 2].map(near);
            for (z, y) in zs.iter().flat_map(|z| ys.iter().map(move |y| (z, y))) {
                for x in &xs {
                    let (cell, distance) =
                        (x.0 + shape[0] * (y.0 + shape[1] * z.0), (x.1 + y.1 + z.1).sqrt() - sphere[3]);
                    match distance < LISTED_WITHIN {
                        true => listed.push((cell, sensor)),
                        false => reaches[cell] = reaches[cell].min(distance),
                    }
                }
            }
        }
        listed.sort_unstable();
        let starts = Vec::from_iter(
            (0..=reaches.len()).map(|cell| listed.partition_point(|entry| entry.0 < cell) as u32),
        );
        let byte = |(reach, list): (&f64, &[u32])| {
            (reach * PARTS) as u8 - 1 + if list[0] < list[1] { HAS_LIST as u8 } else { 0 }
        };
        Ok(Self {
            origin,
            size,
            shape,
            bytes: Buffer::from_slice(
                &Device::cpu(),
                &Vec::from_iter(reaches.iter().zip(starts.windows(2)).map(byte)),
            )?
            .into(),
            starts: Buffer::from_slice(&Device::cpu(), &starts)?.into(),
            lists: Buffer::from_slice(&Device::cpu(), &Vec::from_iter(listed.iter().map(|entry| entry.1)))?
                .into(),
            spheres,
        })
    }

    /// A point in cm, in cells from the corner.
    pub(super) fn locate(&self, point: [f64; 3]) -> [f64; 3] {
        std::array::from_fn(|axis| (point[axis] - self.origin[axis]) / self.size)
    }
}
