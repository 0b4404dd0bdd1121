//! Parameters and arrays that get their values where they are used.

use super::{Array, Float, Scalar, Stored, Tracer, Val, Vec3, recorder};
use crate::Arguments;
use astragal_gpu_runtime::Buffer;
use std::panic::Location;
use std::sync::Arc;

/// A *bound* parameter or array has its value from the trace, unless a job gives it another. The value is no part of the
/// code, so tracing again with a new one needs no new compile.
///
/// ```
/// # use astragal_kernel::{Device, Kernel, Seed, runtime::Job};
/// let kernel = Kernel::trace("constant", |k| k.total::<f64>("mean").add(k.bind("level", 2.0)))?;
/// let job = || kernel.job(Seed::default(), 0..10);
/// assert_eq!(job().solve(&Device::cpu())?.total("mean")?.value, 2.0);
/// assert_eq!(job().param("level", 3.0).solve(&Device::cpu())?.total("mean")?.value, 3.0);
/// # Ok::<(), astragal_kernel::Error>(())
/// ```
impl Tracer {
    /// A [parameter](Self::param) with its value.
    #[track_caller]
    pub fn bind<T: Scalar>(&self, name: &str, value: T) -> Val<T> {
        add(|bound| bound.param(name, value));
        self.param(name)
    }

    /// A parameter with its value, rounded to the precision `F`.
    #[track_caller]
    pub fn bind_float<F: Float>(&self, name: &str, value: f64) -> Val<F> {
        self.bind(name, F::from_f64(value))
    }

    /// Three parameters with their values. Their names are `name`, a space, and 0, 1 or 2.
    #[track_caller]
    pub fn bind_vector<F: Float>(&self, name: &str, value: [f64; 3]) -> Vec3<F> {
        Vec3::from_fn(|axis| self.bind_float(&format!("{name} {axis}"), value[axis]))
    }

    /// An [array](Self::array) with its contents. A CPU buffer is copied to a GPU once, for all kernels that bind it.
    #[track_caller]
    pub fn bind_array<T: Stored, const N: usize>(&self, name: &str, buffer: &Arc<Buffer<T>>) -> Array<T, N> {
        add(|bound| bound.kept_array(name, buffer.clone()));
        self.array(name)
    }

    /// A bound array whose last axis has a [fixed length](Self::array_of_width).
    #[track_caller]
    pub fn bind_table<T: Stored, const N: usize>(&self, name: &str, buffer: &Arc<Buffer<T>>) -> Array<T, N> {
        add(|bound| bound.kept_array(name, buffer.clone()));
        self.array_of_width(name, buffer.shape().last().map_or(1, |&width| width as u32))
    }
}

#[track_caller]
fn add(argument: impl FnOnce(Arguments) -> Arguments) {
    recorder::with(Location::caller(), |recorder| {
        recorder.program.bound = argument(std::mem::take(&mut recorder.program.bound));
    });
}
