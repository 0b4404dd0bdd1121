//! A validated problem, and its job.

use super::{VoxelResult, transport};
use crate::photon::medium::{MAGNITUDES, STEP_LIMIT, in_units, photon_range, require};
use crate::photon::{Beam, Detector, Gates, Medium, Source, detector, sweep};
use crate::precision::{f32_if, resolves};
use crate::vector::norm;
use crate::{Error, Result};
use astragal_gpu_runtime::{Buffer, Device, Digest, Hasher, Job, Precision, Seed};
use astragal_kernel::KernelJob;
use ndarray::{AsArray, Ix3};
use std::sync::Arc;

/// The solver's revision, which rises with each change to the bits of a result.
const REVISION: u64 = 1;

/// Voxels, with a border around the volume, times gates.
pub(super) const MOST_BINS: usize = 130_000_000;

/// A source in or before a volume of cubic voxels, each of which has the label of a medium.
///
/// The volume's corner is at the origin. Label 0 is the outside: a photon that gets into it has escaped.
///
/// ```
/// use astragal_gpu_runtime::{Device, Seed};
/// use astragal_montecarlo::photon::{Beam, Gates, Medium, Shape, Source, VoxelProblem};
/// use ndarray::Array3;
///
/// let tissue = Medium { refractive_index: 1.37, absorption: 0.05, scattering: 10.0, anisotropy: 0.0 };
/// let mut labels = Array3::ones((20, 20, 20));
/// Shape::Sphere { centre: [10.0, 10.0, 6.0], radius: 3.0 }.paint(&mut labels, 2);
/// let media = [Medium::clear(1.0), tissue, Medium { absorption: 2.0, ..tissue }];
/// let source = Source::new([1.0, 1.0, 0.0], [0.0, 0.0, 1.0], Beam::Gaussian { waist: 0.2 })?;
/// let problem = VoxelProblem::new(&labels, 0.1, &media, source, Gates { start: 0.0, step: 5000.0, count: 1 })?;
///
/// let light = problem.solve(&Device::auto().0, Seed::new(1), 10_000)?;
/// assert!((light.absorbed.value + light.escaped.value - 1.0).abs() < 1e-5);
/// assert_eq!(light.fluence().value.dim(), (20, 20, 20, 1));
/// # Ok::<(), astragal_montecarlo::Error>(())
/// ```
#[derive(Debug, Clone)]
pub struct VoxelProblem {
    pub(super) shape: [usize; 3],
    /// The labels, with a border of zeros, and x running fastest.
    pub(super) labels: Arc<Buffer<u8>>,
    pub(super) voxel_size: f64,
    pub(super) media: Vec<Medium>,
    pub(super) source: Source,
    pub(super) gates: Gates,
    pub(super) detectors: Vec<Detector>,
    pub(super) fresnel: bool,
    pub(super) specular: bool,
    pub(super) roulette: f64,
    pub(super) fluence: bool,
    /// Whether the bin of a voxel of label 0 gets the weight that escapes into it.
    pub(super) exits: bool,
    pub(super) bin_errors: bool,
    precision: Option<Precision>,
}

