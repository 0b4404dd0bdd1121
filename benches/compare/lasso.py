"""The lasso. Both sides stop at the same duality gap: scikit-learn's tolerance is a gap over the squares of the
response, and ours over half of them.
"""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

from case import Bench, Case, Figure, load, normals, timed

PENALTY = 300.0
PENALTIES = 100
FOLDS = 5
# scikit-learn's default.
TOLERANCE = 1e-4


def wide() -> tuple[Any, Any]:
    matrix = normals(1, 2000, 4000, dtype="float64")
    return matrix, matrix[:, :200] @ normals(2, 200) + normals(3, 2000)


def correlated(rows: int, columns: int) -> tuple[Any, Any]:
    """Neighbouring columns have a correlation of 0.8, and one column in 20 counts."""
    matrix = normals(1, rows, columns, dtype="float64")
    for column in range(1, columns):
        matrix[:, column] = 0.8 * matrix[:, column - 1] + 0.6 * matrix[:, column]
    return matrix, matrix[:, ::20] @ normals(2, columns // 20) + 5 * normals(3, rows) + 1


def texts() -> tuple[Any, Any]:
    """The tf-idf weights of 47,000 words with Zipf's frequencies in 20,000 texts: 1.5e6 entries."""
    numpy, sparse = load("numpy"), load("scipy.sparse")
    random, (rows, columns), words = numpy.random.default_rng(1), (20_000, 47_000), 1_635_000
    frequencies = random.permutation(1 / (numpy.arange(columns) + 10))
    places = random.integers(rows, size=words), random.choice(columns, words, p=frequencies / frequencies.sum())
    counts = sparse.csr_matrix((numpy.ones(words), places), (rows, columns))
    matrix = load("sklearn.feature_extraction.text").TfidfTransformer().fit_transform(counts).tocsc()
    truth = numpy.zeros(columns)
    truth[random.choice(numpy.argsort(-frequencies)[:5000], 500, replace=False)] = 3 * normals(2, 500)
    return matrix, matrix @ truth + 0.5 * normals(3, rows)


def write(bench: Bench, matrix: Any, side: Any) -> str:
    if hasattr(matrix, "tocsc"):
        load("scipy.sparse").save_npz(bench.folder / "matrix.npz", matrix, compressed=False)
        return f"matrix.npz {bench.write('side.npy', side)}"
    return f"{bench.write('matrix.npy', matrix)} {bench.write('side.npy', side)}"


def our_lasso(bench: Bench) -> Figure:
    """The answer is the objective."""
    report = bench.command(f"lasso {write(bench, *wide())} --penalty {PENALTY} --tolerance 1e-8")
    return report["seconds"], report["objective"]


def sklearn_lasso(_: Bench) -> Figure:
    matrix, side = wide()
    lasso = load("sklearn.linear_model").Lasso(PENALTY / len(side), fit_intercept=False, tol=5e-9)
    seconds, weights = timed(lambda: lasso.fit(matrix, side).coef_)
    return seconds, float(((matrix @ weights - side) ** 2).sum() / 2 + PENALTY * abs(weights).sum())


@dataclass(frozen=True)
class Validation:
    """Cross-validation along a path, on the same folds. The answer is the logarithm of the chosen penalty times the
    sum of all penalties' errors. Choosing the next penalty would change it by over 0.04.
    """

    work: str
    data: Callable[[], tuple[Any, Any]]
    end: float
    l1_ratio: float = 1.0
    intercept: bool = True

    def ours(self, bench: Bench) -> Figure:
        flags = f"--path {PENALTIES} --path-end {self.end} --folds {FOLDS} --fold-order contiguous"
        flags += f" --l1-ratio {self.l1_ratio} --tolerance {2 * TOLERANCE}" + " --intercept" * self.intercept
        report = bench.command(f"lasso {write(bench, *self.data())} {flags}")
        return report["seconds"], math.log(report["penalty"] * sum(error["value"] for error in report["errors"]))

    def theirs(self, _: Bench) -> Figure:
        matrix, side = self.data()
        settings = dict(alphas=PENALTIES, eps=self.end, cv=FOLDS, l1_ratio=self.l1_ratio, fit_intercept=self.intercept)
        model = load("sklearn.linear_model").ElasticNetCV(tol=TOLERANCE, max_iter=100_000, **settings)
        started = time.perf_counter()
        fit = model.fit(matrix, side)
        return time.perf_counter() - started, math.log(fit.alpha_ * len(side) * fit.mse_path_.mean(axis=1).sum())


VALIDATIONS = [
    Validation("the lasso by 5 folds, 20,000 x 500", partial(correlated, 20_000, 500), 1e-3),
    Validation("the lasso by 5 folds, 500 x 5,000", partial(correlated, 500, 5000), 1e-2),
    Validation("the elastic net by 5 folds, 500 x 5,000", partial(correlated, 500, 5000), 1e-2, l1_ratio=0.5),
    # An intercept makes each of scikit-learn's sparse steps visit all rows.
    Validation("the lasso by 5 folds, sparse 20,000 x 47,000", texts, 1e-2, intercept=False),
]

CASES = [
    Case("the lasso, 2000 x 4000", "cpu", "scikit-learn", "sklearn", our_lasso, sklearn_lasso, None, 1e-3),
    *[Case(it.work, "cpu", "scikit-learn", "sklearn", it.ours, it.theirs, None, 1e-3) for it in VALIDATIONS],
]
