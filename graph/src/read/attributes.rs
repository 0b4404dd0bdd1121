//! Nodes and edges with attributes, as GML, GraphML, GEXF, Pajek and NetworkX list them.

use super::weights::{Field, choose};
use crate::graph::{ArcList, Labeller};
use crate::{Graph, GraphBuilder, Result, Weights};
use astragal_files::{Error, excerpt};
use std::collections::HashMap;
use std::path::Path;

struct Edge {
    ends: [u32; 2],
    is_undirected: bool,
    line: usize,
}

#[derive(Default)]
struct Attribute {
    name: String,
    /// The edges that have a number, in order, each with that number.
    values: Vec<(usize, f64)>,
    default: Option<f64>,
    /// The first edge that has something else, and what is wrong with it.
    fault: Option<(usize, String)>,
}

/// Edges that wait until all their attributes are known.
#[derive(Default)]
pub(super) struct Edges {
    edges: Vec<Edge>,
    attributes: Vec<Attribute>,
    places: HashMap<String, usize>,
}

/// The number in `0.5`, or in `np.float64(0.5)` as Python prints it. A missing one is NaN.
fn number(text: &str) -> Option<f64> {
    let text = text.trim();
    let wrapped = text.split_once('(').filter(|parts| parts.0.to_lowercase().starts_with("np."));
    match wrapped.and_then(|parts| parts.1.strip_suffix(')')).unwrap_or(text) {
        "" | "None" | "NA" => Some(f64::NAN),
        text => text.parse().ok(),
    }
}

impl Edges {
    fn attribute(&mut self, name: &str) -> &mut Attribute {
        if !self.places.contains_key(name) {
            self.places.insert(name.to_owned(), self.attributes.len());
            self.attributes.push(Attribute { name: name.to_owned(), ..Attribute::default() });
        }
        &mut self.attributes[self.places[name]]
    }

    /// Gives an attribute to the edge that is pushed next.
    pub(super) fn set(&mut self, name: &str, text: &str) {
        let edge = self.edges.len();
        let attribute = self.attribute(name);
        let earlier = attribute.values.last().filter(|last| last.0 == edge).map(|last| last.1);
        match (number(text), earlier) {
            (Some(value), _) if value.is_nan() || earlier == Some(value) => {}
            (Some(value), None) => attribute.values.push((edge, value)),
            (Some(_), Some(_)) => {
                _ = attribute.fault.get_or_insert_with(|| (edge, "has several values".into()))
            }
            (None, _) => {
                _ = attribute
                    .fault
                    .get_or_insert_with(|| (edge, format!("is {}, and not a number", excerpt(text))))
            }
        }
    }

    /// Sets the value of an attribute for the edges that do not have it.
    pub(super) fn set_default(&mut self, name: &str, text: &str) {
        self.attribute(name).default = number(text).filter(|value| !value.is_nan());
    }

    pub(super) fn push(&mut self, ends: [u32; 2], is_undirected: bool, line: usize) -> Result<(), String> {
        astragal_gpu_runtime::reserve(&mut self.edges, 1).map_err(|error| error.to_string())?;
        self.edges.push(Edge { ends, is_undirected, line });
        Ok(())
    }

    /// Says of each edge whether it is undirected, for a format that may tell only after its edges.
    pub(super) fn declare_undirected(&mut self, answers: impl Iterator<Item = bool>) {
        self.edges.iter_mut().zip(answers).for_each(|(edge, answer)| edge.is_undirected = answer);
    }

