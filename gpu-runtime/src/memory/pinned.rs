//! Host memory for copies that run in the background.

use super::{Element, check_host_memory, zeroed_vec};
use crate::cuda::{Marker, Pinned, Queue};
use crate::{Device, Result};
use bytemuck::cast_slice_mut;
use std::fmt;

/// Page-locked host memory, the host's end of [`Stream::upload`](crate::Stream::upload) and
/// [`Stream::download`](crate::Stream::download). For the CPU it is ordinary memory.
///
/// It knows the copy that it takes part in, and waits for it before it is read, changed or freed.
pub struct PinnedBuffer<T: Element> {
    memory: Memory<T>,
    length: usize,
    pending: Option<Marker>,
}

enum Memory<T> {
    Ordinary(Vec<T>),
    Locked(Pinned),
}

impl<T: Element> PinnedBuffer<T> {
    /// `length` zeros, for copies to and from `device`.
    pub fn zeros(device: &Device, length: usize) -> Result<Self> {
        let memory = match &device.gpu {
            None => Memory::Ordinary(zeroed_vec(length)?),
            Some(gpu) => {
                let bytes = length as u128 * size_of::<T>() as u128;
                check_host_memory(bytes)?;
                Memory::Locked(Pinned::new(&gpu.queue.context, bytes as usize)?)
            }
        };
        Ok(Self { memory, length, pending: None })
    }

    /// The number of elements.
    pub fn len(&self) -> usize {
        self.length
    }

    /// Whether there are no elements.
    pub fn is_empty(&self) -> bool {
        self.length == 0
    }

    /// The elements, to read or change, once any copy under way has finished.
    pub fn contents(&mut self) -> Result<&mut [T]> {
        if let Some(copy) = &self.pending {
            copy.synchronize()?;
            self.pending = None;
        }
        Ok(match &mut self.memory {
            Memory::Ordinary(values) => values,
            Memory::Locked(memory) => cast_slice_mut(memory.bytes()),
        })
    }

    /// Lets `enqueue` start a copy on `queue`, and keeps the memory untouched until it is done.
    pub(crate) fn lend(
        &mut self,
        queue: &Queue,
        enqueue: impl FnOnce(&mut [u8]) -> Result<()>,
    ) -> Result<()> {
        enqueue(cast_slice_mut(self.contents()?))?;
        match queue.mark(false) {
            Ok(copy) => self.pending = Some(copy),
            Err(_) => queue.synchronize()?,
        }
        Ok(())
    }
}

impl<T: Element> Drop for PinnedBuffer<T> {
    fn drop(&mut self) {
        // An error here means that the context is dead, and then so is the copy.
        let _ = self.contents();
    }
}

impl<T: Element> fmt::Debug for PinnedBuffer<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "PinnedBuffer<{}>({})", T::NAME, self.length)
    }
}
