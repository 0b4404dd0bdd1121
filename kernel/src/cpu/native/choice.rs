//! Vector code or scalar code: whichever is faster for the lanes at hand.

use super::{Code, CpuCode, Section};
use crate::cpu::machine::Machine;
use crate::cpu::shared::Shared;
use crate::cpu::{LANES, Mask, first_lanes, for_lanes};
use std::time::Instant;

/// The most steps that a lane takes on its own, when few are under way and when all are.
const STEPS_OF_FEW: u64 = 4096;
const STEPS_OF_ALL: u64 = 4;

/// Times both kinds of code now and then, on the section that does the work. Scalar code wins where lanes part ways much.
#[derive(Default)]
pub(super) struct Race {
    runs: u64,
    /// The seconds for a step of vector code, and of scalar code.
    costs: [Option<f64>; 2],
}

impl Race {
    /// Whether the next run is to be scalar, and whether it is to be timed.
    fn next(&mut self) -> (bool, bool) {
        self.runs += 1;
        // A scalar trial follows 32 runs, and later 4,096.
        match (self.runs & (self.runs.next_power_of_two().clamp(64, 8192) / 2 - 1), self.costs) {
            (0, _) => (true, true),
            (16..20, _) => (false, true),
            (_, [Some(vector), Some(scalar)]) => (scalar < 0.8 * vector, false),
            _ => (false, false),
        }
    }

    /// A cost can rise only slowly, since a run that the system has interrupted says nothing.
    fn note(&mut self, is_scalar: bool, started: Instant, steps: u64) {
        let (cost, seen) =
            (&mut self.costs[usize::from(is_scalar)], started.elapsed().as_secs_f64() / steps as f64);
        *cost = Some(cost.map_or(seen, |cost| seen.min(1.1 * cost)));
    }
}

impl Machine<'_> {
    /// Runs a section for the lanes of `mask`, and gives those that reach its end.
    pub(in crate::cpu) fn run_compiled(
        &mut self,
        shared: &Shared<'_>,
        code: &Code,
        section: Section,
        mask: Mask,
    ) -> Mask {
        let (lanes, steps) = (mask.count_ones() as usize, self.results.steps);
        let groups = || {
            (0..LANES)
                .step_by(code.group)
                .filter(|first| mask >> first & first_lanes(code.group) != 0)
                .count()
        };
        let is_main = section == Section::Step || shared.program.step.is_none();
        let is_few = lanes <= LANES / 4 && lanes <= 2 * groups();
        let (is_scalar, is_timed) = match shared.cpu_code {
            _ if shared.has_wide_indices => (true, false),
            CpuCode::Scalar | CpuCode::Vector => (shared.cpu_code == CpuCode::Scalar, false),
            _ if is_main && !is_few => self.frame.race.next(),
            _ => (is_few, false),
        };
        let started = is_timed.then(Instant::now);
        let reached = match is_scalar {
            true if is_few => self.run_lanes(shared, code, section, mask, STEPS_OF_FEW),
            true => self.run_lanes(shared, code, section, mask, STEPS_OF_ALL),
            false => self.run_groups(shared, code, section, mask),
        };
        started.inspect(|&it| self.frame.race.note(is_scalar, it, lanes as u64 + self.results.steps - steps));
        reached
    }

    fn run_groups(&mut self, shared: &Shared<'_>, code: &Code, section: Section, mask: Mask) -> Mask {
        let parts = (self.registers.as_mut_ptr(), &mut self.results, &mut *self.frame);
        // SAFETY: the code is that of this machine's program, `work` has bound the frame, and the indices are narrow.
        let [reached, failed] = unsafe { code.run_vector(section, parts, shared, mask) };
        for_lanes(failed, |lane| self.note_fault(shared, lane));
        self.finished |= if section == Section::Step { mask & !(reached | failed) } else { 0 };
        reached
    }

    fn run_lanes(
        &mut self,
        shared: &Shared<'_>,
        code: &Code,
        section: Section,
        mask: Mask,
        most: u64,
    ) -> Mask {
        let mut reached = 0;
        for_lanes(mask, |lane| {
            let most = if section == Section::Step { most.min(self.steps_left(shared, lane)) } else { 1 };
            let parts = (self.registers.as_mut_ptr(), &mut self.results, &mut *self.frame);
            // SAFETY: the code is that of this machine's program, and `work` has bound the frame.
            let (runs, has_reached, has_failed) =
                unsafe { code.run_scalar(section, parts, shared, (lane, most)) };
            self.run_ahead(lane, runs - 1);
            match (has_reached, has_failed) {
                (true, _) => reached |= 1 << lane,
                (_, true) => self.note_fault(shared, lane),
                _ => self.finished |= Mask::from(section == Section::Step) << lane,
            }
        });
        reached
    }

    fn note_fault(&mut self, shared: &Shared<'_>, lane: usize) {
        self.fail(shared, lane, self.frame.faults.sites[lane] as usize, self.frame.faults.indices[lane]);
    }
}
