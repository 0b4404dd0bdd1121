//! Edge lists and lists of nodes, as people save them.

use crate::{arcs_of, assert_refused};
use astragal_graph::files::{Decimal, Dialect, Separator};
use astragal_graph::{Format, Graph, GraphBuilder, Label, Repeats, Result, SimilarNames, Weights};
use proptest::prelude::*;
use std::io::Write;

fn with_file<T>(bytes: impl AsRef<[u8]>, read: impl FnOnce(&std::path::Path) -> T) -> T {
    let mut file = tempfile::NamedTempFile::new().unwrap();
    file.write_all(bytes.as_ref()).unwrap();
    read(file.path())
}

pub(crate) fn read(builder: &GraphBuilder, bytes: impl AsRef<[u8]>) -> Result<Graph> {
    with_file(bytes, |path| builder.read(path))
}

pub(crate) fn weighted() -> GraphBuilder {
    GraphBuilder::new().weights(Weights::Probabilities)
}

/// The graph as `nodes: from>to=weight ...`.
pub(crate) fn show(graph: &Graph) -> String {
    let arcs = arcs_of(graph).map(|(from, to)| {
        let weight =
            graph.weights(from).map(|weights| weights[graph.targets(from).binary_search(&to).unwrap()]);
        format!(
            " {}>{}{}",
            graph.label(from),
            graph.label(to),
            weight.map_or(String::new(), |weight| format!("={weight}"))
        )
    });
    format!("{}:{}", graph.nodes(), arcs.collect::<String>())
}

#[track_caller]
pub(crate) fn assert_reads(builder: &GraphBuilder, text: &str, expected: &str, note: Option<&str>) {
    let graph = read(builder, text).unwrap_or_else(|error| panic!("{text:?}: {error}"));
    assert_eq!(show(&graph), expected, "{text:?}");
    let notes = &graph.origin().notes;
    assert!(note.map_or(notes.is_empty(), |note| notes.concat().contains(note)), "{text:?}: {notes:?}");
}

#[test]
fn every_format_gives_the_same_graph() {
    let texts = [
        "1 2 0.5\n2 3 0.25\n3 1 1\n",
        "# SNAP\r\n# From\tTo\r\n3\t1\t1\r\n\r\n1\t2\t.5\r\n2\t3\t2.5e-1",
        "\u{feff}  1   2\t0.5 # a remark\r2 \t3 0.25\r3 1 1.0\r",
        "1 2 0,5\n2 3 0,25\n3 1 1\n",
        "3 3\n1 2 0.5\n2 3 0.25\n3 1 1\n",
        "from,to,p\n1,2,0.5\n2, 3, 0.25,\n\"3\",\"1\",\"1\"\n,,\n",
        "start,end,from,to,distance,probability\n7,8,1,2,1,0.5\n7,8,2,3,1,0.25\n7,8,3,1,1,1\n",
        "1 2 {'weight': 0.5, 'kind': 'a'}\n2 3 {'kind': 'b', 'weight': np.float64(0.25)}\n3 1 {'weight': 1}\n",
        "sep=;\nSource;Target;Weight\n1;2;0,5\n2;3;0,25\n3;1;1\n",
        "Ties,,,\nweight,Type,target_id,source_id\n0.5,\"a,\nb\",2,1\n0.25,,3,2\n1,x,1,3\n",
        ",source,target,w\n4,1,2,0.5\n7,2,3,0.25\n9,3,1,1\n",
        "src\tdst\tremark\tweight\n1\t2\t\t0.5\nsrc\tdst\tremark\tweight\n2\t3\tto do\t0.25\n3\t1\t\t1\n",
        "1 2 0.25\n1 2 0.25\n2 2 1\n2 3 0.25\n3 1 0.75\n3 1 0.75\n",
        "%%MatrixMarket matrix coordinate real general\n% remark\n3 3 3\n1 2 .5\n2 3 2.5D-1\n3 1 1\n",
        "%%MatrixMarket matrix array real general\n3 3\n0\n0\n1\n.5\n0\n0\n0\n.25\n0\n",
        "c roads\np sp 3 3\nc arcs\na 1 2 0.5\na 2 3 0.25\na 3 1 1\n",
    ];
    for text in texts {
        assert_reads(&weighted(), text, "3: 1>2=0.5 2>3=0.25 3>1=1", None);
        assert_reads(&GraphBuilder::new().reverse(true), text, "3: 1>3 2>1 3>2", None);
        let mut packed = flate2::write::GzEncoder::new(Vec::new(), Default::default());
        packed.write_all(text.as_bytes()).unwrap();
        assert_eq!(read(&weighted(), packed.finish().unwrap()).unwrap(), read(&weighted(), text).unwrap());
    }
}

