//! Loaded machine code and its kernels.

use super::{Context, Queue, api, call};
use crate::{Error, LaunchConfig, Result};
use cudarc::driver::sys::{self, CUfunction_attribute as Attribute};
use std::ffi::{CString, c_void};
use std::ptr::null_mut;
use std::sync::Arc;

/// A cubin loaded into a context.
pub(crate) struct Image {
    context: Arc<Context>,
    handle: sys::CUmodule,
}

// SAFETY: modules may be used from any thread once their context is bound.
unsafe impl Send for Image {}
// SAFETY: as for `Send`.
unsafe impl Sync for Image {}

impl Image {
    /// Loads a cubin that NVRTC made.
    pub(crate) fn load(context: &Arc<Context>, cubin: &[u8]) -> Result<Arc<Self>> {
        let _bound = context.bind()?;
        let mut handle = null_mut();
        // SAFETY: the context is bound. The cubin is whole: it is fresh, or has passed its checksum.
        unsafe { call!(cuModuleLoadData(&mut handle, cubin.as_ptr().cast()))? };
        Ok(Arc::new(Self { context: context.clone(), handle }))
    }
}

impl Drop for Image {
    fn drop(&mut self) {
        if let Ok(_bound) = self.context.bind() {
            // SAFETY: the module is ours, and unloading waits for kernels that still run.
            unsafe { api::cuModuleUnload(self.handle) };
        }
    }
}

/// One `__global__` function of an image.
#[derive(Clone)]
pub(crate) struct Entry {
    image: Arc<Image>,
    handle: sys::CUfunction,
    is_one_cluster: bool,
}

/// `CUlaunchConfig`, whose Rust fields differ between cudarc's versions.
#[repr(C)]
struct Launch<'a> {
    grid: [u32; 3],
    block: [u32; 3],
    shared_bytes: u32,
    stream: sys::CUstream,
    attributes: &'a ClusterSize,
    attribute_count: u32,
}

/// The `CUlaunchAttribute` that gives the blocks of a cluster.
#[repr(C, align(8))]
struct ClusterSize([u32; 18]);

impl ClusterSize {
    fn new([x, y, z]: [u32; 3]) -> Self {
        const CLUSTER_DIMENSION: u32 = 4;
        let mut words = [0; 18];
        words[..5].copy_from_slice(&[CLUSTER_DIMENSION, 0, x, y, z]);
        Self(words)
    }
}

// SAFETY: functions may be used from any thread once their context is bound.
unsafe impl Send for Entry {}
// SAFETY: as for `Send`.
unsafe impl Sync for Entry {}

impl Entry {
    /// Finds a kernel, and lets it use all of `shared_memory` that it does not declare statically.
    pub(crate) fn find(image: &Arc<Image>, name: &str, shared_memory: usize) -> Result<Self> {
        let missing =
            || Error::Invalid(format!("the module has no `extern \"C\" __global__` function {name:?}"));
        let c_name = CString::new(name).map_err(|_| missing())?;
        let _bound = image.context.bind()?;
        let (mut handle, mut declared) = (null_mut(), 0);
        // SAFETY: the context is bound, the module is live, and the name is a C string.
        unsafe {
            match api::cuModuleGetFunction(&mut handle, image.handle, c_name.as_ptr()) {
                sys::CUresult::CUDA_ERROR_NOT_FOUND => return Err(missing()),
                status => super::check("cuModuleGetFunction", status)?,
            }
            call!(cuFuncGetAttribute(&mut declared, Attribute::CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES, handle))?;
            let dynamic = shared_memory as i32 - declared;
            call!(cuFuncSetAttribute(
                handle,
                Attribute::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
                dynamic
            ))?;
        }
        Ok(Self { image: image.clone(), handle, is_one_cluster: false })
    }

    /// Makes the blocks of each launch one cluster, and gives the most that it can have.
    pub(crate) fn use_one_cluster(&mut self, threads: u32) -> Result<usize> {
        let (_bound, mut blocks, attributes) = (self.image.context.bind()?, 0, &ClusterSize::new([1; 3]));
        let (grid, block, stream) = ([16, 1, 1], [threads, 1, 1], null_mut());
        let launch = Launch { grid, block, shared_bytes: 0, stream, attributes, attribute_count: 0 };
        // SAFETY: the context is bound, the function is live, and `launch` has the layout of cuda.h.
        unsafe {
            call!(cuFuncSetAttribute(
                self.handle,
                Attribute::CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED,
                1
            ))?;
            call!(cuOccupancyMaxPotentialClusterSize(&mut blocks, self.handle, (&raw const launch).cast()))?;
        }
        self.is_one_cluster = true;
        Ok(blocks as usize)
    }

    pub(crate) fn ordinal(&self) -> usize {
        self.image.context.ordinal
    }

    /// The blocks that the GPU holds at once and their threads, at the best occupancy.
    pub(crate) fn occupancy(&self, shared_bytes: usize, most_threads: u32) -> Result<(u32, u32)> {
        let _bound = self.image.context.bind()?;
        let (mut blocks, mut threads, limit) = (0, 0, most_threads.min(1024) as i32);
        // SAFETY: the context is bound and the function is live.
        unsafe {
            call!(cuOccupancyMaxPotentialBlockSize(
                &mut blocks,
                &mut threads,
                self.handle,
                None,
                shared_bytes,
                limit
            ))?;
        }
        Ok((blocks as u32, threads as u32))
    }

    /// A launch as the node of a graph. It points at `arguments`.
    pub(super) fn node(
        &self,
        config: &LaunchConfig,
        arguments: &mut [*mut c_void],
    ) -> sys::CUDA_KERNEL_NODE_PARAMS {
        let LaunchConfig { grid, block, shared_bytes } = *config;
        sys::CUDA_KERNEL_NODE_PARAMS {
            func: self.handle,
            gridDimX: grid[0],
            gridDimY: grid[1],
            gridDimZ: grid[2],
            blockDimX: block[0],
            blockDimY: block[1],
            blockDimZ: block[2],
            sharedMemBytes: u32::try_from(shared_bytes).unwrap_or(u32::MAX),
            kernelParams: arguments.as_mut_ptr(),
            extra: null_mut(),
            kern: null_mut(),
            ctx: null_mut(),
        }
    }

    /// # Safety
    /// `arguments` must point at values of the kernel's parameter types, and the kernel must be sound.
    pub(crate) unsafe fn launch(
        &self,
        queue: &Queue,
        config: &LaunchConfig,
        arguments: &mut [*mut c_void],
    ) -> Result<()> {
        let LaunchConfig { grid: [gx, gy, gz], block: [bx, by, bz], shared_bytes } = *config;
        let shared = u32::try_from(shared_bytes).unwrap_or(u32::MAX);
        let (stream, arguments) = (queue.bound()?, arguments.as_mut_ptr());
        if self.is_one_cluster {
            let (grid, block, attributes) = (config.grid, config.block, &ClusterSize::new(config.grid));
            let launch = Launch {
                grid,
                block,
                shared_bytes: shared,
                stream: stream.handle,
                attributes,
                attribute_count: 1,
            };
            // SAFETY: the handles are live, `launch` has the layout of cuda.h, and the caller answers for the rest.
            return unsafe {
                call!(cuLaunchKernelEx((&raw const launch).cast(), self.handle, arguments, null_mut()))
            };
        }
        // SAFETY: the handles are live, and the caller answers for the rest.
        unsafe {
            call!(cuLaunchKernel(
                self.handle,
                gx,
                gy,
                gz,
                bx,
                by,
                bz,
                shared,
                stream.handle,
                arguments,
                null_mut()
            ))
        }
    }
}
