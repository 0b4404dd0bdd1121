//! Any solver by its name, with settings in JSON.

use crate::call::{Status, bad_argument, boxed, c_text, free, give, guard, present, text, with_keys};
use crate::{Outcome, Tensor};
use astragal_solvers::{Front, Result, Settings, solvers};
use serde_json::json;
use std::ffi::{c_char, c_int, c_void};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, PoisonError};

/// A solver with its settings. It keeps its devices, and what it has read, compiled and uploaded, for the next solve.
pub struct Problem(astragal_solvers::Problem);

/// Gets the share of the work that is done, about ten times a second. Any result but 0 stops the work. It may be called from
/// another thread, though never twice at once, and must return normally.
pub type Progress = Option<unsafe extern "C" fn(context: *mut c_void, done: u64, all: u64) -> c_int>;

/// Gives a JSON list of all solvers, each with `name`, `about`, `field` and the schema of its settings as `parameters`. Free
/// it with astragal_text_free().
#[unsafe(no_mangle)]
pub unsafe extern "C" fn astragal_solvers(json: *mut *mut c_char) -> Status {
    let all = || with_keys(&json!(Vec::from_iter(solvers())).to_string());
    // SAFETY: by the contract of all calls.
    guard(|| unsafe { give(json, "json", || Ok(c_text(all()).into_raw())) })
}

unsafe fn parse(settings: *const c_char) -> Result<Settings> {
    // SAFETY: by the contract of all calls.
    let object = serde_json::from_str(unsafe { text(settings, "settings") }?);
    Settings::from_json(object.map_err(|error| bad_argument(format!("the settings are not JSON: {error}")))?)
}

/// Makes a problem for a solver such as "photon", from a JSON object of settings. They are checked when it is solved.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn astragal_problem_new(
    solver: *const c_char,
    settings: *const c_char,
    problem: *mut *mut Problem,
) -> Status {
    // SAFETY: by the contract of all calls.
    guard(|| unsafe {
        give(problem, "problem", || {
            Ok(boxed(Problem(astragal_solvers::Problem::new(text(solver, "solver")?, parse(settings)?)?)))
        })
    })
}

/// Replaces some settings by those of a JSON object. A null restores the default.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn astragal_problem_change(
    problem: Option<&mut Problem>,
    settings: *const c_char,
) -> Status {
    guard(|| {
        // SAFETY: by the contract of all calls.
        unsafe { parse(settings) }
            .and_then(|settings| present(problem, "problem").map(|it| it.0.change(settings)))
    })
}

/// Gives a setting an array in place of a file. The numbers are copied. On a GPU, the work that makes them must have ended.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn astragal_problem_set_array(
    problem: Option<&mut Problem>,
    name: *const c_char,
    array: Option<&Tensor>,
) -> Status {
    guard(|| {
        let mut settings = Settings::default();
        // SAFETY: by the contract of all calls.
        unsafe { settings.set_array(text(name, "name")?, present(array, "array")?.to_array()?) };
        present(problem, "problem").map(|problem| problem.0.change(settings))
    })
}

struct Caller {
    /// The function, and the address of its context.
    progress: Mutex<(Progress, usize)>,
    cancel: AtomicBool,
}

impl Front for Caller {
    fn progress(&self, _: &str, done: u64, all: u64) {
        let turn = self.progress.lock().unwrap_or_else(PoisonError::into_inner);
        // SAFETY: the function is the caller's, and gets the caller's context.
        let stops = turn.0.is_some_and(|function| unsafe { function(turn.1 as *mut c_void, done, all) } != 0);
        self.cancel.fetch_or(stops, Ordering::Relaxed);
    }

    fn cancel(&self) -> Option<&AtomicBool> {
        Some(&self.cancel)
    }
}

/// Solves a problem. `progress` may be NULL.
///
/// A solve that fails may still have results, such as those of the work before a stop. So free the outcome whatever the
/// status is. It is NULL where there are no results.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn astragal_problem_solve(
    problem: Option<&mut Problem>,
    progress: Progress,
    context: *mut c_void,
    outcome: *mut *mut Outcome,
) -> Status {
    guard(|| {
        let (caller, mut failure) =
            (Caller { progress: (progress, context as usize).into(), cancel: false.into() }, None);
        let solve = || {
            let found = present(problem, "problem")?.0.solve(&caller)?;
            failure.clone_from(&found.failure);
            Ok(boxed(Outcome::new(found)))
        };
        // SAFETY: by the contract of all calls.
        unsafe { give(outcome, "outcome", solve) }.and(failure.map_or(Ok(()), Err))
    })
}

/// Frees a problem. Its outcomes stay.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn astragal_problem_free(problem: *mut Problem) {
    // SAFETY: by the contract of all calls.
    unsafe { free(problem) }
}
