//! Two primitives in one pass over the registers.
//!
//! A routine's time goes into loading and storing, so a pair costs little more than either half. Each half keeps
//! its own rounding. The pairs here are those that random generators, polynomials and index arithmetic are made of.

use super::routines::{Input, Instruction, Lane, Routine, RoutineFn, for_blocks, store};
use crate::cpu::simd::InstructionSet;
use crate::cpu::{BLOCK, LANES, Mask, Simd};
use crate::ir::primitive::evaluate;
use crate::ir::{Expression, Op, Operand, Type};
use std::marker::PhantomData;

/// `SECOND(FIRST(a, b), c)`, or two steps of Horner's rule: `(a b + c) b + d`. Bit i of `SCALARS` says that
/// operand i is a single word.
struct Pair<const FIRST: usize, const SECOND: usize, const SCALARS: u8, T>(PhantomData<T>);

impl<const FIRST: usize, const SECOND: usize, const SCALARS: u8, T: Lane> Routine
    for Pair<FIRST, SECOND, SCALARS, T>
{
    #[inline(always)]
    unsafe fn run<S: InstructionSet>(memory: *mut u8, instruction: &Instruction, blocks: u32) -> Mask {
        let (first, second) = const { (Op::ALL[FIRST], Op::ALL[SECOND]) };
        let Instruction { result, operands: [a, b, c, d], .. } = *instruction;
        // SAFETY: the registers are as the trait demands, and `d` is read only where there is one.
        unsafe {
            let a = Input::<T::Word>::new(memory, a, SCALARS & 1 != 0);
            let b = Input::<T::Word>::new(memory, b, SCALARS & 2 != 0);
            let c = Input::<T::Word>::new(memory, c, SCALARS & 4 != 0);
            let d = Input::<T::Word>::new(memory, d, SCALARS & 8 != 0);
            for_blocks!(S, blocks, |block| {
                let mut words = [T::Word::default(); BLOCK];
                for (index, word) in words.iter_mut().enumerate() {
                    let lane = block * BLOCK + index;
                    let (b, c) = (b.get(lane), c.get(lane));
                    let between = evaluate(first, T::TYPE, T::TYPE, [a.get(lane), b, c]);
                    let operands =
                        if first.arity() == 3 { [between, b, d.get(lane)] } else { [between, c, 0] };
                    *word = T::word(evaluate(second, T::TYPE, T::TYPE, operands));
                }
                store(memory, result, block, words);
            });
        }
        0
    }
}

/// The routine for `second`, given that `first` makes the value `between` for it alone: with its operands, and
/// those of them that it takes as single words.
pub(super) fn fuse(
    simd: Simd,
    first: Expression,
    between: Operand,
    second: Expression,
) -> Option<(RoutineFn, Vec<Operand>, u8)> {
    let [a, b, c] = first.operands;
    let other = match second.operands {
        [used, other, _] if used == between => other,
        [other, used, _] if used == between && second.op.commutes() => other,
        _ => return None,
    };
    let operands = match (first.op.arity(), second.op.arity()) {
        (2, 2) => vec![a, b, other],
        (3, 3) if other == b => vec![a, b, c, second.operands[2]],
        _ => return None,
    };
    if operands.contains(&between) {
        return None;
    }
    let scalars = Operand::uniform_bits(&operands);

    macro_rules! pairs {
        ($($variant:ident $type:ty: $($first:ident $second:ident $scalars:literal),*;)*) => {
            match (first.ty, first.op, second.op, scalars) {
                $($((Type::$variant, Op::$first, Op::$second, $scalars) => {
                    simd.compile::<Pair<{ Op::$first as usize }, { Op::$second as usize }, $scalars, $type>>()
                })*)*
                _ => return None,
            }
        };
    }
    let routine = pairs! {
        U32 u32: Add RotateLeft 4, Shl Xor 2, Xor Xor 4, And Xor 2, And Add 6, Mul Add 2;
        F32 f32: Fma Fma 12, Fma Fma 13, Mul Mul 0, Add Mul 0;
        F64 f64: Fma Fma 12, Fma Fma 13, Mul Mul 0, Add Mul 0;
    };
    Some((routine, operands, scalars))
}
