"""Arrays of other libraries, fills, and the estimators."""

import gc

import astragal
import numpy as np
import pytest
import sklearn.linear_model
import sklearn.neighbors
from astragal import estimators
from conftest import DEVICES
from sklearn.datasets import make_classification, make_regression
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator


class Foreign:
    """An array that is known only through DLPack."""

    def __init__(self, array):
        self.array, self.shape, self.dtype = array, array.shape, array.dtype

    def __dlpack__(self, **options):
        return self.array.__dlpack__(**options)

    def __dlpack_device__(self):
        return self.array.__dlpack_device__()


@astragal.kernel
def double(k, source, target: astragal.Rows):
    for column in range(len(target)):
        target[column] = 2 * source[k.item, column]


@pytest.mark.parametrize("dtype", ["?", "u1", "i1", "i2", "u2", "i4", "i8", "f2", "f4", "f8"])
def test_any_layout_and_type_is_read(dtype, device):
    source = (np.arange(60).reshape(6, 10) % 7).astype(dtype)[::-2, ::3]
    target = astragal.to_device(np.zeros((3, 4)), device)
    double.solve(3, source=Foreign(source), target=Foreign(target))
    assert np.array_equal(target, 2.0 * source)


def test_rows_that_a_change_would_not_reach_are_refused():
    frozen, table = np.zeros((3, 4)), np.ones((3, 4))
    frozen.flags.writeable = False
    for target in (frozen, np.zeros((4, 3)).T, np.zeros((3, 4), np.int16), table.tolist(), table):
        with pytest.raises(astragal.InputError, match="target"):
            double.solve(3, source=table, target=target)


def test_a_capsule_keeps_its_memory():
    tensor = astragal._native.zeros([500, 200], "f32", None)
    lent = [np.from_dlpack(astragal.DeviceArray(tensor)) for _ in range(2)]
    assert lent[0].ctypes.data == tensor.address and lent[0].shape == (500, 200)
    del tensor, lent[0]
    gc.collect()
    assert not lent[0].any()


def test_pytorch_shares_memory_both_ways(device):
    torch = pytest.importorskip("torch")
    source = torch.arange(12.0, device=device).reshape(3, 4)
    target = torch.zeros_like(source)
    assert double.solve(3, source=source, target=target).device == device and torch.equal(target, 2 * source)
    double.solve(3, source=source.T.contiguous().T, target=target.zero_())
    assert torch.equal(target, 2 * source)
    noise = astragal.random("normal", shape=5, device=device).random
    torch.from_dlpack(noise)[2] = 7
    assert np.asarray(noise)[2] == 7


@pytest.mark.parametrize(
    ("law", "dtype", "parameters"),
    [("normal", "f4", {"mean": 3}), ("gamma", "f8", {"alpha": 2}), ("integers", "i8", {"low": -4, "high": 9})]
    + [("binomial", "i8", {"n": 9, "p": 0.2}), ("bernoulli", "u1", {}), ("log-normal", "f4", {})],
)
def test_a_fill_gives_the_values_of_random(law, dtype, parameters, device):
    precision = {"f4": "f32", "f8": "f64"}.get(dtype)
    whole = astragal.random(law, shape=100, seed=5, precision=precision, device="cpu", **parameters).random
    part = astragal.fill(astragal.to_device(np.zeros(60, dtype), device), law, seed=5, first=40, **parameters)
    assert np.array_equal(part, whole[40:])


def test_numbas_first_state_is_splitmix64_of_the_seed():
    states = astragal.numba_states(3, 0, device="cpu")
    assert states[0].tolist() == (0xE220A8397B1DCDAF,) * 2
    assert states[2] == astragal.numba_states(1, 0, subsequence_start=2, device="cpu")[0]


def test_the_estimators_agree_with_scikit_learn():
    X, y = make_regression(80, 20, n_informative=4, noise=1, bias=5, random_state=0)
    ours, theirs = estimators.Lasso(0.7).fit(X, y), sklearn.linear_model.Lasso(0.7, tol=1e-12).fit(X, y)
    assert np.allclose(ours.coef_, theirs.coef_, atol=1e-6) and np.allclose(ours.predict(X), theirs.predict(X))
    X, y = make_classification(150, 6, n_informative=4, n_classes=3, random_state=0)
    for name in ("KNeighborsClassifier", "KNeighborsRegressor"):
        models = [getattr(module, name)(4) for module in (estimators, sklearn.neighbors)]
        assert np.allclose(*[cross_val_score(make_pipeline(StandardScaler(), it), X, y) for it in models])


def test_a_map_parts_clusters_in_a_pipeline():
    X = np.random.default_rng(0).normal(size=(200, 3)) + np.repeat([[0], [30]], 100, axis=0)
    nodes = make_pipeline(StandardScaler(), estimators.SelfOrganizingMap(3, 3)).fit(X).predict(X)
    assert not set(nodes[:100]) & set(nodes[100:])


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "name", ["Lasso", "ElasticNetCV", "NearestNeighbors", "KNeighborsClassifier", "KNeighborsRegressor"]
)
def test_an_estimator_keeps_scikit_learns_conventions(name):
    results = check_estimator(getattr(estimators, name)(), on_fail=None)
    assert (
        len(results) > 30 and [(it["check_name"], it["exception"]) for it in results if it["status"] == "failed"] == []
    )


@pytest.mark.skipif(len(DEVICES) < 2, reason="it needs a GPU")
def test_cupy_jax_and_numba_share_a_gpus_memory():
    cupy, jax = pytest.importorskip("cupy"), pytest.importorskip("jax")
    source, target = jax.numpy.arange(12.0).reshape(3, 4), cupy.zeros((3, 4), "f4")
    assert double.solve(3, source=source, target=target).device == "cuda:0"
    assert np.array_equal(target.get(), 2 * np.asarray(source))
    noise = astragal.random("normal", shape=5, device="cuda").random
    assert np.array_equal(jax.numpy.from_dlpack(noise), np.asarray(noise))
    cupy.from_dlpack(noise)[2] = 7
    assert np.asarray(noise)[2] == 7
    theirs = pytest.importorskip("numba.cuda.random").create_xoroshiro128p_states(100, 7).copy_to_host()
    assert np.array_equal(astragal.numba_states(100, 7, device="cuda").copy_to_host(), theirs)
