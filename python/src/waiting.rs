//! Work that runs without Python's lock, while the calling thread heeds Ctrl-C and shows the progress.

use crate::helper::beside;
use crate::{OrRaise, parse};
use astragal_gpu_runtime::Device;
use astragal_solvers::{Devices, Front, GRACE, Result, Settings};
use pyo3::prelude::*;
use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Instant;

/// The devices in use, by the number of the GPU. They keep their compiled kernels from call to call.
static DEVICES: Mutex<BTreeMap<Option<usize>, Device>> = Mutex::new(BTreeMap::new());
static IS_FORKED: AtomicBool = AtomicBool::new(false);

pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The GPU of a number, or the CPU.
pub(crate) fn device(gpu: Option<usize>) -> Result<Device> {
    if let Some(device) = lock(&DEVICES).get(&gpu) {
        return Ok(device.clone());
    }
    let mut device = gpu.map_or(Ok(Device::cpu()), Device::cuda)?;
    if IS_FORKED.load(Ordering::Relaxed) {
        device = device.clone().with_threads(device.threads())?;
    }
    Ok(lock(&DEVICES).entry(gpu).or_insert(device).clone())
}

/// The number of a GPU. The CPU is not asked, since describing it takes long.
pub(crate) fn ordinal(device: &Device) -> Option<usize> {
    device.is_gpu().then(|| device.info().ordinal).flatten()
}

/// Says that this process is a new copy of another. The threads of the other's pool are gone, and so are its GPUs.
#[pyfunction]
pub(crate) fn after_fork() {
    IS_FORKED.store(true, Ordering::Relaxed);
    std::mem::forget(std::mem::take(&mut *lock(&DEVICES)));
}

/// The number of the first GPU among those that the settings `device` and `threads` ask for, or none for the CPU.
#[pyfunction]
pub(crate) fn first_gpu(py: Python<'_>, settings: &str) -> PyResult<Option<usize>> {
    let settings = Settings::from_json(parse(settings)?).or_raise()?;
    Ok(ordinal(&py.detach(|| Devices::open(&settings, &Caller::default())).or_raise()?[0]))
}

/// Python as the front of a solve.
#[derive(Default)]
pub(crate) struct Caller {
    cancel: AtomicBool,
    end_of_grace: Arc<AtomicBool>,
    /// The label of the work under way, and how much of it is done.
    progress: Mutex<Option<(String, f64)>>,
}

impl Front for Caller {
    fn progress(&self, label: &str, done: u64, all: u64) {
        *lock(&self.progress) = Some((label.to_owned(), done as f64 / all.max(1) as f64));
    }

    fn cancel(&self) -> Option<&AtomicBool> {
        Some(&self.cancel)
    }

    fn end_of_grace(&self) -> Option<&Arc<AtomicBool>> {
        Some(&self.end_of_grace)
    }

    fn open(&self, gpu: Option<usize>) -> Result<Device> {
        device(gpu)
    }
}

/// Does `work` on a thread of its own, and calls `show` with its progress. The exception of a signal's handler stops the work,
/// and comes back beside its result. Devices that outlast the call keep looking at `end_of_grace`.
pub(crate) fn wait<R: Send>(
    py: Python<'_>,
    (show, end_of_grace): (&Py<PyAny>, Arc<AtomicBool>),
    work: impl FnOnce(&Caller) -> R + Send,
) -> PyResult<(R, Option<PyErr>)> {
    let (caller, cpu) = (&Caller { end_of_grace, ..Caller::default() }, device(None).or_raise()?);
    let look = |py: Python<'_>| {
        let progress = lock(&caller.progress).clone();
        py.check_signals()
            .and_then(|()| progress.map_or(Ok(()), |progress| show.call1(py, progress).map(drop)))
    };
    let mut stop = None;
    let heed = || {
        if let Err(raised) = Python::attach(look) {
            caller.cancel.store(true, Ordering::Relaxed);
            stop.get_or_insert((raised, Instant::now()));
        }
        caller
            .end_of_grace
            .store(stop.as_ref().is_some_and(|stop| stop.1.elapsed() > GRACE), Ordering::Relaxed);
    };
    let result = py.detach(|| beside(|| cpu.install(|| work(caller)), heed))?;
    // What a problem keeps on a device may still look at the flag.
    caller.end_of_grace.store(false, Ordering::Relaxed);
    Ok((result, stop.map(|stop| stop.0)))
}
