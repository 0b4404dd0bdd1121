//! The primitives over whole registers.
//!
//! Each routine is a loop of fixed length around [`evaluate`], which the compiler vectorises for each
//! instruction set. Inactive lanes of an active block compute too: the primitives cannot fail.

use super::registers::Register;
use super::{BLOCK, LANES, Mask, Simd};
use crate::Scalar;
use crate::ir::primitive::evaluate;
use crate::ir::{Op, Type};
use std::marker::PhantomData;

pub(super) type RoutineFn = unsafe fn(*mut u8, &Instruction, u32) -> Mask;

#[derive(Clone, Copy)]
pub(super) struct Instruction {
    pub routine: RoutineFn,
    pub result: Register,
    pub operands: [Register; 3],
}

pub(super) trait Routine {
    /// # Safety
    /// The instruction's registers must lie in the memory at `registers`, and have the routine's types.
    unsafe fn run(registers: *mut u8, instruction: &Instruction, blocks: u32) -> Mask;
}

/// The blocks in which a mask has a lane, as bits.
#[inline(always)]
pub(super) fn blocks_of(mask: Mask) -> u32 {
    (0..LANES / BLOCK).map(|block| u32::from((mask >> (BLOCK * block)) as u32 != 0) << block).sum()
}

/// Runs a body for each block whose bit is set: unrolled for the usual case of all of them.
macro_rules! for_blocks {
    ($blocks:ident, |$block:ident| $body:block) => {
        const { assert!(LANES == 4 * BLOCK) };
        if $blocks == 0b1111 {
            {
                let $block = 0;
                $body
            }
            {
                let $block = 1;
                $body
            }
            {
                let $block = 2;
                $body
            }
            {
                let $block = 3;
                $body
            }
        } else {
            let mut rest = $blocks;
            while rest != 0 {
                let $block = rest.trailing_zeros() as usize;
                rest &= rest - 1;
                $body
            }
        }
    };
}

/// How a type is held in a register.
trait Lane: Scalar {
    type Word: Copy + Default + Into<u64>;
    fn word(bits: u64) -> Self::Word;
}

macro_rules! lanes {
    ($($type:ty: $word:ty),*) => {$(
        impl Lane for $type {
            type Word = $word;
            #[inline(always)]
            fn word(bits: u64) -> $word {
                bits as $word
            }
        }
    )*};
}
lanes!(bool: u32, i32: u32, u32: u32, f32: u32, i64: u64, u64: u64, f64: u64);

/// One block of an operand.
#[inline(always)]
unsafe fn block_of<W>(registers: *mut u8, register: Register, block: usize) -> *const W {
    // SAFETY: the caller's register lies in the memory.
    unsafe { registers.add(register.offset as usize + block * register.stride as usize).cast() }
}

/// Writes one block of a result. Operands are read before this, so a result may share a register with one.
#[inline(always)]
unsafe fn store<W>(registers: *mut u8, register: Register, block: usize, words: [W; BLOCK]) {
    // SAFETY: the caller's register lies in the memory, and has all blocks.
    unsafe { registers.add(register.offset as usize).cast::<[W; BLOCK]>().add(block).write(words) }
}

/// A primitive, from operands of types `A`, `B` and `C` to a result of type `R`.
struct Map<const OP: usize, A, B, C, R>(PhantomData<(A, B, C, R)>);

impl<const OP: usize, A: Lane, B: Lane, C: Lane, R: Lane> Routine for Map<OP, A, B, C, R> {
    #[inline(always)]
    unsafe fn run(registers: *mut u8, instruction: &Instruction, blocks: u32) -> Mask {
        let (op, arity) = const { (Op::ALL[OP], Op::ALL[OP].arity()) };
        let Instruction { result, operands: [a, b, c], .. } = *instruction;
        for_blocks!(blocks, |block| {
            // SAFETY: the registers are as the trait demands, and only those within the arity are read.
            unsafe {
                let a = block_of::<A::Word>(registers, a, block);
                let (b, c) =
                    (block_of::<B::Word>(registers, b, block), block_of::<C::Word>(registers, c, block));
                let mut words = [R::Word::default(); BLOCK];
                for (lane, word) in words.iter_mut().enumerate() {
                    let b = if arity > 1 { b.add(lane).read().into() } else { 0 };
                    let c = if arity > 2 { c.add(lane).read().into() } else { 0 };
                    *word = R::word(evaluate(op, A::TYPE, R::TYPE, [a.add(lane).read().into(), b, c]));
                }
                store(registers, result, block, words);
            }
        });
        0
    }
}

