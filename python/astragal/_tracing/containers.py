"""The arrays and sequences that traced code can index and loop over."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

from .arithmetic import binary, compare, divide_whole, function, negative
from .script import Thing, Unsupported, recorder
from .values import FLOATS, RANGES, Value, bounds, cast, convert, emit, real, require, select, type_of, use, within

MOST_INDEX = RANGES["u32"][1]


def position(index: Any, length: Any = None) -> Value:
    """An index as the kernel language takes it. With a length, a negative one counts from the end."""
    if type_of(index) in FLOATS:
        raise Unsupported("an index must be a whole number, and this is a float; use int()")
    if length is not None and bounds(index)[0] < 0:
        whole = cast(index, "int")
        index = select(compare("lt", index, 0), emit("add", "int", whole, cast(length, "int")), whole)
    if bounds(index)[0] < 0 or bounds(index)[1] > MOST_INDEX:
        # No axis is as long as the greatest index, so the language's own check refuses it.
        return cast(emit("min", "u64", cast(cast(index, "int"), "u64"), cast(MOST_INDEX, "u64")), "u32")
    return cast(index, "u32")


def widened(value: Value, stored: str) -> Any:
    """A stored number as traced code sees it: a float of the kernel's precision, or an `int`."""
    if stored == "bool":
        return value if value.type == "bool" else compare("ne", value, 0)
    if stored in ("u8", "u16"):
        value = within(value, 0, 2 ** int(stored[1:]) - 1)
    return value if stored == "u64" else cast(value, recorder().precision if stored in FLOATS else "int")


class Indexed:
    """Something with a length and elements, whose index may be traced."""

    # Whether a loop over it needs fixed indices.
    is_unrolled = False

    def length(self) -> Any:
        raise NotImplementedError

    def get(self, index: Any) -> Any:
        raise NotImplementedError

    def set(self, index: Any, value: Any) -> None:
        raise Unsupported("all items share this array, so none can change it; annotate an argument as astragal.Rows")


@dataclass
class Computed(Indexed):
    """A sequence whose elements are worked out from their index, such as a `range`."""

    count: Any
    element: Callable[[Any], Any]
    # The sequences that it is a view of.
    sources: tuple[Any, ...] = ()

    def __post_init__(self) -> None:
        self._lengths = [(source, len(source)) for source in self.sources if isinstance(source, list | dict)]
        # The elements of a list may be of any kind, and so need a fixed index.
        is_mixed = any(not isinstance(source, Indexed) or source.is_unrolled for source in self.sources)
        self.is_unrolled = is_mixed and isinstance(self.count, int)

    def check_sources(self) -> None:
        if any(len(source) != length for source, length in self._lengths):
            raise Unsupported("a list or a dict changes its length while a loop runs over it")
        for source in self.sources:
            if isinstance(source, Computed):
                source.check_sources()

    def length(self) -> Any:
        return self.count

    def get(self, index: Any) -> Any:
        return self.element(checked(index, self.count))


def checked(index: Any, length: Any) -> Any:
    """An index from 0 to below a length. An item with one out of range fails."""
    position(index)
    index = select(compare("lt", index, 0), binary("add", index, length), index) if bounds(index)[0] < 0 else index
    require(compare("ge", index, 0), "an index is out of range")
    require(compare("lt", index, length), "an index is out of range")
    return within(index, 0, bounds(length)[1] - 1)


def sequence(start: Any, stop: Any, step: Any) -> Computed:
    """Python's `range`."""
    for number in (start, stop, step):
        position(number)
    if not isinstance(step, Value) and step == 1:
        count = stop if not isinstance(start, Value) and start == 0 else binary("sub", stop, start)
    else:
        count = negative(divide_whole(binary("sub", start, stop), cast(step, "int"))[0])
    if not any(isinstance(number, Value) for number in (start, stop, step)):
        count = len(range(start, stop, step))

    def element(index: Any) -> Any:
        offset = index if not isinstance(step, Value) and step == 1 else binary("mul", index, step)
        return offset if not isinstance(start, Value) and start == 0 else binary("add", start, offset)

    return Computed(select(compare("gt", count, 0), count, 0), element)


