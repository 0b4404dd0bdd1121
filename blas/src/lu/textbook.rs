//! The kij and jki orders of Golub and Van Loan's *Matrix Computations*, section 3.4.
//!
//! Both factor a square, column-major matrix in place, and return the row, from 1, that each step swapped in.

use super::{CUDA, LuMethod};
use crate::gpu::{Cublas, Kernel, size, source};
use crate::host::Shape;
use crate::{Real, Result};
use astragal_gpu_runtime::Buffer;

/// The pivots stay on the GPU, so the host only enqueues.
pub(super) fn on_gpu<T: Real>(matrix: &mut Buffer<T>, shape: Shape, method: LuMethod) -> Result<Vec<i64>> {
    let (device, order, source) = (matrix.device().clone(), shape.rows, source::<T>(&[], CUDA));
    let (swap, divide) =
        (Kernel::new(&device, &source, "swap_rows")?, Kernel::new(&device, &source, "divide_by_pivot")?);
    let (mut swaps, mut found) =
        (Buffer::<i64>::zeros(&device, &[order])?, Buffer::<i64>::zeros(&device, &[1])?);
    let blas = Cublas::of(&device)?;
    let (a, found_at) = (blas.write(matrix)?, found.raw_mut(&device.stream())?);
    for k in 0..order {
        let below = order - k - 1;
        let column = |from: usize, length| shape.block((from, k), (length, 1));
        // SAFETY: every block lies in the matrix, what a call writes does not overlap what else it reads, and the
        // kernels' arguments match.
        unsafe {
            if method == LuMethod::Jki && k > 0 {
                blas.solve_unit_lower(a.matrix(shape.block((0, 0), (k, k))), a.run(column(0, k)))?;
                let multipliers = a.matrix(shape.block((k, 0), (order - k, k)));
                blas.gemv(
                    -T::one(),
                    multipliers,
                    a.run(column(0, k)),
                    T::one(),
                    a.run(column(k, order - k)),
                )?;
            }
            blas.find_largest(a.run(column(k, order - k)), found_at)?;
            swap.launch_over(
                order,
                &[matrix.into(), size(order), size(k), (&found).into(), (&mut swaps).into()],
            )?;
            divide.launch_over(below, &[matrix.into(), size(order), size(k)])?;
            if method == LuMethod::Kij && below > 0 {
                let (row, rest) =
                    (shape.block((k, k + 1), (1, below)), shape.block((k + 1, k + 1), (below, below)));
                blas.ger(-T::one(), a.run(column(k + 1, below)), a.run(row.transposed()), a.matrix(rest))?;
            }
        }
    }
    Ok(swaps.to_vec()?)
}

pub(super) fn on_cpu<T: Real>(values: &mut [T], shape: Shape, method: LuMethod) -> Vec<i64> {
    let (order, host, minus) = (shape.rows, T::host(), -T::one());
    let vector = |length| Shape::column_major(length, 1);
    let step = |k: usize| {
        let (done, rest) = values.split_at_mut(k * order);
        let (above, below) = rest[..order].split_at_mut(k);
        if method == LuMethod::Jki && k > 0 {
            (host.solve_unit_lower)((done, shape.block((0, 0), (k, k))), (above, vector(k)));
            let multipliers = (&*done, shape.block((k, 0), (order - k, k)));
            (host.multiply)((below, vector(order - k)), true, minus, multipliers, (above, vector(k)), true);
        }
        // The last of equal maxima in reverse is the first.
        let row = (k..order).rev().max_by_key(|row| below[row - k].magnitude_bits()).unwrap_or(k);
        values.chunks_mut(order).for_each(|column| column.swap(k, row));

        let (column, right) = values[k * order..].split_at_mut(order);
        let (pivot, multipliers) = (column[k], &mut column[k + 1..]);
        multipliers.iter_mut().filter(|_| !pivot.is_zero()).for_each(|entry| *entry = *entry / pivot);
        if method == LuMethod::Kij {
            let (row, left) =
                (right.chunks(order).map(|column| column[k]).collect::<Vec<_>>(), order - k - 1);
            let rest = (right, shape.block((k + 1, 0), (left, left)));
            (host.multiply)(
                rest,
                true,
                minus,
                (multipliers, vector(left)),
                (&row, vector(left).transposed()),
                true,
            );
        }
        row as i64 + 1
    };
    (0..order).map(step).collect()
}
