//! The kernel of one sample from a mixture, and its tables.
//!
//! Points and densities are in `f64` whatever the integrand's type, and densities are logarithms, since a product over
//! the axes may be out of range.

use super::{Channel, Line, Mixture};
use crate::Result;
use crate::integral::axis::Axis;
use crate::integral::grid::BINS;
use crate::integral::sampling::{self, Integrand};
use crate::integral::survey::MOST_CURVED;
use crate::integral::tallies::{self, Scores};
use astragal_gpu_runtime::{Buffer, Device};
use astragal_kernel::{Array, Float, Kernel, KernelJob, Tracer, Val};
use ndarray::{Array2, Array3};

/// The table of lines, indexed by line, by [`EDGE`], [`BELOW`] or [`LOG_DENSITY`], and by edge.
const LINES: &str = "integral: lines";
const EDGE: u32 = 0;
/// The share of the bins below an edge.
const BELOW: u32 = 1;
const LOG_DENSITY: u32 = 2;
/// For each channel: the share of those before it, the logarithm of its constant factors, and its sphere's dimensions.
const CHANNELS: &str = "integral: channels";
/// For each channel and axis: whether it is one of the sphere's, the centre, the fold, and then the [`band`] of the axis's
/// row in the whitening and in the shaping.
const SPHERES: &str = "integral: spheres";
/// For each axis: its limits, the least and the most value of the integrand's type, its core, and the range of its zones.
const AXES: &str = "integral: axes";
/// For each zone: its interval, its edge or NaN, the logarithm of its factor, and its relative error.
const ZONES: &str = "integral: zones";
const HAS_POLES: &str = "integral: has poles";
const LOG_UNIT: &str = "integral: unit";

/// Stands for the logarithm of 0. Sums of it stay finite.
const NOWHERE: f64 = -1e300;

/// How many entries of a sphere's matrices, from the diagonal on, may be other than 0.
fn band(dimensions: usize) -> usize {
    if dimensions <= MOST_CURVED { dimensions } else { 1 }
}

fn row<const N: usize>(array: Array<f64, 2>, row: Val<u32>) -> [Val<f64>; N] {
    std::array::from_fn(|column| array.get([row, Val::new(column as u32)]))
}

#[derive(Clone, Copy)]
struct Tables<'k> {
    k: &'k Tracer,
    dimensions: usize,
    lines: Array<f64, 3>,
    channels: Array<f64, 2>,
    spheres: Array<f64, 3>,
}

