//! Matrices, in either layout.

use crate::error::require;
use crate::host::Shape;
use crate::{Real, Result, VectorView, VectorViewMut};
use astragal_gpu_runtime::{Buffer, Device, Element, Stream};
use nalgebra::{DMatrix, Dim, RawStorage};
use ndarray::{Array2, AsArray, Ix2, ShapeBuilder};

/// The order of a matrix's entries in memory. Every call takes both.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Layout {
    /// Row after row, as is usual in ndarray, NumPy and candle.
    RowMajor,
    /// Column after column, as in nalgebra and LAPACK.
    ColumnMajor,
}

/// A dense matrix on the CPU or a GPU.
#[derive(Debug)]
pub struct Matrix<T: Real> {
    /// Two-dimensional. It holds the transpose of a column-major matrix.
    buffer: Buffer<T>,
    layout: Layout,
}

/// A [`Matrix`] or its transpose, to read. `&Matrix` converts into it.
#[derive(Debug, Clone, Copy)]
pub struct MatrixView<'a, T: Real> {
    pub(crate) buffer: &'a Buffer<T>,
    pub(crate) shape: Shape,
}

impl<T: Real> Matrix<T> {
    /// A matrix of zeros.
    pub fn zeros(device: &Device, rows: usize, columns: usize, layout: Layout) -> Result<Self> {
        let stored = if layout == Layout::RowMajor { [rows, columns] } else { [columns, rows] };
        Ok(Self { buffer: Buffer::zeros(device, &stored)?, layout })
    }

    /// A copy of entries in the order of this layout.
    pub fn from_slice(
        device: &Device,
        rows: usize,
        columns: usize,
        layout: Layout,
        values: &[T],
    ) -> Result<Self> {
        require!(
            rows.checked_mul(columns) == Some(values.len()),
            "{} values make no {rows} x {columns} matrix",
            values.len()
        );
        let mut matrix = Self::zeros(device, rows, columns, layout)?;
        matrix.write(0, values).map(|()| matrix)
    }

