//! The CPU or one GPU, as the place where work runs and buffers live.

use crate::cuda::{Context, Driver, Image, Queue};
use crate::memory::control_group::Limits;
use crate::{Compiler, Digest, Error, Result, Stream};
use rayon::{ThreadPool, ThreadPoolBuilder};
use std::any::{Any, TypeId};
use std::collections::HashMap;
use std::fmt;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use sysinfo::{CpuRefreshKind, MemoryRefreshKind, RefreshKind, System};

/// The CPU or one GPU. Clones are cheap and share everything, compiled kernels included.
///
/// It shows as `cpu` or `cuda:N`.
#[derive(Clone)]
pub struct Device {
    pool: Option<Arc<ThreadPool>>,
    pub(crate) gpu: Option<Arc<Gpu>>,
    /// Raised when the work on this handle is to be given up.
    interrupt: Option<Arc<AtomicBool>>,
}

pub(crate) struct Gpu {
    pub info: DeviceInfo,
    pub queue: Arc<Queue>,
    pub compiler: Compiler,
    /// Loaded modules, by the digest of their source.
    pub images: Arc<Mutex<HashMap<Digest, Arc<Image>>>>,
    /// What [`Device::attached`] has made.
    pub attached: Mutex<HashMap<TypeId, Arc<dyn Any + Send + Sync>>>,
}

/// What a device is.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct DeviceInfo {
    /// The N of `cuda:N`; `None` for the CPU.
    pub ordinal: Option<usize>,
    /// The maker's name for the device.
    pub name: String,
    /// Total memory in bytes.
    pub memory: u64,
    /// A GPU's compute capability, such as `(9, 0)`.
    pub compute_capability: Option<(u32, u32)>,
    /// Multiprocessors of a GPU, or threads of the CPU's pool.
    pub processors: usize,
    /// The most shared memory that one GPU block can use, in bytes; 0 for the CPU.
    pub shared_memory: usize,
}

impl Device {
    /// The CPU. Work runs in the rayon pool of whoever calls.
    pub fn cpu() -> Self {
        Self { pool: None, gpu: None, interrupt: None }
    }

    /// GPU `ordinal`, or the reason why it cannot be used.
    pub fn cuda(ordinal: usize) -> Result<Self> {
        let driver = Driver::start()?;
        let info = driver.describe(ordinal)?;
        let compiler = Compiler::for_gpu(driver.version, info.compute_capability.unwrap_or_default())?;
        let queue = Queue::new(Arc::new(Context::open(driver, ordinal)?))?;
        let gpu = Gpu { info, queue, compiler, images: Arc::default(), attached: Mutex::default() };
        Ok(Self { pool: None, gpu: Some(Arc::new(gpu)), interrupt: None })
    }

    /// The first GPU that works. If there is none: the CPU, with the reason.
    pub fn auto() -> (Self, Option<Error>) {
        let reason = match Self::cuda(0) {
            Ok(gpu) => return (gpu, None),
            Err(reason) => reason,
        };
        let count = Self::gpus().map_or(0, |gpus| gpus.len());
        match (1..count).find_map(|ordinal| Self::cuda(ordinal).ok()) {
            Some(gpu) => (gpu, None),
            None => (Self::cpu(), Some(reason)),
        }
    }

    /// The GPUs that the driver sees, or the reason why it sees none. [`Device::cuda`] tells whether
    /// one of them can be used.
    pub fn gpus() -> Result<Vec<DeviceInfo>> {
        let driver = Driver::start()?;
        (0..driver.device_count()?).map(|ordinal| driver.describe(ordinal)).collect()
    }

    /// Whether NVIDIA's driver is installed. Asking does not start it.
    #[doc(hidden)]
    pub fn has_driver() -> bool {
        crate::cuda::is_installed()
    }

    /// This device, with its CPU work in the given pool.
    #[must_use]
    pub fn with_pool(self, pool: Arc<ThreadPool>) -> Self {
        Self { pool: Some(pool), ..self }
    }

    /// This device, with its CPU work in a new pool of 1 to 4,096 threads.
    pub fn with_threads(self, threads: usize) -> Result<Self> {
        if !(1..=4096).contains(&threads) {
            return Err(Error::Invalid(format!("the thread count must be 1 to 4096, not {threads}")));
        }
        let pool = ThreadPoolBuilder::new().num_threads(threads).build();
        Ok(self.with_pool(Arc::new(pool.map_err(|error| Error::Threads(error.to_string()))?)))
    }