#[test]
fn undirected_formats_give_both_arcs_once() {
    let symmetric = "%%MatrixMarket matrix coordinate real symmetric\n3 3 1\n2 1 0.25\n";
    for builder in [weighted(), weighted().undirected(true)] {
        assert_reads(&builder, symmetric, "3: 1>2=0.25 2>1=0.25", None);
        assert_reads(&builder, "p edge 3 1\ne 1 2 0.25\n", "3: 1>2=0.25 2>1=0.25", None);
    }
}

#[test]
fn ids_come_back_as_typed() {
    let plain = GraphBuilder::new();
    let sparse = read(&plain, "9007199254740992 30\n30 4000000000\n4 30\n").unwrap();
    assert_eq!(show(&sparse), "4: 4>30 30>4000000000 9007199254740992>30");
    assert_eq!(
        (sparse.label(2), sparse.find("30"), sparse.find("5")),
        (Label::Number(4_000_000_000), Some(1), None)
    );

    let named =
        read(&plain, "source,target\n007,7\n\"Doe, \"\"J\"\"\",Zoë B\n-1,9007199254740993\n\"#tag\",7\n")
            .unwrap();
    assert_eq!(show(&named), "7: #tag>7 -1>9007199254740993 007>7 Doe, \"J\">Zoë B");
    assert_eq!((named.label(0), named.find("007")), (Label::Name("7"), Some(3)));
    assert_reads(
        &plain,
        "New York\tLos Angeles\nLos Angeles\tReno, NV\n",
        "3: Los Angeles>Reno, NV New York>Los Angeles",
        None,
    );
    assert_reads(&plain, "p q\nq a\nfrom to\n", "5: from>to p>q q>a", None);
}

#[test]
fn sizes_and_counts_at_the_top_are_right_or_refused() {
    let plain = GraphBuilder::new();
    for (text, expected, note) in [
        ("3 4\n0 1\n1 2\n", "3: 0>1 1>2", Some("line 1: read as 3 nodes and 4 arcs")),
        ("5 2\n0 1 7\n1 2 7\n", "5: 0>1 1>2", None),
        ("3 2\n10 20 1\n20 30 1\n", "3: 10>20 20>30", None),
        ("5 0\n0 1\n1 2\n", "4: 0>1 1>2 5>0", None),
        ("4\n0 1\n1 2\n2 3\n", "4: 0>1 1>2 2>3", None),
        ("6\n0,1\n1,2\n", "6: 0>1 1>2", Some("read as the number of nodes")),
        ("2\n10 20\n20 30\n", "3: 10>20 20>30", None),
        ("5\n2\n0 1\n1 2\n", "5: 0>1 1>2", None),
        ("4 4 2\n1 2\n2 3\n", "4: 1>2 2>3", None),
        ("4 4 2\n1 2 5\n2 3 5\n", "4: 1>2 2>3", None),
        ("1901 1950 2000\n1 2 5\n", "4: 1>2 1901>1950", None),
    ] {
        assert_reads(&plain, text, expected, note);
    }
    for (text, with_header, without) in [
        ("4 3\n3 2\n2 1\n1 4\n", "4: 1>4 2>1 3>2", "4: 1>4 2>1 3>2 4>3"),
        ("5 2\n0 1\n1 2\n", "5: 0>1 1>2", "4: 0>1 1>2 5>2"),
        ("3 2\n4 1\n4 3\n", "3: 4>1 4>3", "4: 3>2 4>1 4>3"),
        ("3 30\n0 1\n1 2\n", "3: 0>1 1>2", "5: 0>1 1>2 3>30"),
        ("0,1\n1,2\n", "2: 1>2", "3: 0>1 1>2"),
        ("fan,star\nann,bob\n", "2: ann>bob", "4: ann>bob fan>star"),
    ] {
        assert_refused(read(&plain, text), "Pass ‹header=yes› or ‹header=no›");
        assert_reads(&plain.clone().header(true), text, with_header, None);
        assert_reads(&plain.clone().header(false), text, without, None);
    }
    assert_refused(read(&plain, "1\n5 6\n6 7\n"), "does not count the 3 nodes or the 2 arcs");
}

