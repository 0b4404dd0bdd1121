//! When each value of a section is last needed.
//!
//! Statements are numbered in the order of the text, and the end of a loop takes a number too. Both sides of a
//! branch run one after the other, so that order is the order of execution, apart from loops.

use crate::ir::{Block, Op, Operand, Source, Statement};
use std::collections::HashMap;

#[derive(Default)]
pub(super) struct Liveness {
    /// For each value that has bits of its own: where it is defined, and where it is last used.
    spans: HashMap<usize, (usize, usize)>,
    /// Reinterpreted values, and the operands whose bits they are.
    aliases: HashMap<usize, Operand>,
    /// Where each variable is stored, in order.
    stores: HashMap<usize, Vec<usize>>,
    position: usize,
    /// The loops around the current statement, outermost first: where each starts, and the earlier values it uses.
    loops: Vec<(usize, Vec<usize>)>,
}

impl Liveness {
    pub(super) fn of(section: &Block) -> Self {
        let mut liveness = Self::default();
        liveness.block(section);
        liveness
    }

    fn block(&mut self, block: &Block) {
        for statement in block {
            self.position += 1;
            statement.operands().into_iter().for_each(|operand| self.mark_use(operand));
            match (statement, statement.result().and_then(Operand::value)) {
                (Statement::Compute { expression, .. }, Some(value)) if expression.op == Op::Reinterpret => {
                    self.aliases.insert(value, self.origin(expression.operands[0]));
                }
                (_, Some(value)) => _ = self.spans.insert(value, (self.position, self.position)),
                (Statement::Store { variable, .. }, _) => {
                    self.stores.entry(*variable).or_default().push(self.position)
                }
                (Statement::Loop { body, .. }, _) => {
                    self.loops.push((self.position, Vec::new()));
                    self.block(body);
                    self.position += 1;
                    for value in self.loops.pop().into_iter().flat_map(|(_, values)| values) {
                        self.spans.entry(value).and_modify(|span| span.1 = self.position);
                    }
                }
                _ => statement.blocks().into_iter().for_each(|inner| self.block(inner)),
            }
        }
    }

    fn mark_use(&mut self, operand: Operand) {
        let Source::Value(value) = self.origin(operand).source else { return };
        let span = self.spans.get_mut(&value).expect("a value is defined before it is used");
        span.1 = self.position;
        // The next pass of a loop needs it again.
        if let Some((_, values)) = self.loops.iter_mut().find(|(start, _)| *start > span.0) {
            values.push(value);
        }
    }

    /// The operand that holds this one's bits.
    pub(super) fn origin(&self, operand: Operand) -> Operand {
        operand.value().and_then(|value| self.aliases.get(&value)).copied().unwrap_or(operand)
    }

    pub(super) fn last_use(&self, value: usize) -> usize {
        self.spans[&value].1
    }

    /// Whether a variable stays as it is for as long as `value`, loaded from it, is needed.
    pub(super) fn outlasts(&self, variable: usize, value: usize) -> bool {
        let (defined, last_use) = self.spans[&value];
        let stores = self.stores.get(&variable).map_or(&[][..], Vec::as_slice);
        stores.get(stores.partition_point(|&store| store < defined)).is_none_or(|&next| next >= last_use)
    }
}