impl Tables<'_> {
    /// The number of a channel's line for an axis. The line after the last axis is that of the radius.
    fn line(self, channel: Val<u32>, axis: usize) -> Val<u32> {
        channel * (self.dimensions as u32 + 1) + axis as u32
    }

    fn entry(self, line: Val<u32>, kind: u32, edge: Val<u32>) -> Val<f64> {
        self.lines.get([line, Val::new(kind), edge])
    }

    /// The last bin whose entry of this kind is not above `value`.
    fn bin(self, line: Val<u32>, kind: u32, value: Val<f64>) -> Val<u32> {
        (0..BINS.ilog2()).rev().fold(Val::new(0), |bin, bit| {
            let higher = bin + (1u32 << bit);
            self.entry(line, kind, higher).le(value).select(higher, bin)
        })
    }

    /// The value for a `u` in (0, 1), and its bin.
    fn draw(self, line: Val<u32>, u: Val<f64>) -> (Val<f64>, Val<u32>) {
        let bin = self.bin(line, BELOW, u);
        let [[left, right], [before, after]] =
            [EDGE, BELOW].map(|kind| [bin, bin + 1].map(|edge| self.entry(line, kind, edge)));
        let x = ((u - before) / (after - before)).mul_add(right - left, left);
        // The right edge belongs to the next bin.
        (x.lt(right).select(x, left), bin)
    }

    fn log_density_on(self, line: Val<u32>, x: Val<f64>) -> Val<f64> {
        let [first, last] = [0, BINS as u32].map(|edge| self.entry(line, EDGE, Val::new(edge)));
        (x.ge(first) & x.le(last)).select(self.entry(line, LOG_DENSITY, self.bin(line, EDGE, x)), NOWHERE)
    }

    fn sphere(self, channel: Val<u32>, axis: usize, column: usize) -> Val<f64> {
        self.spheres.get([channel, Val::new(axis as u32), Val::new(column as u32)])
    }

    fn is_on_sphere(self, channel: Val<u32>, axis: usize) -> Val<bool> {
        if self.dimensions > 1 { self.sphere(channel, axis, 0).ne(0.0) } else { Val::new(false) }
    }

    /// One element of the whitening (0) or the shaping (1) times a vector.
    fn times(self, channel: Val<u32>, matrix: usize, axis: usize, vector: &[Val<f64>]) -> Val<f64> {
        let band = band(self.dimensions);
        let terms = vector[axis..].iter().take(band).enumerate();
        terms.fold(Val::ZERO, |sum, (place, &element)| {
            self.sphere(channel, axis, 3 + matrix * band + place).mul_add(element, sum)
        })
    }

    /// A point from a channel, and the bin of each of its lines. `units` has a number in (0, 1) for each line.
    fn point(self, channel: Val<u32>, units: &[Val<f64>]) -> (Vec<Val<f64>>, Vec<Val<u32>>) {
        let (k, axes) = (self.k, 0..self.dimensions);
        let (values, bins): (Vec<_>, Vec<_>) =
            (0..=self.dimensions).map(|axis| self.draw(self.line(channel, axis), units[axis])).unzip();
        let point: Vec<_> = axes.clone().map(|axis| k.var(values[axis])).collect();
        if self.dimensions > 1 {
            k.when(row::<3>(self.channels, channel)[2].gt(0.0), || {
                let normal =
                    |axis: usize| self.is_on_sphere(channel, axis).select(units[axis].inverse_normal(), 0.0);
                let normals: Vec<_> = axes.clone().map(normal).collect();
                let stretch = values[self.dimensions]
                    / normals.iter().fold(Val::ZERO, |sum, z| z.mul_add(*z, sum)).sqrt();
                for axis in axes.clone() {
                    let (offset, fold) =
                        (self.times(channel, 1, axis, &normals) * stretch, self.sphere(channel, axis, 2));
                    let x = self.sphere(channel, axis, 1) + fold.eq(0.0).select(offset, fold * offset.abs());
                    point[axis].set(self.is_on_sphere(channel, axis).select(x, values[axis]));
                }
            });
        }
        (point.into_iter().map(|x| x.get()).collect(), bins)
    }

    /// The logarithm of a channel's share times its density at a point.
    fn log_density_of(self, channel: Val<u32>, point: &[Val<f64>]) -> Val<f64> {
        let (k, [_, constant, size]) = (self.k, row(self.channels, channel));
        let log = k.var(constant);
        for (axis, &x) in point.iter().enumerate() {
            k.when(!self.is_on_sphere(channel, axis), || {
                log.set(log.get() + self.log_density_on(self.line(channel, axis), x))
            });
        }
        if self.dimensions > 1 {
            k.when(size.gt(0.0), || {
                let offset: Vec<_> =
                    point.iter().enumerate().map(|(axis, &x)| x - self.sphere(channel, axis, 1)).collect();
                let round = (0..self.dimensions).map(|axis| self.times(channel, 0, axis, &offset));
                let radius = round.fold(Val::ZERO, |sum, y| y.mul_add(y, sum)).sqrt().clamp(1e-160, 1e160);
                log.set(
                    log.get() + self.log_density_on(self.line(channel, self.dimensions), radius)
                        - (size - 1.0) * radius.ln(),
                );
            });
        }
        log.get()
    }

    /// The logarithm of the mixture's density at a point.
    fn log_density(self, point: &[Val<f64>]) -> Val<f64> {
        // The largest term so far, and the sum of the terms relative to it.
        let (largest, sum) = (self.k.var(Val::<f64>::from(NOWHERE)), self.k.var(Val::<f64>::ZERO));
        self.k.for_range(0u32, self.channels.extent(0), |channel| {
            let log = self.log_density_of(channel, point);
            let ratio = (-(log - largest.get()).abs()).exp();
            sum.set(log.gt(largest.get()).select(sum.get().mul_add(ratio, 1.0), sum.get() + ratio));
            largest.set(largest.get().max(log));
        });
        largest.get() + sum.get().ln()
    }
}