#[test]
fn headers_name_the_ends() {
    let plain = GraphBuilder::new();
    for (text, expected, note) in [
        ("u v\n0 1\n", "2: 0>1", None),
        ("u v\nv w\n", "3: u>v v>w", None),
        ("id,u,v\n1,10,20\n2,20,30\n3,10,30\n", "3: 10>20 10>30 20>30", None),
        ("index,fan,star\n1,10,20\n2,20,30\n", "3: 10>20 20>30", None),
        ("\"\",\"V1\",\"V2\"\n\"1\",\"ann\",\"bob\"\n", "2: ann>bob", None),
        ("\"from\" \"to\"\n\"1\" 5 7\n", "2: 5>7", None),
        ("0,1\nann,bob\n", "2: ann>bob", None),
        ("Weight,fan,star\n1,1,2\n1,2,3\n", "3: 1>2 2>3", None),
        ("from,to\nann,bob\ncy,dee\n1,2\n", "6: 1>2 ann>bob cy>dee", None),
        ("from,to,length\n,,km\nann,bob,2\n", "2: ann>bob", Some("line 2: skipped as the units")),
        ("0,1\n0,1\n1,2\n", "3: 0>1 1>2", None),
        ("# FromNodeId\tToNodeId\n0\t1\n1\t2\n", "3: 0>1 1>2", None),
        ("1,2\n2,x\n2,3\n", "4: 1>2 2>3 2>x", Some("1 of 4 are read as names, such as \"x\"")),
    ] {
        assert_reads(&plain, text, expected, note);
    }
}

#[test]
fn a_refusal_advises_only_what_reads_the_file_rightly() {
    let plain = GraphBuilder::new;
    let rows = |comments| {
        let mut dialect = Dialect::default();
        dialect.comments = Some(comments);
        plain().dialect(dialect)
    };
    let adjlist = plain().format(Format::AdjacencyList);
    for (text, advice, builder, expected) in [
        ("V1 V2\n1 5 7\n", "‹columns=2,3›", plain().columns(["2", "3"]), "2: 5>7"),
        ("time,who,whom\n8,1,2\n9,2,3\n", "‹columns=2,3›", plain().columns(["2", "3"]), "3: 1>2 2>3"),
        ("a pp b\nb pp a\n", "‹columns=1,3›", plain().columns(["1", "3"]), "2: a>b b>a"),
        ("a pp b\na pd c\n", "‹columns=1,3›", plain().columns(["1", "3"]), "3: a>b a>c"),
        ("1 -> 2\n3 -> 4\n", "‹columns=1,3›", plain().columns(["1", "3"]), "4: 1>2 3>4"),
        ("e 1 2\ne 3 4\n", "‹columns=2,3›", plain().columns(["2", "3"]), "4: 1>2 3>4"),
        ("1 2 3 4\n2 3\n4\n", "‹format=adjlist›", adjlist.clone(), "4: 1>2 1>3 1>4 2>3"),
        ("1 2 3\n2 3 1\n3 4 1\n4 1 2\n", "‹format=adjlist›", adjlist, "4: 1>2 1>3 2>1 2>3 3>1 3>4 4>1 4>2"),
        ("1 2 3 4\n1 3\n", "‹columns=1,2›", plain().columns(["1", "2"]), "3: 1>2 1>3"),
        ("3 2\n2\n1 3\n2\n", "‹format=metis›", plain().format(Format::Metis), "3: 1>2 2>1 2>3 3>2"),
        ("0 1 0\n0 0 1\n1 0 0\n", "‹format=matrix›", plain().format(Format::Matrix), "3: 0>1 1>2 2>0"),
        (
            "source,target\n#rust,#cuda\n#rust,ann\nann,bob\nbob,#rust\n",
            "‹comments=no›",
            rows(false),
            "4: #rust>#cuda #rust>ann ann>bob bob>#rust",
        ),
        ("hub,a,inf\nhub,b,1\n", "‹header=no›", plain().header(false), "3: hub>a hub>b"),
        ("a,b\n#c,b\n", "‹comments=yes›", rows(true), "2: a>b"),
    ] {
        assert_refused(read(&plain(), text), advice);
        assert_eq!(show(&read(&builder, text).unwrap()), expected, "{text:?}");
    }
    for text in ["from,to\na,b\nSmith, J.,a\n", "New York Reno\nNew York Los Angeles\n"] {
        let message = read(&plain(), text).unwrap_err().to_string();
        assert!(message.contains("need quotes") && !message.contains("--"), "{message}");
    }
}

