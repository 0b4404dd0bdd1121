//! The rows that a map learns from or is applied to.

use super::precision::needed;
use crate::error::require;
use crate::scaling::Fitted;
use crate::{Result, Scaling};
use astragal_gpu_runtime::{Buffer, Device, Digest, Hasher, Precision};
use ndarray::{Array2, ArrayView2, AsArray, Ix2};
use rayon::prelude::*;
use std::borrow::Cow;
use std::fmt;
use std::ops::Range;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

pub(super) const MOST_COLUMNS: usize = 1 << 16;

/// Rows of finite numbers on the host. A GPU with room for them keeps a copy as long as this lives, so further maps need no
/// new upload. Otherwise they stream through it in partitions, with the same result.
pub struct Samples<'d> {
    /// The rows, one after another.
    values: Cow<'d, [f32]>,
    /// The values before they were rounded, for a map in `f64`.
    precise: Option<Vec<f64>>,
    pub(super) scaling: Option<Fitted>,
    /// The least and the greatest value of each column.
    pub(super) ranges: Vec<[f32; 2]>,
    pub(super) most_bytes: Option<u64>,
    digest: OnceLock<Digest>,
    copies: Mutex<Vec<Arc<Buffer<f32>>>>,
}

impl<'d> Samples<'d> {
    /// Takes an array of up to 65,536 columns.
    pub fn new(values: Array2<f32>) -> Result<Self> {
        let shape = values.dim();
        let values =
            if values.is_standard_layout() { values } else { values.as_standard_layout().into_owned() };
        let (mut values, start) = values.into_raw_vec_and_offset();
        values.drain(..start.unwrap_or(0));
        values.truncate(shape.0 * shape.1);
        Self::checked(values.into(), shape)
    }

    /// Takes a view, such as one of a mapped file. It is copied only if it is not row-major.
    pub fn borrowed(values: impl AsArray<'d, f32, Ix2>) -> Result<Self> {
        let view = values.into();
        Self::checked(view.to_slice().map_or_else(|| view.iter().copied().collect(), Cow::from), view.dim())
    }

    fn checked(values: Cow<'d, [f32]>, (rows, columns): (usize, usize)) -> Result<Self> {
        require!(rows > 0, "there are no rows");
        require!(
            (1..=MOST_COLUMNS).contains(&columns),
            "rows must have 1 to {MOST_COLUMNS} columns, not {columns}"
        );
        let mut ranges = vec![[f32::INFINITY, f32::NEG_INFINITY]; columns];
        for (row, values) in values.chunks_exact(columns).enumerate() {
            for (column, (&value, [low, high])) in values.iter().zip(&mut ranges).enumerate() {
                require!(
                    value.is_finite(),
                    "column {column} of row {row} is {value} in f32, and must be finite; both count from 0"
                );
                // Adding 0 leaves no negative zero, whose order min and max do not fix.
                (*low, *high) = (low.min(value + 0.0), high.max(value + 0.0));
            }
        }
        Ok(Self {
            values,
            scaling: None,
            precise: None,
            ranges,
            most_bytes: None,
            digest: OnceLock::new(),
            copies: Mutex::default(),
        })
    }

