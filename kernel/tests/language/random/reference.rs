//! The documented meaning of a program, for one item, in plain Rust. It shares no code with the library.

use super::{LOCAL_LENGTH, Operand, Program, Statement, Type, Typed, slot};

/// The item's row of output.
pub(super) fn run(program: &Program, inputs: &[u64], params: &[u64]) -> Vec<u64> {
    let out = vec![0; program.columns as usize];
    let mut item = Item {
        inputs,
        params,
        variables: inputs.to_vec(),
        earlier: Vec::new(),
        local: Default::default(),
        out,
    };
    let _ = item.block(&program.statements);
    let variables = item
        .variables
        .iter()
        .enumerate()
        .map(|(slot, &bits)| visible(super::TYPES[slot / super::EACH], bits));
    item.out.iter().copied().chain(variables).collect()
}

enum Exit {
    Break,
    Finish,
}

struct Item<'a> {
    inputs: &'a [u64],
    params: &'a [u64],
    variables: Vec<u64>,
    earlier: Vec<u64>,
    local: [u64; LOCAL_LENGTH as usize],
    out: Vec<u64>,
}

impl Item<'_> {
    fn get(&self, (ty, operand): Typed) -> u64 {
        match operand {
            Operand::Constant(bits) => bits,
            Operand::Param(index) => self.params[slot(ty, index)],
            Operand::Input(index) => self.inputs[slot(ty, index)],
            Operand::Variable(index) => self.variables[slot(ty, index)],
            Operand::Earlier(index) => self.earlier[index],
        }
    }

    fn block(&mut self, block: &[Statement]) -> Result<(), Exit> {
        let outer = self.earlier.len();
        let outcome = block.iter().try_for_each(|statement| self.statement(statement));
        self.earlier.truncate(outer);
        outcome
    }

    fn statement(&mut self, statement: &Statement) -> Result<(), Exit> {
        match *statement {
            Statement::Compute { op, ref operands, ty, variable, column } => {
                let bits =
                    std::array::from_fn(|index| operands.get(index).map_or(0, |&operand| self.get(operand)));
                let result = apply(op, operands[0].0, ty, bits);
                self.earlier.push(result);
                variable.into_iter().for_each(|index| self.variables[slot(ty, index)] = result);
                column.into_iter().for_each(|column| self.out[column as usize] = visible(ty, result));
            }
            Statement::Exchange { variable, index } => {
                let index = (self.get(index) % u64::from(LOCAL_LENGTH)) as usize;
                std::mem::swap(&mut self.local[index], &mut self.variables[slot(Type::U64, variable)]);
            }
            Statement::If(condition, ref then, ref otherwise) => {
                self.block(if self.get(condition) == 1 { then } else { otherwise })?
            }
            Statement::For(passes, ref body) => {
                if let Err(Exit::Finish) = (0..self.get(passes) & 3).try_for_each(|_| self.block(body)) {
                    return Err(Exit::Finish);
                }
            }
            Statement::BreakIf(condition) if self.get(condition) == 1 => return Err(Exit::Break),
            Statement::FinishIf(condition) if self.get(condition) == 1 => return Err(Exit::Finish),
            Statement::BreakIf(_) | Statement::FinishIf(_) => {}
            Statement::History(ref step) => _ = (0..4).try_for_each(|_| self.block(step)),
        }
        Ok(())
    }
}

fn visible(ty: Type, bits: u64) -> u64 {
    match ty {
        Type::F32 if f32::from_bits(bits as u32).is_nan() => 0x7fc0_0000,
        Type::F64 if f64::from_bits(bits).is_nan() => 0x7ff8_0000_0000_0000,
        _ => bits,
    }
}

macro_rules! cast {
    ($value:expr, $to:expr) => {
        match $to {
            Type::I32 => u64::from($value as i32 as u32),
            Type::U32 => u64::from($value as u32),
            Type::I64 => $value as i64 as u64,
            Type::U64 => $value as u64,
            Type::F32 => u64::from(($value as f32).to_bits()),
            _ => ($value as f64).to_bits(),
        }
    };
}

fn compare<T: PartialOrd>(op: &str, a: T, b: T) -> u64 {
    u64::from(match op {
        "eq" => a == b,
        "ne" => a != b,
        "lt" => a < b,
        "le" => a <= b,
        "gt" => a > b,
        "ge" => a >= b,
        _ => panic!("no operation {op}"),
    })
}

macro_rules! float {
    ($type:ty, $op:expr, $to:expr, $bits:expr) => {{
        let [a, b, c] = $bits.map(|bits| <$type>::from_bits(bits as _));
        let result = match $op {
            "cast" => return cast!(a, $to),
            "neg" => -a,
            "abs" => a.abs(),
            "sqrt" => a.sqrt(),
            "floor" => a.floor(),
            "ceil" => a.ceil(),
            "round" => a.round_ties_even(),
            "add" => a + b,
            "sub" => a - b,
            "mul" => a * b,
            "div" => a / b,
            "mul_add" => a.mul_add(b, c),
            "copysign" => a.copysign(if b.is_nan() { 1.0 } else { b }),
            "min" | "max" if a.is_nan() => b,
            "min" | "max" if b.is_nan() => a,
            "min" => std::cmp::min_by(a, b, <$type>::total_cmp),
            "max" => std::cmp::max_by(a, b, <$type>::total_cmp),
            _ => return compare($op, a, b),
        };
        result.to_bits().into()
    }};
}

#[allow(clippy::unnecessary_cast, reason = "one macro serves both float types")]
fn apply(op: &str, from: Type, to: Type, bits: [u64; 3]) -> u64 {
    match (op, from) {
        ("copy", _) => bits[0],
        ("select", _) => bits[usize::from(bits[2] == 0)],
        (_, Type::F32) => float!(f32, op, to, bits),
        (_, Type::F64) => float!(f64, op, to, bits),
        _ => integer(op, from, to, bits),
    }
}

/// Works in 128 bits, where nothing overflows, and wraps at the end.
fn integer(op: &str, from: Type, to: Type, bits: [u64; 3]) -> u64 {
    let width: u32 = [1, 32, 32, 64, 64][from as usize];
    let signed = matches!(from, Type::I32 | Type::I64);
    let [a, b, _] =
        bits.map(|bits| i128::from(bits) - if signed && bits >> (width - 1) == 1 { 1 << width } else { 0 });
    let (count, unsigned) = (bits[1] as u32 % width, i128::from(bits[0]));
    let result = match op {
        "cast" => return cast!(a, to),
        "count_ones" => return unsigned.count_ones().into(),
        "leading_zeros" => return (unsigned.leading_zeros() - (128 - width)).into(),
        "trailing_zeros" => return unsigned.trailing_zeros().min(width).into(),
        "reverse_bits" => (0..width).map(|bit| (unsigned >> bit & 1) << (width - 1 - bit)).sum(),
        "neg" => -a,
        "abs" => a.abs(),
        "not" => !a,
        "add" => a + b,
        "sub" => a - b,
        "mul" => a.wrapping_mul(b),
        "mul_high" => a.wrapping_mul(b) >> width,
        "div" => a.checked_div(b).unwrap_or(0),
        "rem" => a.checked_rem(b).unwrap_or(a),
        "min" => a.min(b),
        "max" => a.max(b),
        "and" => a & b,
        "or" => a | b,
        "xor" => a ^ b,
        "shl" => a << count,
        "shr" => a >> count,
        "rotate_left" => unsigned << count | unsigned >> (width - count),
        _ => return compare(op, a, b),
    };
    result.rem_euclid(1 << width) as u64
}
