//! What the readers of scenes and of MCX's files share.

mod scene;
mod tree;

pub(crate) use scene::{Folder, read_scene};
pub(crate) use tree::{Node, Parsed};
