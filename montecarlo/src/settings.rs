//! A kernel's parameters and arrays, gathered while it is traced.

use crate::Result;
use astragal_gpu_runtime::{Buffer, Device};
use astragal_kernel::{Arguments, Array, Float, Kernel, Scalar, Stored, Tracer, Val, Vec3};
use std::cell::RefCell;
use std::sync::Arc;

/// Each value stands where it is used, and a new one still needs no new compile.
pub(crate) struct Settings {
    pub k: Tracer,
    arguments: RefCell<Arguments>,
}

impl Settings {
    /// Traces a kernel, and gives the arguments that `body` has named.
    pub(crate) fn trace(name: &str, body: impl FnOnce(&Self)) -> Result<(Kernel, Arguments)> {
        Self::trace_sweep(name, false, |settings, _| body(settings))
    }

    /// Traces a kernel that may have cases. Without them, `body` gets case 0.
    pub(crate) fn trace_sweep(
        name: &str,
        sweep: bool,
        body: impl FnOnce(&Self, Val<u32>),
    ) -> Result<(Kernel, Arguments)> {
        let mut arguments = Arguments::new();
        let body = |k: &Tracer, case| {
            let settings = Self { k: *k, arguments: RefCell::default() };
            body(&settings, case);
            arguments = settings.arguments.into_inner();
        };
        let kernel =
            if sweep { Kernel::trace_cases(name, body) } else { Kernel::trace(name, |k| body(k, Val::ZERO)) };
        Ok((kernel?, arguments))
    }

    pub(crate) fn exact<T: Scalar>(&self, name: &str, value: T) -> Val<T> {
        self.arguments.replace(self.arguments.take().param(name, value));
        self.k.param(name)
    }

    pub(crate) fn number<F: Float>(&self, name: &str, value: f64) -> Val<F> {
        self.exact(name, F::from_f64(value))
    }

    pub(crate) fn vector<F: Float>(&self, name: &str, value: [f64; 3]) -> Vec3<F> {
        let [x, y, z] = std::array::from_fn(|axis| self.number::<F>(&format!("{name} {axis}"), value[axis]));
        Vec3::new(x, y, z)
    }

    pub(crate) fn array<T: Stored, const N: usize>(
        &self,
        name: &str,
        buffer: &Arc<Buffer<T>>,
    ) -> Array<T, N> {
        self.arguments.replace(self.arguments.take().array(name, buffer.clone()));
        self.k.array(name)
    }

    /// An array whose number of columns is part of the code.
    pub(crate) fn table<T: Stored>(&self, name: &str, buffer: &Arc<Buffer<T>>) -> Array<T, 2> {
        self.arguments.replace(self.arguments.take().array(name, buffer.clone()));
        self.k.array_of_width(name, buffer.shape()[1] as u32)
    }
}

/// Rows of numbers as a kernel's table.
pub(crate) fn table<F: Float + Stored, const N: usize>(rows: &[[f64; N]]) -> Result<Arc<Buffer<F>>> {
    Ok(Arc::new(Buffer::from_array(&Device::cpu(), ndarray::aview2(rows))?))
}
