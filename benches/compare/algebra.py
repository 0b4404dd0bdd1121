"""Dense algebra, neighbours and the lasso. Unless it is said otherwise, an answer is an error."""

from functools import partial
from typing import Any

from case import Bench, Case, Figure, load, normals, timed

BATCH = 2**19
PENALTY = 300.0


def on_gpu(*shape: int) -> Any:
    torch = load("torch")
    return torch.randn(shape, device="cuda", dtype=torch.float64)


def torch_timed(call: Any, runs: int = 5) -> tuple[float, Any]:
    return timed(call, load("torch").cuda.synchronize, runs)


def torch_axpy(_: Bench) -> Figure:
    x = on_gpu(2**28)
    y = 0 * x
    return torch_timed(lambda: y.add_(x, alpha=0.5))[0], float(abs(y[-1] - 3 * x[-1]))


def torch_gemm(_: Bench) -> Figure:
    a = on_gpu(8192, 8192)
    seconds, product = torch_timed(lambda: a @ a)
    return seconds, float((product.sum(1) - a @ a.sum(1)).abs().max())


def torch_lu(size: int, _: Bench) -> Figure:
    a, linalg = on_gpu(size, size), load("torch").linalg
    seconds, (factors, pivots, _info) = torch_timed(lambda: linalg.lu_factor_ex(a))
    return seconds, float((linalg.lu_solve(factors, pivots, a.sum(1, keepdim=True)) - 1).abs().max())


def scipy_lu(_: Bench) -> Figure:
    a, linalg = normals(1, 2048, 2048, dtype="float64"), load("scipy.linalg")
    seconds, factors = timed(lambda: linalg.lu_factor(a), runs=5)
    return seconds, float(abs(linalg.lu_solve(factors, a.sum(1)) - 1).max())


def cublas_batch(_: Bench) -> Figure:
    """The copy that each call factors is not timed."""
    cupy, cublas = load("cupy"), load("cupy_backends.cuda.libs.cublas")
    matrices, device = cupy.random.randn(BATCH, 16, 16), cupy.cuda.Device()
    work, pivots, statuses = matrices.copy(), cupy.empty((BATCH, 16), "int32"), cupy.empty(BATCH, "int32")
    places = work.data.ptr + cupy.arange(BATCH, dtype="uint64") * work.strides[0]

    def factor() -> None:
        cupy.copyto(work, matrices)
        cublas.dgetrfBatched(device.cublas_handle, 16, places.data.ptr, 16, pivots.data.ptr, statuses.data.ptr, BATCH)

    copying = timed(lambda: cupy.copyto(work, matrices), device.synchronize, 5)[0]
    seconds = timed(factor, device.synchronize, 5)[0] - copying
    return seconds, abs(float(work[-1].diagonal().prod()) / load("numpy").linalg.det(matrices[-1].get())) - 1


def points(sizes: tuple[int, int, int]) -> tuple[Any, Any]:
    rows, queries, dimensions = sizes
    return normals(1, rows, dimensions), normals(2, queries, dimensions)


def wrong_neighbors(data: Any, queries: Any, found: Any) -> float:
    """Among the last four queries, against a full sort."""
    nearest = [set(((data - query) ** 2).sum(1, dtype="float64").argpartition(10)[:10]) for query in queries[-4:]]
    return float(sum(len(truth - set(rows)) for truth, rows in zip(nearest, found[-4:], strict=True)))


def our_neighbors(sizes: tuple[int, int, int], bench: Bench) -> Figure:
    data, queries = points(sizes)
    files = f"{bench.write('data.npy', data)} --queries {bench.write('queries.npy', queries)}"
    report = bench.command(f"neighbors {files} --k 10 --precision f32")
    return report["seconds"], wrong_neighbors(data, queries, report["indices"])


def torch_neighbors(sizes: tuple[int, int, int], _: Bench) -> Figure:
    torch, (data, queries) = load("torch"), points(sizes)
    ours, parts = torch.from_numpy(data).cuda(), torch.from_numpy(queries).cuda().split(1024)
    seconds, found = torch_timed(lambda: [torch.cdist(part, ours).topk(10, largest=False).indices for part in parts], 3)
    return seconds, wrong_neighbors(data, queries, found[-1].tolist())


def sklearn_neighbors(sizes: tuple[int, int, int], _: Bench) -> Figure:
    search, (data, queries) = (
        load("sklearn.neighbors").NearestNeighbors(n_neighbors=10, algorithm="brute"),
        points(sizes),
    )
    seconds, found = timed(lambda: search.fit(data).kneighbors(queries)[1])
    return seconds, wrong_neighbors(data, queries, found)


def regression() -> tuple[Any, Any]:
    matrix = normals(1, 2000, 4000, dtype="float64")
    return matrix, matrix[:, :200] @ normals(2, 200) + normals(3, 2000)


def our_lasso(bench: Bench) -> Figure:
    """The answer is the objective."""
    matrix, side = regression()
    files = f"{bench.write('matrix.npy', matrix)} {bench.write('side.npy', side)}"
    report = bench.command(f"lasso {files} --penalty {PENALTY} --tolerance 1e-8")
    return report["seconds"], report["objective"]


def sklearn_lasso(_: Bench) -> Figure:
    """Its tolerance is a gap over the squares of the right-hand side, and ours over half of them."""
    matrix, side = regression()
    lasso = load("sklearn.linear_model").Lasso(PENALTY / len(side), fit_intercept=False, tol=5e-9)
    seconds, weights = timed(lambda: lasso.fit(matrix, side).coef_)
    return seconds, float(((matrix @ weights - side) ** 2).sum() / 2 + PENALTY * abs(weights).sum())


def library(case: str, size: int) -> Any:
    return lambda bench: bench.library(case, size)


def neighbors(sizes: tuple[int, int, int], device: Any, peer: str, module: str, theirs: Any) -> Case:
    work = "10 nearest of {:,} for {:,} queries, {} dimensions".format(*sizes)
    return Case(work, device, peer, module, partial(our_neighbors, sizes), partial(theirs, sizes), 0, 0)


CASES = [
    Case("axpy of 2^28 f64", "cuda", "PyTorch", "torch", library("axpy", 2**28), torch_axpy, 0, 1e-14),
    Case("gemm, n = 8192, f64", "cuda", "PyTorch", "torch", library("gemm", 8192), torch_gemm, 0, 1e-8),
    Case("LU, n = 8192, f64", "cuda", "PyTorch", "torch", library("lu", 8192), partial(torch_lu, 8192), 0, 1e-6),
    Case("LU, n = 2048, f64", "cpu", "faer 0.24", None, library("lu", 2048), library("lu-by-faer", 2048), 0, 1e-7),
    Case("LU, n = 2048, f64", "cpu", "SciPy", "scipy", library("lu", 2048), scipy_lu, 0, 1e-7),
    Case(
        "2^19 LUs, n = 16, f64", "cuda", "cuBLAS, by CuPy", "cupy", library("batched-lu", BATCH), cublas_batch, 0, 1e-10
    ),
    neighbors((2**20, 8192, 16), "cuda", "PyTorch", "torch", torch_neighbors),
    neighbors((2**20, 8192, 128), "cuda", "PyTorch", "torch", torch_neighbors),
    neighbors((2**16, 1024, 128), "cpu", "scikit-learn", "sklearn", sklearn_neighbors),
    Case("the lasso, 2000 x 4000", "cpu", "scikit-learn", "sklearn", our_lasso, sklearn_lasso, None, 1e-3),
]
