//! The loop of a run.

use super::cluster::Rank;
use super::device_worker::BatchControl;
use super::erased::{AnyJob, Fallible, Fault, Partial, State};
use super::grace::{FetchTimer, with_grace};
use super::pacing::BatchSizer;
use super::stopping::{Limit, has_passed, is_check, next_check};
use super::team::{Completed, Team};
use super::{Control, JobShape, Progress, Shard, Status};
use crate::{Device, Error};
use std::ops::Range;
use std::time::{Duration, Instant};

/// A [`Run`](super::Run) without the types of its job.
pub(super) trait AnyRun {
    fn position(&mut self) -> Place<'_>;
    /// The items of the current round, or those of the shard as long as any are left.
    fn round(&self) -> Option<Range<u64>>;
    fn has_begun(&self) -> bool;
    /// Adds the result of further items of the round, or with `replaces` that of all its items so far.
    fn add(&mut self, partial: Partial, replaces: bool);
    fn end_round(&mut self, device: &Device);
    fn has_stop_rule(&self) -> bool;
    /// Whether the stop rule accepts the output from so many samples.
    fn is_enough(&self, samples: u64) -> Fallible<bool>;
    fn next_save(&self) -> Option<Instant>;
    /// Hands the run to its checkpoint, which writes it now or in its turn.
    fn save(&mut self, control: &Control<'_>, now: bool);
    fn pack(&self) -> Result<Vec<u8>, Error>;
    fn unpack(&mut self, position: &[u8]) -> Result<(), Error>;
    fn add_time(&mut self, time: Duration);
}

/// How far a run has got.
pub(super) struct Place<'a> {
    pub shard: Option<Shard>,
    pub rounds: &'a mut u64,
    /// The items of the current round that are done.
    pub items: &'a mut u64,
    pub state: &'a mut State,
}

pub(super) fn advance(
    job: &dyn AnyJob,
    run: &mut dyn AnyRun,
    devices: &[Device],
    control: &Control<'_>,
) -> Fallible<Status> {
    let shard = run.position().shard;
    if run.has_stop_rule() && (job.shape().grain().is_none() || shard.is_some()) {
        return Err(
            Error::Invalid("only a whole job with samples can end when it is good enough".into()).into()
        );
    }
    let may_spoil_rows = control.end_of_grace.is_some();
    let may_give_up = control.cluster.is_none() && (job.shape() != JobShape::InPlace || may_spoil_rows);
    let control = &control.with_grace(control.grace.filter(|_| may_give_up));
    if let Some(grace) = control.grace {
        return with_grace(grace, control, devices, |devices| match lead(job, run, devices, None, control) {
            Err(_) if devices.iter().any(Device::is_interrupted) => Ok(Status::Cancelled),
            status => status,
        });
    }
    let Some(cluster) = control.cluster else { return lead(job, run, devices, None, control) };
    let mut rank = Rank::new(job, shard, cluster, *control)?;
    if cluster.rank() > 0 {
        let (position, status) = rank.follow(devices)?;
        run.unpack(&position)?;
        return Ok(status);
    }
    let outcome = lead(job, run, devices, Some(&mut rank), control);
    rank.dismiss(&|| run.pack(), &outcome)?;
    outcome
}

fn lead(
    job: &dyn AnyJob,
    run: &mut dyn AnyRun,
    devices: &[Device],
    mut ranks: Option<&mut Rank<'_>>,
    control: &Control<'_>,
) -> Fallible<Status> {
    let mut team = run.round().map(|_| Team::new(job, devices, ranks.is_some())).transpose();
    if let Some(ranks) = &mut ranks {
        let assembled = ranks.await_ready(team.as_mut().ok().and_then(Option::as_mut));
        team = team.and_then(|team| assembled.map(|()| team));
    }
    if matches!(team, Ok(None)) && !run.has_begun() {
        // A shard without items has to be there for the merge too.
        run.save(control, false);
    }
    let started = Instant::now();
    let status = team?.map_or(Ok(Status::Finished), |team| {
        let (ranks, flushed_rounds) = (ranks.filter(|_| team.is_shared), *run.position().rounds);
        let (limit, rounds_sizer) = (Limit::new(control), BatchSizer::new(1));
        let (fetch_timer, furthest) = (FetchTimer::new(control.grace.is_some()), 0);
        let status = Driver {
            job,
            run,
            team,
            ranks,
            control,
            limit,
            fetch_timer,
            rounds_sizer,
            flushed_rounds,
            furthest,
        }
        .drive();
        match status {
            // Many short jobs in a row must not each wait for the disk.
            Ok(Status::Finished | Status::Accepted(_)) => run.save(control, false),
            // A file without work would only make the corrected problem a foreign one.
            Err(_) if !run.has_begun() => {}
            _ => run.save(control, true),
        }
        status
    });
    run.add_time(started.elapsed());
    status
}

