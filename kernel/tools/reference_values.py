"""Write `tests/language/reference_values.txt`: f64 arguments and the true values of the math functions, by mpmath.

usage: python3 kernel/tools/reference_values.py

A line holds the function's name, two arguments, the nearest f64 to the result, and how many ulp the true result lies
above that one.
"""

import math
import random
from collections.abc import Callable
from pathlib import Path

import mpmath as mp

mp.mp.prec = 1300
POINTS = 40
draw = random.Random(1)

Sampler = Callable[[], float]


def between(low: float, high: float) -> Sampler:
    return lambda: draw.uniform(low, high)


def binades(low: int, high: int) -> Sampler:
    return lambda: math.ldexp(draw.uniform(1, 2), draw.randint(low, high))


def near_quarter_turn() -> float:
    return float(draw.randint(1, 2 ** draw.randint(2, 45)) * mp.pi / 2)


def inverse_normal(p: mp.mpf) -> mp.mpf:
    if p > 0.5:
        return -inverse_normal(1 - p)
    with mp.workprec(200):
        return mp.findroot(lambda x: mp.log(mp.ncdf(x) / p), -mp.sqrt(-2 * mp.log(2 * p)))


def line(name: str, x: float, y: float, truth: mp.mpf) -> str:
    nearest = float(truth)
    return f"{name} {x!r} {y!r} {nearest!r} {float((truth - nearest) / math.ulp(nearest)):.3f}"


def main() -> None:
    # The last is the f64 that lies closest to a multiple of pi / 2.
    angles = [between(-7, 7), binades(3, 1023), near_quarter_turn]
    hardest = math.ldexp(6381956970095103, 797)
    unary: list[tuple[str, Callable[[mp.mpf], mp.mpf], list[Sampler]]] = [
        ("exp", mp.exp, [between(-2, 2), between(-745, 709)]),
        ("ln", mp.log, [between(0.5, 2), binades(-1074, 1023)]),
        ("exp_m1", mp.expm1, [between(-1, 1), binades(-60, 8)]),
        ("ln_1p", mp.log1p, [between(-1, 1), binades(-60, 60)]),
        ("sin", mp.sin, angles),
        ("cos", mp.cos, angles),
        ("tan", mp.tan, angles),
        ("sin_turns", lambda x: mp.sinpi(2 * x), [between(-1, 1), binades(-60, 45)]),
        ("cos_turns", lambda x: mp.cospi(2 * x), [between(-1, 1), binades(-60, 45)]),
        ("asin", mp.asin, [between(-1, 1), between(0.45, 0.6)]),
        ("acos", mp.acos, [between(-1, 1), between(0.999, 1)]),
        ("atan", mp.atan, [between(-2, 2), binades(-40, 60)]),
        ("tanh", mp.tanh, [between(-1, 1), between(0.7, 20)]),
        ("erf", mp.erf, [between(-1.5, 1.5), between(1, 6.5)]),
        ("inverse_normal", inverse_normal, [between(0, 1), between(0.1, 0.3), binades(-60, -4), binades(-1074, -60)]),
    ]
    lines = [line(name, hardest, 0.0, getattr(mp, name)(hardest)) for name in ["sin", "cos", "tan"]]
    for name, function, samplers in unary:
        arguments = [sampler() for sampler in samplers for _ in range(POINTS)]
        lines += [line(name, x, 0.0, function(mp.mpf(x))) for x in arguments]
    for _ in range(2 * POINTS):
        x, y = draw.uniform(-3, 3), draw.uniform(-3, 3)
        lines.append(line("atan2", x, y, mp.atan2(x, y)))
        base = draw.choice([between(0.6, 1.5), binades(-900, 900)])()
        power = draw.uniform(-700, 700) / math.log(base)
        lines.append(line("pow", base, power, mp.power(base, power)))
    (Path(__file__).parent.parent / "tests/language/reference_values.txt").write_text("\n".join(lines) + "\n")


if __name__ == "__main__":
    main()
