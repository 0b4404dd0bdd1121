//! Which children take the places of members.

use crate::engine::{Draws, Scope, Slot};
use crate::error::require;
use crate::score::is_better;
use crate::{Genome, Result};
use astragal_gpu_runtime::Hasher;
use astragal_kernel::Val;

/// Who lives on, when there is a child for each member. A child wins a tie.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Survival {
    /// Child i replaces member i, except that the best members yield only to a child that is no worse.
    Elites {
        /// How many are protected; it may be 0.
        count: usize,
    },
    /// The better half of members and children together. It takes two sorts.
    Best,
    /// Child i replaces member i if it is no worse.
    Duel,
    /// A duel in which, in a search, member i is also the first parent of child i. That keeps different solutions alive.
    Crowding,
}

impl Survival {
    pub(crate) fn ranks_members(self) -> bool {
        matches!(self, Self::Best | Self::Elites { count: 2.. })
    }

    pub(crate) fn ranks_candidates(self) -> bool {
        self == Self::Best
    }

    /// Lets a candidate take the member's place, and then calls `on_success`.
    pub(crate) fn apply<G: Genome>(self, scope: &Scope, genome: &G, members: usize, on_success: impl Fn()) {
        let (width, place) = (genome.width(), || scope.index(Slot::MemberPlaces, scope.member));
        let (rival, trial) = match self {
            // The worst member meets the best candidate, and so on: the winners are the better half of all.
            Self::Best => {
                let rival =
                    scope.index(Slot::CandidateOrder, scope.setting("members", members as u32) - 1 - place());
                (scope.row::<G::Word>(Slot::Candidates, width, rival), scope.row(Slot::Trials, 2, rival))
            }
            _ => (scope.own(Slot::Candidates, width), scope.own(Slot::Trials, 2)),
        };
        let protected = match self {
            Self::Elites { count: 0 } => Val::new(false),
            Self::Elites { count: 1 } => scope.member.eq(scope.leader()),
            Self::Elites { count } => place().lt(scope.setting("elites", count as u32)),
            _ => Val::new(true),
        };
        let (member, score) = (scope.rows(Slot::Members, width), scope.rows(Slot::Scores, 2));
        let trial = [trial.get(0), trial.get(1)];
        scope.k.when(!(protected & is_better([score.get(0), score.get(1)], trial)), || {
            scope.sweep(
                width,
                Draws::Genes,
                |column| rival.get(column),
                |column, word, _| member.set(column, word),
            );
            (0u32..).zip(trial).for_each(|(column, word)| score.set(column, word));
            on_success();
        });
    }

    pub(crate) fn validate(self, members: usize) -> Result<()> {
        if let Self::Elites { count } = self {
            require!(count <= members, "there are {count} elites among {members} members");
        }
        Ok(())
    }

    pub(crate) fn hash(self, hasher: &mut Hasher) {
        match self {
            Self::Elites { count } => hasher.bytes("elites").integer(count as u64),
            Self::Best => hasher.bytes("best"),
            Self::Duel => hasher.bytes("duel"),
            Self::Crowding => hasher.bytes("crowding"),
        };
    }
}
