//! sin, cos and tan.

use crate::{Float, Mode, Val};

impl<F: Float, M: Mode> Val<F, M> {
    /// The sine and cosine of an angle of any size in radians, each within 1.5 ulp.
    #[inline(always)]
    #[track_caller]
    pub fn sin_cos(self) -> (Self, Self) {
        let (turns, (r, r_low)) = self.abs().quarter_turns();
        let z = r.square();
        let sin = r + (r * z).mul_add(z.polynomial(F::COEFFICIENTS.sin), r_low);
        let cos = 1.0 + z.mul_add(z.polynomial(F::COEFFICIENTS.cos), -(r * r_low));
        let (sin, cos) = Self::turn(turns, sin, cos);
        (sin.times_sign_of(self), cos)
    }

    /// The sine, as in [`sin_cos`](Self::sin_cos).
    #[inline(always)]
    #[track_caller]
    pub fn sin(self) -> Self {
        self.sin_cos().0
    }

    /// The cosine, as in [`sin_cos`](Self::sin_cos).
    #[inline(always)]
    #[track_caller]
    pub fn cos(self) -> Self {
        self.sin_cos().1
    }

    /// The sine and cosine of 2 pi times this, each within 1.5 ulp. It costs half of [`sin_cos`](Self::sin_cos).
    /// Exact zeros may have either sign.
    #[inline(always)]
    #[track_caller]
    pub fn sin_cos_turns(self) -> (Self, Self) {
        let fraction = self - self.round_ties_even();
        let shifted = fraction.mul_add(4.0, Self::SHIFTER);
        let r = fraction.mul_add(4.0, Self::SHIFTER - shifted);
        let z = r.square();
        let sin = r.mul_add(F::COEFFICIENTS.half_pi[0], r * z.polynomial(F::COEFFICIENTS.sin_quarter_turns));
        let cos = z.mul_add(z.polynomial(F::COEFFICIENTS.cos_quarter_turns), 1.0);
        Self::turn(shifted.raw_bits().cast(), sin, cos)
    }

    /// Adds quarter turns to the angle of a sine and cosine.
    #[inline(always)]
    fn turn(quarters: Val<u32, M>, sin: Self, cos: Self) -> (Self, Self) {
        let (sin, cos) = (quarters & 1).ne(0).select((cos, -sin), (sin, cos));
        let half_turn = Self::from_bits(quarters.cast::<F::Bits>() << (8 * size_of::<F>() as u32 - 2));
        (sin.times_sign_of(half_turn), cos.times_sign_of(half_turn))
    }

    /// The tangent of an angle of any size in radians, within 2 ulp.
    #[inline(always)]
    #[track_caller]
    pub fn tan(self) -> Self {
        let (turns, (r, r_low)) = self.abs().quarter_turns();
        let z = r.square();
        // The slope 1 + tan^2 carries the remainder's low part.
        let slope = z.mul_add(z + 1.0, 1.0);
        let (tan, tan_low) = r.ordered_sum((r * z).mul_add(z.polynomial(F::COEFFICIENTS.tan), r_low * slope));
        // -1 / (tan + tan_low), by one Newton step from the rounded quotient.
        let quotient = -1.0 / tan;
        let minus_cot = quotient.mul_add(quotient.mul_add(tan_low, quotient.mul_add(tan, 1.0)), quotient);
        (turns & 1).ne(0).select(minus_cot, tan).times_sign_of(self)
    }
}
