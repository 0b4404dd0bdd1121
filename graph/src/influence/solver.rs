//! The job that finds seeds. Its rounds take turns: one samples sets and covers them, and the next checks the seeds
//! on other sets, which are counted and not stored. Where workers share the sets, the cover takes rounds of its own.

use super::bounds::{GREEDY_RATIO, PoolSizes, Share, failure_probability, tail_exponent};
use super::cover::{Cover, Gains, Part, Selection, Standing, select};
use super::draws::Purpose;
use super::pool::Pool;
use super::scoring::{Counts, spreads};
use super::search::Tally;
use super::{Effort, InfluenceProblem, InfluenceResult, MOST_SAMPLES, REVISION, check_count};
use crate::{Error, Result};
use astragal_gpu_runtime::{Device, Digest, Estimate, Job, Seed, Worker};
use serde::{Deserialize, Serialize};
use std::ops::Range;

/// With a fixed number of sets, the check ends at this relative error, and has at least this many sets.
const CHECK_ERROR: f64 = 0.002;
const LEAST_CHECKING_SETS: u64 = 10_000;

/// Where all candidates are wanted, there is nothing to prove, and the sets only put them in order.
const SETS_WITHOUT_CHOICE: u64 = 1 << 18;

pub(super) struct InfluenceJob {
    problem: InfluenceProblem,
    standings: Vec<Standing>,
    seed: Seed,
    effort: Effort,
    /// `None` for a fixed number of sets.
    sizing: Option<PoolSizes>,
    first_sets: u64,
    has_choice: bool,
}

#[derive(Serialize, Deserialize)]
pub(super) struct State {
    stage: Stage,
    /// The last seeds that were checked, with their [`Tally::FirstSeed`].
    checked: Option<(Selection, Counts)>,
}

#[derive(Serialize, Deserialize)]
enum Stage {
    /// Grows the first pool to this many sets.
    Choosing(u64),
    /// Covers those sets, if no one worker has had them all.
    Covering(Cover),
    /// Checks seeds on this many sets.
    Checking(Selection, u64),
    Done,
}

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Partial {
    /// The cover of all sets up to the last of the items.
    selection: Option<Selection>,
    gains: Gains,
    counts: Counts,
}

impl InfluenceJob {
    pub(super) fn new(problem: InfluenceProblem, seed: Seed, effort: Effort) -> Result<Self> {
        let candidates = problem.eligible()?.count();
        let (sizing, first_sets) = match effort {
            Effort::Sets(sets) => check_count("sets", sets).map(|()| (None, sets))?,
            Effort::Epsilon(epsilon) if epsilon > 0.0 && epsilon < GREEDY_RATIO => {
                let nodes = problem.network.graph().nodes();
                let sizing = PoolSizes::new(nodes, candidates, problem.k, epsilon);
                let (all, first) = (Share::new(MOST_SAMPLES, MOST_SAMPLES), sizing.sizes[0]);
                if !sizing.certifies(all, all) {
                    return Err(unreachable_epsilon(epsilon));
                }
                if candidates == problem.k { (None, SETS_WITHOUT_CHOICE) } else { (Some(sizing), first) }
            }
            Effort::Epsilon(epsilon) => {
                return Err(Error::Invalid(format!(
                    "epsilon must lie between 0 and 1 - 1/e = 0.632, not {epsilon}"
                )));
            }
        };
        let (standings, has_choice) = (problem.standings()?, candidates > problem.k);
        Ok(Self { standings, problem, seed, effort, sizing, first_sets, has_choice })
    }

    fn checking_sets(&self, selection: &Selection) -> u64 {
        let odds = (selection.sets - selection.covered) as f64 / selection.covered as f64;
        match self.sizing {
            Some(_) => selection.sets,
            None => selection.sets.min((odds / (CHECK_ERROR * CHECK_ERROR)) as u64).max(LEAST_CHECKING_SETS),
        }
    }

