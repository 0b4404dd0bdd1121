//! Devices, and the pseudo-inverse.

use crate::call::{Status, bad_argument, boxed, fill, free, give, give_text, guard, matrix, present, text};
use astragal_blas::{Matrix, Svd, Truncation};
use astragal_solvers::{Devices, Inventory, Settings};
use serde_json::json;
use std::ffi::c_char;

/// The CPU or a GPU, for the direct calls. A problem opens its own devices.
pub struct Device(pub(crate) astragal_gpu_runtime::Device);

/// Gives the object that `astragal devices --json` prints. Free it with astragal_text_free().
#[unsafe(no_mangle)]
pub unsafe extern "C" fn astragal_devices(json: *mut *mut c_char) -> Status {
    // SAFETY: by the contract of all calls.
    guard(|| unsafe { give(json, "json", || give_text(&json!(Inventory::take()))) })
}

/// Opens the device of a name: "auto", "cpu", "cuda" or "cuda:N".
#[unsafe(no_mangle)]
pub unsafe extern "C" fn astragal_device_open(name: *const c_char, device: *mut *mut Device) -> Status {
    let open = || {
        // SAFETY: by the contract of all calls.
        let settings = Settings::from_json(json!({ "device": unsafe { text(name, "name") }? }))?;
        match <[_; 1]>::try_from(Devices::open(&settings, &())?) {
            Ok([device]) => Ok(boxed(Device(device))),
            Err(_) => Err(bad_argument("a direct call takes one device")),
        }
    };
    // SAFETY: by the contract of all calls.
    guard(|| unsafe { give(device, "device", open) })
}

/// Frees a device. A memory that was made on it goes on working.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn astragal_device_free(device: *mut Device) {
    // SAFETY: by the contract of all calls.
    unsafe { free(device) }
}

/// Writes the pseudo-inverse of a row-major matrix of `rows` x `columns` to `inverse`, as `columns` x `rows`.
///
/// Singular values below `smallest` count as 0. With a negative `smallest`, those within rounding do. `rank` gets the number
/// of the others, unless it is NULL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn astragal_pinv(
    device: Option<&Device>,
    entries: *const f64,
    rows: usize,
    columns: usize,
    smallest: f64,
    inverse: *mut f64,
    rank: *mut usize,
) -> Status {
    guard(|| {
        // SAFETY: by the contract of all calls.
        let entries = unsafe { matrix(entries, [rows, columns], "entries") }?;
        let svd = Svd::new(&Matrix::<f64>::from_array(&present(device, "device")?.0, entries)?)?;
        let truncation =
            if smallest < 0.0 { Truncation::new() } else { Truncation::new().with_smallest(smallest) };
        let (values, kept) = (svd.pseudo_inverse(truncation)?.to_array()?, svd.rank(truncation)?);
        // SAFETY: by the contract of all calls.
        unsafe {
            fill(inverse, [columns, rows], "inverse", values)?;
            if rank.is_null() { Ok(()) } else { fill(rank, [1, 1], "rank", [kept]) }
        }
    })
}
