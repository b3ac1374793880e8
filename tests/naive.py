"""The methods as their formulas read: loops and p-by-p matrices, with no thought for speed.

Samples are rows and `y` holds the codes 0 to K - 1. A fit returns a `Rule`. Genes that are
constant in the training set get zero weight and count in no median or sum. There is no variance
floor, so a gene that is constant within classes, but not between them, is out of scope.
"""

from dataclasses import dataclass
from functools import partial
from types import SimpleNamespace

import numpy as np


@dataclass
class Rule:
    """score_k(x) = coef[k] · (x − centre) + intercept[k]."""

    centre: np.ndarray  # (p,)
    coef: np.ndarray  # (K, p)
    intercept: np.ndarray  # (K,)

    @property
    def support(self):
        return (self.coef != 0).any(axis=0)

    def scores(self, X):
        return (np.asarray(X, dtype=float) - self.centre) @ self.coef.T + self.intercept

    def proba(self, X):
        return softmax(self.scores(X))

    def predict(self, X):
        return self.scores(X).argmax(axis=1)


def softmax(scores):
    weights = np.exp(scores - scores.max(axis=-1, keepdims=True))
    return weights / weights.sum(axis=-1, keepdims=True)


def soft(values, threshold):
    return np.sign(values) * np.maximum(np.abs(values) - threshold, 0)


class Training:
    """A training set, cut to its varying genes and to the classes that it has."""

    def __init__(self, X, y, priors=None):
        X, y = np.asarray(X, dtype=float), np.asarray(y)
        self.priors = np.bincount(y) / len(y) if priors is None else np.asarray(priors, float)
        self.centre = X.mean(axis=0)
        self.varying = X.max(axis=0) > X.min(axis=0)
        self.classes, codes, self.sizes = np.unique(y, return_inverse=True, return_counts=True)
        X = (X - self.centre)[:, self.varying]
        self.means = np.array([X[y == k].mean(axis=0) for k in self.classes])  # x̄_k − x̄
        self.residuals = X - self.means[codes]
        self.n, self.p, self.K = len(y), X.shape[1], len(self.classes)

    def deviation(self, divisor):
        return np.sqrt((self.residuals**2).sum(axis=0) / divisor)

    def widen(self, values):
        """Put zeros back for the constant genes and the absent classes."""
        wide = np.zeros((len(self.priors), len(self.varying)))
        wide[np.ix_(self.classes, self.varying)] = values
        return wide

    def rule(self, coef, offsets):
        """Add the log priors; a class that is absent scores minus infinity."""
        intercept = np.full(len(self.priors), -np.inf)
        intercept[self.classes] = np.asarray(offsets) + np.log(self.priors[self.classes])
        return Rule(self.centre, self.widen(coef), intercept)


def class_factors(y):
    """PAM's m_k."""
    return np.sqrt(1 / np.bincount(y) - 1 / len(y))


def pam(
    X, y, threshold, *, priors=None, m=None, offset_quantile=0.5, thresholding="soft", sign="both"
):
    """The rule also carries `deviations` (d_kj before `sign` and thresholding) and `centroids`."""
    data = Training(X, y, priors)
    m = (class_factors(y) if m is None else m)[data.classes, None]
    s = data.deviation(data.n - data.K)
    scale = s + np.quantile(s, offset_quantile)
    d = data.means / (m * scale)
    signed = {"both": d, "positive": np.maximum(d, 0), "negative": np.minimum(d, 0)}[sign]
    shrunk = {"soft": soft(signed, threshold), "hard": signed * (np.abs(signed) > threshold)}
    b = m * shrunk[thresholding]
    rule = data.rule(b / scale, -0.5 * (b**2).sum(axis=1))
    rule.deviations = data.widen(d)
    rule.centroids = data.centre + data.widen(scale * b)
    return rule


def scrda_path(X, y, alpha, thresholds, *, priors=None, regularization="standardized"):
    """One rule for each threshold."""
    data = Training(X, y, priors)
    unit = data.deviation(data.n) if regularization == "standardized" else np.ones(data.p)
    means, residuals = data.means / unit, data.residuals / unit
    S = residuals.T @ residuals / data.n
    I = np.eye(data.p)  # noqa: E741
    target = {"standardized": I, "covariance": I, "correlation": S * I}[regularization]
    sigma = alpha * S + (1 - alpha) * target
    unshrunk = np.linalg.solve(sigma, means.T).T
    rules = []
    for threshold in thresholds:
        b = soft(unshrunk, threshold)
        rules.append(data.rule(b / unit, [-0.5 * b_k @ sigma @ b_k for b_k in b]))
    return rules


def scrda(X, y, alpha, threshold, **options):
    return scrda_path(X, y, alpha, [threshold], **options)[0]


