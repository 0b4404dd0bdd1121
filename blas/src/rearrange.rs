//! Copies in another layout or order.

use crate::gpu::{Kernel, THREADS, size, source};
use crate::host::Shape;
use crate::{Layout, Matrix, MatrixView, Real, Result};
use astragal_gpu_runtime::{Arg, Buffer};
use rayon::prelude::*;

pub(crate) const CUDA: &str = include_str!("rearrange.cu");

/// Columns that a CPU thread copies side by side, so that it uses whole lines of a row-major source.
const BAND: usize = 32;

impl<T: Real> MatrixView<'_, T> {
    /// A copy on the same device, in this layout.
    pub fn to_matrix(self, layout: Layout) -> Result<Matrix<T>> {
        match layout {
            Layout::ColumnMajor => self.gather(None, None),
            Layout::RowMajor => self.t().gather(None, None).map(Matrix::transposed),
        }
    }

    /// A column-major copy whose row i is `scales[i]` times row `order[i]`.
    pub(crate) fn gather(self, order: Option<&[u32]>, scales: Option<&[T]>) -> Result<Matrix<T>> {
        let (device, shape, rows) = (self.device(), self.shape, order.map_or(self.rows(), <[u32]>::len));
        assert!(
            order.into_iter().flatten().all(|&row| (row as usize) < shape.rows)
                && scales.is_none_or(|scales| scales.len() == rows)
        );
        let mut target = Matrix::zeros(device, rows, shape.columns, Layout::ColumnMajor)?;
        let (buffer, length) = (target.buffer_mut(), rows * shape.columns);
        let plain = order.is_none() && scales.is_none();
        let contiguous = (shape.steps[0] == 1 || rows == 1) && (shape.steps[1] == rows || shape.columns == 1);
        if length == 0 {
            return Ok(target);
        }
        if let (Some(values), Some(target)) = (self.buffer.as_slice(), buffer.as_mut_slice()) {
            let band = |(band, target): (usize, &mut [T])| {
                let (first, columns) = (shape.index(0, band * BAND), target.len() / rows);
                if plain && contiguous {
                    return target.copy_from_slice(&values[first..first + target.len()]);
                }
                if plain && shape.steps[1] == 1 && columns == BAND {
                    return transpose_band(&values[first..], shape.steps[0], target);
                }
                for row in 0..rows {
                    let start = first + order.map_or(row, |order| order[row] as usize) * shape.steps[0];
                    for column in 0..columns {
                        let value = values[start + column * shape.steps[1]];
                        target[column * rows + row] = scales.map_or(value, |scales| value * scales[row]);
                    }
                }
            };
            device.install(|| {
                target.par_chunks_mut(BAND * rows).enumerate().with_min_len(1024 / rows).for_each(band)
            });
        } else if plain && contiguous {
            buffer.copy_from(0, self.buffer, shape.offset..shape.offset + length)?;
        } else {
            let Shape { offset, columns, steps: [down, across], .. } = shape;
            let words = [offset, shape.rows, columns, down, across].map(|word| word as u64);
            let (source, shape) = (source::<T>(&[], CUDA), Arg::bytes(bytemuck::bytes_of(&words)));
            if plain && across == 1 {
                let (kernel, tiles) =
                    (Kernel::new(device, &source, "transpose")?, rows.div_ceil(32) * columns.div_ceil(32));
                // SAFETY: the arguments match, and the target has the source's size.
                unsafe { kernel.launch(tiles, THREADS, &[buffer.into(), self.buffer.into(), shape]) }?;
            } else {
                let order = Buffer::from_slice(device, order.unwrap_or_default())?;
                let scales = Buffer::from_slice(device, scales.unwrap_or_default())?;
                let arguments = [
                    buffer.into(),
                    size(rows),
                    self.buffer.into(),
                    shape,
                    (&order).into(),
                    size(order.len()),
                    (&scales).into(),
                    size(scales.len()),
                ];
                // SAFETY: the arguments match, and the order and the scales have been checked.
                unsafe { Kernel::new(device, &source, "gather")?.launch_over(length, &arguments) }?;
            }
        }
        Ok(target)
    }
}

/// Copies a whole band through a small tile, so that both sides run along memory.
fn transpose_band<T: Real>(source: &[T], step: usize, target: &mut [T]) {
    let (rows, mut tile) = (target.len() / BAND, [[T::zero(); BAND]; BAND]);
    for top in (0..rows).step_by(BAND) {
        let tile = &mut tile[..BAND.min(rows - top)];
        for (row, line) in (top..).zip(tile.iter_mut()) {
            line.copy_from_slice(&source[row * step..][..BAND]);
        }
        for column in 0..BAND {
            target[column * rows + top..]
                .iter_mut()
                .zip(tile.iter())
                .for_each(|(entry, line)| *entry = line[column]);
        }
    }
}
