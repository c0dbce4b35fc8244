"""Latent transition analysis: classes that people move between over time."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from latentia.arrays import Array
from latentia.data.layout import Encoded
from latentia.engine.batch import log_densities
from latentia.errors import InputError, listing, one_of
from latentia.estimators import sequence_tables
from latentia.estimators.base import modal_labels
from latentia.estimators.partitioned.rows import by_partition
from latentia.estimators.sequence_model import SequenceMixture
from latentia.estimators.summary import Summary
from latentia.structure.chain_walk import Walk

_SUMMED_TABLES = ("transitions", "prevalence", "flows")


@dataclass(kw_only=True, repr=False, eq=False)
class LatentTransitionModel(SequenceMixture):
    """Classes at each occasion, linked by a Markov chain, from one row per person and time.

    `class_shares_` are those of the first wave. The keywords of `IndicatorMixture`,
    `InferentialMixture` and `LikelihoodMixture` apply as well; weights belong to people.

    Parameters
    ----------
    subject, time
        The columns that identify the person and the occasion.
    occasions
        "grid": every time in the data is a step, and a skipped wave is passed through unobserved.
        "observed": each person's rows are consecutive steps. By default "grid", unless the times
        are not shared waves, which is an error that asks for a choice.
    transitions
        One matrix for all moves ("stationary") or one for each ("varying").
    measurement
        The same at all occasions ("invariant") or estimated at each ("varying").
    covariates, transition_covariates, group_covariates
        Formulas for the first class, for the moves (read at the occasion moved to), and for the
        group class.
    transition_effects
        Whether slopes depend on the "destination" alone, or on "origin_destination".
    order
        1, or 2 for moves that depend on the last two classes.
    n_group_classes, stayers
        The number of kinds of people with their own chains, and whether to add a last group class
        that never moves.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> state = np.repeat([0, 0, 1], 60) ^ np.tile([0, 0, 0, 0, 0, 1], 30)
    >>> panel = pd.DataFrame({"id": np.arange(180) // 3, "wave": np.arange(180) % 3})
    >>> panel["x"] = rng.normal(8 * state)
    >>> model = LatentTransitionModel(2, subject="id", time="wave", continuous=["x"]).fit(panel)
    >>> model.transition_matrix().round(2).to_numpy().tolist()
    [[0.75, 0.25], [0.25, 0.75]]
    """

    family: ClassVar[str] = "transitions"
    title: ClassVar[str] = "Latent transition model"

    @property
    def waves_(self) -> list[Any]:
        """The label of each occasion, in order."""
        return list(self.encoding_.extra["waves"])

    def _sample_sizes(self) -> dict[str, tuple[float, float]]:
        found, states = self._classifications(), self._classification()
        people = found["group_class"].entropy if "group_class" in found else 0.0
        return {"": (self.n_obs_, people), "_rows": (float(states.counts.sum()), states.entropy)}

    def _paths(self, encoded: Encoded) -> Array:
        def make() -> Array:
            model, theta = self._fit_model, self._fit_solution.theta
            if not encoded.sample.n_units:
                return np.zeros(0, np.int64)
            walk = Walk(self._chain, model.split(theta)[-1], encoded.sample)
            return walk.best_paths(log_densities(model, encoded.sample, theta))

        found: Array = self._cached(("paths",), make) if encoded is self._fit_data else make()
        return found

    @by_partition
    def viterbi(self, data: Any = None) -> "pd.Series[Any]":
        """Row for row, the class on each person's most probable path as a whole. `predict` takes
        the most probable class at each occasion on its own."""
        encoded = self._data("Finding paths", data, weighted=False)
        chosen = encoded.by_row(np.eye(len(self.class_names_))[self._paths(encoded)])
        return modal_labels(
            pd.DataFrame(chosen, encoded.frame.index, pd.Index(self.class_names_)), "viterbi_class"
        )

    @by_partition
    def memberships(self, data: Any = None) -> pd.DataFrame:
        """One row per input row: its class and posteriors, and its class on the Viterbi path."""
        table = super().memberships(data)
        table.insert(len(table.columns) - 1, "viterbi_class", self.viterbi(data).array)
        return table

    def transition_matrix(self, occasion: Any = None) -> pd.DataFrame:
        """From-class by to-class: the expected moves of everyone, stayers included, as shares of
        each row. With varying transitions, `occasion` picks the moves to one wave."""
        moves = self.table("transitions")
        if occasion is not None:
            if self.transitions != "varying":
                raise InputError(
                    "With stationary transitions every occasion has the same matrix; leave"
                    " `occasion` out."
                )
            moves = moves[moves["occasion"] == one_of("occasion", occasion, self.waves_[1:])]
        counts = (
            moves.groupby(["from_class", "class"], observed=False)["expected_count"].sum().unstack()
        )
        return counts.div(counts.sum(axis=1), axis=0)

    def _sequence_sums(self, name: str) -> Array:
        """The sums over people that a table is made from."""
        encoded, n_waves = self._data(f"The table {name!r}"), len(self.waves_)
        if name == "flows":
            paths, n_classes = self._paths(encoded), len(self.class_names_)
            return sequence_tables.flow_counts(encoded, paths, n_classes, n_waves)
        found = self._posteriors(encoded)
        if name == "prevalence":
            return sequence_tables.wave_masses(encoded, found.classes, n_waves)
        return sequence_tables.stayer_counts(
            self._chain, self._fit_model, self._fit_solution.theta, encoded, found
        )

    def _sequence_table(self, name: str) -> pd.DataFrame:
        def make() -> pd.DataFrame:
            sums = self._summed(lambda fit: fit._sequence_sums(name))
            if name == "transitions":
                stats = self._fit_model.structure_stats(self._fit_solution.stats)
                return sequence_tables.transitions_table(self._chain, stats, sums)
            if name == "prevalence":
                return sequence_tables.prevalence_table(sums, self.waves_)
            return sequence_tables.flows_table(sums, self.waves_)

        return self._named(self._cached(name, make))

    def _table_makers(self) -> dict[str, Callable[[], pd.DataFrame]]:
        makers = super()._table_makers()
        makers |= {name: partial(self._sequence_table, name) for name in _SUMMED_TABLES}
        if self._fit_data is not None:  # a rare sequence is one person's, so these are never saved
            encoded = self._fit_data
            makers["sequences"] = lambda: sequence_tables.sequences_table(
                encoded, self._paths(encoded), self.class_names_
            )
        return makers

    def _saved_state(self) -> dict[str, Any]:
        for name in _SUMMED_TABLES:
            self._sequence_table(name)
        return super()._saved_state()

    def summary(self) -> Summary:
        """The fit in brief: warnings, fit statistics, class sizes and estimates."""
        found = super().summary()
        named = {
            name + ", over all waves" * (name == "Classes"): own
            for name, own in found.tables.items()
        }
        return replace(found, tables=named)

    def _facts(self) -> dict[str, str]:
        chain = (
            self.transitions
            + ", second order" * (self.order == 2)
            + ", with stayers as the last group class" * self.stayers
        )
        facts = {
            ("People" if name == "n" else name): value for name, value in super()._facts().items()
        }
        return facts | {
            "Waves": listing(self.waves_),
            "Shares at the first wave": ", ".join(f"{share:.3f}" for share in self.class_shares_),
            "Transitions": chain,
            "Measurement": self.measurement,
        }
