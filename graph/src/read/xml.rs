//! GraphML and GEXF. Nested graphs are flattened, and ports, drawings and times are left out.

use super::attributes::{Edges, Nodes};
use super::whole_text;
use crate::{Graph, GraphBuilder, Result};
use astragal_files::{Error, Lines, excerpt};
use quick_xml::events::{BytesStart, Event};
use quick_xml::{Reader, XmlVersion, escape};
use std::collections::HashMap;

/// An element that has started.
struct Element {
    name: String,
    attributes: Vec<(String, String)>,
    /// The text directly in it, which is whole when it ends.
    text: String,
    line: usize,
}

impl Element {
    fn new(start: &BytesStart<'_>, line: usize) -> Result<Self, quick_xml::Error> {
        let attributes = start.attributes().map(|attribute| {
            let attribute = attribute?;
            Ok((
                attribute.key.0.to_owned(),
                attribute.normalized_value(XmlVersion::Implicit1_0)?.into_owned(),
            ))
        });
        let attributes = attributes.collect::<Result<_, quick_xml::Error>>()?;
        Ok(Self { name: start.local_name().into_inner().to_owned(), attributes, text: String::new(), line })
    }

    fn get(&self, key: &str) -> Option<&str> {
        self.attributes.iter().find(|pair| pair.0 == key).map(|pair| pair.1.as_str())
    }

    fn require(&self, key: &str) -> Result<&str, String> {
        self.get(key).ok_or_else(|| format!("the {} has no {key}", self.name))
    }

    fn ends(&self, nodes: &mut Nodes) -> Result<[u32; 2], String> {
        Ok([nodes.index(self.require("source")?), nodes.index(self.require("target")?)])
    }
}

/// Elements may be nested so deeply.
const MOST_DEPTH: usize = 256;

/// Visits each element as it ends, with those around it, the outermost first.
fn walk(
    lines: &mut Lines,
    root: &str,
    mut visit: impl FnMut(&Element, &[Element]) -> Result<(), String>,
) -> Result<()> {
    let text = whole_text(lines)?;
    let (mut reader, mut open) = (Reader::from_str(&text), Vec::<Element>::new());
    reader.config_mut().expand_empty_elements = true;
    let (mut line, mut counted, mut graphs) = (1, 0, 0);
    loop {
        let position = (reader.buffer_position() as usize).clamp(counted, text.len());
        line += text.as_bytes()[counted..position].iter().filter(|&&byte| byte == b'\n').count();
        counted = position;
        let refuse = |line, problem: String| Error::content(lines.path(), Some(line), problem);
        let malformed =
            |error: &dyn std::fmt::Display| refuse(line, format!("the XML is not well formed: {error}"));
        let mut add =
            |text: &str| open.last_mut().into_iter().for_each(|element| element.text.push_str(text));
        match reader.read_event().map_err(|error| malformed(&error))? {
            Event::Start(start) => {
                let element = Element::new(&start, line).map_err(|error| malformed(&error))?;
                graphs += usize::from(open.len() == 1 && element.name == "graph");
                let problem = match open.len() {
                    0 if element.name != root => format!("expected <{root}>, not {}", excerpt(&element.name)),
                    MOST_DEPTH => format!("elements are nested more than {MOST_DEPTH} deep"),
                    _ if graphs > 1 => "a second graph starts here; save each by itself".into(),
                    _ => {
                        open.push(element);
                        continue;
                    }
                };
                return Err(refuse(line, problem).into());
            }
            Event::End(_) => {
                if let Some(element) = open.pop() {
                    visit(&element, &open).map_err(|problem| refuse(element.line, problem))?;
                }
            }
            Event::Text(text) => add(&text),
            Event::CData(text) => add(&text),
            Event::GeneralRef(name) => {
                let entity = format!("&{};", &*name);
                add(escape::unescape(&entity).as_deref().unwrap_or(&entity));
            }
            Event::Eof if !open.is_empty() => {
                return Err(malformed(&"the file ends inside an element").into());
            }
            Event::Eof if graphs == 0 => {
                return Err(lines.file_error(format!("it has no <graph> in a <{root}>")).into());
            }
            Event::Eof => return Ok(()),
            _ => {}
        }
    }
}

/// The innermost element of a name.
fn within<'a>(open: &'a [Element], name: &str) -> Option<&'a Element> {
    open.iter().rfind(|element| element.name == name)
}

