"""Signatures on another cohort's patients. docs/transfer.md describes the settings.

python benchmarks/transfer.py ours      # portable and plain signatures
python benchmarks/transfer.py peers     # needs R with glmnet
python benchmarks/transfer.py held-out  # constants chosen without the family that is scored
python benchmarks/transfer.py stress    # unmeasured genes, few samples, and the checks
python benchmarks/transfer.py within    # what portability costs within one cohort
"""

import sys
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from itertools import product
from unittest.mock import patch

import numpy as np
import pandas as pd
from accuracy import measure, studies
from cohorts import Calls, Pair, pairs, scored
from transfer_peers import glmnet, top_scoring_pairs

from shrinkda import PAMCV, SCRDACV, SDACV, Signature

ESTIMATORS = (SDACV, SCRDACV, PAMCV)
# The constants that matter most, each with the values that were in question.
FITTING = {
    "shrinkda._methods.portable.PLATFORM_VARIANCE": (0.1, 0.25, 0.6),
    "shrinkda._methods.portable.PRIOR_POWER": (0, 1 / 3, 2 / 3),
    "shrinkda._tuning.portable.CAUTION": (1.5, 2.0, 3.0),
}
ADAPTING = {
    "shrinkda.signature.adaptation.CAUTION": (2.0, 3.0, 4.0),
    "shrinkda.signature.mixture.MOST_SAMPLES": (20, 40, 100),
    "shrinkda.signature.mixture.DRIFT": (0.0, 0.3, 0.6),
}


def calls(signature: Signature, pair: Pair) -> Calls:
    cohorts = [
        signature.predict_proba(pair.test.iloc[rows], recentre=True, check_scale=False)
        for rows in pair.cohorts()
    ]
    alone = signature.predict_proba(pair.test, check_scale=False)
    return Calls(alone, cohorts, len(signature.genes))


def fitted(pair: Pair, estimator: type = SDACV, portable: bool = True) -> Signature:
    return estimator(portable=portable).fit(pair.train, pair.y).signature()


def shrinkda(pair: Pair) -> dict[str, Calls]:
    return {
        f"{estimator.__name__}({portable=})": calls(fitted(pair, estimator, portable), pair)
        for estimator, portable in [*product(ESTIMATORS, [True]), (SDACV, False)]
    }


def by_family(methods: Iterable[Callable[[Pair], dict[str, Calls]]]) -> pd.DataFrame:
    rows = [
        row | {"method": name}
        for pair, method in product(pairs(), methods)
        for name, found in method(pair).items()
        for row in scored(pair, found)
    ]
    return pd.DataFrame(rows).groupby(["method", "setting", "family"]).mean()


def summary(table: pd.DataFrame) -> pd.DataFrame:
    """Means over the families; for genes, the geometric mean."""
    means = table.groupby(table.index.names[:-1]).mean()
    return means.assign(genes=np.exp(means["genes"]).round())


@contextmanager
def using(constants: Iterable[str], values: Iterable[float]) -> Iterator[None]:
    with ExitStack() as stack:
        for name, value in zip(constants, values, strict=True):
            stack.enter_context(patch(name, value))
        yield


def choose(
    constants: dict[str, tuple[float, ...]], called: list[Pair], call: Callable[[int], Calls]
) -> tuple[dict[str, tuple[float, ...]], pd.DataFrame]:
    """For each family, the values that serve the other families best, and its figures with them.

    Best is the least error, among values that leave at most 3% of calls sure and wrong.
    """
    grid, rows = list(product(*constants.values())), []
    for number, values in enumerate(grid):
        with using(constants, values):
            for at, pair in enumerate(called):
                rows += [row | {"method": number} for row in scored(pair, call(at))]
    table, best = pd.DataFrame(rows).groupby(["method", "setting", "family"]).mean(), {}
    for family in table.index.unique("family"):
        others = summary(table.drop(family, level="family")).groupby("method")
        unsafe = others["sure and wrong %"].max() > 3
        best[family] = (others["error %"].mean() + 100 * unsafe).idxmin()
    kept = [best[family] == number for number, _, family in table.index]
    return {family: grid[at] for family, at in best.items()}, table[kept].droplevel("method")


def held_out() -> pd.DataFrame:
    """Choose the fit's constants by single samples, and then those of `adapt` by cohorts."""
    every = list(pairs())

    def alone(at: int) -> Calls:
        signature = fitted(every[at])
        return Calls(signature.predict_proba(every[at].test), [], len(signature.genes))

    fitting, single = choose(FITTING, every, alone)
    tables = [single]
    for values in set(fitting.values()):
        with using(FITTING, values):
            signatures = [fitted(pair) for pair in every]

        def together(at: int, signatures: list[Signature] = signatures) -> Calls:
            return replace(calls(signatures[at], every[at]), alone=None)

        adapting, table = choose(ADAPTING, every, together)
        families = [family for family, own in fitting.items() if own == values]
        tables.append(table[table.index.isin(families, level="family")])
        print(*(f"{family}: {values} {adapting[family]}" for family in families), sep="\n")
    return summary(pd.concat(tables))


