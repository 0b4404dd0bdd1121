//! Stacks of matrices of one size.

mod cpu;
mod lu;
mod singularity;

#[cfg(test)]
pub(crate) use lu::source;
pub use lu::{BatchLu, LuStatus};

use crate::error::require;
use crate::host::Shape;
use crate::{Layout, Matrix, MatrixView, Real, Result, Vector, VectorViewMut, gemv};
use astragal_gpu_runtime::{Buffer, Device, Element, Stream};
use ndarray::{Array3, AsArray, Ix3};

/// Row-major matrices of one size, one after the other, on the CPU or a GPU.
#[derive(Debug)]
pub struct Batch<T: Real>(Buffer<T>);

impl<T: Real> Batch<T> {
    /// A copy of any array or view that is indexed by matrix, row and column, converted as [`Element`] describes.
    pub fn from_array<'a, S: Element>(device: &Device, array: impl AsArray<'a, S, Ix3>) -> Result<Self> {
        Ok(Self(Buffer::from_array(device, array)?))
    }

    /// The matrices that a three-dimensional buffer holds, without a copy.
    pub fn from_buffer(buffer: Buffer<T>) -> Result<Self> {
        require!(
            buffer.shape().len() == 3,
            "a batch has three dimensions, not the shape {:?}",
            buffer.shape()
        );
        Ok(Self(buffer))
    }

    /// The memory, as for [lending](Buffer::raw).
    pub fn buffer(&self) -> &Buffer<T> {
        &self.0
    }

    /// Lends the GPU address for writing, as [`Buffer::raw_mut`] does.
    pub fn raw_mut(&mut self, stream: &Stream) -> Result<u64> {
        Ok(self.0.raw_mut(stream)?)
    }

    /// Overwrites the elements from `start` on, in the order of memory.
    pub fn write(&mut self, start: usize, values: &[T]) -> Result<()> {
        Ok(self.0.write(start, values)?)
    }

    /// The memory, without a copy.
    pub fn into_buffer(self) -> Buffer<T> {
        self.0
    }

    /// The device that holds the batch.
    pub fn device(&self) -> &Device {
        self.0.device()
    }

    /// The numbers of matrices, rows and columns.
    pub fn shape(&self) -> [usize; 3] {
        std::array::from_fn(|axis| self.0.shape()[axis])
    }

    /// A copy on any device, this one included.
    pub fn to_device(&self, device: &Device) -> Result<Self> {
        Ok(Self(self.0.to_device(device)?))
    }

    /// A copy on the host.
    pub fn to_array(&self) -> Result<Array3<T>> {
        Ok(self.0.to_array()?.into_dimensionality().expect("a batch has three dimensions"))
    }

    /// The sum of the matrices. Like a product, it agrees between devices to rounding.
    pub fn sum(&self) -> Result<Matrix<T>> {
        let [count, rows, columns] = self.shape();
        let mut sum = Matrix::zeros(self.device(), rows, columns, Layout::RowMajor)?;
        if !self.0.is_empty() {
            let stack = MatrixView { buffer: &self.0, shape: Shape::column_major(rows * columns, count) };
            let ones = Vector::from_slice(self.device(), &vec![T::one(); count])?;
            let entries =
                VectorViewMut { buffer: sum.buffer_mut(), shape: Shape::column_major(rows * columns, 1) };
            gemv(T::one(), stack, &ones, T::zero(), entries)?;
        }
        Ok(sum)
    }
}
