//! The CPU's routines for each type, and all that is asked of faer.

use crate::block::Block;
use crate::chain::{self, Compiled, Routine};
use astragal_gpu_runtime::Device;
use faer::diag::DiagMut;
use faer::dyn_stack::{MemBuffer, MemStack, StackReq};
use faer::linalg::lu::partial_pivoting::factor::{lu_in_place, lu_in_place_scratch};
use faer::linalg::svd::{ComputeSvdVectors::Thin, SvdParams, svd, svd_scratch};
use faer::linalg::{matmul, triangular_solve};
use faer::traits::RealField;
use faer::{Accum, MatMut, MatRef, Par, Spec};

/// Where a matrix lies in a run of elements.
#[derive(Debug, Clone, Copy)]
#[allow(unreachable_pub, reason = "named by the sealed trait")]
pub struct Shape {
    pub offset: usize,
    pub rows: usize,
    pub columns: usize,
    /// From one row to the next, and from one column to the next.
    pub steps: [usize; 2],
}

impl Shape {
    pub(crate) fn column_major(rows: usize, columns: usize) -> Self {
        Self { offset: 0, rows, columns, steps: [1, rows] }
    }

    pub(crate) fn transposed(self) -> Self {
        Self { rows: self.columns, columns: self.rows, steps: [self.steps[1], self.steps[0]], ..self }
    }

    pub(crate) fn is_empty(self) -> bool {
        self.rows == 0 || self.columns == 0
    }

    pub(crate) fn index(self, row: usize, column: usize) -> usize {
        self.offset + row * self.steps[0] + column * self.steps[1]
    }

    /// The block of this size that starts at an entry.
    pub(crate) fn block(self, (row, column): (usize, usize), (rows, columns): (usize, usize)) -> Self {
        assert!(row + rows <= self.rows && column + columns <= self.columns);
        Self { offset: self.index(row, column), rows, columns, ..self }
    }

    /// The offset, after a check that all entries lie among so many elements.
    fn checked_offset(self, length: usize) -> usize {
        assert!(self.is_empty() || self.index(self.rows - 1, self.columns - 1) < length);
        self.offset.min(length)
    }
}

type Dense<'a, T> = (&'a [T], Shape);
type DenseMut<'a, T> = (&'a mut [T], Shape);

