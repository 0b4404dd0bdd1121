//! LU of many small matrices.

use super::{Batch, cpu};
use crate::error::{require, same_device};
use crate::gpu::{Kernel, size};
use crate::{Real, Result};
use astragal_gpu_runtime::{Arg, Buffer, Device};
use ndarray::Array2;

/// A row of a matrix has a lane of a warp.
pub(super) const MOST_ROWS: usize = 32;
const THREADS: usize = 128;

/// The codes of [`LuStatus::NotFinite`] and [`LuStatus::NearlySingular`]. Any other is 0, or 1 + the first zero pivot.
pub(super) const NOT_FINITE: u8 = u8::MAX;
pub(super) const NEARLY_SINGULAR: u8 = u8::MAX - 1;

/// How one matrix of a batch fared.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum LuStatus {
    /// The matrix has been factored.
    Factored,
    /// The matrix is singular, and this pivot, counted from 0, is the first that is zero.
    Singular(u8),
    /// The matrix holds NaN or an infinity, or elimination overflows. Its factors mean nothing.
    NotFinite,
    /// No pivot is zero, but rounding the entries could make one so. Its factors are valid, and solutions mean nothing.
    NearlySingular,
}

/// `P A = L U` for each of a batch of square matrices of 1 to 32 rows, with the same bits on every device.
///
/// ```
/// use astragal_blas::{Batch, BatchLu, LuStatus};
/// use astragal_gpu_runtime::Device;
/// use ndarray::array;
///
/// let device = Device::auto().0;
/// let matrices = array![[[0.0, 2.0], [4.0, 1.0]], [[1.0, 2.0], [2.0, 4.0]]];
/// let lu = BatchLu::new(Batch::<f64>::from_array(&device, &matrices)?)?;
/// assert_eq!(lu.statuses()?, [LuStatus::Factored, LuStatus::Singular(1)]);
///
/// let mut sides = Batch::from_array(&device, &array![[[6.0], [7.0]], [[1.0], [1.0]]])?;
/// lu.solve_in_place(&mut sides)?;
/// assert_eq!(sides.buffer().read(0..2)?, [1.0, 3.0]);
/// # Ok::<(), astragal_blas::Error>(())
/// ```
#[derive(Debug)]
pub struct BatchLu<T: Real> {
    factors: Batch<T>,
    permutations: Buffer<u8>,
    codes: Buffer<u8>,
}

pub(crate) fn source<T: Real>(rows: usize) -> String {
    let constants = [
        ("N", rows),
        ("LANES", rows.next_power_of_two()),
        ("THREADS", THREADS),
        ("NOT_FINITE", NOT_FINITE.into()),
        ("NEARLY_SINGULAR", NEARLY_SINGULAR.into()),
    ];
    crate::gpu::source::<T>(&constants, concat!(include_str!("singularity.cu"), include_str!("lu.cu")))
}

/// # Safety
/// The arguments must be those of the kernel, for so many matrices of so many rows.
unsafe fn launch<T: Real>(
    device: &Device,
    name: &str,
    [count, rows]: [usize; 2],
    arguments: &[Arg<'_>],
) -> Result<()> {
    let blocks = count.div_ceil(THREADS / rows.next_power_of_two());
    // SAFETY: the caller answers for the arguments.
    unsafe { Kernel::new(device, &source::<T>(rows), name)?.launch(blocks, THREADS, arguments) }
}

impl<T: Real> BatchLu<T> {
    /// Factors the matrices in their own memory. Of equal pivots, the one from the lowest row of `A` is taken.
    ///
    /// A matrix that fails does not disturb the others: see [`BatchLu::statuses`].
    pub fn new(mut factors: Batch<T>) -> Result<Self> {
        let (device, [count, rows, columns]) = (factors.device().clone(), factors.shape());
        require!(rows == columns, "LU needs square matrices, not {rows} x {columns}");
        require!(
            (1..=MOST_ROWS).contains(&rows),
            "a batch's matrices must have 1 to {MOST_ROWS} rows, not {rows}; `Lu` takes any"
        );
        let (mut permutations, mut codes) =
            (Buffer::zeros(&device, &[count, rows])?, Buffer::zeros(&device, &[count])?);
        match (factors.0.as_mut_slice(), permutations.as_mut_slice(), codes.as_mut_slice()) {
            (Some(matrices), Some(permutations), Some(codes)) => {
                device.install(|| cpu::factor(rows, matrices, permutations, codes))
            }
            _ => {
                let arguments =
                    [(&mut factors.0).into(), (&mut permutations).into(), (&mut codes).into(), size(count)];
                // SAFETY: the arguments match, and the buffers have been made for these matrices.
                unsafe { launch::<T>(&device, "factor", [count, rows], &arguments) }?;
            }
        }
        Ok(Self { factors, permutations, codes })
    }

    /// How each matrix fared.
    pub fn statuses(&self) -> Result<Vec<LuStatus>> {
        let status = |code| match code {
            0 => LuStatus::Factored,
            NOT_FINITE => LuStatus::NotFinite,
            NEARLY_SINGULAR => LuStatus::NearlySingular,
            _ => LuStatus::Singular(code - 1),
        };
        Ok(self.codes.to_vec()?.into_iter().map(status).collect())
    }

    /// For each matrix: L below the diagonal, without its ones, and U on and above it.
    pub fn factors(&self) -> &Batch<T> {
        &self.factors
    }

    /// The [factors](Self::factors) without a copy, to use their memory again.
    pub fn into_factors(self) -> Batch<T> {
        self.factors
    }

    /// For each matrix, P: row i of `L U` is this row of `A`.
    pub fn permutations(&self) -> Result<Array2<u8>> {
        Ok(self.permutations.to_array()?.into_dimensionality().expect("there are two dimensions"))
    }

    /// Replaces each `B` of a batch by the `X` of `A X = B`. Unless the status of `A` is
    /// [`Factored`](LuStatus::Factored), `X` is all NaN.
    pub fn solve_in_place(&self, sides: &mut Batch<T>) -> Result<()> {
        let (device, [count, rows, _], shape) = (self.factors.device(), self.factors.shape(), sides.shape());
        require!(
            shape[..2] == [count, rows],
            "{count} matrices of {rows} rows do not go with right-hand sides of the shape {shape:?}"
        );
        same_device(device, &[sides.device()])?;
        if sides.0.is_empty() {
            return Ok(());
        }
        match (
            self.factors.0.as_slice(),
            self.permutations.as_slice(),
            self.codes.as_slice(),
            sides.0.as_mut_slice(),
        ) {
            (Some(factors), Some(permutations), Some(codes), Some(sides)) => {
                device.install(|| cpu::solve([rows, shape[2]], factors, permutations, codes, sides));
                Ok(())
            }
            _ => {
                let (factors, permutations, codes) =
                    ((&self.factors.0).into(), (&self.permutations).into(), (&self.codes).into());
                let arguments =
                    [factors, permutations, codes, size(count), (&mut sides.0).into(), size(shape[2])];
                // SAFETY: the arguments match, and the shapes agree.
                unsafe { launch::<T>(device, "solve", [count, rows], &arguments) }
            }
        }
    }
}
