"""The interpreter's expressions."""

from __future__ import annotations

import ast
import builtins
import functools
import inspect
import operator
import types
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

from . import arithmetic
from .containers import Indexed, checked
from .flow import Flow, Locals
from .merging import ANY, UNSET, Conflict, Maybe
from .outside import Outside
from .script import Recorder, Unsupported
from .values import Value, describe, is_number, require

OPERATORS = dict(
    Add="add", Sub="sub", Mult="mul", Div="truediv", FloorDiv="floordiv", Mod="mod", Pow="pow", MatMult="matmul",
    BitAnd="and", BitOr="or", BitXor="xor", LShift="lshift", RShift="rshift",
)  # fmt: skip
COMPARISONS = dict(Eq="eq", NotEq="ne", Lt="lt", LtE="le", Gt="gt", GtE="ge")
# A traced index into a longer list would make too much code.
MOST_CHOICES = 64


@dataclass
class Scope:
    """One call. `loops` has True for each traced loop that is open in it, and the name of a flag for each
    unrolled one.
    """

    function: Any
    declared: frozenset[str]
    names: Locals
    outer: Scope | None = None
    loops: list[bool | str] = field(default_factory=list)


@dataclass
class Closure:
    """A function that was defined while tracing."""

    node: ast.FunctionDef | ast.Lambda
    signature: inspect.Signature
    scope: Scope


@dataclass
class Generator:
    """A generator expression that has not run yet."""

    node: ast.GeneratorExp | ast.ListComp
    first: Any
    scope: Scope
    is_used: bool = False


