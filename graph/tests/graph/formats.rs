//! The formats that a file declares by its banner or its ending.

use crate::assert_refused;
use crate::reading::{assert_reads, read, show, weighted};
use astragal_graph::{Format, Graph, GraphBuilder, Result, Weights};
use ndarray::{Array2, array};
use std::path::Path;

fn read_as(builder: &GraphBuilder, ending: &str, text: &str) -> Result<Graph> {
    let file = tempfile::Builder::new().suffix(&format!(".{ending}")).tempfile().unwrap();
    std::fs::write(&file, text).unwrap();
    builder.read(file.path())
}

fn lengths() -> GraphBuilder {
    GraphBuilder::new().weights_if_any(Weights::Lengths)
}

const GML: &str = r#"Creator "a [test]"
# A comment
graph [
  edge [ source 0 target 1 length 2.5 graphics [ width 3 ] ]
  node [ id 0 label "Zo&#235;" ]
  node [ id 1 label "A & B" ]
  node [ id 7 label "lone" ]
]"#;

const GRAPHML: &str = r#"<?xml version="1.0"?>
<graphml xmlns="http://graphml.graphdrawing.org/xmlns">
  <key id="d0" for="edge" attr.name="length" attr.type="string"><default>4</default></key>
  <key id="d1" for="node" attr.name="name" attr.type="string"/>
  <graph edgedefault="undirected">
    <node id="n0"><data key="d1">a &amp; b</data></node>
    <node id="n1"><data key="d1"><![CDATA[c]]></data></node>
    <node id="n2"><data key="d1">d</data></node>
    <edge source="n0" target="n1"><data key="d0"> 2.5 </data></edge>
    <edge source="n1" target="n2" directed="true"/>
  </graph>
</graphml>"#;

const GEXF: &str = r#"<gexf version="1.2"><graph>
  <attributes class="edge"><attribute id="0" title="prob" type="double"><default>0.25</default></attribute></attributes>
  <nodes><node id="1" label="a"/><node id="2" label="b"/><node id="3" label="c"/></nodes>
  <edges>
    <edge id="0" source="1" target="2" weight="2.5"><attvalues><attvalue for="0" value="0.5"/></attvalues></edge>
    <edge id="1" source="2" target="3" type="directed"/>
  </edges>
</graph></gexf>"#;

#[test]
fn formats_with_attributes_give_names_directions_and_weights() {
    assert_reads(&lengths(), GML, "3: A & B>Zoë=2.5 Zoë>A & B=2.5", None);
    assert_reads(&lengths().name_by("id").directed(true), GML, "3: 0>1=2.5", None);
    assert_reads(&lengths(), &GML.replace("\n]", "directed 1 ]"), "3: Zoë>A & B=2.5", None);
    assert_reads(&lengths(), &GML.replace("lone", "A & B"), "3: 0>1=2.5 1>0=2.5", Some("2 different values"));

    let mixed = GML.replace("\n]", "directed 1 edge [ source 1 target 7 length 1 directed 0 ] ]");
    assert_reads(&lengths(), &mixed, "3: A & B>lone=1 Zoë>A & B=2.5 lone>A & B=1", None);

    let prefixed = r#"<g:graphml xmlns:g="x"><g:graph><g:edge source="a" target="b"/></g:graph></g:graphml>"#;
    assert_reads(&lengths(), prefixed, "2: a>b", None);
    assert_reads(&lengths(), GRAPHML, "3: a & b>c=2.5 c>a & b=2.5 c>d=4", None);
    assert_reads(&GraphBuilder::new(), &GRAPHML.replace("\"n2\"", "\"x\""), "3: n0>n1 n1>n0 n1>x", None);

    assert_reads(&lengths(), GEXF, "3: 1>2=2.5 2>1=2.5 2>3=1", None);
    assert_reads(&weighted().name_by("label"), GEXF, "3: a>b=0.5 b>a=0.5 b>c=0.25", None);
}

