//! Tables as programs and people write them: each is read rightly, or refused with the flag that settles it.

use super::data::{read, reader};
use astragal_files::{DataReader, Decimal, Dialect, Separator, Width};
use ndarray::{Array2, array};
use proptest::prelude::*;

fn stated(change: impl FnOnce(&mut Dialect)) -> DataReader {
    let mut dialect = Dialect::default();
    change(&mut dialect);
    reader().dialect(dialect)
}

#[track_caller]
fn values(reader: &DataReader, text: &str) -> Array2<f64> {
    read(reader, text).unwrap_or_else(|error| panic!("{text:?}: {error}")).values
}

#[track_caller]
fn assert_refused(reader: &DataReader, text: impl AsRef<[u8]>, cause: &str) {
    let outcome = read(reader, text.as_ref());
    assert!(
        outcome.as_ref().is_err_and(|error| error.contains(cause)),
        "expected {cause:?}, got {outcome:?}"
    );
}

#[test]
fn what_programs_write_by_default_is_read() {
    let texts = [
        // pandas
        "0,1\n4.0,5.0\n7.0,1200.5\n1.0,2.0\n",
        ",0,1\n3,4.0,5.0\n9,7.0,1200.5\n12,1.0,2.0\n",
        "\t0\t1\n0\t4.0\t5.0\n1\t7.0\t1200.5\n2\t1.0\t2.0\n",
        "id,u,v\n0,4.0,5.0\n1,7.0,1200.5\n2,1.0,2.0\n",
        ",Unnamed: 0,u,v\n0,0,4.0,5.0\n1,1,7.0,1200.5\n2,2,1.0,2.0\n",
        ",2019,2020\n5,4,5\n6,7,1200.5\n7,1,2\n",
        // R
        "\"X\",\"V1\",\"V2\"\n1,4,5\n2,7,1200.5\n3,1,2\n",
        "\"V1\" \"V2\"\n\"1\" 4 5\n\"2\" 7 1200.5\n\"3\" 1 2\n",
        "V1\tV2\nash\t4\t5\nbox\t7\t1200.5\nelm\t1\t2\n",
        "\"\";\"V1\";\"V2\"\n\"1\";4;5\n\"2\";7;1200,5\n\"3\";1;2\n",
        // Excel
        "sep=;\r\na;b\r\n4;5\r\n7;1.200,5\r\n1;2\r\n",
        "a,b\r\n4,5\r\n7,\"1,200.5\"\r\n1,2\r\n,\r\n",
        "a;b\n4;5\n7;1\u{a0}200,5\n1;2\n",
        "#,a,b\n1,4,5\n2,7,1200.5\n3,1,2\n",
        "Sample,a,b\nash,4,5\nbox,7,1200.5\nelm,1,2\n",
        "town,2019,2020\nAlder,4,5\nBirch,7,1200.5\nCedar,1,2\n",
        // MATLAB and NumPy
        "   4.0000000e+00\t   5.0000000e+00\t\n   7.0000000e+00\t   1.2005000e+03\t\n   1.0000000e+00\t   2.0000000e+00\t\n",
        "# id u v\n1 4 5\n2 7 1200.5\n3 1 2\n",
        // People
        "4\t\t5\n7\t1200.5\n1\t\t2\n",
        "My three wells\n4 5\n#9 9\n7 1200.5 # deep\n1 2\n",
        "a|b\n4|5\n7|1200.5\na|b\n1|2\n",
        ",,,,\n,a,,b,\n,4,,5,\n,7,,1200.5,\n,1,,2,\n",
        ";4;;5\n;7;;1200,5\n;1;;2\n",
        "sample,a,b\n1st,4,5\n2nd,7,1200.5\n3rd,1,2\n",
        "tube,a,b\n1A,4,5\n1B,7,1200.5\n2A,1,2\n",
        // pandas, in Markdown, with levels of columns, and in parts
        "|    |   a |      b |\n|---:|----:|-------:|\n|  0 |   4 |    5   |\n|  1 |   7 | 1200.5 |\n|  2 |   1 |    2   |\n",
        "|    |   0 |      1 |\n|:---|----:|-------:|\n| u  |   4 |    5   |\n| v  |   7 | 1200.5 |\n| w  |   1 |    2   |\n",
        ",x,x\n,1,2\n0,4.0,5.0\n1,7.0,1200.5\n2,1.0,2.0\n",
        ",x,x\n,mean,std\ng,,\nu,4.0,5.0\nv,7.0,1200.5\nw,1.0,2.0\n",
        "\u{feff}a,b\r\n4,5\r\n\u{feff}a,b\r\n7,1200.5\r\n\u{feff}1,2\r\n\u{1a}",
        // Fortran
        " 4.0D+00 0.5D+01\n 7D+00 1.2005d3\n 1.0D+00 20.D-01\n",
        // Instruments and archives
        "Model,S20\nPoints,3\nInterval,0.001,s\nTime,CH1\n4,5\n7,1200.5\n1,2\n",
        "x-axis,1\nsecond,Volt\n4,5\n7,1200.5\n1,2\n",
        "Rate: 10 to 20 Hz\nGain = 2\nt u\n4 5\n7 1200.5\n1 2\n",
        "LabVIEW Measurement\t\nWriter_Version\t2\n***End_of_Header***\t\n\t\nSamples\t3\t3\t\nX0\t0.0\t0.0\t\n\
         ***End_of_Header***\t\t\t\nX_Value\tU\tI\tComment\n\t4\t5\n\t7\t1200.5\n\t1\t2\n",
        "Data: 1 Response (y)\n 3 Observations\nB0 0.25 0.5\n\nData: y x\n 4 5\n 7 1200.5\n 1 2\n",
    ];
    for text in texts {
        assert_eq!(values(&reader(), text), array![[4.0, 5.0], [7.0, 1200.5], [1.0, 2.0]], "{text:?}");
    }
    for text in ["mass in g\n1.200\n", ",2001\n0,1.2\n"] {
        assert_eq!(values(&reader(), text), array![[1.2]]);
    }
    assert_eq!(values(&reader(), "Wert\r\n3,0\r\n6\r\n-0,25\r\n"), array![[3.0], [6.0], [-0.25]]);
}

