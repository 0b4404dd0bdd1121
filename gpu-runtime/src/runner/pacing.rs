//! Batch sizes that take a steady time.

use std::time::Duration;

/// Far below a display watchdog's two seconds, and far above the cost of a launch.
const TARGET: Duration = Duration::from_millis(100);

/// Early batches return before their items end, so their rate flatters the device.
const MOST_GROWTH: u64 = 4;

pub(super) struct Pacer {
    least: u64,
    size: u64,
}

impl Pacer {
    pub(super) fn new(least: u64) -> Self {
        Self { least: least.max(1), size: least.max(1) }
    }

    pub(super) fn size(&self) -> u64 {
        self.size
    }

    /// Learns from a batch of `done` units.
    pub(super) fn observe(&mut self, done: u64, took: Duration) {
        // A round's short last batch says little about the rate, unless even that was too slow.
        if done < self.size && took < TARGET {
            return;
        }
        let ideal = u128::from(done) * TARGET.as_nanos() / took.as_nanos().max(1);
        let most = self.size.saturating_mul(MOST_GROWTH);
        self.size = ideal.clamp(self.least.into(), most.into()) as u64;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn batches_settle_at_the_target_and_follow_a_slowdown() {
        let mut pacer = Pacer::new(100);
        let mut run = |nanos_per_item: u64| {
            let took = Duration::from_nanos(pacer.size() * nanos_per_item);
            pacer.observe(pacer.size(), took);
            took
        };
        let times: Vec<_> = (0..12).map(|_| run(10)).collect();
        assert_eq!(times.iter().max(), Some(&TARGET));
        assert_eq!(times[11], TARGET);
        assert_eq!([run(50), run(50)], [TARGET * 5, TARGET]);
        run(1_000_000_000);
        assert_eq!(pacer.size(), 100);
    }
}
