"""Random programs give the same numbers when they are traced as when Python runs them."""

import linecache
import os
import random

import astragal
import numpy as np
import pytest

INTS, FLOATS, ITEMS = ["a", "b", "c"], ["x", "y"], 24


class Writer:
    def __init__(self, seed):
        self.random, self.names, self.helpers = random.Random(seed), 0, []

    def pick(self, *options):
        return self.random.choice(options)()

    def whole(self, depth=3):
        def inner():
            return self.whole(depth - 1)

        if depth == 0 or self.random.random() < 0.2:
            return self.random.choice([*INTS, *INTS, "pair[0]", "cells[1]", str(self.random.randint(-9, 9))])
        return self.pick(
            lambda: f"({inner()} {self.random.choice('+-*&|^')} {inner()})",
            lambda: f"({inner()} {self.random.choice(['//', '%'])} ({inner()} or -3))",
            lambda: f"({inner()} {self.random.choice(['<<', '>>'])} ({inner()} % 5))",
            lambda: f"({inner()} if {self.truth(depth - 1)} else {inner()})",
            lambda: f"({inner()} {self.random.choice(['and', 'or'])} {inner()})",
            lambda: f"{self.random.choice(['min', 'max'])}({inner()}, {inner()})",
            lambda: f"{self.random.choice(['abs', '-', '~'])}({inner()} + 0)",
            lambda: f"{self.random.choice(['int', 'round'])}({self.real(depth - 1)})",
            lambda: f"cells[{inner()} % 6 - 3]",
            lambda: f"table[{inner()} % 10 - 5]",
            lambda: f"({self.truth(depth - 1)} + 0)",
            lambda: f"sum(j * {self.whole(0)} for j in range({inner()} % 4) if j != {self.whole(0)})",
            lambda: f"{self.random.choice(self.helpers)}({inner()}, x, cells, table)" if self.helpers else "a",
        )

    def real(self, depth=3):
        def inner():
            return self.real(depth - 1)

        if depth == 0 or self.random.random() < 0.2:
            return self.random.choice([*FLOATS, "pair[1]", f"{self.random.uniform(-3, 3):.2f}"])
        return self.pick(
            lambda: f"({inner()} {self.random.choice('+-*')} {self.pick(inner, lambda: self.whole(0))})",
            lambda: f"({inner()} {self.random.choice(['/', '//', '%'])} {self.random.choice([0.3, -1.7, 2])})",
            lambda: f"({self.whole(depth - 1)} / 4)",
            lambda: f"({inner()} if {self.truth(depth - 1)} else {inner()})",
            lambda: f"{self.random.choice(['min', 'max'])}({inner()}, {inner()})",
        )

    def truth(self, depth=2):
        def order():
            return self.random.choice(["<", "<=", ">", ">=", "==", "!="])

        def number():
            return self.pick(lambda: self.whole(depth), lambda: self.whole(0), lambda: self.real(0))

        if depth == 0 or self.random.random() < 0.5:
            return f"({number()} {order()} {number()})"
        return self.pick(
            lambda: f"({number()} {order()} {number()} {order()} {number()})",
            lambda: f"({self.truth(depth - 1)} {self.random.choice(['and', 'or'])} {self.truth(depth - 1)})",
            lambda: f"(not {self.whole(depth - 1)} % 3)",
            lambda: f"({self.whole(0)} in (1, 2, {self.whole(0)}))",
            lambda: f"any(j > {self.whole(0)} for j in cells)",
        )

    def block(self, depth, is_in_loop, result):
        lines = [line for _ in range(self.random.randint(1, 3)) for line in self.statement(depth, is_in_loop, result)]
        exits = [f"return {result}"] + ["break", "continue"] * 2 * is_in_loop
        return [f"    {line}" for line in lines + [self.random.choice(exits)] * (self.random.random() < 0.25)]

    def statement(self, depth, is_in_loop, result):
        def branch(word, inside=is_in_loop):
            return [f"{word}:", *self.block(depth - 1, inside, result)]

        def maybe(make):
            return make() if self.random.random() < 0.4 else []

        name, self.names = f"n{self.names}", self.names + 1
        if depth == 0 or self.random.random() < 0.4:
            return self.pick(
                lambda: [f"{self.random.choice(INTS)} = {self.whole()} % 101 - 50"],
                lambda: [
                    f"{self.random.choice(INTS)} {self.random.choice(['+=', '-=', '='])} {self.random.randint(0, 3)}"
                ],
                lambda: [f"{self.random.choice(FLOATS)} = {self.real()} % 9.5"],
                lambda: [f"{self.random.choice(FLOATS)} = {self.random.randint(0, 3)}"],
                lambda: [f"cells[{self.whole(1)} % 3] = {self.whole(2)} % 17"],
                lambda: ["a, b, x, y = b, a, y, x"],
                lambda: [f"pair = ({self.whole(1)} % 7, {self.real(1)} % 3)"],
            )
        loop = self.random.choice(
            [f"range({self.whole(0)} % 5)", "range(3)", "range(12)", "range(c % 7, -2, -2)", "(a, 2)", "table"]
        )
        return self.pick(
            lambda: (
                branch(f"if {self.truth()}")
                + maybe(lambda: branch(f"elif {self.truth()}"))
                + maybe(lambda: branch("else"))
            ),
            lambda: branch(f"if {self.truth()}"),
            lambda: branch(f"for {self.random.choice([name, 'c'])} in {loop}", True) + maybe(lambda: branch("else")),
            lambda: (
                [f"{name} = 0", *branch(f"while ({name} := {name} + 1) < 5 and {self.truth(1)}", True)]
                + maybe(lambda: branch("else"))
            ),
        )

    def function(self, name, depth, result):
        start = ["b, c, y, pair = 1, a % 4, 0.5, (2, 0.25)"]
        body = [line for _ in range(depth + 1) for line in self.statement(depth, False, result)]
        lines = [f"def {name}(a, x, cells, table):", *(f"    {line}" for line in [*start, *body, f"return {result}"])]
        self.helpers.append(name)
        return "\n".join(lines) + "\n"


@pytest.mark.parametrize("seed", range(int(os.environ.get("ASTRAGAL_PROGRAMS", 60))))
def test_a_random_program_gives_pythons_numbers(seed, device):
    writer, table = Writer(seed), [4, -7, 0, 9, 2]
    source = writer.function("helper", 1, "(a + c) % 11") + writer.function("main", 3, "a, b, c, x, y, *pair, *cells")
    name = f"<program {seed}>"
    linecache.cache[name] = (len(source), None, source.splitlines(True), name)
    exec(compile(source, name, "exec"), names := {})
    main = names["main"]

    @astragal.kernel
    def traced(k, table):
        k.record("found", main(k.item - 8, k.item / 3, [1, k.item, 3], table))

    expected = [main(item - 8, item / 3, [1, item, 3], table) for item in range(ITEMS)]
    assert np.array_equal(traced.solve(ITEMS, table=table, device=device)["found"].fields, expected), source
