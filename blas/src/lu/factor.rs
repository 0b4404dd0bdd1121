//! The choice of who factors.

use super::{LuMethod, gpu, textbook};
use crate::block::Block;
use crate::chain::{Chain, Engine};
use crate::gpu::Cusolver;
use crate::{Matrix, Real, Result};

/// Factors a square, column-major matrix in place, and returns the original index of each row.
pub(super) fn factor<T: Real>(matrix: &mut Matrix<T>, method: LuMethod) -> Result<Vec<u32>> {
    let (device, shape) = (matrix.device().clone(), matrix.shape());
    let mut rows: Vec<u32> = (0..shape.rows as u32).collect();
    let from_zero = |swaps: Vec<i64>| {
        Vec::from_iter(swaps.into_iter().map(|row| row.clamp(1, shape.rows as i64) as u32 - 1))
    };
    let swaps = match (matrix.buffer_mut().as_mut_slice(), method) {
        _ if rows.is_empty() => Vec::new(),
        (Some(_), LuMethod::Blocked) => {
            let (matrix, mut swaps) = (Block::of_mut(matrix.buffer_mut(), shape)?, rows.clone());
            // SAFETY: the matrix is borrowed whole.
            device.install(|| unsafe { (T::host().factor_blocked)(&device, matrix, &mut swaps) })?;
            swaps
        }
        (Some(values), LuMethod::Vendor) => {
            device.install(|| (T::host().factor)((values, shape), &mut rows))?;
            Vec::new()
        }
        (Some(values), _) => from_zero(device.install(|| textbook::on_cpu(values, shape, method))),
        // SAFETY: the matrix is borrowed whole.
        (None, LuMethod::Blocked) => unsafe {
            gpu::factor(&device, Block::of_mut(matrix.buffer_mut(), shape)?, gpu::has_clusters(&device))?
        },
        (None, LuMethod::Vendor) => from_zero(Cusolver::of(&device)?.factor(matrix.buffer_mut())?.to_vec()?),
        (None, _) => from_zero(textbook::on_gpu(matrix.buffer_mut(), shape, method)?),
    };
    swaps.into_iter().enumerate().for_each(|(step, row)| rows.swap(step, row as usize));
    Ok(rows)
}

/// Takes columns through the steps that have made the factored columns to their left. The rows are swapped already.
///
/// # Safety
/// As for the methods of [`Engine`].
pub(super) unsafe fn eliminate<T: Real>(
    engine: &impl Engine<T>,
    factored: Block<T>,
    columns: Block<T>,
) -> Result<()> {
    let [[triangle, multipliers], [top, rest]] =
        [factored, columns].map(|it| it.split_rows(factored.columns()));
    // SAFETY: the caller answers for the blocks, and the parts do not overlap.
    unsafe {
        engine.solve_lower(triangle, true, top)?;
        if rest.is_empty() { Ok(()) } else { engine.multiply(rest, multipliers, top, Chain::SUBTRACT) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Layout;
    use astragal_gpu_runtime::{Device, Seed};

    #[test]
    fn a_gpu_without_clusters_gives_the_same_bits() {
        let order = 1100;
        let values = Vec::from_iter(
            (0..order * order).map(|index| (Seed::new(1).child(index as u64).value() % 9) as f64 - 4.0),
        );
        let matrix =
            |device: &Device| Matrix::from_slice(device, order, order, Layout::ColumnMajor, &values).unwrap();
        for device in astragal_testing::gpus() {
            let (mut expected, mut found) = (matrix(&Device::cpu()), matrix(&device));
            factor(&mut expected, LuMethod::Blocked).unwrap();
            let block = Block::of_mut(found.buffer_mut(), expected.shape()).unwrap();
            // SAFETY: the matrix is borrowed whole.
            unsafe { gpu::factor(&device, block, false) }.unwrap();
            assert!(found.to_array().unwrap() == expected.to_array().unwrap());
        }
    }
}
