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
