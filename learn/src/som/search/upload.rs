//! Rows on their way to a GPU.

use super::super::Samples;
use crate::Result;
use astragal_gpu_runtime::{Buffer, Device, PinnedBuffer, Stream};
use rayon::prelude::*;
use std::ops::Range;
use std::sync::Arc;

pub(super) enum Upload {
    /// The GPU has all rows.
    Resident(Arc<Buffer<f32>>),
    /// Two sets of buffers take turns, so that one partition travels while the GPU works on the one before.
    Streamed { stream: Stream, sides: Box<[(PinnedBuffer<f32>, Buffer<f32>); 2]> },
}

impl Upload {
    /// `length` is the number of values in a partition.
    pub(super) fn streamed(device: &Device, length: usize) -> Result<Self> {
        let side =
            || -> Result<_> { Ok((PinnedBuffer::zeros(device, length)?, Buffer::zeros(device, &[length])?)) };
        Ok(Self::Streamed { stream: device.new_stream()?, sides: Box::new([side()?, side()?]) })
    }

    /// A buffer with the rows of a partition, and the place of the first in it.
    pub(super) fn fetch(&mut self, samples: &Samples<'_>, rows: Range<usize>) -> Result<(&Buffer<f32>, u64)> {
        const PART: usize = 1 << 18;
        match self {
            Self::Resident(all) => Ok((all, rows.start as u64)),
            Self::Streamed { stream, sides } => {
                sides.swap(0, 1);
                let (pinned, buffer) = &mut sides[0];
                let parts = pinned.contents()?.par_chunks_mut(PART).zip(samples.rows(rows).par_chunks(PART));
                buffer
                    .device()
                    .install(|| parts.for_each(|(to, from)| to[..from.len()].copy_from_slice(from)));
                stream.upload(pinned, buffer)?;
                Ok((buffer, 0))
            }
        }
    }
}
