//! Giving up the work under way, when a cancelled run has waited long enough for it.

use super::Control;
use crate::Device;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, mpsc};
use std::thread;
use std::time::{Duration, Instant};

/// How often the cancel flag is looked at.
const POLL: Duration = Duration::from_millis(20);

/// Lends `work` handles of the devices that are interrupted once `grace` has passed since the run was cancelled.
pub(super) fn with_grace<R>(
    grace: Duration,
    control: &Control<'_>,
    devices: &[Device],
    work: impl FnOnce(&[Device]) -> R,
) -> R {
    let flag: Arc<AtomicBool> = control.end_of_grace.cloned().unwrap_or_default();
    let devices = Vec::from_iter(devices.iter().map(|device| device.clone().with_interrupt(flag.clone())));
    let result = thread::scope(|scope| {
        // Dropping the sender ends the watch, after a panic too.
        let ((_working, ended), flag) = (mpsc::channel::<()>(), &flag);
        let watch = move || {
            let goes_on = |time| ended.recv_timeout(time) == Err(mpsc::RecvTimeoutError::Timeout);
            while goes_on(POLL) {
                if control.is_cancelled() {
                    return flag.store(goes_on(grace), Relaxed);
                }
            }
        };
        control.end_of_grace.is_none().then(|| scope.spawn(watch));
        work(&devices)
    });
    // What the job keeps on a device may hold one of these handles.
    flag.store(false, Relaxed);
    result
}

/// When results are next brought to the host, so that giving up loses only the work since.
pub(super) struct FetchTimer(pub Option<Instant>);

impl FetchTimer {
    /// Results are fetched no more often than this, and for no more than a fiftieth of the time.
    const INTERVAL: Duration = Duration::from_secs(2);
    const COSTS: u32 = 50;

    pub(super) fn new(may_give_up: bool) -> Self {
        Self(may_give_up.then(|| Instant::now() + Self::INTERVAL))
    }

    /// Notes that results have been fetched, and how long that took.
    pub(super) fn done(&mut self, cost: Duration) {
        self.0 = self.0.map(|_| Instant::now() + Self::INTERVAL.max(Self::COSTS * cost));
    }
}
