//! A scene in TOML. Its lengths are in metres, and its times in ns.

use super::problem::MOST_POINTS;
use super::{Observation, SensorProblem};
use crate::Result;
use crate::input::{Folder, Node, Parsed, read_scene};
use crate::photon::medium::CM_PER_M;
use crate::photon::{Axis, Medium};
use ndarray::{Array2, Dimension};
use std::path::{Path, PathBuf};

const PS_PER_NS: f64 = 1000.0;

/// What a scene file asks for.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct SensorScene {
    /// The scene's problem, in cm and ps.
    pub problem: SensorProblem,
    /// The number of photons from each source, if the file states it.
    pub photons: Option<u64>,
    /// The hits to locate a source from.
    pub observation: Option<Observation>,
    /// If the sources are a grid, their number along each axis. The last axis runs fastest.
    pub source_grid: Option<Vec<usize>>,
    /// The files that the scene names.
    pub files: Vec<PathBuf>,
    /// Where a table could be read in two ways: which was taken. They are meant for the user.
    pub notes: Vec<String>,
}

impl SensorScene {
    /// Reads a scene, and the tables that it names, which are looked for beside it.
    pub fn read(path: impl AsRef<Path>) -> Result<Self> {
        read_scene(path.as_ref(), scene)
    }
}

fn scene(root: &Node<'_>, folder: &Folder<'_>) -> Parsed<SensorScene> {
    let (medium, time, sensors, sources) =
        (root.need("medium")?, root.need("time")?, root.need("sensors")?, root.need("sources")?);
    let material = Medium {
        refractive_index: medium.or("refractive_index", 1.0, Node::number)?,
        absorption: medium.need("absorption")?.amount()? / CM_PER_M,
        scattering: medium.need("scattering")?.amount()? / CM_PER_M,
        anisotropy: medium.or("anisotropy", 0.0, Node::number)?,
    };
    let bins = Axis {
        bins: time.need("bins")?.whole(1 << 31)? as usize,
        step: time.need("step")?.amount()? * PS_PER_NS,
    };
    let radii = Vec::from_iter(folder.list(&sensors.need("radius")?)?.iter().map(|radius| radius * CM_PER_M));
    let ((centres, _), (starts, source_grid)) = (positions(folder, &sensors)?, positions(folder, &sources)?);
    let observation = root.optional("observed", |observed| observation(folder, observed, centres.nrows()))?;
    let photons = root.optional("photons", |count| count.whole(1 << 62))?;
    [&medium, &time, &sensors, &sources].into_iter().try_for_each(|node| node.finish())?;
    let problem =
        SensorProblem::new(material, &centres, &radii, &starts, bins).map_err(|error| error.to_string())?;
    Ok(SensorScene {
        problem,
        photons,
        observation,
        source_grid,
        files: folder.files.take(),
        notes: folder.notes.take(),
    })
}

fn observation(folder: &Folder<'_>, node: &Node<'_>, sensors: usize) -> Parsed<Observation> {
    let observation = Observation {
        hits: folder.list(&node.need("hits")?)?,
        brightness: node.optional("brightness", Node::number)?,
        background: node.or("background", 0.0, Node::number)?,
    };
    node.finish().and(observation.validate(sensors)).map(|()| observation)
}

/// Reads positions in cm, with the counts of a grid.
fn positions(folder: &Folder<'_>, node: &Node<'_>) -> Parsed<(Array2<f64>, Option<Vec<usize>>)> {
    let grid = match (node.get("positions"), node.get("grid")) {
        (Some(table), None) => return Ok((folder.points(&table)? * CM_PER_M, None)),
        (None, Some(grid)) => grid,
        _ => return Err(format!("{} needs either positions or a grid", node.path)),
    };
    let counts = grid
        .need("count")?
        .entries()
        .iter()
        .map(|count| Ok(count.whole(MOST_POINTS as u64)? as usize))
        .collect::<Parsed<Vec<_>>>()?;
    let [from, to] = [grid.need("from")?, grid.need("to")?]
        .map(|corner| corner.entries().iter().map(Node::number).collect::<Parsed<Vec<_>>>());
    let (from, to, total) = (from?, to?, counts.iter().map(|&count| count as f64).product::<f64>());
    if !(2..=3).contains(&counts.len())
        || [from.len(), to.len()] != [counts.len(); 2]
        || total > MOST_POINTS as f64
    {
        return Err(format!(
            "{} needs 2 or 3 numbers each in from, to and count, and at most {MOST_POINTS} points",
            grid.path
        ));
    }
    let coordinate = |axis: usize, index: usize| {
        (from[axis] + (to[axis] - from[axis]) * index as f64 / (counts[axis].max(2) - 1) as f64) * CM_PER_M
    };
    let point = |index: ndarray::IxDyn| {
        Vec::from_iter(index.slice().iter().enumerate().map(|(axis, &index)| coordinate(axis, index)))
    };
    let points = Array2::from_shape_vec(
        (total as usize, counts.len()),
        ndarray::indices(&counts[..]).into_iter().flat_map(point).collect(),
    );
    grid.finish().map(|()| (points.expect("each point has all coordinates"), Some(counts)))
}