def told_of_adapt(signature: Signature, cohort: pd.DataFrame) -> bool:
    """Whether the cohort is refused, or flagged whole, by a message that names `adapt`."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            flagged = signature.report(cohort)["unknown"].all()
        except ValueError as error:
            return "adapt" in str(error)
    return flagged and any("adapt" in str(warning.message) for warning in caught)


def unknown(signature: Signature, cohort: pd.DataFrame) -> float:
    return signature.report(cohort, check_scale=False)["unknown"].mean()


def stresses(pair: Pair, strangers: list[Pair]) -> Iterator[tuple[str, float]]:
    rng, test, truth = np.random.default_rng(0), pair.test, pair.truth
    portable, plain = fitted(pair), fitted(pair, portable=False)
    yield "error, alone", np.mean(portable.predict(test) != truth)
    yield "error, alone, only the panel", np.mean(portable.predict(test[portable.genes]) != truth)
    some = test.sample(frac=2 / 3, axis=1, random_state=0)
    yield "error, alone, a third unmeasured", np.mean(portable.predict(some) != truth)
    wrong = portable.predict(some, recentre=True) != truth
    yield "error, cohort, a third unmeasured", wrong.mean()
    order = rng.permutation(len(test))
    for n in (1, 3, 5, 10):
        adapted, rest = portable.adapt(test.iloc[order[:n]]), order[10:]
        yield f"error, adapted to {n:2}", np.mean(adapted.predict(test.iloc[rest]) != truth[rest])
    for label in np.flatnonzero(np.bincount(truth) >= 10):
        batch = test.iloc[order[truth[order] == label][:10]]
        yield "error, ten of one class, alone", np.mean(portable.predict(batch) != label)
        wrong = portable.predict(batch, recentre=True) != label
        yield "error, ten of one class, adapted", wrong.mean()

    for kind, signature in ("plain", plain), ("portable", portable):
        adapted = signature.adapt(test[::2], check_scale=False)
        yield f"unknown, {kind}, before adapting", unknown(signature, test[1::2])
        yield f"unknown, {kind}, after adapting", unknown(adapted, test[1::2])
        for other in strangers:
            found = signature.weights[signature.genes.isin(other.test.columns)].sum()
            if other.family != pair.family and found > signature.weights.sum() / 2:
                yield f"unknown, {kind}, other tissues", unknown(adapted, other.test[:20])

    deviation = (pair.train - pair.train.groupby(pair.y).transform("mean")).std()
    offsets = deviation * rng.normal(size=len(deviation))
    yield "told of adapt, centred", told_of_adapt(plain, test - test.mean())
    yield "told of adapt, offsets", told_of_adapt(plain, pair.train + offsets)
    half = SDACV().fit(pair.train[::2], pair.y[::2]).signature()
    same = pair.train[1::2][np.isin(pair.y[1::2], half.classes)]
    yield "told of adapt, same cohort", told_of_adapt(half, same)


def stress() -> pd.DataFrame:
    every = list(pairs())
    strangers = list({pair.family: pair for pair in every if pair.test.shape[1] > 3000}.values())
    rows = [(pair.family, *row) for pair in every for row in stresses(pair, strangers)]
    table = pd.DataFrame(rows, columns=["family", "what", "%"]).astype({"%": float})
    return 100 * table.groupby(["what", "family"]).mean().groupby("what").mean()


def within() -> pd.DataFrame:
    rows = {
        (study, f"{estimator.__name__}({portable=})"): measure(estimator(portable=portable), *data)
        for study, *data in studies("panel")
        for estimator, portable in product(ESTIMATORS, (True, False))
    }
    table = pd.DataFrame(rows).T.rename_axis(["set", "method"]).swaplevel()
    return summary(table.assign(genes=np.log(table["genes"])))


def ours() -> pd.DataFrame:
    table = by_family([shrinkda])
    print(table.loc["SDACV(portable=True)", "error %"].unstack(0).round(1).to_string())
    return summary(table)


def peers() -> pd.DataFrame:
    return summary(by_family([glmnet, top_scoring_pairs]))


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    jobs = {"ours": ours, "peers": peers, "held-out": held_out, "stress": stress, "within": within}
    print(jobs[sys.argv[1] if sys.argv[1:] else "ours"]().round(3).to_string())
