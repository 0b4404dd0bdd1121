//! Moving a candidate's real coordinates onto the constraints.
//!
//! Gauss-Newton steps take the shortest way, in units of the coordinates' ranges, to where the constraints that the
//! candidate has broken just hold.

use super::{Constraints, ROOM, epsilon, measure, tolerance};
use crate::engine::{Scope, Slot};
use crate::error::require;
use crate::genome::Space;
use crate::{Genome, Real, Reals, Result};
use astragal_kernel::{Local, LoopedFormula, Rows, Tracer, Val, Var};

const MOST_STEPS: u32 = 20;

/// Traces the projection of a member's candidate.
pub(super) fn project<F: Real>(scope: &Scope, genome: &Reals<F>, constraints: &Constraints) -> Result<()> {
    let (width, count) = (genome.genes(), constraints.formulas().count());
    let fits = |rows: &usize| (rows + 1) * width + rows * (rows + 1) + count <= ROOM;
    let rows = (1..=count).take_while(fits).last().unwrap_or(0);
    require!(
        rows >= constraints.equalities.len(),
        "{width} coordinates can have at most {rows} equalities; solve some of them for a coordinate, and substitute"
    );
    if rows > 0 {
        let k = &scope.k;
        let projection = Projection {
            k,
            space: Space::new(scope, genome),
            x: scope.rows(Slot::Candidates, genome.width()),
            width: genome.width(),
            most_rows: rows as u32,
            rows: k.var(0u32),
            gradients: k.local(rows * width),
            system: k.local(rows * (rows + 1)),
            free_range: k.local(width),
        };
        projection.run(constraints);
    }
    Ok(())
}

struct Projection<'s, F> {
    k: &'s Tracer,
    space: Space<'s, F>,
    x: Rows<F>,
    width: u32,
    most_rows: u32,
    /// The constraints of this step, each of which has a row in the next two tables.
    rows: Var<Val<u32>>,
    /// The gradients by the coordinates, each in units of its range.
    gradients: Local<f64>,
    /// The products of the gradients, and in the last column what each constraint has to lose.
    system: Local<f64>,
    /// How far each coordinate may be expected to move.
    free_range: Local<f64>,
}

