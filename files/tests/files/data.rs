//! Matrices of numbers, as people save them.

use astragal_files::{Data, DataReader};
use ndarray::{Array3, array};
use ndarray_npy::WriteNpyExt;
use proptest::prelude::*;

pub(super) fn reader() -> DataReader {
    DataReader::new(1000)
}

pub(super) fn read(reader: &DataReader, bytes: impl AsRef<[u8]>) -> Result<Data, String> {
    let file = tempfile::NamedTempFile::with_suffix(".csv").unwrap();
    std::fs::write(&file, bytes).unwrap();
    reader.read(&file).map_err(|error| error.to_string())
}

fn npy(array: &impl WriteNpyExt) -> Vec<u8> {
    let mut bytes = Vec::new();
    array.write_npy(&mut bytes).unwrap();
    bytes
}

#[test]
fn every_format_gives_the_same_matrix() {
    let expected = array![[1.5, 0.0, -3.0], [4.0, 5.0, 6.0]];
    let texts = [
        "1.5,0,-3\n4,5,6",
        "# savetxt\r\n1.5e+00 0 -3\r\n\r\n  4\t5   +6\r\n",
        "Title;;\na;b;c\n-;cm;\n1,5;0;-3\n4;5;6;\n",
        "\"\",\"V1\",\"V2\",\"V3\"\n\"one\",1.5,0,-3\n\"two\",4,5,6\n",
        ",0,1,2\n0,1.5,0,-3\n1,4,5,6\n",
        "%%MatrixMarket matrix array real general\n2 3\n1.5\n4\n0\n5\n-3\n6\n",
        "%%MatrixMarket matrix coordinate real general\n2 3 6\n1 1 1\n1 1 .5\n2 1 4\n2 2 5\n1 3 -3\n2 3 6\n",
    ];
    let fortran = expected.t().as_standard_layout().mapv(|value| value as f32).reversed_axes();
    for bytes in texts.map(Vec::from).into_iter().chain([npy(&expected), npy(&fortran)]) {
        assert_eq!(
            read(&reader(), &bytes).map(|data| data.values),
            Ok(expected.clone()),
            "{}",
            String::from_utf8_lossy(&bytes)
        );
    }
    assert_eq!(read(&reader(), npy(&array![3u8, 200])).unwrap().values, array![[3.0], [200.0]]);
    for (text, note) in [("5%,7%\n4,5", "read as a header"), ("1,2\n,\n4,5", "line 2: a row without")] {
        assert!(read(&reader(), text).unwrap().notes[0].contains(note));
    }
    assert_eq!(read(&reader(), "TRUE\nFalse\n").unwrap().values, array![[1.0], [0.0]]);
    assert_eq!(read(&reader().header(true), "0,1,2\n4,5,6").unwrap().values, array![[4.0, 5.0, 6.0]]);
}

#[test]
fn labels_are_set_apart() {
    for column in ["Kind", "2"] {
        let data = read(&reader().label(column), "x,kind,y\n1,red,2\n3,blue,4\n").unwrap();
        assert_eq!(
            (data.values, data.labels.unwrap()),
            (array![[1.0, 2.0], [3.0, 4.0]], vec!["red".into(), "blue".into()])
        );
        assert_eq!(data.names.unwrap(), ["x", "y"]);
    }
    assert_eq!(
        read(&reader().label("class"), "400,410,class\n1,2,red\n").unwrap().values,
        array![[1.0, 2.0]]
    );
    assert_eq!(read(&reader().label("last"), "1,2,red\n").unwrap().labels.unwrap(), ["red"]);
    assert_eq!(read(&reader().label("last"), npy(&array![[1i64, 7]])).unwrap().labels.unwrap(), ["7"]);
    assert_eq!(read(&reader().label("last").features(2), "1,2\n").unwrap().labels, None);
}

