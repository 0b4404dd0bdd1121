//! Meshes and protocols, as people save them.

use super::*;
use astragal_testing::data;

const CORNERS: [[f32; 3]; 5] =
    [[0.0, 0.0, 0.0], [2.0, 0.0, 0.0], [2.0, 2.0, 0.0], [0.0, 2.0, 0.0], [1.0, 1.0, 1.5]];
const FACES: [&[usize]; 5] = [&[0, 1, 2, 3], &[0, 1, 4], &[1, 2, 4], &[2, 3, 4], &[3, 0, 4]];
const TRIANGLES: [[usize; 3]; 6] = [[0, 1, 2], [0, 2, 3], [0, 1, 4], [1, 2, 4], [2, 3, 4], [3, 0, 4]];

fn saved<T>(
    bytes: impl AsRef<[u8]>,
    read: impl Fn(&std::path::Path) -> astragal_montecarlo::Result<T>,
) -> Result<T, String> {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, bytes).unwrap();
    read(file.path()).map_err(|error| error.to_string())
}

/// A pyramid in each format.
fn pyramids() -> [Vec<u8>; 6] {
    let point = |index: usize| CORNERS[index].map(|x| x.to_string()).join(" ");
    let lines = |count, line: &dyn Fn(usize) -> String| {
        (0..count).map(|index| line(index) + "\r\n").collect::<String>()
    };
    let list = |face: usize, word: &dyn Fn(usize) -> String| {
        Vec::from_iter(FACES[face].iter().map(|&corner| word(corner))).join(" ")
    };
    let header = |format| {
        format!(
            "ply\nformat {format} 1.0\ncomment a pyramid\nelement vertex 5\nproperty float x\nproperty float y\nproperty float z\nproperty uchar red\nelement face 5\nproperty list uchar int vertex_indices\nend_header\n"
        )
    };
    let binary = |format, word: fn(u32) -> [u8; 4]| {
        let vertices = CORNERS
            .iter()
            .flat_map(|corner| corner.map(|x| word(x.to_bits())).concat().into_iter().chain([9]));
        let faces = FACES.iter().flat_map(|face| {
            [face.len() as u8].into_iter().chain(face.iter().flat_map(|&corner| word(corner as u32)))
        });
        Vec::from_iter(header(format).bytes().chain(vertices).chain(faces))
    };
    let facet = |index: usize| {
        format!(
            "facet normal 0 0 0\nouter loop\n{}endloop\nendfacet",
            lines(3, &|corner| format!(" vertex {}", point(TRIANGLES[index][corner])))
        )
    };
    let facets = TRIANGLES.iter().flat_map(|corners| {
        [0; 12]
            .into_iter()
            .chain(corners.iter().flat_map(|&corner| CORNERS[corner].map(f32::to_le_bytes).concat()))
            .chain([0; 2])
    });
    [
        (header("ascii")
            + &lines(5, &|index| point(index) + " 9")
            + &lines(5, &|face| {
                format!("{} {}", FACES[face].len(), list(face, &|corner| corner.to_string()))
            }))
            .into(),
        binary("binary_little_endian", u32::to_le_bytes),
        binary("binary_big_endian", u32::to_be_bytes),
        format!("solid pyramid\n{}endsolid", lines(6, &facet)).into(),
        format!("{:80}", "solid, though binary").bytes().chain([6, 0, 0, 0]).chain(facets).collect(),
        format!(
            "\u{feff}# a pyramid\n{}vn 0 0 1\n{}",
            lines(5, &|index| format!("v {}", point(index))),
            lines(5, &|face| format!(
                "f {}",
                list(face, &|corner| format!("{}//1", corner as i32 + if face < 2 { 1 } else { -5 }))
            ))
        )
        .into(),
    ]
}

#[test]
fn all_formats_give_one_mesh() {
    let expected = TRIANGLES.map(|corners| corners.map(|corner| CORNERS[corner].map(|x| f64::from(x) * UM)));
    for bytes in pyramids() {
        assert_eq!(saved(&bytes, |path| Mesh::read(path, UM)).unwrap().triangles(), expected);
    }
}

