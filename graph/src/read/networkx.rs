//! NetworkX's edge lists, in which a node may be a tuple and a dictionary may follow: `(0, 1) (1, 1) {'length': 2.5}`.

use super::attributes::Edges;
use super::{content, edge_list, names};
use crate::graph::Labeller;
use crate::{Graph, GraphBuilder, Result};
use astragal_files::{Lines, Separator, excerpt};

/// The first lines, from which the kind of a list and its separator are told.
const SAMPLE_LINES: usize = 200;

pub(super) fn recognises(lines: &Lines) -> bool {
    let sample = || content(lines).take(SAMPLE_LINES);
    let has_dictionary = |line: &str| line.ends_with("{}") || (line.ends_with('}') && line.contains("{'"));
    let has_tuple = |line: &str| {
        line.strip_prefix('(')
            .and_then(|rest| rest.split_once(')'))
            .is_some_and(|parts| parts.0.contains(','))
    };
    // Quotes, tabs and a header make a table of it.
    let is_table = edge_list::names_ends(lines) || sample().any(|line| line.contains(['"', '\t']));
    sample().next().is_some_and(has_dictionary) || (!is_table && sample().any(has_tuple))
}

/// How far a text has gone into Python's brackets and strings.
#[derive(Default)]
struct Nesting {
    depth: usize,
    quote: Option<char>,
    is_escaped: bool,
}

impl Nesting {
    /// Takes the next letter, and says whether it lies in so many brackets and in no string.
    fn is_at(&mut self, depth: usize, letter: char) -> bool {
        match (self.quote, letter) {
            (Some(_), _) if self.is_escaped => self.is_escaped = false,
            (Some(_), '\\') => self.is_escaped = true,
            (Some(open), _) => self.quote = Some(open).filter(|&open| open != letter),
            // Outside brackets, an apostrophe belongs to a name.
            (None, '\'' | '"') if self.depth > 0 => self.quote = Some(letter),
            (None, '(' | '[' | '{') => self.depth += 1,
            (None, ')' | ']' | '}') => self.depth = self.depth.saturating_sub(1),
            (None, _) => return self.depth == depth,
        }
        false
    }
}

/// Divides a text outside brackets. The parts are trimmed, and none is empty.
fn split<'a>(text: &'a str, divides: &dyn Fn(char) -> bool) -> Vec<&'a str> {
    let mut nesting = Nesting::default();
    let parts = text.split(|letter| nesting.is_at(0, letter) && divides(letter));
    parts.map(str::trim).filter(|part| !part.is_empty()).collect()
}

/// Divides the lines of a file that NetworkX wrote with any delimiter.
pub(super) struct Cells(Option<char>);

impl Cells {
    pub(super) fn of(builder: &GraphBuilder, lines: &Lines) -> Self {
        let signs = [
            (Separator::Tab, '\t'),
            (Separator::Semicolon, ';'),
            (Separator::Bar, '|'),
            (Separator::Comma, ','),
        ];
        let divides = |sign: char| {
            let spaced = |line: &&str| split(line, &|c| c.is_whitespace() || c == sign).len() > 1;
            let divided = content(lines)
                .take(SAMPLE_LINES)
                .filter(spaced)
                .map(|line| split(line, &|c| c == sign).len() > 1);
            let (count, all) = divided.fold((0, 0), |(count, all), is| (count + usize::from(is), all + 1));
            2 * count > all
        };
        let is_used = |&(separator, sign): &(Separator, char)| {
            builder.dialect.separator.map_or_else(|| divides(sign), |stated| stated == separator)
        };
        Self(signs.into_iter().find(is_used).map(|used| used.1))
    }

    pub(super) fn split<'a>(&self, line: &'a str) -> Vec<&'a str> {
        split(line, &|letter| self.0.map_or(letter.is_whitespace(), |sign| letter == sign))
    }
}

