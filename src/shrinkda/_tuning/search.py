"""Fit a plan. A single fit, a tuning search and a nested study differ only in its rows."""

from dataclasses import dataclass

import numpy as np

from shrinkda._array import Array, Host
from shrinkda._array.tiling import span
from shrinkda._data.operator import Data
from shrinkda._folds.plan import NestedPlan
from shrinkda._methods.interface import Cell, Grid, Inherited, Keeps, Method, Path, Rules
from shrinkda._methods.portable import PortableMethod, panel_size
from shrinkda._stats.training import Training
from shrinkda._tuning.candidates import Candidates
from shrinkda._tuning.choice import Choice, Tuning, choose, eligible_cells
from shrinkda._tuning.held_out import HeldOut
from shrinkda._tuning.imbalance import without_imbalance
from shrinkda._tuning.portable import finish
from shrinkda._tuning.prepare import in_parts, prepare
from shrinkda._tuning.risk import choose_by_risk
from shrinkda._tuning.sizing import Sizing


@dataclass(frozen=True)
class Recipe:
    """What an estimator asks for."""

    method: Method
    tuning: Tuning | None = None  # None if there are no inner folds
    portable: bool = False


@dataclass(frozen=True)
class Found:
    """What each of P parents has learnt."""

    method: Method
    parents: Training
    fill: Array | None  # (P, p)
    inherited: Inherited
    path: Path
    grid: Grid
    choice: Choice
    rules: Rules  # at the chosen cells, before calibration
    held_out: HeldOut | None
    keeps: list[Keeps]  # of each chunk of children
    chance: Host | None  # (P, C) its share in the contrasts, if there are batches or covariates


def search(recipe: Recipe, data: Data, plan: NestedPlan, candidates: Candidates) -> Found:
    """Fit the parents, try their grids on their children, and keep each parent's best cell."""
    method = PortableMethod(recipe.method) if recipe.portable else recipe.method
    tuning, P = recipe.tuning, len(plan.parents)
    samples, m = plan.parents.samples, plan.children.held_out.shape[1]
    sizing = Sizing.of(method, data.tiling, data.n, data.p, samples, m)
    one_pass = tuning is not None and len(sizing.passes(P, plan.n_folds)) == 1
    data = in_parts(data, plan) if method.needs(data.p).decomposes else data
    prepared = prepare(data, plan.parents, plan.children if one_pass else None)
    parents = candidates.applied(prepared.parents, np.arange(P))
    if not parents.moments.n_varying.all():
        which = (
            "column of X" if parents.excluded is None else "gene that is not excluded or too rare"
        )
        raise ValueError(f"No gene varies: every {which} is constant across the samples.")
    inherited = method.inherited(parents)
    path = method.fit(parents, inherited)
    grid = path.grid()
    choice, held_out, chance, keeps = Choice.only_cell(inherited.priors), None, None, []

    if tuning is not None:
        n_genes = grid.n_genes.reshape(P, -1)
        eligible_cells(n_genes, tuning.max_genes)  # This refuses before the expensive part.
        held_out = HeldOut.empty(parents.data.tiling, plan, n_genes.shape[1])
        for rows in sizing.passes(P, plan.n_folds):
            children = candidates.applied(prepared.children(plan, rows), plan.parent[rows])
            chunks = sizing.chunks(span(rows), plan.n_folds)
            keeps += _try_grid(method, children, rows.start, chunks, inherited, grid, held_out)
            del children  # Their memory is needed for the next pass.
        held_out, chance = without_imbalance(held_out, parents.design)
        if plan.parents.shares is None:
            aim = panel_size(samples.n_classes) if recipe.portable else None
            choice = choose(held_out, grid.n_genes, inherited, tuning, aim)
        else:
            choice = choose_by_risk(held_out, n_genes, tuning.max_genes)

    alpha, step = np.divmod(choice.cell, grid.thresholds.shape[2])
    rules = path.rules(Cell(alpha, grid.thresholds[np.arange(P), alpha, step]))
    if recipe.portable and tuning and held_out and tuning.calibrate:
        rules, choice = finish(rules, parents, held_out, choice, inherited.priors)
    return Found(
        recipe.method,
        parents,
        prepared.fill,
        inherited,
        path,
        grid,
        choice,
        rules,
        held_out,
        keeps,
        chance,
    )


def _try_grid(
    method: Method,
    children: Training,
    first: int,
    chunks: list[slice],
    inherited: Inherited,
    grid: Grid,
    held_out: HeldOut,
) -> list[Keeps]:
    """Fit consecutive children, from number `first`, and put their evidence in `held_out`."""

    def try_chunk(chunk: slice) -> Keeps:
        rows = slice(first + chunk.start, first + chunk.stop)
        parent = held_out.plan.parent[rows]
        trial = method.fit(children[chunk], inherited[parent]).trial(grid[parent])
        held_out.put(rows, trial.evidence)
        return trial.keeps

    return children.data.tiling.map(try_chunk, chunks)
