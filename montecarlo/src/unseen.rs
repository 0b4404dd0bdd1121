//! Estimates to which no sample has added anything.

use astragal_gpu_runtime::{Estimate, Hasher};

/// An estimate of 0 may only be too rare for the samples. It therefore gets the error `one_sample`: what one of them would
/// have added.
pub(crate) fn or_unseen(estimate: Estimate, one_sample: f64) -> Estimate {
    if estimate == Estimate::exact(0.0) { Estimate { value: 0.0, error: one_sample } } else { estimate }
}

/// Hashes an estimate as it was tallied. What [`or_unseen`] adds follows from the number of samples.
pub(crate) fn hash(estimate: Estimate, hasher: &mut Hasher) {
    let is_unseen = estimate.value == 0.0 && estimate.error > 0.0;
    hasher.float(estimate.value).float(if is_unseen { 0.0 } else { estimate.error });
}