#[test]
fn pajek_has_arcs_edges_lists_and_matrices() {
    let titled = "*Network tiny\n*Vertices 3\n1 \"a\"\n2 \"b c\" 0.1 0.2\n3 d\n*Arcs :1\n1 2\n2 3\n";
    assert_reads(&lengths(), titled, "3: a>b c b c>d", None);
    for (text, expected) in [
        ("% remark\n*vertices 4\n*arcs\n1 2 2.5 c Blue\n*edges\n2 3 c Red\n", "4: 1>2=2.5 2>3=1 3>2=1"),
        (
            "*Vertices 3\n*Arcslist\n1 2 3\n*Edgeslist\n2 3\n*Partition p\n*Vertices 3\n1\n1\n2\n",
            "3: 1>2 1>3 2>3 3>2",
        ),
        ("*Vertices 2\n*Matrix\n0 3\n0 0\n", "2: 1>2=3"),
        ("*Vertices 3 1\n*Matrix\n0 3\n", "3: 1>3=3 3>1=3"),
    ] {
        assert_reads(&lengths(), text, expected, None);
    }
}

#[test]
fn networkx_writes_tuples_and_attributes() {
    for (text, expected) in [
        ("(0, 0) (1, 0)\n(0, 0) (0, 1)\n", "3: (0, 0)>(0, 1) (0, 0)>(1, 0)"),
        ("('a b', 1) x 2.5\n", "2: ('a b', 1)>x=2.5"),
        ("ann bob {}\nbob O'Neil {}\n", "3: ann>bob bob>O'Neil"),
        ("a b,c,{'road': \"King's, 5: {\", 'at': (1, 2), 'length': np.float64(2.5)}\n", "2: a b>c=2.5"),
        ("#x.py\n# GMT Wed Dec 30\n# \n0 1 2\n1 2\n2\n3\n", "4: 0>1 0>2 1>2"),
        ("#x.py\n# GMT Wed Dec 30\n# \n0 2\n1 {'weight': 2}\n2 {'weight': 3}\n1 0\n2 0\n", "3: 0>1=2 0>2=3"),
    ] {
        assert_reads(&lengths(), text, expected, None);
    }
    let partial = "a b {}\nb c {'weight': 2}\n";
    assert_reads(&lengths(), partial, "3: a>b=1 b>c=2", Some("1 of 2 edges have no \"weight\""));
    let partial = partial.replace("weight", "length");
    assert_refused(read(&lengths(), &partial), "line 1: the edge has no \"length\"");
    assert_reads(&lengths().drop_missing(true), &partial, "3: b>c=2", Some("are left out"));
}

#[test]
fn endings_declare_the_formats_without_a_banner() {
    for (ending, text, expected) in [
        ("graph", "% remark\n4 2\n3\n\n1 4\n3\n", "4: 1>3 3>1 3>4 4>3"),
        ("graph", "3 1 111 2\n9 8 7 2 5\n9 8 7 1 5\n9 8 7\n", "3: 1>2=5 2>1=5"),
        ("adjlist", "a b c\nd\n", "4: a>b a>c"),
        ("adjlist", "0: 1, 2\n3:\n", "4: 0>1 0>2"),
        ("txt", "0: 1\n1:\t2\n", "3: 0>1 1>2"),
        ("lgl", "# a\nb 2.5\n# c\n", "3: a>b=2.5 b>a=2.5"),
        ("gra", "3 1\n1 1 0\n1 0 -1\n", "3: 0>1 1>0"),
    ] {
        assert_eq!(show(&read_as(&lengths(), ending, text).unwrap()), expected, "{text:?}");
    }
    assert!(Format::names().all(|name| name.parse::<Format>().unwrap().to_string() == name));
}

