//! Each `component` of an instrument's file.

use super::{aperture, number, outline};
use crate::input::{Node, Parsed};
use crate::neutron::{
    Aperture, Arm, Axis, BeamStop, DiskChopper, Dispersion, Guide, Monitor, NeutronProblem, Placement,
    Quantity, Sample, Shape, Slit, Supermirror,
};
use astragal_files::excerpt;

const KINDS: [&str; 8] =
    ["arm", "guide", "slit", "beam_stop", "disk_chopper", "sample", "monitor", "recorder"];

/// Barns in each Å³ are this many 1/m.
const PER_METRE: f64 = 100.0;

pub(super) fn add(instrument: NeutronProblem, entry: &Node<'_>) -> Parsed<NeutronProblem> {
    if !entry.value.is_object() {
        return entry.wrong("a table of settings");
    }
    // Messages know a component by its name, which is easier to find than its number.
    let name = entry.need("name")?.text()?;
    Node::new(entry.value, excerpt(name)).table(|node| {
        let placement = placement(node)?;
        let added = match node.need("kind")?.choice(&KINDS.map(|kind| (kind, kind)))? {
            "arm" => instrument.with_component(name, placement, Arm),
            "guide" => instrument.with_component(name, placement, guide(node)?),
            "slit" => instrument.with_component(name, placement, Slit(aperture(node)?)),
            "beam_stop" => instrument.with_component(name, placement, BeamStop(aperture(node)?)),
            "disk_chopper" => instrument.with_component(name, placement, chopper(node)?),
            "sample" => instrument.with_component(name, placement, sample(node)?),
            "monitor" => instrument.with_monitor(name, placement, monitor(node)?),
            _ => instrument.with_recorder(name, placement),
        };
        added.map_err(|error| error.to_string())
    })
}

fn placement(node: &Node<'_>) -> Parsed<Placement> {
    let mut placement = Placement::at(node.need("at")?.numbers(3)?);
    placement = placement.rotated(node.or("rotated", [0.0; 3], |angles| angles.numbers(3))?);
    if let Some(name) = node.get("relative") {
        placement = placement.relative_to(name.text()?);
    }
    if let Some(name) = node.get("rotated_relative") {
        placement = placement.rotated_relative_to(name.text()?);
    }
    Ok(placement)
}

fn count(node: &Node<'_>) -> Parsed<u32> {
    Ok(node.whole(u32::MAX.into())? as u32)
}

fn guide(node: &Node<'_>) -> Parsed<Guide> {
    let (or, usual) = (|name, default| node.or(name, default, Node::number), Supermirror::default());
    let entrance = [number(node, "width")?, number(node, "height")?];
    Ok(Guide {
        entrance,
        exit: [or("exit_width", entrance[0])?, or("exit_height", entrance[1])?],
        length: number(node, "length")?,
        coating: Supermirror {
            m: or("m", usual.m)?,
            reflectivity: or("reflectivity", usual.reflectivity)?,
            critical_q: or("critical_q", usual.critical_q)?,
            slope: or("slope", usual.slope)?,
            cutoff_width: or("cutoff_width", usual.cutoff_width)?,
        },
    })
}

fn chopper(node: &Node<'_>) -> Parsed<DiskChopper> {
    let (radius, frequency) = (number(node, "radius")?, number(node, "frequency")?);
    let delay = match (node.optional("delay", Node::number)?, node.optional("phase", Node::number)?) {
        (delay, None) => delay.unwrap_or(0.0),
        (None, Some(_)) if frequency == 0.0 => {
            return Err(format!("{} has a phase, so it must turn", node.path));
        }
        (None, Some(phase)) => phase / (360.0 * frequency.abs()),
        _ => return Err(format!("{} may have a delay or a phase, not both", node.path)),
    };
    Ok(DiskChopper {
        radius,
        slit_height: node.or("slit_height", radius, Node::number)?,
        opening: number(node, "opening")?,
        slits: node.or("slits", 1, count)?,
        frequency,
        delay,
        jitter: node.or("jitter", 0.0, Node::number)?,
        first: node.or("first", false, Node::flag)?,
    })
}

fn sample(node: &Node<'_>) -> Parsed<Sample> {
    let size = |name| number(node, name);
    let shape =
        match node.need("shape")?.choice(&["box", "cylinder", "sphere"].map(|shape| (shape, shape)))? {
            "box" => Shape::Box { width: size("width")?, height: size("height")?, depth: size("depth")? },
            "cylinder" => Shape::Cylinder { radius: size("radius")?, height: size("height")? },
            _ => Shape::Sphere { radius: size("radius")? },
        };
    let unit = node.or("cell_volume", 1.0, |volume| Ok(PER_METRE / volume.positive()?))?;
    Ok(Sample {
        shape,
        scattering: node.need("scattering")?.amount()? * unit,
        absorption: node.or("absorption", 0.0, Node::amount)? * unit,
        dispersion: node.optional("dispersion", |node| node.table(dispersion))?,
        forced_share: node.optional("forced_share", Node::number)?,
        order: node.optional("order", count)?,
    })
}

fn dispersion(node: &Node<'_>) -> Parsed<Dispersion> {
    let formula = |node: &Node<'_>| match node.value.as_f64() {
        Some(number) => Ok(format!("{number:?}")),
        None => node.text().map(str::to_owned),
    };
    let mut constants = Vec::new();
    if let Some(table) = node.get("constants") {
        for (name, value) in table.value.as_object().map_or_else(|| table.wrong("a table of numbers"), Ok)? {
            constants.push((name.as_str(), Node::new(value, table.path_of(name)).number()?));
        }
    }
    let (energy, strength) = (formula(&node.need("energy")?)?, node.or("strength", "1".into(), formula)?);
    Dispersion::new(&energy, &strength, node.need("q_range")?.numbers(2)?, &constants)
        .map_err(|error| format!("{}: {error}", node.path))
}

fn monitor(node: &Node<'_>) -> Parsed<Monitor> {
    let aperture = outline(node)?;
    let axes =
        |list: &Node<'_>| list.entries().iter().map(|node| node.table(|node| axis(node, aperture))).collect();
    Ok(Monitor {
        aperture,
        axes: node.or("axes", Vec::new(), axes)?,
        incident_energy: node.optional("incident_energy", Node::number)?,
    })
}

fn axis(node: &Node<'_>, aperture: Option<Aperture>) -> Parsed<Axis> {
    let quantity =
        node.need("quantity")?.choice(&Quantity::ALL.map(|(quantity, name, _)| (name, quantity)))?;
    let range = match (node.get("range"), quantity, aperture.map(Aperture::reach)) {
        (None, Quantity::X, Some([reach, _])) | (None, Quantity::Y, Some([_, reach])) => [-reach, reach],
        _ => node.need("range")?.numbers(2)?,
    };
    Ok(Axis { quantity, range, bins: count(&node.need("bins")?)? as usize })
}
