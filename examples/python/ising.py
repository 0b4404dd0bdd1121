"""The magnetisation of the Ising model against temperature. The lattice stays on the device from step to step.

python examples/python/ising.py [PICTURE.png]
"""

import math
import sys
from typing import Any

import astragal
import numpy as np


@astragal.kernel(precision="f32")
def heat_bath(k: astragal.Item, old: Any, new: astragal.Rows, side: int, temperature: float) -> None:
    """An item is a site. The black and the white sites of a chessboard take turns."""
    row, column = divmod(k.item, side)
    spin = old[k.item]
    if (row + column + k.round) % 2 == 0:
        steps = ((0, 1), (0, -1), (1, 0), (-1, 0))
        field = sum(old[(row + down) % side * side + (column + right) % side] for down, right in steps)
        spin = 1 if k.bernoulli(1 / (1 + math.exp(-2 * field / temperature))) else -1
    new[0] = spin
    k.total("spin", spin)


def magnetisation(temperature: float, side: int = 64, steps: int = 1000) -> float:
    old, new = (astragal.to_device(np.ones(side * side, np.int32)) for _ in range(2))
    means = []
    for step in range(steps):
        result = heat_bath.solve(side * side, round=step, old=old, new=new, side=side, temperature=temperature)
        means.append(abs(result["spin"].value))
        old, new = new, old
    return float(np.mean(means[steps // 5 :]))


def onsager(temperature: float) -> float:
    """The exact value on a lattice without end."""
    return float(max(1 - math.sinh(2 / temperature) ** -4, 0) ** (1 / 8))


def main(picture: str | None = None) -> None:
    temperatures = [1.5, 1.8, 2.0, 2.1, 2.2, 2.4, 2.6, 3.0]
    found = [magnetisation(temperature) for temperature in temperatures]
    for temperature, value in zip(temperatures, found, strict=True):
        print(f"T = {temperature}: {value:.4f}, and exactly {onsager(temperature):.4f}")
    if picture:
        import matplotlib.pyplot as plt

        fine = np.linspace(1.5, 3, 600)
        figure, ax = plt.subplots(figsize=(6, 3.5), layout="constrained")
        ax.plot(fine, [onsager(temperature) for temperature in fine], label="Onsager and Yang")
        ax.plot(temperatures, found, "o", label="64 x 64 sites")
        ax.set(xlabel="temperature", ylabel="magnetisation")
        ax.legend()
        figure.savefig(picture)


if __name__ == "__main__":
    main(sys.argv[1] if sys.argv[1:] else None)