    /// The arcs, with the attribute that suits the builder as their weights.
    pub(super) fn into_arcs(self, builder: &GraphBuilder, path: &Path) -> Result<ArcList, Error> {
        let fields = Vec::from_iter(self.attributes.iter().map(|attribute| Field {
            name: &attribute.name,
            has_numbers: !attribute.values.is_empty() || attribute.default.is_some(),
            has_text: attribute.fault.is_some(),
        }));
        let chosen = choose(builder, path, &fields)?.map(|place| &self.attributes[place]);
        let mut arcs = ArcList::of_file(builder, path, chosen.is_some());
        let ones = Attribute { default: Some(1.0), ..Attribute::default() };
        let Attribute { name, values, default, fault } = chosen.unwrap_or(&ones);
        if let Some((edge, problem)) = fault {
            let line = self.edges.get(*edge).map(|edge| edge.line);
            return Err(Error::content(path, line, format!("the attribute {} {problem}", excerpt(name))));
        }
        // NetworkX counts an edge without a weight as 1, which is no likely probability.
        let counts_one = name == "weight" && builder.weights != Some(Weights::Probabilities);
        let (mut values, mut missing) = (values.iter().peekable(), 0);
        for (index, edge) in self.edges.iter().enumerate() {
            let refuse = |problem| Error::content(path, Some(edge.line), problem);
            let weight = values.next_if(|value| value.0 == index).map(|value| value.1).or(*default);
            missing += usize::from(weight.is_none());
            match weight {
                None if builder.drop_missing => continue,
                None if !counts_one => {
                    return Err(refuse(format!(
                        "the edge has no {}; ‹drop_missing› leaves such edges out",
                        excerpt(name)
                    )));
                }
                _ => arcs.declare_undirected(edge.is_undirected),
            }
            arcs.push(edge.ends[0], edge.ends[1], weight.unwrap_or(1.0)).map_err(refuse)?;
        }
        if missing > 0 {
            let fate = if builder.drop_missing {
                "are left out"
            } else {
                "weigh 1; ‹drop_missing› leaves them out"
            };
            arcs.note(
                None,
                format!("{missing} of {} edges have no {}, and {fate}", self.edges.len(), excerpt(name)),
            );
        }
        Ok(arcs)
    }
}

/// The nodes that a file declares, in the order in which their ids first occur.
pub(super) struct Nodes {
    indices: HashMap<String, u32>,
    /// The attributes that may name the nodes, best first, each with the nodes that have it.
    names: Vec<(String, HashMap<u32, String>)>,
}

impl Nodes {
    /// `usual` are the attributes that name the nodes in this format, unless the builder has another.
    pub(super) fn new(builder: &GraphBuilder, usual: &[&str]) -> Self {
        let attributes = builder.name_by.as_deref().map_or(usual.to_vec(), |attribute| vec![attribute]);
        let names = attributes.into_iter().filter(|&attribute| attribute != "id");
        Self { indices: HashMap::new(), names: names.map(|name| (name.to_owned(), HashMap::new())).collect() }
    }

    pub(super) fn len(&self) -> usize {
        self.indices.len()
    }

    pub(super) fn index(&mut self, id: &str) -> u32 {
        let next = self.indices.len() as u32;
        self.indices.get(id).copied().unwrap_or_else(|| *self.indices.entry(id.to_owned()).or_insert(next))
    }

    pub(super) fn set(&mut self, node: u32, attribute: &str, value: &str) {
        let names = self.names.iter_mut().find(|names| names.0.eq_ignore_ascii_case(attribute));
        if let Some((_, names)) = names.filter(|_| !value.is_empty()) {
            names.insert(node, value.to_owned());
        }
    }

    /// Names the nodes by their ids, whatever attributes they have.
    pub(super) fn keep_ids(&mut self) {
        self.names.clear();
    }

    /// The graph of arcs between these nodes. The first attribute that tells all nodes apart names them, or else their ids do.
    pub(super) fn into_graph(self, builder: &GraphBuilder, path: &Path, mut arcs: ArcList) -> Result<Graph> {
        let refuse = |problem| Error::content(path, None, problem);
        let (count, mut named) = (self.len(), None);
        for (attribute, names) in
            self.names.iter().filter(|names| !names.1.is_empty() || builder.name_by.is_some())
        {
            let (labeller, codes) =
                coded(count, names.iter().map(|(&node, name)| (name, node))).map_err(refuse)?;
            if labeller.len() == count {
                named = Some((labeller, codes));
                break;
            }
            let problem = format!(
                "the {count} nodes have {} different values of {}",
                labeller.len(),
                excerpt(attribute)
            );
            match builder.name_by {
                Some(_) => return Err(refuse(problem + ", so it cannot name them").into()),
                None => arcs.note(None, problem + ", so it does not name them"),
            }
        }
        let by_id = || coded(count, self.indices.iter().map(|(id, &node)| (id, node))).map_err(refuse);
        let (labeller, codes) = named.map_or_else(by_id, Ok)?;
        let (labels, node) = labeller.finish()?;
        arcs.renumber(|index| node(codes[index as usize]));
        arcs.into_graph(count, labels)
    }
}

/// A labeller that has seen the names, and each node's code in it.
fn coded<'a>(
    count: usize,
    names: impl Iterator<Item = (&'a String, u32)>,
) -> Result<(Labeller, Vec<u32>), String> {
    let (mut labeller, mut codes, mut names) = (Labeller::default(), vec![0; count], Vec::from_iter(names));
    // So that an error names the same node each time.
    names.sort_unstable_by_key(|name| name.1);
    for (name, node) in names {
        codes[node as usize] = labeller.code(name)?;
    }
    Ok((labeller, codes))
}
