//! What can go wrong in the runtime.

/// The result of a runtime call.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// An error from the runtime.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A GPU was asked for and cannot be used.
    #[error(transparent)]
    NoGpu(#[from] NoGpu),
    /// An allocation does not fit.
    #[error("out of memory on {device}: {} needed, {} free", bytes(*.requested), bytes((*.available).into()))]
    OutOfMemory {
        /// `cpu` or `cuda:N`.
        device: String,
        /// Bytes asked for.
        requested: u128,
        /// Bytes free at that moment.
        available: u64,
    },
    /// A value cannot be held by the element type that it is converted to.
    #[error("element {index} is {value}, which does not fit in {target}")]
    #[non_exhaustive]
    Conversion {
        /// Position in row-major order.
        index: usize,
        /// The value, as text.
        value: String,
        /// The element type asked for.
        target: &'static str,
    },
    /// An argument breaks the rules of the call: a range, a shape, a launch size.
    #[error("{0}")]
    Invalid(String),
    /// NVRTC rejected CUDA source.
    #[error("CUDA source does not compile:\n{log}")]
    #[non_exhaustive]
    Compile {
        /// The compiler's messages.
        log: String,
    },
    /// The CUDA driver reported a failure.
    #[error("{call} failed: {message}")]
    #[non_exhaustive]
    Cuda {
        /// The driver function.
        call: &'static str,
        /// The driver's description and code.
        message: String,
    },
    /// The operating system would not start the CPU threads.
    #[error("cannot start CPU threads: {0}")]
    Threads(String),
    /// Saved bytes cannot continue this job.
    #[error("cannot use the saved work: {0}")]
    Snapshot(String),
    /// A checkpoint cannot be written. What was there before is whole.
    #[error("cannot write the checkpoint {}: {cause}", .path.display())]
    #[non_exhaustive]
    Checkpoint {
        /// The file.
        path: std::path::PathBuf,
        /// What the system said.
        cause: String,
    },
    /// Work was given up because its run was [cancelled](crate::Control::grace). The run ends as cancelled.
    #[error("the work was interrupted")]
    Interrupted,
    /// Another process of a cluster has failed.
    #[error("rank {rank}: {error}")]
    #[non_exhaustive]
    Rank {
        /// The number of the rank that failed.
        rank: usize,
        /// The failed rank's error message.
        error: String,
    },
}

/// Why a GPU cannot be used. The message says what to install.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum NoGpu {
    /// The driver library is missing.
    #[error("no NVIDIA driver was found; a GPU needs driver 525 or newer")]
    NoDriver,
    /// The driver predates CUDA 12.
    #[error("the NVIDIA driver supports only CUDA {}.{}; install driver 525 or newer", .version.0, .version.1)]
    #[non_exhaustive]
    DriverTooOld {
        /// The newest CUDA version that the driver supports.
        version: (u32, u32),
    },
    /// The driver is there and does not start.
    #[error("the NVIDIA driver does not start: {0}; check that `nvidia-smi` works")]
    DriverFailed(String),
    /// The driver sees fewer GPUs than the ordinal needs.
    #[error(
        "there is no GPU cuda:{ordinal}: the driver sees {count} (see `nvidia-smi` and CUDA_VISIBLE_DEVICES)"
    )]
    #[non_exhaustive]
    NoSuchDevice {
        /// The ordinal asked for.
        ordinal: usize,
        /// The number of GPUs present.
        count: usize,
    },
    /// No usable NVRTC library was found.
    #[error(
        "{problem}; install it with `pip install {package}`, `conda install cuda-nvrtc={cuda}` or the newest \
         toolkit of CUDA {cuda}, or name its folder in ASTRAGAL_CUDA_LIBS"
    )]
    #[non_exhaustive]
    NoCompiler {
        /// What was found, and why it does not serve.
        problem: String,
        /// The PyPI package that suits the driver and the GPU.
        package: &'static str,
        /// The major version of CUDA that suits them.
        cuda: u32,
    },
    /// No CUDA 12 or later serves the GPU.
    #[error("the GPU has compute capability {}.{}, and 5.0 is the oldest that can be used", .capability.0, .capability.1)]
    #[non_exhaustive]
    GpuTooOld {
        /// The GPU's compute capability.
        capability: (u32, u32),
    },
}

/// A byte count, exact and in a readable unit.
fn bytes(count: u128) -> String {
    match count {
        ..0x10_0000 => format!("{count} bytes"),
        0x10_0000..0x4000_0000 => format!("{:.1} MiB ({count} bytes)", count as f64 / 1048576.0),
        _ => format!("{:.1} GiB ({count} bytes)", count as f64 / 1073741824.0),
    }
}

impl Error {
    pub(crate) fn on_the_cpu(argument: usize) -> Self {
        Self::Invalid(format!("argument {argument} is a buffer on the CPU"))
    }
}
