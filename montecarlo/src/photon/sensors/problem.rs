//! A validated problem, and its job.

use super::cells::{Cells, points};
use super::{SensorResult, transport};
use crate::photon::medium::{STEP_LIMIT, require_lengths, require_size};
use crate::photon::{Axis, Medium};
use crate::precision::{f32_if, resolves};
use crate::{Error, Result};
use astragal_gpu_runtime::{Device, Hasher, Job, Precision, Seed};
use ndarray::{Array2, AsArray, Ix2};
use std::sync::Arc;

/// The solver's revision, which rises with each change to the bits of a result.
const REVISION: u64 = 1;

pub(super) const MOST_POINTS: usize = 1_000_000;
const MOST_BINS: u64 = 130_000_000;

/// Flashes from points in an endless medium, among spheres that absorb all light that reaches them. In two dimensions
/// they are circles, and light stays in the plane.
///
/// ```
/// use astragal_gpu_runtime::{Device, Seed};
/// use astragal_montecarlo::photon::{Axis, Medium, SensorProblem};
/// use ndarray::array;
///
/// // From twice its radius, a circle fills a sixth of the view.
/// let problem = SensorProblem::new(Medium::clear(1.33), &array![[200.0, 0.0]], &[100.0], &array![[0.0, 0.0]], Axis { bins: 20, step: 500.0 })?;
/// let share = problem.solve(&Device::auto().0, Seed::new(1), 100_000)?.probability(0, 0);
/// assert!((share.value - 1.0 / 6.0).abs() < 4.0 * share.error);
/// # Ok::<(), astragal_montecarlo::Error>(())
/// ```
#[derive(Debug, Clone)]
pub struct SensorProblem {
    pub(super) medium: Medium,
    sensors: Array2<f64>,
    radii: Vec<f64>,
    pub(super) sources: Array2<f64>,
    pub(super) time: Axis,
    pub(super) cells: Arc<Cells>,
    precision: Option<Precision>,
}

impl SensorProblem {
    /// `sensors` and `sources` have a position in each of up to a million rows, in cm, and two or three columns. `radii`
    /// has one for all sensors, or one for each. Arrivals are binned by `time`, in ps, and photons are followed to its end.
    pub fn new<'a, 'b>(
        medium: Medium,
        sensors: impl AsArray<'a, f64, Ix2>,
        radii: &[f64],
        sources: impl AsArray<'b, f64, Ix2>,
        time: Axis,
    ) -> Result<Self> {
        let (sensors, sources) = (sensors.into(), sources.into());
        let validate = || {
            medium.validate()?;
            Axis::validate_bins("time", time.bins).and(Axis::validate_step("time", time.step))?;
            let (counts, columns) = ([sensors.nrows(), sources.nrows()], [sensors.ncols(), sources.ncols()]);
            if columns != [2, 2] && columns != [3, 3] {
                return Err(format!(
                    "sensors and sources must both have 2 or both 3 coordinates, not {columns:?}"
                ));
            }
            if counts.iter().any(|count| !(1..=MOST_POINTS).contains(count)) {
                return Err(format!(
                    "the numbers of sensors and of sources must be from 1 to {MOST_POINTS}, not {counts:?}"
                ));
            }
            let bins = counts[0] as u64 * counts[1] as u64 * time.bins as u64;
            if bins > MOST_BINS {
                return Err(format!(
                    "sources times sensors times time bins make {bins}, and the limit is {MOST_BINS}"
                ));
            }
            if ![1, counts[0]].contains(&radii.len()) {
                return Err(format!("there are {} radii for {} sensors", radii.len(), counts[0]));
            }
            require_lengths("a coordinate", &Vec::from_iter(sensors.iter().chain(&sources).copied()))?;
            radii.iter().try_for_each(|&radius| require_size("a radius", radius))
        };
        validate().map_err(Error::Invalid)?;
        let radii = Vec::from_iter(radii.iter().cycle().take(sensors.nrows()).copied());
        let cells = Arc::new(Cells::new(&points(sensors), &radii)?);
        Ok(Self {
            medium,
            sensors: sensors.to_owned(),
            radii,
            sources: sources.to_owned(),
            time,
            cells,
            precision: None,
        })
    }