#[test]
fn a_damaged_mesh_is_an_error_and_no_panic() {
    for (format, bytes) in pyramids().into_iter().enumerate() {
        for at in 0..bytes.len() {
            let cut = saved(&bytes[..at], |path| Mesh::read(path, UM));
            // An OBJ file does not say where it ends.
            assert!(
                cut.is_err() || format == 5 || bytes[at..].trim_ascii().is_empty(),
                "{format}, cut at {at}"
            );
            let mut changed = bytes.clone();
            changed[at] = b"9-\xff "[at % 4];
            _ = saved(changed, |path| Mesh::read(path, UM));
        }
    }
    let refusal = |text: &str| saved(text, |path| Mesh::read(path, 1.0)).unwrap_err();
    assert!(refusal("v 0 0 0\nv 1 0 0\nf 1 2 3").contains("line 3: \"3\" names none"));
    assert!(refusal("v 0 0 0\nv 1 0 0\nv 0 50 0\nf 1 2 3").contains("check the unit"));
    assert!(refusal("# vtk DataFile Version 3.0\n").contains("it is a VTK file"));
}

#[test]
fn a_quadrilateral_with_a_dent_is_cut_at_the_dent() {
    let dart = saved("v 0 0 0\nv 1 1 0\nv 2 0 0\nv 1 3 0\nf 1 2 3 4", |path| Mesh::read(path, 1.0)).unwrap();
    assert!(dart.triangles().iter().all(|corners| corners.contains(&[1.0, 1.0, 0.0])));
}

#[test]
fn a_line_of_an_obj_file_goes_on_after_a_backslash() {
    let read = |text: &str| saved(text, |path| Mesh::read(path, 1.0)).unwrap().triangles().to_vec();
    let continued = "# from C:\\\nv 0 0 0\nv 1 \\\r\n0 0\nv 1 1 0\nv 0 1 0\nf 1\\\n2 \\ \n  3 4";
    assert_eq!(read(continued), read("v 0 0 0\nv 1 0 0\nv 1 1 0\nv 0 1 0\nf 1 2 3 4"));
}

/// The prism of height 1 over an outline, with its axes in this order.
fn prism(outline: &[[usize; 2]], axes: [usize; 3]) -> Result<Mesh, String> {
    let count = outline.len();
    let corners =
        [0, 1].into_iter().flat_map(|z| outline.iter().map(move |&[x, y]| axes.map(|axis| [x, y, z][axis])));
    let mut text = String::from_iter(corners.map(|[x, y, z]| format!("v {x} {y} {z}\n")));
    let sides =
        (0..count).map(|from| vec![from, (from + 1) % count, (from + 1) % count + count, from + count]);
    for face in sides.chain([(0..count).rev().collect(), (count..2 * count).collect()]) {
        text += &format!("f{}\n", String::from_iter(face.iter().map(|corner| format!(" {}", corner + 1))));
    }
    saved(text, |path| Mesh::read(path, UM))
}

#[test]
fn concave_faces_keep_their_area_and_leave_a_mesh_closed() {
    // The outlines of random bar charts, with a corner at each step along their bases.
    for seed in 0..60 {
        let word = |index: usize| Seed::new(seed).child(index as u64).value() as usize;
        let heights = Vec::from_iter((0..3 + word(100) % 12).map(|bar| 1 + word(bar) % 5));
        let tops =
            heights.iter().enumerate().rev().flat_map(|(bar, &height)| [[bar + 1, height], [bar, height]]);
        let mut outline = Vec::from_iter((0..=heights.len()).map(|x| [x, 0]).chain(tops));
        outline.dedup();
        let count = outline.len();
        outline.rotate_left(word(101) % count);
        let axes = [[0, 1, 2], [2, 1, 0], [1, 2, 0]][word(102) % 3];
        let mesh = prism(&outline, axes).unwrap();
        let [x, y, z] = [0, 1, 2].map(|axis| axes.iter().position(|&other| other == axis).unwrap());
        let base = mesh.triangles().iter().filter(|corners| corners.iter().all(|corner| corner[z] == 0.0));
        let areas =
            base.map(|[a, b, c]| ((b[x] - a[x]) * (c[y] - a[y]) - (b[y] - a[y]) * (c[x] - a[x])).abs() / 2.0);
        assert!(
            (areas.sum::<f64>() / (UM * UM) - heights.iter().sum::<usize>() as f64).abs() < 1e-9,
            "{outline:?}"
        );
        let points = mesh.points_inside(&Device::cpu(), Seed::new(1), 20).unwrap();
        assert!(
            points.rows().into_iter().all(|point| point[y] / UM < heights[(point[x] / UM) as usize] as f64)
        );
    }
    let ring = [[0, 0], [3, 0], [3, 3], [0, 3], [0, 0], [1, 1], [1, 2], [2, 2], [2, 1], [1, 1]];
    let points = prism(&ring, [0, 1, 2]).unwrap().points_inside(&Device::cpu(), Seed::new(1), 200).unwrap();
    assert!(
        points
            .rows()
            .into_iter()
            .all(|point| [0, 1].iter().any(|&axis| !(UM..2.0 * UM).contains(&point[axis])))
    );
    let knot = [[0, 0], [9, 4], [9, 0], [0, 8], [3, 9], [2, 0], [1, 9]];
    assert!(prism(&knot, [0, 1, 2]).unwrap_err().contains("crosses itself"));
}

