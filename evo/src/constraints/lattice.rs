//! Moving a candidate's integers onto the constraints, by a tabu search.
//!
//! The *shortfall* is the sum of the squares of what the constraints lack, each in units of its steepest slope. A move
//! changes the one integer that lowers the linearised shortfall most, or raises it least: an exchange of two takes such a
//! move uphill. The last few moves cannot be undone. The walk ends where the constraints hold, or else goes back to the
//! least shortfall that it has seen.

use super::{Constraints, ROOM, measure, tolerance};
use crate::engine::{Draws, Scope, Slot};
use crate::genome::Space;
use crate::{Genome, Real, Reals};
use astragal_kernel::{Local, LoopedFormula, Rows, Tracer, Val};
use astragal_rng::Random;

const MOST_MOVES: u32 = 32;

/// A move cannot be undone by the next ones, whose number each walk draws from 1 to this.
const LONGEST_TABU: u32 = 4;

/// A coordinate, and what is added to it.
pub(super) type Move<F> = (Val<u32>, Val<F>);

/// The constraints that a walk tries to meet.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Enforced {
    All,
    /// The constraints on which no real coordinate has a slope.
    OfIntegersAlone,
}

/// Traces the walk of a member's candidate. `kept` counts as the move before the first, so it is not undone at once.
pub(super) fn walk<F: Real>(
    scope: &Scope,
    genome: &Reals<F>,
    constraints: &Constraints,
    enforced: Enforced,
    kept: Move<F>,
) {
    let (k, count, logged) = (&scope.k, constraints.formulas().count(), MOST_MOVES as usize + 1);
    let window = (ROOM.saturating_sub(count + 2 * logged) / 3).clamp(1, genome.genes());
    let random = scope.stream(Draws::Repair, 1);
    let walk = Walk {
        k,
        space: Space::new(scope, genome),
        x: scope.rows(Slot::Candidates, genome.width()),
        enforced,
        width: genome.width(),
        window: window as u32,
        first: random.below(genome.width()),
        units: k.local(count),
        slopes: k.local(window),
        pulls: k.local(window),
        curvatures: k.local(window),
        moved: k.local(logged),
        lengths: k.local(logged),
    };
    walk.run(constraints, kept, random.below(LONGEST_TABU) + 1);
}

struct Walk<'s, F> {
    k: &'s Tracer,
    space: Space<'s, F>,
    x: Rows<F>,
    enforced: Enforced,
    width: u32,
    /// How many coordinates may move, from the `first` on in a circle: all, if there is room. Ties go to the earliest.
    window: u32,
    first: Val<u32>,
    /// The steepest slope of each constraint, where the walk began.
    units: Local<f64>,
    /// By the place in the window: one constraint's slope, and half the shortfall's first and second derivatives.
    slopes: Local<f64>,
    pulls: Local<f64>,
    curvatures: Local<f64>,
    /// The moves so far.
    moved: Local<u32>,
    lengths: Local<F>,
}

