//! The search as a job. A cycle goes from the coarsest level of a hierarchy to the finest, a round is one level, and an item
//! is one chain: an order that is annealed on its own. A last round of one item makes the swaps that still help the best order.

use super::anneal::{Annealer, annealer};
use super::coarsen::Hierarchy;
use super::plan::{Plan, Start};
use super::{ArrangementProblem, ArrangementResult, Partners};
use crate::{Error, Result};
use astragal_gpu_runtime::{Device, Digest, Hasher, Job, Seed, Worker};
use astragal_rng::HostStream;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use std::ops::Range;

/// The solver's revision, which rises with each change to the bits of a result.
const REVISION: u64 = 1;

const SWAP_ROUNDS: u64 = 4;

pub(super) struct Solver {
    pub problem: ArrangementProblem,
    pub seed: Seed,
    pub effort: f64,
    pub plan: Plan,
}

/// An order after its cost.
type Scored = (i64, Vec<u32>);

/// Saved runs store it.
#[derive(Debug, Default, Serialize, Deserialize)]
pub(super) struct State {
    rounds: u64,
    cycle: u32,
    /// The last that was done in this cycle, and the better half of its orders.
    level: Option<usize>,
    survivors: Vec<Scored>,
    /// The best since the last fresh start, and of all.
    latest: Option<Scored>,
    best: Option<Scored>,
}

/// A level, and the orders of some chains on it.
type Chains = (usize, Vec<Scored>);

impl Job for Solver {
    type State = State;
    type Partial = Chains;
    type Output = ArrangementResult;
    type Error = Error;

    fn name(&self) -> &str {
        "linear arrangement"
    }

    fn revision(&self) -> u64 {
        REVISION
    }

    fn fingerprint(&self) -> Result<Digest> {
        Ok(Hasher::new().digest(self.problem.digest()).integer(self.seed.value()).float(self.effort).finish())
    }

    fn start(&self) -> State {
        State::default()
    }

    fn round(&self, state: &State) -> Option<Range<u64>> {
        let chains = self.plan.cycle(state.cycle).map(|_| 0..self.plan.chains.into());
        chains.or((state.cycle as usize == self.plan.cycles).then_some(0..1))
    }

    fn worker(&self, device: &Device) -> Result<Box<dyn Worker<Self> + '_>> {
        Ok(Box::new(ChainWorker {
            job: self,
            device: device.clone(),
            annealer: annealer(device)?,
            hierarchy: None,
            done: Chains::default(),
        }))
    }

    fn merge(&self, earlier: &mut Chains, later: Chains) {
        earlier.0 = earlier.0.max(later.0);
        earlier.1.extend(later.1);
    }

    fn step(&self, state: &mut State, (level, mut orders): Chains) {
        orders.sort_by_key(|order| order.0);
        orders.truncate(orders.len().div_ceil(2));
        state.rounds += 1;
        (state.level, state.survivors) = (Some(level), orders);
        if level == 0 {
            let goes_on = self.plan.cycle(state.cycle).is_some_and(|cycle| cycle.start != Start::Afresh);
            state.latest = state
                .survivors
                .drain(..)
                .chain(state.latest.take().filter(|_| goes_on))
                .min_by_key(|order| order.0);
            state.best =
                state.latest.clone().into_iter().chain(state.best.take()).min_by_key(|order| order.0);
            (state.cycle, state.level) = (state.cycle + 1, None);
        }
    }

    fn output(&self, state: State, _: Chains) -> Result<ArrangementResult> {
        Ok(self.problem.conclude(state.best.map(|best| best.1)))
    }
}

struct ChainWorker<'j> {
    job: &'j Solver,
    device: Device,
    annealer: Box<dyn Annealer>,
    /// A cycle's number and its hierarchy.
    hierarchy: Option<(u32, Hierarchy)>,
    done: Chains,
}

impl ChainWorker<'_> {
    fn polish(&mut self, state: &State) -> Result<()> {
        let (Solver { problem, seed, plan, .. }, mut order) =
            (self.job, state.best.iter().flat_map(|best| best.1.clone()).collect::<Vec<_>>());
        for round in 0..SWAP_ROUNDS {
            let partners = if plan.partners as usize >= order.len() {
                Partners::All
            } else {
                Partners::Random { count: plan.partners, seed: seed.child(round) }
            };
            let swapped = problem.swap(&self.device, &order, partners)?.order;
            if std::mem::replace(&mut order, swapped) == order {
                break;
            }
        }
        self.done = (0, vec![(problem.0.level.cost(&order), order)]);
        Ok(())
    }
}

impl Worker<Solver> for ChainWorker<'_> {
    /// A GPU takes no longer for many chains than for one.
    fn least_batch(&self) -> u64 {
        if self.device.is_gpu() { self.job.plan.chains.into() } else { self.device.threads() as u64 }
    }

    fn run(&mut self, state: &State, chains: Range<u64>) -> Result<()> {
        let (Solver { problem, seed, plan, .. }, chains) = (self.job, chains.start as u32..chains.end as u32);
        let (finest, Some(cycle)) = (&problem.0.level, plan.cycle(state.cycle)) else {
            return self.polish(state);
        };
        self.hierarchy.take_if(|(cycle, _)| *cycle != state.cycle);
        let (_, hierarchy) = self.hierarchy.get_or_insert_with(|| {
            let guide = match cycle.start {
                Start::Afresh => None,
                Start::Latest => state.latest.as_ref(),
                Start::Best => state.best.as_ref(),
            };
            let rng = HostStream::for_item(*seed, "arrangement: pairs", state.cycle.into());
            (state.cycle, Hierarchy::new(finest, guide.map(|guide| &guide.1[..]), &rng))
        });
        let depth = state.level.unwrap_or(hierarchy.levels.len()) - 1;
        let start = |chain: u32| match state.survivors.len() {
            0 => hierarchy.order.clone(),
            count => hierarchy.refine(depth, &state.survivors[chain as usize % count].1),
        };
        let (level, mut orders) = (
            &hierarchy.levels[depth],
            self.device.install(|| chains.clone().into_par_iter().map(start).collect::<Vec<_>>()),
        );
        let schedule = plan.schedule(
            cycle,
            level,
            finest.nodes() as f64 / level.nodes() as f64,
            *seed,
            state.rounds,
            chains,
        );
        self.annealer.anneal(level, &schedule, &mut orders)?;
        self.done.0 = depth;
        self.device.install(|| {
            self.done.1.par_extend(orders.into_par_iter().map(|order| (level.cost(&order), order)))
        });
        Ok(())
    }

    fn collect(&mut self) -> Result<Chains> {
        Ok(std::mem::take(&mut self.done))
    }
}
