//! An instrument in TOML: its `source`, and then each `component`.

mod components;
mod source;

use super::{Aperture, NeutronProblem};
use crate::Result;
use crate::input::{Node, Parsed, read_scene};
use std::path::{Path, PathBuf};

/// What an instrument's file asks for.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct NeutronScene {
    /// The instrument.
    pub problem: NeutronProblem,
    /// The rays to trace, if the file says, or else the number of the neutrons that its source lists.
    pub rays: Option<u64>,
    /// The files that the scene names.
    pub files: Vec<PathBuf>,
    /// Where a table could be read in two ways: which was taken. They are meant for the user.
    pub notes: Vec<String>,
}

impl NeutronScene {
    /// Reads an instrument, and any table of neutrons that it names, which is looked for beside it.
    pub fn read(path: impl AsRef<Path>) -> Result<Self> {
        read_scene(path.as_ref(), |root, folder| {
            let source = root.need("source")?.table(|node| source::read(node, folder))?;
            let rays = root.optional("rays", |count| count.whole(1 << 62))?.or(source.rows());
            let start = NeutronProblem::new(source).with_gravity(root.or("gravity", false, Node::flag)?);
            let instrument = root.need("component")?.entries().iter().try_fold(start, components::add)?;
            Ok(Self { problem: instrument, rays, files: folder.files.take(), notes: folder.notes.take() })
        })
    }
}

fn number(node: &Node<'_>, name: &str) -> Parsed<f64> {
    node.need(name)?.number()
}

/// The outline that a table's `radius`, or its `width` and `height`, give.
fn outline(node: &Node<'_>) -> Parsed<Option<Aperture>> {
    let [radius, width, height] = ["radius", "width", "height"].map(|name| node.optional(name, Node::number));
    match (radius?, width?, height?) {
        (None, None, None) => Ok(None),
        (Some(radius), None, None) => Ok(Some(Aperture::Disk { radius })),
        (None, Some(width), Some(height)) => Ok(Some(Aperture::Rectangle { width, height })),
        _ => Err(no_outline(node)),
    }
}

fn aperture(node: &Node<'_>) -> Parsed<Aperture> {
    outline(node)?.ok_or_else(|| no_outline(node))
}

fn no_outline(node: &Node<'_>) -> String {
    format!("{} needs either a radius, or a width and a height", node.path)
}

/// Two numbers, or one that stands for both.
fn pair(node: &Node<'_>) -> Parsed<[f64; 2]> {
    match &node.entries()[..] {
        [both] => Ok([both.number()?; 2]),
        [first, second] => Ok([first.number()?, second.number()?]),
        _ => node.wrong("1 or 2 numbers"),
    }
}
