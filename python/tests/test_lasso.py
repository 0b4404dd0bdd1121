"""The lasso's paths and cross-validation, against scikit-learn's on the same folds."""

import astragal
import numpy as np
import pandas as pd
import pytest
import scipy.io
import scipy.sparse
import sklearn.linear_model
from astragal import estimators
from sklearn.model_selection import GridSearchCV, KFold, ShuffleSplit
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

EXACT = {"tol": 1e-13, "max_iter": 1_000_000}


def regression(rows, columns, density=1.0):
    random = np.random.default_rng(rows)
    X = (random.normal(size=(rows, columns)) + 0.5) * (random.random((rows, columns)) < density)
    y = X[:, :6] @ [3, -2, 2, 1, -1, 4] + random.normal(size=rows) + 7
    return X if density == 1 else scipy.sparse.csc_matrix(X), y


@pytest.mark.parametrize("shape", [(203, 30), (50, 120), (300, 400, 0.05)])
@pytest.mark.parametrize(("l1_ratio", "fit_intercept"), [(1.0, True), (1.0, False), (0.4, True)])
@pytest.mark.filterwarnings("ignore:the least error")
def test_the_path_and_its_errors_are_scikit_learns(shape, l1_ratio, fit_intercept):
    X, y = regression(*shape)
    cv = 4 if fit_intercept else KFold(3, shuffle=True, random_state=1)
    settings = {"l1_ratio": l1_ratio, "fit_intercept": fit_intercept, "alphas": 12, "eps": 0.02, "cv": cv}
    ours = estimators.ElasticNetCV(**settings).fit(X, y)
    theirs = sklearn.linear_model.ElasticNetCV(**settings, **EXACT).fit(X, y)
    for name in ("alphas_", "alpha_", "mse_path_", "coef_", "intercept_"):
        np.testing.assert_allclose(getattr(ours, name), getattr(theirs, name), rtol=1e-7, atol=1e-8, err_msg=name)
    if not fit_intercept:
        path = sklearn.linear_model.lasso_path(X, y, alphas=theirs.alphas_, **EXACT)[1]
        np.testing.assert_allclose(ours.coef_path_, path, atol=1e-7)


def test_each_fold_is_scaled_as_in_a_pipeline():
    X, y = regression(60, 12)
    X, alphas = X * np.logspace(-3, 3, 12), [1.0, 0.3, 0.1, 0.03, 0.001]
    pipeline = make_pipeline(StandardScaler(), sklearn.linear_model.Lasso(**EXACT))
    search = GridSearchCV(pipeline, {"lasso__alpha": alphas}, cv=4, scoring="neg_mean_squared_error").fit(X, y)
    penalties = [60 * alpha for alpha in alphas]
    fit = astragal.lasso(X, y, intercept=True, scale=True, penalties=penalties, folds=4, fold_order="contiguous")
    means, errors = -search.cv_results_["mean_test_score"], search.cv_results_["std_test_score"] / np.sqrt(3)
    np.testing.assert_allclose(fit.errors, [means, errors], rtol=1e-8)
    np.testing.assert_allclose(X @ fit.coefficients + fit.intercept, search.predict(X), rtol=1e-8)
    assert fit.one_se_penalty == penalties[np.argmax(means <= means.min() + errors[means.argmin()])]


def test_every_form_of_a_matrix_has_one_digest(tmp_path):
    X, y = regression(40, 60, 0.2)
    scipy.io.mmwrite(tmp_path / "X.mtx", X)
    scipy.io.savemat(tmp_path / "X.mat", {"X": X})
    scipy.sparse.save_npz(tmp_path / "X.npz", X)
    forms = [X, X.toarray(), *tmp_path.iterdir()]
    assert len({astragal.lasso(form, y, intercept=True, path=5).digest for form in forms}) == 1


def test_rows_with_a_gap_leave_their_folds():
    X, y = regression(30, 8, 0.5)
    table, folds, settings = np.c_[X.toarray(), y], np.arange(30.0) % 3, {"penalty": 1, "drop_missing": True}
    truth = astragal.lasso(X[2:], y[2:], fold_ids=folds[2:], **settings).digest
    table[0, 3] = table[1, 8] = folds[0] = np.nan
    with pytest.warns(match="2 of 30 rows"):
        for form, response in [(scipy.sparse.coo_array(table), 9), (pd.DataFrame(table), 8)]:
            assert astragal.lasso(form, response=response, fold_ids=folds, **settings).digest == truth
    with pytest.raises(astragal.InputError, match="row 1 has no fold"):
        astragal.lasso(X, y, fold_ids=folds)


def test_splits_that_are_no_folds_are_refused():
    with pytest.raises(ValueError, match="test each sample once"):
        estimators.LassoCV(cv=ShuffleSplit(9, random_state=0)).fit(*regression(30, 8))
