//! A candidate, as a traced objective sees it.

use crate::Genome;
use crate::engine::{Row, Scope};
use crate::score;
use astragal_kernel::{Number, Tracer, Val, Var};
use astragal_rng::{Key, Stream};
use std::cell::Cell;
use std::fmt;

/// The candidate of a [traced objective](crate::Objective::traced).
pub struct Genes<G: Genome> {
    k: Tracer,
    row: Row<G::Word>,
    length: u32,
    generation: Val<u64>,
    violation: Var<Val<f64>>,
    has_strands: Cell<bool>,
}

impl<G: Genome> Genes<G> {
    pub(crate) fn new(scope: &Scope, genome: &G, row: Row<G::Word>) -> Self {
        let (k, length) = (scope.k, genome.genes() as u32);
        Self {
            k,
            row,
            length,
            generation: scope.generation,
            violation: k.var(0.0),
            has_strands: Cell::new(false),
        }
    }

    /// The number of genes, which is known while tracing.
    pub fn length(&self) -> u32 {
        self.length
    }

    /// A gene. An index out of range is an error that names the candidate as its item.
    #[track_caller]
    pub fn get(&self, index: impl Into<Val<u32>>) -> Val<G::Gene> {
        G::gene(&self.k, self.row, self.length, index.into())
    }

    /// The sum of `term(i)` for each `i` below `length`, as by [`Tracer::sum`]. A GPU scores an objective that is made
    /// of such sums in the kernel that breeds the candidate, with eight threads.
    #[track_caller]
    pub fn sum<T: Number>(&self, length: impl Into<Val<u32>>, term: impl Fn(Val<u32>) -> Val<T>) -> Val<T> {
        self.note_strands();
        self.k.sum(length, term)
    }

    /// Adds the constraint `excess <= 0`.
    #[track_caller]
    pub fn subject_to<T: Number>(&self, excess: Val<T>) {
        self.violation.update(|violation| violation + score::positive_part(excess.cast()));
    }

    /// Random numbers of this evaluation alone, for a noisy objective. It can be opened once.
    #[track_caller]
    pub fn stream(&self) -> Stream {
        self.k.claim("the candidate's stream");
        self.k.forbid_in_loops("a stream that is opened in a loop gives the same draws in each pass");
        Stream::for_sub_item(&self.k, Key::new(self.k.seed(), "objective", self.generation), 0)
    }

    pub(crate) fn note_strands(&self) {
        self.has_strands.set(true);
    }

    pub(crate) fn has_strands(&self) -> bool {
        self.has_strands.get()
    }

    pub(crate) fn violation(&self) -> Val<f64> {
        self.violation.get()
    }
}

impl<G: Genome> fmt::Debug for Genes<G> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Genes").field("length", &self.length).finish_non_exhaustive()
    }
}
