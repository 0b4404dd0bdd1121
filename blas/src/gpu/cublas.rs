//! The calls into cuBLAS, in their 64-bit forms.
//!
//! All are unsafe in one way: their addresses must be those of so many elements, lent for the handle's stream.

use super::library::{Description, Library, call};
use crate::host::Shape;
use crate::{Real, Result};
use astragal_gpu_runtime::{Buffer, Device};
use std::marker::PhantomData;
use std::sync::Arc;

static CUBLAS: Description = Description {
    name: "cuBLAS",
    prefix: "cublas",
    suffix: "_v2",
    files: if cfg!(windows) {
        ["cublas64_13.dll", "cublas64_12.dll"]
    } else {
        ["libcublas.so.13", "libcublas.so.12"]
    },
    packages: ["'nvidia-cublas==13.*'", "nvidia-cublas-cu12"],
    needs: if cfg!(windows) { [&["cublasLt64_13.dll"], &["cublasLt64_12.dll"]] } else { [&[], &[]] },
};

/// The variables with which cuBLAS's default mode computes in shorter formats, or emulates a type with them.
const SHORTCUTS: [&str; 3] =
    ["NVIDIA_TF32_OVERRIDE", "CUBLAS_EMULATE_SINGLE_PRECISION", "CUBLAS_EMULATE_DOUBLE_PRECISION"];

/// Values of `cublasMath_t`.
const DEFAULT_MATH: i32 = 0;
const PEDANTIC_MATH: i32 = 2;

struct Handle(Library);

impl Handle {
    /// The pedantic mode always computes in the type asked for. It also forgoes the exact tensor instructions of `f64`,
    /// so it is chosen only where the environment would change the default mode.
    fn open(device: &Device) -> Result<Self> {
        let library = Library::open(device, &CUBLAS)?;
        let is_changed =
            SHORTCUTS.iter().any(|name| std::env::var_os(name).is_some_and(|value| value != "0"));
        let (handle, mode) = (library.lock()?, if is_changed { PEDANTIC_MATH } else { DEFAULT_MATH });
        // SAFETY: the signature is that of cublas_api.h.
        unsafe { call!(library, "SetMathMode", *handle, mode) }?;
        drop(handle);
        Ok(Self(library))
    }
}

/// A device's cuBLAS, for one type.
pub(crate) struct Cublas<T>(Arc<Handle>, PhantomData<T>);

/// Elements at even steps.
#[derive(Clone, Copy)]
pub(crate) struct Run {
    pub address: u64,
    pub length: i64,
    pub step: i64,
}

/// A matrix as cuBLAS takes it: column-major, and perhaps to be transposed.
#[derive(Clone, Copy)]
pub(crate) struct Operand {
    address: u64,
    rows: i64,
    columns: i64,
    leading: i64,
    transposed: i32,
}

impl Operand {
    fn transpose(self) -> Self {
        Self { rows: self.columns, columns: self.rows, transposed: 1 - self.transposed, ..self }
    }

    /// Rows and columns as they are stored.
    fn stored(self) -> (i64, i64) {
        if self.transposed == 1 { (self.columns, self.rows) } else { (self.rows, self.columns) }
    }
}

/// A buffer's address, from which operands are cut.
#[derive(Clone, Copy)]
pub(crate) struct BufferAddress<T>(u64, PhantomData<T>);

impl<T> BufferAddress<T> {
    pub(crate) fn at(self, index: usize) -> u64 {
        self.0 + (index * size_of::<T>()) as u64
    }

    /// The shape's first column.
    pub(crate) fn run(self, shape: Shape) -> Run {
        Run { address: self.at(shape.offset), length: shape.rows as i64, step: shape.steps[0].max(1) as i64 }
    }

    /// One of the shape's steps must be 1.
    pub(crate) fn matrix(self, shape: Shape) -> Operand {
        let Shape { rows, columns, steps: [down, across], .. } = shape;
        let plain = down == 1 && (across >= rows || columns <= 1);
        let leading = if plain { across.max(rows) } else { down.max(columns) }.max(1) as i64;
        Operand {
            address: self.at(shape.offset),
            rows: rows as i64,
            columns: columns as i64,
            leading,
            transposed: (!plain).into(),
        }
    }
}

