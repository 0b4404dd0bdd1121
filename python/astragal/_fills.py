"""Random numbers in arrays that exist already, and generator states for Numba."""

from __future__ import annotations

from typing import Any, TypeVar

import numpy as np

from . import _native
from ._arguments import count
from ._arrays import DeviceArray, adopt, gpu_of, lend
from ._errors import SettingError

T = TypeVar("T")

# The parameters of each law with their defaults, as `random` has them.
_LAWS: dict[str, dict[str, float | None]] = {
    "uniform": {"low": 0, "high": 1},
    "normal": {"mean": 0, "std": 1},
    "log-normal": {"mu": 0, "sigma": 1},
    "exponential": {"rate": 1},
    "gamma": {"alpha": None, "scale": 1},
    "bernoulli": {"p": 0.5},
    "integers": {"low": 0, "high": None},
    "poisson": {"mean": 1},
    "binomial": {"n": None, "p": 0.5},
}


def fill(array: T, distribution: str = "uniform", *, seed: int = 0, first: int = 0, **parameters: float) -> T:
    """Fills an array in place, on the device where it lies, with the numbers that `random` gives for this seed.

    `first` is the number of the first value, so that several arrays can hold parts of one sequence. uniform, normal,
    log-normal, exponential and gamma fill floats; integers, poisson and binomial fill int64; and bernoulli fills bool
    or uint8. Their parameters are those of `random`.
    """
    law = distribution.replace("_", "-")
    if law not in _LAWS:
        raise SettingError(f"there is no distribution {distribution!r}; there are {', '.join(_LAWS)}")
    values: dict[str, Any] = _LAWS[law] | parameters
    if len(values) > len(_LAWS[law]) or None in values.values():
        raise SettingError(f"{law} takes the parameters {' and '.join(_LAWS[law])}")
    reals, whole = [*values.values(), 0][:2], {"integers": 2, "binomial": 1}.get(law, 0)
    if not all(-(2**63) <= it < 2**63 and it == int(it) for it in reals[:whole]) or (
        law == "binomial" and reals[0] < 0
    ):
        raise SettingError(f"{' and '.join(list(values)[:whole])} must be whole, and a count must not be negative")
    wholes, target = (
        [int(it) if place < whole else 0 for place, it in enumerate(reals)],
        lend(array, to_change="the array"),
    )
    _native.fill(target, law.replace("-", ""), reals, wholes, count("seed", seed), count("first", first))
    return array


def numba_states(n: int, seed: int, subsequence_start: int = 0, *, device: str = "auto") -> Any:
    """What Numba's `create_xoroshiro128p_states` gives, to the byte, but much sooner.

    On a GPU it is one of Numba's device arrays, and on the CPU one of NumPy's.
    """
    first, record = count("subsequence_start", subsequence_start), np.dtype([("s0", "u8"), ("s1", "u8")], align=True)
    states = adopt(_native.numba_states(count("seed", seed), first, count("n", first + count("n", n)), gpu_of(device)))
    if not isinstance(states, DeviceArray):
        return states.view(record)[:, 0]
    from numba import cuda

    words = cuda.as_cuda_array(states)
    return type(words)((len(states),), (record.itemsize,), record, gpu_data=words.gpu_data)