struct Driver<'d, 'j, 'r> {
    job: &'j dyn AnyJob,
    run: &'d mut dyn AnyRun,
    team: Team<'j>,
    ranks: Option<&'d mut Rank<'r>>,
    control: &'d Control<'d>,
    limit: Limit,
    fetch_timer: FetchTimer,
    rounds_sizer: BatchSizer,
    /// The rounds that the state on the host has had. A worker may be ahead of it.
    flushed_rounds: u64,
    /// The last item that a pass has got to.
    furthest: u64,
}

impl Driver<'_, '_, '_> {
    fn drive(mut self) -> Fallible<Status> {
        loop {
            let status = match self.run.round() {
                Some(round) => self.do_next(round),
                None => Ok(Some(Status::Finished)),
            };
            // If the last rounds are lost with their device, another does them again.
            let status =
                status.and_then(|status| Ok(if status.is_some() && self.flush()? { status } else { None }));
            self.team.setbacks.drain(..).for_each(|setback| self.control.report_setback(setback));
            if let Some(status) = status? {
                return Ok(status);
            }
        }
    }

    /// Does the next piece of work, or says why the run ends here.
    fn do_next(&mut self, round: Range<u64>) -> Fallible<Option<Status>> {
        if round.start > round.end {
            return Err(Error::Invalid(format!("the range of items {round:?} ends before it starts")).into());
        }
        let (Place { rounds: &mut rounds, items: &mut items, .. }, shape) =
            (self.run.position(), self.job.shape());
        let (next, grain) = (round.start + items, shape.grain());
        // The round under way does not count, and can be left as it is, unless it is the first.
        let (done, begun) = grain.map_or((rounds, rounds), |grain| (next / grain, next.div_ceil(grain)));
        let is_cancelled =
            self.control.is_cancelled() || self.ranks.as_ref().is_some_and(|ranks| ranks.is_cancelled);
        // A job that has gone past its end does that pass again, and has no result until then.
        if next >= self.furthest {
            self.limit.apply_deadline(begun);
            let checks = done == begun && is_check(done) && self.run.has_stop_rule();
            let stops = done == begun && done >= self.limit.work;
            if shape == JobShape::Passes && items > 0 && (checks || stops || is_cancelled) {
                self.furthest = next;
                self.end_round();
                return Ok(None);
            } else if checks && self.run.is_enough(done)? {
                return Ok(Some(Status::Accepted(done)));
            } else if stops {
                return Ok(Some(Status::Stopped(done)));
            } else if is_cancelled {
                return Ok(Some(Status::Cancelled));
            }
        }

        if !self.run_rounds(&round, grain.map_or(self.limit.work.saturating_sub(done), |_| 0))?
            && self.flush()?
        {
            let check = if self.run.has_stop_rule() { next_check(done) } else { u64::MAX };
            let end =
                grain.map_or(u64::MAX, |grain| check.min(self.limit.work.max(begun)).saturating_mul(grain));
            let is_repeated = next < self.furthest;
            self.run_items(
                round.clone(),
                next..if is_repeated { round.end } else { end.min(round.end) },
                is_repeated,
            )?;
        }
        if has_passed(self.fetch_timer.0) {
            let started = Instant::now();
            self.flush()?;
            let collecting = self.team.members.iter().map(|member| member.overhead).fold(0.0, f64::max);
            self.fetch_timer.done(started.elapsed() + Duration::from_secs_f64(collecting));
        }
        if has_passed(self.run.next_save()) && self.flush()? {
            self.run.save(self.control, true);
        }
        Ok(None)
    }

    /// Lets a lone worker do up to so many whole rounds, and says whether it has taken that on.
    fn run_rounds(&mut self, round: &Range<u64>, most: u64) -> Fallible<bool> {
        let position = self.run.position();
        if self.team.is_shared || *position.items > 0 || most == 0 {
            return Ok(false);
        }
        let started = Instant::now();
        match self.team.members[0].worker.run_rounds(position.state, most.min(self.rounds_sizer.size())) {
            Ok(0) => return Ok(false),
            Ok(rounds) => {
                self.rounds_sizer.observe(rounds, started.elapsed());
                *position.rounds += rounds;
                self.control.report(Progress {
                    rounds: *position.rounds,
                    next_item: round.end,
                    end_item: round.end,
                });
                // The next round is likely to be as slow, and giving it up must not lose this one.
                if self.control.grace.is_some_and(|grace| started.elapsed() > grace / 2) {
                    self.flush()?;
                }
            }
            Err(error) => self.replace_worker(error)?,
        }
        Ok(true)
    }

    /// Brings the state back from a lone worker, and says whether that has worked.
    fn flush(&mut self) -> Fallible<bool> {
        let flushed = self.team.members[0].worker.flush(self.run.position().state);
        let has_worked = flushed.is_ok();
        flushed.or_else(|error| self.replace_worker(error))?;
        self.flushed_rounds = *self.run.position().rounds;
        Ok(has_worked)
    }

    fn replace_worker(&mut self, error: Fault) -> Fallible<()> {
        (*self.run.position().rounds, self.rounds_sizer) = (self.flushed_rounds, BatchSizer::new(1));
        self.team.dismiss(0, error)
    }

    /// Does these items of a round, or as many as come before a stop or a save. A pass that is done again is not broken off.
    fn run_items(&mut self, round: Range<u64>, items: Range<u64>, is_repeated: bool) -> Fallible<()> {
        // Items that workers keep are in no result that could be fetched.
        let fetch_timer = self.fetch_timer.0.filter(|_| !self.job.keeps_items(self.run.position().state));
        let (moments, control) = ([self.limit.deadline, self.run.next_save(), fetch_timer], self.control);
        let (job, position, team) = (self.job, self.run.position(), &mut self.team);
        let (rounds, state, is_shard) = (*position.rounds, &*position.state, position.shard.is_some());
        let report = |next_item| control.report(Progress { rounds, next_item, end_item: round.end });
        let pause = || !is_repeated && (control.is_cancelled() || moments.into_iter().any(has_passed));
        let batches = BatchControl { batch: control.batch, pause: &pause, report: &report };

        // The result of kept items covers what a lone worker may have done of this round.
        let is_kept = team.is_shared && job.keeps_items(state);
        let done = if is_kept {
            let partial = match &mut self.ranks {
                Some(ranks) => ranks.work_keeping(team, state, round.clone())?,
                None => team.work_keeping(
                    state,
                    std::slice::from_ref(&round),
                    BatchControl { pause: &|| control.is_cancelled(), ..batches },
                )?,
            };
            let Some(partial) = partial else { return Ok(()) };
            Completed { partial, end: round.end }
        } else {
            match &mut self.ranks {
                Some(ranks) => {
                    ranks.work(team, state, items, is_repeated).inspect(|done| report(done.end))?
                }
                None => team.work(state, items, batches)?,
            }
        };
        *position.items = done.end - round.start;
        self.run.add(done.partial, is_kept);
        if done.end == round.end && !is_shard {
            // A pass that ends by itself may be done again too.
            self.furthest = if job.shape() == JobShape::Passes && !is_repeated { done.end } else { 0 };
            self.end_round();
        }
        Ok(())
    }

    fn end_round(&mut self) {
        self.run.end_round(&self.team.members[0].device);
        self.flushed_rounds = *self.run.position().rounds;
        self.ranks.iter_mut().for_each(|ranks| ranks.has_sent_state = false);
    }
}
