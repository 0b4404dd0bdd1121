//! A value in each cell of a self-organising map.

use super::section::paint;
use super::{Canvas, Drawn, FONT, SIZE, short};
use astragal_learn::som::Grid;
use ndarray::Array2;
use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};

/// Narrower cells get no text.
const LEAST_PIXELS_FOR_TEXT: f64 = 18.0;

/// The cells of a self-organising map, coloured on a linear scale.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Cells {
    /// What is shown.
    pub title: String,
    /// Where the cells lie.
    pub grid: Grid,
    /// A number for each cell.
    pub values: Array2<f64>,
    /// A text for each cell, of which as much is written as fits.
    pub texts: Array2<String>,
}

impl Cells {
    pub(super) fn draw(&self, canvas: &Canvas<'_>) -> Drawn {
        let &Self { ref title, grid, ref values, ref texts } = self;
        let [low, high] = [f64::min, f64::max].map(|pick| values.iter().copied().reduce(pick).unwrap_or(0.0));
        let low = if high > low { low } else { low.min(0.0) };
        let span = if high > low { high - low } else { 1.0 };
        let (main, legend) =
            canvas.margin(12, 0, 0, 0).titled(title, (FONT.0, 22))?.split_horizontally(SIZE.0 - 140);
        let main = main.margin(15, 15, 15, 15);
        let (width, height) = main.dim_in_pixel();
        let size = [grid.position(1, grid.columns())[0], grid.position(grid.rows(), 0)[1]]
            .map(|extent| extent + 0.5);
        // The pixels of one spacing. A chain is stretched until it shows.
        let (across, down) = (f64::from(width) / size[0], f64::from(height) / size[1]);
        let scale = [across.min(down.max(40.0 / size[0])), down.min(across.max(40.0 / size[1]))];
        let origin =
            [f64::from(width) - (size[0] - 1.5) * scale[0], f64::from(height) - (size[1] - 1.5) * scale[1]]
                .map(|spare| spare / 2.0);
        paint(&main, |x, y| {
            let point = [
                (x * f64::from(width) - origin[0]) / scale[0],
                (y * f64::from(height) - origin[1]) / scale[1],
            ];
            let value = cell_at(grid, point).and_then(|cell| values.get(cell));
            value.map_or(WHITE, |value| ViridisRGB::get_color((value - low) / span))
        })?;
        // The letters of size 1 that a cell has room for.
        let room = 1.6 * scale[0];
        let longest = texts.iter().map(|text| text.chars().count()).fold(1, usize::max);
        let font = (0.5 * scale[0].min(scale[1])).min(room / longest as f64).floor().clamp(11.0, 18.0);
        for ((row, column), text) in
            texts.indexed_iter().filter(|_| scale[0].min(scale[1]) >= LEAST_PIXELS_FOR_TEXT)
        {
            let text =
                String::from_iter(text.chars().filter(|c| !c.is_control()).take((room / font) as usize));
            let ink = if values[[row, column]] > low + 0.6 * span { BLACK } else { WHITE };
            let style = (FONT.0, font).into_font().color(&ink).pos(Pos::new(HPos::Center, VPos::Center));
            let [x, y] =
                [0, 1].map(|axis| (origin[axis] + grid.position(row, column)[axis] * scale[axis]) as i32);
            main.draw_text(&text, &style, (x, y))?;
        }

        let mut builder = ChartBuilder::on(&legend);
        builder.margin(15).right_y_label_area_size(85);
        let mut bar = builder.build_cartesian_2d(0.0..1.0, 0.0..1.0)?;
        let value = |share: f64| format!("{:.3e}", low + share * span).parse().unwrap_or(high);
        let label = |share: &f64| format!("  {}", short(value(*share), span));
        bar.configure_mesh().disable_mesh().label_style(FONT).y_labels(3).y_label_formatter(&label).draw()?;
        paint(&bar.plotting_area().strip_coord_spec(), |_, y| ViridisRGB::get_color(1.0 - y))
    }
}

/// The cell around a point, were the grid to go on to the right and downward.
fn cell_at(grid: Grid, [x, y]: [f64; 2]) -> Option<(usize, usize)> {
    let height = grid.position(1, 0)[1];
    let nearest_in = |row: f64| {
        let indent = grid.position(row.rem_euclid(2.0) as usize, 0)[0];
        let column = (x - indent).round();
        (libm::hypot(x - indent - column, y - row * height), row, column)
    };
    let [above, below] = [0.0, 1.0].map(|step| nearest_in((y / height).floor() + step));
    let (_, row, column) = if above.0 <= below.0 { above } else { below };
    (row >= 0.0 && column >= 0.0).then_some((row as usize, column as usize))
}
