//! Arithmetic on numbers that are kept as their logarithms.

/// The logarithm of a sum, from those of its terms.
pub(crate) fn log_sum(logs: impl IntoIterator<Item = f64>) -> f64 {
    logs.into_iter().fold(f64::NEG_INFINITY, |sum, next| match (sum.max(next), sum.min(next)) {
        (most, least) if least > most - 40.0 => most + libm::log1p(libm::exp(least - most)),
        (most, _) => most,
    })
}
