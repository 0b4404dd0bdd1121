//! Minimum linear arrangement: an order of the nodes of a graph, or of the rows and columns of a similarity matrix, in
//! which heavy links are short. Its cost is the sum over all pairs of their weight times their distance in the order.
//!
//! [`ArrangementProblem::solve`] searches by annealing on ever finer versions of the graph.
//! [`ArrangementProblem::swap`] is one of the rounds of swaps with which it ends.

mod anneal;
mod coarsen;
mod level;
mod plan;
mod problem;
mod solver;
mod swaps;

pub use problem::{ArrangementProblem, ArrangementResult};
pub use swaps::Partners;