impl<F: Real> Walk<'_, F> {
    /// Runs `body` with a coordinate's place in the window, if it has one.
    fn at_place(&self, gene: Val<u32>, body: impl Fn(Val<u32>)) {
        let place = gene.ge(self.first).select(gene, gene + self.width) - self.first;
        if self.window == self.width {
            body(place)
        } else {
            self.k.when(place.lt(self.window), || body(place))
        }
    }

    fn run(&self, constraints: &Constraints, kept: Move<F>, tabu: Val<u32>) {
        let k = self.k;
        let (least, best, made) = (k.var(Val::<f64>::new(f64::INFINITY)), k.var(0u32), k.var(0u32));
        self.moved.set(0, kept.0);
        self.lengths.set(0, kept.1);
        k.for_range(0, MOST_MOVES + 1, |moves: Val<u32>| {
            let shortfall = k.var(Val::<f64>::ZERO);
            for (number, formula) in (0u32..).zip(constraints.formulas()) {
                let is_equality = (number as usize) < constraints.equalities.len();
                let lack = self.linearise(formula, number, is_equality, moves.eq(0));
                shortfall.update(|sum| lack.mul_add(lack, sum));
            }
            k.when(shortfall.get().lt(least.get()), || {
                least.set(shortfall.get());
                best.set(moves);
            });
            k.when(!shortfall.get().gt(0.0) | moves.eq(MOST_MOVES), || k.break_loop());
            k.for_range((moves + 1).max(tabu) - tabu, moves + 1, |earlier| self.forbid_undoing(earlier));
            let (gene, length) = self.best_move();
            self.x.set(gene, self.x.get(gene) + length);
            self.moved.set(moves + 1, gene);
            self.lengths.set(moves + 1, length);
            made.set(moves + 1);
        });
        k.for_range(best.get(), made.get(), |number| {
            let gene = self.moved.get(number + 1);
            self.x.set(gene, self.x.get(gene) - self.lengths.get(number + 1));
        });
    }

    /// Adds a constraint to the pulls and curvatures, and gives what it lacks in its unit.
    fn linearise(
        &self,
        formula: &LoopedFormula,
        number: u32,
        is_equality: bool,
        is_start: Val<bool>,
    ) -> Val<f64> {
        let (k, x) = (self.k, |gene: Val<u32>| self.x.get(gene));
        let (steepest, has_reals) = (k.var(Val::<F>::ZERO), k.var(false));
        let (value, size) = measure(k, formula, x, |gene, slope| {
            steepest.update(|steepest| steepest.max(self.space.is_whole(gene).select(slope.abs(), 0.0)));
            if self.enforced == Enforced::OfIntegersAlone {
                has_reals.update(|any| any | (self.space.free_range(gene).gt(0.0) & slope.ne(0.0)));
            }
            self.at_place(gene, |place| self.slopes.set(place, self.slopes.get(place) + slope.cast::<f64>()));
        });
        k.when(is_start, || {
            let steepest = steepest.get().cast::<f64>();
            self.units.set(number, (steepest.gt(0.0) & steepest.is_finite()).select(steepest, 1.0));
        });
        let is_broken =
            !if is_equality { value.abs().le(tolerance::<F>() * size.min(f64::MAX)) } else { value.le(0.0) };
        let counts = !has_reals.get() & (is_broken | Val::new(is_equality));
        let scale = counts.select(1.0 / self.units.get(number), 0.0);
        let lack = is_broken.select(value * scale, 0.0);
        // A second pass visits only the coordinates that the formula reads, and the first visit of each takes its slope.
        formula.apply_with_gradient(x, |gene, _| {
            self.at_place(gene, |place| {
                let slope = counts.select(self.slopes.get(place) * scale, 0.0);
                self.slopes.set(place, 0.0);
                self.pulls.set(place, lack.mul_add(slope, self.pulls.get(place)));
                self.curvatures.set(place, slope.mul_add(slope, self.curvatures.get(place)));
            })
        });
        lack
    }

    fn forbid_undoing(&self, number: Val<u32>) {
        self.at_place(self.moved.get(number), |place| {
            let pull = self.pulls.get(place);
            self.pulls.set(place, (pull * self.lengths.get(number).cast::<f64>()).gt(0.0).select(0.0, pull));
        });
    }

    /// The best move against a pull, or one of length 0. It clears the pulls and curvatures.
    fn best_move(&self) -> Move<F> {
        let k = self.k;
        let (least, best) =
            (k.var(Val::<f64>::new(f64::INFINITY)), k.var((Val::<u32>::ZERO, Val::<F>::ZERO)));
        k.for_range(0, self.window, |place: Val<u32>| {
            let (pull, curvature) = (self.pulls.get(place), self.curvatures.get(place));
            self.pulls.set(place, 0.0);
            self.curvatures.set(place, 0.0);
            let gene = (place + self.first) % self.width;
            k.when(pull.abs().gt(0.0) & self.space.is_whole(gene), || {
                let (from, wanted) = (self.x.get(gene), (pull / curvature).abs().max(1.0).copysign(pull));
                let length = self.space.nearest(gene, from - wanted.cast::<F>()) - from;
                let rise = length.cast::<f64>() * length.cast::<f64>().mul_add(curvature, 2.0 * pull);
                k.when(length.ne(0.0) & rise.lt(least.get()), || {
                    least.set(rise);
                    best.set((gene, length));
                });
            });
        });
        best.get()
    }
}
