//! The search on the CPU: each thread takes a tile of queries past all tiles of points.

use super::screen::{TILE, floor};
use super::{Found, NeighborSearch, Queries};
use crate::distance::squared_distance;
use crate::host::{Shape, with_fma};
use crate::real::Sealed;
use crate::{Real, Result};
use astragal_gpu_runtime::{Buffer, Device, Element};
use rayon::prelude::*;

/// Where so many points of a tile pass the screen, the sums of all take less time than theirs one by one.
const CROWD: u32 = 6;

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

    let mut transposed = Vec::new();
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
        transposed.clear();
        for (query, products) in products.as_chunks::<TILE>().0.iter().enumerate() {
            let (least, mut passing) = (floors[query], 0);
            for lane in 0..TILE {
                passing += u32::from(products[lane] + offsets[lane] >= least);
            }
            if passing == 0 {
                continue;
            }
            let (best_rows, best_sums) = (&mut best_rows[query * k..][..k], &mut best_sums[query * k..][..k]);
            let point = &query_points[(first + query) * dimensions..][..dimensions];
            let all_sums = if passing >= CROWD {
                Some(sums_of_tile(point, (points, rows), &mut transposed))
            } else {
                None
            };
            for (lane, &row) in rows.iter().enumerate() {
                let is_itself = queries.leaves_out && row as usize == first + query;
                if products[lane] + offsets[lane] >= least && !is_itself {
                    let sum = match &all_sums {
                        Some(sums) => sums[lane],
                        None => squared_distance(point, &points[row as usize * dimensions..]),
                    };
                    insert(best_rows, best_sums, row, sum);
                }
            }
            floors[query] = floor(query_offsets[query], best_sums[k - 1].wide());
        }
    }
}

/// The sums that rank all points of a tile, side by side. `transposed` keeps the points by dimension for the next query.
#[inline(always)]
fn sums_of_tile<T: Real>(
    query: &[T],
    (points, rows): (&[T], &[u32]),
    transposed: &mut Vec<[T; TILE]>,
) -> [T; TILE] {
    if transposed.is_empty() {
        transposed.resize(query.len(), [T::zero(); TILE]);
        for (lane, &row) in rows.iter().enumerate() {
            transposed
                .iter_mut()
                .zip(&points[row as usize * query.len()..])
                .for_each(|it| it.0[lane] = *it.1);
        }
    }
    let mut all = [T::zero(); TILE];
    for (part, all) in all.as_chunks_mut::<32>().0.iter_mut().enumerate() {
        let mut sums = [T::zero(); 32];
        for (&own, others) in query.iter().zip(transposed.iter()) {
            for (sum, &other) in sums.iter_mut().zip(&others.as_chunks::<32>().0[part]) {
                *sum = (own - other).mul_add(own - other, *sum);
            }
        }
        *all = sums;
    }
    all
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
