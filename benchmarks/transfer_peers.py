"""Other ways to carry a classifier to another cohort. ComBat and the pairs are written out here."""

import numpy as np
from cohorts import Calls, Pair
from peers import glmnet_holdout
from scipy.special import ndtri
from scipy.stats import rankdata
from sklearn.linear_model import LogisticRegression

PAIRS, CANDIDATES = 25, 100  # for each class: pairs, and the genes up and down to pick them from


def z_scores(train: np.ndarray, cohort: np.ndarray) -> np.ndarray:
    """The cohort with each gene's mean and deviation set to the training set's."""
    deviation = cohort.std(axis=0)
    z = (cohort - cohort.mean(axis=0)) / np.where(deviation > 0, deviation, 1)
    return train.mean(axis=0) + train.std(axis=0) * z


def combat(train: np.ndarray, cohort: np.ndarray) -> np.ndarray:
    """Parametric ComBat (Johnson, Li and Rabinovic 2007), with the training set as reference."""
    z, n = (cohort - train.mean(axis=0)) / train.std(axis=0), len(cohort)
    means, variances = z.mean(axis=0), z.var(axis=0, ddof=1)
    shape = 2 + variances.mean() ** 2 / variances.var()
    scale, spread = variances.mean() * (shape - 1), variances
    for _ in range(30):
        shift = (n * means.var() * means + spread * means.mean()) / (n * means.var() + spread)
        spread = (scale + ((z - shift) ** 2).sum(axis=0) / 2) / (n / 2 + shape - 1)
    return train.mean(axis=0) + train.std(axis=0) * (z - shift) / np.sqrt(spread)


def glmnet(pair: Pair) -> dict[str, Calls]:
    """The elastic net after either correction, and on ranks, in one run of R."""
    train, test, rows = pair.train.to_numpy(), pair.test.to_numpy(), pair.cohorts()
    corrected = [correct(train, test[at]) for correct in (z_scores, combat) for at in rows]
    ranked = [ndtri((rankdata(X, axis=1) - 0.5) / X.shape[1]) for X in (train, test)]
    parts = [train, np.vstack(corrected), *ranked]
    lengths = [len(part) for part in parts]
    at = np.split(np.arange(sum(lengths)), np.cumsum(lengths)[:-1])
    y = np.zeros(sum(lengths), int)
    y[at[0]] = y[at[2]] = pair.y
    plain, ranks = glmnet_holdout(np.vstack(parts), y, [at[:2], at[2:]])
    found = np.split(plain["proba"], np.cumsum([len(part) for part in corrected])[:-1])
    on_ranks = ranks["proba"]
    return {
        "glmnet after z-scores": Calls(None, found[: len(rows)], plain["n_genes"]),
        "glmnet after ComBat": Calls(None, found[len(rows) :], plain["n_genes"]),
        "glmnet on ranks": Calls(on_ranks, [on_ranks[at] for at in rows], ranks["n_genes"]),
    }


def top_scoring_pairs(pair: Pair) -> dict[str, Calls]:
    """Each class's best pairs of genes vote, and a logistic model weighs the classes' votes."""
    train, test = (rankdata(X, axis=1) for X in (pair.train, pair.test))
    chosen = [_best_pairs(train, pair.y == k) for k in np.unique(pair.y)]

    def votes(X: np.ndarray) -> np.ndarray:
        return np.transpose([(X[:, high] > X[:, low]).mean(axis=1) for high, low in chosen])

    proba = LogisticRegression().fit(votes(train), pair.y).predict_proba(votes(test))
    genes = len(np.unique(np.concatenate(chosen, axis=None)))
    return {"top-scoring pairs": Calls(proba, [proba[at] for at in pair.cohorts()], genes)}


def _best_pairs(ranks: np.ndarray, inside: np.ndarray) -> np.ndarray:
    """(2, pairs) genes whose order best tells the class from the others. None is used twice."""
    order = np.argsort(ranks[inside].mean(axis=0) - ranks[~inside].mean(axis=0))
    count = min(CANDIDATES, len(order) // 2)
    down, up = order[:count], order[-count:]
    above = ranks[:, up, None] > ranks[:, None, down]
    merit, found = above[inside].mean(axis=0) - above[~inside].mean(axis=0), []
    for _ in range(PAIRS):
        high, low = np.unravel_index(merit.argmax(), merit.shape)
        merit[high, :] = merit[:, low] = -np.inf
        found.append((up[high], down[low]))
    return np.transpose(found)
