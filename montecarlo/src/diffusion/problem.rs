//! A validated problem, and its job.

use super::bias::{Findings, StepBias};
use super::steps::{MOST_STEPS, Schedule};
use super::substrate::Form;
use super::walls::skin;
use super::{DiffusionResult, Protocol, Start, Substrate, walk};
use crate::error::require;
use crate::{Error, Result};
use astragal_gpu_runtime::{Device, Digest, Hasher, Job, Precision, Seed};
use std::sync::{Arc, OnceLock};

/// The solver's revision, which rises with each change to the bits of a result.
const REVISION: u64 = 1;

/// The points of all trajectories, and the walkers whose positions are kept.
const MOST_POINTS: u64 = 50_000_000;

/// The liquid on one side of the walls.
#[derive(Debug, Clone, Copy, PartialEq)]
#[non_exhaustive]
pub struct Compartment {
    /// The diffusivity, from 1e-18 to 3e-4 m^2/s.
    pub diffusivity: f64,
    /// The transverse relaxation time, from 1e-6 to 10 s, or infinite.
    pub t2: f64,
}

impl Compartment {
    /// A compartment with this diffusivity, in m^2/s, and no relaxation.
    pub fn new(diffusivity: f64) -> Self {
        Self { diffusivity, t2: f64::INFINITY }
    }

    fn validate(&self, name: &str) -> Result<()> {
        let valid = require(
            (1e-18..=3e-4).contains(&self.diffusivity),
            "the diffusivity",
            self.diffusivity,
            "from 1e-18 to 3e-4 m^2/s",
        );
        let valid = valid.and(require(
            (1e-6..=10.0).contains(&self.t2) || self.t2 == f64::INFINITY,
            "T2",
            self.t2,
            "from 1e-6 to 10 s",
        ));
        valid.map_err(|problem| Error::Invalid(format!("{name}: {problem}")))
    }
}

/// Walkers in a substrate, under the gradients of a protocol.
///
/// ```
/// use astragal_gpu_runtime::{Device, Seed};
/// use astragal_montecarlo::diffusion::{Compartment, DiffusionProblem, Domain, Geometry, Protocol, Pulses, Start, Substrate};
///
/// // Along a cylinder water is free, and gives exp(-b D). Across it, it can hardly move.
/// let axon = Substrate::new(Geometry::Cylinder { radius: 2e-6, axis: [0.0, 0.0, 1.0] }, Domain::ENDLESS)?;
/// let pulses = [[0.0, 0.0, 1.0], [1.0, 0.0, 0.0]].map(|direction| Pulses::from_b(1e9, direction, 0.01, 0.03));
/// let problem = DiffusionProblem::new(axon, Compartment::new(2e-9), Start::Inside, Protocol::pulsed(&pulses)?)?;
///
/// let [along, across] = problem.solve(&Device::auto().0, Seed::new(1), 10_000)?.signals[..] else { unreachable!() };
/// assert!((along.value - 0.1353).abs() < 4.0 * along.error && across.value > 0.99);
/// # Ok::<(), astragal_montecarlo::Error>(())
/// ```
#[derive(Debug, Clone)]
pub struct DiffusionProblem {
    pub(super) substrate: Substrate,
    /// Outside, and inside.
    pub(super) compartments: [Compartment; 2],
    pub(super) permeability: f64,
    pub(super) start: Start,
    pub(super) protocol: Protocol,
    /// The steps and the precision are chosen unless the caller has set them.
    pub(super) steps: Option<u32>,
    pub(super) positions: bool,
    pub(super) trajectories: u64,
    pub(super) precision: Option<Precision>,
    /// Found on first use, and kept while the walls and the liquids stay the same.
    pub(super) findings: Arc<OnceLock<Findings>>,
}

impl DiffusionProblem {
    /// A problem with one liquid on both sides of walls that reflect. The steps are chosen so that their bias is below
    /// the standard error: the more walkers there are, the more steps the later ones take.
    pub fn new(substrate: Substrate, liquid: Compartment, start: Start, protocol: Protocol) -> Result<Self> {
        liquid.validate("the liquid")?;
        start.validate(&substrate)?;
        Ok(Self {
            substrate,
            compartments: [liquid; 2],
            permeability: 0.0,
            start,
            protocol,
            steps: None,
            positions: false,
            trajectories: 0,
            precision: None,
            findings: Arc::default(),
        })
    }

    /// Puts another liquid inside the walls.
    pub fn with_inside(self, inside: Compartment) -> Result<Self> {
        inside.validate("inside")?;
        self.substrate.require_inside()?;
        Ok(Self { compartments: [self.compartments[0], inside], findings: Arc::default(), ..self })
    }

    /// Lets walkers through the walls: their flux over the difference in density, from 0 to 1e3 m/s.
    pub fn with_permeability(self, permeability: f64) -> Result<Self> {
        require((0.0..=1e3).contains(&permeability), "the permeability", permeability, "from 0 to 1e3 m/s")
            .map_err(Error::Invalid)?;
        Ok(Self { permeability, findings: Arc::default(), ..self })
    }

    /// Gives every walker this many steps, up to 1e7. [`steps_needed`](Self::steps_needed) tells whether they are enough.
    pub fn with_steps(self, steps: u32) -> Result<Self> {
        match steps {
            1..=MOST_STEPS => Ok(Self { steps: Some(steps), ..self }),
            _ => Err(Error::Invalid(format!("the steps must be from 1 to {MOST_STEPS}, not {steps}"))),
        }
    }

