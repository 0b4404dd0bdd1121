//! MCX's input files.

use astragal_gpu_runtime::{Device, Digest, Seed};
use astragal_montecarlo::photon::McxFile;
use astragal_testing::{assert_agrees, data, on_every_device};
use ndarray::Array3;
use std::fs;

const FILE: &str = r#"{"Help": "over two
    lines", "session": {"Photons": 1e3, "DoMismatch": 0},
    "Forward": {"T0": 0, "T1": 5e-9, "Dt": 1e-10},
    "Domain": {"Dim": [6, 5, 4], "LengthUnit": 0.5, "VolumeFile": "shapes.json",
        "Media": [[0, 0, 1, 1], {"mua": 0.1, "mus": 2, "g": 0.5, "n": 1.4}, [0.3, 1, 0, 1.3]]},
    "Optode": {"Source": {"Pos": [3, 3, 1], "Dir": [0, 0, 1]}, "Detector": {"Pos": [2, 2, 1], "R": 2}}}"#;

/// The file above, with some changes to its text, beside the volumes that it may name.
fn read(changes: &[(&str, &str)], shapes: &str) -> Result<McxFile, String> {
    let folder = tempfile::tempdir().unwrap();
    let path = |name| folder.path().join(name);
    let labels =
        Array3::from_shape_fn((6, 5, 4), |(x, y, z)| 1 + u8::from(x >= 2 && (1..3).contains(&y) && z < 3));
    astragal_files::write_npy(&path("labels.npy"), &labels.mapv(i64::from)).unwrap();
    fs::write(path("labels.bin"), Vec::from_iter(labels.t().iter().copied())).unwrap();
    fs::write(path("shorts.bin"), Vec::from_iter(labels.t().iter().flat_map(|&label| [label, 0]))).unwrap();
    fs::write(path("shapes.json"), format!(r#"{{"Shapes": [{{"ZLayers": [1, 4, 1]}}, {shapes}]}}"#)).unwrap();
    fs::write(
        path("in.json"),
        changes.iter().fold(FILE.to_owned(), |text, (old, new)| text.replace(old, new)),
    )
    .unwrap();
    McxFile::read(path("in.json")).map_err(|error| error.to_string())
}

const BOX: &str = r#"{"Box": {"Tag": 2, "O": [3, 2, 1], "Size": [9, 2, 3]}}"#;

fn digest(changes: &[(&str, &str)], shapes: &str) -> Digest {
    read(changes, shapes).unwrap().problem.solve(&Device::cpu(), Seed::new(1), 300).unwrap().digest()
}

#[test]
fn every_way_to_give_one_volume_gives_one_result() {
    let expected = digest(&[], BOX);
    assert_eq!(digest(&[("shapes.json", "labels.npy")], BOX), expected);
    assert_eq!(digest(&[("shapes.json", "labels.bin")], BOX), expected);
    assert_eq!(digest(&[("shapes.json\"", "shorts.bin\", \"MediaFormat\": \"short\"")], BOX), expected);
    let from_zero =
        [("\"Dim\"", "\"OriginType\": 1, \"Dim\""), ("[3, 3, 1]", "[2, 2, 0]"), ("[2, 2, 1]", "[1, 1, 0]")];
    assert_eq!(digest(&from_zero, r#"{"Subgrid": {"Tag": 2, "O": [3, 2, 1], "Size": [9, 1, 2]}}"#), expected);
    let slabs = r#"{"YSlabs": {"Tag": 2, "Bound": [2, 3]}}, {"XLayers": [[1, 2, 1]]}, {"UpperSpace": {"Tag": 1, "Coef": [0, 0, 1, 3]}}"#;
    assert_eq!(digest(&[], slabs), expected);
    assert_ne!(digest(&[], r#"{"Name": "plain"}"#), expected);
}

#[test]
fn the_output_has_the_units_and_the_order_of_mcx() {
    let output = |session: &str| {
        let clear =
            [("\"DoMismatch\": 0", session), ("\"mus\": 2", "\"mus\": 0"), ("\"n\": 1.4", "\"n\": 1")];
        let file = read(&clear, r#"{"Name": "plain"}"#).unwrap();
        file.output(&file.problem.solve(&Device::cpu(), Seed::new(1), file.photons.unwrap()).unwrap())
    };
    let (flux, absorbed) = (output("\"OutputType\": \"x\""), -libm::expm1(-0.05));
    assert_eq!(flux.value.dim(), (6, 5, 4, 50));
    let fluence = absorbed / (0.1 * 0.125);
    for (session, expected) in [
        ("\"ID\": \"a\"", fluence / 1e-10),
        ("\"OutputType\": \"f\"", fluence),
        ("\"OutputType\": \"e\"", absorbed),
        ("\"DoNormalize\": false", 1000.0 * absorbed / 0.05),
    ] {
        assert!((output(session).value[[2, 2, 0, 0]] / expected - 1.0).abs() < 1e-5, "{session}");
    }
    // What is reflected at the entry is normalised away.
    let outside = [
        ("\"DoMismatch\": 0", "\"DoMismatch\": 0, \"DoSpecular\": 1"),
        ("\"mus\": 2", "\"mus\": 0"),
        ("[3, 3, 1]", "[3, 3, 0]"),
    ];
    let file = read(&outside, r#"{"Name": "plain"}"#).unwrap();
    let light = file.problem.solve(&Device::cpu(), Seed::new(1), 1000).unwrap();
    assert!(
        light.specular.value > 0.01
            && (file.output(&light).value[[2, 2, 0, 0]] / flux.value[[2, 2, 0, 0]] - 1.0).abs() < 1e-5
    );

    let folder = tempfile::tempdir().unwrap();
    McxFile::write_mc2(&flux, folder.path().join("a.mc2")).unwrap();
    let bytes = fs::read(folder.path().join("a.mc2")).unwrap();
    assert_eq!(
        (bytes.len(), f32::from_le_bytes(bytes.as_chunks().0[2 + 6 * 2 + 30])),
        (24_000, flux.value[[2, 2, 1, 0]] as f32)
    );
}

#[test]
fn what_is_wrong_or_not_supported_is_named() {
    for (old, new, message) in [
        ("\"DoMismatch\": 0", "\"BCFlags\": \"ccaaaa\"", "Session.BCFlags is not supported"),
        ("\"DoMismatch\"", "\"DoMismach\"", "Session.DoMismach is not a setting"),
        ("\"DoMismatch\": 0", "\"OutputType\": \"jacobian\"", "Session.OutputType is not supported"),
        ("\"Dim\"", "\"MieScatter\": [[0, 1, 1, 1, 1]], \"Dim\"", "Domain.MieScatter is not supported"),
        (
            "\"Dir\"",
            "\"Type\": \"fourier\", \"Dir\"",
            "Optode.Source.Type is not supported, and is set to \"fourier\"",
        ),
        (
            "\"Dir\"",
            "\"Type\": \"gaussian\", \"Param1\": [1, 0.6], \"Dir\"",
            "Optode.Source.Param1[1] is not supported",
        ),
        ("[0, 0, 1]}", "[0, 0, 1, \"_NaN_\"]}", "focal length"),
        ("[6, 5, 4]", "[6, 1, 4]", "2-D simulation"),
        ("[6, 5, 4]", "[6000, 5000, 4000]", "the limit is 130000000"),
        ("1e-10", "1e-20", "the length of a gate"),
        (", [0.3, 1, 0, 1.3]", "", "a voxel has the label 2"),
        ("\"g\": 0.5", "\"g\": 5", "medium 1: the anisotropy must be from -1 to 1, not 5.0"),
        ("\"mus\": 2", "\"mus\": \"2\"", "Domain.Media[1].mus must be a number"),
        ("shapes.json", "shorts.bin", "call for 120 bytes, and it has more"),
        ("\"T0\": 0,", "\"T0\": 0", "line 3"),
    ] {
        let error = read(&[(old, new)], BOX).unwrap_err();
        assert!(error.contains(message) && error.contains("in.json"), "{error}");
    }
    assert!(
        read(&[], &BOX.replace("Tag", "Tga")).unwrap_err().contains("Shapes[1].Box.Tga is not a setting")
    );
}

#[test]
fn the_benchmarks_absorb_what_they_do_in_mcx() {
    let Some(folder) = data("montecarlo/mcx") else { return };
    let problem = |name: &str| McxFile::read(folder.join(name)).unwrap().problem;
    let cube = problem("benchmark1.json");
    assert_eq!(
        (problem("spherebox.json").gates().count, problem("mcxyz_bench.json").shape()),
        (50, [200; 3])
    );
    // pmcx 0.8.1 at 1e8 photons, whose own error is 3e-5.
    for (problem, expected) in [(cube.clone().with_fresnel(false), 0.17694), (cube, 0.27240)] {
        on_every_device(|device| {
            let light = problem
                .solve(device, Seed::new(1), if device.is_gpu() { 10_000_000 } else { 100_000 })
                .unwrap();
            assert_agrees("absorbed", light.absorbed, expected, 1e-4);
        });
    }
}