/// What the limits and the zones make of a point.
struct Placed<F> {
    point: Vec<Val<F>>,
    is_in_box: Val<bool>,
    is_in_core: Val<bool>,
    log_factor: Val<f64>,
    error: Val<f64>,
}

fn place<F: Float>(k: &Tracer, drawn: &[Val<f64>]) -> Placed<F> {
    let (axes, zones) = (k.array_of_width(AXES, 9), k.array_of_width(ZONES, 5));
    let (log_factor, error) = (k.var(Val::<f64>::ZERO), k.var(Val::<f64>::ZERO));
    let (mut point, mut is_in_box, mut is_in_core) = (Vec::new(), Val::new(true), Val::new(true));
    for (axis, &x) in drawn.iter().enumerate() {
        let [low, high, least, most, core_low, core_high, margin, first, end] =
            row(axes, Val::new(axis as u32));
        let moved = k.var(x);
        k.for_range(first.cast::<u32>(), end.cast::<u32>(), |zone| {
            let [from, to, edge, factor, part] = row(zones, zone);
            k.when(x.ge(from) & x.le(to), || {
                moved.set(edge.is_nan().select(x, edge));
                log_factor.set(log_factor.get() + factor);
                error.set(error.get().max(part));
                k.break_loop();
            });
        });
        point.push(moved.get().clamp(least, most).cast());
        is_in_box &= x.ge(low) & x.le(high);
        is_in_core &= x.ge(core_low) & x.le(core_high) & x.abs().min(x - low).min(high - x).ge(margin);
    }
    Placed { point, is_in_box, is_in_core, log_factor: log_factor.get(), error: error.get() }
}

#[track_caller]
pub(in crate::integral) fn trace<F: Float>(
    name: &str,
    dimensions: usize,
    integrand: &Integrand<'_, F>,
) -> Result<Kernel> {
    Ok(Kernel::trace(name, |k| {
        let (lines, channels, spheres) = (
            k.array_of_width(LINES, BINS as u32 + 1),
            k.array_of_width(CHANNELS, 3),
            k.array_of_width(SPHERES, 3 + 2 * band(dimensions) as u32),
        );
        let (tables, sobol) = (Tables { k, dimensions, lines, channels, spheres }, sampling::sobol_point(k));
        let mut units: Vec<Val<f64>> = (0..dimensions + 2).map(|_| sobol.next()).collect();
        let (choice, chosen) = (units.remove(dimensions), k.var(0u32));
        k.for_range(1u32, channels.extent(0), |channel| {
            chosen.set(row::<1>(channels, channel)[0].le(choice).select(channel, chosen.get()));
        });
        let channel = chosen.get();
        let (drawn, bins) = tables.point(channel, &units);
        let placed = place::<F>(k, &drawn);
        let value = sampling::evaluate(k, &placed.point, integrand).cast::<f64>();

        let log_weight = placed.log_factor - tables.log_density(&drawn) - k.param::<f64>(LOG_UNIT);
        let is_lost = !value.is_finite() & placed.is_in_box & (placed.is_in_core | placed.error.gt(0.0));
        let counts = value.is_finite() & placed.is_in_box;
        let sample = counts.select((value.abs().ln() + log_weight).exp().copysign(value), 0.0);
        let is_at_pole = placed.error.gt(0.0) | (k.param::<bool>(HAS_POLES) & !value.is_nan());
        k.assert(sample.is_finite() & (!is_lost | is_at_pole), sampling::NOT_FINITE);

        let scores = Scores::open(k, true);
        let bins: Vec<_> = bins
            .into_iter()
            .enumerate()
            .map(|(axis, bin)| tables.line(channel, axis) * BINS as u32 + bin)
            .collect();
        tallies::train_mixture(k, sample, (channel, channels.extent(0)), &bins);
        tallies::uncertainty(k, sample.abs() * placed.error, is_lost);
        scores.add(k, sample);
    })?)
}

