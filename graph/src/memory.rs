//! Vectors that grow with the input, and fail with an error where memory ends.

use astragal_gpu_runtime::{Device, Error, Result};

/// Asking the system for its free memory costs more than smaller allocations do.
const CHECKED_FROM_BYTES: u128 = 1 << 26;

/// Makes room for `more` values.
#[inline]
pub(crate) fn reserve<T>(values: &mut Vec<T>, more: usize) -> Result<()> {
    if values.capacity() - values.len() >= more { Ok(()) } else { grow(values, more) }
}

#[cold]
fn grow<T>(values: &mut Vec<T>, more: usize) -> Result<()> {
    let more = more.max(values.len() / 2).max(64);
    let requested = more as u128 * size_of::<T>() as u128;
    let free = || Device::cpu().free_memory();
    if (requested >= CHECKED_FROM_BYTES && requested > free()?.into())
        || values.try_reserve_exact(more).is_err()
    {
        return Err(Error::OutOfMemory { device: "cpu".into(), requested, available: free()? });
    }
    Ok(())
}
