//! Inner products in half precision, for screens on tensor cores.
//!
//! Let q and x be scaled points in d dimensions, q' and x' their forms in half precision, and e(q) and e(x) the differences.
//! Packing measures the norms of those differences, so nothing is assumed about them. By Cauchy and Schwarz,
//!
//! |q.x - q'.x'| <= |e(q)| |x| + |q'| |e(x)|.
//!
//! The product of two half-precision numbers is exact in `f32`. NVIDIA does not say in which order a tensor core adds them, or
//! how it rounds. The bound only asks that each addition, in any order, is off by at most 2^-21 of the sum of the magnitudes of
//! all terms. Rounding to nearest in `f32` is eight times as good, and cutting off all that lies below the last bit of the
//! largest term four times. A sum that starts at an offset c is then off by at most
//!
//! [`sum_error`] (|q'| |x'| + |c|).

use astragal_gpu_runtime::Device;

/// The CUDA C++ of the namespace `half`.
pub const CUDA: &str = include_str!("half.cuh");

/// Dimensions are padded to a multiple of this.
pub const DEPTH: usize = 32;

/// Whether half precision is the better screen. In few dimensions it saves no time, and neighbours are too close for it.
pub fn suits(device: &Device, dimensions: usize) -> bool {
    device.is_gpu()
        && (12..=1 << 14).contains(&dimensions)
        && device.info().compute_capability >= Some((8, 0))
}

/// The greatest error of a sum of products and an offset, relative to the sum of their magnitudes.
pub fn sum_error(dimensions: usize) -> f64 {
    (dimensions + 1) as f64 / f64::from(1 << 21)
}

/// A power of two that brings a typical magnitude to about 16. That leaves a factor of 2,000 above it, and 100,000 below.
pub fn scale_for(typical: f64) -> f64 {
    libm::ldexp(1.0, (5 - libm::frexp(typical).1).clamp(-100, 100))
}
