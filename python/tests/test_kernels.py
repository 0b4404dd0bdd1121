"""Kernels in Python: their results against known values, and their errors."""

import dataclasses
import enum
import inspect
import linecache
import math
import os
import random
import signal
import subprocess
import threading
from types import SimpleNamespace
from typing import NamedTuple

import astragal
import numpy as np
import pytest
import scipy.stats
from astragal import Rows, kernel


def agrees(estimate, truth):
    return abs(estimate.value - truth) <= 4 * estimate.error < 0.04 * abs(truth)


@kernel
def ruin(k, start: int, width: int):
    at, steps = start, 0
    while 0 < at < width:
        at += 1 if k.bernoulli(0.5) else -1
        steps += 1
    k.total("steps", steps)


def test_the_gamblers_ruin_takes_its_known_time_on_any_device(device, tmp_path):
    result = ruin.solve(200_000, seed=1, start=3, width=10, device=device)
    assert agrees(result["steps"], 21) and result.steps == round((result["steps"].value + 1) * 200_000)
    settings = dict(seed=1, start=3, width=10, checkpoint=tmp_path / "saved")
    ruin.solve(200_000, stop_at=777, device="cpu", threads=1, **settings)
    assert ruin.solve(200_000, device=f"cpu,{device}", **settings).digest == result.digest
    precise = ruin.solve(1e12, error=2e-3, start=5, width=10, device=device)["steps"]
    assert agrees(precise, 25) and 0.03 < precise.error <= 2e-3 * precise.value


@pytest.mark.usefixtures("examples")
def test_a_model_has_one_digest_in_python_and_in_rust(device):
    if "ASTRAGAL_HALF_SPACE" not in os.environ:
        pytest.skip("python/check builds the Rust model")
    from half_space import photon

    rust = subprocess.check_output([os.environ["ASTRAGAL_HALF_SPACE"], "5000", "cpu"], text=True).split()[0]
    assert photon.solve(5000, seed=1, mua=1, mus=100, g=0.9, index=1.37, errors=True, device=device).digest == rust


@pytest.mark.parametrize(
    ("draw", "law"),
    [
        (lambda k: k.uniform(2, 5), scipy.stats.uniform(2, 3)),
        (lambda k: k.normal(1, 2), scipy.stats.norm(1, 2)),
        (lambda k: k.exponential(3), scipy.stats.expon(scale=3)),
        (lambda k: k.gamma(0.7, 2), scipy.stats.gamma(0.7, scale=2)),
        (lambda k: k.lognormal(0.2, 0.4), scipy.stats.lognorm(0.4, scale=math.exp(0.2))),
        (lambda k: k.stream("other").poisson(4.5), scipy.stats.poisson(4.5)),
        (lambda k: k.binomial(30, 0.2), scipy.stats.binom(30, 0.2)),
        (lambda k: k.integers(-3, 9), scipy.stats.randint(-3, 9)),
        (lambda k: k.below(7), scipy.stats.randint(0, 7)),
        (lambda k: k.unit_vector().y + 1, scipy.stats.uniform(0, 2)),
    ],
)
def test_a_draw_has_its_moments(draw, law, device):
    @kernel
    def moments(k):
        x = draw(k)
        k.total("first", x)
        k.total("second", x**2)

    result = moments.solve(400_000, device=device)
    assert agrees(result["first"], law.moment(1)) and agrees(result["second"], law.moment(2))


NAMES = "sqrt exp expm1 log log1p log2 log10 sin cos tan asin acos atan sinh cosh tanh erf fabs degrees floor ceil"


@pytest.mark.parametrize("name", NAMES.split())
def test_a_math_function_has_pythons_values(name):
    function, points = getattr(math, name), np.linspace(0.01, 0.99, 50)

    @kernel
    def apply(k, x: Rows):
        x[0] = function(x[0])

    apply.solve(50, x=(found := points.copy()))
    assert found == pytest.approx([function(x) for x in points], rel=1e-15)


def test_tallies_and_records_are_those_of_numpy(device):
    @kernel
    def score(k, points, bins: int, high: float):
        x, y = points[k.item]
        k.histogram("counts", (x, y), bins=(bins, 3), range=((-1, high), (-1, 1)))
        k.sums("sums", x, y, bins=4, range=(-1, 1))
        if x > 2:
            k.record("far", k.item)
            k.record("far", y)

    points = np.random.default_rng(1).normal(size=(3000, 2))
    result = score.solve(len(points), points=points, bins=5, high=2.0, errors=True, device=device)
    counts, *edges = np.histogram2d(*points.T, (5, 3), ((-1, 2), (-1, 1)))
    assert np.array_equal(result["counts"].sum, counts) and np.allclose(result["counts"].edges[0], edges[0])
    assert np.allclose(result["sums"].sum, np.histogram(points[:, 0], 4, (-1, 1), weights=points[:, 1])[0])
    far = np.flatnonzero(points[:, 0] > 2)
    assert np.array_equal(result["far"].fields.reshape(-1, 2), np.column_stack([far, points[far, 1]]))
    assert np.all(result["counts"].error > 0)


