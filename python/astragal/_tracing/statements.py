"""The interpreter's statements, loops and calls.

`continue` and `return` have no counterpart in the kernel language. They set the flag `#skip` among a call's names,
and what follows runs only where that is false.
"""

from __future__ import annotations

import ast
import functools
import inspect
import types
from collections.abc import Callable, Iterator
from typing import Any

from . import arithmetic, library, source
from .containers import Computed, Indexed, Own, Table
from .expressions import OPERATORS, Closure, Expressions, Generator, Scope
from .flow import Locals
from .merging import ANY, UNSET
from .script import Unsupported
from .values import Value, bounds, describe, require, within

# A loop of fixed length is unrolled if it is this short, and the loops around it have not made too many copies yet.
MOST_UNROLLED = 8
MOST_COPIES = 64
MOST_ELEMENTS = 10_000
MOST_DEPTH = 32
_SCOPES = (ast.FunctionDef, ast.Lambda, ast.GeneratorExp, ast.ListComp)


def _own_nodes(node: ast.AST) -> Iterator[ast.AST]:
    """The nodes of a function, without those inside the functions and comprehensions that it holds."""
    for child in ast.iter_child_nodes(node):
        yield child
        if isinstance(child, ast.GeneratorExp | ast.ListComp):
            yield from (inner.target for inner in ast.walk(child) if isinstance(inner, ast.NamedExpr))
        elif not isinstance(child, _SCOPES):
            yield from _own_nodes(child)


@functools.lru_cache(maxsize=256)
def _declared(node: ast.AST) -> frozenset[str]:
    """The names that are local to a function or a comprehension."""
    nodes = list(_own_nodes(node))
    names = {it.id for it in nodes if isinstance(it, ast.Name) and not isinstance(it.ctx, ast.Load)}
    names |= {it.arg for it in nodes if isinstance(it, ast.arg)} | {
        it.name for it in nodes if type(it) is ast.FunctionDef
    }
    names -= {name for it in nodes if isinstance(it, ast.Nonlocal | ast.Global) for name in it.names}
    if isinstance(node, ast.GeneratorExp | ast.ListComp):
        names -= {it.target.id for it in nodes if isinstance(it, ast.NamedExpr)}
    return frozenset(names)


