//! Bit strings.

use super::cuts::cuts;
use super::{Genome, Mating, require_length};
use crate::engine::{Draws, Noise, Row, Scope};
use crate::{Crossover, Mutation, Result};
use astragal_gpu_runtime::Hasher;
use astragal_kernel::{Rows, Tracer, Val};
use astragal_rng::Random;

/// Strings of bits.
///
/// A buffer holds bit i at `1 << (i % 32)` of word `i / 32`, and zeros beyond the last.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Bits(u32);

impl Bits {
    /// Strings of this length.
    pub fn new(length: usize) -> Result<Self> {
        require_length(length).map(Self)
    }

    /// The bits of a word that are genes.
    fn in_use(self, word: Val<u32>) -> Val<u32> {
        !from_bit(word, Val::new(self.0))
    }
}

/// The bits of a word that are at or after a position in the string.
fn from_bit(word: Val<u32>, position: Val<u32>) -> Val<u32> {
    let all = Val::new(u32::MAX);
    word.lt(position >> 5).select(Val::ZERO, word.eq(position >> 5).select(all << (position & 31), all))
}

/// A word whose bits are each set with a probability. It draws the gaps between them, which are geometric.
fn flips(scope: &Scope, rate: f64, word: Val<u32>, noise: &Noise) -> Val<u32> {
    let (k, log_of_staying) = (scope.k, libm::log1p(-rate));
    let per_log = scope.float::<f64>("gap per log", 1.0 / log_of_staying);
    let gap = |word: Val<u32>| {
        (((word.cast::<f64>() + 0.5) * (-1.0 / (1u64 << 32) as f64)).ln_1p() * per_log)
            .min(32.0)
            .cast::<u32>()
    };
    let first = noise.next_u32();
    let draw = || {
        let (random, flips, position) = (scope.stream(Draws::Mutation, word), k.var(0u32), k.var(gap(first)));
        k.for_range(0, 32, |_: Val<u32>| {
            k.when(position.get().ge(32), || k.break_loop());
            flips.update(|flips| flips | (Val::new(1) << position.get()));
            position.update(|position| position + 1 + gap(random.next_u32()));
        });
        flips.get()
    };
    scope.chance("any flip", -libm::expm1(32.0 * log_of_staying))(first).choose(draw, || Val::ZERO)
}

impl Genome for Bits {
    type Gene = bool;
    type Word = u32;
    const HAS_STRANDS: bool = true;
    const NAME: &'static str = "bit strings";

    fn genes(&self) -> usize {
        self.0 as usize
    }

    fn width(&self) -> u32 {
        self.0.div_ceil(32)
    }

    fn hash(&self, hasher: &mut Hasher) {
        hasher.bytes("bits").integer(self.0.into());
    }

    fn usual_operators(&self) -> (Crossover, Mutation) {
        (Crossover::Uniform, Mutation::BitFlip { rate: 1.0 / f64::from(self.0.max(2)) })
    }

    fn allows_crossover(&self, crossover: Crossover) -> bool {
        matches!(crossover, Crossover::Uniform | Crossover::OnePoint | Crossover::Points { .. })
    }

    fn allows_mutation(&self, mutation: Mutation) -> bool {
        matches!(mutation, Mutation::BitFlip { .. })
    }

    fn encode(&self, genes: &[bool], words: &mut Vec<u32>) -> Result<(), String> {
        words.extend(
            genes.chunks(32).map(|bits| bits.iter().rfold(0, |word, &bit| word << 1 | u32::from(bit))),
        );
        Ok(())
    }

    /// The bits beyond the last gene are 0.
    fn is_row(&self, words: &[u32]) -> bool {
        words.get(self.0 as usize / 32).is_none_or(|last| last >> (self.0 % 32) == 0)
    }

    fn decode(&self, words: &[u32], genes: &mut Vec<bool>) {
        genes.extend((0..self.genes()).map(|bit| words[bit / 32] >> (bit % 32) & 1 == 1));
    }

    fn gene(k: &Tracer, row: Row<u32>, length: u32, index: Val<u32>) -> Val<bool> {
        k.assert(index.lt(length), &format!("an index is out of range for a string of {length} bits"));
        ((row.get(index >> 5) >> (index & 31)) & 1).eq(1)
    }

    fn scatter(&self, scope: &Scope, child: Rows<u32>) {
        scope.sweep(
            self.width(),
            Draws::Genes,
            |_| (),
            |word, (), noise| child.set(word, noise.next_u32() & self.in_use(word)),
        );
    }

    fn breed(
        &self,
        scope: &Scope,
        Mating { parents, crossover, mutation, forced }: Mating<u32>,
        child: Rows<u32>,
    ) {
        let cuts = cuts(scope, crossover, self.0);
        scope.sweep(
            self.width(),
            Draws::Genes,
            |word| parents.map(|parent| parent.get(word)),
            |word, [own, other], noise| {
                let swapped = match crossover {
                    Some(Crossover::Uniform) => noise.next_u32(),
                    _ => cuts.iter().fold(Val::ZERO, |swapped, &cut| swapped ^ from_bit(word, cut)),
                };
                let flips = mutation.map_or(Val::ZERO, |mutation| {
                    (flips(scope, mutation.rate(), word, noise) & self.in_use(word))
                        | (word.eq(forced >> 5).cast::<u32>() << (forced & 31))
                });
                child.set(word, own ^ ((own ^ other) & swapped) ^ flips);
            },
        );
    }
}
