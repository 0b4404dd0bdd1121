//! The kernel of one sample from the whole box: plain, from Sobol's sequence, or under the grid of VEGAS.

use super::Method;
use super::axis::Axis;
use super::grid::{Grid, warp};
use super::tallies::{self, Scores, Training};
use crate::{Error, Result};
use astragal_gpu_runtime::{Buffer, Device};
use astragal_kernel::{Float, Kernel, KernelJob, Tracer, Val};
use astragal_rng::{Random, SobolPoint, Stream};

pub(super) const POINTS: &str = "integral: points";
const EDGES: &str = "integral: edges";
const COORDINATE: &str = "integral: coordinate";
pub(super) const INTEGRAND: &str = "integral: integrand";
pub(super) const NOT_FINITE: &str = "the sample is not finite";

/// Sobol points are scrambled once for each of a tally's groups, whose spread then gives the error.
pub(super) const SCRAMBLINGS: u64 = 32;
pub(super) const MOST_SOBOL_SAMPLES: u64 = SCRAMBLINGS << 32;

pub(super) type Integrand<'a, F> = dyn Fn(&Tracer, &[Val<F>]) -> Val<F> + 'a;

pub(super) fn sobol_point(k: &Tracer) -> SobolPoint {
    let (scrambling, index) = (k.item() & (SCRAMBLINGS - 1), k.item() >> SCRAMBLINGS.ilog2());
    SobolPoint::open(k, POINTS, scrambling.cast::<u32>(), index.cast::<u32>())
}

/// The integrand at a point. Both are watched, for [`explain`].
pub(super) fn evaluate<F: Float>(k: &Tracer, point: &[Val<F>], integrand: &Integrand<'_, F>) -> Val<F> {
    point.iter().for_each(|&x| k.watch(COORDINATE, x));
    let value = integrand(k, point);
    k.watch(INTEGRAND, value);
    value
}

#[track_caller]
pub(super) fn trace<F: Float>(
    name: &str,
    axes: &[Axis],
    method: Method,
    integrand: &Integrand<'_, F>,
) -> Result<Kernel> {
    Ok(Kernel::trace(name, |k| {
        let next: Box<dyn Fn() -> Val<F>> = if method == Method::Plain {
            let rng = Stream::for_item(k, POINTS);
            Box::new(move || rng.uniform_open())
        } else {
            let point = sobol_point(k);
            Box::new(move || point.next())
        };
        let (mut point, mut slopes, mut bins) = (Vec::new(), Vec::new(), Vec::new());
        for (number, axis) in axes.iter().enumerate() {
            let mut u = next();
            let mut slope = None;
            if method == Method::Vegas {
                let warped = warp(k.array(EDGES), number, u);
                (u, slope) = (warped.0, Some(warped.1));
                bins.push(warped.2);
            }
            let (x, stretch) = axis.place(k, number, u);
            point.push(x);
            slopes.extend(slope.into_iter().chain(stretch).reduce(|a, b| a * b));
        }
        // One by one, since their product may overflow where the integrand has vanished.
        let sample = slopes.into_iter().fold(evaluate(k, &point, integrand), |sample, slope| sample * slope);
        k.assert(sample.is_finite(), NOT_FINITE);
        let scores = Scores::open(k, method != Method::Plain);
        if method == Method::Vegas {
            tallies::train_grid(k, sample, &bins);
        }
        scores.add(k, sample);
    })?)
}

pub(super) fn supply<F: Float>(
    job: KernelJob<'static>,
    axes: &[Axis],
    vegas: Option<(&Grid, Training)>,
) -> Result<KernelJob<'static>> {
    let job = axes.iter().enumerate().fold(job, |job, (number, axis)| axis.supply::<F>(job, number));
    let Some((grid, training)) = vegas else { return Ok(job) };
    Ok(training.supply::<F>(job).array(EDGES, Buffer::<F>::from_array(&Device::cpu(), &grid.edges)?))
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
