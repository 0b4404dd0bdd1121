//! What can be recorded of a detected photon.

/// A quantity of each detected photon. Lengths are in cm, and times in ps.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Column {
    /// How often the photon scattered in the medium.
    Scatterings,
    /// The length of the photon's path, in the medium and outside.
    Path,
    /// When the photon reached the aperture.
    Time,
    /// Where the photon reached the aperture: x, y and z.
    Position,
    /// The photon's direction at the aperture: x, y and z.
    Direction,
    /// What is left of the 1 that it was launched with.
    Weight,
    /// Where it fell on the sensor, or without a lens on the aperture: x and y from the axis.
    SensorPosition,
    /// The photon's scatterings when it first hit the target. NaN if it never did.
    TargetScatterings,
    /// The photon's path length when it first hit the target. NaN if it never did.
    TargetPath,
    /// How often the photon hit the target.
    TargetHits,
}

impl Column {
    /// Each with its name in a scene.
    pub(super) const NAMED: [(&str, Self); 10] = [
        ("scatterings", Self::Scatterings),
        ("path", Self::Path),
        ("time", Self::Time),
        ("position", Self::Position),
        ("direction", Self::Direction),
        ("weight", Self::Weight),
        ("sensor_position", Self::SensorPosition),
        ("target_scatterings", Self::TargetScatterings),
        ("target_path", Self::TargetPath),
        ("target_hits", Self::TargetHits),
    ];

    /// A heading for each of the column's numbers.
    pub fn headings(self) -> &'static [&'static str] {
        match self {
            Self::Position => &["x", "y", "z"],
            Self::Direction => &["dx", "dy", "dz"],
            Self::SensorPosition => &["sensor_x", "sensor_y"],
            _ => std::slice::from_ref(&Self::NAMED[self as usize].0),
        }
    }
}
