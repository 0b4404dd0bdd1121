//! The solvers of graphs and automata.

mod arrange;
mod influence;
mod path;
mod reset_words;

pub(crate) use {arrange::Arrange, influence::Influence, path::BestPath, reset_words::ResetWords};
