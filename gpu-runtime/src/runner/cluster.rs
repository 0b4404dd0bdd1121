//! Several processes on one run.
//!
//! Rank 0 drives the run, and the others follow its orders. For each slice of a round it sends out where the ranks' parts
//! begin and end, and the state if that is new. Orders go down a binomial tree. Replies come up it, and since a rank's subtree
//! is a run of ranks, their results merge on the way in the order of the items.

use super::device_worker::BatchControl;
use super::erased::{AnyJob, Fallible, Fault, Partial, State};
use super::pacing::SliceSizer;
use super::snapshot::{pack, unpack};
use super::team::{Completed, Team, without};
use super::{Control, JobShape, Setback, Shard, Status};
use crate::{Device, Digest, Error, Hasher, Result};
use serde::{Deserialize, Serialize};
use std::ops::Range;
use std::time::Instant;

/// Processes, numbered from 0, that can send each other bytes. The crate `astragal-mpi` has one for MPI.
///
/// A rank that gives up outside [`Run::advance`](crate::Run::advance) has to end the others, or they wait for it.
pub trait Cluster: Sync {
    /// The number of this process.
    fn rank(&self) -> usize;

    /// The number of processes.
    fn size(&self) -> usize;

    /// Sends a message. It may wait until that is received.
    fn send(&self, to: usize, message: &[u8]) -> Result<()>;

    /// Waits for the next message from one rank.
    fn receive(&self, from: usize) -> Result<Vec<u8>>;
}

