//! One run's totals, for people and for programs.

use astragal_gpu_runtime::{Device, Digest, Estimate, Seed};
use astragal_montecarlo::photon::LayeredResult;
use serde_json::{Value, json};

/// The totals under the names that JSON and CSV use.
pub(super) fn totals(light: &LayeredResult) -> [(&'static str, Estimate); 4] {
    [
        ("specular", light.specular),
        ("diffuse_reflectance", light.diffuse_reflectance),
        ("absorbed", light.absorbed),
        ("transmittance", light.transmittance),
    ]
}

/// What the bins leave out.
pub(super) fn outside_grid(light: &LayeredResult) -> Vec<(&'static str, Estimate)> {
    let (reflected, transmitted) = (light.reflected(), light.transmitted());
    let mut parts = vec![
        ("absorbed", light.absorbed_outside()),
        ("reflected_beyond_radius", reflected.beyond_radius),
        ("transmitted_beyond_radius", transmitted.beyond_radius),
    ];
    if light.problem().grid().time.is_some() {
        parts.extend([
            ("reflected_beyond_time", reflected.beyond_time),
            ("transmitted_beyond_time", transmitted.beyond_time),
        ]);
    }
    parts
}

pub(super) fn summary(name: &str, light: &LayeredResult, device: &Device, seconds: f64) -> String {
    let rate = light.photons as f64 / seconds;
    let mut text =
        format!("{name}: {} photons in {seconds:.3} s on {device} ({rate:.2e} per second)\n", light.photons);
    let mut row = |label: &str, estimate: Estimate| text += &format!("  {label:<22}{estimate}\n");
    for (key, total) in totals(light) {
        row(&key.replace('_', " "), total);
        if key == "absorbed" {
            if light.absorbed_by_layer.len() > 1 {
                (1..)
                    .zip(&light.absorbed_by_layer)
                    .for_each(|(number, &layer)| row(&format!("  in layer {number}"), layer));
            }
            row("  outside the grid", light.absorbed_outside());
        }
    }
    text
}

pub(super) fn json(name: &str, light: &LayeredResult, seed: Seed, digest: Digest) -> Value {
    let mut run =
        json!({ "name": name, "seed": seed.value(), "photons": light.photons, "steps": light.steps });
    for (key, total) in totals(light) {
        run[key] = json!(total);
    }
    run["absorbed_by_layer"] = json!(light.absorbed_by_layer);
    run["outside_grid"] = outside_grid(light).into_iter().map(|(key, part)| (key, json!(part))).collect();
    run["digest"] = digest.to_string().into();
    run
}
