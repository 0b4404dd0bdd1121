//! CUDA streams and events.

use super::{Bound, Context, api, call, check};
use crate::{Error, Result};
use cudarc::driver::sys;
use std::ptr::null_mut;
use std::sync::Arc;

/// A CUDA stream.
pub(crate) struct Queue {
    pub context: Arc<Context>,
    handle: sys::CUstream,
    /// Whether the stream is ours to destroy, and not other code's.
    pub owned: bool,
}

// SAFETY: streams may be used from any thread once their context is bound.
unsafe impl Send for Queue {}
// SAFETY: as for `Send`.
unsafe impl Sync for Queue {}

/// A stream whose context is the calling thread's.
pub(crate) struct BoundQueue {
    pub handle: sys::CUstream,
    _context: Bound,
}

impl Queue {
    pub(crate) fn new(context: Arc<Context>) -> Result<Arc<Self>> {
        let _bound = context.bind()?;
        let mut handle = null_mut();
        // SAFETY: the context is bound, and `Drop` destroys the stream.
        unsafe { call!(cuStreamCreate(&mut handle, sys::CUstream_flags::CU_STREAM_NON_BLOCKING as u32))? };
        Ok(Arc::new(Self { context, handle, owned: true }))
    }

    /// # Safety
    /// `handle` must be a stream that outlives the queue.
    pub(crate) unsafe fn adopt(context: Arc<Context>, handle: sys::CUstream) -> Result<Arc<Self>> {
        let _bound = context.bind()?;
        let (mut ours, mut its) = (null_mut(), null_mut());
        // SAFETY: the context is bound, and the caller answers for the stream.
        unsafe {
            call!(cuCtxGetCurrent(&mut ours))?;
            call!(cuStreamGetCtx(handle, &mut its))?;
        }
        if its != ours {
            return Err(Error::Invalid(format!(
                "the stream is not in the primary context of cuda:{}",
                context.ordinal
            )));
        }
        Ok(Arc::new(Self { context, handle, owned: false }))
    }

    /// Binds the context for as long as the result lives, and gives the handle to enqueue on.
    pub(crate) fn bound(&self) -> Result<BoundQueue> {
        Ok(BoundQueue { handle: self.handle, _context: self.context.bind()? })
    }

    pub(crate) fn synchronize(&self) -> Result<()> {
        // SAFETY: the stream is live and its context bound.
        unsafe { call!(cuStreamSynchronize(self.bound()?.handle)) }
    }

    /// Waits for all streams of the context, those of other code too.
    pub(crate) fn synchronize_context(&self) -> Result<()> {
        let _bound = self.bound()?;
        // SAFETY: the context is current.
        unsafe { call!(cuCtxSynchronize()) }
    }

    /// Marks the end of the work enqueued so far.
    pub(crate) fn mark(&self, timed: bool) -> Result<Marker> {
        use sys::CUevent_flags::{CU_EVENT_DEFAULT, CU_EVENT_DISABLE_TIMING};
        let stream = self.bound()?;
        let flags = if timed { CU_EVENT_DEFAULT } else { CU_EVENT_DISABLE_TIMING };
        let mut handle = null_mut();
        // SAFETY: the stream is live and its context bound. The marker owns the event from its creation.
        unsafe {
            call!(cuEventCreate(&mut handle, flags as u32))?;
            let marker = Marker { context: self.context.clone(), handle };
            call!(cuEventRecord(handle, stream.handle))?;
            Ok(marker)
        }
    }

    /// Holds later work on this queue back until the marker is reached.
    pub(crate) fn wait_for(&self, marker: &Marker) -> Result<()> {
        // SAFETY: both handles are live, and the stream's context is bound.
        unsafe { call!(cuStreamWaitEvent(self.bound()?.handle, marker.handle, 0)) }
    }
}

impl Drop for Queue {
    fn drop(&mut self) {
        if let (true, Ok(stream)) = (self.owned, self.bound()) {
            // SAFETY: the stream is ours. The driver keeps it until pending work is done.
            unsafe { api::cuStreamDestroy_v2(stream.handle) };
        }
    }
}

/// A recorded CUDA event.
pub(crate) struct Marker {
    context: Arc<Context>,
    handle: sys::CUevent,
}

// SAFETY: events may be used from any thread once their context is bound.
unsafe impl Send for Marker {}
// SAFETY: as for `Send`.
unsafe impl Sync for Marker {}

impl Marker {
    pub(crate) fn synchronize(&self) -> Result<()> {
        let _bound = self.context.bind()?;
        // SAFETY: the event is live and its context bound.
        unsafe { call!(cuEventSynchronize(self.handle)) }
    }

    pub(crate) fn is_reached(&self) -> Result<bool> {
        let _bound = self.context.bind()?;
        // SAFETY: the event is live and its context bound.
        match unsafe { api::cuEventQuery(self.handle) } {
            sys::CUresult::CUDA_ERROR_NOT_READY => Ok(false),
            status => check("cuEventQuery", status).map(|()| true),
        }
    }

    pub(crate) fn seconds_since(&self, earlier: &Self) -> Result<f64> {
        earlier.synchronize()?;
        self.synchronize()?;
        let (_bound, mut milliseconds) = (self.context.bind()?, 0.0);
        // SAFETY: both events are live and complete, and the context is bound.
        unsafe { call!(cuEventElapsedTime(&mut milliseconds, earlier.handle, self.handle))? };
        Ok(f64::from(milliseconds) / 1e3)
    }
}

impl Drop for Marker {
    fn drop(&mut self) {
        if let Ok(_bound) = self.context.bind() {
            // SAFETY: the event is ours. The driver keeps it while a stream still waits on it.
            unsafe { api::cuEventDestroy_v2(self.handle) };
        }
    }
}
