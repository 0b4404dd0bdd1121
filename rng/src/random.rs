//! Distributions over any source of words.

use astragal_kernel::{Float, Mode, Traced, Val, Vec3};

/// A source of random words, and the distributions drawn from it.
///
/// # Precision
///
/// A uniform takes one word in `f32` and two in `f64`. The mappings from words to values never change.
pub trait Random<M: Mode = Traced> {
    /// 32 random bits.
    #[track_caller]
    fn next_u32(&self) -> Val<u32, M>;

    /// 64 random bits: two words, the low one first.
    #[inline(always)]
    #[track_caller]
    fn next_u64(&self) -> Val<u64, M> {
        let low = self.next_u32().cast::<u64>();
        low | (self.next_u32().cast::<u64>() << 32)
    }

    /// Uniform in [0, 1): a multiple of 2^-24, or of 2^-53.
    #[inline(always)]
    #[track_caller]
    fn uniform<F: Float>(&self) -> Val<F, M> {
        top_bits::<F, M>(self, F::PRECISION) * half_to_the(F::PRECISION)
    }

    /// Uniform in (0, 1), and symmetric about 1/2: an odd multiple of 2^-24, or of 2^-53.
    #[inline(always)]
    #[track_caller]
    fn uniform_open<F: Float>(&self) -> Val<F, M> {
        top_bits::<F, M>(self, F::PRECISION - 1)
            .mul_add(half_to_the(F::PRECISION - 1), half_to_the(F::PRECISION))
    }

    /// Uniform in (0, 1], for a logarithm. It uses all 32 or 64 bits, and so reaches down to 2^-33 or 2^-65.
    #[inline(always)]
    #[track_caller]
    fn uniform_positive<F: Float>(&self) -> Val<F, M> {
        let (whole, bits) =
            if F::PRECISION == 24 { (self.next_u32().cast::<F>(), 32) } else { (self.next_u64().cast(), 64) };
        whole.mul_add(half_to_the(bits), half_to_the(bits + 1))
    }

    /// Exponential with mean 1. It is at most 22.9 in `f32`, and 45.1 in `f64`.
    #[inline(always)]
    #[track_caller]
    fn exponential<F: Float>(&self) -> Val<F, M> {
        self.uniform_positive::<F>().ln_of_normal().abs()
    }

    /// A point (x, y) uniform on the unit circle.
    #[inline(always)]
    #[track_caller]
    fn unit_circle<F: Float>(&self) -> (Val<F, M>, Val<F, M>) {
        Val::on_unit_circle(if F::PRECISION == 24 { self.next_u32().cast() } else { self.next_u64().cast() })
    }

    /// A point uniform on the unit sphere.
    #[inline(always)]
    #[track_caller]
    fn unit_vector<F: Float>(&self) -> Vec3<F, M> {
        let z = self.uniform_open::<F>().mul_add(2.0, -1.0);
        let (radius, (x, y)) = (z.mul_add(-z, 1.0).sqrt(), self.unit_circle::<F>());
        Vec3::new(radius * x, radius * y, z)
    }
}

/// The top bits of a draw, as a float. They convert exactly, and fastest as a signed number.
#[inline(always)]
#[track_caller]
fn top_bits<F: Float, M: Mode>(source: &(impl Random<M> + ?Sized), bits: u32) -> Val<F, M> {
    match F::PRECISION {
        24 => (source.next_u32() >> (32 - bits)).cast::<i32>().cast(),
        _ => (source.next_u64() >> (64 - bits)).cast::<i64>().cast(),
    }
}

#[inline(always)]
const fn half_to_the(power: u32) -> f64 {
    1.0 / (1u128 << power) as f64
}
