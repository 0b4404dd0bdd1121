//! The choice between `f32` and `f64`, where the caller has made none.

use astragal_gpu_runtime::Precision;

pub(crate) fn f32_if(resolves: bool) -> Precision {
    if resolves { Precision::F32 } else { Precision::F64 }
}

/// Whether `f32` resolves a detail of this width among numbers of this magnitude: whether about a thousand of its values
/// fall within the detail.
pub(crate) fn resolves(width: f64, magnitude: f64) -> bool {
    width >= 1e-4 * magnitude.abs()
}

/// Whether `f32` resolves so many bins of this width, which reach up to this magnitude. Its values are 1.2e-7 of the
/// magnitude apart, so one bin may have one more of them than the next. That must stay below the noise of 1e9 samples.
pub(crate) fn resolves_bins(width: f64, bins: usize, magnitude: f64) -> bool {
    width * (bins as f64).sqrt() >= 4e-3 * magnitude.abs()
}
