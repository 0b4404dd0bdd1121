//! An angle of any size as whole quarter turns and a remainder.

use super::Pair;
use super::coefficients::{DOUBLE, TURNS_PER_RADIAN};
use crate::ir::Table;
use crate::{Float, Mode, Val};
use std::f64::consts::FRAC_2_PI;

/// The quarter turns, in the low two bits, and the remainder in radians: at most a little over pi / 4.
type Reduced<F, M> = (Val<u32, M>, Pair<F, M>);

impl<F: Float, M: Mode> Val<F, M> {
    /// Reduces the magnitude of this angle. Infinity and NaN leave a NaN.
    #[inline(always)]
    pub(super) fn quarter_turns(self) -> Reduced<F, M> {
        let angle = self.abs();
        let huge = angle.gt(Self::by_precision(32768.0, 1073741824.0));
        huge.choose(
            #[inline(always)]
            || angle.reduce_huge(),
            #[inline(always)]
            || angle.reduce_moderate(),
        )
    }

    /// Cody and Waite's method: subtract a multiple of pi / 2, given as three floats.
    #[inline(always)]
    fn reduce_moderate(self) -> Reduced<F, M> {
        let half_pi = F::COEFFICIENTS.half_pi;
        let shifted = self.mul_add(FRAC_2_PI, Self::SHIFTER);
        let turns = shifted - Self::SHIFTER;
        let (second, second_low) = turns.exact_product(-half_pi[1]);
        let (rest, rest_low) = turns.mul_add(-half_pi[0], self).exact_sum(second);
        (shifted.raw_bits().cast(), (rest, turns.mul_add(-half_pi[2], rest_low + second_low)))
    }

    /// Payne and Hanek's method: multiply the significand by those 192 bits of 1 / (2 pi) that decide the
    /// fraction of a turn. No f64 lies within 2^-62 of a quarter turn, so 128 bits of the product suffice.
    #[inline(always)]
    fn reduce_huge(self) -> Reduced<F, M> {
        let bits = self.cast::<f64>().raw_bits();
        let significand = (bits & ((1u64 << 52) - 1)) | (1u64 << 52);
        // The angle is significand * 2^(field - 1075), and the table starts 64 bits above its binary point.
        let position = (bits >> 52).cast::<u32>() - (1075 - 64);
        let (first, shift) = (position >> 6, position & 63);
        let words = [0, 1, 2, 3].map(|i| Val::<u64, M>::lookup(Table::Words(TURNS_PER_RADIAN), first + i));
        let window = [0, 1, 2].map(|i| (words[i] << shift) | ((words[i + 1] >> 1) >> (63 - shift)));

        let middle = significand * window[1];
        let low = middle + significand.mul_high(window[2]);
        let high = significand * window[0] + significand.mul_high(window[1]) + low.lt(middle).cast::<u64>();
        let turns = ((high + (1u64 << 61)) >> 62).cast();

        // What is left, signed, in quarter turns: pieces of 53, 53 and 20 bits convert exactly.
        let unit = 1.0 / (1u64 << 53) as f64;
        let top = ((high << 2).cast::<i64>() >> 11).cast::<f64>() * unit;
        let next = (((high & 511) << 44) | (low >> 20)).cast::<f64>() * (unit * unit);
        let last = (low & 0xf_ffff).cast::<f64>() * (unit * unit / (1 << 20) as f64);
        let (fraction, fraction_low) = top.exact_sum(next);
        let (rest, rest_low) = fraction.exact_product(DOUBLE.half_pi[0]);
        let rest_low =
            (fraction_low + last).mul_add(DOUBLE.half_pi[0], fraction.mul_add(DOUBLE.half_pi[1], rest_low));

        let rounded = rest.cast::<F>();
        let tail = ((rest - rounded.cast::<f64>()) + rest_low).cast::<F>();
        (turns, (self.is_finite().select(rounded, f64::NAN), tail))
    }
}
