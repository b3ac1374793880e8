"""The plots show the models' own numbers, and names as they were written."""

import io

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.spatial.distance import pdist
from sklearn.calibration import calibration_curve

import shrinkda
from shrinkda import LDA, PAM, PAMCV, SCRDACV, SDA, compare, evaluate

plt = pytest.importorskip("matplotlib.pyplot")
plot = shrinkda.plot

CLASSES = [r"$\bad{$", "_hidden", "plain"]
pytestmark = pytest.mark.filterwarnings("error::UserWarning")


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


@pytest.fixture(scope="module")
def data():
    codes = np.random.default_rng(1).permutation(np.repeat([0, 1, 2], [16, 12, 8]))
    X = np.random.default_rng(0).normal(size=(36, 200))
    X[:, :12] += 2 * (codes[:, None] == np.arange(12) % 3)
    return pd.DataFrame(X, columns=[f"$g_{{{j}$" for j in range(200)]), np.array(CLASSES)[codes]


@pytest.fixture(scope="module")
def pam(data):
    return PAMCV(cv=4).fit(*data)


def texts(items):
    return [item.get_text() for item in items]


def drawn(ax):
    ax.figure.savefig(io.BytesIO(), format="raw", dpi=30)  # bad mathtext fails only here
    return ax


def test_cv_curve_of_pam(pam):
    _, given = plt.subplots()
    ax = plot.cv_curve(pam, ax=given)
    assert ax is given and len(plt.get_fignums()) == 1
    curve, chosen = ax.lines
    np.testing.assert_allclose(curve.get_xydata(), np.c_[pam.thresholds_, pam.cv_errors_ / 36])
    assert chosen.get_xdata() == pam.threshold_
    assert texts(drawn(ax).child_axes[0].get_xticklabels()) == [
        str(count) for count in pam.n_genes_path_[::3]
    ]


@pytest.mark.parametrize("method", ["SCRDACV", "SDACV"])
def test_curve_and_map_of_a_grid(data, method):
    model = getattr(shrinkda, method)(cv=4).fit(*data)
    ax = plot.cv_curve(model)
    assert len(ax.lines) == len(model.alphas_) + 1
    assert ax.lines[-1].get_xdata() == model.get_support().sum()

    ax, T = plot.cv_map(model), model.cv_errors_.shape[1]
    np.testing.assert_array_equal(ax.images[0].get_array(), model.cv_errors_)
    genes = f"\n({model.n_genes_path_[1, 1]})" if method == "SCRDACV" else ""
    assert ax.texts[T + 1].get_text() == f"{model.cv_errors_[1, 1]}{genes}"
    cells = [(round(box.get_y() + 0.5), round(box.get_x() + 0.5)) for box in ax.patches]
    assert [(model.alphas_[a], model.thresholds_[a, t]) for a, t in cells] == model.best_pairs_


def test_map_labels_shared_thresholds(data):
    ax = plot.cv_map(SCRDACV([0, 0.5], [0, 0.25, 1], cv=4).fit(*data))
    assert texts(ax.get_xticklabels()) == ["0", "0.25", "1"]


def test_centroid_bars_are_the_gene_table(pam):
    ax, table = drawn(plot.centroids(pam, top=None)), pam.gene_table()
    genes = texts(ax.get_yticklabels())
    assert sorted(genes) == sorted(table.index)
    assert texts(ax.get_xticklabels()) == CLASSES
    scores = table.loc[genes, [f"score_{name}" for name in CLASSES]].to_numpy().T
    bars = [patch.get_xy()[1 : 4 * len(genes) : 4, 0] - k for k, patch in enumerate(ax.patches)]
    np.testing.assert_allclose(bars, 0.47 * scores / np.abs(scores).max(), atol=1e-12)


def test_every_class_gets_its_share_of_the_top_genes(data):
    X, y = data[0].copy(), data[1]
    X.loc[y == "plain", X.columns[100:]] += 10
    names = texts(plot.centroids(PAM().fit(X, y), top=6).get_yticklabels())
    columns = X.columns.get_indexer(names)
    assert list(columns[:4] % 3) == [0, 0, 1, 1] and columns[:4].max() < 12
    assert columns[4:].min() >= 100


