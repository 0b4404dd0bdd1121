//! Choosing parents.

use super::{ranks, require_members};
use crate::engine::{Draws, Ranking, Scope, Slot, Stage};
use crate::error::require;
use crate::score::{Rank, is_better};
use crate::{Result, Score};
use astragal_gpu_runtime::{Buffer, Device, Hasher, Job, Seed};
use astragal_kernel::{Traced, Val};
use astragal_rng::{Random, Stream};

/// How a parent is drawn. Of equal scores, the lower index counts as the better.
///
/// For tournaments and ranks, all members are entered equally often in a generation, which keeps chance from losing good ones.
#[derive(Debug, Clone, Copy, PartialEq)]
#[non_exhaustive]
pub enum Selection {
    /// The best of some members, drawn with replacement.
    Tournament {
        /// The number of members drawn, from 1 to 1,024.
        size: u32,
    },
    /// Chances that fall linearly with rank: of n, the one at place r from 0 has `(s - (s - 1) (2r + 1) / n) / n`.
    Rank {
        /// s, from 1 to 2: about how many times the average chance the best has.
        pressure: f64,
    },
    /// Any of the best.
    Truncation {
        /// The share of the members that count as the best, above 0 and up to 1. Their number is rounded up.
        fraction: f64,
    },
}

/// Where tournaments get their members. Each takes one word, so chances differ by up to 2^-32.
pub(crate) struct Entrants<'s> {
    scope: &'s Scope,
    members: usize,
    own: Stream,
    shared: Stream,
    turn: Val<u32>,
}

impl<'s> Entrants<'s> {
    pub(crate) fn independent(scope: &'s Scope, members: usize, own: Stream) -> Self {
        Self { scope, members, own, shared: own, turn: Val::ZERO }
    }

    /// As many items as there are members share each draw, and count on from it. So all enter equally often.
    pub(crate) fn in_turn(scope: &'s Scope, members: usize, own: Stream) -> Self {
        let count = scope.setting("members", members as u32);
        let round = scope.member.ge(count).choose(|| scope.member / count, || Val::ZERO);
        Self {
            scope,
            members,
            own,
            shared: scope.stream_of(round, Draws::Entrants, 0),
            turn: scope.member - round * count,
        }
    }

    fn next(&self) -> (Val<u32>, Rank<Traced>) {
        let count = self.scope.setting("members", self.members as u32);
        let member = self.shared.next_u32().mul_high(count) + self.turn;
        let member = member.ge(count).select(member - count, member);
        (member, self.scope.score(member))
    }
}

impl Selection {
    /// Draws the indices of `count` parents, given a number or a [`Score`] for each member.
    pub fn draw<S: Into<Score> + Copy>(
        self,
        device: &Device,
        seed: Seed,
        scores: &[S],
        count: usize,
    ) -> Result<Vec<usize>> {
        self.validate()?;
        require_members(scores.len())?;
        require!(count <= u32::MAX as usize, "at most {} parents can be drawn at once", u32::MAX);
        let stage = Stage::alone("selection", &[Slot::Candidates], |scope| {
            let parent = self.pick(&Entrants::in_turn(scope, scores.len(), scope.stream(Draws::Parents, 0)));
            scope.rows(Slot::Candidates, 1).set(0, parent);
        })?;
        let mut ranked = Buffer::from_array(device, ndarray::aview2(&ranks(scores)))?;
        let (mut ranking, mut parents) =
            (Ranking::new(device, scores.len())?, Buffer::<u32>::zeros(device, &[count, 1])?);
        if self.needs_places() {
            ranking.sort(&ranked)?;
        }
        let job = stage.supply(stage.job(seed, count), Slot::Scores, &mut ranked);
        stage
            .supply(stage.supply(job, Slot::MemberOrder, &mut ranking.order), Slot::Candidates, &mut parents)
            .solve(device)?;
        Ok(parents.to_vec()?.into_iter().map(|parent| parent as usize).collect())
    }

    pub(crate) fn needs_places(self) -> bool {
        matches!(self, Self::Truncation { .. })
    }

    pub(crate) fn pick(self, entrants: &Entrants<'_>) -> Val<u32> {
        let Entrants { scope, members, own: random, .. } = *entrants;
        let anyone = || entrants.next();
        let beats = |(one, its): (Val<u32>, _), (other, others)| {
            is_better(its, others) | (!is_better(others, its) & one.lt(other))
        };
        match self {
            Self::Tournament { size } => {
                let best = scope.k.var(anyone());
                scope.k.for_range(1, size, |_: Val<u32>| {
                    let rival = anyone();
                    best.update(|best| beats(rival, best).select(rival, best));
                });
                best.get().0
            }
            // Taking the better of two with the probability s / 2 gives just those chances, without a sort.
            Self::Rank { pressure } => {
                let (one, other) = (anyone(), anyone());
                beats(one, other)
                    .eq(scope.chance("pressure", pressure / 2.0)(random.next_u32()))
                    .select(one.0, other.0)
            }
            Self::Truncation { fraction } => {
                // The slack keeps a share such as 0.07 of 100 from rounding up to 8.
                let best =
                    scope.setting("eligible", (fraction * members as f64 * (1.0 - 1e-12)).ceil() as u32);
                scope.index(Slot::MemberOrder, random.next_u32().mul_high(best))
            }
        }
    }

    pub(crate) fn validate(self) -> Result<()> {
        match self {
            Self::Tournament { size } => {
                require!((1..=1024).contains(&size), "a tournament has 1 to 1024 members, not {size}");
            }
            Self::Rank { pressure } => {
                require!((1.0..=2.0).contains(&pressure), "the pressure must be from 1 to 2, not {pressure}");
            }
            Self::Truncation { fraction } => {
                require!(
                    fraction > 0.0 && fraction <= 1.0,
                    "the fraction must be above 0 and at most 1, not {fraction}"
                );
            }
        }
        Ok(())
    }

    pub(crate) fn hash(self, hasher: &mut Hasher) {
        match self {
            Self::Tournament { size } => hasher.bytes("tournament").integer(size.into()),
            Self::Rank { pressure } => hasher.bytes("rank").float(pressure),
            Self::Truncation { fraction } => hasher.bytes("truncation").float(fraction),
        };
    }
}