#[test]
fn an_empty_cell_between_tabs_keeps_its_place() {
    assert_refused(&reader(), "1\t\t3\n4\t5\t\n\t8\t9\n", "line 1: the value in column 2 is missing");
    let text = "1\t10\t100\t7\n2\t\t200\t8\n3\t30\t300\t9\n";
    assert_refused(&reader().ignore("4"), text, "line 2: the value in column 2 is missing");
    assert_eq!(read(&reader().drop_missing(true), text).unwrap().dropped, [1]);
}

#[test]
fn each_ambiguity_is_refused_and_both_of_its_readings_can_be_stated() {
    type Change = fn(&mut Dialect);
    let header: [Change; 2] = [|it| it.header = Some(true), |it| it.header = Some(false)];
    let decimal: [Change; 2] =
        [|it| it.decimal = Some(Decimal::Point), |it| it.decimal = Some(Decimal::Comma)];
    let cases = [
        ("0,1\n4,5\n", "‹header=yes›", header, [array![[4.0, 5.0]], array![[0.0, 1.0], [4.0, 5.0]]]),
        (
            "a;b\n1.200;300\n",
            "is 1.2 with ‹decimal=point›, and 1200",
            decimal,
            [array![[1.2, 300.0]], array![[1200.0, 300.0]]],
        ),
        (
            "a\tb\n1,200\t3\n",
            "is 1200 with ‹decimal=point›, and 1.2",
            decimal,
            [array![[1200.0, 3.0]], array![[1.2, 3.0]]],
        ),
    ];
    for (text, cause, changes, readings) in cases {
        assert_refused(&reader(), text, cause);
        assert_eq!(changes.map(|change| values(&stated(change), text)), readings);
    }
    assert_refused(&reader(), "400,410,420\n1,2,1\n2,3,2\n1,1,4\n", "‹header=yes›");

    assert_refused(&reader(), "2001\n1.5\n2.5\n", "‹header=yes›");
    assert_refused(&reader(), "1,25\n0,05\n", "one number with a decimal comma, or two");

    let text = "tag,w\n#1,1\nA2,2\n";
    assert_refused(
        &reader().ignore("1"),
        text,
        "line 2: the line that starts with \"#1\" is a comment, or a row",
    );
    let readings =
        [true, false].map(|comments| values(&stated(|it| it.comments = Some(comments)).ignore("1"), text));
    assert_eq!(readings, [array![[2.0]], array![[1.0], [2.0]]]);

    let text = "5,5\n4,25\n";
    assert_refused(&reader().width(Width::List), text, "\"5,5\" is one number with a decimal comma, or two");
    assert_eq!(values(&stated(decimal[1]), text), array![[5.5], [4.25]]);
    assert_eq!(values(&stated(decimal[0]).width(Width::List), text), array![[5.0, 5.0], [4.0, 25.0]]);
    assert_eq!(
        values(&stated(|it| it.separator = Some(Separator::Comma)), "a|b,c\n1,2\n"),
        array![[1.0, 2.0]]
    );
    assert_refused(
        &reader(),
        "1,5;2,5\n3,5;4.5\n",
        "\"4.5\" in column 2 does not fit the table's decimal comma",
    );
}

