//! MCX's input files and its .mc2 output. Their lengths are in voxels and mm, and their times in seconds.

mod json;
mod optode;
mod volume;

use super::{VoxelProblem, VoxelResult};
use crate::input::{Node, Parsed};
use crate::photon::Gates;
use crate::photon::Medium;
use crate::{Field, Result};
use astragal_files::{Error as FileError, read_text, write_whole};
use ndarray::Ix4;
use optode::Frame;
use std::path::Path;

const MOST_BYTES: u64 = 1 << 28;
const MM_PER_CM: f64 = 10.0;
const PS_PER_S: f64 = 1e12;

/// Settings of a session that choose how MCX runs, or what else it saves.
const HARMLESS: [&str; 16] = [
    "RNGSeed",
    "DoSaveVolume",
    "DoSaveRef",
    "DoSaveExit",
    "DoSaveSeed",
    "DoAutoThread",
    "DoDCS",
    "DebugFlag",
    "Debug",
    "SaveDataMask",
    "OutputFormat",
    "MaxDetPhoton",
    "MaxJumpDebug",
    "ThreadNum",
    "ThreadBlock",
    "RootPath",
];

/// What an MCX input file asks for.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct McxFile {
    /// The session's ID, which may be empty.
    pub name: String,
    /// If the file says.
    pub photons: Option<u64>,
    /// With MCX's defaults.
    pub problem: VoxelProblem,
    /// What the output holds.
    pub quantity: Quantity,
    /// If not, the output is the sum over all photons: of their weighted paths in voxels, or of the energy.
    pub normalized: bool,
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
    /// Reads an MCX input file in JSON, and the files that it names, which are looked for beside it.
    ///
    /// A setting that would change the physics and is not supported is an error that names it.
    pub fn read(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let text = read_text(path, MOST_BYTES)?;
        let file = json::parse(&text)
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

    let frame = frame(&domain)?;
    let labels = volume::read(root, &domain, folder, frame.origin)?;
    if labels.shape().contains(&1) {
        return Err(format!(
            "a volume of {:?} voxels is a 2-D simulation in MCX, which is not supported",
            labels.shape()
        ));
    }
    let media = domain.need("Media")?.entries().iter().map(medium).collect::<Parsed<Vec<_>>>()?;
    let (source, gates) =
        (optode::source(&optode.need("Source")?, frame, folder)?, gates(&root.need("Forward")?)?);
    let detectors = optode.or("Detector", Vec::new(), |list| {
        list.entries().iter().map(|it| optode::detector(it, frame)).collect()
    })?;
    let detectors = if session.or("DoPartialPath", true, Node::flag)? { &detectors[..] } else { &[] };
    let roulette = session.or("MinEnergy", 0.0, Node::number)?;
    let problem = VoxelProblem::new(&labels, frame.voxel_size, &media, source, gates)
        .and_then(|problem| problem.with_detectors(detectors)?.with_roulette(roulette))
        .map_err(|error| error.to_string())?;

    let file = McxFile {
        name: session.or("ID", "", Node::text)?.into(),
        photons: session
            .or("Photons", None, |count| count.whole(1 << 62).map(|count| (count > 0).then_some(count)))?,
        problem: problem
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
    };
    session.finish(&HARMLESS)?;
    domain.finish(&["CacheBoxP0", "CacheBoxP1"])?;
    [root, &optode].into_iter().try_for_each(|node| node.finish(&[])).map(|()| file)
}

fn frame(domain: &Node<'_>) -> Parsed<Frame> {
    let step = domain.or("Step", 1.0, |node| match node.numbers(3)? {
        [x, y, z] if x == y && y == z => Ok(x),
        _ => node.unsupported(),
    })?;
    let unit = domain.or("LengthUnit", 1.0, Node::number)?;
    let origin = if domain.or("OriginType", false, Node::flag)? { 0.0 } else { 1.0 };
    Ok(Frame { origin, voxel_size: if unit == 1.0 { step } else { unit } / MM_PER_CM })
}

fn medium(node: &Node<'_>) -> Parsed<Medium> {
    let [absorption, scattering, anisotropy, refractive_index] = match node.value.is_array() {
        true => node.numbers(4)?,
        false => [
            node.need("mua")?.number()?,
            node.need("mus")?.number()?,
            node.need("g")?.number()?,
            node.need("n")?.number()?,
        ],
    };
    // Files write a tiny coefficient for 0, to keep MCX from dividing by it.
    let per_cm = |value: f64| if (0.0..1e-13).contains(&value) { 0.0 } else { value * MM_PER_CM };
    Ok(Medium {
        refractive_index,
        absorption: per_cm(absorption),
        scattering: per_cm(scattering),
        anisotropy,
    })
}

fn gates(forward: &Node<'_>) -> Parsed<Gates> {
    let (start, end, step) =
        (forward.or("T0", 0.0, Node::number)?, forward.need("T1")?.number()?, forward.need("Dt")?.number()?);
    if !(start >= 0.0 && end > start && step > 0.0) {
        return Err(format!(
            "Forward needs 0 <= T0 < T1 and Dt > 0, and has T0 = {start:?}, T1 = {end:?} and Dt = {step:?}"
        ));
    }
    let step = step.min(end - start);
    forward.finish(&["N0"])?;
    Ok(Gates {
        start: start * PS_PER_S,
        step: step * PS_PER_S,
        count: ((end - start) / step).round() as usize,
    })
}

impl McxFile {
    /// The result as MCX would give it, by x, y, z and gate. It is normalised to the light that enters.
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
            light.photons as f64
        };
        light.field(|label| match self.quantity {
            Quantity::Energy => scale * problem.media[label].absorption * problem.voxel_size,
            _ if !self.normalized => scale,
            Quantity::Fluence => scale / area,
            Quantity::FluenceRate => scale / (area * seconds),
        })
    }

    /// Writes an [output](Self::output) as an .mc2 file: little-endian `f32`, with x running fastest and then y, z and gate.
    pub fn write_mc2(output: &Field<Ix4>, path: impl AsRef<Path>) -> Result<()> {
        Ok(write_whole(path, |file| {
            output.value.t().iter().try_for_each(|&value| file.write_all(&(value as f32).to_le_bytes()))
        })?)
    }
}
