//! What is said about an array that passes by in parts.

use crate::prelude::*;
use astragal_gpu_runtime::{Digest, Element, Hasher};

/// The values that are listed, and those that are plotted.
const LISTED: usize = 8;
const PLOTTED: usize = 1 << 20;

/// Sums are kept apart so many times, which lets them vectorise.
const LANES: usize = 8;

pub(super) trait Widen: Copy + Into<Value> {
    fn widen(self) -> f64;
}

macro_rules! widen {
    ($($type:ty)*) => {$(
        impl Widen for $type {
            fn widen(self) -> f64 {
                self as f64
            }
        }
    )*};
}
widen!(u8 u32 i64 f32 f64);

#[derive(Default)]
pub(super) struct Summary {
    hasher: Hasher,
    count: u64,
    listed: Vec<(Value, String)>,
    plotted: Vec<f64>,
    /// Sums are of the distances from `origin`, in units of `unit`, so that little cancels and nothing overflows.
    origin: f64,
    unit: f64,
    sums: [f64; LANES],
    squares: [f64; LANES],
    least: [f64; LANES],
    most: [f64; LANES],
}

impl Summary {
    pub(super) fn add<T: Element + Widen>(&mut self, values: &[T]) {
        if self.count == 0 {
            self.listed =
                values.iter().take(LISTED).map(|&value| (value.into(), format!("{value:?}"))).collect();
            self.plotted = values.iter().take(PLOTTED).map(|value| value.widen()).collect();
            self.origin = self.plotted[0];
            self.unit = self.plotted.iter().fold(1e-100, |unit, value| value.abs().max(unit));
            (self.least, self.most) = ([self.origin; LANES], [self.origin; LANES]);
        }
        self.hasher.bytes(bytemuck::cast_slice(values));
        self.count += values.len() as u64;
        let Self { origin, mut sums, mut squares, mut least, mut most, .. } = *self;
        let inverse = 1.0 / self.unit;
        let mut take = |lane: usize, value: f64| {
            let distance = (value - origin) * inverse;
            sums[lane] += distance;
            squares[lane] += distance * distance;
            least[lane] = if value < least[lane] { value } else { least[lane] };
            most[lane] = if value > most[lane] { value } else { most[lane] };
        };
        let (groups, rest) = values.as_chunks::<LANES>();
        groups.iter().for_each(|group| (0..LANES).for_each(|lane| take(lane, group[lane].widen())));
        rest.iter().for_each(|value| take(0, value.widen()));
        (self.sums, self.squares, self.least, self.most) = (sums, squares, least, most);
    }

    fn figures(&self) -> [(&'static str, f64); 4] {
        let count = self.count as f64;
        let mean = self.sums.iter().sum::<f64>() / count;
        let variance = (self.squares.iter().sum::<f64>() - count * mean * mean) / (count - 1.0);
        [
            ("mean", self.origin + mean * self.unit),
            ("std", variance.abs().sqrt() * self.unit),
            ("min", self.least.into_iter().fold(f64::INFINITY, f64::min)),
            ("max", self.most.into_iter().fold(f64::NEG_INFINITY, f64::max)),
        ]
    }

    pub(super) fn has_overflowed(&self) -> bool {
        self.least.iter().chain(&self.most).any(|value| value.is_infinite())
    }

    pub(super) fn digest(&self) -> Digest {
        self.hasher.finish()
    }

    pub(super) fn json(&self) -> Value {
        let mut json = json!({ "count": self.count, "first": self.listed.iter().map(|value| &value.0).collect::<Vec<_>>() });
        self.figures().into_iter().for_each(|(name, figure)| json[name] = figure.into());
        json
    }

    pub(super) fn lines(&self) -> Vec<(&'static str, String)> {
        let first: Vec<_> = self.listed.iter().map(|value| value.1.as_str()).collect();
        let first = first.join("  ") + if self.count > LISTED as u64 { " ..." } else { "" };
        [("first", first)]
            .into_iter()
            .chain(self.figures().map(|(name, figure)| (name, rounded(figure))))
            .collect()
    }

    /// A histogram. Whole numbers get bins of a whole width.
    pub(super) fn plot(&self, name: &str) -> Curves {
        const BINS: f64 = 100.0;
        let values = self.plotted.iter().copied().filter(|value| value.abs() < 1e300);
        let (low, high) =
            values.clone().fold((f64::MAX, f64::MIN), |(low, high), value| (low.min(value), high.max(value)));
        let (start, width) = match values.clone().all(|value| value.fract() == 0.0) || low == high {
            true => (low - 0.5, ((high - low + 1.0) / BINS).ceil().max(1.0)),
            false => (low, (high - low) / BINS * (1.0 + 1e-9)),
        };
        let bin = |value: f64| (((value - start) / width) as usize).min(BINS as usize);
        let mut shares = vec![0.0; bin(high) + 1];
        values.for_each(|value| shares[bin(value)] += 1.0 / self.plotted.len() as f64);
        let bar = |(bin, share): (usize, f64)| {
            let [left, right] = [bin, bin + 1].map(|edge| start + edge as f64 * width);
            [(left, share), (right, share)]
        };
        let feet = [0, shares.len()].map(|edge| (start + edge as f64 * width, 0.0));
        let outline =
            [feet[0]].into_iter().chain(shares.into_iter().enumerate().flat_map(bar)).chain([feet[1]]);
        Curves::new(&format!("{name}: the first {} values", self.plotted.len()), "value", "share")
            .with("", outline)
    }
}
