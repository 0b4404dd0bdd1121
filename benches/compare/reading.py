"""Reading a large table."""

from case import Bench, Case, Figure, load, normals, timed

ROWS, BLOCK_ROWS, COLUMNS = 2_000_000, 50_000, 20


def write_table(bench: Bench) -> str:
    """Normal numbers with all their digits, as pandas writes them. One block is repeated, which takes less time."""
    names = [f"x{column}" for column in range(COLUMNS)]
    block = load("pandas").DataFrame(normals(1, BLOCK_ROWS, COLUMNS, dtype="float64"), columns=names)
    header, rows = block.to_csv(index=False).split("\n", 1)
    return bench.write("table.csv", f"{header}\n" + rows * (ROWS // BLOCK_ROWS))


def ours(bench: Bench) -> Figure:
    write_table(bench)
    return bench.library("read-table", ROWS * COLUMNS)


def theirs(bench: Bench) -> Figure:
    path = bench.folder / write_table(bench)
    seconds, frame = timed(lambda: load("pandas").read_csv(path))
    return seconds, float((frame.to_numpy() ** 2).mean())


CASES = [Case("reading a CSV file of 2e6 x 20 numbers", "cpu", "pandas", "pandas", ours, theirs, None, 1e-9)]
