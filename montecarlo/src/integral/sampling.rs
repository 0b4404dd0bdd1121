//! The kernel of one sample, its arguments, and what its tallies say.

use super::Method;
use super::axis::Axis;
use super::grid::{BINS, Grid, warp};
use crate::{Error, Result};
use astragal_gpu_runtime::{Buffer, Device, Estimate};
use astragal_kernel::{Float, Kernel, KernelJob, Stored, Tallies, Tracer, Val};
use astragal_rng::{Random, Sobol, SobolPoint, Stream};

const POINTS: &str = "integral: points";
const EDGES: &str = "integral: edges";
const TRAINED: &str = "integral: trained";
const SCALE: &str = "integral: scale";
const VALUE: &str = "integral: value";
const MAGNITUDE: &str = "integral: magnitude";
const POWER: &str = "integral: power";
const LESSONS: &str = "integral: lessons";
const SQUARES: &str = "integral: squares";
const COORDINATE: &str = "integral: coordinate";
const INTEGRAND: &str = "integral: integrand";
const NOT_FINITE: &str = "the sample is not finite";

/// Sobol points are scrambled once for each of a tally's groups, whose spread then gives the error.
const SCRAMBLINGS: u64 = 32;
pub(super) const MOST_SOBOL_SAMPLES: u64 = SCRAMBLINGS << 32;

#[track_caller]
pub(super) fn trace<F: Float + Stored<Value = F>>(
    name: &str,
    axes: &[Axis],
    method: Method,
    integrand: impl FnOnce(&Tracer, &[Val<F>]) -> Val<F>,
) -> Result<Kernel> {
    Ok(Kernel::trace(name, |k| {
        let next: Box<dyn Fn() -> Val<F>> = if method == Method::Plain {
            let rng = Stream::for_item(k, POINTS);
            Box::new(move || rng.uniform_open())
        } else {
            let (scrambling, index) = (k.item() & (SCRAMBLINGS - 1), k.item() >> SCRAMBLINGS.ilog2());
            let point = SobolPoint::open(k, POINTS, scrambling.cast::<u32>(), index.cast::<u32>());
            Box::new(move || point.next())
        };
        let (mut point, mut slopes, mut warps) = (Vec::new(), Vec::new(), Vec::new());
        for (number, axis) in axes.iter().enumerate() {
            let mut u = next();
            let mut slope = None;
            if method == Method::Vegas {
                let warped = warp(k.array(EDGES), number, u);
                (u, slope) = (warped.0, Some(warped.1));
                warps.push(warped);
            }
            let (x, stretch) = axis.place(k, number, u);
            k.watch(COORDINATE, x);
            point.push(x);
            slopes.extend(slope.into_iter().chain(stretch).reduce(|a, b| a * b));
        }
        let value = integrand(k, &point);
        k.watch(INTEGRAND, value);
        // One by one, since their product may overflow where the integrand has vanished.
        let sample = slopes.into_iter().fold(value, |sample, slope| sample * slope);
        k.assert(sample.is_finite(), NOT_FINITE);
        match method {
            Method::Plain => k.total(VALUE).add(sample),
            _ => k.sums::<F>(VALUE, 1).add(0, sample),
        }
        if method == Method::Vegas {
            train(k, sample, &point, &warps);
        }
    })?)
}

