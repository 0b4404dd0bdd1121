//! A validated problem, and its job.

use super::stack::Stack;
use super::validate_index;
use super::{Grid, Layer, LayeredResult, STEP_LIMIT, scoring, transport};
use crate::{Error, Result};
use astragal_gpu_runtime::{Device, Digest, Hasher, Job, Precision, Seed};
use astragal_kernel::{Float, Kernel, KernelJob, Stored};
use std::sync::LazyLock;

pub(super) const MOST_LAYERS: usize = 10_000;

/// Rises with each change to the bits of a result.
const REVISION: u64 = 1;

/// A pencil beam at normal incidence on a stack of plane layers, between two clear media.
#[derive(Debug, Clone, PartialEq)]
pub struct LayeredProblem {
    pub(super) above: f64,
    pub(super) layers: Vec<Layer>,
    pub(super) below: f64,
    pub(super) grid: Grid,
    precision: Precision,
}

impl LayeredProblem {
    /// 1 to 10,000 layers, top first, between media with the refractive indices `above` and `below`.
    pub fn new(above: f64, layers: &[Layer], below: f64, grid: Grid) -> Result<Self> {
        let invalid = |place: &str, problem: String| Error::Invalid(format!("{place}: {problem}"));
        if !(1..=MOST_LAYERS).contains(&layers.len()) {
            return Err(Error::Invalid(format!(
                "there must be 1 to {MOST_LAYERS} layers, not {}",
                layers.len()
            )));
        }
        validate_index(above).map_err(|problem| invalid("the medium above", problem))?;
        validate_index(below).map_err(|problem| invalid("the medium below", problem))?;
        for (number, layer) in (1..).zip(layers) {
            layer.validate().map_err(|problem| invalid(&format!("layer {number}"), problem))?;
        }
        grid.validate(layers.len()).map_err(Error::Invalid)?;
        Ok(Self { above, layers: layers.to_vec(), below, grid, precision: Precision::F32 })
    }

    /// This problem with another grid.
    pub fn with_grid(self, grid: Grid) -> Result<Self> {
        grid.validate(self.layers.len()).map_err(Error::Invalid)?;
        Ok(Self { grid, ..self })
    }

    /// This problem in another precision. The default, `f32`, has shown no bias at 1e9 photons.
    #[must_use]
    pub fn with_precision(self, precision: Precision) -> Self {
        Self { precision, ..self }
    }

    /// The layers, top first.
    pub fn layers(&self) -> &[Layer] {
        &self.layers
    }

    /// The refractive indices above and below the stack.
    pub fn ambient_indices(&self) -> (f64, f64) {
        (self.above, self.below)
    }

    /// The grid.
    pub fn grid(&self) -> Grid {
        self.grid
    }

    /// Follows `photons` photons.
    pub fn solve(&self, device: &Device, seed: Seed, photons: u64) -> Result<LayeredResult> {
        self.job(seed, photons)?.solve(device)
    }

    /// The same as a job, for a [`Run`](astragal_gpu_runtime::Run) with progress, cancelling and saved state.
    pub fn job(
        &self,
        seed: Seed,
        photons: u64,
    ) -> Result<impl Job<Output = LayeredResult, Error = Error> + use<>> {
        if photons == 0 {
            return Err(Error::Invalid("the number of photons must be at least 1".into()));
        }
        let stack = Stack::new(self);
        let job = self.kernel()?.job(seed, 0..photons).step_limit(STEP_LIMIT);
        let job = match self.precision {
            Precision::F32 => self.supply::<f32>(job, &stack)?,
            Precision::F64 => self.supply::<f64>(job, &stack)?,
        };
        let problem = self.clone();
        let interpret = move |tallies| LayeredResult::new(problem.clone(), stack.clone(), tallies);
        Ok(job.into_solver(REVISION, self.fingerprint(), interpret))
    }

    /// The kernel that follows the photons, for reading its [CUDA](Kernel::cuda). It depends on the precision
    /// alone, so other layers and grids need no new compile.
    pub fn kernel(&self) -> Result<Kernel> {
        static SINGLE: LazyLock<astragal_kernel::Result<Kernel>> = LazyLock::new(transport::trace::<f32>);
        static DOUBLE: LazyLock<astragal_kernel::Result<Kernel>> = LazyLock::new(transport::trace::<f64>);
        Ok(if self.precision == Precision::F32 { SINGLE.clone()? } else { DOUBLE.clone()? })
    }

    fn supply<F: Float + Stored>(
        &self,
        job: KernelJob<'static>,
        stack: &Stack,
    ) -> Result<KernelJob<'static>> {
        Ok(scoring::supply::<F>(transport::supply::<F>(job, stack)?, &self.grid, stack))
    }

    fn fingerprint(&self) -> Digest {
        let mut hasher = Hasher::new();
        hasher.float(self.above).float(self.below).integer(self.layers.len() as u64);
        for &Layer { refractive_index, absorption, scattering, anisotropy, thickness } in &self.layers {
            hasher
                .float(refractive_index)
                .float(absorption)
                .float(scattering)
                .float(anisotropy)
                .float(thickness);
        }
        let Grid { radius, depth, angles, time, errors } = self.grid;
        for axis in [radius, depth].into_iter().chain(time) {
            hasher.integer(axis.bins as u64).float(axis.step);
        }
        hasher
            .integer(angles as u64)
            .integer(errors.into())
            .integer((self.precision == Precision::F64).into())
            .finish()
    }
}
