//! Arrays in and out, in the layout of DLPack 1.

use crate::call::{bad_argument, boxed, free, matrix};
use astragal_gpu_runtime::{Buffer, Device, Element, zeroed_vec};
use astragal_solvers::{Outcome, Result, Values};
use ndarray::{ArrayD, Dimension};
use std::ffi::c_void;
use std::sync::Arc;

const CPU: i32 = 1;
const CUDA: i32 = 2;
const CUDA_HOST: i32 = 3;

const INT: u8 = 0;
const UINT: u8 = 1;
const FLOAT: u8 = 2;
const BOOL: u8 = 6;

/// An array. It has the layout of DLPack's DLTensor, so a pointer to one may be cast to a pointer to the other.
#[repr(C)]
#[derive(Debug)]
pub struct Tensor {
    /// The memory that holds the numbers.
    pub data: *mut c_void,
    /// 1 for the CPU, 2 for a CUDA GPU, and 3 for the CPU's pinned memory.
    pub device_type: i32,
    /// The number of the GPU, or 0.
    pub device_id: i32,
    /// The number of axes.
    pub ndim: i32,
    /// 0 for signed integers, 1 for unsigned ones, 2 for floats, and 6 for truth values.
    pub type_code: u8,
    /// The bits of one number: 8, 16, 32 or 64. Floats have 32 or 64.
    pub bits: u8,
    /// Always 1.
    pub lanes: u16,
    /// The length of each axis.
    pub shape: *mut i64,
    /// The step along each axis, counted in numbers, or NULL for a row-major array.
    pub strides: *mut i64,
    /// The bytes from `data` to the first number.
    pub byte_offset: u64,
}

/// An array that is lent. It has the layout of DLPack's DLManagedTensorVersioned.
#[repr(C)]
#[derive(Debug)]
pub struct ManagedTensor {
    /// DLPack's major and minor version.
    pub version: [u32; 2],
    /// The lender's own.
    pub manager_ctx: *mut c_void,
    /// Call this once, with the array, to give it back.
    pub deleter: Option<unsafe extern "C" fn(array: *mut ManagedTensor)>,
    /// Bit 0 says that the array is read-only.
    pub flags: u64,
    /// The array.
    pub dl_tensor: Tensor,
}

fn row_major(shape: &[i64]) -> Vec<i64> {
    (1..=shape.len())
        .map(|next| shape[next..].iter().fold(1, |step, &length| i64::saturating_mul(step, length)))
        .collect()
}

impl Tensor {
    /// The function that reads one number from the start of some bytes.
    fn reader(&self) -> Result<fn(&[u8]) -> f64> {
        macro_rules! read {
            ($type:ty) => {
                |bytes| bytemuck::pod_read_unaligned::<$type>(&bytes[..size_of::<$type>()]) as f64
            };
        }
        Ok(match (self.type_code, self.bits, self.lanes) {
            (FLOAT, 64, 1) => |bytes| bytemuck::pod_read_unaligned(&bytes[..8]),
            (FLOAT, 32, 1) => read!(f32),
            (INT, 64, 1) => read!(i64),
            (INT, 32, 1) => read!(i32),
            (INT, 16, 1) => read!(i16),
            (INT, 8, 1) => read!(i8),
            (UINT, 64, 1) => read!(u64),
            (UINT, 32, 1) => read!(u32),
            (UINT, 16, 1) => read!(u16),
            (UINT | BOOL, 8, 1) => read!(u8),
            (code, bits, lanes) => {
                return Err(bad_argument(format!(
                    "an array cannot have the type {code} with {bits} bits and {lanes} lanes"
                )));
            }
        })
    }

