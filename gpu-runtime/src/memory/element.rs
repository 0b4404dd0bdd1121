//! The types that buffers hold, and conversion between them.

use std::fmt::{Debug, Display};

/// A type that a [`Buffer`](crate::Buffer) can hold: `u8`, `u16`, `i32`, `u32`, `i64`, `u64`, `f32` or `f64`.
///
/// Conversions to a float round to nearest, and fail only where a finite value would become infinite.
/// Conversions to an integer must be exact.
pub trait Element: Convert + bytemuck::Pod + Debug + Display + PartialEq + Send + Sync {}

/// Holds any element exactly.
#[allow(unreachable_pub, reason = "named by the sealed trait")]
pub enum Number {
    Integer(i128),
    Float(f64),
}

#[allow(unreachable_pub, reason = "seals `Element`")]
pub trait Convert: Sized {
    const NAME: &'static str;
    fn to_number(self) -> Number;
    fn from_number(number: Number) -> Option<Self>;
}

macro_rules! integers {
    ($($type:ident)*) => {$(
        impl Element for $type {}
        impl Convert for $type {
            const NAME: &'static str = stringify!($type);
            #[inline]
            fn to_number(self) -> Number {
                Number::Integer(self.into())
            }
            #[inline]
            fn from_number(number: Number) -> Option<Self> {
                match number {
                    Number::Integer(value) => value.try_into().ok(),
                    Number::Float(value) if value.fract() == 0.0 => (value as i128).try_into().ok(),
                    Number::Float(_) => None,
                }
            }
        }
    )*};
}
integers!(u8 u16 i32 u32 i64 u64);

macro_rules! floats {
    ($($type:ident)*) => {$(
        impl Element for $type {}
        impl Convert for $type {
            const NAME: &'static str = stringify!($type);
            #[inline]
            fn to_number(self) -> Number {
                Number::Float(self.into())
            }
            #[inline]
            fn from_number(number: Number) -> Option<Self> {
                match number {
                    Number::Integer(value) => Some(value as Self),
                    Number::Float(value) => Some(value as Self).filter(|rounded| rounded.is_finite() == value.is_finite()),
                }
            }
        }
    )*};
}
floats!(f32 f64);