    /// Scales a table, and then rounds it to `f32` if that resolves the rows. Even with [`Scaling::None`], columns that lie
    /// far from 0 are centred, and tiny or huge numbers get another unit. Where that is not enough, as for groups of rows
    /// that lie far apart, the rows stay in `f64`. A map remembers all that, and takes new rows only through
    /// [`Som::samples`](super::Som::samples).
    pub fn scaled<'a>(table: impl AsArray<'a, f64, Ix2>, scaling: Scaling) -> Result<Self> {
        Self::fitted(table.into(), scaling, None)
    }

    /// Scales rows as [`scaled`](Self::scaled) does, but in this precision whatever the rows are.
    pub fn scaled_in<'a>(
        table: impl AsArray<'a, f64, Ix2>,
        scaling: Scaling,
        precision: Precision,
    ) -> Result<Self> {
        Self::fitted(table.into(), scaling, Some(precision))
    }

    fn fitted(table: ArrayView2<'_, f64>, scaling: Scaling, precision: Option<Precision>) -> Result<Self> {
        let scaling = scaling.fit(table)?.or_else(|| Fitted::for_f32(table));
        let precision = precision
            .unwrap_or_else(|| needed(table, |column, value| scale(scaling.as_ref(), column, value)));
        Self::under(table, scaling, precision)
    }

    /// The scaling fits the table's columns.
    pub(super) fn under(
        table: ArrayView2<'_, f64>,
        scaling: Option<Fitted>,
        precision: Precision,
    ) -> Result<Self> {
        let scaled = |(row, column)| scale(scaling.as_ref(), column, table[[row, column]]);
        let rounded = Self::new(Array2::from_shape_fn(table.dim(), |place| scaled(place) as f32))?;
        let precise =
            (precision == Precision::F64).then(|| table.indexed_iter().map(|it| scaled(it.0)).collect());
        Ok(Self { scaling, precise, ..rounded })
    }

    /// The float type of the rows, and of the weights of a map that learns from them.
    pub fn precision(&self) -> Precision {
        if self.precise.is_some() { Precision::F64 } else { Precision::F32 }
    }

    /// Lets the rows take about so much of a GPU, in place of half its free memory.
    #[must_use]
    pub fn with_gpu_memory(self, bytes: u64) -> Self {
        Self { most_bytes: Some(bytes), copies: Mutex::default(), ..self }
    }

    pub(super) fn count(&self) -> usize {
        self.values.len() / self.columns()
    }

    pub(super) fn columns(&self) -> usize {
        self.ranges.len()
    }

    pub(super) fn rows(&self, rows: Range<usize>) -> &[f32] {
        &self.values[rows.start * self.columns()..rows.end * self.columns()]
    }

    /// Rows with all the digits that they have.
    pub(super) fn precise_rows(&self, rows: Range<usize>) -> Cow<'_, [f64]> {
        match &self.precise {
            Some(values) => values[rows.start * self.columns()..rows.end * self.columns()].into(),
            None => self.rows(rows).iter().copied().map(f64::from).collect(),
        }
    }

    /// The copy that a GPU has. If it has none, it gets one where the rows take no more than `room` bytes.
    pub(super) fn copy_on(&self, device: &Device, room: u64) -> Result<Option<Arc<Buffer<f32>>>> {
        let mut copies = self.copies.lock().unwrap_or_else(PoisonError::into_inner);
        let (values, is_there) =
            (self.rows(0..self.count()), |copy: &&Arc<Buffer<f32>>| copy.device().shares_memory_with(device));
        if copies.iter().find(is_there).is_none() && size_of_val(values) as u64 <= room {
            copies.push(Arc::new(Buffer::from_slice(device, values)?));
        }
        Ok(copies.iter().find(is_there).cloned())
    }

    pub(super) fn digest(&self) -> Digest {
        if let Some(&digest) = self.digest.get() {
            return digest;
        }
        let of_part = |part: &[f32]| {
            Digest::of(Vec::from_iter(part.iter().map(|value| value.to_le_bytes())).as_flattened())
        };
        let parts: Vec<_> = self.rows(0..self.count()).par_chunks(1 << 16).map(of_part).collect();
        let mut hasher = Hasher::new();
        parts.into_iter().fold(hasher.integer(self.columns() as u64), Hasher::digest);
        self.precise.iter().flatten().for_each(|&value| _ = hasher.float(value));
        *self.digest.get_or_init(|| hasher.finish())
    }
}

fn scale(scaling: Option<&Fitted>, column: usize, value: f64) -> f64 {
    scaling.map_or(value, |scaling| scaling.of(column, value))
}

impl fmt::Debug for Samples<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Samples({} x {})", self.count(), self.columns())
    }
}
