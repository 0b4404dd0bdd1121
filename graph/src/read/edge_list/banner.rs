//! What the first comments of KONECT's and SNAP's files declare.

use crate::graph::whole_number;
use astragal_files::Lines;

/// KONECT's first lines: `% sym|asym|bip WEIGHTS`, and perhaps `% EDGES LEFT_NODES RIGHT_NODES`.
#[derive(Default)]
pub(super) struct Konect {
    pub is_undirected: bool,
    pub is_bipartite: bool,
    /// Whether a row adds or removes an edge.
    pub is_dynamic: bool,
    pub sizes: Option<[u64; 3]>,
}

impl Konect {
    pub(super) fn of(lines: &Lines) -> Option<Self> {
        let mut comments = lines.ahead().map(|line| line.strip_prefix('%').map(str::split_whitespace));
        let mut words = comments.next()??;
        let kind = words.next().filter(|kind| ["sym", "asym", "bip"].contains(kind))?;
        let sizes =
            comments.next().flatten().and_then(|words| words.map(whole_number).collect::<Option<Vec<_>>>());
        Some(Self {
            is_undirected: kind != "asym",
            is_bipartite: kind == "bip",
            is_dynamic: words.next() == Some("dynamic"),
            sizes: sizes.and_then(|sizes| sizes.try_into().ok()),
        })
    }
}

pub(in crate::read) fn is_konect(lines: &Lines) -> bool {
    Konect::of(lines).is_some()
}

/// Whether a comment at the top starts as SNAP's `# Undirected graph` does.
pub(in crate::read) fn says_undirected(lines: &Lines) -> bool {
    let mut comments = lines.ahead().map_while(|line| line.strip_prefix(['#', '%']));
    comments.any(|comment| {
        let mut words = comment.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty());
        words.next().is_some_and(|word| word.eq_ignore_ascii_case("undirected"))
            && !words.next().is_some_and(|word| ["false", "no", "0"].contains(&&*word.to_lowercase()))
    })
}
