"""The syntax tree of a function."""

from __future__ import annotations
import __future__

import ast
import dis
import functools
import linecache
from types import CodeType

from .script import Unsupported

Definition = ast.FunctionDef | ast.Lambda
_OPERATORS = ("BINARY_", "INPLACE_", "UNARY_", "COMPARE_OP")


@functools.lru_cache(maxsize=16)
def _definitions(text: str) -> list[Definition]:
    try:
        return [node for node in ast.walk(ast.parse(text)) if isinstance(node, ast.FunctionDef | ast.Lambda)]
    except SyntaxError:
        return []


def _traits(code: CodeType) -> list[object]:
    """What the code of a function has in common with that of the same text, compiled in other surroundings."""
    names = {*code.co_names, *code.co_varnames, *code.co_freevars, *code.co_cellvars}
    steps = [step for step in dis.get_instructions(code) if step.opname.startswith(_OPERATORS)]
    numbers = [repr(it) for it in code.co_consts if isinstance(it, int | float)]
    inner = [_traits(it) for it in code.co_consts if isinstance(it, CodeType)]
    small = [step.arg for step in dis.get_instructions(code) if step.opname == "LOAD_SMALL_INT"]
    return [sorted(names - {"__class__"}), [(step.opname, step.arg) for step in steps], numbers, small, inner]


def _matches(node: Definition, code: CodeType) -> bool:
    # pytest rewrites the code of assertions.
    if any(name.startswith("@") for name in code.co_names) or "#" in str(_traits(code)[4]).replace("'@", "#"):
        return True
    statement = ast.copy_location(ast.Expr(node), node) if isinstance(node, ast.Lambda) else node
    try:
        flags = code.co_flags & __future__.annotations.compiler_flag
        module = compile(ast.Module([statement], []), code.co_filename, "exec", flags, dont_inherit=True)
    except SyntaxError:
        # `nonlocal` cannot be compiled without the function around it.
        return True
    return any(isinstance(it, CodeType) and _traits(it) == _traits(code) for it in module.co_consts)


def definition(code: CodeType) -> Definition:
    """The tree from which a function's code was compiled."""
    for _ in range(2):
        text = "".join(linecache.getlines(code.co_filename))
        found = {
            ast.dump(node): node
            for node in _definitions(text)
            if getattr(node, "name", "<lambda>") == code.co_name
            and min(it.lineno for it in [node, *getattr(node, "decorator_list", [])]) == code.co_firstlineno
            and _matches(node, code)
        }
        if len(found) == 1:
            return found.popitem()[1]
        linecache.checkcache(code.co_filename)
    if found:
        raise Unsupported("two lambdas in this line cannot be told apart; give each a line of its own")
    if text:
        raise Unsupported(f"the file of {code.co_name} has changed since it was loaded; load it again")
    raise Unsupported(f"the source of {code.co_name} cannot be found; define it in a file or a notebook")
