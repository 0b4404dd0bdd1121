//! A checked tree as traced operations.

use super::Formula;
use super::functions::{self, small_power, whole_power};
use super::indices::position;
use super::tree::Node;
use crate::language::{Evaluation, recorder};
use crate::{Float, Traced, Val};
use std::panic::Location;

#[track_caller]
pub(super) fn formula<F: Float>(formula: &Formula, inputs: &[Val<F>]) -> Val<F> {
    if let Err(problem) = formula.check_inputs(inputs.len()) {
        recorder::with(Location::caller(), |recorder| recorder.reject(problem));
        return Val::ZERO;
    }
    Traced::opaque(|| Emitter { inputs, indices: Vec::new() }.node(&formula.root))
}

struct Emitter<'a, F> {
    inputs: &'a [Val<F>],
    indices: Vec<i64>,
}

impl<F: Float> Emitter<'_, F> {
    fn node(&mut self, node: &Node) -> Val<F> {
        const CHECKED: &str = "parsing has checked subscripts and ranges";
        match node {
            Node::Number(value) => Val::from(*value),
            Node::Input(input) => self.inputs[*input],
            Node::Element(element) => self.inputs[position(element, &self.indices).expect(CHECKED)],
            Node::Index(level) => Val::from(self.indices[*level] as f64),
            Node::Chain(first, rest) => {
                let first = self.node(first);
                rest.iter().fold(first, |left, (operator, right)| combine(left, operator, self.node(right)))
            }
            Node::Comparison(first, rest) => {
                let (mut left, mut all) = (self.node(first), None);
                for (operator, right) in rest {
                    let right = self.node(right);
                    let holds = compare(left, operator, right);
                    (left, all) = (right, Some(all.map_or(holds, |earlier| earlier & holds)));
                }
                all.map_or(left, Val::cast)
            }
            Node::Call(name, arguments) => match small_power(name, arguments, &self.indices) {
                Some(exponent) => whole_power(self.node(&arguments[0]), exponent),
                None => functions::apply(
                    name,
                    &arguments.iter().map(|argument| self.node(argument)).collect::<Vec<_>>(),
                ),
            },
            Node::Reduction(it) => {
                let [first, last] = [&it.first, &it.last].map(|end| end.whole(&self.indices).expect(CHECKED));
                let terms = (first..=last).map(|value| {
                    self.indices.push(value);
                    let term = self.node(&it.term);
                    self.indices.pop();
                    term
                });
                let empty = Val::from(if it.operator == "+" { 0.0 } else { 1.0 });
                terms.reduce(|left, right| combine(left, it.operator, right)).unwrap_or(empty)
            }
        }
    }
}

#[inline(never)]
fn combine<F: Float>(left: Val<F>, operator: &str, right: Val<F>) -> Val<F> {
    match operator {
        "+" => left + right,
        "-" => left - right,
        "*" => left * right,
        "/" => left / right,
        "and" => (left.ne(0.0) & right.ne(0.0)).cast(),
        _ => (left.ne(0.0) | right.ne(0.0)).cast(),
    }
}

#[inline(never)]
fn compare<F: Float>(left: Val<F>, operator: &str, right: Val<F>) -> Val<bool> {
    match operator {
        "<" => left.lt(right),
        "<=" => left.le(right),
        ">" => left.gt(right),
        ">=" => left.ge(right),
        "==" => left.eq(right),
        _ => left.ne(right),
    }
}
