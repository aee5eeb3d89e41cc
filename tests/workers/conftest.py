"""Load each data set once, and fit each method to it once, for all the tests of the workers."""

from functools import cache

import pytest
from threadpoolctl import threadpool_limits

from benchmarks import datasets
from workers.grading import methods

# The fits by method, under the id of each shared data set's ratings. Those are never freed.
_FITS = {}


def _shared(sample):
    _FITS[id(sample.ratings)] = {}
    return sample


@cache
def _load(name):
    return _shared(datasets.sparse() if name == "Sparse" else datasets.RATINGS[name]())


@pytest.fixture(autouse=True)
def _reuse_fits(monkeypatch):
    """Most tests compare with the grades of an untouched data set, which are always the same."""
    fit = methods.fit

    def fit_once(ratings, method, counts=None):
        fits = _FITS.get(id(ratings))
        if fits is None or counts is not None:
            return fit(ratings, method, counts)
        if method not in fits:
            fits[method] = fit(ratings, method)
        return fits[method]

    monkeypatch.setattr(methods, "fit", fit_once)


@pytest.fixture(scope="module", autouse=True)
def _one_openmp_thread():
    """Test processes share the cores, and scikit-learn's threads spin while waiting for one."""
    with threadpool_limits(1, "openmp"):
        yield


@pytest.fixture(scope="session")
def load(data):
    """Return a function that gives a real set of ratings by its name."""
    return _load


@pytest.fixture(params=datasets.RATINGS)
def real(request, load):
    return load(request.param)


@pytest.fixture(scope="session")
def movielens(load):
    return load("MovieLens")


@pytest.fixture(scope="session")
def magazines(load):
    return load("Magazines")


@pytest.fixture(scope="session")
def olist(load):
    return load("Olist")


@pytest.fixture(scope="session")
def sparse():
    return _load("Sparse")
