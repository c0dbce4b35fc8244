"""The keywords that describe how the sample was drawn."""

import copy
from dataclasses import dataclass, replace
from typing import Any, Self, cast

import numpy as np
import pandas as pd

from latentia.data.layout import OUTSIDE, Encoded, Encoding
from latentia.data.survey import SurveyDesign
from latentia.data.survey_columns import (
    read_design,
    read_replicates,
    read_subpopulation,
    replicate_columns,
)
from latentia.data.weights import read_weights
from latentia.errors import InputError, one_of
from latentia.estimators.tabulated import TabulatedMixture

_COLUMN_OPTIONS = ("strata", "psu", "fpc", "subpopulation")


@dataclass(kw_only=True, repr=False, eq=False)
class SurveyMixture(TabulatedMixture):
    """A likelihood model of a sample with a design. Columns may also be given as Series.

    Parameters
    ----------
    strata, psu
        The columns of strata and of primary sampling units, which are numbered within strata.
    fpc
        The finite-population correction: a column (or one number) with each stratum's sampling
        fraction, or with the number of PSUs in its population.
    lonely_psu
        A stratum with one PSU is an "error"; or it is "certain" and adds no variance; or with
        "center" it is measured from the mean of all PSUs.
    subpopulation
        A true/false column. Only its rows are modelled, but all rows stay in the design.
    replicate_weights, replicate_method
        The columns of replicate weights, and how they were made: "jk1", "jk2", "brr", "fay:0.5"
        (with its coefficient), "sdr", "bootstrap", or the multiplier(s) of the squared deviations.
    """

    strata: Any = None
    psu: Any = None
    fpc: Any = None
    lonely_psu: str = "error"
    subpopulation: Any = None
    replicate_weights: Any = None
    replicate_method: Any = None

    _fit_given = cast(Any, ())  # each design keyword's name, value, and a copy made at the fit

    @property
    def _unit_column(self) -> str | None:
        """The column that identifies the independent units, if they are not rows."""
        return None

    def _survey_options(self) -> list[str]:
        """The keywords in use under which the rows are no simple random sample."""
        options = ("weights", "strata", "psu", "fpc", "replicate_weights")
        return [option for option in options if getattr(self, option) is not None]

    def _reserved_columns(self) -> dict[str, str]:
        named = {option: getattr(self, option) for option in _COLUMN_OPTIONS}
        return (
            super()._reserved_columns()
            | {name: option for option, name in named.items() if isinstance(name, str)}
            | dict.fromkeys(replicate_columns(self.replicate_weights), "replicate_weights")
        )

    def _read(self, frame: pd.DataFrame, encoding: Encoding | None, weighted: bool) -> Encoded:
        """Rows outside the subpopulation are read as if they had no weight."""
        if self.subpopulation is None or not weighted:
            return self._encode(frame, encoding, weighted)
        inside, reader = read_subpopulation(frame, self.subpopulation), copy.copy(self)
        option = "subpopulation" if self.weights is None else "weights"
        source = getattr(self, option)
        reader.weights = source if isinstance(source, str) else f"({option})"
        weights = read_weights(frame, self.weights) * inside
        encoded = reader._encode(frame.assign(**{reader.weights: weights}), encoding, weighted)
        left_out = {why: rows & inside for why, rows in encoded.left_out.items()}
        return replace(encoded, frame=frame, left_out={OUTSIDE: ~inside} | left_out)

    def _encode_first(self, data: Any) -> Encoded:
        encoded = super()._encode_first(data)
        self._read_design(encoded)
        names = (*self._survey_options(), "frequency_weights")
        self._fit_given = [(name, own := getattr(self, name), copy.copy(own)) for name in names]
        return encoded

    def _sibling(self, **changes: Any) -> Self:
        other = super()._sibling(**changes)
        other._fit_given = self._fit_given
        return other

    def _read_design(self, encoded: Encoded) -> SurveyDesign:
        """The design of these data, with its units in the order of `encoded.sample`."""
        rule = one_of("lonely_psu", self.lonely_psu, ("error", "certain", "center"))
        if rule != "error" and self.strata is None:
            raise InputError(f"lonely_psu={rule!r} needs `strata`; leave it out or add them.")
        if self.replicate_weights is not None:
            if set(self._survey_options()) != {"weights", "replicate_weights"}:
                raise InputError(
                    "replicate_weights need `weights`, the full-sample weight, and take the place"
                    " of `strata`, `psu` and `fpc`; leave those out."
                )
            replicates = read_replicates(
                encoded, self.weights, self.replicate_weights, self.replicate_method
            )
            return SurveyDesign.independent(encoded.weights, replicates)
        if self.replicate_method is not None:
            raise InputError("replicate_method needs `replicate_weights`.")
        if self.strata is None and self.psu is None and self.fpc is None:
            return SurveyDesign.independent(encoded.weights)
        return read_design(
            encoded,
            strata=self.strata,
            psu=self.psu,
            fpc=self.fpc,
            lonely_psu=rule,
            unit_column=self._unit_column,
            frequency_weights=self.frequency_weights,
        )

    def _design(self) -> SurveyDesign:
        """The design of the fitted data, also if an array behind a keyword has changed since."""

        def make() -> SurveyDesign:
            given = self._fit_given
            kept = {name: own for name, value, own in given if getattr(self, name) is value}
            return replace(self, **kept)._read_design(self._data("The survey design"))

        design: SurveyDesign = self._cached(("design",), make)
        return design

    def _with_rows(self, purpose: str, data: Any = None) -> Self:
        """This fit with its rows: itself, or a copy that holds `data`, which must be those rows."""
        encoded = self._data(purpose, data)
        if data is None:
            return self
        value = self._source(encoded).evaluate(self._fit_solution.theta[None], False)[0][0]
        if encoded.n_obs != self.n_obs_ or not np.isclose(value, self.log_likelihood_, 1e-8):
            raise InputError(
                f"{purpose} needs the data that the model was fitted to, but these have n ="
                f" {encoded.n_obs:,} and a log-likelihood of {value:.3f}, not {self.n_obs_:,} and"
                f" {self.log_likelihood_:.3f}."
            )
        other = copy.copy(self)
        other._fit_data, other._fit_cache = encoded, {}
        if self._measurement_step() is not None:
            other._start(self._fit_model, encoded)  # a saved model lacks its first step
        return other
