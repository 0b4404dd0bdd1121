"""What a trace reads from outside its function: globals, attributes and arrays.

The script is right only as long as those stay as they were, so each read leaves a check for later calls.
"""

from __future__ import annotations

import copy
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from .._arrays import element_of, is_array
from .containers import Table, sequence
from .merging import is_record, parts_of
from .script import Step, Thing, Unsupported, recorder
from .values import Value

MOST_AXES = 4


def table(name: str, array: Any, sides: tuple[int, ...] | None) -> Table:
    """A read-only array of the script."""
    stored, axes = element_of(array), len(array.shape)
    if not 1 <= axes <= MOST_AXES:
        raise Unsupported(f"an array must have 1 to {MOST_AXES} axes, not {axes}")
    return Table(Thing("array", "u8" if stored == "bool" else stored, name, axes), stored, sides)


class Outside:
    def __init__(self) -> None:
        self.checks: list[Callable[[], bool]] = []
        # The arrays that the function reads without getting them as arguments, by their names in the script.
        self.arrays: dict[str, Any] = {}
        self._adopted: dict[int, tuple[Any, Any]] = {}

    def is_unchanged(self) -> bool:
        try:
            return all(check() for check in self.checks)
        except (LookupError, AttributeError, ValueError):
            return False

    def read(self, get: Callable[[], Any]) -> Any:
        """What `get` gives, in the form in which traced code sees it."""
        value = get()
        self.checks.append(lambda: is_same(get(), value))
        return self.adopt(value)

    def adopt(self, value: Any) -> Any:
        if isinstance(value, np.generic):
            return _unsigned(value) if value.dtype in (np.uint32, np.uint64) else value.item()
        if id(value) not in self._adopted:
            # A container that holds itself stays as it is.
            self._adopted[id(value)] = (value, value)
            self._adopted[id(value)] = (value, self._copy(value))
        return self._adopted[id(value)][1]

    def is_copy(self, value: Any) -> bool:
        """Whether `adopt` has made an object, so that its attributes are adopted already."""
        return any(twin is value and twin is not original for original, twin in self._adopted.values())

    def _copy(self, value: Any) -> Any:
        if is_array(value):
            name, form = f"outer array {len(self.arrays)}", (tuple(value.shape), value.dtype)
            self.arrays[name] = value
            self.checks.append(lambda: (tuple(value.shape), value.dtype) == form)
            return table(name, value, form[0])
        if isinstance(value, range):
            return sequence(value.start, value.stop, value.step)
        parts = parts_of(value)
        if parts is None:
            return value
        if isinstance(value, tuple):
            return tuple.__new__(type(value), map(self.adopt, value))
        keys, earlier, twin = list(parts), list(parts.values()), copy.copy(value)

        def is_unchanged() -> bool:
            now = parts_of(value) or {}
            return list(now) == keys and all(map(operator.is_, now.values(), earlier))

        self.checks.append(is_unchanged)
        for key, part in parts.items():
            (vars(twin) if is_record(twin) else twin)[key] = self.adopt(part)
        return twin


def _unsigned(value: Any) -> Value:
    """One of NumPy's integers that are meant to wrap around, as a constant that any block can use."""
    trace, type_ = recorder(), f"u{8 * value.itemsize}"
    numbers = trace.numbers(1)
    trace.top.steps.insert(0, Step("constant", trace.mark, numbers, (), type_, number=int(value)))
    return Value(numbers[0], type_, trace.top, (int(value), int(value)))


def is_same(ours: Any, theirs: Any) -> bool:
    """Whether two values give the same script."""
    if ours is theirs or type(ours) is not type(theirs):
        return ours is theirs
    if isinstance(ours, tuple):
        return len(ours) == len(theirs) and all(map(is_same, ours, theirs))
    if isinstance(ours, int | float | str | range | np.generic):
        return repr(ours) == repr(theirs)
    # Each look at an attribute makes a new method.
    return hasattr(ours, "__self__") and bool(ours == theirs)