#[test]
fn dimacs_has_lines_of_all_types() {
    for (text, expected, note) in [
        (
            "c pipes\np max 4 2\nn 1 s\nn 4 t\na 1 2 5\na 2 3 4\n",
            "4: 1>2=5 2>3=4",
            Some("start with n are left out"),
        ),
        ("p min 2 1\nn 1 4\nn 2 -4\na 1 2 0 9 3\n", "2: 1>2=3", Some("start with n")),
        ("p edge 3 2\nd 2 L2\nv 0.5 1\nx MIN 1\ne 1 2\na 2 3\n", "3: 1>2 2>1 2>3", Some("d or v or x")),
        ("p edge 2 1\ne 1 2\ne 2 1\n", "2: 1>2 2>1", None),
        ("p tw 3 1\n1 2\n", "3: 1>2 2>1", None),
    ] {
        assert_reads(&lengths(), text, expected, note);
    }
}

#[test]
fn adjacency_matrices_are_not_read_as_arcs() {
    for (text, expected) in [
        (",a,b,c\nb,0,0,3\na,0,2,0\nc,0,0,0\n", "3: a>b=2 b>c=3"),
        ("5,4,3,2,1\n0,2,0,0,0\n0,0,0,0,0\n0,0,0,0,0\n0,0,0,0,0\n3,0,0,0,0\n", "5: 1>5=3 5>4=2"),
        (",Source,Mid,Target\nSource,0,2,0\nMid,0,0,3\nTarget,0,0,0\n", "3: Mid>Target=3 Source>Mid=2"),
        (
            ",Node 1,Node 2,Node 3\nNode 1,0,2,0\nNode 2,0,0,0\nNode 3,3,0,0\n",
            "3: Node 1>Node 2=2 Node 3>Node 1=3",
        ),
        ("node,7,8\n7,0,2\n8,0,0\n", "2: 7>8=2"),
        ("0 2 0 0 0\n0 0 0 0 0\n0 0 0 0 inf\n0 0 0 0 0\n3 0 0 0 0\n", "5: 0>1=2 4>0=3"),
        ("0,1,2,3,4\n0,2,0,0,0\n0,0,0,0,0\n0,0,0,0,0\n0,0,0,0,0\n3,0,0,0,0\n", "5: 0>1=2 4>0=3"),
    ] {
        assert_reads(&lengths(), text, expected, None);
    }
    assert_refused(read(&lengths(), "0 1 0 0 1\n".repeat(3)), "must be square, not 3 x 5");
    assert_refused(read(&lengths(), "node1,node2,node3\n0,1,0\n0,0,1\n0,0,0\n"), "Pass ‹format=matrix›");
}

#[test]
fn binary_arrays_are_adjacency_matrices() {
    let folder = tempfile::tempdir().unwrap();
    let read_npy = |builder: GraphBuilder, matrix: Array2<f64>| {
        ndarray_npy::write_npy(folder.path().join("a.npy"), &matrix).unwrap();
        builder.read(folder.path().join("a.npy"))
    };
    let matrix = array![[0.0, 2.0, f64::INFINITY], [0.0, 0.0, 3.0], [0.0, 0.0, 0.0]];
    assert_eq!(show(&read_npy(lengths(), matrix.clone()).unwrap()), "3: 0>1=2 1>2=3");
    assert_eq!(show(&read_npy(lengths(), matrix.reversed_axes()).unwrap()), "3: 1>0=2 2>1=3");
    assert_refused(read_npy(lengths(), Array2::ones((5, 2))), "must be square, not 5 x 2");
    assert_refused(read_npy(lengths(), array![[0.0, f64::NAN], [1.0, 0.0]]), "entry (0, 1): it is NaN");

    // `arrays/make.py` has written these. Made dense, the first would take 80 GB.
    let file = |name| Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/graph/arrays").join(name);
    assert_eq!(show(&lengths().read(file("wide.npz")).unwrap()), "100000: 0>99999=2.5 7>0=3");
    assert_eq!(show(&lengths().read(file("two.mat:A")).unwrap()), "3: 1>2=2 2>3=3");
}

