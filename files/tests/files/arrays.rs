//! The binary formats, on files that `arrays/make.py` has written with NumPy and SciPy; and formats that are refused.

use astragal_files::{DataReader, read_array};
use ndarray::{Array2, Array3, array};
use proptest::prelude::*;
use std::fs;
use std::io::Write;

macro_rules! files {
    ($($name:literal),*) => { &[$(($name, include_bytes!(concat!("arrays/", $name)))),*] };
}

#[rustfmt::skip]
const FILES: &[(&str, &[u8])] = files![
    "half.npy", "half-big-endian.npy", "one.npz", "two.npz", "csr.npz", "csc.npz", "coo.npz", "dia.npz", "bsr.npz",
    "zeros.npz", "vast.npz", "one.mat", "sparse.mat", "three.mat", "cells.mat", "version4.mat"
];

fn folder() -> tempfile::TempDir {
    let folder = tempfile::tempdir().unwrap();
    FILES.iter().for_each(|(name, bytes)| fs::write(folder.path().join(name), bytes).unwrap());
    folder
}

fn read_as(name: &str, bytes: impl AsRef<[u8]>) -> Result<Array2<f64>, String> {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join(name), bytes).unwrap();
    let data = DataReader::new(1000).read(folder.path().join(name));
    data.map(|data| data.values).map_err(|error| error.to_string())
}

fn matrix() -> Array2<f64> {
    array![
        [1.5, 0., -3., 0.],
        [0., 0., 0., 0.],
        [4., 5., 0., 0.25],
        [0., 0., 6., 0.],
        [0., 7., 0., 0.],
        [8., 0., 0., 9.]
    ]
}

#[test]
fn every_binary_format_gives_the_same_matrix() {
    let folder = folder();
    let names = "half.npy half-big-endian.npy one.npz two.npz:A csr.npz csc.npz coo.npz dia.npz bsr.npz one.mat one.mat:A \
                 sparse.mat sparse.mat:Problem.A three.mat:A";
    for name in names.split(' ') {
        let path = folder.path().join(name);
        assert_eq!(DataReader::new(1000).read(&path).unwrap().values, matrix(), "{name}");
        assert_eq!(read_array(&path, 100).unwrap(), matrix().into_dyn(), "{name}");
        assert!(read_array(&path, 23).unwrap_err().to_string().contains("its shape is [6, 4]"), "{name}");
    }
    let volume = Array3::from_shape_fn((2, 3, 4), |(x, y, z)| (12 * x + 4 * y + z) as f64).into_dyn();
    for name in ["two.npz:volume", "three.mat:volume"] {
        assert_eq!(read_array(folder.path().join(name), 24).unwrap(), volume, "{name}");
    }
    assert_eq!(
        read_array(folder.path().join("zeros.npz"), 6).unwrap(),
        Array2::<f64>::zeros((2, 3)).into_dyn()
    );
    for (name, bytes) in FILES.iter().filter(|file| file.0.starts_with("one")) {
        let mut packed = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
        packed.write_all(bytes).unwrap();
        assert_eq!(read_as("packed.gz", packed.finish().unwrap()), Ok(matrix()), "{name}");
    }
}

#[test]
fn what_cannot_be_read_from_an_archive_is_named() {
    let folder = folder();
    for (name, message) in [
        ("two.npz", "it holds 2 arrays: \"A\", \"volume\"; choose one"),
        ("three.mat", "it holds 3 arrays: \"A\", \"volume\", \"z\"; choose one"),
        ("cells.mat", "cells or objects, which cannot be read; to take the array \"n\", write FILE:n"),
        ("two.npz:B", "no array of numbers called \"B\", only \"A\", \"volume\""),
        ("one.mat:remark", "no array of numbers called \"remark\", only \"A\""),
        ("three.mat:z", "complex"),
        ("three.mat:volume", "not the shape [2, 3, 4]"),
        ("half.npy:A", "only .npz and .mat files hold named arrays"),
        ("vast.npz", "a dense 1000000000 x 1000000000 matrix"),
        ("version4.mat", "a MAT-file of version 4"),
    ] {
        let error = DataReader::new(1000).read(folder.path().join(name)).unwrap_err().to_string();
        assert!(error.contains(message), "{error}");
    }
}