#[test]
fn names_that_the_separator_cuts_are_refused() {
    let plain = GraphBuilder::new();
    for text in [
        "New York Boston 3\n",
        "New York Boston 3\nLos Angeles Chicago 9\n",
        "New York Boston 3\nBoston New York 4\n",
        "Gate 1 Gate 2\nGate 2 Gate 3\n",
        "Lee, Ann Ray, Bob 3\nRay, Bob Fox, Cy 4\n",
    ] {
        assert_refused(read(&plain, text), "names that hold the separator need quotes");
    }
    for (text, expected) in [
        ("\"New York\" Boston 3\nBoston Reno 4\n", "3: Boston>Reno New York>Boston"),
        ("a b friend\nb c foe\nc a friend\n", "3: a>b b>c c>a"),
        ("ann tea 2024-01-31\nann rice 2024-02-01\n", "3: ann>rice ann>tea"),
        ("hub a 1\nhub b 2\n", "3: hub>a hub>b"),
        ("1 10 buys\n2 10 sells\n", "3: 1>10 2>10"),
    ] {
        assert_reads(&plain, text, expected, None);
    }
}

#[test]
fn what_a_list_says_of_its_direction_is_heeded() {
    let plain = GraphBuilder::new();
    for text in [
        "% sym unweighted\n1 2\n2 3\n",
        "# Undirected graph: roads.txt\n# Nodes: 3 Edges: 2\n1\t2\n2\t3\n",
        "Source,Target,Type,Id,Label,Weight\n1,2,Undirected,0,,1\n2,3,Undirected,1,,1\n",
    ] {
        assert_reads(&plain, text, "3: 1>2 2>1 2>3 3>2", None);
        assert_reads(&plain.clone().directed(true), text, "3: 1>2 2>3", None);
    }
    assert_reads(&plain, "Source,Target,Type\n1,2,Directed\n2,3,Undirected\n", "3: 1>2 2>3 3>2", None);
    assert_reads(&weighted(), "%asym posweighted\n% 2 4 4\n2 1 0.5 99\n2 3\n", "4: 2>1=0.5 2>3=1", None);
    let bipartite = "% bip unweighted\n% 2 1 2\n1 1\n1 2\n";
    assert_reads(&plain, bipartite, "3: L1>R1 L1>R2 R1>L1 R2>L1", Some("bipartite"));
    assert_reads(&plain.clone().format(Format::EdgeList).directed(true), bipartite, "2: 1>2", None);
}

