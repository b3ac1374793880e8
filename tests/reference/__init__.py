"""Results of R's pamr, rda, sda and MASS, as make.R recorded them."""

import gzip
import json
from functools import cache
from pathlib import Path

import numpy as np
from numpy.testing import assert_allclose
from sklearn.utils import Bunch

from shrinkda.datasets import load_srbct

SIMULATED = ["two_wide", "three_wide", "three_tall"]
NAMES = [*SIMULATED, "srbct"]

# For each method, the recorded variants and our parameters for them. See `Reference.case`.
VARIANTS = {
    "pam": {
        "default": {},
        "priors": {},
        "offset": {"offset_quantile": 0.1},
        "positive": {"sign": "positive"},
        "negative": {"sign": "negative"},
    },
    "scrda": {
        "covariance": {"regularization": "covariance"},
        "correlation": {"regularization": "correlation"},
        "priors": {"regularization": "covariance"},
    },
    "sda": {
        "full": {},
        "diagonal": {"diagonal": True},
        "supplied": {"lambda_corr": 0.4, "lambda_var": 0.2, "lambda_freq": 0.0},
    },
    "lda": {"default": {}, "priors": {}},
}


class Reference(Bunch):
    """A data set (`X`, `y`, `X_test`, `y_test`), its folds and R's results.

    Classes are the codes 0 to K - 1. Per-gene results cover only the columns in `genes`.
    """

    @property
    def pairs(self):
        """The folds as (train, test) indices."""
        held_out = [self.folds == fold for fold in np.unique(self.folds)]
        return [(np.flatnonzero(~test), np.flatnonzero(test)) for test in held_out]

    def case(self, method, variant):
        """R's results for a variant, and the parameters that should give them."""
        priors = {"priors": self.priors} if variant == "priors" else {}
        return self[method][variant], VARIANTS[method][variant] | priors


@cache
def load(name):
    with gzip.open(Path(__file__).with_name(f"{name}.json.gz")) as file:
        recorded = json.load(file, object_hook=_with_arrays)
    return Reference(**recorded, **(recorded.data or _srbct()))


@cache
def pamr_options(name):
    """What make_pamr.R recorded for the data set of `load(name)`."""
    with gzip.open(Path(__file__).with_name("pamr_options.json.gz")) as file:
        return json.load(file, object_hook=_with_arrays)[name]


def assert_same_proba(actual, expected, atol):
    """The relative check keeps this a test of the scores where probabilities are near 0 and 1."""
    assert_allclose(actual, expected, rtol=0, atol=atol)
    assert_allclose(actual, expected, rtol=1e-6, atol=1e-100)


def export_srbct(path):
    """Write make.R's input: 1 for a test sample, the class code, then the genes."""
    data = _srbct()
    train = np.column_stack([np.zeros_like(data.y), data.y, data.X])
    test = np.column_stack([np.ones_like(data.y_test), data.y_test, data.X_test])
    np.savetxt(path, np.vstack([train, test]), fmt="%.17g", delimiter=",")


def _srbct():
    data = load_srbct()
    classes, y = np.unique(np.asarray(data.y_train), return_inverse=True)
    return Bunch(
        X=np.asarray(data.X_train, dtype=float),
        y=y,
        X_test=np.asarray(data.X_test, dtype=float),
        y_test=np.searchsorted(classes, np.asarray(data.y_test)),
    )


def _with_arrays(fields):
    arrays = {
        key: np.array(value)
        for key, value in fields.items()
        if isinstance(value, list) and key != "cells"
    }
    return Bunch(**fields | arrays)