/// `strata` is the number of points in each scrambling of the pass.
fn line_table(mixture: &Mixture, strata: u64) -> Array3<f64> {
    let (lines_each, unused) = (mixture.cores.len() + 1, Line::new(&[0.0, 1.0], &[1.0]));
    let mut table = Array3::zeros((mixture.channels.len() * lines_each, 3, BINS + 1));
    let lines = mixture.channels.iter().flat_map(|channel| {
        channel.lines.iter().chain([channel.sphere.as_ref().map_or(&unused, |sphere| &sphere.radius)])
    });
    for (mut table, line) in table.outer_iter_mut().zip(lines) {
        table.row_mut(EDGE as usize).assign(&ndarray::aview1(&line.edges));
        let below = line.shares_below(strata, mixture.cores.len() * mixture.channels.len());
        table.row_mut(BELOW as usize).assign(&ndarray::aview1(&below));
        for bin in 0..BINS {
            let log =
                libm::log(below[bin + 1] - below[bin]) - libm::log(line.edges[bin + 1] - line.edges[bin]);
            table[[LOG_DENSITY as usize, bin]] = log.max(NOWHERE);
        }
    }
    table
}

fn sphere_table(channels: &[Channel], dimensions: usize) -> Array3<f64> {
    let band = band(dimensions);
    let mut table = Array3::zeros((channels.len(), dimensions, 3 + 2 * band));
    for (mut table, sphere) in
        table.outer_iter_mut().zip(channels).filter_map(|(table, it)| Some((table, it.sphere.as_ref()?)))
    {
        for (i, it) in sphere.axes.iter().enumerate() {
            let mut row = table.row_mut(it.axis);
            (row[0], row[1], row[2]) = (1.0, it.centre, it.fold);
            for (j, other) in
                sphere.axes.iter().enumerate().skip(i).filter(|(_, other)| other.axis - it.axis < band)
            {
                row[3 + other.axis - it.axis] = sphere.whitening[i * sphere.axes.len() + j];
                row[3 + band + other.axis - it.axis] = sphere.shaping[i * sphere.axes.len() + j];
            }
        }
    }
    table
}

pub(in crate::integral) fn supply(
    job: KernelJob<'static>,
    axes: &[Axis],
    mixture: &Mixture,
    pass_size: u64,
) -> Result<KernelJob<'static>> {
    let mut before = 0.0;
    let channels = mixture.channels.iter().map(|Channel { share, sphere, .. }| {
        let (constant, size) = sphere.as_ref().map_or((0.0, 0), |it| (it.log_constant(), it.axes.len()));
        before += share;
        [before - share, libm::log(*share) + constant, size as f64]
    });
    let channels = Array2::from(channels.collect::<Vec<_>>());
    // An array cannot be empty.
    let (mut rows, mut zones) = (Vec::new(), vec![[0.0; 5]]);
    for (number, (axis, core)) in axes.iter().zip(&mixture.cores).enumerate() {
        let (first, [mut low, mut high], [least, most]) = (zones.len(), axis.limits(), axis.inner());
        for zone in mixture.zones.iter().filter(|zone| zone.axis == number) {
            zones.push([
                zone.interval[0],
                zone.interval[1],
                zone.edge.unwrap_or(f64::NAN),
                zone.log_factor,
                zone.error,
            ]);
            [low, high] = zone.narrowed([low, high]);
        }
        rows.push([
            low,
            high,
            least,
            most,
            core.interval[0],
            core.interval[1],
            core.margin,
            first as f64,
            zones.len() as f64,
        ]);
    }
    let cpu = Device::cpu();
    Ok(job
        .array(
            LINES,
            Buffer::<f64>::from_array(&cpu, &line_table(mixture, pass_size / sampling::SCRAMBLINGS))?,
        )
        .array(CHANNELS, Buffer::<f64>::from_array(&cpu, &channels)?)
        .array(SPHERES, Buffer::<f64>::from_array(&cpu, &sphere_table(&mixture.channels, axes.len()))?)
        .array(AXES, Buffer::<f64>::from_array(&cpu, &Array2::from(rows))?)
        .array(ZONES, Buffer::<f64>::from_array(&cpu, &Array2::from(zones))?)
        .param(HAS_POLES, mixture.has_poles)
        .param(LOG_UNIT, f64::from(mixture.exponent) * std::f64::consts::LN_2))
}
