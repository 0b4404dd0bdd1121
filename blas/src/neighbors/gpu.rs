//! The search on a GPU: the launches of `neighbors.cu`.
//!
//! The points go by in slabs, each three times as large as all before it. Since they are shuffled, about 3 k of a slab
//! beat a query's neighbours so far. The screen lists them, and the merge ranks them and raises the floor.

use super::screen::TILE;
use super::{Found, NeighborSearch, Queries, source};
use crate::gpu::{Kernel, THREADS, size};
use crate::{Real, Result};
use astragal_gpu_runtime::Buffer;

/// The most tiles of points that a block screens.
pub(super) const MOST_RUN: usize = 16;

/// The candidates that a query can list in a slab. With more, as among many equal points, it ranks the whole slab.
pub(super) fn capacity(k: usize) -> usize {
    8 * k + 256
}

pub(super) fn search<T: Real>(search: &NeighborSearch<T>, queries: &Queries<'_, T>) -> Result<Found<T>> {
    let (device, source, count, k) = (search.device(), source::<T>(), queries.count, queries.k);
    let (screen, merge) = (Kernel::new(device, &source, "screen")?, Kernel::new(device, &source, "merge")?);
    let ((tiles, depth), query_tiles) = (search.packed.size(), queries.packed.size().0);
    let (mut rows, mut sums) =
        (Buffer::<u32>::zeros(device, &[count, k])?, Buffer::<T>::zeros(device, &[count, k])?);
    let (mut floors, mut counts) =
        (Buffer::<f32>::zeros(device, &[count])?, Buffer::<u32>::zeros(device, &[count])?);
    let mut candidates = Buffer::<u32>::zeros(device, &[count, capacity(k)])?;
    let enough_blocks = 32 * device.info().processors;

    let mut slab = 0..(2 * k).div_ceil(TILE).min(tiles);
    while !slab.is_empty() {
        if slab.start > 0 {
            let run = (slab.len() * query_tiles / enough_blocks).clamp(1, MOST_RUN);
            let arguments = [
                (&queries.packed.values).into(),
                size(count),
                (&search.packed.values).into(),
                (&search.packed.offsets).into(),
                size(depth),
                size(slab.start),
                size(slab.end),
                size(run),
                (&floors).into(),
                (&mut counts).into(),
                (&mut candidates).into(),
                size(capacity(k)),
            ];
            // SAFETY: the arguments match, the slab lies among the tiles, and lists are checked against their capacity.
            unsafe { screen.launch(query_tiles * slab.len().div_ceil(run), THREADS, &arguments) }?;
        }
        let arguments = [
            queries.points.buffer().into(),
            (&queries.packed.offsets).into(),
            size(queries.first),
            size(count),
            size(queries.leaves_out.into()),
            search.points.buffer().into(),
            size(search.points.columns()),
            (&search.rows).into(),
            size(slab.start * TILE),
            size((slab.end * TILE).min(search.rows.len())),
            (&mut floors).into(),
            (&mut counts).into(),
            (&candidates).into(),
            size(capacity(k)),
            size(k),
            (&mut rows).into(),
            (&mut sums).into(),
        ];
        // SAFETY: the arguments match, and the screen lists only places that have a point.
        unsafe { merge.launch_over(32 * count, &arguments) }?;
        slab = slab.end..(4 * slab.end).min(tiles);
    }
    Ok((rows.to_vec()?, sums.to_vec()?))
}
