"""What a comparison is made of."""

import importlib
import json
import statistics
import subprocess
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

# Seconds, and a number that shows whether the result was right.
Figure = tuple[float, float]


def load(module: str) -> Any:
    """Imports a peer when its case runs, so that the others do not need it."""
    return importlib.import_module(module)


@dataclass(frozen=True)
class Bench:
    """The built programs, the device of a case, and a folder for its inputs."""

    programs: Path
    device: str
    folder: Path

    def write(self, name: str, contents: Any) -> str:
        """Saves a text or an array, and gives the file's name."""
        if isinstance(contents, str):
            (self.folder / name).write_text(contents)
        else:
            load("numpy").save(self.folder / name, contents)
        return name

    def command(self, arguments: str) -> Any:
        """The report of the median of three fresh processes."""
        line = [str(self.programs / "astragal"), *arguments.split(), "--json", "--device", self.device]
        line += ["--threads", "1"] if self.device == "cpu" else []
        runs = [subprocess.run(line, cwd=self.folder, check=True, stdout=subprocess.PIPE) for _ in range(3)]
        return sorted((json.loads(run.stdout) for run in runs), key=lambda report: report["seconds"])[1]

    def library(self, case: str, size: int) -> Figure:
        line = [str(self.programs / "examples" / "library"), case, self.device, str(size)]
        seconds, answer = subprocess.run(line, cwd=self.folder, check=True, stdout=subprocess.PIPE).stdout.split()
        return float(seconds), float(answer)


@dataclass(frozen=True)
class Case:
    """The same work for Astragal and a peer.

    Both answers must lie within the tolerance of the truth, or where there is none, of each other.
    """

    work: str
    device: Literal["cuda", "cpu"]
    peer: str
    # The module that has it, whose absence is no failure. A crate has none.
    module: str | None
    ours: Callable[[Bench], Figure]
    theirs: Callable[[Bench], Figure]
    truth: float | None
    tolerance: float


def timed(call: Callable[[], Any], wait: Callable[[], Any] = lambda: None, runs: int = 3) -> tuple[float, Any]:
    """The median seconds of some calls after a warm-up, and the last result. `wait` waits for the device."""
    times = []
    for _ in range(runs + 1):
        wait()
        started = time.perf_counter()
        result = call()
        wait()
        times.append(time.perf_counter() - started)
    return statistics.median(times[1:]), result


def normals(seed: int, *shape: int, dtype: str = "float32") -> Any:
    return load("numpy").random.default_rng(seed).standard_normal(shape, dtype=dtype)


def numba_cuda() -> Any:
    """Numba's CUDA target and disimpy call names that NumPy has dropped."""
    numpy = load("numpy")
    for old, new in {"row_stack": "vstack", "trapz": "trapezoid", "product": "prod"}.items():
        if not hasattr(numpy, old):
            setattr(numpy, old, getattr(numpy, new))
    return load("numba.cuda")
