//! A validated problem, and its job.

use super::{Camera, Column, ImagingResult, Target, resolution, transport};
use crate::photon::medium::{STEP_LIMIT, photon_range, require_lengths, require_size, validate_index};
use crate::photon::{Medium, Source};
use crate::precision::f32_if;
use crate::{Error, Result};
use astragal_gpu_runtime::{Device, Digest, Hasher, Job, Precision, Seed};

/// The solver's revision, which rises with each change to the bits of a result.
const REVISION: u64 = 1;

const MOST_BINS: f64 = 1.3e8;
const MOST_SCATTERINGS: f64 = 1e8;

/// When a photon is given up, and counted as stopped. By default there are none.
#[derive(Debug, Clone, Copy, PartialEq, Default)]
#[non_exhaustive]
pub struct Limits {
    /// No photon scatters more often.
    pub scatterings: Option<u32>,
    /// The longest path that a photon may go, in cm.
    pub path: Option<f64>,
    /// The farthest from the aperture's centre that a photon may scatter, in cm.
    pub distance: Option<f64>,
}

/// A flash of light in a homogeneous medium, seen by a camera.
///
/// ```
/// use astragal_gpu_runtime::{Device, Seed};
/// use astragal_montecarlo::photon::{Beam, Camera, Column, Facing, ImagingProblem, Medium, Source};
///
/// // A laser shines through two free paths of fog, which exp(-2) of its light crosses unscattered.
/// let fog = Medium { refractive_index: 1.0, absorption: 0.0, scattering: 0.002, anisotropy: 0.85 };
/// let laser = Source::new([0.0; 3], [0.0, 0.0, 1.0], Beam::Pencil)?;
/// let problem = ImagingProblem::new(fog, laser, Camera::new([0.0, 0.0, 1000.0], Facing::MinusZ, 5.0))?
///     .with_faces(0.0, 1000.0, 1.0)?
///     .with_columns(&[Column::Scatterings]);
///
/// let light = problem.solve(&Device::auto().0, Seed::new(1), 100_000)?;
/// let scatterings = light.column(Column::Scatterings).unwrap();
/// let direct = scatterings.iter().filter(|&&count| count == 0.0).count();
/// assert!((direct as f64 / 1e5 - 0.1353).abs() < 0.005);
/// # Ok::<(), astragal_montecarlo::Error>(())
/// ```
#[derive(Debug, Clone)]
pub struct ImagingProblem {
    pub(super) medium: Medium,
    pub(super) source: Source,
    pub(super) camera: Camera,
    pub(super) faces: [f64; 2],
    pub(super) outside_index: f64,
    pub(super) target: Option<Target>,
    pub(super) limits: Limits,
    pub(super) columns: Vec<Column>,
    errors: bool,
    precision: Option<Precision>,
}

fn invalid(part: &'static str) -> impl Fn(String) -> Error {
    move |problem| Error::Invalid(format!("{part}: {problem}"))
}

impl ImagingProblem {
    /// A source and a camera in a medium without end. The camera's pixels times one more than its gates may be up to 1.3e8.
    pub fn new(medium: Medium, source: Source, camera: Camera) -> Result<Self> {
        medium.validate().map_err(invalid("the medium"))?;
        camera.validate().map_err(invalid("the camera"))?;
        let problem = Self {
            medium,
            source,
            camera,
            faces: [f64::NEG_INFINITY, f64::INFINITY],
            outside_index: medium.refractive_index,
            target: None,
            limits: Limits::default(),
            columns: Vec::new(),
            errors: false,
            precision: None,
        };
        problem.with_bin_errors(false)
    }

    /// Keeps the medium between two z, in cm, either of which may be infinite. Around it is a clear one with this
    /// refractive index.
    pub fn with_faces(self, low: f64, high: f64, outside_index: f64) -> Result<Self> {
        let validate = || {
            require_lengths(
                "the z of a face",
                &Vec::from_iter([low, high].into_iter().filter(|z| !z.is_infinite())),
            )?;
            (low < high).then_some(()).ok_or("the first face must have a lesser z than the second")?;
            validate_index(outside_index)
        };
        validate().map_err(invalid("the medium's bounds"))?;
        Ok(Self { faces: [low, high], outside_index, ..self })
    }

    /// Puts a target in the medium, or outside it.
    pub fn with_target(self, target: Target) -> Result<Self> {
        target.validate().map_err(invalid("the target"))?;
        Ok(Self { target: Some(target), ..self })
    }

    /// A medium in which photons could scatter 1e8 times needs a limit.
    pub fn with_limits(self, limits: Limits) -> Result<Self> {
        for (what, length) in [("the path", limits.path), ("the distance", limits.distance)] {
            length.map_or(Ok(()), |length| require_size(what, length)).map_err(invalid("the limits"))?;
        }
        Ok(Self { limits, ..self })
    }

