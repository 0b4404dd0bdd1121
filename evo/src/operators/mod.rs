//! The operators of a genetic algorithm, and populations to use them on alone.

mod population;
mod selection;
mod survival;
mod variation;

pub use population::Population;
pub(crate) use selection::Entrants;
pub use selection::Selection;
pub use survival::Survival;
pub use variation::{Crossover, Mutation};

use crate::error::require;
use crate::{Result, Score};

const MOST_MEMBERS: usize = 1 << 20;

pub(crate) fn require_members(members: usize) -> Result<()> {
    require!(
        (1..=MOST_MEMBERS).contains(&members),
        "a population has 1 to {MOST_MEMBERS} members, not {members}"
    );
    Ok(())
}

fn ranks<S: Into<Score> + Copy>(scores: &[S]) -> Vec<[u64; 2]> {
    scores.iter().map(|&score| score.into().rank()).collect()
}
