//! The counts, and a picture of them.

use super::orbit::{ORBITS, VISITS};
use crate::Result;
use astragal_gpu_runtime::{Digest, Hasher, zeroed_vec};
use astragal_kernel::{Bins, Tallies};
use ndarray::{Array3, Axis};

/// How often orbits have visited each pixel.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct BuddhabrotResult {
    /// The visits by colour, row and column. Row 0 is at the top.
    pub visits: Array3<u64>,
    /// The orbits that each colour has drawn.
    pub orbits: [u64; 3],
    /// The points that were tried.
    pub points: u64,
    /// The iterations that the orbits took.
    pub iterations: u64,
}

impl BuddhabrotResult {
    /// Each colour adds up so many of the lowest `bands`.
    pub(super) fn new(tallies: &Tallies, size: [u32; 2], bands: [usize; 3]) -> Result<Self> {
        let ([width, height], by_band, orbits) =
            (size.map(|side| side as usize), tallies.bins(VISITS)?, tallies.bins(ORBITS)?);
        let total = |bins: &Bins, bands: usize, bin: usize| {
            (0..bands).map(|band| bins.sum(band * (bins.len() / 3) + bin) as u64).sum()
        };
        let mut visits = zeroed_vec(3 * width * height)?;
        for (image, bands) in visits.chunks_mut(width * height).zip(bands) {
            image.iter_mut().enumerate().for_each(|(pixel, count)| *count = total(by_band, bands, pixel));
        }
        Ok(Self {
            visits: Array3::from_shape_vec((3, height, width), visits).expect("the length fits"),
            orbits: bands.map(|bands| total(orbits, bands, 0)),
            points: tallies.items(),
            iterations: tallies.steps(),
        })
    }

    /// Red, green and blue by row, column and colour. In each colour, the brightest thousandth of the visited pixels
    /// saturate, and the others are in proportion to their visits.
    pub fn picture(&self) -> Array3<u8> {
        let full = [0, 1, 2].map(|colour| {
            let mut counts: Vec<_> =
                self.visits.index_axis(Axis(0), colour).iter().copied().filter(|&count| count > 0).collect();
            let rank = counts.len() - counts.len().div_ceil(1000);
            if counts.is_empty() { 1.0 } else { *counts.select_nth_unstable(rank).1 as f64 }
        });
        let (_, height, width) = self.visits.dim();
        Array3::from_shape_fn((height, width, 3), |(row, column, colour)| {
            (255.0 * self.visits[[colour, row, column]] as f64 / full[colour]).round() as u8
        })
    }

    /// A hash of every number here.
    pub fn digest(&self) -> Digest {
        let mut hasher = Hasher::new();
        self.visits.iter().chain(&self.orbits).for_each(|&count| _ = hasher.integer(count));
        hasher.integer(self.points).integer(self.iterations).finish()
    }
}