#[test]
fn bad_files_name_the_line_and_the_cause() {
    for (ending, text, message) in [
        ("graph", "3 2\n2\n1\n\n", "says 2 edges, each listed at both ends, and 2 neighbours follow"),
        ("graph", "3 1\n2\n3\n", "between 1 and 2 is listed at only one"),
        ("graph", "2 1\n2\n3\n", "line 3: \"3\" is not a node from 1 to 2"),
        ("graph", "1 2\n2 3\n3 4\n", "if each line is an arc, pass ‹format=edges›"),
        ("gml", &GML[..GML.len() - 2], "line 7: the file ends inside a list"),
        ("gml", &GML.replace("target 1", "target 2"), "1 ids that no node has"),
        ("gml", &GML.replace("2.5", "\"far\""), "line 4: the attribute \"length\" is \"far\""),
        ("gml", &GML.repeat(2), "a second graph"),
        ("xml", &GRAPHML[..GRAPHML.len() - 10], "ends inside an element"),
        ("xml", &GRAPHML.replace("<edge source=\"n1\"", "<hyperedge"), "line 10: hyperedges"),
        ("xml", &GRAPHML.replace(">d<", ">\u{fffd}<"), "is not UTF-8"),
        ("xml", &GEXF.replace(" target=\"3\"", ""), "line 6: the edge has no target"),
        ("net", "*Vertices 2\n*Arcs\n1 3\n", "line 3: \"3\" is not a node from 1 to 2"),
        ("net", "*Vertices 2\n*Matrix\n0 1\n", "has 2 entries"),
        ("txt", "New York Reno {}\n", "not 4 cells"),
        ("txt", "Ann Lee, Jr {}\n", "not 2 cells"),
        ("txt", "#x.py\n# GMT Wed\n# \nNew York Reno\nReno\n", "names hold the separator"),
        ("txt", "digraph G {\n a -> b\n}", "Graphviz's DOT"),
        ("txt", "{\"nodes\": []}", "JSON"),
        ("h5", "HDF\0\0", "it is an HDF5 file"),
        ("xlsx", "PK\u{3}\u{4}\0\0", "it is an Excel workbook"),
        ("txt", "1 1:0.5 2:0.3\n0 1:0.1 3:-0.2\n", "libsvm"),
        ("txt", "<NUMBER OF ZONES> 2\n<END OF METADATA>\n1\n", "TNTP"),
        ("txt", "nodes: 3\nname: two words\n", "this row has 3 cells"),
        ("g6", "Cl\n", "graph6"),
        ("txt", "p cnf 2 1\n1 -2 0\n", "CNF"),
    ] {
        assert_refused(read_as(&lengths(), ending, text), message);
    }
    assert_refused(
        read(&lengths().weight_column("toll"), GML),
        "no attribute \"toll\"; they have \"length\"",
    );
    assert_refused(read(&lengths().columns(["1", "2"]), GML), "‹columns› applies to edge lists");
}

#[test]
fn files_of_other_projects_have_their_counts() {
    for (name, is_directed, counts) in [
        ("karate.graph", false, (34, 156)),
        ("lesmis.graph", false, (77, 508)),
        ("power.graph", false, (4941, 13_188)),
        ("celegansneural.gml", false, (297, 2345)),
        ("test.graphml", false, (6, 14)),
        // It says that it is undirected, and NetworkX finds 2,148 distinct edges among the 2,345 that it lists.
        ("staticTest.gexf", false, (306, 4296)),
        ("staticTest.gexf", true, (306, 2345)),
        ("pajek1.net", false, (10, 18)),
        ("pajek_arcslist.net", false, (18, 55)),
    ] {
        let Some(path) = astragal_testing::data(&format!("graph/formats/{name}")) else { return };
        let graph = lengths().directed(is_directed).read(path).unwrap();
        assert_eq!((graph.nodes(), graph.arcs()), counts, "{name}");
    }
}
