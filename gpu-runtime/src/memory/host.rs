//! The memory of a buffer on the CPU.

use super::{Buffer, Element, Storage, count};
use crate::{Device, Error, Result};
use std::ops::{Deref, DerefMut};
use std::ptr::NonNull;
use std::sync::{Arc, Mutex, PoisonError};

pub(crate) enum Host<T: Element> {
    /// The elements, and the copies on GPUs that were made since they last changed.
    Owned(Vec<T>, Mutex<Vec<Arc<Buffer<T>>>>),
    Borrowed(NonNull<[T]>),
}

// SAFETY: borrowed memory is used as a `&mut [T]` would be, and elements are plain numbers.
unsafe impl<T: Element> Send for Host<T> {}
// SAFETY: as above.
unsafe impl<T: Element> Sync for Host<T> {}

impl<T: Element> Deref for Host<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        match self {
            Self::Owned(values, _) => values,
            // SAFETY: by the contract of `from_host`.
            Self::Borrowed(values) => unsafe { values.as_ref() },
        }
    }
}

impl<T: Element> DerefMut for Host<T> {
    fn deref_mut(&mut self) -> &mut [T] {
        match self {
            Self::Owned(values, copies) => {
                copies.get_mut().unwrap_or_else(PoisonError::into_inner).clear();
                values
            }
            // SAFETY: by the contract of `from_host`.
            Self::Borrowed(values) => unsafe { values.as_mut() },
        }
    }
}

/// A one-dimensional buffer on the CPU, without a copy.
impl<T: Element> From<Vec<T>> for Buffer<T> {
    fn from(values: Vec<T>) -> Self {
        Self::with_storage(
            &Device::cpu(),
            &[values.len()],
            Storage::Host(Host::Owned(values, Mutex::default())),
        )
    }
}

impl<T: Element> Buffer<T> {
    /// Borrows other code's memory on the host, which holds a row-major array. Dropping the buffer does not free it.
    ///
    /// # Safety
    /// `start` must point to so many elements until the buffer is dropped. Other code may not write them during a use of the
    /// buffer, nor read them during a change. They must be writable if the buffer is ever changed.
    pub unsafe fn from_host(start: *mut T, shape: &[usize]) -> Result<Self> {
        let length = count(shape)?;
        let first = if length == 0 { Some(NonNull::dangling()) } else { NonNull::new(start) };
        let first = first.filter(|first| first.is_aligned());
        let first =
            first.ok_or_else(|| Error::Invalid(format!("{start:p} is not aligned for {}", T::NAME)))?;
        let memory = Host::Borrowed(NonNull::slice_from_raw_parts(first, length));
        Ok(Self::with_storage(&Device::cpu(), shape, Storage::Host(memory)))
    }

    /// A copy on a device. A CPU buffer keeps it until it is changed or dropped, and gives the same one again.
    #[doc(hidden)]
    pub fn kept_copy(&self, device: &Device) -> Result<Arc<Self>> {
        // A copy must not outlive the stream of other code.
        let is_ours = device.gpu.as_ref().is_some_and(|gpu| gpu.queue.owned);
        let (Storage::Host(Host::Owned(_, copies)), true) = (&self.storage, is_ours) else {
            return self.to_device(device).map(Arc::new);
        };
        let mut copies = copies.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(copy) = copies.iter().find(|copy| copy.device().shares_memory_with(device)) {
            return Ok(copy.clone());
        }
        self.to_device(device).map(Arc::new).inspect(|copy| copies.push(copy.clone()))
    }
}
