use astragal_gpu_runtime::{Control, Device, Digest, Error, Hasher, Job, Progress, Run, Status, Worker};
use astragal_testing::seeded;
use proptest::prelude::*;
use std::ops::Range;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

/// Each round replaces `x` by the sum of `x + item` over its items, which has a closed form.
#[derive(Clone, Copy)]
struct Recurrence {
    start: u64,
    rounds: u64,
    items: u64,
    whole_rounds: bool,
    failing_item: Option<u64>,
}

const JOB: Recurrence =
    Recurrence { start: 3, rounds: 4, items: 100, whole_rounds: false, failing_item: None };

impl Recurrence {
    fn closed_form(&self, x: u64) -> u64 {
        x.wrapping_mul(self.items).wrapping_add(self.items * self.items.saturating_sub(1) / 2)
    }

    fn answer(&self) -> u64 {
        (0..self.rounds).fold(self.start, |x, _| self.closed_form(x))
    }
}

impl Job for Recurrence {
    type State = (u64, u64);
    type Partial = u64;
    type Output = (u64, u64);
    type Error = Error;

    fn name(&self) -> &str {
        "recurrence"
    }
    fn revision(&self) -> u64 {
        self.whole_rounds.into()
    }
    fn fingerprint(&self) -> Result<Digest, Error> {
        Ok(Hasher::new().integer(self.start).finish())
    }
    fn start(&self) -> (u64, u64) {
        (0, self.start)
    }
    fn round(&self, &(round, _): &(u64, u64)) -> Option<Range<u64>> {
        (round < self.rounds).then_some(0..self.items)
    }
    fn worker(&self, _: &Device) -> Result<Box<dyn Worker<Self> + '_>, Error> {
        Ok(Box::new(Adder(self, 0)))
    }
    fn merge(&self, earlier: &mut u64, later: u64) {
        *earlier = earlier.wrapping_add(later);
    }
    fn step(&self, state: &mut (u64, u64), sum: u64) {
        *state = (state.0 + 1, sum);
    }
    fn output(&self, (_, x): (u64, u64), unfinished: u64) -> Result<(u64, u64), Error> {
        Ok((x, unfinished))
    }
}

struct Adder<'a>(&'a Recurrence, u64);

impl Worker<Recurrence> for Adder<'_> {
    fn run(&mut self, &(_, x): &(u64, u64), items: Range<u64>) -> Result<(), Error> {
        if self.0.failing_item.is_some_and(|item| items.contains(&item)) {
            return Err(Error::Invalid("planted".into()));
        }
        self.1 = items.fold(self.1, |sum, item| sum.wrapping_add(x).wrapping_add(item));
        Ok(())
    }
    fn collect(&mut self) -> Result<u64, Error> {
        Ok(std::mem::take(&mut self.1))
    }
    fn run_rounds(&mut self, state: &mut (u64, u64), most: u64) -> Result<u64, Error> {
        let rounds = if self.0.whole_rounds { most.min(self.0.rounds - state.0) } else { 0 };
        *state = (state.0 + rounds, (0..rounds).fold(state.1, |x, _| self.0.closed_form(x)));
        Ok(rounds)
    }
}

/// Advances by `batches` batches of `size` items.
fn advance(run: &mut Run<'_, Recurrence>, batches: u64, size: u64) -> Result<Status, Error> {
    let (seen, stop) = (AtomicU64::new(0), AtomicBool::new(false));
    let count = |_: Progress| stop.store(seen.fetch_add(1, Relaxed) + 1 >= batches, Relaxed);
    run.advance(&Device::cpu(), &Control::new().batch_size(size).on_progress(&count).cancel_on(&stop))
}

#[test]
fn any_split_and_any_stops_give_the_closed_form() {
    proptest!(seeded(100), |(items in 0u64..200, rounds in 0u64..5, batches in 1u64..9, size in 1u64..90)| {
        let job = Recurrence { items, rounds, ..JOB };
        let mut run = Run::new(&job);
        while advance(&mut run, batches, size).unwrap() == Status::Cancelled {
            run = Run::from_bytes(&job, &run.to_bytes().unwrap()).unwrap();
        }
        prop_assert_eq!(run.into_output().unwrap(), (job.answer(), 0));
    });
}

#[test]
fn a_stop_keeps_a_prefix() {
    let mut run = Run::new(&JOB);
    assert_eq!(advance(&mut run, 3, 10), Ok(Status::Cancelled));
    assert_eq!(run.into_output().unwrap(), (3, (3..33).sum()));
}

#[test]
fn short_rounds_can_stay_on_the_device() {
    let job = Recurrence { rounds: 100_000, whole_rounds: true, ..JOB };
    let (looks, rounds) = (AtomicU64::new(0), AtomicU64::new(0));
    let report = |progress: Progress| {
        looks.fetch_add(1, Relaxed);
        rounds.store(progress.rounds, Relaxed);
    };
    // It starts in the middle of a round, which has to end by batches.
    let mut begun = Run::new(&JOB);
    advance(&mut begun, 1, 10).unwrap();
    let mut run = Run::from_bytes(&job, &begun.to_bytes().unwrap()).unwrap();
    assert!(run.mixes_revisions() && !begun.mixes_revisions());
    run.advance(&Device::cpu(), &Control::new().on_progress(&report)).unwrap();
    assert_eq!(run.into_output().unwrap().0, job.answer());
    assert_eq!(rounds.into_inner(), 100_000);
    assert!(looks.into_inner() < 1000);
}

#[test]
fn an_error_leaves_a_run_that_can_go_on() {
    let failing = Recurrence { failing_item: Some(55), ..JOB };
    let mut run = Run::new(&failing);
    advance(&mut run, 2, 10).unwrap();
    assert!(advance(&mut run, 9, 10).is_err());
    let mut run = Run::from_bytes(&JOB, &run.to_bytes().unwrap()).unwrap();
    run.advance(&Device::cpu(), &Control::new()).unwrap();
    assert_eq!(run.into_output(), JOB.solve(&Device::cpu()));
}

#[test]
fn damaged_and_foreign_state_is_refused() {
    let mut run = Run::new(&JOB);
    advance(&mut run, 5, 10).unwrap();
    let bytes = run.to_bytes().unwrap();
    let refusal = |job: Recurrence, bytes: &[u8]| Run::from_bytes(&job, bytes).unwrap_err().to_string();
    assert!(refusal(Recurrence { start: 4, ..JOB }, &bytes).contains("another problem or seed"));
    assert!(
        refusal(Recurrence { items: 49, ..JOB }, &bytes).contains("reached item 50, and this job ends at 49")
    );
    assert!(refusal(JOB, b"x,y\n1,2\n").contains("not a saved Astragal run"));
    for at in 8..bytes.len() {
        let mut flipped = bytes.clone();
        flipped[at] ^= 0x10;
        assert!(refusal(JOB, &flipped).contains("damaged"));
        assert!(refusal(JOB, &bytes[..at]).contains("damaged"));
    }
}
