//! Programs run through a plain scalar reference and through each back end, which must agree in every bit.

mod generate;
mod reference;
mod traced;

use crate::BackEnd;
use astragal_gpu_runtime::{Buffer, Device, Seed};
use astragal_kernel::{CpuCode, Kernel, Simd};
use astragal_testing::assert_compiles;
use generate::Generator;
use ndarray::Array2;

#[derive(Debug, Clone, Copy, PartialEq)]
enum Type {
    Bool,
    I32,
    U32,
    I64,
    U64,
    F32,
    F64,
}
const TYPES: [Type; 7] = [Type::Bool, Type::I32, Type::U32, Type::I64, Type::U64, Type::F32, Type::F64];

/// Of each type, an item has this many inputs, variables and parameters.
const EACH: usize = 3;
const LOCAL_LENGTH: u32 = 4;

/// A value is its bits, zero-extended.
#[derive(Debug, Clone, Copy)]
enum Operand {
    Constant(u64),
    Param(usize),
    Input(usize),
    Variable(usize),
    /// A result of an earlier statement that is still in scope, counted from the oldest.
    Earlier(usize),
}

type Typed = (Type, Operand);

#[derive(Debug, Clone)]
enum Statement {
    /// Computes a value, and may store it in a variable and in a column of the output.
    Compute {
        op: &'static str,
        operands: Vec<Typed>,
        ty: Type,
        variable: Option<usize>,
        column: Option<u32>,
    },
    /// Swaps a u64 variable with an element of the local array.
    Exchange {
        variable: usize,
        index: Typed,
    },
    If(Typed, Vec<Statement>, Vec<Statement>),
    /// As many passes as the low two bits say.
    For(Typed, Vec<Statement>),
    BreakIf(Typed),
    FinishIf(Typed),
    /// At most four steps.
    History(Vec<Statement>),
}

#[derive(Debug)]
struct Program {
    statements: Vec<Statement>,
    /// The output columns that statements write. The variables' last values follow them.
    columns: u32,
}

fn slot(ty: Type, index: usize) -> usize {
    ty as usize * EACH + index
}

/// Compiling takes seconds, so a program may be compiled only for some instruction sets, unless the environment asks for all.
fn check(program: &Program, inputs: &Array2<u64>, params: &[u64], compiled: &[Simd]) -> Kernel {
    let kernel = Kernel::trace("random", |k| traced::trace(k, program)).unwrap();
    let expected: Vec<_> =
        inputs.rows().into_iter().map(|row| reference::run(program, &row.to_vec(), params)).collect();
    let uploaded = Buffer::<u64>::from_array(&Device::cpu(), inputs).unwrap();
    let is_wanted = |it: &BackEnd| {
        matches!(it.code, CpuCode::Interpreted | CpuCode::Auto)
            || compiled.contains(&it.simd)
            || CpuCode::default() == CpuCode::Compiled
    };
    for back_end in super::back_ends().into_iter().filter(is_wanted) {
        let mut out = Buffer::<u64>::zeros(&back_end.device, &[expected.len(), expected[0].len()]).unwrap();
        let job = kernel
            .job(Seed::default(), 0..expected.len() as u64)
            .array("inputs", &uploaded)
            .rows("out", &mut out);
        let job =
            params.iter().enumerate().fold(job, |job, (index, &bits)| job.param(&index.to_string(), bits));
        back_end.solve(job).unwrap();
        for (item, (got, expected)) in
            out.to_vec().unwrap().chunks(expected[0].len()).zip(&expected).enumerate()
        {
            if let Some(column) = (0..got.len()).find(|&column| got[column] != expected[column]) {
                let text = format!("{program:x?}");
                let end = text.find(&format!("column: Some({column:x})")).unwrap_or(0);
                let culprit = &text[text[..end].rfind("Compute").unwrap_or(0)..end];
                let (got, expected, inputs) = (got[column], expected[column], inputs.row(item).to_vec());
                panic!(
                    "{back_end:?}, item {item}, column {column}: {got:#x}, not {expected:#x}\n{culprit}\ninputs {inputs:x?}\nparams {params:x?}"
                );
            }
        }
    }
    kernel
}

#[test]
fn every_primitive_on_every_pair_of_edge_values() {
    for ty in TYPES {
        let mut generator = Generator::new(ty as u64);
        assert_compiles(
            check(
                &generator.every_primitive(ty),
                &generator.edge_pairs(),
                &generator.row(),
                &Simd::available(),
            )
            .cuda(),
        );
    }
}

#[test]
fn pairs_of_primitives_keep_their_meaning() {
    let (integer, float) = (["add", "mul", "and", "xor", "shl", "rotate_left"], ["add", "mul", "mul_add"]);
    for (ty, ops) in [(Type::U32, &integer[..]), (Type::F32, &float), (Type::F64, &float)] {
        let mut generator = Generator::new(ty as u64);
        // A C compiler might fuse a multiplication and an addition.
        let compiled = Vec::from_iter((ty == Type::F32).then(Simd::best));
        check(&generator.every_pair(ty, ops), &generator.edge_pairs(), &generator.row(), &compiled);
    }
}

#[test]
fn random_programs() {
    for seed in 0..40 {
        let mut generator = Generator::new(seed);
        let rows: Vec<_> = (0..300).map(|_| generator.row()).collect();
        let compiled = Vec::from_iter(Simd::available().into_iter().rev().nth(seed as usize % 4));
        let kernel = check(&generator.program(), &Array2::from(rows), &generator.row(), &compiled);
        // A GPU has compiled them all. Without one, a few show that the source is well formed.
        if seed < 3 {
            assert_compiles(kernel.cuda());
        }
    }
}
