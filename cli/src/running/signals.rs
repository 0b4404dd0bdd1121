//! Ctrl-C, and a scheduler's SIGTERM.

use crate::console::note;
use crate::failure::Failure;
use signal_hook::consts::SIGTERM;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock};

static IS_TERMINATED: LazyLock<Arc<AtomicBool>> = LazyLock::new(Arc::default);

/// What a shell gives a process that the signal has killed.
pub(crate) fn interrupted_status() -> u8 {
    if IS_TERMINATED.load(Ordering::Relaxed) { 143 } else { 130 }
}

/// A flag that the signals set. SIGTERM is caught only for a run that is saved, and any number of them wait for the save.
pub(super) fn listen(is_saved: bool) -> Result<Arc<AtomicBool>, Failure> {
    let cancel = Arc::new(AtomicBool::new(false));
    let flag = cancel.clone();
    let on_interrupt = move || match flag.swap(true, Ordering::Relaxed) {
        false => note("finishing the work under way; press Ctrl-C again to give it up"),
        true => std::process::exit(130),
    };
    ctrlc::set_handler(on_interrupt)
        .map_err(|error| Failure::Other(format!("cannot handle Ctrl-C: {error}")))?;
    for flag in [&*IS_TERMINATED, &cancel].into_iter().filter(|_| is_saved) {
        let registered = signal_hook::flag::register(SIGTERM, Arc::clone(flag));
        registered.map_err(|error| Failure::Other(format!("cannot handle SIGTERM: {error}")))?;
    }
    Ok(cancel)
}
