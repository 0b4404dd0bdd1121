//! Devices, ranks, shards, limits and checkpoints, on a job whose result shows every item that is lost, doubled or out of order.

use astragal_gpu_runtime::*;
use astragal_testing::{Flaky, assert_divides, in_ranks, seeded};
use proptest::prelude::*;
use std::fs;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::time::Duration;

/// Lists its items, in rounds of up to `round` of them.
#[derive(Clone, Copy)]
struct Listing {
    items: u64,
    round: u64,
    shape: JobShape,
    seed: u64,
    revision: u64,
}

const ONE_ROUND: Listing =
    Listing { items: 1000, round: u64::MAX, shape: JobShape::OneRound { grain: 1 }, seed: 0, revision: 1 };
const ROUNDS: Listing = Listing { round: 100, shape: JobShape::Rounds, ..ONE_ROUND };

impl Job for Listing {
    type State = Vec<u64>;
    type Partial = Vec<u64>;
    type Output = Vec<u64>;
    type Error = Error;

    fn name(&self) -> &str {
        "listing"
    }
    fn revision(&self) -> u64 {
        self.revision
    }
    fn fingerprint(&self) -> Result<Digest> {
        Ok(Hasher::new().integer(self.seed).finish())
    }
    fn shape(&self) -> JobShape {
        self.shape
    }
    fn start(&self) -> Vec<u64> {
        Vec::new()
    }
    fn round(&self, done: &Vec<u64>) -> Option<Range<u64>> {
        let next = done.len() as u64;
        (next != self.items).then(|| next..self.items.min(next.saturating_add(self.round)))
    }
    fn worker(&self, _: &Device) -> Result<Box<dyn Worker<Self> + '_>> {
        Ok(Box::new(Lister(Vec::new())))
    }
    fn merge(&self, earlier: &mut Vec<u64>, later: Vec<u64>) {
        earlier.extend(later);
    }
    fn step(&self, done: &mut Vec<u64>, items: Vec<u64>) {
        done.extend(items);
    }
    fn output(&self, done: Vec<u64>, unfinished: Vec<u64>) -> Result<Vec<u64>> {
        Ok([done, unfinished].concat())
    }
}

struct Lister(Vec<u64>);

impl Worker<Listing> for Lister {
    fn run(&mut self, done: &Vec<u64>, items: Range<u64>) -> Result<()> {
        assert!(done.len() as u64 <= items.start, "the state is that of a later round");
        assert!(self.0.last().is_none_or(|last| last + 1 == items.start), "the batches do not adjoin");
        self.0.extend(items);
        std::thread::yield_now();
        Ok(())
    }
    fn collect(&mut self) -> Result<Vec<u64>> {
        Ok(std::mem::take(&mut self.0))
    }
}

fn cpus(count: usize) -> Vec<Device> {
    vec![Device::cpu(); count]
}

/// The number of items in an output, which must be the first ones in order.
#[track_caller]
fn prefix<J: Job<Output = Vec<u64>, Error = Error>>(run: Run<'_, J>) -> u64 {
    let items = run.into_output().unwrap();
    assert!(items.iter().copied().eq(0..items.len() as u64), "{items:?}");
    items.len() as u64
}

#[track_caller]
fn assert_refused<T>(result: Result<T>, message: &str) {
    let error = result.err().map(|error| error.to_string()).unwrap_or_default();
    assert!(error.contains(message), "expected {message:?}, and got {error:?}");
}

#[test]
fn every_shape_divides() {
    for job in [ONE_ROUND, ROUNDS, Listing { shape: JobShape::Undivided, ..ROUNDS }] {
        assert_divides(&job, 7, &[0, 1, 2, 5, 40, 41], |items| items);
    }
}

proptest! {
    #![proptest_config(seeded(150))]

    #[test]
    fn failures_and_stops_lose_nothing(
        items in 0..300u64, round in 1..400u64, batch in 1..40u64, ranks in 1..5usize, reports in 1..20u64,
        failing in prop::collection::vec(0..60usize, 0..3),
    ) {
        let job = Listing { items, round, ..ROUNDS };
        let lengths = in_ranks(ranks, |cluster| {
            let flaky = Flaky::new(&job, &failing);
            let mut run = Run::new(&flaky);
            loop {
                let (seen, stop) = (AtomicU64::new(0), AtomicBool::new(false));
                let count = |_| stop.store(seen.fetch_add(1, Relaxed) + 1 >= reports, Relaxed);
                let control = Control::new().batch_size(batch).on_progress(&count).cancel_on(&stop).across(cluster);
                if run.advance_on(&cpus(3), &control).unwrap() == Status::Finished {
                    return prefix(run);
                }
                prefix(Run::from_bytes(&flaky, &run.to_bytes().unwrap()).unwrap());
            }
        });
        prop_assert_eq!(lengths, vec![items; ranks]);
    }
}