#[test]
fn known_formats_are_refused_by_name() {
    for (name, bytes, format) in [
        ("a", &b"\x89HDF\r\n\x1a\n\0\0"[..], "an HDF5 file"),
        ("a.mat", format!("{:124}\0\x02IM", "MATLAB 7.3 MAT-file").as_bytes(), "version 7.3 (HDF5)"),
        (
            "a.mat",
            b"# Created by Octave 9\n# name: A\n# type: sparse matrix\n1 1 2\n",
            "Octave's text format",
        ),
        ("a.txt", b"+1 1:0.5 3:2\n-1 2:1 3:1\n", "libsvm"),
        ("a", b"PAR1\x15\0", "a Parquet file"),
        ("a", b"ARROW1\0\0", "Feather"),
        ("a.xlsx", b"PK\x03\x04\x14\0", "an Excel workbook"),
        ("a", b"\xd0\xcf\x11\xe0\0", "an Excel workbook"),
        ("a", b"\x80\x04\x95\0\0", "a Python pickle"),
        ("a", b"X\n\0\0\0\x03", "an R data file"),
        ("a.RData", b"RDX3\nX\n\0", "an R data file"),
    ] {
        let error = read_as(name, bytes).unwrap_err();
        assert!(error.contains(format) && error.contains("not supported"), "{error}");
    }
    assert_eq!(read_as("a.xls", "1\t2\n"), Ok(array![[1.0, 2.0]]));
    assert_eq!(
        read_as("a.mat", "# Created by Octave 9\n# name: A\n# type: matrix\n 1 2\n"),
        Ok(array![[1.0, 2.0]])
    );
}

#[test]
fn matrix_market_without_its_banner_or_its_symmetry_is_refused() {
    assert!(read_as("a.mtx", "3 3 3\n1 1 2\n2 2 3\n3 3 4\n").unwrap_err().contains("is not the banner"));
    let lopsided = "%%MatrixMarket matrix coordinate real symmetric\n2 2 2\n1 2 1\n2 1 5\n";
    assert!(
        read_as("a.mtx", lopsided)
            .unwrap_err()
            .contains("line 4: entry (2, 1) is 5.0 and its mirror image is 1.0")
    );
}

proptest! {
    #![proptest_config(astragal_testing::seeded(200))]

    #[test]
    fn a_symmetric_file_may_list_each_pair_in_either_triangle_or_in_both(
        pairs in prop::array::uniform6((1..9i32, 1..4u8)),
        order in Just(Vec::from_iter(0..16usize)).prop_shuffle(),
        is_skew: bool,
    ) {
        let (mut expected, mut listed) = (Array2::zeros((4, 4)), Array2::from_elem((4, 4), false));
        for ([row, column], (value, sides)) in [[1, 0], [2, 0], [2, 1], [3, 0], [3, 1], [3, 2]].into_iter().zip(pairs) {
            expected[[row, column]] = f64::from(value);
            expected[[column, row]] = f64::from(if is_skew { -value } else { value });
            (listed[[row, column]], listed[[column, row]]) = (sides & 1 != 0, sides & 2 != 0);
        }
        let places = order.iter().map(|place| [place / 4, place % 4]).filter(|&place| listed[place]);
        let entries = Vec::from_iter(places.map(|place| format!("{} {} {}\n", place[0] + 1, place[1] + 1, expected[place])));
        let symmetry = if is_skew { "skew-symmetric" } else { "symmetric" };
        let text = format!("%%MatrixMarket matrix coordinate real {symmetry}\n4 4 {}\n{}", entries.len(), entries.concat());
        prop_assert_eq!(read_as("a.mtx", text), Ok(expected));
    }

    #[test]
    fn a_cut_archive_is_refused_or_whole(file in prop::sample::select(FILES), share in 0.0..1.0) {
        let (name, bytes) = file;
        let cut = &bytes[..(bytes.len() as f64 * share) as usize];
        prop_assert!(read_as(name, cut).ok().is_none_or(|values| values == matrix()));
    }
}
