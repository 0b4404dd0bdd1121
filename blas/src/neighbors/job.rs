//! A search as a job of one round, whose items are the queries.

use super::screen::{Packed, TILE};
use super::{Found, NeighborResult, NeighborSearch, Queries, cpu, gpu};
use crate::{Error, Matrix, Real, Result};
use astragal_gpu_runtime::{Buffer, Device, Digest, Hasher, Job, JobShape, Worker};
use bytemuck::cast_slice;
use ndarray::Array2;
use std::ops::Range;

/// The solver's revision, which rises with each change to the bits of a result.
const REVISION: u64 = 1;

/// Queries go in batches whose working memory is about this.
const BATCH_BYTES: usize = 1 << 28;

pub(super) struct NeighborJob<'s, T: Real> {
    pub search: &'s NeighborSearch<T>,
    /// Placed; `None` to leave one out.
    pub queries: Option<Matrix<T>>,
    pub k: usize,
}

impl<T: Real> NeighborJob<'_, T> {
    fn count(&self) -> usize {
        self.queries.as_ref().unwrap_or(&self.search.points).rows()
    }
}

fn append<T>(earlier: &mut Found<T>, later: Found<T>) {
    if earlier.0.is_empty() {
        *earlier = later;
    } else {
        earlier.0.extend(later.0);
        earlier.1.extend(later.1);
    }
}

impl<T: Real> Job for NeighborJob<'_, T> {
    type State = Found<T>;
    type Partial = Found<T>;
    type Output = NeighborResult<T>;
    type Error = Error;

    fn name(&self) -> &str {
        "nearest neighbours"
    }

    fn revision(&self) -> u64 {
        REVISION
    }

    fn fingerprint(&self) -> Result<Digest> {
        let (NeighborSearch { space, points, rows, .. }, mut hasher) = (self.search, Hasher::new());
        hasher
            .integer(space.metric as u64)
            .float(space.scale)
            .integer(self.k as u64)
            .integer(points.columns() as u64);
        for matrix in [points].into_iter().chain(&self.queries) {
            hasher.bytes(cast_slice(&matrix.buffer().to_vec()?));
        }
        Ok(hasher.bytes(cast_slice(&rows.to_vec()?)).integer(size_of::<T>() as u64).finish())
    }

    fn shape(&self) -> JobShape {
        JobShape::OneRound { grain: 1 }
    }

    fn start(&self) -> Found<T> {
        Found::default()
    }

    fn round(&self, found: &Found<T>) -> Option<Range<u64>> {
        let done = found.0.len() / self.k;
        (done != self.count()).then_some(done as u64..self.count() as u64)
    }

    fn worker(&self, device: &Device) -> Result<Box<dyn Worker<Self> + '_>> {
        let (needed, available) =
            (self.count() as u128 * (self.k * (4 + size_of::<T>())) as u128, || Device::cpu().free_memory());
        if needed > 1 << 28 && 2 * needed > available()?.into() {
            let (device, available) = ("cpu".into(), available()?);
            return Err(astragal_gpu_runtime::Error::OutOfMemory {
                device,
                requested: 2 * needed,
                available,
            }
            .into());
        }
        let copies = match device.shares_memory_with(self.search.device()) {
            true => None,
            false => Some((
                self.search.to_device(device)?,
                self.queries.as_ref().map(|queries| queries.to_device(device)).transpose()?,
            )),
        };
        Ok(Box::new(NeighborWorker { job: self, device: device.clone(), copies, found: Found::default() }))
    }

    fn merge(&self, earlier: &mut Found<T>, later: Found<T>) {
        append(earlier, later);
    }

    fn step(&self, found: &mut Found<T>, result: Found<T>) {
        append(found, result);
    }

    fn output(&self, mut found: Found<T>, unfinished: Found<T>) -> Result<NeighborResult<T>> {
        append(&mut found, unfinished);
        let (shape, misshapen) = ((found.0.len() / self.k, self.k), |error: ndarray::ShapeError| {
            Error::Invalid(error.to_string())
        });
        let sums = Array2::from_shape_vec(shape, found.1).map_err(misshapen)?;
        let distances = sums.mapv_into(|sum| self.search.space.distance(sum));
        Ok(NeighborResult { indices: Array2::from_shape_vec(shape, found.0).map_err(misshapen)?, distances })
    }
}

struct NeighborWorker<'j, T: Real> {
    job: &'j NeighborJob<'j, T>,
    device: Device,
    /// The search and the queries, if the job has them on another device.
    copies: Option<(NeighborSearch<T>, Option<Matrix<T>>)>,
    found: Found<T>,
}

impl<'s, T: Real> Worker<NeighborJob<'s, T>> for NeighborWorker<'_, T> {
    fn least_batch(&self) -> u64 {
        let tiles = match self.device.is_gpu() {
            true => ((1 << 34) / self.job.search.packed.values.len()).clamp(1, 1024),
            false => self.device.threads(),
        };
        (tiles * TILE) as u64
    }

    fn run(&mut self, _: &Found<T>, items: Range<u64>) -> Result<()> {
        let (search, queries) = match &self.copies {
            Some((search, queries)) => (search, queries),
            None => (self.job.search, &self.job.queries),
        };
        let (points, k, end) = (queries.as_ref().unwrap_or(&search.points), self.job.k, items.end as usize);
        let batch = (BATCH_BYTES / (4 * points.columns() + 12 * k + 4 * gpu::capacity(k, search.rows.len())))
            .max(1)
            .next_multiple_of(TILE);
        for first in (items.start as usize..end).step_by(batch) {
            let count = batch.min(end - first);
            let rows =
                Buffer::from_slice(search.device(), &(first as u32..).take(count).collect::<Vec<_>>())?;
            let packed = Packed::new(points, &rows, &search.frame, true)?;
            let queries = Queries { points, first, count, packed, leaves_out: queries.is_none(), k };
            let found = match self.device.is_gpu() {
                true => gpu::search(search, &queries)?,
                false => self.device.install(|| cpu::search(&self.device, search, &queries))?,
            };
            append(&mut self.found, found);
        }
        Ok(())
    }

    fn collect(&mut self) -> Result<Found<T>> {
        Ok(std::mem::take(&mut self.found))
    }
}
