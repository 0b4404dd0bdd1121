//! Seeded programs and edge values.

use super::{EACH, Operand, Program, Statement, TYPES, Type, Typed};
use ndarray::Array2;
use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;

fn edges(ty: Type) -> Vec<u64> {
    let two_to = |power: u32| (1u128 << power) as f64;
    let sizes = [
        0.0,
        0.1,
        0.5,
        1.0,
        1.5,
        2.5,
        3.0,
        two_to(24),
        two_to(31),
        two_to(32),
        two_to(63),
        two_to(64),
        f64::INFINITY,
    ];
    let signed = |bits: Vec<u64>, sign: u64| bits.into_iter().flat_map(|bits| [bits, bits | sign]).collect();
    let integers = [
        0,
        1,
        2,
        7,
        31,
        32,
        33,
        63,
        64,
        65,
        (1 << 24) + 1,
        (1 << 31) - 1,
        1 << 31,
        (1 << 32) - 1,
        (1 << 53) + 1,
        i64::MAX,
    ];
    match ty {
        Type::Bool => vec![0, 1],
        Type::I32 | Type::U32 => {
            integers.into_iter().flat_map(|n| [n, !n]).map(|n| u64::from(n as u32)).collect()
        }
        Type::I64 | Type::U64 => integers.into_iter().flat_map(|n| [n as u64, !n as u64]).collect(),
        // Subnormals, the largest number, the last numbers below 2^31 and 2^32, and NaNs with payloads.
        Type::F32 => {
            let special =
                [1, 0x7f_ffff, 0x80_0000, 0x7f7f_ffff, 0x4eff_ffff, 0x4f7f_ffff, 0x7fc0_0001, 0x7f80_0001];
            signed(
                sizes.map(|size| (size as f32).to_bits().into()).into_iter().chain(special).collect(),
                1 << 31,
            )
        }
        Type::F64 => {
            let special =
                [5e-324, 1e-42, f64::MIN_POSITIVE, f64::MAX, two_to(31) - 0.5, two_to(64).next_down()]
                    .map(f64::to_bits);
            signed(
                sizes
                    .map(f64::to_bits)
                    .into_iter()
                    .chain(special)
                    .chain([(0x7ff8 << 48) + 1, (0x7ff0 << 48) + 1])
                    .collect(),
                1 << 63,
            )
        }
    }
}

/// The operations whose first operand has type `ty`: name, operand types and result type.
fn signatures(ty: Type) -> Vec<(&'static str, Vec<Type>, Type)> {
    let mut all = vec![("copy", vec![ty], ty), ("select", vec![ty, ty, Type::Bool], ty)];
    all.extend(TYPES[1..].iter().map(|&to| ("cast", vec![ty], to)));
    let mut add = |names: &'static str, operands: &[Type], result| {
        all.extend(names.split(' ').map(|name| (name, operands.to_vec(), result)))
    };
    add("eq ne", &[ty, ty], Type::Bool);
    if ty != Type::Bool {
        add("neg abs", &[ty], ty);
        add("add sub mul div min max", &[ty, ty], ty);
        add("lt le gt ge", &[ty, ty], Type::Bool);
    }
    if matches!(ty, Type::F32 | Type::F64) {
        add("sqrt floor ceil round", &[ty], ty);
        add("copysign", &[ty, ty], ty);
        add("mul_add", &[ty, ty, ty], ty);
    } else {
        add("not", &[ty], ty);
        add("and or xor", &[ty, ty], ty);
    }
    if !matches!(ty, Type::Bool | Type::F32 | Type::F64) {
        add("rem mul_high", &[ty, ty], ty);
        add("reverse_bits", &[ty], ty);
        add("shl shr rotate_left", &[ty, Type::U32], ty);
        add("count_ones leading_zeros trailing_zeros", &[ty], Type::U32);
    }
    all
}

pub(super) struct Generator {
    rng: Xoshiro256PlusPlus,
    columns: u32,
    /// The types of the results in scope.
    earlier: Vec<Type>,
}

impl Generator {
    pub(super) fn new(seed: u64) -> Self {
        Self { rng: Xoshiro256PlusPlus::seed_from_u64(seed), columns: 0, earlier: Vec::new() }
    }

    fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.rng.random_range(0..choices.len())].clone()
    }

    fn value(&mut self, ty: Type) -> u64 {
        let ordinary = self.rng.random_range(-40.0..40.0f64);
        match (ty, self.rng.random_range(0..3)) {
            (Type::Bool, _) | (_, 0) => self.pick(&edges(ty)),
            (Type::F32, 1) => (ordinary as f32).to_bits().into(),
            (Type::F64, 1) => ordinary.to_bits(),
            (Type::I32 | Type::U32 | Type::F32, _) => self.rng.random::<u32>().into(),
            _ => self.rng.random(),
        }
    }

    /// The inputs of an item, or the parameters.
    pub(super) fn row(&mut self) -> [u64; TYPES.len() * EACH] {
        std::array::from_fn(|slot| self.value(TYPES[slot / EACH]))
    }

    /// Rows in which the first two inputs of each type take every pair of edge values.
    pub(super) fn edge_pairs(&mut self) -> Array2<u64> {
        let edges = TYPES.map(edges);
        let most = edges.iter().map(Vec::len).max().unwrap();
        let row = |pair: usize| {
            let mut row = self.row();
            for (inputs, edges) in row.chunks_mut(EACH).zip(&edges) {
                (inputs[0], inputs[1]) = (edges[pair / most % edges.len()], edges[pair % most % edges.len()]);
            }
            row
        };
        Array2::from((0..most * most).map(row).collect::<Vec<_>>())
    }

    fn column(&mut self) -> u32 {
        self.columns += 1;
        self.columns - 1
    }

    /// Each operation on inputs alone, and with each combination of its operands made uniform.
    pub(super) fn every_primitive(&mut self, first: Type) -> Program {
        let mut statements = Vec::new();
        for (op, types, ty) in signatures(first) {
            for uniform in 0..1 << types.len() {
                let operand = |(index, &ty): (usize, &Type)| match (uniform >> index & 1, self.rng.random()) {
                    (0, _) => (ty, Operand::Input(index)),
                    (_, true) => (ty, Operand::Param(index)),
                    (_, false) => (ty, Operand::Constant(self.pick(&edges(ty)))),
                };
                let operands = types.iter().enumerate().map(operand).collect();
                statements.push(Statement::Compute {
                    op,
                    operands,
                    ty,
                    variable: None,
                    column: Some(self.column()),
                });
            }
        }
        Program { statements, columns: self.columns }
    }

    /// Two operations in a row, which the CPU may fuse: either way round, and with any operands uniform.
    pub(super) fn every_pair(&mut self, ty: Type, ops: &[&'static str]) -> Program {
        let mut statements = Vec::new();
        for (&first, &second) in ops.iter().flat_map(|first| ops.iter().map(move |second| (first, second))) {
            for variant in 0..32 {
                let operand = |index: usize| match variant >> index & 1 {
                    0 => Operand::Input(index % EACH),
                    _ => Operand::Param(index % EACH),
                };
                let (three, between) = (first == "mul_add", Operand::Earlier(statements.len()));
                if three != (second == "mul_add") || (!three && variant & 9 != 0) {
                    continue;
                }
                let mut later =
                    if three { vec![between, operand(1), operand(3)] } else { vec![between, operand(2)] };
                later.swap(0, variant >> 4);
                let earlier = (0..later.len()).map(operand).collect();
                for (op, operands, column) in [(first, earlier, None), (second, later, Some(self.column()))] {
                    let operands = operands.into_iter().map(|operand| (ty, operand)).collect();
                    statements.push(Statement::Compute { op, operands, ty, variable: None, column });
                }
            }
        }
        Program { statements, columns: self.columns }
    }

    pub(super) fn program(&mut self) -> Program {
        let mut statements = self.statements(0, false, false);
        if self.rng.random_bool(0.7) {
            statements.push(Statement::History(self.block(0, false, true)));
        }
        statements.extend(self.statements(0, false, false));
        Program { statements, columns: self.columns }
    }

    fn block(&mut self, depth: u32, in_loop: bool, in_history: bool) -> Vec<Statement> {
        let outer = self.earlier.len();
        let block = self.statements(depth, in_loop, in_history);
        self.earlier.truncate(outer);
        block
    }

    fn statements(&mut self, depth: u32, in_loop: bool, in_history: bool) -> Vec<Statement> {
        let count = if depth == 0 { 20 } else { self.rng.random_range(0..8) };
        let statement = |_| match self.rng.random_range(0..20) {
            0 | 1 if depth < 3 => {
                let condition = self.operand(Type::Bool);
                Statement::If(
                    condition,
                    self.block(depth + 1, in_loop, in_history),
                    self.block(depth + 1, in_loop, in_history),
                )
            }
            2 if depth < 3 => {
                Statement::For(self.operand(Type::U32), self.block(depth + 1, true, in_history))
            }
            3 if in_loop => Statement::BreakIf(self.operand(Type::Bool)),
            4 if in_history && depth > 0 => Statement::FinishIf(self.operand(Type::Bool)),
            5 => Statement::Exchange {
                variable: self.rng.random_range(0..EACH),
                index: self.operand(Type::U32),
            },
            _ => self.compute(),
        };
        (0..count).map(statement).collect()
    }

    fn compute(&mut self) -> Statement {
        let first = self.pick(&TYPES);
        let (op, types, ty) = if self.rng.random_bool(0.2) {
            signatures(first).remove(0)
        } else {
            self.pick(&signatures(first))
        };
        let operands = types.into_iter().map(|ty| self.operand(ty)).collect();
        self.earlier.push(ty);
        let variable = self.rng.random_bool(0.6).then(|| self.rng.random_range(0..EACH));
        Statement::Compute {
            op,
            operands,
            ty,
            variable,
            column: self.rng.random_bool(0.5).then(|| self.column()),
        }
    }

    fn operand(&mut self, ty: Type) -> Typed {
        let earlier: Vec<_> = (0..self.earlier.len()).filter(|&index| self.earlier[index] == ty).collect();
        let index = self.rng.random_range(0..EACH);
        let operand = match self.rng.random_range(0..12) {
            0 => Operand::Constant(self.value(ty)),
            1 => Operand::Param(index),
            2 | 3 => Operand::Input(index),
            4..8 if !earlier.is_empty() => Operand::Earlier(self.pick(&earlier)),
            _ => Operand::Variable(index),
        };
        (ty, operand)
    }
}
