//! Plots as PNG files, with a font that is built in.

mod cells;
mod curves;
mod matrices;
mod raster;
mod section;

pub(crate) use cells::write_cells;
pub(crate) use curves::{Axes, Curves};
pub(crate) use matrices::write_matrices;
pub(crate) use raster::write_raster;
pub(crate) use section::Section;

use crate::failure::Failure;
use plotters::coord::Shift;
use plotters::prelude::*;
use plotters::style::register_font;
use std::error::Error;
use std::path::Path;

const SIZE: (u32, u32) = (960, 720);
const FONT: (&str, u32) = ("sans-serif", 18);

type Canvas<'a> = DrawingArea<BitMapBackend<'a>, Shift>;

/// A tick's value, without the noise of its binary digits, on an axis of this length.
fn short(value: f64, length: f64) -> String {
    let value = if value.abs() < 1e-9 * length { 0.0 } else { value };
    let rounded: f64 = format!("{value:.5e}").parse().unwrap_or(value);
    if rounded == 0.0 || (1e-3..1e5).contains(&rounded.abs()) {
        rounded.to_string()
    } else {
        format!("{rounded:e}")
    }
}

fn write_png(
    path: &Path,
    draw: impl FnOnce(&Canvas<'_>) -> Result<(), Box<dyn Error>>,
) -> Result<(), Failure> {
    let mut pixels = vec![255; 3 * (SIZE.0 * SIZE.1) as usize];
    let font = register_font(FONT.0, FontStyle::Normal, dejavu::sans::regular())
        .map_err(|_| "the font is damaged".into());
    let drawn = font.and_then(|()| draw(&BitMapBackend::with_buffer(&mut pixels, SIZE).into_drawing_area()));
    drawn.map_err(|error| Failure::Other(format!("cannot draw {}: {error}", path.display())))?;
    write_pixels(path, SIZE, &pixels)
}

/// Writes red, green and blue, row by row.
pub(crate) fn write_pixels(path: &Path, (width, height): (u32, u32), pixels: &[u8]) -> Result<(), Failure> {
    Ok(astragal_files::write_whole(path, |file| {
        let mut encoder = png::Encoder::new(file, width, height);
        encoder.set_color(png::ColorType::Rgb);
        let mut writer = encoder.write_header()?;
        writer.write_image_data(pixels)?;
        Ok(writer.finish()?)
    })?)
}