#[test]
fn an_edge_that_is_listed_in_both_directions_counts_once() {
    let edges = weighted().undirected(true);
    let both = "from,to,weight\na,b,0.25\nb,a,0.25\nb,c,0.5\n";
    assert_reads(&edges, both, "3: a>b=0.25 b>a=0.25 b>c=0.5 c>b=0.5", None);
    assert_reads(&edges.clone().repeats(Repeats::Sum), both, "3: a>b=0.5 b>a=0.5 b>c=0.5 c>b=0.5", None);
    assert_reads(&edges, "a b 0.25\na b 0.25\n", "2: a>b=0.5 b>a=0.5", None);
    assert_reads(&edges, "a b 0.25\nb a 0.5\n", "2: a>b=0.75 b>a=0.75", None);
    assert_refused(read(&edges, format!("{both}c,b,0.125\n")), "that from \"b\" to \"c\" with two");
}

#[test]
fn similar_names_are_refused_until_the_user_settles_them() {
    let lengths = GraphBuilder::new().weights(Weights::Lengths);
    let [merge, keep] = [SimilarNames::Merge, SimilarNames::Keep].map(|it| lengths.clone().similar_names(it));
    for (first, second) in [
        ("Mill", "mill"),
        ("Zoe\u{308}", "Zo\u{eb}"),
        ("7", "7.0"),
        ("Mill", "\"Mill \""),
        ("Mill", "Ｍｉｌｌ"),
        ("7", "７"),
        ("Mill", "Mill."),
        ("Old Mill", "Old\u{a0} Mill"),
    ] {
        let text = format!("from,to,cost\nA,{first},1\n{second},b,2\n{first},{second},3\n");
        assert_refused(read(&lengths, &text), "Pass ‹similar_names=merge› or ‹similar_names=keep›");
        let (merged, kept) = (read(&merge, &text).unwrap(), read(&keep, &text).unwrap());
        assert_eq!((merged.nodes(), merged.arcs(), merged.origin().self_loops), (3, 2, 1));
        assert_eq!(merged.targets(merged.find(first).unwrap()), [merged.find("B").unwrap()]);
        assert_eq!((kept.nodes(), kept.arcs(), kept.find("B")), (4, 3, None));
    }
    assert_reads(&GraphBuilder::new(), "100000 1.0\n1.000000e+00 1e+05\n", "2: 1>100000 100000>1", None);
}

#[test]
fn rows_with_gaps_are_refused_or_dropped() {
    for text in [
        "from,to,p\n1,2.0,0.5\n2,,0.5\n2,3.0,\n",
        "from\tto\tp\nNA\t3\t0.5\n2\t3\tNA\n1\t2\t0.5\n",
        "1,2,0.5\n2,3,\n,3,1\n",
    ] {
        assert_refused(read(&weighted(), text), "‹drop_missing› leaves such rows out");
        assert_reads(&weighted().drop_missing(true), text, "2: 1>2=0.5", Some("2 of 3 rows lack"));
    }
    assert_reads(&GraphBuilder::new(), "from,to\nNA,ZA\n", "2: NA>ZA", None);
}

#[test]
fn a_dialect_settles_separator_and_decimal_mark() {
    let mut dialect = Dialect::default();
    (dialect.separator, dialect.decimal) = (Some(Separator::Semicolon), Some(Decimal::Comma));
    let (lengths, text) = (GraphBuilder::new().weights(Weights::Lengths), "from;to;length\na;b;1.200\n");
    assert_refused(read(&lengths, text), "‹decimal=comma›");
    assert_reads(&lengths.dialect(dialect), text, "2: a>b=1200", None);
}

