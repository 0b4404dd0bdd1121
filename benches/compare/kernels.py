"""Models of one's own: photons in Python beside Dr.Jit and Numba, and others in Rust beside plain Rust.

The photons are those of examples/python/half_space.py. The peers give no errors, and Dr.Jit no profile either.
On a CPU, Dr.Jit needs LLVM 19.
"""

import math
import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from case import Bench, Case, Figure, load, numba_cuda, timed

PHOTONS, CPU_PHOTONS = 10**8, 300_000
MUA, MUS, G, INDEX = 1.0, 100.0, 0.9, 1.37


def ours(bench: Bench) -> Figure:
    sys.path.append(str(Path(__file__).parents[2] / "examples" / "python"))
    photon, tissue = load("half_space").photon, dict(mua=MUA, mus=MUS, g=G, index=INDEX)
    count, threads = (PHOTONS, None) if bench.device == "cuda" else (CPU_PHOTONS, 1)
    seconds, light = timed(lambda: photon.solve(count, errors=True, device=bench.device, threads=threads, **tissue))
    return seconds, light["reflected"].value


def drjit(bench: Bench) -> Figure:
    dr, is_gpu = load("drjit"), bench.device == "cuda"
    types, count = (load("drjit.cuda"), PHOTONS) if is_gpu else (load("drjit.llvm"), CPU_PHOTONS)
    if not is_gpu:
        dr.set_thread_count(1)

    def reflect(rng: Any, at: Any, way: Any, weight: Any, _: Any) -> Any:
        cosine = -way.z
        sine_squared = INDEX * INDEX * (1 - cosine * cosine)
        outside = dr.safe_sqrt(1 - sine_squared)
        across = (INDEX * cosine - outside) / (INDEX * cosine + outside)
        along = (cosine - INDEX * outside) / (cosine + INDEX * outside)
        stays = rng.next_float32() < dr.select(sine_squared >= 1, 1, 0.5 * (across * across + along * along))
        hit = at - way * (at.z / way.z)
        return rng, types.Array3f(hit.x, hit.y, 0), types.Array3f(way.x, way.y, cosine), weight, stays

    def collide(rng: Any, _: Any, way: Any, weight: Any, ahead: Any) -> Any:
        ratio = (1 - G * G) / (1 - G + 2 * G * rng.next_float32())
        cosine = (1 + G * G - ratio * ratio) * (0.5 / G)
        y, x = (part * dr.safe_sqrt(1 - cosine * cosine) for part in dr.sincos(dr.two_pi * rng.next_float32()))
        along = x * way.x + y * way.y
        scale = cosine - along / (1 + dr.abs(way.z))
        z = way.z * cosine + dr.select(way.z < 0, along, -along)
        weight = weight * (MUS / (MUA + MUS))
        rng, weight = dr.if_stmt((rng, weight), weight < 1e-4, play_roulette, lambda *unchanged: unchanged)
        return rng, ahead, types.Array3f(way.x * scale + x, way.y * scale + y, z), weight, weight > 0

    def play_roulette(rng: Any, weight: Any) -> Any:
        return rng, dr.select(rng.next_float32() < 0.1, 10 * weight, 0)

    def step(rng: Any, at: Any, way: Any, weight: Any, _: Any) -> Any:
        ahead = at - way * (dr.log(1 - rng.next_float32()) * (1 / (MUA + MUS)))
        return dr.if_stmt((rng, at, way, weight, ahead), ahead.z >= 0, collide, reflect)

    def follow() -> float:
        start, weight = dr.zeros(types.Array3f, count), dr.ones(types.Float, count)
        state = (types.PCG32(count), start, start + types.Array3f(0, 0, 1), weight, weight > 0)
        return float(dr.mean(dr.while_loop(state, lambda *state: state[4], step)[3])[0])

    return timed(follow)


