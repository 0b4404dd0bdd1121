"""Dense algebra and neighbours. Unless it is said otherwise, an answer is an error."""

from functools import partial
from typing import Any

from case import Bench, Case, Figure, load, normals, timed

BATCH = 2**19
PRECISIONS = ("f64", "f32")
LARGE, SMALL = (2**20, 8192, 128), (2**16, 1024, 128)


def on_gpu(*shape: int) -> Any:
    torch = load("torch")
    return torch.randn(shape, device="cuda", dtype=torch.float64)


def torch_timed(call: Any, runs: int = 5) -> tuple[float, Any]:
    return timed(call, load("torch").cuda.synchronize, runs)


def torch_axpy(_: Bench) -> Figure:
    x = on_gpu(2**28)
    y = 0 * x
    return torch_timed(lambda: y.add_(x, alpha=0.5))[0], float(abs(y[-1] - 3 * x[-1]))


def scipy_lu(_: Bench) -> Figure:
    """The answer is LAPACK's ratio for the residual."""
    a, linalg = normals(1, 2048, 2048, dtype="float64"), load("scipy.linalg")
    seconds, (rows, lower, upper) = timed(lambda: linalg.lu_factor(a), runs=5)[0], linalg.lu(a, p_indices=True)
    return seconds, float(linalg.norm(a - lower[rows] @ upper, 1) / linalg.norm(a, 1)) * 2**53 / len(a)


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


def far_clusters() -> tuple[Any, Any]:
    """Points and queries around ten centres, which lie 1,000 times as far apart as the points of one."""
    centres = 1000 * normals(3, 10, LARGE[2])
    data, queries = (part + centres[load("numpy").arange(len(part)) % 10] for part in points(LARGE))
    return data, queries


def patches() -> tuple[Any, Any]:
    """All squares of 8 x 8 pixels of scikit-learn's two photographs, many nearly equal. 8,192 are the queries."""
    numpy, cut = load("numpy"), load("sklearn.feature_extraction.image").extract_patches_2d
    rows = numpy.concatenate([cut(image, (8, 8)) for image in load("sklearn.datasets").load_sample_images().images])
    rows = numpy.random.default_rng(1).permutation(rows.reshape(len(rows), -1)).astype("float32") / 255
    return rows[8192:], rows[:8192]


def our_prepared_search(make: Any, bench: Bench) -> Figure:
    """The answer is the mean distance of the tenth neighbour. No side times the preparing of the points."""
    data, queries = make()
    bench.write("data.npy", data)
    bench.write("queries.npy", queries)
    return bench.library("prepared-search", 10)


def torch_in_half(make: Any, _: Bench) -> Figure:
    """It ranks in f32 the 24 best scores in half precision. Nothing proves that the nearest are among them."""
    torch = load("torch")
    data, queries = (torch.from_numpy(part).cuda() for part in make())
    squares = data.square().sum(1)
    coarse, offsets, within = data.half(), ((squares.mean() - squares) / 2).half(), torch.arange(256, device="cuda")

    def tenth(part: Any) -> Any:
        scores = torch.addmm(offsets, part.half(), coarse.T)
        groups = scores.unflatten(1, (-1, 256)).amax(2).topk(24).indices
        rows = (256 * groups.unsqueeze(2) + within).flatten(1)
        rows = rows.gather(1, scores.gather(1, rows).topk(24).indices)
        return (data[rows] - part.unsqueeze(1)).norm(dim=2).topk(10, largest=False).values[:, 9]

    seconds, found = torch_timed(lambda: torch.cat([tenth(part) for part in queries.split(2048)]))
    return seconds, float(found.mean())


def torch_exactly(make: Any, _: Bench) -> Figure:
    """It takes f64, since a matrix product in f32 cannot tell the points of a far cluster apart."""
    torch = load("torch")
    data, queries = (torch.from_numpy(part).cuda().double() for part in make())
    parts = queries.split(1024)
    seconds, found = torch_timed(lambda: [torch.cdist(part, data).topk(10, largest=False).values for part in parts], 3)
    return seconds, float(torch.cat(found)[:, 9].mean())


def faiss_flat(make: Any, _: Bench) -> Figure:
    data, queries = make()
    index = load("faiss").IndexFlatL2(data.shape[1])
    index.add(data)
    seconds, squares = timed(lambda: index.search(queries, 10)[0], runs=5)
    return seconds, float((squares[:, 9] ** 0.5).mean())


def prepared(work: str, make: Any, device: Any, peer: str, module: str, theirs: Any) -> Case:
    ours = partial(our_prepared_search, make)
    return Case(f"prepared: 10 nearest of {work}", device, peer, module, ours, partial(theirs, make), None, 1e-3)


def beside_vendor(work: str, size: int, precision: str, device: Any, peer: str, tolerance: float) -> Case:
    case = f"{work.lower()}-{precision}"
    ours, theirs = library(case, size), library(f"{case}-by-vendor", size)
    return Case(f"{work}, n = {size}, {precision}", device, peer, None, ours, theirs, 0, tolerance)


def library(case: str, size: int) -> Any:
    return lambda bench: bench.library(case, size)


def neighbors(sizes: tuple[int, int, int], device: Any, peer: str, module: str, theirs: Any) -> Case:
    work = "10 nearest of {:,} for {:,} queries, {} dimensions".format(*sizes)
    return Case(work, device, peer, module, partial(our_neighbors, sizes), partial(theirs, sizes), 0, 0)


CASES = [
    Case("axpy of 2^28 f64", "cuda", "PyTorch", "torch", library("axpy", 2**28), torch_axpy, 0, 1e-14),
    *[beside_vendor("gemm", 8192, precision, "cuda", "cuBLAS", 1000) for precision in PRECISIONS],
    *[beside_vendor("gemm", 2048, precision, "cpu", "faer 0.24", 1000) for precision in PRECISIONS],
    *[
        beside_vendor("LU", size, precision, "cuda", "cuSOLVER", 1)
        for precision in PRECISIONS
        for size in (1024, 4096, 8192, 16384)
    ],
    *[beside_vendor("LU", 2048, precision, "cpu", "faer 0.24", 1) for precision in PRECISIONS],
    Case("LU, n = 2048, f64", "cpu", "SciPy", "scipy", library("lu-f64", 2048), scipy_lu, 0, 1),
    Case(
        "2^19 LUs, n = 16, f64", "cuda", "cuBLAS, by CuPy", "cupy", library("batched-lu", BATCH), cublas_batch, 0, 1e-10
    ),
    neighbors((2**20, 8192, 16), "cuda", "PyTorch", "torch", torch_neighbors),
    neighbors(LARGE, "cuda", "PyTorch", "torch", torch_neighbors),
    neighbors(SMALL, "cpu", "scikit-learn", "sklearn", sklearn_neighbors),
    prepared("2^20 x 128 for 8,192", partial(points, LARGE), "cuda", "f16 in PyTorch", "torch", torch_in_half),
    prepared("523,528 x 192 from photographs", patches, "cuda", "PyTorch", "torch", torch_exactly),
    prepared("2^20 x 128 in far clusters", far_clusters, "cuda", "PyTorch", "torch", torch_exactly),
    prepared("2^16 x 128 for 1,024", partial(points, SMALL), "cpu", "FAISS's flat index", "faiss", faiss_flat),
]
