//! The formats of graph files, and how a file declares its own.

use super::{adjacency_list, content, dimacs, edge_list};
use astragal_files::{Error, Lines, MatrixMarket, ending, fields};
use std::fmt;
use std::str::FromStr;

/// A format of graph files.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Format {
    /// A table with an arc in each row: SNAP, CSV, TSV, NCOL, or NetworkX's list with attributes.
    EdgeList,
    /// An edge list under KONECT's banner, such as `% sym unweighted`.
    Konect,
    /// A node and its neighbours in each line.
    AdjacencyList,
    /// NetworkX's list with a line for each node and its degree, and then one for each neighbour.
    MultilineAdjacencyList,
    /// The Large Graph Layout: `# NODE`, and then a line for each neighbour.
    Lgl,
    /// A square table whose entry (i, j) is the weight of the arc from i to j, or 0.
    Matrix,
    /// A square matrix in the Matrix Market format.
    MatrixMarket,
    /// The format of the DIMACS and PACE challenges.
    Dimacs,
    /// The format of METIS and Chaco.
    Metis,
    /// The Graph Modelling Language.
    Gml,
    /// GraphML.
    GraphMl,
    /// Gephi's GEXF.
    Gexf,
    /// Pajek's .net.
    Pajek,
    /// Petit's .gra.
    Petit,
}

const NAMES: [(Format, &str); 14] = [
    (Format::EdgeList, "edges"),
    (Format::Konect, "konect"),
    (Format::AdjacencyList, "adjlist"),
    (Format::MultilineAdjacencyList, "multiline-adjlist"),
    (Format::Lgl, "lgl"),
    (Format::Matrix, "matrix"),
    (Format::MatrixMarket, "mtx"),
    (Format::Dimacs, "dimacs"),
    (Format::Metis, "metis"),
    (Format::Gml, "gml"),
    (Format::GraphMl, "graphml"),
    (Format::Gexf, "gexf"),
    (Format::Pajek, "pajek"),
    (Format::Petit, "petit"),
];

/// Formats that are not read: the name, the endings, and how a file starts, in lower case.
const OTHERS: [(&str, &[&str], &[&str]); 9] = [
    (
        "Graphviz's DOT",
        &["dot", "gv"],
        &["digraph ", "digraph{", "strict digraph", "strict graph", "graph {", "/* created by igraph"],
    ),
    ("JSON", &["json", "cyjs"], &["{\"", "[{", "[["]),
    (
        "graph6 or sparse6",
        &["g6", "s6", "d6", "graph6", "sparse6"],
        &[">>graph6<<", ">>sparse6<<", ">>digraph6<<"],
    ),
    ("LEDA's", &["gw", "lgr", "leda"], &["leda.graph"]),
    ("UCINET's DL", &["dl"], &["dl n=", "dl n =", "dl, n"]),
    ("GUESS's GDF", &["gdf"], &["nodedef>"]),
    ("Tulip's TLP", &["tlp"], &["(tlp "]),
    ("the Trivial Graph Format", &["tgf"], &[]),
    ("TNTP", &[], &["<number of zones>", "<number of nodes>"]),
];

impl Format {
    /// The names that [`FromStr`] takes, and that [`Display`](fmt::Display) gives.
    pub fn names() -> impl Iterator<Item = &'static str> {
        NAMES.into_iter().map(|(_, name)| name)
    }

    /// The format that a file's banner declares, or else its ending. A known format that is not read is an error.
    #[doc(hidden)]
    pub fn declared(lines: &Lines) -> Result<Option<Self>, Error> {
        let ending = ending(lines.path());
        let first = content(lines).next().unwrap_or_default();
        let start = String::from_iter(first.chars().take(40)).to_lowercase();
        if let Some(format) = Self::of_banner(lines, &start) {
            return Ok(Some(format));
        }
        let is_other = |(_, endings, starts): &&(&str, &[&str], &[&str])| {
            endings.contains(&&*ending) || starts.iter().any(|banner| start.starts_with(banner))
        };
        let other = OTHERS.iter().find(is_other).map(|other| other.0);
        if let Some(name) = other
            .or((start == "{").then_some("JSON"))
            .or(start.starts_with("<?xml").then_some("XML of another kind than GraphML or GEXF"))
        {
            return Err(lines.file_error(format!(
                "its format is {name}, which is not read; save the graph as GraphML or as an edge list"
            )));
        }
        let has_sizes = first.split_whitespace().all(|word| word.parse::<u64>().is_ok());
        Ok(match &*ending {
            "gra" => Some(Self::Petit),
            "gml" => Some(Self::Gml),
            "graphml" | "graphmlz" => Some(Self::GraphMl),
            "gexf" => Some(Self::Gexf),
            "lgl" => Some(Self::Lgl),
            "graph" | "metis" | "chaco" if has_sizes => Some(Self::Metis),
            "edgelist" | "ncol" => Some(Self::EdgeList),
            "gr" if start.starts_with("a ") => Some(Self::Dimacs),
            "adjlist" | "multiline_adjlist" => Some(adjacency_list::kind(lines)),
            _ if adjacency_list::has_banner(lines) => Some(adjacency_list::kind(lines)),
            _ => adjacency_list::lists_with_colons(lines).then_some(Self::AdjacencyList),
        })
    }

    /// `start` is the start of the first line that is no comment, in lower case.
    fn of_banner(lines: &Lines, start: &str) -> Option<Self> {
        let top = || content(lines).take(20);
        // An element's name may have the prefix of a namespace.
        let has_element = |name: &str| {
            let is_named = |tag: &str| {
                tag.split([' ', '\t', '>']).next().and_then(|it| it.rsplit(':').next()) == Some(name)
            };
            start.starts_with('<')
                && lines.ahead().take(200).flat_map(|line| line.split('<').skip(1)).any(is_named)
        };
        let is_pajek =
            |line: &str| fields(line).next().is_some_and(|word| word.eq_ignore_ascii_case("*vertices"));
        let mut gml = top().skip_while(|line| ["Creator", "Version"].iter().any(|key| line.starts_with(key)));
        let is_gml = gml.next().and_then(|line| line.strip_prefix("graph")).is_some_and(|rest| {
            Some(rest.trim())
                .filter(|rest| !rest.is_empty())
                .or(gml.next())
                .is_some_and(|rest| rest.starts_with('['))
        });
        let banners = [
            (Self::MatrixMarket, MatrixMarket::recognises(lines)),
            (Self::GraphMl, has_element("graphml")),
            (Self::Gexf, has_element("gexf")),
            (Self::Pajek, top().any(is_pajek)),
            (Self::Gml, is_gml),
            (Self::Dimacs, dimacs::recognises(lines)),
            (Self::Konect, edge_list::is_konect(lines)),
        ];
        banners.into_iter().find(|banner| banner.1).map(|banner| banner.0)
    }

    /// Whether a file declares a graph that is no matrix: by its banner, its ending, or a header that names the ends of arcs.
    #[doc(hidden)]
    pub fn is_list(lines: &Lines) -> Result<bool, Error> {
        Ok(match Self::declared(lines)? {
            Some(format) => format != Self::MatrixMarket,
            None => super::networkx::recognises(lines) || edge_list::names_ends(lines),
        })
    }
}

impl FromStr for Format {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let found = NAMES.into_iter().find(|(_, name)| name.eq_ignore_ascii_case(text));
        found
            .map(|it| it.0)
            .ok_or_else(|| format!("expected one of {}", Vec::from_iter(Self::names()).join(", ")))
    }
}

impl fmt::Display for Format {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(NAMES[*self as usize].1)
    }
}
