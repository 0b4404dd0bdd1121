//! A program in the kernel language, through its public API.

use super::{EACH, LOCAL_LENGTH, Operand, Program, Statement, TYPES, Type, Typed, slot};
use astragal_kernel::{Float, Integer, Local, Number, Rows, Scalar, Tracer, Val, Var};
use std::any::Any;
use std::rc::Rc;

/// A `Val` or a `Var` of a type that is known only while the test runs.
type Dynamic = Rc<dyn Any>;

fn val<T: Scalar>(value: &Dynamic) -> Val<T> {
    *value.downcast_ref().expect("the generator keeps to the types")
}

macro_rules! with_type {
    ($ty:expr, $name:ident in [$($variant:ident $type:ty),*] => $body:expr) => {
        match $ty {
            $(Type::$variant => { type $name = $type; $body })*
            #[allow(unreachable_patterns)]
            other => panic!("{other:?} has no such operation"),
        }
    };
    ($ty:expr, $name:ident => $body:expr) => {
        with_type!($ty, $name in [Bool bool, I32 i32, U32 u32, I64 i64, U64 u64, F32 f32, F64 f64] => $body)
    };
}

fn from_word(ty: Type, word: Val<u64>) -> Dynamic {
    match ty {
        Type::Bool => Rc::new(word.ne(0)),
        Type::F32 => Rc::new(Val::<f32>::from_bits(word.cast())),
        Type::F64 => Rc::new(Val::<f64>::from_bits(word)),
        _ => with_type!(ty, T in [I32 i32, U32 u32, I64 i64, U64 u64] => Rc::new(word.cast::<T>())),
    }
}

fn to_word(ty: Type, value: &Dynamic) -> Val<u64> {
    match ty {
        Type::I32 => val::<i32>(value).cast::<u32>().cast(),
        Type::F32 => val::<f32>(value).to_bits().cast(),
        Type::F64 => val::<f64>(value).to_bits(),
        _ => with_type!(ty, T => val::<T>(value).cast()),
    }
}

pub(super) fn trace(k: &Tracer, program: &Program) {
    let types = (0..TYPES.len() * EACH).map(|slot| (slot, TYPES[slot / EACH]));
    let array = k.array::<u64, 2>("inputs");
    let inputs: Vec<_> = types
        .clone()
        .map(|(slot, ty)| from_word(ty, array.get([k.item().cast(), Val::new(slot as u32)])))
        .collect();
    let variable = |(slot, ty): (usize, Type)| -> Dynamic {
        with_type!(ty, T => Rc::new(k.var(val::<T>(&inputs[slot]))))
    };
    let item = Item {
        k,
        params: types.clone().map(|(slot, ty)| from_word(ty, k.param(&slot.to_string()))).collect(),
        variables: types.clone().map(variable).collect(),
        inputs,
        local: k.local(LOCAL_LENGTH as usize),
        out: k.rows("out"),
    };
    item.block(&program.statements, &[]);
    for (slot, ty) in types {
        item.out.set(
            program.columns + slot as u32,
            to_word(ty, &item.get((ty, Operand::Variable(slot % EACH)), &[])),
        );
    }
}

struct Item<'k> {
    k: &'k Tracer,
    inputs: Vec<Dynamic>,
    params: Vec<Dynamic>,
    variables: Vec<Dynamic>,
    local: Local<u64>,
    out: Rows<u64>,
}

impl Item<'_> {
    fn variable<T: Scalar>(&self, ty: Type, index: usize) -> Var<Val<T>> {
        *self.variables[slot(ty, index)].downcast_ref().unwrap()
    }

    fn get(&self, (ty, operand): Typed, earlier: &[Dynamic]) -> Dynamic {
        match operand {
            Operand::Constant(bits) => from_word(ty, Val::new(bits)),
            Operand::Param(index) => self.params[slot(ty, index)].clone(),
            Operand::Input(index) => self.inputs[slot(ty, index)].clone(),
            Operand::Variable(index) => with_type!(ty, T => Rc::new(self.variable::<T>(ty, index).get())),
            Operand::Earlier(index) => earlier[index].clone(),
        }
    }

    fn block(&self, block: &[Statement], outer: &[Dynamic]) {
        let (k, mut earlier) = (self.k, outer.to_vec());
        for statement in block {
            let get = |operand| self.get(operand, &earlier);
            match *statement {
                Statement::Compute { op, ref operands, ty, variable, column } => {
                    let result =
                        apply(op, operands[0].0, ty, &operands.iter().copied().map(get).collect::<Vec<_>>());
                    variable.into_iter().for_each(
                        |index| with_type!(ty, T => self.variable::<T>(ty, index).set(val::<T>(&result))),
                    );
                    column.into_iter().for_each(|column| self.out.set(column, to_word(ty, &result)));
                    earlier.push(result);
                }
                Statement::Exchange { variable, index } => {
                    let (variable, index) =
                        (self.variable::<u64>(Type::U64, variable), val::<u32>(&get(index)) % LOCAL_LENGTH);
                    let old = variable.get();
                    variable.set(self.local.get(index));
                    self.local.set(index, old);
                }
                Statement::If(condition, ref then, ref otherwise) => {
                    k.if_else(
                        val(&get(condition)),
                        || self.block(then, &earlier),
                        || self.block(otherwise, &earlier),
                    );
                }
                Statement::For(passes, ref body) => {
                    k.for_range(0, val::<u32>(&get(passes)) & 3, |_| self.block(body, &earlier))
                }
                Statement::BreakIf(condition) => k.when(val(&get(condition)), || k.break_loop()),
                Statement::FinishIf(condition) => k.when(val(&get(condition)), || k.finish()),
                Statement::History(ref step) => {
                    let steps = k.var(0u32);
                    k.history(|| {
                        self.block(step, &earlier);
                        steps.update(|steps| steps + 1);
                        k.when(steps.get().eq(4), || k.finish());
                    });
                }
            }
        }
    }
}

