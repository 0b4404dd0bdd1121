//! From a point up to the nearest peak of a landscape.

use super::curvature::Curvature;
use super::landscape::{Landscape, Span, direction, is_positive};
use super::poles::Pole;

const MOST_SWEEPS: usize = 40;

/// A search ends once it is this near to the peak, in the logarithm.
const TOLERANCE: f64 = 0.02;

/// A local maximum of an integrand's magnitude.
#[derive(Debug, Clone)]
pub(super) struct Peak {
    /// A little off the poles, if there are any.
    pub point: Vec<f64>,
    /// The logarithm at the point.
    pub log: f64,
    /// For each axis, the [widths](Landscape::widths) below and above.
    pub widths: Vec<[f64; 2]>,
    /// For each axis, the pole that the search has run into along it.
    pub poles: Vec<Option<Pole>>,
}

impl Peak {
    /// The peak above `start`, unless the integrand is 0 all the way.
    pub(super) fn above(land: Landscape<'_>, start: &[f64]) -> Option<Self> {
        let (mut point, axes) = (start.to_vec(), 0..start.len());
        let poles = climb(land, &mut point, None, MOST_SWEEPS);
        axes.clone().filter(|&axis| poles[axis].is_none()).for_each(|axis| polish(land, &mut point, axis));
        let log = Some(land.at(&point)).filter(|&log| is_positive(log) && log.is_finite())?;
        let mut widths = Vec::new();
        for _ in 0..3 {
            let before = point.clone();
            widths = axes.clone().map(|axis| centre_on_plateau(land, &mut point, axis, log)).collect();
            if point == before {
                break;
            }
        }
        Some(Self { point, log, widths, poles })
    }

    pub(super) fn is_singular(&self) -> bool {
        self.poles.iter().any(Option::is_some)
    }

    /// Whether it is level, as where a condition holds.
    pub(super) fn is_plateau(&self, land: Landscape<'_>) -> bool {
        self.widths.iter().enumerate().all(|(axis, [below, above])| {
            let flanks = [-below, *above].map(|width| self.point[axis] + width / 4.0);
            flanks.map(land.along(&self.point, axis)).iter().all(|log| (log - self.log).abs() < 0.01)
        })
    }

    /// Whether many floats lie across it.
    pub(super) fn is_resolved(&self, spans: &[Span]) -> bool {
        spans
            .iter()
            .enumerate()
            .all(|(axis, span)| self.breadth(axis) > 1e4 * span.resolution(self.point[axis]))
    }

    /// The sum of both widths along an axis.
    pub(super) fn breadth(&self, axis: usize) -> f64 {
        (self.widths[axis][0] + self.widths[axis][1]).max(f64::MIN_POSITIVE)
    }

    /// How far from a place on an axis its far side is.
    pub(super) fn reach_from(&self, axis: usize, origin: f64) -> f64 {
        (self.point[axis] - origin).abs() + self.breadth(axis)
    }

    /// The logarithm of the volume of the box that the widths span.
    pub(super) fn log_volume(&self) -> f64 {
        (0..self.point.len()).map(|axis| libm::log(self.breadth(axis))).sum()
    }

    /// Whether the integrand never falls on the way to an infinite limit.
    pub(super) fn never_decays(&self, spans: &[Span]) -> bool {
        spans.iter().zip(&self.point).zip(&self.widths).any(|((span, &x), widths)| {
            (0..2).any(|side| span.limits[side].is_infinite() && widths[side] >= 0.9 * span.room(x, side))
        })
    }

    /// Whether the two are one peak, as far as their widths tell.
    pub(super) fn coincides_with(&self, other: &Self) -> bool {
        (0..self.point.len()).all(|axis| {
            let (ours, theirs) = (self.breadth(axis), other.breadth(axis));
            let apart = (self.point[axis] - other.point[axis]).abs();
            match self.is_singular() && other.is_singular() {
                true => apart <= 4.0 * ours.max(theirs),
                false => apart <= ours.min(theirs) / 2.0 && ours.max(theirs) <= 4.0 * ours.min(theirs),
            }
        })
    }

    /// Whether the landscape rises all along the straight way from `start` to this peak.
    pub(super) fn is_uphill_from(&self, land: Landscape<'_>, start: &[f64]) -> bool {
        let logs = [0.0, 1e-3, 0.03, 0.15, 0.3, 0.5, 0.7, 0.9, 0.99, 1.0].into_iter().map(|part| {
            land.at(&start
                .iter()
                .zip(&self.point)
                .map(|(from, to)| from + part * (to - from))
                .collect::<Vec<_>>())
        });
        let mut last = f64::NEG_INFINITY;
        logs.into_iter().all(|log| std::mem::replace(&mut last, log) <= log + 1e-9)
    }
}

/// Moves `point` uphill along all axes but the `fixed` one, and gives the poles that it meets.
pub(super) fn climb(
    land: Landscape<'_>,
    point: &mut [f64],
    fixed: Option<usize>,
    sweeps: usize,
) -> Vec<Option<Pole>> {
    let first_step = |(span, &x): (&Span, &f64)| {
        1e-3 * span.special_points().fold(span.ordinary(x), |least, special| least.min((x - special).abs()))
    };
    let mut steps: Vec<_> = land.spans.iter().zip(&*point).map(first_step).collect();
    let mut poles = vec![None; point.len()];
    for sweep in 0..sweeps {
        let (before, log_before) = (point.to_vec(), land.at(point));
        for axis in (0..point.len()).filter(|&axis| Some(axis) != fixed) {
            if poles[axis].is_none() {
                poles[axis] = climb_along(land, point, axis, &mut steps[axis]);
            }
        }
        let free: Vec<_> =
            (0..point.len()).filter(|&axis| poles[axis].is_none() && Some(axis) != fixed).collect();
        // Searches along the axes alone would zigzag up a ridge.
        if sweep > 0 && free.len() > 1 && land.at(point) > log_before {
            let mut way = vec![0.0; point.len()];
            free.iter().for_each(|&axis| way[axis] = point[axis] - before[axis]);
            climb_toward(land, point, &way);
        }
        if sweep > 0
            && let Some(way) = Curvature::newton_step(land, point, &free, &steps)
        {
            climb_toward(land, point, &way);
        }
        if sweep > 0 && land.at(point) <= log_before + TOLERANCE / 10.0 {
            break;
        }
    }
    poles
}

