//! What a solver says about a job when it has it run.

use crate::Error;
use astragal_gpu_runtime::{Estimate, Job, Progress};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Role {
    /// What the solver is for. The limits apply to it.
    Main,
    /// It works on the result of a main job, and is saved too.
    FollowUp,
    /// It works on the result of a main job, and is cheaper to do again than to save.
    Aside,
}

type Estimates<'t, O> = Box<dyn Fn(&O) -> Vec<Estimate> + Send + Sync + 't>;

pub(crate) struct Task<'t, J: Job> {
    /// For the progress bar, which shows the share of the work that is done.
    pub(super) label: &'t str,
    pub(super) share: Box<dyn Fn(Progress) -> (u64, u64) + Sync>,
    pub(super) role: Role,
    pub(super) estimates: Option<Estimates<'t, J::Output>>,
    pub(super) explain: Box<dyn Fn(J::Error) -> Error + 't>,
}

impl<'t, J: Job<Error: Into<Error> + 't>> Task<'t, J> {
    pub(crate) fn new(label: &'t str) -> Self {
        let share = Box::new(|progress: Progress| (progress.next_item, progress.end_item));
        Self { label, share, role: Role::Main, estimates: None, explain: Box::new(Into::into) }
    }

    /// For a job whose rounds count on toward one last item.
    pub(crate) fn up_to(self, end: u64) -> Self {
        Self { share: Box::new(move |progress| (progress.next_item, end)), ..self }
    }

    /// For a job that has so many rounds over the same items.
    pub(crate) fn of_rounds(self, rounds: u64) -> Self {
        let share = move |Progress { rounds: done, next_item, end_item, .. }| {
            (done.saturating_mul(end_item).saturating_add(next_item), rounds.saturating_mul(end_item))
        };
        Self { share: Box::new(share), ..self }
    }

    /// Names the estimates that the wanted error is about.
    pub(crate) fn judged_by(
        self,
        estimates: impl Fn(&J::Output) -> Vec<Estimate> + Send + Sync + 't,
    ) -> Self {
        Self { estimates: Some(Box::new(estimates)), ..self }
    }

    /// Puts the job's errors in the solver's own terms.
    pub(crate) fn explained_by(self, explain: impl Fn(J::Error) -> Error + 't) -> Self {
        Self { explain: Box::new(explain), ..self }
    }

    pub(crate) fn follow_up(self) -> Self {
        Self { role: Role::FollowUp, ..self }
    }

    pub(crate) fn aside(self) -> Self {
        Self { role: Role::Aside, ..self }
    }
}

/// A zero may only mean that no sample has scored yet. After so many samples it is no longer waited for.
const PATIENCE: u64 = 1 << 24;

/// Whether all errors are at most this fraction of their values, after so many samples.
pub(super) fn are_within(estimates: &[Estimate], fraction: f64, samples: u64) -> bool {
    estimates.iter().all(
        |Estimate { value, error }| {
            if *value == 0.0 { samples >= PATIENCE } else { *error <= fraction * value.abs() }
        },
    )
}