/// Gives the next edge the attributes of a dictionary, or a bare weight.
pub(super) fn set_attributes(edges: &mut Edges, cell: &str) -> Result<(), String> {
    let Some(items) = cell.strip_prefix('{') else {
        cell.parse::<f64>()
            .map_err(|_| format!("{} is no weight, and a name cannot hold the separator", excerpt(cell)))?;
        edges.set("weight", cell);
        return Ok(());
    };
    let malformed = || format!("{} is no dictionary of attributes", excerpt(cell));
    let mut rest = items.strip_suffix('}').ok_or_else(malformed)?.trim();
    while !rest.is_empty() {
        let (key, after) = item(rest, ':');
        let (value, after) = item(after.ok_or_else(malformed)?, ',');
        edges.set(key.trim_matches(['\'', '"']), value.trim_matches('\''));
        rest = after.unwrap_or_default();
    }
    Ok(())
}

/// One Python value, and what follows the sign that ends it.
fn item(text: &str, sign: char) -> (&str, Option<&str>) {
    let mut nesting = Nesting { depth: 1, ..Nesting::default() };
    match text.split_once(|letter| nesting.is_at(1, letter) && letter == sign) {
        Some((item, rest)) => (item.trim(), Some(rest.trim())),
        None => (text.trim(), None),
    }
}

pub(super) fn read(builder: &GraphBuilder, mut lines: Lines) -> Result<Graph> {
    let (cells, mut labeller, mut edges) =
        (Cells::of(builder, &lines), Labeller::default(), Edges::default());
    let columns = Vec::from_iter(builder.columns.iter().flatten().map(|column| column.trim()));
    let mut builder = builder.clone();
    let [from, to] = match columns[..] {
        [] | ["1", "2"] | ["1", "2", _] => [0, 1],
        ["2", "1"] | ["2", "1", _] => [1, 0],
        _ => return Err(lines.file_error("the ends in a list from NetworkX are the columns 1 and 2").into()),
    };
    if let Some(name) = builder.weight_column.clone().or(columns.get(2).map(|&name| name.to_owned())) {
        builder.weight_column = Some(if name == "3" { "weight".into() } else { name });
    }
    let (is_undirected, mut has_header) =
        (edge_list::says_undirected(&lines), builder.dialect.header == Some(true));
    while lines.advance()? {
        let line = lines.text().trim();
        if line.is_empty()
            || is_comment(&builder, &lines, line.ends_with('}'))?
            || std::mem::take(&mut has_header)
        {
            continue;
        }
        let mut take = |row: Vec<&str>| {
            if !(2..=3).contains(&row.len()) || row[1].ends_with('}') {
                return Err(format!(
                    "expected two nodes and their attributes, not {} cells. Save names that hold the separator as GraphML",
                    row.len()
                ));
            }
            row.get(2).map_or(Ok(()), |cell| set_attributes(&mut edges, cell))?;
            edges.push([labeller.code(row[from])?, labeller.code(row[to])?], is_undirected, lines.number())
        };
        take(cells.split(line)).map_err(|problem| lines.error(problem))?;
    }
    names::into_graph(&builder, lines.path(), labeller, edges.into_arcs(&builder, lines.path())?)
}

/// Whether the current line is a comment. One that `may_be_row` and starts like a name, such as `#rust`, is refused.
pub(super) fn is_comment(builder: &GraphBuilder, lines: &Lines, may_be_row: bool) -> Result<bool> {
    let Some(rest) = lines.text().trim_start().strip_prefix(['#', '%']) else { return Ok(false) };
    match builder.dialect.comments {
        None if may_be_row && rest.starts_with(char::is_alphanumeric) => {
            let problem =
                "the line is a comment, or starts with a node. Pass ‹comments=yes› or ‹comments=no›";
            Err(astragal_files::Error::ambiguous(lines.path(), Some(lines.number()), problem).into())
        }
        stated => Ok(stated.unwrap_or(true)),
    }
}
