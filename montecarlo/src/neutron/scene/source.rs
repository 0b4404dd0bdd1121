//! The `source` of an instrument's file.

use super::{aperture, number, pair};
use crate::input::{Folder, Node, Parsed};
use crate::neutron::source::COLUMNS;
use crate::neutron::{Emission, Maxwellian, Source, Spectrum};
use ndarray::{Array2, Axis};

/// What a header may call each column of a table of neutrons.
const HEADINGS: [&[&str]; COLUMNS] =
    [&["x"], &["y"], &["z"], &["vx"], &["vy"], &["vz"], &["time", "t"], &["weight", "p"]];

pub(super) fn read(node: &Node<'_>, folder: &Folder<'_>) -> Parsed<Source> {
    let source = match node.get("neutrons") {
        Some(table) => Source::from_neutrons(&neutrons(&table, folder)?),
        None => Source::new(aperture(node)?, spectrum(node)?, emission(node)?),
    };
    let pulse = node.or("pulse", 0.0, Node::number)?;
    source.and_then(|source| source.with_pulse(pulse)).map_err(|error| error.to_string())
}

fn spectrum(node: &Node<'_>) -> Parsed<Spectrum> {
    let flux = || node.or("flux", 1.0, Node::number);
    match (node.optional("wavelength", pair)?, node.optional("energy", pair)?, node.get("temperature")) {
        (Some(range), None, None) => Ok(Spectrum::Wavelengths { range, flux: flux()? }),
        (None, Some(range), None) => Ok(Spectrum::Energies { range, flux: flux()? }),
        (Some(range), None, Some(temperatures)) => {
            let list = |node: &Node<'_>| node.entries().iter().map(Node::number).collect::<Parsed<Vec<_>>>();
            let (temperatures, fluxes) = (list(&temperatures)?, node.or("flux", vec![1.0], list)?);
            if fluxes.len() != temperatures.len() {
                return Err(format!("{} needs one flux for each temperature", node.path));
            }
            let term = |(temperature, flux)| Maxwellian { temperature, flux };
            Ok(Spectrum::Maxwellian {
                range,
                terms: temperatures.into_iter().zip(fluxes).map(term).collect(),
            })
        }
        (_, _, Some(_)) => {
            Err(format!("{} has a temperature, so it needs a wavelength and no energy", node.path))
        }
        _ => Err(format!("{} needs either a wavelength or an energy", node.path)),
    }
}

fn emission(node: &Node<'_>) -> Parsed<Emission> {
    match (node.get("target"), node.optional("divergence", pair)?) {
        (Some(target), None) => target.table(|node| {
            Ok(Emission::Focused { target: aperture(node)?, distance: number(node, "distance")? })
        }),
        (None, Some([horizontal, vertical])) => Ok(Emission::Divergent { horizontal, vertical }),
        _ => Err(format!("{} needs either a target or a divergence", node.path)),
    }
}

/// Columns go by their headings, if there are any.
fn neutrons(node: &Node<'_>, folder: &Folder<'_>) -> Parsed<Array2<f64>> {
    let (values, names) = folder.table_with_names(node)?;
    let Some(names) = names else { return Ok(values) };
    let column = |headings: &[&str]| {
        // A unit would have to be converted, so a heading with one is refused.
        let found =
            names.iter().position(|name| headings.iter().any(|heading| name.eq_ignore_ascii_case(heading)));
        found.ok_or_else(|| {
            format!("{}: the table's header has no column named {}", node.path, headings.join(" or "))
        })
    };
    Ok(values.select(Axis(1), &HEADINGS.into_iter().map(column).collect::<Parsed<Vec<_>>>()?))
}
