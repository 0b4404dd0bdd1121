"""Random numbers, option prices and integrals."""

import math
from functools import partial
from statistics import NormalDist
from typing import Any

from case import Bench, Case, Figure, load, numba_cuda, timed

# An arithmetic Asian call at the money, over a year.
SPOT, RATE, VOLATILITY, FIXINGS = 100.0, 0.05, 0.2, 365
GPU_PATHS, CPU_PATHS = 2**24, 2**15

EVALUATIONS = 2**23


def curand(normal: bool, _: Bench) -> Figure:
    cupy, library = load("cupy"), load("cupy_backends.cuda.libs.curand")
    values, generator = cupy.empty(2**30, "float32"), library.createGenerator(library.CURAND_RNG_PSEUDO_PHILOX4_32_10)
    fill, shape = (library.generateNormal, (0.0, 1.0)) if normal else (library.generateUniform, ())
    seconds = timed(lambda: fill(generator, values.data.ptr, values.size, *shape), cupy.cuda.Device().synchronize, 5)[0]
    return seconds, float((values[-(2**22) :] ** 2).mean(dtype="float64"))


def asian_price() -> float:
    """The price given the geometric mean: a lower bound that is good to about 0.001 here."""
    times = [(fixing + 1) / FIXINGS for fixing in range(FIXINGS)]
    sums = [sum(min(one, other) for other in times) for one in times]
    loads = [VOLATILITY * covariance / math.sqrt(sum(sums)) for covariance in sums]
    forwards = [SPOT * math.exp(RATE * time) / FIXINGS for time in times]

    def beyond(level: float) -> float:
        above = sum(forward * NormalDist().cdf(load - level) for forward, load in zip(forwards, loads, strict=True))
        return above - SPOT * NormalDist().cdf(-level)

    return math.exp(-RATE) * max(beyond(level / 100) for level in range(-50, 1))


def our_option(paths: int, precision: str, bench: Bench) -> Figure:
    market = f"--spot {SPOT} --strike {SPOT} --rate {RATE} --volatility {VOLATILITY} --maturity 1"
    flags = f"--asian arithmetic --fixings {FIXINGS} --paths {paths} --no-greeks --precision {precision}"
    report = bench.command(f"price call {market} {flags}")
    return report["seconds"], report["price"]["value"]


def numba_option(_: Bench) -> Figure:
    """The making of its generator states is not timed."""
    cuda, numpy, random = numba_cuda(), load("numpy"), load("numba.cuda.random")
    single, normal, threads = numpy.float32, random.xoroshiro128p_normal_float32, 2**19
    drift, spread = single((RATE - VOLATILITY**2 / 2) / FIXINGS), single(VOLATILITY / math.sqrt(FIXINGS))

    def follow(states: Any, payoffs: Any) -> None:
        thread, payoff = cuda.grid(1), single(0)
        for _ in range(GPU_PATHS // threads):
            price, total = single(SPOT), single(0)
            for _ in range(FIXINGS):
                price *= math.exp(drift + spread * normal(states, thread))
                total += price
            payoff += max(total / single(FIXINGS) - single(SPOT), single(0))
        payoffs[thread] = payoff

    states, payoffs = random.create_xoroshiro128p_states(threads, seed=1), cuda.device_array(threads, single)
    kernel = cuda.jit(follow)[threads // 256, 256]
    seconds = timed(lambda: kernel(states, payoffs), cuda.synchronize)[0]
    return seconds, math.exp(-RATE) * float(payoffs.copy_to_host().sum(dtype="float64")) / GPU_PATHS


def quantlib_option(_: Bench) -> Figure:
    ql = load("QuantLib")
    today, days = ql.Date(1, 1, 2026), ql.Actual365Fixed()
    ql.Settings.instance().evaluationDate = today
    process = ql.BlackScholesProcess(
        ql.QuoteHandle(ql.SimpleQuote(SPOT)),
        ql.YieldTermStructureHandle(ql.FlatForward(today, RATE, days)),
        ql.BlackVolTermStructureHandle(ql.BlackConstantVol(today, ql.NullCalendar(), VOLATILITY, days)),
    )
    dates, payoff = [today + day + 1 for day in range(FIXINGS)], ql.PlainVanillaPayoff(ql.Option.Call, SPOT)

    def price() -> Any:
        option = ql.DiscreteAveragingAsianOption(
            ql.Average.Arithmetic, 0.0, 0, dates, payoff, ql.EuropeanExercise(dates[-1])
        )
        engine = ql.MCDiscreteArithmeticAPEngine(
            process, "pseudorandom", brownianBridge=False, requiredSamples=CPU_PATHS, seed=1
        )
        option.setPricingEngine(engine)
        return option.NPV()

    return timed(price, runs=1)


def our_integral(bench: Bench) -> Figure:
    report = bench.command(f"integrate exp(-4*sum(i,(x[i]-0.5)^2)) --over x[5]=0:1 --samples {EVALUATIONS}")
    return report["seconds"], report["integral"]["value"]


def vegas_integral(_: Bench) -> Figure:
    vegas, numpy = load("vegas"), load("numpy")
    integrand = vegas.rbatchintegrand(lambda x: numpy.exp(-4 * ((x - 0.5) ** 2).sum(axis=0)))
    return timed(lambda: vegas.Integrator([[0, 1]] * 5)(integrand, nitn=8, neval=EVALUATIONS // 8).mean, runs=1)


def beside_rand(work: str, fill: str, mean_square: float) -> Case:
    return Case(
        work,
        "cpu",
        "rand_distr 0.6 on xoshiro256++",
        None,
        lambda bench: bench.library(fill, 2**22),
        lambda bench: bench.library(f"{fill}-by-rand", 2**22),
        mean_square,
        3e-3 * mean_square,
    )


# A price's tolerance is four standard errors of a payoff whose deviation is 8, and the bound's own error.
CASES = [
    Case(
        "2^30 uniform f32",
        "cuda",
        "cuRAND's Philox, by CuPy",
        "cupy",
        lambda bench: bench.library("uniform", 2**30),
        partial(curand, False),
        1 / 3,
        6e-4,
    ),
    Case(
        "2^30 normal f32",
        "cuda",
        "cuRAND's Philox, by CuPy",
        "cupy",
        lambda bench: bench.library("normal", 2**30),
        partial(curand, True),
        1,
        3e-3,
    ),
    beside_rand("2^22 normal f32", "normal", 1),
    beside_rand("2^22 uniform f64", "uniform-f64", 1 / 3),
    beside_rand("2^22 normal f64", "normal-f64", 1),
    Case(
        "an Asian option, 2^24 paths of 365 steps, f32",
        "cuda",
        "Numba",
        "numba",
        partial(our_option, GPU_PATHS, "f32"),
        numba_option,
        asian_price(),
        0.01,
    ),
    Case(
        "an Asian option, 2^15 paths of 365 steps, f64",
        "cpu",
        "QuantLib",
        "QuantLib",
        partial(our_option, CPU_PATHS, "f64"),
        quantlib_option,
        asian_price(),
        0.18,
    ),
    Case(
        "a Gaussian in 5 dimensions, 2^23 evaluations",
        "cpu",
        "vegas",
        "vegas",
        our_integral,
        vegas_integral,
        (math.sqrt(math.pi) / 2 * math.erf(1)) ** 5,
        5e-5,
    ),
]
