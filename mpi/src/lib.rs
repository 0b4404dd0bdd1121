//! The ranks of MPI as a [`Cluster`](astragal_gpu_runtime::Cluster), among which the runner divides any job. It needs the
//! feature `mpi`, and to build that, an MPI library and libclang.
//!
//! ```
//! # #[cfg(feature = "mpi")] {
//! use astragal_gpu_runtime::{Cluster, Control, Device, Job, Run};
//! use astragal_mpi::Mpi;
//!
//! /// Every rank calls this, and gets the whole result.
//! fn solve<J: Job>(job: &J, ranks: &Mpi) -> Result<J::Output, J::Error> {
//!     let gpus = Device::gpus().map_or(0, |gpus| gpus.len());
//!     let device = if gpus == 0 { Device::cpu() } else { Device::cuda(ranks.on_node().0 % gpus)? };
//!     let mut run = Run::new(job);
//!     run.advance(&device, &Control::new().across(ranks))?;
//!     run.into_output()
//! }
//!
//! let ranks = Mpi::start().unwrap();
//! assert!(ranks.rank() < ranks.size());
//! # }
//! ```

#[cfg(feature = "mpi")]
mod world;

#[cfg(feature = "mpi")]
pub use world::Mpi;
