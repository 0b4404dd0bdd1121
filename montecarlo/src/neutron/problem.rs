//! A validated instrument, and its job.

use super::component::AnyComponent;
use super::monitor::MOST_BINS;
use super::placement::{Frame, PREVIOUS, SOURCE};
use super::transport::{self, Traced};
use super::{Component, Guide, Monitor, NeutronResult, Placement, Source, resolution};
use crate::precision::f32_if;
use crate::{Error, Result};
use astragal_files::excerpt;
use astragal_gpu_runtime::{Device, Job, Precision, Seed};
use astragal_kernel::Kernel;
use std::any::Any;
use std::sync::Arc;

/// The solver's revision, which rises with each change to the bits of a result.
const REVISION: u64 = 2;

const MOST_PARTS: usize = 1000;
/// More would take many minutes to compile for a GPU.
const MOST_STAGES: usize = 100;
const MOST_OUTPUTS: usize = 40;
const LONGEST_NAME: usize = 50;

/// A source, and what its neutrons meet, in the order in which they do.
///
/// Each part has a name of up to 50 letters, digits, `_` and `-`. Case does not tell names apart, so that they can name
/// files. There may be 1,000 parts, or 100 with each row of guides counted as one. Of those, 40 may be monitors and
/// recorders, with 2e6 bins in all.
#[derive(Debug, Clone)]
pub struct NeutronProblem {
    pub(super) source: Source,
    pub(super) parts: Vec<Part>,
    pub(super) gravity: bool,
    precision: Option<Precision>,
}

#[derive(Debug, Clone)]
pub(super) struct Part {
    pub name: String,
    pub frame: Frame,
    pub role: Role,
}

impl Part {
    pub(super) fn guide(&self) -> Option<&Guide> {
        self.component()
    }

    pub(super) fn component<C: Component>(&self) -> Option<&C> {
        let Role::Component(component) = &self.role else { return None };
        (component.as_ref() as &dyn Any).downcast_ref()
    }
}

#[derive(Debug, Clone)]
pub(super) enum Role {
    Component(Arc<dyn AnyComponent>),
    Monitor(Monitor),
    Recorder,
}

impl NeutronProblem {
    /// One that has only its source so far, and no gravity.
    pub fn new(source: Source) -> Self {
        Self { source, parts: Vec::new(), gravity: false, precision: None }
    }

    /// Adds a component.
    pub fn with_component(self, name: &str, placement: Placement, component: impl Component) -> Result<Self> {
        self.add(name, &placement, component.validate().map(|()| Role::Component(Arc::new(component))))
    }

    /// Adds a monitor.
    pub fn with_monitor(self, name: &str, placement: Placement, monitor: Monitor) -> Result<Self> {
        self.add(name, &placement, monitor.validate().map(|()| Role::Monitor(monitor)))
    }

    /// Adds a [list](super::Recording) of the neutrons as the component before has left them, in a frame of its own.
    pub fn with_recorder(self, name: &str, placement: Placement) -> Result<Self> {
        self.add(name, &placement, Ok(Role::Recorder))
    }

    /// With or without a pull of 9.81 m/s² toward the source's -y.
    #[must_use]
    pub fn with_gravity(self, gravity: bool) -> Self {
        Self { gravity, ..self }
    }

    /// Sets the [precision](Self::precision).
    #[must_use]
    pub fn with_precision(self, precision: Precision) -> Self {
        Self { precision: Some(precision), ..self }
    }

    /// The float type of a solve. Unless it has been set, it is `f32` where that resolves the bins, openings and
    /// samples, and else `f64`. The details of your own components are not looked at.
    pub fn precision(&self) -> Precision {
        self.precision.unwrap_or_else(|| f32_if(resolution::suits_f32(self)))
    }

    /// The names of the instrument's monitors and recorders, in order.
    pub fn outputs(&self) -> impl Iterator<Item = &str> {
        self.parts
            .iter()
            .filter(|part| !matches!(part.role, Role::Component(_)))
            .map(|part| part.name.as_str())
    }

    /// Traces `rays` rays.
    pub fn solve(&self, device: &Device, seed: Seed, rays: u64) -> Result<NeutronResult> {
        self.job(seed, rays)?.solve(device)
    }

