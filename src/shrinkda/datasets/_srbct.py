"""The bundled SRBCT data."""

from importlib.resources import files

import numpy as np
import pandas as pd
from sklearn.utils import Bunch

N_TRAIN = 63

DESCR = """\
Small round blue cell tumours: 83 samples x 2308 genes, log expression ratios from cDNA arrays.
Classes: Burkitt lymphoma (BL), Ewing sarcoma (EWS), neuroblastoma (NB), rhabdomyosarcoma (RMS).
The first 63 samples are the study's training set and the last 20 its test set. Genes are named by
clone ID ("unnamed" for five without one), with _2, _3... after a repeat.
Khan et al. (2001), Nature Medicine 7, 673-679; values from the ISLP package.
"""


def load_srbct(*, return_X_y: bool = False) -> Bunch | tuple[pd.DataFrame, pd.Series]:
    """Load the small round blue cell tumour data of Khan et al. (2001).

    Parameters
    ----------
    return_X_y : bool, default=False
        Return ``(data, target)`` for all 83 samples instead of a Bunch.

    Returns
    -------
    Bunch
        ``data`` (83 × 2308 DataFrame), ``target`` (BL, EWS, NB or RMS), the study's split as
        positions (``train``, ``test``) and as tables (``X_train``, ``y_train``, ``X_test``,
        ``y_test``), and ``DESCR``.

    Examples
    --------
    >>> load_srbct().X_train.shape
    (63, 2308)
    """
    with (files(__package__) / "srbct.npz").open("rb") as file, np.load(file) as stored:
        X = pd.DataFrame(stored["X"], columns=stored["genes"])
        y = pd.Series(stored["y"], name="class")
    train, test = np.split(np.arange(len(y)), [N_TRAIN])
    X.index = y.index = pd.Index(
        [f"train{i + 1:02}" for i in train] + [f"test{i + 1 - N_TRAIN:02}" for i in test]
    )
    if return_X_y:
        return X, y
    return Bunch(
        data=X,
        target=y,
        train=train,
        test=test,
        X_train=X.iloc[train],
        y_train=y.iloc[train],
        X_test=X.iloc[test],
        y_test=y.iloc[test],
        DESCR=DESCR,
    )