def test_heatmap_shows_standardised_values_by_class(data, pam):
    X, y = data[0].copy(), data[1]
    X.iloc[0, :20] = np.nan
    ax = drawn(plot.heatmap(pam, X, y))
    z = ((X - X.mean()) / X.std(ddof=0))[texts(ax.get_yticklabels())]
    for image, name in zip(ax.images, CLASSES, strict=True):
        np.testing.assert_allclose(image.get_array().filled(np.nan), z[y == name].T)
    assert texts(ax.get_xticklabels()) == [r"$\bad{$ (16)", "_hidden (12)", "plain (8)"]
    with pytest.raises(ValueError, match="same order"):
        plot.heatmap(pam, X.iloc[:, ::-1], y)


def test_heatmap_with_repeated_names_or_sparse_input(data, pam):
    X, y = data
    expected = plot.heatmap(pam, X, y).images[0].get_array()
    for same in (X.set_axis(["gene"] * 200, axis=1), sparse.csr_array(X)):
        ax = plot.heatmap(PAM(pam.threshold_).fit(same, y), same, y)
        np.testing.assert_allclose(ax.images[0].get_array(), expected)


def test_many_genes_and_long_names(data):
    X, y = data
    X = X.set_axis([f"{'long' * 30}\n{j}" for j in range(200)], axis=1)
    model = LDA().fit(X, y)
    ax = drawn(plot.centroids(model))
    assert ax.get_title() == "40 of 200 selected genes"
    names = texts(ax.get_yticklabels())
    assert len(set(names)) == 40 and max(map(len, names)) == 32
    ax = plot.heatmap(model, X, top=None)
    assert ax.images[0].get_array().shape[0] == 200 and not ax.get_yticklabels()


@pytest.mark.parametrize("honest", [False, True])
def test_probabilities_stack_with_the_true_class_lowest(data, pam, honest):
    result = evaluate(PAM(1.5), *data, cv=4, n_repeats=1) if honest else pam
    table = result.probabilities if honest else pam.cv_probabilities()
    ax = drawn(plot.probabilities(result))
    assert texts(ax.get_legend().get_texts()) == CLASSES
    tops, _, bottoms = zip(*(patch.get_data() for patch in ax.patches), strict=True)
    np.testing.assert_allclose(np.max(tops, axis=0), 1)
    np.testing.assert_allclose(bottoms[1][16:28], 0, atol=1e-12)
    expected = table[data[1] == "_hidden"].sort_values("_hidden", ascending=False)
    np.testing.assert_allclose(np.subtract(tops, bottoms)[:, 16:28], expected.T, atol=1e-12)


def test_hc_curve_peaks_where_the_selection_ends(data):
    model = SDA().fit(*data)
    curve, cut = plot.hc_curve(model).lines
    np.testing.assert_array_equal(curve.get_ydata(), model.hc_[np.argsort(-model.scores_)[:40]])
    assert cut.get_xdata()[0] == np.argmax(curve.get_ydata()[:20]) + 1 == model.get_support().sum()
    assert len(plot.centroids(model).get_yticklabels()) == model.get_support().sum()


def test_comparison(data):
    selectors = {CLASSES[0]: SDA(selection=7), "all": None}
    result = compare(*data, selectors=selectors, classifiers=["LDA", "SDDA"], cv=3, n_repeats=1)
    ax = drawn(plot.comparison(result))
    assert texts(ax.texts) == [f"{rate:.1%}" for rate in result.error.to_numpy().flat]
    assert texts(ax.get_yticklabels()) == [f"{CLASSES[0]}\n(7 genes)", "all\n(200 genes)"]


def test_any_backend_gives_the_same_pictures(backend, data):
    X, y = data[0].to_numpy(), data[1]

    def numbers(X):
        pam, sda = PAMCV(cv=4).fit(X, y), SDA().fit(X, y)
        return [
            plot.cv_curve(pam).lines[0].get_xydata(),
            plot.centroids(pam).patches[0].get_xy(),
            plot.heatmap(sda, X).images[0].get_array(),
            plot.probabilities(pam).patches[0].get_data().values,
            plot.hc_curve(sda).lines[0].get_xydata(),
        ]

    for theirs, ours in zip(numbers(backend(X)), numbers(X), strict=True):
        np.testing.assert_allclose(theirs, ours, atol=1e-6)