#[test]
fn no_row_or_column_is_gained_or_lost_without_a_word() {
    for (text, cause) in [
        ("Calibration data\n1 12 7\n2 4 55\n3 17 8\n", "a title, or a header"),
        ("a b\n0 1.5 2.25\n1 4.2 5.7\n", "a title, or a header"),
        ("a;b\n1,5;2\n#NV;4\n7;8\n", "\"#NV\" is a comment, or a row"),
        ("a,b\n1,2\n#####,4\n7,8\n", "is a comment, or a row"),
        ("Sales\n$1200.50\n300\n", "\"$1200.50\" in column 1 is not a number"),
        ("a,b\n<0.1,<0.5\n3,4\n", "\"<0.1\" in column 1 is not a number"),
        ("500,450,400\n1.5,2,3\n2,3,1\n4,1,2\n", "‹header=yes›"),
        ("1,2,3\n1.5,2.25,3.1\n", "‹header=yes›"),
        (",x,y,z\n,1,2,1\n0,1.5,2.25,3.1\n", "line 2: this row has no name"),
        ("g,x\na,1\nb,2\nAll,3\n", "the last row is a total"),
        ("y\n\u{ff11}.5\n2\n", "line 2: \"\u{ff11}.5\" in column 1 is not a number"),
        ("1.0e-03 *\n1.5\n2.5\n", "\"1.0e-03 *\" in column 1 is not a number"),
        ("1 200;\n3 400;\n", "is not a number"),
    ] {
        assert_refused(&reader(), text, cause);
    }
    for text in [
        "2023,2022,2021\n1.5,2,3\n",
        "...1,a,b,c\n1,1.5,2,3\n",
        "\"\",\"X.1\",\"X\",\"a\",\"b\",\"c\"\n\"1\",1,1,1.5,2,3\n",
        ",,a,b,c\nnorth,7,1.5,2,3\n",
        "a,b,c\n1.5,2,3,\n",
    ] {
        assert_eq!(values(&reader(), text), array![[1.5, 2.0, 3.0]], "{text}");
    }
    assert_eq!(values(&reader().header(true), "a b\n0 1.5 2\n7 4 5\n"), array![[1.5, 2.0], [4.0, 5.0]]);
    assert_eq!(values(&reader(), "price\n1,200.50\n980.25\n"), array![[1200.5], [980.25]]);
    assert_eq!(values(&reader(), ",0\n0,1.5\n,0\n0,2.5\n"), array![[1.5], [2.5]]);
    assert_eq!(read(&reader().label("kind").features(1), "x,kind\n1,?\n2,\n").unwrap().labels, None);
}