@dataclass
class Table(Indexed):
    """A read-only array, or the part of it that its first indices choose. `sides` has the lengths that are fixed."""

    thing: Thing
    stored: str
    sides: tuple[int, ...] | None
    chosen: tuple[Value, ...] = ()

    @property
    def shape(self) -> tuple[Any, ...]:
        axes = range(len(self.chosen), self.thing.size)
        if self.sides is not None:
            return self.sides[axes.start :]
        return tuple(cast(use(self.thing, ("u32",), text=str(axis))[0], "int") for axis in axes)

    @property
    def ndim(self) -> int:
        return self.thing.size - len(self.chosen)

    def length(self) -> Any:
        return self.shape[0]

    def get(self, index: Any) -> Any:
        indices = index if isinstance(index, tuple) else (index,)
        if len(indices) > self.ndim:
            raise Unsupported(f"the array has {self.ndim} axes, and gets {len(indices)} indices")
        sides = self.shape if any(type_of(it) not in FLOATS and bounds(it)[0] < 0 for it in indices) else [None] * 4
        chosen = self.chosen + tuple(map(position, indices, sides))
        if len(chosen) < self.thing.size:
            return Table(self.thing, self.stored, self.sides, chosen)
        read = "u32" if self.thing.element in ("u8", "u16") else self.thing.element
        return widened(use(self.thing, (read,), *chosen)[0], self.stored)


@dataclass
class Own(Indexed):
    """The item's own row of an array, or a local array."""

    thing: Thing

    def length(self) -> Any:
        return self.thing.size if self.thing.kind == "local" else cast(use(self.thing, ("u32",))[0], "int")

    def _position(self, index: Any) -> Value:
        return position(index, self.length() if type_of(index) not in FLOATS and bounds(index)[0] < 0 else None)

    def get(self, index: Any) -> Any:
        value = use(self.thing, (self.thing.element,), self._position(index))[0]
        return value if value.type in FLOATS and self.thing.kind == "local" else widened(value, value.type)

    def set(self, index: Any, value: Any) -> None:
        if self.thing.element == "bool" and type_of(value) != "bool":
            raise Unsupported("this array holds truth values")
        use(self.thing, (), self._position(index), convert(value, self.thing.element))


class Vec3(NamedTuple):
    """A vector in a kernel. It adds to its like, and is multiplied and divided by numbers."""

    x: Any = 0.0
    y: Any = 0.0
    z: Any = 0.0

    def dot(self, other: Vec3) -> Any:
        """The scalar product."""
        first = binary("mul", real(self.x), other[0])
        return function("mul_add", self.z, other[2], function("mul_add", self.y, other[1], first))

    def cross(self, other: Vec3) -> Vec3:
        """The vector product."""
        pairs = [(1, 2), (2, 0), (0, 1)]
        return Vec3(
            *[binary("sub", binary("mul", self[i], other[j]), binary("mul", self[j], other[i])) for i, j in pairs]
        )

    def norm(self) -> Any:
        """The length."""
        return function("sqrt", self.dot(self))

    def normalized(self) -> Vec3:
        """The unit vector in this direction."""
        return self._with("mul", binary("truediv", 1.0, self.norm()))

    def mul_add(self, factor: Any, term: Vec3) -> Vec3:
        """`self * factor + term`, with each component rounded once."""
        return Vec3(*[function("mul_add", own, factor, other) for own, other in zip(self, term, strict=True)])

    def _with(self, op: str, other: Any) -> Vec3:
        if (op in ("add", "sub")) != isinstance(other, Vec3):
            raise Unsupported("vectors are added to vectors, and multiplied and divided by numbers")
        others = other if isinstance(other, Vec3) else [other] * 3
        return Vec3(*[binary(op, own, part) for own, part in zip(self, others, strict=True)])

    def __add__(self, other: Vec3) -> Vec3:  # type: ignore[override]
        return self._with("add", other)

    def __sub__(self, other: Vec3) -> Vec3:
        return self._with("sub", other)

    def __mul__(self, factor: Any) -> Vec3:
        return self._with("mul", factor)

    def __rmul__(self, factor: Any) -> Vec3:
        return self._with("mul", factor)

    def __truediv__(self, divisor: Any) -> Vec3:
        return self._with("truediv", divisor)

    def __matmul__(self, other: Vec3) -> Any:
        return self.dot(other)

    def __neg__(self) -> Vec3:
        return Vec3(*[negative(part) if isinstance(part, Value) else -part for part in self])
