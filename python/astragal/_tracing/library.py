"""The functions that traced code can call without their source: Python's built-ins, `math`, and NumPy's for numbers.

Anything else that is not the user's own Python is refused, since it would run once while tracing and not for each item.
"""

from __future__ import annotations

import dataclasses
import functools
import math
import sys
import types
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from . import arithmetic, mathematics
from .containers import Computed, Indexed, sequence
from .script import Unsupported
from .values import Value, describe, is_number, real, require, select, type_of

if TYPE_CHECKING:
    from .statements import Interpreter

_LIBRARIES = sys.stdlib_module_names - {"__main__", "test"} | {
    "astragal",
    "numpy",
    "scipy",
    "pandas",
    "torch",
    "cupy",
    "jax",
    "numba",
}
_CHANGING = {"append", "extend", "pop", "insert", "reverse"}


def _length(it: Interpreter, values: Any) -> Any:
    if isinstance(values, Indexed):
        return values.length()
    return len(values) if isinstance(values, tuple | list | dict | str) else it.method(values, "len")


def _range(it: Interpreter, first: Any, stop: Any = None, step: Any = 1) -> Any:
    return sequence(0, first, 1) if stop is None else sequence(first, stop, step)


class Once(Computed):
    """What `zip`, `enumerate` and `reversed` give. Python's can be run through only once."""

    is_used = False

    def length(self) -> Any:
        if self.is_used:
            raise Unsupported("what zip, enumerate and reversed give can be used only once; make it a list")
        self.is_used = True
        return self.count


def _indexed(it: Interpreter, values: Any) -> tuple[Any, Callable[[Any], Any]]:
    """The length of a sequence, and a function that gives its elements."""
    if isinstance(values, Indexed):
        return values.length(), values.get
    values = values if isinstance(values, list) else it.elements(values)
    return len(values), functools.partial(it.element, values)


def _zip(it: Interpreter, *sequences: Any, strict: bool = False) -> Any:
    lengths, getters = zip(*[_indexed(it, values) for values in sequences], strict=True)
    for length in lengths[1:] if strict else ():
        require(arithmetic.compare("eq", length, lengths[0]), "the arguments of zip differ in length")
    return Once(_extreme("lt", it, lengths), lambda index: tuple(get(index) for get in getters), sequences)


def _enumerate(it: Interpreter, values: Any, start: Any = 0) -> Any:
    length, get = _indexed(it, values)
    return Once(length, lambda index: (arithmetic.binary("add", index, start), get(index)), (values,))


def _reversed(it: Interpreter, values: Any) -> Any:
    length, get = _indexed(it, values)
    return Once(
        length, lambda index: get(arithmetic.binary("sub", arithmetic.binary("sub", length, 1), index)), (values,)
    )


def _fold(it: Interpreter, values: Any, start: Any, combine: Callable[[Any, Any], Any]) -> Any:
    box = it.flow.own([start])
    it.consume(values, lambda value: it.flow.write(box, 0, combine(it.settled(box[0], "the result"), value)))
    return box[0]


def _sum(it: Interpreter, values: Any, start: Any = 0) -> Any:
    return _fold(it, values, start, functools.partial(it.binary, "add"))


def _product(it: Interpreter, values: Any, *, start: Any = 1) -> Any:
    return _fold(it, values, start, functools.partial(it.binary, "mul"))


def _extreme(order: str, it: Interpreter, *arguments: Any) -> Any:
    """`min` or `max`. As in Python, the first of equal numbers wins."""
    box = it.flow.own([False, 0])

    def take(value: Any) -> None:
        is_better = box[0] is False or arithmetic.either(
            arithmetic.negate(box[0]), arithmetic.compare(order, value, box[1])
        )
        type_of(value)
        it.flow.write(box, 1, select(is_better, value, box[1]))
        it.flow.write(box, 0, True)

    it.consume(arguments[0] if len(arguments) == 1 else arguments, take)
    require(box[0], "min or max gets no numbers")
    return box[1]


def _quantifier(stops_at: bool, it: Interpreter, values: Any) -> Any:
    box = it.flow.own([not stops_at])

    def stop() -> None:
        it.flow.write(box, 0, stops_at)
        it.give(None)

    it.consume(values, lambda value: it.flow.branch(it.truth(value), *([stop] if stops_at else [lambda: None, stop])))
    return box[0]


def _absolute(it: Interpreter, value: Any) -> Any:
    return arithmetic.absolute(value) if is_number(value) else it.method(value, "abs")


def _float(it: Interpreter, value: Any = 0.0) -> Any:
    return real(value) if isinstance(value, Value) else float(value)


def _is_instance(it: Interpreter, value: Any, kinds: Any) -> bool:
    if isinstance(value, Value | Indexed):
        raise Unsupported("the type of a traced number or an array cannot be asked for")
    return isinstance(value, kinds)