    /// A copy of any two-dimensional array or view, converted as [`Element`] describes. It is column-major if the array
    /// is, and else row-major.
    pub fn from_array<'a, S: Element>(device: &Device, array: impl AsArray<'a, S, Ix2>) -> Result<Self> {
        let array = array.into();
        Ok(match !array.is_standard_layout() && array.t().is_standard_layout() {
            true => Self { buffer: Buffer::from_array(device, array.t())?, layout: Layout::ColumnMajor },
            false => Self { buffer: Buffer::from_array(device, array)?, layout: Layout::RowMajor },
        })
    }

    /// A column-major copy of any of nalgebra's matrices or views.
    pub fn from_nalgebra<R: Dim, C: Dim, S: RawStorage<T, R, C>>(
        device: &Device,
        matrix: &nalgebra::Matrix<T, R, C, S>,
    ) -> Result<Self> {
        let values: Vec<_> = matrix.iter().copied().collect();
        Self::from_slice(device, matrix.nrows(), matrix.ncols(), Layout::ColumnMajor, &values)
    }

    /// The row-major matrix that a two-dimensional buffer holds, without a copy. For column-major memory, follow it with
    /// [`Matrix::transposed`].
    pub fn from_buffer(buffer: Buffer<T>) -> Result<Self> {
        require!(
            buffer.shape().len() == 2,
            "a matrix has two dimensions, not the shape {:?}",
            buffer.shape()
        );
        Ok(Self { buffer, layout: Layout::RowMajor })
    }

    /// The memory, as for [lending](Buffer::raw). That of a column-major matrix holds its transpose.
    pub fn buffer(&self) -> &Buffer<T> {
        &self.buffer
    }

    /// Lends the GPU address for writing, as [`Buffer::raw_mut`] does.
    pub fn raw_mut(&mut self, stream: &Stream) -> Result<u64> {
        Ok(self.buffer.raw_mut(stream)?)
    }

    /// Overwrites the elements from `start` on, in the order of memory.
    pub fn write(&mut self, start: usize, values: &[T]) -> Result<()> {
        Ok(self.buffer.write(start, values)?)
    }

    /// The memory, without a copy.
    pub fn into_buffer(self) -> Buffer<T> {
        self.buffer
    }

    /// The device that holds the matrix.
    pub fn device(&self) -> &Device {
        self.buffer.device()
    }

    /// The order of the matrix's entries in memory.
    pub fn layout(&self) -> Layout {
        self.layout
    }

    /// The number of rows.
    pub fn rows(&self) -> usize {
        self.shape().rows
    }

    /// The number of columns.
    pub fn columns(&self) -> usize {
        self.shape().columns
    }

    /// The transpose, which is the same memory in the other layout.
    #[must_use]
    pub fn transposed(self) -> Self {
        Self {
            layout: if self.layout == Layout::RowMajor { Layout::ColumnMajor } else { Layout::RowMajor },
            ..self
        }
    }

    /// A view of the whole.
    pub fn view(&self) -> MatrixView<'_, T> {
        MatrixView { buffer: &self.buffer, shape: self.shape() }
    }

    /// A view of the transpose.
    pub fn t(&self) -> MatrixView<'_, T> {
        self.view().t()
    }

    /// A row, counted from 0.
    pub fn row(&self, row: usize) -> Result<VectorView<'_, T>> {
        Ok(VectorView { shape: line(self.shape().transposed(), "row", row)?, buffer: &self.buffer })
    }

    /// A column, counted from 0.
    pub fn column(&self, column: usize) -> Result<VectorView<'_, T>> {
        Ok(VectorView { shape: line(self.shape(), "column", column)?, buffer: &self.buffer })
    }

    /// A row, to change.
    pub fn row_mut(&mut self, row: usize) -> Result<VectorViewMut<'_, T>> {
        Ok(VectorViewMut { shape: line(self.shape().transposed(), "row", row)?, buffer: &mut self.buffer })
    }

    /// A column, to change.
    pub fn column_mut(&mut self, column: usize) -> Result<VectorViewMut<'_, T>> {
        Ok(VectorViewMut { shape: line(self.shape(), "column", column)?, buffer: &mut self.buffer })
    }

    /// A copy on any device, this one included.
    pub fn to_device(&self, device: &Device) -> Result<Self> {
        Ok(Self { buffer: self.buffer.to_device(device)?, layout: self.layout })
    }

    /// A copy on the host, for ndarray, in the same layout.
    pub fn to_array(&self) -> Result<Array2<T>> {
        let shape = (self.rows(), self.columns()).set_f(self.layout == Layout::ColumnMajor);
        Array2::from_shape_vec(shape, self.buffer.to_vec()?)
            .map_err(|error| crate::Error::Invalid(error.to_string()))
    }

    /// A copy on the host, for nalgebra.
    pub fn to_nalgebra(&self) -> Result<DMatrix<T>> {
        Ok(match self.layout {
            Layout::RowMajor => DMatrix::from_row_slice(self.rows(), self.columns(), &self.buffer.to_vec()?),
            Layout::ColumnMajor => DMatrix::from_vec(self.rows(), self.columns(), self.buffer.to_vec()?),
        })
    }

    pub(crate) fn shape(&self) -> Shape {
        let stored = Shape::column_major(self.buffer.shape()[1], self.buffer.shape()[0]);
        if self.layout == Layout::ColumnMajor { stored } else { stored.transposed() }
    }

    pub(crate) fn buffer_mut(&mut self) -> &mut Buffer<T> {
        &mut self.buffer
    }
}

/// A column of a shape, which the caller knows as `what`.
fn line(shape: Shape, what: &str, index: usize) -> Result<Shape> {
    require!(index < shape.columns, "there is no {what} {index} among {}", shape.columns);
    Ok(shape.block((0, index), (shape.rows, 1)))
}

impl<'a, T: Real> MatrixView<'a, T> {
    /// The number of rows.
    pub fn rows(self) -> usize {
        self.shape.rows
    }

    /// The number of columns.
    pub fn columns(self) -> usize {
        self.shape.columns
    }

    /// The transpose.
    #[must_use]
    pub fn t(self) -> Self {
        Self { shape: self.shape.transposed(), ..self }
    }

    /// Checks that these right-hand sides suit a matrix of so many rows.
    pub(crate) fn check_rows(self, rows: usize) -> Result<()> {
        require!(self.rows() == rows, "the matrix has {rows} rows, and the right-hand side {}", self.rows());
        Ok(())
    }

    pub(crate) fn device(self) -> &'a Device {
        self.buffer.device()
    }

    /// The size as text, for messages.
    pub(crate) fn size(self) -> String {
        format!("{} x {}", self.rows(), self.columns())
    }

    /// The entries and their shape, for faer; `None` on a GPU.
    pub(crate) fn on_host(self) -> Option<(&'a [T], Shape)> {
        Some((self.buffer.as_slice()?, self.shape))
    }
}

impl<'a, T: Real> From<&'a Matrix<T>> for MatrixView<'a, T> {
    fn from(matrix: &'a Matrix<T>) -> Self {
        matrix.view()
    }
}
