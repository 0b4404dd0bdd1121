//! Exact sums of floats of any size.
//!
//! A float is an integer multiple of the least subnormal. That integer is spread over limbs of 24 bits, one
//! slot each, and no carries are made: a slot has room for 2^104 deposits. Positive and negative values have
//! limbs of their own, and the exact squares follow them where a variance is wanted.

use crate::{Float, Val};
use astragal_gpu_runtime::Estimate;
use num_bigint::BigInt;

const LIMB_BITS: u32 = 24;
const LIMB_MASK: u32 = (1 << LIMB_BITS) - 1;

#[derive(Debug, Clone, Copy)]
pub(super) struct Layout {
    /// Limbs for the values of one sign.
    pub limbs: usize,
    pub square_limbs: usize,
    /// The least subnormal is 2 to this power.
    unit: i64,
}

impl Layout {
    pub(super) const fn of(double: bool) -> Self {
        let (precision, bias) = if double { (53u32, 1023) } else { (24, 127) };
        let highest = 2 * bias - 1;
        Self {
            limbs: (highest / LIMB_BITS + precision.div_ceil(LIMB_BITS) + 1) as usize,
            square_limbs: (2 * highest / LIMB_BITS + (2 * precision).div_ceil(LIMB_BITS) + 1) as usize,
            unit: 2 - bias as i64 - precision as i64,
        }
    }

    /// The signed sum that a bin's limbs hold, in units.
    fn integer(self, limb: impl Fn(usize) -> u128) -> BigInt {
        assemble(0..self.limbs, &limb) - assemble(self.limbs..2 * self.limbs, &limb)
    }

    /// A bin's sum over `divisor`. Dividing first keeps a mean finite where the sum is not.
    pub(super) fn sum_over(self, limb: impl Fn(usize) -> u128, divisor: f64) -> f64 {
        let (head, exponent) = leading_bits(&self.integer(limb));
        libm::scalbn(head / divisor, (exponent + self.unit) as i32)
    }

    /// The mean of `items` values and its standard error, from their sum and the sum of their squares.
    pub(super) fn mean(self, limbs: &[u128], items: u64) -> Estimate {
        let (sum, n) = (self.integer(|limb| limbs[limb]), items as f64);
        // In integers, the textbook formula loses nothing to cancellation.
        let spread = assemble(2 * self.limbs..limbs.len(), |limb| limbs[limb]) * items - &sum * &sum;
        let (head, exponent) = leading_bits(&spread);
        let error = libm::scalbn((head / (n - 1.0)).sqrt() / n, (exponent / 2 + self.unit) as i32);
        Estimate { value: self.sum_over(|limb| limbs[limb], n), error }
    }
}

fn assemble(limbs: std::ops::Range<usize>, limb: impl Fn(usize) -> u128) -> BigInt {
    let filled = (0..).zip(limbs.map(limb)).filter(|(_, limb)| *limb != 0);
    filled.map(|(place, limb): (u32, _)| BigInt::from(limb) << (place * LIMB_BITS)).sum()
}

/// `(head, e)` such that `value` rounds to head * 2^e, with e even.
fn leading_bits(value: &BigInt) -> (f64, i64) {
    let dropped = value.bits().saturating_sub(100) & !1;
    // A sticky last bit makes the one rounding that follows correct.
    let inexact = value.trailing_zeros().is_some_and(|zeros| zeros < dropped);
    let head = i128::try_from(value >> dropped).expect("101 bits fit") | i128::from(inexact);
    (head as f64, dropped as i64)
}

/// Traces the deposits that add a finite `value`, and its square if wanted, to the limbs of one bin.
pub(super) fn spread<F: Float>(value: Val<F>, with_square: bool, deposit: impl Fn(Val<u32>, Val<u32>)) {
    let limbs = Layout::of(F::PRECISION > 24).limbs as u32;
    let (bits, implied) = (value.abs().raw_bits(), 1u64 << (F::PRECISION - 1));
    let field = (bits >> (F::PRECISION - 1)).cast::<u32>();
    let fraction = bits & Val::with_bits(implied - 1);
    let significand = field.eq(0).select(fraction, fraction | Val::with_bits(implied));
    let position = field.max(1) - 1;

    let place = |first: Val<u32>, position: Val<u32>, digits: Vec<Val<u32>>| {
        // position / 24, exact below 8,192.
        let limb = (position * 2731) >> 16;
        let (first, shift) = (first + limb, position - limb * LIMB_BITS);
        let mut spill = Val::ZERO;
        for (i, &digit) in digits.iter().enumerate() {
            deposit(first + i as u32, ((digit << shift) & LIMB_MASK) | spill);
            spill = digit >> (LIMB_BITS - shift);
        }
        deposit(first + digits.len() as u32, spill);
    };
    place(value.lt(0.0).select(Val::new(limbs), 0), position, digits(significand, Val::ZERO, F::PRECISION));
    if with_square {
        let square = digits(significand * significand, significand.mul_high(significand), 2 * F::PRECISION);
        place(Val::new(2 * limbs), position * 2, square);
    }
}

/// The 24-bit digits of a number of `bits` bits, given as its low and high words.
fn digits<T: crate::Integer>(low: Val<T>, high: Val<T>, bits: u32) -> Vec<Val<u32>> {
    let width = 8 * size_of::<T>() as u32;
    let digit = |at: u32| match at {
        _ if at >= width => high >> (at - width),
        _ if at + LIMB_BITS > width => (low >> at) | (high << (width - at)),
        _ => low >> at,
    };
    (0..bits).step_by(LIMB_BITS as usize).map(|at| digit(at).cast::<u32>() & LIMB_MASK).collect()
}
