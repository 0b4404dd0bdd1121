"""Python's operators on numbers of which at least one is traced."""

from __future__ import annotations

import itertools
import operator
from collections.abc import Callable
from typing import Any

from .. import _native
from .script import Unsupported
from .values import (
    FLOATS,
    RANGES,
    Value,
    bounds,
    cast,
    common_type,
    convert,
    emit,
    real,
    require,
    select,
    type_of,
    within,
)

OVERFLOW = "a whole number needs more than 64 bits; astragal.u64 and its like wrap around"
# Higher powers of a float take the general method, which is slower and more exact.
MOST_MULTIPLIED = 8


def truth(value: Any) -> Any:
    """What `bool` makes of a number."""
    return value if type_of(value) == "bool" else compare("ne", value, 0)


def negate(condition: Any) -> Any:
    return emit("not", "bool", condition) if isinstance(condition, Value) else not condition


def both(a: Any, b: Any) -> Any:
    if not isinstance(a, Value):
        return b if a else False
    return emit("and", "bool", a, b) if isinstance(b, Value) else both(b, a)


def either(a: Any, b: Any) -> Any:
    if not isinstance(a, Value):
        return True if a else b
    return emit("or", "bool", a, b) if isinstance(b, Value) else either(b, a)


def compare(op: str, a: Any, b: Any) -> Any:
    """`op` is the name of a comparison in the module `operator`."""
    if not isinstance(a, Value) and not isinstance(b, Value):
        return getattr(operator, op)(a, b)
    if op in ("gt", "ge"):
        return compare("lt" if op == "gt" else "le", b, a)
    types = {type_of(a), type_of(b)}
    if not types & set(FLOATS):
        (low, high), (other_low, other_high) = bounds(a), bounds(b)
        verdicts = {getattr(operator, op)(*ends) for ends in [(low, other_high), (high, other_low)]}
        if len(verdicts) == 1 and (op in ("lt", "le") or high < other_low or other_high < low):
            return verdicts.pop()
    traced = {value.type for value in (a, b) if isinstance(value, Value)}
    if types & set(FLOATS):
        # `f32` cannot tell large whole numbers apart.
        is_exact = all(type_of(x) in FLOATS or max(map(abs, bounds(x))) <= 2**24 for x in (a, b) if type(x) is Value)
        type_ = common_type(a, b) if is_exact else "f64"
    else:
        type_ = "u64" if "u64" in traced else traced.pop() if len(traced) == 1 else "int"
    type_ = "int" if type_ == "bool" else type_
    return emit(op, "bool", convert(a, type_), convert(b, type_))


def _operands(a: Any, b: Any) -> tuple[Value, Value, str]:
    type_ = common_type(a, b, 0)
    return convert(a, type_), convert(b, type_), type_


def _ring(op: str, a: Any, b: Any) -> Any:
    """A sum, a difference or a product."""
    a, b, type_ = _operands(a, b)
    result = emit(op, type_, a, b)
    if type_ in FLOATS:
        return result
    ends = [getattr(operator, op)(*pair) for pair in itertools.product(bounds(a), bounds(b))]
    (low, high), (least, most) = RANGES[type_], (min(ends), max(ends))
    if least < low or most > high:
        if type_ != "int":
            return result
        require(_has_not_wrapped(op, a, b, result), OVERFLOW)
    return within(result, least, most)


def _has_not_wrapped(op: str, a: Value, b: Value, result: Value) -> Value:
    if op == "mul":
        return emit("eq", "bool", emit("mul_high", "int", a, b), emit("shr", "int", result, cast(63, "int")))
    # The result lies above `a` or below it, as the sign of `b` says.
    rises = compare("ge" if op == "add" else "le", b, 0)
    above, below = emit("le", "bool", a, result), emit("le", "bool", result, a)
    return cast(select(rises, above, below), "bool")


def divide(a: Any, b: Any) -> Any:
    type_ = common_type(a, b, 0.0)
    return emit("div", type_, cast(a, type_), cast(b, type_))


def divide_whole(a: Any, b: Any) -> tuple[Any, Any]:
    """Python's `divmod`: the quotient is rounded down, and the remainder has the divisor's sign."""
    a, b, type_ = _operands(a, b)
    require(compare("ne", b, 0), "division by zero")
    if type_ in FLOATS:
        quotient = emit("floor", type_, emit("div", type_, a, b))
        is_huge = compare("ge", absolute(quotient), 2.0 ** (24 if type_ == "f32" else 53))
        require(negate(is_huge), "the quotient is too large for an exact remainder")
        rest = select(compare("eq", quotient, 0), a, emit("mul_add", type_, negative(quotient), b, a))
    else:
        if type_ == "int":
            require(either(compare("ne", a, RANGES["int"][0]), compare("ne", b, -1)), OVERFLOW)
        quotient, rest = emit("div", type_, a, b), emit("rem", type_, a, b)
        if bounds(a)[0] >= 0 and bounds(b)[0] >= 0:
            return within(quotient, 0, bounds(a)[1]), within(rest, 0, max(bounds(b)[1] - 1, 0))
    is_over = select(compare("lt", b, 0), compare("gt", rest, 0), compare("lt", rest, 0))
    quotient = select(is_over, emit("sub", type_, quotient, cast(1, type_)), quotient)
    rest = select(is_over, emit("add", type_, rest, b), rest)
    if type_ in FLOATS:
        return quotient, emit("copysign", type_, rest, b)
    return quotient, within(rest, min(bounds(b)[0] + 1, 0), max(bounds(b)[1] - 1, 0))