#[test]
fn bad_matrices_name_the_place() {
    let banner = "%%MatrixMarket matrix coordinate";
    let cut = npy(&array![[1.0, 2.0]]);
    for (bytes, message) in [
        ("".into(), "no rows of numbers"),
        ("a,b\n".into(), "no rows of numbers"),
        ("1.5,2\n3\n".into(), "line 2: the value in column 2 is missing"),
        ("?,NA\n1,2\n".into(), "line 1: the value in column 1 is missing (\"?\")"),
        ("1,2\n3,4,5\n".into(), "line 2: this row has 3 cells, and the first 2"),
        ("1,2\n3,1e999\n".into(), "line 2: \"1e999\" in column 2 is not finite"),
        ("1,2\n#NUM!,4\n".into(), "line 2: \"#NUM!\" in column 1 is not a number"),
        ("5%\n7%\n".into(), "line 1: \"5%\" in column 1 is not a number"),
        ("1,x\n3,4\n".into(), "line 1: the row \"1, x\" names the columns, or is data"),
        ("1\n".repeat(200).into(), "line 126: a dense 126 x 1 matrix"),
        (
            format!("{banner} real general\n4000000000 4000000000 0\n").into(),
            "a dense 4000000000 x 4000000000 matrix",
        ),
        (format!("{banner} real general\n0 0 0\n").into(), "is empty"),
        (format!("{banner} real general\n1 1 1\n1 1 nan\n").into(), "line 3: the entry is NaN"),
        (format!("{banner} complex general\n1 1 0\n").into(), "\"complex\" is not real"),
        (npy(&array![[1.0, f64::NAN]]), "entry [0, 1] is NaN"),
        (npy(&Array3::<f64>::zeros((1, 2, 3))), "not the shape [1, 2, 3]"),
        (cut[..cut.len() - 1].into(), "its data is damaged"),
        (cut[..20].into(), "header is damaged"),
        (b"\x93NUMPY\x02\0\xff\xff\xff\xff{}".into(), "it claims 4294967295 bytes"),
        ([&b"\x93NUMPY\x01\0\x40\0"[..], &[b'['; 63], b"\n"].concat(), "its type is not a plain number"),
    ] {
        let error = read(&reader(), bytes).unwrap_err();
        assert!(error.contains(message), "expected {message:?} in {error:?}");
    }
}

proptest! {
    #![proptest_config(astragal_testing::seeded(300))]

    #[test]
    fn no_text_makes_the_reader_panic(text in "([0-2]|[ \t,;\"#.aé-]|\n|,|\n){0,30}", header: bool) {
        for reader in [reader(), reader().header(header), reader().label("last"), reader().label("a")] {
            if let Ok(data) = read(&reader, &text) {
                prop_assert!(!data.values.is_empty() && data.labels.is_none_or(|labels| labels.len() == data.values.nrows()));
            }
        }
    }
}

#[test]
fn ignored_columns_may_be_text_or_absent() {
    let ignoring = reader().ignore("id").ignore("3").label("last");
    let data = read(&ignoring, "id,x,note,y,kind\nA1,1,?,2,red\n").unwrap();
    assert_eq!((data.values, data.names.unwrap()), (array![[1.0, 2.0]], vec!["x".into(), "y".into()]));
    for text in ["x,y\n1,2\n", "id,x,note,y\nA1,1,?,2\n"] {
        let data = read(&ignoring.clone().features(2), text).unwrap();
        assert_eq!((data.values, data.labels), (array![[1.0, 2.0]], None));
    }
    assert_eq!(read(&reader().ignore("1"), npy(&array![[7, 8]])).unwrap().values, array![[8.0]]);
    assert!(read(&reader().ignore("1"), "5\n").unwrap_err().contains("all its columns are ignored"));
}

