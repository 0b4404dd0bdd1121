//! Parallel cylinders that fill a given share of a periodic box.

use super::substrate::require_radius;
use super::{Boundary, Domain, Geometry, Substrate};
use crate::error::require;
use crate::{Error, Result};
use astragal_gpu_runtime::Seed;
use astragal_rng::{HostStream, Random};
use std::f64::consts::PI;

pub(super) const MOST_RANDOM: usize = 100_000;

/// The places that are tried for one cylinder.
const MOST_TRIES: usize = 1_000_000;

/// How [`Substrate::packed`] lays cylinders out. Radii are in metres.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub enum Packing {
    /// On a square lattice, which can fill up to pi / 4.
    Square {
        /// The radius of each cylinder, in metres.
        radius: f64,
    },
    /// On a hexagonal lattice, which can fill up to 0.9069.
    Hexagonal {
        /// The radius of each cylinder, in metres.
        radius: f64,
    },
    /// Each at a uniform free place, the widest first. Equal ones fill up to about 0.52, and varied ones more.
    Random {
        /// The cylinders' radii, in metres; up to 100,000 of them.
        radii: Vec<f64>,
        /// The seed from which the places are drawn.
        seed: Seed,
    },
}

impl Substrate {
    /// Cylinders along z that fill this fraction of a periodic box.
    pub fn packed(packing: &Packing, fraction: f64) -> Result<Self> {
        let lattice = |radius: f64, aspect: f64, places: &[f64], most: f64| {
            require_radius(radius)?;
            require(
                (1e-4..=most * (1.0 + 5e-6)).contains(&fraction),
                "the fraction",
                fraction,
                &format!("from 1e-4 to {most:.4}"),
            )?;
            let width = radius * (places.len() as f64 * PI / (fraction * aspect)).sqrt();
            Ok((
                places.iter().map(|place| [place * width, place * width * aspect, radius]).collect(),
                [width, width * aspect],
            ))
        };
        let laid = match packing {
            Packing::Square { radius } => lattice(*radius, 1.0, &[0.5], PI / 4.0),
            Packing::Hexagonal { radius } => lattice(*radius, 3f64.sqrt(), &[0.25, 0.75], PI / 12f64.sqrt()),
            Packing::Random { radii, seed } => scatter(radii, fraction, *seed),
        };
        let (circles, [width, height]) = laid.map_err(Error::Invalid)?;
        let domain = Domain {
            low: [0.0, 0.0, f64::NEG_INFINITY],
            high: [width, height, f64::INFINITY],
            boundary: Boundary::Periodic,
        };
        Self::new(Geometry::Cylinders(circles.into()), domain)
    }
}

fn scatter(radii: &[f64], fraction: f64, seed: Seed) -> Result<(Vec<[f64; 3]>, [f64; 2]), String> {
    require((1e-4..=0.9).contains(&fraction), "the fraction", fraction, "from 1e-4 to 0.9")?;
    if !(1..=MOST_RANDOM).contains(&radii.len()) {
        return Err(format!("a random packing has 1 to {MOST_RANDOM} cylinders, not {}", radii.len()));
    }
    radii.iter().try_for_each(|&radius| require_radius(radius))?;
    let mut radii = radii.to_vec();
    radii.sort_by(|one, other| other.total_cmp(one));
    let width = (radii.iter().map(|radius| PI * radius * radius).sum::<f64>() / fraction).sqrt();

    // Each cell lists the cylinders whose squares reach into it.
    let side = radii.len().isqrt() as i64;
    let cells = |[x, y, radius]: [f64; 3]| {
        let span = |centre: f64| {
            [centre - radius, centre + radius].map(|end| (end / width * side as f64).floor() as i64)
        };
        let ([left, right], [bottom, top]) = (span(x), span(y));
        (left..=right).flat_map(move |x| {
            (bottom..=top).map(move |y| (x.rem_euclid(side) * side + y.rem_euclid(side)) as usize)
        })
    };
    let apart = |one: f64, other: f64| (one - other).abs().min(width - (one - other).abs());
    let (mut lists, mut circles) = (vec![Vec::<[f64; 3]>::new(); (side * side) as usize], Vec::new());
    let rng = HostStream::for_item(seed, "packing", 0);
    for &radius in &radii {
        let mut tries = (0..MOST_TRIES)
            .map(|_| [width * rng.uniform::<f64>().get(), width * rng.uniform::<f64>().get(), radius]);
        let is_free = |&circle: &[f64; 3]| {
            cells(circle).flat_map(|cell| &lists[cell]).all(|other| {
                let (x, y, least) =
                    (apart(circle[0], other[0]), apart(circle[1], other[1]), radius + other[2]);
                x * x + y * y >= least * least
            })
        };
        let Some(circle) = tries.find(is_free).filter(|_| 2.0 * radius <= width) else {
            return Err(format!(
                "only {} of the {} cylinders found room; take a lesser fraction, or more varied radii",
                circles.len(),
                radii.len()
            ));
        };
        cells(circle).for_each(|cell| lists[cell].push(circle));
        circles.push(circle);
    }
    Ok((circles, [width; 2]))
}
