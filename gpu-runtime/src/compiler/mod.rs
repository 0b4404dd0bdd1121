//! CUDA source to machine code: finding NVRTC, calling it, and caching what it makes.

mod cache;
pub(crate) mod host;
mod nvrtc;
pub(crate) mod search;

use crate::{Hasher, NoGpu, Result};
use nvrtc::Nvrtc;
use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

/// Exact IEEE arithmetic: no contraction into fused multiply-adds, and no flush to zero.
const OPTIONS: [&str; 5] =
    ["--std=c++17", "--fmad=false", "--ftz=false", "--prec-div=true", "--prec-sqrt=true"];

/// Maxwell, the oldest generation that CUDA 12 serves.
const OLDEST_GPU: (u32, u32) = (5, 0);

/// NVIDIA's run-time compiler, NVRTC, with a cache on disk. It needs neither a GPU nor a driver.
///
/// [`Module::compile`](crate::Module::compile) uses the one that its device found. Use this type
/// directly to check source on a machine without a GPU.
#[derive(Clone)]
pub struct Compiler {
    nvrtc: Arc<Nvrtc>,
    cache: Option<PathBuf>,
}

impl Compiler {
    /// Every usable NVRTC 12 or later, in the order of preference. Each loads when it is reached.
    ///
    /// If `ASTRAGAL_CUDA_LIBS` lists folders, only those are searched. Otherwise: the active virtualenv
    /// or conda environment, `CUDA_HOME` and `CUDA_PATH`, the system's library path, the other Python
    /// installations, and the toolkit's usual folders.
    pub fn installed() -> impl Iterator<Item = Self> {
        crate::find_libraries(&search::NVRTC)
            .filter_map(|path| Nvrtc::open(&path))
            .filter(|nvrtc| nvrtc.version.0 >= 12)
            .map(|nvrtc| Self { nvrtc: Arc::new(nvrtc), cache: cache::default_folder() })
    }

    /// The first compiler whose code this driver can load on this GPU.
    pub(crate) fn for_gpu(driver: (u32, u32), capability: (u32, u32)) -> Result<Self, NoGpu> {
        if capability < OLDEST_GPU {
            return Err(NoGpu::GpuTooOld { capability });
        }
        // CUDA 13 dropped the GPUs before Turing.
        let cuda = if driver.0 == 12 || capability < (7, 5) { 12 } else { 13 };
        let (mut problem, mut is_outdated) =
            ("NVRTC, the CUDA compiler library, was not found".to_owned(), false);
        for compiler in Self::installed() {
            let (major, minor) = compiler.version();
            if major > driver.0 {
                if !is_outdated {
                    problem =
                        format!("the driver needs NVRTC {}, and only {major}.{minor} was found", driver.0);
                }
            } else if !compiler.nvrtc.architectures.contains(&architecture(capability)) {
                let sm = architecture(capability);
                problem =
                    format!("an NVRTC that compiles for sm_{sm} is needed, and {major}.{minor} does not");
                is_outdated |= major == cuda;
            } else {
                return Ok(compiler);
            }
        }
        // Without the flag, pip is content with the release that is there.
        let package = match (cuda, is_outdated) {
            (12, false) => "nvidia-cuda-nvrtc-cu12",
            (12, true) => "--upgrade nvidia-cuda-nvrtc-cu12",
            (_, false) => "'nvidia-cuda-nvrtc==13.*'",
            (_, true) => "--upgrade 'nvidia-cuda-nvrtc==13.*'",
        };
        Err(NoGpu::NoCompiler { problem, package, cuda })
    }

    /// The compute capabilities that it compiles for, from the oldest to the newest.
    pub fn capabilities(&self) -> Vec<(u32, u32)> {
        let mut capabilities = Vec::from_iter(self.nvrtc.architectures.iter().map(|sm| (sm / 10, sm % 10)));
        capabilities.sort_unstable();
        capabilities
    }

    /// NVRTC's major and minor version.
    pub fn version(&self) -> (u32, u32) {
        self.nvrtc.version
    }

    /// The library's path, or its bare name where the system's loader found it.
    pub fn library(&self) -> &Path {
        &self.nvrtc.path
    }

    /// This compiler with another cache folder, or none. The default is `ASTRAGAL_CACHE_DIR`, else
    /// `astragal` in the user's cache folder.
    #[must_use]
    pub fn with_cache(self, folder: Option<PathBuf>) -> Self {
        Self { cache: folder, ..self }
    }

    /// Compiles CUDA C++ to a cubin for one compute capability, with exact IEEE arithmetic.
    ///
    /// A cubin loads on every driver of the same major version, which PTX from a newer compiler does not.
    pub fn compile(&self, source: &str, capability: (u32, u32)) -> Result<Vec<u8>> {
        let target = format!("--gpu-architecture=sm_{}", architecture(capability));
        let options = [&OPTIONS[..], &[&target]].concat();
        let (major, minor) = self.version();
        let key = Hasher::new().bytes(format!("{major}.{minor} {options:?}")).bytes(source).finish();
        if let Some(cubin) = self.cache.as_deref().and_then(|folder| cache::load(folder, key)) {
            return Ok(cubin);
        }
        let cubin = self.nvrtc.compile(source, &options)?;
        if let Some(folder) = &self.cache {
            // A cache that cannot be written costs only time.
            let _ = cache::store(folder, key, &cubin);
        }
        Ok(cubin)
    }
}

impl fmt::Debug for Compiler {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Compiler")
            .field("library", &self.library())
            .field("version", &self.version())
            .finish()
    }
}

fn architecture((major, minor): (u32, u32)) -> u32 {
    major * 10 + minor
}
