//! A scene in TOML. Its lengths are in its `unit`, its times in ns and its angles in degrees.

use super::{Camera, Column, Facing, ImagingProblem, Lens, Limits, Mask, Pixel, Target};
use crate::Result;
use crate::input::{Folder, Node, Parsed, read_scene};
use crate::photon::medium::CM_PER_M;
use crate::photon::{Beam, Gates, Medium, Source};
use ndarray::Array2;
use std::path::{Path, PathBuf};

const PS_PER_NS: f64 = 1000.0;

/// What a scene file asks for.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct ImagingScene {
    /// The scene's problem, in cm and ps.
    pub problem: ImagingProblem,
    /// The most photons to launch, if the file says.
    pub photons: Option<u64>,
    /// The detected photons at which to stop, if the file says.
    pub detected: Option<u64>,
    /// The file's unit of length, in cm.
    pub unit: f64,
    /// The files that the scene names.
    pub files: Vec<PathBuf>,
    /// Where a table could be read in two ways: which was taken. They are meant for the user.
    pub notes: Vec<String>,
}

impl ImagingScene {
    /// Reads a scene, and the tables that it names, which are looked for beside it.
    pub fn read(path: impl AsRef<Path>) -> Result<Self> {
        read_scene(path.as_ref(), |root, folder| {
            Reader { folder, unit: root.or("unit", 1.0, Node::length_unit)? * CM_PER_M }.scene(root)
        })
    }
}

struct Reader<'f> {
    folder: &'f Folder<'f>,
    unit: f64,
}