def cross_validate(fit_path, X, y, pairs):
    """Refit `fit_path(X, y)`, a list of rules, on each training fold and on all samples.

    `errors` and `n_genes` are (T,); `fold_genes` is (folds, T); `scores` is (T, held out, K), with
    the held-out samples in the order of `pairs`, as `samples` lists them.
    """
    X, y = np.asarray(X, dtype=float), np.asarray(y)
    samples, scores, fold_genes = [], [], []
    for train, test in pairs:
        rules = fit_path(X[train], y[train])
        samples.extend(test)
        scores.append([rule.scores(X[test]) for rule in rules])
        fold_genes.append([rule.support.sum() for rule in rules])
    samples, scores = np.array(samples), np.concatenate(scores, axis=1)
    return SimpleNamespace(
        samples=samples,
        scores=scores,
        errors=(scores.argmax(axis=-1) != y[samples]).sum(axis=-1),
        n_genes=np.array([rule.support.sum() for rule in fit_path(X, y)]),
        fold_genes=np.array(fold_genes),
    )


def pam_cv(X, y, pairs, thresholds, *, priors=None, **options):
    """`cross_validate` for PAM, with the priors and m_k of all samples in every fold."""
    priors = np.bincount(y) / len(y) if priors is None else priors
    fit = partial(pam, priors=priors, m=class_factors(y), **options)
    return cross_validate(lambda X, y: [fit(X, y, t) for t in thresholds], X, y, pairs)


def scrda_cv(X, y, pairs, alphas, thresholds, *, priors=None, regularization="standardized"):
    """`cross_validate` for SCRDA, with (A, T) in place of T, and the priors of all samples.

    `thresholds` is (T,), or (A, T) for a row of its own with each alpha.
    """
    priors = np.bincount(y) / len(y) if priors is None else priors
    fit = partial(scrda_path, priors=priors, regularization=regularization)
    grid = np.broadcast_to(thresholds, (len(alphas), np.shape(thresholds)[-1]))
    rows = [
        cross_validate(partial(fit, alpha=alpha, thresholds=row), X, y, pairs)
        for alpha, row in zip(alphas, grid, strict=True)
    ]
    return SimpleNamespace(
        samples=rows[0].samples,
        scores=np.stack([row.scores for row in rows]),
        errors=np.stack([row.errors for row in rows]),
        n_genes=np.stack([row.n_genes for row in rows]),
        fold_genes=np.stack([row.fold_genes for row in rows], axis=1),
    )


def lda(X, y, *, priors=None):
    """Invert the within-class correlation on its directions with singular value above 1e-4."""
    data = Training(X, y, priors)
    s = data.deviation(data.n - data.K)
    correlation = (data.residuals / s).T @ (data.residuals / s) / (data.n - data.K)
    values, vectors = np.linalg.eigh(correlation)
    kept = values > 1e-4**2
    inverse = vectors[:, kept] / values[kept] @ vectors[:, kept].T
    coef = (data.means / s) @ inverse / s
    return data.rule(coef, -0.5 * (coef * data.means).sum(axis=1))


def intensity(supplied, numerator, denominator):
    if supplied is None:
        supplied = 1.0 if denominator == 0 else numerator / denominator
    return float(np.clip(supplied, 0, 1))


def sda(
    X, y, *, diagonal=False, ranking="entropy", lambda_corr=None, lambda_var=None, lambda_freq=None
):
    """The rule on all genes, carrying `cat_scores`, `gene_scores` and the three intensities."""
    data = Training(X, y)
    n, p, K, e = data.n, data.p, data.K, data.residuals

    u = data.sizes / n
    lambda_freq = intensity(lambda_freq, (u * (1 - u)).sum(), (n - 1) * ((u - 1 / K) ** 2).sum())
    pi = lambda_freq / K + (1 - lambda_freq) * u
    pooled = pi @ data.means

    q = (e**2).mean(axis=0)
    spread = (n - 1) * ((q - np.median(q)) ** 2).sum()
    lambda_var = intensity(lambda_var, ((e**4).mean(axis=0) - q**2).sum(), spread)
    v = n * q / (n - 1)
    s = np.sqrt((n - 1) / (n - K) * (lambda_var * np.median(v) + (1 - lambda_var) * v))

    w = e / np.sqrt(v)
    different = ~np.eye(p, dtype=bool)
    B = ((w.T @ w / n) ** 2)[different].sum()
    A = ((w**2).T @ w**2 / n)[different].sum()
    lambda_corr = 1.0 if diagonal else intensity(lambda_corr, A - B, (n - 1) * B)
    R = lambda_corr * np.eye(p) + (1 - lambda_corr) * w.T @ w / (n - 1)
    values, vectors = np.linalg.eigh(R)
    kept = values > p * np.finfo(float).eps * values.max()  # a pseudo-inverse at lambda_corr = 0
    values, vectors = values[kept], vectors[:, kept]

    contrasts = (data.means - pooled) / s
    beta = contrasts @ vectors / values @ vectors.T / s
    cat = contrasts @ vectors / np.sqrt(values) @ vectors.T / np.sqrt((1 - pi) / (n * pi))[:, None]

    data.priors[data.classes] = pi
    rule = data.rule(beta, -0.5 * (beta * (data.means + pooled)).sum(axis=1))
    rule.cat_scores = data.widen(cat)
    squares = rule.cat_scores[data.classes] ** 2
    rule.gene_scores = {
        "entropy": (1 - pi) @ squares,
        "avg": squares.mean(axis=0),
        "max": squares.max(axis=0),
    }[ranking]
    rule.lambda_corr, rule.lambda_var, rule.lambda_freq = lambda_corr, lambda_var, lambda_freq
    return rule
