//! Detectors on a surface, and the photons that they catch.

use super::compensated_sum::CompensatedSum;
use super::medium::{LIGHT_SPEED, require, require_lengths};
use crate::unseen::Samples;
use crate::{Error, Result};
use astragal_gpu_runtime::{Buffer, Estimate, Hasher};
use astragal_kernel::{Float, Local, Recorded, Tracer, Val, Var, Vec3};
use ndarray::{Array1, Array2, s};
use std::sync::Arc;

/// The columns of a record before those of the media: detector, weight, position, direction and optical path.
const FIXED: usize = 9;

const MOST_DETECTORS: usize = 10_000;

/// A detector. It catches the photons that leave within its radius of its position, at an angle that it accepts. A
/// photon that several would catch is the first one's.
#[derive(Debug, Clone, Copy, PartialEq)]
#[non_exhaustive]
pub struct Detector {
    /// The detector's centre, in cm.
    pub position: [f64; 3],
    /// The detector's radius, in cm.
    pub radius: f64,
    /// The radius of a hole, in cm. The detector catches nothing nearer than this, and so is a ring.
    pub inner_radius: f64,
    /// The refractive index outside times the sine of the largest angle to the surface's normal. Infinity accepts all.
    pub numerical_aperture: f64,
}

impl Detector {
    /// One that accepts all angles.
    pub fn new(position: [f64; 3], radius: f64) -> Self {
        Self { position, radius, inner_radius: 0.0, numerical_aperture: f64::INFINITY }
    }

    fn validate(&self) -> Result<(), String> {
        require_lengths("a coordinate", &self.position)?;
        require(self.radius > 0.0, "the radius", self.radius, "positive")?;
        require(
            (0.0..self.radius).contains(&self.inner_radius),
            "the inner radius",
            self.inner_radius,
            "from 0 to below the outer",
        )?;
        require(self.numerical_aperture > 0.0, "the numerical aperture", self.numerical_aperture, "positive")
    }

    pub(super) fn hash(&self, hasher: &mut Hasher) {
        self.position
            .into_iter()
            .chain([self.radius, self.inner_radius, self.numerical_aperture])
            .for_each(|number| _ = hasher.float(number));
    }
}

pub(super) fn validate(detectors: &[Detector]) -> Result<()> {
    if detectors.len() > MOST_DETECTORS {
        return Err(Error::Invalid(format!(
            "there are {} detectors, and at most {MOST_DETECTORS} are allowed",
            detectors.len()
        )));
    }
    (1..).zip(detectors).try_for_each(|(number, detector)| {
        detector.validate().map_err(|problem| Error::Invalid(format!("detector {number}: {problem}")))
    })
}

/// The detected photons of a run, in the order of their launch. Each array has a row for each.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Detections {
    /// The photon's number in the run.
    pub items: Vec<u64>,
    /// The detector that caught each photon, counted from 0.
    pub detectors: Vec<usize>,
    /// What is left of the 1 that it was launched with.
    pub weights: Array1<f64>,
    /// Where each photon left, in cm.
    pub positions: Array2<f64>,
    /// Each photon's direction once it is outside.
    pub directions: Array2<f64>,
    /// When each photon left, in ps.
    pub times: Array1<f64>,
    /// How far each photon went in each medium, in cm.
    pub path_lengths: Array2<f64>,
    /// How often each photon scattered in each medium.
    pub scatterings: Array2<u32>,
    /// The absorption coefficient of each medium in the run.
    absorption: Vec<f64>,
    detector_count: usize,
    launched: u64,
}

impl Detections {
    /// `unit` is the kernel's, in cm.
    pub(super) fn new(
        records: Option<Recorded<f64>>,
        unit: f64,
        absorption: Vec<f64>,
        detector_count: usize,
        launched: u64,
    ) -> Self {
        let media = absorption.len();
        let (items, fields) =
            records.map_or((Vec::new(), Array2::zeros((0, FIXED + 2 * media))), |it| (it.items, it.fields));
        Self {
            items,
            detectors: fields.column(0).iter().map(|&detector| detector as usize).collect(),
            weights: fields.column(1).to_owned(),
            positions: &fields.slice(s![.., 2..5]) * unit,
            directions: fields.slice(s![.., 5..8]).to_owned(),
            times: &fields.column(8) * (unit / LIGHT_SPEED),
            path_lengths: &fields.slice(s![.., FIXED..FIXED + media]) * unit,
            scatterings: fields.slice(s![.., FIXED + media..]).mapv(|count| count as u32),
            absorption,
            detector_count,
            launched,
        }
    }

    pub(super) fn hash(&self, hasher: &mut Hasher) {
        let numbers = [&self.weights, &self.times].into_iter().flatten();
        numbers
            .chain([&self.positions, &self.directions, &self.path_lengths].into_iter().flatten())
            .for_each(|&number| _ = hasher.float(number));
        let counts = self
            .scatterings
            .iter()
            .map(|&count| count.into())
            .chain(self.detectors.iter().map(|&detector| detector as u64));
        counts.chain(self.items.iter().copied()).for_each(|count| _ = hasher.integer(count));
    }

    /// The fraction that each detector gets of the light that reaches a medium, or falls on the layers.
    pub fn signals(&self) -> Vec<Estimate> {
        self.signals_of(&self.weights)
    }

