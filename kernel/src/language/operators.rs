//! Rust's operators on symbolic values.

use super::types::Bitwise;
use super::{Float, Integer, Mode, Number, Val};
use crate::ir::Op;
use std::ops::*;

macro_rules! binary {
    ($($bound:ident: $trait:ident $method:ident $assign_trait:ident $assign:ident $right:ty => $op:ident $(by $cast:ident)?;)*) => {$(
        impl<T: $bound, M: Mode, R: Into<Val<$right, M>>> $trait<R> for Val<T, M> {
            type Output = Self;
            #[inline(always)]
            #[track_caller]
            fn $method(self, other: R) -> Self {
                self.binary(Op::$op, other.into()$(.$cast::<T>())?)
            }
        }

        /// This rebinds a Rust variable while tracing. What changes inside a traced branch or loop is a [`Var`](crate::Var).
        impl<T: $bound, M: Mode, R: Into<Val<$right, M>>> $assign_trait<R> for Val<T, M> {
            #[inline(always)]
            #[track_caller]
            fn $assign(&mut self, other: R) {
                *self = $trait::$method(*self, other);
            }
        }
    )*};
}

binary! {
    Number: Add add AddAssign add_assign T => Add;
    Number: Sub sub SubAssign sub_assign T => Sub;
    Number: Mul mul MulAssign mul_assign T => Mul;
    Number: Div div DivAssign div_assign T => Div;
    Integer: Rem rem RemAssign rem_assign T => Rem;
    Bitwise: BitAnd bitand BitAndAssign bitand_assign T => And;
    Bitwise: BitOr bitor BitOrAssign bitor_assign T => Or;
    Bitwise: BitXor bitxor BitXorAssign bitxor_assign T => Xor;
    Integer: Shl shl ShlAssign shl_assign u32 => Shl by cast;
    Integer: Shr shr ShrAssign shr_assign u32 => Shr by cast;
}

impl<T: Number, M: Mode> Neg for Val<T, M> {
    type Output = Self;
    #[inline(always)]
    #[track_caller]
    fn neg(self) -> Self {
        self.unary(Op::Neg)
    }
}

impl<T: Bitwise, M: Mode> Not for Val<T, M> {
    type Output = Self;
    #[inline(always)]
    #[track_caller]
    fn not(self) -> Self {
        self.unary(Op::Not)
    }
}

/// A plain number on the left.
macro_rules! reflected {
    ([$($generic:tt)*] $plain:ty => $type:ty) => {
        reflected!([$($generic)*] $plain => $type: Add add);
        reflected!([$($generic)*] $plain => $type: Sub sub);
        reflected!([$($generic)*] $plain => $type: Mul mul);
        reflected!([$($generic)*] $plain => $type: Div div);
    };
    ([$($generic:tt)*] $plain:ty => $type:ty: $trait:ident $method:ident) => {
        impl<M: Mode, $($generic)*> $trait<Val<$type, M>> for $plain {
            type Output = Val<$type, M>;
            #[inline(always)]
            #[track_caller]
            fn $method(self, other: Val<$type, M>) -> Val<$type, M> {
                Val::<$type, M>::from(self).$method(other)
            }
        }
    };
}

reflected!([F: Float] f64 => F);
reflected!([] i32 => i32);
reflected!([] u32 => u32);
reflected!([] i64 => i64);
reflected!([] u64 => u64);