def numba(_: Bench, fastmath: bool = False) -> Figure:
    """Each thread starts its next photon as soon as one ends, and each block has a profile in shared memory.

    The making of the generator states is not timed.
    """
    cuda, single, random = numba_cuda(), load("numpy").float32, load("numba.cuda.random")
    uniform, threads = random.xoroshiro128p_uniform_float32, 2**8 * 625
    zero, half, one, faint, tenth, rings = map(single, (0, 0.5, 1, 1e-4, 0.1, 100))
    g, index, path, albedo, turn = map(single, (G, INDEX, 1 / (MUA + MUS), MUS / (MUA + MUS), 2 * math.pi))

    def follow(states: Any, sums: Any, profile: Any) -> None:
        thread, left, total = cuda.grid(1), PHOTONS // threads, zero
        own = cuda.shared.array(256, single)
        own[cuda.threadIdx.x] = zero
        cuda.syncthreads()
        east, north, depth, u, v, w, weight = zero, zero, zero, zero, zero, one, one
        while left > 0:
            flight, has_ended = -math.log(one - uniform(states, thread)) * path, False
            ahead = depth + w * flight
            if ahead >= zero:
                east, north = east + u * flight, north + v * flight
                ratio = (one - g * g) / (one - g + (g + g) * uniform(states, thread))
                cosine, angle = (one + g * g - ratio * ratio) * (half / g), turn * uniform(states, thread)
                sine = math.sqrt(max(one - cosine * cosine, zero))
                x, y = sine * math.cos(angle), sine * math.sin(angle)
                along = x * u + y * v
                scale = cosine - along / (one + abs(w))
                u, v, w = u * scale + x, v * scale + y, w * cosine + (along if w < zero else -along)
                depth, weight = ahead, weight * albedo
                if weight < faint:
                    has_ended = uniform(states, thread) >= tenth
                    weight = zero if has_ended else weight / tenth
            else:
                back = depth / w
                east, north, depth, w = east - u * back, north - v * back, zero, -w
                outside = math.sqrt(max(one - index * index * (one - w * w), zero))
                across, along = (
                    (index * w - outside) / (index * w + outside),
                    (w - index * outside) / (w + index * outside),
                )
                has_ended = uniform(states, thread) >= half * (across * across + along * along)
            if has_ended:
                total, left = total + weight, left - 1
                ring = math.sqrt(east * east + north * north) * rings
                # Numba's uniform can round to 1, and the flight is then infinite.
                cuda.atomic.add(own, int(ring) if ring < rings else 100, weight)
                east, north, depth, u, v, w, weight = zero, zero, zero, zero, zero, one, one
        sums[thread] = total
        cuda.syncthreads()
        cuda.atomic.add(profile, cuda.threadIdx.x, own[cuda.threadIdx.x])

    states, sums = random.create_xoroshiro128p_states(threads, seed=1), cuda.device_array(threads, single)
    kernel, profile = cuda.jit(follow, fastmath=fastmath)[threads // 256, 256], cuda.to_device([0.0] * 256)
    seconds = timed(lambda: kernel(states, sums, profile), cuda.synchronize)[0]
    return seconds, float(sums.copy_to_host().sum(dtype="float64")) / PHOTONS


def fast_numba(bench: Bench) -> Figure:
    """The GPU's approximate instructions then do the logarithms, sines, roots and divisions."""
    return numba(bench, fastmath=True)


def compiled(side: Callable[[Bench], Figure], simd: str = "") -> Callable[[Bench], Figure]:
    """A side that waits for the CPU's compiled code, so that its warm-up covers the compiler."""

    def run(bench: Bench) -> Figure:
        os.environ.update(ASTRAGAL_CPU_CODE="compiled", ASTRAGAL_SIMD=simd)
        return side(bench)

    return run


def beside_plain_rust(work: str, model: str, size: int, precision: str, tolerance: float) -> Case:
    return Case(
        f"{work}, {precision}, AVX2",
        "cpu",
        "plain Rust in f64",
        None,
        compiled(lambda bench: bench.library(f"{model}:{precision}", size), "avx2"),
        lambda bench: bench.library(f"{model}:plain", size),
        None,
        tolerance,
    )


MODELS = [
    ("4,000 cells by Gillespie's method", "gillespie", 4000, 3.0),
    ("20,000 paths of Heston's model", "heston", 20_000, 0.004),
    ("64 sweeps of 256 x 256 spins", "ising", 256, 0.02),
    ("4,096 sweeps of 32 x 32 spins", "ising", 32, 0.1),
]

CASES = [
    Case("1e8 photons of a model in Python", "cuda", "Dr.Jit", "drjit", ours, drjit, None, 3e-4),
    Case("1e8 photons of a model in Python", "cuda", "Numba", "numba", ours, numba, None, 3e-4),
    Case("1e8 photons of a model in Python", "cuda", "fast math in Numba", "numba", ours, fast_numba, None, 3e-4),
    Case("3e5 photons of a model in Python", "cpu", "Dr.Jit", "drjit", compiled(ours), drjit, None, 4e-3),
    *[
        beside_plain_rust(work, model, size, precision, tolerance)
        for work, model, size, tolerance in MODELS
        for precision in ("f64", "f32")
    ],
    beside_plain_rust("one chain of 5e6 steps", "chain", 1, "f64", 0.01),
]
