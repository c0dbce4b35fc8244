"""Turn draws into results: those that may be shared, and those about each fitted row."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from latentia.arrays import Array
from latentia.data.indicators import Indicators
from latentia.data.numbers import Measure
from latentia.data.stored import stored
from latentia.pitman_yor import diagnostics, partitions
from latentia.pitman_yor.chain import MOVES
from latentia.pitman_yor.chains import Plan, Posterior
from latentia.pitman_yor.diagnostics import Trace
from latentia.pitman_yor.model import LatentColumn
from latentia.pitman_yor.prediction import PosteriorMixture
from latentia.pitman_yor.profiles import profile_table
from latentia.pitman_yor.settings import latent_names
from latentia.pitman_yor.weighting import RowVariance

FEWEST_SHOWN = 3
"""A summary of fewer rows than this would give away their answers, so none is saved."""

_PREDICTIVE_DRAWS = 128
_SUMMARISED_CELLS, _FEWEST_SUMMARISED = 20_000_000, 250


@dataclass(frozen=True)
class FittedRows:
    """The rows that were clustered: all of the input's that have an answer."""

    index: "pd.Index[int]"
    used: Array
    answers: Mapping[str, Array]
    weights: Array
    label_draws: Array
    classes: Array

    @property
    def summarised(self) -> Array:
        """The label draws behind similarities: all, or on large data evenly spaced ones."""
        most = max(_FEWEST_SUMMARISED, _SUMMARISED_CELLS // len(self.classes))
        return np.asarray(self.label_draws[partitions.evenly(len(self.label_draws), most)])

    @cached_property
    def affinities(self) -> partitions.Affinities:
        """How the rows relate to the reported classes."""
        return partitions.affinities(self.summarised, self.classes)

    @cached_property
    def heterogeneity(self) -> Array:
        """Of each label draw, and last of the reported partition; levels count 0, 1, 2 and on."""
        columns = np.array(
            [
                a if a.dtype.kind == "f" else np.where(a < 0, np.nan, a)
                for a in self.answers.values()
            ]
        )
        draws = [*self.label_draws, self.classes]
        return partitions.heterogeneity(draws, columns, self.weights)

    def spread(self, values: Array, fill: float | Array) -> Array:
        """Values for the used rows, with `fill` for the input's others."""
        whole = np.full((len(self.used), *values.shape[1:]), fill, values.dtype)
        whole[self.used] = values
        return whole


@stored
@dataclass(frozen=True)
class Clustering:
    """Results that name no row."""

    indicators: Indicators
    columns: list[LatentColumn]
    row_variance: RowVariance
    mixtures: list[PosteriorMixture]
    trace: Trace
    tables: dict[str, pd.DataFrame]
    n_warmup: int
    acceptance_rates: dict[str, float]
    typical_agreement: float

    def reordered(self, places: Array) -> "Clustering":
        """With the classes that were in these places."""
        tables = dict(self.tables)
        for name in ("classes", "similarity", "profiles"):
            table, count = tables[name], len(places)
            rows = np.arange(len(table)).reshape(-1, count)[:, places]
            rows = rows[places] if name == "similarity" else rows
            numbers = {key: table[key] for key in ("from_class", "class") if key in table}
            tables[name] = table.iloc[rows.ravel()].reset_index(drop=True).assign(**numbers)
        mixtures = [replace(own, classes=own.classes[:, places]) for own in self.mixtures]
        return replace(self, tables=tables, mixtures=mixtures)

    def shareable(self) -> "Clustering":
        """Without the profiles that rest on too few rows."""
        profiles = self.tables["profiles"].copy()
        telling = (profiles["n"] < FEWEST_SHOWN) & (profiles["part"] != "share")
        profiles.loc[telling, ["estimate", "unweighted"]] = np.nan
        return replace(self, tables=self.tables | {"profiles": profiles})


def by_share(labels: Array, weights: Array) -> Array:
    """The labels renumbered from 0 by descending weighted share."""
    return np.argsort(np.argsort(-np.bincount(labels, weights), kind="stable"))[labels]


def summarise(
    plan: Plan,
    posterior: Posterior,
    consensus: partitions.Consensus,
    rows: FittedRows,
    indicators: Indicators,
    row_variance: RowVariance,
) -> Clustering:
    """All the results of a run."""
    columns = list(plan.data.columns)
    values = np.stack([chain.trace for chain in posterior.chains])
    trace = Trace(values, latent_names(columns, indicators), len(plan.data.values))
    agreement = {"chain": int, "other_chain": int, "adjusted_rand": float, "similarity_gap": float}
    tables = {
        **_class_tables(rows),
        "profiles": profile_table(indicators, rows.answers, rows.classes, rows.weights),
        "n_clusters": diagnostics.cluster_count_table(posterior, trace, plan.data.n_rows),
        "diagnostics": diagnostics.diagnostics_table(trace),
        "agreement": pd.DataFrame(consensus.pairs, columns=list(agreement)).astype(agreement),
        "prior_sensitivity": diagnostics.sensitivity_table(posterior, trace, plan.priors),
    }
    coarse = [column.coarse() for column in columns]
    measures = {c.name: Measure(c.name, c.centre, c.unit) for c in coarse if not c.n_levels}
    rates = posterior.accepted / np.where(posterior.proposed, posterior.proposed, np.nan)
    return Clustering(
        replace(indicators, variables=indicators.variables | measures),
        coarse,
        row_variance,
        _mixtures(posterior, trace, rows, columns[: trace.n_continuous]),
        trace,
        tables,
        posterior.n_warmup,
        dict(zip(MOVES, rates.tolist(), strict=True)),
        consensus.typical_agreement,
    )


def _class_tables(rows: FittedRows) -> dict[str, pd.DataFrame]:
    sizes, mass = np.bincount(rows.classes), np.bincount(rows.classes, rows.weights)
    first, second = np.indices((len(sizes),) * 2).reshape(2, -1) + 1
    classes = {
        "class": np.arange(1, len(sizes) + 1),
        "share": mass / mass.sum(),
        "assigned_count": sizes,
        "certainty": np.bincount(rows.classes, rows.affinities.certainty) / sizes,
    }
    between = {"from_class": first, "class": second, "similarity": rows.affinities.between.ravel()}
    return {"classes": pd.DataFrame(classes), "similarity": pd.DataFrame(between)}


def _mixtures(
    posterior: Posterior, trace: Trace, rows: FittedRows, continuous: list[LatentColumn]
) -> list[PosteriorMixture]:
    """Evenly spaced draws, on the scale of the coarse columns and without the tiniest clusters."""
    traces, clusters, owner = diagnostics.draw_of_cluster(posterior)
    q, found = len(trace.latents), []
    chosen = np.resize(partitions.evenly(len(traces), _PREDICTIVE_DRAWS), _PREDICTIVE_DRAWS)
    matrices = replace(trace, values=traces[None, chosen]).by_name()["correlation"][0]
    # A Latin hypercube: each latent's ranks are spread evenly over the draws.
    grid = np.tile((np.arange(len(chosen)) + 0.5) / len(chosen), (q, 1))
    ranks = np.random.default_rng(0).permuted(grid, axis=1).T
    shift, stretch = np.zeros(q), np.ones(q)
    for j, column in enumerate(continuous):
        coarse = column.coarse()
        shift[j], stretch[j] = (
            (column.centre - coarse.centre) / coarse.unit,
            column.unit / coarse.unit,
        )
    for draw, correlation, point in zip(chosen, matrices, ranks, strict=True):
        own = clusters[owner == draw]
        kept = own[:, 0] >= min(FEWEST_SHOWN, own[0, 0])
        cross = partitions.cross_table(
            rows.label_draws[draw], rows.classes, int(rows.classes.max()) + 1, rows.weights
        )[kept]
        mass = cross.sum(axis=1)
        locations, spreads = shift + stretch * own[kept, 1 : 1 + q], stretch * own[kept, 1 + q :]
        found.append(
            PosteriorMixture(
                mass / mass.sum(), locations, spreads, correlation, cross / mass[:, None], point
            )
        )
    return found