#[test]
fn rows_with_missing_cells_are_named_or_dropped() {
    let text = "x,y,kind\n1,2,a\n?,3,b\n4,NA,a\n5,,b\n6,7,?\n8,9,none\n";
    let error = read(&reader().label("kind"), text).unwrap_err();
    assert!(error.contains("line 3: the value in column 1, \"x\", is missing (\"?\")"), "{error}");
    let dropping = reader().drop_missing(true);
    let data = read(&dropping.clone().label("kind"), text).unwrap();
    assert_eq!((data.row_numbers(), data.dropped), (vec![0, 5], vec![1, 2, 3, 4]));
    assert_eq!(
        (data.values, data.labels.unwrap()),
        (array![[1.0, 2.0], [8.0, 9.0]], vec!["a".into(), "none".into()])
    );

    let data = read(&dropping, npy(&array![[f64::NAN, f64::NAN], [1.0, 2.0]])).unwrap();
    assert_eq!((data.values, data.dropped), (array![[1.0, 2.0]], vec![0]));
    for (text, problem) in
        [("1,?\n?,2\n", "every row"), ("1,2\n?,x\n", "\"x\""), ("1,2,3\n4,5\n", "has 2 cells")]
    {
        assert!(read(&dropping, text).unwrap_err().contains(problem), "{text}");
    }
}

#[test]
fn other_columns_are_kept_on_request_and_may_have_gaps() {
    let keeping = reader().ignore("1").label("last").keep_other_columns();
    for bytes in [b"NaN,2,3\n".to_vec(), npy(&array![[f64::NAN, 2.0, 3.0]])] {
        let data = read(&keeping, bytes).unwrap();
        let others = Vec::from_iter(data.others.iter().map(|other| (other.place, other.cells[0].as_str())));
        assert_eq!((data.values, data.places, others), (array![[2.0]], vec![1], vec![(0, "NaN"), (2, "3")]));
    }
    let data = read(&reader().ignore("id").label("kind").optional_columns(), "x,y\n1,2\n").unwrap();
    assert_eq!((data.values, data.labels), (array![[1.0, 2.0]], None));
    assert_eq!(
        read(&reader().ignore("id").ignore("2020"), "id,2020,2021\nA,1,2\n").unwrap().values,
        array![[2.0]]
    );
}

#[test]
fn a_first_row_of_gaps_beside_an_id_is_no_header() {
    let dropping = reader().ignore("1").drop_missing(true);
    for text in ["id,x,y\nA,?,NA\nB,1,2\n", "id,x,y\nA,,\nB,1,2\n", "A,?,?\nB,1,2\n", "id,Na\nA,?\nB,1\n"] {
        assert_eq!(read(&dropping, text).unwrap().dropped, [0], "{text}");
    }
}

#[test]
fn a_bad_first_row_does_not_join_the_header() {
    for row in ["#DIV/0!,#DIV/0!", "\u{ff11},\u{ff12}"] {
        let error = read(&reader(), format!("x,y\n{row}\n1,2\n3,4\n")).unwrap_err();
        assert!(error.contains("line 2"), "{error}");
    }
    assert_eq!(read(&reader().drop_missing(true), "b\n1\n\"\"\n2\n").unwrap().dropped, [1]);
}

#[test]
fn a_row_of_units_does_not_name_the_columns() {
    for units in ["m,m", "(m),(s)", "-,kg"] {
        assert_eq!(read(&reader(), format!("x,y\n{units}\n1,2\n")).unwrap().names.unwrap(), ["x", "y"]);
    }
}

#[test]
fn an_empty_cell_at_the_end_of_a_row_is_a_gap() {
    let dropping = reader().label("last").drop_missing(true);
    for text in ["x,y\n3,\n1,2\n", "3,\n1,2\n", "x\ty\r\n3\t\r\n1\t2\r\n", "\"3\"; \n1; 2\n", "3,,\n1,2,\n"] {
        let data = read(&dropping, text).unwrap();
        assert_eq!((data.values, data.dropped), (array![[1.0]], vec![0]), "{text}");
    }
}
