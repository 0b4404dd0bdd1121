//! MCX's input files and its .mc2 output. Their lengths are in voxels and mm, and their times in seconds.

mod jdata;
mod json;
mod optode;
mod reading;
mod volume;

use super::{VoxelProblem, VoxelResult};
use crate::input::{Node, Parsed};
use crate::photon::Gates;
use crate::photon::Medium;
use crate::{Field, Result};
use astragal_files::{Error as FileError, read_text, write_whole};
use ndarray::Ix4;
use optode::Frame;
use reading::{Reading, within};
use std::path::{Path, PathBuf};

const MOST_BYTES: u64 = 1 << 28;
const MM_PER_CM: f64 = 10.0;
const PS_PER_S: f64 = 1e12;

/// What an MCX input file asks for.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct McxFile {
    /// The session's ID, which may be empty.
    pub name: String,
    /// If the file says.
    pub photons: Option<u64>,
    /// The session's `RNGSeed`, unless that is missing or negative, which asks MCX for a seed from the clock.
    pub seed: Option<u64>,
    /// With MCX's defaults.
    pub problem: VoxelProblem,
    /// What the output holds.
    pub quantity: Quantity,
    /// If not, the output is the sum over all photons: of their weighted paths in voxels, or of the energy.
    pub normalized: bool,
    /// The mean weight with which MCX launches a photon. It scales an output that is not normalised.
    pub weight: f64,
    /// For the user: the settings that were ignored.
    pub notes: Vec<String>,
    /// The other files that it names, such as its volume.
    pub files: Vec<PathBuf>,
}

/// MCX's output types.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Quantity {
    /// In 1/(mm^2 s). MCX calls it flux, and it is the default.
    FluenceRate,
    /// In 1/mm^2.
    Fluence,
    /// The fraction absorbed in each voxel.
    Energy,
}

impl McxFile {
    /// Reads an MCX input file in JSON, and the files that it names, which are looked for beside it. The volume is
    /// first looked for under the session's `RootPath`.
    ///
    /// A setting that would change the physics and is not supported is an error that names it. Other settings, and keys
    /// that MCX does not know, are listed in the [notes](Self::notes).
    pub fn read(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let text = read_text(path, MOST_BYTES)?;
        let file = json::parse(&text)
            .map(json::nest_dotted_keys)
            .and_then(|root| parse(&Node::new(&root, String::new()), path.parent().unwrap_or(path)));
        Ok(file.map_err(|problem| FileError::content(path, None, problem))?)
    }
}

fn parse(root: &Node<'_>, folder: &Path) -> Parsed<McxFile> {
    let no_settings = serde_json::Value::Null;
    let session = root.get("Session").unwrap_or(Node::new(&no_settings, "Session".into()));
    let (domain, optode) = (root.need("Domain")?, root.need("Optode")?);
    domain.refuse(&["MieScatter", "InverseCDF", "VoxelSize"])?;
    if let Some(flags) = session
        .get("BCFlags")
        .filter(|flags| !flags.text().is_ok_and(|text| text.chars().all(|flag| "_0".contains(flag))))
    {
        return flags.unsupported();
    }

    let (reading, frame) = (Reading::new(folder, session.or("RootPath", "", Node::text)?), frame(&domain)?);
    let labels = volume::read(root, &domain, &reading, frame.origin)?;
    if labels.shape().contains(&1) {
        return Err(format!(
            "a volume of {:?} voxels is a 2-D simulation in MCX, which is not supported",
            labels.shape()
        ));
    }
    let media =
        domain.need("Media")?.entries().iter().map(|it| medium(it, &reading)).collect::<Parsed<Vec<_>>>()?;
    let (source, weight) = optode::source(&optode.need("Source")?, frame, &reading)?;
    let gates = gates(&root.need("Forward")?, &reading)?;
    let detectors = optode.or("Detector", Vec::new(), |list| {
        list.entries().iter().map(|it| optode::detector(it, frame, &reading)).collect()
    })?;
    let roulette = session.or("MinEnergy", 0.0, |node| within(node, 0.0..=0.1, ""))?;
    // Above 1, MCX saves partial paths for each voxel of the surface.
    let saves_exits =
        |node: &Node<'_>| if node.value.as_f64() > Some(1.0) { node.unsupported() } else { node.flag() };
    let problem = VoxelProblem::new(&labels, frame.voxel_size, &media, source, gates)
        .and_then(|problem| problem.with_detectors(&detectors)?.with_roulette(roulette))
        .map_err(|error| error.to_string())?;

    let mut file = McxFile {
        name: session.or("ID", "", Node::text)?.into(),
        photons: session
            .or("Photons", None, |count| count.whole(1 << 62).map(|count| (count > 0).then_some(count)))?,
        seed: session.or("RNGSeed", None, |seed| {
            if seed.number()? < 0.0 { Ok(None) } else { seed.whole(1 << 53).map(Some) }
        })?,
        problem: problem
            .with_exits(session.or("DoSaveRef", false, saves_exits)?)
            .with_fresnel(session.or("DoMismatch", true, Node::flag)?)
            .with_specular(session.or("DoSpecular", false, Node::flag)?),
        quantity: session.or("OutputType", Quantity::FluenceRate, |node| {
            match node.text()?.to_lowercase().as_str() {
                "x" | "flux" => Ok(Quantity::FluenceRate),
                "f" | "fluence" => Ok(Quantity::Fluence),
                "e" | "energy" => Ok(Quantity::Energy),
                _ => node.unsupported(),
            }
        })?,
        normalized: session.or("DoNormalize", true, Node::flag)?,
        weight,
        notes: Vec::new(),
        files: reading.files.take(),
    };
    [&session, &domain, &optode, root].into_iter().for_each(|node| reading.finish(node));
    file.notes.extend(reading.note());
    Ok(file)
}