    /// The size of the next try, if these seeds will not do.
    fn next_sets(&self, selection: &Selection, counts: &Counts) -> Option<u64> {
        let (chosen, checked) = (Share::new(selection.covered, selection.sets), counts.share());
        let sizing = self.sizing.as_ref().filter(|sizing| !sizing.certifies(chosen, checked))?;
        sizing.next(selection.sets, chosen, checked)
    }

    fn result(&self, selection: Selection, counts: &Counts) -> InfluenceResult {
        let (nodes, fixed) = (self.problem.network.graph().nodes(), self.problem.fixed.len());
        let tail_exponent =
            self.sizing.as_ref().map_or(tail_exponent(nodes, 1), |sizing| sizing.tail_exponent);
        let best_cover = (selection.covered as f64 / GREEDY_RATIO).min(selection.ceiling as f64);
        let upper_bound = nodes as f64
            * Share { hits: best_cover, sets: selection.sets as f64 }.at_most(tail_exponent).min(1.0);
        let lower_bound =
            (nodes as f64 * counts.share().at_least(tail_exponent)).max(selection.seeds.len() as f64);
        let at_last_size = self.sizing.as_ref().filter(|sizing| sizing.sizes.last() == Some(&selection.sets));
        let certain = match self.has_choice || selection.seeds.is_empty() {
            true => at_last_size.map_or(0.0, |sizing| sizing.target),
            false => 1.0,
        };
        let spread_by_k: Vec<_> =
            spreads(counts, nodes, selection.seeds.len()).into_iter().skip(fixed).collect();
        InfluenceResult {
            seeds: selection.seeds.into_iter().skip(fixed).collect(),
            spread: spread_by_k.last().copied().unwrap_or(Estimate { value: f64::NAN, error: f64::NAN }),
            spread_by_k,
            lower_bound,
            upper_bound,
            guarantee: (lower_bound / upper_bound).clamp(certain, 1.0),
            failure_probability: failure_probability(nodes),
            sets: selection.sets,
            members: selection.members,
            checking_sets: counts.samples,
        }
    }
}

fn unreachable_epsilon(epsilon: f64) -> Error {
    Error::Invalid(format!(
        "an epsilon of {epsilon:?} needs more than the limit of {MOST_SAMPLES} sets; raise it"
    ))
}

impl Job for InfluenceJob {
    type State = State;
    type Partial = Partial;
    type Output = InfluenceResult;
    type Error = Error;

    fn name(&self) -> &str {
        "influence"
    }

    fn revision(&self) -> u64 {
        REVISION
    }

    fn fingerprint(&self) -> Result<Digest> {
        let mut hasher = self.problem.network.hasher(self.seed);
        hasher
            .integer(self.problem.k as u64)
            .bytes(self.standings.iter().map(|&standing| standing as u8).collect::<Vec<_>>());
        Ok(match self.effort {
            Effort::Epsilon(epsilon) => hasher.integer(0).float(epsilon).finish(),
            Effort::Sets(sets) => hasher.integer(1).integer(sets).finish(),
        })
    }

    fn start(&self) -> State {
        State { stage: Stage::Choosing(self.first_sets), checked: None }
    }

    fn round(&self, state: &State) -> Option<Range<u64>> {
        match state.stage {
            Stage::Choosing(sets) => {
                Some(state.checked.as_ref().map_or(0, |(selection, _)| selection.sets)..sets)
            }
            Stage::Covering(Cover { sets, .. }) | Stage::Checking(_, sets) => Some(0..sets),
            Stage::Done => None,
        }
    }

    fn keeps_items(&self, state: &State) -> bool {
        matches!(state.stage, Stage::Choosing(_) | Stage::Covering(_))
    }

