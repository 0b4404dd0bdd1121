"""The user's functions, as `integrate` and `minimize` take them."""

from __future__ import annotations

import functools
import hashlib
import marshal
import re
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _native
from ._arrays import Loan, adopt, lend, on_host
from ._errors import InputError, SettingError
from ._formats import plain
from ._inputs import Changes
from ._tracing.containers import Computed, position
from ._tracing.trace import Trace, trace
from ._tracing.values import Value, cast, emit


class Marked:
    """A function with a word on how it may be called. It can still be called as before."""

    def __init__(self, function: Callable[..., Any]) -> None:
        functools.update_wrapper(self, function)
        self.function = function

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        return self.function(*arguments, **keywords)


class traced(Marked):
    """Marks a function for `integrate` or `minimize` to trace, as a kernel is traced. It then runs on the device."""

    @property
    def traced_function(self) -> Callable[..., Any]:
        return self.function


class vectorized(Marked):
    """Marks a function that takes many points at once, with their index on the first axis, and gives a value
    for each.
    """


def _layout(solver: str, settings: dict[str, Any], changes: Changes) -> list[int | None]:
    """The length of each of the function's arguments, or None for a number."""
    if solver == "minimize":
        bounds = changes.values.get("bounds") or []
        return [int(float(settings.get("dim") or (1 if isinstance(bounds, str) else len(bounds))))]
    over = settings.get("over")
    if not isinstance(over, Mapping):
        limits = plain(over)
        if np.ndim(limits) not in (1, 2):
            raise SettingError("`over` is a pair of limits, a list of such pairs, or a dict of names and their limits")
        is_one = np.ndim(limits) == 1
        changes.values["over"] = {f"x{axis}": pair for axis, pair in enumerate([limits] if is_one else limits)}
        return [None if is_one else len(limits)]
    lengths = [re.fullmatch(r"\w+(?:\[(\d+)\])?", name) for name in over]
    return [int(length[1]) if length and length[1] else None for length in lengths]


def _traced(function: traced, solver: str, layout: list[int | None], precision: str) -> Trace:
    def coordinate(index: Any) -> Value:
        return cast(emit("coordinate", "f64", position(index)), precision)

    def arguments(*_: object) -> list[Any]:
        if solver == "minimize":
            return [Computed(layout[0], coordinate)]
        count = sum(length or 1 for length in layout)
        point = iter([cast(emit("coordinate", "f64", number=axis), precision) for axis in range(count)])
        return [next(point) if length is None else tuple(next(point) for _ in range(length)) for length in layout]

    return trace(function.function, precision, arguments)


def _values(function: Callable[..., Any], points: NDArray[Any], layout: list[int | None]) -> NDArray[Any]:
    """The function at each point. It gets copies, which it may change."""
    starts = np.cumsum([0] + [length or 1 for length in layout])
    parts = [
        points[:, start].copy() if length is None else points[:, start : start + length].copy()
        for start, length in zip(starts, layout, strict=False)
    ]
    if isinstance(function, vectorized):
        values = on_host(function(*parts))
    else:
        columns = [part.tolist() if part.ndim == 1 else part for part in parts]
        values = on_host([function(*arguments) for arguments in zip(*columns, strict=True)])
    if values.shape[:1] != (len(points),):
        raise InputError(f"the function gives the shape {values.shape} for {len(points)} points")
    return values.astype(np.float64).reshape(len(points), -1)


def _identity(function: Any) -> bytes:
    """What tells a function from others: its code, and the numbers and arrays that it has captured."""
    while isinstance(function, Marked):
        function = function.function
    if isinstance(function, functools.partial):
        return _identity(function.func) + b"".join(map(_contents, [*function.args, *function.keywords.values()]))
    code = getattr(function, "__code__", None)
    if code is None:
        return getattr(function, "__qualname__", type(function).__qualname__).encode()
    cells = [cell.cell_contents for cell in function.__closure__ or () if "empty" not in repr(cell)]
    captured = [*cells, *(function.__defaults__ or ()), *map(function.__globals__.get, code.co_names)]
    return marshal.dumps((code.co_code, code.co_names)) + b"".join(map(_contents, [*code.co_consts, *captured]))


def _contents(value: Any) -> bytes:
    if isinstance(value, np.ndarray) and value.dtype.kind != "O":
        return hashlib.sha256(value.tobytes()).digest()
    return repr(value).encode() if isinstance(value, float | str) or type(value) is int else b""


def add_function(changes: Changes, settings: dict[str, Any]) -> Trace | None:
    """Gives a solver the function in its setting `formula`. For a traced one, it gives the trace."""
    function, layout = settings["formula"], _layout(changes.solver, settings, changes)
    name = getattr(function, "__name__", type(function).__name__)
    given = settings.get("subject_to")
    constraints = [it for it in (given if isinstance(given, list | tuple) else [given]) if callable(it)]
    if isinstance(function, traced) and not constraints:
        found = _traced(function, changes.solver, layout, str(settings.get("precision") or "f64"))
        arrays = {it.name: lend(found.outside.arrays[it.name]) for it in found.things if it.kind == "array"}
        contents = [_contents(on_host(found.outside.arrays[name])) for name in arrays]
        changes.functions["formula"] = (name, found.unmarked() + b"".join(contents), (found.script, arrays))
        return found

    def evaluate(tensor: _native.Tensor) -> Loan:
        points = adopt(tensor)
        values = _values(function, points, layout)
        if values.shape[1] != 1:
            raise InputError(f"the function must give one number for a point, not {values.shape[1]}")
        if changes.solver == "integrate":
            return lend(values)
        excess = sum(np.maximum(_values(it, points, layout), 0).sum(axis=1) for it in constraints) + np.zeros(
            len(points)
        )
        return lend(np.column_stack([values, excess]))

    changes.functions["formula"] = (name, b"".join(map(_identity, [function, *constraints])), evaluate)
    return None
