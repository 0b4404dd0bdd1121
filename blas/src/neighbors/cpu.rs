//! The search on the CPU: each thread takes a tile of queries past all tiles of points.

use super::screen::{TILE, floor};
use super::{Found, NeighborSearch, Queries};
use crate::distance::squared_distance;
use crate::host::{Shape, with_fma};
use crate::real::Sealed;
use crate::{Real, Result};
use astragal_gpu_runtime::{Buffer, Device, Element};
use rayon::prelude::*;

fn host<T: Element>(buffer: &Buffer<T>) -> &[T] {
    buffer.as_slice().expect("the search is on the CPU")
}

pub(super) fn search<T: Real>(
    device: &Device,
    search: &NeighborSearch<T>,
    queries: &Queries<'_, T>,
) -> Result<Found<T>> {
    let (length, tile) = (queries.count * queries.k, TILE * queries.k);
    let (mut rows, mut sums) = (vec![u32::MAX; length], vec![T::infinity(); length]);
    rows.par_chunks_mut(tile).zip(sums.par_chunks_mut(tile)).enumerate().for_each(|(tile, (rows, sums))| {
        with_fma(
            #[inline(always)]
            || search_tile(device, search, queries, tile, rows, sums),
        )
    });
    device.check_interrupt()?;
    Ok((rows, sums))
}

#[inline(always)]
fn search_tile<T: Real>(
    device: &Device,
    search: &NeighborSearch<T>,
    queries: &Queries<'_, T>,
    tile: usize,
    best_rows: &mut [u32],
    best_sums: &mut [T],
) {
    let (k, dimensions, depth) = (queries.k, search.points.columns(), search.packed.size().1);
    let (count, first) = (best_rows.len() / k, queries.first + tile * TILE);
    let panel = Shape::column_major(TILE, dimensions);
    let query_panel = (
        &host(&queries.packed.values)[tile * depth * TILE..],
        panel.block((0, 0), (count, dimensions)).transposed(),
    );
    let query_offsets = &host(&queries.packed.offsets)[tile * TILE..];
    let (points, query_points) = (host(search.points.buffer()), host(queries.points.buffer()));

    let (mut products, mut floors) = (vec![0f32; TILE * count], [f32::NEG_INFINITY; TILE]);
    let tiles = host(&search.packed.values)
        .chunks(depth * TILE)
        .zip(host(&search.packed.offsets).as_chunks::<TILE>().0);
    for ((values, offsets), rows) in
        tiles.zip(host(&search.rows).chunks(TILE)).take_while(|_| !device.is_interrupted())
    {
        (f32::host().multiply)(
            (&mut products, Shape::column_major(TILE, count)),
            false,
            1.0,
            (values, panel),
            query_panel,
            false,
        );
        for (query, products) in products.as_chunks::<TILE>().0.iter().enumerate() {
            let (least, mut any) = (floors[query], false);
            for lane in 0..TILE {
                any |= products[lane] + offsets[lane] >= least;
            }
            if !any {
                continue;
            }
            let (best_rows, best_sums) = (&mut best_rows[query * k..][..k], &mut best_sums[query * k..][..k]);
            let point = &query_points[(first + query) * dimensions..][..dimensions];
            for (lane, &row) in rows.iter().enumerate() {
                let is_itself = queries.leaves_out && row as usize == first + query;
                if products[lane] + offsets[lane] >= floors[query] && !is_itself {
                    insert(
                        best_rows,
                        best_sums,
                        row,
                        squared_distance(point, &points[row as usize * dimensions..]),
                    );
                    floors[query] = floor(query_offsets[query], best_sums[k - 1].wide());
                }
            }
        }
    }
}

/// Keeps a list in order of sum and then row, at its length.
#[inline(always)]
fn insert<T: Real>(rows: &mut [u32], sums: &mut [T], row: u32, sum: T) {
    let last = rows.len() - 1;
    if (sum, row) < (sums[last], rows[last]) {
        let ties = sums.partition_point(|&other| other < sum);
        let place = (ties..last).find(|&place| (sum, row) < (sums[place], rows[place])).unwrap_or(last);
        rows.copy_within(place..last, place + 1);
        sums.copy_within(place..last, place + 1);
        (rows[place], sums[place]) = (row, sum);
    }
}
