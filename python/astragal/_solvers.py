"""A function for each solver, made from the solvers' own descriptions. `_solvers.pyi` shows their signatures."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from typing import Any

from ._errors import keyword, spelled
from ._problem import run_once, schemas
from ._result import Result


def signature(schema: dict[str, Any]) -> inspect.Signature:
    """A solver's main inputs by position, and its other settings by name. None stands for a default."""
    kind = inspect.Parameter
    parameters = [
        kind(
            keyword(parameter["name"]),
            kind.POSITIONAL_OR_KEYWORD if parameter["is_positional"] else kind.KEYWORD_ONLY,
            default=kind.empty if parameter["is_required"] else None,
        )
        for parameter in schema["parameters"]
    ]
    ordered = sorted(parameters, key=lambda parameter: parameter.kind)
    return inspect.Signature([*ordered, kind("progress", kind.KEYWORD_ONLY, default=None)])


def documentation(schema: dict[str, Any]) -> str:
    def entry(parameter: dict[str, Any]) -> str:
        kind, default = parameter["kind"], parameter["default"]
        choices = kind["choice"] if isinstance(kind, dict) else []
        parts = [parameter["doc"].strip(".")]
        parts += ["One of " + ", ".join(f"{name} ({doc})" if doc else name for name, doc in choices)] if choices else []
        parts += [] if default is None else [f"By default {default!r}"]
        return f"    {keyword(parameter['name'])}: {'. '.join(parts)}."

    progress = "    progress: Whether to show a bar, or a function that gets a label and the share that is done."
    return spelled("\n".join([f"{schema['about']}.", "", "Args:", *map(entry, schema["parameters"]), progress]))


def _function(schema: dict[str, Any]) -> Callable[..., Result]:
    bind = signature(schema)

    def solver(*arguments: Any, **settings: Any) -> Result:
        return run_once(schema["name"], bind.bind(*arguments, **settings).arguments)

    solver.__name__ = solver.__qualname__ = schema["name"].replace("-", "_")
    solver.__doc__, solver.__module__ = documentation(schema), "astragal"
    solver.__signature__ = bind  # type: ignore[attr-defined]
    return solver


_FUNCTIONS = {function.__name__: function for function in map(_function, schemas().values())}
__all__ = list(_FUNCTIONS)
globals().update(_FUNCTIONS)
