//! The whole C source of a kernel.

use super::call::{QUEUE_LIMIT, queue_length};
use super::indices::narrow_indices;
use super::section::{Printer, Section};
use super::values::{constant_vector, word_type};
use crate::cpu::{LANES, Simd, Tape};
use crate::ir::{Operand, Program, Statement, walk};
use crate::tally::GROUPS;
use std::collections::BTreeSet;
use std::iter::repeat_n;

const SCALAR: &str = include_str!("scalar.h");
const VECTOR: &str = include_str!("vector.h");
const HARNESS: &str = include_str!("harness.h");

/// The vectors that go through a section side by side, so that the CPU has work while one waits for a result.
const PARTS: usize = 2;

/// The names of the sections in the source.
pub(super) const SECTIONS: [&str; 3] = ["start", "step", "end"];

/// What the source needs to know of an instruction set.
#[derive(Clone, Copy)]
pub(super) struct Target {
    /// The 32-bit lanes of one vector.
    lanes: usize,
    header: &'static str,
    pub flags: &'static [&'static str],
}

impl Target {
    /// There is none for a CPU without a fused multiply-add.
    pub(super) fn of(simd: Simd) -> Option<Self> {
        let (lanes, header, flags): (_, _, &[_]) = match simd {
            Simd::Avx512 => (
                16,
                include_str!("x86.h"),
                &["-mavx512f", "-mavx512cd", "-mavx512bw", "-mavx512dq", "-mavx512vl", "-mfma"],
            ),
            Simd::Avx2 => (8, include_str!("x86.h"), &["-mavx2", "-mfma"]),
            Simd::Baseline if cfg!(target_arch = "aarch64") => (4, include_str!("neon.h"), &[]),
            Simd::Baseline => return None,
        };
        Some(Self { lanes, header, flags })
    }

    /// The lanes that run a section together.
    pub(super) fn group(self) -> usize {
        self.lanes * PARTS
    }
}

/// Where compiled code finds things.
///
/// A call has one table of *words*: the uniforms, the first slot and the groups of each tally, the address of each buffer
/// and of each local array, and the step limit.
pub(super) struct Layout<'p> {
    pub program: &'p Program,
    tape: &'p Tape,
    pub lanes: usize,
    /// The variables that several sections use. They stay in the tape's registers, so either code can go on with an item.
    pub kept: BTreeSet<usize>,
    pub read_at_end: BTreeSet<usize>,
}

impl Layout<'_> {
    pub(super) fn offset(&self, variable: usize) -> usize {
        self.tape.variables[&variable].offset as usize
    }

    pub(super) fn span_word(&self, tally: usize) -> usize {
        self.program.uniforms.len() + 2 * tally
    }

    pub(super) fn buffer_word(&self, buffer: usize) -> usize {
        self.span_word(self.program.tallies.len()) + buffer
    }

    pub(super) fn local_word(&self, local: usize) -> usize {
        self.buffer_word(self.program.buffers.len()) + local
    }

    pub(super) fn step_limit_word(&self) -> usize {
        self.local_word(self.program.locals.len())
    }
}

pub(super) fn source(program: &Program, tape: &Tape, target: Target) -> String {
    let (mut read_at_end, no_step, mut tables, mut code) =
        (BTreeSet::new(), Vec::new(), Vec::new(), String::new());
    walk(&program.end, &mut |statement| {
        if let Statement::Load { variable, .. } = *statement {
            read_at_end.insert(variable);
        }
    });
    let mut constants = BTreeSet::new();
    let layout = Layout { program, tape, lanes: target.lanes, kept: program.kept_variables(), read_at_end };
    let step = program.step.as_ref().map_or(&no_step, |step| &step.0);
    let sections = [(Section::Start, &program.start), (Section::Step, step), (Section::End, &program.end)];
    for (name, (section, block)) in SECTIONS.into_iter().zip(sections) {
        let narrowed = narrow_indices(block, program.value_count);
        walk(&narrowed, &mut |statement| {
            let define = |operand: Operand| {
                let ((name, bits), lanes) =
                    (constant_vector(operand)?, target.lanes >> u32::from(operand.ty.is_wide()));
                Some(format!("GLOBAL {}x {name} = {};\n", word_type(operand.ty), list(repeat_n(bits, lanes))))
            };
            constants.extend(statement.operands().into_iter().filter_map(define));
        });
        let group = Printer::print(&layout, &mut tables, (section, &narrowed), PARTS);
        let lane = Printer::print(&layout, &mut tables, (section, block), 0);
        code += &format!("\nstatic u32 {name}_group(PARAMETERS, u32 lanes) {{\n{group}}}\n");
        code += &format!("\nstatic u64 {name}_lane(PARAMETERS, u64 most) {{\n{lane}}}\nENTRIES({name})\n");
    }
    let tables = tables.iter().enumerate().map(|(id, &(table, ty))| {
        let entries = list((0..table.len() as u64).map(|index| table.get(ty, index)));
        format!("static const {} table{id}[] = {entries};\n", word_type(ty))
    });

    let numbers = [
        ("LANES", target.lanes),
        ("MACHINE_LANES", LANES),
        ("GROUPS", GROUPS),
        ("QUEUE", queue_length(tape)),
        ("QUEUE_LIMIT", QUEUE_LIMIT),
    ];
    // For each mask of up to 8 lanes, the numbers of its lanes, one in each byte.
    let set_lanes = (0..1 << target.lanes.min(8))
        .map(|mask| (0..8).rev().filter(|lane| mask >> lane & 1 != 0).fold(0, |all, lane| all << 8 | lane));
    [
        numbers.map(|(name, number)| format!("#define {name} {number}\n")).concat(),
        format!("#define LANE_NUMBERS ((u32x){})\n{SCALAR}", list(0..target.lanes as u64)),
        format!("typedef u{} Group;\nstatic const u64 set_lanes[] = {};\n", target.group(), list(set_lanes)),
        [target.header, VECTOR, HARNESS].concat(),
        tables.chain(constants).collect(),
        code,
    ]
    .concat()
}

/// A C initialiser.
fn list(numbers: impl Iterator<Item = u64>) -> String {
    format!("{{{}}}", Vec::from_iter(numbers.map(|number| format!("{number:#x}"))).join(", "))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_name_reaches_the_source() {
        let source_with = |name: &str| {
            let kernel = crate::Kernel::trace(name, |k| {
                let value = k.param::<f32>(&format!("{name}1"))
                    + k.array::<f32, 1>(&format!("{name}2")).get([k.item().cast()]);
                k.assert(value.gt(0.0), name);
                k.records(&format!("{name}3"), 1).push(&[value]);
                k.total::<f32>(&format!("{name}4")).add(value);
            });
            let program = &kernel.as_ref().unwrap().0.program;
            (
                source(program, &Tape::lower(program, Simd::Baseline), Target::of(Simd::Avx2).unwrap()),
                program.digest(),
            )
        };
        assert!(source_with("plain") == source_with("*/\n#error"));
    }
}
