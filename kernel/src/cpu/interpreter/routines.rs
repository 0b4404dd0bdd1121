//! The primitives over whole registers.
//!
//! Each routine is a loop of fixed length around [`evaluate`], which the compiler vectorises for each
//! instruction set. Inactive lanes of an active block compute too: the primitives cannot fail.

use crate::Scalar;
use crate::cpu::simd::InstructionSet;
use crate::cpu::{BLOCK, LANES, Mask, Simd};
use crate::ir::primitive::evaluate;
use crate::ir::{Op, Type};
use std::marker::PhantomData;

pub(in crate::cpu) type RoutineFn = unsafe fn(*mut u8, &Instruction, u32) -> Mask;

/// A routine and the offsets of its registers.
#[derive(Clone, Copy)]
pub(in crate::cpu) struct Instruction {
    pub routine: RoutineFn,
    pub result: u32,
    pub operands: [u32; 4],
}

pub(in crate::cpu) trait Routine {
    /// # Safety
    /// The instruction's registers must lie in `memory` and be of the routine's kinds, and the CPU must have `S`.
    unsafe fn run<S: InstructionSet>(memory: *mut u8, instruction: &Instruction, blocks: u32) -> Mask;
}

/// The blocks in which a mask has a lane, as bits.
#[inline(always)]
pub(super) fn blocks_of(mask: Mask) -> u32 {
    (0..LANES / BLOCK).map(|block| u32::from((mask >> (BLOCK * block)) as u32 != 0) << block).sum()
}

/// Runs a body for each block whose bit is set, unrolled for the usual case of all of them.
macro_rules! for_blocks {
    ($set:ident, $blocks:ident, |$block:ident| $body:block) => {
        const { assert!(LANES == 4 * BLOCK) };
        if $set::UNROLL && $blocks == 0b1111 {
            for_blocks!($block in 0 1 2 3 $body);
        } else {
            let mut rest = $blocks;
            while rest != 0 {
                let $block = rest.trailing_zeros() as usize;
                rest &= rest - 1;
                $body
            }
        }
    };
    ($block:ident in $($number:literal)* $body:block) => {$({
        let $block: usize = $number;
        $body
    })*};
}
pub(super) use for_blocks;

/// How a type is held in a register.
pub(super) trait Lane: Scalar {
    type Word: bytemuck::Pod + Default + Into<u64>;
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

/// An operand of a routine: a register's lanes, or one word that stands for all.
pub(super) struct Input<W>(*const W, Option<W>);

impl<W: Copy + Into<u64>> Input<W> {
    /// # Safety
    /// A register of `W` must lie at the offset, and outlive this.
    #[inline(always)]
    pub(super) unsafe fn new(memory: *mut u8, offset: u32, scalar: bool) -> Self {
        let start = memory.wrapping_add(offset as usize).cast::<W>();
        // SAFETY: the caller's register lies in the memory.
        Self(start, if scalar { Some(unsafe { start.read() }) } else { None })
    }

