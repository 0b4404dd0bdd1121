"""The lasso, nearest neighbours and self-organising maps as estimators for scikit-learn, which this module needs."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin, ClusterMixin, RegressorMixin, TransformerMixin
from sklearn.model_selection import check_cv
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from ._problem import Problem
from ._result import Result
from ._solvers import lasso, som

__all__ = [
    "ElasticNet",
    "ElasticNetCV",
    "KNeighborsClassifier",
    "KNeighborsRegressor",
    "Lasso",
    "LassoCV",
    "NearestNeighbors",
    "SelfOrganizingMap",
]


class _SparseModel(RegressorMixin, BaseEstimator):  # type: ignore[misc]
    """What the lasso and the elastic net share. Sparse matrices stay sparse."""

    l1_ratio = 1.0
    fit_intercept: bool
    scale: bool
    device: str

    def _validate(self, X: Any, y: Any) -> Any:
        return validate_data(self, X, y, accept_sparse="csr", dtype=np.float64, y_numeric=True)

    def _solve(self, X: Any, y: Any, **settings: Any) -> Result:
        settings |= {"intercept": self.fit_intercept, "scale": self.scale, "l1_ratio": self.l1_ratio}
        fit = lasso(X, y, device=self.device, **settings)
        self.coef_, self.intercept_ = np.array(fit.coefficients), fit.intercept
        self.n_iter_, self.dual_gap_ = max(fit.sweeps, 1), fit.gap / len(y)
        return fit

    def predict(self, X: Any) -> Any:
        check_is_fitted(self)
        return validate_data(self, X, accept_sparse="csr", reset=False) @ self.coef_ + self.intercept_

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags


class Lasso(_SparseModel):
    """Minimises |y - Xw|² / (2n) + alpha |w|₁ over n samples, as scikit-learn's does. With `scale`, the penalty is that
    of standardised features.
    """

    def __init__(
        self, alpha: float = 1.0, *, fit_intercept: bool = True, scale: bool = False, device: str = "auto"
    ) -> None:
        self.alpha, self.fit_intercept, self.scale, self.device = alpha, fit_intercept, scale, device

    def fit(self, X: Any, y: Any) -> Any:
        X, y = self._validate(X, y)
        self._solve(X, y, penalty=self.alpha * len(y), only="coefficients.npy")
        return self


class ElasticNet(Lasso):
    """The lasso with the penalty alpha (l1_ratio |w|₁ + (1 - l1_ratio) |w|² / 2), as scikit-learn's."""

    def __init__(
        self,
        alpha: float = 1.0,
        *,
        l1_ratio: float = 0.5,
        fit_intercept: bool = True,
        scale: bool = False,
        device: str = "auto",
    ) -> None:
        super().__init__(alpha, fit_intercept=fit_intercept, scale=scale, device=device)
        self.l1_ratio = l1_ratio


class LassoCV(_SparseModel):
    """The lasso at the alpha that cross-validation chooses, as scikit-learn's.

    `alphas` is a list, or the number of alphas from the largest that matters down to `eps` times that. `cv` is a number
    of contiguous folds, or a splitter that tests each sample once. `one_se` chooses the largest alpha whose error is
    within one standard error of the least.
    """

    def __init__(
        self,
        *,
        eps: float = 1e-3,
        alphas: Any = 100,
        cv: Any = None,
        one_se: bool = False,
        fit_intercept: bool = True,
        scale: bool = False,
        device: str = "auto",
    ) -> None:
        self.eps, self.alphas, self.cv, self.one_se = eps, alphas, cv, one_se
        self.fit_intercept, self.scale, self.device = fit_intercept, scale, device

    def fit(self, X: Any, y: Any, groups: Any = None) -> Any:
        X, y = self._validate(X, y)
        path: dict[str, Any] = {"path": self.alphas, "path_end": self.eps}
        if np.ndim(self.alphas):
            path = {"penalties": np.unique(np.asarray(self.alphas, np.float64) * len(y)).tolist()}
        only = ["coefficients.npy", "path_coefficients.npy", "fold_errors.npy"]
        fit = self._solve(X, y, fold_ids=self._folds(X, y, groups), one_se=self.one_se, only=only, **path)
        self.alpha_, self.alphas_ = fit.penalty / len(y), np.array(fit.penalties) / len(y)
        self.mse_path_, self.coef_path_ = np.array(fit.fold_errors), np.array(fit.path_coefficients).T
        return self

    def _folds(self, X: Any, y: Any, groups: Any) -> NDArray[Any]:
        """The fold of each sample."""
        folds = np.full(len(y), -1)
        for fold, (train, test) in enumerate(check_cv(self.cv).split(X, y, groups)):
            is_fresh = np.all(folds[test] == -1)
            folds[test] = fold
            if not is_fresh or not np.array_equal(np.sort(np.arange(len(y))[train]), np.flatnonzero(folds != fold)):
                raise ValueError("`cv` must test each sample once, and train on all the others")
        if np.any(folds == -1):
            raise ValueError("`cv` must test every sample")
        return folds


class ElasticNetCV(LassoCV):
    """The elastic net with one `l1_ratio`, at the alpha that cross-validation chooses. The rest is as in `LassoCV`."""

    def __init__(
        self,
        *,
        l1_ratio: float = 0.5,
        eps: float = 1e-3,
        alphas: Any = 100,
        cv: Any = None,
        one_se: bool = False,
        fit_intercept: bool = True,
        scale: bool = False,
        device: str = "auto",
    ) -> None:
        super().__init__(
            eps=eps, alphas=alphas, cv=cv, one_se=one_se, fit_intercept=fit_intercept, scale=scale, device=device
        )
        self.l1_ratio = l1_ratio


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