impl Reader<'_> {
    fn scene(&self, root: &Node<'_>) -> Parsed<ImagingScene> {
        let (medium, [low, high], outside_index) = root.need("medium")?.table(|node| self.medium(node))?;
        let source = root.need("source")?.table(|node| self.source(node))?;
        let camera = root.need("camera")?.table(|node| self.camera(node))?;
        let target = root.optional("target", |node| node.table(|node| self.target(node)))?;
        let limits = root.or("limits", Limits::default(), |node| node.table(|node| self.limits(node)))?;
        let columns = root.or("columns", Vec::new(), |list| {
            list.entries().iter().map(|name| name.choice(&Column::NAMED)).collect()
        })?;
        let build = || {
            let problem =
                ImagingProblem::new(medium, source, camera)?.with_faces(low, high, outside_index)?;
            target
                .into_iter()
                .try_fold(problem.with_limits(limits)?.with_columns(&columns), ImagingProblem::with_target)
        };
        let [photons, detected] =
            ["photons", "detected"].map(|name| root.optional(name, |count| count.whole(1 << 62)));
        Ok(ImagingScene {
            problem: build().map_err(|error| error.to_string())?,
            photons: photons?,
            detected: detected?,
            unit: self.unit,
            files: self.folder.files.take(),
            notes: self.folder.notes.take(),
        })
    }

    fn size(&self, node: &Node<'_>) -> Parsed<f64> {
        Ok(node.positive()? * self.unit)
    }

    fn point(&self, node: &Node<'_>) -> Parsed<[f64; 3]> {
        Ok(node.numbers(3)?.map(|length| length * self.unit))
    }

    fn medium(&self, node: &Node<'_>) -> Parsed<(Medium, [f64; 2], f64)> {
        let medium = Medium {
            refractive_index: node.or("refractive_index", 1.0, Node::number)?,
            absorption: node.need("absorption")?.amount()? / self.unit,
            scattering: node.need("scattering")?.amount()? / self.unit,
            anisotropy: node.or("anisotropy", 0.0, Node::number)?,
        };
        let faces = [
            node.or("z_min", f64::NEG_INFINITY, Node::number)?,
            node.or("z_max", f64::INFINITY, Node::number)?,
        ];
        Ok((medium, faces.map(|z| z * self.unit), node.or("outside_index", 1.0, Node::number)?))
    }

    fn source(&self, node: &Node<'_>) -> Parsed<Source> {
        const KINDS: [&str; 7] = ["pencil", "isotropic", "cone", "gaussian", "disk", "planar", "pattern"];
        let length = |name| Parsed::Ok(node.need(name)?.amount()? * self.unit);
        let edges = || match &node.need("edges")?.entries()[..] {
            [first, second] => Ok([self.point(first)?, self.point(second)?]),
            _ => node.need("edges")?.wrong("two lists of 3 numbers"),
        };
        let beam = match node.need("kind")?.choice(&KINDS.map(|kind| (kind, kind)))? {
            "pencil" => Beam::Pencil,
            "isotropic" => Beam::Isotropic,
            "cone" => match node.need("half_angle")? {
                angle if angle.amount()? > 180.0 => angle.wrong("from 0 to 180 degrees")?,
                angle => Beam::Cone { half_angle: angle.amount()?.to_radians() },
            },
            "gaussian" => Beam::Gaussian { waist: length("waist")? },
            "disk" => Beam::Disk {
                radius: length("radius")?,
                inner_radius: node.or("inner_radius", 0.0, Node::amount)? * self.unit,
            },
            "planar" => Beam::Planar { edges: edges()? },
            // A picture's rows run along the first edge, as those of a mask run along x.
            _ => {
                Beam::Pattern { edges: edges()?, image: self.picture(&node.need("image")?)?.reversed_axes() }
            }
        };
        let direction = node.or("direction", [0.0, 0.0, 1.0], |direction| direction.numbers(3))?;
        Source::new(self.point(&node.need("position")?)?, direction, beam).map_err(|error| error.to_string())
    }

    fn camera(&self, node: &Node<'_>) -> Parsed<Camera> {
        let gates = |node: &Node<'_>| {
            Ok(Gates {
                start: node.or("start", 0.0, Node::amount)? * PS_PER_NS,
                step: node.need("step")?.positive()? * PS_PER_NS,
                count: node.need("count")?.whole(1 << 31)? as usize,
            })
        };
        Ok(Camera {
            position: self.point(&node.need("position")?)?,
            facing: node.need("facing")?.choice(&[("+z", Facing::PlusZ), ("-z", Facing::MinusZ)])?,
            radius: self.size(&node.need("radius")?)?,
            lens: node.optional("lens", |node| node.table(|node| self.lens(node)))?,
            gates: node.optional("gates", |node| node.table(gates))?,
        })
    }

    fn lens(&self, node: &Node<'_>) -> Parsed<Lens> {
        let focal_length = self.size(&node.need("focal_length")?)?;
        let sensor_distance = match (node.get("sensor_distance"), node.get("focus")) {
            (Some(distance), None) => self.size(&distance)?,
            (None, Some(focus)) if self.size(&focus)? <= focal_length => {
                focus.wrong("beyond the focal length")?
            }
            (None, Some(focus)) => 1.0 / (1.0 / focal_length - 1.0 / self.size(&focus)?),
            _ => return Err(format!("{} needs either a focus or a sensor_distance", node.path)),
        };
        let counts = node.need("pixels")?;
        let pixels = match &counts.entries()[..] {
            [x, y] => (y.whole(1 << 31)? as usize, x.whole(1 << 31)? as usize),
            _ => counts.wrong("2 numbers, along x and y")?,
        };
        Ok(Lens { focal_length, sensor_distance, pixels, pixel_size: self.size(&node.need("pixel_size")?)? })
    }

    fn target(&self, node: &Node<'_>) -> Parsed<Target> {
        let mask = match node.need("kind")?.choice(&[("absorbing", true), ("reflecting", false)])? {
            true => Mask::Absorbing {
                opaque: self.mask(&node.need("mask")?, &[false, true], "0 (clear) and 1 (opaque)")?,
                surround: node
                    .or("surround", false, |word| word.choice(&[("clear", false), ("opaque", true)]))?,
            },
            false => Mask::Reflecting {
                pixels: self.mask(
                    &node.need("mask")?,
                    &[Pixel::Clear, Pixel::Lambertian, Pixel::Mirror],
                    "0 (clear), 1 (Lambertian) and 2 (mirror)",
                )?,
                albedo: node.or("albedo", 1.0, Node::number)?,
            },
        };
        Ok(Target {
            position: self.point(&node.need("position")?)?,
            pixel_size: self.size(&node.need("pixel_size")?)?,
            mask,
        })
    }

    fn mask<T: Copy>(&self, node: &Node<'_>, kinds: &[T], allowed: &str) -> Parsed<Array2<T>> {
        let picture = self.picture(node)?;
        match picture
            .indexed_iter()
            .find(|(_, value)| value.fract() != 0.0 || !(0.0..kinds.len() as f64).contains(*value))
        {
            Some(((row, column), value)) => Err(format!(
                "{} may have {allowed}, and has {value:?} in row {}, column {}",
                node.path,
                row + 1,
                column + 1
            )),
            None => Ok(picture.mapv(|value| kinds[value as usize])),
        }
    }

    /// A table, or a list of strings with a character for each pixel.
    fn picture(&self, node: &Node<'_>) -> Parsed<Array2<f64>> {
        if !node.value.get(0).is_some_and(|row| row.is_string()) {
            return self.folder.table(node);
        }
        let pixel = |character: char| match character {
            '.' | ' ' => Some(0.0),
            '#' => Some(1.0),
            _ => character.to_digit(10).map(f64::from),
        };
        let row = |row: &Node<'_>| {
            row.text()?
                .chars()
                .map(pixel)
                .collect::<Option<_>>()
                .map_or_else(|| row.wrong("made of digits, '.' and '#'"), Ok)
        };
        node.grid(node.entries().iter().map(row).collect::<Parsed<_>>()?)
    }

    fn limits(&self, node: &Node<'_>) -> Parsed<Limits> {
        Ok(Limits {
            scatterings: node.optional("scatterings", |count| Ok(count.whole(u32::MAX.into())? as u32))?,
            path: node.optional("path", |length| self.size(length))?,
            distance: node.optional("distance", |length| self.size(length))?,
        })
    }
}
