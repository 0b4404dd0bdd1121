//! A scene in TOML. Its lengths are in its `unit`, its b-values in s/mm^2, and all else in SI units.

use super::packing::MOST_RANDOM;
use super::protocol::MOST_SAMPLES;
use super::{
    Boundary, Compartment, DiffusionProblem, Domain, Geometry, Mesh, Packing, Protocol, Start, Substrate,
    schemes,
};
use crate::Result;
use crate::input::{Folder, Node, Parsed, read_scene};
use crate::vector::{Point, times, unit};
use astragal_files::read_array;
use astragal_gpu_runtime::Seed;
use astragal_rng::{HostStream, Random};
use ndarray::{Array2, Axis};
use std::path::{Path, PathBuf};

/// What a scene file asks for.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct DiffusionScene {
    /// The scene's problem, in SI units.
    pub problem: DiffusionProblem,
    /// The number of walkers, if the file states it or gives starting points.
    pub walkers: Option<u64>,
    /// The file's unit of length, in metres.
    pub unit: f64,
    /// The files that the scene names.
    pub files: Vec<PathBuf>,
    /// Where a table could be read in two ways: which was taken. They are meant for the user.
    pub notes: Vec<String>,
}

impl DiffusionScene {
    /// Reads a scene, and the files that it names, which are looked for beside it.
    pub fn read(path: impl AsRef<Path>) -> Result<Self> {
        read_scene(path.as_ref(), |root, folder| {
            Reader { folder, unit: root.need("unit")?.length_unit()? }.scene(root)
        })
    }
}

struct Reader<'f> {
    folder: &'f Folder<'f>,
    unit: f64,
}

/// An error of the library, after the setting that it is about.
fn about<T>(node: &Node<'_>, result: Result<T, impl ToString>) -> Parsed<T> {
    result.map_err(|error| format!("{}: {}", node.path, error.to_string()))
}

