//! Arrays that Python lends, and arrays that are lent to Python.

use crate::waiting::{device, ordinal};
use crate::{OrRaise, bad_setting};
use astragal_gpu_runtime::{Buffer, Element};
use astragal_solvers::Result;
use pyo3::prelude::*;
use std::any::Any;
use std::sync::Arc;

/// Evaluates an expression in which `$T` is the one of some types that has this name.
macro_rules! with_type {
    ($name:expr, $T:ident => $body:expr) => {
        with_type!($name, [u8 u16 i32 u32 i64 u64 f32 f64] $T => $body)
    };
    ($name:expr, [$($type:ident)*] $T:ident => $body:expr) => {
        match &$name[..] {
            $(stringify!($type) => {
                type $T = $type;
                $body
            })*
            other => unreachable!("the package does not ask for {other} here"),
        }
    };
}

/// A row-major array of Python's. It lasts as long as its owner, and the package sees to it that only a writable one is changed.
#[derive(FromPyObject)]
pub(crate) struct Loan {
    address: u64,
    pub shape: Vec<usize>,
    /// The Rust name of the numbers' type.
    pub element: String,
    pub gpu: Option<usize>,
    #[allow(dead_code, reason = "it keeps the memory alive")]
    owner: Py<PyAny>,
}

impl Loan {
    /// The array as a buffer, without a copy.
    ///
    /// # Safety
    /// The buffer must not outlive the loan.
    pub(crate) unsafe fn buffer<T: Element>(&self) -> Result<Buffer<T>> {
        if self.element != std::any::type_name::<T>() {
            return Err(bad_setting(format!(
                "an array holds {}, not {}",
                self.element,
                std::any::type_name::<T>()
            )));
        }
        // SAFETY: the owner keeps the memory, and its maker's work is in order with ours through `stream_of`.
        Ok(unsafe {
            match self.gpu {
                None => Buffer::from_host(self.address as *mut T, &self.shape),
                gpu => Buffer::from_raw(&device(gpu)?, self.address, &self.shape),
            }
        }?)
    }

    /// A copy on the host.
    pub(crate) fn to_array<T: Element, D: ndarray::Dimension>(&self) -> Result<ndarray::Array<T, D>> {
        // SAFETY: the buffer is dropped here.
        unsafe { self.buffer() }?.to_array()?.into_dimensionality().map_err(bad_setting)
    }
}

/// A row-major array of ours, on the CPU or a GPU. All work on it has ended.
#[pyclass(frozen, module = "astragal._native")]
pub(crate) struct Tensor {
    #[pyo3(get)]
    pub address: u64,
    #[pyo3(get)]
    pub shape: Vec<usize>,
    #[pyo3(get)]
    pub element: &'static str,
    #[pyo3(get)]
    pub gpu: Option<usize>,
    pub owner: Arc<dyn Any + Send + Sync>,
}

impl Tensor {
    /// Lends a buffer that lasts as long as `owner`.
    pub(crate) fn within<T: Element>(owner: Arc<dyn Any + Send + Sync>, buffer: &Buffer<T>) -> Result<Self> {
        let (stream, gpu) = (buffer.device().stream(), ordinal(buffer.device()));
        let address =
            buffer.as_slice().map_or_else(|| buffer.raw(&stream), |values| Ok(values.as_ptr() as u64))?;
        stream.synchronize()?;
        Ok(Self { address, shape: buffer.shape().to_vec(), element: std::any::type_name::<T>(), gpu, owner })
    }

    pub(crate) fn of<T: Element>(buffer: Buffer<T>) -> Result<Self> {
        let buffer = Arc::new(buffer);
        Self::within(buffer.clone(), &buffer)
    }

    pub(crate) fn list<T: Element>(values: impl IntoIterator<Item = T>) -> Result<Self> {
        Self::of(Buffer::from(Vec::from_iter(values)))
    }

    pub(crate) fn matrix<T: Element>(values: &ndarray::Array2<T>) -> Result<Self> {
        Ok(Self { shape: values.shape().to_vec(), ..Self::list(values.iter().copied())? })
    }
}

#[pymethods]
impl Tensor {
    /// A DLPack capsule of this array, in version 1 or in the form before it.
    fn capsule<'py>(&self, py: Python<'py>, is_versioned: bool) -> PyResult<Bound<'py, PyAny>> {
        crate::dlpack::capsule(py, self, is_versioned)
    }
}

/// A new array on the GPU of a number, or on the CPU.
#[pyfunction]
pub(crate) fn zeros(shape: Vec<usize>, element: &str, gpu: Option<usize>) -> PyResult<Tensor> {
    device(gpu)
        .and_then(|device| with_type!(element, T => Tensor::of(Buffer::<T>::zeros(&device, &shape)?)))
        .or_raise()
}

/// Copies an array into another of its size and type.
#[pyfunction]
pub(crate) fn copy(py: Python<'_>, source: Loan, target: Loan) -> PyResult<()> {
    fn of_type<T: Element>(source: &Loan, target: &Loan) -> Result<()> {
        // SAFETY: the buffers are dropped here.
        let (source, mut target) = unsafe { (source.buffer::<T>()?, target.buffer::<T>()?) };
        target.copy_from(0, &source, 0..source.len())?;
        Ok(target.device().stream().synchronize()?)
    }
    py.detach(|| with_type!(source.element, T => of_type::<T>(&source, &target))).or_raise()
}