pub(super) fn read_graphml(builder: &GraphBuilder, mut lines: Lines) -> Result<Graph> {
    let (mut nodes, mut edges) = (Nodes::new(builder, &["name"]), Edges::default());
    let (mut keys, mut has_own_ids) = (HashMap::new(), false);
    let name_of = |key: &Element| key.get("attr.name").map_or(key.require("id"), Ok).map(str::to_owned);
    walk(&mut lines, "graphml", |element, open| {
        let Some(parent) = open.last() else { return Ok(()) };
        match (&*parent.name, &*element.name) {
            ("graphml", "key") => _ = keys.insert(element.require("id")?.to_owned(), name_of(element)?),
            ("key", "default") if matches!(parent.get("for"), None | Some("edge" | "all")) => {
                edges.set_default(&name_of(parent)?, &element.text);
            }
            ("node" | "edge", "data") => {
                let key = element.require("key")?;
                let name = keys.get(key).map_or(key, String::as_str);
                if parent.name == "edge" {
                    edges.set(name, &element.text);
                } else {
                    let node = nodes.index(parent.require("id")?);
                    nodes.set(node, name, element.text.trim());
                }
            }
            // yEd keeps the label with the drawing.
            (_, "NodeLabel") => {
                if let Some(node) = within(open, "node") {
                    let node = nodes.index(node.require("id")?);
                    nodes.set(node, "label", element.text.trim());
                }
            }
            ("graph", "node") => {
                let id = element.require("id")?;
                has_own_ids |= id != format!("n{}", nodes.index(id));
            }
            ("graph", "edge") => {
                let is_undirected = match element.get("directed") {
                    Some(directed) => matches!(directed, "false" | "0"),
                    None => parent.get("edgedefault") == Some("undirected"),
                };
                edges.push(element.ends(&mut nodes)?, is_undirected, element.line)?;
            }
            ("graph", "hyperedge") => return Err("hyperedges are not read".into()),
            _ => {}
        }
        Ok(())
    })?;
    // igraph numbers the nodes n0, n1 and so on, and has their names in an attribute.
    if has_own_ids && builder.name_by.is_none() {
        nodes.keep_ids();
    }
    nodes.into_graph(builder, lines.path(), edges.into_arcs(builder, lines.path())?)
}

pub(super) fn read_gexf(builder: &GraphBuilder, mut lines: Lines) -> Result<Graph> {
    let (mut nodes, mut edges) = (Nodes::new(builder, &[]), Edges::default());
    // The titles of the attributes of nodes, and of edges.
    let (mut titles, mut is_dynamic) = ([HashMap::new(), HashMap::new()], false);
    let title_of =
        |attribute: &Element| attribute.get("title").map_or(attribute.require("id"), Ok).map(str::to_owned);
    walk(&mut lines, "gexf", |element, open| {
        let Some(parent) = open.last() else { return Ok(()) };
        let is_of_edges = || within(open, "attributes").is_some_and(|list| list.get("class") == Some("edge"));
        match (&*parent.name, &*element.name) {
            ("attributes", "attribute") => {
                titles[usize::from(is_of_edges())]
                    .insert(element.require("id")?.to_owned(), title_of(element)?);
            }
            ("attribute", "default") if is_of_edges() => edges.set_default(&title_of(parent)?, &element.text),
            ("attvalues", "attvalue") => {
                let (key, value) =
                    (element.get("id").map_or(element.require("for"), Ok)?, element.require("value")?);
                let title = |class: usize| titles[class].get(key).map_or(key, String::as_str);
                match (within(open, "edge"), within(open, "node")) {
                    (Some(_), _) => edges.set(title(1), value),
                    (None, Some(node)) => {
                        let node = nodes.index(node.require("id")?);
                        nodes.set(node, title(0), value);
                    }
                    (None, None) => {}
                }
            }
            ("nodes", "node") => {
                let node = nodes.index(element.require("id")?);
                nodes.set(node, "label", element.get("label").unwrap_or_default());
            }
            ("edges", "edge") => {
                if let Some(weight) = element.get("weight") {
                    edges.set("weight", weight);
                    edges.set_default("weight", "1");
                }
                let kind = element
                    .get("type")
                    .or(within(open, "graph").and_then(|graph| graph.get("defaultedgetype")));
                let is_directed = kind.is_some_and(|kind| kind.eq_ignore_ascii_case("directed"));
                edges.push(element.ends(&mut nodes)?, !is_directed, element.line)?;
            }
            ("gexf", "graph") => is_dynamic = element.get("mode") == Some("dynamic"),
            _ => {}
        }
        Ok(())
    })?;
    let mut arcs = edges.into_arcs(builder, lines.path())?;
    if is_dynamic {
        arcs.note(None, "the graph changes in time, and the edges of all times are read together");
    }
    nodes.into_graph(builder, lines.path(), arcs)
}
