//! Owned handles over the CUDA driver API. No type from here or from cudarc leaves the crate.
//!
//! These use cudarc's raw types. Its safe layer records events on every allocation and launch;
//! [`Allocation`] orders streams only when a buffer really moves between them.

mod allocation;
mod api;
mod context;
mod driver;
mod graph;
mod module;
mod queue;

pub(crate) use allocation::{Allocation, Pinned};
pub(crate) use api::is_installed;
pub(crate) use context::{Bound, Context};
pub(crate) use driver::Driver;
pub(crate) use graph::Graph;
pub(crate) use module::{Entry, Image};
pub(crate) use queue::{BoundQueue, Marker, Queue};

/// Calls a driver function and turns its status into a `Result`. The caller supplies `unsafe`.
macro_rules! call {
    ($function:ident($($argument:expr),* $(,)?)) => {
        $crate::cuda::check(stringify!($function), $crate::cuda::api::$function($($argument),*))
    };
}
use call;

use crate::{Error, Result};
use cudarc::driver::sys;
use std::ffi::CStr;

fn check(call: &'static str, status: sys::CUresult) -> Result<()> {
    match status {
        sys::CUresult::CUDA_SUCCESS => Ok(()),
        _ => Err(Error::Cuda { call, message: describe(status) }),
    }
}

fn describe(status: sys::CUresult) -> String {
    let mut text = std::ptr::null();
    // SAFETY: a status came from the driver, so it is loaded. It sets `text` to a static C string or
    // leaves it null.
    let text = unsafe {
        api::cuGetErrorString(status, &mut text);
        if text.is_null() { c"unknown error" } else { CStr::from_ptr(text) }
    };
    format!("{} (CUDA error {})", text.to_string_lossy(), status as u32)
}
