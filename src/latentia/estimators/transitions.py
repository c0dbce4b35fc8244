"""Latent transition analysis: classes that people move between over time."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from latentia.arrays import Array
from latentia.contracts import Block, Problem
from latentia.data.formulas import formula_columns
from latentia.data.frames import aligned_column, column, is_filled
from latentia.data.layout import Encoded, Encoding
from latentia.data.missing import without_codes
from latentia.data.panels import read_times
from latentia.data.roles import Roles, changing_only
from latentia.data.sample import is_observed, owners
from latentia.data.sequences import (
    Panel,
    arrange_panel,
    cases_in_sequences,
    constant_columns,
    frame_of_cases,
    times_of_cases,
)
from latentia.engine.batch import log_densities
from latentia.engine.model import Model
from latentia.errors import DataWarning, InputError, listing, one_of, warn, whole_number
from latentia.estimators import sequence_tables
from latentia.estimators.base import MOST_CLASSES, modal_labels
from latentia.estimators.indicator_model import IndicatorMixture
from latentia.estimators.partitioned.rows import by_partition
from latentia.estimators.summary import Summary
from latentia.inference.identification import surely_identified
from latentia.measurement.categorical import Categorical
from latentia.measurement.occasion import AtOccasion
from latentia.measurement.wrapped import unwrapped
from latentia.structure.chain import Chain

MOST_VARYING_WAVES = 100
_LONG_ENOUGH = 50  # with this many occasions a chain identifies what its indicators alone cannot


@dataclass(kw_only=True, repr=False, eq=False)
class LatentTransitionModel(IndicatorMixture):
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

    subject: str | None = None
    time: str | None = None
    occasions: str | None = None
    transitions: str = "stationary"
    measurement: str = "invariant"
    covariates: Any = None
    transition_covariates: Any = None
    group_covariates: Any = None
    transition_effects: str = "destination"
    order: int = 1
    n_group_classes: int = 1
    stayers: bool = False

    @property
    def _unit_column(self) -> str | None:
        return self.subject

    def _template_columns(self) -> list[str]:
        return list(
            dict.fromkeys([str(self.subject), str(self.time), *super()._template_columns()])
        )

    def _template(self, n: int | None, data: Any, rng: np.random.Generator) -> pd.DataFrame:
        """Of the fitted rows, not those at an outer wave that nobody answered."""
        template = super()._template(n, data, rng)
        if data is not None:
            return template
        place, times = read_times(template, str(self.time))
        if self.occasions == "observed":
            steps = pd.Series(place).groupby(template[self.subject].to_numpy()).rank()
            return template.iloc[np.flatnonzero(steps <= len(self.waves_))]
        return template.iloc[np.flatnonzero(pd.Index(times).isin(self.waves_)[place])]

    @property
    def waves_(self) -> list[Any]:
        """The label of each occasion, in order."""
        return list(self.encoding_.extra["waves"])

    @property
    def _chain(self) -> Chain:
        assert isinstance(self._fit_model.structure, Chain)
        return self._fit_model.structure

    @property
    def _by_wave(self) -> tuple[bool, bool]:
        """Whether transitions, and whether the measurement, differ between waves."""
        return (
            one_of("transitions", self.transitions, ("stationary", "varying")) == "varying",
            one_of("measurement", self.measurement, ("invariant", "varying")) == "varying",
        )

    def _encode(
        self, frame: pd.DataFrame, encoding: Encoding | None, weighted: bool = True
    ) -> Encoded:
        if (
            not (isinstance(self.subject, str) and isinstance(self.time, str))
            or self.subject == self.time
        ):
            raise InputError(
                "Give `subject` and `time`, the names of the columns that identify the person and"
                " the occasion."
            )
        one_of("occasions", self.occasions, (None, "grid", "observed"))
        formulas = self._formulas("covariates", "transition_covariates", "group_covariates")
        known = encoding or self._roles(
            frame, formulas, {self.subject: "subject", self.time: "time"}
        )
        if isinstance(known, Roles) and known.inferred:
            answers = without_codes(frame, self.missing, list(known.kinds))
            known = changing_only(known, answers, column(frame, self.subject, "subject column"))
        indicators = (known if isinstance(known, Roles) else known.indicators.roles).kinds
        covariates = list(
            dict.fromkeys(name for own in formulas.values() for name in formula_columns(own))
        )
        clean = without_codes(frame, self.missing, [*indicators, *covariates])
        has_answers = np.any(
            [is_filled(column(clean, name, "indicator")) for name in indicators], axis=0
        )
        if encoding is None and not has_answers.any():
            raise InputError(f"No row has an answer to {listing(indicators)}; check `missing`.")
        fitted_waves = None if encoding is None else list(encoding.extra["waves"])
        panel = arrange_panel(
            clean,
            self.subject,
            self.time,
            self.occasions,
            has_answers | (not self.drop_empty),
            fitted_waves,
        )
        if fitted_waves and any(self._by_wave) and len(panel.waves) > len(fitted_waves):
            raise InputError(
                f"{self.time!r} goes on to {panel.waves[-1]}, but the model has parameters only up"
                f" to {fitted_waves[-1]}."
            )
        constant = (
            encoding.extra["constant"]
            if encoding and encoding.designs
            else constant_columns(clean, panel, covariates)
        )
        names = dict.fromkeys(covariates, "covariate") | dict.fromkeys(indicators, "indicator")
        cases = frame_of_cases(clean, panel, names, constant, has_answers)
        if self.time in covariates and self.occasions != "observed":
            cases[self.time] = times_of_cases(cases[self.time], panel)
        sources = (self.weights, self.frequency_weights)
        for name in (own for own in sources if isinstance(own, str) and own in frame.columns):
            cases[name] = _by_case(column(frame, name), panel, has_answers)
        weights = [
            (
                _by_case(aligned_column(frame, s, "weights"), panel, has_answers)
                if weighted and s is not None and not (isinstance(s, str) and s in cases)
                else s
            )
            for s in sources
        ]
        person = owners(panel.starts)
        needs = {"covariates": panel.first, "transition_covariates": ~panel.first}
        rows = self._read_rows(
            cases, known, weighted, formulas, (weights[0], weights[1]), needs=needs, units=person
        )
        learned = self._transformed(rows, person, encoding is None)
        if encoding is None:
            learned = replace(learned, extra={"waves": panel.waves, "constant": constant})
            self._warn_of_spacing(panel.waves)
        return cases_in_sequences(frame, panel, rows, learned, self.drop_empty, sources)

    def _warn_of_spacing(self, waves: list[Any]) -> None:
        if len(waves) > 2 and self.transitions == "stationary" and not isinstance(waves[0], str):
            gaps = np.diff(np.array(waves, object))
            if gaps.max() > 1.3 * gaps.min():
                warn(
                    f"The waves of {self.time!r} ({listing(waves)}) are unevenly spaced, yet each"
                    " gap is one step of the same transition matrix. Consider"
                    " transitions='varying'.",
                    DataWarning,
                )

    def _build(self, encoding: Encoding) -> Model:
        waves, (varying, by_occasion) = encoding.extra["waves"], self._by_wave
        order = whole_number("order", self.order, 1, 2)
        if len(waves) <= order:
            raise InputError(
                f"Nobody has answers at {order + 1} values of {self.time!r}, which transitions of"
                f" order {order} need."
            )
        if (varying or by_occasion) and len(waves) > MOST_VARYING_WAVES:
            raise InputError(
                f"Parameters can vary over at most {MOST_VARYING_WAVES} waves; {self.time!r} has"
                f" {len(waves):,}."
            )
        by_origin = (
            one_of(
                "transition_effects", self.transition_effects, ("destination", "origin_destination")
            )
            != "destination"
        )
        if by_origin and self.transition_covariates is None:
            raise InputError("transition_effects='origin_destination' needs transition_covariates.")
        n_movers, stayers = (
            whole_number("n_group_classes", self.n_group_classes, 1, MOST_CLASSES),
            one_of("stayers", self.stayers, (False, True)),
        )
        if self.n_classes == 1 and n_movers + stayers > 1:
            raise InputError(
                "Group classes and stayers differ in how they move, so they need n_classes of 2 or"
                " more."
            )
        if self.group_covariates is not None and n_movers + stayers == 1:
            raise InputError("group_covariates needs stayers, or n_group_classes of 2 or more.")
        designs = encoding.designs if self.n_classes > 1 else {}
        chain = Chain(
            int(self.n_classes),
            tuple(waves[1:]) if varying else None,
            order,
            n_movers,
            stayers,
            designs.get("covariates"),
            designs.get("transition_covariates"),
            by_origin,
            designs.get("group_covariates"),
        )
        self._refuse_idle_options(encoding.indicators)
        blocks: list[Block] = self._blocks(encoding.indicators)
        if by_occasion:
            names = tuple(encoding.indicators.variables)
            blocks = [
                AtOccasion(block, names, *own) for own in enumerate(waves) for block in blocks
            ]
        return self._assemble(blocks, chain)

    def _check(self, model: Model, encoded: Encoded) -> None:
        super()._check(model, encoded)
        chain, waves, sample = model.structure, encoded.encoding.extra["waves"], encoded.collapsed
        assert isinstance(chain, Chain)
        if any(self._by_wave):
            position = sample.positions
            names = list(encoded.encoding.indicators.variables)
            seen = np.array(
                [np.bincount(position, is_observed(sample.cases[n]), len(waves)) > 0 for n in names]
            )
            gaps = ~seen if self._by_wave[1] else ~seen.any(axis=0, keepdims=True)
            for item, wave in np.argwhere(gaps):
                what = repr(names[item]) if self._by_wave[1] else "anything"
                raise InputError(
                    f"Nobody answered {what} at {self.time!r} {waves[wave]}, so parameters that"
                    " vary by wave cannot be estimated."
                )
        if not encoded.encoding.designs:
            _refuse_unidentified(chain, len(waves))

    def _identification(self, model: Model, encoded: Encoded) -> list[Problem]:
        blocks, sample = [unwrapped(block) for block in model.blocks], encoded.collapsed
        first_wave = blocks[: len(blocks) // len(self.waves_)] if self._by_wave[1] else blocks
        sizes = [
            size for block in first_wave if isinstance(block, Categorical) for size in block.sizes
        ]
        measured = not all(isinstance(b, Categorical) for b in blocks) or surely_identified(
            sizes, model.n_classes
        )
        if (
            measured and model.structure.n_group_classes == 1
        ) or sample.n_cases > _LONG_ENOUGH * sample.n_units:
            return []
        return super()._identification(model, encoded)

    def _sample_sizes(self) -> dict[str, tuple[float, float]]:
        found, states = self._classifications(), self._classification()
        people = found["group_class"].entropy if "group_class" in found else 0.0
        return {"": (self.n_obs_, people), "_rows": (float(states.counts.sum()), states.entropy)}

    def _paths(self, encoded: Encoded) -> Array:
        def make() -> Array:
            model, theta = self._fit_model, self._fit_solution.theta
            if not encoded.sample.n_units:
                return np.zeros(0, np.int64)
            return self._chain.best_paths(
                model.split(theta)[-1], encoded.sample, log_densities(model, encoded.sample, theta)
            )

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
        for name in ("transitions", "prevalence", "flows"):
            makers[name] = lambda name=name: self._sequence_table(name)  # type: ignore[misc]
        if self._fit_data is not None:  # a rare sequence is one person's, so these are never saved
            encoded = self._fit_data
            makers["sequences"] = lambda: sequence_tables.sequences_table(
                encoded, self._paths(encoded), self.class_names_
            )
        return makers

    def _saved_state(self) -> dict[str, Any]:
        for name in ("transitions", "prevalence", "flows"):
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


def _by_case(series: "pd.Series[Any]", panel: Panel, has_answers: Array) -> Any:
    """A person's value at each of their cases; a wave without answers or a value takes that of
    their last case."""
    rows = panel.row_of_case
    skipped = (rows < 0) | ~(has_answers | is_filled(series))[rows]
    return series.array.take(
        np.where(skipped, rows[panel.starts[1:][owners(panel.starts)] - 1], rows)
    )


def _refuse_unidentified(chain: Chain, n_waves: int) -> None:
    n_paths = chain.n_classes ** min(n_waves, 64) - 1
    if n_waves == 2 and chain.n_group_classes > 1:
        reason = "two waves cannot tell group classes or stayers apart"
    elif n_waves == 3 and chain.n_movers > 1 and (chain.destinations or chain.order == 2):
        reason = (
            "three waves cannot tell group classes apart unless transitions are stationary and of"
            " first order"
        )
    elif chain.n_parameters > n_paths:
        reason = (
            f"its chain has {chain.n_parameters} parameters, but the paths of {n_waves} waves have"
            f" only {n_paths} free shares"
        )
    else:
        return
    raise InputError(
        f"The model is not identified: {reason}. Simplify it, or add waves or covariates."
    )
