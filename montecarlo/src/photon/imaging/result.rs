//! The image, the counters and the detected photons.

use super::Column;
use super::transport::{DETECTED, DETECTIONS, FATES, HIT_TARGET, IMAGE, SIGNAL, STOPPED};
use crate::unseen::Samples;
use crate::{Field, Result};
use astragal_gpu_runtime::{Digest, Estimate, Hasher};
use astragal_kernel::Tallies;
use ndarray::{Array2, ArrayView2, Ix2, Ix3, s};

/// What a camera has seen. Light is given as a fraction of that launched.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct ImagingResult {
    /// The photons launched.
    pub photons: u64,
    /// The steps of all photons: one for each scattering, and for each plane met.
    pub steps: u64,
    /// The photons detected, whatever their weight.
    pub detected: u64,
    /// The photons that hit the target.
    pub hit_target: u64,
    /// The photons that hit the target and were then detected.
    pub detected_from_target: u64,
    /// The photons given up at a limit, or caught between mirrors or faces.
    pub stopped: u64,
    /// The light detected.
    pub signal: Estimate,
    /// The light detected, by y and x, at all times. It is turned upright: its indices grow with the y and x of what is seen.
    pub image: Field<Ix2>,
    /// The light detected, by y, x and gate.
    pub frames: Field<Ix3>,
    /// The number in the run of each detected photon, in order, if any column was asked for.
    pub items: Vec<u64>,
    /// The error of the signal without the allowance for unseen photons.
    tallied_error: f64,
    columns: Vec<Column>,
    table: Array2<f64>,
}

impl ImagingResult {
    pub(super) fn new(
        (rows, across, gates): (usize, usize, usize),
        errors: bool,
        columns: &[Column],
        tallies: &Tallies,
    ) -> Result<Self> {
        let (bins, fates) = (tallies.bins(IMAGE)?, tallies.bins(FATES)?);
        let count = |bits: u32| {
            (0..8).filter(|fate| fate & bits == bits).map(|fate| fates.sum(fate as usize) as u64).sum()
        };
        let bin = |row: usize, column: usize, gate: usize| (row * across + column) * (gates + 1) + gate;
        let (items, table) = match columns {
            [] => Default::default(),
            _ => tallies.records(DETECTIONS).map(|records| (records.items, records.fields))?,
        };
        let signal = tallies.total(SIGNAL)?;
        Ok(Self {
            photons: tallies.items(),
            steps: tallies.steps(),
            detected: count(DETECTED),
            hit_target: count(HIT_TARGET),
            detected_from_target: count(DETECTED | HIT_TARGET),
            stopped: count(STOPPED),
            signal: Samples::new(tallies.items(), 1.0).cover(signal),
            tallied_error: signal.error,
            image: Field::from_fn((rows, across), errors, |(row, column)| {
                bins.combine((0..=gates).map(|gate| (bin(row, column, gate), 1.0)))
            }),
            frames: Field::from_fn((rows, across, gates), errors, |(row, column, gate)| {
                bins.mean(bin(row, column, gate))
            }),
            items,
            columns: columns.to_vec(),
            table,
        })
    }

    /// A hash of every bit of the result.
    pub fn digest(&self) -> Digest {
        let mut hasher = Hasher::new();
        let counts = [
            self.photons,
            self.steps,
            self.detected,
            self.hit_target,
            self.detected_from_target,
            self.stopped,
        ];
        counts.iter().chain(&self.items).for_each(|&count| _ = hasher.integer(count));
        self.table.iter().for_each(|&number| _ = hasher.float(number));
        hasher.float(self.signal.value).float(self.tallied_error);
        self.image.hash(&mut hasher);
        self.frames.hash(&mut hasher);
        hasher.finish()
    }

    /// A row for each detected photon, if this was asked for.
    pub fn column(&self, column: Column) -> Option<ArrayView2<'_, f64>> {
        let before = &self.columns[..self.columns.iter().position(|&other| other == column)?];
        let start = before.iter().map(|column| column.headings().len()).sum::<usize>();
        Some(self.table.slice(s![.., start..start + column.headings().len()]))
    }
}
