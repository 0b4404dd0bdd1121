"""Numbers that differ from item to item, and the conversions between their types.

The type `int` is Python's: it has 64 bits, and an item fails where those do not suffice. `i32`, `u32`, `i64` and
`u64` wrap around, as NumPy's do. Plain Python numbers take the type of what they are combined with.
"""

from __future__ import annotations

import struct
from dataclasses import dataclass
from typing import Any, NoReturn

from .script import Block, Thing, Unsupported, recorder

FLOATS = ("f32", "f64")
RANGES = {
    "bool": (0, 1),
    "int": (-(2**63), 2**63 - 1),
    "i32": (-(2**31), 2**31 - 1),
    "u32": (0, 2**32 - 1),
    "i64": (-(2**63), 2**63 - 1),
    "u64": (0, 2**64 - 1),
}
Bounds = tuple[int, int]


class Dead(Exception):
    """No item gets past the present point of the block."""


@dataclass(frozen=True, eq=False, repr=False)
class Value:
    """One item's number. `bounds` are what is known about an integer, and spare it checks."""

    number: int
    type: str
    block: Block
    bounds: Bounds | None = None

    def __repr__(self) -> str:
        return f"<a traced {self.type}>"

    def _refuse(self, *_: object) -> NoReturn:
        raise Unsupported("a number that differs from item to item is used where a fixed one is needed")

    __bool__ = __index__ = __float__ = __hash__ = __eq__ = __ne__ = __format__ = _refuse


def is_number(value: object) -> bool:
    return isinstance(value, Value | int | float)


def element(type_: str) -> str:
    """The kernel language's name of a type."""
    return "i64" if type_ == "int" else type_


def bounds(value: Any) -> Bounds:
    """The least and the most that an integer or a truth value can be."""
    return (value.bounds or RANGES[value.type]) if isinstance(value, Value) else (int(value), int(value))


def within(value: Any, low: int, high: int) -> Any:
    """The same integer, of which more is known from here on."""
    if not isinstance(value, Value):
        return value
    return Value(value.number, value.type, recorder().block, (max(low, bounds(value)[0]), min(high, bounds(value)[1])))


def type_of(value: Any) -> str:
    if isinstance(value, Value):
        return value.type
    if not is_number(value):
        raise Unsupported(f"a number is needed, not {describe(value)}")
    return "bool" if isinstance(value, bool) else "int" if isinstance(value, int) else recorder().precision


def describe(value: object) -> str:
    return "None" if value is None else repr(value) if isinstance(value, Value) else f"a {type(value).__name__}"


def common_type(*values: Any) -> str:
    """The type in which some numbers are combined."""
    types = {type_of(value) for value in values}
    if types & set(FLOATS):
        traced = {value.type for value in values if isinstance(value, Value)} & set(FLOATS)
        return max(traced, default=recorder().precision)
    fixed = sorted(types - {"bool", "int"})
    if len(fixed) > 1:
        raise Unsupported(f"{' and '.join(fixed)} do not mix; convert one of them, as in int(x)")
    return fixed[0] if fixed else "int" if "int" in types else "bool"


def bits(value: Any, type_: str) -> int:
    """The encoding of a plain number in a type."""
    if type_ == "f64" or (type_ == "f32" and abs(value) >= (2 - 2**-24) * 2.0**127):
        wide = int(struct.unpack("<Q", struct.pack("<d", value))[0])
        return wide if type_ == "f64" else (wide >> 63 << 31) | 0x7F800000
    if type_ == "f32":
        return int(struct.unpack("<I", struct.pack("<f", value))[0])
    if not RANGES[type_][0] <= value <= RANGES[type_][1]:
        raise OverflowError(f"{value} is out of range for {element(type_)}")
    return int(value) % 2**64


def operand(value: Value) -> int:
    if not value.block.is_visible():
        raise Unsupported("a number is used outside the branch or the loop that has computed it")
    return value.number


def emit_many(op: str, types: tuple[str, ...], *of: Value, **fields: Any) -> tuple[Value, ...]:
    trace = recorder()
    fields.setdefault("element", element(types[0]) if types else "")
    numbers = trace.emit(op, [operand(value) for value in of], gives=len(types), **fields)
    return tuple(Value(number, type_, trace.block) for number, type_ in zip(numbers, types, strict=True))


def emit(op: str, type_: str, *of: Value, **fields: Any) -> Value:
    return emit_many(op, (type_,), *of, **fields)[0]


def use(thing: Thing, types: tuple[str, ...], *of: Value, **fields: Any) -> tuple[Value, ...]:
    return emit_many("use", types, *of, thing=thing, **fields)


def require(condition: Any, problem: str) -> None:
    """Makes an item fail here unless a truth value holds."""
    if condition is not True:
        emit_many("assert", (), cast(condition, "bool"), text=problem)
    if condition is False:
        raise Dead


def cast(value: Any, type_: str) -> Value:
    """A number in a type, as by Rust's `as`. A plain integer has to fit."""
    if not isinstance(value, Value):
        type_of(value)
        constant = emit("constant", type_, number=bits(value, type_))
        return constant if type_ in FLOATS else within(constant, int(value), int(value))
    if value.type == type_:
        return value
    is_same = element(value.type) == element(type_)
    result = Value(operand(value), type_, recorder().block) if is_same else emit("cast", type_, value)
    return within(result, *bounds(value)) if fits(value, type_) else result


def fits(value: Any, type_: str) -> bool:
    """Whether an integer is sure to be in the range of a type."""
    if type_of(value) in FLOATS or type_ in FLOATS:
        return False
    return RANGES[type_][0] <= bounds(value)[0] and bounds(value)[1] <= RANGES[type_][1]


def convert(value: Any, type_: str, problem: str = "") -> Value:
    """A number in a type that holds it. An integer that does not fit makes the item fail."""
    if type_of(value) in FLOATS and type_ not in FLOATS:
        raise Unsupported("a whole number is needed, and this is a float; use int() or round()")
    if not isinstance(value, Value) or type_ in FLOATS or fits(value, type_):
        return cast(value, type_)
    (least, most), (low, high) = bounds(value), RANGES[type_]
    problem = problem or f"a whole number is out of range for {element(type_)}"
    if least < low:
        require(emit("le", "bool", cast(low, value.type), value), problem)
    if most > high:
        require(emit("le", "bool", value, cast(high, value.type)), problem)
    return cast(within(value, low, high), type_)


def real(value: Any) -> Value:
    """A number as a float: of its own precision if it has one, and else of the kernel's."""
    return cast(value, common_type(value, 0.0))


def select(condition: Any, yes: Any, no: Any) -> Any:
    """One of two numbers, both of which are computed."""
    if not isinstance(condition, Value):
        return yes if condition else no
    if yes is True and no is False:
        return condition
    type_ = common_type(yes, no)
    yes, no = convert(yes, type_), convert(no, type_)
    chosen = emit("select", type_, yes, no, condition)
    return chosen if type_ in FLOATS else within(chosen, *span(yes, no))


def span(*values: Any) -> Bounds:
    """The bounds of whichever of some integers is chosen."""
    return min(bounds(value)[0] for value in values), max(bounds(value)[1] for value in values)
