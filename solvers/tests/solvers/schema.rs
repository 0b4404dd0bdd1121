//! What the schemas say, and what they refuse.

use crate::{pose, solve};
use astragal_solvers::{Content, ErrorKind, Settings, Values, respell, solvers};
use ndarray::array;
use serde_json::json;
use std::collections::BTreeSet;

#[test]
fn every_setting_is_documented_and_mentions_only_settings_that_exist() {
    for solver in solvers() {
        let names = BTreeSet::from_iter(solver.parameters.iter().map(|parameter| parameter.name));
        assert_eq!(names.len(), solver.parameters.len(), "{}", solver.name);
        for parameter in &solver.parameters {
            let exists = |name: &str| {
                assert!(names.contains(name), "{}: {} mentions {name}", solver.name, parameter.name)
            };
            parameter
                .requires
                .iter()
                .chain(&parameter.excludes)
                .chain(&parameter.required_unless)
                .for_each(|name| exists(name));
            let shown = respell(parameter.doc, |name, _| {
                exists(name);
                name.to_owned()
            });
            assert!(shown.len() > 8 && !shown.contains("--"), "{}: {}", solver.name, parameter.name);
        }
    }
}

#[test]
fn a_bad_setting_is_named() {
    let option =
        json!({ "right": "call", "spot": 9, "strike": 8, "rate": 0.1, "volatility": 0.2, "maturity": 1 });
    for (change, named, message) in [
        (json!({ "spot": null }), &["spot"][..], "‹spot› is required"),
        (json!({ "paths": 0 }), &["paths"], "‹paths› \"0\": it must be at least 1"),
        (json!({ "paths": 2.5 }), &["paths"], "not a whole number"),
        (json!({ "right": "both" }), &["right"], "possible values: call, put"),
        (json!({ "antithetic": 3 }), &["antithetic"], "possible values: yes, no"),
        (json!({ "barrier": 7 }), &["barrier", "knock"], "‹barrier› needs ‹knock›"),
        (
            json!({ "asian": "geometric", "fixings": 3, "steps": 3 }),
            &["asian", "steps"],
            "cannot be used with",
        ),
        (json!({ "out": false }), &["out"], "expected a path"),
        (json!({ "out": "" }), &["out"], "the path is empty"),
        (json!({ "‹spot›": 1 }), &[], "price has no setting"),
    ] {
        let mut problem = pose("price", option.clone());
        problem.change(Settings::from_json(change).unwrap());
        let error = problem.solve(&()).unwrap_err();
        assert!(
            error.kind == ErrorKind::Setting && error.settings == named && error.message.contains(message),
            "{error:?}"
        );
    }
}

#[test]
fn an_error_in_a_file_has_its_kind_its_line_and_its_remedy() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("a.csv");
    for (text, kind, line, setting) in [
        ("a,b\n1,2\n3,\n", ErrorKind::Input, 3, "drop_missing"),
        ("a;b\n1.200;2\n3;4\n", ErrorKind::Ambiguous, 2, "decimal"),
    ] {
        std::fs::write(&path, text).unwrap();
        let error = pose("pinv", json!({ "matrix": path })).solve(&()).unwrap_err();
        assert_eq!(
            (error.kind, error.path, error.line, error.settings),
            (kind, Some(path.clone()), Some(line), vec![setting.into()])
        );
    }
}

#[test]
fn arrays_go_in_and_come_out_with_their_axes() {
    let (mut problem, mut arrays) = (pose("path", json!({ "from": 0, "to": 2 })), Settings::default());
    arrays.set_array("graph", array![[0.0, 1.0, 5.0], [0.0, 0.0, 2.0], [0.0, 0.0, 0.0]].into_dyn());
    problem.change(arrays);
    let outcome = solve(&mut problem);
    assert_eq!((&outcome.results["cost"], &outcome.results["path"]), (&json!(3.0), &json!([0, 1, 2])));

    // The absorption, summed over the bins as their axis describes them, is the total.
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("slab.mci");
    std::fs::write(&file, "1.0\n1\nslab.mco A\n500\n0.25 0.1\n4 3 2\n1\n1\n1 1 5 0 1\n1\n").unwrap();
    let outcome = solve(&mut pose("photon", json!({ "file": file, "bin_errors": true })));
    let Some(Content::Array(array)) = outcome.output("slab.absorption_by_depth.npy") else {
        panic!("{outcome:?}")
    };
    let (Values::F64(values), Some([0.0, step])) = (&array.values, array.axes[0].bins) else {
        panic!("{array:?}")
    };
    assert_eq!((&*array.unit, &*array.axes[0].unit, array.errors.is_some()), ("1/cm", "cm", true));
    let total = values.to_vec().unwrap().iter().sum::<f64>() * step;
    assert!((total / outcome.estimates()["runs.0.absorbed"].value - 1.0).abs() < 1e-6);
}

#[test]
fn each_element_of_a_list_is_one_value() {
    let folder = tempfile::tempdir().unwrap();
    let file = |name: &str, text: &str| {
        std::fs::write(folder.path().join(name), text).unwrap();
        folder.path().join(name)
    };
    let graph = file("roads.csv", "from,to\na,b\nb,z\na,\"b,z\"\n\"b,z\",c\nc,z\n");
    let path =
        |via| solve(&mut pose("path", json!({ "graph": graph, "from": "a", "to": "z", "via": via }))).results;
    assert_eq!(path(json!(["b,z", "c"]))["path"], json!(["a", "b,z", "c", "z"]));
    assert_eq!(path(json!(["b", "z"]))["path"], json!(["a", "b", "z"]));
    assert_eq!(path(json!([]))["path"], json!(["a", "b", "z"]));

    let data = file("table.csv", "a,b,\"a,b\",y\n1,2,3,0\n4,5,7,1\n0,1,9,1\n");
    let network = json!({ "data": data, "ignore": ["a,b"], "hidden": [], "generations": 1 });
    assert_eq!(solve(&mut pose("evolve-network", network)).results["layers"], json!([2, 2]));

    let slab = file("slab.mci", "1.0\n1\nslab.mco A\n50\n0.25 0.1\n4 3 2\n1\n1\n1 1 5 0 1\n1\n");
    let light = |detector| solve(&mut pose("photon", json!({ "file": slab, "detector": detector }))).digest;
    assert_eq!(light(json!({ "r": 0.5, "x": 0.1 })), light(json!(["r=0.5,x=0.1"])));

    let (mut least, mut arrays) =
        (pose("minimize", json!({ "formula": "x[0] - x[1]" })), Settings::default());
    arrays.set_array("bounds", array![[1.0, 2.0], [3.0, 5.0]].into_dyn());
    least.change(arrays);
    assert!((solve(&mut least).results["best"].as_f64().unwrap() + 4.0).abs() < 1e-6);
}

#[test]
fn a_setting_without_effect_is_noted() {
    let settings = json!({ "formula": "x[0]", "bounds": "0:1", "dim": 1, "generations": 2, "ignore": "a" });
    let notes = solve(&mut pose("minimize", settings)).notes;
    assert_eq!(notes[0].message, "‹ignore› has no effect without ‹start›");
}