#[test]
fn weights_go_by_their_names() {
    let lengths = GraphBuilder::new().weights_if_any(Weights::Lengths);
    let named = GraphBuilder::new().weights_if_named(Weights::Probabilities);
    for (builder, text, expected) in [
        (&lengths, "from,to,weight,length\na,b,1,2\n", "2: a>b=2"),
        (&lengths, "from,to,lanes,Distance (km)\na,b,1,2\n", "2: a>b=2"),
        (&lengths, "id,u,v,key,minutes\n7,a,b,0,2\n", "2: a>b=2"),
        (&lengths, "id,u,v\n7,a,b\n", "2: a>b"),
        (&lengths, "a b {'weight': 1, 'length': 2.0}\n", "2: a>b=2"),
        (&lengths.clone().weight_column("weight"), "a b {'weight': 1, 'length': 2.0}\n", "2: a>b=1"),
        (&lengths.clone().columns(["a", "b"]), "a,b,lanes,length\nx,y,1,2\n", "2: x>y=2"),
        (&lengths.clone().columns(["1", "2"]), "x y 2\n", "2: x>y"),
        (&named, "source,target,probability\na,b,0.5\n", "2: a>b=0.5"),
        (&named, "source,target,weight,edge_prob\na,b,3,0.5\n", "2: a>b=0.5"),
        (&named, "a b {'p': 0.5}\n", "2: a>b=0.5"),
        (&named, "source,target,weight\na,b,0.5\n", "2: a>b"),
        (&named, "source,target,p\na,b,knows\n", "2: a>b"),
        (&named, "a b 0.5\n", "2: a>b"),
    ] {
        assert_reads(builder, text, expected, None);
    }
    assert_refused(
        read(&lengths, "from,to,lanes,speed\na,b,1,2\n"),
        "Name one with ‹weight›, or pass ‹unweighted›",
    );
    assert_refused(read(&lengths, "from,to,length\na,b,5 km\n"), "\"5 km\" in column 3 is not a number");
}

#[test]
fn columns_go_by_name_or_number() {
    let text = "day,fan,star,odds\n1,ann,bob,0.5\n";
    assert_reads(&weighted().columns(["star", "Fan", "odds"]), text, "2: bob>ann=0.5", None);
    assert_reads(&weighted().columns(["3", "2", "4"]), text, "2: bob>ann=0.5", None);
    assert_reads(&GraphBuilder::new().columns(["2", "3"]), "9 1 2\n", "2: 1>2", None);
    for (columns, message) in [
        (&["fan", "idol"][..], "no header names a column \"idol\"; this row has \"day\", \"fan\""),
        (&["fan", "star"], "each of \"day\", \"odds\" could hold the weights"),
        (&["2", "2", "4"], "asked for twice"),
        (&["0", "1"], "count from 1"),
        (&["1"], "FROM,TO or FROM,TO,WEIGHT"),
        (&["2", "9", "4"], "line 2: column 9 is empty"),
    ] {
        assert_refused(read(&weighted().columns(columns.iter().copied()), text), message);
    }
}

#[test]
fn optional_weights_are_found_in_any_column_and_row() {
    let builder = GraphBuilder::new().weights_if_any(Weights::Numbers);
    assert_eq!(read(&builder, "weight,from,to\n9,a,b\n1,b,c\n").unwrap().weights(0), Some(&[9.0][..]));
    assert_eq!(read(&builder, "kind,from,to\nroad,a,b\nrail,b,c\n").unwrap().weights(0), None);
    assert_refused(read(&builder, "from,to,weight\na,b,9\nb,c,\n"), "line 3");
}