    /// This device, whose long work ends with [`Error::Interrupted`] while the flag is set. Buffers that are made on it pass
    /// that on to the work on them, such as a product or a decomposition.
    #[must_use]
    pub fn with_interrupt(self, flag: Arc<AtomicBool>) -> Self {
        Self { interrupt: Some(flag), ..self }
    }

    /// [`Error::Interrupted`] once the run whose worker got this device has used up its [grace](crate::Control::grace).
    /// Work that may take a second calls this often, and passes the error on.
    #[inline]
    pub fn check_interrupt(&self) -> Result<()> {
        if self.is_interrupted() { Err(Error::Interrupted) } else { Ok(()) }
    }

    /// Whether [`check_interrupt`](Self::check_interrupt) fails. That does not change back while the run lasts.
    #[inline]
    pub fn is_interrupted(&self) -> bool {
        self.interrupt.as_ref().is_some_and(|flag| flag.load(Ordering::Relaxed))
    }

    /// The flag behind [`is_interrupted`](Self::is_interrupted), for compiled code.
    #[doc(hidden)]
    pub fn interrupt_flag(&self) -> Option<&AtomicBool> {
        self.interrupt.as_deref()
    }

    /// Whether this is a GPU.
    pub fn is_gpu(&self) -> bool {
        self.gpu.is_some()
    }

    /// Whether buffers of `other` can be used here without a copy.
    pub fn shares_memory_with(&self, other: &Self) -> bool {
        self.ordinal() == other.ordinal()
    }

    fn ordinal(&self) -> Option<usize> {
        self.gpu.as_ref()?.info.ordinal
    }

    /// Name, memory and size of this device.
    pub fn info(&self) -> DeviceInfo {
        if let Some(gpu) = &self.gpu {
            return gpu.info.clone();
        }
        let wanted = RefreshKind::nothing().with_cpu(CpuRefreshKind::nothing());
        let system =
            System::new_with_specifics(wanted.with_memory(MemoryRefreshKind::nothing().with_ram())).ok();
        let name = system.as_ref().and_then(|system| system.cpus().first()).map(|cpu| cpu.brand().trim());
        let memory = |system: &System| system.total_memory().min(Limits::of_this_process().total);
        DeviceInfo {
            ordinal: None,
            name: name.filter(|name| !name.is_empty()).unwrap_or(std::env::consts::ARCH).to_owned(),
            memory: system.as_ref().map_or(0, memory),
            compute_capability: None,
            processors: self.threads(),
            shared_memory: 0,
        }
    }

    /// Bytes that could be allocated on this device now.
    pub fn free_memory(&self) -> Result<u64> {
        match &self.gpu {
            Some(gpu) => gpu.queue.context.free_memory(),
            None => Ok(crate::memory::free_host_memory()),
        }
    }

    /// The compiler that a GPU uses.
    pub fn compiler(&self) -> Option<&Compiler> {
        self.gpu.as_ref().map(|gpu| &gpu.compiler)
    }

    /// The number of threads that CPU work gets.
    pub fn threads(&self) -> usize {
        self.pool.as_ref().map_or_else(rayon::current_num_threads, |pool| pool.current_num_threads())
    }

    /// Runs `work` so that its rayon calls use this device's pool.
    pub fn install<R: Send>(&self, work: impl FnOnce() -> R + Send) -> R {
        match &self.pool {
            Some(pool) => pool.install(work),
            None => work(),
        }
    }

    /// The stream that this device's buffers and solvers use.
    pub fn stream(&self) -> Stream {
        Stream { queue: self.gpu.as_ref().map(|gpu| gpu.queue.clone()) }
    }

    /// Waits for the work of all streams on a GPU, those of other libraries in the process too.
    pub fn synchronize(&self) -> Result<()> {
        self.gpu.as_ref().map_or(Ok(()), |gpu| gpu.queue.synchronize_context())
    }

    /// A further stream, whose work can overlap with that of the others.
    pub fn new_stream(&self) -> Result<Stream> {
        Ok(Stream { queue: self.gpu.as_ref().map(|gpu| Queue::new(gpu.queue.context.clone())).transpose()? })
    }
}

impl fmt::Display for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.ordinal().map_or_else(|| "cpu".to_owned(), |ordinal| format!("cuda:{ordinal}")))
    }
}

impl fmt::Debug for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Device({self})")
    }
}
