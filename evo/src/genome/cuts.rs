//! Distinct random numbers, for the cuts of a crossover and the partners of differential evolution.

use crate::Crossover;
use crate::engine::{Draws, Scope};
use astragal_kernel::Val;
use astragal_rng::Random;

/// Draws without repeats from the numbers below a bound. It holds those taken, in ascending order.
pub(crate) struct Distinct {
    bound: Val<u32>,
    taken: Vec<Val<u32>>,
}

impl Distinct {
    pub(crate) fn new(bound: Val<u32>, excluded: Option<Val<u32>>) -> Self {
        Self { bound, taken: excluded.into_iter().collect() }
    }

    /// Draws a new number. It takes one word, so chances differ by up to 2^-32.
    pub(crate) fn draw(&mut self, random: &impl Random) -> Val<u32> {
        let among_free = random.next_u32().mul_high(self.bound - self.taken.len() as u32);
        let drawn =
            self.taken.iter().fold(among_free, |number, &taken| number + number.ge(taken).cast::<u32>());
        let mut rising = drawn;
        for taken in &mut self.taken {
            (*taken, rising) = (rising.min(*taken), rising.max(*taken));
        }
        self.taken.push(rising);
        drawn
    }
}

/// The genes from which a child follows the other parent. A short genome has a cut after each gene.
pub(super) fn cuts(scope: &Scope, crossover: Option<Crossover>, genes: u32) -> Vec<Val<u32>> {
    let count = match crossover {
        Some(Crossover::OnePoint) => 1,
        Some(Crossover::Points { count }) => count,
        _ => 0,
    };
    let random = scope.words::<{ Crossover::MOST_POINTS as usize }>(Draws::Cuts, Val::ZERO);
    let mut gaps = Distinct::new(Val::new(genes - 1), None);
    (0..count.min(genes - 1)).map(|_| gaps.draw(&random) + 1).collect()
}
