//! The choice of who factors.

use super::{LuMethod, textbook};
use crate::gpu::Cusolver;
use crate::{Matrix, Real, Result};

/// Factors a square, column-major matrix in place, and returns the original index of each row.
pub(super) fn factor<T: Real>(matrix: &mut Matrix<T>, method: LuMethod) -> Result<Vec<u32>> {
    let (device, shape) = (matrix.device().clone(), matrix.shape());
    let mut rows: Vec<u32> = (0..shape.rows as u32).collect();
    let swaps = match (matrix.buffer_mut().as_mut_slice(), method) {
        _ if rows.is_empty() => Vec::new(),
        (Some(values), LuMethod::Blocked) => {
            device.install(|| (T::host().factor)((values, shape), &mut rows))?;
            Vec::new()
        }
        (Some(values), _) => device.install(|| textbook::on_cpu(values, shape, method)),
        (None, LuMethod::Blocked) => Cusolver::of(&device)?.factor(matrix.buffer_mut())?.to_vec()?,
        (None, _) => textbook::on_gpu(matrix.buffer_mut(), shape, method)?,
    };
    for (step, row) in swaps.into_iter().enumerate() {
        rows.swap(step, row.clamp(1, shape.rows as i64) as usize - 1);
    }
    Ok(rows)
}
