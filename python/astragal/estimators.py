"""The lasso, nearest neighbours and self-organising maps as estimators for scikit-learn, which this module needs."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin, ClusterMixin, RegressorMixin, TransformerMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from ._problem import Problem
from ._solvers import lasso, som

__all__ = ["KNeighborsClassifier", "KNeighborsRegressor", "Lasso", "NearestNeighbors", "SelfOrganizingMap"]


class Lasso(RegressorMixin, BaseEstimator):  # type: ignore[misc]
    """Minimises |y - Xw|² / (2n) + alpha |w|₁ over n samples, as scikit-learn's does."""

    def __init__(self, alpha: float = 1.0, *, fit_intercept: bool = True, device: str = "auto") -> None:
        self.alpha, self.fit_intercept, self.device = alpha, fit_intercept, device

    def fit(self, X: Any, y: Any) -> Lasso:
        X, y = validate_data(self, X, y, dtype=np.float64, y_numeric=True)
        means, mean = (X.mean(axis=0), y.mean()) if self.fit_intercept else (np.zeros(X.shape[1]), 0.0)
        fit = lasso(X - means, y - mean, penalty=self.alpha * len(X), device=self.device, only="coefficients.npy")
        self.coef_, self.n_iter_ = np.array(fit.coefficients), fit.sweeps
        self.intercept_ = mean - means @ self.coef_
        return self

    def predict(self, X: Any) -> Any:
        check_is_fitted(self)
        return validate_data(self, X, reset=False) @ self.coef_ + self.intercept_


class NearestNeighbors(BaseEstimator):  # type: ignore[misc]
    """Exact nearest neighbours by the metric euclidean or cosine. The data stays on the device between queries."""

    def __init__(self, n_neighbors: int = 5, *, metric: str = "euclidean", device: str = "auto") -> None:
        self.n_neighbors, self.metric, self.device = n_neighbors, metric, device

    def fit(self, X: Any, y: Any = None) -> Any:
        self._keep(validate_data(self, X, dtype=np.float64, copy=True))
        return self

    def _keep(self, data: NDArray[Any]) -> None:
        self.data_, self.n_samples_fit_ = data, len(data)
        self._problem = Problem("neighbors", data=data, metric=self.metric, device=self.device, only="*.npy")

    def kneighbors(self, X: Any = None, n_neighbors: int | None = None, return_distance: bool = True) -> Any:
        """The distances and the indices of each row's neighbours. Without `X`, those of the data among itself."""
        check_is_fitted(self)
        queries = None if X is None else validate_data(self, X, reset=False)
        found = self._problem.solve(queries=queries, k=n_neighbors or self.n_neighbors)
        indices = np.asarray(found.indices, np.intp)
        return (np.asarray(found.distances), indices) if return_distance else indices

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in super().__getstate__().items() if name != "_problem"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        if "data_" in state:
            self._keep(self.data_)


class KNeighborsClassifier(ClassifierMixin, NearestNeighbors):  # type: ignore[misc]
    """Classifies by the vote of the nearest neighbours. A tie goes to the first class, as in scikit-learn."""

    def fit(self, X: Any, y: Any = None) -> KNeighborsClassifier:
        X, y = validate_data(self, X, y, dtype=np.float64, copy=True)
        check_classification_targets(y)
        self.classes_, self._classes = np.unique(y, return_inverse=True)
        self._keep(X)
        return self

    def predict_proba(self, X: Any) -> Any:
        votes = self.kneighbors(X, return_distance=False)
        counts = np.zeros((len(votes), len(self.classes_)))
        np.add.at(counts, (np.arange(len(votes))[:, None], self._classes[votes]), 1)
        return counts / votes.shape[1]

    def predict(self, X: Any) -> Any:
        best = self.predict_proba(X).argmax(axis=1)
        return self.classes_[best]


class KNeighborsRegressor(RegressorMixin, NearestNeighbors):  # type: ignore[misc]
    """Predicts the mean target of the nearest neighbours."""

    def fit(self, X: Any, y: Any = None) -> KNeighborsRegressor:
        X, self._targets = validate_data(self, X, y, dtype=np.float64, y_numeric=True, copy=True)
        self._keep(X)
        return self

    def predict(self, X: Any) -> Any:
        nearest = self.kneighbors(X, return_distance=False)
        return self._targets[nearest].mean(axis=1)


class SelfOrganizingMap(ClusterMixin, TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """A map of `rows` x `cols` nodes. `transform` gives each sample's row and column, and `predict` its node's
    number.
    """

    def __init__(
        self,
        rows: int = 10,
        cols: int = 10,
        *,
        hexagonal: bool = False,
        epochs: int | None = None,
        random_state: int | None = 0,
        device: str = "auto",
    ) -> None:
        self.rows, self.cols, self.hexagonal, self.epochs = rows, cols, hexagonal, epochs
        self.random_state, self.device = random_state, device

    def fit(self, X: Any, y: Any = None) -> SelfOrganizingMap:
        settings = {name: getattr(self, name) for name in ("rows", "cols", "hexagonal", "epochs", "device")}
        only = ["map.json", "prototypes.npy", "units.csv"]
        trained = som(validate_data(self, X), seed=self.random_state, only=only, **settings)
        self.map_, self.prototypes_ = trained.files["map.json"], np.array(trained.prototypes)
        self.labels_ = self._numbers(self._places(trained))
        return self

    @staticmethod
    def _places(result: Any) -> Any:
        return np.column_stack([result.tables["units"][axis] for axis in ("node_row", "node_column")])

    def _numbers(self, places: Any) -> Any:
        return places[:, 0] * self.prototypes_.shape[1] + places[:, 1]

    def transform(self, X: Any) -> Any:
        check_is_fitted(self)
        found = som(validate_data(self, X, reset=False), map=self.map_, only="units.csv", device=self.device)
        return self._places(found).astype(np.float64)

    def predict(self, X: Any) -> Any:
        return self._numbers(self.transform(X).astype(np.intp))
