"""The signature file."""

import hashlib
import json
import os
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from shrinkda import LDA, PAM, PAMCV, Signature, datasets

OLD = Path(__file__).parent / "data" / "signatures-v1"
VERSION_1 = OLD / "srbct.json"
OLD_CASES = sorted(path.name.removesuffix(".report.csv") for path in OLD.glob("*.report.csv"))
# Lossless ways to spell a file's numbers. Only the first two keep the sign of a zero.
WRITERS = {
    "floats": lambda text: json.dumps(json.loads(text, parse_int=float), sort_keys=True),
    "like jq": lambda text: re.sub(r"(\d)\.0(?=[],}])", r"\1", text),
    "like JavaScript": lambda text: json.dumps(
        json.loads(text, parse_float=lambda s: int(x) if (x := float(s)).is_integer() else x),
        ensure_ascii=False,
        indent=1,
    ),
}
DATA = datasets.load_srbct()
X, Y, NEW = DATA.X_train, DATA.y_train, DATA.X_test


@pytest.fixture
def path(tmp_path):
    return tmp_path / "signature.json"


def test_the_version_1_file_still_loads_and_scores_as_documented():
    fields, signature = json.loads(VERSION_1.read_text()), Signature.load(VERSION_1)
    centred = NEW[fields["genes"]].to_numpy() - fields["centre"]
    odds = np.exp(centred @ np.transpose(fields["coef"]) + fields["intercept"])
    assert_allclose(signature.predict_proba(NEW), odds / odds.sum(axis=1)[:, None], atol=1e-12)
    report = signature.report(NEW)
    assert report["label"].to_dict() == DATA.y_test.to_dict()
    assert report.index[report["unknown"]].tolist() == ["test02", "test05"]


@pytest.mark.parametrize(
    "y",
    [Y, Y.astype("category").cat.codes.astype(int), Y == "NB", Y.map({"BL": "1"}).fillna("é")],
)
def test_saving_keeps_everything(path, y):
    model = PAM(threshold=3).fit(X, y)
    model.signature().save(path)
    loaded = Signature.load(str(path))
    assert [type(v) for v in loaded.predict(NEW).tolist()] == [type(y.tolist()[0])] * 20
    assert_array_equal(loaded.predict(NEW), model.predict(NEW))
    pd.testing.assert_frame_equal(loaded.report(NEW), model.signature().report(NEW), rtol=0, atol=0)