#[test]
fn a_failure_is_reported_and_that_of_the_last_device_is_an_error() {
    let (flaky, setbacks) = (Flaky::new(&ONE_ROUND, &[5, 9]), Mutex::new(Vec::new()));
    let hear = |setback: Setback| setbacks.lock().unwrap().push(setback.to_string());
    assert_refused(
        Run::new(&flaky).advance_on(&cpus(2), &Control::new().batch_size(10).on_setback(&hear)),
        "planted",
    );
    assert_eq!(setbacks.into_inner().unwrap(), ["cpu has failed, and the other devices take over: planted"]);

    let in_place = Listing { shape: JobShape::InPlace, ..ROUNDS };
    assert_refused(Run::new(&Flaky::new(&in_place, &[3])).advance_on(&cpus(2), &Control::new()), "planted");
    assert_refused(Run::new(&ROUNDS).advance_on(&[], &Control::new()), "at least one device");
}

#[test]
fn an_error_or_a_stop_on_one_rank_ends_all() {
    let endings = |size, odd_one, failing: &[usize], seed, is_cancelled: bool| {
        in_ranks(size, |cluster| {
            let is_odd = cluster.rank() == odd_one;
            let (job, stop) = (
                Listing { seed: if is_odd { seed } else { 0 }, ..ROUNDS },
                AtomicBool::new(is_odd && is_cancelled),
            );
            let flaky = Flaky::new(&job, if is_odd { failing } else { &[] });
            let ending =
                Run::new(&flaky).advance(&Device::cpu(), &Control::new().across(cluster).cancel_on(&stop));
            ending.map_or_else(|error| error.to_string(), |status| format!("{status:?}"))
        })
    };
    for call in [0, 4] {
        assert_eq!(
            endings(4, 3, &[call], 0, false),
            ["rank 3: planted", "rank 3: planted", "rank 3: planted", "planted"]
        );
        assert_eq!(endings(2, 0, &[call], 0, false), ["planted", "rank 0: planted"]);
    }
    assert_eq!(
        endings(3, 1, &[], 5, false),
        ["rank 1: its problem, seed, shard or release is not that of rank 0"; 3]
    );
    assert_eq!(endings(3, 2, &[], 0, true), ["Cancelled"; 3]);
}

#[test]
fn a_time_limit_stops_where_the_run_can_be_repeated() {
    let in_threes = Listing { items: 3 << 40, shape: JobShape::OneRound { grain: 3 }, ..ONE_ROUND };
    let endless = [(in_threes, 3), (Listing { items: 1 << 40, ..ROUNDS }, 100)];
    for ((job, unit), (devices, millis)) in endless.into_iter().flat_map(|job| [(job, (1, 0)), (job, (2, 3))])
    {
        let (mut run, control) = (Run::new(&job), Control::new().batch_size(7));
        let status =
            run.advance_on(&cpus(devices), &control.time_limit(Duration::from_millis(millis))).unwrap();
        let Status::Stopped(work @ 1..) = status else { panic!("{status:?}") };
        let items = prefix(run);
        // The round that is under way does not count.
        assert!(items == work * unit || (unit == 100 && items / unit == work));
        let mut again = Run::new(&job);
        assert_eq!(again.advance(&Device::cpu(), &Control::new().stop_at(work)), Ok(status));
        assert_eq!(prefix(again), work * unit);
    }
}

#[test]
fn a_result_is_accepted_at_the_same_look_however_the_run_goes() {
    let job = Listing { items: 1 << 40, round: 30_000, shape: JobShape::Passes, ..ONE_ROUND };
    for (devices, first_stop) in [(1, 1), (3, 40_960), (1, 49_152)] {
        let mut run = Run::new(&job);
        run.advance(&Device::cpu(), &Control::new().stop_at(first_stop)).unwrap();
        let mut run = run.until(|items, _| items.len() > 41_000);
        assert_eq!(run.advance_on(&cpus(devices), &Control::new()), Ok(Status::Accepted(49_152)));
        assert_eq!(prefix(run), 49_152);
    }
    assert_refused(
        Run::new(&ROUNDS).until(|_, _| true).advance(&Device::cpu(), &Control::new()),
        "job with samples",
    );
}

