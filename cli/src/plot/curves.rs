//! Lines on linear axes.

use super::{Canvas, FONT, short, write_png};
use crate::failure::Failure;
use plotters::prelude::*;
use std::error::Error;
use std::path::Path;

/// Three of Okabe and Ito's colours, which the colour-blind can tell apart.
const COLOURS: [RGBColor; 3] = [RGBColor(0, 114, 178), RGBColor(213, 94, 0), RGBColor(0, 158, 115)];

/// Lines with more points get no marks.
const MOST_MARKS: usize = 60;

/// Named curves against a count, on axes that include zero.
pub(crate) struct Curves<'a> {
    pub title: &'a str,
    pub across: &'a str,
    pub up: &'a str,
    pub curves: Vec<(String, Vec<(f64, f64)>)>,
}

impl Curves<'_> {
    pub(crate) fn write(&self, path: &Path) -> Result<(), Failure> {
        write_png(path, |canvas| self.draw(canvas))
    }

    fn draw(&self, canvas: &Canvas<'_>) -> Result<(), Box<dyn Error>> {
        let points = self.curves.iter().flat_map(|curve| &curve.1);
        let (width, height) =
            points.fold((1f64, 0f64), |most, point| (most.0.max(point.0), most.1.max(point.1)));
        let bottom =
            self.curves.iter().flat_map(|curve| &curve.1).fold(0f64, |least, point| least.min(point.1));
        let height = if height > bottom { height } else { 1.0 };
        let mut builder = ChartBuilder::on(canvas);
        builder.caption(self.title, (FONT.0, 22)).margin(20).x_label_area_size(55).y_label_area_size(95);
        let mut chart = builder.build_cartesian_2d(0.0..1.02 * width, 1.05 * bottom..1.05 * height)?;
        let count = |value: &f64| if value.fract() == 0.0 { short(*value, width) } else { String::new() };
        let amount = |value: &f64| short(*value, height - bottom);
        let mut mesh = chart.configure_mesh();
        mesh.max_light_lines(0).label_style(FONT).x_label_formatter(&count).y_label_formatter(&amount);
        mesh.x_desc(self.across).y_desc(self.up).draw()?;
        for ((name, points), colour) in self.curves.iter().zip(COLOURS.into_iter().cycle()) {
            let stride = points.len().div_ceil(100_000).max(1);
            let line: Vec<_> =
                points.iter().rev().step_by(stride).filter(|point| point.1.is_finite()).copied().collect();
            let marks = line.iter().filter(|_| points.len() <= MOST_MARKS);
            chart.draw_series(marks.map(|&point| Circle::new(point, 3, colour.filled())))?;
            chart
                .draw_series([PathElement::new(line, colour.stroke_width(2))])?
                .label(name)
                .legend(move |(x, y)| PathElement::new([(x, y), (x + 20, y)], colour.stroke_width(2)));
        }
        // The legend takes the left corner that the first curve does not start near.
        let starts_high = self
            .curves
            .iter()
            .flat_map(|curve| &curve.1)
            .next()
            .is_some_and(|point| 2.0 * point.1 > bottom + height);
        let mut legend = chart.configure_series_labels();
        legend
            .position(if starts_high {
                SeriesLabelPosition::LowerLeft
            } else {
                SeriesLabelPosition::UpperLeft
            })
            .label_font(FONT)
            .background_style(WHITE)
            .border_style(BLACK);
        Ok(legend.draw()?)
    }
}
