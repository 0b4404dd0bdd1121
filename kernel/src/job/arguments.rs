//! Parameters and arrays that outlive a job.

use super::KernelJob;
use super::buffers::{Argument, Data, Holder};
use crate::ir::Type;
use crate::{Result, Scalar, Stored};
use astragal_gpu_runtime::{Buffer, Device, Digest, Hasher};
use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

/// Values for the [parameters](crate::Tracer::param) and [arrays](crate::Tracer::array) of a user's code that runs inside
/// a solver, such as an integrand or a payoff. New values need no new compile.
#[derive(Clone, Default)]
pub struct Arguments {
    params: BTreeMap<String, (Type, u64)>,
    arrays: BTreeMap<String, Arc<dyn Data>>,
}

impl Arguments {
    /// An empty set of arguments.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets a parameter, as [`KernelJob::param`] does.
    #[must_use]
    pub fn param<T: Scalar>(mut self, name: &str, value: T) -> Self {
        self.params.insert(name.to_owned(), (T::TYPE, value.encode()));
        self
    }

    /// Gives an array, as [`KernelJob::array`] does. A large one is best on the device that solves.
    #[must_use]
    pub fn array<T: Stored>(mut self, name: &str, buffer: impl Into<Arc<Buffer<T>>>) -> Self {
        self.arrays.insert(name.to_owned(), Arc::new(Holder::<T, _>::new(buffer.into())));
        self
    }

    /// Gives an array that keeps its copies on GPUs.
    pub(crate) fn kept_array<T: Stored>(mut self, name: &str, buffer: Arc<Buffer<T>>) -> Self {
        self.arrays.insert(name.to_owned(), Arc::new(Holder::<T, _>::new(buffer).keeping_copies()));
        self
    }

    /// A copy of the arguments, with each array on `device`, so that no job there has to copy one.
    pub fn to_device(&self, device: &Device) -> Result<Self> {
        let mut moved = self.clone();
        for data in
            moved.arrays.values_mut().filter(|data| !data.describe().device.shares_memory_with(device))
        {
            *data = data.copy_to(device)?.into();
        }
        Ok(moved)
    }

    /// A hash of the names and values, for a solver's fingerprint.
    pub fn digest(&self) -> Result<Digest> {
        let mut hasher = Hasher::new();
        self.params
            .iter()
            .for_each(|(name, (ty, bits))| _ = hasher.bytes(name).bytes(ty.name()).integer(*bits));
        self.arrays.iter().try_for_each(|(name, data)| data.hash(hasher.bytes(name)))?;
        Ok(hasher.finish())
    }
}

impl KernelJob<'_> {
    /// Sets several parameters and arrays.
    pub fn arguments(mut self, arguments: &Arguments) -> Self {
        self.params.extend(arguments.params.clone());
        self.buffers.extend(
            arguments.arrays.iter().map(|(name, data)| (name.clone(), Argument::Array(data.clone()))),
        );
        self
    }
}

impl fmt::Debug for Arguments {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_set().entries(self.params.keys().chain(self.arrays.keys())).finish()
    }
}