/// Advances the run in a file, and gives its items.
fn go_on(job: Listing, path: &Path, control: Control<'_>) -> Result<u64> {
    let mut checkpoint = Checkpoint::open(path)?;
    let mut run = Run::new(&job).with_checkpoint(&mut checkpoint)?;
    run.advance(&Device::cpu(), &control)?;
    let items = prefix(run);
    checkpoint.close().map(|()| items)
}

#[test]
fn a_checkpoint_resumes_extends_and_serves_several_jobs() {
    let folder = tempfile::tempdir().unwrap();
    let (path, stop) = (folder.path().join("run"), AtomicBool::new(true));
    let as_saved = Control::new().cancel_on(&stop);
    assert_eq!(go_on(ONE_ROUND, &path, Control::new().stop_at(300)), Ok(300));
    assert_eq!(go_on(ONE_ROUND, &path, as_saved), Ok(300));
    assert_eq!(go_on(ONE_ROUND, &path, Control::new()), Ok(1000));
    assert_eq!(go_on(Listing { items: 1500, ..ONE_ROUND }, &path, as_saved), Ok(1000));

    let (later, other) = (Listing { items: 1500, revision: 2, ..ONE_ROUND }, Listing { seed: 1, ..ROUNDS });
    let mut checkpoint = Checkpoint::open(&path).unwrap();
    assert_refused(Checkpoint::open(&path), "another process is using it");
    for (job, is_resumed) in [(&later, true), (&other, false)] {
        let mut run = Run::new(job).with_checkpoint(&mut checkpoint).unwrap();
        assert_eq!([run.has_begun(), run.mixes_revisions()], [is_resumed; 2]);
        run.advance(&Device::cpu(), &Control::new()).unwrap();
    }
    assert_refused(Checkpoint::open(&path), "another process is using it");
    checkpoint.close().unwrap();
    assert_eq!([later, other].map(|job| go_on(job, &path, as_saved)), [Ok(1500), Ok(1000)]);
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 1);
}

#[test]
fn a_run_that_fails_before_any_work_leaves_no_checkpoint() {
    let folder = tempfile::tempdir().unwrap();
    let (path, stop) = (folder.path().join("run"), AtomicBool::new(true));
    let fail = |call: usize| {
        let (flaky, mut checkpoint) = (Flaky::new(&ROUNDS, &[call]), Checkpoint::open(&path).unwrap());
        let mut run = Run::new(&flaky).with_checkpoint(&mut checkpoint).unwrap();
        assert_refused(run.advance(&Device::cpu(), &Control::new().batch_size(100)), "planted");
    };
    // Call 3 collects the first round, which a later failure does not lose.
    fail(3);
    assert!(!path.exists());
    fail(4);
    assert_eq!(go_on(ROUNDS, &path, Control::new().cancel_on(&stop)), Ok(100));
}

#[test]
fn saves_on_the_way_hold_a_prefix_and_a_failed_one_is_a_setback() {
    let folder = tempfile::tempdir().unwrap();
    let [path, copy, part] = ["run", "copy", "run.astragal-part"].map(|name| folder.path().join(name));
    let (saved, setbacks, stop) = (Mutex::new(Vec::new()), AtomicU64::new(0), AtomicBool::new(true));
    let look = |progress: Progress| {
        fs::copy(&path, &copy).unwrap();
        saved.lock().unwrap().push(go_on(ONE_ROUND, &copy, Control::new().cancel_on(&stop)).unwrap());
        // Nothing can be written where a folder is in the way.
        if progress.next_item == 750 {
            fs::create_dir(&part).unwrap();
        }
    };
    let count = |_| _ = setbacks.fetch_add(1, Relaxed);
    let mut checkpoint = Checkpoint::open(&path).unwrap().with_interval(Duration::ZERO);
    let mut run = Run::new(&ONE_ROUND).with_checkpoint(&mut checkpoint).unwrap();
    run.advance(&Device::cpu(), &Control::new().batch_size(250).on_progress(&look).on_setback(&count))
        .unwrap();
    assert_eq!((prefix(run), saved.into_inner().unwrap()), (1000, vec![0, 250, 500, 500]));
    assert!(setbacks.into_inner() >= 2);
    assert_refused(checkpoint.close(), "cannot write the checkpoint");
}

