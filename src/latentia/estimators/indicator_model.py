"""What class and transition models share: indicators of mixed kinds."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from latentia.arrays import Array
from latentia.contracts import Block, Problem, Structure
from latentia.data.categories import Categories
from latentia.data.formulas import formula_columns
from latentia.data.indicators import Indicators
from latentia.data.layout import Encoded, Encoding
from latentia.data.roles import KINDS, Roles, resolve_roles, warn_of_skipped
from latentia.data.rows import Rows, read_rows
from latentia.data.sample import is_observed
from latentia.data.transforms import transform
from latentia.engine.model import Model
from latentia.errors import InputError, listing, one_of, positive_number
from latentia.estimators.profile_tables import standardised_table, support_table
from latentia.estimators.warm_start import WarmStartMixture
from latentia.measurement.categorical import Categorical
from latentia.measurement.count import Count
from latentia.measurement.covariance import CovarianceStructure
from latentia.measurement.gaussian import Gaussian
from latentia.measurement.ordinal import Ordinal
from latentia.measurement.wrapped import unwrapped

_MOST_FULL_COLUMNS = 300


@dataclass(kw_only=True, repr=False, eq=False)
class IndicatorMixture(WarmStartMixture):
    """Keywords for a measurement made of indicator columns.

    Parameters
    ----------
    categorical, binary, ordinal, continuous, count
        The indicator columns of each kind; `binary` is categorical with exactly two answers. With
        none given, kinds are inferred and shown in `kinds_` and the summary.
    covariance
        The structure of the continuous indicators: an mclust code from "EII" to "VVV", or
        "equal_diagonal", "varying_diagonal", "equal_full" or "varying_full".
    count_family, dispersion
        "poisson", or "negative_binomial" with a "varying" or "equal" dispersion across classes.
    center, scale
        None, "grand" or "person": transform the continuous indicators over all rows, or within
        each group or subject.
    min_probability, min_variance
        Lower bounds. By default the variance floor is a millionth of each column's variance.
    drop_empty
        Whether rows with no answers are left out of n, the entropy and the class counts.
    start
        A fitted model, its `parameters()` table, or a mapping of values, to use as the first start.
    fixed
        What stays at `start`: "measurement", or any of "probabilities", "means" and "variances".
    """

    categorical: Any = None
    binary: Any = None
    ordinal: Any = None
    continuous: Any = None
    count: Any = None
    covariance: Any = "VVI"
    count_family: str = "poisson"
    dispersion: str = "varying"
    center: str | None = None
    scale: str | None = None
    min_probability: float = 1e-10
    min_variance: float | None = None
    drop_empty: bool = True

    @property
    def kinds_(self) -> dict[str, str]:
        """Each indicator's kind, as given or inferred."""
        return dict(self.encoding_.indicators.roles.kinds)

    def _roles(
        self, frame: pd.DataFrame, formulas: Mapping[str, str], ids: Mapping[str, str]
    ) -> Roles:
        """The indicators and their kinds; `ids` maps identifier columns to their option."""
        reserved = self._reserved_columns() | dict(ids)
        for option, formula in formulas.items():
            for name in formula_columns(formula):
                if ids.get(name) in ("group", "subject"):
                    raise InputError(
                        f"{name!r} identifies the {ids[name]}s, so it cannot be in {option}."
                    )
                reserved[name] = option
        roles = resolve_roles(frame, {kind: getattr(self, kind) for kind in KINDS}, reserved)
        warn_of_skipped(roles)
        return roles

    def _read_rows(
        self,
        frame: pd.DataFrame,
        known: Roles | Encoding,
        weighted: bool,
        formulas: Mapping[str, str],
        weight_sources: tuple[Any, Any] | None = None,
        **options: Any,
    ) -> Rows:
        one_of("drop_empty", self.drop_empty, (True, False))
        return read_rows(
            frame,
            known,
            formulas,
            weight_sources or (self.weights, self.frequency_weights),
            weighted=weighted,
            missing=self.missing,
            strict=self.unseen == "error",
            **options,
        )

    def _transformed(self, rows: Rows, groups: Array | None, learning: bool) -> Encoding:
        """Centre and scale the rows' continuous columns, and return the encoding that says how."""
        how = tuple(
            one_of(name, getattr(self, name), (None, "grand", "person"))
            for name in ("center", "scale")
        )
        if how == (None, None):
            return rows.encoding
        if "person" in how and groups is None:
            raise InputError(
                "Centring or scaling by 'person' needs `group`, the column that identifies the"
                " person."
            )
        weights = rows.weights.combined * rows.usable if learning else None
        indicators = transform(
            rows.encoding.indicators, rows.columns, (how[0], how[1]), groups, weights
        )
        return Encoding(indicators, rows.encoding.designs, rows.encoding.extra)

    def _refuse_idle_options(self, indicators: Indicators) -> None:
        """An option that nothing would obey is a mistake, most often a column of the wrong kind."""
        kinds, fixed = set(indicators.roles.kinds.values()), self._fixed()
        continuous, discrete = "continuous" in kinds, bool(kinds & {"categorical", "binary"})
        needs = {
            "covariance": (continuous, "continuous indicators"),
            "center": (continuous, "continuous indicators"),
            "scale": (continuous, "continuous indicators"),
            "min_variance": (continuous, "continuous indicators"),
            "min_probability": (discrete, "categorical indicators"),
            "count_family": ("count" in kinds, "count indicators"),
            "dispersion": (self.count_family != "poisson", "count_family='negative_binomial'"),
        }
        for option, (met, what) in needs.items():
            if not met and getattr(self, option) != getattr(IndicatorMixture, option):
                raise InputError(
                    f"{option}={getattr(self, option)!r} needs {what}; leave it out or add them."
                )
        idle = [
            n
            for n in fixed
            if n != "measurement"
            and not (discrete or "ordinal" in kinds if n == "probabilities" else continuous)
        ]
        if idle:
            raise InputError(f"fixed names {listing(idle)}, but the model has none.")

    def _blocks(self, indicators: Indicators) -> list[Block]:
        n_classes, blocks = int(self.n_classes), list[Block]()
        if items := indicators.of_kind("binary", "categorical"):
            blocks.append(
                Categorical(
                    items, n_classes, positive_number("min_probability", self.min_probability, 1)
                )
            )
        if items := indicators.of_kind("ordinal"):
            blocks.append(Ordinal(items, n_classes))
        if items := indicators.of_kind("continuous"):
            blocks.append(self._gaussian(items))
        if items := indicators.of_kind("count"):
            poisson = (
                one_of("count_family", self.count_family, ("poisson", "negative_binomial"))
                == "poisson"
            )
            dispersion: Any = one_of("dispersion", self.dispersion, ("varying", "equal"))
            blocks.append(Count(items, n_classes, None if poisson else dispersion))
        return blocks

    def _gaussian(self, items: tuple[Any, ...]) -> Gaussian:
        structure, fixed = CovarianceStructure.named(self.covariance), self._fixed()
        if "variances" in fixed and structure.code not in ("EEI", "VVI", "EEE", "VVV"):
            raise InputError(
                f"Variances can be fixed under EEI, VVI, EEE and VVV, not under {structure.code}."
            )
        if not structure.diagonal and len(items) > _MOST_FULL_COLUMNS:
            raise InputError(
                f"Covariances are limited to {_MOST_FULL_COLUMNS} continuous indicators; use 'VVI'"
                " or 'EEI'."
            )
        floor = (
            None
            if self.min_variance is None
            else positive_number("min_variance", self.min_variance)
        )
        return Gaussian(
            items, int(self.n_classes), structure, floor, "means" in fixed, "variances" in fixed
        )

    def _assemble(self, blocks: list[Block], structure: Structure) -> Model:
        fixed = self._fixed()
        held = [
            i
            for i, block in enumerate(blocks)
            if "measurement" in fixed
            or ("probabilities" in fixed and isinstance(unwrapped(block), Categorical))
        ]
        return Model(tuple(blocks), structure, frozenset(held))

    def _diagnose(self) -> None:
        super()._diagnose()
        pairs, encoded = partial(_pairs_apart, self._fit_model), self._data("Checking a fit")
        if apart := pairs(encoded):  # a pilot may lack a pair that the whole data have
            parts = [set(own) for own in self._over(encoded, pairs)]
            apart = [pair for pair in apart if all(pair in own for own in parts)]
        message = (
            f"The model is not identified: no row has both of {listing(apart, 4)}, so their"
            " covariance is arbitrary. Use covariance='VVI' or 'EEI', with `dependent` for the"
            " columns that do occur together."
        )
        found = [Problem("not identified", message, fatal=True)] * bool(apart)
        self.problems_ = found + self.problems_

    def fitted_data(self) -> pd.DataFrame:
        """The indicators as the model saw them, after codes, spellings and transforms, for the rows
        that it could classify."""
        encoded, columns = self._data("fitted_data"), {}
        rows = np.flatnonzero(encoded.case_of_row >= 0)
        for name, variable in self.encoding_.indicators.variables.items():
            values = encoded.sample.cases[name][encoded.case_of_row[rows]]
            columns[name] = variable.decode(values) if isinstance(variable, Categories) else values
        return pd.DataFrame(columns).set_axis(encoded.frame.index[rows])

    def _table_makers(self) -> dict[str, Callable[[], pd.DataFrame]]:
        makers, model, solution = super()._table_makers(), self._fit_model, self._fit_solution
        if any(isinstance(unwrapped(b), Gaussian) and not b.on_units for b in model.blocks):
            makers["standardized"] = lambda: standardised_table(
                self.table("estimates"), self.encoding_.indicators
            )
            makers["normal_support"] = lambda: self._named(
                support_table(model, solution.theta, solution.stats)
            )
        return makers

    def _facts(self) -> dict[str, str]:
        roles = self.encoding_.indicators.roles
        facts = {}
        for kind in KINDS:
            if names := [name for name, own in roles.kinds.items() if own == kind]:
                facts[kind.capitalize() + " (inferred)" * roles.inferred] = listing(
                    names, 30
                ).replace("'", "")
        if "continuous" in roles.kinds.values():
            facts["Covariance"] = CovarianceStructure.named(self.covariance).code
        for option, design in self.encoding_.designs.items():
            facts[option[0].upper() + option[1:].replace("_covariates", " covariates")] = (
                design.formula
            )
        return facts | super()._facts()


def _pairs_apart(model: Model, encoded: Encoded) -> list[str]:
    """The indicators with a free covariance that no row has together."""
    pairs, sample = [], encoded.collapsed
    for place, block in enumerate(map(unwrapped, model.blocks)):
        if isinstance(block, Gaussian) and not (
            block.structure.diagonal or block.fixed_spreads or place in model.held
        ):
            seen = {own.name: is_observed(sample.cases[own.name]) for own in block.columns}
            if not np.all(list(seen.values()), axis=0).any():  # one complete row has every pair
                pairs += [f"{a} & {b}" for a, b in combinations(seen, 2) if not seen[a] @ seen[b]]
    return list(dict.fromkeys(pairs))