fn read<T>((values, shape): Dense<'_, T>) -> MatRef<'_, T> {
    let start = values[shape.checked_offset(values.len())..].as_ptr();
    // SAFETY: all entries lie in the slice.
    unsafe {
        MatRef::from_raw_parts(
            start,
            shape.rows,
            shape.columns,
            shape.steps[0] as isize,
            shape.steps[1] as isize,
        )
    }
}

fn write<T>((values, shape): DenseMut<'_, T>) -> MatMut<'_, T> {
    let offset = shape.checked_offset(values.len());
    let (start, [down, across]) = (values[offset..].as_mut_ptr(), shape.steps.map(|step| step as isize));
    // SAFETY: all entries lie in the slice, and a shape of this crate has no two in one place.
    unsafe { MatMut::from_raw_parts_mut(start, shape.rows, shape.columns, down, across) }
}

/// The current rayon pool, for work of so many operations that it pays.
fn threads(operations: usize) -> Par {
    if operations < 1 << 18 || rayon::current_num_threads() == 1 { Par::Seq } else { Par::rayon(0) }
}

/// Why faer gave no result.
#[allow(unreachable_pub, reason = "named by the sealed trait")]
pub enum Failure {
    /// This many bytes could not be allocated.
    Memory(usize),
    NoConvergence,
}

fn scratch(needed: StackReq) -> Result<MemBuffer, Failure> {
    MemBuffer::try_new(needed).map_err(|_| Failure::Memory(needed.size_bytes()))
}

/// The routines for one type: faer's, and then our own.
#[allow(unreachable_pub, reason = "named by the sealed trait")]
#[allow(clippy::type_complexity, reason = "the functions below name the parameters")]
pub struct Host<T> {
    pub multiply: fn(DenseMut<'_, T>, bool, T, Dense<'_, T>, Dense<'_, T>, bool),
    pub solve_unit_lower: fn(Dense<'_, T>, DenseMut<'_, T>),
    pub factor: fn(DenseMut<'_, T>, &mut [u32]) -> Result<(), Failure>,
    pub decompose: fn(Dense<'_, T>, DenseMut<'_, T>, &mut [T], DenseMut<'_, T>) -> Result<(), Failure>,
    pub best_routine: fn() -> Routine<T>,
    pub substitute: unsafe fn(Block<T>, bool, Block<T>),
    pub factor_blocked: unsafe fn(&Device, Block<T>, &mut [u32]) -> crate::Result<()>,
    pub sum_chunks: fn(Dense<'_, T>, Dense<'_, T>, &mut [f64]),
}

impl<T> Host<T> {
    pub(crate) const fn new() -> Self
    where
        T: RealField + Compiled,
    {
        Self {
            multiply,
            solve_unit_lower,
            factor,
            decompose,
            best_routine: chain::best_routine,
            substitute: chain::substitute,
            factor_blocked: crate::lu::factor_on_cpu,
            sum_chunks: crate::sums::sum_chunks,
        }
    }
}

/// Sets `target` to `alpha a b`, or adds that to it.
fn multiply<T: RealField>(
    target: DenseMut<'_, T>,
    add: bool,
    alpha: T,
    a: Dense<'_, T>,
    b: Dense<'_, T>,
    parallel: bool,
) {
    let threads = threads(if parallel { (a.1.rows * a.1.columns).saturating_mul(b.1.columns) } else { 0 });
    matmul::matmul(
        write(target),
        if add { Accum::Add } else { Accum::Replace },
        read(a),
        read(b),
        alpha,
        threads,
    );
}

fn solve_unit_lower<T: RealField>(matrix: Dense<'_, T>, side: DenseMut<'_, T>) {
    let threads = threads(matrix.1.rows * matrix.1.rows);
    triangular_solve::solve_unit_lower_triangular_in_place(read(matrix), write(side), threads);
}

/// LU in place. `rows` gets the original index of each row.
fn factor<T: RealField>(matrix: DenseMut<'_, T>, rows: &mut [u32]) -> Result<(), Failure> {
    let size = rows.len();
    let threads = threads(size.saturating_pow(3) / 8);
    let mut memory = scratch(lu_in_place_scratch::<u32, T>(size, size, threads, Default::default()))?;
    lu_in_place(
        write(matrix),
        rows,
        &mut vec![0; size],
        threads,
        MemStack::new(&mut memory),
        Default::default(),
    );
    Ok(())
}

/// The thin singular value decomposition.
fn decompose<T: RealField>(
    matrix: Dense<'_, T>,
    u: DenseMut<'_, T>,
    values: &mut [T],
    v: DenseMut<'_, T>,
) -> Result<(), Failure> {
    let Shape { rows, columns, .. } = matrix.1;
    let threads = threads((rows * columns).saturating_mul(values.len()) / 8);
    // faer would take a tall matrix through its QR first, which drops columns that are within 16 x rows x epsilon of the
    // others. In `f32` that is a fifth at 100,000 rows.
    let mut settings = Spec::<SvdParams, T>::default();
    settings.qr_ratio_threshold = f64::INFINITY;
    let mut memory = scratch(svd_scratch::<T>(rows, columns, Thin, Thin, threads, settings))?;
    let (values, stack) = (DiagMut::from_slice_mut(values), MemStack::new(&mut memory));
    svd(read(matrix), values, Some(write(u)), Some(write(v)), threads, stack, settings)
        .map_err(|_| Failure::NoConvergence)
}

impl From<Failure> for crate::Error {
    fn from(failure: Failure) -> Self {
        match failure {
            Failure::NoConvergence => Self::NoConvergence,
            Failure::Memory(bytes) => {
                let available = Device::cpu().free_memory().unwrap_or(0);
                astragal_gpu_runtime::Error::OutOfMemory {
                    device: "cpu".into(),
                    requested: bytes as u128,
                    available,
                }
                .into()
            }
        }
    }
}

/// Runs `work` with the CPU's fused multiply-add switched on, for the code that is inlined into it.
#[inline(always)]
pub(crate) fn with_fma<R>(work: impl FnOnce() -> R) -> R {
    pulp::Arch::new().dispatch(work)
}
