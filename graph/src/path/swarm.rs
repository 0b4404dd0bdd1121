//! The swarm as a job: a round is an iteration, and an item a particle.

use super::goal_distances::{GoalDistances, ROUNDING, total};
use super::particle::{Route, SearchPlan};
use super::search::Searcher;
use super::{PathProblem, PathResult, Verdict};
use crate::{Error, Result};
use astragal_gpu_runtime::{Device, Digest, Hasher, Job, Seed, Worker};
use astragal_rng::{HostStream, Key};
use serde::{Deserialize, Serialize};
use std::ops::Range;

/// The solver's revision, which rises with each change to the bits of a result.
const REVISION: u64 = 1;

pub(super) struct Solver {
    pub problem: PathProblem,
    pub bounds: GoalDistances,
    pub seed: Seed,
    pub particles: u32,
    pub iterations: u32,
}

/// Saved runs store it.
#[derive(Debug, Serialize, Deserialize)]
pub(super) struct State {
    /// Each particle's best, and whose is the swarm's. At first they have the cheapest path and the thriftiest in turn.
    bests: Vec<Route>,
    leader: usize,
    history: Vec<f64>,
}

impl Solver {
    fn lower_bound(&self) -> Option<f64> {
        self.bounds.cheapest.as_ref().map(|arcs| total(&self.problem.costs, arcs))
    }
}

impl Job for Solver {
    type State = State;
    type Partial = Vec<Option<Route>>;
    type Output = PathResult;
    type Error = Error;

    fn name(&self) -> &str {
        "path swarm"
    }

    fn revision(&self) -> u64 {
        REVISION
    }

    fn fingerprint(&self) -> Result<Digest> {
        Ok(Hasher::new()
            .digest(self.problem.digest())
            .integer(self.seed.value())
            .integer(self.particles.into())
            .finish())
    }

    fn start(&self) -> State {
        let firsts = [&self.bounds.least_use, &self.bounds.cheapest].into_iter().flatten();
        let firsts = firsts.map(|arcs| Route::new(&self.problem, &self.bounds, arcs.clone()));
        let bests = Vec::from_iter(firsts.cycle().take(self.particles as usize));
        State {
            leader: usize::from(bests.len() > 1 && bests[1].rank < bests[0].rank),
            bests,
            history: Vec::new(),
        }
    }

    fn round(&self, state: &State) -> Option<Range<u64>> {
        if state.history.len() > self.iterations as usize {
            return Some(state.history.len() as u64..self.iterations.into());
        }
        let is_proven = state
            .history
            .last()
            .zip(self.lower_bound())
            .is_some_and(|(&cost, bound)| cost <= bound * (1.0 + ROUNDING));
        (self.bounds.ruled_out.is_none() && !is_proven && state.history.len() < self.iterations as usize)
            .then_some(0..self.particles.into())
    }

    fn worker(&self, device: &Device) -> Result<Box<dyn Worker<Self> + '_>> {
        let searcher = Searcher::new(&self.problem, &self.bounds, device, self.particles as usize)?;
        Ok(Box::new(SwarmWorker { job: self, searcher, routes: Vec::new() }))
    }

    fn merge(&self, earlier: &mut Self::Partial, later: Self::Partial) {
        earlier.extend(later);
    }

    fn step(&self, State { bests, leader, history }: &mut State, routes: Self::Partial) {
        // A path that the swarm has already would only make it less varied.
        for (particle, route) in
            routes.into_iter().enumerate().filter_map(|(particle, route)| Some((particle, route?)))
        {
            if route.rank < bests[particle].rank && bests.iter().take(256).all(|best| best.rank != route.rank)
            {
                bests[particle] = route;
                *leader = if bests[particle].rank < bests[*leader].rank { particle } else { *leader };
            }
        }
        history.push(if bests[*leader].is_feasible() { bests[*leader].rank.2 } else { f64::INFINITY });
    }

    fn output(&self, State { bests, leader, history }: State, _: Self::Partial) -> Result<PathResult> {
        let best = bests.get(leader).filter(|best| best.is_feasible());
        let nodes = |best: &Route| {
            best.arcs.iter().map(|&arc| self.bounds.tails[arc as usize]).chain([self.problem.to()]).collect()
        };
        Ok(PathResult {
            verdict: best.map_or(self.bounds.ruled_out.unwrap_or(Verdict::NotFound), |_| Verdict::Found),
            path: best.map_or(Vec::new(), nodes),
            cost: best.map(|best| best.rank.2),
            used: best.zip(self.problem.resource.as_ref()).map(|(best, (uses, _))| total(uses, &best.arcs)),
            lower_bound: self.lower_bound(),
            history,
        })
    }
}

struct SwarmWorker<'j> {
    job: &'j Solver,
    searcher: Searcher<'j>,
    routes: Vec<Option<Route>>,
}

impl Worker<Solver> for SwarmWorker<'_> {
    fn least_batch(&self) -> u64 {
        self.job.particles.into()
    }

    fn run(&mut self, state: &State, particles: Range<u64>) -> Result<()> {
        let (Solver { problem, bounds, seed, .. }, iteration) = (self.job, state.history.len() as u32);
        let key = Key::new(seed.value().into(), "path: intents", u64::from(iteration).into());
        let plan = |particle: u64| {
            let bests =
                (iteration > 0).then(|| [&state.bests[particle as usize], &state.bests[state.leader]]);
            SearchPlan::draw(
                problem,
                bounds,
                bests,
                !particle.is_multiple_of(4),
                &HostStream::new(key, particle, 0),
            )
        };
        let paths =
            self.searcher.search(*seed, iteration, particles.start, &Vec::from_iter(particles.map(plan)))?;
        self.routes.extend(paths.into_iter().map(|arcs| arcs.map(|arcs| Route::new(problem, bounds, arcs))));
        Ok(())
    }

    fn collect(&mut self) -> Result<Vec<Option<Route>>> {
        Ok(std::mem::take(&mut self.routes))
    }
}