/// Moves `point` to the peak along one axis, or to just beside the pole that stands there.
pub(super) fn climb_along(
    land: Landscape<'_>,
    point: &mut [f64],
    axis: usize,
    step: &mut f64,
) -> Option<Pole> {
    let (span, along) = (&land.spans[axis], land.along(point, axis));
    let [low, peak, high] = line_maximum(&along, point[axis], *step, span.ends, |x| span.resolution(x));
    (point[axis], *step) = (peak, high - low);
    let pole = (*step < 1e-3 * span.ordinary(peak)).then(|| Pole::near(land, point, axis)).flatten()?;
    point[axis] = pole.beside(256.0);
    Some(pole)
}

fn climb_toward(land: Landscape<'_>, point: &mut [f64], way: &[f64]) {
    let moved = |part: f64| -> Vec<_> {
        land.spans.iter().zip(&*point).zip(way).map(|((span, x), way)| span.clamp(x + part * way)).collect()
    };
    let best = moved(
        line_maximum(&|part| land.at(&moved(part)), 0.0, 1.0, [-1e9, 1e9], |part| 1e-6 * (1.0 + part.abs()))
            [1],
    );
    point.copy_from_slice(&best);
}

/// A local maximum of `log` uphill from `start`, between two points that enclose it.
fn line_maximum(
    log: &dyn Fn(f64) -> f64,
    start: f64,
    step: f64,
    ends: [f64; 2],
    resolution: impl Fn(f64) -> f64,
) -> [f64; 3] {
    let at = |x: f64| (x.clamp(ends[0], ends[1]), log(x.clamp(ends[0], ends[1])));
    let (mut best, mut step, mut growth) = (at(start), step.max(4.0 * resolution(start)), 2.0);
    let mut sides = [0, 1].map(|side| at(start + direction(side) * step));
    // Outward until each side is lower or at its end. Rounding may leave a steep slope level over many decades.
    while let Some(side) = (0..2)
        .filter(|&side| sides[side].1 > best.1 || (sides[side].1 == best.1 && sides[side].0 != ends[side]))
        .max_by(|&a, &b| sides[a].1.total_cmp(&sides[b].1))
    {
        if sides[side].1 > best.1 {
            (sides[1 - side], best) = (best, sides[side]);
        }
        (step, growth) = (step * growth, growth * 1.25);
        sides[side] = at(best.0 + direction(side) * step);
    }
    if sides[0].0 < 0.0 && 0.0 < sides[1].0 {
        best =
            Some(at(resolution(0.0))).filter(|zero| zero.1 > best.1 && zero.0 < sides[1].0).unwrap_or(best);
    }
    // A pole at 0 or at an end would else take hundreds of steps to close in on.
    if ends.contains(&best.0) || best.0 == resolution(0.0) {
        for (side, end) in sides.iter_mut().enumerate() {
            let next = at(best.0 + direction(side) * 16.0 * resolution(best.0));
            if next.1 < best.1 - 1e-3 {
                *end = next;
            }
        }
    }
    // Golden sections.
    loop {
        let gaps = sides.map(|side| (side.0 - best.0).abs());
        let side = usize::from(gaps[1] > gaps[0]);
        let is_level = |side: usize| best.1 <= sides[side].1 + TOLERANCE;
        if gaps[side] <= 2.0 * resolution(best.0) || (is_level(0) && is_level(1)) {
            return [sides[0].0, best.0, sides[1].0];
        }
        let next = at(best.0 + 0.382 * (sides[side].0 - best.0));
        if next.1 > best.1 {
            (sides[1 - side], best) = (best, next);
        } else {
            sides[side] = next;
        }
    }
}

/// Moves `point` to the best of the next few floats, where a peak is as narrow as that.
fn polish(land: Landscape<'_>, point: &mut [f64], axis: usize) {
    let (span, x, along) = (&land.spans[axis], point[axis], land.along(point, axis));
    let mut best = along(x) + TOLERANCE;
    for near in (-8..=8).map(|step| span.clamp(x + f64::from(step) * span.resolution(x) / 2.0)) {
        if let log @ ..f64::INFINITY = along(near)
            && log > best
        {
            (point[axis], best) = (near, log);
        }
    }
}

/// Moves `point` to the middle if the peak is level along the axis, and gives the widths there.
fn centre_on_plateau(land: Landscape<'_>, point: &mut [f64], axis: usize, log: f64) -> [f64; 2] {
    let (x, along, [below, above]) = (point[axis], land.along(point, axis), land.widths(point, axis));
    let span = &land.spans[axis];
    let middle = x + (above - below) / 2.0;
    let is_endless =
        (0..2).any(|side| span.limits[side].is_infinite() && [below, above][side] >= span.room(x, side));
    if is_endless
        || [x - 0.9 * below, middle, x + 0.9 * above].into_iter().any(|x| (along(x) - log).abs() > 1e-9)
    {
        return [below, above];
    }
    point[axis] = middle;
    [below.midpoint(above); 2]
}