/// A lesson is a power of the sample's magnitude, in units of the scale.
fn train<F: Float>(k: &Tracer, sample: Val<F>, point: &[Val<F>], warps: &[(Val<F>, Val<F>, Val<u32>)]) {
    let (magnitude, lessons) = (k.sums::<F>(MAGNITUDE, 2), k.sums::<f32>(LESSONS, 1));
    let squares = k.sums::<f32>(SQUARES, (warps.len() * BINS) as u32);
    k.when(k.item().lt(k.param::<u64>(TRAINED)), || {
        let log = (sample.abs().ln() - k.param::<F>(SCALE).ln()).cast::<f32>();
        let lesson = (log * k.param::<f32>(POWER)).min(40.0).exp();
        magnitude.add(0, sample.abs());
        lessons.add(0, lesson);
        let mut at_limit = Val::new(false);
        for (number, (&x, &(u, slope, bin))) in point.iter().zip(warps).enumerate() {
            squares.add(bin, lesson.square());
            // Only where the map has gathered samples is there anything to lose.
            at_limit |= slope.lt(0.01) & Axis::is_at_limit(k, number, u, x);
        }
        k.when(at_limit, || magnitude.add(1, sample.abs()));
    });
}

/// What a pass of VEGAS samples with.
pub(super) struct Training<'a> {
    pub grid: &'a Grid,
    /// The first so many samples train the next grid.
    pub samples: u64,
    /// Their expected size, which keeps their squares in range.
    pub scale: f64,
    /// The power of a sample that the grid learns from.
    pub power: f64,
}

pub(super) fn supply<F: Float + Stored>(
    job: KernelJob<'static>,
    axes: &[Axis],
    sobol: Option<&Sobol>,
    training: Option<Training<'_>>,
) -> Result<KernelJob<'static>> {
    let mut job = axes.iter().enumerate().fold(job, |job, (number, axis)| axis.supply::<F>(job, number));
    if let Some(sobol) = sobol {
        job = job.array(POINTS, sobol.table()).errors(VALUE);
    }
    if let Some(Training { grid, samples, scale, power }) = training {
        let edges = Buffer::<F>::from_array(&Device::cpu(), &grid.edges)?;
        job = job
            .array(EDGES, edges)
            .param(TRAINED, samples)
            .param(SCALE, F::from_f64(scale))
            .param(POWER, power as f32);
    }
    Ok(job)
}

/// The mean sample.
pub(super) fn mean(tallies: &Tallies) -> Estimate {
    let unknown = Estimate { value: f64::NAN, error: f64::NAN };
    tallies.total(VALUE).or_else(|_| tallies.bins(VALUE).map(|bins| bins.mean(0))).unwrap_or(unknown)
}

/// What the training samples of a pass have found.
pub(super) struct Lessons {
    /// The mean magnitude of the samples.
    pub magnitude: f64,
    /// The part of it that comes from the last few numbers before a limit.
    pub at_limit: f64,
    /// Each bin's sum of squared lessons.
    pub squares: Vec<f64>,
    /// How many equal lessons they are worth; NaN if all are 0.
    pub effective: f64,
}

pub(super) fn lessons(tallies: &Tallies, trained: u64) -> Option<Lessons> {
    let (sum, squares) = (tallies.bins(LESSONS).ok()?.sum(0), tallies.bins(SQUARES).ok()?);
    let squares: Vec<_> = (0..squares.len()).map(|bin| squares.sum(bin)).collect();
    let magnitudes = tallies.bins(MAGNITUDE).ok()?;
    let [magnitude, at_limit] =
        [0, 1].map(|bin| magnitudes.mean(bin).value * (tallies.items() as f64 / trained as f64));
    Some(Lessons { magnitude, at_limit, effective: sum * sum / squares[..BINS].iter().sum::<f64>(), squares })
}

/// Finds the point of a sample that is not finite.
pub(super) fn explain(job: &KernelJob<'_>, error: astragal_kernel::Error) -> Error {
    let astragal_kernel::Error::Item { item, problem, .. } = &error else { return error.into() };
    if problem != NOT_FINITE {
        return error.into();
    }
    let (mut point, mut value) = (Vec::new(), f64::NAN);
    let replayed = job.replay(*item, |event| match event.name.as_str() {
        COORDINATE => point.extend(event.values()),
        INTEGRAND => value = event.values()[0],
        _ => {}
    });
    match replayed {
        Err(other) if other != error => other.into(),
        _ => Error::NotFinite { point, value },
    }
}