#[test]
fn a_blank_line_in_one_column_is_a_missing_value() {
    assert_refused(&reader(), "x\n1\n\n3\n", "line 3: the line is empty");
    let dropping = reader().drop_missing(true);
    for (text, dropped) in [
        ("x\r\n\r\n1\r\n2\r\n\r\n\r\n3\r\n", &[0, 3, 4][..]),
        ("1\r\r\n2\r\r\n\r\r\n3\r\r\n", &[2]),
        ("1,\n,\n2,\n3,\n", &[1]),
    ] {
        let data = read(&dropping, text).unwrap();
        assert_eq!((data.values, &*data.dropped), (array![[1.0], [2.0], [3.0]], dropped), "{text:?}");
    }
    for text in
        ["x\r\r\n1\r\r\n2\r\r\n3\r\r\n", "\n\n1\n2\n3\n\n\n", "b =\n\n 1\n 2\n 3\n", "1\n2\n\n# more\n\n3\n"]
    {
        assert_eq!(values(&reader(), text), array![[1.0], [2.0], [3.0]], "{text:?}");
    }
    // The same row of a sheet with more columns keeps its place too.
    let data = read(&dropping, "a,b\n1,2\n,\n\n3,4\n,\n").unwrap();
    assert_eq!((data.dropped, data.notes), (vec![1], vec![]));
}

#[test]
fn three_decimals_beside_whole_numbers_may_be_thousands() {
    for text in ["a\tb\n1.200\t5\n980\t2\n", "sales\n1.200\n980\n"] {
        assert_refused(&reader(), text, "is 1.2 with ‹decimal=point›, and 1200 with ‹decimal=comma›");
        assert_eq!(values(&stated(|it| it.decimal = Some(Decimal::Comma)), text)[[0, 0]], 1200.0);
    }
    for text in
        ["1.200\t5\n980.000\t2\n", "1.200\t5\n980\t2.5\n", "1.200\t5\n9800\t2\n", "1.200,5,3\n980,2,3\n"]
    {
        assert_eq!(values(&reader(), text)[[0, 0]], 1.2, "{text:?}");
    }
}

#[test]
fn a_header_of_numbers_comes_again_unless_it_is_like_the_data() {
    let headed = reader().header(true);
    assert_eq!(
        values(&headed, "0,1,2\n1.5,2,3.1\n0,1,2\n3.3,1,9.6\n"),
        array![[1.5, 2.0, 3.1], [3.3, 1.0, 9.6]]
    );
    assert_eq!(values(&headed, "0\n1.5\n0\n2.0\n"), array![[1.5], [2.0]]);
    assert_eq!(values(&reader(), "2001,2002,2003\n1.5,2,3\n2001,2002,2003\n4.5,5,6\n").nrows(), 2);
    assert_eq!(values(&headed, "0,1\n1,1\n0,1\n"), array![[1.0, 1.0], [0.0, 1.0]]);
    assert_eq!(values(&headed, "0,1,2\n3,1,0\n0,1,2\n").nrows(), 2);
    for text in ["0,1,2\n12,7,31\n0,1,2\n33,1,9\n", "0\n1.5\n0\n2.5\n"] {
        assert_refused(&headed, text, "line 3: this row repeats the header, or is data");
    }
}

