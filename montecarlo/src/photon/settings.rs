//! A kernel's parameters and arrays, gathered while it is traced.

use astragal_gpu_runtime::Buffer;
use astragal_kernel::{Arguments, Array, Float, Scalar, Stored, Tracer, Val, Vec3};
use std::cell::RefCell;
use std::sync::Arc;

/// Each value stands where it is used, and a new one still needs no new compile.
pub(super) struct Settings {
    pub k: Tracer,
    arguments: RefCell<Arguments>,
}

impl Settings {
    pub(super) fn new(k: &Tracer) -> Self {
        Self { k: *k, arguments: RefCell::default() }
    }

    pub(super) fn exact<T: Scalar>(&self, name: &str, value: T) -> Val<T> {
        self.arguments.replace(self.arguments.take().param(name, value));
        self.k.param(name)
    }

    pub(super) fn number<F: Float>(&self, name: &str, value: f64) -> Val<F> {
        self.exact(name, F::from_f64(value))
    }

    pub(super) fn vector<F: Float>(&self, name: &str, value: [f64; 3]) -> Vec3<F> {
        let [x, y, z] = std::array::from_fn(|axis| self.number::<F>(&format!("{name} {axis}"), value[axis]));
        Vec3::new(x, y, z)
    }

    pub(super) fn array<T: Stored, const N: usize>(
        &self,
        name: &str,
        buffer: &Arc<Buffer<T>>,
    ) -> Array<T, N> {
        self.arguments.replace(self.arguments.take().array(name, buffer.clone()));
        self.k.array(name)
    }

    /// An array whose number of columns is part of the code.
    pub(super) fn table<T: Stored>(&self, name: &str, buffer: &Arc<Buffer<T>>) -> Array<T, 2> {
        self.arguments.replace(self.arguments.take().array(name, buffer.clone()));
        self.k.array_of_width(name, buffer.shape()[1] as u32)
    }

    pub(super) fn finish(self) -> Arguments {
        self.arguments.into_inner()
    }
}
