//! A job divided in all the ways that the runner has, with devices that fail.

use astragal_gpu_runtime::{
    Cluster, Control, Device, Digest, Error, Job, JobShape, Result, Run, Status, Worker,
};
use std::fmt::Debug;
use std::ops::Range;
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::mpsc::{Receiver, SyncSender, sync_channel};

/// A rank whose cluster is made of threads. A message waits until it is received, as it may in MPI.
struct Thread {
    rank: usize,
    to: Vec<SyncSender<Vec<u8>>>,
    from: Vec<Mutex<Receiver<Vec<u8>>>>,
}

impl Cluster for Thread {
    fn rank(&self) -> usize {
        self.rank
    }

    fn size(&self) -> usize {
        self.to.len()
    }

    fn send(&self, to: usize, message: &[u8]) -> Result<()> {
        self.to[to].send(message.to_vec()).map_err(|_| Error::Invalid(format!("rank {to} has gone")))
    }

    fn receive(&self, from: usize) -> Result<Vec<u8>> {
        self.from[from].lock().unwrap().recv().map_err(|_| Error::Invalid(format!("rank {from} has gone")))
    }
}

/// What each of so many ranks gives.
pub fn in_ranks<R: Send>(size: usize, body: impl Fn(&dyn Cluster) -> R + Sync) -> Vec<R> {
    let mut ranks = Vec::from_iter((0..size).map(|rank| Thread { rank, to: Vec::new(), from: Vec::new() }));
    for (sender, receiver) in (0..size).flat_map(|sender| (0..size).map(move |receiver| (sender, receiver))) {
        let (near, far) = sync_channel(0);
        ranks[sender].to.push(near);
        ranks[receiver].from.push(Mutex::new(far));
    }
    let body = &body;
    std::thread::scope(|scope| {
        let threads = Vec::from_iter(ranks.into_iter().map(|rank| scope.spawn(move || body(&rank))));
        threads.into_iter().map(|thread| thread.join().unwrap()).collect()
    })
}

/// A job whose workers fail at some calls. Those count from 0 over all workers, the making of one included.
pub struct Flaky<'j, J> {
    job: &'j J,
    failing: Vec<usize>,
    calls: AtomicUsize,
}

impl<'j, J: Job> Flaky<'j, J> {
    /// The job, with failures at these calls.
    pub fn new(job: &'j J, failing: &[usize]) -> Self {
        Self { job, failing: failing.to_vec(), calls: AtomicUsize::new(0) }
    }

    /// How many calls have failed.
    pub fn failures(&self) -> usize {
        self.failing.iter().filter(|&&call| call < self.calls.load(Relaxed)).count()
    }

    fn call(&self) -> Result<()> {
        if self.failing.contains(&self.calls.fetch_add(1, Relaxed)) {
            Err(Error::Invalid("planted".into()))
        } else {
            Ok(())
        }
    }
}

impl<J: Job> Job for Flaky<'_, J> {
    type State = J::State;
    type Partial = J::Partial;
    type Output = J::Output;
    type Error = J::Error;

    fn name(&self) -> &str {
        self.job.name()
    }
    fn revision(&self) -> u64 {
        self.job.revision()
    }
    fn fingerprint(&self) -> Result<Digest, J::Error> {
        self.job.fingerprint()
    }
    fn shape(&self) -> JobShape {
        self.job.shape()
    }
    fn start(&self) -> J::State {
        self.job.start()
    }
    fn round(&self, state: &J::State) -> Option<Range<u64>> {
        self.job.round(state)
    }
    fn keeps_items(&self, state: &J::State) -> bool {
        self.job.keeps_items(state)
    }
    fn worker(&self, device: &Device) -> Result<Box<dyn Worker<Self> + '_>, J::Error> {
        self.call()?;
        Ok(Box::new((self, self.job.worker(device)?)))
    }
    fn merge(&self, earlier: &mut J::Partial, later: J::Partial) {
        self.job.merge(earlier, later);
    }
    fn step(&self, state: &mut J::State, result: J::Partial) {
        self.job.step(state, result);
    }
    fn output(&self, state: J::State, unfinished: J::Partial) -> Result<J::Output, J::Error> {
        self.job.output(state, unfinished)
    }
}

impl<'j, J: Job> Worker<Flaky<'j, J>> for (&Flaky<'j, J>, Box<dyn Worker<J> + '_>) {
    fn least_batch(&self) -> u64 {
        self.1.least_batch()
    }
    fn share(&mut self) {
        self.1.share();
    }
    fn run(&mut self, state: &J::State, items: Range<u64>) -> Result<(), J::Error> {
        self.0.call()?;
        self.1.run(state, items)
    }
    fn collect(&mut self) -> Result<J::Partial, J::Error> {
        self.0.call()?;
        self.1.collect()
    }
    fn run_rounds(&mut self, state: &mut J::State, most: u64) -> Result<u64, J::Error> {
        self.0.call()?;
        self.1.run_rounds(state, most)
    }
    fn flush(&mut self, state: &mut J::State) -> Result<(), J::Error> {
        self.1.flush(state)
    }
}

/// Asserts that a job has the result of one CPU on several devices, in 2, 3 and 5 ranks, and with devices that fail at these
/// calls. It tries timed batches and those of this size.
pub fn assert_divides<J: Job<Error: Debug>, T: PartialEq + Debug>(
    job: &J,
    batch: u64,
    failing: &[usize],
    result: impl Fn(J::Output) -> T + Sync,
) {
    let truth = format!("{:?}", result(job.solve(&Device::cpu()).unwrap()));
    let team = [crate::gpus(), crate::gpus(), vec![Device::cpu(); 2]].concat();
    let finish = |job: &Flaky<'_, J>, devices: &[Device], control: Control<'_>| {
        let (mut run, setbacks) = (Run::new(job), AtomicUsize::new(0));
        let count = |_| _ = setbacks.fetch_add(1, Relaxed);
        assert_eq!(run.advance_on(devices, &control.on_setback(&count)).unwrap(), Status::Finished);
        assert_eq!(
            format!("{:?}", result(run.into_output().unwrap())),
            truth,
            "on {devices:?}, failing {:?}",
            job.failing
        );
        setbacks.into_inner()
    };
    for control in [Control::new(), Control::new().batch_size(batch)] {
        finish(&Flaky::new(job, &[]), &team, control);
        for size in [2, 3, 5] {
            // The ranks differ in their devices.
            in_ranks(size, |cluster| {
                finish(&Flaky::new(job, &[]), &team[cluster.rank() % team.len()..], control.across(cluster))
            });
        }
    }
    for &call in failing {
        let flaky = Flaky::new(job, &[call]);
        assert_eq!(
            (finish(&flaky, &team, Control::new().batch_size(batch)), flaky.failures()),
            (1, 1),
            "call {call}"
        );
    }
}
