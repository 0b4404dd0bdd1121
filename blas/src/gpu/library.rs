//! One of NVIDIA's libraries, loaded by path, with a handle on a device's stream.
//!
//! cudarc's bindings panic where a library is missing, search no folders, and lack the 64-bit calls in their safe form.

use crate::{Error, Result};
use astragal_gpu_runtime::{BoundStream, Device, Stream, find_libraries};
use std::ffi::c_void;
use std::mem::ManuallyDrop;
use std::ops::Deref;
use std::path::Path;
use std::ptr::null_mut;
use std::sync::{Mutex, MutexGuard, PoisonError};

/// What tells one library from another.
pub(super) struct Description {
    pub name: &'static str,
    /// The start of its functions' names, and the end of those that make a handle.
    pub prefix: &'static str,
    pub suffix: &'static str,
    /// The library's file names for CUDA 13 and for CUDA 12.
    pub files: [&'static str; 2],
    pub packages: [&'static str; 2],
    /// The libraries that each file needs and that the system would not find. On Linux a file knows where they are.
    pub needs: [&'static [&'static str]; 2],
}

impl Description {
    fn missing(&self, version: usize, problem: String) -> Error {
        Error::NoLibrary {
            library: self.name,
            problem,
            package: self.packages[version],
            cuda: 13 - version as u32,
        }
    }
}

/// Loads a library that the one at `path` needs, from beside it if it is there. Windows looks in neither that folder nor
/// the other packages of pip, but takes a library of the right name that is already loaded.
fn load_needed(name: &str, path: &Path) {
    // SAFETY: this is NVIDIA's library.
    let load = |path| unsafe { libloading::Library::new(&path) }.ok();
    std::mem::forget([path.with_file_name(name)].into_iter().chain(find_libraries(&[name])).find_map(load));
}

pub(super) struct Library {
    description: &'static Description,
    /// 0 for CUDA 13, and 1 for CUDA 12.
    version: usize,
    /// Never unloaded: CUDA's libraries register code that outlives them.
    code: ManuallyDrop<libloading::Library>,
    /// An address. Calls through one handle must take turns.
    handle: Mutex<usize>,
    pub stream: Stream,
}

/// A library's handle, for one thread alone, with its context bound.
pub(super) struct Locked<'l> {
    handle: MutexGuard<'l, usize>,
    _stream: BoundStream,
}

impl Deref for Locked<'_> {
    type Target = usize;

    fn deref(&self) -> &usize {
        &self.handle
    }
}

/// Calls a function of a [`Library`] by name. The caller supplies `unsafe`, and arguments of just the right types.
macro_rules! call {
    ($library:expr, $name:expr, $($argument:expr),*) => {{
        let name: &str = &$name;
        let function = $library.function::<unsafe extern "C" fn($(call!(@any $argument)),*) -> i32>(name);
        function.and_then(|function| $library.check(name, function($($argument),*)))
    }};
    (@any $argument:expr) => { _ };
}
pub(super) use call;

impl Library {
    /// The first that is installed and starts on this GPU. The CUDA version of its compiler is sure to suit the driver.
    pub(super) fn open(device: &Device, description: &'static Description) -> Result<Self> {
        let version = usize::from(device.compiler().is_some_and(|compiler| compiler.version().0 < 13));
        let mut problem = format!("{} was not found", description.files[version]);
        // CUDA 13 dropped the GPUs before Turing. Its libraries may start on them, and fail only later.
        let is_old = device.info().compute_capability < Some((7, 5));
        let versions = [version, 1 - version].into_iter().filter(|&version| version == 1 || !is_old);
        for (found, path) in versions.flat_map(|version| {
            find_libraries(&[description.files[version]]).map(move |path| (version, path))
        }) {
            description.needs[found].iter().for_each(|name| load_needed(name, &path));
            // SAFETY: this is NVIDIA's library.
            match unsafe { libloading::Library::new(&path) } {
                Ok(code) => match Self::start(device, description, found, code) {
                    Ok(library) => return Ok(library),
                    Err(error) => problem = format!("in {}, {error}", path.display()),
                },
                Err(error) if path.is_absolute() => {
                    problem =
                        std::error::Error::source(&error).map_or(error.to_string(), ToString::to_string);
                }
                Err(_) => {}
            }
        }
        Err(description.missing(version, problem))
    }

    fn start(
        device: &Device,
        description: &'static Description,
        version: usize,
        code: libloading::Library,
    ) -> Result<Self> {
        let mut library = Self {
            description,
            version,
            code: ManuallyDrop::new(code),
            handle: Mutex::new(0),
            stream: device.stream(),
        };
        let (stream, suffix, mut handle) = (library.stream.bind()?, description.suffix, null_mut::<c_void>());
        // SAFETY: the context is bound, the signatures are those of the headers, and `Drop` destroys the handle.
        unsafe {
            call!(library, format!("Create{suffix}"), &raw mut handle)?;
            library.handle = Mutex::new(handle as usize);
            call!(library, format!("SetStream{suffix}"), handle, stream.raw())?;
        }
        Ok(library)
    }

    pub(super) fn lock(&self) -> Result<Locked<'_>> {
        Ok(Locked {
            _stream: self.stream.bind()?,
            handle: self.handle.lock().unwrap_or_else(PoisonError::into_inner),
        })
    }

    /// # Safety
    /// `F` must be the function's type.
    pub(super) unsafe fn function<F: Copy>(&self, name: &str) -> Result<F> {
        let prefix = self.description.prefix;
        // SAFETY: the caller answers for the type, and the library stays loaded.
        let symbol = unsafe { self.code.get::<F>(format!("{prefix}{name}").as_str()) };
        Ok(*symbol
            .map_err(|_| self.description.missing(self.version, format!("it has no {prefix}{name}")))?)
    }

    pub(super) fn check(&self, name: &str, status: i32) -> Result<()> {
        match status {
            0 => Ok(()),
            _ => Err(Error::Library { call: format!("{}{name}", self.description.prefix), status }),
        }
    }
}

impl Drop for Library {
    fn drop(&mut self) {
        if let Some(handle) = self.lock().ok().filter(|handle| **handle != 0) {
            // SAFETY: the handle is ours. After a device fault this fails, and nothing can be done.
            let _ = unsafe { call!(self, format!("Destroy{}", self.description.suffix), *handle) };
        }
    }
}
