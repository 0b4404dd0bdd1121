//! Integrands that only the host can evaluate.
//!
//! Their kernel runs twice for each batch of samples. The first run only records its points, and the second reads the
//! function's values at them from an array.

use crate::{Error, Result};
use astragal_gpu_runtime::{Buffer, Device, Job};
use astragal_kernel::{Float, KernelJob, Tracer, Val};
use ndarray::{ArrayView2, aview2};
use std::sync::Arc;

const LOCATES: &str = "integral: locates";
const PLACES: &str = "integral: places";
const FIRST: &str = "integral: first item";
const VALUES: &str = "integral: values";

pub(super) type Evaluate = dyn Fn(ArrayView2<'_, f64>) -> Result<Vec<f64>, String> + Send + Sync;

/// Gives a value for each row of points. The number is the work that the survey counts for a call.
#[derive(Clone)]
pub(super) struct HostFunction(pub Arc<Evaluate>, pub u64);

impl std::fmt::Debug for HostFunction {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("HostFunction")
    }
}

/// The integrand that a kernel has in place of the function.
pub(super) fn stand_in<F: Float>(k: &Tracer, point: &[Val<F>]) -> Val<F> {
    let (places, values) = (k.records::<f64>(PLACES, point.len()), k.array::<f64, 1>(VALUES));
    let locate = || {
        places.push(&Vec::from_iter(point.iter().map(|x| x.cast())));
        Val::ZERO
    };
    k.param::<bool>(LOCATES)
        .choose(locate, || values.get((k.item() - k.param::<u64>(FIRST)).cast::<u32>()).cast())
}

impl HostFunction {
    /// The value at a point and its cost, as the survey takes them. A failure is reported if a sample lies there.
    pub(super) fn probe(&self, point: &[f64]) -> (Vec<f64>, u64) {
        let row = ArrayView2::from_shape((1, point.len()), point).unwrap_or(aview2::<f64, 0>(&[]));
        (self.0(row).unwrap_or_default(), self.1)
    }

    /// Gives the job of some samples the values at their points.
    pub(super) fn supply(
        &self,
        job: impl Fn() -> Result<KernelJob<'static>>,
        first: u64,
        device: &Device,
    ) -> Result<KernelJob<'static>> {
        let with = |locates: bool, values: Vec<f64>| {
            job().map(|job| {
                job.param(LOCATES, locates).param(FIRST, first).array(VALUES, Buffer::from(values))
            })
        };
        let points = with(true, vec![0.0])?.solve(device)?.records::<f64>(PLACES)?.fields;
        match self.0(points.view()).map_err(Error::Invalid)? {
            values if values.len() == points.nrows() => with(false, values),
            values => Err(Error::Invalid(format!(
                "the integrand gives {} values for {} points",
                values.len(),
                points.nrows()
            ))),
        }
    }
}
