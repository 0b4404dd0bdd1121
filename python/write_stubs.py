"""Prints `astragal/_solvers.pyi`, the typed signatures of the solvers' functions. `python/check --update` runs it."""

from typing import Any

from astragal import _solvers
from astragal._errors import keyword
from astragal._problem import schemas

HEADER = """\
# python/write_stubs.py makes this file from the solvers' descriptions. `help` shows what each setting means.
# fmt: off
# ruff: noqa: E501

from collections.abc import Callable
from os import PathLike
from typing import Any, Literal

from ._progress import Progress
from ._result import Result
"""
TYPES = dict(switch="bool", answer="bool", count="float", number="float", formula="str | Callable[..., Any]")


def annotation(parameter: dict[str, Any]) -> str:
    kind = parameter["kind"]
    if parameter["name"] in ("out", "checkpoint"):
        return "str | PathLike[str]"
    if isinstance(kind, dict):
        return f"Literal[{', '.join(repr(name) for name, _ in kind['choice'])}]".replace("'", '"')
    # A list or a text may be given in several forms, and a file as an object.
    return "Any" if parameter["is_list"] else TYPES.get(kind, "Any")


def stub(schema: dict[str, Any]) -> str:
    types = {keyword(parameter["name"]): annotation(parameter) for parameter in schema["parameters"]}
    parts: list[str] = []
    for name, parameter in getattr(_solvers, schema["name"].replace("-", "_")).__signature__.parameters.items():
        parts += ["*"] if parameter.kind == parameter.KEYWORD_ONLY and "*" not in parts else []
        type_, is_required = types.get(name, "Progress"), parameter.default is parameter.empty
        optional = "" if type_ in ("Any", "Progress") else " | None"
        parts.append(f"{name}: {type_}" + ("" if is_required else f"{optional} = None"))
    return f'def {schema["name"].replace("-", "_")}({", ".join(parts)}) -> Result:\n    """{schema["about"]}."""'


print(HEADER, f"__all__ = {_solvers.__all__}\n".replace("'", '"'), *map(stub, schemas().values()), sep="\n")