def test_wrong_models_are_named(data, pam):
    X, y = data
    with pytest.raises(TypeError, match="needs a SCRDACV or SDACV, not PAMCV"):
        plot.cv_map(pam)
    with pytest.raises(ValueError, match="not fitted"):
        plot.cv_curve(PAMCV())
    with pytest.raises(ValueError, match="too few genes"):
        plot.hc_curve(SDA().fit(X.iloc[:, :20], y))
    with pytest.warns(UserWarning, match="removes every gene"):
        empty = PAM(100).fit(X, y)
    with pytest.raises(ValueError, match="selected no genes"):
        plot.centroids(empty)
    assert not plt.get_fignums()


@pytest.fixture(scope="module")
def validation(data):
    X, y = data
    noisy = X + np.random.default_rng(2).normal(0, 3, X.shape)
    return PAM(1.5).fit(X, y).signature().validate(noisy, y, check_scale=False)


def test_roc_curves_enclose_the_reported_areas(validation):
    ax = drawn(plot.roc(validation))
    areas = [np.trapezoid(line.get_ydata(), line.get_xdata()) for line in ax.lines[1:]]
    np.testing.assert_allclose(areas, validation.metrics["auc"])
    assert texts(ax.get_legend().get_texts())[0].startswith(f"{CLASSES[0]}: {areas[0]:.2f} (")


def test_calibration_is_scikit_learns(validation):
    true = validation.labels.to_numpy()[:, None] == np.array(CLASSES)
    given = validation.probabilities.to_numpy()
    seen, mean = calibration_curve(true.ravel(), given.ravel(), n_bins=4)
    points = drawn(plot.calibration(validation, bins=4)).containers[0].lines[0].get_xydata()
    np.testing.assert_allclose(points, np.c_[mean, seen])


def test_plots_of_a_validation_with_classes_on_one_side_only(data, pam):
    result = pam.signature().validate(data[0], np.where(data[1] == "plain", "new", data[1]))
    assert texts(drawn(plot.probabilities(result)).get_xticklabels())[2:] == [
        "plain (0)",
        "new (8)",
    ]
    assert len(drawn(plot.roc(result)).lines) == 3


def test_single_genes_by_class(data, pam):
    X, y = data
    names = list(X.columns[[150, 3]])
    ax = drawn(plot.genes(pam, X, y, genes=names))
    assert texts(ax.get_xticklabels()) == names
    for dots, name in zip(ax.collections[::2], CLASSES, strict=False):
        np.testing.assert_array_equal(
            dots.get_offsets()[:, 1], X.loc[y == name, names].to_numpy().flat
        )
    assert set(texts(plot.genes(pam, X, top=3).get_xticklabels())) <= set(pam.gene_table().index)
    with pytest.raises(ValueError, match="'absent'"):
        plot.genes(pam, X, y, genes="absent")


@pytest.mark.parametrize("sizes", [[4, 5, 6], [3, 30], None])
def test_log_axes_have_plain_numbers(data, sizes):
    ax = drawn(plot.cv_curve(shrinkda.SDACV(sizes, cv=3).fit(*data)))
    low, high = ax.get_xlim()
    labels = [
        tick.get_text()
        for tick in ax.get_xticklabels(which="both")
        if low <= tick.get_position()[0] <= high
    ]
    shown = list(filter(None, labels))
    assert len(set(shown)) == len(shown) > 1 and all(label.isdecimal() for label in shown)


# What the commonest kinds of colour blindness do to linear RGB (Machado and others, 2009).
DEUTERANOPIA = [[0.367, 0.861, -0.228], [0.280, 0.673, 0.047], [-0.012, 0.043, 0.969]]
PROTANOPIA = [[0.152, 1.053, -0.205], [0.115, 0.786, 0.099], [-0.004, -0.048, 1.052]]


@pytest.mark.parametrize("sight", [DEUTERANOPIA, PROTANOPIA])
def test_colour_blind_readers_can_tell_ten_classes_apart(data, sight):
    X, y = data[0], np.arange(36) % 10
    legend = plot.genes(PAM().fit(X, y), X, y).get_legend()
    colours = np.array([patch.get_facecolor()[:3] for patch in legend.get_patches()])
    seen = (colours**2.2 @ np.transpose(sight)).clip(0) ** (1 / 2.2)
    assert len(colours) == 10 and pdist(seen).min() > 0.15  # Matplotlib's own ten come within 0.07.
