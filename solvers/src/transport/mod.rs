//! The solvers that follow photons, neutrons and water molecules.

mod diffusion;
mod imaging;
mod neutron;
mod photon;
mod sensors;

pub(crate) use {diffusion::Diffusion, imaging::Imaging, neutron::Neutron, photon::Photon, sensors::Sensors};

use crate::prelude::*;

const PS_PER_NS: f64 = 1000.0;

/// The count of a setting, or else that of the scene.
fn count(
    session: &Session<'_>,
    (name, setting): (&str, Option<u64>),
    scene: (&Path, Option<u64>),
) -> Result<u64> {
    match session.samples(setting).or(scene.1) {
        Some(count) => Ok(count),
        None => fail!(Setting, "{} has no {name}; give their number with ‹{name}›", scene.0.display()),
    }
}