class Expressions:
    """Evaluates expressions. Calls and loops are left to the class of statements."""

    scope: Scope

    def __init__(self, recorder: Recorder) -> None:
        self.recorder, self.flow, self.outside = recorder, Flow(recorder), Outside()

    def call(self, function: Any, *arguments: Any, **keywords: Any) -> Any:
        raise NotImplementedError

    def assign(self, target: ast.expr, value: Any) -> None:
        raise NotImplementedError

    def elements(self, iterable: Any) -> list[Any]:
        raise NotImplementedError

    def visit(self, node: ast.expr | ast.stmt) -> Any:
        """Evaluates an expression or runs a statement, as from its line."""
        lines, outer = self.recorder.lines, self.recorder.mark
        self.recorder.mark = lines.setdefault((self.scope.function.__code__.co_filename, node.lineno), len(lines))
        method = getattr(self, f"on_{type(node).__name__}", None)
        if method is None:
            raise Unsupported(f"this kind of code ({type(node).__name__}) cannot be traced")
        value = method(node)
        self.recorder.mark = outer
        return value

    def settled(self, value: Any, what: str) -> Any:
        """What a name or an element holds, now that it is used."""
        if isinstance(value, Maybe):
            require(value.is_set, f"{what} has no value")
            value = value.value
        if value is UNSET or value is ANY:
            raise ValueError(f"{what} has no value")
        if isinstance(value, Conflict):
            raise Unsupported(f"{what} cannot be used here: {value.problem}")
        return value

    def truth(self, value: Any) -> Any:
        if is_number(value):
            return arithmetic.truth(value)
        if isinstance(value, Indexed):
            raise Unsupported("an array is neither true nor false")
        if not isinstance(value, tuple | list | dict | str) and hasattr(value, "__bool__") | hasattr(value, "__len__"):
            return value is not None and self.truth(self.method(value, "bool", "len"))
        return bool(value)

    def method(self, value: Any, *names: str, arguments: tuple[Any, ...] = ()) -> Any:
        """Calls the first of some special methods that a class of the user's has."""
        for name in names:
            if isinstance(method := self.special(type(value), name), types.FunctionType):
                return self.call(method, value, *arguments)
        raise Unsupported(f"{describe(value)} has no __{names[0]}__ that can be traced")

    def special(self, kind: type, name: str) -> Any:
        return self.outside.read(lambda: getattr(kind, f"__{name}__", None))

    def scope_of(self, name: str) -> Scope | None:
        scope: Scope | None = self.scope
        while scope and name not in scope.declared:
            scope = scope.outer
        return scope

    def on_Constant(self, node: ast.Constant) -> Any:
        return node.value

    def on_Name(self, node: ast.Name) -> Any:
        name, function = node.id, self.scope.function
        if scope := self.scope_of(name):
            return self.settled(scope.names.get(name, UNSET), name)
        if name in function.__code__.co_freevars:
            cell = function.__closure__[function.__code__.co_freevars.index(name)]
            return self.outside.read(lambda: cell.cell_contents)
        names = function.__globals__
        if name not in names and not hasattr(builtins, name):
            raise Unsupported(f"the name {name} is not defined")
        return self.outside.read(lambda: names[name] if name in names else getattr(builtins, name))

    def on_NamedExpr(self, node: ast.NamedExpr) -> Any:
        value = self.visit(node.value)
        self.assign(node.target, value)
        return value

    def spread(self, nodes: Iterable[ast.expr]) -> Iterator[Any]:
        for node in nodes:
            yield from self.elements(self.visit(node.value)) if isinstance(node, ast.Starred) else [self.visit(node)]

    def on_Tuple(self, node: ast.Tuple) -> Any:
        return tuple(self.spread(node.elts))

    def on_List(self, node: ast.List) -> Any:
        return self.flow.own(list(self.spread(node.elts)))

    def on_Dict(self, node: ast.Dict) -> Any:
        made: dict[Any, Any] = {}
        for key, value in zip(node.keys, node.values, strict=True):
            made.update(self.visit(value) if key is None else {self.visit(key): self.visit(value)})
        return self.flow.own(made)

    def on_JoinedStr(self, node: ast.JoinedStr) -> str:
        return "".join(map(self.visit, node.values))

    def on_FormattedValue(self, node: ast.FormattedValue) -> str:
        value = self.visit(node.value)
        if not isinstance(value, str | int | float):
            raise Unsupported("only fixed numbers and texts can be formatted")
        shown = value if node.conversion < 0 else {"s": str, "r": repr, "a": ascii}[chr(node.conversion)](value)
        return format(shown, self.visit(node.format_spec) if node.format_spec else "")

    def on_Slice(self, node: ast.Slice) -> slice:
        return slice(*[part and self.visit(part) for part in (node.lower, node.upper, node.step)])

    def on_Lambda(self, node: ast.Lambda | ast.FunctionDef) -> Closure:
        given, kind = node.args, inspect.Parameter
        lists: list[tuple[Any, list[Any], list[Any]]] = [
            (kind.POSITIONAL_OR_KEYWORD, given.posonlyargs + given.args, given.defaults),
            (kind.VAR_POSITIONAL, [given.vararg] if given.vararg else [], []),
            (kind.KEYWORD_ONLY, given.kwonlyargs, given.kw_defaults),
            (kind.VAR_KEYWORD, [given.kwarg] if given.kwarg else [], []),
        ]
        parameters = [
            kind(argument.arg, how, default=self.visit(default) if default else kind.empty)
            for how, arguments, defaults in lists
            for argument, default in zip(arguments, [None] * (len(arguments) - len(defaults)) + defaults, strict=True)
        ]
        self.scope.names.is_captured = True
        return Closure(node, inspect.Signature(parameters), self.scope)

    def on_GeneratorExp(self, node: ast.GeneratorExp | ast.ListComp) -> Generator:
        return Generator(node, self.visit(node.generators[0].iter), self.scope)

    def on_ListComp(self, node: ast.ListComp) -> Any:
        return self.flow.own(self.elements(self.on_GeneratorExp(node)))

    def on_Call(self, node: ast.Call) -> Any:
        function, arguments, keywords = self.visit(node.func), list(self.spread(node.args)), dict[str, Any]()
        for keyword in node.keywords:
            keywords.update({keyword.arg: self.visit(keyword.value)} if keyword.arg else self.visit(keyword.value))
        return self.call(function, *arguments, **keywords)

    def on_Attribute(self, node: ast.Attribute) -> Any:
        return self.attribute(self.visit(node.value), node.attr)

    def attribute(self, owner: Any, name: str) -> Any:
        if isinstance(owner, Value):
            raise Unsupported(f"a traced number has no attribute {name}")
        if type(owner).__module__.startswith("astragal."):
            return getattr(owner, name)
        if isinstance(found := inspect.getattr_static(type(owner), name, None), property):
            self.outside.read(lambda: inspect.getattr_static(type(owner), name))
            return self.call(found.fget, owner)
        if id(owner) in self.flow.containers and name in getattr(owner, "__dict__", ()):
            return self.settled(vars(owner)[name], name)
        if isinstance(owner, tuple) and name in getattr(owner, "_fields", ()):
            return self.settled(getattr(owner, name), name)
        if id(owner) in self.flow.containers or isinstance(owner, tuple):
            shared, value = self.outside.read(lambda: getattr(type(owner), name)), getattr(owner, name)
            return value if callable(value) else shared
        if name in getattr(owner, "__dict__", ()) and self.outside.is_copy(owner):
            return self.settled(vars(owner)[name], name)
        return self.outside.read(lambda: getattr(owner, name))

    def on_Subscript(self, node: ast.Subscript) -> Any:
        return self.element(self.visit(node.value), self.visit(node.slice))

    def element(self, owner: Any, index: Any) -> Any:
        if isinstance(owner, Indexed):
            if isinstance(index, slice):
                raise Unsupported("an array cannot be sliced; loop over its indices")
            return owner.get(index)
        if not isinstance(owner, tuple | list | dict | str):
            return self.method(owner, "getitem", arguments=(index,))
        if not isinstance(index, Value) or isinstance(owner, dict):
            found = owner[index]
            return (
                self.flow.own(found)
                if isinstance(index, slice) and type(found) is list
                else self.settled(found, "this")
            )
        index, found = self.choice_among(owner, index), owner[0]
        for place in range(1, len(owner)):
            pair = [functools.partial(lambda it: it, it) for it in (owner[place], found)]
            found = self.flow.choose(arithmetic.compare("eq", index, place), *pair)
        return self.settled(found, "this element")

    @staticmethod
    def choice_among(owner: Any, index: Value) -> Any:
        if len(owner) > MOST_CHOICES:
            raise Unsupported(f"a list with a traced index may have {MOST_CHOICES} elements; use an array or k.local")
        return checked(index, len(owner))

    def on_IfExp(self, node: ast.IfExp) -> Any:
        condition = self.truth(self.visit(node.test))
        chosen = self.flow.choose(condition, lambda: self.visit(node.body), lambda: self.visit(node.orelse))
        return self.settled(chosen, "this choice")

    def on_BoolOp(self, node: ast.BoolOp) -> Any:
        return self.short_circuit([functools.partial(self.visit, it) for it in node.values], type(node.op) is ast.Or)

    def short_circuit(self, operands: list[Callable[[], Any]], stops_at: bool) -> Any:
        value = operands[0]()
        if len(operands) == 1:
            return value
        sides = [lambda: value, lambda: self.short_circuit(operands[1:], stops_at)]
        return self.settled(self.flow.choose(self.truth(value), *(sides if stops_at else sides[::-1])), "this choice")

    def on_UnaryOp(self, node: ast.UnaryOp) -> Any:
        value, name = (
            self.visit(node.operand),
            dict(USub="neg", UAdd="pos", Invert="invert").get(type(node.op).__name__),
        )
        if name is None:
            return arithmetic.negate(self.truth(value))
        if not is_number(value):
            return self.method(value, name)
        if not isinstance(value, Value):
            return getattr(operator, name)(value)
        if name == "pos":
            return arithmetic.binary("mul", value, 1) if value.type == "bool" else value
        return arithmetic.negative(value) if name == "neg" else arithmetic.invert(value)

    def on_BinOp(self, node: ast.BinOp) -> Any:
        return self.binary(OPERATORS[type(node.op).__name__], self.visit(node.left), self.visit(node.right))

    def binary(self, op: str, a: Any, b: Any) -> Any:
        if is_number(a) and is_number(b):
            return arithmetic.binary(op, a, b)
        if isinstance(a, Indexed) or isinstance(b, Indexed):
            raise Unsupported("whole arrays have no arithmetic in a kernel; loop over their elements")
        if all(type(it) in (tuple, list, str, int) for it in (a, b)) and op in ("add", "mul"):
            made = getattr(operator, op)(a, b)
            return self.flow.own(made) if isinstance(made, list) else made
        if isinstance(getattr(type(a), f"__{op}__", None), types.FunctionType):
            return self.method(a, op, arguments=(b,))
        if isinstance(getattr(type(b), f"__r{op}__", None), types.FunctionType):
            return self.method(b, f"r{op}", arguments=(a,))
        raise Unsupported(f"this operator does not take {describe(a)} and {describe(b)}")

    def on_Compare(self, node: ast.Compare) -> Any:
        def link(left: Any, place: int) -> Any:
            right = self.visit(node.comparators[place])
            holds = self.compare(type(node.ops[place]).__name__, left, right)
            if place + 1 == len(node.ops):
                return holds
            return self.short_circuit([lambda: holds, lambda: link(right, place + 1)], stops_at=False)

        return link(self.visit(node.left), 0)

    def compare(self, op: str, a: Any, b: Any) -> Any:
        if op in COMPARISONS and is_number(a) and is_number(b):
            return arithmetic.compare(COMPARISONS[op], a, b)
        if op in ("NotEq", "IsNot", "NotIn"):
            return arithmetic.negate(self.compare(op.replace("Not", ""), a, b))
        if op == "Is" and a is not None and b is not None and {id(a), id(b)} & self.flow.merged:
            raise Unsupported("which object this is depends on the item, and `is` cannot tell; compare a number in it")
        if op == "In" and not isinstance(b, str):
            return functools.reduce(arithmetic.either, [self.compare("Eq", a, it) for it in self.elements(b)], False)
        if op == "Is" and (
            a is None or b is None or not any(isinstance(it, Value | list | dict | tuple) for it in (a, b))
        ):
            return a is b
        if op == "Eq" and any(isinstance(a, kind) and isinstance(b, kind) for kind in (tuple, list)):
            pairs = zip(self.elements(a), self.elements(b), strict=False)
            return functools.reduce(arithmetic.both, [self.compare(op, *pair) for pair in pairs], len(a) == len(b))
        if op == "Eq" and (a is None or b is None or isinstance(a, str) or isinstance(b, str)):
            return a is b or (isinstance(a, str) and isinstance(b, str) and str.__eq__(a, b))
        if op == "Eq" and type(a) is type(b) and hasattr(type(a), "__members__"):
            return a is b
        if op == "In" and isinstance(a, str):
            return a in b
        raise Unsupported(f"this comparison does not take {describe(a)} and {describe(b)}")