@pytest.mark.filterwarnings("ignore:threshold=99")
@pytest.mark.parametrize("threshold", [2, 99])
@pytest.mark.parametrize("names", [range(2308), np.arange(2308) + 5, np.arange(2308) // 2])
def test_saving_keeps_numbered_and_repeated_genes_and_the_transform(path, names, threshold):
    raw = pd.DataFrame(2 ** (X.to_numpy() + 8), columns=names)
    model = PAM(threshold=threshold).fit(np.log2(raw + 1), Y)
    model.signature(transform="log2").save(path)
    loaded = Signature.load(path)
    assert loaded.genes.tolist() == raw.columns[model.get_support()].tolist()
    assert_allclose(loaded.predict_proba(raw), model.predict_proba(np.log2(raw + 1)), atol=1e-12)


def test_a_rule_on_every_gene_of_a_wide_matrix(path):
    values, y = np.random.default_rng(0).normal(size=(12, 30_000)), np.arange(12) % 2
    model = LDA().fit(values, y)
    model.signature().save(path)
    assert_allclose(
        Signature.load(path).predict_proba(values), model.predict_proba(values), atol=1e-12
    )


@pytest.mark.parametrize(
    "damage, message",
    [
        (lambda text: text[: len(text) // 2], "damaged.*not valid JSON"),
        (lambda text: "", "damaged.*not valid JSON"),
        (lambda text: "[1, 2]", "not a signature file"),
        (lambda text: text.replace('"version": ', '"version": 3'), r"version 3\d, newer"),
        (lambda text: text.replace('"centre": [', '"centre": [0,'), "damaged.*checksum"),
        (lambda text: text.replace("45", "46", 1), "damaged.*checksum"),
        (lambda text: text.replace('"coef"', '"beta"'), "damaged.*checksum"),
    ],
)
@pytest.mark.parametrize("version", [1, 2])
def test_damaged_and_newer_files_are_refused(path, damage, message, version):
    Signature.load(VERSION_1).save(path)
    path.write_text(damage((VERSION_1 if version == 1 else path).read_text()))
    with pytest.raises(ValueError, match=message):
        Signature.load(path)


def test_layout_and_line_ends_are_not_damage(path):
    text = json.dumps(json.loads(VERSION_1.read_text()), indent=2, sort_keys=True)
    path.write_text(text, encoding="utf-8-sig", newline="\r\n")
    assert Signature.load(path).predict(NEW).tolist() == DATA.y_test.tolist()


def test_a_failed_save_leaves_the_old_file(path, monkeypatch):
    def full(descriptor):
        raise OSError("No space left on device")

    path.write_text("old")
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError, match="No space"):
        Signature.load(VERSION_1).save(path)
    assert [(p.name, p.read_text()) for p in path.parent.iterdir()] == [(path.name, "old")]


@pytest.mark.filterwarnings("ignore:Class")
def test_the_checks_hold_nothing_of_a_class_of_one(path):
    y, checks = Y.mask(Y.index == "train07", "rare"), []
    for patient in (X.loc["train07"], NEW.iloc[0]):
        changed = X.copy()
        changed.loc["train07"] = patient
        PAM(threshold=3).fit(changed, y).signature().save(path, private=True)
        checks.append(json.loads(path.read_text())["background"])
        assert "train" not in path.read_text().replace('"training"', "")
    assert len(checks[0]["centroids"]) == 4
    assert checks[0]["centroids"] == checks[1]["centroids"]
    assert checks[0]["mean"] == checks[1]["mean"]


@pytest.mark.filterwarnings("ignore:Class")
def test_only_tiny_classes_leave_no_checks(path):
    model = PAM(threshold=0).fit(X.iloc[:4], list("aabb"))
    model.signature().save(path, private=True)
    assert json.loads(path.read_text())["own"] is None
    assert_array_equal(Signature.load(path).report(NEW)["label"], model.predict(NEW))


@pytest.mark.filterwarnings("ignore::shrinkda.signature.SignatureWarning")
@pytest.mark.parametrize("writer", [None, *WRITERS])
@pytest.mark.parametrize("name", OLD_CASES)
def test_files_of_release_0_1_give_its_reports_also_once_saved_again(path, name, writer):
    text, cohort = (OLD / f"{name}.json").read_text(), pd.read_csv(OLD / f"{name}.csv")
    cohort = cohort.rename(columns={"g0.1": "g0"})
    path.write_text(WRITERS[writer](text) if writer else text, "utf-8")
    old = Signature.load(path)
    old.save(path, private=name == "class-of-two")
    assert json.loads(path.read_text())["version"] == 2
    path.write_text(WRITERS[writer](path.read_text()) if writer else path.read_text(), "utf-8")
    for signature in (old, Signature.load(path)):
        expected = pd.read_csv(OLD / f"{name}.report.csv")
        pd.testing.assert_frame_equal(signature.report(cohort), expected, rtol=1e-12)


@pytest.mark.parametrize("writer", WRITERS)
def test_negative_zeros_do_no_harm_in_any_spelling(path, writer):
    signature = Signature.load(VERSION_1)
    signature.save(path)
    assert "-0.0," in path.read_text()
    path.write_text(WRITERS[writer](path.read_text()))
    pd.testing.assert_frame_equal(Signature.load(path).report(NEW), signature.report(NEW))
    path.write_text(WRITERS[writer](VERSION_1.read_text()))
    if writer == "like JavaScript":
        with pytest.raises(ValueError, match=r"saved -0\.0 as 0: load the original"):
            Signature.load(path)
    else:
        pd.testing.assert_frame_equal(Signature.load(path).report(NEW), signature.report(NEW))


def test_a_field_of_a_later_release_is_not_ignored(path):
    Signature.load(VERSION_1).save(path)
    fields = json.loads(path.read_text(), parse_int=float) | {"offset": 1.0}
    del fields["checksum"]
    text = json.dumps(fields, sort_keys=True).replace("-0.0,", "0.0,").replace("-0.0]", "0.0]")
    path.write_text(json.dumps(fields | {"checksum": hashlib.sha256(text.encode()).hexdigest()}))
    with pytest.raises(ValueError, match="'offset', which this shrinkda does not know"):
        Signature.load(path)


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX permissions")
@pytest.mark.parametrize("mode", [0o600, 0o640, 0o664])
def test_a_file_keeps_its_permissions_also_behind_a_link(path, mode):
    signature, link = Signature.load(VERSION_1), path.with_name("link.json")
    signature.save(path, private=True)
    assert path.stat().st_mode & 0o777 == 0o600
    path.write_text("old")
    path.chmod(mode)
    link.symlink_to(path)
    signature.save(link)
    assert link.is_symlink() and path.stat().st_mode & 0o777 == mode
    assert len(Signature.load(path).genes) == 43


@pytest.mark.filterwarnings("ignore:Class")
def test_a_class_of_two_is_saved_only_in_private(path):
    signature = PAM(threshold=3).fit(X, Y.mask(np.arange(63) < 2, "rare")).signature()
    with pytest.raises(ValueError, match=r"Class 'rare' has only one or two.*private=True"):
        signature.save(path)
    assert not path.exists()
    signature.save(path, private=True)
    for source in (path, OLD / "class-of-two.json"):
        with pytest.raises(ValueError, match="one or two patients"):
            Signature.load(source).save(path)


def test_patients_are_counted_and_not_samples(path):
    groups = np.where(Y == "BL", np.arange(63) % 2, 2 + np.arange(63))
    with pytest.raises(ValueError, match="Class 'BL' has only one or two patients"):
        PAMCV().fit(X, Y, groups=groups).signature().save(path)
