//! MCML's output format, `A1`.
//!
//! Some readers count lines rather than look for keywords, so comments and blank lines stand where MCML has them.

use super::{Layer, LayeredResult};
use crate::{Error, Result};
use std::f64::consts::PI;
use std::io::{self, Write};
use std::ops::Range;
use std::path::Path;

impl LayeredResult {
    /// Writes the result as an .mco file, for MCML's `conv` and other readers of that format.
    ///
    /// It keeps MCML's conventions: the last ring and the last depth cell also hold all that lies beyond them, and
    /// solid angles are MCML's approximations, which differ from the true ones in wide angle bins.
    pub fn write_mco(&self, path: impl AsRef<Path>) -> Result<()> {
        let path = path.as_ref();
        if self.problem.grid.depth.bins == 0 {
            return Err(Error::Invalid("an .mco file needs at least one depth bin".into()));
        }
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        Ok(astragal_files::write_whole(path, |file| self.write_mco_to(file, &name))?)
    }

    /// Writes the contents of an .mco file of this name. The grid must have a depth bin.
    #[doc(hidden)]
    pub fn write_mco_to(&self, file: &mut dyn Write, name: &str) -> io::Result<()> {
        // The name is one word to MCML's readers.
        self.write_input(file, &name.replace(|c: char| !c.is_ascii_graphic() || c == '#', "_"))?;
        self.write_results(file)
    }

    fn write_input(&self, file: &mut dyn Write, name: &str) -> io::Result<()> {
        let (problem, grid) = (&self.problem, &self.problem.grid);
        writeln!(file, "A1 \t# format\n")?;
        writeln!(file, "####\n# Sections, in order:\n# the input, the totals,")?;
        writeln!(file, "# profiles along one axis,\n# and tables over two.\n####\n")?;
        writeln!(file, "# Written by Astragal {}.\n", env!("CARGO_PKG_VERSION"))?;
        writeln!(file, "InParm \t\t# lengths in cm\n{name} \tA\t# this file\n{} \t# photons", self.photons)?;
        writeln!(file, "{:?}\t{:?}\t# dz, dr", grid.depth.step, grid.radius.step)?;
        writeln!(
            file,
            "{}\t{}\t{}\t# bins in z, r and angle\n",
            grid.depth.bins, grid.radius.bins, grid.angles
        )?;
        writeln!(
            file,
            "{}\t# layers\n#n\tmua\tmus\tg\td\n{:?}\t# above",
            problem.layers.len(),
            problem.above
        )?;
        for (number, Layer { refractive_index, absorption, scattering, anisotropy, thickness }) in
            (1..).zip(&problem.layers)
        {
            writeln!(
                file,
                "{refractive_index:?}\t{absorption:?}\t{scattering:?}\t{anisotropy:?}\t{thickness:?}\t# layer {number}"
            )?;
        }
        writeln!(file, "{:?}\t# below\n", problem.below)
    }

    fn write_results(&self, file: &mut dyn Write) -> io::Result<()> {
        let grid = &self.problem.grid;
        let (rings, cells, angles, step) =
            (grid.radius.bins, grid.depth.bins, grid.angles, grid.angle_step());
        // A bin, with what lies beyond it if it is the last.
        let folded = |bin: usize, bins: usize| -> Range<usize> {
            bin..if bin + 1 == bins { bins + 1 } else { bin + 1 }
        };

        writeln!(file, "RAT # fractions of the incident light")?;
        let totals = [self.specular, self.diffuse_reflectance, self.absorbed, self.transmittance];
        for (total, what) in
            totals.into_iter().zip(["specular", "diffuse reflectance", "absorbed", "transmittance"])
        {
            writeln!(file, "{} \t# {what}", scientific(total.value, 7))?;
        }
        writeln!(file)?;
        section(
            file,
            "A_l # absorbed in each layer",
            1,
            self.absorbed_by_layer.iter().map(|layer| layer.value),
        )?;
        let by_depth = |cell| self.absorbed_in(0..rings + 1, folded(cell, cells)).value / grid.depth.step;
        section(file, "A_z # 1/cm", 1, (0..cells).map(by_depth))?;
        for (side, name) in [(0, "Rd"), (1, "Tt")] {
            let by_radius =
                |ring| self.escaped_in(side, folded(ring, rings), 0..angles).value / grid.ring_area(ring);
            section(file, &format!("{name}_r # 1/cm2"), 1, (0..rings).map(by_radius))?;
            let solid_angle = |angle| 2.0 * PI * libm::sin(grid.angle(angle)) * step;
            let by_angle =
                |angle| self.escaped_in(side, 0..rings + 1, angle..angle + 1).value / solid_angle(angle);
            section(file, &format!("{name}_a # 1/sr"), 1, (0..angles).map(by_angle))?;
        }

        let heading = |name: &str, what: &str, unit: &str, inner: &str| {
            format!(
                "# {what}.\n# The unit is {unit}.\n# Rings run outward,\n# and within each ring\n# {inner} increases.\n{name}"
            )
        };
        let table =
            |columns: usize| (0..rings).flat_map(move |ring| (0..columns).map(move |column| (ring, column)));
        let absorption = table(cells).map(|(ring, cell)| {
            self.absorbed_in(folded(ring, rings), folded(cell, cells)).value
                / (grid.ring_area(ring) * grid.depth.step)
        });
        section(file, &heading("A_rz", "Absorption", "1/cm3", "the depth"), 5, absorption)?;
        for (side, name, what) in [(0, "Rd_ra", "Diffuse reflectance"), (1, "Tt_ra", "Transmittance")] {
            let radiance = table(angles).map(|(ring, angle)| {
                let projected = 2.0 * PI * libm::sin(step / 2.0) * libm::sin(2.0 * grid.angle(angle));
                self.escaped_in(side, folded(ring, rings), angle..angle + 1).value
                    / (grid.ring_area(ring) * projected)
            });
            section(file, &heading(name, what, "1/(cm2 sr)", "the angle"), 5, radiance)?;
        }
        Ok(())
    }
}

fn section(
    file: &mut dyn Write,
    heading: &str,
    per_line: usize,
    values: impl Iterator<Item = f64>,
) -> io::Result<()> {
    write!(file, "{heading}")?;
    for (index, value) in values.enumerate() {
        write!(file, "{}{:>12}", if index % per_line == 0 { "\n" } else { " " }, scientific(value, 4))?;
    }
    writeln!(file, "\n")
}

/// Formats a value as C's `%.*E` does.
fn scientific(value: f64, decimals: usize) -> String {
    let text = format!("{value:.decimals$E}");
    let parts =
        text.split_once('E').and_then(|(digits, exponent)| Some((digits, exponent.parse::<i32>().ok()?)));
    parts.map_or(text.clone(), |(digits, exponent)| format!("{digits}E{exponent:+03}"))
}