def power(base: Any, exponent: Any) -> Any:
    is_whole = type_of(base) not in FLOATS and type_of(exponent) not in FLOATS
    if isinstance(exponent, int) and (is_whole or abs(exponent) <= MOST_MULTIPLIED):
        if exponent < 0:
            return binary("truediv", 1.0, power(binary("mul", base, 1.0), -exponent))
        if exponent < 2:
            return binary("mul", base, 1) if exponent else 1 if is_whole else 1.0
        half = power(base, exponent // 2)
        square = binary("mul", half, half)
        return binary("mul", square, base) if exponent % 2 else square
    if is_whole:
        raise Unsupported("a whole number has no traced exponent; make the base a float, or shift as in 1 << n")
    return function("pow", base, exponent)


def function(op: str, *arguments: Any) -> Any:
    """A math function. Even that of plain numbers is the kernel language's, since Python's differs between machines."""
    type_ = common_type(*arguments, 0.0)
    if not any(isinstance(argument, Value) for argument in arguments):
        return _native.evaluate(op, [float(argument) for argument in arguments])
    return emit(op, type_, *[cast(argument, type_) for argument in arguments])


def _bitwise(op: str, a: Any, b: Any) -> Any:
    type_ = common_type(a, b)
    if type_ in FLOATS:
        raise Unsupported("a float has no bitwise operations")
    a, b = convert(a, type_), convert(b, type_)
    result, highs = emit(op, type_, a, b), [bounds(x)[1] for x in (a, b) if bounds(x)[0] >= 0]
    if op == "and" and highs:
        return within(result, 0, min(highs))
    return within(result, 0, (1 << max(highs).bit_length()) - 1) if len(highs) == 2 else result


def _shift(op: str, a: Any, count: Any) -> Any:
    type_ = common_type(a, 0)
    if type_ in FLOATS or type_of(count) in FLOATS:
        raise Unsupported("a float cannot be shifted, or be the count of a shift")
    require(compare("ge", count, 0), "the count of a shift is negative")
    a, width = convert(a, type_), 32 if type_ in ("i32", "u32") else 64
    steps = cast(select(compare("lt", count, width), within(count, 0, width - 1), width - 1), type_)
    result = emit(op, type_, a, steps)
    if op == "shr" and RANGES[type_][0] < 0:
        return within(result, *[end >> bounds(steps)[0] if end * sign > 0 else 0 for end, sign in _signed_ends(a)])
    result = select(compare("lt", count, width), result, 0)
    if op == "shl" and type_ == "int":
        require(compare("eq", emit("shr", type_, cast(result, type_), steps), a), OVERFLOW)
    return cast(result, type_)


def _signed_ends(value: Value) -> list[tuple[int, int]]:
    return list(zip(bounds(value), (-1, 1), strict=True))


def negative(value: Any) -> Any:
    return emit("neg", value.type, value) if type_of(value) in FLOATS else binary("sub", 0, value)


def invert(value: Value) -> Value:
    if value.type in FLOATS:
        raise Unsupported("a float has no bitwise operations")
    if value.type == "bool":
        raise Unsupported("~ of a truth value is -1 or -2 in Python; use `not`")
    return emit("not", value.type, value)


def absolute(value: Any) -> Any:
    if not isinstance(value, Value):
        return abs(value)
    if value.type in FLOATS:
        return emit("abs", value.type, value)
    value = convert(value, common_type(value, 0))
    if value.type != "int":
        return emit("abs", value.type, value)
    require(compare("ne", value, RANGES["int"][0]), OVERFLOW)
    return within(emit("abs", "int", value), 0, max(map(abs, bounds(value))))


def to_whole(rounding: str | None, value: Value) -> Any:
    """A number as an `int`, after the operation that rounds it. Without one it is rounded toward 0."""
    if value.type not in FLOATS:
        return convert(value, "int", OVERFLOW)
    require(compare("lt", absolute(value), 2.0**63), "a float is NaN, or too large to be a whole number")
    return cast(emit(rounding, value.type, real(value)) if rounding else value, "int")


_BINARY: dict[str, Callable[[Any, Any], Any]] = {
    "add": lambda a, b: _ring("add", a, b),
    "sub": lambda a, b: _ring("sub", a, b),
    "mul": lambda a, b: _ring("mul", a, b),
    "truediv": divide,
    "floordiv": lambda a, b: divide_whole(a, b)[0],
    "mod": lambda a, b: divide_whole(a, b)[1],
    "and": lambda a, b: _bitwise("and", a, b),
    "or": lambda a, b: _bitwise("or", a, b),
    "xor": lambda a, b: _bitwise("xor", a, b),
    "lshift": lambda a, b: _shift("shl", a, b),
    "rshift": lambda a, b: _shift("shr", a, b),
}


def binary(op: str, a: Any, b: Any) -> Any:
    """An operator on two numbers, by the name of its method, such as `add`."""
    if op == "pow":
        return a**b if isinstance(a, int) and isinstance(b, int) and b >= 0 else power(a, b)
    if op not in _BINARY:
        raise Unsupported("numbers do not have this operator")
    if isinstance(a, Value) or isinstance(b, Value):
        return _BINARY[op](a, b)
    if op == "truediv" and b == 0:
        return divide(a, b)
    return getattr(operator, f"__{op}__")(a, b)