    /// Keeps where each of up to 5e7 walkers starts and ends.
    #[must_use]
    pub fn with_positions(self, positions: bool) -> Self {
        Self { positions, ..self }
    }

    /// Keeps the position of the first walkers after each step, or where the steps are chosen, after each thousandth of
    /// the time. There may be up to 5e7 points in all.
    #[must_use]
    pub fn with_trajectories(self, walkers: u64) -> Self {
        Self { trajectories: walkers, ..self }
    }

    /// Sets the precision. By default it is `f32` where a step is at least 3e-5 of the box or the shape, and else `f64`.
    #[must_use]
    pub fn with_precision(self, precision: Precision) -> Self {
        Self { precision: Some(precision), ..self }
    }

    /// The substrate.
    pub fn substrate(&self) -> &Substrate {
        &self.substrate
    }

    /// The protocol.
    pub fn protocol(&self) -> &Protocol {
        &self.protocol
    }

    /// The steps of each walker, if they have been set.
    pub fn steps(&self) -> Option<u32> {
        self.steps
    }

    /// The steps that each of so many walkers needs for the bias to be within their standard error. It takes a short walk
    /// on the CPU to measure the pores.
    pub fn steps_needed(&self, walkers: u64) -> Result<u64> {
        Ok(StepBias::new(self)?.steps_needed(walkers))
    }

    /// The length of a step outside and inside, in metres, in a walk of so many steps.
    pub fn strides(&self, steps: u32) -> [f64; 2] {
        self.compartments
            .map(|liquid| (6.0 * liquid.diffusivity * self.protocol.duration() / f64::from(steps)).sqrt())
    }

    /// The probability that a walker gets through a wall that it meets from outside, and from inside (Lee, Fieremans and
    /// Novikov 2021). They keep a uniform density uniform.
    pub(super) fn crossing_chances(&self, steps: u32) -> [f64; 2] {
        let [outside, inside] = [0, 1].map(|side| {
            2.0 / 3.0 * self.permeability * self.strides(steps)[side] / self.compartments[side].diffusivity
        });
        [outside, inside].map(|chance| chance / (1.0 + outside.midpoint(inside)).max(outside).max(inside))
    }

    /// Follows `walkers` walkers.
    pub fn solve(&self, device: &Device, seed: Seed, walkers: u64) -> Result<DiffusionResult> {
        self.job(seed, walkers)?.solve(device)
    }

    /// [`solve`](Self::solve) as a job, for a [`Run`](astragal_gpu_runtime::Run) with progress, cancelling and saved state.
    pub fn job(
        &self,
        seed: Seed,
        walkers: u64,
    ) -> Result<impl Job<Output = DiffusionResult, Error = Error> + use<>> {
        let (schedule, encodings) = Schedule::new(self, walkers)?;
        let points = self.trajectories.min(walkers).saturating_mul(u64::from(schedule.base) + 1);
        if walkers == 0 || points > MOST_POINTS || (self.positions && walkers > MOST_POINTS) {
            return Err(Error::Invalid(format!(
                "there must be a walker, and at most {MOST_POINTS} positions, and as many points of trajectories, can be kept"
            )));
        }
        let kernel = match schedule.precision {
            Precision::F32 => walk::trace::<f32>(self, &schedule, encodings, false)?,
            Precision::F64 => walk::trace::<f64>(self, &schedule, encodings, false)?,
        };
        let (job, problem) = (kernel.job(seed, 0..walkers).step_limit(u32::MAX), self.clone());
        Ok(job.into_solver(REVISION, self.fingerprint(schedule.precision), move |tallies| {
            DiffusionResult::new(&problem, &schedule, &tallies)
        }))
    }

    /// An error unless a step is far longer than rounding errors.
    pub(super) fn require_resolution(&self, steps: u32, precision: Precision) -> Result<()> {
        let (skin, advice) = match precision {
            Precision::F32 => (skin::<f32>(), "; use f64, or fewer steps"),
            Precision::F64 => (skin::<f64>(), ""),
        };
        let (built, [outside, inside]) = (&self.substrate.0, self.strides(steps));
        let shape =
            if let Form::Quadric(quadric) = &built.form { quadric.size() * built.frame.unit } else { 0.0 };
        let size = built.domain.size().into_iter().filter(|side| side.is_finite()).fold(shape, f64::max);
        match outside.min(inside) / size {
            share if share < 20.0 * skin => Err(Error::Invalid(format!(
                "a step is {share:.1e} of the substrate's size, which is too little to resolve; check the units{advice}"
            ))),
            _ => Ok(()),
        }
    }

    fn fingerprint(&self, precision: Precision) -> Digest {
        let mut hasher = Hasher::new();
        hasher.digest(self.substrate.0.digest).float(self.permeability);
        self.protocol.hash(&mut hasher);
        self.compartments.iter().for_each(|liquid| _ = hasher.float(liquid.diffusivity).float(liquid.t2));
        let counts = [
            self.steps.unwrap_or(0).into(),
            self.trajectories,
            self.positions.into(),
            (precision == Precision::F64).into(),
            self.start.compartment().map_or(2, u64::from),
        ];
        counts.into_iter().for_each(|count| _ = hasher.integer(count));
        if let Start::Points(points) = &self.start {
            points.iter().for_each(|&number| _ = hasher.float(number));
        }
        hasher.finish()
    }
}