#[test]
fn bad_files_name_the_line_and_the_cause() {
    let banner = "%%MatrixMarket matrix coordinate real general\n";
    for (text, message) in [
        ("", "the graph is empty"),
        ("# nothing\n\n", "the graph is empty"),
        ("source,target,weight\n", "the graph is empty"),
        ("1 2 0.5\n\n3\n", "line 3: column 2 is empty"),
        ("1 2 0.5\n2 3\n", "line 2: column 3 is empty"),
        ("from,to,p\na,b,high\nb,c,1\n", "line 2: \"high\" in column 3 is not a number"),
        ("1 2 0.5\n2 3 high\n", "line 2: \"high\" in column 3 is not a number"),
        ("1 2 1.5\n2 3 0.5\n", "line 1: the probability 1.5 is outside [0, 1]"),
        ("1 2 0.5\n2 3 nan\n", "line 2: column 3 is \"nan\""),
        ("4 5\n0 1 0.5\n1 2 0.5\n", "line 1: this line says 5 arcs, and 2 follow"),
        ("2000000000 1\n0 1 0.5\n", "2000000000 nodes are more than the limit"),
        ("a,b,0.5\nb,c,0.5\n\"c,d,0.5\n", "line 3: a quote is opened and not closed"),
        ("PK\u{3}\u{4}\0\0", "not a text file"),
        ("p sp 3 2\na 1 2 1\n", "says 2 arcs, and 1 follow"),
        ("p sp 3 1\na 0 2 1\n", "line 2: \"0\" is not a node from 1 to 3"),
        ("p sp 99999999999 1\n", "line 1: 99999999999 nodes are more than the limit"),
        (&format!("{banner}2 3 0\n"), "square, not 2 x 3"),
        (&format!("{banner}2 2 2\n1 2 0.5\n"), "ends after 1 of its 2 entries"),
        (&format!("{banner}2 2 1\n1 3 0.5\n"), "line 3: \"3\" is not an index from 1 to 2"),
        (&format!("{banner}2 2 1\n1 2 2\n"), "line 3: the probability 2.0"),
        ("%%MatrixMarket matrix coordinate pattern general\n2 2 0\n", "has no weights"),
    ] {
        assert_refused(read(&weighted(), text), message);
    }
    assert_refused(
        read(&weighted(), b"a,b,1\nJos\xe9,b,1\n"),
        "line 2: \"Jos\u{fffd}\" in column 1 is not UTF-8",
    );
}

#[test]
fn lists_of_nodes_are_read_in_order() {
    let graph = read(&GraphBuilder::new(), "source,target\n7,30\n30,Los Angeles\n=x,y\n").unwrap();
    let nodes = |text: &str| with_file(text, |path| graph.read_nodes(path));
    for text in [
        "30\n7\n",
        "30 7",
        "30, 7\r\n",
        "# best\nseed\n30\n\n7",
        "[30, 7]",
        "user\n30\n7",
        "3.0e+01\n7.0e+00\n",
        ",0\n0,30\n1,7\n",
        "[\n \"30\",\n \"7\"\n]",
        "k,node,spread\n1,30,2.5\n2,7,3\n",
    ] {
        assert_eq!(nodes(text).unwrap(), [1, 0], "{text:?}");
    }
    assert_eq!(nodes("Los Angeles\ny\n").unwrap(), [3, 4]);
    assert_eq!(nodes("k,node\n1,\"'=x\"\n").unwrap(), [2]);
    assert_refused(nodes("7\n8\n"), "line 2: the graph has no node \"8\"");
    assert_refused(nodes("30 7\n7 30\n"), "a table without a header");
    assert_refused(nodes("\n"), "lists no nodes");
}

proptest! {
    #![proptest_config(astragal_testing::seeded(300))]

    #[test]
    fn no_text_makes_a_reader_panic(
        start in "(|%%MatrixMarket matrix (array|coordinate) real (general|symmetric|skew-symmetric)\n[0-3] [0-3]( [0-3])?\n|p sp 3 2\n|from,to\n)",
        body in "([0-3]|[0-3] [0-3] |[ \t,;\"#%.aé-]|\n|\r|\na |é){0,30}",
    ) {
        for builder in [GraphBuilder::new(), weighted(), weighted().header(true).columns(["2", "1"])] {
            if let Ok(graph) = read(&builder, format!("{start}{body}")) {
                prop_assert!(arcs_of(&graph).all(|(from, to)| from != to && (to as usize) < graph.nodes()));
                let _ = with_file(&body, |path| graph.read_nodes(path));
            }
        }
    }

    #[test]
    fn the_order_of_the_lines_does_not_matter(
        (lines, shuffled) in prop::collection::vec("(x|y|0?[1-9]|9{12}) (x|y|0?[1-9]) 0\\.[0-9]\n", 1..12)
            .prop_flat_map(|lines| (Just(lines.clone()), Just(lines).prop_shuffle())),
    ) {
        let arcs = weighted().header(false);
        prop_assert_eq!(read(&arcs, lines.concat()).unwrap(), read(&arcs, shuffled.concat()).unwrap());
    }
}
