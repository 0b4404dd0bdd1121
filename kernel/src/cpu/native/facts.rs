//! What is the same in all lanes of a section, and so needs no vector and no mask.
//!
//! A *scope* is a side of a branch or the body of a loop. It *diverges* if lanes that reach it together may not all run it
//! equally often. A value is *varying* if it may differ between the lanes that compute it.

use crate::ir::{Block, ITEM, Memory, Operand, Statement};
use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::iter::successors;

/// Scopes are numbered in the order of the text, with the section itself as 0. A branch has two, even if one is empty.
struct Scope {
    parent: Option<usize>,
    /// The condition of a branch. A loop has none.
    condition: Option<Operand>,
    diverges: bool,
}

/// Where a variable is used.
#[derive(Default)]
struct Uses {
    loads: Vec<usize>,
    stores: Vec<(usize, Operand)>,
    /// The scope of the first use, if that is a store.
    first_store: Option<usize>,
    /// The innermost scope outside which its value does not matter.
    home: usize,
}

pub(super) struct Facts {
    scopes: Vec<Scope>,
    uses: BTreeMap<usize, Uses>,
    /// The variables that last beyond the section.
    kept: BTreeSet<usize>,
    varying_values: HashSet<usize>,
    varying_variables: HashSet<usize>,
    /// The values that follow from the item's number, constants and uniforms alone.
    of_item: HashSet<usize>,
}

impl Facts {
    /// With `is_vector` off there is one lane, and nothing varies.
    pub(super) fn of(section: &Block, kept: &BTreeSet<usize>, is_vector: bool) -> Self {
        let (uses, varying_values, varying_variables, of_item) = Default::default();
        let scopes = vec![Scope { parent: None, condition: None, diverges: false }];
        let mut facts = Self { scopes, uses, kept: kept.clone(), varying_values, varying_variables, of_item };
        let mut statements = Vec::new();
        facts.survey(section, 0, &mut statements);
        let homes = Vec::from_iter(facts.uses.values().map(|uses| facts.home(uses)));
        facts.uses.values_mut().zip(homes).for_each(|(uses, home)| uses.home = home);
        if is_vector {
            facts.varying_variables.extend(kept);
            while facts.spread(&statements) {}
        }
        facts
    }

    fn survey<'b>(&mut self, block: &'b Block, scope: usize, all: &mut Vec<(usize, &'b Statement)>) {
        for statement in block {
            all.push((scope, statement));
            match *statement {
                Statement::Load { variable, .. } => self.uses.entry(variable).or_default().loads.push(scope),
                Statement::Store { variable, value } => {
                    let first = || Uses { first_store: Some(scope), ..Uses::default() };
                    self.uses.entry(variable).or_insert_with(first).stores.push((scope, value));
                }
                _ => {}
            }
            let follows = |operands: &[Operand]| operands.iter().all(|&operand| self.follows_item(operand));
            match statement {
                Statement::Load { result, variable: ITEM } => self.of_item.extend(result.value()),
                Statement::Compute { result, expression } if follows(expression.operands()) => {
                    self.of_item.extend(result.value())
                }
                _ => {}
            }
            for inner in statement.blocks() {
                let condition = statement.operands().first().copied();
                self.scopes.push(Scope { parent: Some(scope), condition, diverges: false });
                self.survey(inner, self.scopes.len() - 1, all);
            }
        }
    }

    /// A scope and those around it, from the inside out.
    fn outwards(&self, scope: usize) -> impl Iterator<Item = usize> {
        successors(Some(scope), |&scope| self.scopes[scope].parent)
    }

    fn is_loop(&self, scope: usize) -> bool {
        scope > 0 && self.scopes[scope].condition.is_none()
    }

    fn home(&self, uses: &Uses) -> usize {
        let all = uses.loads.iter().copied().chain(uses.stores.iter().map(|store| store.0));
        let common =
            |one: usize, other| self.outwards(one).find(|&outer| self.outwards(other).any(|it| it == outer));
        let home = all.reduce(|one, other| common(one, other).unwrap_or(0)).unwrap_or(0);
        // Unless each pass starts by setting it, it may carry a value from one pass of a loop to the next.
        if uses.first_store == Some(home) { home } else { 0 }
    }

    /// One pass over the statements. Says whether it has found more that varies.
    fn spread(&mut self, statements: &[(usize, &Statement)]) -> bool {
        let mut has_changed = false;
        for scope in 0..self.scopes.len() {
            let diverges = self.scopes[scope].condition.is_some_and(|it| self.is_varying(it));
            has_changed |= diverges && !std::mem::replace(&mut self.scopes[scope].diverges, true);
        }
        for &(scope, statement) in statements {
            let varies = statement.operands().into_iter().any(|operand| self.is_varying(operand));
            let result = statement.result().and_then(Operand::value);
            match *statement {
                Statement::Store { variable, .. } if varies || self.needs_mask(variable, scope) => {
                    has_changed |= self.varying_variables.insert(variable);
                }
                Statement::Break => {
                    let inner = self.outwards(scope).find(|&it| self.is_loop(it) || self.scopes[it].diverges);
                    let own = self.outwards(scope).find(|&it| self.is_loop(it));
                    if let Some(own) = own.filter(|&own| inner != Some(own)) {
                        has_changed |= !std::mem::replace(&mut self.scopes[own].diverges, true);
                    }
                }
                Statement::Load { variable, .. } if !self.is_varying_variable(variable) => {}
                Statement::Load { .. } | Statement::Read { memory: Memory::Local(_), .. } => {
                    has_changed |= result.is_some_and(|value| self.varying_values.insert(value));
                }
                _ => has_changed |= varies && result.is_some_and(|value| self.varying_values.insert(value)),
            }
        }
        has_changed
    }

    /// Whether lanes that do not take part in a store in this scope may still read the variable's earlier value.
    pub(super) fn needs_mask(&self, variable: usize, scope: usize) -> bool {
        let (uses, is_kept) = (&self.uses[&variable], self.kept.contains(&variable));
        let below_home =
            |scope| self.outwards(scope).take_while(move |&it| it != if is_kept { 0 } else { uses.home });
        // Lanes that are out of a scope cannot come back to it, except by a loop around it.
        let hides = |scope: usize| {
            !is_kept
                && uses.loads.iter().all(|&load| self.outwards(load).any(|it| it == scope))
                && !below_home(scope).skip(1).any(|it| self.is_loop(it))
        };
        below_home(scope).any(|it| self.scopes[it].diverges && !hides(it))
    }

    pub(super) fn follows_item(&self, operand: Operand) -> bool {
        operand.value().is_none_or(|value| self.of_item.contains(&value))
    }

    pub(super) fn diverges(&self, scope: usize) -> bool {
        self.scopes[scope].diverges
    }

    pub(super) fn is_varying(&self, operand: Operand) -> bool {
        operand.value().is_some_and(|value| self.varying_values.contains(&value))
    }

    pub(super) fn is_varying_variable(&self, variable: usize) -> bool {
        self.varying_variables.contains(&variable)
    }

    /// The variables of the section, each with whether a loop stores it.
    pub(super) fn variables(&self) -> impl Iterator<Item = (usize, bool)> {
        let in_loop = |store: &(usize, _)| self.outwards(store.0).any(|it| self.is_loop(it));
        self.uses.iter().map(move |(&variable, uses)| (variable, uses.stores.iter().any(in_loop)))
    }
}
