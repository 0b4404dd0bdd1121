//! Pajek's networks: `*Vertices n` with a line `NUMBER "LABEL"` for each, and then any of the sections `*Arcs`, `*Edges`,
//! `*Arcslist`, `*Edgeslist` and `*Matrix`. Nodes count from 1.

use super::attributes::{Edges, Nodes};
use super::{numbered_node, weight};
use crate::graph::{Labels, check_node_count};
use crate::{Graph, GraphBuilder, Result};
use astragal_files::{Lines, excerpt};
use std::collections::BTreeMap;

#[derive(Clone, Copy, Default, PartialEq)]
enum Section {
    /// Titles, and the partitions and vectors of a project file.
    #[default]
    Other,
    /// A partition or a vector, before its own `*Vertices`.
    Values,
    Vertices,
    Pairs,
    Lists,
    Matrix,
}

#[derive(Default)]
struct Network {
    section: Section,
    is_undirected: bool,
    /// The number of nodes, and of those in the first mode of a two-mode network.
    sizes: Option<(usize, Option<usize>)>,
    labels: BTreeMap<u32, String>,
    edges: Edges,
    /// The entries of the matrix so far.
    entries: usize,
}

/// The words of a line. A word in quotes may have spaces.
fn words(mut line: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        let start = Some(line.trim_start()).filter(|start| !start.is_empty())?;
        let parts = start
            .strip_prefix('"')
            .map_or(start.split_once(char::is_whitespace), |rest| rest.split_once('"'));
        let word;
        (word, line) = parts.unwrap_or((start, ""));
        Some(word)
    })
}

impl Network {
    /// The rows and columns of a matrix, and the node of its first column.
    fn matrix_shape(&self) -> (usize, usize, usize) {
        match self.sizes.unwrap_or_default() {
            (nodes, Some(first)) => (first, nodes - first, first),
            (nodes, None) => (nodes, nodes, 0),
        }
    }

    fn end_section(&mut self) -> Result<(), String> {
        let ((rows, columns, _), entries) = (self.matrix_shape(), std::mem::take(&mut self.entries));
        match self.section == Section::Matrix && entries != rows * columns {
            true => Err(format!("the matrix has {entries} entries, and should have {rows} x {columns}")),
            false => Ok(()),
        }
    }

    fn start_section(&mut self, line: &str) -> Result<(), String> {
        self.end_section()?;
        let mut words = line.split_whitespace();
        let keyword = words.next().unwrap_or_default().to_lowercase();
        self.is_undirected = keyword.starts_with("*edges");
        self.section = match keyword.split(':').next().unwrap_or_default() {
            "*vertices" if self.section == Section::Values => Section::Other,
            "*vertices" if self.sizes.is_some() => {
                return Err("a second network starts here; save each by itself".into());
            }
            "*vertices" => {
                let mut count = || words.next().and_then(|word| word.parse::<u64>().ok());
                let nodes = check_node_count(count().ok_or("expected *Vertices and their number")?)?;
                let first = count().filter(|&first| 0 < first && first < nodes as u64);
                self.sizes = Some((nodes, first.map(|first| first as usize)));
                Section::Vertices
            }
            "*network" | "*description" => Section::Other,
            "*partition" | "*vector" | "*permutation" | "*cluster" | "*hierarchy" => Section::Values,
            _ if self.sizes.is_none() => return Err(format!("expected *Vertices, not {}", excerpt(line))),
            "*arcs" | "*edges" => Section::Pairs,
            "*arcslist" | "*edgeslist" => Section::Lists,
            "*matrix" => Section::Matrix,
            _ => return Err(format!("{} is no section of a Pajek network", excerpt(&keyword))),
        };
        Ok(())
    }

    fn take(&mut self, line: &str, number: usize) -> Result<(), String> {
        let (mut words, (nodes, first_mode)) = (words(line), self.sizes.unwrap_or_default());
        match self.section {
            Section::Other | Section::Values => {}
            Section::Vertices => {
                let node = numbered_node(words.next(), nodes)?;
                // igraph writes a quote and an ampersand as XML does.
                let label =
                    words.next().map(|label| quick_xml::escape::unescape(label).unwrap_or(label.into()));
                self.labels.extend(label.map(|label| (node, label.into_owned())));
            }
            Section::Pairs => {
                let ends = [numbered_node(words.next(), nodes)?, numbered_node(words.next(), nodes)?];
                // The weight may be left out before the words that say how to draw the line.
                let is_weight = |word: &&str| {
                    word.parse::<f64>().is_ok()
                        || word.starts_with("np.")
                        || !word.starts_with(char::is_alphabetic)
                };
                if let Some(weight) = words.next().filter(is_weight).filter(|word| !word.starts_with('[')) {
                    self.edges.set("weight", weight);
                    self.edges.set_default("weight", "1");
                }
                self.edges.push(ends, self.is_undirected, number)?;
            }
            Section::Lists => {
                let from = numbered_node(words.next(), nodes)?;
                for word in words {
                    self.edges.push([from, numbered_node(Some(word), nodes)?], self.is_undirected, number)?;
                }
            }
            Section::Matrix => {
                let (rows, columns, first_column) = self.matrix_shape();
                for word in words {
                    if self.entries == rows * columns {
                        return Err(format!("the matrix has more than {rows} x {columns} entries"));
                    } else if weight(Some(word))? != 0.0 {
                        let ends = [self.entries / columns, first_column + self.entries % columns];
                        self.edges.set("weight", word);
                        self.edges.push(ends.map(|end| end as u32), first_mode.is_some(), number)?;
                    }
                    self.entries += 1;
                }
            }
        }
        Ok(())
    }
}

pub(super) fn read(builder: &GraphBuilder, mut lines: Lines) -> Result<Graph> {
    let mut network = Network::default();
    while lines.advance()? {
        let taken = match lines.text().trim() {
            line if line.is_empty() || line.starts_with(['%', '#']) => Ok(()),
            line if line.starts_with('*') => network.start_section(line),
            line => network.take(line, lines.number()),
        };
        taken.map_err(|problem| lines.error(problem))?;
    }
    network.end_section().map_err(|problem| lines.file_error(problem))?;
    let (count, _) =
        network.sizes.ok_or_else(|| lines.file_error("it has no line *Vertices, as a Pajek network has"))?;
    let mut arcs = network.edges.into_arcs(builder, lines.path())?;
    let labelled = network.labels.len();
    if labelled < count {
        let problem = format!("{labelled} of the {count} nodes have a label");
        match builder.name_by.as_deref() {
            Some("id") => {}
            Some(_) => return Err(lines.file_error(problem + ", so only their ids can name them").into()),
            None if labelled > 0 => arcs.note(None, problem + ", so their numbers name them"),
            None => {}
        }
        return arcs.into_graph(count, Labels::From(1));
    }
    let mut nodes = Nodes::new(builder, &["label"]);
    for (node, label) in network.labels {
        let node = nodes.index(&(node + 1).to_string());
        nodes.set(node, "label", &label);
    }
    nodes.into_graph(builder, lines.path(), arcs)
}
