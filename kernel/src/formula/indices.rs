//! The ranges of sums and products, and checks of subscripts and of size.

use super::Mistake;
use super::functions::cost;
use super::tree::{Element, Node};
use std::ops::RangeInclusive;

/// The first run of values from 0 up that keep in range all subscripts made of the index at `level` and no other.
/// `None` if there is no such subscript.
pub(super) fn natural_range(
    term: &Node,
    level: usize,
    most_terms: usize,
) -> Result<Option<RangeInclusive<i64>>, Mistake> {
    let mut elements: Vec<&Element> = Vec::new();
    term.walk(&mut |node| {
        if let Node::Element(element) = node {
            let mut levels = Vec::new();
            element.subscript.walk(&mut |part| {
                levels.extend(if let Node::Index(used) = part { Some(*used) } else { None })
            });
            if !levels.is_empty() && levels.iter().all(|&used| used == level) {
                elements.push(element);
            }
        }
    });
    // Stopping at the shorter of two vectors would hide a mistake.
    let mut plain = elements.iter().filter(|element| element.subscript == Node::Index(level));
    if let Some(one) = plain.next()
        && let Some(other) = plain.find(|other| other.length != one.length)
    {
        let problem = format!(
            "{} has {} elements, and {} has {}; write out the range",
            one.name, one.length, other.name, other.length
        );
        return Mistake::at(other.place, problem);
    }
    let mut indices = vec![0; level + 1];
    let mut fits = |value: &i64| {
        indices[level] = *value;
        elements.iter().all(|element| position(element, &indices).is_some())
    };
    if elements.is_empty() {
        return Ok(None);
    }
    // A longer run would be past the limit anyway.
    let mut values = 0..=most_terms as i64;
    let Some(first) = values.find(&mut fits) else { return Ok(Some(RangeInclusive::new(0, -1))) };
    Ok(Some(first..=values.take_while(fits).last().unwrap_or(first)))
}

/// An element's position among the inputs, if its subscript is in range.
pub(super) fn position(element: &Element, indices: &[i64]) -> Option<usize> {
    let subscript = usize::try_from(element.subscript.whole(indices)?).ok()?;
    (subscript < element.length).then(|| element.first + subscript)
}

/// Writes the sums out without tracing them, to see that they are in range and not too large.
pub(super) fn check(root: &Node, most_operations: usize) -> Result<(), Mistake> {
    Check { indices: Vec::new(), operations: 0, most_operations }.node(root, 0)
}

struct Check {
    indices: Vec<i64>,
    operations: usize,
    most_operations: usize,
}

impl Check {
    /// `around` is the place of the innermost sum.
    fn node(&mut self, node: &Node, around: usize) -> Result<(), Mistake> {
        self.operations += if let Node::Call(name, arguments) = node { cost(name, arguments) } else { 1 };
        if self.operations > self.most_operations {
            let problem = format!(
                "written out, it has more than {} operations, where a function counts as 50",
                self.most_operations
            );
            return Mistake::at(around, problem);
        }
        match node {
            Node::Element(element) if position(element, &self.indices).is_none() => {
                let Element { name, length, subscript, place, .. } = &**element;
                let subscript = subscript.whole(&self.indices).unwrap_or_default();
                Mistake::at(
                    *place,
                    format!(
                        "{name}[{subscript}] does not exist: {name} has {length} elements, counted from 0"
                    ),
                )
            }
            Node::Reduction(it) => {
                [&it.first, &it.last].into_iter().try_for_each(|end| self.node(end, around))?;
                let [first, last] =
                    [&it.first, &it.last].map(|end| end.whole(&self.indices).unwrap_or_default());
                (first..=last).try_for_each(|value| {
                    self.indices.push(value);
                    let checked = self.node(&it.term, it.place);
                    self.indices.pop();
                    checked
                })
            }
            _ => node.children().into_iter().try_for_each(|child| self.node(child, around)),
        }
    }
}
