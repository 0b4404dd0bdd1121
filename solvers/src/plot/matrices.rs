//! Square matrices side by side.

use super::section::paint;
use super::{Canvas, Drawn, FONT, SIZE};
use ndarray::Array2;
use plotters::prelude::*;

/// Two square matrices with their titles, on one scale: blue for what is positive, orange for what is negative, and white
/// for 0.
#[derive(Debug, Clone)]
pub struct Matrices(pub [(String, Array2<f64>); 2]);

impl Matrices {
    pub(super) fn draw(&self, canvas: &Canvas<'_>) -> Drawn {
        // A few large entries must not make all others pale.
        let mut sizes = Vec::from_iter(
            self.0.iter().flat_map(|matrix| &matrix.1).map(|entry| entry.abs()).filter(|&size| size > 0.0),
        );
        sizes.sort_by(f64::total_cmp);
        let full = sizes.get(sizes.len() * 99 / 100).map_or(1.0, |&size| size);
        let margin = (SIZE.1 - SIZE.0 / 2) / 2 - 20;
        for (area, (title, matrix)) in
            canvas.margin(margin, margin, 0, 0).split_evenly((1, 2)).iter().zip(&self.0)
        {
            let area = area.titled(title, (FONT.0, 22))?.margin(15, 15, 15, 15);
            let (side, (width, height)) = (matrix.nrows() as f64, area.dim_in_pixel());
            let area = area.shrink((0, 0), (width.min(height), width.min(height)));
            paint(&area, |x, y| {
                let share = (matrix[[(y * side) as usize, (x * side) as usize]] / full).clamp(-1.0, 1.0);
                let [red, green, blue] = if share < 0.0 { [213, 94, 0] } else { [0, 60, 120] }
                    .map(|full: u8| (255.0 - share.abs().sqrt() * f64::from(255 - full)) as u8);
                RGBColor(red, green, blue)
            })?;
            area.draw(&Rectangle::new(
                [(0, 0), (width.min(height) as i32 - 1, width.min(height) as i32 - 1)],
                BLACK,
            ))?;
        }
        Ok(())
    }
}
