//! Parts of matrices by their addresses, for algorithms that work on several parts of one buffer at once.

use crate::host::Shape;
use crate::{MatrixView, Real, Result};
use astragal_gpu_runtime::{Arg, Buffer};
use std::marker::PhantomData;
use std::ops::Range;

/// A matrix at an address of the host or of a GPU. It borrows nothing, so every use of its entries is unsafe.
///
/// The fields are the address, the rows, the columns, and the steps in entries from row to row and from column to column.
/// `common.cuh` has the same struct.
#[derive(Debug, Clone, Copy)]
#[allow(unreachable_pub, reason = "named by the sealed trait")]
pub struct Block<T>([i64; 5], PhantomData<T>);

impl<T: Real> Block<T> {
    fn new(start: u64, Shape { offset, rows, columns, steps: [down, across] }: Shape) -> Self {
        let address = start as i64 + (offset * size_of::<T>()) as i64;
        Self([address, rows as i64, columns as i64, down as i64, across as i64], PhantomData)
    }

    /// A block to read. On a GPU it is lent to the device's stream.
    pub(crate) fn of(MatrixView { buffer, shape }: MatrixView<'_, T>) -> Result<Self> {
        let on_host = buffer.as_slice().map(|values| Ok(values.as_ptr().expose_provenance() as u64));
        Ok(Self::new(on_host.unwrap_or_else(|| buffer.raw(&buffer.device().stream()))?, shape))
    }

    /// A block to read and write. On a GPU it is lent to the device's stream.
    pub(crate) fn of_mut(buffer: &mut Buffer<T>, shape: Shape) -> Result<Self> {
        let stream = buffer.device().stream();
        let on_host = buffer.as_mut_slice().map(|values| Ok(values.as_mut_ptr().expose_provenance() as u64));
        Ok(Self::new(on_host.unwrap_or_else(|| buffer.raw_mut(&stream))?, shape))
    }

    pub(crate) fn rows(self) -> usize {
        self.0[1] as usize
    }

    pub(crate) fn columns(self) -> usize {
        self.0[2] as usize
    }

    /// The entries from one row to the next.
    pub(crate) fn down(self) -> isize {
        self.0[3] as isize
    }

    /// The entries from one column to the next.
    pub(crate) fn across(self) -> isize {
        self.0[4] as isize
    }

    pub(crate) fn is_empty(self) -> bool {
        self.rows() == 0 || self.columns() == 0
    }

    /// Whether the entries of a row lie closer together than those of a column.
    pub(crate) fn is_row_major(self) -> bool {
        self.columns() > 1 && (self.rows() == 1 || self.across().abs() < self.down().abs())
    }

    fn address(self, row: usize, column: usize) -> i64 {
        self.0[0] + (row as i64 * self.0[3] + column as i64 * self.0[4]) * size_of::<T>() as i64
    }

    /// The place of an entry on the host.
    pub(crate) fn at(self, row: usize, column: usize) -> *mut T {
        std::ptr::with_exposed_provenance_mut(self.address(row, column) as usize)
    }

    pub(crate) fn t(self) -> Self {
        let [address, rows, columns, down, across] = self.0;
        Self([address, columns, rows, across, down], PhantomData)
    }

    pub(crate) fn with_rows(self, rows: Range<usize>) -> Self {
        assert!(rows.start <= rows.end && rows.end <= self.rows());
        let [_, _, columns, down, across] = self.0;
        Self([self.address(rows.start, 0), rows.len() as i64, columns, down, across], PhantomData)
    }

    pub(crate) fn with_columns(self, columns: Range<usize>) -> Self {
        self.t().with_rows(columns).t()
    }

    /// The rows before this one, and the others.
    pub(crate) fn split_rows(self, row: usize) -> [Self; 2] {
        [self.with_rows(0..row), self.with_rows(row..self.rows())]
    }

    /// The columns before this one, and the others.
    pub(crate) fn split_columns(self, column: usize) -> [Self; 2] {
        self.t().split_rows(column).map(Self::t)
    }

    /// This block with its rows in reverse order.
    pub(crate) fn upside_down(self) -> Self {
        let [_, rows, columns, down, across] = self.0;
        Self([self.address(self.rows().saturating_sub(1), 0), rows, columns, -down, across], PhantomData)
    }

    pub(crate) fn arg(&self) -> Arg<'_> {
        Arg::bytes(bytemuck::bytes_of(&self.0))
    }
}

/// The ranges of at most `size` numbers that make up `0..count`.
pub(crate) fn pieces(count: usize, size: usize) -> impl Iterator<Item = Range<usize>> {
    (0..count).step_by(size).map(move |start| start..count.min(start + size))
}
