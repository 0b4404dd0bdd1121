//! An item's work in eight parts, which a GPU runs side by side.
//!
//! Strands are recorded as a plain loop that leaves its results in small local arrays, and that is how the CPU runs
//! them. The rules checked here make the passes independent, so a GPU may give each one a thread.

use super::memory::Local;
use super::recorder::{self, Nest};
use super::{Bundle, Number, Tracer, Val};
use crate::ir::{Memory, Operand, STRANDS, Statement, Type};
use std::collections::{BTreeSet, HashSet};
use std::panic::Location;

/// One of the eight parts of an item's work, from [`Tracer::strands`].
#[derive(Debug, Clone, Copy)]
pub struct Strand(Val<u32>);

impl Strand {
    /// How many strands there are.
    pub const COUNT: u32 = STRANDS as u32;

    /// The strand's number, from 0 to 7.
    pub fn number(self) -> Val<u32> {
        self.0
    }

    /// The strand's own column number `nth`: `number + 8 nth`.
    #[track_caller]
    pub fn column(self, nth: impl Into<Val<u32>>) -> Val<u32> {
        let column = nth.into() * Self::COUNT + self.0;
        recorder::with(Location::caller(), |recorder| {
            let [column, number] = [column, self.0].map(|value| recorder.operand(Type::U32, value.repr));
            if let Some(open) = recorder.strands.as_mut().filter(|open| open.number == number) {
                open.own_columns.insert(column);
            }
        });
        column
    }

    /// An inner loop over the strand's own columns below `length`.
    #[track_caller]
    pub fn for_columns(self, length: impl Into<Val<u32>>, body: impl Fn(Val<u32>)) {
        let length = length.into();
        let count = (length >> 3) + self.0.lt(length & 7).cast::<u32>();
        Tracer::current().for_range(0, count, |nth| body(self.column(nth)));
    }
}

/// What the outermost open strands have done to rows.
pub(crate) struct OpenStrands {
    number: Operand,
    own_columns: HashSet<Operand>,
    written: BTreeSet<usize>,
    /// The buffers used at columns that may be another strand's.
    crossed: BTreeSet<usize>,
}

impl OpenStrands {
    pub(super) fn note(&mut self, buffer: usize, column: Operand, write: bool) {
        self.written.extend(write.then_some(buffer));
        self.crossed.extend((!self.own_columns.contains(&column)).then_some(buffer));
    }
}

impl Tracer {
    /// Runs `body` for each of eight [`Strand`]s, and gives their results.
    ///
    /// A GPU then spends eight threads on the item, which read rows together and end eight times sooner. It does so for
    /// the outermost strands of a kernel without history, tallies and records. The bits are the same either way.
    ///
    /// The strands must be independent. It is a tracing error for them to change a variable or local array from
    /// outside, to break out, or to use rows that they write at anything but their own [columns](Strand::column).
    #[track_caller]
    pub fn strands<B: Bundle>(&self, body: impl Fn(Strand) -> B) -> [B; 8] {
        let line = Location::caller();
        let outermost = recorder::with(line, |recorder| recorder.strands.is_none());
        let results: Vec<_> =
            B::types().into_iter().map(|ty| Local::untyped(ty, STRANDS, outermost)).collect();
        let counter = self.var(0u32);
        recorder::with(line, |recorder| recorder.open(Nest::Loop));
        let number = counter.get();
        self.when(number.ge(Strand::COUNT), || self.break_loop());
        let outer = recorder::with(line, |recorder| {
            let number = recorder.operand(Type::U32, number.repr);
            let (written, crossed) = Default::default();
            recorder.strands.get_or_insert(OpenStrands {
                number,
                own_columns: HashSet::new(),
                written,
                crossed,
            });
            recorder.fence_off()
        });
        let parts = body(Strand(number)).parts();
        let index = number.cast::<u64>();
        recorder::with(line, |recorder| {
            recorder.fence = outer;
            let index = recorder.operand(Type::U64, index.repr);
            for (&local, (ty, part)) in results.iter().zip(parts) {
                let value = recorder.operand(ty, part);
                recorder.push(Statement::Write { memory: Memory::Local(local), index, value });
            }
            if let Some(open) = recorder.strands.take_if(|_| outermost)
                && let Some(&buffer) = open.written.intersection(&open.crossed).next()
            {
                let name = &recorder.program.buffers[buffer].name;
                recorder.reject(format!("strands that write {name:?} may use it only at their own columns"));
            }
        });
        counter.set(number + 1);
        recorder::with(line, |recorder| {
            let body = recorder.close();
            recorder.push(Statement::Loop { body, site: None, strand: outermost.then_some(counter.first) });
            std::array::from_fn(|strand| {
                let (mut locals, index) = (results.iter(), Operand::constant(Type::U64, strand as u64));
                B::build(&mut |ty| {
                    let memory = Memory::Local(*locals.next().expect("there is one for each part"));
                    recorder.define(ty, |result| Statement::Read { result, memory, index })
                })
            })
        })
    }

    /// The sum of `term(i)` for each `i` below `length`, worked out by [strands](Self::strands).
    ///
    /// Each strand adds its own terms in order. Then neighbouring sums are added, and again, and again.
    #[track_caller]
    pub fn sum<T: Number>(&self, length: impl Into<Val<u32>>, term: impl Fn(Val<u32>) -> Val<T>) -> Val<T> {
        self.reduce(length.into(), Val::ZERO, |left, right| left + right, term)
    }

    #[track_caller]
    pub(crate) fn reduce<T: Number>(
        &self,
        length: Val<u32>,
        neutral: Val<T>,
        combine: impl Fn(Val<T>, Val<T>) -> Val<T>,
        term: impl Fn(Val<u32>) -> Val<T>,
    ) -> Val<T> {
        let [a, b, c, d, e, f, g, h] = self.strands(|strand| {
            let total = self.var(neutral);
            strand.for_columns(length, |index| {
                let term = term(index);
                total.update(|total| combine(total, term));
            });
            total.get()
        });
        combine(combine(combine(a, b), combine(c, d)), combine(combine(e, f), combine(g, h)))
    }
}
