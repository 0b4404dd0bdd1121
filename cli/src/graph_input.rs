//! The flags of the commands that read a graph, and the way its nodes appear in reports.

use crate::console::note;
use crate::failure::Failure;
use crate::options::Answer;
use astragal_files::excerpt;
use astragal_graph::{Graph, GraphBuilder, Label, Repeats, Weights};
use clap::ValueEnum;
use serde_json::{Value, json};
use std::path::{Path, PathBuf};

#[derive(clap::Args)]
#[command(next_help_heading = "Reading the graph")]
pub(crate) struct GraphInput {
    /// An edge list (SNAP, CSV, TSV, or one that starts with "n m"), a Matrix Market, DIMACS or .gra file
    #[arg(help_heading = None)]
    pub graph: PathBuf,
    /// Each line is an arc in both directions
    #[arg(long)]
    undirected: bool,
    /// Turn each arc round
    #[arg(long)]
    reverse: bool,
    /// A table's columns, by their names in the header or by numbers from 1
    #[arg(long, value_name = "FROM,TO[,WEIGHT]")]
    columns: Option<String>,
    /// Whether a table's first row is a header [default: told from the contents]
    #[arg(long)]
    pub header: Option<Answer>,
    /// How the weights of repeated arcs are merged [default: the least length, and else the sum]
    #[arg(long)]
    repeats: Option<RepeatsFlag>,
}

#[derive(Clone, Copy, ValueEnum)]
enum RepeatsFlag {
    Sum,
    Max,
    Min,
}

impl GraphInput {
    /// Reads the graph, with weights if they are to mean something, and passes the reader's notes on.
    pub(crate) fn read(&self, weights: Option<Weights>) -> Result<Graph, Failure> {
        self.read_with(&weights.into_iter().fold(self.builder(), GraphBuilder::weights))
    }

    pub(crate) fn read_with(&self, builder: &GraphBuilder) -> Result<Graph, Failure> {
        let graph = builder.read(&self.graph)?;
        graph.origin().notes.iter().for_each(note);
        Ok(graph)
    }

    /// The choices of the flags.
    pub(crate) fn builder(&self) -> GraphBuilder {
        let mut builder = GraphBuilder::new().undirected(self.undirected).reverse(self.reverse);
        if let Some(columns) = &self.columns {
            builder = builder.columns(columns.split(','));
        }
        if let Some(answer) = self.header {
            builder = builder.header(answer == Answer::Yes);
        }
        match self.repeats {
            Some(RepeatsFlag::Sum) => builder.repeats(Repeats::Sum),
            Some(RepeatsFlag::Max) => builder.repeats(Repeats::Max),
            Some(RepeatsFlag::Min) => builder.repeats(Repeats::Min),
            None => builder,
        }
    }

    /// Whether a flag that only a graph can have was given.
    pub(crate) fn is_surely_a_graph(&self) -> bool {
        self.columns.is_some() || self.repeats.is_some() || self.undirected || self.reverse
    }

    /// Whether a flag that is about weights was given.
    pub(crate) fn mentions_weights(&self) -> bool {
        self.repeats.is_some() || self.names_weights()
    }

    /// Whether `--columns` names a column of weights.
    pub(crate) fn names_weights(&self) -> bool {
        self.columns.as_ref().is_some_and(|columns| columns.split(',').count() == 3)
    }

    /// An object of settings, to which a command adds its own.
    pub(crate) fn settings(&self) -> Value {
        let repeats = self.repeats.and_then(|repeats| repeats.to_possible_value());
        json!({
            "file": self.graph.to_string_lossy(),
            "undirected": self.undirected,
            "reverse": self.reverse,
            "columns": self.columns,
            "header": self.header.map(|answer| answer == Answer::Yes),
            "repeats": repeats.as_ref().map(|repeats| repeats.get_name()),
        })
    }
}

/// The distinct nodes of a flag's value, which is a file or a list of ids with commas.
pub(crate) fn nodes(graph: &Graph, flag: &str, value: &Path) -> Result<Vec<u32>, Failure> {
    let text = value.to_string_lossy();
    let find = |id: &str| {
        let absent = || {
            format!("{flag}: there is no file {}, and the graph has no node {}", value.display(), excerpt(id))
        };
        graph.find(id).ok_or_else(|| Failure::Input(absent()))
    };
    let mut nodes = match (value.exists() && !value.is_dir(), graph.find(&text)) {
        (true, _) => graph.read_nodes(value)?,
        (false, Some(node)) => vec![node],
        (false, None) => text.split(',').map(str::trim).map(find).collect::<Result<_, _>>()?,
    };
    let (listed, mut seen) = (nodes.len(), std::collections::HashSet::new());
    nodes.retain(|&node| seen.insert(node));
    if nodes.len() < listed {
        note(format!("{flag}: {listed} nodes are listed, and {} are distinct", nodes.len()));
    }
    Ok(nodes)
}

/// Nodes by their ids: numbers if all of the graph's are, and else strings.
pub(crate) fn labels(graph: &Graph, nodes: &[u32]) -> Value {
    let label = |&node: &u32| match graph.label(node) {
        Label::Number(number) => json!(number),
        Label::Name(name) => json!(name),
    };
    nodes.iter().map(label).collect()
}

/// An object that describes the graph, to which a command adds its results.
pub(crate) fn description(graph: &Graph) -> Value {
    json!({
        "nodes": graph.nodes(),
        "arcs": graph.arcs(),
        "self_loops": graph.origin().self_loops,
        "repeated_arcs": graph.origin().repeated_arcs,
    })
}

/// A line that describes the graph.
pub(crate) fn summary(graph: &Graph) -> String {
    let (loops, repeats) = (graph.origin().self_loops, graph.origin().repeated_arcs);
    format!(
        "{} nodes, {} arcs; self-loops dropped: {loops}, repeated arcs merged: {repeats}",
        graph.nodes(),
        graph.arcs()
    )
}
