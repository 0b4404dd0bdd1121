//! What every call shares: its status, its error, and the checks of its pointers.

use astragal_solvers::{Error, ErrorKind, Result, respell};
use serde_json::{Value, json};
use std::cell::RefCell;
use std::ffi::{CStr, CString, c_char};
use std::panic::{AssertUnwindSafe, catch_unwind};

/// How a call has ended.
#[repr(C)]
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Status {
    /// It has succeeded.
    Ok = 0,
    /// A setting or an argument is unknown, missing, null or out of range.
    Setting = 1,
    /// A file or an array cannot be read, or describes no valid problem.
    Input = 2,
    /// A file can be read in two ways, and a setting has to say which is meant.
    Ambiguous = 3,
    /// The problem has no answer, or none can be reached within the settings.
    NoAnswer = 4,
    /// A device, or a library that it needs, cannot be used.
    Device = 5,
    /// A device has too little memory.
    OutOfMemory = 6,
    /// A result or a checkpoint cannot be written.
    Write = 7,
    /// The progress function has stopped the work.
    Interrupted = 8,
    /// Anything else, such as a fault in this library.
    Other = 9,
}

thread_local! {
    /// The message of this thread's last failure, and its JSON.
    static LAST_ERROR: RefCell<[CString; 2]> = RefCell::default();
}

/// The cause of this thread's last failed call, for people. The text lasts until the thread's next failure.
#[unsafe(no_mangle)]
pub extern "C" fn astragal_last_error() -> *const c_char {
    LAST_ERROR.try_with(|texts| texts.borrow()[0].as_ptr()).unwrap_or(c"".as_ptr())
}

/// This thread's last failure as a JSON object with `kind`, `message`, `path`, `line` and `settings`, or as an empty text
/// if there was none. The text lasts until the thread's next failure.
#[unsafe(no_mangle)]
pub extern "C" fn astragal_last_error_json() -> *const c_char {
    LAST_ERROR.try_with(|texts| texts.borrow()[1].as_ptr()).unwrap_or(c"".as_ptr())
}

/// Astragal's release, such as "0.1.0".
#[unsafe(no_mangle)]
pub extern "C" fn astragal_version() -> *const c_char {
    concat!(env!("CARGO_PKG_VERSION"), "\0").as_ptr().cast()
}

/// Frees a text that a function has left to its caller.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn astragal_text_free(text: *mut c_char) {
    if !text.is_null() {
        // SAFETY: `give_text` has made it.
        drop(unsafe { CString::from_raw(text) });
    }
}

/// Does the work of a call. A failure or a panic becomes a status, and the thread's last error.
pub(crate) fn guard(work: impl FnOnce() -> Result<()>) -> Status {
    let error = match catch_unwind(AssertUnwindSafe(work)) {
        Ok(Ok(())) => return Status::Ok,
        Ok(Err(error)) => error,
        Err(panic) => {
            let text = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref().copied());
            Error::new(ErrorKind::Other, format!("Astragal has a fault: {}", text.unwrap_or("unknown")))
        }
    };
    let texts = [c_text(with_keys(&error.message)), c_text(spelled(json!(error), "message").to_string())];
    _ = LAST_ERROR.try_with(|last| last.replace(texts));
    match error.kind {
        ErrorKind::Setting => Status::Setting,
        ErrorKind::Input => Status::Input,
        ErrorKind::Ambiguous => Status::Ambiguous,
        ErrorKind::NoAnswer => Status::NoAnswer,
        ErrorKind::Device => Status::Device,
        ErrorKind::OutOfMemory => Status::OutOfMemory,
        ErrorKind::Write => Status::Write,
        ErrorKind::Interrupted => Status::Interrupted,
        _ => Status::Other,
    }
}

/// A message in which settings are spelled as the keys of their JSON.
pub(crate) fn with_keys(message: &str) -> String {
    respell(message, |name, value| {
        format!("`{name}`{}", value.map_or(String::new(), |value| format!(" = {value}")))
    })
}

/// An object whose text at this key has its settings spelled.
pub(crate) fn spelled(mut object: Value, key: &str) -> Value {
    object[key] = with_keys(object[key].as_str().unwrap_or_default()).into();
    object
}

pub(crate) fn c_text(text: String) -> CString {
    CString::new(text.replace('\0', "\\0")).expect("it has no zero")
}

pub(crate) fn bad_argument(problem: impl std::fmt::Display) -> Error {
    Error::new(ErrorKind::Setting, problem)
}

/// What an argument of this name points to.
pub(crate) fn present<T>(value: Option<T>, name: &str) -> Result<T> {
    value.ok_or_else(|| bad_argument(format!("the argument {name} is NULL")))
}

/// The text of an argument of this name.
pub(crate) unsafe fn text<'a>(pointer: *const c_char, name: &str) -> Result<&'a str> {
    present(Some(()).filter(|()| !pointer.is_null()), name)?;
    // SAFETY: the caller's text ends with a zero.
    unsafe { CStr::from_ptr(pointer) }
        .to_str()
        .map_err(|_| bad_argument(format!("the argument {name} is not UTF-8")))
}

/// The number of entries of an array argument of this name and shape, if its pointer can be used.
fn entries<T>(pointer: *const T, shape: [usize; 2], name: &str) -> Result<usize> {
    present(Some(()).filter(|()| !pointer.is_null()), name)?;
    let count = shape[0].checked_mul(shape[1]).filter(|&count| count <= isize::MAX as usize / size_of::<T>());
    count
        .filter(|_| pointer.is_aligned())
        .ok_or_else(|| bad_argument(format!("the argument {name} is too large, or not aligned")))
}

/// A row-major array that the caller passes.
pub(crate) unsafe fn matrix<'a, T>(
    pointer: *const T,
    shape: [usize; 2],
    name: &str,
) -> Result<ndarray::ArrayView2<'a, T>> {
    // SAFETY: the caller's array has this shape.
    let entries = unsafe { std::slice::from_raw_parts(pointer, entries(pointer, shape, name)?) };
    ndarray::ArrayView2::from_shape(shape, entries).map_err(bad_argument)
}

/// Writes values into the caller's array of this shape.
pub(crate) unsafe fn fill<T>(
    pointer: *mut T,
    shape: [usize; 2],
    name: &str,
    values: impl IntoIterator<Item = T>,
) -> Result<()> {
    for (place, value) in (0..entries(pointer, shape, name)?).zip(values) {
        // SAFETY: the caller's array has this shape.
        unsafe { pointer.add(place).write(value) };
    }
    Ok(())
}

/// Sets a pointer of the caller to null, and then to what `make` gives.
pub(crate) unsafe fn give<T>(
    place: *mut *mut T,
    name: &str,
    make: impl FnOnce() -> Result<*mut T>,
) -> Result<()> {
    // SAFETY: the caller has room for a pointer.
    unsafe {
        fill(place, [1, 1], name, [std::ptr::null_mut()]).and_then(|()| fill(place, [1, 1], name, [make()?]))
    }
}

pub(crate) fn give_text(value: &Value) -> Result<*mut c_char> {
    Ok(c_text(value.to_string()).into_raw())
}

pub(crate) fn boxed<T>(value: T) -> *mut T {
    Box::into_raw(Box::new(value))
}

/// Frees what [`boxed`] has made.
pub(crate) unsafe fn free<T>(handle: *mut T) {
    if !handle.is_null() {
        // SAFETY: the handle is this library's, and is freed once.
        _ = catch_unwind(AssertUnwindSafe(|| drop(unsafe { Box::from_raw(handle) })));
    }
}
