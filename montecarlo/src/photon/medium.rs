//! Optical properties, and the ranges that they must lie in.

pub(super) use crate::error::require;
use astragal_gpu_runtime::Hasher;
use std::ops::{Range, RangeInclusive};

/// The speed of light in a vacuum, in cm/ps.
pub(super) const LIGHT_SPEED: f64 = 0.029_979_245_8;

pub(super) const CM_PER_M: f64 = 100.0;

/// Lengths and coefficients stay where their squares and products fit an `f32`.
pub(super) const MAGNITUDES: RangeInclusive<f64> = 1e-12..=1e12;

/// The most steps of one photon.
pub(super) const STEP_LIMIT: u32 = 1_000_000_000;

/// A homogeneous material.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Medium {
    /// The medium's refractive index, from 0.01 to 100.
    pub refractive_index: f64,
    /// The absorption coefficient in 1/cm: 0, or from 1e-12 to 1e12.
    pub absorption: f64,
    /// The scattering coefficient in 1/cm: 0, or from 1e-12 to 1e12.
    pub scattering: f64,
    /// The mean cosine of the Henyey-Greenstein phase function, from -1 to 1.
    pub anisotropy: f64,
}

impl Medium {
    /// One that neither absorbs nor scatters.
    pub const fn clear(refractive_index: f64) -> Self {
        Self { refractive_index, absorption: 0.0, scattering: 0.0, anisotropy: 1.0 }
    }

    pub(super) fn validate(&self) -> Result<(), String> {
        let Self { refractive_index, absorption, scattering, anisotropy } = *self;
        validate_index(refractive_index)?;
        for (what, value) in
            [("the absorption coefficient", absorption), ("the scattering coefficient", scattering)]
        {
            require(
                value == 0.0 || MAGNITUDES.contains(&value),
                what,
                value,
                "0, or from 1e-12 to 1e12 per cm",
            )?;
        }
        require((-1.0..=1.0).contains(&anisotropy), "the anisotropy", anisotropy, "from -1 to 1")
    }

    pub(super) fn hash(&self, hasher: &mut Hasher) {
        hasher
            .float(self.refractive_index)
            .float(self.absorption)
            .float(self.scattering)
            .float(self.anisotropy);
    }
}

pub(super) fn validate_index(index: f64) -> Result<(), String> {
    require((0.01..=100.0).contains(&index), "the refractive index", index, "from 0.01 to 100")
}

/// Checks coordinates and sizes, which may be 0.
pub(super) fn require_lengths(what: &str, lengths: &[f64]) -> Result<(), String> {
    lengths.iter().try_for_each(|&length| {
        require(length.abs() <= *MAGNITUDES.end(), what, length, "within 1e12 cm of 0")
    })
}

pub(super) fn require_size(what: &str, size: f64) -> Result<(), String> {
    require(MAGNITUDES.contains(&size), what, size, "from 1e-12 to 1e12 cm")
}

/// A length in another unit. One that is whole but for the rounding of its conversions is made so.
pub(super) fn in_units(length: f64, unit: f64) -> f64 {
    let quotient = length / unit;
    if (quotient - quotient.round()).abs() <= 1e-14 * quotient.abs() { quotient.round() } else { quotient }
}

/// The items of a run.
pub(super) fn photon_range(photons: u64) -> crate::Result<Range<u64>> {
    (photons > 0)
        .then_some(0..photons)
        .ok_or_else(|| crate::Error::Invalid("the number of photons must be at least 1".into()))
}
