"""New samples, with their genes found by name and the signature's transform applied."""

import contextlib
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from shrinkda._array import Host, place_of
from shrinkda._array.ranks import normal_scores
from shrinkda._array.shared import cached_property
from shrinkda._array.tiling import working
from shrinkda._data.inputs import as_source, some
from shrinkda._data.source import Source
from shrinkda._model.normaliser import (
    LARGEST_LOG,
    Normaliser,
    dense_on_host,
    first_cell,
    on_host,
    per_million,
    refuse_negative,
)
from shrinkda._model.profile import evenly
from shrinkda._names import GeneMap, describes_samples, is_counter, match_genes
from shrinkda.signature.genes import Genes
from shrinkda.signature.parts import Parts, ReferenceGenes
from shrinkda.signature.training import as_text, digest

# For log-CPM, a cohort must have these shares of the training genes and of their counts.
LEAST_GENES, LEAST_COUNTS = 0.1, 0.25
FEWEST_TO_TELL = 50  # background genes, for telling logs from counts at a low depth
FEWEST_IN_PANEL, LEAST_LOG = 4, 2  # genes, and their median value, for the same on a panel alone
FEWEST_RANKED = 30  # of the training genes, for a portable signature


class Cohort:
    """A DataFrame, one patient's Series or, if the training genes had no names, any matrix."""

    def __init__(self, X: Any, signature: Parts, gene_map: GeneMap | None) -> None:
        genes = signature.genes
        if isinstance(X, pd.Series):
            X = pd.DataFrame(X.to_numpy()[None, :], [0 if X.name is None else X.name], X.index)
        self._training, self._transform = signature.training, signature.transform
        self._signature, self._total = signature, signature.total
        self._logged = signature.reference is not None and signature.reference.logged
        if isinstance(X, pd.DataFrame):
            self._table, self.samples, names = X, X.index, X.columns
        else:
            self._table = as_source(X[None, :] if getattr(X, "ndim", 2) == 1 else X)
            samples, names = self._table.sample_names, self._table.gene_names
            self.samples = pd.RangeIndex(self._table.shape[0]) if samples is None else samples
        if not len(self.samples):
            raise ValueError("X has no samples.")
        width = self._table.shape[1]
        positions = pd.RangeIndex(width)
        if names is None or (isinstance(names, pd.RangeIndex) and names.equals(positions)):
            self._refuse_unnamed(genes, width)
            names = positions
        self.names = names
        # Integers are compared as they are, which saves writing 450,000 of them as text.
        self._numbered = names.dtype.kind == "i" and genes.dtype.kind == "i"
        self._keys = names if self._numbered else as_text(names)
        self.notes: list[str] = []  # on genes that were found under another name, or not at all
        if self._training.named:
            parts = signature.own, signature.background, signature.total, signature.ranked
            others = [part.genes for part in parts if part is not None]
            self._refuse_row_numbers(genes, others)
            if gene_map is not None or (self._locate(genes)[0] < 0).any():
                self._translate(as_text(genes.append(others)).unique(), gene_map)

    def _translate(self, wanted: pd.Index, gene_map: GeneMap | None) -> None:
        """Give each column that is one of the `wanted` genes the signature's name for it."""
        keys = as_text(self._keys)
        match = match_genes(wanted, keys, gene_map)
        found = match.positions >= 0
        names = dict.fromkeys(wanted, "")  # The map may have given such a name to another column.
        names |= zip(keys[match.positions[found]], wanted[found], strict=True)
        self._keys = pd.Index([names.get(key, key) for key in keys.tolist()], dtype=object)
        self._numbered, self.notes = False, match.notes

    def _refuse_row_numbers(self, genes: pd.Index, others: list[pd.Index]) -> None:
        """Columns that are merely numbered would pass for small Entrez IDs."""
        if not str(self._keys[-1]).isdecimal() or not is_counter(as_text(self.names)):
            return
        whole = len(self.names) == self._training.n_genes
        wanted = genes.append(others) if whole else genes
        found = self._locate(wanted)[0] >= 0
        if found.any() and not (found.all() and (whole or len(self.names) == len(genes))):
            raise ValueError(
                f"The genes of X are only numbered ({some(self.names, 3)}), and row numbers are "
                f"not taken for the signature's identifiers ({some(genes, 3)}). Give X their names."
            )

    def rows_among(self, genes: pd.Index) -> int:
        """How many samples are named like one of the genes."""
        if not self._training.named or isinstance(self.samples, pd.RangeIndex):
            return 0
        return int(as_text(self.samples).isin(as_text(genes)).sum())

    def _refuse_unnamed(self, genes: pd.Index, width: int) -> None:
        if self.rows_among(genes):
            raise ValueError("X has the signature's genes as rows, not as columns: transpose X.")
        if self._training.named:
            raise ValueError(
                f"X has no gene names, and the signature finds its genes by name ({some(genes)}). "
                "Pass a DataFrame with genes as columns, or a Series for one sample."
            )
        if width != self._training.n_genes and not genes.equals(pd.RangeIndex(width)):
            raise ValueError(
                f"The signature was trained on {self._training.n_genes:,} genes without names, "
                f"so X must have those columns in the same order, but it has {width:,}."
            )

    def find(self, genes: pd.Index) -> Host:
        """The column of each of the signature's genes, or −1. An ambiguous name is an error."""
        (columns, twice), repeated = self._locate(genes), self._training.repeated
        if not repeated and not twice.any():
            return columns
        text = as_text(genes)
        if repeated and digest(as_text(self.names)) == self._training.order:
            columns[text.isin(repeated)] = self._training.columns
        else:
            for gene in np.flatnonzero(twice | (text.isin(repeated) & (columns >= 0))):
                self._refuse_ambiguous(genes[gene : gene + 1], text[gene] in repeated)
        return columns

    def own(self, columns: Host) -> Genes:
        """The signature's genes. A value that cannot be used is an error."""
        source = self._take(columns[columns >= 0])
        if self._signature.ranked is not None:  # Any number has a rank, even the log of zero.
            return self._ranked_genes(columns, columns >= 0)
        if source is not None:
            self._refuse_values(source)
        return self._genes(source, columns >= 0)

    def others(self, genes: pd.Index) -> Genes:
        """Genes that the rule does not need. Any that cannot be trusted counts as absent."""
        columns, twice = self._locate(genes)
        present = (columns >= 0) & ~twice
        if self._signature.ranked is not None:
            return self._ranked_genes(columns, present)
        return self._genes(self._take(columns[present], lenient=True), present)

    def _ranked_genes(self, columns: Host, present: Host) -> Genes:
        kept, scores = self._normal_scores
        source = Source(scores[:, np.searchsorted(kept, columns[present])])
        return Genes(source if present.any() else None, present, None, len(self.samples))

    @cached_property
    def _normal_scores(self) -> tuple[Host, Host]:
        """The columns of the rule and the checks, and their scores among the training genes."""
        signature = self._signature
        assert signature.ranked is not None
        ranked, p = self._columns_of(signature.ranked.genes), len(signature.ranked.genes)
        needed = self._columns_of(signature.genes)
        if signature.background is not None:
            needed |= self._columns_of(signature.background.genes)
        if ranked.sum() < min(FEWEST_RANKED, p / 2):
            raise ValueError(
                "A portable signature ranks a sample's values among the training genes, so it "
                f"needs at least {FEWEST_RANKED} of them, and X has {ranked.sum():,} of the {p:,}."
            )
        source = self._take(np.flatnonzero(ranked), lenient=True)
        assert source is not None
        by_rows, (n, m) = source.stored("csr"), source.shape

        def ranks_of(rows: slice) -> Host:
            values = np.asarray(dense_on_host(by_rows.read(rows)), float)
            return normal_scores(values, np.flatnonzero(needed[ranked]))

        with working(place_of(np.zeros(0)), n * m, None) as tiling:
            scores = tiling.join(ranks_of, tiling.even(n, tiling.block // (4 * m), m), axis=0)
        return np.flatnonzero(needed & ranked), scores

    @property
    def is_another_platform(self) -> bool:
        """Whether the signature is portable, and most of its training genes are here.

        Such a cohort has the right names, and lacks the signature's genes only by bad luck.
        """
        ranked = self._signature.ranked
        return ranked is not None and self._columns_of(ranked.genes).sum() >= len(ranked.genes) / 2

    def _columns_of(self, genes: pd.Index) -> Host:
        """Whether each column is one of these genes."""
        return self._keys.isin(genes if self._numbered else as_text(genes))

    def _genes(self, source: Source | None, present: Host) -> Genes:
        source = None if source is None else source.stored("csr")
        return Genes(
            source,
            present,
            None if source is None else self._factors,
            len(self.samples),
            self._logged,
        )

    def _locate(self, genes: pd.Index) -> tuple[Host, Host]:
        """Each gene's first column or −1, and whether it has more than one."""
        wanted = genes if self._numbered else as_text(genes)
        if self._keys.is_unique:
            return self._keys.get_indexer(wanted), np.zeros(len(genes), dtype=bool)
        later = self._keys.duplicated()
        first = np.append(np.flatnonzero(~later), -1)
        return first[self._keys[~later].get_indexer(wanted)], wanted.isin(self._keys[later])

    def _take(self, columns: Host, *, lenient: bool = False) -> Source | None:
        if not len(columns):
            return None
        if isinstance(self._table, Source):
            return Source(self._table.read(genes=columns), None, self.names[columns])
        frame = self._table.take(columns, axis=1).infer_objects()
        if lenient and not all(map(pd.api.types.is_numeric_dtype, set(frame.dtypes))):
            frame = frame.apply(pd.to_numeric, errors="coerce")
        return as_source(frame)

    def _refuse_ambiguous(self, gene: pd.Index, in_training: bool) -> None:
        columns = np.flatnonzero(self._keys == (gene if self._numbered else as_text(gene))[0])
        copies = Genes(self._take(columns), columns >= 0, None, len(self.samples))
        same = all(
            np.array_equal(block[:, 1:], block[:, :-1], equal_nan=True) for block in copies.blocks()
        )
        if in_training and not (same and len(columns) > 1):
            raise ValueError(
                f"Gene {some(gene)} is ambiguous: the name was duplicated in the training data, so "
                "X must have exactly the training genes in their order. Better, give each "
                "training gene its own name and fit again."
            )
        if not same:
            raise ValueError(
                f"Gene {some(gene)} is ambiguous: X has {len(columns)} columns of that name "
                "(duplicates) with different values. Keep one, or average them."
            )

    def _refuse_values(self, source: Source) -> None:
        if (infinite := abs(on_host(source)) == np.inf).sum():
            raise ValueError(
                f"X contains infinity at {first_cell(source, infinite)}. If it is the log of "
                "zero, add the training data's offset first; if the value is unknown, use NaN."
            )
        if self._transform is not None and not self._logged:
            with self._advising():
                refuse_negative(source, self._transform)

    @cached_property
    def _factors(self) -> Host | None:
        if self._signature.reference is not None:
            return self._reference_factors(self._signature.reference)
        if self._transform != "log-cpm":
            return None if self._transform is None else np.ones(len(self.samples))
        columns, share = self._counted()
        table = self._table
        if len(columns) < table.shape[1]:
            table = self._take(columns)
        counts = as_source(table.infer_objects() if isinstance(table, pd.DataFrame) else table)
        with self._advising():
            refuse_negative(counts, "log-cpm")
            return share * per_million(counts)

    @contextlib.contextmanager
    def _advising(self) -> Iterator[None]:
        """Say what to do with a cohort that the transform refuses."""
        try:
            yield
        except ValueError as error:
            if self._signature.reference is not None:
                raise
            advice = "For a site that has logs, use signature.adapt(X) or recentre=True."
            raise ValueError(f"{error} {advice}") from None

    def _reference_factors(self, reference: ReferenceGenes) -> Host:
        names = self._signature.reference_genes
        columns = self.find(self._signature.genes)[reference.positions]
        if (source := self._take(columns[present := columns >= 0])) is None or present.mean() < 0.5:
            raise ValueError(
                f"X has {present.sum()} of the {len(names)} reference genes against which the "
                f"signature normalises, and half are needed. It lacks {some(names[~present], 20)}."
            )
        if not present.all():
            self.notes.append(
                f"Reference gene {some(names[~present], 20)} is absent, so the others normalise."
            )
        self._refuse_values(source)
        if not self._logged and (self._looks_logged() or self._panel_looks_logged(reference)):
            raise ValueError(
                "The signature takes counts or intensities and logs them itself, but X seems to be "
                "on a log scale already."
            )
        values = Genes(source, present, None, len(self.samples)).read(slice(None))
        normaliser = Normaliser("reference", reference.positions, reference.levels, self._logged)
        if (lacking := np.isnan(factors := normaliser.reference_factors(values))).any():
            raise ValueError(
                f"No reference gene was measured in sample {some(self.samples[lacking])}: all are "
                "missing or zero. Remove those samples."
            )
        return factors

    def _looks_logged(self) -> bool:
        """Whether the background has small fractions, in a narrower range than any counts have."""
        if (background := self._signature.background) is None:
            return False
        columns = self._locate(background.genes)[0]
        if (present := columns >= 0).sum() < FEWEST_TO_TELL:
            return False
        raw = Genes(self._take(columns[present], lenient=True), present, None, len(self.samples))
        values = raw.read(evenly(raw.n, 8))
        if not ((values := values[values > 0]) % 1).any():
            return False
        return bool(values.max() <= min(LARGEST_LOG, 10 * np.median(values)))

    def _panel_looks_logged(self, reference: ReferenceGenes) -> bool:
        """Whether the signature's genes have small fractions, far closer together than in training.

        A change of depth keeps the ratios between genes, whereas logs bring them all near 1.
        """
        signature = self._signature
        columns, trained = self._locate(signature.genes)[0], np.empty(len(signature.genes))
        trained[: len(signature.markers)] = signature.rule.centre
        trained[reference.positions] = reference.levels
        present = columns >= 0
        raw = Genes(self._take(columns[present], lenient=True), present, None, len(self.samples))
        values = raw.read(evenly(raw.n, 8))
        if (seen := (values > 0).any(axis=0)).sum() < FEWEST_IN_PANEL:
            return False
        levels = np.nanmean(np.where(values > 0, values, np.nan)[:, seen], axis=0)
        small = np.nanmax(values) <= LARGEST_LOG and np.median(levels) > LEAST_LOG
        closer = np.log2(levels).std() < trained[seen].std() / 2
        return bool(small and closer and (values % 1 > 0).any())

    def _counted(self) -> tuple[Host, float]:
        """The columns of a sample's total, and the share of a training total that they hold."""
        counted, total, p = np.ones(len(self.names), bool), self._total, self._training.n_genes
        if isinstance(self._table, pd.DataFrame):
            dtypes = self._table.infer_objects().dtypes
            numeric = [dtype for dtype in set(dtypes) if pd.api.types.is_numeric_dtype(dtype)]
            counted = dtypes.isin(numeric).to_numpy()
        if total is None:
            counted = counted & ~describes_samples(as_text(self._keys))
            share, enough = 1.0, counted.sum() >= p / 2
        else:
            wanted = total.genes if self._numbered else as_text(total.genes)
            counted = counted & self._keys.isin(wanted)
            share = total.per_million[wanted.isin(self._keys[counted])].sum()
            share /= total.per_million.sum()
            enough = share >= LEAST_COUNTS and counted.sum() >= LEAST_GENES * p
        if not enough:
            raise ValueError(
                "log-cpm divides by each sample's total, so it needs the whole count matrix, not a "
                f"subset of genes: X has {counted.sum():,}, and the training data had {p:,}."
            )
        return np.flatnonzero(counted), share
