//! Ctrl-C, and a scheduler's warnings.

use crate::console::note;
use crate::failure::Failure;
use signal_hook::{consts, flag};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, LazyLock};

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
        false => note("finishing the work under way; press Ctrl-C again to give it up"),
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
