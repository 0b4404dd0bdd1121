//! The decoded values of some items over time, above the spikes of their neurons.

use super::{Canvas, Drawn, FONT, short};
use astragal_learn::spiking::Probe;
use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};

/// Okabe and Ito's colours, without their yellow.
const COLOURS: [RGBColor; 7] = [
    RGBColor(0, 114, 178),
    RGBColor(213, 94, 0),
    RGBColor(0, 158, 115),
    RGBColor(204, 121, 167),
    RGBColor(230, 159, 0),
    RGBColor(86, 180, 233),
    RGBColor(0, 0, 0),
];

/// The pixels left of the axes, and the letters of a name that fit there.
const NAME_WIDTH: u32 = 140;
const NAME_LETTERS: usize = 12;

/// With more items than this, only some are named.
const MOST_NAMES: usize = 20;

/// The decoded values of some items of a memory over time, above the spikes of their neurons.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Raster {
    /// What is shown.
    pub title: String,
    /// Each probe has a name, and gets a band with a row for each neuron.
    pub probes: Vec<(String, Probe)>,
}

impl Raster {
    pub(super) fn draw(&self, canvas: &Canvas<'_>) -> Drawn {
        let Self { title, probes } = self;
        let first = &probes.first().ok_or("no item is probed")?.1.spikes;
        let (end_of, bands) = (|step: u64| (step + 1) as f64 * first.time_step, probes.len() as f64);
        let duration = first.steps as f64 * first.time_step;
        let (top, bottom) = canvas.split_vertically(250);

        let values = probes.iter().flat_map(|probe| &probe.1.decoded).map(|&value| f64::from(value));
        let (low, high) = values.fold((0f64, 1f64), |(low, high), value| (low.min(value), high.max(value)));
        let mut builder = ChartBuilder::on(&top);
        builder.caption(title, (FONT.0, 22)).margin(15).margin_right(30).y_label_area_size(NAME_WIDTH);
        let mut curves = builder.build_cartesian_2d(0.0..duration, low..1.05 * high)?;
        let mut mesh = curves.configure_mesh();
        let amount = |value: &f64| short(*value, high - low);
        mesh.max_light_lines(0)
            .label_style(FONT)
            .y_labels(5)
            .y_label_formatter(&amount)
            .y_desc("decoded value")
            .draw()?;

        let mut builder = ChartBuilder::on(&bottom);
        builder.margin(15).margin_top(0).margin_right(30).x_label_area_size(55).y_label_area_size(NAME_WIDTH);
        let mut raster = builder.build_cartesian_2d(0.0..duration, 0.0..bands)?;
        let time = |value: &f64| short(*value, duration);
        let mut mesh = raster.configure_mesh();
        mesh.disable_mesh()
            .y_labels(0)
            .label_style(FONT)
            .x_label_formatter(&time)
            .x_desc("time (s)")
            .draw()?;

        for (number, ((name, probe), colour)) in probes.iter().zip(COLOURS.iter().cycle()).enumerate() {
            let line = (0..).zip(&probe.decoded).map(|(step, &value)| (end_of(step), f64::from(value)));
            curves.draw_series([PathElement::new(line.collect::<Vec<_>>(), colour.stroke_width(2))])?;

            let floor = bands - 1.0 - number as f64;
            let height = |neuron: u32| floor + 0.05 + 0.9 * f64::from(neuron) / first.neurons as f64;
            raster.draw_series(probe.spikes.events.iter().map(|spike| {
                let ends =
                    [spike.neuron, spike.neuron + 1].map(|neuron| (end_of(spike.step), height(neuron)));
                PathElement::new(ends, colour)
            }))?;
            if number % probes.len().div_ceil(MOST_NAMES) == 0 {
                raster.draw_series([PathElement::new(
                    [(0.0, floor + 1.0), (duration, floor + 1.0)],
                    BLACK.mix(0.2),
                )])?;
                let (x, y) = raster.backend_coord(&(0.0, floor + 0.5));
                let style = TextStyle::from(FONT).color(colour).pos(Pos::new(HPos::Right, VPos::Center));
                canvas.draw_text(&name.chars().take(NAME_LETTERS).collect::<String>(), &style, (x - 8, y))?;
            }
        }
        Ok(())
    }
}