class Spot(NamedTuple):
    x: float
    n: int


@dataclasses.dataclass
class Body:
    mass: float
    place: list

    @property
    def moment(self):
        return self.mass * self.place[0]

    def push(self, by):
        self.place[0] += by


def with_objects(item, table):
    body, spot, seen = Body(2.0, [0, 0]), Spot(0.5, 0), {"odd": 0}
    alias = body.place

    def count():
        nonlocal spot
        spot = spot._replace(n=spot.n + 1)

    for place, value in enumerate(table):
        if (value + item) % 3 == 0:
            body.push(value)
            count()
        seen["odd"] += value % 2
        alias[(place + item) % 2] -= 1
    largest = max(value * (item - 5) for value in table if value != item)
    first, *rest = [2 * x for x in (item, 3, 4)]
    return (
        body.moment,
        spot.n,
        seen["odd"],
        alias[1],
        largest,
        any(v == item for v in table),
        first + rest[-1],
        table[-1],
    )


def test_objects_lists_and_generators_behave_as_in_python(device):
    @kernel
    def run(k, table):
        k.record("found", with_objects(k.item, table))

    table = [3, 1, 4, 1, 5, 9, 2, 6, 5, 3, 8]
    found = run.solve(12, table=table, device=device)["found"].fields
    assert found.tolist() == [list(with_objects(item, table)) for item in range(12)]


def leaves_with_an_object(item):
    for turn in range(item + 20):
        body, notes = Body(turn, [turn, 0]), {"is_good": True}
        if turn >= item:
            break
        body.place[0], notes["is_good"] = -1, False
    return body.place[0], notes["is_good"]


def sees_changes_through_views(item):
    shares = {"a": item, "b": 1}
    values = shares.values()
    for key, value in shares.items():
        shares["b"] += value if key == "a" else 0
    return sum(values), Kind.CALL == "call", (MULTIPLIER * item) >> 16, int(math.sqrt(16))


Kind, MULTIPLIER = enum.Enum("Kind", {"CALL": "call"}, type=str), np.uint32(2654435761)


@pytest.mark.filterwarnings("ignore:overflow")
@pytest.mark.parametrize("function", [leaves_with_an_object, sees_changes_through_views])
def test_changes_count_only_where_python_makes_them(function):
    @kernel
    def run(k):
        k.record("found", function(k.item))

    assert run.solve(5)["found"].fields.tolist() == [list(function(item)) for item in range(5)]


def test_a_record_holds_the_numbers_of_all_its_lines():
    @kernel(precision="f32")
    def mixed(k):
        k.record("whole", astragal.u32(7))
        k.record("whole", -1)
        k.record("any", 2**24 + 1 + k.item, 0.5)

    result = mixed.solve(1)
    assert result["whole"].fields.tolist() == [[7], [-1]] and result["any"].fields.tolist() == [[2**24 + 1, 0.5]]


def test_a_value_at_an_edge_is_in_the_bin_above():
    @kernel
    def count(k, values):
        k.histogram("counts", values[k.item], bins=100, range=(0, math.sqrt(1)))

    assert count.solve(101, values=np.linspace(0, 1, 101))["counts"].sum.tolist() == [1] * 99 + [2]


def test_a_helper_that_is_loaded_again_is_traced_again():
    helper = in_a_cell("def model(x):\n    return 2 * x\n")

    @kernel
    def run(k):
        k.total("x", helper(1))

    assert run.solve(1)["x"].value == 2
    helper.__code__ = in_a_cell("def model(x):\n    return 4 * x\n").__code__
    assert run.solve(1)["x"].value == 4


def test_an_early_return_leaves_the_main_loop_the_history():
    @kernel
    def countdown(k):
        if k.item % 2:
            return
        left = k.item
        while left:
            left -= 1
            k.record("left", left)

    assert countdown.solve(5)["left"].fields.ravel().tolist() == [1, 0, 3, 2, 1, 0]


SCALE, WEIGHTS, TABLE = 2, [1, 2], np.array([1.0, 2.0])


def test_a_change_outside_the_kernel_is_seen(monkeypatch):
    @kernel
    def mean(k):
        k.total("mean", SCALE * WEIGHTS[k.item] * TABLE[k.item])

    assert mean.solve(2)["mean"].value == 5
    monkeypatch.setitem(globals(), "SCALE", 4)
    assert mean.solve(2)["mean"].value == 10
    monkeypatch.setitem(globals(), "WEIGHTS", [1, 3])
    assert mean.solve(2)["mean"].value == 14
    WEIGHTS[0] = 2
    assert mean.solve(2)["mean"].value == 16
    monkeypatch.setitem(globals(), "TABLE", np.array([0.0, 2.0]))
    assert mean.solve(2)["mean"].value == 12
    TABLE[1] = 1
    assert mean.solve(2)["mean"].value == 6


def in_a_cell(source):
    """The function `model`, as a notebook defines it."""
    name = f"<cell {len(linecache.cache)}>"
    linecache.cache[name] = (len(source), None, source.splitlines(True), name)
    names = {
        "math": math,
        "random": random,
        "np": np,
        "astragal": astragal,
        "SEEN": [],
        "TABLE": TABLE,
        "Box": SimpleNamespace,
    }
    exec(compile(source, name, "exec"), names)
    return names["model"]


