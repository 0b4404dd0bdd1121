//! Prints the CUDA that the layered photon kernel becomes.

use astragal_montecarlo::photon::{Axis, Grid, Layer, LayeredProblem};

fn main() -> astragal_montecarlo::Result<()> {
    let layer =
        Layer { refractive_index: 1.4, absorption: 1.0, scattering: 100.0, anisotropy: 0.9, thickness: 1.0 };
    let axis = Axis { bins: 50, step: 0.01 };
    println!("{}", LayeredProblem::new(1.0, &[layer], 1.0, Grid::new(axis, axis))?.kernel()?.cuda());
    Ok(())
}