fn frame(domain: &Node<'_>) -> Parsed<Frame> {
    let size = |node: &Node<'_>| within(node, 1e-10..=1e12, "mm");
    let step = domain.or("Step", 1.0, |node| match node.numbers(3)? {
        [x, y, z] if x == y && y == z => size(&node.entries()[0]),
        _ => node.unsupported(),
    })?;
    let unit = domain.or("LengthUnit", 1.0, size)?;
    let origin = if domain.or("OriginType", false, Node::flag)? { 0.0 } else { 1.0 };
    Ok(Frame { origin, voxel_size: if unit == 1.0 { step } else { unit } / MM_PER_CM })
}

fn medium(node: &Node<'_>, reading: &Reading<'_>) -> Parsed<Medium> {
    let parts = match node.value.is_array() {
        true => node.numbers::<4>(4).map(|_| node.entries())?,
        false => ["mua", "mus", "g", "n"].into_iter().map(|name| node.need(name)).collect::<Parsed<_>>()?,
    };
    reading.finish(node);
    // Files write a tiny coefficient for 0, to keep MCX from dividing by it.
    let per_cm = |node| {
        within(node, 0.0..=1e11, "per mm").map(|value| if value < 1e-13 { 0.0 } else { value * MM_PER_CM })
    };
    Ok(Medium {
        absorption: per_cm(&parts[0])?,
        scattering: per_cm(&parts[1])?,
        anisotropy: within(&parts[2], -1.0..=1.0, "")?,
        refractive_index: within(&parts[3], 0.01..=100.0, "")?,
    })
}

fn gates(forward: &Node<'_>, reading: &Reading<'_>) -> Parsed<Gates> {
    let start = forward.or("T0", 0.0, |node| within(node, 0.0..=1e3, "s"))?;
    let (end, step) = (forward.need("T1")?.number()?, forward.need("Dt")?.positive()?);
    if end <= start {
        return Err(format!("Forward needs T0 < T1, and has T0 = {start:?} and T1 = {end:?}"));
    }
    let step = step.min(end - start);
    if !(1e-18..=1e3).contains(&step) {
        return Err(format!("Forward: the length of a gate must be from 1e-18 to 1000 s, not {step:?}"));
    }
    reading.finish(forward);
    Ok(Gates {
        start: start * PS_PER_S,
        step: step * PS_PER_S,
        count: ((end - start) / step).round() as usize,
    })
}

impl McxFile {
    /// The result as MCX would give it, by x, y, z and gate. It is normalised to the light that enters.
    ///
    /// With `DoSaveRef`, a voxel of label 0 holds the light that has escaped into it, with a negative sign.
    pub fn output(&self, light: &VoxelResult) -> Field<Ix4> {
        let problem = light.problem();
        let (area, seconds) = (
            (problem.voxel_size * MM_PER_CM) * (problem.voxel_size * MM_PER_CM),
            problem.gates.step / PS_PER_S,
        );
        let entering = 1.0 - light.specular.value;
        let scale = if self.normalized {
            if entering > 0.0 { 1.0 / entering } else { 0.0 }
        } else {
            light.photons as f64 * self.weight
        };
        let scale = match self.quantity {
            Quantity::Fluence if self.normalized => scale / area,
            Quantity::FluenceRate if self.normalized => scale / (area * seconds),
            _ => scale,
        };
        light.field(|label| match self.quantity {
            _ if label == 0 && problem.exits => -scale,
            Quantity::Energy => scale * problem.media[label].absorption * problem.voxel_size,
            _ => scale,
        })
    }

    /// Writes an [output](Self::output) as an .mc2 file: little-endian `f32`, with x running fastest and then y, z and gate.
    pub fn write_mc2(output: &Field<Ix4>, path: impl AsRef<Path>) -> Result<()> {
        Ok(write_whole(path, |file| Self::write_mc2_to(output, file))?)
    }

    /// Writes the contents of an .mc2 file.
    #[doc(hidden)]
    pub fn write_mc2_to(output: &Field<Ix4>, file: &mut dyn std::io::Write) -> std::io::Result<()> {
        output.value.t().iter().try_for_each(|&value| file.write_all(&(value as f32).to_le_bytes()))
    }
}
