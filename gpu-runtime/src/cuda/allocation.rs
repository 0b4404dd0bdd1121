//! Device memory and page-locked host memory.

use super::{Context, Queue, api, call, check};
use crate::{Error, Result};
use cudarc::driver::sys::{self, CUresult::CUDA_ERROR_OUT_OF_MEMORY};
use std::ptr::null_mut;
use std::sync::{Arc, Mutex, PoisonError};

/// Device memory that keeps the streams which use it in order.
///
/// Reads wait for the last write, and a write or the final free waits for everything before it.
/// While one stream uses the memory, that costs no driver call.
pub(crate) struct Allocation {
    address: sys::CUdeviceptr,
    bytes: usize,
    /// The queue of the last write, then the others that have read since.
    users: Mutex<Vec<Arc<Queue>>>,
    /// Whether the memory is ours to free, and not other code's.
    owned: bool,
}

impl Allocation {
    /// Memory with unspecified contents.
    pub(crate) fn new(queue: &Arc<Queue>, requested: u128) -> Result<Self> {
        let context = &queue.context;
        let out_of_memory = || match context.free_memory() {
            Ok(available) => {
                Error::OutOfMemory { device: format!("cuda:{}", context.ordinal), requested, available }
            }
            Err(error) => error,
        };
        // Large requests are checked first: a pool tries to map all that it can before it gives up.
        if requested > 1 << 30 && requested > context.free_memory()?.into() {
            return Err(out_of_memory());
        }
        let (bytes, stream, mut address) = (requested as usize, queue.bound()?, 0);
        // SAFETY: the context is bound, and the pool and the stream are live.
        let status = unsafe {
            match context.pool.is_null() {
                true => api::cuMemAlloc_v2(&mut address, bytes.max(1)),
                false => {
                    api::cuMemAllocFromPoolAsync(&mut address, bytes.max(1), context.pool, stream.handle)
                }
            }
        };
        if status == CUDA_ERROR_OUT_OF_MEMORY {
            return Err(out_of_memory());
        }
        check("cuMemAlloc", status)?;
        Ok(Self { address, bytes, users: Mutex::new(vec![queue.clone()]), owned: true })
    }

    /// # Safety
    /// The memory must be valid for as long as this allocation and the work on it last.
    pub(crate) unsafe fn borrow(queue: &Arc<Queue>, address: sys::CUdeviceptr, bytes: usize) -> Result<Self> {
        let _bound = queue.bound()?;
        let (attribute, mut ordinal) = (sys::CUpointer_attribute::CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, -1i32);
        // SAFETY: the context is bound, and the attribute is an int. A failure leaves it at -1.
        unsafe { api::cuPointerGetAttribute((&raw mut ordinal).cast(), attribute, address) };
        if bytes > 0 && usize::try_from(ordinal) != Ok(queue.context.ordinal) {
            return Err(Error::Invalid(format!(
                "{address:#x} is no address on cuda:{}",
                queue.context.ordinal
            )));
        }
        Ok(Self { address, bytes, users: Mutex::new(vec![queue.clone()]), owned: false })
    }

    /// Orders `queue` after earlier conflicting uses, and gives the address to use on it.
    /// A writer must hold the only reference to the allocation until its work is enqueued.
    pub(crate) fn acquire(&self, queue: &Arc<Queue>, write: bool) -> Result<sys::CUdeviceptr> {
        let mut users = self.users.lock().unwrap_or_else(PoisonError::into_inner);
        let other = |user: &&Arc<Queue>| !Arc::ptr_eq(user, queue);
        if users[0].context.ordinal != queue.context.ordinal {
            let (home, used) = (users[0].context.ordinal, queue.context.ordinal);
            return Err(Error::Invalid(format!("a buffer on cuda:{home} cannot be used on cuda:{used}")));
        }
        if write {
            for user in users.iter().filter(other) {
                queue.wait_for(&user.mark(false)?)?;
            }
            users.clear();
            users.push(queue.clone());
        } else if users.iter().all(|user| other(&user)) {
            queue.wait_for(&users[0].mark(false)?)?;
            users.push(queue.clone());
        }
        Ok(self.address)
    }

    fn span(&self, queue: &Arc<Queue>, write: bool, offset: usize, bytes: usize) -> Result<sys::CUdeviceptr> {
        assert!(offset <= self.bytes && bytes <= self.bytes - offset, "callers check ranges");
        Ok(self.acquire(queue, write)? + offset as u64)
    }

