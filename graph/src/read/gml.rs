//! The Graph Modelling Language: keys with values, which are numbers, strings or lists in brackets.
//!
//! `graph [ directed 1 node [ id 0 label "a" ] edge [ source 0 target 1 weight 2.5 ] ]`

use super::attributes::{Edges, Nodes};
use super::whole_text;
use crate::{Graph, GraphBuilder, Result};
use astragal_files::{Error, Lines, excerpt};
use std::borrow::Cow;
use std::collections::HashSet;

struct Parser<'a> {
    rest: &'a str,
    line: usize,
}

enum Value<'a> {
    Text(Cow<'a, str>),
    /// The start of a list.
    List,
}

impl<'a> Parser<'a> {
    fn take(&mut self, length: usize) -> &'a str {
        let (taken, rest) = self.rest.split_at(length);
        (self.rest, self.line) = (rest, self.line + taken.matches('\n').count());
        taken
    }

    /// A bracket, a string with its quotes, or a word. It is empty at the end of the file.
    fn token(&mut self) -> Result<&'a str, String> {
        loop {
            self.take(self.rest.len() - self.rest.trim_start().len());
            let length = match self.rest.chars().next() {
                Some('#') => {
                    self.take(self.rest.find('\n').unwrap_or(self.rest.len()));
                    continue;
                }
                Some('[' | ']') => 1,
                Some('"') => 2 + self.rest[1..].find('"').ok_or("a quote is opened and not closed")?,
                _ => self
                    .rest
                    .find(|c: char| c.is_whitespace() || "[]\"".contains(c))
                    .unwrap_or(self.rest.len()),
            };
            return Ok(self.take(length));
        }
    }

    /// The next key of a list with its value, or `None` at `end`.
    fn pair(&mut self, end: &str) -> Result<Option<(&'a str, Value<'a>)>, String> {
        let key = match self.token()? {
            key if key == end => return Ok(None),
            "" => return Err("the file ends inside a list".into()),
            key if key.starts_with(|c: char| c.is_alphabetic() || c == '_') => key,
            other => return Err(format!("expected a key of GML, not {}", excerpt(other))),
        };
        let value = match self.token()? {
            "[" => Value::List,
            "]" | "" => return Err(format!("the key {} has no value", excerpt(key))),
            text => {
                let text = text.trim_matches('"');
                // Many writers leave an ampersand as it is.
                Value::Text(quick_xml::escape::unescape(text).unwrap_or(text.into()))
            }
        };
        Ok(Some((key, value)))
    }

    fn skip_list(&mut self) -> Result<(), String> {
        let mut depth = 1usize;
        while depth > 0 {
            match self.pair("]")? {
                None => depth -= 1,
                Some((_, Value::List)) => depth += 1,
                Some(_) => {}
            }
        }
        Ok(())
    }

    /// The rest of a list, without the lists in it.
    fn record(&mut self) -> Result<Vec<(&'a str, Cow<'a, str>)>, String> {
        let mut record = Vec::new();
        while let Some((key, value)) = self.pair("]")? {
            match value {
                Value::Text(text) => record.push((key, text)),
                Value::List => self.skip_list()?,
            }
        }
        Ok(record)
    }

    fn graph(&mut self, nodes: &mut Nodes, edges: &mut Edges) -> Result<(), String> {
        let (mut is_directed, mut declared) = (false, HashSet::new());
        let is_true = |text: &str| text != "0" && !text.eq_ignore_ascii_case("false");
        // In a mixed graph, Gephi says of each edge whether it is directed.
        let mut directions = Vec::new();
        while let Some(pair) = self.pair("]")? {
            let line = self.line;
            match pair {
                ("directed", Value::Text(text)) => is_directed = is_true(&text),
                (kind @ ("node" | "edge"), Value::List) => {
                    let record = self.record()?;
                    let mut index = |key: &str| {
                        let id = record.iter().find(|pair| pair.0 == key);
                        id.map(|pair| nodes.index(&pair.1)).ok_or_else(|| format!("the {kind} has no {key}"))
                    };
                    if kind == "edge" {
                        let ends = [index("source")?, index("target")?];
                        let others = record.iter().filter(|pair| !["source", "target"].contains(&pair.0));
                        others.for_each(|(key, text)| edges.set(key, text));
                        directions.push(
                            record.iter().find(|pair| pair.0 == "directed").map(|pair| is_true(&pair.1)),
                        );
                        edges.push(ends, false, line)?;
                    } else {
                        let node = index("id")?;
                        record.iter().for_each(|(key, text)| nodes.set(node, key, text));
                        if !declared.insert(node) {
                            return Err("an earlier node has the same id".into());
                        }
                    }
                }
                (_, Value::List) => self.skip_list()?,
                _ => {}
            }
        }
        edges.declare_undirected(directions.into_iter().map(|own| !own.unwrap_or(is_directed)));
        match nodes.len() - declared.len() {
            0 => Ok(()),
            unknown => Err(format!("the edges have {unknown} ids that no node has")),
        }
    }

    fn file(&mut self, nodes: &mut Nodes, edges: &mut Edges) -> Result<(), String> {
        let mut has_graph = false;
        while let Some(pair) = self.pair("")? {
            match pair {
                ("graph", Value::List) if has_graph => {
                    return Err("a second graph starts here; save each by itself".into());
                }
                ("graph", Value::List) => has_graph = self.graph(nodes, edges).map(|()| true)?,
                (_, Value::List) => self.skip_list()?,
                _ => {}
            }
        }
        if has_graph { Ok(()) } else { Err("the file has no list called graph, as GML has".into()) }
    }
}

pub(super) fn read(builder: &GraphBuilder, mut lines: Lines) -> Result<Graph> {
    let (text, path) = (whole_text(&mut lines)?, lines.path());
    let (mut nodes, mut edges) = (Nodes::new(builder, &["label", "name"]), Edges::default());
    let mut parser = Parser { rest: text.trim_end(), line: 1 };
    parser
        .file(&mut nodes, &mut edges)
        .map_err(|problem| Error::content(path, Some(parser.line), problem))?;
    nodes.into_graph(builder, path, edges.into_arcs(builder, path)?)
}
