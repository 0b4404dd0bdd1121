//! The blocked LU on the CPU. It halves the columns until a few are left, so nearly all its work is in products.

use crate::block::Block;
use crate::chain::OnCpu;
use crate::host::with_fma;
use crate::{Real, Result};
use astragal_gpu_runtime::Device;
use std::slice;

/// The columns that are factored one by one.
const STRIP: usize = 16;

/// Factors a column-major block in place. It has a column for each of the swaps, and at least as many rows. `swaps` gets the
/// row that each step swapped in.
///
/// # Safety
/// The block must be live on the host, and nothing else may use it.
pub(crate) unsafe fn factor<T: Real>(device: &Device, matrix: Block<T>, swaps: &mut [u32]) -> Result<()> {
    // SAFETY: the caller answers for the block, and its parts do not overlap.
    unsafe {
        if swaps.len() <= STRIP {
            with_fma(
                #[inline(always)]
                || factor_strip(matrix, swaps),
            );
            return Ok(());
        }
        let half = (swaps.len() / 2).next_multiple_of(STRIP);
        let ([left, right], (first, second)) = (matrix.split_columns(half), swaps.split_at_mut(half));
        factor(device, left, first)?;
        swap_rows(right, first);
        super::eliminate(&OnCpu(device), left, right)?;
        factor(device, right.split_rows(half)[1], second)?;
        swap_rows(left.split_rows(half)[1], second);
        second.iter_mut().for_each(|row| *row += half as u32);
    }
    Ok(())
}

unsafe fn column<'a, T: Real>(matrix: Block<T>, column: usize) -> &'a mut [T] {
    // SAFETY: the caller answers for the block, which is column-major.
    unsafe { slice::from_raw_parts_mut(matrix.at(0, column), matrix.rows()) }
}

/// Each column takes all its updates when its turn comes, while it is in the nearest cache.
#[inline(always)]
unsafe fn factor_strip<T: Real>(matrix: Block<T>, swaps: &mut [u32]) {
    for (step, swap) in swaps.iter_mut().enumerate() {
        // SAFETY: the caller answers for the block, and no column is borrowed twice at a time.
        unsafe {
            let entries = column(matrix, step);
            for k in 0..step {
                let factor = -entries[k];
                for (entry, multiplier) in entries[k + 1..].iter_mut().zip(&column(matrix, k)[k + 1..]) {
                    *entry = multiplier.mul_add(factor, *entry);
                }
            }
            let row = step + first_largest(&entries[step..]);
            (0..matrix.columns()).for_each(|it| column(matrix, it).swap(step, row));
            let (pivot, below) = column(matrix, step)[step..].split_at_mut(1);
            let pivot = pivot[0];
            below.iter_mut().for_each(|entry| *entry = *entry / pivot);
            *swap = row as u32;
        }
    }
}

#[inline(always)]
fn first_largest<T: Real>(values: &[T]) -> usize {
    let (mut largest, mut start) = (-1, 0);
    for (number, values) in values.chunks(64).enumerate() {
        let own = values.iter().fold(0, |own, value| own.max(value.magnitude_bits() as i64));
        if own > largest {
            (largest, start) = (own, 64 * number);
        }
    }
    start + values[start..].iter().take_while(|value| value.magnitude_bits() as i64 != largest).count()
}

unsafe fn swap_rows<T: Real>(matrix: Block<T>, swaps: &[u32]) {
    OnCpu::share(matrix.with_rows(0..swaps.len()), (64, true), &|[_, columns]| {
        // SAFETY: the caller answers for the block, and each column goes to one thread.
        for entries in columns.map(|it| unsafe { column(matrix, it) }) {
            swaps.iter().enumerate().for_each(|(step, &row)| entries.swap(step, row as usize));
        }
    });
}
