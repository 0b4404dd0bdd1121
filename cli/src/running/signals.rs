//! Ctrl-C, and a scheduler's warnings.

use crate::console::note;
use crate::failure::Failure;
use signal_hook::{consts, flag};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, LazyLock};
use std::time::Duration;

/// How long a stop waits for the work under way.
pub(super) const GRACE: Duration = Duration::from_millis(500);

/// Whether work has begun that stops by itself, and leaves something to report or to save.
static HAS_WORK: AtomicBool = AtomicBool::new(false);

pub(super) fn note_work() {
    HAS_WORK.store(true, Ordering::Relaxed);
}

/// Ends a program that is still preparing, or is in one library call, once the grace has passed.
fn exit_unless_working() {
    std::thread::sleep(GRACE);
    if !HAS_WORK.load(Ordering::Relaxed) {
        std::process::exit(Failure::Interrupted("there is no result yet").report().into());
    }
}

/// Schedulers warn with either.
#[cfg(unix)]
const WARNINGS: [i32; 2] = [consts::SIGTERM, consts::SIGUSR1];
#[cfg(not(unix))]
const WARNINGS: [i32; 1] = [consts::SIGTERM];

/// The signal that has stopped the run.
static SIGNAL: LazyLock<Arc<AtomicUsize>> =
    LazyLock::new(|| Arc::new(AtomicUsize::new(consts::SIGINT as usize)));

/// What a shell gives a process that this signal has killed.
pub(crate) fn interrupted_status() -> u8 {
    128 + SIGNAL.load(Ordering::Relaxed) as u8
}

/// A flag that the signals set. Warnings are caught only for a run that is saved, and any number of them wait for the save.
pub(super) fn listen(is_saved: bool) -> Result<Arc<AtomicBool>, Failure> {
    let cancel = Arc::new(AtomicBool::new(false));
    let flag = cancel.clone();
    let on_interrupt = move || match flag.swap(true, Ordering::Relaxed) {
        false => {
            note("stopping; press Ctrl-C again to end without a report");
            std::thread::spawn(exit_unless_working);
        }
        true => std::process::exit(130),
    };
    ctrlc::set_handler(on_interrupt)
        .map_err(|error| Failure::Other(format!("cannot handle Ctrl-C: {error}")))?;
    for signal in WARNINGS.into_iter().filter(|_| is_saved) {
        let registered = flag::register_usize(signal, SIGNAL.clone(), signal as usize)
            .and(flag::register(signal, cancel.clone()));
        registered.map_err(|error| Failure::Other(format!("cannot handle signal {signal}: {error}")))?;
    }
    Ok(cancel)
}
