//! Finding and starting the NVIDIA driver without panicking.

use super::{api, call, describe};
use crate::{DeviceInfo, NoGpu, Result};
use cudarc::driver::sys::{self, CUdevice_attribute as Attribute, CUresult};
use std::ffi::{CStr, c_int};

/// Proof that a CUDA 12 or later driver is loaded and started.
#[derive(Clone, Copy)]
pub(crate) struct Driver {
    /// The newest CUDA version that the driver supports.
    pub version: (u32, u32),
}

impl Driver {
    pub(crate) fn start() -> Result<Self, NoGpu> {
        if !api::is_installed() {
            return Err(NoGpu::NoDriver);
        }
        let started = |status| match status {
            CUresult::CUDA_SUCCESS => Ok(()),
            CUresult::CUDA_ERROR_STUB_LIBRARY => Err(NoGpu::DriverFailed(
                "its library is the toolkit's stub, so take the `stubs` folder off LD_LIBRARY_PATH".into(),
            )),
            status => Err(NoGpu::DriverFailed(describe(status))),
        };
        let mut number = 0;
        // SAFETY: it writes one int.
        started(unsafe { api::cuDriverGetVersion(&mut number) })?;
        let version = (number as u32 / 1000, number as u32 % 1000 / 10);
        if version.0 < 12 {
            return Err(NoGpu::DriverTooOld { version });
        }
        // SAFETY: it may be called at any time.
        started(unsafe { api::cuInit(0) }).map(|()| Self { version })
    }

    pub(crate) fn device_count(self) -> Result<usize> {
        let mut count = 0;
        // SAFETY: the driver is started, and writes one int.
        unsafe { call!(cuDeviceGetCount(&mut count))? };
        Ok(count as usize)
    }

    pub(super) fn handle(self, ordinal: usize) -> Result<sys::CUdevice> {
        let count = self.device_count()?;
        if ordinal >= count {
            return Err(NoGpu::NoSuchDevice { ordinal, count }.into());
        }
        let mut device = 0;
        // SAFETY: the driver is started, and writes one handle.
        unsafe { call!(cuDeviceGet(&mut device, ordinal as c_int))? };
        Ok(device)
    }

    pub(super) fn attribute(self, device: sys::CUdevice, attribute: Attribute) -> Result<u32> {
        let mut value = 0;
        // SAFETY: the driver is started, and writes one int.
        unsafe { call!(cuDeviceGetAttribute(&mut value, attribute, device))? };
        Ok(value as u32)
    }

    pub(crate) fn describe(self, ordinal: usize) -> Result<DeviceInfo> {
        let device = self.handle(ordinal)?;
        let (mut name, mut memory) = ([0u8; 256], 0);
        // SAFETY: the driver is started. It writes one size, and at most 255 bytes of the name.
        unsafe {
            call!(cuDeviceGetName(name.as_mut_ptr().cast(), 255, device))?;
            call!(cuDeviceTotalMem_v2(&mut memory, device))?;
        }
        let attribute = |attribute| self.attribute(device, attribute);
        Ok(DeviceInfo {
            ordinal: Some(ordinal),
            name: CStr::from_bytes_until_nul(&name).unwrap_or_default().to_string_lossy().into_owned(),
            memory: memory as u64,
            compute_capability: Some((
                attribute(Attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)?,
                attribute(Attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)?,
            )),
            processors: attribute(Attribute::CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)? as usize,
            shared_memory: attribute(Attribute::CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN)?
                as usize,
        })
    }
}
