//! An algorithm over a genome.

use crate::algorithms::Algorithm;
use crate::error::require;
use crate::job::Evolution;
use crate::operators::require_members;
use crate::{
    Differential, Error, Genetic, Genome, Objective, Real, Reals, Result, Search, SearchResult, Stop, Swarm,
};
use astragal_gpu_runtime::{Device, Hasher, Job, Seed};
use ndarray::{AsArray, Ix2};
use std::sync::Arc;

/// An algorithm with its settings, over a genome. It is checked, immutable and cheap to clone.
#[derive(Debug, Clone)]
pub struct Optimizer<G: Genome> {
    pub(crate) genome: G,
    pub(crate) algorithm: Arc<dyn Algorithm<G>>,
    pub(crate) population: usize,
    /// The first rows of the first generation.
    pub(crate) start: Arc<[G::Word]>,
}

impl<F: Real> Optimizer<Reals<F>> {
    /// A particle swarm, of 50 particles by default.
    pub fn swarm(genome: Reals<F>, settings: Swarm) -> Result<Self> {
        Self::new(genome, settings, 50)
    }

    /// Differential evolution, with 30 members by default.
    pub fn differential(genome: Reals<F>, settings: Differential) -> Result<Self> {
        Self::new(genome, settings, 30)
    }
}

impl<G: Genome> Optimizer<G> {
    /// A genetic algorithm, with 30 members by default.
    pub fn genetic(genome: G, settings: Genetic) -> Result<Self> {
        Self::new(genome, settings, 30)
    }

    pub(crate) fn new(genome: G, algorithm: impl Algorithm<G>, population: usize) -> Result<Self> {
        Self { genome, algorithm: Arc::new(algorithm), population, start: Arc::default() }.checked()
    }

    /// Sets the number of members: up to 1,048,576, and at least 4 for differential evolution.
    ///
    /// A GPU takes as long for 1,000 members as for 10. The default suits a budget of evaluations.
    pub fn with_population(self, population: usize) -> Result<Self> {
        Self { population, ..self }.checked()
    }

    /// Puts these rows into the first generation. The members beyond them are random. Set a larger population first.
    pub fn with_start<'a>(self, rows: impl AsArray<'a, G::Gene, Ix2>) -> Result<Self> {
        Self { start: self.genome.encode_rows(rows.into())?.into(), ..self }.checked()
    }

    /// The genome.
    pub fn genome(&self) -> &G {
        &self.genome
    }

    /// The number of members.
    pub fn population(&self) -> usize {
        self.population
    }

    /// Searches until `stop`.
    pub fn solve(
        &self,
        device: &Device,
        seed: Seed,
        objective: &Objective<'_, G>,
        stop: Stop,
    ) -> Result<SearchResult<G>> {
        self.job(seed, objective, stop)?.solve(device)
    }

    /// The search as a job, for progress, cancelling and saved state. Its items are the evaluations.
    pub fn job<'a>(
        &self,
        seed: Seed,
        objective: &Objective<'a, G>,
        stop: Stop,
    ) -> Result<impl Job<Output = SearchResult<G>, Error = Error> + use<'a, G>> {
        self.solver_job("evolution", objective.projection.is_some().into(), seed, objective, stop, Ok)
    }

    /// A job for a solver that is built on this search. It has the solver's [name](Job::name) and error, and `interpret`
    /// makes its result. The solver raises `revision` whenever its own bits change.
    #[doc(hidden)]
    pub fn solver_job<'a, O, E, I>(
        &self,
        name: &'static str,
        revision: u64,
        seed: Seed,
        objective: &Objective<'a, G>,
        stop: Stop,
        interpret: I,
    ) -> Result<impl Job<Output = O, Error = E> + use<'a, G, O, E, I>, E>
    where
        I: Fn(SearchResult<G>) -> Result<O, E> + Sync,
        E: From<Error> + From<astragal_gpu_runtime::Error> + std::fmt::Display + Send + 'static,
    {
        stop.validate(self.population)?;
        let (optimizer, objective) = (self.clone(), objective.clone());
        Ok(Evolution { name, revision, optimizer, seed, objective, stop, interpret })
    }

    /// A search that the caller drives.
    pub fn search<'a>(&self, device: &Device, seed: Seed) -> Result<Search<'a, G>> {
        Search::new(self, device, seed, None)
    }

    /// Continues a search from [`Search::to_bytes`], on any device. Those of another optimizer or seed are refused.
    pub fn resume<'a>(&self, device: &Device, seed: Seed, bytes: &[u8]) -> Result<Search<'a, G>> {
        Search::new(self, device, seed, Some(bytes))
    }

    pub(crate) fn given_rows(&self) -> usize {
        self.start.len() / self.genome.width() as usize
    }

    fn checked(self) -> Result<Self> {
        let (population, given) = (self.population, self.given_rows());
        require_members(population)?;
        require!(given <= population, "there are {given} starting rows for a population of {population}");
        self.algorithm.validate(&self.genome, population)?;
        Ok(self)
    }

    pub(crate) fn fingerprint(&self, seed: Seed) -> Hasher {
        let mut hasher = Hasher::new();
        hasher.integer(seed.value()).integer(self.population as u64).bytes(bytemuck::cast_slice(&self.start));
        self.genome.hash(&mut hasher);
        self.algorithm.hash(&mut hasher);
        hasher
    }
}
