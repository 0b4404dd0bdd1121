//! Where a run stops short of its job's end. Work is counted in samples, or in rounds for a job without samples.

use super::Control;
use std::time::Instant;

/// An error is not trusted before this many samples.
const FIRST_CHECK: u64 = 1 << 15;

/// The first count above `samples` at which a run checks its error. There are four to a doubling: 4, 5, 6 and 7 times a
/// power of two.
pub(super) fn next_check(samples: u64) -> u64 {
    match samples.checked_ilog2() {
        Some(bits) if samples >= FIRST_CHECK => (samples | ((1 << (bits - 2)) - 1)).saturating_add(1),
        _ => FIRST_CHECK,
    }
}

pub(super) fn is_check(samples: u64) -> bool {
    samples > 0 && next_check(samples - 1) == samples
}

pub(super) fn has_passed(moment: Option<Instant>) -> bool {
    moment.is_some_and(|moment| Instant::now() >= moment)
}

/// The caller's limits.
pub(super) struct Limit {
    /// `None` once it has been turned into an amount of work.
    pub deadline: Option<Instant>,
    pub work: u64,
}

impl Limit {
    pub(super) fn new(control: &Control<'_>) -> Self {
        let deadline = control.time.and_then(|time| Instant::now().checked_add(time));
        Self { deadline, work: control.stop_at.unwrap_or(u64::MAX) }
    }

    /// Once the time is up, the run ends with the work that it has begun.
    pub(super) fn apply_deadline(&mut self, begun: u64) {
        if has_passed(self.deadline) {
            *self = Self { deadline: None, work: self.work.min(begun.max(1)) };
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn there_are_four_checks_to_a_doubling() {
        let checks = Vec::from_iter(
            std::iter::successors(Some(0), |&samples| Some(next_check(samples))).skip(1).take(6),
        );
        assert_eq!(checks, [4, 5, 6, 7, 8, 10].map(|count| count << 13));
        assert_eq!([next_check(40_959), next_check(u64::MAX)], [40_960, u64::MAX]);
        assert_eq!([0, 16_384, 40_960, 40_961].map(is_check), [false, false, true, false]);
    }
}