    /// What the signals would be with other absorption coefficients, in 1/cm for each medium.
    ///
    /// It is exact for any values, but gets noisy where they are far below those of the run.
    pub fn reweighted_signals(&self, absorption: &[f64]) -> Result<Vec<Estimate>> {
        if absorption.len() != self.absorption.len()
            || absorption.iter().any(|value| !(0.0..=1e12).contains(value))
        {
            let count = self.absorption.len();
            return Err(Error::Invalid(format!(
                "reweighting needs {count} absorption coefficients from 0 to 1e12, not {absorption:?}"
            )));
        }
        let weights = self.path_lengths.rows().into_iter().zip(&self.weights).map(|(paths, weight)| {
            let changes = absorption.iter().zip(&self.absorption).map(|(new, old)| new - old);
            libm::exp(
                libm::log(*weight) - changes.zip(paths).map(|(change, path)| change * path).sum::<f64>(),
            )
        });
        Ok(self.signals_of(&weights.collect()))
    }

    fn signals_of(&self, weights: &Array1<f64>) -> Vec<Estimate> {
        let (mut moments, count) = (vec![[0.0; 2]; self.detector_count], self.launched as f64);
        for (&detector, weight) in self.detectors.iter().zip(weights) {
            moments[detector] = [moments[detector][0] + weight, moments[detector][1] + weight * weight];
        }
        let estimate = |[sum, squares]: [f64; 2]| Estimate {
            value: sum / count,
            error: ((squares - sum * sum / count).max(0.0) / (count * (count - 1.0))).sqrt(),
        };
        moments.into_iter().map(|moments| Samples::new(self.launched, 1.0).cover(estimate(moments))).collect()
    }
}

/// A photon's path and scatterings in each medium.
#[derive(Clone, Copy)]
pub(super) struct PathLog<F> {
    media: u32,
    paths: Local<F>,
    scatterings: Local<u32>,
    /// Since it entered the present medium.
    recent_path: CompensatedSum<F>,
    recent_scatterings: Var<Val<u32>>,
}

/// How a photon has left.
pub(super) struct Exit<F> {
    pub position: Vec3<F>,
    pub direction: Vec3<F>,
    /// The cosine of the angle between the direction and the surface's normal.
    pub cosine: Val<F>,
    pub optical_path: Val<F>,
    pub weight: Val<F>,
}

/// Each detector's position, squared radii and least cosine, for a kernel whose unit is `unit` cm.
pub(super) fn table(
    detectors: &[Detector],
    unit: f64,
    outside_index: impl Fn(&Detector) -> f64,
) -> Result<Arc<Buffer<f64>>> {
    let row = |detector: &Detector| {
        let sine = (detector.numerical_aperture / outside_index(detector)).min(1.0);
        let ([x, y, z], [outer, inner]) =
            (detector.position, [detector.radius, detector.inner_radius].map(|radius| radius / unit));
        [x / unit, y / unit, z / unit, outer * outer, inner * inner, (1.0 - sine * sine).sqrt()]
    };
    crate::vector::table(&Vec::from_iter(detectors.iter().map(row)))
}

impl<F: Float> PathLog<F> {
    pub(super) fn new(k: &Tracer, media: usize) -> Self {
        Self {
            media: media as u32,
            paths: k.local(media),
            scatterings: k.local(media),
            recent_path: CompensatedSum::new(k, Val::ZERO),
            recent_scatterings: k.var(0u32),
        }
    }

    pub(super) fn fly(self, distance: Val<F>) {
        self.recent_path.advance(distance, 1.0);
    }

    pub(super) fn scatter(self, really: Val<bool>) {
        self.recent_scatterings.update(|count| count + really.cast::<u32>());
    }

    /// Adds up the photon's visit to a medium. Call it whenever the photon leaves a medium.
    pub(super) fn close(self, medium: Val<u32>) {
        let (path, scatterings) = (self.recent_path.get(), self.recent_scatterings.get());
        self.paths.set(medium, self.paths.get(medium) + path);
        self.scatterings.set(medium, self.scatterings.get(medium) + scatterings);
        self.recent_path.set(Val::ZERO);
        self.recent_scatterings.set(0u32);
    }

    /// Forgets the path so far.
    pub(super) fn reset(self, k: &Tracer) {
        k.for_range(0, self.media, |medium: Val<u32>| self.paths.set(medium, Val::ZERO));
        self.recent_path.set(Val::ZERO);
    }

    /// Pushes a record if a detector catches the photon.
    pub(super) fn offer(self, k: &Tracer, detectors: &Arc<Buffer<f64>>, exit: &Exit<F>) {
        let detectors = k.bind_array::<f64, 2>("detectors", detectors);
        let wide = |vector: Vec3<F>| [vector.x, vector.y, vector.z].map(Val::cast::<f64>);
        let (caught, [x, y, z]) = (k.var(u32::MAX), wide(exit.position));
        k.for_range(0, detectors.extent(0), |detector| {
            let column = |column: u32| detectors.get([detector, Val::new(column)]);
            let offset = Vec3::new(x - column(0), y - column(1), z - column(2));
            let square = offset.dot(offset);
            k.when(
                square.lt(column(3)) & square.ge(column(4)) & exit.cosine.cast::<f64>().ge(column(5)),
                || {
                    caught.set(detector);
                    k.break_loop();
                },
            );
        });
        let records = k.records::<f64>("detections", FIXED + 2 * self.media as usize);
        k.when(caught.get().ne(u32::MAX), || {
            let mut fields = [
                &[caught.get().cast(), exit.weight.cast(), x, y, z][..],
                &wide(exit.direction),
                &[exit.optical_path.cast()],
            ]
            .concat();
            fields.extend((0..self.media).map(|medium| self.paths.get(medium).cast::<f64>()));
            fields.extend((0..self.media).map(|medium| self.scatterings.get(medium).cast::<f64>()));
            records.push(&fields);
        });
    }
}
