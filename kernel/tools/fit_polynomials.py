"""Fit the polynomials of the kernel language's math functions and write `src/math/coefficients.rs`.

usage: python3 kernel/tools/fit_polynomials.py && cargo fmt    (needs mpmath)

Each fit is weighted least squares on Chebyshev nodes, close to minimax. The weight is the polynomial's share in the
relative error of the whole function, and the degree is the least that keeps this share under TOLERANCE. Coefficients
are rounded to the target precision one at a time, lowest first, and the rest are fitted again to absorb the change.
"""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import count, pairwise
from pathlib import Path

import mpmath as mp

mp.mp.dps = 140
NODES = 96
TOLERANCE = 0.12  # in units of 2^-precision, so about a tenth of an ulp at the most
TAIL_EDGES = [1.5, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48]

Curve = Callable[[mp.mpf], mp.mpf]


def rounded(x: mp.mpf, precision: int) -> mp.mpf:
    with mp.workprec(precision):
        return +x


def split(x: mp.mpf, precision: int, parts: int) -> list[mp.mpf]:
    """Floats whose sum is ever closer to x."""
    head = rounded(x, precision)
    return [head] if parts == 1 else [head, *split(x - head, precision, parts - 1)]


@dataclass
class Fit:
    """Approximate `target` on [low, high]; an error of e at t makes a relative error of e * weight(t)."""

    low: float
    high: float
    target: Curve
    weight: Curve

    def __post_init__(self) -> None:
        middle, half = (mp.mpf(self.high) + self.low) / 2, (mp.mpf(self.high) - self.low) / 2
        nodes = [middle + half * mp.cospi((i + mp.mpf(0.5)) / NODES) for i in range(NODES)]
        self.samples = [(t, self.target(t), abs(self.weight(t))) for t in nodes]
        self.moments = [mp.fsum(w * w * t**k for t, _, w in self.samples) for k in range(64)]
        self.projections = [mp.fsum(w * w * y * t**k for t, y, w in self.samples) for k in range(32)]

    def complete(self, fixed: list[mp.mpf], terms: int) -> list[mp.mpf]:
        """The best further coefficients, given the first ones."""
        free = range(len(fixed), terms)
        gram = mp.matrix([[self.moments[i + j] for j in free] for i in free])
        right = [self.projections[i] - mp.fsum(c * self.moments[i + j] for j, c in enumerate(fixed)) for i in free]
        return list(mp.lu_solve(gram, mp.matrix(right)))

    def least_terms(self, precision: int) -> int:
        def error(terms: int) -> mp.mpf:
            descending = self.complete([], terms)[::-1]
            return max(w * abs(mp.polyval(descending, t) - y) for t, y, w in self.samples)

        return next(terms for terms in count(2) if error(terms) * 2**precision < TOLERANCE)

    def coefficients(self, precision: int, terms: int | None = None) -> list[mp.mpf]:
        terms = terms or self.least_terms(precision)
        fixed: list[mp.mpf] = []
        while len(fixed) < terms:
            fixed.append(rounded(self.complete(fixed, terms)[0], precision))
        return fixed


def cubic_on(function: Curve, reach: float) -> Fit:
    """P in f(x) = x + x^3 P(x^2)."""

    def ratio(z: mp.mpf) -> mp.mpf:
        return function(mp.sqrt(z)) / mp.sqrt(z)

    return Fit(0, reach**2, lambda z: (ratio(z) - 1) / z, lambda z: z / ratio(z))


def linear_on(function: Curve, reach: float, slope: mp.mpf) -> Fit:
    """P in f(x) = slope x + x P(x^2)."""

    def ratio(z: mp.mpf) -> mp.mpf:
        return function(mp.sqrt(z)) / mp.sqrt(z)

    return Fit(0, reach**2, lambda z: ratio(z) - slope, lambda z: 1 / ratio(z))


def cosine(scale: mp.mpf, reach: float) -> Fit:
    """P in cos(scale x) = 1 + x^2 P(x^2)."""
    return Fit(0, reach**2, lambda z: (mp.cos(scale * mp.sqrt(z)) - 1) / z, lambda z: z / mp.cos(scale * mp.sqrt(z)))


def normal_tail(t: mp.mpf) -> mp.mpf:
    """The x beyond which the standard normal has mass exp(-t^2 / 2)."""
    return mp.findroot(lambda x: mp.log(mp.ncdf(-x)) + t * t / 2, t - 1 / t)