/// Calls a routine for type `T`, with the handle first.
macro_rules! routine {
    ($self:ident, $name:literal, $($argument:expr),*) => {{
        let library = &$self.0.0;
        let handle = library.lock()?;
        // SAFETY: the signature is that of cublas_api.h, and the caller answers for the addresses.
        unsafe { call!(library, format!("{}{}_v2_64", T::LETTER, $name), *handle, $($argument),*) }
    }};
}

impl<T: Real> Cublas<T> {
    pub(crate) fn of(device: &Device) -> Result<Self> {
        Ok(Self(device.attached(|| Handle::open(device))?, PhantomData))
    }

    pub(crate) fn read(&self, buffer: &Buffer<T>) -> Result<BufferAddress<T>> {
        Ok(BufferAddress(buffer.raw(&self.0.0.stream)?, PhantomData))
    }

    pub(crate) fn write(&self, buffer: &mut Buffer<T>) -> Result<BufferAddress<T>> {
        Ok(BufferAddress(buffer.raw_mut(&self.0.0.stream)?, PhantomData))
    }

    pub(crate) unsafe fn axpy(&self, alpha: T, x: Run, y: Run) -> Result<()> {
        routine!(self, "axpy", x.length, &raw const alpha, x.address, x.step, y.address, y.step)
    }

    pub(crate) unsafe fn scal(&self, alpha: T, x: Run) -> Result<()> {
        routine!(self, "scal", x.length, &raw const alpha, x.address, x.step)
    }

    pub(crate) unsafe fn copy(&self, x: Run, y: Run) -> Result<()> {
        routine!(self, "copy", x.length, x.address, x.step, y.address, y.step)
    }

    /// Writes the place of the largest magnitude, counted from 1, to an `i64` on the GPU.
    pub(crate) unsafe fn find_largest(&self, x: Run, place: u64) -> Result<()> {
        let library = &self.0.0;
        let (handle, name) = (library.lock()?, format!("I{}amax_v2_64", T::LETTER.to_ascii_lowercase()));
        // SAFETY: the signatures are those of cublas_api.h, and the caller answers for the addresses. Mode 1 puts
        // results on the device, and it is switched back while the handle is still locked.
        unsafe {
            call!(library, "SetPointerMode_v2", *handle, 1i32)?;
            let found = call!(library, name, *handle, x.length, x.address, x.step, place);
            call!(library, "SetPointerMode_v2", *handle, 0i32).and(found)
        }
    }

    pub(crate) unsafe fn gemv(&self, alpha: T, a: Operand, x: Run, beta: T, y: Run) -> Result<()> {
        let ((rows, columns), alpha, beta) = (a.stored(), &raw const alpha, &raw const beta);
        routine!(
            self,
            "gemv",
            a.transposed,
            rows,
            columns,
            alpha,
            a.address,
            a.leading,
            x.address,
            x.step,
            beta,
            y.address,
            y.step
        )
    }

    /// Adds `alpha x y^T` to a matrix.
    pub(crate) unsafe fn ger(&self, alpha: T, x: Run, y: Run, a: Operand) -> Result<()> {
        let (x, y) = if a.transposed == 1 { (y, x) } else { (x, y) };
        routine!(
            self,
            "ger",
            x.length,
            y.length,
            &raw const alpha,
            x.address,
            x.step,
            y.address,
            y.step,
            a.address,
            a.leading
        )
    }

    pub(crate) unsafe fn gemm(&self, alpha: T, a: Operand, b: Operand, beta: T, c: Operand) -> Result<()> {
        let (a, b) = if c.transposed == 1 { (b.transpose(), a.transpose()) } else { (a, b) };
        let (alpha, beta) = (&raw const alpha, &raw const beta);
        routine!(
            self,
            "gemm",
            a.transposed,
            b.transposed,
            a.rows,
            b.columns,
            a.columns,
            alpha,
            a.address,
            a.leading,
            b.address,
            b.leading,
            beta,
            c.address,
            c.leading
        )
    }

    /// Solves in place with the lower triangle of a column-major matrix, whose diagonal is taken to be ones.
    pub(crate) unsafe fn solve_unit_lower(&self, a: Operand, x: Run) -> Result<()> {
        routine!(self, "trsv", 0i32, a.transposed, 1i32, a.rows, a.address, a.leading, x.address, x.step)
    }
}