impl VoxelProblem {
    /// `labels` is indexed by x, y and z, and says which of the `media` fills each voxel. Of medium 0, only the refractive
    /// index counts. `voxel_size` is an edge in cm. A photon is followed to the end of the last gate.
    pub fn new<'a>(
        labels: impl AsArray<'a, u8, Ix3>,
        voxel_size: f64,
        media: &[Medium],
        source: Source,
        gates: Gates,
    ) -> Result<Self> {
        let labels = labels.into();
        let shape: [usize; 3] = labels.dim().into();
        let validate = || {
            require(MAGNITUDES.contains(&voxel_size), "the voxel size", voxel_size, "from 1e-12 to 1e12 cm")?;
            gates.validate()?;
            check_size(shape, gates.count, false)?;
            validate_media(media)?;
            match labels.iter().max().map_or(0, |&label| usize::from(label)) {
                0 => Err("every voxel has the label 0, which is the outside".into()),
                _ if media.len() > 256 => {
                    Err(format!("there are {} media, and labels go up to 255", media.len()))
                }
                label if label >= media.len() => {
                    Err(format!("a voxel has the label {label}, and the {} media count from 0", media.len()))
                }
                _ => Ok(()),
            }
        };
        validate().map_err(Error::Invalid)?;
        let mut padded = Buffer::zeros(&Device::cpu(), &[shape.iter().map(|extent| extent + 2).product()])?;
        let voxels = padded.as_mut_slice().expect("it is on the CPU");
        labels.indexed_iter().for_each(|(voxel, &label)| voxels[place(shape, voxel.into())] = label);
        Ok(Self {
            shape,
            labels: Arc::new(padded),
            voxel_size,
            media: media.to_vec(),
            source,
            gates,
            detectors: Vec::new(),
            fresnel: true,
            specular: true,
            roulette: 0.0,
            fluence: true,
            exits: false,
            bin_errors: false,
            precision: None,
        })
    }

    /// Whether light reflects and refracts where the refractive index changes, as it does by default.
    #[must_use]
    pub fn with_fresnel(self, fresnel: bool) -> Self {
        Self { fresnel, ..self }
    }

    /// Whether light from outside does so as it first enters, as it does by default. If not, all of it goes straight in.
    #[must_use]
    pub fn with_specular(self, specular: bool) -> Self {
        Self { specular, ..self }
    }

    /// Lets photons below this weight, at most 0.1, play roulette. By default none do.
    pub fn with_roulette(self, weight: f64) -> Result<Self> {
        require((0.0..=0.1).contains(&weight), "the weight for roulette", weight, "from 0 to 0.1")
            .map_err(Error::Invalid)?;
        Ok(Self { roulette: weight, ..self })
    }

    /// Records the photons that up to 10,000 detectors catch.
    pub fn with_detectors(self, detectors: &[Detector]) -> Result<Self> {
        detector::validate(detectors)?;
        Ok(Self { detectors: detectors.to_vec(), ..self })
    }

    /// Whether the fluence in each voxel is wanted, as it is by default. If not, the result's fields have no gates, and all
    /// else in it stays the same.
    #[must_use]
    pub fn with_fluence(self, fluence: bool) -> Self {
        Self { fluence, ..self }
    }

    /// Whether the light that escapes into each voxel of label 0 is tallied, for MCX's `DoSaveRef`.
    pub(super) fn with_exits(self, exits: bool) -> Self {
        Self { exits, ..self }
    }

    /// Gives each voxel's fluence a standard error, for 32 times the memory.
    pub fn with_bin_errors(self, bin_errors: bool) -> Result<Self> {
        check_size(self.shape, self.gates.count, bin_errors).map_err(Error::Invalid)?;
        Ok(Self { bin_errors, ..self })
    }

    /// Sets the [precision](Self::precision).
    #[must_use]
    pub fn with_precision(self, precision: Precision) -> Self {
        Self { precision: Some(precision), ..self }
    }

    /// The float type of a solve. Unless it has been set, it is `f32` where that resolves the gates, a voxel as seen
    /// from the source, and a free path within a voxel; and else `f64`.
    pub fn precision(&self) -> Precision {
        self.precision.unwrap_or_else(|| {
            let free_path = |medium: &Medium| resolves(1.0 / medium.scattering, self.voxel_size);
            f32_if(
                self.gates.suit_f32()
                    && resolves(self.voxel_size, norm(self.source.position) + self.source.reach())
                    && self.media[1..].iter().all(free_path),
            )
        })
    }

    /// The voxels along x, y and z.
    pub fn shape(&self) -> [usize; 3] {
        self.shape
    }

    /// The edge of a voxel, in cm.
    pub fn voxel_size(&self) -> f64 {
        self.voxel_size
    }

    /// The media, by label.
    pub fn media(&self) -> &[Medium] {
        &self.media
    }

    /// The time gates.
    pub fn gates(&self) -> Gates {
        self.gates
    }

    /// The detectors.
    pub fn detectors(&self) -> &[Detector] {
        &self.detectors
    }

    /// Follows `photons` photons.
    pub fn solve(&self, device: &Device, seed: Seed, photons: u64) -> Result<VoxelResult> {
        self.job(seed, photons)?.solve(device)
    }

    /// [`solve`](Self::solve) as a job, for a [`Run`](astragal_gpu_runtime::Run) with progress, cancelling and saved state.
    pub fn job(
        &self,
        seed: Seed,
        photons: u64,
    ) -> Result<impl Job<Output = VoxelResult, Error = Error> + use<>> {
        let (job, problem) = (self.kernel_job(None, seed, photons)?, self.clone());
        Ok(job.into_solver(self.revision(), self.fingerprint(), move |tallies| {
            VoxelResult::new(problem.clone(), tallies)
        }))
    }

    /// A job that follows `photons` photons for each of up to 100,000 sets of media, all at once. A set has the media of
    /// the labels from 1 on. Each result is that of a run of its own with this seed, to the bit, in the
    /// precision of the sweep: `f64` if any set needs that.
    ///
    /// The voxels of all sets count toward one limit, so a long sweep goes [without fluence](Self::with_fluence).
    pub fn sweep_job<S: AsRef<[Medium]>>(
        &self,
        sets: &[S],
        seed: Seed,
        photons: u64,
    ) -> Result<impl Job<Output = Vec<VoxelResult>, Error = Error> + use<S>> {
        let mut problems = sweep::problems(sets, self.media.len() - 1, |set| {
            let media = [&self.media[..1], set].concat();
            validate_media(&media).map(|()| Self { media, ..self.clone() }).map_err(Error::Invalid)
        })?;
        if self.fluence {
            check_size(self.shape, self.gates.count * sets.len(), self.bin_errors).map_err(|problem| {
                Error::Invalid(format!("with the fluence of each set as gates of its own, {problem}"))
            })?;
        }
        let precision = f32_if(problems.iter().all(|problem| problem.precision() == Precision::F32));
        problems.iter_mut().for_each(|problem| problem.precision = Some(precision));
        let whole = self.clone().with_precision(precision);
        let job = whole.kernel_job(Some(&problems), seed, photons)?;
        let mut hasher = Hasher::new();
        hasher.digest(whole.fingerprint());
        problems.iter().flat_map(|problem| &problem.media).for_each(|medium| medium.hash(&mut hasher));
        Ok(sweep::job(job, self.revision(), hasher.finish(), problems, VoxelResult::new))
    }

    fn kernel_job(&self, sweep: Option<&[Self]>, seed: Seed, photons: u64) -> Result<KernelJob<'static>> {
        let kernel = match self.precision() {
            Precision::F32 => transport::trace::<f32>(self, sweep)?,
            Precision::F64 => transport::trace::<f64>(self, sweep)?,
        };
        let job = kernel.job(seed, photon_range(photons)?).step_limit(STEP_LIMIT);
        Ok(if self.bin_errors && self.fluence { job.errors("fluence") } else { job })
    }

    /// The source as the kernel gets it. A face belongs to the voxel with the higher index, so a source on a far face of
    /// the volume is outside. Where that matters to its rays, it is moved out by as much as `f32` resolves.
    pub(super) fn placed_source(&self) -> Source {
        let (mut source, spreads) =
            (self.source.clone(), matches!(self.source.beam, Beam::Isotropic | Beam::Cone { .. }));
        for axis in 0..3 {
            let is_on_face = in_units(source.position[axis], self.voxel_size) == self.shape[axis] as f64;
            if is_on_face && (spreads || source.direction[axis] < 0.0) {
                source.position[axis] *= 1.0 + f64::from(f32::EPSILON);
            }
        }
        source
    }

    pub(super) fn label(&self, voxel: [usize; 3]) -> usize {
        self.labels.as_slice().expect("it is on the CPU")[place(self.shape, voxel)].into()
    }

    /// The place that has a gate's first bin. A GPU keeps the first bins in shared memory, so they are the source's.
    pub(super) fn busiest_place(&self) -> usize {
        const LEAD: usize = 10_000;
        let voxel = std::array::from_fn(|axis| {
            (in_units(self.source.position[axis], self.voxel_size) as usize).min(self.shape[axis] - 1)
        });
        place(self.shape, voxel).saturating_sub(LEAD)
    }

    /// A source that is moved off a far face has a revision of its own, which leaves other stored runs their digests.
    fn revision(&self) -> u64 {
        REVISION + u64::from(self.placed_source().position != self.source.position)
    }

    fn fingerprint(&self) -> Digest {
        let mut hasher = Hasher::new();
        hasher.bytes(self.labels.as_slice().expect("it is on the CPU"));
        let counts = [self.gates.count, self.media.len(), self.detectors.len()];
        let flags = [self.fresnel, self.specular, self.precision() == Precision::F64].map(usize::from);
        [self.shape, counts, flags].concat().into_iter().for_each(|number| _ = hasher.integer(number as u64));
        hasher.float(self.voxel_size).float(self.gates.start).float(self.gates.step).float(self.roulette);
        self.media.iter().for_each(|medium| medium.hash(&mut hasher));
        self.detectors.iter().for_each(|detector| detector.hash(&mut hasher));
        self.source.hash(&mut hasher);
        if self.exits {
            hasher.bytes(b"exits");
        }
        hasher.finish()
    }
}

