//! Compiling and launching CUDA source.

use crate::cuda::{Entry, Image, Queue};
use crate::launch::Passed;
use crate::{Arg, Device, Digest, Error, LaunchConfig, Result, Stream};
use std::fmt;
use std::sync::{Arc, PoisonError};

/// CUDA source, compiled for one GPU and loaded on it.
///
/// ```
/// use astragal_gpu_runtime::{Buffer, Device, Module};
///
/// const SOURCE: &str = r#"
///     extern "C" __global__ void scale(float* x, float factor, unsigned n) {
///         unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
///         if (i < n) x[i] *= factor;
///     }"#;
///
/// if let Ok(gpu) = Device::cuda(0) {
///     let scale = Module::compile(&gpu, SOURCE)?.function("scale")?;
///     let mut x = Buffer::from_slice(&gpu, &[1.0f32, 2.0, 3.0])?;
///     let config = scale.covering(&[x.len()], 0)?;
///     // SAFETY: the arguments match the parameters, and the kernel stays inside x.
///     unsafe { scale.launch(&gpu.stream(), config, &[(&mut x).into(), 2.0f32.into(), 3u32.into()])? };
///     assert_eq!(x.to_vec()?, [2.0, 4.0, 6.0]);
/// }
/// # Ok::<(), astragal_gpu_runtime::Error>(())
/// ```
#[derive(Clone)]
pub struct Module {
    image: Arc<Image>,
    shared_memory: usize,
}

impl Module {
    /// Compiles `source` as [`Compiler::compile`](crate::Compiler::compile) does. The device keeps what
    /// it has loaded, so asking again for the same source costs only a hash.
    pub fn compile(device: &Device, source: &str) -> Result<Self> {
        let gpu = device
            .gpu
            .as_ref()
            .ok_or_else(|| Error::Invalid("CUDA source needs a GPU, not the CPU".into()))?;
        let images = || gpu.images.lock().unwrap_or_else(PoisonError::into_inner);
        let key = Digest::of(source.as_bytes());
        let loaded = images().get(&key).cloned();
        let image = match loaded {
            Some(image) => image,
            None => {
                let cubin = gpu.compiler.compile(source, gpu.info.compute_capability.unwrap_or_default())?;
                let image = Image::load(&gpu.queue.context, &cubin)?;
                images().entry(key).or_insert(image).clone()
            }
        };
        Ok(Self { image, shared_memory: gpu.info.shared_memory })
    }

    /// The `extern "C" __global__` function of this name.
    pub fn function(&self, name: &str) -> Result<Function> {
        Entry::find(&self.image, name, self.shared_memory).map(Function)
    }
}

impl fmt::Debug for Module {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Module").finish_non_exhaustive()
    }
}

/// A kernel of a [`Module`], ready to launch.
#[derive(Clone)]
pub struct Function(pub(crate) Entry);

impl Function {
    /// This kernel, launched as one *cluster*: blocks that run at the same time and reach each other's shared memory. It
    /// comes with the most blocks of so many threads that a cluster can have. That needs compute capability 9.0.
    #[doc(hidden)]
    pub fn in_one_cluster(mut self, threads: u32) -> Result<(Self, usize)> {
        self.0.use_one_cluster(threads).map(|blocks| (self, blocks))
    }

    /// A thread for each point of a problem of 1, 2 or 3 dimensions (x first), in blocks sized by this
    /// kernel's occupancy with `shared_bytes` of dynamic shared memory.
    pub fn covering(&self, size: &[usize], shared_bytes: usize) -> Result<LaunchConfig> {
        let threads = self.resident(1024, shared_bytes)?.block[0];
        Ok(LaunchConfig { shared_bytes, ..LaunchConfig::covering(size, threads)? })
    }

    /// As many threads as the GPU runs at once, in blocks of at most `most_threads`: the shape for a
    /// kernel whose threads loop over the work.
    pub fn resident(&self, most_threads: u32, shared_bytes: usize) -> Result<LaunchConfig> {
        match self.0.occupancy(shared_bytes, most_threads)? {
            (0, _) | (_, 0) => {
                Err(Error::Invalid(format!("no block with {shared_bytes} shared bytes fits on the GPU")))
            }
            (blocks, threads) => {
                Ok(LaunchConfig { grid: [blocks, 1, 1], block: [threads, 1, 1], shared_bytes })
            }
        }
    }

    /// Enqueues the kernel and returns. A failure while it runs is reported by the next call that waits.
    ///
    /// The buffers may be dropped or used elsewhere at once: they wait for the kernel.
    ///
    /// # Safety
    /// `arguments` must match the kernel's parameters in number and type. The kernel must stay inside its
    /// buffers, write only those passed as `&mut`, and be free of data races.
    pub unsafe fn launch(&self, stream: &Stream, config: LaunchConfig, arguments: &[Arg<'_>]) -> Result<()> {
        let queue = self.queue_of(stream)?;
        if config.grid.contains(&0) {
            return Ok(());
        }
        let mut words = vec![0u64; arguments.len()];
        let mut pointers = Vec::with_capacity(arguments.len());
        for (index, (argument, word)) in arguments.iter().zip(&mut words).enumerate() {
            match argument.0 {
                Passed::Bytes(bytes) => {
                    pointers.push(bytes.as_ptr().cast_mut().cast());
                    continue;
                }
                Passed::Scalar(bytes) => *word = u64::from_ne_bytes(bytes),
                Passed::Memory { allocation: Some(allocation), write } => {
                    *word = allocation.acquire(queue, write)?
                }
                Passed::Memory { allocation: None, .. } => return Err(Error::on_the_cpu(index)),
            }
            pointers.push(std::ptr::from_mut(word).cast());
        }
        // SAFETY: each pointer leads to its argument's value, and the caller answers for the kernel.
        unsafe { self.0.launch(queue, &config, &mut pointers) }
    }

    pub(crate) fn queue_of<'s>(&self, stream: &'s Stream) -> Result<&'s Arc<Queue>> {
        let queue = stream.queue.as_ref().filter(|queue| queue.context.ordinal == self.0.ordinal());
        queue.ok_or_else(|| Error::Invalid("the stream and the kernel are on different devices".into()))
    }
}

impl fmt::Debug for Function {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Function").finish_non_exhaustive()
    }
}
