//! Living with other GPU code: raw streams and addresses, and NVIDIA's libraries.

use crate::cuda::{Allocation, BoundQueue, Queue};
use crate::device::Gpu;
use crate::memory::{Storage, count};
use crate::{Buffer, Device, Element, Error, Result, Stream};
use std::any::{Any, TypeId};
use std::ffi::c_void;
use std::mem::ManuallyDrop;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};

fn not_on_gpu(what: &str) -> Error {
    Error::Invalid(format!("{what} needs a GPU, not the CPU"))
}

/// Where NVIDIA's libraries of these file names may be, best first, in the places that
/// [`Compiler::installed`](crate::Compiler::installed) lists. A bare name stands for the system's library path.
pub fn find_libraries(names: &[&str]) -> impl Iterator<Item = PathBuf> + use<> {
    crate::compiler::search::candidates(names, crate::compiler::search::LAYOUT, &|name| {
        std::env::var_os(name)
    })
}

impl Device {
    /// This GPU, with all its work enqueued on the caller's `CUstream`. That work is then in order with the caller's
    /// own, and memory can go back and forth without a copy or a wait.
    ///
    /// The stream must be in the GPU's primary context, as those of cudarc, candle, PyTorch and the CUDA runtime are.
    /// Null is the legacy default stream.
    ///
    /// ```
    /// use astragal_gpu_runtime::{Buffer, Device};
    ///
    /// if let Ok(gpu) = Device::cuda(0) {
    ///     // These stand for another library's stream and tensor.
    ///     let stream = gpu.new_stream()?;
    ///     let mut tensor = Buffer::from_slice(&gpu, &[1.0f32, 2.0, 3.0, 4.0])?;
    ///     let (handle, address) = (stream.raw()?, tensor.raw_mut(&stream)?);
    ///
    ///     // SAFETY: the stream and the tensor outlive their use.
    ///     let shared = unsafe { gpu.with_raw_stream(handle)? };
    ///     let mut borrowed = unsafe { Buffer::<f32>::from_raw(&shared, address, &[2, 2])? };
    ///     borrowed.set(3, 40.0)?;
    ///     assert_eq!(tensor.get(3)?, 40.0);
    /// }
    /// # Ok::<(), astragal_gpu_runtime::Error>(())
    /// ```
    ///
    /// # Safety
    /// The stream must outlive the device that is returned, its clones, and all buffers that were used with it.
    pub unsafe fn with_raw_stream(&self, stream: *mut c_void) -> Result<Self> {
        let gpu = self.gpu.as_ref().ok_or_else(|| not_on_gpu("a raw stream"))?;
        // SAFETY: the caller keeps the stream alive.
        let queue = unsafe { Queue::adopt(gpu.queue.context.clone(), stream.cast()) }?;
        let (info, compiler, images) = (gpu.info.clone(), gpu.compiler.clone(), gpu.images.clone());
        let mut device = self.clone();
        device.gpu = Some(Arc::new(Gpu { info, queue, compiler, images, attached: Mutex::default() }));
        Ok(device)
    }

    /// This GPU's one value of type `T`, such as a library's handle. `make` runs if there is none yet.
    ///
    /// The value lasts as long as the device and its clones, and so must not hold one of them. It may hold a [`Stream`].
    #[doc(hidden)]
    pub fn attached<T: Any + Send + Sync, E: From<Error>>(
        &self,
        make: impl FnOnce() -> Result<T, E>,
    ) -> Result<Arc<T>, E> {
        let gpu = self.gpu.as_ref().ok_or_else(|| not_on_gpu("an attached value"))?;
        let attached = || gpu.attached.lock().unwrap_or_else(PoisonError::into_inner);
        let present = attached().get(&TypeId::of::<T>()).cloned();
        let value = match present {
            Some(value) => value,
            None => {
                let made = Arc::new(make()?);
                attached().entry(TypeId::of::<T>()).or_insert(made).clone()
            }
        };
        Ok(value.downcast().expect("values are kept by their type"))
    }
}

impl Stream {
    /// The `CUstream`, which lasts as long as this stream. It also makes the GPU's context the calling thread's, as a
    /// call into CUDA needs. Every other call leaves the thread's context as it was.
    pub fn raw(&self) -> Result<*mut c_void> {
        Ok(ManuallyDrop::new(self.bind()?).raw())
    }

    /// Makes the GPU's context the calling thread's until the result is dropped.
    #[doc(hidden)]
    pub fn bind(&self) -> Result<BoundStream> {
        self.queue.as_ref().ok_or_else(|| not_on_gpu("a raw stream"))?.bound().map(BoundStream)
    }
}

/// A stream whose context is the calling thread's.
pub struct BoundStream(BoundQueue);

impl BoundStream {
    /// The `CUstream`.
    pub fn raw(&self) -> *mut c_void {
        self.0.handle.cast()
    }
}

impl<T: Element> Buffer<T> {
    /// Borrows other code's GPU memory, which holds a row-major array. Dropping the buffer does not free it.
    ///
    /// # Safety
    /// `address` must be that of so many elements, until the buffer and any [`Sequence`](crate::Sequence) that uses it are
    /// dropped, and the work on it is done. Other code's use of the memory must be in order with the buffer's, as it is
    /// on a [shared stream](Device::with_raw_stream).
    pub unsafe fn from_raw(device: &Device, address: u64, shape: &[usize]) -> Result<Self> {
        let gpu = device.gpu.as_ref().ok_or_else(|| not_on_gpu("borrowed memory"))?;
        let bytes = count(&[count(shape)?, size_of::<T>()])?;
        if !address.is_multiple_of(size_of::<T>() as u64) {
            return Err(Error::Invalid(format!("{address:#x} is not aligned for {}", T::NAME)));
        }
        // SAFETY: the caller keeps the memory valid.
        let memory = unsafe { Allocation::borrow(&gpu.queue, address, bytes) }?;
        Ok(Self::with_storage(device, shape, Storage::Gpu(memory.into())))
    }

    /// Lends the GPU address, for work on `stream` that reads it. That stream waits for the last write.
    ///
    /// Enqueue the work before the buffer is next changed or dropped: those then wait for it.
    pub fn raw(&self, stream: &Stream) -> Result<u64> {
        self.lend(stream, false)
    }

    /// Lends the GPU address, for work on `stream` that writes it. That work comes after earlier uses and before later ones.
    pub fn raw_mut(&mut self, stream: &Stream) -> Result<u64> {
        self.lend(stream, true)
    }

    fn lend(&self, stream: &Stream, write: bool) -> Result<u64> {
        match (&self.storage, &stream.queue) {
            (Storage::Gpu(memory), Some(queue)) => memory.acquire(queue, write),
            _ => Err(not_on_gpu("a raw address")),
        }
    }
}
