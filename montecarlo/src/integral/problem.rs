//! A validated integral.

use super::axis::Axis;
use super::sampling::{self, MOST_SOBOL_SAMPLES, Training};
use super::solver::IntegralJob;
use super::{Goal, IntegralResult};
use crate::{Error, Result};
use astragal_gpu_runtime::{Device, Digest, Hasher, Job, Precision, Seed};
use astragal_kernel::{Arguments, Float, Formula, Kernel, KernelJob, Stored, Tracer, Val};
use astragal_rng::Sobol;

const MOST_DIMENSIONS: usize = 100;

/// Rises with each change to the bits of a result.
const REVISION: u64 = 1;

/// How the points are chosen.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Method {
    /// Independent points. The error falls as the inverse square root of their number.
    Plain,
    /// 32 scramblings of Sobol's sequence, whose spread gives the error. For a smooth integrand it falls much faster.
    Sobol,
    /// Sobol points under Lepage's map, which learns where along each axis the integrand is large. It is for peaks and
    /// singularities.
    Vegas,
}

type Supply =
    fn(KernelJob<'static>, &[Axis], Option<&Sobol>, Option<Training<'_>>) -> Result<KernelJob<'static>>;

/// An integrand, the box to integrate it over, and a method.
#[derive(Debug, Clone)]
pub struct IntegralProblem {
    pub(super) axes: Vec<Axis>,
    pub(super) method: Method,
    pub(super) revision: u64,
    kernel: Kernel,
    sobol: Option<Sobol>,
    supply: Supply,
    arguments: Arguments,
    identity: Digest,
}

impl IntegralProblem {
    /// The integral of traced code, in its precision, over 1 to 100 variables.
    ///
    /// Each has its limits `(from, to)`, which may be infinite or descending. The integrand is never asked for a value on
    /// a limit. It may use [parameters and arrays](Self::with_arguments). Saved runs know it by its name.
    #[track_caller]
    pub fn new<F: Float + Stored<Value = F>>(
        name: &str,
        limits: &[(f64, f64)],
        method: Method,
        integrand: impl FnOnce(&Tracer, &[Val<F>]) -> Val<F>,
    ) -> Result<Self> {
        if !(1..=MOST_DIMENSIONS).contains(&limits.len()) {
            return Err(Error::Invalid(format!(
                "there must be 1 to {MOST_DIMENSIONS} variables, not {}",
                limits.len()
            )));
        }
        let axes = limits
            .iter()
            .map(|&limits| Axis::new::<F>(limits))
            .collect::<Result<Vec<_>, _>>()
            .map_err(Error::Invalid)?;
        let kernel = sampling::trace(name, &axes, method, integrand)?;
        let mut identity = Hasher::new();
        identity.bytes(name).integer(method as u64).integer(F::PRECISION.into());
        limits.iter().for_each(|&(from, to)| _ = identity.float(from).float(to));
        Ok(Self {
            sobol: (method != Method::Plain).then(|| Sobol::new(axes.len())).transpose()?,
            axes,
            method,
            revision: kernel.job(Seed::default(), 0..0).revision().wrapping_add(REVISION),
            kernel,
            supply: sampling::supply::<F>,
            arguments: Arguments::new(),
            identity: identity.finish(),
        })
    }

    /// The integral of a formula, with limits for each of its inputs in turn.
    #[track_caller]
    pub fn from_formula(
        formula: &Formula,
        limits: &[(f64, f64)],
        method: Method,
        precision: Precision,
    ) -> Result<Self> {
        let name = formula.digest().to_string();
        let problem = match precision {
            Precision::F32 => Self::new::<f32>(&name, limits, method, |_, x| formula.apply(x)),
            Precision::F64 => Self::new::<f64>(&name, limits, method, |_, x| formula.apply(x)),
        };
        Ok(Self { revision: REVISION, ..problem? })
    }

    /// This problem with these values for the integrand's parameters and arrays.
    #[must_use]
    pub fn with_arguments(self, arguments: Arguments) -> Self {
        Self { arguments, ..self }
    }

    /// The kernel that takes the samples, for reading its [CUDA](Kernel::cuda).
    pub fn kernel(&self) -> &Kernel {
        &self.kernel
    }

    /// Samples until the goal is reached. A NaN or infinite sample is an [`Error::NotFinite`].
    pub fn solve(&self, device: &Device, seed: Seed, goal: Goal) -> Result<IntegralResult> {
        self.job(seed, goal)?.solve(device)
    }

    /// The same as a job, for a [`Run`](astragal_gpu_runtime::Run) with progress, cancelling and saved state.
    pub fn job(
        &self,
        seed: Seed,
        goal: Goal,
    ) -> Result<impl Job<Output = IntegralResult, Error = Error> + use<>> {
        goal.validate(if self.sobol.is_some() { MOST_SOBOL_SAMPLES } else { 1 << 62 })?;
        Ok(IntegralJob { problem: self.clone(), seed, goal })
    }

    pub(super) fn samples(
        &self,
        seed: Seed,
        items: std::ops::Range<u64>,
        training: Option<Training<'_>>,
    ) -> Result<KernelJob<'static>> {
        (self.supply)(
            self.kernel.job(seed, items).arguments(&self.arguments),
            &self.axes,
            self.sobol.as_ref(),
            training,
        )
    }

    pub(super) fn fingerprint(&self) -> Result<Digest> {
        Ok(Hasher::new().digest(self.identity).digest(self.arguments.digest()?).finish())
    }
}