/// The mask of the lanes where one 32-bit register is below another.
pub(super) struct Below;

impl Routine for Below {
    #[inline(always)]
    unsafe fn run(registers: *mut u8, instruction: &Instruction, blocks: u32) -> Mask {
        let ([a, b, _], mut masks) = (instruction.operands, [0u32; LANES / BLOCK]);
        for_blocks!(blocks, |block| {
            // SAFETY: the registers are as the trait demands.
            unsafe {
                let (a, b) = (block_of::<u32>(registers, a, block), block_of::<u32>(registers, b, block));
                let mut bits = 0;
                for lane in 0..BLOCK {
                    bits |= u32::from(a.add(lane).read() < b.add(lane).read()) << lane;
                }
                masks[block % masks.len()] = bits;
            }
        });
        masks.iter().rev().fold(0, |mask, &bits| mask << BLOCK | Mask::from(bits))
    }
}

/// Turns a mask, held in the first four words of a 32-bit register, into a bool for each lane.
pub(super) struct Expand;

impl Routine for Expand {
    #[inline(always)]
    unsafe fn run(registers: *mut u8, instruction: &Instruction, blocks: u32) -> Mask {
        let Instruction { result, operands: [mask, ..], .. } = *instruction;
        for_blocks!(blocks, |block| {
            // SAFETY: the registers are as the trait demands.
            unsafe {
                let bits = block_of::<u32>(registers, mask, 0).add(block).read();
                let mut words = [0; BLOCK];
                for (lane, word) in words.iter_mut().enumerate() {
                    *word = (bits >> lane) & 1;
                }
                store(registers, result, block, words);
            }
        });
        0
    }
}

/// Matches a [`Type`] among those listed, and evaluates `$body` with `$name` as that Rust type.
macro_rules! with_type {
    ($type:expr, $name:ident in floats => $body:expr) => { with_type!($type, $name in [F32 f32, F64 f64] => $body) };
    ($type:expr, $name:ident in integers => $body:expr) => {
        with_type!($type, $name in [I32 i32, U32 u32, I64 i64, U64 u64] => $body)
    };
    ($type:expr, $name:ident in numbers => $body:expr) => {
        if $type.is_float() { with_type!($type, $name in floats => $body) } else { with_type!($type, $name in integers => $body) }
    };
    ($type:expr, $name:ident in [$($variant:ident $rust:ty),*] => $body:expr) => {
        match $type {
            $(Type::$variant => { type $name = $rust; $body })*
            other => unreachable!("the language has no such operation on {other:?}"),
        }
    };
}

/// The routine of a primitive whose first operand has type `from`.
pub(super) fn primitive(simd: Simd, op: Op, from: Type, to: Type) -> RoutineFn {
    // Types share a routine where the bits come out alike.
    let word = if from.is_wide() { Type::U64 } else { Type::U32 };
    let signless = if from.is_float() { from } else { word };
    let comparable = if from == Type::Bool { word } else { from };

    macro_rules! table {
        ($($($op:ident)|+ on $type:ident in $set:tt: $signature:tt;)*) => {
            match op {
                Op::Not if from == Type::Bool => simd.compile::<Map<{ Op::Not as usize }, bool, bool, bool, bool>>(),
                Op::Convert => with_type!(comparable, T in numbers => with_type!(to, R in numbers => {
                    simd.compile::<Map<{ Op::Convert as usize }, T, T, T, R>>()
                })),
                $($(Op::$op => with_type!($type, T in $set => table!(@routine $op $signature)),)+)*
            }
        };
        (@routine $op:ident ($b:ty, $c:ty, $result:ty)) => { simd.compile::<Map<{ Op::$op as usize }, T, $b, $c, $result>>() };
    }
    // Each signature is the second operand's type, the third's and the result's.
    table! {
        Neg | Add | Sub | Mul on signless in [U32 u32, U64 u64, F32 f32, F64 f64]: (T, T, T);
        Not | And | Or | Xor | Shl | RotateLeft | CountOnes | LeadingZeros | Reinterpret on word in [U32 u32, U64 u64]: (T, T, T);
        Abs | Div | Min | Max on from in numbers: (T, T, T);
        Rem | Shr | MulHigh on from in integers: (T, T, T);
        Sqrt | Floor | Round | Fma on from in floats: (T, T, T);
        Lt | Le on from in numbers: (T, T, bool);
        Eq | Ne on signless in [U32 u32, U64 u64, F32 f32, F64 f64]: (T, T, bool);
        Quantize on from in floats: (u32, T, u32);
        Select on word in [U32 u32, U64 u64]: (T, bool, T);
    }
}