#[test]
fn queries_without_a_header_may_start_with_an_index() {
    let (queries, expected) = (reader().features(2), array![[5.5, 3.5], [4.5, 2.5]]);
    let (labelled, text) = (queries.clone().label("last"), "0,5.5,3.5\n1,4.5,2.5\n");
    for (reader, text) in [
        (queries.clone(), text),
        (queries.label("kind"), text),
        (labelled.clone().ignore("1"), text),
        (labelled.clone(), "0,5.5,3.5,a\n1,4.5,2.5,b\n"),
    ] {
        assert_eq!(values(&reader, text), expected);
    }
    for text in [text, "0,5.5,3.5\n60,4.5,2.5\n"] {
        assert_refused(
            &labelled,
            text,
            "column 1 numbers the rows, or holds values while column 3 holds labels",
        );
    }
    for (reader, text) in [(labelled.clone().keep_ids(true), text), (labelled, "0,5.5,a\n1,4.5,b\n")] {
        assert_eq!(values(&reader, text), array![[0.0, 5.5], [1.0, 4.5]]);
    }
}

#[test]
fn a_total_is_refused_in_whichever_column_its_name_stands() {
    let text = "x,kind\n1,a\n2,a\n3,Total\n";
    for reader in [reader().label("kind"), reader().ignore("kind")] {
        assert_refused(&reader, text, "line 4: the last row is a total");
        for text in ["x,kind\n1,sum\n2,a\n3,sum\n", "x,kind\n1,AML\n2,AML\n3,ALL\n"] {
            assert_eq!(values(&reader, text).nrows(), 3);
        }
    }
    assert_eq!(read(&reader().ignore("1").drop_missing(true), "g,x\na,1\nTotal,\n").unwrap().dropped, [1]);
}

#[test]
fn a_first_row_without_numbers_is_not_taken_for_units() {
    for row in ["n.d.,n.d.", "-,-", "ERROR,ERROR", "NA,<LOD", "#NV,#NV"] {
        let comments = stated(|it| it.comments = Some(false));
        assert_refused(&comments, format!("a,b\n{row}\n1,2\n3,4\n"), "line 2: ");
    }
    for top in ["a,b\n-,kg", "a,b\n%,%", "a,b\n---,---", "a,b\nNa,Nd"] {
        assert_eq!(
            values(&stated(|it| it.comments = Some(false)), &format!("{top}\n1,2\n")),
            array![[1.0, 2.0]]
        );
    }
}

#[test]
fn a_first_column_without_a_name_is_left_out_only_if_it_is_like_an_index() {
    let text = ",b\n1.5,2\n4.25,5\n";
    assert_refused(&reader(), text, "column 1 has no name, and names the rows or holds values");
    assert_eq!(values(&reader().keep_ids(true), text), array![[1.5, 2.0], [4.25, 5.0]]);
    for reader in [reader().ignore("1"), reader().features(1)] {
        assert_eq!(values(&reader, text), array![[2.0], [5.0]]);
    }
    assert_eq!(values(&reader(), "\"\",\"b\"\n\"3\",2\n\"3.1\",5\n"), array![[2.0], [5.0]]);
    assert!(read(&reader(), ",b\n12,2\n4,5\n").unwrap().notes[0].contains("column 1 names the rows"));
}

#[test]
fn a_preamble_or_a_spacer_hides_no_data() {
    let data = read(&reader().label("last"), "3,2,red,blue\n1.5,2,0\n3,4,1\n5,6,1\n").unwrap();
    assert_eq!(data.values, array![[1.5, 2.0], [3.0, 4.0], [5.0, 6.0]]);
    assert!(data.notes[0].contains("line 1: skipped as a preamble"));
    assert_eq!(values(&reader().label("last"), "2,2,red\n1,2,blue\n3,4,red\n").nrows(), 3);
    assert_eq!(values(&reader().header(true), "Data:\n1\n2\n"), array![[1.0], [2.0]]);
    let late = format!("a,,b\n{}1,5,2\n", "1,,2\n".repeat(1000));
    for (text, cause) in [
        ("4,2,red,blue\n1.5,2,0\n3,4,1\n", "‹header=yes›"),
        ("name,a,b\nAnn,1,2\nBob,3,4\nx,y,z\n5,6,7\n", "is not a number"),
        ("id,a\nblank,0.1\nstd,n.d.\n1,0.5\n", "\"n.d.\" in column 2 is not a number"),
        ("a,b,c\n1,,3\n4,,6\n", "the value in column 2, \"b\", is missing"),
        ("mass,b\n5kg,1\n500g,2\n7kg,9\n", "\"5kg\" in column 1 is not a number"),
        (&late, "line 1002: column 2 is empty in the first rows"),
    ] {
        assert_refused(&DataReader::new(1 << 20), text, cause);
    }
    assert_refused(&reader().label("last").features(3), "1,,3,7\n4,,6,8\n", "column 2 is missing");
}

