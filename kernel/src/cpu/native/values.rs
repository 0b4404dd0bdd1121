//! Values and primitives as C.
//!
//! A varying value is several *parts*, each one native vector: `t7_0`, `t7_1` and so on. A 64-bit type has twice as many
//! parts as a 32-bit one. Any other value is one C variable. No text of the user's appears in the source.

use super::facts::Facts;
use crate::ir::{Expression, Op, Operand, Source, Type};

pub(super) fn c_type(ty: Type) -> &'static str {
    if ty == Type::Bool { "boolean" } else { ty.name() }
}

/// The type that holds a value in memory.
pub(super) fn stored_type(ty: Type) -> Type {
    if ty == Type::Bool { Type::U32 } else { ty }
}

/// The unsigned integer of a type's width.
pub(super) fn word_type(ty: Type) -> &'static str {
    if ty.is_wide() { "u64" } else { "u32" }
}

/// A value that is the same in all lanes.
pub(super) fn scalar(operand: Operand) -> String {
    let ty = c_type(operand.ty);
    match operand.source {
        Source::Constant(bits) if operand.ty.is_float() => format!("from_word_{ty}({bits:#x})"),
        Source::Constant(bits) => format!("({ty}){bits:#x}ull"),
        Source::Uniform(uniform) => format!("from_word_{ty}(words[{uniform}])"),
        Source::Value(value) => format!("t{value}"),
    }
}

fn splat(operand: Operand) -> String {
    format!("splat_{}({})", c_type(operand.ty), scalar(operand))
}

/// The name of a global vector that holds a constant, and the bits of each lane. GCC would build the vector anew at
/// every use, with up to three instructions.
pub(super) fn constant_vector(Operand { ty, source }: Operand) -> Option<(String, u64)> {
    let Source::Constant(bits) = source else { return None };
    let bits = if ty.is_wide() { bits } else { u64::from(bits as u32) };
    (bits != 0 && ty != Type::Bool).then(|| (format!("{}_{bits:x}", word_type(ty)), bits))
}

/// The mask for a part of a value, from a function that names the parts of a mask.
pub(super) fn mask_for(ty: Type, part: usize, mask: impl Fn(usize) -> String) -> String {
    if ty.is_wide() { format!("half_of({}, {})", mask(part / 2), part % 2) } else { mask(part) }
}

impl Facts {
    /// A part of any value.
    pub(super) fn part(&self, operand: Operand, part: usize) -> String {
        match constant_vector(operand) {
            _ if self.is_varying(operand) => format!("{}_{part}", scalar(operand)),
            Some((name, _)) => format!("({}x){name}", c_type(operand.ty)),
            None => splat(operand),
        }
    }

    /// A part of a value, as memory holds it.
    pub(super) fn stored_part(&self, operand: Operand, part: usize) -> String {
        match operand.ty {
            Type::Bool => format!("choose_u32x(splat_u32(1), splat_u32(0), {})", self.part(operand, part)),
            _ => self.part(operand, part),
        }
    }

    /// A part of the result of a primitive.
    pub(super) fn vector_expression(&self, expression: Expression, part: usize) -> String {
        let Expression { op, ty: to, operands: [a, b, c] } = expression;
        let (from, name, target) = (c_type(a.ty), function(expression), c_type(to));
        let at = |operand, part| self.part(operand, part);
        let call = |part| {
            let operands = Vec::from_iter(expression.operands().iter().map(|&it| at(it, part))).join(", ");
            format!("{name}_{from}x({operands})")
        };
        let halves = || format!("{}, {}", at(a, 2 * part), at(a, 2 * part + 1));
        let is_plain_divisor = matches!(b.source, Source::Constant(1..0x8000_0000));
        let is_shift = |bits: u64| {
            matches!(op, Op::Shl | Op::Shr | Op::RotateLeft) || (op == Op::Mul && bits.is_power_of_two())
        };
        match op {
            _ if matches!(b.source, Source::Constant(bits) if is_shift(bits)) => {
                format!("{name}_{from}x({}, {})", at(a, part), splat(b))
            }
            Op::Select => format!(
                "choose_{target}x({}, {}, {})",
                at(a, part),
                at(b, part),
                mask_for(to, part, |it| at(c, it))
            ),
            Op::Convert if a.ty == Type::Bool => {
                format!(
                    "choose_{target}x(splat_{target}(1), splat_{target}(0), {})",
                    mask_for(to, part, |it| at(a, it))
                )
            }
            Op::Convert if a.ty != to => match (a.ty.is_wide(), to.is_wide()) {
                (false, true) => format!("convert_{from}x_{target}({}, {})", at(a, part / 2), part % 2),
                (true, false) => format!("convert_{from}x_{target}({})", halves()),
                _ => format!("convert_{from}x_{target}({})", at(a, part)),
            },
            Op::Convert | Op::Reinterpret => format!("({target}x){}", at(a, part)),
            Op::Quantize if a.ty.is_wide() => format!("quantize_f64x({}, {})", halves(), at(b, part)),
            _ if to == Type::Bool && a.ty.is_wide() => {
                format!("join({}, {})", call(2 * part), call(2 * part + 1))
            }
            // The compiler divides by a constant with a multiplication.
            Op::Div if !to.is_float() && is_plain_divisor => format!("{} / {}", at(a, part), scalar(b)),
            Op::Rem if is_plain_divisor => format!("{} % {}", at(a, part), scalar(b)),
            _ => call(part),
        }
    }
}

/// A primitive of values that are the same in all lanes.
pub(super) fn scalar_expression(expression: Expression) -> String {
    let Expression { op, ty, operands: [a, ..] } = expression;
    let (from, to) = (c_type(a.ty), c_type(ty));
    let operands = Vec::from_iter(expression.operands().iter().copied().map(scalar)).join(", ");
    match op {
        Op::Convert if a.ty == Type::Bool => format!("({to}){operands}"),
        Op::Convert => format!("convert_{from}_{to}({operands})"),
        Op::Reinterpret => format!("from_word_{to}(to_word_{from}({operands}))"),
        _ => format!("{}_{from}({operands})", function(expression)),
    }
}

/// The name of a primitive. Against most constants, the minimum and the maximum of floats are single instructions.
fn function(Expression { op, ty, operands: [_, b, _] }: Expression) -> &'static str {
    let limit = match (ty, b.source) {
        (Type::F32, Source::Constant(bits)) => f32::from_bits(bits as u32).into(),
        (Type::F64, Source::Constant(bits)) => f64::from_bits(bits),
        _ => f64::NAN,
    };
    match op {
        Op::Min if limit.abs() > 0.0 => "at_most",
        Op::Max if limit.abs() > 0.0 || limit.to_bits() == 0 => "at_least",
        _ => op.name(),
    }
}
