//! The vector instructions that a product needs.

use crate::Real;

/// One instruction set's vectors of `T`.
///
/// # Safety of all methods
/// The CPU must have the instructions, and a pointer must lead to a whole vector.
pub(crate) trait Lanes<T: Real> {
    type Vector: Copy;
    const COUNT: usize = size_of::<Self::Vector>() / size_of::<T>();
    /// The vectors down a tile: as many as leave the sums of its columns in registers.
    const DOWN: usize;

    unsafe fn splat(value: T) -> Self::Vector;
    unsafe fn mul_add(a: Self::Vector, b: Self::Vector, c: Self::Vector) -> Self::Vector;
    unsafe fn prefetch(_place: *const T) {}
}

/// Arrays, which a compiler turns into NEON.
pub(crate) struct Portable;

impl<T: Real> Lanes<T> for Portable {
    type Vector = [T; 4];
    const DOWN: usize = 2;

    #[inline(always)]
    unsafe fn splat(value: T) -> [T; 4] {
        [value; 4]
    }

    #[inline(always)]
    unsafe fn mul_add(a: [T; 4], b: [T; 4], c: [T; 4]) -> [T; 4] {
        std::array::from_fn(|lane| a[lane].mul_add(b[lane], c[lane]))
    }
}

pub(crate) struct Avx2;
pub(crate) struct Avx512;

macro_rules! x86 {
    ($set:ty, $down:literal, $type:ty, $vector:ident, $splat:ident, $mul_add:ident) => {
        #[cfg(target_arch = "x86_64")]
        impl Lanes<$type> for $set {
            type Vector = std::arch::x86_64::$vector;
            const DOWN: usize = $down;

            #[inline(always)]
            unsafe fn splat(value: $type) -> Self::Vector {
                // SAFETY: the caller has the instructions.
                unsafe { std::arch::x86_64::$splat(value) }
            }

            #[inline(always)]
            unsafe fn mul_add(a: Self::Vector, b: Self::Vector, c: Self::Vector) -> Self::Vector {
                // SAFETY: the caller has the instructions.
                unsafe { std::arch::x86_64::$mul_add(a, b, c) }
            }

            #[inline(always)]
            unsafe fn prefetch(place: *const $type) {
                // SAFETY: a prefetch takes any address.
                unsafe { std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(place.cast()) }
            }
        }
    };
}
x86!(Avx2, 2, f32, __m256, _mm256_set1_ps, _mm256_fmadd_ps);
x86!(Avx2, 2, f64, __m256d, _mm256_set1_pd, _mm256_fmadd_pd);
x86!(Avx512, 4, f32, __m512, _mm512_set1_ps, _mm512_fmadd_ps);
x86!(Avx512, 4, f64, __m512d, _mm512_set1_pd, _mm512_fmadd_pd);