    /// [`solve`](Self::solve) as a job, for a [`Run`](astragal_gpu_runtime::Run) with progress, cancelling and saved state.
    pub fn job(
        &self,
        seed: Seed,
        rays: u64,
    ) -> Result<impl Job<Output = NeutronResult, Error = Error> + use<>> {
        if rays == 0 {
            return Err(Error::Invalid("the number of rays must be at least 1".into()));
        }
        if let Some(rows) = self.source.rows().filter(|&rows| !rays.is_multiple_of(rows)) {
            return Err(Error::Invalid(format!(
                "the source lists {rows} neutrons, so the number of rays must be a multiple of that, not {rays}"
            )));
        }
        if self.outputs().next().is_none() {
            return Err(Error::Invalid("the instrument has no monitor and no recorder".into()));
        }
        let (Traced { kernel, fingerprint }, instrument) = (self.trace()?, self.clone());
        let job = kernel.job(seed, 0..rays);
        Ok(job.into_solver(REVISION, fingerprint, move |tallies| NeutronResult::new(&instrument, &tallies)))
    }

    /// The kernel that traces the rays, for reading its [CUDA](Kernel::cuda). Other sizes, places and settings need no
    /// new compile, unless they switch a rotation, a taper, a pulse or a jitter on or off.
    pub fn kernel(&self) -> Result<Kernel> {
        Ok(self.trace()?.kernel)
    }

    /// Each row of guides, and each other part alone.
    pub(super) fn stages(&self) -> impl Iterator<Item = &[Part]> {
        self.parts.chunk_by(|first, second| first.guide().is_some() && second.guide().is_some())
    }

    fn trace(&self) -> Result<Traced> {
        match self.precision() {
            Precision::F32 => {
                transport::trace::<f32>(self, |component, neutron| component.trace_single(neutron))
            }
            Precision::F64 => {
                transport::trace::<f64>(self, |component, neutron| component.trace_double(neutron))
            }
        }
    }

    fn add(mut self, name: &str, placement: &Placement, role: Result<Role, String>) -> Result<Self> {
        let add = || {
            self.check_name(name)?;
            let frame = placement.frame(|reference| self.frame_of(reference))?;
            self.parts.push(Part { name: name.into(), frame, role: role? });
            self.check_limits()
        };
        add().map_err(|problem| Error::Invalid(format!("component {}: {problem}", excerpt(name))))?;
        Ok(self)
    }

    fn check_name(&self, name: &str) -> Result<(), String> {
        let is_allowed = |character: char| character.is_alphanumeric() || matches!(character, '_' | '-');
        if !name.chars().all(is_allowed) || !(1..=LONGEST_NAME).contains(&name.chars().count()) {
            return Err(format!("a name must have 1 to {LONGEST_NAME} letters, digits, _ and -"));
        }
        self.frame_of(name).map_or(Ok(()), |_| Err("that name is taken".into()))
    }

    fn frame_of(&self, name: &str) -> Result<Frame, String> {
        match name.to_lowercase().as_str() {
            SOURCE => Ok(Frame::SOURCE),
            PREVIOUS => Ok(self.parts.last().map_or(Frame::SOURCE, |part| part.frame)),
            wanted => match self.parts.iter().find(|part| part.name.to_lowercase() == wanted) {
                Some(part) => Ok(part.frame),
                None => Err(format!(
                    "it is placed relative to {}, which is not among those before it",
                    excerpt(name)
                )),
            },
        }
    }

    fn check_limits(&self) -> Result<(), String> {
        let bins = |part: &Part| if let Role::Monitor(monitor) = &part.role { monitor.bins() } else { 0.0 };
        for (what, count, most) in [
            ("components", self.parts.len() as f64, MOST_PARTS as f64),
            ("components, with each row of guides as one", self.stages().count() as f64, MOST_STAGES as f64),
            ("monitors and recorders", self.outputs().count() as f64, MOST_OUTPUTS as f64),
            ("bins", self.parts.iter().map(bins).sum(), MOST_BINS),
        ] {
            if count > most {
                return Err(format!("it makes {count} {what}, which is past the limit of {most}"));
            }
        }
        Ok(())
    }
}
