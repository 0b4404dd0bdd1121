//! Values of any type, and the operations on them.

use super::Step;
use astragal_kernel::{Float, Integer, Mode, Number, Scalar, Tracer, Val};
use std::any::Any;

macro_rules! values {
    ($($variant:ident $type:ident),*) => {
        #[derive(Clone, Copy)]
        pub(super) enum Value {
            $($variant(Val<$type>),)*
        }

        impl Value {
            pub(super) fn of<T: Scalar>(value: Val<T>) -> Self {
                let any: &dyn Any = &value;
                None$(.or(any.downcast_ref().copied().map(Self::$variant)))*.expect("each type has a variant")
            }

            pub(super) fn typed<T: Scalar>(self) -> Val<T> {
                let typed = match self {
                    $(Self::$variant(value) => <dyn Any>::downcast_ref(&value).copied(),)*
                };
                typed.expect("the package has settled the types")
            }

            fn element(self) -> &'static str {
                match self {
                    $(Self::$variant(_) => stringify!($type),)*
                }
            }

            fn cast<T: Number>(self) -> Val<T> {
                match self {
                    $(Self::$variant(value) => value.cast(),)*
                }
            }

            pub(super) fn watch(self, k: &Tracer, name: &str) {
                match self {
                    $(Self::$variant(value) => k.watch(name, value),)*
                }
            }
        }
    };
}
values!(Bool bool, I32 i32, U32 u32, I64 i64, U64 u64, F32 f32, F64 f64);

pub(super) fn apply(k: &Tracer, Step { op, element, text, number, .. }: &Step, of: &[Value]) -> Vec<Value> {
    let (op, bits) = (&op[..], *number);
    vec![match (op, &element[..]) {
        ("item", _) => Value::of(k.item()),
        ("round", _) => Value::of(k.round()),
        ("param", _) => {
            with_type!(element, [bool i32 u32 i64 u64 f32 f64] T => Value::of(k.param::<T>(text)))
        }
        ("constant", "bool") => Value::of(Val::new(bits != 0)),
        ("constant", "f32") => Value::of(Val::new(f32::from_bits(bits as u32))),
        ("constant", "f64") => Value::of(Val::new(f64::from_bits(bits))),
        ("constant", _) => with_type!(element, [i32 u32 i64 u64] T => Value::of(Val::new(bits as T))),
        ("cast", _) => with_type!(element, [i32 u32 i64 u64 f32 f64] T => Value::of(of[0].cast::<T>())),
        ("eq" | "ne" | "select", _) => {
            with_type!(of[0].element(), [bool i32 u32 i64 u64 f32 f64] T => on_any::<T>(op, of))
        }
        ("add" | "sub" | "mul" | "div" | "neg" | "abs" | "min" | "max" | "lt" | "le", _) => {
            with_type!(of[0].element(), [i32 u32 i64 u64 f32 f64] T => on_numbers::<T>(op, of))
        }
        (_, "bool") => Value::of(on_truth(op, of)),
        (_, "f32") => return on_floats::<f32>(op, of),
        (_, "f64") => return on_floats::<f64>(op, of),
        _ => with_type!(element, [i32 u32 i64 u64] T => Value::of(on_integers::<T>(op, of))),
    }]
}

fn on_any<T: Scalar>(op: &str, of: &[Value]) -> Value {
    let (a, b) = (of[0].typed::<T>(), of[1].typed::<T>());
    match op {
        "eq" => Value::of(a.eq(b)),
        "ne" => Value::of(a.ne(b)),
        _ => Value::of(of[2].typed::<bool>().select::<Val<T>>(a, b)),
    }
}

/// The first operand and the last, which may be one.
fn ends<T: Scalar>(of: &[Value]) -> (Val<T>, Val<T>) {
    (of[0].typed(), of[of.len() - 1].typed())
}

fn on_truth(op: &str, of: &[Value]) -> Val<bool> {
    let (a, b) = ends::<bool>(of);
    match op {
        "and" => a & b,
        "or" => a | b,
        "xor" => a ^ b,
        "not" => !a,
        _ => unreachable!("truth values have no {op}"),
    }
}

fn on_numbers<T: Number>(op: &str, of: &[Value]) -> Value {
    let (a, b) = ends::<T>(of);
    Value::of(match op {
        "lt" => return Value::of(a.lt(b)),
        "le" => return Value::of(a.le(b)),
        "add" => a + b,
        "sub" => a - b,
        "mul" => a * b,
        "div" => a / b,
        "min" => a.min(b),
        "max" => a.max(b),
        "neg" => -a,
        _ => a.abs(),
    })
}

fn on_integers<T: Integer>(op: &str, of: &[Value]) -> Val<T> {
    let (a, b) = ends::<T>(of);
    match op {
        "rem" => a % b,
        "and" => a & b,
        "or" => a | b,
        "xor" => a ^ b,
        "not" => !a,
        "shl" => a << b.cast::<u32>(),
        "shr" => a >> b.cast::<u32>(),
        "mul_high" => a.mul_high(b),
        "count_ones" => a.count_ones().cast(),
        "leading_zeros" => a.leading_zeros().cast(),
        _ => unreachable!("integers have no {op}"),
    }
}

fn on_floats<F: Float>(op: &str, of: &[Value]) -> Vec<Value> {
    function::<F, _>(op, &Vec::from_iter(of.iter().map(|value| value.typed())))
        .into_iter()
        .map(Value::of)
        .collect()
}

/// A math function of plain numbers, with the bits that it has in a kernel.
#[pyo3::pyfunction]
pub(crate) fn evaluate(op: &str, arguments: Vec<f64>) -> f64 {
    function(op, &Vec::from_iter(arguments.into_iter().map(Val::native)))[0].get()
}

fn function<F: Float, M: Mode>(op: &str, of: &[Val<F, M>]) -> Vec<Val<F, M>> {
    let (a, b) = (of[0], of[of.len() - 1]);
    macro_rules! methods {
        ($($unary:ident)*; $($binary:ident)*; $($pair:ident)*) => {
            match op {
                $(stringify!($unary) => vec![a.$unary()],)*
                $(stringify!($binary) => vec![a.$binary(b)],)*
                $(stringify!($pair) => <[_; 2]>::from(a.$pair()).into(),)*
                "mul_add" => vec![a.mul_add(of[1], b)],
                _ => unreachable!("floats have no {op}"),
            }
        };
    }
    methods!(
        sqrt floor ceil round_ties_even exp exp_m1 ln ln_1p sin cos tan asin acos atan tanh erf inverse_normal;
        pow atan2 copysign;
        sin_cos sin_cos_turns
    )
}