impl Reader<'_> {
    fn scene(&self, root: &Node<'_>) -> Parsed<DiffusionScene> {
        let protocol = root.need("protocol")?.table(|node| self.protocol(node))?;
        let walls = root.need("substrate")?;
        let (substrate, permeability) =
            walls.table(|node| Ok((self.substrate(node)?, node.or("permeability", 0.0, Node::amount)?)))?;
        let is_lone_shape = matches!(
            substrate.geometry(),
            Geometry::Sphere { .. } | Geometry::Cylinder { .. } | Geometry::Ellipsoid { .. }
        ) && substrate.domain() == Domain::ENDLESS;
        let start = match (root.get("start"), root.get("points")) {
            (Some(_), Some(_)) => return Err("give either start or points".into()),
            (Some(word), None) => word
                .choice(&[
                    ("anywhere", &Start::Anywhere),
                    ("inside", &Start::Inside),
                    ("outside", &Start::Outside),
                ])?
                .clone(),
            (None, Some(points)) => Start::Points(self.rows(&points, &["z"])?),
            (None, None) if is_lone_shape => Start::Inside,
            (None, None) => Start::Anywhere,
        };
        let walkers = root.optional("walkers", |count| count.whole(1 << 62))?;
        let walkers =
            walkers.or(if let Start::Points(points) = &start { Some(points.nrows() as u64) } else { None });

        let liquid = |node: &Node<'_>, usual: Compartment| {
            Ok(Compartment {
                diffusivity: node.or("diffusivity", usual.diffusivity, Node::positive)?,
                t2: node.or("t2", usual.t2, Node::positive)?,
            })
        };
        let usual = root
            .need("liquid")?
            .table(|node| liquid(node, Compartment::new(node.need("diffusivity")?.number()?)))?;
        let inside = root.optional("inside", |node| node.table(|node| liquid(node, usual)))?;
        let steps = root.optional("steps", |count| count.whole(u32::MAX.into()))?;
        let build = || {
            let problem =
                DiffusionProblem::new(substrate, usual, start, protocol)?.with_permeability(permeability)?;
            let problem =
                steps.into_iter().try_fold(problem, |problem, steps| problem.with_steps(steps as u32))?;
            inside.into_iter().try_fold(problem, DiffusionProblem::with_inside)
        };
        let problem = build().map_err(|error| error.to_string())?;
        Ok(DiffusionScene {
            problem,
            walkers,
            unit: self.unit,
            files: self.folder.files.take(),
            notes: self.folder.notes.take(),
        })
    }

    fn size(&self, node: &Node<'_>) -> Parsed<f64> {
        Ok(node.positive()? * self.unit)
    }

    /// Lengths, in the columns x, y and one more.
    fn rows(&self, node: &Node<'_>, third: &[&str]) -> Parsed<Array2<f64>> {
        Ok(self.folder.columns(node, &[&["x"], &["y"], third])? * self.unit)
    }

    fn substrate(&self, node: &Node<'_>) -> Parsed<Substrate> {
        const KINDS: [&str; 7] = ["free", "sphere", "cylinder", "ellipsoid", "cylinders", "packed", "mesh"];
        let geometry = match node.need("kind")?.choice(&KINDS.map(|kind| (kind, kind)))? {
            "free" => Geometry::Free,
            "sphere" => Geometry::Sphere { radius: self.size(&node.need("radius")?)? },
            "cylinder" => Geometry::Cylinder {
                radius: self.size(&node.need("radius")?)?,
                axis: node.or("axis", [0.0, 0.0, 1.0], |axis| axis.numbers(3))?,
            },
            "ellipsoid" => Geometry::Ellipsoid { semi_axes: self.semi_axes(node)? },
            "cylinders" => Geometry::Cylinders(self.rows(&node.need("cylinders")?, &["radius", "r"])?),
            "packed" => {
                return about(
                    node,
                    Substrate::packed(&self.packing(node)?, node.need("fraction")?.number()?),
                );
            }
            _ => Geometry::Mesh(about(
                node,
                Mesh::read(self.folder.file(node.need("file")?.text()?), self.unit),
            )?),
        };
        let boundary = node.optional("boundary", |word| {
            word.choice(&[("periodic", Boundary::Periodic), ("walled", Boundary::Walled)])
        })?;
        let domain = match (node.get("box"), &geometry) {
            (Some(corners), _) => {
                corners.table(|corners| self.domain(corners, boundary.unwrap_or(Boundary::Periodic)))?
            }
            (None, Geometry::Mesh(mesh)) => mesh.domain(boundary.unwrap_or(Boundary::Periodic)),
            (None, _) if boundary.is_some() => {
                return Err(format!("{} has a boundary, and needs a box for it", node.path));
            }
            (None, _) => Domain::ENDLESS,
        };
        about(node, Substrate::new(geometry, domain))
    }

    /// Corners of two numbers leave z without end.
    fn domain(&self, node: &Node<'_>, boundary: Boundary) -> Parsed<Domain> {
        let corner = |name, end: f64| {
            let corner = node.need(name)?;
            let [x, y, z] = times(corner.numbers(2)?, self.unit);
            Parsed::Ok([x, y, if corner.entries().len() == 3 { z } else { end }])
        };
        Ok(Domain { low: corner("from", f64::NEG_INFINITY)?, high: corner("to", f64::INFINITY)?, boundary })
    }

    fn semi_axes(&self, node: &Node<'_>) -> Parsed<[Point; 3]> {
        let radii = node.need("radii")?.numbers::<3>(3)?;
        let axes =
            node.or("axes", [[1.0, 0.0, 0.0], [0.0, 1.0, 0.0], [0.0, 0.0, 1.0]], |axes| {
                match &axes.entries()[..] {
                    [first, second, third] => Ok([first.numbers(3)?, second.numbers(3)?, third.numbers(3)?]),
                    _ => axes.wrong("three lists of 3 numbers"),
                }
            })?;
        Ok(std::array::from_fn(|index| times(unit(axes[index]), radii[index] * self.unit)))
    }

    fn packing(&self, node: &Node<'_>) -> Parsed<Packing> {
        let kind =
            node.need("packing")?.choice(&["square", "hexagonal", "random"].map(|kind| (kind, kind)))?;
        if kind != "random" {
            let radius = self.size(&node.need("radius")?)?;
            return Ok(if kind == "square" {
                Packing::Square { radius }
            } else {
                Packing::Hexagonal { radius }
            });
        }
        let (seed, radii) = (Seed::new(node.or("seed", 0, |seed| seed.whole(1 << 53))?), node.need("radii")?);
        let gamma = |law: &Node<'_>| {
            let (shape, scale, rng) = (
                law.need("shape")?.positive()?,
                law.need("scale")?.positive()?,
                HostStream::for_item(seed, "radii", 0),
            );
            let count = if (0.1..=1e12).contains(&shape) {
                law.need("count")?.whole(MOST_RANDOM as u64)?
            } else {
                law.need("shape")?.wrong("from 0.1 to 1e12")?
            };
            Ok((0..count).map(|_| scale * rng.gamma::<f64>(shape).get()).collect())
        };
        let is_drawn = radii.value.is_object() && radii.value.get("file").is_none();
        let radii: Vec<f64> = if is_drawn { radii.table(gamma)? } else { self.folder.list(&radii)? };
        Ok(Packing::Random {
            radii: radii
                .iter()
                .map(|radius| radius * self.unit)
                .map(|radius| if is_drawn { radius.max(1e-10) } else { radius })
                .collect(),
            seed,
        })
    }

    /// Reads directions, in FSL's order where the shape leaves a doubt. In the scene itself and under `x,y,z`, a
    /// direction is a row.
    fn directions(&self, node: &Node<'_>) -> Parsed<Array2<f64>> {
        // Scanners write NaN where b is 0.
        let (table, names) = self.folder.read(node, astragal_files::DataReader::keep_missing)?;
        let column = |axis| names.as_ref()?.iter().position(|name| name.eq_ignore_ascii_case(axis));
        Ok(match ["x", "y", "z"].map(column) {
            [Some(x), Some(y), Some(z)] => table.select(ndarray::Axis(1), &[x, y, z]).reversed_axes(),
            _ if node.value.is_array() && table.dim() == (3, 3) => table.reversed_axes(),
            _ => table,
        })
    }

    fn protocol(&self, node: &Node<'_>) -> Parsed<Protocol> {
        match ["bvals", "scheme", "waveforms"].map(|name| node.get(name)) {
            [Some(values), None, None] => {
                let (values, given) = (self.folder.list(&values)?, node.need("bvecs")?);
                let vectors = self.directions(&given)?;
                let mut pulses = about(
                    node,
                    schemes::from_tables(
                        &values,
                        vectors,
                        node.need("duration")?.positive()?,
                        node.need("separation")?.positive()?,
                    ),
                )?;
                node.optional("echo_time", Node::positive)?
                    .into_iter()
                    .for_each(|time| pulses.iter_mut().for_each(|pulses| pulses.echo_time = time));
                about(node, Protocol::pulsed(&pulses))
            }
            [None, Some(name), None] => about(&name, Protocol::read_camino(self.folder.file(name.text()?))),
            [None, None, Some(name)] => {
                let gradients = about(&name, read_array(self.folder.file(name.text()?), MOST_SAMPLES))?;
                let gradients =
                    if gradients.ndim() == 2 { gradients.insert_axis(Axis(0)) } else { gradients };
                let gradients = gradients
                    .into_dimensionality()
                    .or_else(|_| name.wrong("an array by measurement, time and axis"))?;
                about(&name, Protocol::waveforms(&gradients, node.need("time_step")?.positive()?))
            }
            _ => Err(format!("{} needs one of bvals, scheme and waveforms", node.path)),
        }
    }
}
