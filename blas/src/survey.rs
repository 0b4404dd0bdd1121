//! The size of a matrix's entries, and whether all are finite.

use crate::gpu::{Kernel, size, source};
use crate::real::Sealed;
use crate::{Error, Layout, Matrix, MatrixView, Real, Result};
use astragal_gpu_runtime::Buffer;
use rayon::prelude::*;

pub(crate) const CUDA: &str = include_str!("survey.cu");

impl<T: Real> MatrixView<'_, T> {
    /// For each row, the power of two that brings its largest entry between 1/2 and 1. Scaling by it rounds nothing.
    pub(crate) fn row_scales(self) -> Result<Vec<T>> {
        let (entries, mut largest) =
            (self.to_matrix(Layout::ColumnMajor)?.buffer().to_vec()?, vec![0.0f64; self.rows()]);
        for column in entries.chunks(self.rows().max(1)) {
            largest
                .iter_mut()
                .zip(column)
                .for_each(|(largest, entry)| *largest = largest.max(entry.wide().abs()));
        }
        let most = libm::frexp(T::max_value().wide()).1 - 2;
        let scale = |largest| T::from_wide(libm::ldexp(1.0, (-libm::frexp(largest).1).clamp(-most, most)));
        Ok(largest.into_iter().map(scale).collect())
    }
}

impl<T: Real> Matrix<T> {
    /// The largest magnitude, or an error that names an entry of `what` that is not finite.
    pub(crate) fn largest_magnitude(&self, what: &'static str) -> Result<f64> {
        let length = self.buffer().len();
        let bits = match self.buffer().as_slice() {
            Some(values) => {
                let largest = |values: &[T]| values.iter().map(|value| value.wide().magnitude_bits()).max();
                self.device().install(|| values.par_chunks(1 << 16).filter_map(largest).max().unwrap_or(0))
            }
            None => self.survey("largest_magnitude", length.min(1 << 18), length)?,
        };
        self.finite(bits, what)
    }

    /// The 1-norm of a square, column-major matrix, or the same error.
    pub(crate) fn one_norm(&self, what: &'static str) -> Result<f64> {
        let size = self.rows();
        assert!(self.columns() == size && self.layout() == Layout::ColumnMajor);
        let bits = match self.buffer().as_slice() {
            Some(values) => {
                let sum = |column: &[T]| {
                    let mut sums = [0.0; 32];
                    for group in column.chunks(32) {
                        sums.iter_mut().zip(group).for_each(|(sum, value)| *sum += value.wide().abs());
                    }
                    crate::sums::fold(sums).magnitude_bits()
                };
                self.device()
                    .install(|| values.par_chunks(size.max(1)).with_min_len(64).map(sum).max().unwrap_or(0))
            }
            None => self.survey("largest_column_sum", 32 * size, size)?,
        };
        self.finite(bits, what)
    }

    fn survey(&self, name: &str, threads: usize, extent: usize) -> Result<u64> {
        let mut largest = Buffer::<u64>::zeros(self.device(), &[1])?;
        let kernel = Kernel::new(self.device(), &source::<T>(&[], CUDA), name)?;
        // SAFETY: both kernels take these arguments, and the extent describes the buffer.
        unsafe { kernel.launch_over(threads, &[self.buffer().into(), size(extent), (&mut largest).into()]) }?;
        Ok(largest.get(0)?)
    }

    fn finite(&self, bits: u64, what: &'static str) -> Result<f64> {
        if f64::from_bits(bits).is_finite() {
            return Ok(f64::from_bits(bits));
        }
        let culprit = self
            .to_array()?
            .indexed_iter()
            .map(|(at, value)| (at, value.wide()))
            .find(|entry| !entry.1.is_finite());
        Err(culprit.map_or(Error::Overflow(what), |((row, column), value)| Error::NotFinite {
            what,
            row,
            column,
            value,
        }))
    }
}