fn validate_media(media: &[Medium]) -> Result<(), String> {
    (0..).zip(media).try_for_each(|(label, medium)| {
        medium.validate().map_err(|problem| format!("medium {label}: {problem}"))
    })
}

/// A voxel's place among the labels.
pub(super) fn place([width, depth, _]: [usize; 3], [x, y, z]: [usize; 3]) -> usize {
    x + 1 + (width + 2) * (y + 1 + (depth + 2) * (z + 1))
}

pub(super) fn check_size(shape: [usize; 3], gates: usize, errors: bool) -> Result<(), String> {
    let bins = shape.iter().map(|&extent| extent as f64 + 2.0).product::<f64>() * gates as f64;
    let (most, [x, y, z]) = (if errors { MOST_BINS / 32 } else { MOST_BINS }, shape);
    match (shape.contains(&0) || gates == 0, bins > most as f64) {
        (true, _) => Err(format!(
            "there are {x} x {y} x {z} voxels and {gates} gates, and each number must be at least 1"
        )),
        (_, true) => {
            let errors = if errors { " with errors" } else { "" };
            Err(format!(
                "{x} x {y} x {z} voxels and their border, in {gates} gates, make {bins} bins; the limit{errors} is {most}"
            ))
        }
        _ => Ok(()),
    }
}