#[test]
fn a_direction_may_be_nan_where_b_is_0() {
    let b_values = |bvals: &str, bvecs: &str| {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, bvals).unwrap();
        let pulses = saved(bvecs, |path| Pulses::read_fsl(&file, path, 0.01, 0.03))?;
        Ok::<_, String>(Vec::from_iter(
            Protocol::pulsed(&pulses).unwrap().b_values().iter().map(|b| (b / 1e6).round()),
        ))
    };
    for bvecs in ["nan nan nan\n1 0 0\n0 1 0\n0 0 1\n", "NaN 1 0 0\r\nNaN 0 1 0\r\n-nan 0 0 1\r\n"] {
        assert_eq!(b_values("5 1000 1000 2000", bvecs).unwrap(), [0.0, 1000.0, 1000.0, 2000.0]);
        assert!(
            b_values("900 1000 1000 2000", bvecs)
                .unwrap_err()
                .contains("measurement 1: the direction has the length NaN")
        );
    }
}

#[test]
fn real_protocols_have_their_b_values() {
    let Some(folder) = data("montecarlo/gradients") else { return };
    let pulses =
        Pulses::read_fsl(folder.join("55dir_grad.bval"), folder.join("55dir_grad.bvec"), 0.01, 0.03).unwrap();
    let shell = Protocol::pulsed(&pulses).unwrap().b_values();
    assert!(shell.len() == 56 && shell[0] == 0.0 && shell[1..].iter().all(|b| (b - 2e9).abs() < 1.0));
    assert!((pulses[1].gradient[1] / pulses[1].gradient[0] + 0.296393661931 / 0.387747134121).abs() < 1e-12);

    // The Human Connectome Project has 18 measurements without a gradient, and 90 on each of three shells.
    let connectome = Protocol::read_camino(folder.join("schemefile_hcp_wu_minn.scheme1")).unwrap().b_values();
    assert_eq!(
        [0.0, 1e9, 2e9, 3e9].map(|shell| connectome.iter().filter(|b| (*b - shell).abs() < 3e7).count()),
        [18, 90, 90, 90]
    );
    assert_eq!(
        Protocol::read_camino(folder.join("PGSE_sample_scheme.scheme")).unwrap().b_values().len(),
        270
    );
}

#[test]
fn a_scheme_gives_pulses_or_waveforms() {
    let read =
        |text: &str| saved(text, |path| Protocol::read_camino(path)).map(|protocol| protocol.b_values()[0]);
    let expected = (GAMMA * 0.05 * 0.01) * (GAMMA * 0.05 * 0.01) * (0.02 - 0.01 / 3.0);
    for text in [
        "# made up\r\nVERSION: 1\r\n0 1 0 0.05 0.02 0.01 0.04\r\n",
        "VERSION: GRADIENT_WAVEFORM\n3 0.01 0 0.05 0 0 0 0 0 -0.05 0",
    ] {
        assert!((read(text).unwrap() / expected - 1.0).abs() < 1e-12);
    }
    assert!(read("VERSION: BVECTOR\n1 0 0 1e9").unwrap_err().contains("line 1: a scheme with timings"));
    assert!(
        read("VERSION: STEJSKALTANNER\n\n1 0 0 0.05 20 10 40").unwrap_err().contains("line 3: the echo time")
    );
}