/// Matches an operation's name, and boxes the result of whatever type.
macro_rules! operations {
    ($op:ident { $($name:literal => $result:expr,)* } else $other:expr) => {
        match $op {
            $($name => Rc::new($result),)*
            _ => $other,
        }
    };
}

fn apply(op: &str, from: Type, to: Type, operands: &[Dynamic]) -> Dynamic {
    let (a, b) = (&operands[0], operands.get(1).unwrap_or(&operands[0]));
    match (op, from) {
        ("copy", _) => a.clone(),
        ("select", _) => {
            with_type!(from, T => Rc::new(val::<bool>(&operands[2]).select(val::<T>(a), val::<T>(b))))
        }
        ("cast", _) => with_type!(from, T => {
            with_type!(to, U in [I32 i32, U32 u32, I64 i64, U64 u64, F32 f32, F64 f64] => Rc::new(val::<T>(a).cast::<U>()))
        }),
        ("eq", _) => with_type!(from, T => Rc::new(val::<T>(a).eq(val::<T>(b)))),
        ("ne", _) => with_type!(from, T => Rc::new(val::<T>(a).ne(val::<T>(b)))),
        (_, Type::Bool) => {
            let (a, b) = (val::<bool>(a), val::<bool>(b));
            operations!(op { "not" => !a, "and" => a & b, "or" => a | b, "xor" => a ^ b, } else panic!("no operation {op}"))
        }
        (_, Type::F32 | Type::F64) => {
            with_type!(from, T in [F32 f32, F64 f64] => float::<T>(op, val(a), val(b), operands.last().unwrap()))
        }
        _ => with_type!(from, T in [I32 i32, U32 u32, I64 i64, U64 u64] => integer::<T>(op, val(a), b)),
    }
}

fn number<T: Number>(op: &str, a: Val<T>, b: Val<T>) -> Dynamic {
    operations!(op {
        "neg" => -a, "abs" => a.abs(), "add" => a + b, "sub" => a - b, "mul" => a * b, "div" => a / b,
        "min" => a.min(b), "max" => a.max(b), "lt" => a.lt(b), "le" => a.le(b), "gt" => a.gt(b), "ge" => a.ge(b),
    } else panic!("no operation {op}"))
}

fn float<F: Float>(op: &str, a: Val<F>, b: Val<F>, c: &Dynamic) -> Dynamic {
    operations!(op {
        "sqrt" => a.sqrt(), "floor" => a.floor(), "ceil" => a.ceil(), "round" => a.round_ties_even(),
        "copysign" => a.copysign(b), "mul_add" => a.mul_add(b, val::<F>(c)),
    } else number(op, a, b))
}

fn integer<T: Integer>(op: &str, a: Val<T>, b: &Dynamic) -> Dynamic {
    operations!(op {
        "not" => !a, "and" => a & val::<T>(b), "or" => a | val::<T>(b), "xor" => a ^ val::<T>(b),
        "rem" => a % val::<T>(b), "mul_high" => a.mul_high(val::<T>(b)),
        "shl" => a << val::<u32>(b), "shr" => a >> val::<u32>(b), "rotate_left" => a.rotate_left(val::<u32>(b)),
        "reverse_bits" => a.reverse_bits(),
        "count_ones" => a.count_ones(), "leading_zeros" => a.leading_zeros(), "trailing_zeros" => a.trailing_zeros(),
    } else number(op, a, val(b)))
}
