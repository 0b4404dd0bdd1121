//! The ways to a GPU: NVIDIA's libraries, and our own kernels.

mod cublas;
mod cusolver;
mod library;

pub(crate) use cublas::Cublas;
pub(crate) use cusolver::Cusolver;

use crate::{Real, Result};
use astragal_gpu_runtime::{Arg, Device, Function, LaunchConfig, Module, Stream};

/// The threads of a block, unless a kernel says otherwise.
pub(crate) const THREADS: usize = 256;

/// A file's text for one type, with named constants.
pub(crate) fn source<T: Real>(constants: &[(&str, usize)], file: &str) -> String {
    let constants: String =
        constants.iter().map(|(name, value)| format!("constexpr u32 {name} = {value};\n")).collect();
    [T::CUDA, include_str!("common.cuh"), &constants, file].concat()
}

/// One of our kernels, on a device's stream.
#[derive(Clone)]
pub(crate) struct Kernel {
    function: Function,
    stream: Stream,
    shared_bytes: usize,
}

impl Kernel {
    pub(crate) fn new(device: &Device, source: &str, name: &str) -> Result<Self> {
        Ok(Self {
            function: Module::compile(device, source)?.function(name)?,
            stream: device.stream(),
            shared_bytes: 0,
        })
    }

    /// This kernel on another stream of its device.
    pub(crate) fn on(self, stream: &Stream) -> Self {
        Self { stream: stream.clone(), ..self }
    }

    /// This kernel with so many bytes of dynamic shared memory.
    pub(crate) fn with_shared(self, shared_bytes: usize) -> Self {
        Self { shared_bytes, ..self }
    }

    /// This kernel as one cluster, and the most blocks of so many threads that the cluster can have.
    pub(crate) fn in_one_cluster(self, threads: usize) -> Result<(Self, usize)> {
        let (function, blocks) = self.function.in_one_cluster(threads as u32)?;
        Ok((Self { function, ..self }, blocks))
    }

    /// # Safety
    /// As for [`Function::launch`].
    pub(crate) unsafe fn launch(&self, blocks: usize, threads: usize, arguments: &[Arg<'_>]) -> Result<()> {
        crate::error::require!(blocks <= i32::MAX as usize, "the work is too large for one launch");
        let config = LaunchConfig {
            grid: [blocks as u32, 1, 1],
            block: [threads as u32, 1, 1],
            shared_bytes: self.shared_bytes,
        };
        // SAFETY: the caller answers for the arguments.
        Ok(unsafe { self.function.launch(&self.stream, config, arguments) }?)
    }

    /// Launches at least `threads` threads.
    ///
    /// # Safety
    /// As for [`Function::launch`].
    pub(crate) unsafe fn launch_over(&self, threads: usize, arguments: &[Arg<'_>]) -> Result<()> {
        // SAFETY: the caller answers for the arguments.
        unsafe { self.launch(threads.div_ceil(THREADS), THREADS, arguments) }
    }
}

/// A size, as a kernel's `u64`.
pub(crate) fn size(value: usize) -> Arg<'static> {
    (value as u64).into()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::chain::{Access, Tiling};
    use crate::{batch, chain, distance, lasso, level1, lu, neighbors, rearrange, sums, survey};

    fn compile_all<T: Real>(batch_sizes: [usize; 2]) {
        let plain =
            [level1::CUDA, rearrange::CUDA, survey::CUDA, lu::CUDA, distance::CUDA, chain::CUDA].concat();
        let product =
            Tiling { side: 64, access: [Access::AnySteps; 2], stages: 2, uses_tensors: false, negates: true }
                .source::<T>();
        let others = [
            source::<T>(&[], &plain),
            neighbors::source::<T>(),
            lasso::source::<T>(),
            sums::source::<T>(),
            lu::source::<T>(),
            product,
        ];
        for source in others.into_iter().chain(batch_sizes.map(batch::source::<T>)) {
            astragal_testing::assert_compiles(&source);
        }
    }

    #[test]
    fn the_kernels_of_an_h100_compile() {
        let product = Tiling {
            side: 128,
            access: [Access::PairsOfRows, Access::PairsOfTerms],
            stages: 4,
            uses_tensors: true,
            negates: false,
        };
        for source in [product.source::<f64>(), lu::cluster_source::<f64>(2), neighbors::half_source::<f32>()]
        {
            astragal_testing::assert_compiles_for(&source, (9, 0));
        }
    }

    #[test]
    fn the_kernels_compile_in_f32() {
        compile_all::<f32>([1, 17]);
    }

    #[test]
    fn the_kernels_compile_in_f64() {
        compile_all::<f64>([3, 32]);
    }
}
