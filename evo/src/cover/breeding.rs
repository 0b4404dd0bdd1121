//! A genetic algorithm for sparse sets.

use crate::algorithms::Algorithm;
use crate::engine::{Draws, Scope, Slot};
use crate::operators::Entrants;
use crate::{Bits, Genome, Result, Selection};
use astragal_gpu_runtime::Hasher;
use astragal_kernel::Rows;
use astragal_rng::Random;

/// Each member is crossed uniformly with the winner of a tournament, and competes with its own child.
///
/// The mutation only drops columns, and leaves it to the repair to add some: a column added at random is nearly always
/// dear and redundant.
#[derive(Debug)]
pub(super) struct Breeding;

impl Algorithm<Bits> for Breeding {
    fn validate(&self, _: &Bits, _: usize) -> Result<()> {
        Ok(())
    }

    fn hash(&self, _: &mut Hasher) {}

    fn propose(&self, scope: &Scope, genome: &Bits, members: usize, child: Rows<u32>) {
        let mate = Selection::Tournament { size: 2 }.pick(&Entrants::in_turn(
            scope,
            members,
            scope.stream(Draws::Parents, 0),
        ));
        let parents =
            [scope.member, mate].map(|parent| scope.row::<u32>(Slot::Members, genome.width(), parent));
        scope.sweep(
            genome.width(),
            Draws::Genes,
            |word| parents.map(|parent| parent.get(word)),
            |word, [own, other], noise| {
                let swapped = noise.next_u32();
                // Seven bits in eight are set.
                let kept = noise.next_u32() | noise.next_u32() | noise.next_u32();
                child.set(word, (own ^ ((own ^ other) & swapped)) & kept);
            },
        );
    }
}