@pytest.mark.parametrize(
    ("line", "problem"),
    [
        ("x = random.random()", "draw with k.uniform"),
        ("x = np.random.normal()", "draw with k.uniform"),
        ("print(k.item)", "k.watch"),
        ("SEEN.append(k.item)", "only in the block that has made it"),
        ("TABLE[0] = 1", "astragal.Rows"),
        ("x = TABLE * 2", "whole arrays"),
        ("x = TABLE[k.uniform()]", "whole number"),
        ("x = [i for i in range(k.item)]", "length of a list"),
        ("x = [i for i in range(3) if k.item > i]", "length of a list"),
        ("x = ('a' if k.item else 1) + 1", "differ from item to item"),
        ("x = astragal.u32(1) + astragal.i32(1)", "do not mix"),
        ("x = {1: 2}[k.item]", "a fixed one is needed"),
        ("with open('f'): pass", "With"),
        ("x = model(k)", "nest too deeply"),
        ("while True: pass", "never ends"),
        ("a, b = Box(x=1), Box(x=2); x = (a if k.item else b) is a", "`is` cannot tell"),
        ("m = [[0], [0]]; m[k.item % 2][0] = 1", "depends on the item"),
        ("x = np.sum(TABLE, -1)", "positional argument"),
        ("for x, _ in enumerate(m := [1]): m.append(1)", "changes its length"),
        ("x = unknown", "not defined"),
    ],
)
def test_what_cannot_be_traced_is_refused_by_its_line(line, problem):
    with pytest.raises(astragal.TraceError, match=problem) as raised:
        kernel(in_a_cell(f"def model(k):\n    x = 0\n    {line}\n    k.total('x', x)\n")).solve(5)
    assert line in str(raised.value) or "def model" in str(raised.value) and "nest" in problem


@pytest.mark.parametrize(
    ("line", "problem"),
    [
        ("x = TABLE[k.item - 1]", "item 3: index 2 is out of range"),
        ("x = TABLE[-k.item]", "item 3: index"),
        ("x = 5 // (k.item - 3)", "item 3: division by zero"),
        ("x = k.item << 61", "item 4: a whole number needs more than 64 bits"),
        ("x = k.bernoulli(k.item / 2)", "item 3: bernoulli needs"),
        ("assert k.item < 3, 'too far'", "item 3: too far"),
        ("x = (1, 2)[k.item // 3 * 5]", "item 3: an index is out of range"),
        ("while k.item == 3: x += 1", "item 3: the history has not ended after 1000 steps"),
        ("k.total('y', 1 / (k.item - 3))", "item 3: .* infinite or NaN"),
        ("x = y if k.item > 2 or (y := 1) else 0", "item 3: y has no value"),
    ],
)
def test_an_item_that_fails_is_named_with_its_line(line, problem, device):
    with pytest.raises(astragal.KernelError, match=problem) as raised:
        model = kernel(in_a_cell(f"def model(k):\n    x = 0\n    {line}\n    k.total('x', x)\n"))
        model.solve(5, step_limit=1000, device=device)
    assert raised.value.line == 3 and line in str(raised.value)


def test_a_file_that_has_changed_is_not_traced(tmp_path):
    (path := tmp_path / "model.py").write_text("def model(k):\n    k.total('x', k.item + 1)\n")
    exec(compile(path.read_text(), str(path), "exec"), names := {})
    path.write_text("def model(k):\n    k.total('x', k.item - 1)\n")
    with pytest.raises(astragal.TraceError, match="has changed"):
        kernel(names["model"]).solve(1)


def test_a_replay_shows_the_draws_of_an_item():
    events = ruin.replay(7, seed=1, start=3, width=10)
    flips = [event.values[0] for event in events if event.name == "bernoulli"]
    assert 3 + sum(2 * flip - 1 for flip in flips) in (0, 10)
    assert len(flips) == ruin.solve(range(7, 8), seed=1, start=3, width=10)["steps"].value
    assert events[0].line == inspect.getsourcelines(ruin.traced_function)[1] + 4 and events[0].step == 1


def test_a_model_in_steps_has_to_name_its_rounds():
    @kernel
    def walk(k, x: Rows):
        x[0] += k.normal()

    with pytest.raises(astragal.InputError, match="round=step"):
        walk.solve(4, x=np.zeros(4))


def test_ctrl_c_ends_an_endless_item_that_changes_rows():
    @astragal.kernel
    def endless(k, x: astragal.Rows, passes: int):
        for _ in range(2):
            for _ in range(passes):
                for step in range(passes):
                    x[0] += step

    signal.signal(signal.SIGINT, signal.default_int_handler)
    endless.solve(1, x=np.zeros(1, "i8"), passes=1, device="cpu")
    with pytest.raises(KeyboardInterrupt):
        threading.Timer(0.2, os.kill, [os.getpid(), signal.SIGINT]).start()
        endless.solve(3, x=np.zeros(3, "i8"), passes=10**7, device="cpu")