    /// `lane` is below [`LANES`].
    #[inline(always)]
    pub(super) fn get(&self, lane: usize) -> u64 {
        // SAFETY: `new` was promised the register.
        self.1.unwrap_or_else(|| unsafe { self.0.add(lane).read() }).into()
    }
}

/// Writes one block of a result. Operands are read before this, so a result may share a register with one.
#[inline(always)]
pub(super) unsafe fn store<W>(memory: *mut u8, offset: u32, block: usize, words: [W; BLOCK]) {
    // SAFETY: the caller's register lies in the memory, and has all blocks.
    unsafe { memory.add(offset as usize).cast::<[W; BLOCK]>().add(block).write(words) }
}

/// A primitive, from operands of types `A`, `B` and `C` to a result of type `R`. Bit i of `SCALARS` says that
/// operand i is a single word.
struct Map<const OP: usize, const SCALARS: u8, A, B, C, R>(PhantomData<(A, B, C, R)>);

impl<const OP: usize, const SCALARS: u8, A: Lane, B: Lane, C: Lane, R: Lane> Routine
    for Map<OP, SCALARS, A, B, C, R>
{
    #[inline(always)]
    unsafe fn run<S: InstructionSet>(memory: *mut u8, instruction: &Instruction, blocks: u32) -> Mask {
        let (op, arity) = const { (Op::ALL[OP], Op::ALL[OP].arity()) };
        let Instruction { result, operands: [a, b, c, _], .. } = *instruction;
        // SAFETY: the registers are as the trait demands, and only those within the arity are read.
        unsafe {
            let a = Input::<A::Word>::new(memory, a, SCALARS & 1 != 0);
            let b = Input::<B::Word>::new(memory, b, SCALARS & 2 != 0);
            let c = Input::<C::Word>::new(memory, c, SCALARS & 4 != 0);
            for_blocks!(S, blocks, |block| {
                let mut words = [R::Word::default(); BLOCK];
                for (index, word) in words.iter_mut().enumerate() {
                    let lane = block * BLOCK + index;
                    let operands = [
                        a.get(lane),
                        if arity > 1 { b.get(lane) } else { 0 },
                        if arity > 2 { c.get(lane) } else { 0 },
                    ];
                    *word = R::word(evaluate(op, A::TYPE, R::TYPE, operands));
                }
                store(memory, result, block, words);
            });
        }
        0
    }
}

/// The mask of the lanes where a 32-bit register is below a single word.
pub(super) struct Below;

impl Routine for Below {
    #[inline(always)]
    unsafe fn run<S: InstructionSet>(memory: *mut u8, instruction: &Instruction, blocks: u32) -> Mask {
        let ([values, limit, ..], mut mask) = (instruction.operands, 0);
        // SAFETY: the registers and the CPU are as the trait demands.
        unsafe {
            let values = memory.add(values as usize).cast::<[u32; BLOCK]>();
            let limit = memory.add(limit as usize).cast::<u32>().read();
            for_blocks!(S, blocks, |block| {
                mask |= Mask::from(S::below(&*values.add(block), limit)) << (BLOCK * block)
            });
        }
        mask
    }
}

/// Copies a register, or a single word, to the active lanes of a variable. The second operand holds the mask, a
/// word for each block.
struct Assign<T, const SCALAR: bool>(PhantomData<T>);

impl<T: Lane, const SCALAR: bool> Routine for Assign<T, SCALAR> {
    #[inline(always)]
    unsafe fn run<S: InstructionSet>(memory: *mut u8, instruction: &Instruction, blocks: u32) -> Mask {
        let Instruction { result, operands: [source, mask, ..], .. } = *instruction;
        // SAFETY: the registers and the CPU are as the trait demands.
        unsafe {
            let (source, mask) =
                (Input::<T::Word>::new(memory, source, SCALAR), Input::<u32>::new(memory, mask, false));
            let target = memory.add(result as usize).cast::<[T::Word; BLOCK]>();
            for_blocks!(S, blocks, |block| {
                let mut words = [T::Word::default(); BLOCK];
                for (index, word) in words.iter_mut().enumerate() {
                    *word = T::word(source.get(block * BLOCK + index));
                }
                S::assign(&mut *target.add(block), &words, mask.get(block) as u32);
            });
        }
        0
    }
}

pub(super) fn assignment(simd: Simd, wide: bool, scalar: bool) -> RoutineFn {
    match (wide, scalar) {
        (false, false) => simd.compile::<Assign<u32, false>>(),
        (false, true) => simd.compile::<Assign<u32, true>>(),
        (true, false) => simd.compile::<Assign<u64, false>>(),
        (true, true) => simd.compile::<Assign<u64, true>>(),
    }
}

/// Matches a [`Type`] among those listed, and evaluates `$body` with `$name` as that Rust type.
macro_rules! with_type {
    (@floats $($rest:tt)*) => { with_type!([F32 f32, F64 f64] $($rest)*) };
    (@words $($rest:tt)*) => { with_type!([U32 u32, U64 u64] $($rest)*) };
    (@signless $($rest:tt)*) => { with_type!([U32 u32, U64 u64, F32 f32, F64 f64] $($rest)*) };
    (@integers $($rest:tt)*) => { with_type!([I32 i32, U32 u32, I64 i64, U64 u64] $($rest)*) };
    (@numbers $($rest:tt)*) => { with_type!([I32 i32, U32 u32, I64 i64, U64 u64, F32 f32, F64 f64] $($rest)*) };
    ([$($variant:ident $rust:ty),*] $type:expr, $name:ident => $body:expr) => {
        match $type {
            $(Type::$variant => { type $name = $rust; $body })*
            other => unreachable!("the language has no such operation on {other:?}"),
        }
    };
    ($type:expr, $name:ident in $set:ident => $body:expr) => { with_type!(@$set $type, $name => $body) };
}

/// The routine of a primitive whose first operand has type `from`, and which operands it takes as single words.
///
/// The single words are among the `uniform` ones. Only the common combinations are compiled; for the others, a uniform has
/// to fill a whole register.
pub(super) fn primitive(simd: Simd, op: Op, (from, to): (Type, Type), uniform: u8) -> (RoutineFn, u8) {
    // Types share a routine where the bits come out alike.
    let word = if from.is_wide() { Type::U64 } else { Type::U32 };
    let signless = if from.is_float() { from } else { word };
    let number = if from == Type::Bool { word } else { from };

    macro_rules! table {
        ($($($op:ident)|+ on $type:ident in $set:ident: $signature:tt $scalars:tt;)*) => {
            match op {
                Op::Not if from == Type::Bool => table!(@pick Not bool (bool, bool, bool) []),
                Op::Convert => with_type!(number, T in numbers => with_type!(to, R in numbers => table!(@pick Convert T (T, T, R) []))),
                $($(Op::$op => with_type!($type, T in $set => table!(@pick $op T $signature $scalars)),)+)*
            }
        };
        (@pick $op:ident $a:ty, $b:ty, $c:ty, $r:ty, $scalars:literal) => {
            (simd.compile::<Map<{ Op::$op as usize }, $scalars, $a, $b, $c, $r>>(), $scalars)
        };
        (@pick $op:ident $a:tt ($b:ty, $c:ty, $r:ty) [$($scalars:literal)*]) => {
            $(if uniform & $scalars == $scalars { table!(@pick $op $a, $b, $c, $r, $scalars) } else)*
            { table!(@pick $op $a, $b, $c, $r, 0) }
        };
    }
    // After the colon: the types of the second and third operand and of the result, and the sets of scalars.
    table! {
        Neg on signless in signless: (T, T, T) [];
        Add | Mul on signless in signless: (T, T, T) [2];
        Sub on signless in signless: (T, T, T) [2 1];
        Not | CountOnes | LeadingZeros | ReverseBits | Reinterpret on word in words: (T, T, T) [];
        And | Or | Xor | Shl | RotateLeft on word in words: (T, T, T) [2];
        Abs | Div on from in numbers: (T, T, T) [];
        Min | Max on from in numbers: (T, T, T) [2];
        Rem | MulHigh on from in integers: (T, T, T) [];
        Shr on from in integers: (T, T, T) [2];
        Sqrt | Floor | Round on from in floats: (T, T, T) [];
        Fma on from in floats: (T, T, T) [6 4 2];
        Lt | Le on from in numbers: (T, T, bool) [2 1];
        Eq | Ne on signless in signless: (T, T, bool) [2];
        Quantize on from in floats: (u32, T, u32) [];
        Select on word in words: (T, bool, T) [2 1];
    }
}
