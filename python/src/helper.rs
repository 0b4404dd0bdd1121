//! A second thread for each thread that calls us. Starting one for every call would take longer than a small solve.

use std::cell::Cell;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::time::{Duration, Instant};
use std::{io, mem, process, thread};

/// As much as a main thread has. Tracing recurses as deeply as the user's code nests.
const STACK_BYTES: usize = 8 << 20;

/// The caller stays awake for so long, since waking it takes a good part of a small solve.
const AWAKE: Duration = Duration::from_micros(200);

const LOOK_EVERY: Duration = Duration::from_millis(50);

type Work<'a> = Box<dyn FnOnce() + Send + 'a>;

thread_local! {
    /// An idle helper, with the process that it belongs to. It ends when its sender is dropped.
    static IDLE: Cell<Option<(u32, Sender<Work<'static>>)>> = const { Cell::new(None) };
}

fn take_helper() -> io::Result<Sender<Work<'static>>> {
    match IDLE.take() {
        Some((owner, helper)) if owner == process::id() => return Ok(helper),
        // After a fork, the channel's lock may be held by a thread that is gone.
        other => mem::forget(other),
    }
    let (helper, all) = mpsc::channel::<Work<'static>>();
    thread::Builder::new().stack_size(STACK_BYTES).spawn(|| all.into_iter().for_each(|work| work()))?;
    Ok(helper)
}

/// Does `work` on the helper, and meanwhile calls `look` now and then.
pub(crate) fn beside<R: Send>(work: impl FnOnce() -> R + Send, mut look: impl FnMut()) -> io::Result<R> {
    let (helper, (sender, ended), mut result) = (take_helper()?, mpsc::channel::<()>(), None);
    let place = &mut result;
    let work: Work<'_> = Box::new(move || {
        *place = Some(catch_unwind(AssertUnwindSafe(work)));
        drop(sender);
    });
    // SAFETY: the work has let go of all that it borrows when it drops the sender. This function waits for that, and catches
    // every panic until then.
    _ = helper.send(unsafe { mem::transmute::<Work<'_>, Work<'static>>(work) });
    let (started, mut looked) = (Instant::now(), Ok(()));
    while started.elapsed() < AWAKE && ended.try_recv() == Err(mpsc::TryRecvError::Empty) {
        thread::yield_now();
    }
    while ended.recv_timeout(LOOK_EVERY) == Err(RecvTimeoutError::Timeout) {
        looked = looked.and_then(|()| catch_unwind(AssertUnwindSafe(&mut look)));
    }
    IDLE.set(Some((process::id(), helper)));
    let result = result.ok_or_else(|| io::Error::other("the helper thread has ended"))?;
    Ok(looked.and(result).unwrap_or_else(|panic| resume_unwind(panic)))
}
