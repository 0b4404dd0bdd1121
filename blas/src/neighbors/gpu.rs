//! The search on a GPU.
//!
//! The points go by in slabs, each three times as large as all before it. Since they are shuffled, about 3 k of a slab
//! beat a query's neighbours so far. The screen lists them, and the merge ranks them and raises the floor.
//!
//! Among equal points, or in a tight cluster far from the centre, the screen cannot tell enough points apart, and a query's list
//! overflows. Such a query is *crowded*. It goes through the slab again, with the exact sums in place of the screen.

use super::screen::{DEPTH, TILE, UNDERFLOW};
use super::{Found, NeighborSearch, Queries, half};
use crate::gpu::{Kernel, THREADS, size};
use crate::{Real, Result};
use astragal_gpu_runtime::{Arg, Buffer};

/// The most tiles of points that a block screens.
const MOST_RUN: usize = 16;

/// The queries and the points of a block of the exact screen.
const fn side<T>() -> usize {
    512 / size_of::<T>()
}

pub(crate) fn source<T: Real>() -> String {
    let file = format!(
        "constexpr double UNDERFLOW = {UNDERFLOW:e};\n{}{}",
        include_str!("single.cu"),
        include_str!("rank.cu")
    );
    crate::gpu::source::<T>(
        &[("TILE", TILE), ("DEPTH", DEPTH), ("MOST_RUN", MOST_RUN), ("SIDE", side::<T>())],
        &file,
    )
}

pub(crate) fn half_source<T: Real>() -> String {
    crate::gpu::source::<T>(&[], &[half::CUDA, include_str!("half.cu")].concat())
}

/// The candidates that a query can list in a slab. Ranking more would take longer than the exact screen.
pub(super) fn capacity(k: usize, points: usize) -> usize {
    8 * k + 256 + (points / 256).min(1 << 14)
}

pub(super) fn search<T: Real>(search: &NeighborSearch<T>, queries: &Queries<'_, T>) -> Result<Found<T>> {
    let (device, source, count, k) = (search.device(), source::<T>(), queries.count, queries.k);
    let (exact, merge) =
        (Kernel::new(device, &source, "screen_exactly")?, Kernel::new(device, &source, "merge")?);
    let ((tiles, depth), dimensions) = (search.packed.size(), search.points.columns());
    let (screen, query_blocks, depth) = match search.frame.half_scale {
        Some(_) => {
            (Kernel::new(device, &half_source::<T>(), "screen_halves")?, count.div_ceil(256), depth / 8)
        }
        None => (Kernel::new(device, &source, "screen")?, count.div_ceil(TILE), depth),
    };
    let (stream, capacity) = (device.stream(), capacity(k, search.rows.len()));
    let words = |shape: &[usize]| Buffer::<u32>::zeros(device, shape);
    let (mut rows, mut sums) = (words(&[count, k])?, Buffer::<T>::zeros(device, &[count, k])?);
    let (mut floors, mut counts) = (Buffer::<f32>::zeros(device, &[count])?, words(&[count])?);
    let (mut candidates, mut crowded) = (words(&[count, capacity])?, words(&[1 + count])?);
    // `Batch` of rank.cu. All work stays on this stream, so the addresses are lent once.
    let batch = [
        queries.points.buffer().raw(&stream)?,
        search.points.buffer().raw(&stream)?,
        search.rows.raw(&stream)?,
        queries.packed.offsets.raw(&stream)?,
        floors.raw_mut(&stream)?,
        counts.raw_mut(&stream)?,
        candidates.raw_mut(&stream)?,
        crowded.raw_mut(&stream)?,
        rows.raw_mut(&stream)?,
        sums.raw_mut(&stream)?,
        queries.first as u64,
        queries.leaves_out.into(),
        dimensions as u64,
        capacity as u64,
        k as u64,
        search.frame.half_scale.map_or(1.0, |scale| scale * scale).to_bits(),
    ];
    let batch = || Arg::bytes(bytemuck::bytes_of(&batch));
    let enough_blocks = 32 * device.info().processors;

    let mut slab = 0..(2 * k).div_ceil(TILE).min(tiles);
    while !slab.is_empty() {
        let (start, end) = (slab.start * TILE, (slab.end * TILE).min(search.rows.len()));
        if start > 0 {
            let run = (slab.len() * query_blocks / enough_blocks).clamp(1, MOST_RUN);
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
                size(capacity),
            ];
            // SAFETY: the arguments match, the slab lies among the tiles, and lists are checked against their capacity.
            unsafe { screen.launch(query_blocks * slab.len().div_ceil(run), THREADS, &arguments) }?;
        }
        // SAFETY: the arguments match, and the screens list only places that have a point.
        let rank = |count: usize, of_crowded: usize| unsafe {
            merge.launch_over(32 * count, &[batch(), size(count), size(of_crowded), size(start), size(end)])
        };
        rank(count, 0)?;
        if end - start > capacity
            && let count @ 1.. = crowded.get(0)? as usize
        {
            let blocks = count.div_ceil(side::<T>()) * (end - start).div_ceil(side::<T>());
            device.in_short_launches(blocks, 2048 * dimensions, |blocks| {
                let arguments = [batch(), size(count), size(start), size(end), size(blocks.start)];
                // SAFETY: the arguments match, and so many queries are crowded.
                unsafe { exact.launch(blocks.len(), THREADS, &arguments) }
            })?;
            rank(count, 1)?;
            crowded.set(0, 0)?;
        }
        slab = slab.end..(4 * slab.end).min(tiles);
    }
    Ok((rows.to_vec()?, sums.to_vec()?))
}
