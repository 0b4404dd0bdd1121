"""From the arguments of a call to the settings of a solver."""

from __future__ import annotations

import io
import json
import os
from collections.abc import Mapping
from typing import Any

import numpy as np

from . import _formats
from ._arrays import Loan, is_array, lend, on_host
from ._errors import InputError
from ._formats import plain
from ._result import Result

_NODE_LISTS = ("via", "candidates", "fixed", "score")
# The settings that take a trained model, and its file in the result that has trained it.
_SAVED = {"network": "network.json", "map": "map.json"}


def _is_frame(value: Any) -> bool:
    return hasattr(value, "iloc") and hasattr(value, "to_numpy")


def _is_sparse(value: Any) -> bool:
    return hasattr(value, "tocsr")


class Changes:
    """Settings, sorted as the compiled part takes them."""

    def __init__(self, solver: str) -> None:
        self.solver = solver
        self.values: dict[str, Any] = {}
        self.paths: dict[str, Any] = {}
        self.tables: dict[str, tuple[Loan, str]] = {}
        self.files: dict[str, bytes] = {}
        self.functions: dict[str, Any] = {}
        # The nodes of a graph of NetworkX's, by their texts.
        self.nodes: dict[str, Any] | None = None

    @property
    def json(self) -> str:
        return json.dumps(self.values)

    def add(self, name: str, kind: Any, value: Any) -> None:
        if kind not in ("path", "data") or value is None:
            self.values[name] = plain(self._listed(name, value))
        elif isinstance(value, str | os.PathLike):
            self.paths[name] = value
        elif name in ("graph", "resource"):
            self._graph(name, value)
        elif kind == "data":
            self._table(name, value)
        else:
            self._described(name, value)

    @staticmethod
    def _listed(name: str, value: Any) -> Any:
        """A value whose text the solver takes, where Python has a plainer form."""
        if name == "bounds" and not isinstance(value, str) and value is not None:
            value = plain(value)
            return (
                [value]
                if len(value) == 2 and not any(isinstance(it, list) or ":" in str(it) for it in value)
                else value
            )
        if name == "over" and isinstance(value, list | tuple | np.ndarray) and not isinstance(value[0], str):
            raise InputError("for a formula, `over` is a dict of names and their limits")
        if name == "detector" and isinstance(value, Mapping | list | tuple):
            each = [value] if isinstance(value, Mapping) else value
            return [it if isinstance(it, str) else ",".join(f"{key}={part}" for key, part in it.items()) for it in each]
        if name in ("from", "to") and value is not None:
            return str(value)
        return value

    def _file(self, name: str, ending: str, contents: str | bytes) -> None:
        self.paths[name] = path = f"<{name}>{ending}"
        self.files[path] = contents.encode() if isinstance(contents, str) else contents

    def _attach(self, array: Any) -> str:
        path = f"<array {len(self.files) + 1}>.npy"
        self.files[path] = _formats.npy(array)
        return path

    def _sparse(self, name: str, matrix: Any) -> None:
        import scipy.sparse

        scipy.sparse.save_npz(buffer := io.BytesIO(), matrix.tocsr(), compressed=False)
        self._file(name, ".npz", buffer.getvalue())

    def _table(self, name: str, value: Any) -> None:
        headings: dict[str, Any] = {"columns": [], "rows": [], "texts": {}}
        if _is_sparse(value):
            return self._sparse(name, value)
        if _is_frame(value):
            value = _numbers_of(value if value.ndim == 2 else value.to_frame(), headings)
        self.tables[name] = (lend(np.asarray(on_host(value), np.float64)), json.dumps(headings))

    def _graph(self, name: str, graph: Any) -> None:
        if hasattr(graph, "is_directed") and hasattr(graph, "edges"):
            text, self.nodes = _formats.graphml(graph)
            return self._file(name, ".graphml", text)
        if _is_sparse(graph):
            return self._sparse(name, graph)
        if not isinstance(graph, Mapping) and not _is_frame(graph):
            rows = on_host(graph) if is_array(graph) else np.array([list(edge) for edge in graph], object)
            if rows.ndim != 2 or (rows.shape[1] not in (2, 3) and len(rows) != rows.shape[1]):
                raise InputError(
                    f"`{name}` must be a square matrix, or have a row for each edge: its ends and any weight"
                )
            if is_array(graph) and rows.shape in ((2, 2), (3, 3)):
                raise InputError(f"`{name}` may be a matrix or edges; give a sparse matrix, or a list of tuples")
            if rows.shape[1] not in (2, 3):
                return self._table(name, rows)
            is_whole = rows.dtype.kind == "f" and bool(np.all(rows[:, :2] % 1 == 0))
            ends = rows[:, :2].astype(np.int64) if is_whole else rows[:, :2]
            graph = dict(zip(["source", "target", "weight"], [*ends.T, *rows.T[2:]], strict=False))
        self._file(name, ".csv", _formats.table(graph))

    def _described(self, name: str, value: Any) -> None:
        """An object in place of a file in a format of its own."""
        if name in _NODE_LISTS:
            nodes = value if isinstance(value, list | tuple | set | range) else np.atleast_1d(value).tolist()
            self._file(name, ".csv", _formats.table({"node": [str(node) for node in nodes]}))
        elif name in _SAVED and isinstance(value, Result | bytes):
            self._file(name, ".json", value if isinstance(value, bytes) else value.files[_SAVED[name]])
        elif name == "coordinates" and isinstance(value, Mapping):
            axes = zip("xyz", np.array(list(value.values())).T, strict=False)
            self._file(name, ".csv", _formats.table({"node": [str(node) for node in value], **dict(axes)}))
        elif name in ("sweep", "coordinates") and (isinstance(value, Mapping) or _is_frame(value)):
            self._file(name, ".csv", _formats.table(value))
        elif name == "file" and self.solver == "cover":
            self.values["layout"] = "rows"
            self._file(name, "", _formats.set_cover(value))
        elif name == "file" and self.solver == "reset-words":
            self._file(name, "", _formats.automata(value))
        elif name in ("scene", "instrument") and isinstance(value, Mapping):
            self._file(name, ".toml", _formats.toml(plain(value, self._attach)))
        elif name == "file" and isinstance(value, Mapping) and "layers" in value:
            self._file(name, ".mci", _formats.mci(value))
        elif name == "file" and isinstance(value, Mapping):
            tree = _formats.of_pmcx(value, self._attach) if "vol" in value else value
            self._file(name, ".json", json.dumps(plain(tree, self._attach)))
        else:
            raise InputError(f"`{name}` cannot be a {type(value).__name__}")


def _numbers_of(frame: Any, headings: dict[str, Any]) -> Any:
    """The cells of a data frame as numbers, and its names and texts as headings."""
    values = np.empty(frame.shape)
    for place in range(frame.shape[1]):
        column = frame.iloc[:, place]
        if column.dtype.kind in "biuf":
            values[:, place] = column.to_numpy(np.float64, na_value=np.nan)
        else:
            codes, texts = column.factorize()
            values[:, place], headings["texts"][place] = np.where(codes < 0, np.nan, codes), [str(it) for it in texts]
    if headings["texts"] or list(frame.columns) != list(range(frame.shape[1])):
        headings["columns"] = [str(name) for name in frame.columns]
    if not np.array_equal(frame.index, np.arange(len(frame))):
        headings["rows"] = [str(name) for name in frame.index]
    return values
