//! The primitives that the back ends share, and the one meaning of each.
//!
//! Values travel as their bits in a `u64`, zero-extended; a bool is 0 or 1. [`evaluate`] is the
//! definition. It folds constants, runs native code and, inlined, is the body of each SIMD routine.
//! `cuda/prelude.cuh` says the same in CUDA, and the headers of `cpu/native` in C.
#![allow(unreachable_pub, reason = "named by sealed traits")]

#[doc(hidden)]
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Type {
    Bool,
    I32,
    U32,
    I64,
    U64,
    F32,
    F64,
}

impl Type {
    #[inline(always)]
    pub(crate) const fn is_wide(self) -> bool {
        matches!(self, Self::I64 | Self::U64 | Self::F64)
    }

    #[inline(always)]
    pub(crate) const fn is_float(self) -> bool {
        matches!(self, Self::F32 | Self::F64)
    }

    pub(crate) const fn name(self) -> &'static str {
        ["bool", "i32", "u32", "i64", "u64", "f32", "f64"][self as usize]
    }
}

macro_rules! operations {
    ($($(#[$doc:meta])* $name:ident = $function:literal / $arity:literal,)*) => {
        #[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
        pub enum Op { $($(#[$doc])* $name),* }

        impl Op {
            pub(crate) const ALL: &[Self] = &[$(Self::$name),*];

            pub(crate) const fn arity(self) -> usize {
                match self { $(Self::$name => $arity),* }
            }

            /// Its function in CUDA and in C.
            pub(crate) const fn name(self) -> &'static str {
                match self { $(Self::$name => $function),* }
            }
        }
    };
}

operations! {
    Neg = "neg" / 1,
    Abs = "magnitude" / 1,
    Not = "invert" / 1,
    Sqrt = "root" / 1,
    Floor = "round_down" / 1,
    /// To the nearest integer, ties to even.
    Round = "round_even" / 1,
    CountOnes = "count_ones" / 1,
    LeadingZeros = "leading_zeros" / 1,
    ReverseBits = "reverse_bits" / 1,
    /// Rust's `as`.
    Convert = "convert" / 1,
    /// A value's bits as another type of the same width. A NaN's payload shows, so callers mask it.
    Reinterpret = "reinterpret" / 1,
    Add = "add" / 2,
    Sub = "sub" / 2,
    Mul = "mul" / 2,
    Div = "quotient" / 2,
    Rem = "rem" / 2,
    Min = "lesser" / 2,
    Max = "greater" / 2,
    And = "bit_and" / 2,
    Or = "bit_or" / 2,
    Xor = "bit_xor" / 2,
    Shl = "shl" / 2,
    Shr = "shr" / 2,
    RotateLeft = "rotate_left" / 2,
    MulHigh = "mul_high" / 2,
    Lt = "lt" / 2,
    Le = "le" / 2,
    Eq = "eq" / 2,
    Ne = "ne" / 2,
    /// A weight in [0, 1] and a random word, to quanta of 2^-24, rounded up with a probability equal to
    /// the fraction left over. The weight is checked first, so what others give is never seen.
    Quantize = "quantize" / 2,
    Fma = "mul_add" / 3,
    /// The first operand where the third is true, else the second.
    Select = "choose" / 3,
}

impl Op {
    /// Whether the first two operands can change places.
    pub(crate) const fn commutes(self) -> bool {
        use Op::*;
        matches!(self, Add | Mul | Min | Max | And | Or | Xor | MulHigh | Eq | Ne | Fma)
    }
}

/// The quanta in a weight of 1, which is also the most that one deposit adds to a slot.
pub(crate) const QUANTA: u32 = 1 << 24;

/// The bits of `op` applied to `operands`, the first of type `from`, for a result of type `to`.
#[inline(always)]
pub(crate) fn evaluate(op: Op, from: Type, to: Type, operands: [u64; 3]) -> u64 {
    let [a, b, c] = operands;
    match (op, from) {
        (Op::Select, _) => {
            if c != 0 {
                a
            } else {
                b
            }
        }
        (Op::Reinterpret, _) => a,
        (Op::Not, Type::Bool) => a ^ 1,
        (_, Type::Bool | Type::U32) => on_u32(op, to, a as u32, b as u32),
        (_, Type::I32) => on_i32(op, to, a as i32, b as i32),
        (_, Type::U64) => on_u64(op, to, a, b),
        (_, Type::I64) => on_i64(op, to, a as i64, b as i64),
        (_, Type::F32) => on_f32(op, to, operands),
        (_, Type::F64) => on_f64(op, to, operands),
    }
}

macro_rules! integers {
    ($($function:ident: $type:ty, $unsigned:ty, $double:ty;)*) => {$(
        #[inline(always)]
        #[allow(unused_comparisons, clippy::absurd_extreme_comparisons, clippy::manual_checked_ops)]
        fn $function(op: Op, to: Type, a: $type, b: $type) -> u64 {
            let result = match op {
                Op::Neg => a.wrapping_neg(),
                Op::Abs => if a < 0 { a.wrapping_neg() } else { a },
                Op::Not => !a,
                Op::CountOnes => a.count_ones() as $type,
                Op::LeadingZeros => a.leading_zeros() as $type,
                Op::ReverseBits => a.reverse_bits(),
                Op::Add => a.wrapping_add(b),
                Op::Sub => a.wrapping_sub(b),
                Op::Mul => a.wrapping_mul(b),
                Op::Div => if b == 0 { 0 } else { a.wrapping_div(b) },
                Op::Rem => if b == 0 { a } else { a.wrapping_rem(b) },
                Op::Min => a.min(b),
                Op::Max => a.max(b),
                Op::And => a & b,
                Op::Or => a | b,
                Op::Xor => a ^ b,
                Op::Shl => a.wrapping_shl(b as u32),
                Op::Shr => a.wrapping_shr(b as u32),
                Op::RotateLeft => a.rotate_left(b as u32),
                Op::MulHigh => ((a as $double).wrapping_mul(b as $double) >> <$type>::BITS) as $type,
                Op::Lt => (a < b).into(),
                Op::Le => (a <= b).into(),
                Op::Eq => (a == b).into(),
                Op::Ne => (a != b).into(),
                Op::Convert => return match to {
                    Type::F32 => (a as f32).to_bits().into(),
                    Type::F64 => (a as f64).to_bits(),
                    Type::I64 | Type::U64 => a as u64,
                    _ => (a as u32).into(),
                },
                _ => unreachable!("the language has no such integer operation"),
            };
            result as $unsigned as u64
        }
    )*};
}

integers! {
    on_i32: i32, u32, i64;
    on_u32: u32, u32, u64;
    on_i64: i64, u64, i128;
    on_u64: u64, u64, u128;
}

/// `$x as $integer`, spelled so that it vectorises.
macro_rules! saturate {
    ($x:ident: $float:ty => $integer:ty) => {{
        let (least, beyond) = (<$integer>::MIN as $float, (<$integer>::MAX as u128 + 1) as $float);
        let raised = if $x > least { $x } else { least };
        let inside = if raised < beyond.next_down() { raised } else { beyond.next_down() };
        // SAFETY: `inside` is a number within the integer's range.
        let whole: $integer = unsafe { inside.to_int_unchecked() };
        let whole = if $x >= beyond { <$integer>::MAX } else { whole };
        if $x.is_nan() { 0 } else { whole }
    }};
}

macro_rules! floats {
    ($($function:ident: $type:ty, $bits:ty;)*) => {$(
        #[inline(always)]
        fn $function(op: Op, to: Type, operands: [u64; 3]) -> u64 {
            let (a_bits, b_bits) = (operands[0] as $bits, operands[1] as $bits);
            let (a, b) = (<$type>::from_bits(a_bits), <$type>::from_bits(b_bits));
            let result = match op {
                Op::Neg => -a,
                Op::Abs => a.abs(),
                Op::Sqrt => a.sqrt(),
                Op::Floor => a.floor(),
                Op::Round => a.round_ties_even(),
                Op::Add => a + b,
                Op::Sub => a - b,
                Op::Mul => a * b,
                Op::Div => a / b,
                Op::Fma => a.mul_add(b, <$type>::from_bits(operands[2] as $bits)),
                Op::Min | Op::Max => {
                    let (first_wins, tie) = if op == Op::Min { (a < b, a_bits | b_bits) } else { (a > b, a_bits & b_bits) };
                    let winner = if first_wins | b.is_nan() { a_bits } else { b_bits };
                    <$type>::from_bits(if a == b { tie } else { winner })
                }
                Op::Lt => return (a < b).into(),
                Op::Le => return (a <= b).into(),
                Op::Eq => return (a == b).into(),
                Op::Ne => return (a != b).into(),
                Op::Quantize => {
                    let scaled = (if a.abs() < 1.0 { a } else { 1.0 }) * QUANTA as $type;
                    // In (0, 1): the factor is just under 2^-32.
                    let dither = (b_bits as u32 as f32).mul_add(f32::from_bits(0x2f7f_ffff), f32::from_bits(0x2f00_0000));
                    // SAFETY: `scaled` is a number of at most 2^24 in size.
                    let whole: i32 = unsafe { scaled.to_int_unchecked() };
                    return ((whole + i32::from(scaled - whole as $type > dither as $type)) as u32).into();
                }
                Op::Convert => return match to {
                    Type::F32 => (a as f32).to_bits().into(),
                    Type::F64 => (a as f64).to_bits(),
                    Type::I32 => (saturate!(a: $type => i32) as u32).into(),
                    Type::I64 => saturate!(a: $type => i64) as u64,
                    Type::U64 => saturate!(a: $type => u64),
                    _ => saturate!(a: $type => u32).into(),
                },
                _ => unreachable!("the language has no such float operation"),
            };
            result.to_bits() as u64
        }
    )*};
}

floats! {
    on_f32: f32, u32;
    on_f64: f64, u64;
}

/// A constant table of the math functions.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Table {
    Words(&'static [u64]),
    /// Values that the looked-up float type holds exactly.
    Floats(&'static [f64]),
}

impl Table {
    #[inline(always)]
    pub(crate) const fn len(self) -> usize {
        match self {
            Self::Words(words) => words.len(),
            Self::Floats(floats) => floats.len(),
        }
    }

    /// The bits of an entry as a `ty`. An index past the end gives the last one.
    #[inline(always)]
    pub(crate) fn get(self, ty: Type, index: u64) -> u64 {
        let index = (index as usize).min(self.len() - 1);
        match self {
            Self::Words(words) => words[index],
            Self::Floats(floats) => evaluate(Op::Convert, Type::F64, ty, [floats[index].to_bits(), 0, 0]),
        }
    }
}
