"""Fit a chain of classes: from long data to sequences, and from keywords to a model."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from latentia.arrays import Array
from latentia.contracts import Block, Problem
from latentia.data.formulas import formula_columns
from latentia.data.frames import aligned_column, column, is_filled
from latentia.data.layout import Encoded, Encoding
from latentia.data.missing import without_codes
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
from latentia.data.times import read_times
from latentia.engine.model import Model
from latentia.errors import DataWarning, InputError, listing, one_of, warn, whole_number
from latentia.estimators.base import MOST_CLASSES
from latentia.estimators.indicator_model import IndicatorMixture
from latentia.inference.identification import surely_identified
from latentia.measurement.categorical import Categorical
from latentia.measurement.occasion import AtOccasion
from latentia.measurement.wrapped import unwrapped
from latentia.structure.chain import Chain

MOST_VARYING_WAVES = 100
_LONG_ENOUGH = 50  # with this many occasions a chain identifies what its indicators alone cannot


@dataclass(kw_only=True, repr=False, eq=False)
class SequenceMixture(IndicatorMixture):
    """The fitting of `LatentTransitionModel`, which describes these keywords."""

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
        (place, times), waves = read_times(template, str(self.time)), self.encoding_.extra["waves"]
        if self.occasions == "observed":
            steps = pd.Series(place).groupby(template[self.subject].to_numpy()).rank()
            return template.iloc[np.flatnonzero(steps <= len(waves))]
        return template.iloc[np.flatnonzero(pd.Index(times).isin(waves)[place])]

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
        n_sets = len(self.encoding_.extra["waves"]) if self._by_wave[1] else 1
        first_wave = blocks[: len(blocks) // n_sets]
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
