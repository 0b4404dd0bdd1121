//! Indices of 32 bits, of which a vector holds twice as many.
//!
//! An index into fewer than 2^31 elements equals its low 32 bits. Those of a sum or a product follow from the low bits of
//! its terms, so the whole computation can be narrow. The compiler removes the wide one, unless something else needs it.

use crate::ir::{Block, Expression, Op, Operand, Source, Statement, Type};
use std::collections::HashMap;

/// A section in which all reads and writes have `u32` indices. New values are numbered from `values` on.
pub(super) fn narrow_indices(section: &Block, values: usize) -> Block {
    Narrowing { definitions: HashMap::new(), values }.block(section)
}

struct Narrowing {
    definitions: HashMap<Operand, Expression>,
    values: usize,
}

impl Narrowing {
    fn block(&mut self, block: &Block) -> Block {
        let (mut narrowed, mut known) = (Vec::new(), HashMap::new());
        for mut statement in block.iter().cloned() {
            match &mut statement {
                Statement::Compute { result, expression } => {
                    _ = self.definitions.insert(*result, *expression)
                }
                Statement::Read { index, .. } | Statement::Write { index, .. } => {
                    *index = self.low_bits(*index, &mut narrowed, &mut known);
                }
                Statement::If { then, otherwise, .. } => {
                    (*then, *otherwise) = (self.block(then), self.block(otherwise))
                }
                Statement::Loop { body, .. } => *body = self.block(body),
                _ => {}
            }
            narrowed.push(statement);
        }
        narrowed
    }

    /// The low bits of an integer. `known` has those that the block has computed so far.
    fn low_bits(
        &mut self,
        wide: Operand,
        block: &mut Block,
        known: &mut HashMap<Operand, Operand>,
    ) -> Operand {
        if wide.ty == Type::U32 || wide.value().is_none() {
            return Operand { ty: Type::U32, ..wide };
        } else if let Some(&narrow) = known.get(&wide) {
            return narrow;
        }
        let unread = Operand::constant(Type::U32, 0);
        let (op, operands) = match self.definitions.get(&wide).copied() {
            Some(Expression { op: Op::Convert, operands: [from, ..], .. }) if from.ty == Type::U32 => {
                return from;
            }
            Some(Expression { op: op @ (Op::Add | Op::Mul), operands: [a, b, _], .. }) => {
                (op, [self.low_bits(a, block, known), self.low_bits(b, block, known), unread])
            }
            _ => (Op::Convert, [wide, unread, unread]),
        };
        let result = Operand { ty: Type::U32, source: Source::Value(self.values) };
        self.values += 1;
        block.push(Statement::Compute { result, expression: Expression { op, ty: Type::U32, operands } });
        known.insert(wide, result);
        result
    }
}
