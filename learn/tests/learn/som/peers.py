"""Prints peers.txt: what MiniSom 2.3.6 and XPySom 1.0.7 make of optdigits.

Usage: python peers.py optdigits.tra.gz | grep -v WARNING
"""

import sys
from typing import Any

import numpy as np
from minisom import MiniSom
from xpysom import XPySom

EPOCHS, SMOOTHING, END = 20, 10, 0.5


def radius(start: float, epoch: int) -> float:
    return float(start * (END / start) ** min(epoch / EPOCHS, 1))


def minisom(side: int, seed: int) -> Any:
    """With Astragal's settings. Its constructor takes no schedule of ours, and a rate of 1 is the batch rule."""
    som = MiniSom(side, side, 64, sigma=side / 3, random_seed=seed)
    som._sigma_decay_function = lambda start, epoch, _: radius(start, epoch)
    som._learning_rate_decay_function = lambda *_: 1
    som.train = som.train_batch_offline
    return som


def xpysom(side: int, seed: int) -> Any:
    """The same. One function decays both its rate and its radius."""
    som = XPySom(side, side, 64, sigma=side / 3, std_coeff=1, learning_rate=1, random_seed=seed, xp=np)
    som._decay_function = lambda start, _, epoch, __: 1 if start == 1 else radius(start, epoch)
    return som


def errors(som: Any, data: Any, start: Any = None) -> tuple[float, float]:
    if start is None:
        som.random_weights_init(data)
    else:
        som._weights = start.copy()
    som.train(data, EPOCHS + SMOOTHING)
    return som.quantization_error(data), som.topographic_error(data)


def main() -> None:
    data = np.loadtxt(sys.argv[1], delimiter=",")[:, :64]
    print("# case, side of the map, quantisation error, topographic error, standard error of the former")
    for side in (10, 20):
        first_rows = data[: side * side].reshape(side, side, 64)
        cases = {
            "minisom-from-first-rows": [errors(minisom(side, 0), data, first_rows)],
            "xpysom-from-first-rows": [errors(xpysom(side, 0), data, first_rows)],
            "xpysom-100-seeds": [errors(xpysom(side, seed), data) for seed in range(100)],
            "xpysom-defaults-100-seeds": [
                errors(XPySom(side, side, 64, random_seed=seed), data) for seed in range(100)
            ],
        }
        for name, runs in cases.items():
            figures = [*np.mean(runs, axis=0), np.std(runs, axis=0)[0] / np.sqrt(max(len(runs) - 1, 1))]
            print(name, side, *(f"{figure:.5f}" for figure in figures))


if __name__ == "__main__":
    main()
