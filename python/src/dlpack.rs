//! The capsules by which Python's array libraries exchange memory.

use crate::OrRaise;
use crate::memory::Tensor;
use crate::waiting::device;
use pyo3::exceptions::PyBufferError;
use pyo3::{ffi, prelude::*};
use std::any::Any;
use std::ffi::{CStr, c_void};
use std::sync::Arc;

/// `DLTensor`.
#[repr(C)]
struct Layout {
    data: *mut c_void,
    /// The kind of device, and its number.
    device: [i32; 2],
    axes: i32,
    /// The kind of number, and its bits.
    number: [u8; 2],
    lanes: u16,
    shape: *const i64,
    strides: *const i64,
    byte_offset: u64,
}

type Deleter = unsafe extern "C" fn(*mut c_void);

/// `DLManagedTensor`.
#[repr(C)]
struct Plain(Layout, *mut c_void, Deleter);

/// `DLManagedTensorVersioned`, whose fourth field has the flags.
#[repr(C)]
struct Versioned([u32; 2], *mut c_void, Deleter, u64, Layout);

const PLAIN: &CStr = c"dltensor";
const VERSIONED: &CStr = c"dltensor_versioned";
/// The flags of an array that is read-only, or a copy.
const NOT_TO_BE_CHANGED: u64 = 0b11;

/// A capsule's header, and behind it what that points to.
#[repr(C)]
struct Lent<H>(H, Vec<i64>, Arc<dyn Any + Send + Sync>);

unsafe extern "C" fn give_back<H>(header: *mut c_void) {
    // SAFETY: `capsule` has boxed it, and a borrower gives it back once.
    drop(unsafe { Box::from_raw(header.cast::<Lent<H>>()) });
}

/// A borrower renames the capsule, and then gives the array back itself.
unsafe extern "C" fn drop_capsule(capsule: *mut ffi::PyObject) {
    for (name, give_back) in [(PLAIN, give_back::<Plain> as Deleter), (VERSIONED, give_back::<Versioned>)] {
        // SAFETY: Python passes a capsule that `capsule` has made, with this name only if it has this header.
        unsafe {
            if ffi::PyCapsule_IsValid(capsule, name.as_ptr()) == 1 {
                give_back(ffi::PyCapsule_GetPointer(capsule, name.as_ptr()));
            }
        }
    }
}

pub(crate) fn capsule<'py>(
    py: Python<'py>,
    tensor: &Tensor,
    is_versioned: bool,
) -> PyResult<Bound<'py, PyAny>> {
    let (lengths, (letter, bits)) = (&tensor.shape, tensor.element.split_at(1));
    let strides = (1..=lengths.len()).map(|next| lengths[next..].iter().product());
    let numbers = Vec::from_iter(lengths.iter().copied().chain(strides).map(|number: usize| number as i64));
    let layout = Layout {
        data: tensor.address as *mut c_void,
        device: tensor.gpu.map_or([1, 0], |gpu| [2, gpu as i32]),
        axes: lengths.len() as i32,
        number: ["iuf".find(letter).unwrap_or_default() as u8, bits.parse().unwrap_or_default()],
        lanes: 1,
        shape: numbers.as_ptr(),
        strides: numbers[lengths.len()..].as_ptr(),
        byte_offset: 0,
    };
    let (none, owner) = (std::ptr::null_mut(), tensor.owner.clone());
    let (header, name): (*mut c_void, _) = if is_versioned {
        let header = Versioned([1, 0], none, give_back::<Versioned>, 0, layout);
        (Box::into_raw(Box::new(Lent(header, numbers, owner))).cast(), VERSIONED)
    } else {
        (Box::into_raw(Box::new(Lent(Plain(layout, none, give_back::<Plain>), numbers, owner))).cast(), PLAIN)
    };
    // SAFETY: the name is static, and the result is a new reference or null.
    unsafe { Bound::from_owned_ptr_or_err(py, ffi::PyCapsule_New(header, name.as_ptr(), Some(drop_capsule))) }
}

/// The address, the shape, any strides, the kind and bits of the numbers, and whether they may be changed.
type Description = (u64, Vec<i64>, Option<Vec<i64>>, (u8, u8), bool);

/// What a capsule holds. The array lasts as long as the capsule, which stays unused.
#[pyfunction]
pub(crate) fn describe_capsule(capsule: &Bound<'_, PyAny>) -> PyResult<Description> {
    // SAFETY: a capsule with one of DLPack's names points to its header, and that to a list of lengths and perhaps of strides.
    unsafe {
        let header = |name: &CStr| {
            (ffi::PyCapsule_IsValid(capsule.as_ptr(), name.as_ptr()) == 1)
                .then(|| ffi::PyCapsule_GetPointer(capsule.as_ptr(), name.as_ptr()))
        };
        let (layout, flags) = match (header(PLAIN), header(VERSIONED)) {
            (Some(plain), _) => (&*plain.cast::<Layout>(), 0),
            (_, Some(versioned)) if *versioned.cast::<u32>() == 1 => {
                let versioned = versioned.cast::<Versioned>();
                (&(*versioned).4, (*versioned).3)
            }
            _ => return Err(PyBufferError::new_err("the array is not in a known version of DLPack")),
        };
        let list = |start: *const i64| Vec::from_iter((0..layout.axes as usize).map(|axis| *start.add(axis)));
        let strides = (!layout.strides.is_null()).then(|| list(layout.strides));
        let number = (layout.number[0], if layout.lanes == 1 { layout.number[1] } else { 0 });
        Ok((
            layout.data as u64 + layout.byte_offset,
            list(layout.shape),
            strides,
            number,
            flags & NOT_TO_BE_CHANGED == 0,
        ))
    }
}

/// The stream on which we work on a GPU. The lender of an array makes it wait for the array.
#[pyfunction]
pub(crate) fn stream_of(gpu: usize) -> PyResult<usize> {
    Ok(device(Some(gpu)).or_raise()?.stream().bind().or_raise()?.raw() as usize)
}

/// Waits for all work on a GPU, that of other libraries too.
#[pyfunction]
pub(crate) fn synchronize(py: Python<'_>, gpu: usize) -> PyResult<()> {
    let device = device(Some(gpu)).or_raise()?;
    py.detach(|| device.synchronize()).or_raise()
}
