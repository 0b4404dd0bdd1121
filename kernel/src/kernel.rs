//! A traced program, ready for any device.

use crate::cpu::{Simd, Tape};
use crate::cuda::Printed;
use crate::ir::{Line, Program, optimize, trap_nan};
use crate::language::recorder;
use crate::{Error, KernelJob, Result, Tracer, tally};
use astragal_gpu_runtime::Seed;
use std::fmt;
use std::ops::Range;
use std::panic::Location;
use std::sync::{Arc, OnceLock};

/// A per-item program. It belongs to no device, and clones share what has been compiled.
#[derive(Clone)]
pub struct Kernel(pub(crate) Arc<Compiled>);

pub(crate) struct Compiled {
    pub program: Program,
    /// The program as it was recorded, with its watches.
    pub recorded: Program,
    location: Line,
    pub cuda: Printed,
    /// One for each [`Simd`], made on first use.
    tapes: [OnceLock<Tape>; 3],
}

impl Compiled {
    pub(crate) fn tape(&self, simd: Simd) -> &Tape {
        self.tapes[simd as usize].get_or_init(|| Tape::lower(&self.program, simd))
    }
}

impl Kernel {
    /// Runs `body` once, and records what it does as the program of one item.
    ///
    /// Breaking a rule of the language gives an [`Error::Trace`] with the Rust line.
    #[track_caller]
    pub fn trace(name: &str, body: impl FnOnce(&Tracer)) -> Result<Self> {
        let location = Location::caller();
        let recorded = recorder::record(name, location, || {
            let k = Tracer::current();
            tally::begin_item(&k);
            body(&k);
            tally::end_item();
        })?;
        Self::compile(recorded, location)
    }

    /// This kernel, but an item fails as soon as arithmetic, a math function or a read gives it NaN, even one that a
    /// [`select`](crate::Val::select) would discard. Results are the same otherwise, but come more slowly.
    pub fn with_nan_trap(&self) -> Result<Self> {
        let mut recorded = self.0.recorded.clone();
        trap_nan(&mut recorded);
        Self::compile(recorded, self.0.location)
    }

    fn compile(recorded: Program, location: Line) -> Result<Self> {
        let mut program = recorded.clone();
        optimize(&mut program, &[]);
        // A kernel that no GPU could launch is refused everywhere, so that what runs here runs there.
        let cuda = Printed::kernel(&program).map_err(|problem| Error::Trace { location, problem })?;
        Ok(Self(Arc::new(Compiled { program, recorded, location, cuda, tapes: Default::default() })))
    }

    /// The CUDA C++ that a GPU runs. It is for reading: its form may change in any release.
    pub fn cuda(&self) -> &str {
        &self.0.cuda.source
    }

    /// A job that runs this kernel for a range of items. Give it its arguments, then
    /// [`solve`](astragal_gpu_runtime::Job::solve) it.
    pub fn job<'a>(&self, seed: Seed, items: Range<u64>) -> KernelJob<'a> {
        KernelJob::new(self.clone(), seed, items)
    }
}

impl fmt::Debug for Kernel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Kernel").field(&self.0.program.name).finish()
    }
}
