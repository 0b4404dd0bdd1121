//! A GPU's primary context, shared with any other CUDA code in the process, and our memory pool.

use super::{Driver, api, call};
use crate::Result;
use cudarc::driver::sys;
use std::ptr::null_mut;

/// The pool keeps freed memory for as long as it is no larger than this in all, so that repeated solves do not go back
/// to the driver.
fn retained_bytes(memory: u64) -> u64 {
    (memory / 16).max(1 << 30)
}

pub(crate) struct Context {
    pub ordinal: usize,
    device: sys::CUdevice,
    handle: sys::CUcontext,
    /// Our own pool, so that its settings touch nobody else. Null where the GPU has no pools.
    pub(super) pool: sys::CUmemoryPool,
    /// Whether the GPU uses the host's memory, as a Jetson does.
    is_integrated: bool,
}

/// Gives the thread back the context that it had, which may be none, so that other CUDA code finds its own.
#[must_use]
pub(crate) struct Bound(Option<sys::CUcontext>);

impl Drop for Bound {
    fn drop(&mut self) {
        if let Some(before) = self.0 {
            // SAFETY: it was this thread's context, and the thread has not left our code since.
            unsafe { api::cuCtxSetCurrent(before) };
        }
    }
}

// SAFETY: the driver API is thread-safe, and every use binds the context to the calling thread.
unsafe impl Send for Context {}
// SAFETY: as for `Send`.
unsafe impl Sync for Context {}

impl Context {
    pub(crate) fn open(driver: Driver, ordinal: usize) -> Result<Self> {
        let device = driver.handle(ordinal)?;
        let is_integrated =
            driver.attribute(device, sys::CUdevice_attribute::CU_DEVICE_ATTRIBUTE_INTEGRATED)? != 0;
        let mut handle = null_mut();
        // SAFETY: `device` is valid, and `Drop` releases what is retained here.
        unsafe { call!(cuDevicePrimaryCtxRetain(&mut handle, device))? };
        let mut context = Self { ordinal, device, handle, pool: null_mut(), is_integrated };
        let _bound = context.bind()?;
        if driver.attribute(device, sys::CUdevice_attribute::CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED)? != 0
        {
            // CUmemPoolProps: pinned allocations, no handle type, located on a device, which device; the rest
            // is zero. It is spelled as words because its Rust fields differ between cudarc's versions.
            #[repr(C, align(8))]
            struct Properties([u32; 22]);
            const _: () = assert!(size_of::<Properties>() == size_of::<sys::CUmemPoolProps>());
            let mut properties = Properties([0; 22]);
            properties.0[..4].copy_from_slice(&[1, 0, 1, ordinal as u32]);
            let mut retained = retained_bytes(driver.describe(ordinal)?.memory);
            let threshold = sys::CUmemPool_attribute::CU_MEMPOOL_ATTR_RELEASE_THRESHOLD;
            // SAFETY: `properties` has the layout of CUmemPoolProps, and the threshold is a u64.
            unsafe {
                call!(cuMemPoolCreate(&mut context.pool, (&raw const properties).cast()))?;
                call!(cuMemPoolSetAttribute(context.pool, threshold, (&raw mut retained).cast()))?;
            }
        }
        Ok(context)
    }

    /// Makes this context the calling thread's for as long as the result lives. Every driver call is made under one.
    pub(super) fn bind(&self) -> Result<Bound> {
        let mut before = null_mut();
        // SAFETY: the context is retained for as long as `self` lives.
        unsafe {
            call!(cuCtxGetCurrent(&mut before))?;
            if before == self.handle {
                return Ok(Bound(None));
            }
            call!(cuCtxSetCurrent(self.handle)).map(|()| Bound(Some(before)))
        }
    }

    /// Bytes that a new allocation could take: what the driver has free, and what our pool holds idle.
    pub(crate) fn free_memory(&self) -> Result<u64> {
        use sys::CUmemPool_attribute::{
            CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT, CU_MEMPOOL_ATTR_USED_MEM_CURRENT,
        };
        let _bound = self.bind()?;
        let (mut free, mut total, mut reserved, mut used) = (0, 0, 0u64, 0u64);
        // SAFETY: the context is bound, the pool is live, and both attributes are u64.
        unsafe {
            call!(cuMemGetInfo_v2(&mut free, &mut total))?;
            if !self.pool.is_null() {
                let (reserved, used) = ((&raw mut reserved).cast(), (&raw mut used).cast());
                call!(cuMemPoolGetAttribute(self.pool, CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT, reserved))?;
                call!(cuMemPoolGetAttribute(self.pool, CU_MEMPOOL_ATTR_USED_MEM_CURRENT, used))?;
            }
        }
        // The driver counts the page cache as used, though the system gives it up on demand.
        let free = if self.is_integrated {
            crate::memory::free_host_memory().min(total as u64)
        } else {
            free as u64
        };
        Ok(free + reserved.saturating_sub(used))
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        // SAFETY: everything made in this context holds an `Arc` to it, so none of that is left.
        // Errors are dropped: after a device fault every call fails, and nothing can be done.
        unsafe {
            if !self.pool.is_null() {
                api::cuMemPoolDestroy(self.pool);
            }
            api::cuDevicePrimaryCtxRelease_v2(self.device);
        }
    }
}