#[derive(Serialize, Deserialize)]
enum Order {
    /// A task, with the state if that is new.
    Work(#[serde(with = "serde_bytes")] Option<Vec<u8>>, Task),
    /// The end of the run, with its position.
    End(#[serde(with = "serde_bytes")] Vec<u8>, Status),
    Fail(usize, String),
}

#[derive(Clone, Serialize, Deserialize)]
enum Task {
    /// Rank r does the items from entry r to the next. It may break off if it is cancelled, unless the slice is needed.
    Slice { cuts: Vec<u64>, is_needed: bool },
    /// A whole round of items that the workers keep.
    Keeping(Range<u64>),
}

/// What a run of ranks has done.
#[derive(Default, Serialize, Deserialize)]
struct Reply {
    #[serde(skip)]
    partial: Partial,
    /// The partial result on its way to another rank.
    #[serde(with = "serde_bytes")]
    packed: Option<Vec<u8>>,
    reports: Vec<RankReport>,
    is_cancelled: bool,
    setbacks: Vec<Setback>,
    /// The lowest rank that has failed, and its error.
    error: Option<(usize, String)>,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
struct RankReport {
    /// Tells ranks with another job.
    job: Digest,
    least_items: u64,
    seconds: f64,
    /// The part of `seconds` that collecting took.
    overhead: f64,
}

/// One rank's part in a run.
pub(super) struct Rank<'a> {
    job: &'a dyn AnyJob,
    identity: Digest,
    cluster: &'a dyn Cluster,
    control: Control<'a>,
    /// The items that all ranks keep, and those that this one does.
    kept: [Vec<Range<u64>>; 2],
    own_error: Option<Fault>,
    /// Each rank's slice size. This field and the later ones are for rank 0.
    sizers: Vec<SliceSizer>,
    failed_rank: usize,
    pub has_sent_state: bool,
    pub is_cancelled: bool,
}

impl<'a> Rank<'a> {
    pub(super) fn new(
        job: &'a dyn AnyJob,
        shard: Option<Shard>,
        cluster: &'a dyn Cluster,
        control: Control<'a>,
    ) -> Fallible<Self> {
        if job.shape() == JobShape::InPlace {
            return Err(Error::Invalid(format!(
                "{} changes buffers in place, so ranks cannot share it",
                job.name()
            ))
            .into());
        }
        let (kept, own_error, sizers, failed_rank, has_sent_state, is_cancelled) = Default::default();
        let identity = Hasher::new()
            .bytes(format!("{} {shard:?}", job.name()))
            .digest(job.fingerprint()?)
            .integer(job.revision())
            .finish();
        Ok(Self {
            job,
            identity,
            cluster,
            control,
            kept,
            own_error,
            sizers,
            failed_rank,
            has_sent_state,
            is_cancelled,
        })
    }

    fn parent(&self) -> usize {
        self.cluster.rank() & (self.cluster.rank() - 1)
    }

    /// This rank's children in the tree, in ascending order.
    fn children(&self) -> impl DoubleEndedIterator<Item = usize> + use<> {
        let (rank, size) = (self.cluster.rank(), self.cluster.size());
        (0..rank.trailing_zeros()).map(move |bit| rank + (1 << bit)).filter(move |&child| child < size)
    }

    fn pass_down(&self, order: &[u8]) -> Result<()> {
        self.children().rev().try_for_each(|child| self.cluster.send(child, order))
    }

    /// Does this rank's part of a task, or none before the first, and adds the replies of its children.
    fn reply(&mut self, team: Option<&mut Team<'_>>, task: Option<(&State, &Task)>) -> Result<Reply> {
        let (started, rank, mut reply) = (Instant::now(), self.cluster.rank(), Reply::default());
        let mut report = RankReport { job: self.identity, least_items: 1, seconds: 0.0, overhead: 0.0 };
        if let Some(team) = team {
            match task.map(|(state, task)| self.do_part(team, state, task)) {
                Some(Ok(partial)) => reply.partial = partial,
                Some(Err(error)) => self.own_error = Some(error),
                None => {}
            }
            report.least_items = team.members.iter().map(|member| member.sizer.least).sum();
            report.overhead = team.members.iter().map(|member| member.overhead).fold(0.0, f64::max);
            for mut setback in team.setbacks.drain(..) {
                if let Setback::Device { device, .. } = &mut setback {
                    *device += &format!(" of rank {rank}");
                }
                reply.setbacks.push(setback);
            }
        }
        reply.reports.push(RankReport { seconds: started.elapsed().as_secs_f64(), ..report });
        reply.error = self.own_error.as_ref().map(|error| (rank, error.to_string()));
        reply.is_cancelled = self.control.is_cancelled();
        for child in self.children() {
            let later: Reply = unpack(&self.cluster.receive(child)?)?;
            self.job.merge(
                &mut reply.partial,
                later.packed.map(|bytes| self.job.unpack_partial(&bytes)).transpose()?,
            );
            reply.reports.extend(later.reports);
            reply.setbacks.extend(later.setbacks);
            reply.is_cancelled |= later.is_cancelled;
            reply.error = reply.error.or(later.error);
        }
        Ok(reply)
    }

    fn do_part(&mut self, team: &mut Team<'_>, state: &State, task: &Task) -> Fallible<Partial> {
        let (rank, size, control) = (self.cluster.rank(), self.cluster.size(), self.control);
        // A cancelled rank says so in its reply, and the task is then given up.
        let pause = || control.is_cancelled() && !matches!(task, Task::Slice { is_needed: true, .. });
        let batches = BatchControl { pause: &pause, ..BatchControl::without_pauses(control.batch) };
        let round = match task {
            Task::Slice { cuts, .. } => {
                let (mut partial, mut next) = (None, cuts[rank]);
                while next < cuts[rank + 1] && !pause() {
                    let done = team.work(state, next..cuts[rank + 1], batches)?;
                    self.job.merge(&mut partial, done.partial);
                    next = done.end;
                }
                return Ok(if pause() { None } else { partial });
            }
            Task::Keeping(round) => std::slice::from_ref(round),
        };
        let [all, own] = &mut self.kept;
        for fresh in without(round, &*all) {
            own.push(part(&fresh, rank as u64, size as u64));
            all.push(fresh);
        }
        Ok(team.work_keeping(state, &without(own, &without(own, round)), batches)?.unwrap_or_default())
    }

    /// What the ranks other than 0 do. It gives the run's position at its end.
    pub(super) fn follow(mut self, devices: &[Device]) -> Fallible<(Vec<u8>, Status)> {
        let team = self.job.shape().is_divisible().then(|| Team::new(self.job, devices, true));
        let mut team = team.and_then(|team| team.map_err(|error| self.own_error = Some(error)).ok());
        let (mut state, mut task) = (None::<Box<State>>, None);
        loop {
            let mut reply = self.reply(team.as_mut(), state.as_deref().zip(task.as_ref()))?;
            reply.packed = reply.partial.take().map(|partial| (*partial).pack()).transpose()?;
            self.cluster.send(self.parent(), &pack(&reply)?)?;
            let order = self.cluster.receive(self.parent())?;
            self.pass_down(&order)?;
            match unpack(&order)? {
                Order::Work(new_state, new_task) => {
                    state = new_state.map(|bytes| self.job.unpack_state(&bytes)).transpose()?.or(state);
                    task = Some(new_task);
                }
                Order::End(position, status) => return Ok((position, status)),
                Order::Fail(rank, error) => {
                    return Err(self.own_error.unwrap_or(Error::Rank { rank, error }.into()));
                }
            }
        }
    }

    /// Rank 0 waits until the others are ready.
    pub(super) fn await_ready(&mut self, team: Option<&mut Team<'_>>) -> Fallible<()> {
        let mut reply = self.reply(team, None)?;
        let mismatch = reply.reports.iter().position(|report| report.job != self.identity);
        reply.error =
            reply.error.or(mismatch
                .map(|rank| (rank, "its problem, seed, shard or release is not that of rank 0".into())));
        self.sizers = reply.reports.iter().map(|report| SliceSizer::new(report.least_items)).collect();
        self.accept(&mut reply)
    }

    fn accept(&mut self, reply: &mut Reply) -> Fallible<()> {
        reply.setbacks.drain(..).for_each(|setback| self.control.report_setback(setback));
        self.is_cancelled |= reply.is_cancelled;
        let Some((rank, error)) = reply.error.take() else { return Ok(()) };
        self.failed_rank = rank;
        Err(self.own_error.take().unwrap_or(Error::Rank { rank, error }.into()))
    }

    fn command(&mut self, team: &mut Team<'_>, state: &State, task: &Task) -> Fallible<Reply> {
        let new_state =
            (!std::mem::replace(&mut self.has_sent_state, true)).then(|| state.pack()).transpose()?;
        self.pass_down(&pack(&Order::Work(new_state, task.clone()))?)?;
        let mut reply = self.reply(Some(team), Some((state, task)))?;
        self.accept(&mut reply).map(|()| reply)
    }

    /// Has the ranks do the first of these items: one slice.
    pub(super) fn work(
        &mut self,
        team: &mut Team<'_>,
        state: &State,
        items: Range<u64>,
        is_needed: bool,
    ) -> Fallible<Completed> {
        let sizes = self.sizers.iter().map(|sizer| u128::from(self.control.batch.unwrap_or(sizer.items)));
        let ends =
            Vec::from_iter(sizes.scan(0, |end, size| Some(std::mem::replace(end, *end + size) + size)));
        let wanted = ends[ends.len() - 1];
        let given = wanted.min((items.end - items.start).into());
        let cuts =
            Vec::from_iter([0].iter().chain(&ends).map(|end| items.start + (end * given / wanted) as u64));

        let started = Instant::now();
        let Reply { partial, reports, is_cancelled, .. } =
            self.command(team, state, &Task::Slice { cuts: cuts.clone(), is_needed })?;
        if is_cancelled && !is_needed {
            return Ok(Completed { partial: None, end: items.start });
        }
        let passing =
            started.elapsed().as_secs_f64() - reports.iter().map(|report| report.seconds).fold(0.0, f64::max);
        // All ranks aim at one time, which the slowest collection sets.
        let collecting = reports.iter().map(|report| report.overhead).fold(0.0, f64::max);
        for ((sizer, report), part) in self.sizers.iter_mut().zip(reports).zip(cuts.windows(2)) {
            if part[0] < part[1] {
                sizer.observe(
                    part[1] - part[0],
                    report.seconds,
                    report.overhead,
                    passing + collecting - report.overhead,
                );
            }
        }
        Ok(Completed { partial, end: cuts[cuts.len() - 1] })
    }

    /// Has the ranks do a round whose items they keep. There is no result if one is cancelled.
    pub(super) fn work_keeping(
        &mut self,
        team: &mut Team<'_>,
        state: &State,
        round: Range<u64>,
    ) -> Fallible<Option<Partial>> {
        let reply = self.command(team, state, &Task::Keeping(round))?;
        Ok((!reply.is_cancelled).then_some(reply.partial))
    }

    /// Rank 0 tells the others how the run has ended.
    pub(super) fn dismiss(
        self,
        position: &dyn Fn() -> Result<Vec<u8>>,
        outcome: &Fallible<Status>,
    ) -> Result<()> {
        self.pass_down(&pack(&match outcome {
            Ok(status) => Order::End(position()?, *status),
            Err(error) => {
                let error = error.to_string();
                let cause = error.strip_prefix(&format!("rank {}: ", self.failed_rank)).unwrap_or(&error);
                Order::Fail(self.failed_rank, cause.to_owned())
            }
        })?)
    }
}

/// Part `index`, from 0, of `count` that are equal to within one.
pub(super) fn part(items: &Range<u64>, index: u64, count: u64) -> Range<u64> {
    let cut = |index: u64| {
        items.start + (u128::from(items.end - items.start) * u128::from(index) / u128::from(count)) as u64
    };
    cut(index)..cut(index + 1)
}
