//! The best loop-free path between two nodes, by a particle swarm.
//!
//! Dijkstra's algorithm solves the plain case exactly, and its distances steer the swarm, which then ends in its first
//! iteration. The swarm is for what Dijkstra cannot do: a budget on a second resource, and nodes that must be visited.

mod goal_distances;
mod particle;
mod problem;
mod search;
mod swarm;

pub use problem::{PathProblem, PathResult, Swarm, Verdict};