    /// A copy on the host.
    pub(crate) unsafe fn to_array(&self) -> Result<ArrayD<f64>> {
        let (read, size) = (self.reader()?, i64::from(self.bits / 8));
        let axes = usize::try_from(self.ndim).ok().filter(|&axes| axes <= 32);
        let axes = axes.ok_or_else(|| bad_argument(format!("an array cannot have {} axes", self.ndim)))?;
        let list = |pointer: *mut i64, name| match axes {
            0 => Ok(Vec::new()),
            // SAFETY: the caller has an entry for each axis.
            _ => unsafe { matrix(pointer, [1, axes], name) }.map(|list| list.iter().copied().collect()),
        };
        let shape: Vec<i64> = list(self.shape, "shape")?;
        let strides = if self.strides.is_null() { row_major(&shape) } else { list(self.strides, "strides")? };
        let invalid =
            || bad_argument(format!("an array cannot have the shape {shape:?} with the strides {strides:?}"));
        let lengths = shape
            .iter()
            .map(|&length| usize::try_from(length))
            .collect::<Result<Vec<_>, _>>()
            .map_err(|_| invalid())?;
        let count = lengths
            .iter()
            .try_fold(1usize, |count, &length| count.checked_mul(length))
            .ok_or_else(invalid)?;
        let mut array = ArrayD::from_shape_vec(lengths, zeroed_vec(count)?).map_err(|_| invalid())?;
        if count == 0 {
            return Ok(array);
        }

        // The bytes from the first number to the lowest and past the highest.
        let reach = |[low, high]: [i64; 2], (length, stride): (&i64, &i64)| {
            let far = (length - 1).checked_mul(*stride)?.checked_mul(size)?;
            Some([low.checked_add(far.min(0))?, high.checked_add(far.max(0))?])
        };
        let [low, high] = shape.iter().zip(&strides).try_fold([0, size], reach).ok_or_else(invalid)?;
        let span = high.checked_sub(low).ok_or_else(invalid)? as usize;
        let start =
            self.data.cast::<u8>().wrapping_add(self.byte_offset as usize).wrapping_offset(low as isize);
        let copied;
        let bytes = match self.device_type {
            _ if self.data.is_null() => return Err(bad_argument("the array's data is NULL")),
            // SAFETY: the caller's memory holds every number of the array.
            CPU | CUDA_HOST => unsafe { matrix(start, [1, span], "data") }?.to_slice().unwrap_or_default(),
            CUDA => {
                let device = Device::cuda(usize::try_from(self.device_id).map_err(bad_argument)?)?;
                // SAFETY: the caller's memory holds every number of the array, and the work on it has ended.
                copied = unsafe { Buffer::<u8>::from_raw(&device, start as u64, &[span]) }?.to_vec()?;
                &copied
            }
            other => return Err(bad_argument(format!("an array cannot lie on a device of type {other}"))),
        };
        for (index, value) in array.indexed_iter_mut() {
            let offset: i64 =
                index.slice().iter().zip(&strides).map(|(&place, stride)| place as i64 * stride * size).sum();
            *value = read(&bytes[(offset - low) as usize..]);
        }
        Ok(array)
    }
}

/// What keeps a lent array alive.
struct Loan {
    _outcome: Arc<Outcome>,
    shape: Vec<i64>,
    strides: Vec<i64>,
}

unsafe extern "C" fn give_back(array: *mut ManagedTensor) {
    // SAFETY: `lend` has made both, and the array is given back once.
    unsafe {
        free(array.as_ref().map_or(std::ptr::null_mut(), |array| array.manager_ctx.cast::<Loan>()));
        free(array);
    }
}

impl ManagedTensor {
    /// Lends values that belong to an outcome.
    pub(crate) fn lend(values: &Values, outcome: Arc<Outcome>) -> Result<*mut Self> {
        match values {
            Values::U8(buffer) => Self::of(buffer, UINT, outcome),
            Values::U32(buffer) => Self::of(buffer, UINT, outcome),
            Values::U64(buffer) => Self::of(buffer, UINT, outcome),
            Values::I64(buffer) => Self::of(buffer, INT, outcome),
            Values::F32(buffer) => Self::of(buffer, FLOAT, outcome),
            Values::F64(buffer) => Self::of(buffer, FLOAT, outcome),
        }
    }

    fn of<T: Element>(buffer: &Buffer<T>, type_code: u8, outcome: Arc<Outcome>) -> Result<*mut Self> {
        let (data, device_type, device_id) = match buffer.as_slice() {
            Some(numbers) => (numbers.as_ptr().cast_mut().cast(), CPU, 0),
            None => {
                let stream = buffer.device().stream();
                let address = buffer.raw(&stream)?;
                stream.synchronize()?;
                (address as *mut c_void, CUDA, buffer.device().info().ordinal.unwrap_or(0) as i32)
            }
        };
        let shape = Vec::from_iter(buffer.shape().iter().map(|&length| length as i64));
        let mut loan = Loan { _outcome: outcome, strides: row_major(&shape), shape };
        let (ndim, shape, strides) =
            (loan.shape.len() as i32, loan.shape.as_mut_ptr(), loan.strides.as_mut_ptr());
        let bits = 8 * size_of::<T>() as u8;
        let dl_tensor = Tensor {
            data,
            device_type,
            device_id,
            ndim,
            type_code,
            bits,
            lanes: 1,
            shape,
            strides,
            byte_offset: 0,
        };
        Ok(boxed(Self {
            version: [1, 0],
            manager_ctx: boxed(loan).cast(),
            deleter: Some(give_back),
            flags: 1,
            dl_tensor,
        }))
    }
}