    fn worker(&self, device: &Device) -> Result<Box<dyn Worker<Self> + '_>> {
        let mut pool = Pool::new(&self.problem.network, device, self.seed)?;
        let least_batch = pool.store.search().least_batch();
        Ok(Box::new(InfluenceWorker {
            job: self,
            pool,
            least_batch,
            part: None,
            grown: false,
            cover: None,
            checked: 0,
        }))
    }

    fn merge(&self, earlier: &mut Partial, later: Partial) {
        earlier.selection = later.selection.or(earlier.selection.take());
        earlier.gains.add(later.gains);
        earlier.counts.add(later.counts);
    }

    fn step(&self, state: &mut State, result: Partial) {
        let check = |selection: Selection| {
            let sets = self.checking_sets(&selection);
            Stage::Checking(selection, sets)
        };
        state.stage = match std::mem::replace(&mut state.stage, Stage::Done) {
            Stage::Choosing(sets) => result.selection.map_or(Stage::Covering(Cover::new(sets)), check),
            Stage::Covering(mut cover) => {
                let selection =
                    result.selection.or_else(|| cover.step(result.gains, &self.standings, self.problem.k));
                selection.map_or(Stage::Covering(cover), check)
            }
            Stage::Checking(selection, _) => {
                let next = self.next_sets(&selection, &result.counts);
                state.checked = Some((selection, result.counts));
                next.map_or(Stage::Done, Stage::Choosing)
            }
            Stage::Done => Stage::Done,
        };
    }

    fn output(&self, state: State, unfinished: Partial) -> Result<InfluenceResult> {
        let none = Selection { seeds: Vec::new(), sets: 0, members: 0, covered: 0, ceiling: 0 };
        let (selection, counts) = match (state.checked, state.stage) {
            (Some(checked), _) => checked,
            (None, Stage::Checking(selection, _)) => (selection, unfinished.counts),
            (None, _) => (unfinished.selection.unwrap_or(none), Counts::default()),
        };
        Ok(self.result(selection, &counts))
    }
}

struct InfluenceWorker<'j> {
    job: &'j InfluenceJob,
    pool: Pool,
    least_batch: u64,
    /// The worker's part of the cover, if it shares the sets with others.
    part: Option<Part>,
    /// What has been asked for since the last collection.
    grown: bool,
    cover: Option<Cover>,
    checked: u64,
}

impl Worker<InfluenceJob> for InfluenceWorker<'_> {
    fn least_batch(&self) -> u64 {
        self.least_batch
    }

    fn share(&mut self) {
        self.part = Some(Part::default());
    }

    fn run(&mut self, state: &State, items: Range<u64>) -> Result<()> {
        match (&state.stage, self.job.effort) {
            (&Stage::Choosing(sets), Effort::Epsilon(epsilon)) if sets > MOST_SAMPLES => {
                Err(unreachable_epsilon(epsilon))
            }
            (Stage::Choosing(_), _) if self.part.is_some() => self.pool.assign(items),
            (Stage::Covering(cover), _) if self.part.is_some() => {
                self.cover.get_or_insert_with(|| cover.clone());
                self.pool.assign(items)
            }
            (&Stage::Choosing(sets) | &Stage::Covering(Cover { sets, .. }), _) => {
                // The pool also makes up for the items that it was not given, as after a resume.
                self.grown = true;
                self.pool.extend(items.end, sets)
            }
            (Stage::Checking(selection, _), _) => {
                self.checked += items.end - items.start;
                let key = Purpose::Checking.key(self.job.seed);
                self.pool.store.search().tally(Tally::FirstSeed(&selection.seeds), key, items)
            }
            (Stage::Done, _) => Ok(()),
        }
    }

    fn collect(&mut self) -> Result<Partial> {
        let InfluenceJob { standings, problem, .. } = self.job;
        let selection = std::mem::take(&mut self.grown).then(|| select(&mut self.pool, standings, problem.k));
        let counts =
            Counts { samples: std::mem::take(&mut self.checked), counts: self.pool.store.search().take()? };
        let gains =
            self.part.as_mut().zip(self.cover.take()).map(|(part, cover)| part.gains(&mut self.pool, &cover));
        Ok(Partial {
            selection: selection.transpose()?,
            gains: gains.transpose()?.unwrap_or_default(),
            counts,
        })
    }
}