_FUNCTIONS: dict[Any, Callable[..., Any]] = {
    len: _length,
    range: _range,
    zip: _zip,
    enumerate: _enumerate,
    reversed: _reversed,
    sum: _sum,
    np.sum: lambda it, values: _sum(it, values),
    math.prod: _product,
    min: functools.partial(_extreme, "lt"),
    max: functools.partial(_extreme, "gt"),
    any: functools.partial(_quantifier, True),
    all: functools.partial(_quantifier, False),
    abs: _absolute,
    float: _float,
    isinstance: _is_instance,
    bool: lambda it, value=False: it.truth(value),
    tuple: lambda it, values=(): tuple(it.elements(values)),
    list: lambda it, values=(): it.flow.own(it.elements(values)),
    dict: lambda it, **values: it.flow.own(values),
    types.SimpleNamespace: lambda it, **values: it.flow.own(types.SimpleNamespace(**values)),
    dataclasses.replace: lambda it, old, **changes: it.call(type(old), **{**vars(old), **changes}),
}


def _instance(it: Interpreter, kind: Any, *arguments: Any, **keywords: Any) -> Any:
    """An object of one of the user's classes."""
    if hasattr(kind, "_fields") and tuple in kind.__mro__:
        return kind(*arguments, **keywords)
    if hasattr(kind, "__dataclass_fields__") and kind.__init__.__code__.co_filename.startswith("<"):
        has_factory = any(field.default_factory is not dataclasses.MISSING for field in dataclasses.fields(kind))
        if has_factory or hasattr(kind, "__post_init__") or "__slots__" in vars(kind):
            raise Unsupported("a dataclass in a kernel can have no default_factory, __post_init__ or slots")
        return it.flow.own(kind(*arguments, **keywords))
    new, init = (it.special(kind, name) for name in ("new", "init"))
    if kind.__class__ is not type or new is not object.__new__:
        raise Unsupported(f"a {kind.__name__} cannot be made in a kernel")
    made = it.flow.own(object.__new__(kind))
    if init is not object.__init__:
        it.call(init, made, *arguments, **keywords)
    return made


def _container_method(it: Interpreter, owner: Any, name: str, *arguments: Any) -> Any:
    if isinstance(owner, dict) and name in ("items", "keys", "values", "get"):
        if name == "get":
            return it.settled(owner.get(*arguments), "this entry")

        def entry(index: int) -> Any:
            return it.settled(list(getattr(owner, name)())[index], "this entry")

        return Computed(len(owner), entry, (owner,))
    if isinstance(owner, list) and name == "copy":
        return it.flow.own(owner.copy())
    if not isinstance(owner, list) or name not in _CHANGING:
        raise Unsupported(f"the method {name} of {describe(owner)} cannot be traced")
    if not it.flow.is_fresh(owner):
        raise Unsupported("a list can change its length only in the block that has made it; use k.local or k.record")
    return getattr(owner, name)(*([it.elements(arguments[0])] if name == "extend" else arguments))


def find(it: Interpreter, function: Any) -> Callable[..., Any] | None:
    """What a call of `function` does while tracing, or None for a function of the user's, whose source is to be
    traced.
    """
    if isinstance(function, Value) or not callable(function):
        raise Unsupported(f"{describe(function)} cannot be called")
    owner = getattr(function, "__self__", None)
    if isinstance(function, functools.partial):
        bound, named = it.outside.adopt(function.args), it.outside.adopt(function.keywords)
        return lambda *arguments, **keywords: it.call(function.func, *bound, *arguments, **{**named, **keywords})
    if isinstance(function, types.BuiltinMethodType) and isinstance(owner, list | dict):
        return functools.partial(_container_method, it, owner, function.__name__)
    if isinstance(owner, tuple) and function.__name__ == "_replace":
        return function  # type: ignore[no-any-return]
    if isinstance(function, types.MethodType):
        return functools.partial(it.call, function.__func__, owner)
    if hasattr(function, "traced_function"):
        return functools.partial(it.call, function.traced_function)
    for table, first in [(_FUNCTIONS, (it,)), (mathematics.FUNCTIONS, ())]:
        if known := next((value for key, value in table.items() if key is function), None):
            return functools.partial(known, *first)
    is_python = isinstance(function, types.FunctionType)
    module = getattr(function, "__module__", None) or ("" if is_python else type(function).__module__)
    if module.startswith("astragal._tracing"):
        return function  # type: ignore[no-any-return]
    if (package := module.partition(".")[0]) in _LIBRARIES:
        name = getattr(function, "__qualname__", getattr(function, "__name__", "this function"))
        advice = "; k.watch shows values in a replay" if function is print else ""
        advice += "; draw with k.uniform() and its like" if "random" in f"{function!r} {package}".lower() else ""
        raise Unsupported(f"{name} cannot be traced{advice}")
    if isinstance(function, type):
        return functools.partial(_instance, it, function)
    if is_python:
        return None
    return lambda *arguments: it.method(function, "call", arguments=arguments)
