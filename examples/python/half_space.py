"""A model of one's own: light that enters a half space of tissue, and where it comes out again.

python examples/python/half_space.py [PICTURE.png]
"""

import math
import sys

import astragal
from astragal import Item, Vec3


def reflectance(cosine: float, index: float) -> float:
    """Fresnel's reflectance for light that meets the surface from inside."""
    sine_squared = index * index * (1 - cosine * cosine)
    if sine_squared >= 1:
        return 1.0
    outside = math.sqrt(1 - sine_squared)
    across = (index * cosine - outside) / (index * cosine + outside)
    along = (cosine - index * outside) / (cosine + index * outside)
    return 0.5 * (across * across + along * along)


def scatter(k: Item, old: Vec3, g: float) -> Vec3:
    """A new direction, by Henyey and Greenstein's law."""
    ratio = (1 - g * g) / (1 - g + 2 * g * k.uniform())
    cosine = (1 + g * g - ratio * ratio) * (0.5 / g)
    sine = math.sqrt(max(1 - cosine * cosine, 0.0))
    x, y = k.unit_circle()
    x, y = sine * x, sine * y
    along = x * old.x + y * old.y
    scale = cosine - along / (1 + abs(old.z))
    return Vec3(old.x * scale + x, old.y * scale + y, old.z * cosine + (along if old.z < 0 else -along))


@astragal.kernel(precision="f32")
def photon(k: Item, mua: float, mus: float, g: float, index: float) -> None:
    """Lengths are in cm, and z is the depth."""
    position, direction, weight = Vec3(0.0, 0.0, 0.0), Vec3(0.0, 0.0, 1.0), 1.0
    while True:
        ahead = position + direction * (k.exponential() * (1 / (mua + mus)))
        if ahead.z >= 0:
            position, direction, weight = ahead, scatter(k, direction, g), weight * (mus / (mua + mus))
            if weight < 1e-4:
                # Roulette: one faint photon in ten goes on, with ten times the weight.
                if k.uniform() >= 0.1:
                    weight = 0.0
                    break
                weight *= 10
        else:
            back = position.z / direction.z
            position = Vec3(position.x - direction.x * back, position.y - direction.y * back, 0.0)
            if k.uniform() >= reflectance(-direction.z, index):
                break
            direction = direction._replace(z=-direction.z)
    k.total("reflected", weight)
    radius = math.sqrt(position.x * position.x + position.y * position.y)
    k.weights("by radius", astragal.u32(min(radius * 100, 100.0)), weight, bins=101)


def main(picture: str | None = None, photons: float = 2e5) -> astragal.KernelResult:
    light = photon.solve(photons, seed=1, mua=1, mus=100, g=0.9, index=1.37, errors=True)
    print(light)
    if picture:
        import matplotlib.pyplot as plt
        import numpy as np

        radii = (np.arange(100) + 0.5) / 100
        bins, areas = light["by radius"], 2 * np.pi * radii / 100
        figure, ax = plt.subplots(figsize=(6, 3.5), layout="constrained")
        ax.errorbar(radii, bins.value[:100] / areas, bins.error[:100] / areas, fmt=".")
        ax.set(yscale="log", xlabel="distance from the beam (cm)", ylabel="reflectance (1/cm²)")
        figure.savefig(picture)
    return light


if __name__ == "__main__":
    main(sys.argv[1] if sys.argv[1:] else None)