    /// Records these columns for each detected photon. One that is repeated counts once.
    #[must_use]
    pub fn with_columns(self, columns: &[Column]) -> Self {
        let first = columns.iter().enumerate().filter(|(index, column)| !columns[..*index].contains(column));
        Self { columns: first.map(|(_, &column)| column).collect(), ..self }
    }

    /// Gives each pixel a standard error. A pixel then counts 32 times toward the limit.
    pub fn with_bin_errors(self, errors: bool) -> Result<Self> {
        let (rows, columns, frames) = self.camera.shape();
        let most = if errors { MOST_BINS / 32.0 } else { MOST_BINS };
        if rows as f64 * columns as f64 * (frames as f64 + 1.0) > most {
            let errors = if errors { " with errors" } else { "" };
            return Err(Error::Invalid(format!(
                "an image of {columns} x {rows} pixels and {frames} gates is past the limit of {most} bins{errors}"
            )));
        }
        Ok(Self { errors, ..self })
    }

    /// Sets the [precision](Self::precision).
    #[must_use]
    pub fn with_precision(self, precision: Precision) -> Self {
        Self { precision: Some(precision), ..self }
    }

    /// The float type of a solve. Unless it has been set, it is `f32` where that resolves the pixels, the gates and
    /// the gaps between planes, and else `f64`.
    pub fn precision(&self) -> Precision {
        self.precision.unwrap_or_else(|| f32_if(resolution::suits_f32(self)))
    }

    /// The camera.
    pub fn camera(&self) -> &Camera {
        &self.camera
    }

    /// What is recorded of each detected photon.
    pub fn columns(&self) -> &[Column] {
        &self.columns
    }

    /// Follows `photons` photons.
    pub fn solve(&self, device: &Device, seed: Seed, photons: u64) -> Result<ImagingResult> {
        self.job(seed, photons)?.solve(device)
    }

    /// [`solve`](Self::solve) as a job, for a [`Run`](astragal_gpu_runtime::Run) with progress, cancelling and saved state.
    pub fn job(
        &self,
        seed: Seed,
        photons: u64,
    ) -> Result<impl Job<Output = ImagingResult, Error = Error> + use<>> {
        self.job_until(seed, photons, None)
    }

    /// A job that ends early with the photon that makes `detected` detected ones, if that is given. Its result is that of
    /// a run of just so many photons.
    pub fn job_until(
        &self,
        seed: Seed,
        photons: u64,
        detected: Option<u64>,
    ) -> Result<impl Job<Output = ImagingResult, Error = Error> + use<>> {
        if self.longest_walk() > MOST_SCATTERINGS && self.limits == Limits::default() {
            return Err(Error::Invalid("photons would wander almost without end in this medium; give it more absorption, nearer faces, or a limit".into()));
        }
        if detected == Some(0) {
            return Err(Error::Invalid("the number of photons to detect must be at least 1".into()));
        }
        let kernel = match self.precision() {
            Precision::F32 => transport::trace::<f32>(self, detected.is_some())?,
            Precision::F64 => transport::trace::<f64>(self, detected.is_some())?,
        };
        let mut job = kernel.job(seed, photon_range(photons)?).step_limit(STEP_LIMIT);
        if self.errors {
            job = job.errors(transport::IMAGE);
        }
        if let Some(count) = detected {
            job = job.until_records(transport::DETECTIONS, count);
        }
        let (shape, columns, errors) = (self.camera.shape(), self.columns.clone(), self.errors);
        Ok(job.into_solver(REVISION, self.fingerprint(detected), move |tallies| {
            ImagingResult::new(shape, errors, &columns, &tallies)
        }))
    }

    /// Roughly, the scatterings of a photon that is absorbed late, or leaves late.
    fn longest_walk(&self) -> f64 {
        let Medium { absorption, scattering, anisotropy, .. } = self.medium;
        let depth = scattering * (self.faces[1] - self.faces[0]);
        let leaving =
            if anisotropy.abs() == 1.0 { f64::INFINITY } else { depth + (1.0 - anisotropy) * depth * depth };
        if scattering == 0.0 { 0.0 } else { leaving.min(20.0 * scattering / absorption) }
    }

    fn fingerprint(&self, detected: Option<u64>) -> Digest {
        let (mut hasher, Limits { scatterings, path, distance }) = (Hasher::new(), self.limits);
        self.medium.hash(&mut hasher);
        self.source.hash(&mut hasher);
        self.camera.hash(&mut hasher);
        let limits = [scatterings.map(f64::from), path, distance].map(|limit| limit.unwrap_or(f64::INFINITY));
        self.faces
            .into_iter()
            .chain(limits)
            .chain([self.outside_index])
            .for_each(|number| _ = hasher.float(number));
        hasher.bytes(Vec::from_iter(self.columns.iter().map(|&column| column as u8)));
        [self.errors, self.precision() == Precision::F64, detected.is_some()]
            .into_iter()
            .for_each(|flag| _ = hasher.integer(flag.into()));
        self.target.iter().for_each(|target| target.hash(&mut hasher));
        hasher.finish()
    }
}