class Interpreter(Expressions):
    copies = 1
    depth = 0

    def set_flags(self, **flags: Any) -> None:
        for name, value in flags.items():
            self.flow.write(self.scope.names, f"#{name}", value)

    def run(self, statements: list[ast.stmt]) -> None:
        names = self.scope.names
        for place, statement in enumerate(statements):
            if names["#skip"] is False:
                self.visit(statement)
                continue
            # An outermost `while` takes the flag inside, and so can still become the history.
            is_outermost = self.recorder.block is self.recorder.top and not self.scope.loops
            loops = [at for at, it in enumerate(statements) if at >= place and is_outermost and type(it) is ast.While]
            end = loops[0] if loops else len(statements)
            self.unless_skipped(functools.partial(self.run, statements[place:end]))
            if loops and names["#skip"] is not True:
                self.visit(statements[end])
                self.run(statements[end + 1 :])
            return

    def unless_skipped(self, body: Callable[[], object]) -> None:
        def go_on() -> None:
            self.set_flags(
                skip=False, returned=False, **{flag: False for flag in self.scope.loops if isinstance(flag, str)}
            )
            body()

        def pass_over() -> None:
            self.set_flags(skip=True, **({} if self.scope.loops else {"returned": True}))

        self.flow.branch(self.scope.names["#skip"], pass_over, go_on)

    def enter(
        self, function: Any, node: ast.AST, outer: Scope | None, names: dict[str, Any], body: Callable[[], Any]
    ) -> Any:
        """Runs the body of a call, and gives what it returns."""
        if self.depth == MOST_DEPTH:
            raise Unsupported("calls nest too deeply; recursion that depends on the item has to be a loop")
        flags = {"#skip": False, "#returned": False, "#result": ANY}
        own, caller = self.flow.own(Locals({**names, **flags})), getattr(self, "scope", None)
        self.scope, self.depth = Scope(function, _declared(node), own, outer), self.depth + 1
        try:
            body()
            self.unless_skipped(lambda: self.give(None))
        finally:
            self.scope, self.depth = caller or self.scope, self.depth - 1
        return own["#result"]

    def call(self, function: Any, *arguments: Any, **keywords: Any) -> Any:
        if isinstance(function, Closure):
            node, signature, outer, owner = function.node, function.signature, function.scope, function.scope.function
        elif (known := library.find(self, function)) is not None:
            return known(*arguments, **keywords)
        else:
            self.outside.read(lambda: (function.__code__, function.__defaults__))
            signature = inspect.signature(function, follow_wrapped=False)
            node, outer, owner = source.definition(function.__code__), None, function
        bound = signature.bind(*arguments, **keywords)
        given = set(bound.arguments)
        bound.apply_defaults()
        names = {name: it if outer or name in given else self.outside.adopt(it) for name, it in bound.arguments.items()}
        body = node.body
        run = (lambda: self.run(body)) if isinstance(body, list) else (lambda: self.give(self.visit(body)))
        return self.enter(owner, node, outer, names, run)

    def on_Call(self, node: ast.Call) -> Any:
        return self.settled(super().on_Call(node), "the result of this call")

    def give(self, result: Any) -> None:
        self.set_flags(result=result, skip=True, returned=True)
        if True in self.scope.loops:
            self.flow.leave()

    def on_Return(self, node: ast.Return) -> None:
        self.give(node.value and self.visit(node.value))

    def on_Expr(self, node: ast.Expr) -> None:
        if isinstance(node.value, ast.Call):
            super().on_Call(node.value)
        else:
            self.visit(node.value)

    def on_Pass(self, node: ast.stmt) -> None:
        pass

    on_Nonlocal = on_Global = on_Pass

    def on_FunctionDef(self, node: ast.FunctionDef) -> None:
        if node.decorator_list:
            raise Unsupported("a function inside a kernel takes no decorator")
        self.assign(ast.Name(node.name), self.on_Lambda(node))

    def on_Assert(self, node: ast.Assert) -> None:
        is_plain = isinstance(node.msg, ast.Constant)
        problem = (
            str(self.visit(node.msg)) if node.msg and is_plain else f"the assertion {ast.unparse(node.test)} fails"
        )
        require(self.truth(self.visit(node.test)), problem)

    def on_Raise(self, node: ast.Raise) -> None:
        require(False, ast.unparse(node.exc or node))

    def on_Assign(self, node: ast.Assign) -> None:
        value = self.visit(node.value)
        for target in node.targets:
            self.assign(target, value)

    def on_AnnAssign(self, node: ast.AnnAssign) -> None:
        if node.value:
            self.assign(node.target, self.visit(node.value))

    def on_Delete(self, node: ast.Delete) -> None:
        for target in node.targets:
            if not isinstance(target, ast.Name):
                raise Unsupported("only a name can be deleted")
            self.assign(target, UNSET)

    def on_AugAssign(self, node: ast.AugAssign) -> None:
        get, put = self.accessors(node.target)
        old, op = get(), OPERATORS[type(node.op).__name__]
        if isinstance(old, list) or hasattr(type(old), f"__i{op}__"):
            raise Unsupported(f"{describe(old)} cannot be changed in place by an operator")
        put(self.binary(op, old, self.visit(node.value)))

    def assign(self, target: ast.expr, value: Any) -> None:
        if not isinstance(target, ast.Tuple | ast.List):
            self.accessors(target)[1](value)
            return
        parts = self.elements(value, len(target.elts))
        for place, inner in enumerate(target.elts):
            if isinstance(inner, ast.Starred):
                end = len(parts) - (len(target.elts) - place - 1)
                parts[place:end] = [self.flow.own(parts[place:end])] if end >= place else []
        if len(parts) != len(target.elts):
            raise Unsupported(f"{len(parts)} values cannot be unpacked into {len(target.elts)} names")
        for inner, part in zip(target.elts, parts, strict=True):
            self.assign(inner.value if isinstance(inner, ast.Starred) else inner, part)

    def accessors(self, target: ast.expr) -> tuple[Callable[[], Any], Callable[[Any], None]]:
        """The functions that read and that write what an assignment names."""
        if isinstance(target, ast.Name):
            scope = self.scope_of(target.id)
            return lambda: self.on_Name(target), lambda it: self.flow.write(scope and scope.names, target.id, it)
        assert isinstance(target, ast.Attribute | ast.Subscript)
        owner = self.visit(target.value)
        if isinstance(target, ast.Subscript):
            index = self.visit(target.slice)
            return lambda: self.element(owner, index), lambda value: self.set_element(owner, index, value)
        is_plain = isinstance(type(owner).__setattr__, types.WrapperDescriptorType)
        if not is_plain or not hasattr(owner, "__dict__") or hasattr(getattr(type(owner), target.attr, 0), "__set__"):
            raise Unsupported(f"{target.attr} of {describe(owner)} cannot be set")
        return lambda: self.attribute(owner, target.attr), lambda value: self.flow.write(owner, target.attr, value)

    def set_element(self, owner: Any, index: Any, value: Any) -> None:
        if isinstance(owner, Indexed):
            owner.set(index, value)
        elif isinstance(owner, dict):
            self.flow.write(owner, index, value)
        elif not isinstance(owner, list) or isinstance(index, slice):
            raise Unsupported(f"this part of {describe(owner)} cannot be set")
        elif isinstance(index, Value):
            index = self.choice_among(owner, index)
            for place in range(len(owner)):
                write = functools.partial(self.flow.write, owner, place, value)
                self.flow.branch(arithmetic.compare("eq", index, place), write)
        else:
            self.flow.write(owner, range(len(owner))[index], value)

    def on_If(self, node: ast.If) -> None:
        self.flow.branch(self.truth(self.visit(node.test)), lambda: self.run(node.body), lambda: self.run(node.orelse))

    def on_Continue(self, node: ast.Continue | None) -> None:
        self.set_flags(skip=True)

    def on_Break(self, node: ast.Break | None) -> None:
        if isinstance(flag := self.scope.loops[-1], str):
            self.set_flags(skip=True, **{flag: True})
        else:
            self.set_flags(ended=False)
            self.flow.leave()

    def repeat(self, goes_on: Callable[[], Any], body: Callable[[], object]) -> Any:
        """Traces a loop, and gives whether it has ended without `break`."""
        names, loops = self.scope.names, self.scope.loops
        has_returned = names["#skip"]

        def end() -> None:
            self.set_flags(ended=True)
            self.flow.leave()

        def pass_over() -> None:
            self.set_flags(skip=True, returned=True)
            self.flow.leave()

        def one_round() -> None:
            self.flow.branch(has_returned, pass_over)
            self.flow.branch(goes_on(), lambda: None, end)
            body()
            self.set_flags(skip=False, returned=False, ended=False)

        self.set_flags(skip=False, returned=False, ended=False)
        loops.append(True)
        try:
            self.flow.loop(one_round)
        finally:
            loops.pop()
        ended = names["#ended"]
        if True in loops:
            self.flow.branch(names["#returned"], self.flow.leave, lambda: self.set_flags(skip=False, returned=False))
        return ended

    def unroll(self, elements: Iterator[Any], body: Callable[[Any], object], count: int) -> Any:
        names, flag = self.scope.names, f"broke{len(self.scope.loops)}"
        self.set_flags(**{flag: False})
        self.scope.loops.append(flag)
        self.copies, copies = self.copies * max(count, 1), self.copies
        try:
            for element in elements:
                self.unless_skipped(functools.partial(body, element))
                self.set_flags(skip=arithmetic.either(names["#returned"], names[f"#{flag}"]))
                if names["#skip"] is True:
                    break
        finally:
            self.scope.loops.pop()
            self.copies = copies
        self.set_flags(skip=names["#returned"])
        return arithmetic.negate(names[f"#{flag}"])

    def iterate(self, iterable: Any, body: Callable[[Any], object], *, unrolls: bool = False) -> Any:
        """Traces `for`, and gives whether it has ended without `break`."""
        if isinstance(iterable, list):
            # As in Python, the loop sees what its body does to the list.
            return self.unroll((self.settled(it, "an element") for it in iterable), body, len(iterable))
        if not isinstance(iterable, Indexed):
            elements = self.elements(iterable)
            return self.unroll(iter(elements), body, len(elements))
        has_ended = self._count_through(iterable, body, unrolls)
        if isinstance(iterable, Computed):
            iterable.check_sources()
        return has_ended

    def _count_through(self, iterable: Indexed, body: Callable[[Any], object], unrolls: bool) -> Any:
        count = iterable.length()
        if isinstance(count, int) and (unrolls or iterable.is_unrolled or self._is_short(count)):
            if count > MOST_ELEMENTS:
                raise Unsupported(f"a list or a tuple may have {MOST_ELEMENTS} elements; use an array")
            return self.unroll(iter(range(count)), lambda index: body(iterable.get(index)), count)
        if unrolls:
            raise Unsupported("the length of a list or a tuple cannot depend on the item or on an argument")
        counter = self.flow.own([0])

        def one_round() -> None:
            index = within(counter[0], 0, bounds(count)[1] - 1)
            self.flow.write(counter, 0, arithmetic.binary("add", index, 1))
            body(iterable.get(index))

        return self.repeat(lambda: arithmetic.compare("lt", counter[0], count), one_round)

    def _is_short(self, count: int) -> bool:
        return count <= MOST_UNROLLED and count * self.copies <= MOST_COPIES

    def on_While(self, node: ast.While) -> None:
        self.conclude(node, self.repeat(lambda: self.truth(self.visit(node.test)), lambda: self.run(node.body)))

    def on_For(self, node: ast.For) -> None:
        def body(element: Any) -> None:
            self.assign(node.target, element)
            self.run(node.body)

        iterable = self.visit(node.iter)
        if isinstance(iterable, Generator):
            raise Unsupported("`for` cannot take a generator; make it a list, or write the loop out")
        self.conclude(node, self.iterate(iterable, body))

    def conclude(self, node: ast.While | ast.For, has_ended: Any) -> None:
        if node.orelse:
            self.unless_skipped(lambda: self.flow.branch(has_ended, lambda: self.run(node.orelse)))

    def consume(self, iterable: Any, take: Callable[[Any], object], *, unrolls: bool = False) -> None:
        """Hands each element to `take`, which may end the loop by `give`."""
        if not isinstance(iterable, Generator):
            self.enter(self.scope.function, ast.Pass(), None, {}, lambda: self.iterate(iterable, take, unrolls=unrolls))
            return
        if iterable.is_used:
            raise Unsupported("a generator can be used only once; make it a list")
        node, iterable.is_used = iterable.node, True

        def clause(place: int, values: Any) -> None:
            def filtered(tests: list[ast.expr]) -> None:
                if tests:
                    self.flow.branch(self.truth(self.visit(tests[0])), lambda: filtered(tests[1:]))
                elif place + 1 < len(node.generators):
                    clause(place + 1, self.visit(node.generators[place + 1].iter))
                else:
                    take(self.visit(node.elt))

            def body(element: Any) -> None:
                self.assign(node.generators[place].target, element)
                filtered(node.generators[place].ifs)

            self.iterate(values, body, unrolls=unrolls)

        self.enter(iterable.scope.function, node, iterable.scope, {}, lambda: clause(0, iterable.first))

    def elements(self, iterable: Any, count: int | None = None) -> list[Any]:
        """The elements of something of fixed length. With a count, an array whose length is traced has to have
        as many.
        """
        if isinstance(iterable, tuple | list | dict | str):
            return [self.settled(element, "an element") for element in iterable]
        if not isinstance(iterable, Indexed | Generator):
            raise Unsupported(f"{describe(iterable)} has no elements that can be traced")
        if isinstance(iterable, Table | Own) and count is not None:
            require(arithmetic.compare("eq", iterable.length(), count), f"the array must have {count} elements")
            return [iterable.get(index) for index in range(count)]
        found, block = list[Any](), self.recorder.block

        def take(element: Any) -> None:
            if self.recorder.block is not block:
                raise Unsupported("the length of a list or a tuple cannot depend on the item")
            found.append(element)

        self.consume(iterable, take, unrolls=True)
        return found
