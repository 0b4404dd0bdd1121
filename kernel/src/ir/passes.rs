//! Clean-up between tracing and the back ends. The tracer has already folded constants, shared common
//! expressions and forwarded stores to loads.

use super::{Block, Operand, Program, Statement, walk};
use std::collections::{BTreeMap, HashSet};

/// Removes what has no effect, and makes the sections independent. `outputs` are variables that are read
/// after the program ends.
pub(crate) fn optimize(program: &mut Program, outputs: &[usize]) {
    while remove_dead_code(program, outputs) {}
    carry_between_sections(program);
}

/// One backward sweep. Says whether it removed anything.
fn remove_dead_code(program: &mut Program, outputs: &[usize]) -> bool {
    let mut sweep = Sweep {
        used: vec![false; program.value_count],
        loaded: outputs.iter().copied().collect(),
        changed: false,
    };
    program.walk(|statement| {
        if let Statement::Load { variable, .. } = statement {
            sweep.loaded.insert(*variable);
        }
    });
    sweep.block(&mut program.end);
    if let Some((step, _)) = &mut program.step {
        sweep.block(step);
    }
    sweep.block(&mut program.start);
    sweep.changed
}

struct Sweep {
    used: Vec<bool>,
    /// Variables that something reads.
    loaded: HashSet<usize>,
    changed: bool,
}

impl Sweep {
    fn block(&mut self, block: &mut Block) {
        // Variables that this block stores again before anything can read them.
        let mut overwritten = HashSet::new();
        let length = block.len();
        block.reverse();
        block.retain_mut(|statement| {
            let needed = match statement {
                Statement::Store { variable, .. } => {
                    self.loaded.contains(variable) && overwritten.insert(*variable)
                }
                Statement::If { then, otherwise, .. } => {
                    self.block(then);
                    self.block(otherwise);
                    !(then.is_empty() && otherwise.is_empty())
                }
                Statement::Loop { body, .. } => {
                    self.block(body);
                    true
                }
                _ => statement.result().and_then(Operand::value).is_none_or(|value| self.used[value]),
            };
            if needed {
                statement
                    .operands()
                    .into_iter()
                    .filter_map(Operand::value)
                    .for_each(|value| self.used[value] = true);
                match statement {
                    Statement::Load { variable, .. } => _ = overwritten.remove(variable),
                    Statement::If { .. } | Statement::Loop { .. } | Statement::Break | Statement::Finish => {
                        overwritten.clear()
                    }
                    _ => {}
                }
            }
            needed
        });
        block.reverse();
        self.changed |= block.len() != length;
    }
}

/// Passes the values of `start` that later sections use through variables, since a lane's neighbours
/// start new items while it is in mid-history.
fn carry_between_sections(program: &mut Program) {
    let Program { start, step: Some((step, _)), end, variables, .. } = program else { return };
    let defined: HashSet<Operand> = start.iter().filter_map(Statement::result).collect();
    let mut carriers = BTreeMap::new();
    for section in [step, end] {
        let mut needed = BTreeMap::new();
        walk(section, &mut |statement| {
            needed.extend(
                statement
                    .operands()
                    .into_iter()
                    .filter(|used| defined.contains(used))
                    .map(|used| (used.value(), used)),
            );
        });
        for (id, value) in needed {
            let variable = *carriers.entry(id).or_insert_with(|| {
                start.push(Statement::Store { variable: variables.len(), value });
                variables.push(value.ty);
                variables.len() - 1
            });
            section.insert(0, Statement::Load { result: value, variable });
        }
    }
}
