"""Codes of the label and record numbers are no genes; real counts and genotypes are."""

import numpy as np
import pandas as pd
import pytest

from shrinkda.files import read, read_annotated

N = 60
CLASS = np.repeat([0, 1, 2], N // 3)
KINDS = {
    "logs": lambda rng: rng.normal(size=(N, 200)),
    "counts": lambda rng: rng.poisson(np.exp(rng.normal(4, 4, 200) + rng.normal(size=(N, 200)))),
    "low counts": lambda rng: rng.poisson(0.1, (N, 200)),
    "genotypes": lambda rng: rng.binomial(2, 0.3, (N, 200)),
}


def written(path, values, transposed=False, **extra):
    frame = pd.DataFrame(values).add_prefix("g").add_prefix("s", axis=0)
    frame = frame.assign(kind=np.array(["a", "b", "c"])[CLASS], **extra)
    (frame.T if transposed else frame).to_csv(path / "x.csv")
    return path / "x.csv"


@pytest.mark.parametrize("transposed", [False, True])
@pytest.mark.parametrize("kind", KINDS)
def test_codes_and_record_numbers_are_left_out_and_named(tmp_path, capsys, kind, transposed):
    rng = np.random.default_rng(0)
    extra = {
        "dx": np.array([-1, 7, 0.5])[CLASS],
        "is_b": np.where(np.arange(N) == 3, np.nan, CLASS == 1),
        "hospital": 100_000 + 200_000 * CLASS + rng.choice(99_999, N, replace=False),
        "visit": np.repeat(np.arange(N // 2) * 3, 2),
        "UHID": np.sort(rng.choice(900_000, N, replace=False)) + 100_000,
        "tube": rng.permutation(N) + 1,
    }
    X, _ = read(written(tmp_path, KINDS[kind](rng), transposed, **extra), label="kind")
    assert list(X) == [f"g{j}" for j in range(200)]
    said = capsys.readouterr().err
    assert all(repr(name) in said for name in extra)


@pytest.mark.parametrize("kind", KINDS)
def test_perfect_markers_stay(tmp_path, kind):
    rng = np.random.default_rng(1)
    values = KINDS[kind](rng)
    values[:, 0] = CLASS if kind == "genotypes" else (CLASS == 1) * (1 + rng.poisson(50, N))
    assert read(written(tmp_path, values), label="kind")[0].shape == (N, 200)


def test_a_table_may_be_sorted_by_a_real_count(tmp_path):
    values = KINDS["counts"](np.random.default_rng(3))
    values[:, 0] = np.geomspace(50, 50_000, N)
    assert read(written(tmp_path, values), label="kind")[0].shape == (N, 200)


def test_counts_of_few_samples_follow_the_classes_by_chance(tmp_path):
    counts = pd.DataFrame(np.random.default_rng(2).poisson(0.7, (2000, 6))).add_prefix("s")
    counts.add_prefix("g", axis=0).to_csv(tmp_path / "x.csv")
    sheet = pd.DataFrame({"id": counts.columns, "k": list("aaabbb")})
    assert read(tmp_path / "x.csv", sheet)[0].shape == (6, 2000)


def test_annotations_of_the_file_and_the_sheet(tmp_path):
    (tmp_path / "x.csv").write_text("id,site,months,foo\ns1,u,4.5,1.5\ns2,v,,2\ns3,u,7,3\n")
    sheet = pd.DataFrame({"id": ["s3", "s2", "s1"], "k": [None, "a", "b"], "mouse": [1, 2, 2]})
    X, y, about = read_annotated(tmp_path / "x.csv", sheet, label="k", annotations=["Months"])
    assert list(X) == ["foo"]
    assert list(about.index) == list(y.index) == ["s1", "s2"]
    found = about[["site", "Months", "mouse"]].fillna("?").to_numpy().tolist()
    assert found == [["u", "4.5", "2"], ["v", "?", "2"]]
    X, y, about = read_annotated(tmp_path / "x.csv", sheet, label=False)
    assert (len(X), y) == (3, None)