impl<F: Real> Projection<'_, F> {
    fn each_gene(&self, body: impl Fn(Val<u32>)) {
        self.k.for_range(0, self.width, body);
    }

    fn entry(&self, row: Val<u32>, column: impl Into<Val<u32>>) -> Val<u32> {
        row * (self.most_rows + 1) + column.into()
    }

    fn gradient(&self, row: Val<u32>, gene: Val<u32>) -> Val<f64> {
        self.gradients.get(row * self.width + gene)
    }

    fn run(&self, constraints: &Constraints) {
        let (k, was_broken) = (self.k, self.k.local::<bool>(constraints.formulas().count()));
        self.each_gene(|gene| self.free_range.set(gene, self.space.free_range(gene).cast::<f64>()));
        k.for_range(0, MOST_STEPS, |step: Val<u32>| {
            let is_broken = k.var(false);
            self.rows.set(0);
            for (number, formula) in (0u32..).zip(constraints.formulas()) {
                k.when(self.rows.get().lt(self.most_rows), || {
                    let (value, size) = self.measure_into_row(formula);
                    let (breaks, loss, counts) = if (number as usize) < constraints.equalities.len() {
                        (value.abs().gt(tolerance::<F>() / 2.0 * size), value, Val::new(true))
                    } else {
                        // A little inside, lest rounding put it outside again. Less each time, in case the region is thin.
                        let margin = 8.0 * epsilon::<F>() * size / (step + 1).cast::<f64>();
                        (value.gt(0.0), (value + margin).max(0.0), value.gt(0.0) | was_broken.get(number))
                    };
                    was_broken.set(number, counts);
                    is_broken.update(|any| any | breaks);
                    self.system.set(self.entry(self.rows.get(), self.most_rows), loss);
                    self.rows.update(|rows| rows + counts.cast::<u32>());
                });
            }
            k.when(!is_broken.get(), || k.break_loop());
            self.solve();
            k.when(!self.move_candidate(), || k.break_loop());
        });
    }

    /// Measures a constraint, and writes its gradient into the next row.
    fn measure_into_row(&self, formula: &LoopedFormula) -> (Val<f64>, Val<f64>) {
        let first = self.rows.get() * self.width;
        self.each_gene(|gene| self.gradients.set(first + gene, 0.0));
        let add = |gene: Val<u32>, slope: Val<F>| {
            let before = self.gradients.get(first + gene);
            self.gradients.set(first + gene, slope.cast::<f64>().mul_add(self.free_range.get(gene), before));
        };
        measure(self.k, formula, |gene| self.x.get(gene), add)
    }

    /// Leaves in the system's last column the multiple of each gradient that the step takes, by Gauss-Jordan elimination.
    fn solve(&self) {
        let (k, rows, system) = (self.k, self.rows.get(), self.system);
        k.for_range(0, rows, |row| {
            k.for_range(0, rows, |column| {
                let product = k.var(Val::<f64>::ZERO);
                self.each_gene(|gene| {
                    product.update(|sum| self.gradient(row, gene).mul_add(self.gradient(column, gene), sum))
                });
                // A little more on the diagonal keeps constraints that repeat or contradict each other solvable.
                let diagonal = product.get().gt(0.0).select(product.get() * (1.0 + 1e-10), 1.0);
                system.set(self.entry(row, column), row.eq(column).select(diagonal, product.get()));
            })
        });
        k.for_range(0, rows, |pivot| {
            k.for_range(0, rows, |row| {
                let factor = system.get(self.entry(row, pivot)) / system.get(self.entry(pivot, pivot));
                let subtract = |column: Val<u32>| {
                    let entry =
                        system.get(self.entry(row, column)) - factor * system.get(self.entry(pivot, column));
                    system.set(self.entry(row, column), entry);
                };
                k.when(row.ne(pivot), || {
                    k.for_range(pivot, rows, subtract);
                    subtract(Val::new(self.most_rows));
                });
            })
        });
        k.for_range(0, rows, |row| {
            let last = self.entry(row, self.most_rows);
            system.set(last, system.get(last) / system.get(self.entry(row, row)));
        });
    }

    /// Takes the step, and tells whether it has changed anything.
    fn move_candidate(&self) -> Val<bool> {
        let k = self.k;
        let step = |gene: Val<u32>| {
            let sum = k.var(Val::<f64>::ZERO);
            k.for_range(0, self.rows.get(), |row| {
                sum.update(|sum| {
                    sum - self.gradient(row, gene) * self.system.get(self.entry(row, self.most_rows))
                })
            });
            sum.get() * self.free_range.get(gene)
        };
        // No coordinate moves by more than its range, and none at all if a step is not a number.
        let (longest, has_moved) = (k.var(Val::<f64>::new(1.0)), k.var(false));
        self.each_gene(|gene| {
            let part = step(gene).abs() / self.space.free_range(gene).cast::<f64>().max(f64::MIN_POSITIVE);
            longest.update(|longest| longest.max(part.is_nan().select(f64::INFINITY, part)));
        });
        k.when(longest.get().is_finite(), || {
            self.each_gene(|gene| {
                let from = self.x.get(gene);
                let to = (from.cast::<f64>() + step(gene) / longest.get()).cast::<F>();
                let inside = self.space.nearest(gene, to);
                // A coordinate that meets a bound stops short of it, and leaves the next steps to the others.
                k.when(inside.ne(to), || self.free_range.set(gene, self.free_range.get(gene) * 0.03));
                let to = inside.eq(to).select(to, (from - inside).mul_add(0.1, inside));
                self.x.set(gene, to);
                has_moved.update(|any| any | to.ne(from));
            })
        });
        has_moved.get()
    }
}
