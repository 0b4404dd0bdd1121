//! The question: which k nodes?

use super::cover::{Bid, Standing, best};
use super::draws::{Purpose, root};
use super::solver::InfluenceJob;
use super::{InfluenceResult, Network};
use crate::{Error, Result};
use astragal_gpu_runtime::{Device, Job, Seed, reserve, zeroed_vec};
use std::sync::Arc;

/// How many RR sets choose the seeds.
#[derive(Debug, Clone, Copy, PartialEq)]
#[non_exhaustive]
pub enum Effort {
    /// As many sets as prove that the seeds reach 1 - 1/e - epsilon of the best spread. Epsilon lies between 0 and
    /// 0.63, and the work grows as its inverse square.
    Epsilon(f64),
    /// This many, fewer than 2^32.
    Sets(u64),
}

/// An epsilon of 0.02, at which the seeds come within 1 % of those that greedy finds with unlimited sets.
impl Default for Effort {
    fn default() -> Self {
        Self::Epsilon(0.02)
    }
}

/// A network, and the number of seeds to choose in it.
#[derive(Debug, Clone)]
pub struct InfluenceProblem {
    pub(super) network: Network,
    pub(super) k: usize,
    /// `None` for all nodes.
    candidates: Option<Arc<[u32]>>,
    pub(super) fixed: Arc<[u32]>,
}

impl InfluenceProblem {
    /// Chooses `k` seeds, from 1 to the number of nodes.
    pub fn new(network: &Network, k: usize) -> Result<Self> {
        if k == 0 {
            return Err(Error::Invalid("k must be at least 1".into()));
        }
        Self { network: network.clone(), k, candidates: None, fixed: Arc::new([]) }.checked()
    }

    /// This problem with seeds taken from these nodes alone.
    pub fn with_candidates(self, candidates: &[u32]) -> Result<Self> {
        let candidates = Some(self.network.graph().distinct_nodes("candidates", candidates)?.into());
        Self { candidates, ..self }.checked()
    }

    /// This problem with nodes that are seeds already. The `k` seeds come on top of them.
    pub fn with_fixed(self, fixed: &[u32]) -> Result<Self> {
        Self { fixed: self.network.graph().distinct_nodes("fixed seeds", fixed)?.into(), ..self }.checked()
    }

    fn checked(self) -> Result<Self> {
        let count = self.eligible()?.count();
        let which = match (&self.candidates, self.fixed.is_empty()) {
            (None, true) => "nodes",
            (None, false) => "nodes that are not fixed seeds",
            (Some(_), true) => "candidates",
            (Some(_), false) => "candidates that are not fixed seeds",
        };
        match self.k <= count {
            true => Ok(self),
            false => {
                Err(Error::Invalid(format!("k is {}, and the number of {which} is only {count}", self.k)))
            }
        }
    }

    pub(super) fn standings(&self) -> Result<Vec<Standing>> {
        let mut standings = Vec::new();
        reserve(&mut standings, self.network.graph().nodes())?;
        let usual = if self.candidates.is_some() { Standing::Excluded } else { Standing::Candidate };
        standings.resize(self.network.graph().nodes(), usual);
        self.candidates
            .iter()
            .flat_map(|nodes| &**nodes)
            .for_each(|&node| standings[node as usize] = Standing::Candidate);
        self.fixed.iter().for_each(|&node| standings[node as usize] = Standing::Fixed);
        Ok(standings)
    }

    /// The nodes that may be chosen, in ascending order.
    pub(super) fn eligible(&self) -> Result<impl Iterator<Item = u32> + use<>> {
        Ok((0..)
            .zip(self.standings()?)
            .filter(|(_, standing)| *standing == Standing::Candidate)
            .map(|(node, _)| node))
    }

    /// Finds the seeds, greedily.
    pub fn solve(&self, device: &Device, seed: Seed, effort: Effort) -> Result<InfluenceResult> {
        self.job(seed, effort)?.solve(device)
    }

    /// [`solve`](Self::solve) as a job, for a [`Run`](astragal_gpu_runtime::Run) with progress, cancelling and saved
    /// state. Saved state holds no sets: a run that resumes samples them again.
    pub fn job(
        &self,
        seed: Seed,
        effort: Effort,
    ) -> Result<impl Job<Output = InfluenceResult, Error = Error> + use<>> {
        InfluenceJob::new(self.clone(), seed, effort)
    }

    /// A baseline: the `k` nodes with the most arcs out, of those that may be chosen. Ties go to the lowest index.
    pub fn top_degree_seeds(&self) -> Result<Vec<u32>> {
        let bid = |node| Bid::new(Standing::Candidate, self.network.graph().targets(node).len() as u32, node);
        Ok(best(self.eligible()?.map(bid), self.k).into_iter().map(Bid::node).collect())
    }

    /// A baseline: `k` of the nodes that may be chosen, at random.
    pub fn random_seeds(&self, seed: Seed) -> Result<Vec<u32>> {
        let mut nodes = zeroed_vec(self.eligible()?.count())?;
        nodes.iter_mut().zip(self.eligible()?).for_each(|(place, node)| *place = node);
        let key = Purpose::RandomSeeds.key(seed);
        for place in 0..self.k {
            let offset = root(key, (place as u64).into(), ((nodes.len() - place) as u32).into());
            nodes.swap(place, place + offset.get() as usize);
        }
        Ok(nodes[..self.k].to_vec())
    }
}
