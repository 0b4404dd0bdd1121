//! The scalar types of the language.
#![allow(unreachable_pub, reason = "sealed traits")]

use crate::ir::Type;
use crate::math::{Coefficients, DOUBLE, SINGLE};
use astragal_gpu_runtime::Element;
use std::fmt::Debug;

/// A type that a [`Val`](crate::Val) can hold: `bool`, `i32`, `u32`, `i64`, `u64`, `f32` or `f64`.
pub trait Scalar: Encoded + Copy + Debug + PartialOrd + Send + Sync + 'static {}

/// A [`Scalar`] with arithmetic: all but `bool`.
pub trait Number: Scalar + Element {}

/// `i32`, `u32`, `i64` or `u64`.
pub trait Integer: Number + Bitwise {}

/// `f32` or `f64`, for code that is generic over the precision.
pub trait Float: Number + Stored<Value = Self> + Format {
    /// The unsigned integer of the same width.
    type Bits: Integer;

    /// Bits in the significand, the implied one included: 24 or 53.
    const PRECISION: u32;

    /// The nearest value of this type.
    fn from_f64(value: f64) -> Self;

    /// The value as an `f64`.
    fn to_f64(self) -> f64;
}

/// An element type of input arrays. `u8` and `u16` are read as `u32`, and the others as themselves.
pub trait Stored: Element + Named {
    /// What a read gives.
    type Value: Number;
}

pub trait Encoded {
    const TYPE: Type;
    fn encode(self) -> u64;
    fn decode(bits: u64) -> Self;
}

pub trait Bitwise: Scalar {}

pub trait Format {
    const EXPONENT_BIAS: u64;
    const COEFFICIENTS: Coefficients;
}

pub trait Named {
    const ELEMENT: &'static str;
}

macro_rules! scalars {
    ($($type:ident: $name:ident, $encode:expr, $decode:expr;)*) => {$(
        impl Scalar for $type {}
        impl Encoded for $type {
            const TYPE: Type = Type::$name;
            #[inline(always)]
            fn encode(self) -> u64 {
                let encode: fn(Self) -> u64 = $encode;
                encode(self)
            }
            #[inline(always)]
            fn decode(bits: u64) -> Self {
                let decode: fn(u64) -> Self = $decode;
                decode(bits)
            }
        }
    )*};
}

scalars! {
    bool: Bool, |x| x.into(), |bits| bits != 0;
    i32: I32, |x| (x as u32).into(), |bits| bits as i32;
    u32: U32, |x| x.into(), |bits| bits as u32;
    i64: I64, |x| x as u64, |bits| bits as i64;
    u64: U64, |x| x, |bits| bits;
    f32: F32, |x| x.to_bits().into(), |bits| f32::from_bits(bits as u32);
    f64: F64, |x| x.to_bits(), f64::from_bits;
}

macro_rules! mark {
    ($trait:ident: $($type:ident)*) => {$(impl $trait for $type {})*};
}
mark!(Number: i32 u32 i64 u64 f32 f64);
mark!(Integer: i32 u32 i64 u64);
mark!(Bitwise: bool i32 u32 i64 u64);

macro_rules! floats {
    ($($type:ident: $bits:ident, $coefficients:ident;)*) => {$(
        impl Float for $type {
            type Bits = $bits;
            const PRECISION: u32 = $type::MANTISSA_DIGITS;
            #[inline(always)]
            fn from_f64(value: f64) -> Self {
                value as Self
            }
            #[inline(always)]
            fn to_f64(self) -> f64 {
                self.into()
            }
        }
        impl Format for $type {
            const EXPONENT_BIAS: u64 = $type::MAX_EXP as u64 - 1;
            const COEFFICIENTS: Coefficients = $coefficients;
        }
    )*};
}
floats!(f32: u32, SINGLE; f64: u64, DOUBLE;);

macro_rules! stored {
    ($($type:ident: $value:ident),*) => {$(
        impl Stored for $type {
            type Value = $value;
        }
        impl Named for $type {
            const ELEMENT: &'static str = stringify!($type);
        }
    )*};
}
stored!(u8: u32, u16: u32, i32: i32, u32: u32, i64: i64, u64: u64, f32: f32, f64: f64);
