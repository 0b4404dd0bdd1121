//! A new value for one coordinate of a candidate that would only repeat its member.

use super::lattice::Move;
use crate::engine::{Draws, Scope, Slot};
use crate::genome::Space;
use crate::{Genome, Optimizer, Real, Reals};
use astragal_kernel::Val;
use astragal_rng::Random;

/// A real coordinate has settled if it moves by less than this fraction of its range.
const SETTLED: f64 = 1e-4;

/// Settled candidates are perturbed in one of so many generations, and refine their real coordinates in the others. All are
/// perturbed at once because a generation takes as long as its longest projection.
const PERIOD: u64 = 8;

/// Gives one of the moves by which the candidate's integers then differ from the member's. Its length is 0 if there is none.
pub(super) fn perturb<F: Real>(scope: &Scope, optimizer: &Optimizer<Reals<F>>) -> Move<F> {
    let (k, genome, random) = (&scope.k, &optimizer.genome, scope.stream(Draws::Repair, 0));
    let (space, width) = (Space::new(scope, genome), genome.width());
    let (x, member) = (scope.rows::<F>(Slot::Candidates, width), scope.own::<F>(Slot::Members, width));
    let (chosen, change) = (random.below(width), k.var((Val::<u32>::ZERO, Val::<F>::ZERO)));
    let (is_same, is_settled) = (k.var(true), k.var(true));
    k.when(scope.generation.gt(0), || {
        k.for_range(0, width, |place: Val<u32>| {
            let gene = (place + chosen) % width;
            let length = x.get(gene) - member.get(gene);
            is_same.update(|all| all & length.eq(0.0));
            is_settled.update(|all| all & length.abs().le(SETTLED * space.free_range(gene)));
            k.when(space.is_whole(gene) & length.ne(0.0), || change.set((gene, length)));
        });
        // A particle would take many generations to come back from a perturbation.
        let is_idle = if optimizer.algorithm.moves_candidates() { is_same.get() } else { is_settled.get() };
        let is_due = (scope.generation % PERIOD).eq(0) | Val::new(genome.integers() == genome.genes());
        k.when(is_idle & is_due, || {
            let from = x.get(chosen);
            x.set(chosen, space.other_value(chosen, from, &random));
            change.set((chosen, x.get(chosen) - from));
        });
    });
    change.get()
}
