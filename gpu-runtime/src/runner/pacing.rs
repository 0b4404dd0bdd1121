//! Sizes of batches and slices that take a steady time.

use std::time::Duration;

/// The time of a batch: far below a display watchdog's two seconds, and far above the cost of a launch.
const TARGET: Duration = Duration::from_millis(100);

/// Early batches return before their items end, so their rate flatters the device.
const MOST_GROWTH: u64 = 4;

pub(super) struct BatchSizer {
    least: u64,
    size: u64,
}

impl BatchSizer {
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

/// Picks the size of a slice: the items that one of several devices or ranks gets between two collections.
#[derive(Debug, Clone, Copy)]
pub(super) struct SliceSizer {
    pub least: u64,
    pub items: u64,
    /// Items a second; 0 until it is known.
    pub rate: f64,
}

impl SliceSizer {
    /// The seconds that a slice should take. It is short, because a stop waits for the slices under way.
    const TARGET: f64 = 0.4;
    /// A slice takes at least this many times as long as handing over its result.
    const OVERHEADS: f64 = 25.0;

    pub(super) fn new(least: u64) -> Self {
        Self { least: least.max(1), items: least.max(1), rate: 0.0 }
    }

    /// Learns from a slice of `done` items. Collecting it took some of its seconds, and passing it on took more.
    pub(super) fn observe(&mut self, done: u64, seconds: f64, collecting: f64, passing: f64) {
        // Collecting also finishes the items under way, so a tenth of it counts as work.
        let rate = done as f64 / (seconds - 0.9 * collecting.min(seconds)).max(1e-9);
        // A round's short last slice is slowed by its start.
        let is_typical = done >= self.items / MOST_GROWTH || rate > self.rate;
        self.rate = if is_typical { rate } else { 0.9 * self.rate + 0.1 * rate };
        let target = Self::TARGET.max(Self::OVERHEADS * (collecting + passing));
        // Where small slices are costly, they have to be left behind quickly.
        let growth = if target > Self::TARGET { 64 } else { MOST_GROWTH };
        self.items = ((self.rate * target) as u64).clamp(self.least, self.items.saturating_mul(growth));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn batches_settle_at_the_target_and_follow_a_slowdown() {
        let mut batch_sizer = BatchSizer::new(100);
        let mut run = |nanos_per_item: u64| {
            let took = Duration::from_nanos(batch_sizer.size() * nanos_per_item);
            batch_sizer.observe(batch_sizer.size(), took);
            took
        };
        let times: Vec<_> = (0..12).map(|_| run(10)).collect();
        assert_eq!(times.iter().max(), Some(&TARGET));
        assert_eq!(times[11], TARGET);
        assert_eq!([run(50), run(50)], [TARGET * 5, TARGET]);
        run(1_000_000_000);
        assert_eq!(batch_sizer.size(), 100);
    }
}
