//! Vectors, and views of strided ones.

use crate::error::require;
use crate::host::Shape;
use crate::{Matrix, MatrixView, Real, Result};
use astragal_gpu_runtime::{Buffer, Device, Element, Stream};
use nalgebra::{DVector, Dim, RawStorage};
use ndarray::{Array1, AsArray, Ix1};

/// A vector on the CPU or a GPU.
#[derive(Debug)]
pub struct Vector<T: Real>(Buffer<T>);

/// A [`Vector`], or a row or column of a [`Matrix`], to read. `&Vector` converts into it.
#[derive(Debug, Clone, Copy)]
pub struct VectorView<'a, T: Real> {
    pub(crate) buffer: &'a Buffer<T>,
    /// The vector's shape, as a matrix of one column.
    pub(crate) shape: Shape,
}

/// A [`Vector`], or a row or column of a [`Matrix`], to change. `&mut Vector` converts into it.
#[derive(Debug)]
pub struct VectorViewMut<'a, T: Real> {
    pub(crate) buffer: &'a mut Buffer<T>,
    pub(crate) shape: Shape,
}

impl<T: Real> Vector<T> {
    /// A vector of zeros.
    pub fn zeros(device: &Device, length: usize) -> Result<Self> {
        Ok(Self(Buffer::zeros(device, &[length])?))
    }

    /// A copy of a slice.
    pub fn from_slice(device: &Device, values: &[T]) -> Result<Self> {
        Ok(Self(Buffer::from_slice(device, values)?))
    }

    /// A copy of any one-dimensional array or view, converted as [`Element`] describes.
    pub fn from_array<'a, S: Element>(device: &Device, array: impl AsArray<'a, S, Ix1>) -> Result<Self> {
        Ok(Self(Buffer::from_array(device, array)?))
    }

    /// A copy of any of nalgebra's column vectors.
    pub fn from_nalgebra<R: Dim, S: RawStorage<T, R>>(
        device: &Device,
        vector: &nalgebra::Vector<T, R, S>,
    ) -> Result<Self> {
        Self::from_slice(device, &vector.iter().copied().collect::<Vec<_>>())
    }

    /// All elements of a buffer of any shape, without a copy.
    pub fn from_buffer(buffer: Buffer<T>) -> Self {
        Self(buffer)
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

    /// The device that holds the vector.
    pub fn device(&self) -> &Device {
        self.0.device()
    }

    /// The number of elements.
    pub fn len(&self) -> usize {
        self.0.len()
    }

    /// Whether there are no elements.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// A copy on any device, this one included.
    pub fn to_device(&self, device: &Device) -> Result<Self> {
        Ok(Self(self.0.to_device(device)?))
    }

    /// A copy on the host.
    pub fn to_vec(&self) -> Result<Vec<T>> {
        Ok(self.0.to_vec()?)
    }

    /// A copy on the host, for ndarray.
    pub fn to_array(&self) -> Result<Array1<T>> {
        self.to_vec().map(Array1::from)
    }

    /// A copy on the host, for nalgebra.
    pub fn to_nalgebra(&self) -> Result<DVector<T>> {
        self.to_vec().map(DVector::from_vec)
    }

    pub(crate) fn buffer_mut(&mut self) -> &mut Buffer<T> {
        &mut self.0
    }
}

impl<'a, T: Real> VectorView<'a, T> {
    /// The number of elements.
    pub fn len(self) -> usize {
        self.shape.rows
    }

    /// Whether there are no elements.
    pub fn is_empty(self) -> bool {
        self.len() == 0
    }

    /// A copy on the same device.
    pub fn to_vector(self) -> Result<Vector<T>> {
        self.as_column().to_matrix(crate::Layout::ColumnMajor).map(Matrix::into_buffer).map(Vector)
    }

    pub(crate) fn device(self) -> &'a Device {
        self.buffer.device()
    }

    pub(crate) fn as_column(self) -> MatrixView<'a, T> {
        MatrixView { buffer: self.buffer, shape: self.shape }
    }

    /// Checks that it can be used beside another vector.
    pub(crate) fn matches(self, other: VectorView<'_, T>) -> Result<()> {
        require!(
            self.len() == other.len(),
            "one vector has {} elements, and another {}",
            self.len(),
            other.len()
        );
        crate::error::same_device(self.device(), &[other.device()])
    }
}

impl<T: Real> VectorViewMut<'_, T> {
    pub(crate) fn view(&self) -> VectorView<'_, T> {
        VectorView { buffer: self.buffer, shape: self.shape }
    }
}

impl<'a, T: Real> From<&'a Vector<T>> for VectorView<'a, T> {
    fn from(vector: &'a Vector<T>) -> Self {
        Self { buffer: &vector.0, shape: Shape::column_major(vector.len(), 1) }
    }
}

impl<'a, T: Real> From<&'a mut Vector<T>> for VectorViewMut<'a, T> {
    fn from(vector: &'a mut Vector<T>) -> Self {
        Self { shape: Shape::column_major(vector.len(), 1), buffer: &mut vector.0 }
    }
}
