"""What a name holds where several ways through a function meet."""

from __future__ import annotations

import copy
import types
from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass
from typing import Any

from .script import Unsupported
from .values import Value, common_type, describe, is_number

# A name that has no value, and a value that does not matter.
UNSET: Any = type("Unset", (), {})()
ANY: Any = type("Any", (), {})()


@dataclass
class Maybe:
    """The value of a name that only some items have set."""

    is_set: Any
    value: Any


@dataclass
class Conflict:
    """Stands for values that no variable can hold. It is an error only if it is used."""

    problem: str


@dataclass(eq=False)
class Slot:
    """A number that passes through a variable. It has a source on each way, and a path within its name's value."""

    sources: list[Any]
    type: str
    path: tuple[Hashable, ...]
    value: Any = None


@dataclass
class Composite:
    """A tuple, a list, a dict or an object that is put together again from its parts."""

    like: Any
    parts: dict[Any, Any]
    is_alone: bool


def parts_of(value: Any) -> dict[Any, Any] | None:
    """The parts of something that holds values, by their keys."""
    if isinstance(value, tuple | list):
        return dict(enumerate(value))
    if isinstance(value, dict):
        return dict(value)
    return dict(vars(value)) if is_record(value) else None


def is_record(value: Any) -> bool:
    """Whether an object is just its attributes."""
    if type(value).__module__.startswith("astragal."):
        return isinstance(value, Maybe)
    has_fields = isinstance(value, types.SimpleNamespace) or hasattr(type(value), "__dataclass_fields__")
    return has_fields and hasattr(value, "__dict__")


class Planner:
    """Works out how the values of one place merge.

    `is_new` says whether a container was made on the way to the meeting, and so may hold numbers that cannot be used
    after it. `freeze` forbids further changes to a container, whose copies could no longer follow them.
    """

    def __init__(self, is_new: Callable[[Any], bool], freeze: Callable[[Any], None]) -> None:
        self.is_new, self.freeze = is_new, freeze

    def plan(self, values: list[Any], path: tuple[Hashable, ...] = ()) -> Any:
        given = [value for value in values if value is not ANY]
        if not given or all(value is UNSET for value in given):
            return given[0] if given else ANY
        if any(value is UNSET or isinstance(value, Maybe) for value in given):
            values = [self._as_maybe(value) for value in values]
            given = [value for value in values if value is not ANY]
        first = given[0]
        if conflicts := [value for value in given if isinstance(value, Conflict)]:
            return conflicts[0]
        if all(is_number(value) for value in given):
            return self._plan_number(values, given, path)
        is_one = all(value is first or (type(value) is type(first) is str and value == first) for value in given)
        parts: list[Any] = [ANY if value is ANY else parts_of(value) for value in values]
        shapes = {(type(value), tuple(its or ())) for value, its in zip(values, parts, strict=True) if its is not ANY}
        if is_one and not (isinstance(first, tuple | Maybe) or self.is_new(first)):
            return first
        if None in parts or len(shapes) > 1 or len(path) > 16:
            kinds = " or ".join(dict.fromkeys(map(describe, given)))
            return first if is_one else Conflict(f"it is {kinds}, in forms that differ from item to item")
        keys = shapes.pop()[1]
        plans = {key: self.plan([its if its is ANY else its[key] for its in parts], (*path, key)) for key in keys}
        if not is_one:
            for value in given:
                self.freeze(value)
        return Composite(first, plans, is_one)

    @staticmethod
    def _as_maybe(value: Any) -> Any:
        if value is ANY or isinstance(value, Maybe):
            return value
        return Maybe(False, ANY) if value is UNSET else Maybe(True, value)

    @staticmethod
    def _plan_number(values: list[Any], given: list[Any], path: tuple[Hashable, ...]) -> Any:
        first = given[0]
        if isinstance(first, Value):
            if first.block.is_visible() and all(value is first for value in given):
                return first
        elif all(type(value) is type(first) and repr(value) == repr(first) for value in given):
            return first
        try:
            return Slot(values, common_type(*given), path)
        except Unsupported as error:
            return Conflict(str(error))


def slots(plan: Any) -> Iterator[Slot]:
    if isinstance(plan, Slot):
        yield plan
    elif isinstance(plan, Composite):
        for part in plan.parts.values():
            yield from slots(part)


def outline(plan: Any) -> Any:
    """What has to stay the same for a loop to be traced no further."""
    if isinstance(plan, Composite):
        return type(plan.like), [(key, outline(part)) for key, part in plan.parts.items()]
    if isinstance(plan, Slot | Conflict):
        return getattr(plan, "type", "conflict")
    return repr(plan) if isinstance(plan, int | float | str) else id(plan)


def build(plan: Any, note_copy: Callable[[Any], None]) -> Any:
    """The merged value, once each slot has its own."""
    if not isinstance(plan, Composite):
        return plan.value if isinstance(plan, Slot) else plan
    like, parts = plan.like, {key: build(part, note_copy) for key, part in plan.parts.items()}
    if isinstance(like, Maybe):
        return parts["value"] if parts["is_set"] is True else Maybe(**parts)
    if isinstance(like, tuple):
        return tuple.__new__(type(like), parts.values())
    merged = like if plan.is_alone else copy.copy(like)
    if not plan.is_alone:
        note_copy(merged)
    for key, part in parts.items():
        (merged if isinstance(merged, list | dict) else vars(merged))[key] = part
    return merged