    /// Sets the [precision](Self::precision).
    #[must_use]
    pub fn with_precision(self, precision: Precision) -> Self {
        Self { precision: Some(precision), ..self }
    }

    /// The float type of a solve. Unless it has been set, it is `f32` where that resolves the radii, the free path
    /// and the time bins, and else `f64`. A radius below 1e-5 of the scene's size is refused in `f32`.
    pub fn precision(&self) -> Precision {
        self.precision.unwrap_or_else(|| {
            let finest = self.radii.iter().copied().fold(1.0 / self.medium.scattering, f64::min);
            f32_if(resolves(finest, self.size()) && self.time.suits_f32())
        })
    }

    /// The sensors' positions.
    pub fn sensors(&self) -> &Array2<f64> {
        &self.sensors
    }

    /// The sources' positions.
    pub fn sources(&self) -> &Array2<f64> {
        &self.sources
    }

    /// The time bins.
    pub fn time(&self) -> Axis {
        self.time
    }

    /// Follows `photons` photons from each source.
    pub fn solve(&self, device: &Device, seed: Seed, photons: u64) -> Result<SensorResult> {
        self.job(seed, photons)?.solve(device)
    }

    /// [`solve`](Self::solve) as a job, for a [`Run`](astragal_gpu_runtime::Run) with progress, cancelling and saved
    /// state. The sources take turns, so a stopped run has all of them.
    pub fn job(
        &self,
        seed: Seed,
        photons: u64,
    ) -> Result<impl Job<Output = SensorResult, Error = Error> + use<>> {
        let items = photons.checked_mul(self.sources.nrows() as u64).filter(|&items| items > 0);
        let items = items
            .ok_or_else(|| Error::Invalid("the photons must be at least 1, and below 2^64 in all".into()))?;
        let kernel = match self.precision() {
            Precision::F32 => self.require_resolution().and_then(|()| transport::trace::<f32>(self))?,
            Precision::F64 => transport::trace::<f64>(self)?,
        };
        let mut hasher = Hasher::new();
        let Medium { refractive_index, absorption, scattering, anisotropy } = self.medium;
        let sizes = [self.sensors.nrows(), self.sensors.ncols(), (self.precision() == Precision::F64).into()];
        sizes.into_iter().for_each(|size| _ = hasher.integer(size as u64));
        let numbers = [refractive_index, absorption, scattering, anisotropy, self.time.step];
        numbers
            .iter()
            .chain(&self.sensors)
            .chain(&self.radii)
            .chain(&self.sources)
            .for_each(|&number| _ = hasher.float(number));
        let (job, shape) = (
            kernel.job(seed, 0..items).sample_items(self.sources.nrows() as u64).step_limit(STEP_LIMIT),
            (self.sources.nrows(), self.sensors.nrows(), self.time.bins),
        );
        Ok(job.into_solver(REVISION, hasher.finish(), move |tallies| SensorResult::new(shape, &tallies)))
    }

    /// The greatest coordinate in the kernel's frame, in cm.
    fn size(&self) -> f64 {
        let sources = points(self.sources.view()).into_iter().flat_map(|source| self.cells.locate(source));
        sources
            .chain(self.cells.shape.map(|cells| cells as f64))
            .fold(0.0, |size, coordinate| coordinate.abs().max(size))
            * self.cells.size
    }

    fn require_resolution(&self) -> Result<()> {
        let size = self.size();
        match self.radii.iter().find(|&&radius| radius < 1e-5 * size) {
            Some(radius) => Err(Error::Invalid(format!(
                "a radius is {:.1e} of the scene's size, which is too small for f32; use f64",
                radius / size
            ))),
            None => Ok(()),
        }
    }
}