#[test]
fn damaged_and_foreign_checkpoints_are_refused_by_name_and_left_alone() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("run");
    go_on(ONE_ROUND, &path, Control::new().stop_at(20)).unwrap();
    let good = fs::read(&path).unwrap();
    let refuse = |job, bytes: &[u8], message: &str| {
        fs::write(&path, bytes).unwrap();
        assert_refused(go_on(job, &path, Control::new()), &format!("{}: {message}", path.display()));
        assert_eq!(fs::read(&path).unwrap(), bytes);
    };
    refuse(Listing { seed: 1, ..ONE_ROUND }, &good, "it was saved for another problem");
    refuse(
        Listing { items: 19, ..ONE_ROUND },
        &good,
        "the saved run has reached item 20, and this job ends at 19",
    );
    refuse(ONE_ROUND, b"", "it is empty");
    refuse(ONE_ROUND, b"x,y\n1,2\n3,4\n", "it is not an Astragal checkpoint");
    for at in 8..good.len() {
        let mut flipped = good.clone();
        flipped[at] ^= 1;
        refuse(ONE_ROUND, &flipped, "the saved state is damaged");
        refuse(ONE_ROUND, &good[..at], "the saved state is damaged");
    }
    assert_refused(Checkpoint::open(folder.path().join("no/run")), "cannot write the checkpoint");
}

#[test]
fn shards_merge_in_any_order_and_only_as_a_whole() {
    let folder = tempfile::tempdir().unwrap();
    let make = |name: &str, job: Listing, (number, count), control: Control<'_>| -> Result<PathBuf> {
        let mut checkpoint = Checkpoint::open(folder.path().join(name))?;
        let mut run = Run::for_shard(&job, Shard::new(number, count)?)?.with_checkpoint(&mut checkpoint)?;
        run.advance_on(&cpus(2), &control)?;
        assert_refused(run.into_output(), "no output until all are merged");
        Ok(folder.path().join(name))
    };
    let shard = |name, job, place| make(name, job, place, Control::new()).unwrap();
    let unfinished = make("c", ONE_ROUND, (0, 3), Control::new().stop_at(700)).unwrap();
    let (a, b) = (shard("a", ONE_ROUND, (1, 3)), shard("b", ONE_ROUND, (2, 3)));
    assert_refused(
        Run::merge(&ONE_ROUND, &[&a, &b, &unfinished]),
        "c: shard 3/3 has done only 34 of its 334 items",
    );
    let c = shard("c", ONE_ROUND, (3, 3));
    assert_eq!(prefix(Run::merge(&ONE_ROUND, &[&c, &a, &b]).unwrap()), 1000);

    assert_refused(Run::merge(&ONE_ROUND, &[&b]), "2 of 3 shards are missing: 1/3, 3/3 (also called 0/3)");
    go_on(ONE_ROUND, &folder.path().join("whole"), Control::new()).unwrap();
    for (odd, message) in [
        (shard("twin", ONE_ROUND, (2, 3)), "twin: shard 2/3 overlaps shard 2/3 in"),
        (shard("half", ONE_ROUND, (2, 2)), "half: shard 2/2 divides the items otherwise than shard 1/3 in"),
        (shard("seed", Listing { seed: 1, ..ONE_ROUND }, (3, 3)), "seed: it was saved for another problem"),
        (
            shard("more", Listing { items: 1001, ..ONE_ROUND }, (3, 3)),
            "more: it holds shard 3/3 of 1001 items, and not",
        ),
        (folder.path().join("whole"), "whole: it holds a whole run"),
    ] {
        assert_refused(Run::merge(&ONE_ROUND, &[&a, &b, &odd]), message);
    }
    assert_refused(
        make("a", ONE_ROUND, (2, 3), Control::new()),
        "it holds shard 1/3 of 1000 items, and this is shard 2/3",
    );
    assert_refused(make("d", ROUNDS, (1, 2), Control::new()), "only a job of one round");
    assert_refused(Shard::new(4, 3), "no shard 4 of 3");

    let tiny = Listing { items: 1, ..ONE_ROUND };
    assert_eq!(
        prefix(Run::merge(&tiny, &[shard("empty", tiny, (1, 2)), shard("one", tiny, (2, 2))]).unwrap()),
        1
    );
}

#[test]
fn of_those_who_start_one_checkpoint_together_one_gets_it() {
    let (folder, start) = (tempfile::tempdir().unwrap(), std::sync::Barrier::new(4));
    let open = || {
        start.wait();
        let checkpoint = Checkpoint::open(folder.path().join("run"));
        start.wait();
        usize::from(checkpoint.is_ok())
    };
    for _ in 0..50 {
        let owners =
            std::thread::scope(|scope| [(); 4].map(|()| scope.spawn(open)).map(|it| it.join().unwrap()));
        assert_eq!(owners.iter().sum::<usize>(), 1);
        assert_eq!(fs::read_dir(&folder).unwrap().count(), 0);
    }
}
