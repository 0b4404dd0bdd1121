//! What the two generators' streams have in common: a state of two words in a row, and checks of parameters.

use astragal_kernel::{Native, Rows, Tracer, Val};

#[track_caller]
pub(crate) fn read(states: Rows<u64>) -> [Val<u64>; 2] {
    [states.get(0), states.get(1)]
}

#[track_caller]
pub(crate) fn write(states: Rows<u64>, [low, high]: [Val<u64>; 2]) {
    states.set(0, low);
    states.set(1, high);
}

/// There is no tracer in a function, which cannot fail.
#[track_caller]
pub(crate) fn require(checks: Option<Tracer>, valid: Val<bool>, problem: &str) {
    if let Some(k) = checks {
        k.assert(valid, problem);
    }
}

#[inline(always)]
#[track_caller]
pub(crate) fn require_on_host(valid: Val<bool, Native>, problem: &str) {
    assert!(valid.get(), "{problem}");
}
