//! The flags of the commands that read a graph, and the way its nodes appear in reports.

use crate::console::note;
use crate::failure::Failure;
use crate::solving::extend;
use crate::table_input::DialectFlags;
use astragal_files::excerpt;
use astragal_graph::{Format, Graph, GraphBuilder, Label, Repeats, SimilarNames};
use clap::ValueEnum;
use clap::builder::PossibleValuesParser;
use serde_json::{Value, json};
use std::path::{Path, PathBuf};

#[derive(clap::Args)]
#[command(next_help_heading = "Reading the graph")]
pub(crate) struct GraphInput {
    /// An edge or adjacency list, a matrix, or a METIS, GML, GraphML, GEXF, Pajek, KONECT or DIMACS file
    #[arg(help_heading = None)]
    pub graph: PathBuf,
    /// The file's format. "graph" is any that arrange does not take as a matrix [default: told by its banner or ending]
    #[arg(long, value_name = "NAME", ignore_case = true, value_parser = PossibleValuesParser::new(Format::names().chain(["graph"])))]
    format: Option<String>,
    /// Each pair is an arc in both directions [default: if the file says so]
    #[arg(long)]
    undirected: bool,
    /// Each pair is one arc, even if the file says that it is undirected
    #[arg(long, conflicts_with = "undirected")]
    directed: bool,
    /// Turn each arc round
    #[arg(long)]
    reverse: bool,
    /// A table's columns, by their names in the header or by numbers from 1
    #[arg(long, value_name = "FROM,TO[,WEIGHT]")]
    columns: Option<String>,
    /// The column or attribute that holds the weights [default: told by its name]
    #[arg(long, value_name = "NAME")]
    weight: Option<String>,
    /// Leave the file's weights out
    #[arg(long, conflicts_with = "weight")]
    pub unweighted: bool,
    /// How the weights of repeated arcs are merged [default: the least length, and else the sum]
    #[arg(long)]
    repeats: Option<RepeatsFlag>,
    /// Leave out the arcs that lack an end or a weight
    #[arg(long)]
    drop_missing: bool,
    /// Whether names such as Mill and mill are one node, or two [default: they are refused]
    #[arg(long)]
    similar_names: Option<SimilarNamesFlag>,
    /// What names the nodes of a GML, GraphML, GEXF or Pajek file, such as id or label
    #[arg(long, value_name = "ATTRIBUTE")]
    name_by: Option<String>,
    #[command(flatten)]
    pub dialect: DialectFlags,
}

#[derive(Clone, Copy, ValueEnum)]
enum SimilarNamesFlag {
    Merge,
    Keep,
}

#[derive(Clone, Copy, ValueEnum)]
enum RepeatsFlag {
    Sum,
    Max,
    Min,
}

impl GraphInput {
    /// Reads the graph, and passes the reader's notes on.
    pub(crate) fn read(&self, builder: &GraphBuilder) -> Result<Graph, Failure> {
        let graph = builder.read(&self.graph)?;
        graph.origin().notes.iter().for_each(note);
        Ok(graph)
    }

    /// The choices of the flags, for a graph without weights.
    pub(crate) fn builder(&self) -> GraphBuilder {
        let builder =
            GraphBuilder::new().undirected(self.undirected).directed(self.directed).reverse(self.reverse);
        let builder = builder.dialect(self.dialect.dialect()).drop_missing(self.drop_missing);
        let builder = self.format().into_iter().fold(builder, GraphBuilder::format);
        let builder =
            self.columns.iter().map(|columns| columns.split(',')).fold(builder, GraphBuilder::columns);
        let builder = self.name_by.iter().fold(builder, GraphBuilder::name_by);
        let builder = match self.similar_names {
            Some(SimilarNamesFlag::Merge) => builder.similar_names(SimilarNames::Merge),
            Some(SimilarNamesFlag::Keep) => builder.similar_names(SimilarNames::Keep),
            None => builder,
        };
        match self.repeats {
            Some(RepeatsFlag::Sum) => builder.repeats(Repeats::Sum),
            Some(RepeatsFlag::Max) => builder.repeats(Repeats::Max),
            Some(RepeatsFlag::Min) => builder.repeats(Repeats::Min),
            None => builder,
        }
    }

    /// The choices of the flags, with the weights that `weigh` asks for, unless the user leaves them out.
    pub(crate) fn weighted(&self, weigh: impl FnOnce(GraphBuilder) -> GraphBuilder) -> GraphBuilder {
        match self.unweighted {
            true => self.builder(),
            false => weigh(self.weight.iter().fold(self.builder(), GraphBuilder::weight_column)),
        }
    }

    /// The format that `--format` names, if it names a single one.
    pub(crate) fn format(&self) -> Option<Format> {
        self.format.as_deref()?.parse().ok()
    }

    /// Whether a flag that only a graph can have was given.
    pub(crate) fn is_surely_a_graph(&self) -> bool {
        let values = [&self.format, &self.columns, &self.weight, &self.name_by];
        values.iter().any(|value| value.is_some())
            || self.repeats.is_some()
            || self.similar_names.is_some()
            || self.undirected
            || self.directed
            || self.reverse
    }

    /// Whether a flag that is about weights was given.
    pub(crate) fn mentions_weights(&self) -> bool {
        self.repeats.is_some() || self.names_weights()
    }

    /// Whether `--weight` or `--columns` names the weights.
    pub(crate) fn names_weights(&self) -> bool {
        self.weight.is_some() || self.columns.as_ref().is_some_and(|columns| columns.split(',').count() == 3)
    }

    /// An object of settings, to which a command adds its own.
    pub(crate) fn settings(&self) -> Value {
        fn name(flag: Option<impl ValueEnum>) -> Option<String> {
            Some(flag?.to_possible_value()?.get_name().to_owned())
        }
        let ours = json!({
            "file": self.graph.to_string_lossy(),
            "format": self.format,
            "undirected": self.undirected,
            "directed": self.directed,
            "reverse": self.reverse,
            "columns": self.columns,
            "weight": self.weight,
            "unweighted": self.unweighted,
            "repeats": name(self.repeats),
            "drop_missing": self.drop_missing,
            "similar_names": name(self.similar_names),
            "name_by": self.name_by,
        });
        extend(ours, self.dialect.settings())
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
