//! Neutron ray tracing: from a [`Source`], through placed [`Component`]s, to [`Monitor`]s, all in one kernel.
//!
//! Lengths are in m, times in s, wavelengths in Å, energies in meV and angles in degrees. In a component's own frame,
//! z is along the beam, y is up, and x is to the left of one who looks along the beam.
//!
//! ```
//! use astragal_gpu_runtime::{Device, Seed};
//! use astragal_montecarlo::neutron::{Aperture, Emission, Guide, NeutronProblem, Monitor, Placement, Source, Spectrum};
//!
//! // One neutron a second, of 4 Å, into 10 m of supermirror guide.
//! let window = Aperture::Rectangle { width: 0.03, height: 0.03 };
//! let spectrum = Spectrum::Wavelengths { range: [4.0, 4.0], flux: 1.0 };
//! let source = Source::new(window, spectrum, Emission::Divergent { horizontal: 1.1458, vertical: 1.1458 })?;
//! let instrument = NeutronProblem::new(source)
//!     .with_component("guide", Placement::at([0.0; 3]), Guide::new(0.03, 0.03, 10.0))?
//!     .with_monitor("exit", Placement::at([0.0, 0.0, 10.0]).relative_to("guide"), Monitor::new(window, &[]))?;
//!
//! let result = instrument.solve(&Device::auto().0, Seed::new(1), 1_000_000)?;
//! let transmission = result.monitor("exit").unwrap().intensity;
//! assert!((transmission.value - 0.3383).abs() < 4.0 * transmission.error);
//! # Ok::<(), astragal_montecarlo::Error>(())
//! ```

// `instrument` says what to solve, and `scene` reads it from a file. `transport` traces the kernel, in which each
// `component` acts on a `ray` in the frame of its `placement`. `bands` sums the weights that `result` reads.
mod aperture;
mod bands;
mod chopper;
mod component;
mod dispersion;
mod guide;
mod mirror;
mod monitor;
mod parameters;
mod placement;
mod problem;
mod ray;
mod resolution;
mod result;
mod sample;
mod scene;
mod sections;
mod shape;
mod source;
mod spectrum;
mod transport;
mod units;

pub use aperture::{Aperture, BeamStop, Slit};
pub use chopper::DiskChopper;
pub use component::{Arm, Component, Neutron};
pub use dispersion::Dispersion;
pub use guide::Guide;
pub use mirror::Supermirror;
pub use monitor::{Axis, Monitor, Quantity};
pub use placement::Placement;
pub use problem::NeutronProblem;
pub use result::{NeutronResult, Reading, Recording};
pub use sample::Sample;
pub use scene::NeutronScene;
pub use shape::Shape;
pub use source::{Emission, Source};
pub use spectrum::{Maxwellian, Spectrum};

/// How the failures of a ray end that are the fault of the instrument.
pub(crate) const MISTAKES: [&str; 2] = [dispersion::UNPHYSICAL, transport::BAD_WEIGHT];

/// Runs the manual's example as a doctest.
#[cfg(doctest)]
#[doc = include_str!("../../../docs/neutrons.md")]
struct Manual;
