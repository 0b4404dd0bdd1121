//! The calls into cuSOLVER.

use super::library::{Description, Library, call};
use crate::error::require;
use crate::{Error, Real, Result};
use astragal_gpu_runtime::{Buffer, Device, zeroed_vec};
use std::sync::Arc;

static CUSOLVER: Description = Description {
    name: "cuSOLVER",
    prefix: "cusolverDn",
    suffix: "",
    files: if cfg!(windows) {
        ["cusolver64_12.dll", "cusolver64_11.dll"]
    } else {
        ["libcusolver.so.12", "libcusolver.so.11"]
    },
    packages: ["'nvidia-cusolver==12.*'", "nvidia-cusolver-cu12"],
    needs: if cfg!(windows) {
        [&["nvJitLink_130_0.dll", "cusparse64_12.dll"], &["nvJitLink_120_0.dll", "cusparse64_12.dll"]]
    } else {
        [&[], &[]]
    },
};

/// No special options.
const DEFAULTS: usize = 0;

pub(crate) struct Cusolver(Library);

impl Cusolver {
    pub(crate) fn of(device: &Device) -> Result<Arc<Self>> {
        // cuSOLVER needs cuBLAS, and so finds the one that was chosen.
        super::Cublas::<f64>::of(device)?;
        device.attached(|| Library::open(device, &CUSOLVER).map(Self))
    }

    /// LU of a square, column-major matrix, in place. It returns the row, from 1, that each step swapped in.
    pub(crate) fn factor<T: Real>(&self, matrix: &mut Buffer<T>) -> Result<Buffer<i64>> {
        let (Self(library), device, size) = (self, matrix.device().clone(), matrix.shape()[0]);
        assert_eq!(matrix.shape(), [size, size]);
        let (mut swaps, mut status) =
            (Buffer::<i64>::zeros(&device, &[size])?, Buffer::<i32>::zeros(&device, &[1])?);
        let (stream, size, kind) = (&library.stream, size as i64, T::DATA_TYPE);
        let (a, swapped, status) = (matrix.raw_mut(stream)?, swaps.raw_mut(stream)?, status.raw_mut(stream)?);
        let (handle, mut on_gpu, mut on_host) = (library.lock()?, 0usize, 0usize);
        // SAFETY: the signatures are those of cusolverDn.h, and every buffer has the size that they ask for. The host's
        // outlives the work.
        unsafe {
            call!(
                library,
                "Xgetrf_bufferSize",
                *handle,
                DEFAULTS,
                size,
                size,
                kind,
                a,
                size,
                kind,
                &raw mut on_gpu,
                &raw mut on_host
            )?;
            let (mut gpu_room, mut host_room) =
                (Buffer::<u8>::zeros(&device, &[on_gpu])?, zeroed_vec::<u8>(on_host)?);
            let (gpu, host) = (gpu_room.raw_mut(stream)?, host_room.as_mut_ptr());
            let factored = call!(
                library, "Xgetrf", *handle, DEFAULTS, size, size, kind, a, size, swapped, kind, gpu, on_gpu,
                host, on_host, status
            );
            stream.synchronize()?;
            factored?;
        }
        Ok(swaps)
    }

    /// The thin singular value decomposition of a column-major matrix with no more columns than rows, which it
    /// overwrites. It returns the values, and U and V^T in column-major order.
    pub(crate) fn decompose<T: Real>(
        &self,
        matrix: &mut Buffer<T>,
    ) -> Result<(Vec<T>, Buffer<T>, Buffer<T>)> {
        let (Self(library), device, columns, rows) =
            (self, matrix.device().clone(), matrix.shape()[0], matrix.shape()[1]);
        assert!((1..=rows).contains(&columns));
        require!(matrix.len() < 1 << 31, "a GPU decomposes fewer than 2^31 entries, not {rows} x {columns}");
        let zeros = |shape: &[usize]| Buffer::<T>::zeros(&device, shape);
        let (mut values, mut u, mut vt) =
            (zeros(&[columns])?, zeros(&[columns, rows])?, zeros(&[columns, columns])?);
        let (mut status, stream, thin) = (Buffer::<i32>::zeros(&device, &[1])?, &library.stream, b'S' as i8);
        let (rows, columns, kind) = (rows as i64, columns as i64, T::DATA_TYPE);
        let (a, s, info) = (matrix.raw_mut(stream)?, values.raw_mut(stream)?, status.raw_mut(stream)?);
        let (left, right) = (u.raw_mut(stream)?, vt.raw_mut(stream)?);
        let (handle, mut on_gpu, mut on_host) = (library.lock()?, 0usize, 0usize);
        // SAFETY: the signatures are those of cusolverDn.h, and every buffer has the size that they ask for. The host's
        // outlives the work.
        unsafe {
            // The older form gives the workspace as an `int`, which overflows long before the matrix's size does.
            let (gpu, host) = (&raw mut on_gpu, &raw mut on_host);
            call!(
                library,
                "Xgesvd_bufferSize",
                *handle,
                DEFAULTS,
                thin,
                thin,
                rows,
                columns,
                kind,
                a,
                rows,
                kind,
                s,
                kind,
                left,
                rows,
                kind,
                right,
                columns,
                kind,
                gpu,
                host
            )?;
            let (mut gpu_room, mut host_room) =
                (Buffer::<u8>::zeros(&device, &[on_gpu])?, zeroed_vec::<u8>(on_host)?);
            let (gpu, host) = (gpu_room.raw_mut(stream)?, host_room.as_mut_ptr());
            let decomposed = call!(
                library, "Xgesvd", *handle, DEFAULTS, thin, thin, rows, columns, kind, a, rows, kind, s,
                kind, left, rows, kind, right, columns, kind, gpu, on_gpu, host, on_host, info
            );
            stream.synchronize()?;
            decomposed?;
        }
        if status.get(0)? == 0 { Ok((values.to_vec()?, u, vt)) } else { Err(Error::NoConvergence) }
    }
}
