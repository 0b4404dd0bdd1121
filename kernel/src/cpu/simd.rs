//! Instruction sets, chosen at run time.

use super::interpreter::routines::{Instruction, Routine, RoutineFn};
use super::{BLOCK, Mask};
use crate::{Error, Result};
use bytemuck::Pod;
use std::fmt;
use std::sync::LazyLock;

/// The vector instructions that the CPU back end uses. All give the same bits.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Simd {
    /// What every CPU of the build's target has: NEON on AArch64, and SSE2 on x86-64, where it is slow for want
    /// of a fused multiply-add.
    Baseline,
    /// AVX2 with FMA.
    Avx2,
    /// AVX-512 F, CD, BW, DQ and VL.
    Avx512,
}

impl Simd {
    /// The instruction sets that this CPU has, best last.
    pub fn available() -> Vec<Self> {
        [Self::Baseline, Self::Avx2, Self::Avx512].into_iter().filter(|simd| simd.is_available()).collect()
    }

    /// The best that this CPU has. With `ASTRAGAL_SIMD=avx2` in the environment, that is at most AVX2.
    pub fn best() -> Self {
        static BEST: LazyLock<Simd> = LazyLock::new(|| {
            let skipped = usize::from(std::env::var_os("ASTRAGAL_SIMD").is_some_and(|name| name == "avx2"));
            [Simd::Avx512, Simd::Avx2]
                .into_iter()
                .skip(skipped)
                .find(|simd| simd.is_available())
                .unwrap_or(Simd::Baseline)
        });
        *BEST
    }

    #[inline]
    fn is_available(self) -> bool {
        #[cfg(target_arch = "x86_64")]
        {
            use std::is_x86_feature_detected as has;
            match self {
                Self::Baseline => true,
                Self::Avx2 => has!("avx2") && has!("fma"),
                Self::Avx512 => {
                    has!("avx512f")
                        && has!("avx512cd")
                        && has!("avx512bw")
                        && has!("avx512dq")
                        && has!("avx512vl")
                }
            }
        }
        #[cfg(not(target_arch = "x86_64"))]
        {
            self == Self::Baseline
        }
    }

    pub(crate) fn checked(self) -> Result<Self> {
        if self.is_available() { Ok(self) } else { Err(Error::Invalid(format!("this CPU has no {self}"))) }
    }

    /// A routine compiled for these instructions, which the CPU must have.
    pub(super) fn compile<R: Routine>(self) -> RoutineFn {
        assert!(self.is_available());
        macro_rules! compiled {
            ($set:ident $($features:literal)?) => {{
                $(#[target_feature(enable = $features)])?
                unsafe fn run<R: Routine>(memory: *mut u8, instruction: &Instruction, blocks: u32) -> Mask {
                    // SAFETY: the caller keeps the contract of `Routine::run`.
                    unsafe { R::run::<$set>(memory, instruction, blocks) }
                }
                run::<R>
            }};
        }
        match self {
            #[cfg(target_arch = "x86_64")]
            Self::Avx512 => compiled!(Avx512 "avx512f,avx512cd,avx512bw,avx512dq,avx512vl"),
            #[cfg(target_arch = "x86_64")]
            Self::Avx2 => compiled!(Avx2 "avx2,fma"),
            _ => compiled!(Baseline),
        }
    }
}

impl fmt::Display for Simd {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Avx512 => "AVX-512",
            Self::Avx2 => "AVX2",
            Self::Baseline if cfg!(target_arch = "aarch64") => "NEON",
            Self::Baseline if cfg!(target_arch = "x86_64") => "SSE2",
            Self::Baseline => "scalar",
        })
    }
}

/// What the routines do differently for each [`Simd`].
pub(super) trait InstructionSet {
    /// Whether a block is so few vectors that a loop over blocks costs noticeably.
    const UNROLL: bool;

    /// A bit for each value that is below `limit`. Compilers do not find the mask instructions by themselves.
    ///
    /// # Safety
    /// The CPU must have these instructions.
    #[inline(always)]
    unsafe fn below(values: &[u32; BLOCK], limit: u32) -> u32 {
        (0..BLOCK).map(|lane| u32::from(values[lane] < limit) << lane).sum()
    }

    /// Copies the 32-bit or 64-bit lanes whose bits are set.
    ///
    /// # Safety
    /// The CPU must have these instructions.
    #[inline(always)]
    unsafe fn assign<W: Pod>(target: &mut [W; BLOCK], source: &[W; BLOCK], mask: u32) {
        *target = std::array::from_fn(|lane| {
            std::hint::select_unpredictable(mask >> lane & 1 != 0, source[lane], target[lane])
        });
    }
}

struct Baseline;

