"""Finding the absorption and the scattering of tissue from its reflectance at several distances.

python examples/python/fit_tissue.py [PICTURE.png]
"""

import sys
from typing import Any

import astragal
import numpy as np


def profile(mua: float, mus: float, photons: float, seed: int) -> Any:
    """The reflectance in 12 rings of 0.5 mm around the beam."""
    tissue = {"layers": [{"n": 1.4, "mua": mua, "mus": mus, "g": 0.0, "d": 10}], "dr": 0.05, "nr": 12, "nz": 1}
    return astragal.photon(tissue, photons=photons, seed=seed, only="*_by_radius.npy").reflectance_by_radius


def main(picture: str | None = None, photons: float = 2e4) -> Any:
    measured = profile(0.8, 12, 20 * photons, seed=1)

    # Each trial has the same seed, so the misfit is not noisy from one trial to the next.
    def misfit(x: Any) -> float:
        return float(np.sum(np.log((profile(x[0], x[1], photons, seed=2) + 1e-9) / measured) ** 2))

    fit = astragal.minimize(misfit, bounds=[(0.2, 3), (4, 30)], population=8, generations=20)
    print(f"mua {fit.x[0]:.2f} /cm, mus {fit.x[1]:.1f} /cm, after {fit.evaluations} simulations")
    if picture:
        import matplotlib.pyplot as plt

        radii = measured.axes[0].centers
        figure, ax = plt.subplots(figsize=(6, 3.5), layout="constrained")
        ax.semilogy(radii, measured, "o", label="measured")
        ax.semilogy(radii, profile(fit.x[0], fit.x[1], 20 * photons, seed=3), label="fitted")
        ax.set(xlabel=f"radius ({measured.axes[0].unit})", ylabel=f"reflectance ({measured.unit})")
        ax.legend()
        figure.savefig(picture)
    return fit.x


if __name__ == "__main__":
    main(sys.argv[1] if sys.argv[1:] else None)
