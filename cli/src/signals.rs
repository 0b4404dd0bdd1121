//! Ctrl-C, and a scheduler's warnings.

use crate::console::remark;
use astragal_solvers::{Error, ErrorKind, Result};
use signal_hook::{consts, flag};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, LazyLock};
use std::time::Duration;

/// How long Ctrl-C waits for work to begin that can stop by itself.
const GRACE: Duration = Duration::from_millis(500);

/// Whether work has begun that stops by itself, and leaves something to report or to save.
static HAS_WORK: AtomicBool = AtomicBool::new(false);

pub(crate) fn note_work() {
    HAS_WORK.store(true, Ordering::Relaxed);
}

/// Ends a program that is still preparing, or is in one library call, once the grace has passed.
fn exit_unless_working(tell: impl Fn(&str)) {
    std::thread::sleep(GRACE);
    if !HAS_WORK.load(Ordering::Relaxed) {
        tell("interrupted; there is no result yet");
        std::process::exit(interrupted_status().into());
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

/// Lets the signals set a flag. Warnings are caught only for a run that is saved, and any number of them wait for the save.
pub(crate) fn listen(cancel: &Arc<AtomicBool>, is_saved: bool, is_silent: bool) -> Result<()> {
    let (flag, tell) =
        (cancel.clone(), move |text: &str| (!is_silent).then_some(text).into_iter().for_each(remark));
    let on_interrupt = move || match flag.swap(true, Ordering::Relaxed) {
        false => {
            tell("stopping; press Ctrl-C again to end without a report");
            std::thread::spawn(move || exit_unless_working(tell));
        }
        true => std::process::exit(130),
    };
    ctrlc::set_handler(on_interrupt)
        .map_err(|error| Error::new(ErrorKind::Other, format!("cannot handle Ctrl-C: {error}")))?;
    for signal in WARNINGS.into_iter().filter(|_| is_saved) {
        let registered = flag::register_usize(signal, SIGNAL.clone(), signal as usize)
            .and(flag::register(signal, cancel.clone()));
        registered.map_err(|error| {
            Error::new(ErrorKind::Other, format!("cannot handle signal {signal}: {error}"))
        })?;
    }
    Ok(())
}