#[test]
fn an_id_names_the_rows_unless_it_is_kept() {
    let text = "PassengerId,humid,shop_id\n1000,3,7\n2000,4,7\n";
    let data = read(&reader(), text).unwrap();
    assert_eq!(
        (data.values, data.row_names.unwrap()),
        (array![[3.0, 7.0], [4.0, 7.0]], vec!["1000".into(), "2000".into()])
    );
    assert!(data.notes[0].contains("\"PassengerId\" names the rows"), "{:?}", data.notes);
    for keeping in [reader().keep_ids(true), reader().features(3), reader().names(["PassengerId"])] {
        assert_eq!(values(&keeping, text).ncols(), 3);
    }
    assert_refused(&reader(), "id,x\n1,5\n2,7\nTotal,12\n", "the last row is a total");
    assert_eq!(values(&reader(), "X,Y,Z\n1,5,6\n2,7,9\n").ncols(), 3);
}

#[test]
fn labels_are_text_in_which_case_and_unicode_form_make_no_class() {
    let data = read(&reader().label("last"), "x,kind\n0,B\u{e4}r\n1,\" ba\u{308}r\"\n2,Bar\n").unwrap();
    assert_eq!(data.labels.unwrap(), ["B\u{e4}r", "B\u{e4}r", "Bar"]);
    assert_refused(
        &reader().label("last"),
        b"x;Klasse\n0;B\xe4r\n1;B\xf6r\n",
        "line 2: \"B\u{fffd}r\" in column 2 is not UTF-8",
    );
    assert_eq!(read(&reader().ignore("2"), b"\xb5m;Klasse\n0,5;B\xe4r\n").unwrap().values, array![[0.5]]);
}

proptest! {
    #![proptest_config(astragal_testing::seeded(400))]

    #[test]
    fn a_written_table_comes_back_or_is_refused_as_ambiguous(
        (rows, columns) in (1..6usize, 1..5usize),
        numbers in prop::collection::vec(-3000..3000i32, 20),
        divisor in prop::sample::select(vec![1.0, 8.0, 1000.0]),
        (separator, mark) in prop::sample::select(vec![(",", "."), ("\t", "."), ("\t", ","), (";", ","), (" ", ".")]),
        names in prop::sample::select(vec![None, Some(""), Some("V")]),
        has_index: bool,
    ) {
        let table = Array2::from_shape_fn((rows, columns), |(row, column)| f64::from(numbers[4 * row + column]) / divisor);
        let has_index = has_index && names.is_some() && separator != " ";
        prop_assume!(names != Some("") || separator != " ");
        // One column shows no separator, and the reader of a list says so.
        let reader = reader().width(if columns == 1 { Width::List } else { Width::Any });
        let line = |index: String, cells: Vec<String>| {
            has_index.then_some(index).into_iter().chain(cells).collect::<Vec<_>>().join(separator) + "\n"
        };
        let header = names.map(|stem| line(String::new(), (0..columns).map(|it| format!("{stem}{it}")).collect()));
        let body = table.rows().into_iter().enumerate().map(|(index, row)| {
            line(index.to_string(), row.iter().map(|value| value.to_string().replace('.', mark)).collect())
        });
        let text: String = header.into_iter().chain(body).collect();
        match read(&reader, &text) {
            Ok(data) => prop_assert_eq!(data.values, table, "{:?}", text),
            Err(error) => prop_assert!(error.contains("ass ‹") || error.contains("Pass one"), "{:?}: {}", text, error),
        }
    }
}