def normal_tail_rows(precision: int) -> list[list[mp.mpf]]:
    """For each half binade of t: x at its middle as two floats, then P in x(middle + d) = x(middle) + d P(d)."""

    def piece(low: float, high: float) -> tuple[mp.mpf, Fit]:
        middle = mp.mpf(low + high) / 2
        centre = normal_tail(middle)
        reach = (high - low) / 2
        return centre, Fit(-reach, reach, lambda d: (normal_tail(middle + d) - centre) / d, lambda d: d / (centre + d))

    edges = TAIL_EDGES if precision > 24 else TAIL_EDGES[: TAIL_EDGES.index(16) + 1]
    pieces = [piece(low, high) for low, high in pairwise(edges)]
    terms = max(fit.least_terms(precision) for _, fit in pieces)
    return [split(centre, precision, 2) + fit.coefficients(precision, terms) for centre, fit in pieces]


def fields(precision: int) -> dict[str, list[mp.mpf] | int]:
    half_pi, root_two_pi = mp.pi / 2, mp.sqrt(2 * mp.pi)
    fits = {
        "exp": Fit(-0.35, 0.35, lambda r: (mp.expm1(r) - r) / r**2, lambda r: r**2 / mp.exp(r)),
        "ln": Fit(-0.293, 0.4143, lambda f: (mp.log1p(f) - f) / f**2, lambda f: f**2 / mp.log1p(f)),
        # pow multiplies this logarithm's error by up to 745.
        "ln_wide": Fit(
            0, 0.0295, lambda z: 2 * (mp.atanh(mp.sqrt(z)) / mp.sqrt(z) - 1 - z / 3) / z**2, lambda z: 512 * z**2
        ),
        "sin": cubic_on(mp.sin, 0.79),
        "cos": cosine(mp.mpf(1), 0.79),
        "tan": cubic_on(mp.tan, 0.79),
        "sin_quarter_turns": linear_on(lambda r: mp.sin(half_pi * r), 0.5, rounded(half_pi, precision)),
        "cos_quarter_turns": cosine(half_pi, 0.5),
        "asin": cubic_on(mp.asin, 0.5),
        "atan": cubic_on(mp.atan, 1),
        "tanh": cubic_on(mp.tanh, 0.75),
        "erf_centre": linear_on(mp.erf, 1, mp.mpf(1)),
        "erf_tail": Fit(0, 5 if precision > 24 else 3, lambda d: mp.log(mp.erfc(1 + d)), lambda d: mp.erfc(1 + d)),
        "normal_centre": linear_on(lambda q: mp.sqrt(2) * mp.erfinv(2 * q), 0.25, rounded(root_two_pi, precision)),
    }
    rows = normal_tail_rows(precision)
    return {
        "ln_2": split(mp.log(2), precision, 2),
        "half_pi": split(half_pi, precision, 3),
        "two_thirds": split(mp.mpf(2) / 3, precision, 2),
        "root_two_pi": split(root_two_pi, precision, 1),
        **{name: fit.coefficients(precision) for name, fit in fits.items()},
        "normal_tail_width": len(rows[0]),
        "normal_tail": [c for row in rows for c in row],
    }


def rust_field(name: str, value: list[mp.mpf] | int, precision: int) -> str:
    if isinstance(value, int):
        return f"    {name}: {value},"
    literals = [repr(float(c)) if precision > 24 else repr(float(f"{float(c):.8e}")) for c in value]
    width = 4 if precision > 24 else 6
    lines = [", ".join(literals[i : i + width]) for i in range(0, len(literals), width)]
    body = lines[0] if len(literals) <= 3 else "".join(f"\n        {line}," for line in lines) + "\n    "
    return f"    {name}: &[{body}],"


def main() -> None:
    out = [
        "//! Written by `tools/fit_polynomials.py`, which says what each polynomial stands for.",
        "#![allow(clippy::approx_constant)]",
        "",
        "use super::Coefficients;",
    ]
    for name, precision in [("SINGLE", 24), ("DOUBLE", 53)]:
        out += ["", "#[rustfmt::skip]", f"pub(crate) const {name}: Coefficients = Coefficients {{"]
        out += [rust_field(field, value, precision) for field, value in fields(precision).items()]
        out += ["};"]
    with mp.workprec(1400):
        bits = int(mp.floor(mp.ldexp(1 / (2 * mp.pi), 64 * 19)))
    words = [f"0x{(bits >> 64 * (19 - i)) % 2**64:016x}," for i in range(20)]
    out += ["", "/// The bits of 1 / (2 pi), most significant first. The binary point follows the first word."]
    out += ["#[rustfmt::skip]", "pub(super) const TURNS_PER_RADIAN: &[u64] = &["]
    out += ["    " + " ".join(words[i : i + 5]) for i in range(0, 20, 5)] + ["];", ""]
    (Path(__file__).parent.parent / "src/math/coefficients.rs").write_text("\n".join(out))


if __name__ == "__main__":
    main()