    /// Enqueues a fill with zero bytes.
    pub(crate) fn clear(&self, queue: &Arc<Queue>) -> Result<()> {
        let address = self.acquire(queue, true)?;
        // SAFETY: the range is exactly this allocation.
        unsafe { call!(cuMemsetD8Async(address, 0, self.bytes, queue.bound()?.handle)) }
    }

    /// Enqueues a copy of `bytes` bytes from another allocation on the same GPU.
    pub(crate) fn copy_from(
        &self,
        queue: &Arc<Queue>,
        offset: usize,
        (source, source_offset): (&Self, usize),
        bytes: usize,
    ) -> Result<()> {
        let from = source.span(queue, false, source_offset, bytes)?;
        let to = self.span(queue, true, offset, bytes)?;
        // SAFETY: `span` has checked both ranges, and the allocations are distinct.
        unsafe { call!(cuMemcpyDtoDAsync_v2(to, from, bytes, queue.bound()?.handle)) }
    }

    /// Enqueues a copy from the host.
    ///
    /// # Safety
    /// `source` must stay alive and unchanged until the queue has done the copy.
    pub(crate) unsafe fn upload(&self, queue: &Arc<Queue>, offset: usize, source: &[u8]) -> Result<()> {
        let to = self.span(queue, true, offset, source.len())?;
        // SAFETY: `span` has checked the device range, and the caller answers for the host's.
        unsafe {
            call!(cuMemcpyHtoDAsync_v2(to, source.as_ptr().cast(), source.len(), queue.bound()?.handle))
        }
    }

    /// Enqueues a copy to the host.
    ///
    /// # Safety
    /// `target` must stay alive and untouched until the queue has done the copy.
    pub(crate) unsafe fn download(&self, queue: &Arc<Queue>, offset: usize, target: &mut [u8]) -> Result<()> {
        let from = self.span(queue, false, offset, target.len())?;
        // SAFETY: `span` has checked the device range, and the caller answers for the host's.
        unsafe {
            call!(cuMemcpyDtoHAsync_v2(target.as_mut_ptr().cast(), from, target.len(), queue.bound()?.handle))
        }
    }
}

impl Drop for Allocation {
    fn drop(&mut self) {
        if !self.owned {
            return;
        }
        let queue = self.users.get_mut().unwrap_or_else(PoisonError::into_inner)[0].clone();
        if let (Ok(address), Ok(stream)) = (self.acquire(&queue, true), queue.bound()) {
            // SAFETY: the stream now waits for every use. Without a pool, cuMemFree waits by itself.
            unsafe {
                match queue.context.pool.is_null() {
                    true => api::cuMemFree_v2(address),
                    false => api::cuMemFreeAsync(address, stream.handle),
                }
            };
        }
    }
}

/// Zeroed, page-locked host memory. It is cached rather than write-combined, so it suits downloads too.
pub(crate) struct Pinned {
    context: Arc<Context>,
    start: *mut u8,
    bytes: usize,
}

// SAFETY: it owns its memory, as a `Box<[u8]>` does.
unsafe impl Send for Pinned {}
// SAFETY: as for `Send`.
unsafe impl Sync for Pinned {}

impl Pinned {
    pub(crate) fn new(context: &Arc<Context>, bytes: usize) -> Result<Self> {
        let _bound = context.bind()?;
        let mut start = null_mut();
        // SAFETY: the context is bound, and on success `start` points at `bytes` writable bytes.
        unsafe {
            call!(cuMemHostAlloc(&mut start, bytes.max(1), sys::CU_MEMHOSTALLOC_PORTABLE))?;
            start.cast::<u8>().write_bytes(0, bytes);
        }
        Ok(Self { context: context.clone(), start: start.cast(), bytes })
    }

    /// The memory, aligned for any element type. No copy may be under way while it is used.
    pub(crate) fn bytes(&mut self) -> &mut [u8] {
        // SAFETY: the memory is ours and initialised.
        unsafe { std::slice::from_raw_parts_mut(self.start, self.bytes) }
    }
}

impl Drop for Pinned {
    fn drop(&mut self) {
        if let Ok(_bound) = self.context.bind() {
            // SAFETY: the memory is ours, and its owner has waited for pending copies.
            unsafe { api::cuMemFreeHost(self.start.cast()) };
        }
    }
}
