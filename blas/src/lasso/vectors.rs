//! Sums over vectors on the host. Their order is written out, so it is the same for every width of SIMD.

use crate::host::with_fma;
use crate::sums::fold;

/// The partial sums that are kept side by side.
const LANES: usize = 16;

/// The sum of `term(a[i], b[i])`. Term i goes to lane i mod 16, and the lanes are folded in halves. The terms after the last
/// whole group follow one by one.
#[inline(always)]
pub(super) fn sum_over(a: &[f64], b: &[f64], term: impl Fn(f64, f64) -> f64) -> f64 {
    with_fma(
        #[inline(always)]
        || {
            let ((a, a_rest), (b, b_rest)) = (a.as_chunks::<LANES>(), b[..a.len()].as_chunks::<LANES>());
            let mut sums = [0.0; LANES];
            for (a, b) in a.iter().zip(b) {
                for lane in 0..LANES {
                    sums[lane] += term(a[lane], b[lane]);
                }
            }
            a_rest.iter().zip(b_rest).fold(fold(sums), |sum, (&a, &b)| sum + term(a, b))
        },
    )
}

/// Sets each `target[i]` to `new(target[i], source[i])`.
#[inline(always)]
pub(super) fn update(target: &mut [f64], source: &[f64], new: impl Fn(f64, f64) -> f64) {
    #[inline(always)]
    fn each(target: &mut [f64], source: &[f64], new: impl Fn(f64, f64) -> f64) {
        target.iter_mut().zip(source).for_each(|(target, &source)| *target = new(*target, source));
    }
    with_fma(
        #[inline(always)]
        || each(target, source, new),
    );
}

pub(super) fn dot(a: &[f64], b: &[f64]) -> f64 {
    sum_over(a, b, |a, b| a * b)
}

pub(super) fn length(vector: &[f64]) -> f64 {
    dot(vector, vector).sqrt()
}

pub(super) fn add_multiple(target: &mut [f64], factor: f64, vector: &[f64]) {
    update(target, vector, move |target, entry| target + factor * entry);
}
