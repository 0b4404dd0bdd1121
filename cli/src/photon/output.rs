//! The files of one run.

use super::report;
use crate::failure::Failure;
use crate::fields::{write_arrays, write_pair};
use crate::plot::Section;
use crate::solving::estimate_cells;
use astragal_files::write_whole;
use astragal_montecarlo::Field;
use astragal_montecarlo::photon::LayeredResult;
use ndarray::{Array1, Axis, Ix1};
use std::path::{Path, PathBuf};

pub(super) fn write(
    folder: &Path,
    name: &str,
    light: &LayeredResult,
    report: &serde_json::Value,
) -> Result<(), Failure> {
    let path = |suffix: &str| folder.join(format!("{name}.{suffix}"));
    light.write_mco(path("mco"))?;
    write_whole(path("run.json"), |file| writeln!(file, "{report:#}"))?;
    write_totals(&path("totals.csv"), light)?;

    let (grid, fluence) = (light.problem().grid(), light.fluence());
    write_arrays(path, "fluence", &fluence)?;
    write_arrays(path, "absorption", &light.absorption())?;
    write_arrays(path, "absorption_by_depth", &light.absorption_by_depth())?;
    for (side, escape) in [("reflectance", light.reflected()), ("transmittance", light.transmitted())] {
        write_arrays(path, &format!("{side}_by_radius_and_angle"), &escape.by_radius_and_angle)?;
        write_arrays(path, &format!("{side}_by_radius"), &escape.by_radius)?;
        write_arrays(path, &format!("{side}_by_angle"), &escape.by_angle)?;
        write_arrays(path, &format!("{side}_by_time"), &escape.by_time)?;
    }

    let below = |depth: &mut f64, thickness| {
        *depth += thickness;
        Some(*depth)
    };
    let faces: Vec<_> =
        light.problem().layers().iter().map(|layer| layer.thickness).scan(0.0, below).collect();
    let section = Section {
        title: &format!("{name}: fluence per incident energy (1/cm²)"),
        values: fluence.value.view(),
        across: ("radius (cm)", 0.0..grid.radius.bins as f64 * grid.radius.step),
        down: ("depth (cm)", 0.0..grid.depth.bins as f64 * grid.depth.step),
        faces: &faces,
    };
    section.write(&path("fluence.png"))
}

/// What leaves in each set of a sweep, as a row of an array.
pub(super) fn write_escapes(path: impl Fn(&str) -> PathBuf, sets: &[LayeredResult]) -> Result<(), Failure> {
    for (side, escape) in [
        ("reflectance", LayeredResult::reflected as fn(&_) -> _),
        ("transmittance", LayeredResult::transmitted),
    ] {
        let fields = Vec::from_iter(
            sets.iter().map(escape).map(|escape| [escape.by_radius, escape.by_angle, escape.by_time]),
        );
        for (index, axis) in ["radius", "angle", "time"].into_iter().enumerate() {
            let stack = |part: fn(&Field<Ix1>) -> Option<&Array1<f64>>| {
                let rows = fields
                    .iter()
                    .map(|set| part(&set[index]).map(|row| row.view()))
                    .collect::<Option<Vec<_>>>()?;
                ndarray::stack(Axis(0), &rows).ok()
            };
            let (value, error) = (stack(|field| Some(&field.value)), stack(|field| field.error.as_ref()));
            write_pair(&path, &format!("{side}_by_{axis}"), [value.as_ref(), error.as_ref()])?;
        }
    }
    Ok(())
}

/// The totals with their errors, which an .mco file has no place for. An unknown error is an empty cell.
fn write_totals(path: &Path, light: &LayeredResult) -> Result<(), Failure> {
    let totals = report::totals(light).map(|(key, total)| (key.to_owned(), total));
    let layers = (1..)
        .zip(&light.absorbed_by_layer)
        .map(|(number, &layer)| (format!("absorbed_in_layer_{number}"), layer));
    let outside =
        report::outside_grid(light).into_iter().map(|(key, part)| (format!("outside_grid_{key}"), part));
    Ok(write_whole(path, |file| {
        writeln!(file, "quantity,value,error")?;
        totals
            .into_iter()
            .chain(layers)
            .chain(outside)
            .try_for_each(|(key, estimate)| writeln!(file, "{key},{}", estimate_cells(Some(estimate))))
    })?)
}