impl InstructionSet for Baseline {
    const UNROLL: bool = false;
}

#[cfg(target_arch = "x86_64")]
struct Avx2;

#[cfg(target_arch = "x86_64")]
impl InstructionSet for Avx2 {
    const UNROLL: bool = true;

    #[inline(always)]
    unsafe fn below(values: &[u32; BLOCK], limit: u32) -> u32 {
        use std::arch::x86_64::*;
        let mut not_below = 0;
        for (index, values) in bytemuck::cast::<_, [__m256i; 4]>(*values).into_iter().enumerate() {
            // SAFETY: the caller has AVX2.
            let bits = unsafe {
                let greater = _mm256_max_epu32(values, _mm256_set1_epi32(limit as i32));
                _mm256_movemask_ps(_mm256_castsi256_ps(_mm256_cmpeq_epi32(greater, values)))
            };
            not_below |= (bits as u32) << (8 * index);
        }
        !not_below
    }

    #[inline(always)]
    unsafe fn assign<W: Pod>(target: &mut [W; BLOCK], source: &[W; BLOCK], mask: u32) {
        use std::arch::x86_64::*;
        let (target, source, lanes) =
            (target.as_mut_ptr().cast::<f32>(), source.as_ptr().cast::<f32>(), 32 / size_of::<W>());
        // SAFETY: the caller has AVX2, and the vectors tile the two blocks.
        unsafe {
            // Shifts that bring each lane's bit to the sign of its 32-bit parts, which is what a blend looks at.
            let shifts = match lanes {
                8 => _mm256_setr_epi32(31, 30, 29, 28, 27, 26, 25, 24),
                _ => _mm256_setr_epi32(31, 31, 30, 30, 29, 29, 28, 28),
            };
            for vector in 0..BLOCK / lanes {
                let shifts = _mm256_sub_epi32(shifts, _mm256_set1_epi32((vector * lanes) as i32));
                let signs = _mm256_castsi256_ps(_mm256_sllv_epi32(_mm256_set1_epi32(mask as i32), shifts));
                let (old, new) =
                    (_mm256_loadu_ps(target.add(8 * vector)), _mm256_loadu_ps(source.add(8 * vector)));
                _mm256_storeu_ps(target.add(8 * vector), _mm256_blendv_ps(old, new, signs));
            }
        }
    }
}

#[cfg(target_arch = "x86_64")]
struct Avx512;

#[cfg(target_arch = "x86_64")]
impl InstructionSet for Avx512 {
    const UNROLL: bool = true;

    #[inline(always)]
    unsafe fn below(values: &[u32; BLOCK], limit: u32) -> u32 {
        use std::arch::x86_64::*;
        let [low, high]: [__m512i; 2] = bytemuck::cast(*values);
        // SAFETY: the caller has AVX-512.
        unsafe {
            let limit = _mm512_set1_epi32(limit as i32);
            u32::from(_mm512_cmplt_epu32_mask(low, limit))
                | u32::from(_mm512_cmplt_epu32_mask(high, limit)) << 16
        }
    }

    #[inline(always)]
    unsafe fn assign<W: Pod>(target: &mut [W; BLOCK], source: &[W; BLOCK], mask: u32) {
        use std::arch::x86_64::*;
        for first in (0..BLOCK).step_by(64 / size_of::<W>()) {
            // SAFETY: the caller has AVX-512, and the vectors tile the two blocks.
            unsafe {
                let (target, new) =
                    (target.as_mut_ptr().add(first), _mm512_loadu_si512(source.as_ptr().add(first).cast()));
                match size_of::<W>() {
                    4 => _mm512_mask_storeu_epi32(target.cast(), (mask >> first) as u16, new),
                    _ => _mm512_mask_storeu_epi64(target.cast(), (mask >> first) as u8, new),
                }
            }
        }
    }
}

/// Runs `work`, compiled with AVX2 and FMA where the CPU has them.
#[inline]
pub(crate) fn accelerated<R>(work: impl FnOnce() -> R) -> R {
    #[cfg(target_arch = "x86_64")]
    if Simd::best() == Simd::Avx512 {
        #[target_feature(enable = "avx512f,avx512cd,avx512bw,avx512dq,avx512vl")]
        fn with_avx512<R>(work: impl FnOnce() -> R) -> R {
            work()
        }
        // SAFETY: the CPU has these features.
        return unsafe { with_avx512(work) };
    } else if Simd::Avx2.is_available() {
        #[target_feature(enable = "avx2,fma")]
        fn with_fma<R>(work: impl FnOnce() -> R) -> R {
            work()
        }
        // SAFETY: the CPU has both features.
        return unsafe { with_fma(work) };
    }
    work()
}
